"""Fitting, comparing and diagnosing models, and writing it all as one HTML page."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from ..atomic import atomic_write, check_output
from ..comparison.comparison import Comparison, common_task, count_fits, models_by_name, plan_for, run_comparison
from ..comparison.dependence import Dependence, find_dependence
from ..comparison.fitting import fitted_on
from ..comparison.ranking import are_close_to_best
from ..comparison.task import TableLike, Task
from ..errors import InputError
from ..estimators.base import Estimator
from ..stages import Step, steps
from ..table.frames import NO_INPUT, as_frame, is_survival_array
from ..table.targets import ClassTargets
from . import sections, summary
from .blocks import Section, Verdict, called, subject
from .contrasts import check_contrast
from .recommendation import recommended
from .study import Settings, Study

_TEMPLATES = Environment(
    loader=PackageLoader("bayeselm.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True, eq=False)
class Report:
    title: str
    subtitle: str
    verdicts: list[Verdict]
    sections: list[Section]
    comparison: Comparison
    recommended: str
    """The model that the page describes."""
    recipe: str
    """The command, or the Python, that fits it. There is none for a model that does not beat a guess."""
    has_failed: bool

    def write(self, path: str | PathLike[str], inputs: Sequence[str | Path] = ()) -> None:
        page = _TEMPLATES.get_template("report.html").render(report=self, version=version("bayeselm"))
        with atomic_write(Path(path), inputs) as file:
            file.write(page.encode(errors="replace"))


def report(
    models: Any,
    X: TableLike,
    y: ArrayLike,
    path: str | PathLike[str] = "report.html",
    *,
    title: str | None = None,
    method: str = "kfold",
    folds: Any = 5,
    groups: ArrayLike | None = None,
    random_state: int | None = 0,
    progress: bool = False,
    time: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    contrast: Any = None,
    censored: ArrayLike | None = None,
    entry: ArrayLike | None = None,
    horizon: float | None = None,
) -> Path:
    """Compare models on a table, and write one self-contained HTML page that recommends and explains one of them.

    Parameters
    ----------
    models : estimator, dict of them by name, or None
        None is the default suite. A model already fitted on these rows is used as it is. Each model with
        `inference="nuts"` also gets its posterior diagnosed; its folds use the MAP, which is much quicker.
    X : DataFrame or array
        The inputs. The page names rows by the index of X.
    y : Series, DataFrame or array
        The target.
    path : str or path
        The page to write.
    title : str or None
        By default, it names the target.
    method, folds, groups, random_state, progress, time, sample_weight, exposure, entry
        As for `compare`. With plain random folds, the report also looks for a column of times or of repeated
        subjects, or for coordinates, and leads with a caution if that changes the answer.
    contrast : name or None
        An input, such as a treatment. The page gains a section on the average difference that it makes.
    censored : array or None
        Which outcomes are only bounds, as for `compare`; scikit-survival's (event, time) array can be y instead. The
        page then shows the concordance, and the predicted survival curve against Kaplan-Meier's.
    horizon : float or None
        For a contrast of times: when survival is compared, and up to when the mean is. By default, a time well within
        the follow-up.

    Returns
    -------
    Path
        Of the page.

    Examples
    --------
    >>> import bayeselm as be, tempfile
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(100, 5, noise=1.0, random_state=0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     page = be.report(be.ELMRegressor(random_state=0), X, y, f"{folder}/report.html").read_text("utf-8")
    >>> "predicts better than a guess" in page
    True
    """
    check_output(Path(path))
    by_row = {
        "groups": groups,
        "time": time,
        "sample_weight": sample_weight,
        "exposure": exposure,
        "censored": censored,
        "entry": entry,
    }
    settings = Settings(title, method, folds, by_row, random_state, progress, contrast=contrast, horizon=horizon)
    build_report(models, X, y, settings).write(path)
    return Path(path)


def build_report(models: Any, X: TableLike, y: ArrayLike, settings: Settings) -> Report:
    named = models_by_name(models, X, y, settings.seed, settings.by_row.get("censored"))
    task = common_task(named, _without_row_names(X), y, **settings.by_row)
    _check_question(task, settings)
    plan = plan_for(named, task, settings.method, settings.folds, settings.seed).shortened(task)
    # The sampler shows a progress bar of its own, so it runs before ours starts.
    sampled = {name: fitted_on(model, task)[0] for name, model in named.items() if _is_sampled(model)}
    at_map = named | {name: clone(named[name]).set_params(inference="map") for name in sampled}
    with steps(count_fits(named, task, plan, settings.method) + 3 + len(sampled), settings.progress) as step:
        compared = named | sampled if settings.method == "loo" else at_map
        comparison = run_comparison(compared, task, plan, settings.method, step, keep_fits=True)
        if sampled and settings.method == "kfold":
            comparison.table.attrs["notes"].append(
                f"Within the folds, {' and '.join(map(called, sampled))} used the MAP instead of sampling."
            )
        failed = summary.failures(comparison, task, plan)
        name = recommended(named, comparison, task, failed)

        step("Looking for times, places and repeated subjects", 0)
        dependences = _dependences(name, at_map, comparison, task, settings.seed) if plan.is_random else []
        step("", 1)

        diagnosed = {each: _diagnosed(each, fitted, task, step) for each, fitted in sampled.items()}
        sampling = {each: _summary_of(each, diagnosis) for each, diagnosis in diagnosed.items()}
        has_failed = name in failed or any(each.status == "fail" for each in sampling.get(name, []))

        step(f"Explaining {name}", 0)
        model = fitted_on((named | sampled)[name], task)[0]
        study = Study(settings, task, plan, comparison, named, name, at_map[name], model, dependences, has_failed)
        recipe = study.recipe(is_survival_array(y))
        opening, body = study.opening(), study.body(recipe)
        step("", 1)

        if isinstance(model, Estimator):
            step("Trying another seed", 0)
            body += sections.robustness_sections(name, at_map[name], comparison, task)
            body.append(sections.model_section(name, model))
        step("", 1)
    for each in sampled:
        opening += sampling[each]
        body += diagnosed[each]
    body.append(sections.data_section(list(settings.notes), model))
    title = settings.title or _title(task)
    return Report(title, _subtitle(task, settings.source), opening, body, comparison, name, recipe, has_failed)


def _check_question(task: Task, settings: Settings) -> None:
    if not np.ptp(task.truth(task.counted), axis=0).any():
        raise InputError("The target is the same in every row, so there is nothing to predict.")
    if settings.contrast is not None:
        check_contrast(task, settings.contrast, settings.horizon)
    elif settings.horizon is not None:
        raise InputError("horizon says when a contrast is made; name the input to contrast too.")


def _is_sampled(model: BaseEstimator) -> bool:
    return isinstance(model, Estimator) and getattr(model, "inference", None) == "nuts"


def _dependences(
    name: str, models: dict[str, BaseEstimator], comparison: Comparison, task: Task, seed: int | None
) -> list[Dependence]:
    """A rival that is clearly ahead may owe its lead to near copies, which the recommended model cannot exploit."""
    rivals = [] if are_close_to_best(comparison.table)[name] else [comparison.table.index[0]]
    return find_dependence({each: models[each] for each in (name, *rivals)}, comparison.scores, task, seed)


def _without_row_names(X: TableLike) -> TableLike:
    """A page is handed on, and an index may hold people's names. Rows are then numbered from 0."""
    frame = as_frame(X)
    return X if frame.index.dtype.kind in "iu" else frame.reset_index(drop=True)


def _diagnosed(name: str, model: Estimator, task: Task, step: Step) -> list[Section]:
    from ..comparison.diagnostics import diagnose
    from .posterior import posterior_sections

    step(f"Diagnosing {name}", 0)
    found = posterior_sections(name, diagnose(model, task))
    step("", 1)
    return found


def _summary_of(name: str, diagnosed: list[Section]) -> list[Verdict]:
    """Convergence always, and any other check that failed."""
    found = [section.verdict for section in diagnosed if section.verdict]
    return [
        Verdict(
            each.status, f"{subject(name)}: {each.headline[0].lower()}{each.headline[1:]}", each.detail, each.remedy
        )
        for each in found
        if each is found[0] or each.status == "fail"
    ]


def _title(task: Task) -> str:
    targets = task.targets
    return f"Predicting {targets.name if isinstance(targets, ClassTargets) else ', '.join(targets.names)}"


def _subtitle(task: Task, source: str) -> str:
    kind = (
        f"classification, {len(task.targets.classes)} classes"
        if isinstance(task.targets, ClassTargets)
        else "regression"
    )
    rows = f"{len(task):,} rows" + ("" if task.groups is None else f" in {task.groups.max() + 1:,} groups")
    if task.censored is not None:
        rows += f", {np.count_nonzero(task.censored):,} censored"
    return " · ".join(
        filter(
            None, [source, rows, f"{task.inputs().columns.drop(NO_INPUT, errors='ignore').size:,} input columns", kind]
        )
    )
