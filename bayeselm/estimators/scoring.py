"""scikit-learn's `score`, for Dask collections too."""

from typing import Any

from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score

from ..data.partitions import is_partitioned, map_beside


class Scoring:
    """scikit-learn's own mixins compute X and y apart, which mispairs the rows of a shuffled Dask table."""

    predict: Any

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of a classifier, or the R² of a regressor.

        Parameters
        ----------
        X : DataFrame, array or Dask collection
            Rows with the training columns, matched by name if they have names.
        y : array, DataFrame or Dask collection
            The true targets.
        sample_weight : array, optional
            Each row's weight in the score.

        Returns
        -------
        float
            1 is perfect.
        """
        if is_partitioned(X) and is_partitioned(y):
            weights = {"sample_weight": sample_weight} if is_partitioned(sample_weight) else {}
            rows = map_beside(self.predict, X, y=y, **weights)
            predicted, y, sample_weight = rows["X"], rows["y"], rows.get("sample_weight", sample_weight)
        else:
            predicted = self.predict(X)
        return (accuracy_score if is_classifier(self) else r2_score)(y, predicted, sample_weight=sample_weight)
