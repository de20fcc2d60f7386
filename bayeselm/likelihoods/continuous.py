"""Measurements: normal or Student-t noise about f, on the scale of some increasing transform of y.

Tied values need a probability, not a density, which would grow without bound as the noise shrinks. So a rounded
value stands for its bin, and a value at a floor or a ceiling for everything beyond it.
"""

from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from ..errors import InputError
from ..linalg.arrays import LOG_TWO_PI, Array, Mask
from ..priors import Parameter, Prior
from .base import Likelihood, Moments, Tilted, along_nodes, normal_nodes
from .intervals import normal_interval
from .ties import ceiling_of, floor_of, robust_deviation, step_of

_LOG_PRECISIONS = np.arange(-20.0, 3.0, 0.4)
_TRIMMED_TAIL = 1e-3
_LEAST_CURVATURE = 0.25


def freedom(values: dict[str, Any]) -> Any:
    """A Student-t's degrees of freedom. With fewer than two, a few near-copies could pull the noise to zero."""
    return 2.0 + values["excess_freedom"]


def _normal_scales(freedom: Array | None, least_weight: float = 0.0) -> tuple[Array, Array]:
    """A Student-t as a mixture of normals: their variances (K,) and log weights (..., K)."""
    if freedom is None:
        return np.ones(1), np.zeros(1)
    log_weights = 0.5 * np.asarray(freedom)[..., None] * (_LOG_PRECISIONS - np.exp(_LOG_PRECISIONS))
    shares = special.softmax(log_weights, axis=-1).reshape(-1, len(_LOG_PRECISIONS))
    kept = shares.max(axis=0) >= least_weight
    return np.exp(-_LOG_PRECISIONS[kept]), special.log_softmax(log_weights[..., kept], axis=-1)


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


