"""Positive amounts and shares, which are normal or Student-t on a transformed scale."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..linalg.arrays import Array, Mask, Math, Tensor
from ..priors import Parameter
from .base import Likelihood
from .interval import Interval
from .measurement import Measurement
from .noise import Gaussian, Noise, StudentT
from .quadrature import Tilted
from .transforms import Logit, Power, Spline, Transform


@dataclass(frozen=True, eq=False)
class Warped(Measurement):
    noise: Noise
    transform: Transform

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.transform.name

    @property
    def support(self) -> tuple[float, float]:
        return self.transform.limits

    def is_impossible(self, y: Array) -> Mask:
        return (y <= self.support[0]) | (y >= self.support[1])

    def parameters(self, y: Array) -> dict[str, Parameter]:
        return self.noise.parameters(self.link(y)) | self.transform.parameters(y)

    def link(self, y: Array) -> Array:
        return self.warp(y, np, **{name: each.start for name, each in self.transform.parameters(y).items()})

    def warp(self, y: Tensor, math: Math = np, **values: Tensor) -> Tensor:
        return self.transform.forward(y, math, **values)

    def log_slope(self, y: Tensor, math: Math = np, **values: Tensor) -> Tensor:
        return self.transform.log_slope(y, math, **values)

    def observed(self, z: Array, **values: Tensor) -> Array:
        return self.transform.inverse(z, **values)

    def exact_sites(self, y: Array, **values: Tensor) -> tuple[Array, Array] | None:
        return self.noise.exact_sites(self.warp(y, **values), **values)

    def tilted(self, y: Array, mean: Array, variance: Array, **values: Tensor) -> Tilted:
        found = self.noise.tilted(self.warp(y, **values), mean, variance, **values)
        return found._replace(log_mass=found.log_mass + self.log_slope(y, **values))

    def log_predictive(self, y: Array, mean: Array, variance: Array, **values: Tensor) -> Array:
        found = super().log_predictive(y, mean, variance, **values)
        if not (y == 0.0).any():
            return found
        # No zero was seen in training, but a positive power leaves some probability there.
        with np.errstate(divide="ignore"):
            return np.where(y == 0.0, np.log(self.cdf(np.zeros(1), mean, variance, **values)), found)

    def describe(self, **values: Tensor) -> str:
        return f"on the scale of {self.transform.describe(**values)}, {self.noise.describe(**values)}"


@dataclass(frozen=True, eq=False)
class _Recipe(Likelihood):
    """A user's request, from which the training targets make an `Interval` around a `Warped` noise."""

    heavy_tails: bool = False
    ties: bool = True

    transform: ClassVar[Transform]

    def is_impossible(self, y: Array) -> Mask:
        low, high = self.transform.limits
        return (y < low) | (y > high) if self.ties else (y <= low) | (y >= high)

    def for_targets(self, y: Array) -> Measurement:
        noise = StudentT() if self.heavy_tails else Gaussian()
        warped = Warped(noise.floored(y), self.transform.for_targets(y))
        return Interval.around(warped, y) if self.ties else warped


class BoxCox(_Recipe):
    """Noise that is normal on the scale of a power of y, which is learned. For amounts that cannot be negative.

    Exact zeros have a probability of their own.

    Parameters
    ----------
    heavy_tails : bool, default=False
        Whether the noise on that scale is Student-t, which resists outliers.
    ties : bool, default=True
        Whether to allow for rounding, and for a pile of equal values at either end of the training targets.

    Examples
    --------
    >>> import bayeselm as be
    >>> X, rng = np.linspace(0.0, 3.0, 40)[:, None], np.random.default_rng(0)
    >>> y = np.maximum(X[:, 0] - 1.0 + rng.normal(0.0, 0.3, 40), 0.0)
    >>> model = be.BayesianELMRegressor(10, likelihood=BoxCox(), random_state=0).fit(X, y)
    >>> bool(model.predictive([[0.2]]).cdf(0.0)[0] > 0.8)  # The probability of a zero.
    True
    """

    name = "box-cox"
    requirement = "zero or more"
    transform = Power(is_learned=True)


class LogNormal(_Recipe):
    """Noise that is normal on the scale of log y. For prices and other amounts that vary in proportion.

    Parameters
    ----------
    heavy_tails : bool, default=False
        Whether the noise on that scale is Student-t, which resists outliers.
    ties : bool, default=True
        Whether to allow for rounding, and for a pile of equal values at either end of the training targets.

    Examples
    --------
    >>> import bayeselm as be
    >>> X, rng = np.linspace(0.0, 3.0, 40)[:, None], np.random.default_rng(0)
    >>> y = np.exp(X[:, 0] + rng.normal(0.0, 0.3, 40))
    >>> model = be.BayesianELMRegressor(10, likelihood=LogNormal(heavy_tails=True), random_state=0).fit(X, y)
    >>> low, high = model.predict_interval([[0.5], [2.5]])
    >>> bool(low[0] > 0.0), bool(high[1] - low[1] > 5.0 * (high[0] - low[0]))
    (True, True)
    """

    name = "lognormal"
    requirement = 'above zero (likelihood="box-cox" allows zeros)'
    transform = Power(is_learned=False)

    def is_impossible(self, y: Array) -> Mask:
        return y <= 0.0


class LogitNormal(_Recipe):
    """Noise that is normal on the scale of log(y / (1 − y)). For shares between 0 and 1.

    Exact zeros and ones have probabilities of their own.

    Parameters
    ----------
    heavy_tails : bool, default=False
        Whether the noise on that scale is Student-t, which resists outliers.
    ties : bool, default=True
        Whether to allow for rounding, and for a pile of equal values at either end of the training targets.

    Examples
    --------
    >>> import bayeselm as be
    >>> from scipy import special
    >>> X, rng = np.linspace(0.0, 3.0, 40)[:, None], np.random.default_rng(0)
    >>> y = special.expit(2.0 * X[:, 0] - 1.0 + rng.normal(0.0, 0.5, 40))
    >>> model = be.BayesianELMRegressor(10, likelihood=LogitNormal(), random_state=0).fit(X, y)
    >>> low, high = model.predict_interval([[3.0]])
    >>> bool(0.9 < low[0] < high[0] < 1.0)
    True
    """

    name = "logit-normal"
    requirement = "between 0 and 1"
    transform = Logit()


@dataclass(frozen=True, eq=False)
class FlexibleBaseline(Likelihood):
    """Times that are normal on the scale of a spline, as in Royston and Parmar's model with a probit link."""

    spline: Spline

    name = Spline.name

    def is_impossible(self, y: Array) -> Mask:
        return y < 0.0 if self.spline.shift else y <= 0.0

    def for_targets(self, y: Array) -> Measurement:
        return Interval.around(Warped(Gaussian().floored(y), self.spline), y)
