"""Radial basis layers whose centres ignore the output: drawn at random, or found by fuzzy c-means."""

from abc import abstractmethod
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from ..errors import InputError
from ..linalg.arrays import Array
from ..table.columns import Scaling
from ..table.frames import as_targets, listing
from .base import HiddenLayer, Seed, positive_integer
from .clustering.fuzzy import divisive_start, fuzzy_c_means, fuzzy_variances, random_start, safe_fuzziness
from .clustering.mixture import cell_variance
from .clustering.structure import Bumps, choose_width, make_folds, usual_width, widened
from .outputs import OutputCoding
from .units import RadialUnits


def fixed_width(width: object) -> float | None:
    """The width factor, or None if it is to be chosen."""
    if isinstance(width, str) and width == "auto":
        return None
    if not isinstance(width, Real) or isinstance(width, bool) or not 0.0 < float(width) < np.inf:
        raise InputError(f'width must be "auto" or a positive number; got {width!r}.')
    return float(width)


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {listing(choices)}; got {value!r}.")


def start_generator(init: str, random_state: Seed) -> np.random.RandomState | None:
    """The source of a random start, or None for the deterministic one."""
    check_choice("init", init, ("divisive", "random"))
    return check_random_state(random_state) if init == "random" else None


class _SphericalLayer(HiddenLayer):
    """Units exp(−|z − c|² / (2·width·v)), of which only the width factor depends on y."""

    n_units: int
    width: float | str

    @abstractmethod
    def _place(self, Z: Array, n_units: int) -> tuple[Array, Array]:
        """Centres c (u, d) and variances v (u,)."""

    def _targets(self, y: Any, n_rows: int) -> pd.DataFrame | None:
        return None if y is None or fixed_width(self.width) else as_targets(y, n_rows)

    def _build(self, Z: Array, targets: pd.DataFrame | None) -> Bumps:
        width = fixed_width(self.width) or usual_width(Z.shape[1])
        centres, variances = self._place(Z, positive_integer("n_units", self.n_units))
        units = RadialUnits(centres, np.ones_like(centres) / variances[:, None])
        if targets is not None:
            outputs = OutputCoding.learn(targets).encode(targets)
            folds = make_folds(Z, outputs)
            # These units have not seen y, so every fold can share them.
            width = choose_width(Z, outputs.Y, folds, [units] * len(folds), width).width
        self.width_ = width
        return widened(units, width)


class RandomRBF(_SphericalLayer):
    """Bell-shaped units of random widths, centred on random training rows: the layer of ELM-RBFN.

    Parameters
    ----------
    n_units : int, default=100
        The number of units.
    width : "auto" or float, default="auto"
        The factor on every unit's variance. "auto" cross-validates it if `fit` is given y, and otherwise takes four
        times the number of encoded inputs.
    scaling : {"robust", "standard", "unit"}, default="robust"
        How numeric columns are scaled: standardised with skew and outliers tamed, plainly standardised, or mapped to
        [0, 1].
    random_state : int, RandomState or None, default=None
        Seeds the centres and the widths.

    Attributes
    ----------
    width_ : float
        The factor in use.
    n_units_ : int
        The number of units placed.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> RandomRBF(5, random_state=0).fit_transform([[x] for x in range(20)]).shape
    (20, 5)
    """

    def __init__(
        self, n_units: int = 100, *, width: float | str = "auto", scaling: Scaling = "robust", random_state: Seed = None
    ) -> None:
        self.n_units = n_units
        self.width = width
        self.scaling = scaling
        self.random_state = random_state

    def _place(self, Z: Array, n_units: int) -> tuple[Array, Array]:
        rng = check_random_state(self.random_state)
        return random_start(Z, n_units, rng), cell_variance(Z, n_units) * rng.uniform(0.5, 1.5, n_units)


class FuzzyRBF(_SphericalLayer):
    """Bell-shaped units on the clusters that fuzzy c-means finds in the inputs: the layer of FCM-ELM.

    Parameters
    ----------
    n_units : int, default=50
        The number of clusters, each of which becomes a unit.
    width : "auto" or float, default="auto"
        The factor on every unit's variance. "auto" cross-validates it if `fit` is given y, and otherwise takes four
        times the number of encoded inputs.
    init : {"divisive", "random"}, default="divisive"
        Start from cuts across principal axes, which needs no seed, or from random rows.
    scaling : {"robust", "standard", "unit"}, default="robust"
        How numeric columns are scaled: standardised with skew and outliers tamed, plainly standardised, or mapped to
        [0, 1].
    random_state : int, RandomState or None, default=None
        Used only by the random start.

    Attributes
    ----------
    width_ : float
        The factor in use.
    n_units_ : int
        The number of units placed.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> states = FuzzyRBF(2).fit_transform([[0.0], [1.0], [10.0], [11.0]])
    >>> nearest = states.argmax(axis=1)
    >>> bool(nearest[0] == nearest[1] != nearest[2] == nearest[3])
    True
    """

    def __init__(
        self,
        n_units: int = 50,
        *,
        width: float | str = "auto",
        init: str = "divisive",
        scaling: Scaling = "robust",
        random_state: Seed = None,
    ) -> None:
        self.n_units = n_units
        self.width = width
        self.init = init
        self.scaling = scaling
        self.random_state = random_state

    def _place(self, Z: Array, n_units: int) -> tuple[Array, Array]:
        rng = start_generator(self.init, self.random_state)
        fuzziness = safe_fuzziness(Z.shape[1])
        start = divisive_start(Z, n_units) if rng is None else random_start(Z, n_units, rng)
        centres = fuzzy_c_means(Z, start, fuzziness, max_steps=50)
        # A cluster of one distinct row has no spread of its own.
        return centres, fuzzy_variances(Z, centres, fuzziness) + 0.1 * cell_variance(Z, n_units)
