"""Boosted trees as a yardstick: what a reader would otherwise use."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.multioutput import MultiOutputRegressor

from ..hidden.random import IdentityLayer
from ..linalg.arrays import Array
from .task import TableLike

_FEWEST_ROWS_TO_STOP_EARLY = 60
_VALIDATION_SHARE = 0.15


class BoostedTrees(BaseEstimator):
    """scikit-learn's histogram gradient boosting on a raw table, stopped early so that it does not overfit."""

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def _fit(
        self,
        booster: BaseEstimator,
        X: TableLike,
        y: pd.Series | pd.DataFrame | np.ndarray,
        sample_weight: ArrayLike | None,
    ) -> Self:
        self.layer_ = IdentityLayer().fit(X)
        self.booster_ = booster.fit(self.layer_.transform(X), np.asarray(y), sample_weight=sample_weight)
        return self

    def _settings(self, n_rows: int, can_validate: bool = True) -> dict[str, Any]:
        """The defaults suit large tables; a small one needs smaller leaves and fewer of them."""
        stops_early = can_validate and n_rows >= _FEWEST_ROWS_TO_STOP_EARLY
        return {
            "max_iter": 500 if stops_early else 50,
            "early_stopping": stops_early,
            "validation_fraction": _VALIDATION_SHARE,
            "min_samples_leaf": int(np.clip(n_rows // 40, 2, 20)),
            "max_leaf_nodes": int(np.clip(n_rows // 100, 6, 31)),
            "random_state": self.random_state,
        }

    def predict(self, X: TableLike) -> np.ndarray:
        return self.booster_.predict(self.layer_.transform(X))


class TreesRegressor(RegressorMixin, BoostedTrees):
    def fit(
        self, X: TableLike, y: pd.Series | pd.DataFrame | np.ndarray, sample_weight: ArrayLike | None = None
    ) -> Self:
        booster = HistGradientBoostingRegressor(**self._settings(len(y)))
        return self._fit(booster if np.ndim(y) == 1 else MultiOutputRegressor(booster), X, y, sample_weight)


class TreesClassifier(ClassifierMixin, BoostedTrees):
    def fit(
        self, X: TableLike, y: pd.Series | pd.DataFrame | np.ndarray, sample_weight: ArrayLike | None = None
    ) -> Self:
        self.classes_, counts = np.unique(np.asarray(y), return_counts=True)
        # The validation rows are stratified, which needs every class on both sides.
        can_validate = counts.min() >= 2 and len(counts) <= _VALIDATION_SHARE * len(y)
        booster = HistGradientBoostingClassifier(l2_regularization=1.0, **self._settings(len(y), can_validate))
        return self._fit(booster, X, y, sample_weight)

    def predict_proba(self, X: TableLike) -> Array:
        return self.booster_.predict_proba(self.layer_.transform(X))
