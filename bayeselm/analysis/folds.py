"""K-fold scores, with everything refitted in each fold."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from ..data.chunks import Chunk, is_vector
from ..data.frames import is_named
from ..data.targets import ClassTargets, RealTargets, Targets, label_counts
from ..errors import DataWarning, InputError
from ..estimators.base import Estimator
from ..estimators.families import Bayesian
from ..likelihoods.predictive import Components, Predictive
from ..linalg.arrays import Array, Indices
from .scores import Scores

MOST_ROWS_FOR_ALL_FOLDS = 10_000
"""Beyond this, one fold holds enough rows to judge by."""

_DOUBTS = np.geomspace(1e-4, 0.9, 40)


@dataclass(frozen=True, eq=False)
class Task:
    """A table to compare models on."""

    table: Chunk
    targets: Targets
    flat: bool

    @classmethod
    def of(cls, X: Any, y: Any, has_classes: bool) -> "Task":
        table, flat = Chunk.of(X, y), is_vector(y)
        targets = (
            ClassTargets.learn(table.y, label_counts(table.y)) if has_classes else RealTargets.learn(table.y, flat)
        )
        return cls(table, targets, flat or has_classes)

    def __len__(self) -> int:
        return len(self.table.X)

    def inputs(self, rows: Indices | slice = slice(None)) -> pd.DataFrame:
        return self.table.X.iloc[rows]

    def outcomes(self, rows: Indices | slice = slice(None)) -> pd.Series | pd.DataFrame:
        return self.table.y.iloc[rows, 0] if self.flat else self.table.y.iloc[rows]

    def count_copies(self) -> int:
        parts = [part.reset_index(drop=True) for part in (self.table.X, self.table.y)]
        return int(pd.concat(parts, axis=1, ignore_index=True).duplicated().sum())

    def truth(self, rows: Indices | slice = slice(None)) -> np.ndarray:
        y = self.table.y.iloc[rows]
        return self.targets.codes(y) if isinstance(self.targets, ClassTargets) else self.targets.encode(y)


Fold = tuple[Indices, Indices]


def make_folds(task: Task, n_folds: int, groups: Any, seed: int | None) -> list[Fold]:
    """Shuffled folds, stratified for classes. Rows of a class that their training part lacks are not tested."""
    if not isinstance(n_folds, int | np.integer) or n_folds < 2:
        raise InputError(f"folds must be a whole number of at least 2; got {n_folds!r}.")
    if groups is not None:
        groups = pd.factorize(pd.Series(groups), use_na_sentinel=False)[0]
        if len(groups) != len(task):
            raise InputError(f"groups has {len(groups):,} entries, but X has {len(task):,} rows.")
    n_units, unit = (len(task), "rows") if groups is None else (groups.max() + 1, "groups")
    if n_units < n_folds:
        raise InputError(f"{n_folds} folds need at least {n_folds} {unit}, but there are {n_units}; use fewer folds.")
    codes = task.truth() if isinstance(task.targets, ClassTargets) else None
    stratified = codes is not None and np.bincount(codes).max() >= n_folds
    kinds = (KFold, StratifiedKFold) if groups is None else (GroupKFold, StratifiedGroupKFold)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        folds = list(
            kinds[bool(stratified)](n_folds, shuffle=True, random_state=seed).split(task.table.X, codes, groups)
        )
    if codes is not None:
        folds = [(train, test[np.isin(codes[test], codes[train])]) for train, test in folds if np.ptp(codes[train])]
    folds = [(train, test) for train, test in folds if len(test)]
    if not folds:
        raise InputError("No class occurs in more than one fold, so no row can be scored; check the target and groups.")
    return folds if len(task) <= MOST_ROWS_FOR_ALL_FOLDS else folds[:1]


def cross_validate(model: Any, task: Task, folds: list[Fold], step: Callable[[], None]) -> tuple[Scores, float, Any]:
    """The scores, the median seconds of a fit, and the last fold's model."""
    parts, seconds = [], []
    for train, test in folds:
        began = time.perf_counter()
        fitted = clone(model).fit(_as_given(task.inputs(train)), task.outcomes(train))
        seconds.append(time.perf_counter() - began)
        parts.append(score_fitted(fitted, task, test))
        step()
    if len(parts) == 1:
        parts = [parts[0][np.arange(len(parts[0])) % 2 == half] for half in (0, 1)]
    if not _has_own_distribution(model, task):
        spread = _doubted if parts[0].are_classes else _with_residual_spread
        parts = [spread(part, Scores.joined(parts[:k] + parts[k + 1 :])) for k, part in enumerate(parts)]
    return Scores.joined(parts), float(np.median(seconds)), fitted


def _has_own_distribution(model: Any, task: Task) -> bool:
    return isinstance(model, Estimator if isinstance(task.targets, ClassTargets) else Bayesian)


def _as_given(X: pd.DataFrame) -> Any:
    return X if is_named(X) else X.to_numpy()


def score_fitted(model: Any, task: Task, rows: Indices) -> Scores:
    """For a scikit-learn regressor only the means are meaningful, until a spread is attached."""
    X, truth, far = _as_given(task.inputs(rows)), task.truth(rows), np.zeros(len(rows), dtype=bool)
    with warnings.catch_warnings():
        # A fold meets rare categories and empty cells that its training part lacked.
        warnings.simplefilter("ignore", DataWarning)
        predictive = model.predictive(X) if isinstance(model, Estimator) else None
        if not isinstance(task.targets, ClassTargets):
            return Scores.of_values(
                rows, truth, predictive or _gaussian(model.predict(X).reshape(truth.shape), 1.0, far)
            )
        if predictive is not None:
            stated, far = predictive.proba, predictive.extrapolated
        elif hasattr(model, "predict_proba"):
            stated = model.predict_proba(X)
        else:
            stated = np.asarray(model.predict(X))[:, None] == model.classes_
    proba = np.zeros((len(rows), len(task.targets.classes)))
    proba[:, task.targets.codes(pd.DataFrame(model.classes_))] = stated
    return Scores.of_classes(rows, truth, proba, far)


def _gaussian(mean: Array, variance: Array | float, extrapolated: Any) -> Predictive:
    noise = np.broadcast_to(variance, (1, 1, mean.shape[1]))
    mixture = Components(mean[None].astype(float), np.zeros((1, len(mean), 1)), noise)
    return Predictive(mixture, False, extrapolated, (), _covariance=lambda *_: np.zeros((len(mean), len(mean))))


def _with_residual_spread(part: Scores, others: Scores) -> Scores:
    """A Gaussian about each prediction, as wide as the residuals of the other folds."""
    floor = 1e-9 * np.abs(others.truth).max(axis=0) + 1e-150
    return Scores.of_values(
        part.positions, part.truth, _gaussian(part.mean, others.rmse**2 + floor**2, part.extrapolated)
    )


def _doubted(part: Scores, others: Scores) -> Scores:
    """Mix in the share of a uniform guess that suits the other folds, so that no label is impossible."""
    uniform = 1.0 / part.mean.shape[1]
    likelihoods = np.log(np.exp(others.log_density)[:, None] * (1.0 - _DOUBTS) + _DOUBTS * uniform).sum(axis=0)
    doubt = _DOUBTS[likelihoods.argmax()]
    return Scores.of_classes(part.positions, part.truth, (1.0 - doubt) * part.mean + doubt * uniform, part.extrapolated)
