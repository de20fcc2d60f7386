"""Which rows each model learns from, and which it is then tested on."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold, check_cv

from ..errors import InputError
from ..linalg.arrays import Indices, priorities
from .task import Task

MOST_ROWS_FOR_ALL_FOLDS = 10_000
"""Beyond this, one fold holds enough rows to judge by."""

_MOST_ROWS_FOR_A_FULL_REPORT, _ENOUGH_ROWS, _ENOUGH_OF_A_CLASS = 5_000, 1_500, 100
_TIME_BLOCKS = 10

Fold = tuple[Indices, Indices]


@dataclass(frozen=True, eq=False)
class FoldPlan:
    folds: list[Fold] = field(default_factory=list)
    description: str = ""
    """A sentence on how the rows were split."""
    time: Indices | None = None
    """Each row's place in time, if every fold is tested on rows that follow its training rows."""
    is_random: bool = False
    """Whether the rows were shuffled as if they had nothing to do with one another."""
    is_cut_short: bool = False
    """Whether the table is so large that only some of the folds are run."""

    def shortened(self, task: Task) -> "FoldPlan":
        """Of a large table's random folds, as many as hold enough rows to judge by, of the rarest class too."""
        if not self.is_random or len(task) <= _MOST_ROWS_FOR_A_FULL_REPORT:
            return self
        needed = float(_ENOUGH_ROWS)
        if task.has_classes:
            needed = max(needed, _ENOUGH_OF_A_CLASS * len(task) / np.unique(task.truth(), return_counts=True)[1].min())
        n_folds = int(np.searchsorted(np.cumsum([len(test) for _, test in self.folds]), needed)) + 1
        return self if n_folds >= len(self.folds) else replace(self, folds=self.folds[:n_folds], is_cut_short=True)

    def blocks(self, task: Task, positions: Indices) -> Indices | None:
        """For these scored rows, a column of codes for each way in which they belong together."""
        found = [] if task.units is None else [task.units[positions]]
        if self.time is not None:
            found.append(_equal_periods(self.time[positions], _TIME_BLOCKS))
        # One block gives no standard error.
        found = [codes for codes in found if np.ptp(codes)]
        return np.column_stack(found) if found else None

    def inner_fold(self, task: Task, train: Indices) -> Fold:
        """A quarter of these training rows held out from the rest, in the way that the folds hold rows out."""
        if self.time is not None and np.ptp(self.time[train]):
            keys = self.time[train]
        elif task.units is not None and np.ptp(task.units[train]):
            keys = priorities(task.units[train])
        else:
            keys = priorities(train)
        periods = _equal_periods(keys, 4)
        return train[periods < periods.max()], train[periods == periods.max()]


def plan_folds(task: Task, folds: Any, seed: int | None) -> FoldPlan:
    """`folds` is a number, a scikit-learn splitter or (train, test) pairs.

    Only counted rows are in a fold, and a row is not tested if its training part has a copy of it, or lacks its class.
    """
    is_number = not hasattr(folds, "__iter__") and not hasattr(folds, "split")
    if isinstance(folds, str) or (is_number and (not isinstance(folds, int | np.integer) or folds < 2)):
        raise InputError(f"folds must be a whole number of at least 2, or a scikit-learn splitter; got {folds!r}.")
    if not is_number:
        pairs = _given(task, folds)
        how = type(folds).__name__ if hasattr(folds, "split") else "the caller"
        description = f"The rows were split into {len(pairs)} folds by {how}."
    elif task.time is not None:
        pairs = _forward(task.time, folds)
        description = f"The rows were cut into {folds + 1} periods, and each was predicted from the earlier ones."
    else:
        pairs = _shuffled(task, folds, seed)
        together = "" if task.units is None else f", keeping {'copies' if task.groups is None else 'groups'} together"
        description = f"The rows were split into {folds} folds{together}."
    pairs = _scorable(task, pairs)
    if is_cut_short := is_number and len(task) > MOST_ROWS_FOR_ALL_FOLDS:
        pairs = pairs[:1] if task.time is None else pairs[-1:]
    time = np.arange(len(task)) if task.time is None else task.time
    is_forward = all(time[train].max() <= time[test].min() for train, test in pairs)
    is_random = is_number and task.groups is None and task.time is None
    return FoldPlan(pairs, description, time if is_forward else None, is_random, is_cut_short)


