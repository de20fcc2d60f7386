"""scikit-learn's `score`, for Dask collections too."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score

from ..data.frames import as_pandas
from ..data.partitions import is_partitioned, map_beside
from ..errors import InputError


class Scoring:
    """scikit-learn's own mixins compute X and y apart, which mispairs the rows of a shuffled Dask table."""

    predict: Any

    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """The accuracy of a classifier, or the R² of a regressor.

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

        Returns
        -------
        float
            1 is perfect.
        """
        if exposure is not None and is_classifier(self):
            raise InputError("exposure is for counts, and a classifier cannot take it.")
        predict = self.predict if exposure is None else partial(self.predict, exposure=exposure)
        rows = {"y": y, "sample_weight": sample_weight}
        lazy = {name: column for name, column in rows.items() if is_partitioned(column)}
        if is_partitioned(X) and np.ndim(exposure):
            rows |= map_beside(self.predict, X, ["exposure"], exposure=exposure, **lazy | {"y": y})
        elif is_partitioned(X) and is_partitioned(y):
            rows |= map_beside(predict, X, **lazy)
        else:
            rows["X"] = predict(X)
        metric = accuracy_score if is_classifier(self) else r2_score
        return metric(as_pandas(rows["y"]), rows["X"], sample_weight=as_pandas(rows["sample_weight"]))
