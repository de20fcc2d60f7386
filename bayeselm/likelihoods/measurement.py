"""What the likelihoods of measurements share: warp(y) = f + noise.

A `Noise` is the simplest. `Warped` puts a transform around it, and `Interval` allows for rounding, floors and ceilings
around either. Each states its own step, and the predictive distribution follows from those here.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from ..linalg.arrays import LOG_TWO_PI, Array, Math, Tensor
from .base import Likelihood
from .quadrature import Moments, Tilted, along_nodes, normal_nodes

if TYPE_CHECKING:
    from .noise import Noise

_TRIMMED_TAIL = 1e-3


def _tail_point(tail: float, deviations: Array, shares: Array) -> Array:
    """Where a mixture of centred normals, along the last axis, leaves this probability above it.

    Newton's method works on the logarithms of both, in which a heavy tail is nearly a straight line.
    """
    point = -special.ndtri(tail) * np.exp((shares * np.log(deviations)).sum(axis=-1))
    for _ in range(30 if deviations.shape[-1] > 1 and tail < 0.5 else 0):
        scores = point[..., None] / deviations
        above = (shares * special.ndtr(-scores)).sum(axis=-1)
        fall = (shares * scores * np.exp(-0.5 * (scores**2 + LOG_TWO_PI))).sum(axis=-1)
        step = np.clip(np.log(above / tail) * above / fall, -1.0, 1.0)
        point = point * np.exp(step)
        if not np.abs(step).max() > 1e-6:
            break
    return point


class Measurement(Likelihood):
    """A transform has slope 1 at a typical y, so f, its amplitude and the noise are all in the units of y."""

    scale = "noise"
    has_quantile = True
    noise: "Noise"

    def warp(self, y: Tensor, math: Math = np, **values: Tensor) -> Tensor:
        """From y to the latent scale. `math` is NumPy or `pytensor.tensor`."""
        return y

    def log_slope(self, y: Tensor, math: Math = np, **values: Tensor) -> Tensor:
        """Of `warp`."""
        return 0.0

    def observed(self, z: Array, **values: Tensor) -> Array:
        """From the latent scale, noise included, to y."""
        return z

    def threshold(self, y: Array, **values: Tensor) -> Array:
        """The latent value below which the observation is at most y."""
        with np.errstate(divide="ignore"):
            return self.warp(np.clip(y, *self.support), **values)

    def rounding(self, f: Array, **values: Tensor) -> Array | float:
        """The variance that rounding adds on the latent scale, near f."""
        return 0.0

    @property
    def takes_rows_at_their_word(self) -> bool:
        return not self.noise.heavy_tails

    def weighted(self, values: dict[str, Tensor], precisions: Tensor) -> dict[str, Tensor]:
        return super().weighted(values, precisions) | {
            "least_noise": values.get("least_noise", self.noise.least_noise) / precisions**0.5
        }

    def least_log_width(self, **values: Tensor) -> float:
        """Rows that are fitted exactly must not take the noise below its floor, where no covariance factorises."""
        floor = np.max(values.get("least_noise", self.noise.least_noise) ** 2 / self.noise.variance(**values))
        return 0.5 * float(np.log(floor + 1e-300))

    def log_density(self, y: Array, f: Array, **values: Tensor) -> Array:
        return self.tilted(y, f, np.zeros(np.shape(f)), **values).log_mass

    def log_predictive(self, y: Array, mean: Array, variance: Array, **values: Tensor) -> Array:
        with np.errstate(all="ignore"):
            found = self.tilted(y, mean, variance, **values).log_mass
        return np.where((y < self.support[0]) | (y > self.support[1]) | np.isnan(found), -np.inf, found)

    def tilted_interval(self, low: Array, high: Array, mean: Array, variance: Array, **values: Tensor) -> Tilted:
        def latent(end: Array) -> Array:
            is_finite = np.isfinite(end)
            return np.where(is_finite, self.threshold(np.where(is_finite, end, 0.5), **values), end)

        return self.noise.between(latent(low), latent(high), mean, variance, **values)

    def _mean_and_variance(self, mean: Array, variance: Array, **values: Tensor) -> tuple[Array, Array]:
        """The furthest thousandth of a Student-t is left out, which keeps the moments finite and sane."""
        totals, shares = self.noise.mixture(variance + self.rounding(mean, **values), _TRIMMED_TAIL, **values)
        if self.is_additive:
            return mean, (totals * shares).sum(axis=-1)
        (nodes, weights), first, second = normal_nodes(25), 0.0, 0.0
        origin = self.observed(mean, **values)
        for total, share in zip(np.moveaxis(totals, -1, 0), np.moveaxis(shares, -1, 0), strict=True):
            y = self.observed(mean[..., None] + np.sqrt(total)[..., None] * nodes, **along_nodes(values))
            y -= origin[..., None]
            first, second = first + share * (y @ weights), second + share * (y**2 @ weights)
        return origin + first, np.maximum(second - np.square(first), 0.0)

    def conditional_moments(self, f: Array, **values: Tensor) -> tuple[Array, Array]:
        return self._mean_and_variance(f, np.zeros(np.shape(f)), **values)

    def mean(self, mean: Array, variance: Array, **values: Tensor) -> Array:
        return mean if self.is_additive else self._mean_and_variance(mean, variance, **values)[0]

    def predictive_moments(self, mean: Array, variance: Array, **values: Tensor) -> Moments:
        expected, total = self._mean_and_variance(mean, variance, **values)
        if self.is_additive:
            return Moments(expected, total, variance)
        # Gauss's rule of three points, since each costs an integral over the noise.
        reach = np.sqrt(3.0 * variance)
        low, middle, high = (self.conditional_moments(mean + side * reach, **values)[0] for side in (-1, 0, 1))
        latent = (high - low) ** 2 / 12.0 + (high - 2.0 * middle + low) ** 2 / 18.0
        return Moments(expected, total, np.minimum(latent, total))

    def cdf(self, y: Array, mean: Array, variance: Array, **values: Tensor) -> Array:
        totals, shares = self.noise.mixture(variance + self.rounding(mean, **values), 1e-10, **values)
        below = special.ndtr((self.threshold(y, **values) - mean)[..., None] / np.sqrt(totals))
        low, high = self.support
        return np.where(y < low, 0.0, np.where(y >= high, 1.0, (below * shares).sum(axis=-1)))

    def quantile(self, level: float, mean: Array, variance: Array, **values: Tensor) -> Array:
        totals, shares = self.noise.mixture(variance + self.rounding(mean, **values), 1e-10, **values)
        reach = _tail_point(min(level, 1.0 - level), np.sqrt(totals), shares)
        return self.observed(mean + np.sign(level - 0.5) * reach, **values)

    def sample(self, f: Array, rng: np.random.Generator, **values: Tensor) -> Array:
        z = f + self.noise.draw(f.shape, rng, **values)
        if np.any(rounding := self.rounding(f, **values)):
            z += np.sqrt(rounding) * rng.normal(size=f.shape)
        return self.observed(z, **values)

    def normal_scores(self, y: Array, mean: Array, variance: Array, **values: Tensor) -> Array:
        spread = np.sqrt(variance + self.rounding(mean, **values) + self.noise.typical_variance(**values))
        return np.abs(self.threshold(y, **values) - mean) / spread

    def shown(self, values: dict[str, Tensor], centre: float, spread: float, row: dict[str, Any]) -> dict[str, Any]:
        return values | self.noise.derived(values)

    def pymc_log_density(self, y: Tensor, f: Tensor, math: Math, **values: Tensor) -> Tensor:
        return self.noise.pymc_noise(self.warp(y, math, **values), f, 0.0, **values) + self.log_slope(y, math, **values)

    def pymc_log_cdf(self, y: Tensor, f: Tensor, math: Math, **values: Tensor) -> Tensor:
        from .pymc_forms import pm

        return pm.logcdf(self.noise.pymc_about(f, 0.0, **values), self.warp(y, math, **values))

    def pymc_distribution(self, f: Tensor, **values: Tensor) -> Tensor:
        from .pymc_forms import custom

        return custom(self, f, values)
