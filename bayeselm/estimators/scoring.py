"""scikit-learn's `score`, for Dask collections too."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score

from ..errors import InputError
from ..linalg.arrays import Array
from ..table.censoring import WHICH_ARE_CENSORED, censoring_codes, check_censorable, concordance, split_survival
from ..table.frames import as_pandas, as_targets, numeric_targets, row_amounts
from ..table.partitions import is_partitioned, map_beside


class Scoring:
    """scikit-learn's own mixins compute X and y apart, which mispairs the rows of a shuffled Dask table."""

    predict: Any
    _fitted: Any

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None, censored: Any = None, entry: Any = None
    ) -> float:
        """The accuracy of a classifier, the R² of a regressor, or for censored targets the concordance.

        Parameters
        ----------
        X : DataFrame, array or Dask collection
            Rows with the training columns, matched by name if they have names.
        y : array, DataFrame or Dask collection
            The true targets.
        sample_weight : array, optional
            Each row's weight in the score.
        exposure : float or array, optional
            Needed if `fit` was given one. For a Dask collection, one number or a Dask column.
        censored : array, optional
            Which targets are only bounds, as in `fit`. With it, or with scikit-survival's array as y, the score is the
            share of the pairs of rows whose order is known that are predicted in that order (Harrell's C).
            Needed if `fit` was given censored rows.
        entry : array, optional
            When each row came under observation, as in `fit`. Only rows that were observed together are then paired.

        Returns
        -------
        float
            1 is perfect.
        """
        if exposure is not None and is_classifier(self):
            raise InputError("exposure is for counts, and a classifier cannot take it.")
        predict = self.predict if exposure is None else partial(self.predict, exposure=exposure)
        y, censored = split_survival(y, censored)
        if censored is not None:
            check_censorable(is_classifier(self), np.shape(y)[1] if np.ndim(y) == 2 else 1)
        elif self._fitted.has_censoring:
            raise InputError(WHICH_ARE_CENSORED)
        elif entry is not None:
            censored = False
        rows = {"y": y, "sample_weight": sample_weight, "censored": censored, "entry": entry}
        lazy = {name: column for name, column in rows.items() if is_partitioned(column)}
        if is_partitioned(X) and np.ndim(exposure):
            rows |= map_beside(self.predict, X, ["exposure"], exposure=exposure, **lazy | {"y": y})
        elif is_partitioned(X) and is_partitioned(y):
            rows |= map_beside(predict, X, **lazy)
        else:
            rows["X"] = predict(X)
        if censored is not None:
            return _concordance(np.ravel(rows["X"]), rows["y"], rows["censored"], rows["sample_weight"], rows["entry"])
        if is_classifier(self):
            return accuracy_score(as_pandas(rows["y"]), rows["X"], sample_weight=as_pandas(rows["sample_weight"]))
        targets = as_targets(rows["y"], len(rows["X"]))
        weights = row_amounts("sample_weight", 1.0 if sample_weight is None else rows["sample_weight"], targets.index)
        return _mean_r2(self._fitted.targets.encode(targets, allow_gaps=True), np.asarray(rows["X"]), weights)


def _mean_r2(Y: Array, predicted: Array, weights: Array) -> float:
    """Each target is scored on the rows where it was measured."""
    predicted, is_measured = predicted.reshape(Y.shape), ~np.isnan(Y)
    scores = [
        r2_score(Y[rows, m], predicted[rows, m], sample_weight=weights[rows])
        for m, rows in enumerate(is_measured.T)
        if rows.any()
    ]
    return float(np.mean(scores))


def _concordance(predicted: Array, y: Any, censored: Any, sample_weight: Any, entry: Any) -> float:
    targets = as_targets(y, len(predicted))
    weights = row_amounts("sample_weight", 1.0 if sample_weight is None else sample_weight, targets.index)
    entry = None if entry is None else row_amounts("entry", entry, targets.index)
    return concordance(
        predicted, numeric_targets(targets)[:, 0], censoring_codes(censored, targets.index), weights, entry
    )