class Continuous(Likelihood):
    """warp(y) = f + noise. A subclass supplies the transform, whose slope is 1 at a typical y.

    So f, its amplitude and the noise are all in the units of y, near the middle of its range.
    """

    scale = "noise"
    has_quantile = True
    is_warped: ClassVar[bool] = True

    def __init__(self, heavy_tails: bool = False, ties: bool = True) -> None:
        self.heavy_tails, self.ties = heavy_tails, ties

    step = 0.0
    floor = -np.inf
    ceiling = np.inf
    least_noise = 0.0
    """Added to the noise in quadrature, so that a noise-free fit has an optimum."""

    def warp(self, y: Any, **values: Any) -> Any:
        return y

    def unwarp(self, z: Any, **values: Any) -> Any:
        return z

    def log_slope(self, y: Any, **values: Any) -> Any:
        """Of the transform."""
        return np.zeros(np.shape(y))

    def shape_parameters(self, y: Array) -> dict[str, Parameter]:
        """Those of the transform."""
        return {}

    @property
    def limits(self) -> tuple[float, float]:
        """What the transform can take."""
        return -np.inf, np.inf

    @property
    def support(self) -> tuple[float, float]:
        return max(self.floor, self.limits[0]), min(self.ceiling, self.limits[1])

    def is_beyond(self, y: Array) -> Mask:
        """A value at a limit of the transform needs a pile there, and the shift that goes with one."""
        low, high = self.limits
        return super().is_beyond(y) | ((y <= low) & (self.floor < low)) | ((y >= high) & (self.ceiling > high))

    def for_targets(self, y: Array) -> Self:
        learned = copy(self)
        if self.ties:
            low, high = self.limits
            learned.step = step_of(y)
            learned.floor = low if y.min() <= low else floor_of(y)
            learned.ceiling = high if y.max() >= high else ceiling_of(y)
        learned.least_noise = self.least_noise or 1e-6 * robust_deviation(y)
        return learned

    def link(self, y: Array) -> Array:
        return self._bins(y, **{name: each.start for name, each in self.shape_parameters(y).items()})[0]

    def parameters(self, y: Array) -> dict[str, Parameter]:
        spread = robust_deviation(self.link(y))
        parameters = {"noise": Parameter(0.4 * spread, Prior("Gamma", alpha=2.0, beta=2.0 / spread))}
        if self.heavy_tails:
            parameters["excess_freedom"] = Parameter(3.0, Prior("LogNormal", mu=np.log(7.0), sigma=0.8))
        return parameters | self.shape_parameters(y)

    def _bins(self, y: Array, **values: Any) -> tuple[Array, Array, Array]:
        """Each y on the latent scale: its middle, the variance of rounding, and the log of the transform's slope."""
        y = np.clip(y, *self.support)
        if not self.step:
            return self.warp(y, **values), np.zeros(np.shape(y)), self.log_slope(y, **values)
        least, most = self.limits
        # A bin that would reach a limit of the transform stops short of it.
        ends = np.maximum(y - self.step / 2, (y + least) / 2), np.minimum(y + self.step / 2, (y + most) / 2)
        low, high = (self.warp(end, **values) for end in ends)
        return (low + high) / 2, (high - low) ** 2 / 12.0, np.log((high - low) / self.step)

    def _rounding(self, f: Array, **values: Any) -> Array:
        """The variance that rounding adds on the latent scale, near f."""
        if not self.step:
            return np.zeros(np.shape(f))
        return self._bins(np.maximum(self.unwarp(f, **values), self.support[0] + self.step), **values)[1]

    def _is_censored(self, y: Array) -> Mask:
        return (y <= self.floor) | (y >= self.ceiling)

    def _edges(self, **values: Any) -> tuple[Any, Any]:
        """The latent values beyond which y is recorded at its floor, and at its ceiling."""
        edges = self.floor + self.step / 2, self.ceiling - self.step / 2
        low, high = (self.warp(np.asarray(edge), **values) if np.isfinite(edge) else edge for edge in edges)
        return low, high

    def _noise_variances(self, least_weight: float, noise: Array, **values: Any) -> tuple[Array, Array]:
        factors, log_weights = _normal_scales(freedom(values) if self.heavy_tails else None, least_weight)
        return (np.asarray(noise)[..., None] ** 2 + self.least_noise**2) * factors, log_weights

    def exact_sites(self, y: Array, **values: Any) -> tuple[Array, Array] | None:
        if self.heavy_tails or self._is_censored(y).any():
            return None
        middle, rounding, _ = self._bins(y, **values)
        return middle, values["noise"] ** 2 + self.least_noise**2 + rounding

    def tilted(self, y: Array, mean: Array, variance: Array, **values: Any) -> Tilted:
        noises, log_weights = self._noise_variances(0.0, **values)
        middle, rounding, log_slope = self._bins(y, **values)
        totals = (variance + rounding)[..., None] + noises
        slopes = (middle - mean)[..., None] / totals
        terms = log_slope[..., None] - 0.5 * (slopes**2 * totals + np.log(totals) + LOG_TWO_PI)
        curvatures = np.broadcast_to(-1.0 / totals, terms.shape).copy()
        if (censored := np.broadcast_to(self._is_censored(y), terms.shape[:-1])).any():
            low, high = self._edges(**values)
            is_low = y <= self.floor
            parts = np.where(is_low, -np.inf, high), np.where(is_low, low, np.inf), mean
            start, end, centre = (np.broadcast_to(part, censored.shape)[censored][:, None] for part in parts)
            widths = np.broadcast_to(variance[..., None] + noises, terms.shape)[censored]
            terms[censored], slopes[censored], curvatures[censored] = normal_interval(start, end, centre, widths)
        if not self.heavy_tails:
            return Tilted(terms[..., 0], slopes[..., 0], curvatures[..., 0])
        terms += log_weights
        top = terms.max(axis=-1, keepdims=True)
        shares = np.exp(terms - top)
        total = shares.sum(axis=-1)
        slope = (shares * slopes).sum(axis=-1) / total
        within = (shares * curvatures).sum(axis=-1) / total
        between = (shares * (slopes - slope[..., None]) ** 2).sum(axis=-1) / total
        # A doubtful row would widen the posterior, which no site can do. Its site keeps a little weight instead.
        return Tilted(np.log(total) + top[..., 0], slope, np.minimum(within + between, _LEAST_CURVATURE * within))

    def log_density(self, y: Array, f: Array, **values: Any) -> Array:
        return self.tilted(y, f, np.zeros(np.shape(f)), **values).log_mass

    def log_predictive(self, y: Array, mean: Array, variance: Array, **values: Any) -> Array:
        low, high = self.limits
        with np.errstate(all="ignore"):
            found = self.tilted(y, mean, variance, **values).log_mass
            if (is_beyond := (y < self.floor) | (y > self.ceiling)).any():
                # Such a value shows that the floor or the ceiling was only guessed, so it is scored without them.
                unbounded = copy(self)
                unbounded.floor, unbounded.ceiling = -np.inf, np.inf
                found = np.where(is_beyond, unbounded.tilted(y, mean, variance, **values).log_mass, found)
        return np.where((y < low) | (y > high) | np.isnan(found), -np.inf, found)

    def _observed(self, z: Array, **values: Any) -> Array:
        y = self.unwarp(z, **values)
        half = self.step / 2
        return np.where(y <= self.floor + half, self.floor, np.where(y >= self.ceiling - half, self.ceiling, y))

    @property
    def is_plain(self) -> bool:
        """Whether the mean of y is that of f."""
        return not self.is_warped and self.floor == -np.inf and self.ceiling == np.inf

    def _observed_moments(self, mean: Array, variance: Array, **values: Any) -> tuple[Array, Array]:
        """The furthest thousandth of a Student-t is left out, which keeps the moments finite and sane."""
        noises, log_weights = self._noise_variances(_TRIMMED_TAIL, **values)
        totals, shares = (variance + self._rounding(mean, **values))[..., None] + noises, np.exp(log_weights)
        if self.is_plain:
            return mean, (totals * shares).sum(axis=-1)
        (nodes, weights), first, second = normal_nodes(25), 0.0, 0.0
        origin = self._observed(mean, **values)
        for total, share in zip(np.moveaxis(totals, -1, 0), np.moveaxis(shares, -1, 0), strict=True):
            y = self._observed(mean[..., None] + np.sqrt(total)[..., None] * nodes, **along_nodes(values))
            y -= origin[..., None]
            first, second = first + share * (y @ weights), second + share * (y**2 @ weights)
        return origin + first, np.maximum(second - np.square(first), 0.0)

    def given(self, f: Array, **values: Any) -> tuple[Array, Array]:
        return self._observed_moments(f, np.zeros(np.shape(f)), **values)

    def mean(self, mean: Array, variance: Array, **values: Any) -> Array:
        return mean if self.is_plain else self._observed_moments(mean, variance, **values)[0]

    def moments(self, mean: Array, variance: Array, **values: Any) -> Moments:
        expected, total = self._observed_moments(mean, variance, **values)
        if self.is_plain:
            return Moments(expected, total, variance)
        # Gauss's rule of three points, since each costs an integral over the noise.
        low, middle, high = (self.given(mean + side * np.sqrt(3.0 * variance), **values)[0] for side in (-1, 0, 1))
        latent = (high - low) ** 2 / 12.0 + (high - 2.0 * middle + low) ** 2 / 18.0
        return Moments(expected, total, np.minimum(latent, total))

    def cdf(self, y: Array, mean: Array, variance: Array, **values: Any) -> Array:
        noises, log_weights = self._noise_variances(1e-10, **values)
        variance = variance + self._rounding(mean, **values)
        (low, high), (floor_edge, ceiling_edge) = self.support, self._edges(**values)
        with np.errstate(divide="ignore"):
            z = np.clip(self.warp(np.clip(y, low, high), **values), floor_edge, ceiling_edge)
        below = special.ndtr((z - mean)[..., None] / np.sqrt(variance[..., None] + noises))
        return np.where(y < low, 0.0, np.where(y >= high, 1.0, (below * np.exp(log_weights)).sum(axis=-1)))

    def quantile(self, level: float, mean: Array, variance: Array, **values: Any) -> Array:
        noises, log_weights = self._noise_variances(1e-10, **values)
        deviations = np.sqrt((variance + self._rounding(mean, **values))[..., None] + noises)
        reach = _tail_point(min(level, 1.0 - level), deviations, np.exp(log_weights))
        return self._observed(mean + np.sign(level - 0.5) * reach, **values)

    def sample(self, f: Array, rng: np.random.Generator, **values: Any) -> Array:
        standard = rng.standard_t(freedom(values), f.shape) if self.heavy_tails else rng.normal(size=f.shape)
        rounding = np.sqrt(self._rounding(f, **values)) * rng.normal(size=f.shape) if self.step else 0.0
        return self._observed(f + standard * np.hypot(values["noise"], self.least_noise) + rounding, **values)

    def pymc_warp(self, y: Any, math: Any, **values: Any) -> tuple[Any, Any]:
        """`warp` and `log_slope` on tensors, where `math` is `pytensor.tensor`."""
        if self.is_warped:
            raise InputError(f"A native graph needs {type(self).__name__}.pymc_warp(self, y, math, ...).")
        return y, 0.0

    def pymc_distribution(self, f: Any, **values: Any) -> Any:
        from .pymc_forms import measurement

        return measurement(self, f, values)

    def describe(self, **values: Any) -> str:
        noise = "the noise is normal"
        if self.heavy_tails:
            noise = f"the noise has heavy tails (Student-t, {freedom(values):.1f} degrees of freedom)"
        piles = [
            f"{word} {edge:g}" for word, edge in (("below", self.floor), ("above", self.ceiling)) if np.isfinite(edge)
        ]
        return self._scale_words(**values) + noise + f", and no value lies {' or '.join(piles)}" * bool(piles)

    def _scale_words(self, **values: Any) -> str:
        return ""


