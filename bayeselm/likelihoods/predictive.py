"""The predictive distributions that estimators return."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg
from scipy.special import ndtri

from ..errors import InputError
from ..linalg.arrays import Array, Indices, Mask, blocks, matmul
from .base import Moments
from .class_link import Link
from .forecast import AnyForecast, Forecast, log_mean, pooled_moments

MAX_JOINT_ROWS = 5_000
_INTERVAL_DRAWS = 200

RandomState = int | np.random.Generator | None


@dataclass(frozen=True, eq=False, repr=False)
class _Distribution:
    extrapolated: Mask
    """For each row, whether it lies far from the training inputs, where no interval can be trusted."""
    notes: tuple[str, ...]
    """What was done to make these rows usable."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self.extrapolated)} rows, {self.extrapolated.sum()} extrapolated>"


@dataclass(frozen=True, eq=False, repr=False)
class Predictive(_Distribution):
    """A regressor's distribution over new observations. Results have the shape and the units of y."""

    _forecast: AnyForecast
    _flat: bool
    _covariance: Callable[[int, int], Array]
    """The latent covariance of the rows, for a component and an output."""

    def _shaped(self, values: Array) -> Array:
        return values[..., 0] if self._flat else values

    def _targets(self, y: ArrayLike) -> Array:
        values, shape = np.asarray(y, dtype=float), self._forecast.shape[1:]
        if values.ndim and values.shape != shape and (*values.shape, 1) != shape:
            raise InputError(f"y has shape {values.shape}, but the predictions have shape {self.mean.shape}.")
        return values.reshape(shape) if values.ndim else values

    @cached_property
    def _moments(self) -> Moments:
        return pooled_moments(self._forecast.each_moments())

    @property
    def mean(self) -> Array:
        return self._shaped(self._moments.mean.copy())

    @property
    def std(self) -> Array:
        """The standard deviation of a new observation, noise included."""
        return self._shaped(np.sqrt(self._moments.variance))

    @property
    def latent_std(self) -> Array:
        """The standard deviation of the expected value alone."""
        return self._shaped(np.sqrt(self._moments.latent_variance))

    def quantile(self, q: ArrayLike) -> Array:
        """The value that a new observation stays at or below with probability q. Several levels add a first axis."""
        levels = np.asarray(q, dtype=float)
        if not ((levels > 0.0) & (levels < 1.0)).all():
            raise InputError(f"q must lie between 0 and 1, such as 0.95; got {q!r}.")
        found = np.array([self._forecast.quantile(float(level)) for level in levels.ravel()])
        return self._shaped(found.reshape(*levels.shape, *self._forecast.shape[1:]))

    def interval(self, prob: float = 0.9) -> tuple[Array, Array]:
        """The central interval that holds a new observation with probability `prob`; for counts, at least that."""
        if not 0.0 < prob < 1.0:
            raise InputError(f"prob must lie between 0 and 1, such as 0.9; got {prob!r}.")
        tail = 0.5 * (1.0 - prob)
        return self.quantile(tail), self.quantile(1.0 - tail)

    def logpdf(self, y: ArrayLike) -> Array:
        """The log density of each entry of y; for a count, or a value at a floor or ceiling, its log probability."""
        return self._shaped(log_mean(self._forecast.log_densities(self._targets(y))))

    def cdf(self, y: ArrayLike) -> Array:
        """The probability of a value at most y, for each entry."""
        return self._shaped(self._forecast.cdfs(self._targets(y)).mean(axis=0))

    def sample(self, n: int = 1, random_state: RandomState = None, *, noise: bool = True, joint: bool = True) -> Array:
        """`n` draws, stacked on a new first axis.

        `noise=False` draws the expected value. `joint=False` ignores the correlation between rows, which costs
        O(rows³).
        """
        rng, (n_components, n_rows, _) = np.random.default_rng(random_state), self._forecast.shape
        joint = joint and any(each.latent_variances.any() for each in self._forecast.forecasts)
        if joint and n_rows > MAX_JOINT_ROWS:
            raise InputError(f"Joint draws are limited to {MAX_JOINT_ROWS:,} rows; pass joint=False.")
        components, draws = rng.integers(n_components, size=n), []
        for first, forecast in enumerate(self._forecast.forecasts):
            picked = forecast.components(components)
            standard = rng.normal(size=picked.shape)
            if joint:
                _correlate(standard, components, self._covariance, first)
            draws.append(picked.observed(picked.means + standard * np.sqrt(picked.latent_variances), rng, noise))
        return self._shaped(np.concatenate(draws, axis=-1))


def _correlate(standard: Array, components: Indices, covariance: Callable[[int, int], Array], first: int = 0) -> None:
    """Give independent normal draws (n, rows, outputs) the rows' correlation, in place."""
    for component in np.unique(components):
        chosen = components == component
        for output in range(standard.shape[2]):
            root = _root(covariance(component, first + output))
            standard[chosen, :, output] = matmul(standard[chosen, :, output], root.T)


