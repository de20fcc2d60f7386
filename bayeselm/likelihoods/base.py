"""What every likelihood offers, and the integrals that follow from its density."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtri

from ..components import Component
from ..errors import InputError
from ..linalg.arrays import Array, Mask, Tensor
from ..priors import Parameter
from .quadrature import Moments, Tilted, along_nodes, normal_nodes, tilted_by_quadrature


class Likelihood(Component):
    """The distribution of an observation y, given the latent function's value f at its row.

    A subclass states `distribution` and, if that has any, its `parameters`. Everything else follows by numerical
    integration, and may be overridden by a closed form. Each method receives the parameters by name, as arrays
    that broadcast against f. A parameter that is a vector has its entries on the first axis.

    Attributes
    ----------
    name : str
        What `likelihood_` shows. By default, the name of the class.
    is_discrete : bool
        Whether y is a whole number, so that its "density" is a probability.
    scale : str or None
        The parameter that is the width of the noise. It is the one that varies with the inputs, and that a row's
        weight w divides by √w. Without one, a weight is a power on the row's density.
    columns : sequence of str
        Numeric columns of X whose values it needs, such as a known error of measurement. Each method receives them
        beside the parameters, under the columns' names and in their own units.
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

    _derived_from: ClassVar = {
        "distribution": (
            *("log_density", "conditional_moments", "conditional_cdf", "sample", "pymc_distribution", "for_targets"),
            *("exact_sites", "tilted", "tempered", "tilted_interval", "weighted", "least_log_width", "normal_scores"),
            *("log_predictive", "predictive_moments", "mean", "cdf", "has_quantile", "shown", "describe"),
            *("is_additive", "is_gaussian", "takes_rows_at_their_word", "takes_exposure", "has_log_link"),
        )
    }
    is_discrete: bool = False
    scale: ClassVar[str | None] = None
    columns: Sequence[str] = ()
    requirement: str = "within the likelihood's support"
    takes_exposure: ClassVar[bool] = False
    has_log_link: ClassVar[bool] = False
    has_quantile: ClassVar[bool] = False
    is_for_classes: ClassVar[bool] = False
    latents_an_output: ClassVar[int] = 1

    def distribution(self, f: Array, *args: Any, **values: Tensor) -> Any:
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

    def for_targets(self, y: Array) -> "Likelihood":
        """The likelihood that holds whatever constants it takes from the training targets."""
        return self

    def for_rows(self, y: Array, exposure: Array | None) -> "Likelihood":
        return self.for_targets(y if exposure is None else y / exposure)

    def coded(self, Y: Array) -> Array:
        """The targets as its methods for training take them, with a column for each latent function."""
        return Y

    def latent_guess(self, y: Array, exposure: Array | None) -> Array:
        return self.link(y if exposure is None else y / exposure)

    def rejects(self, y: Array, exposure: Array | None) -> Mask:
        """`is_impossible`, for rows with these exposures."""
        return self.is_impossible(y)

    def weighted(self, values: dict[str, Tensor], precisions: Tensor) -> dict[str, Tensor]:
        """The parameters of rows with these relative precisions. Without a `scale` they are unchanged."""
        return values if self.scale is None else values | {self.scale: values[self.scale] / precisions**0.5}

    def least_log_width(self, **values: Tensor) -> float:
        """The logarithm of the least factor by which varying noise may multiply the `scale`."""
        return -np.inf

    def pymc_distribution(self, f: Tensor, *args: Tensor, **values: Tensor) -> Tensor:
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

    @property
    def atoms(self) -> tuple[float, ...]:
        """The values of a continuous y that have a probability of their own."""
        return ()

    @property
    def is_additive(self) -> bool:
        """Whether y is f plus noise, so that the mean of y is that of f."""
        return False

    @property
    def is_gaussian(self) -> bool:
        """Whether y is f plus normal noise, and recorded exactly."""
        return False

    @property
    def takes_rows_at_their_word(self) -> bool:
        """Whether its tails are normal, so that it bends to a wild row instead of doubting it."""
        return False

    def log_density(self, y: Array, f: Array, **values: Tensor) -> Array:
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

    def conditional_moments(self, f: Array, **values: Tensor) -> tuple[Array, Array]:
        """The mean and the variance of y given f."""
        return self.distribution(f, **values).stats("mv")

    def conditional_cdf(self, y: Array, f: Array, **values: Tensor) -> Array:
        return self.distribution(f, **values).cdf(y)

    def sample(self, f: Array, rng: np.random.Generator, **values: Tensor) -> Array:
        return np.asarray(self.distribution(f, **values).rvs(size=f.shape, random_state=rng), dtype=float)

    def exact_sites(self, y: Array, **values: Tensor) -> tuple[Array, Array] | None:
        """Pseudo-targets and their variances, if the density is a Gaussian in f."""
        return None

    def tilted(self, y: Array, mean: Array, variance: Array, **values: Tensor) -> Tilted:
        """The tilted distribution of expectation propagation: the density of y times a normal for f."""
        return self.tempered(y, mean, variance, 1.0, **values)

    def tempered(self, y: Array, mean: Array, variance: Array, power: Array | float, /, **values: Tensor) -> Tilted:
        """`tilted` for the density raised to a power."""
        y, mean, variance, power = np.broadcast_arrays(y, mean, variance, power)
        values = along_nodes(values)
        return tilted_by_quadrature(
            lambda f: power[..., None] * self.log_density(y[..., None], f, **values), mean, variance
        )

    def edge(self, y: Tensor, side: Tensor) -> Tensor:
        """Where the cdf parts the values beyond a bound from the others. `side` is 1 for those above, and -1 below."""
        return y - (side < 0) if self.is_discrete else y

    def tilted_interval(self, low: Array, high: Array, mean: Array, variance: Array, **values: Tensor) -> Tilted:
        """`tilted` for a y that is only known to lie between two ends, either of which may be infinite."""
        values = along_nodes(values)

        def up_to(end: Array, f: Array) -> Array:
            is_finite = np.isfinite(end)
            return np.where(is_finite, self.conditional_cdf(np.where(is_finite, end, 0.0), f, **values), end > 0.0)

        def log_probability(f: Array) -> Array:
            # The ends themselves lie outside, which matters for whole numbers.
            inside = up_to(high[..., None] - self.is_discrete, f) - up_to(low[..., None], f)
            return np.log(np.maximum(inside, 1e-300))

        return tilted_by_quadrature(log_probability, mean, variance)

    def log_predictive(self, y: Array, mean: Array, variance: Array, **values: Tensor) -> Array:
        """The log density of a new observation, when f is normal."""
        floor = 1e-16 * (1.0 + mean**2)
        return np.where(self.is_impossible(y), -np.inf, self.tilted(y, mean, variance + floor, **values).log_mass)

    def predictive_moments(self, mean: Array, variance: Array, **values: Tensor) -> Moments:
        nodes, weights = normal_nodes(21)
        f = mean[..., None] + np.sqrt(variance)[..., None] * nodes
        expected, noise = np.broadcast_arrays(*self.conditional_moments(f, **along_nodes(values)))
        latent = (expected - (expected @ weights)[..., None]) ** 2 @ weights
        return Moments(expected @ weights, latent + noise @ weights, latent)

    def mean(self, mean: Array, variance: Array, **values: Tensor) -> Array:
        return self.predictive_moments(mean, variance, **values).mean

    def cdf(self, y: Array, mean: Array, variance: Array, **values: Tensor) -> Array:
        """On a grid that is the finer, the more of the variance is latent."""
        ends = (self.conditional_moments(mean + side * np.sqrt(variance), **values) for side in (-0.5, 0.5))
        (low, low_noise), (high, high_noise) = ends
        sharpness = np.nan_to_num(np.abs(high - low) / np.sqrt(0.5 * (low_noise + high_noise)))
        nodes, weights = normal_nodes(int(np.clip(12 * sharpness.max(initial=0.0), 13, 201)))
        f = mean[..., None] + np.sqrt(variance)[..., None] * nodes
        return self.conditional_cdf(np.asarray(y)[..., None], f, **along_nodes(values)) @ weights

    def quantile(self, level: float, mean: Array, variance: Array, **values: Tensor) -> Array:
        """A quantile of a new observation, for a likelihood that `has_quantile`. Others invert their `cdf`."""
        raise NotImplementedError

    def normal_scores(self, y: Array, mean: Array, variance: Array, **values: Tensor) -> Array:
        """How many deviations each y lies from its prediction, with no heavy tail to excuse it."""
        below = self.cdf(y, mean, variance, **values)
        above = 1.0 - self.cdf(y - 1.0 if self.is_discrete else np.nextafter(y, -np.inf), mean, variance, **values)
        return -ndtri(np.clip(np.minimum(below, above), 1e-300, 0.5))

    def hidden_variance(self, **values: Tensor) -> Tensor:
        """Of a normal effect on f that is each row's own, and that `pymc_distribution` expects to find in f."""
        return None

    def shown(self, values: dict[str, Tensor], centre: float, spread: float, row: dict[str, Any]) -> dict[str, Any]:
        """Hyperparameters as users see them: `amplitude` and `noise` are deviations of y, at this typical row."""
        if "noise" in values:
            return values
        amplitude, step = np.asarray(values["amplitude"]), 0.1 * spread
        (low, _), (_, variance), (high, _) = (
            self.conditional_moments(np.full(amplitude.shape, centre + side * step), **row) for side in (-1, 0, 1)
        )
        shown = {"amplitude": amplitude * np.abs(high - low) / (2.0 * step), "noise": np.sqrt(variance)}
        return values | {name: np.asarray(value) for name, value in shown.items()} | {"latent_amplitude": amplitude}

    def describe(self, **values: Tensor) -> str:
        """What the likelihood means, at these parameters, as a clause for a reader."""
        return f"the target follows the likelihood {self.name}"
