"""Splitting a table into inputs, targets and groups."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...errors import InputError
from ...table.frames import listing
from ...table.limits import MAX_CLASSES
from ...table.series import as_numbers
from ...table.task import infer_task
from .names import counted, find_column, short
from .reading import FileTable

# Spellings that lose nothing when they become numbers, unlike 02 and 1.10.
WHOLE_NUMBER = r"[-+]?(0|[1-9]\d{0,14})([.,]0{1,2})?"


class Dataset(NamedTuple):
    X: pd.DataFrame
    y: pd.Series | pd.DataFrame
    """A Series for one target."""
    groups: pd.Series | pd.DataFrame | None
    """A Series for one factor. Rows with equal values in the first must share a fold."""
    task: str
    task_reason: str
    """A clause to follow "because"."""
    notes: tuple[str, ...]
    """The table's notes, and those on rows left out."""


def make_dataset(
    table: FileTable, target: Sequence[str], group: Sequence[str] = (), task: str | None = None, as_text: bool = False
) -> Dataset:
    """Leave out rows with no target, and check that the rest suit the task. `as_text` keeps even 1 and 2 as text."""
    if task not in (None, "regression", "classification"):
        raise InputError(f"--task takes regression or classification, not {task!r}.")
    frame, notes = table.frame, list(table.notes)
    targets, factors, inputs = _columns_by_role(frame, target, group)

    unlabelled = frame[targets].isna().any(axis=1)
    if unlabelled.all():
        raise InputError(f"No row has a value for {listing(targets)}; fill some in, or check --target.")
    if unlabelled.any():
        notes.append(f"Left out {counted(unlabelled.sum(), 'row')} with no target (first: row {unlabelled.idxmax()}).")
        frame = frame[~unlabelled]
    _check_cells(frame, targets, factors)

    y = frame[targets[0] if len(targets) == 1 else targets]
    task, reason = (task, "--task says so") if task else infer_task(y)
    if task == "classification":
        y = _classes(table, y, as_text)
    else:
        y = _quantities(y) if isinstance(y, pd.Series) else y.apply(_quantities)
    labels = [group_labels(table, frame[name]) for name in factors]
    groups = pd.concat(labels, axis=1) if len(labels) > 1 else next(iter(labels), None)
    return Dataset(frame[inputs], y, groups, task, reason, tuple(notes))


def _columns_by_role(
    frame: pd.DataFrame, target: Sequence[str], group: Sequence[str]
) -> tuple[list[str], list[str], list[str]]:
    if not (targets := list(dict.fromkeys(find_column(name, frame.columns, "--target") for name in target))):
        raise InputError(f"Name the column to predict with --target; the columns are {listing(list(frame), 12)}.")
    factors = list(dict.fromkeys(find_column(name, frame.columns, "--group") for name in group))
    if both := [name for name in factors if name in targets]:
        raise InputError(f"{both[0]!r} cannot be both --target and --group; group by another column.")
    inputs = [name for name in frame.columns if name not in (*targets, *factors)]
    if not (inputs or factors):
        raise InputError(f"No column is left to predict {listing(targets)} from; add one, or check --drop.")
    return targets, factors, inputs


def _check_cells(frame: pd.DataFrame, targets: list[str], factors: list[str]) -> None:
    for name in factors:
        require_groups(frame[name], name, "--group")
    for name, y in frame[targets].items():
        if y.dtype.kind == "M":
            raise InputError(f"The target {name!r} holds dates; predict a number instead, such as days from a start.")
        if y.dtype.kind == "f" and (infinite := np.isinf(y)).any():
            raise InputError(f"The target {name!r} is infinite in row {infinite.idxmax()}; correct or empty that cell.")


def require_groups(column: pd.Series, name: str, flag: str) -> None:
    if (blank := column.isna()).any():
        raise InputError(f"The {flag} column {name!r} is empty in row {blank.idxmax()}; give every row a group.")


def group_labels(table: FileTable, column: pd.Series) -> pd.Series:
    """Plot 1.1 is not plot 1.10, but plot 2 is plot 2.0. Each cell is judged alone, so that chunks agree."""
    if column.dtype.kind not in "iuf":
        return column
    is_whole = (labels := table.labels(column)).str.fullmatch(WHOLE_NUMBER)
    return column if is_whole.all() else column.astype(object).where(is_whole, labels)


def _classes(table: FileTable, y: pd.Series | pd.DataFrame, as_text: bool) -> pd.Series:
    if isinstance(y, pd.DataFrame):
        raise InputError("Classification takes one --target; fit a model for each.")
    if y.dtype.kind == "b":
        y = y.astype(bool)
    elif (labels := table.labels(y)).str.fullmatch(WHOLE_NUMBER).all() and not as_text:
        y = y.astype("int64" if y.dtype.kind == "f" else str)
    elif order := table.cells[str(y.name)].order:
        y = labels.astype(pd.CategoricalDtype(order, ordered=True))
    else:
        y = labels
    if (count := y.nunique()) > MAX_CLASSES:
        raise InputError(f"{y.name!r} has {count:,} classes, past the limit of {MAX_CLASSES:,}; check --task.")
    return y


def _quantities(y: pd.Series) -> pd.Series:
    numbers = y.to_numpy(float) if y.dtype.kind in "biuf" else as_numbers(y)[0]
    if (words := np.isnan(numbers)).any():
        raise InputError(
            f"Regression needs numbers, but the target {y.name!r} holds {short(str(y[words].iloc[0]))!r} in row "
            f"{y.index[words][0]}; correct it, pass --missing, or classify this target alone."
        )
    return pd.Series(numbers, y.index, name=y.name)


def beside(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    """Side by side, with an underscore after a name that the left has already."""
    return pd.concat([left, right.rename(columns=lambda name: f"{name}_" if name in left else name)], axis=1)
