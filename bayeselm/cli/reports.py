"""`bayeselm report`, `compare` and `demo`."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn import datasets
from sklearn.base import BaseEstimator

from ..atomic import check_output
from ..comparison.comparison import compare
from ..errors import InputError
from ..reporting.blocks import called
from ..reporting.document import Report, build_report
from ..reporting.sections import comparison_table, merged_notes
from ..reporting.study import Settings
from .console import aligned, inform, show
from .files.dataset import Dataset
from .files.names import find_column
from .files.options import ReadOptions
from .files.reading import is_large, read_table
from .files.writing import write_table
from .modelling import Choices, announce
from .roles import Roles


@dataclass(frozen=True)
class ComparisonOptions:
    """A table, and how to compare models on it."""

    data: str
    reading: ReadOptions
    roles: Roles
    models: Sequence[str]
    method: str
    folds: int

    def dataset(self) -> tuple[Dataset, dict[str, Any], str]:
        """The table, the columns that describe its rows, and a sentence on the task."""
        data, by_row = self.roles.split(read_table(self.data, self.roles.reading(self.reading)))
        return data, by_row, announce(data, self.roles.stated_task is None)

    def suite(self, choices: Choices, data: Dataset) -> dict[str, BaseEstimator]:
        """Only the kernel machine learns from groups alone."""
        names = self.models or (("1hnbkm",) if data.X.columns.empty else ())
        return choices.suite(names, data.task, self.roles.directions(data.X))

    def fit_command(self, choices: Choices, models: dict[str, BaseEstimator], name: str) -> str:
        """The command that fits and saves just this model of the suite."""
        own = models[name].get_params(deep=False)
        own |= own.get("sampler_kwargs") or {}
        settings = {key: value for key, value in vars(choices).items() if key != "progress" and own.get(key) == value}
        # A likelihood that implied the task is left out for a model that has none.
        roles, stated = self.roles, self.roles.stated_task
        task = stated[0] if stated and roles.likelihood and "likelihood" not in settings else roles.task
        options = (
            {"target": roles.targets, "model": name.lower(), "task": task}
            | {"group": roles.group, "weight": roles.weight, "exposure": roles.exposure, "order": roles.order}
            | {"censored": roles.censored, "event": roles.event, "entry": roles.entry}
            | {"rising": roles.rising, "falling": roles.falling}
            | settings
            | {"seed": choices.seed or None, "stream": False if is_large(self.data) else None}
            | {key: value for key, value in vars(self.reading).items() if key not in ("trained", "targets", "task")}
            | {"output": "model.belm"}
        )
        words = [word for key, value in options.items() for word in _flags(key.replace("_", "-"), value)]
        return shlex.join(["bayeselm", "fit", self.data, *words])


def _flags(name: str, value: Any) -> list[str]:
    if isinstance(value, bool):
        return [f"--{name}" if value else f"--no-{name}"]
    values = [] if value is None else value if isinstance(value, list | tuple) else [value]
    return [word for each in values for word in (f"--{name}", "tab" if each == "\t" else str(each))]


def run_report(
    options: ComparisonOptions,
    choices: Choices,
    output: Path,
    title: str | None,
    contrast: str | None,
    horizon: float | None,
) -> None:
    check_output(output, [options.data])
    data, by_row, task_note = options.dataset()
    models = options.suite(choices, data)
    settings = Settings(
        title,
        options.method,
        options.folds,
        by_row,
        choices.seed,
        choices.progress,
        (task_note, *data.notes),
        "" if options.data == "-" else Path(options.data).name,
        partial(options.fit_command, choices, models),
        None if contrast is None else find_column(contrast, data.X.columns, "--contrast"),
        horizon,
    )
    report = build_report(models, data.X, data.y, settings)
    report.write(output, [options.data])
    _show_report(report, output)
    if report.recipe:
        despite = ", despite the failed check" * report.has_failed
        show("", f"To fit {called(report.recommended)} on all rows{despite}:", *report.recipe.splitlines())


def run_compare(options: ComparisonOptions, choices: Choices, output: Path | None) -> None:
    if output is not None:
        check_output(output, [options.data])
    data, by_row, _ = options.dataset()
    table = compare(
        options.suite(choices, data),
        data.X,
        data.y,
        method=options.method,
        folds=options.folds,
        random_state=choices.seed,
        progress=choices.progress,
        **by_row,
    )
    if output is not None:
        write_table([table.rename_axis("model").reset_index()], output, [options.data])
    _show_table(table)


def run_demo(folder: Path, choices: Choices) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"The folder {str(folder)!r} cannot be made: {error.strerror}; choose another.") from error
    diabetes, wine = datasets.load_diabetes(as_frame=True, scaled=False), datasets.load_wine(as_frame=True)
    cultivar = wine.target.map(lambda code: f"cultivar {code + 1}")
    for name, X, y, task in (
        ("diabetes", diabetes.data, diabetes.target.rename("disease progression"), "regression"),
        ("wine", wine.data, cultivar.rename("cultivar"), "classification"),
    ):
        inform(f"The {name} table: {task}.")
        settings = Settings(seed=choices.seed, progress=choices.progress, source=f"scikit-learn's {name} table")
        report = build_report(choices.suite((), task), X, y, settings)
        report.write(path := folder / f"{name}.html")
        _show_report(report, path)
        show("")


def _show_report(report: Report, path: Path) -> None:
    show(*(" ".join(filter(None, [each.headline, each.detail, each.remedy])) for each in report.verdicts), "")
    _show_table(report.comparison.table)
    inform(f"Wrote {path}")


def _show_table(table: pd.DataFrame) -> None:
    shown = comparison_table(table)
    lines = aligned([shown.header, *shown.rows])
    optimistic = "Leave-one-out scores of fits that were not sampled are optimistic." * bool(
        table["score"].str.contains("optimistic").any()
    )
    # Plain signs, for terminals that lack the others and for programs that read the numbers.
    show(
        *(line.replace("−", "-").replace("± SE", "  SE") for line in lines),
        *filter(None, [shown.caption, optimistic]),
        *merged_notes(table),
    )
