"""What a model expects of each row as it is, without having seen its outcome, and with one input changed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..comparison.fitting import (
    as_given,
    expected,
    fit_clone,
    for_every_class,
    learner,
    learner_inputs,
    quiet_repairs,
    unit_exposure,
)
from ..comparison.recalling import has_seen_some, is_ours_and_fitted
from ..comparison.task import Task
from ..errors import InputError
from ..estimators.base import Estimator
from ..linalg.arrays import Array, Indices
from ..table.rows import EncodedRows
from .balancing import fold_numbers
from .sides import Side


@dataclass(frozen=True, eq=False)
class Counterfactuals:
    """A model, and the rows of a table that it can be judged on.

    What it expects is a mean per unit of any exposure, or the classes' probabilities, or else a survival curve.
    """

    model: BaseEstimator
    task: Task
    """Of those rows alone, with the groups, weights, exposures and censoring that the model remembers."""
    positions: Indices
    """Of those rows in the table."""
    training_rows: EncodedRows | None
    """The same rows, if the model was fitted on them."""
    needs_refit: bool

    @classmethod
    def of(cls, model: BaseEstimator, task: Task) -> "Counterfactuals":
        if not is_ours_and_fitted(model):
            return cls(model, _restricted(task, task.counted), task.counted, None, True)
        if unit_exposure(model) and task.exposure is None:
            raise InputError("This model was fitted with an exposure, so give that of these rows.")
        # A model that learned counts without their exposure does not predict a rate.
        is_unfit = task.exposure is not None and not unit_exposure(model)
        if not model._fitted.was_fitted_on(task.inputs(), task.outcomes()):
            needs_refit = is_unfit or has_seen_some(model, task) or _has_other_classes(model, task)
            return cls(model, _restricted(task, task.counted), task.counted, None, needs_refit)
        rows = model._fitted.training_rows(task.inputs(), task.outcomes())
        rows = rows[np.isin(rows.places, task.counted)]
        task = _restricted(task, positions := rows.places)
        is_unfit |= task.censored is not None and not model._fitted.has_censoring
        if is_unfit or not _are_same_groups(task.groups, rows.groups):
            return cls(model, task, positions, None, True)
        return cls(model, task, positions, rows, False)

    @property
    def units(self) -> Indices:
        """A number for each set of rows that is independent of the others."""
        return np.arange(len(self.task)) if self.task.units is None else self.task.units

    def of_outcomes(self, outcomes: Array) -> "Counterfactuals":
        """For a copy of the model that learns these, which no row lacks."""
        y = pd.DataFrame(outcomes, self.task.table.y.index, self.task.table.y.columns)
        task = replace(self.task, table=self.task.table._replace(y=y), censored=None)
        return replace(self, task=task, training_rows=None, needs_refit=True)

    def predicted(self, position: int, sides: list[Side], times: Array | None = None) -> tuple[Array, Array]:
        """Of each row as it is, held out, (rows, outputs); and at each side, (sides, rows, outputs).

        With `times`, the outputs are the chances of outlasting them.
        """
        task, tables = self.task, [self.task.inputs().copy() for _ in sides]
        for table, side in zip(tables, sides, strict=True):
            table.isetitem(position, side.cells)
        if self.training_rows is not None:
            held_out = _held_out(self.model, self.training_rows, task, times)
            return held_out, np.array([_expected(self.model, table, task, times) for table in tables])
        folds: Indices = np.zeros(len(task), dtype=np.intp)
        if self.needs_refit:
            folds = fold_numbers(self.units, task.truth() if task.has_classes else sides[0].rows)
        found = np.empty((1 + len(sides), len(task), observed_outcomes(task).shape[1] if times is None else len(times)))
        for fold in np.unique(folds):
            test = folds == fold
            model = fit_clone(self.model, task, np.flatnonzero(~test)) if self.needs_refit else self.model
            found[:, test] = [_expected(model, table[test], task, times) for table in (task.inputs(), *tables)]
        return found[0], found[1:]


def _restricted(task: Task, rows: Indices) -> Task:
    by_row = {name: getattr(task, name) for name in ("weights", "exposure", "censored", "entry")}
    own: dict[str, Any] = {name: None if values is None else values[rows] for name, values in by_row.items()}
    groups = None if task.groups is None else pd.factorize(task.groups[rows])[0]
    labels = None if task.group_labels is None else task.group_labels.iloc[rows]
    return Task(task.table.take(rows), task.targets, task.flat, groups, group_labels=labels, **own)


def _are_same_groups(codes: Indices | None, own: Indices | None) -> bool:
    return codes is None or (own is not None and np.array_equal(codes, pd.factorize(own)[0]))


def _has_other_classes(model: BaseEstimator, task: Task) -> bool:
    return task.has_classes and not set(model.classes_) <= set(task.targets.classes)  # type: ignore[union-attr]


def _held_out(model: Estimator, rows: EncodedRows, task: Task, times: Array | None) -> Array:
    fitted = model._fitted
    forecast = fitted.readout.held_out(rows)
    if times is not None:
        return 1.0 - np.hstack(
            [forecast.cdfs(fitted.readout.support.top(each + 0.0 * rows.Y)).mean(axis=0) for each in times]
        )
    if task.has_classes:
        return for_every_class(np.exp(fitted.log_probabilities(forecast)).mean(axis=0), model, task)
    return forecast.mean() if rows.exposure is None else forecast.mean() / rows.exposure


def _expected(model: BaseEstimator, table: pd.DataFrame, task: Task, times: Array | None) -> Array:
    if times is not None:
        with quiet_repairs():
            predictive = learner(model).predictive(learner_inputs(model, as_given(table)))
        return predictive.survival(times).reshape(len(table), -1)
    values = expected(model, table, is_restricted=False)
    return for_every_class(values, model, task) if task.has_classes else values


def observed_outcomes(task: Task) -> Array:
    """Per unit of any exposure; for classes, an indicator of each."""
    if task.has_classes:
        return np.eye(len(task.targets.classes))[task.truth()]  # type: ignore[union-attr]
    return task.truth() if task.exposure is None else task.truth() / task.exposure[:, None]
