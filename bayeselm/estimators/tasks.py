"""Regression and classification, which differ only in how targets are coded and predictions decoded."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import logsumexp
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning

from ..data.chunks import Survey
from ..data.partitions import is_partitioned
from ..data.targets import ClassTargets, RealTargets
from ..errors import InputError, warn
from ..likelihoods.class_link import class_scores
from ..likelihoods.predictive import ClassPredictive, Components, Predictive
from ..linalg.arrays import Array
from .base import Estimator
from .scoring import Scoring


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

    def predictive(self, X: Any) -> Predictive:
        """The full distribution of y at each row of X."""
        _refuse_partitions(X)
        encoded, fitted = self._encode(X), self._fitted
        return Predictive(
            fitted.readout.mixture(encoded.Z),
            self._targets.flat,
            fitted.layer._encoder.extrapolated(encoded),
            encoded.notes,
            _covariance=partial(fitted.readout.covariance, encoded.Z),
        )

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictive mean and, if asked, the standard deviation with the noise included."""
        if not return_std:
            return self._by_rows(X, self._mean, self._row_shape)
        pair = self._by_rows(X, self._mean_and_std, (2, *self._row_shape))
        return pair[:, 0], pair[:, 1]

    def predict_interval(self, X: Any, prob: float = 0.9) -> tuple[Any, Any]:
        """The ends of the central interval that holds a new observation with probability `prob`."""
        pair = self._by_rows(X, partial(self._interval, prob), (2, *self._row_shape))
        return pair[:, 0], pair[:, 1]

    def _mean(self, X: Any) -> Array:
        return self._fitted.readout.mean(self._encode(X).Z).reshape(-1, *self._row_shape)

    def _mean_and_std(self, X: Any) -> Array:
        predictive = self.predictive(X)
        return np.stack([predictive.mean, predictive.std], axis=1)

    def _interval(self, prob: float, X: Any) -> Array:
        return np.stack(self.predictive(X).interval(prob), axis=1)


class Classifier(Scoring, ClassifierMixin, Estimator):
    def _learn_targets(self, survey: Survey, flat: bool) -> ClassTargets:
        if not flat and not isinstance(survey.sample.y.columns[0], str):
            message = "A column-vector y was passed when a 1d array was expected; it was flattened."
            warn(message, DataConversionWarning)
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
        """The probabilities of the classes at each row of X, and the scores behind them."""
        _refuse_partitions(X)
        encoded, fitted = self._encode(X), self._fitted
        contrasts = fitted.readout.mixture(encoded.Z)
        log_probabilities = logsumexp(fitted.log_probabilities(contrasts), axis=0) - np.log(len(contrasts.means))
        share = 1.0 - 1.0 / len(self.classes_)
        scores = Components(
            class_scores(contrasts.means), share * contrasts.latent_variances, share * contrasts.noise_variances
        )
        extrapolated = fitted.layer._encoder.extrapolated(encoded)
        return ClassPredictive(
            scores, False, extrapolated, encoded.notes, classes=self.classes_, proba=np.exp(log_probabilities)
        )

    def predict_proba(self, X: Any) -> Any:
        """Calibrated probabilities, (rows, classes)."""
        return self._by_rows(X, self._proba, self.classes_.shape)

    def predict(self, X: Any) -> Any:
        """The most probable class of each row."""
        return self._by_rows(X, self._labels, (), self.classes_.dtype)

    def _proba(self, X: Any) -> Array:
        return self.predictive(X).proba

    def _labels(self, X: Any) -> np.ndarray:
        return self.classes_[self._proba(X).argmax(axis=1)]
