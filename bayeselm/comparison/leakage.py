"""Noticing an input that gives the answer away, such as one that is filled in only once the outcome is known."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.tree import DecisionTreeRegressor

from ..errors import InputError
from ..linalg.arrays import Array, subset
from ..table.columns import NumericColumn, UnusedColumn, labels, learn_column
from ..table.frames import column_names
from ..table.rows import stratified
from .task import Task

_FEWEST_ROWS, _MOST_ROWS, _IN_STEP = 30, 3_000, 0.99
_SUSPECT_FOR_CLASSES, _SUSPECT_FOR_NUMBERS = 0.92, 0.98
"""Honest measurements of one quantity often agree more closely than any input separates classes."""


class Leak(NamedTuple):
    column: str
    skill: float
    """The share of a constant guess's squared error that the column alone removes, on unseen rows."""


def find_leaks(task: Task, suspects: Sequence[str], times: Sequence[str] = ()) -> list[Leak]:
    """Those of these inputs from which a decision tree all but recovers the target. A lone input is meant to.

    One that keeps step with a column of `times`, as a population does, only tells the time.
    """
    rows, names = task.counted, column_names(task.table.X)
    if len(rows) < _FEWEST_ROWS or len(names) == 1:
        return []
    if task.has_classes:
        rows = rows[stratified(rows, task.truth(rows), _MOST_ROWS)]
        targets = [pd.get_dummies(task.truth(rows)).to_numpy(dtype=float)]
    else:
        # On ranks, neither a long tail nor a change of scale hides a copy of the target.
        rows = rows[subset(rows, _MOST_ROWS)]
        targets = [stats.rankdata(output) for output in task.truth(rows).T if np.ptp(output)]
    found, X = [], task.inputs(rows)
    clocks = [each for name in times if (each := _as_numbers(X.iloc[:, names.index(name)])) is not None]
    for name in suspects:
        values = _as_numbers(X.iloc[:, names.index(name)])
        if values is not None and not any(abs(np.corrcoef(values, each)[0, 1]) > _IN_STEP for each in clocks):
            found.append(Leak(name, max((_skill(values, target) for target in targets), default=0.0)))
    return [
        leak for leak in found if leak.skill >= (_SUSPECT_FOR_CLASSES if task.has_classes else _SUSPECT_FOR_NUMBERS)
    ]


def _as_numbers(cells: pd.Series) -> Array | None:
    try:
        column = learn_column("", cells, "standard")
    except (InputError, TypeError):  # A user's own pipeline may take cells that ours cannot read.
        return None
    if isinstance(column, UnusedColumn):
        return None
    if isinstance(column, NumericColumn):
        return pd.Series(column.numbers(cells)).rank(na_option="top").to_numpy()
    return pd.factorize(labels(cells), sort=True)[0].astype(float)


def _skill(values: Array, target: Array) -> float:
    tree, folds = DecisionTreeRegressor(min_samples_leaf=2), KFold(5, shuffle=True, random_state=0)
    errors = cross_val_predict(tree, values[:, None], target, cv=folds) - target
    return float(1.0 - (errors**2).sum() / ((target - target.mean(axis=0)) ** 2).sum())
