"""The columns that describe a table's rows, and what the options imply about its target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ..errors import InputError
from ..table.frames import label_of, listing
from .files.dataset import Dataset, make_dataset
from .files.names import find_column, short
from .files.options import ReadOptions
from .files.reading import FileTable

_CLASS_LIKELIHOODS = ("categorical", "ordinal")
_NUMBER_LIKELIHOODS = (
    *("student-t", "lognormal", "box-cox", "logit-normal", "gamma", "hurdle"),
    *("poisson", "negative-binomial", "binomial"),
)
_TRUTHS = {"0": 0.0, "false": 0.0, "no": 0.0, "1": 1.0, "true": 1.0, "yes": 1.0}
_CENSORING = {
    "--censored": (_TRUTHS | {"-1": -1.0}, "0 (exact), 1 (the true value is above) or -1 (below)"),
    "--event": ({word: 1.0 - truth for word, truth in _TRUTHS.items()}, "1 (the event was seen) or 0 (censored)"),
}
"""For each option, the code of each spelling, and what its column must hold."""
BOUNDS_REASON = "the target has bounds"


@dataclass(frozen=True)
class Roles:
    """The names that the user gave. Every other column is an input."""

    targets: Sequence[str]
    task: str | None = None
    group: Sequence[str] = ()
    time: str | None = None
    weight: str | None = None
    exposure: str | None = None
    order: Sequence[str] = ()
    """Of the classes, from the lowest."""
    likelihood: str | None = None
    censored: str | None = None
    rising: Sequence[str] = ()
    falling: Sequence[str] = ()
    """Inputs with which the target is known to rise, and to fall."""
    event: str | None = None
    entry: str | None = None

    def __post_init__(self) -> None:
        if self.censored is not None and self.event is not None:
            raise InputError("--censored and --event both say which rows are censored; choose one.")

    @property
    def stated_task(self) -> tuple[str, str] | None:
        """The task and the reason for it, if an option settles it. Small counts would otherwise pass for classes."""
        if self.task is not None:
            return self.task, "--task says so"
        if self.censored is not None or self.event is not None:
            return "regression", "the target is censored"
        if self.entry is not None:
            return "regression", "--entry needs times"
        if self.likelihood in _NUMBER_LIKELIHOODS or self.exposure is not None:
            return "regression", f"{'--exposure' if self.exposure else f'--likelihood {self.likelihood}'} needs numbers"
        if self.likelihood in _CLASS_LIKELIHOODS or self.order:
            return "classification", f"{'--order' if self.order else f'--likelihood {self.likelihood}'} needs classes"
        return None

    def reading(self, options: ReadOptions) -> ReadOptions:
        """The options, with what the reader must know to take a target's bounds."""
        return replace(options, targets=self.targets, task=self.stated_task[0] if self.stated_task else None)

    def directions(self, inputs: pd.DataFrame) -> dict[str, int] | None:
        """As `monotonic_cst` takes them."""
        rising = {find_column(name, inputs.columns, "--rising"): 1 for name in self.rising}
        falling = {find_column(name, inputs.columns, "--falling"): -1 for name in self.falling}
        if both := sorted(rising.keys() & falling.keys()):
            raise InputError(f"{both[0]!r} cannot be both --rising and --falling; choose one.")
        return rising | falling or None

    def split(self, table: FileTable, task: str | None = None, as_text: bool = False) -> tuple[Dataset, dict[str, Any]]:
        """The rows, and the columns that describe them by `fit`'s and `compare`'s names for those."""
        stated = self.stated_task or (("regression", BOUNDS_REASON) if table.censored else None)
        data = make_dataset(table, self.targets, self.group, stated[0] if stated else task, as_text)
        data = self._ordered(data._replace(task_reason=stated[1]) if stated else data)
        marks, flag = (self.censored, "--censored") if self.event is None else (self.event, "--event")
        found = {
            "groups": data.groups,
            "time": _column(data, self.time, "--time"),
            "sample_weight": amounts(_column(data, self.weight, "--weight"), "--weight"),
            "exposure": amounts(_column(data, self.exposure, "--exposure"), "--exposure"),
            "censored": _censoring(_column(data, marks, flag), flag),
            "entry": amounts(_column(data, self.entry, "--entry"), "--entry"),
        }
        by_row = {name: column for name, column in found.items() if column is not None}
        # The time stays an input, since a model may well follow a trend.
        X = data.X.drop(columns=list({by_row[name].name for name in by_row.keys() - {"groups", "time"}}))
        for written in table.censored.values():
            by_row["censored"] = _joined_censoring(written.loc[X.index], by_row.get("censored"))
        if X.columns.empty and not self.group:
            raise InputError(f"No column is left to predict {listing(self.targets)} from; add one, or check --drop.")
        return data._replace(X=X), by_row

    def _ordered(self, data: Dataset) -> Dataset:
        if not self.order:
            return data
        if data.task != "classification":
            raise InputError("--order lists classes, but the task is regression; leave it out.")
        if len(set(self.order)) < len(self.order):
            raise InputError("--order names a class twice; give each once, from the lowest.")
        labels = data.y.astype(str)
        if (absent := ~labels.isin(self.order)).any():
            raise InputError(f"--order lacks the class {short(labels[absent].iloc[0])!r} of row {absent.idxmax()}.")
        return data._replace(y=labels.astype(pd.CategoricalDtype(list(self.order), ordered=True)))


def _column(data: Dataset, name: str | None, flag: str) -> pd.Series | None:
    if name is None:
        return None
    table = pd.concat([data.X, data.y, data.groups], axis=1)
    column = find_column(name, table.columns, flag)
    if column not in data.X and (flag != "--time" or column in pd.DataFrame(data.y)):
        raise InputError(f"{column!r} cannot be both {flag} and the target or the group; choose another column.")
    if (blank := table[column].isna()).any():
        raise InputError(f"The {flag} column {column!r} is empty in row {blank.idxmax()}; fill it in.")
    return table[column]


def _censoring(column: pd.Series | None, flag: str) -> pd.Series | None:
    if column is None:
        return None
    cells, (spellings, expected) = column.astype(object), _CENSORING[flag]
    codes = cells.map({cell: spellings.get(label_of(cell).lower()) for cell in cells.unique()}).astype(float)
    if (wrong := codes.isna()).any():
        raise InputError(
            f"The {flag} column {column.name!r} must hold {expected}, but row {wrong.idxmax()} holds "
            f"{short(label_of(cells[wrong].iloc[0]))!r}."
        )
    return codes


def _joined_censoring(written: pd.Series, marked: pd.Series | None) -> pd.Series:
    """Of the signs in the target's cells, and of the column that marks censoring."""
    if marked is None:
        return written
    if (opposed := written * marked < 0).any():
        raise InputError(
            f"In row {opposed.idxmax()} the target's sign and the column {marked.name!r} point opposite "
            "ways; correct one."
        )
    return written.where(written != 0, marked)


def amounts(column: pd.Series | None, flag: str) -> pd.Series | None:
    """Weights or entries, which may be zero, or exposures, which may not."""
    if column is None:
        return None
    values = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
    if (wrong := ~values.between(0.0, float("inf"), inclusive="neither" if flag == "--exposure" else "left")).any():
        cell = column[wrong].iloc[0]
        raise InputError(
            f"The {flag} column {column.name!r} must hold numbers {'above' if flag == '--exposure' else 'from'} zero, "
            f"but row {wrong.idxmax()} {'is empty' if pd.isna(cell) else f'holds {short(str(cell))!r}'}."
        )
    return values