class Gaussian(Continuous):
    """Normal noise, as in the papers.

    Parameters
    ----------
    ties : bool, default=False
        Whether to allow for rounding, and for a pile of equal values at either end of the training targets.

    Examples
    --------
    >>> import bayeselm as be
    >>> X, rng = np.linspace(0.0, 3.0, 40)[:, None], np.random.default_rng(0)
    >>> y = X[:, 0] + rng.normal(0.0, 0.3, 40)
    >>> model = be.BayesianELMRegressor(10, likelihood=Gaussian(), random_state=0).fit(X, y)
    >>> 0.2 < model.hyperparameters_["noise"] < 0.4
    True
    """

    name = "gaussian"
    is_warped = False

    def __init__(self, ties: bool = False) -> None:
        super().__init__(False, ties)


class StudentT(Continuous):
    """Noise with heavy tails, whose degrees of freedom are learned. It resists outliers.

    Parameters
    ----------
    ties : bool, default=False
        Whether to allow for rounding, and for a pile of equal values at either end of the training targets.

    Examples
    --------
    >>> import bayeselm as be
    >>> X, rng = np.linspace(0.0, 3.0, 40)[:, None], np.random.default_rng(0)
    >>> y = X[:, 0] + rng.normal(0.0, 0.1, 40)
    >>> y[7] = 50.0
    >>> model = be.BayesianELMRegressor(10, likelihood=StudentT(), random_state=0).fit(X, y)
    >>> model.outliers_.tolist()
    [7]
    """

    name = "student-t"
    is_warped = False

    def __init__(self, ties: bool = False) -> None:
        super().__init__(True, ties)
