"""Regression and classification, which differ only in how targets are coded and predictions decoded."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning

from ..distributions.forecast import pooled_moments
from ..distributions.joint import Mates
from ..distributions.survivors import Survivors
from ..errors import InputError, warn
from ..likelihoods.predictive import ClassPredictive, Predictive, central_levels
from ..linalg.arrays import Array, blocks
from ..linalg.threads import threaded
from ..table.chunks import Survey
from ..table.encoding import Encoded
from ..table.frames import row_amounts
from ..table.partitions import is_partitioned
from ..table.rows import Inputs
from ..table.support import Support, by_target
from ..table.targets import ClassTargets, RealTargets
from .base import Estimator
from .scoring import Scoring

_BLOCK_ROWS = 4_096


def _refuse_partitions(X: Any) -> None:
    if is_partitioned(X):
        raise InputError("predictive needs rows in memory; on a Dask collection use the predict methods.")


class Regressor(Scoring, MultiOutputMixin, RegressorMixin, Estimator):
    _task = "regressor"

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

    def predictive(self, X: Any, exposure: Any = None, groups: Any = None, entry: Any = None) -> Predictive:
        """The full distribution of y at each row of X.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the training columns, matched by name if they have names.
        exposure : float or array, optional
            Needed if `fit` was given one; 1 predicts the rate.
        groups : array or DataFrame, optional
            For a model fitted with groups. A label from training uses what was learned of that group, and rows with the
            same new label share their draw. By default, and in a factor that is left out, each row is of a new group.
        entry : float or array, optional
            For times: how long each row is known to have lasted. The result is then that of a survivor, still counted
            from the start.

        Returns
        -------
        Predictive
            Its quantiles, densities and draws are in the units of y.
        """
        _refuse_partitions(X)
        return self._predictive(self._encode(X), exposure, groups, entry)

    def _predictive(self, encoded: Encoded, exposure: Any = None, groups: Any = None, entry: Any = None) -> Predictive:
        fitted, n_rows = self._fitted, len(encoded.Z)
        rows = fitted.inputs(encoded, self._exposure(exposure, n_rows), groups)
        covariances = [each.covariances(rows) for each in fitted.readout.by_target]
        extrapolated = fitted.extrapolated(encoded, forecast := fitted.readout.forecast(rows))
        supports, is_flat = [each.support for each in fitted.readout.by_target], self._targets.flat
        if entry is not None:
            if len(self._targets.names) > 1:
                raise InputError(f"entry needs a single target, but this model has {len(self._targets.names)}.")
            entry = row_amounts("entry", entry, pd.RangeIndex(n_rows))[:, None]
            forecast = Survivors.of(forecast, entry, supports[0].step)
        mates = Mates(rows.groups, encoded.strangers)
        return Predictive(
            extrapolated,
            encoded.notes,
            forecast,
            is_flat,
            covariances,
            mates,
            supports,
            fitted.correlation,
            fitted.follow_up,
        )

    def predict(self, X: Any, return_std: bool = False, exposure: Any = None, groups: Any = None) -> Any:
        """The expected value of y at each row of X.

        Parameters
        ----------
        X : DataFrame, array or Dask collection
            Rows with the training columns, matched by name if they have names.
        return_std : bool, default=False
            Whether to give the standard deviation of a new observation too, noise included.
        exposure : float or array, optional
            Needed if `fit` was given one; 1 predicts the rate. For a Dask collection, one number or a Dask column.
        groups : array or DataFrame, optional
            For a model fitted with groups. A label from training uses what was learned of that group, and rows with the
            same new label share their draw. By default, and in a factor that is left out, each row is of a new group.

        Returns
        -------
        ndarray, or a pair of them
            The mean and, if asked, the standard deviation, each in the shape of y.
        """
        if not return_std:
            return self._by_rows(X, self._mean, self._row_shape, exposure=exposure, groups=groups)
        pair = self._by_rows(X, self._mean_and_std, (2, *self._row_shape), exposure=exposure, groups=groups)
        return pair[:, 0], pair[:, 1]

    def predict_interval(self, X: Any, prob: float = 0.9, exposure: Any = None, groups: Any = None) -> tuple[Any, Any]:
        """The central interval that holds a new observation with probability `prob`.

        Parameters
        ----------
        X : DataFrame, array or Dask collection
            Rows with the training columns, matched by name if they have names.
        prob : float, default=0.9
            Between 0 and 1. An interval of counts holds at least this much.
        exposure : float or array, optional
            Needed if `fit` was given one; 1 predicts the rate. For a Dask collection, one number or a Dask column.
        groups : array or DataFrame, optional
            For a model fitted with groups. A label from training uses what was learned of that group, and rows with the
            same new label share their draw. By default, and in a factor that is left out, each row is of a new group.

        Returns
        -------
        low, high : ndarray
            The ends, each in the shape of y.
        """
        pair = self._by_rows(
            X, partial(self._interval, prob=prob), (2, *self._row_shape), exposure=exposure, groups=groups
        )
        return pair[:, 0], pair[:, 1]

    def _in_blocks(self, work: Callable[[Inputs], Array], X: Any, exposure: Any, groups: Any) -> Array:
        n_rows = len((encoded := self._encode(X)).Z)
        rows = self._fitted.inputs(encoded, self._exposure(exposure, n_rows), groups)
        # Each block would factorise a sampled model's draws again.
        size = _BLOCK_ROWS if self._fitted.readout.lead.chains is None else n_rows
        return np.concatenate(list(threaded(lambda part: work(rows[part]), blocks(n_rows, size))))

    def _mean(self, X: Any, exposure: Any, groups: Any) -> Array:
        return self._in_blocks(self._fitted.readout.mean, X, exposure, groups).reshape(-1, *self._row_shape)

    def _mean_and_std(self, X: Any, exposure: Any, groups: Any) -> Array:
        def work(rows: Inputs) -> Array:
            mean, variance, _ = pooled_moments(self._fitted.readout.forecast(rows).each_moments())
            return np.stack([mean, np.sqrt(variance)], axis=1)

        return self._in_blocks(work, X, exposure, groups).reshape(-1, 2, *self._row_shape)

    def _interval(self, X: Any, prob: float, exposure: Any, groups: Any) -> Array:
        levels, readout = central_levels(prob), self._fitted.readout
        ends = self._in_blocks(
            lambda rows: readout.forecast(rows).quantiles(levels).swapaxes(0, 1), X, exposure, groups
        )
        ends = by_target(Support.recorded, [each.support for each in readout.by_target], ends)
        return ends.reshape(-1, 2, *self._row_shape)


class Classifier(Scoring, ClassifierMixin, Estimator):
    _task = "classifier"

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

    def predictive(self, X: Any, groups: Any = None) -> ClassPredictive:
        """The probabilities of the classes at each row of X, and how sure the model is of them.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the training columns, matched by name if they have names.
        groups : array or DataFrame, optional
            For a model fitted with groups. A label from training uses what was learned of that group, and rows with the
            same new label share their draw. By default, and in a factor that is left out, each row is of a new group.

        Returns
        -------
        ClassPredictive
            With the probabilities, their credible intervals, and draws.
        """
        _refuse_partitions(X)
        return self._predictive(self._encode(X), groups)

    def _predictive(self, encoded: Encoded, groups: Any = None) -> ClassPredictive:
        fitted = self._fitted
        assert fitted.link is not None
        rows = fitted.inputs(encoded, None, groups)
        forecast, covariance = fitted.readout.forecast(rows), fitted.readout.covariance(rows)
        extrapolated = fitted.extrapolated(encoded, forecast)
        return ClassPredictive(
            extrapolated,
            encoded.notes,
            self.classes_,
            forecast,
            fitted.link,
            covariance,
            Mates(rows.groups, encoded.strangers),
        )

    def predict_proba(self, X: Any, groups: Any = None) -> Any:
        """The probability of each class.

        Parameters
        ----------
        X : DataFrame, array or Dask collection
            Rows with the training columns, matched by name if they have names.
        groups : array or DataFrame, optional
            For a model fitted with groups. A label from training uses what was learned of that group, and rows with the
            same new label share their draw. By default, and in a factor that is left out, each row is of a new group.

        Returns
        -------
        ndarray of shape (rows, classes)
            In the order of `classes_`.
        """
        return self._by_rows(X, self._proba, self.classes_.shape, groups=groups)

    def predict(self, X: Any, groups: Any = None) -> Any:
        """The most probable class of each row.

        Parameters
        ----------
        X : DataFrame, array or Dask collection
            Rows with the training columns, matched by name if they have names.
        groups : array or DataFrame, optional
            For a model fitted with groups. A label from training uses what was learned of that group, and rows with the
            same new label share their draw. By default, and in a factor that is left out, each row is of a new group.

        Returns
        -------
        ndarray
            Labels from `classes_`.
        """
        return self._by_rows(X, self._labels, (), self.classes_.dtype, groups=groups)

    def _proba(self, X: Any, groups: Any) -> Array:
        return self.predictive(X, groups).proba

    def _labels(self, X: Any, groups: Any) -> np.ndarray:
        return self.classes_[self._proba(X, groups).argmax(axis=1)]
