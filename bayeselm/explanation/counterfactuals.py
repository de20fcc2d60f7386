"""What a model expects of each row as it is, without having seen its outcome, and with one input changed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..comparison.fitting import expected, fit_clone, for_every_class, unit_exposure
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
    """A model, and the rows of a table that it can be judged on."""

    model: BaseEstimator
    task: Task
    """Of those rows alone, with the groups, weights and exposures that the model remembers."""
    positions: Indices
    """Of those rows in the table."""
    held_out: Array | None
    """If the model was fitted on the rows, its prediction of each from the others."""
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
        is_counted = np.isin(rows.places, task.counted)
        task = _restricted(task, positions := rows.places[is_counted])
        if is_unfit or not _are_same_groups(task.groups, rows[is_counted].groups):
            return cls(model, task, positions, None, True)
        return cls(model, task, positions, _held_out(model, rows, task)[is_counted], False)

    @property
    def units(self) -> Indices:
        """A number for each set of rows that is independent of the others."""
        return np.arange(len(self.task)) if self.task.units is None else self.task.units

    def predicted(self, position: int, sides: list[Side]) -> tuple[Array, Array]:
        """The held-out residuals (rows, outputs), and the predictions at each side (sides, rows, outputs).

        Both are per unit of any exposure. For classes they are probabilities.
        """
        task, observed = self.task, _observed(self.task)
        tables = [task.inputs().copy() for _ in sides]
        for table, side in zip(tables, sides, strict=True):
            table.isetitem(position, side.cells)
        if self.held_out is not None:
            return observed - self.held_out, np.array([_expected(self.model, table, task) for table in tables])
        folds: Indices = np.zeros(len(task), dtype=np.intp)
        if self.needs_refit:
            folds = fold_numbers(self.units, task.truth() if task.has_classes else sides[0].rows)
        found = np.empty((1 + len(sides), *observed.shape))
        for fold in np.unique(folds):
            test = folds == fold
            model = fit_clone(self.model, task, np.flatnonzero(~test)) if self.needs_refit else self.model
            found[:, test] = [_expected(model, table[test], task) for table in (task.inputs(), *tables)]
        return observed - found[0], found[1:]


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


def _held_out(model: Estimator, rows: EncodedRows, task: Task) -> Array:
    fitted = model._fitted
    forecast = fitted.readout.held_out(rows)
    if task.has_classes:
        return for_every_class(np.exp(fitted.log_probabilities(forecast)).mean(axis=0), model, task)
    return forecast.mean() if rows.exposure is None else forecast.mean() / rows.exposure


def _observed(task: Task) -> Array:
    if task.has_classes:
        return np.eye(len(task.targets.classes))[task.truth()]  # type: ignore[union-attr]
    return task.truth() if task.exposure is None else task.truth() / task.exposure[:, None]


def _expected(model: BaseEstimator, table: pd.DataFrame, task: Task) -> Array:
    values = expected(model, table)
    return for_every_class(values, model, task) if task.has_classes else values
