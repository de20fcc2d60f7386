"""The predictive distributions that estimators return."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg, special

from ..errors import InputError
from ..linalg.arrays import LOG_TWO_PI, Array, Mask, matmul

MAX_JOINT_ROWS = 5_000


@dataclass(frozen=True, eq=False)
class Components:
    """Equally weighted Gaussians: one for a MAP fit, or one for each retained draw of a sampled fit."""

    means: Array
    """(S, m, M)."""
    latent_variances: Array
    """(S, m, g)."""
    noise_variances: Array
    """(S, 1, g)."""

    @property
    def variances(self) -> Array:
        return self.latent_variances + self.noise_variances

    def log_densities(self, Y: Array) -> Array:
        """Each component's log density of each entry of Y (m, M), as (S, m, M)."""
        return -0.5 * ((Y - self.means) ** 2 / self.variances + np.log(self.variances) + LOG_TWO_PI)

    def cdf(self, Y: Array) -> Array:
        return special.ndtr((Y - self.means) / np.sqrt(self.variances)).mean(axis=0)

    def quantile(self, level: float) -> Array:
        """By bisection between the components' own quantiles, which bracket the mixture's."""
        own = self.means + special.ndtri(level) * np.sqrt(self.variances)
        low, high = own.min(axis=0), own.max(axis=0)
        for _ in range(40 if len(own) > 1 else 0):
            middle = 0.5 * (low + high)
            below = self.cdf(middle) < level
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return 0.5 * (low + high)


@dataclass(frozen=True, eq=False, repr=False)
class _Moments:
    _mixture: Components
    _flat: bool
    extrapolated: Mask
    """For each row, whether it lies far from the training inputs, where no interval can be trusted."""
    notes: tuple[str, ...]
    """What was done to make these rows usable."""

    def _shaped(self, values: Array) -> Array:
        return values[..., 0] if self._flat else values

    def _deviation(self, variances: Array) -> Array:
        return self._shaped(np.sqrt(variances.mean(axis=0) + self._mixture.means.var(axis=0)))

    @property
    def mean(self) -> Array:
        return self._shaped(self._mixture.means.mean(axis=0))

    @property
    def std(self) -> Array:
        """The standard deviation of a new observation, noise included."""
        return self._deviation(self._mixture.variances)

    @property
    def latent_std(self) -> Array:
        """The standard deviation of the underlying function alone."""
        return self._deviation(self._mixture.latent_variances)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self.extrapolated)} rows, {self.extrapolated.sum()} extrapolated>"


@dataclass(frozen=True, eq=False, repr=False)
class Predictive(_Moments):
    """A regressor's distribution over new observations. Results have the shape and the units of y."""

    _covariance: Callable[[int, int], Array] = field(kw_only=True)

    def _targets(self, y: ArrayLike) -> Array:
        values, shape = np.asarray(y, dtype=float), self._mixture.means.shape[1:]
        if values.ndim and values.shape != shape and (*values.shape, 1) != shape:
            raise InputError(f"y has shape {values.shape}, but the predictions have shape {self.mean.shape}.")
        return values.reshape(shape) if values.ndim else values

    def interval(self, prob: float = 0.9) -> tuple[Array, Array]:
        """The central interval that holds a new observation with probability `prob`."""
        if not 0.0 < prob < 1.0:
            raise InputError(f"prob must lie between 0 and 1, such as 0.9; got {prob!r}.")
        tail = 0.5 * (1.0 - prob)
        return self._shaped(self._mixture.quantile(tail)), self._shaped(self._mixture.quantile(1.0 - tail))

    def logpdf(self, y: ArrayLike) -> Array:
        """The log density of each entry of y."""
        densities = self._mixture.log_densities(self._targets(y))
        return self._shaped(special.logsumexp(densities, axis=0) - np.log(len(densities)))

    def cdf(self, y: ArrayLike) -> Array:
        """The probability of a value at most y, for each entry."""
        return self._shaped(self._mixture.cdf(self._targets(y)))

    def sample(
        self,
        n: int = 1,
        random_state: int | np.random.Generator | None = None,
        *,
        noise: bool = True,
        joint: bool = True,
    ) -> Array:
        """`n` draws, stacked on a new first axis.

        `noise=False` draws the underlying function. `joint=False` ignores the correlation between rows,
        which costs O(rows³).
        """
        mixture, rng = self._mixture, np.random.default_rng(random_state)
        n_components, n_rows, n_outputs = mixture.means.shape
        joint = joint and bool(mixture.latent_variances.any())
        if joint and n_rows > MAX_JOINT_ROWS:
            raise InputError(f"Joint draws are limited to {MAX_JOINT_ROWS:,} rows; pass joint=False.")
        components = rng.integers(n_components, size=n)
        standard = rng.normal(size=(n, n_rows, n_outputs))
        for component in np.unique(components) if joint else ():
            roots = [_root(self._covariance(component, g)) for g in range(mixture.noise_variances.shape[-1])]
            chosen = components == component
            for output in range(n_outputs):
                standard[chosen, :, output] = matmul(standard[chosen, :, output], roots[output % len(roots)].T)
        draws = mixture.means[components] + standard * np.sqrt(mixture.latent_variances[components])
        if noise:
            draws += rng.normal(size=draws.shape) * np.sqrt(mixture.noise_variances[components])
        return self._shaped(draws)


def _root(covariance: Array) -> Array:
    """A root of the correlation matrix. Unlike Cholesky, eigenvectors cope with repeated rows."""
    eigenvalues, vectors = linalg.eigh(covariance, driver="evd")
    root = vectors * np.sqrt(np.maximum(eigenvalues, 0.0))
    return root / np.maximum(linalg.norm(root, axis=1, keepdims=True), 1e-300)


@dataclass(frozen=True, eq=False, repr=False)
class ClassPredictive(_Moments):
    """A classifier's distribution over labels.

    `mean`, `std` and `latent_std` describe the raw one-hot scores, (rows, classes), which are not
    probabilities: those are in `proba`.
    """

    classes: NDArray[np.generic] = field(kw_only=True)
    proba: Array = field(kw_only=True)

    def logpdf(self, y: ArrayLike) -> Array:
        """The log probability of each label; minus infinity for one that is not among the classes."""
        labels = np.asarray(y, dtype=object).reshape(-1, 1)
        if len(labels) != len(self.proba):
            raise InputError(f"y has {len(labels)} rows, but there are {len(self.proba)} predictions.")
        with np.errstate(divide="ignore"):
            return np.log((self.proba * (labels == self.classes.astype(object))).sum(axis=1))

    def sample(self, n: int = 1, random_state: int | np.random.Generator | None = None) -> NDArray[np.generic]:
        """`n` draws of the labels, (n, rows), independently for each row."""
        return self.classes[draw_codes(np.broadcast_to(self.proba, (n, *self.proba.shape)), random_state)]


def draw_codes(proba: Array, random_state: int | np.random.Generator | None) -> NDArray[np.intp]:
    """One class code for each vector of probabilities on the last axis."""
    levels = np.random.default_rng(random_state).random((*proba.shape[:-1], 1))
    return (proba.cumsum(axis=-1)[..., :-1] < levels).sum(axis=-1)