def _shuffled(task: Task, n_folds: int, seed: int | None) -> list[Fold]:
    n_units = len(task) if task.units is None else task.units.max() + 1
    unit = "rows" if task.groups is None else "groups"
    if n_units < n_folds:
        raise InputError(f"{n_folds} folds need at least {n_folds} {unit}, but there are {n_units}; use fewer folds.")
    codes = task.truth() if task.has_classes else None
    stratified = codes is not None and np.bincount(codes).max() >= n_folds
    kinds = (KFold, StratifiedKFold) if task.units is None else (GroupKFold, StratifiedGroupKFold)
    splitter = kinds[bool(stratified)](n_folds, shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return list(splitter.split(task.table.X, codes, task.units))


def _forward(time: Indices, n_folds: int) -> list[Fold]:
    if (n_times := time.max() + 1) <= n_folds:
        raise InputError(
            f"{n_folds} forward folds need at least {n_folds + 1} different times, but there "
            f"{'is 1' if n_times == 1 else f'are {n_times}'}; use fewer folds, or another time."
        )
    periods = _equal_periods(time, n_folds + 1)
    return [(np.flatnonzero(periods < k), np.flatnonzero(periods == k)) for k in range(1, n_folds + 1)]


def _equal_periods(time: np.ndarray, n_periods: int) -> Indices:
    """Each row's period. Periods hold about equally many rows, and rows of one time share a period."""
    _, ranks, counts = np.unique(time, return_inverse=True, return_counts=True)
    n_periods, earlier = min(n_periods, len(counts)), np.cumsum(counts) - counts
    steps = np.arange(n_periods)
    starts = np.searchsorted(earlier, steps * len(time) / n_periods)
    # A crowded time must not leave a period empty.
    starts = np.minimum(np.maximum.accumulate(starts - steps), len(counts) - n_periods) + steps
    return np.searchsorted(starts, ranks, side="right") - 1


def _given(task: Task, folds: Any) -> list[Fold]:
    """A splitter sees the rows in the order of time, if there is one. Pairs of positions are taken as they are."""
    by_time = task.time is not None and hasattr(folds, "split")
    order = np.argsort(np.asarray(task.time), kind="stable") if by_time else np.arange(len(task))
    y = task.truth(order) if task.has_classes else task.outcomes(order)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class|The groups parameter is ignored")
            splits = check_cv(folds).split(task.inputs(order), y, None if task.groups is None else task.groups[order])
            pairs = [(order[train], order[test]) for train, test in splits]
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"folds could not split the rows: {str(error).splitlines()[0]}") from error
    if not pairs:
        raise InputError("folds holds no (train, test) pair; a generator can be used only once.")
    for number, (train, test) in enumerate(pairs, 1):
        if len(shared := np.intersect1d(train, test)):
            raise InputError(f"Fold {number} tests row {task.inputs().index[shared[0]]}, which it also trains on.")
    return pairs


def _scorable(task: Task, folds: list[Fold]) -> list[Fold]:
    folds = [(train[np.isin(train, task.counted)], test[np.isin(test, task.counted)]) for train, test in folds]
    if task.copies is not None:
        # A caller's own folds may part a row from its copy.
        folds = [(train, test[~np.isin(task.copies[test], task.copies[train])]) for train, test in folds]
    folds = [(train, test) for train, test in folds if len(train) and len(test)]
    if not folds:
        raise InputError("No fold has both rows to learn from and rows to test; check the folds and the weights.")
    if task.has_classes:
        codes = task.truth()
        folds = [(train, test[np.isin(codes[test], codes[train])]) for train, test in folds if np.ptp(codes[train])]
        folds = [(train, test) for train, test in folds if len(test)]
    if not folds:
        raise InputError("No class occurs in more than one fold, so no row can be scored; check the target and groups.")
    return folds
