"""Increasing transforms of the target, on whose scale a model's errors are taken to be Gaussian."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import boxcox, expit, inv_boxcox, logit
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor

from ..linalg.arrays import Array
from .fitting import learner

_POWERS = {0.0: "the logarithm", 0.25: "the fourth root", 0.5: "the square root", 0.75: "the power 0.75"}


@dataclass(frozen=True, eq=False)
class Warp:
    """`function` between `low` and `high`, continued as a straight line, so that no outcome is impossible.

    It is rescaled to leave `pivot` and the slope there alone, which keeps a model's settings in the units of y.
    """

    name: str
    function: Callable[[Array], Array]
    inverse_function: Callable[[Array], Array]
    low: float
    pivot: float
    high: float
    least: float = -np.inf
    """The least value that the target can take."""

    def _own_slope(self, y: Array) -> Array:
        step = 1e-6 * np.maximum(np.abs(y), 1e-6 * abs(self.pivot - self.low))
        below, above = np.maximum(y - step, self.low), np.minimum(y + step, self.high)
        return (self.function(above) - self.function(below)) / (above - below)

    @cached_property
    def _at_pivot(self) -> tuple[float, float]:
        pivot = np.array([self.pivot])
        return self.function(pivot).item(), self._own_slope(pivot).item()

    def slope(self, y: Array) -> Array:
        return self._own_slope(np.clip(y, self.low, self.high)) / self._at_pivot[1]

    def __call__(self, y: Array) -> Array:
        inside, (value, slope) = np.clip(y, self.low, self.high), self._at_pivot
        return self.pivot + (self.function(inside) - value) / slope + (y - inside) * self.slope(inside)

    def inverse(self, z: Array) -> Array:
        inside, (value, slope) = np.clip(z, *self(np.array([self.low, self.high]))), self._at_pivot
        y = self.inverse_function(value + (inside - self.pivot) * slope)
        return y + (z - inside) / self.slope(y)


class NoWarp(Warp):
    def __init__(self) -> None:
        super().__init__("", np.asarray, np.asarray, -np.inf, 0.0, np.inf)

    def slope(self, y: Array) -> Array:
        return np.ones_like(y)

    def __call__(self, y: Array) -> Array:
        return y

    def inverse(self, z: Array) -> Array:
        return z


def candidate_warps(y: Array) -> list[Warp]:
    """No transform and, unless y has negative values, Box-Cox powers; for shares, the logit too."""
    if y.min() < 0.0 or not np.ptp(y):
        return [NoWarp()]
    shifts = [0.0] if y.min() > 0.0 else np.unique(np.quantile(y[y > 0.0], [0.05, 0.5])).tolist()
    warps = [NoWarp(), *(_box_cox(y, power, shift) for shift in shifts for power in _POWERS)]
    if y.min() > 0.0 and y.max() < 1.0:
        warps.append(Warp("the logit", logit, expit, y.min() / 10, y.mean(), 1.0 - (1.0 - y.max()) / 10, least=0.0))
    return warps


def _box_cox(y: Array, power: float, shift: float) -> Warp:
    return Warp(
        _POWERS[power],
        lambda values: boxcox(values + shift, power),
        lambda values: inv_boxcox(values, power) - shift,
        y.min() / 10,
        y.mean(),
        y.max(),
        least=0.0,
    )


def transforms_target(model: BaseEstimator) -> TransformedTargetRegressor | None:
    """The `TransformedTargetRegressor` that this model is, ends in, or searches over."""
    return inner if isinstance(inner := learner(model), TransformedTargetRegressor) else None


def own_warp(regressor: TransformedTargetRegressor, Y: Array, output: int) -> Warp:
    """A fitted regressor's transform of one output, as far beyond its training targets Y as it is monotonic."""
    transformer, typical, y = regressor.transformer_, Y.mean(axis=0, keepdims=True), Y[:, output]

    def through(method: Callable[[Array], Any], others: Array) -> Callable[[Array], Array]:
        def apply(values: Array) -> Array:
            table = np.repeat(others, values.size, axis=0)
            table[:, output] = values.ravel()
            return np.asarray(method(table))[:, output].reshape(values.shape)

        return apply

    function = through(transformer.transform, typical)
    inverse = through(transformer.inverse_transform, np.asarray(transformer.transform(typical)))
    reach, (first, last) = 10.0 * np.ptp(y), np.quantile(y, [0.02, 0.98])
    lows = [y.min() - reach, y.min() - 0.999 * abs(y.min()), first]
    highs = [y.max() + reach, y.max() + 0.999 * abs(1.0 - y.max()), last]
    low, high = (next((end for end in ends if _is_monotonic(function, y.mean(), end)), None) for ends in (lows, highs))
    if low is None or high is None:
        return NoWarp()
    return Warp("its own transform", function, inverse, low, y.mean(), high)


def _is_monotonic(function: Callable[[Array], Array], start: float, end: float) -> bool:
    """And smooth at the end, where a quantile transform jumps."""
    nudge = np.sign(end - start) * 1e-6 * max(abs(end), 1e-6 * abs(end - start))
    try:
        with np.errstate(all="ignore"):
            steps = np.diff(function(np.r_[np.linspace(start, end - 2 * nudge, 200), end - nudge, end]))
    except ValueError:  # Such as a power transform, asked about a negative number.
        return False
    is_monotonic = np.isfinite(steps).all() and ((steps > 0.0).all() or (steps < 0.0).all())
    return bool(is_monotonic and abs(steps[-1]) < 2.0 * abs(steps[-2]))
