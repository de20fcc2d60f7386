"""What every likelihood offers, and the integrals that follow from its density."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import logsumexp

from ..components import Component
from ..errors import InputError
from ..linalg.arrays import LOG_TWO_PI, Array, Mask
from ..priors import Parameter

_GRID = np.linspace(-7.0, 7.0, 29)
_MOST_ZOOMS = 12


class Tilted(NamedTuple):
    """log ∫ p(y | f) N(f | mean, variance) df, and its first two derivatives in the mean."""

    log_mass: Array
    slope: Array
    curvature: Array


class Moments(NamedTuple):
    mean: Array
    variance: Array
    latent_variance: Array
    """The part of the variance that more training rows would remove."""


def normal_nodes(count: int) -> tuple[Array, Array]:
    """Nodes and weights for the mean over a standard normal. An even grid copes with kinks, unlike Gauss's."""
    nodes = np.linspace(-5.0, 5.0, count)
    weights = np.exp(-0.5 * nodes**2)
    return nodes, weights / weights.sum()


def along_nodes(values: dict[str, Any]) -> dict[str, Any]:
    """Parameters with a last axis added, to broadcast against quadrature nodes."""
    return {name: np.asarray(value)[..., None] for name, value in values.items()}


class Likelihood(Component):
    """The distribution of an observation y, given the latent function's value f at its row.

    A subclass states `distribution` and, if that has any, its `parameters`. Everything else follows by numerical
    integration, and may be overridden by a closed form. Each method receives the parameters by name, as arrays
    that broadcast against f.

    Attributes
    ----------
    name : str
        What `likelihood_` shows. By default, the name of the class.
    is_discrete : bool
        Whether y is a whole number, so that its "density" is a probability.
    scale : str or None
        The parameter that is the width of the noise. It is the one that varies with the inputs, and that a row's
        weight w divides by √w. Without one, a weight is a power on the row's density.
    requirement : str
        What y must be, for the error that names a row which `is_impossible`.

    Examples
    --------
    >>> import bayeselm as be
    >>> from scipy import stats
    >>> class Logistic(be.likelihoods.Likelihood):
    ...     scale = "width"
    ...     def parameters(self, y):
    ...         return {"width": be.likelihoods.Parameter(0.3 * y.std(), be.Prior("HalfNormal", sigma=y.std()))}
    ...     def distribution(self, f, width):
    ...         return stats.logistic(f, width)
    >>> X = np.linspace(0.0, 6.0, 60)[:, None]
    >>> y = np.sin(X[:, 0]) + stats.logistic.rvs(0.0, 0.05, 60, random_state=0)
    >>> be.KernelMachineRegressor(likelihood=Logistic(), random_state=0).fit(X, y).likelihood_
    'Logistic'
    """

    is_discrete: ClassVar[bool] = False
    scale: ClassVar[str | None] = None
    takes_exposure: ClassVar[bool] = False
    is_exponential: ClassVar[bool] = False
    has_quantile: ClassVar[bool] = False
    requirement: ClassVar[str] = "within the likelihood's support"

    def distribution(self, f: Array, *args: Any, **values: Any) -> Any:
        """The distribution of y given f.

        Parameters
        ----------
        f : ndarray
            Values of the latent function.
        **values : array
            The likelihood's parameters, by the names that `parameters` gave them.

        Returns
        -------
        frozen `scipy.stats` distribution
            With one entry for each of f.
        """
        raise InputError(f"{type(self).__name__} must define distribution(self, f, ...), the distribution of y.")

    def parameters(self, y: Array) -> dict[str, Parameter]:
        """Each parameter's start and prior, which may depend on the scale of the training targets.

        Parameters
        ----------
        y : ndarray of shape (rows, 1)
            The training targets.

        Returns
        -------
        dict of Parameter
            By name. By default there are none.
        """
        return {}

    def link(self, y: Array) -> Array:
        """A rough, finite guess at the f behind each y. It sets the latent function's level and scale.

        Parameters
        ----------
        y : ndarray of shape (rows, 1)
            The training targets.

        Returns
        -------
        ndarray
            By default y itself. Under a log link, about log y.
        """
        return y

    def is_impossible(self, y: Array) -> Mask:
        """Which targets lie outside the support. `fit` then names the first such row in an error.

        Parameters
        ----------
        y : ndarray
            Targets.

        Returns
        -------
        ndarray of bool
            In the shape of y.
        """
        return np.zeros(y.shape, dtype=bool)

    def is_beyond(self, y: Array) -> Mask:
        """Which targets it cannot take, now that it holds the constants of earlier ones."""
        return self.is_impossible(y) | (y < self.support[0]) | (y > self.support[1])

    def for_targets(self, y: Array) -> Self:
        """A copy that holds whatever constants it takes from the training targets."""
        return self

    def pymc_distribution(self, f: Any, *args: Any, **values: Any) -> Any:
        """The same distribution in PyMC, for `pymc_model(native=True)`.

        Parameters
        ----------
        f : tensor
            The latent function.
        **values : tensor
            The likelihood's parameters, by the names that `parameters` gave them.

        Returns
        -------
        tensor
            An unnamed distribution, such as `pm.Gamma.dist(...)` gives.
        """
        raise InputError(f"A native graph needs {type(self).__name__}.pymc_distribution(self, f, ...).")

    @property
    def support(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def log_density(self, y: Array, f: Array, **values: Any) -> Array:
        """log p(y | f). By default it asks `distribution`; a closed form is much quicker.

        Parameters
        ----------
        y : ndarray
            Targets, which broadcast against f.
        f : ndarray
            Values of the latent function.
        **values : array
            The likelihood's parameters, by the names that `parameters` gave them.

        Returns
        -------
        ndarray
            For a discrete y, the log probability.
        """
        distribution = self.distribution(f, **values)
        return distribution.logpmf(y) if self.is_discrete else distribution.logpdf(y)

    def given(self, f: Array, **values: Any) -> tuple[Array, Array]:
        """The mean and the variance of y given f."""
        return self.distribution(f, **values).stats("mv")

    def cdf_given(self, y: Array, f: Array, **values: Any) -> Array:
        return self.distribution(f, **values).cdf(y)

    def sample(self, f: Array, rng: np.random.Generator, **values: Any) -> Array:
        return np.asarray(self.distribution(f, **values).rvs(size=f.shape, random_state=rng), dtype=float)

    def exact_sites(self, y: Array, **values: Any) -> tuple[Array, Array] | None:
        """Pseudo-targets and their variances, if the density is a Gaussian in f."""
        return None

    def tilted(self, y: Array, mean: Array, variance: Array, **values: Any) -> Tilted:
        return self.tempered(y, mean, variance, 1.0, **values)

    def tempered(self, y: Array, mean: Array, variance: Array, power: Array | float, **values: Any) -> Tilted:
        """`tilted` for the density raised to a power, on a grid that closes in on the integrand."""
        y, mean, variance, power = (part[..., None] for part in np.broadcast_arrays(y, mean, variance, power))
        centre, width, values = mean, np.sqrt(variance), along_nodes(values)
        for _ in range(_MOST_ZOOMS):
            f = centre + width * _GRID
            terms = power * self.log_density(y, f, **values) - 0.5 * (f - mean) ** 2 / variance
            terms = np.nan_to_num(terms, nan=-1e300, neginf=-1e300)
            total = logsumexp(terms, axis=-1, keepdims=True)
            weights = np.exp(terms - total)
            shift = weights @ _GRID[:, None]
            spread = np.sqrt((weights * (_GRID - shift) ** 2).sum(axis=-1, keepdims=True))
            log_mass = total + np.log(width * (_GRID[1] - _GRID[0])) - 0.5 * (np.log(variance) + LOG_TWO_PI)
            centre, found = centre + width * shift, (width * spread) ** 2
            if ((np.abs(shift) < 1.5) & (spread > 0.5) & (spread < 1.3)).all():
                break
            # Mass at the grid's edge is a sign to look further, not closer.
            width = width * np.where(np.abs(shift) > 5.0, 2.0, np.maximum(spread, 0.15))
        slope, curvature = (centre - mean) / variance, (found - variance) / variance**2
        return Tilted(np.where(total > -1e299, log_mass, -np.inf)[..., 0], slope[..., 0], curvature[..., 0])

    def log_predictive(self, y: Array, mean: Array, variance: Array, **values: Any) -> Array:
        """The log density of a new observation, when f is normal."""
        floor = 1e-16 * (1.0 + mean**2)
        return np.where(self.is_impossible(y), -np.inf, self.tilted(y, mean, variance + floor, **values).log_mass)

    def moments(self, mean: Array, variance: Array, **values: Any) -> Moments:
        nodes, weights = normal_nodes(21)
        f = mean[..., None] + np.sqrt(variance)[..., None] * nodes
        expected, noise = np.broadcast_arrays(*self.given(f, **along_nodes(values)))
        latent = (expected - (expected @ weights)[..., None]) ** 2 @ weights
        return Moments(expected @ weights, latent + noise @ weights, latent)

    def mean(self, mean: Array, variance: Array, **values: Any) -> Array:
        return self.moments(mean, variance, **values).mean

    def cdf(self, y: Array, mean: Array, variance: Array, **values: Any) -> Array:
        """On a grid that is the finer, the more of the variance is latent."""
        ends = (self.given(mean + side * np.sqrt(variance), **values) for side in (-0.5, 0.5))
        (low, low_noise), (high, high_noise) = ends
        sharpness = np.nan_to_num(np.abs(high - low) / np.sqrt(0.5 * (low_noise + high_noise)))
        nodes, weights = normal_nodes(int(np.clip(12 * sharpness.max(initial=0.0), 13, 201)))
        f = mean[..., None] + np.sqrt(variance)[..., None] * nodes
        return self.cdf_given(np.asarray(y)[..., None], f, **along_nodes(values)) @ weights

    def quantile(self, level: float, mean: Array, variance: Array, **values: Any) -> Array:
        """A quantile of a new observation, for a likelihood that `has_quantile`. Others invert their `cdf`."""
        raise NotImplementedError

    def describe(self, **values: Any) -> str:
        """What the likelihood means, at these parameters, as a clause for a reader."""
        return f"the target follows the likelihood {self.name}"
