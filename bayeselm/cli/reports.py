"""`bayeselm report`, `compare` and `demo`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from sklearn import datasets

from ..analysis.comparison import compare
from ..atomic import check_output
from ..errors import InputError
from ..reporting.document import Report, Settings, build_report
from ..reporting.sections import comparison_grid
from .console import aligned, inform, show
from .files.dataset import Dataset, make_dataset
from .files.reading import ReadOptions, read_table
from .files.writing import write_table
from .modelling import Choices, announce


@dataclass(frozen=True)
class Contest:
    """A table, and how to compare models on it."""

    data: str
    reading: ReadOptions
    targets: Sequence[str]
    task: str | None
    group: str | None
    models: Sequence[str]
    method: str
    folds: int

    def dataset(self) -> tuple[Dataset, str]:
        data = make_dataset(read_table(self.data, self.reading), self.targets, self.group, self.task)
        return data, announce(data, self.task is None)


def run_report(contest: Contest, choices: Choices, output: Path, title: str | None) -> None:
    check_output(output, [contest.data])
    data, task_note = contest.dataset()
    source = "" if contest.data == "-" else Path(contest.data).name
    settings = Settings(
        title,
        contest.method,
        contest.folds,
        data.groups,
        choices.seed,
        choices.progress,
        (task_note, *data.notes),
        source,
    )
    report = build_report(choices.suite(contest.models, data.task), data.X, data.y, settings)
    report.write(output, [contest.data])
    _show_report(report, output)


def run_compare(contest: Contest, choices: Choices, output: Path | None) -> None:
    if output is not None:
        check_output(output, [contest.data])
    data, _ = contest.dataset()
    table = compare(
        choices.suite(contest.models, data.task),
        data.X,
        data.y,
        method=contest.method,
        folds=contest.folds,
        groups=data.groups,
        random_state=choices.seed,
        progress=choices.progress,
    )
    if output is not None:
        write_table([table.rename_axis("model").reset_index()], output, [contest.data])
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
    show(*(f"{verdict.headline} {verdict.detail}" for verdict in report.verdicts), "")
    _show_table(report.comparison.table)
    inform(f"Wrote {path}")


def _show_table(table: pd.DataFrame) -> None:
    grid = comparison_grid(table)
    lines = aligned([grid.header, *grid.rows])
    optimistic = "Leave-one-out scores of fits that were not sampled are optimistic." * bool(
        table["score"].str.contains("optimistic").any()
    )
    # Plain signs, for terminals that lack the others and for programs that read the numbers.
    show(
        *(line.replace("−", "-").replace("± SE", "  SE") for line in lines),
        *filter(None, [grid.caption, optimistic]),
        *table.attrs["notes"],
    )
