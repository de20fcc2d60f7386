"""Regression and classification, which differ only in how targets are coded and predictions decoded."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning

from ..data.chunks import Survey
from ..data.encoding import Encoded
from ..data.frames import row_amounts
from ..data.partitions import is_partitioned
from ..data.targets import ClassTargets, RealTargets
from ..errors import InputError, warn
from ..likelihoods.forecast import Forecast
from ..likelihoods.predictive import ClassPredictive, Predictive
from ..linalg.arrays import Array
from .base import Estimator
from .scoring import Scoring
from .unknowns import gaps_that_move_the_mean, widened


def _refuse_partitions(X: Any) -> None:
    if is_partitioned(X):
        raise InputError("predictive needs rows in memory; on a Dask collection use the predict methods.")


class Regressor(Scoring, MultiOutputMixin, RegressorMixin, Estimator):
    def _learn_targets(self, survey: Survey, flat: bool) -> RealTargets:
        return RealTargets.learn(survey.sample.y, flat)

    @property
    def _targets(self) -> RealTargets:
        targets = self._fitted.targets
        assert isinstance(targets, RealTargets)
        return targets

    @property
    def _row_shape(self) -> tuple[int, ...]:
        return () if self._targets.flat else (len(self._targets.names),)

    def _exposure(self, exposure: Any, n_rows: int) -> Array | None:
        if self._fitted.readout.takes_exposure != (exposure is not None):
            if exposure is None:
                raise InputError("This model was fitted with an exposure, so give one; exposure=1 predicts the rate.")
            raise InputError("This model was fitted without an exposure, so it cannot take one.")
        return None if exposure is None else row_amounts("exposure", exposure, pd.RangeIndex(n_rows))[:, None]

    def predictive(self, X: Any, exposure: Any = None) -> Predictive:
        """The full distribution of y at each row of X.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the training columns, matched by name if they have names.
        exposure : float or array, optional
            Needed if `fit` was given one; 1 predicts the rate.

        Returns
        -------
        Predictive
            Its quantiles, densities and draws are in the units of y.
        """
        _refuse_partitions(X)
        return self._predictive(self._encode(X), exposure)

    def _predictive(self, encoded: Encoded, exposure: Any = None) -> Predictive:
        forecast, covariance = widened(self._fitted, encoded, self._exposure(exposure, len(encoded.Z)))
        extrapolated = self._fitted.layer._encoder.extrapolated(encoded)
        return Predictive(extrapolated, encoded.notes, forecast, self._targets.flat, covariance)

    def predict(self, X: Any, return_std: bool = False, exposure: Any = None) -> Any:
        """The expected value of y at each row of X.

        Parameters
        ----------
        X : DataFrame, array or Dask collection
            Rows with the training columns, matched by name if they have names.
        return_std : bool, default=False
            Whether to give the standard deviation of a new observation too, noise included.
        exposure : float or array, optional
            Needed if `fit` was given one; 1 predicts the rate. For a Dask collection, one number.

        Returns
        -------
        ndarray, or a pair of them
            The mean and, if asked, the standard deviation, each in the shape of y.
        """
        if not return_std:
            return self._by_rows(X, partial(self._mean, exposure), self._row_shape)
        pair = self._by_rows(X, partial(self._mean_and_std, exposure), (2, *self._row_shape))
        return pair[:, 0], pair[:, 1]

    def predict_interval(self, X: Any, prob: float = 0.9, exposure: Any = None) -> tuple[Any, Any]:
        """The central interval that holds a new observation with probability `prob`.

        Parameters
        ----------
        X : DataFrame, array or Dask collection
            Rows with the training columns, matched by name if they have names.
        prob : float, default=0.9
            Between 0 and 1. An interval of counts holds at least this much.
        exposure : float or array, optional
            Needed if `fit` was given one; 1 predicts the rate. For a Dask collection, one number.

        Returns
        -------
        low, high : ndarray
            The ends, each in the shape of y.
        """
        pair = self._by_rows(X, partial(self._interval, prob, exposure), (2, *self._row_shape))
        return pair[:, 0], pair[:, 1]

    def _mean(self, exposure: Any, X: Any) -> Array:
        encoded, fitted = self._encode(X), self._fitted
        exposure = self._exposure(exposure, len(encoded.Z))
        mean = fitted.readout.mean(encoded.Z, exposure)
        if (rows := gaps_that_move_the_mean(fitted, encoded)).any():
            some = encoded._replace(Z=encoded.Z[rows], gaps=encoded.gaps[rows])
            mean[rows] = widened(fitted, some, None if exposure is None else exposure[rows]).forecast.mean()
        return mean.reshape(-1, *self._row_shape)

    def _mean_and_std(self, exposure: Any, X: Any) -> Array:
        predictive = self.predictive(X, exposure)
        return np.stack([predictive.mean, predictive.std], axis=1)

    def _interval(self, prob: float, exposure: Any, X: Any) -> Array:
        return np.stack(self.predictive(X, exposure).interval(prob), axis=1)


class Classifier(Scoring, ClassifierMixin, Estimator):
    def _learn_targets(self, survey: Survey, flat: bool) -> ClassTargets:
        if not flat and not isinstance(survey.sample.y.columns[0], str):
            message = "A column-vector y was passed when a 1d array was expected; it was flattened."
            warn(message, DataConversionWarning)
        if "exposure" in survey.sample.extras:
            raise InputError("exposure is for counts, and a classifier cannot take it.")
        return ClassTargets.learn(survey.sample.y, survey.labels)

    @property
    def _targets(self) -> ClassTargets:
        targets = self._fitted.targets
        assert isinstance(targets, ClassTargets)
        return targets

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of the columns of `predict_proba`."""
        return self._targets.classes

    def predictive(self, X: Any) -> ClassPredictive:
        """The probabilities of the classes at each row of X, and how sure the model is of them.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the training columns, matched by name if they have names.

        Returns
        -------
        ClassPredictive
            With the probabilities, their credible intervals, and draws.
        """
        _refuse_partitions(X)
        return self._predictive(self._encode(X))

    def _predictive(self, encoded: Encoded) -> ClassPredictive:
        fitted = self._fitted
        (forecast, covariance), extrapolated = widened(fitted, encoded), fitted.layer._encoder.extrapolated(encoded)
        assert isinstance(forecast, Forecast) and fitted.link is not None
        return ClassPredictive(extrapolated, encoded.notes, self.classes_, forecast, fitted.link, covariance)

    def predict_proba(self, X: Any) -> Any:
        """The probability of each class.

        Parameters
        ----------
        X : DataFrame, array or Dask collection
            Rows with the training columns, matched by name if they have names.

        Returns
        -------
        ndarray of shape (rows, classes)
            In the order of `classes_`.
        """
        return self._by_rows(X, self._proba, self.classes_.shape)

    def predict(self, X: Any) -> Any:
        """The most probable class of each row.

        Parameters
        ----------
        X : DataFrame, array or Dask collection
            Rows with the training columns, matched by name if they have names.

        Returns
        -------
        ndarray
            Labels from `classes_`.
        """
        return self._by_rows(X, self._labels, (), self.classes_.dtype)

    def _proba(self, X: Any) -> Array:
        return self.predictive(X).proba

    def _labels(self, X: Any) -> np.ndarray:
        return self.classes_[self._proba(X).argmax(axis=1)]
