"""The base of a user's own hidden layer."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..linalg.arrays import Array, Math, Tensor
from .base import HiddenLayer
from .units import Units


class Layer(HiddenLayer):
    """Subclass this to write your own hidden layer. It states `states` and, if it learns from the rows, `place`.

    As in scikit-learn, the constructor only stores its arguments, and what `place` learns ends in an underscore.

    Attributes
    ----------
    n_units_ : int
        The number of units placed.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> class Squares(Layer):
    ...     def states(self, Z):
    ...         return Z**2
    >>> Squares().fit_transform([[10.0], [30.0]]).tolist()
    [[1.0], [1.0]]
    """

    scaling = "robust"

    def place(self, Z: Array) -> None:
        """Learn whatever the units need, and store it as numbers or arrays.

        Parameters
        ----------
        Z : ndarray of shape (rows, encoded inputs)
            The training rows, standardised, with an indicator for each category.
        """

    def states(self, Z: Any) -> Any:
        """The units' values.

        Written with arithmetic and NumPy's elementary functions, it also serves in a native PyMC graph.

        Parameters
        ----------
        Z : array of shape (rows, encoded inputs)
            Encoded rows, with each input multiplied by its relevance.

        Returns
        -------
        array of shape (rows, units)
        """
        raise InputError(f"{type(self).__name__} must define states(self, Z), the values of its units.")

    def _build(self, Z: Array, targets: pd.DataFrame | None) -> Units:
        self.__dict__.pop("n_units_", None)
        self.place(Z)
        return LayerUnits(copy(self), np.shape(self.states(Z[:2]))[1])


@dataclass(frozen=True, eq=False)
class LayerUnits(Units):
    layer: Layer
    width: int

    @property
    def size(self) -> int:
        return self.width

    def states(self, Z: Array, scales: Array) -> Array:
        return np.array(self.layer.states(Z * scales), dtype=float)

    def symbolic_states(self, Z: Tensor, scales: Tensor, math: Math) -> Tensor:
        return self.layer.states(Z * scales)