def _root(covariance: Array) -> Array:
    """A root of the correlation matrix. Unlike Cholesky, eigenvectors cope with repeated rows."""
    eigenvalues, vectors = linalg.eigh(covariance, driver="evd")
    root = vectors * np.sqrt(np.maximum(eigenvalues, 0.0))
    return root / np.maximum(linalg.norm(root, axis=1, keepdims=True), 1e-300)


@dataclass(frozen=True, eq=False, repr=False)
class ClassPredictive(_Distribution):
    """A classifier's distribution over labels.

    `mean`, `std` and `latent_std` describe the indicator of each class, (rows, classes). Under a Gaussian likelihood
    they are raw regression scores, not probabilities: those are always in `proba`.
    """

    classes: NDArray[np.generic]
    _forecast: Forecast
    _link: Link
    _covariance: Callable[[int, int], Array]

    @cached_property
    def proba(self) -> Array:
        """The probability of each class, (rows, classes)."""
        return np.exp(log_mean(self._link.log_probabilities(self._forecast)))

    @cached_property
    def _moments(self) -> Moments:
        return pooled_moments(self._link.indicators(self._forecast))

    @property
    def mean(self) -> Array:
        return self._moments.mean.copy()

    @property
    def std(self) -> Array:
        return np.sqrt(self._moments.variance)

    @property
    def latent_std(self) -> Array:
        return np.sqrt(self._moments.latent_variance)

    def logpdf(self, y: ArrayLike) -> Array:
        """The log probability of each label; minus infinity for one that is not among the classes."""
        labels = np.asarray(y, dtype=object).reshape(-1, 1)
        if len(labels) != len(self.proba):
            raise InputError(f"y has {len(labels)} rows, but there are {len(self.proba)} predictions.")
        with np.errstate(divide="ignore"):
            return np.log((self.proba * (labels == self.classes.astype(object))).sum(axis=1))

    def sample(self, n: int = 1, random_state: RandomState = None) -> NDArray[np.generic]:
        """`n` draws of the labels, (n, rows), independently for each row."""
        return self.classes[draw_codes(np.broadcast_to(self.proba, (n, *self.proba.shape)), random_state)]

    def sample_proba(self, n: int = 1, random_state: RandomState = None, *, joint: bool = False) -> Array:
        """`n` posterior draws of the probabilities, (n, rows, classes).

        `joint=True` keeps the correlation between rows, which costs O(rows³).
        """
        rng, (n_components, n_rows, _) = np.random.default_rng(random_state), self._forecast.shape
        if joint and n_rows > MAX_JOINT_ROWS:
            raise InputError(f"Joint draws are limited to {MAX_JOINT_ROWS:,} rows; pass joint=False.")
        picked = self._forecast.components(components := rng.integers(n_components, size=n))
        standard = rng.normal(size=picked.shape)
        if joint and picked.latent_variances.any():
            _correlate(standard, components, self._covariance)
        return self._proba_at(picked, standard)

    def proba_interval(self, prob: float = 0.9) -> tuple[Array, Array]:
        """The central credible interval of each probability, as two arrays of (rows, classes).

        Every row gets the same 200 draws, so its interval does not depend on which rows come with it.
        """
        if not 0.0 < prob < 1.0:
            raise InputError(f"prob must lie between 0 and 1, such as 0.9; got {prob!r}.")
        levels, (n_components, n_rows, n_latent) = np.array([0.5 - prob / 2, 0.5 + prob / 2]), self._forecast.shape
        if n_components == n_latent == 1 and len(self.classes) == 2:
            # Each probability is monotonic in the one latent value, so quantiles map over exactly.
            ends = self._proba_at(self._forecast.components([0, 0]), ndtri(levels)[:, None, None])
            return ends.min(axis=0), ends.max(axis=0)
        scores = np.tile(ndtri((np.arange(_INTERVAL_DRAWS) + 0.5) / _INTERVAL_DRAWS), (n_latent, 1))
        standard = np.random.default_rng(0).permuted(scores, axis=1).T[:, None]
        components = np.arange(_INTERVAL_DRAWS) * n_components // _INTERVAL_DRAWS
        parts = (self._forecast.take(rows).components(components) for rows in blocks(n_rows, 500))
        ends = np.concatenate([np.quantile(self._proba_at(part, standard), levels, axis=0) for part in parts], axis=1)
        return ends[0], ends[1]

    def _proba_at(self, forecast: Forecast, standard: Array) -> Array:
        f = forecast.means + np.sqrt(forecast.latent_variances) * standard
        return np.exp(self._link.given_latent(replace(forecast, means=f)))


def draw_codes(proba: Array, random_state: RandomState) -> NDArray[np.intp]:
    """One class code for each vector of probabilities on the last axis."""
    levels = np.random.default_rng(random_state).random((*proba.shape[:-1], 1))
    return (proba.cumsum(axis=-1)[..., :-1] < levels).sum(axis=-1)
