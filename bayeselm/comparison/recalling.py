"""What a fitted model knows of a table's rows: whether it has seen them, and their groups, weights and censoring."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ..errors import InputError
from ..estimators.base import Estimator
from ..fitted import Fitted
from ..linalg.arrays import Indices, Mask
from ..table.censoring import WHICH_ARE_CENSORED
from ..table.frames import is_survival_array
from .task import TableLike, Task

RECALLED = {
    "groups": "groups",
    "weights": "weights",
    "exposure": "exposure",
    "censored": "censoring",
    "entry": "entries",
}
"""What a model remembers, by a task's name for it, and in words."""


def is_ours_and_fitted(model: BaseEstimator) -> bool:
    return isinstance(model, Estimator) and hasattr(model, "n_features_in_")


def has_seen_some(model: Estimator, task: Task) -> bool:
    return bool((model._fitted.entries_of(task.table) >= 0).any())


def are_mostly_new(fitted: Fitted, entries: Indices) -> bool:
    """New rows may equal a few training rows. A register that is a sample finds only its share of those."""
    return np.mean(entries >= 0) * fitted.count / len(fitted.register.keys) < 0.5


def is_fitted_on(model: BaseEstimator, task: Task) -> bool:
    """Whether it is one of ours, fitted on just these rows, with the same groups, weights, exposure and censoring."""
    if not is_ours_and_fitted(model) or not model._fitted.is_whole(entries := model._fitted.entries_of(task.table)):
        return False
    is_listed = entries >= 0
    own = model._fitted.register.rows[entries[is_listed]]
    if task.group_labels is not None:
        others = [] if own.other_groups is None else own.other_groups.T
        given = task.group_labels[is_listed].iloc[:, 1:]
        if [pd.factorize(each)[0].tolist() for each in others] != [
            pd.factorize(each)[0].tolist() for _, each in given.items()
        ]:
            return False
    return all(
        np.allclose(_comparable(name, getattr(own, name)), _comparable(name, getattr(task, name), is_listed))
        for name in RECALLED
    )


def _comparable(name: str, values: np.ndarray | None, rows: Mask | slice = slice(None)) -> np.ndarray | float:
    """Free of the names of groups, and of the unit of weights."""
    if values is None:
        return {"groups": -1.0, "censored": 0.0, "entry": 0.0}.get(name, 1.0)
    values = np.ravel(values[rows])
    if name == "groups":
        return pd.factorize(values)[0]
    return values / values.mean() if name == "weights" else values


def task_for(
    models: Iterable[BaseEstimator],
    X: TableLike,
    y: ArrayLike,
    has_classes: bool,
    censored: ArrayLike | None = None,
    recall: Collection[str] = RECALLED,
    **by_row: Any,
) -> Task:
    """What the caller does not say of the rows is taken from the first fitted model that knows it."""
    task = Task.of(X, y, has_classes, censored=censored, **by_row)
    is_told = censored is not None or is_survival_array(y)
    for fitted in (model._fitted for model in models if is_ours_and_fitted(model)):
        known = [name for name in _remembered(fitted, is_told) if name in recall and getattr(task, name) is None]
        if known:
            entries = fitted.entries_of(task.table)
            for name in known:
                task = _recalling(name, task, fitted, entries)
    return task


def _remembered(fitted: Fitted, is_told_censoring: bool) -> list[str]:
    extras = fitted.register.extras
    is_known = {
        "weights": "weights" in extras or fitted.n_left_out > 0,
        "censored": fitted.has_censoring and not is_told_censoring,
    }
    return [name for name in RECALLED if is_known.get(name, name in extras)]


def _recalling(name: str, task: Task, fitted: Fitted, entries: Indices) -> Task:
    """New rows need no groups or weights, but a mix of old and new cannot be guessed at."""
    register, is_listed = fitted.register, entries >= 0
    are_new = not is_listed.any() if name == "groups" else are_mostly_new(fitted, entries)
    if are_new and name != "censored":
        return task
    # In the whole table, a row that a full register lacks had no weight.
    is_complete = is_listed.all() or (fitted.is_whole(entries) and len(register.keys) == fitted.count)
    if not (is_complete and register.is_sure_of(name, entries[is_listed])):
        raise InputError(WHICH_ARE_CENSORED if name == "censored" else _cannot_recall(name))
    listed = getattr(register.rows, name)
    values = (np.ones(len(register.keys)) if listed is None else np.ravel(listed))[entries]
    task = replace(task, recalled=(*task.recalled, name))
    if name == "groups":
        codes = pd.factorize(values)[0]
        if not codes.any():
            raise InputError("These rows are all of one of the model's groups, so none can be held out; add others.")
        known = register.rows.inputs[entries]
        labels = pd.DataFrame({factor: known.labels(k) for k, factor in enumerate(fitted.factors)})
        return replace(task, groups=codes, group_labels=labels)
    if name == "entry":
        return replace(task, entry=values, censored=np.zeros(len(task)) if task.censored is None else task.censored)
    if name == "censored":
        return replace(task, censored=values if values.any() else None)
    return replace(task, weights=values * is_listed) if name == "weights" else replace(task, exposure=values)


def _cannot_recall(name: str) -> str:
    keyword = "sample_weight" if name == "weights" else name
    return (
        f"The model was fitted with {RECALLED[name]}, and some of these rows equal its training rows, but it cannot "
        f"tell the {RECALLED[name]} of them all; pass {keyword}."
    )
