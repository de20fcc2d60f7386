"""The layers that ignore the data's structure: random projections, and no layer at all."""

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from ..errors import InputError
from ..linalg.arrays import Array
from ..table.columns import Scaling
from ..table.frames import listing
from .base import HiddenLayer, Seed, positive_integer
from .units import ACTIVATIONS, IdentityUnits, ProjectionUnits


class RandomLayer(HiddenLayer):
    """Units h(xW + b) with random weights W and biases b, which are never trained.

    Parameters
    ----------
    n_units : int, default=100
        The number of units.
    activation : {"sigmoid", "tanh", "relu", "cosine"}, default="sigmoid"
        The function h.
    weight_scale : "auto", "steep" or float, default="auto"
        The weights' standard deviation. "auto" is 1/√inputs, so that no number of inputs saturates a unit, and "steep"
        is twice that.
    bias : bool, default=True
        Whether each unit has a random offset b.
    scaling : {"robust", "standard", "unit"}, default="robust"
        How numeric columns are scaled: standardised with skew and outliers tamed, plainly standardised, or mapped to
        [0, 1].
    random_state : int, RandomState or None, default=None
        Seeds the weights. Under an estimator, None takes the estimator's seed.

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
    The layer of the 1HNBKM paper:

    >>> layer = RandomLayer(20, weight_scale=1.0, bias=False, scaling="unit", random_state=0)
    >>> layer.fit_transform([[0.0, 10.0], [1.0, 30.0], [2.0, 20.0]]).shape
    (3, 20)
    """

    def __init__(
        self,
        n_units: int = 100,
        *,
        activation: str = "sigmoid",
        weight_scale: float | str = "auto",
        bias: bool = True,
        scaling: Scaling = "robust",
        random_state: Seed = None,
    ) -> None:
        self.n_units = n_units
        self.activation = activation
        self.weight_scale = weight_scale
        self.bias = bias
        self.scaling = scaling
        self.random_state = random_state

    def _build(self, Z: Array, targets: pd.DataFrame | None) -> ProjectionUnits:
        n_units = positive_integer("n_units", self.n_units)
        if self.activation not in ACTIVATIONS:
            raise InputError(f"activation must be one of {listing(list(ACTIVATIONS))}; got {self.activation!r}.")
        usual = len(self._encoder.used) ** -0.5
        scale = {"auto": usual, "steep": 2.0 * usual}.get(str(self.weight_scale), self.weight_scale)
        if isinstance(scale, str) or not 0.0 < scale < np.inf:
            raise InputError(f'weight_scale must be "auto", "steep" or a positive number; got {self.weight_scale!r}.')
        rng = check_random_state(self.random_state)
        weights = scale * rng.normal(size=(Z.shape[1], n_units))
        biases = rng.uniform(-np.pi, np.pi, n_units) if self.activation == "cosine" else rng.normal(size=n_units)
        return ProjectionUnits(weights, biases * bool(self.bias), self.activation)


class IdentityLayer(HiddenLayer):
    """The encoded inputs themselves, which turns BELM into linear regression and the kernel machine into a plain GP.

    Parameters
    ----------
    scaling : {"robust", "standard", "unit"}, default="standard"
        How numeric columns are scaled: standardised with skew and outliers tamed, plainly standardised, or mapped to
        [0, 1]. The default keeps a linear model linear in the raw columns.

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
    >>> IdentityLayer().fit_transform([[10.0], [30.0]]).tolist()
    [[-1.0], [1.0]]
    """

    def __init__(self, *, scaling: Scaling = "standard") -> None:
        self.scaling = scaling

    def _build(self, Z: Array, targets: pd.DataFrame | None) -> IdentityUnits:
        return IdentityUnits(Z.shape[1])
