"""Fitting, comparing and diagnosing models, and writing it all as one HTML page."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from sklearn.base import clone

from ..analysis.comparison import (
    Comparison,
    are_close_to_best,
    contest,
    count_fits,
    fitted_on,
    plan_folds,
    run_comparison,
)
from ..analysis.folds import Fold, Task
from ..analysis.progress import Step, progress_bar
from ..atomic import atomic_write, check_output
from ..data.targets import ClassTargets
from ..errors import InputError
from ..estimators.base import Estimator
from ..estimators.families import Bayesian
from . import sections, verdicts
from .blocks import Section, Verdict

_TEMPLATES = Environment(
    loader=PackageLoader("bayeselm.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Settings:
    title: str | None = None
    method: str = "kfold"
    folds: int = 5
    groups: Any = None
    seed: int | None = 0
    progress: bool = False
    notes: Sequence[str] = ()
    """On how the table was read."""
    source: str = ""


@dataclass(frozen=True, eq=False)
class Report:
    title: str
    subtitle: str
    verdicts: list[Verdict]
    sections: list[Section]
    comparison: Comparison

    def write(self, path: str | PathLike[str], inputs: Sequence[str | Path] = ()) -> None:
        page = _TEMPLATES.get_template("report.html").render(report=self, version=version("bayeselm"))
        with atomic_write(Path(path), inputs) as file:
            file.write(page.encode(errors="replace"))


def report(
    models: Any,
    X: Any,
    y: Any,
    path: str | PathLike[str] = "report.html",
    *,
    title: str | None = None,
    method: str = "kfold",
    folds: int = 5,
    groups: Any = None,
    random_state: int | None = 0,
    progress: bool = False,
) -> Path:
    """Compare models on a table, and write one self-contained HTML page with a plain verdict first.

    `models` is an estimator, a dict of them by name, or None for the default suite; the other arguments are those of
    `compare`. A model already fitted on these rows is used as it is. Each model with `inference="nuts"` also gets its
    posterior diagnosed; its folds use the MAP, which is much quicker.
    """
    check_output(Path(path))
    build_report(models, X, y, Settings(title, method, folds, groups, random_state, progress)).write(path)
    return Path(path)


def build_report(models: Any, X: Any, y: Any, settings: Settings) -> Report:
    named, task = contest(models, X, y, settings.seed)
    if not np.ptp(task.truth(), axis=0).any():
        raise InputError("The target is the same in every row, so there is nothing to predict.")
    folds = plan_folds(named, task, settings.method, settings.folds, settings.groups, settings.seed)
    sampled = {name: model for name, model in named.items() if getattr(model, "inference", None) == "nuts"}
    # The sampler shows a progress bar of its own, so it runs before ours starts.
    sampled = {name: fitted_on(model, task)[0] for name, model in sampled.items() if isinstance(model, Estimator)}
    at_map = {
        name: clone(model).set_params(inference="map") if name in sampled else model for name, model in named.items()
    }
    with progress_bar(count_fits(named, folds, settings.method) + 2 + len(sampled), settings.progress) as step:
        comparison = run_comparison(
            named | sampled if settings.method == "loo" else at_map, task, folds, settings.method, step
        )
        if sampled and settings.method == "kfold":
            comparison.table.attrs["notes"].append(
                f"Within the folds, {' and '.join(sampled)} used the MAP instead of sampling."
            )
        best = comparison.table.index[0]
        scores = comparison.scores[best]
        summary = [verdicts.accuracy(best, scores, task.targets.outputs, len(named) == 1)]
        summary += [verdicts.lead(comparison.table)] if len(named) > 1 else []
        summary.append(verdicts.calibration(scores))
        body = [
            sections.comparison_section(comparison, _how(settings, folds)),
            sections.prediction_section(best, comparison, task),
        ]

        explained = None
        if (chosen := _worth_explaining(named, comparison.table)) is not None:
            step(f"Explaining {chosen}", 0)
            explained = fitted_on((named | sampled)[chosen], task)[0]
            body.append(sections.input_section(chosen, explained, task, best))
            step("Trying other seeds", 1)
            body += _robustness(at_map[chosen], comparison, chosen, task, folds, settings)
            body.append(sections.model_section(chosen, explained))
            step("", 1)
        for name, model in sampled.items():
            diagnosed = _diagnosed(name, model, task, step)
            summary += _summary_of(name, diagnosed)
            body += diagnosed
    body.append(sections.data_section(list(settings.notes), explained))
    return Report(settings.title or _title(task), _subtitle(task, settings.source), summary, body, comparison)


def _worth_explaining(models: dict[str, Any], table: pd.DataFrame) -> str | None:
    """A Bayesian model among the leaders, since its curves have bands; or else the best of ours."""
    leaders = table.index[are_close_to_best(table)]
    bayesian = [name for name in leaders if isinstance(models[name], Bayesian)]
    return next(iter(bayesian + [name for name in table.index if isinstance(models[name], Estimator)]), None)


def _robustness(
    model: Any, comparison: Comparison, name: str, task: Task, folds: list[Fold], settings: Settings
) -> list[Section]:
    if settings.method != "kfold":
        return []
    scores = comparison.scores[name]
    return [
        Section("Extrapolation", verdicts.extrapolation(scores, task.inputs().index)),
        Section(f"The seed of {name}", sections.seed_verdict(model, task, folds[0], scores)),
    ]


def _diagnosed(name: str, model: Estimator, task: Task, step: Step) -> list[Section]:
    from ..analysis.diagnostics import diagnose
    from .posterior import posterior_sections

    step(f"Diagnosing {name}", 0)
    found = posterior_sections(name, diagnose(model, task))
    step("", 1)
    return found


def _summary_of(name: str, diagnosed: list[Section]) -> list[Verdict]:
    """Convergence always, and any other check that failed."""
    found = [section.verdict for section in diagnosed if section.verdict]
    return [
        Verdict(each.status, f"{name}: {each.headline[0].lower()}{each.headline[1:]}", each.detail, each.remedy)
        for each in found
        if each is found[0] or each.status == "fail"
    ]


def _how(settings: Settings, folds: list[Fold]) -> str:
    if settings.method == "loo":
        return "Each row was predicted from the others after one fit, which is optimistic unless the fit was sampled."
    grouped = ", keeping groups together" * (settings.groups is not None)
    return (
        f"The rows were split into {settings.folds} folds{grouped}, and every model was refitted without the fold "
        "that it then predicted."
    )


def _title(task: Task) -> str:
    targets = task.targets
    return f"Predicting {targets.name if isinstance(targets, ClassTargets) else ', '.join(targets.names)}"


def _subtitle(task: Task, source: str) -> str:
    kind = (
        f"classification, {len(task.targets.classes)} classes"
        if isinstance(task.targets, ClassTargets)
        else "regression"
    )
    return " · ".join(filter(None, [source, f"{len(task):,} rows", f"{task.inputs().shape[1]:,} input columns", kind]))
