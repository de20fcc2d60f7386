"""What every hidden layer shares."""

from abc import ABC, abstractmethod
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..components import Component
from ..errors import InputError
from ..linalg.arrays import Array
from ..table.columns import Scaling
from ..table.encoding import TableEncoder
from ..table.frames import as_frame, require_inputs
from .units import HiddenMap, Units

Seed = int | np.random.RandomState | None


def positive_integer(name: str, value: object) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise InputError(f"{name} must be a positive whole number; got {value!r}.")
    return int(value)


def describe_inputs(estimator: BaseEstimator, encoder: TableEncoder) -> None:
    """Set the attributes by which scikit-learn knows an estimator's input columns."""
    estimator.n_features_in_ = len(encoder.columns)
    vars(estimator).pop("feature_names_in_", None)
    if encoder.named:
        estimator.feature_names_in_ = np.array(encoder.names, dtype=object)


class HiddenLayer(TransformerMixin, BaseEstimator, Component, ABC):
    """A transformer from a raw table to hidden states. It encodes the columns itself, then applies its units."""

    scaling: Scaling
    _encoder: TableEncoder
    _units: Units
    _reading: Any

    @abstractmethod
    def _build(self, Z: Array, targets: pd.DataFrame | None) -> Units:
        """Make the units from the encoded training rows."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn how to encode the columns, and place the units.

        Parameters
        ----------
        X : DataFrame or array
            The inputs: numbers, text, dates and empty cells.
        y : array or DataFrame, optional
            The target. `ContextRBF` needs it, and the other radial layers choose their width by it.

        Returns
        -------
        self
        """
        require_inputs(frame := as_frame(X))
        encoder = TableEncoder.learn(frame, self.scaling)
        return self._fit_encoded(encoder, encoder.encode(frame).Z, y)

    def _fit_encoded(self, encoder: TableEncoder, Z: Array, y: Any) -> Self:
        """Place the units on rows that are already encoded, as the layers of one model share their encoding."""
        self._encoder = encoder
        self._units = self._build(Z, self._targets(y, len(Z)))
        describe_inputs(self, self._encoder)
        self.n_units_ = self._units.size
        return self

    def _targets(self, y: Any, n_rows: int) -> pd.DataFrame | None:
        """The targets, for the layers that use them."""
        return None

    def transform(self, X: Any) -> Array:
        """The hidden states, with every input at relevance 1.

        Parameters
        ----------
        X : DataFrame or array
            Rows with the training columns, matched by name if they have names.

        Returns
        -------
        ndarray of shape (rows, units)
            Each unit's value at each row.
        """
        check_is_fitted(self, "n_units_")
        return self._map.states(self._encoder.encode(X, type(self).__name__).Z)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the units.

        Parameters
        ----------
        input_features : None
            Ignored; scikit-learn passes it.

        Returns
        -------
        ndarray of str
            "unit0", "unit1" and so on.
        """
        check_is_fitted(self, "n_units_")
        return np.array([f"unit{index}" for index in range(self.n_units_)], dtype=object)

    @property
    def _map(self) -> HiddenMap:
        return HiddenMap(self._units, self._encoder.owners, self._encoder.are_measured)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
