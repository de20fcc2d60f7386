"""The predictive distributions that estimators return."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from ..distributions.class_link import Link
from ..distributions.copula import correlated, draws_needed
from ..distributions.forecast import AnyForecast, Forecast, log_mean, pooled_moments
from ..distributions.joint import JointCovariance, Mates, joint_normals, latent_normals
from ..distributions.survivors import restricted_means
from ..errors import InputError
from ..likelihoods.quadrature import Moments
from ..linalg.arrays import Array, Mask, blocks
from ..table.support import Support, by_target
from ..table.targets import draw_codes

__all__ = ["ClassPredictive", "Predictive"]

_INTERVAL_DRAWS = 200

RandomState = int | np.random.Generator | None


def central_levels(prob: float) -> Array:
    if not 0.0 < prob < 1.0:
        raise InputError(f"prob must lie between 0 and 1, such as 0.9; got {prob!r}.")
    return np.array([tail := 0.5 * (1.0 - prob), 1.0 - tail])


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
    """A regressor's distribution over new observations, from `predictive(X)`. Results have the shape and units of y.

    Attributes
    ----------
    mean : ndarray
        The expected value.
    std : ndarray
        The standard deviation of a new observation, noise included.
    latent_std : ndarray
        The standard deviation of the expected value alone, which more training rows would shrink.
    extrapolated : ndarray of bool
        For each row, whether it lies far from the training inputs, where no interval can be trusted.
    notes : tuple of str
        What was done to make these rows usable.

    Examples
    --------
    >>> import bayeselm as be
    >>> X = np.linspace(0.0, 3.0, 40)[:, None]
    >>> y = X[:, 0] + np.random.default_rng(0).normal(0.0, 0.3, 40)
    >>> predictive = be.ELMRegressor(random_state=0).fit(X, y).predictive([[1.0], [9.0]])
    >>> predictive.cdf(predictive.quantile(0.8)).round(2).tolist(), predictive.extrapolated.tolist()
    ([0.8, 0.8], [False, True])
    """

    _forecast: AnyForecast
    _flat: bool
    _covariances: Sequence[Sequence[JointCovariance]]
    """For each of the forecast's targets, that of each Bayesian member."""
    _mates: Mates
    _supports: Sequence[Support]
    _correlation: Array | None = None
    _follow_up: float = np.inf

    def _shaped(self, values: Array) -> Array:
        return values[..., 0] if self._flat else values

    def _targets(self, y: ArrayLike) -> Array:
        values, shape = np.asarray(y, dtype=float), self._forecast.shape[1:]
        if values.ndim and values.shape != shape and (*values.shape, 1) != shape:
            raise InputError(
                f"y has shape {values.shape}, but the predictions have shape {self.mean.shape}; give one value for "
                "each, or ask for one value at a time."
            )
        return values.reshape(shape) if values.ndim else values

    def _unrounded(self) -> "Predictive":
        """The distribution of the values before they are rounded."""
        return replace(self, _supports=[Support()])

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
        """The value that a new observation stays at or below with probability q.

        Parameters
        ----------
        q : float or array
            Between 0 and 1. Several levels add a first axis to the result.

        Returns
        -------
        ndarray
        """
        levels = np.asarray(q, dtype=float)
        if not ((levels > 0.0) & (levels < 1.0)).all():
            raise InputError(f"q must lie between 0 and 1, such as 0.95; got {q!r}.")
        found = self._forecast.quantiles(levels.ravel()) if levels.size else levels
        return self._shaped(
            by_target(Support.recorded, self._supports, found.reshape(*levels.shape, *self._forecast.shape[1:]))
        )

    def interval(self, prob: float = 0.9) -> tuple[Array, Array]:
        """The central interval that holds a new observation with probability `prob`; for counts, at least that.

        Parameters
        ----------
        prob : float, default=0.9
            Between 0 and 1.

        Returns
        -------
        low, high : ndarray
            The ends.
        """
        low, high = self.quantile(central_levels(prob))
        return low, high

    def logpdf(self, y: ArrayLike) -> Array:
        """The log density of each entry of y; for a count, or a value at a floor or ceiling, its log probability.

        Parameters
        ----------
        y : float or array
            One value, or one for each prediction.

        Returns
        -------
        ndarray
        """
        return self._shaped(log_mean(self._forecast.log_densities(self._targets(y))))

    def cdf(self, y: ArrayLike) -> Array:
        """The probability of a value at most y, for each entry.

        For a rounded target, such as a rating or a time in whole years, it rises in steps, and includes all of y.

        Parameters
        ----------
        y : float or array
            One value, or one for each prediction. A single prediction takes any number, and so gives a curve.

        Returns
        -------
        ndarray
        """
        if self._forecast.shape[1:] == (1, 1) and np.ndim(y) == 1 and np.size(y) > 1:
            return np.concatenate([self.cdf(each) for each in np.asarray(y)])
        values = self._targets(y)
        return self._shaped(
            self._forecast.cdfs(
                by_target(Support.top, self._supports, values + np.zeros(self._forecast.shape[1:]))
            ).mean(axis=0)
        )

    def survival(self, times: ArrayLike) -> Array:
        """The probability that each row lasts beyond each of some times.

        Parameters
        ----------
        times : float or array
            In the units of y.

        Returns
        -------
        ndarray of shape (rows, times)
            With several targets, they lie along a third axis.
        """
        times = np.ravel(np.asarray(times, dtype=float))
        if np.isnan(times).any() or not len(times):
            raise InputError("times must be one or more numbers.")
        return 1.0 - np.stack([self.cdf(each) for each in times], axis=1)

    def restricted_mean(self, horizon: float) -> Array:
        """The expected time, counted only up to a horizon: the area under the survival curve until then.

        Parameters
        ----------
        horizon : float
            Above zero, in the units of y.

        Returns
        -------
        ndarray
        """
        if not 0.0 < horizon < np.inf:
            raise InputError(f"horizon must be a time above zero; got {horizon!r}.")
        return self._shaped(restricted_means(self._forecast, horizon).mean(axis=0))

    def beyond_follow_up(self, q: float | None = None) -> Mask:
        """Which rows' mean, or quantile, lies beyond the longest time in training, and so is only a guess.

        Parameters
        ----------
        q : float, optional
            The quantile's level. By default, the mean is judged.

        Returns
        -------
        ndarray of bool
            False throughout, unless the model was fitted to censored times.
        """
        return (self.mean if q is None else self.quantile(q)) > self._follow_up

    def sample(self, n: int = 1, random_state: RandomState = None, *, noise: bool = True, joint: bool = True) -> Array:
        """Random draws of the observations, stacked on a new first axis.

        Parameters
        ----------
        n : int, default=1
            The number of draws.
        random_state : int, Generator or None, default=None
            Seeds the draws.
        noise : bool, default=True
            False draws the expected value instead of an observation.
        joint : bool, default=True
            Whether to keep the correlation between rows, which a total over rows needs. That between the targets of
            one row is always kept.

        Returns
        -------
        ndarray
        """
        rng, draws = np.random.default_rng(random_state), []
        n_drawn = n if self._correlation is None else draws_needed(n, prod(self._forecast.shape[1:]))
        components = rng.integers(self._forecast.shape[0], size=n_drawn)
        for forecast, covariances in zip(self._forecast.forecasts, self._covariances, strict=True):
            if joint:
                standards = joint_normals(forecast, components, rng, covariances, self._mates)
                draws.append(forecast.joint_draws(components, standards, rng, noise))
            else:
                draws.append(forecast.draws(components, latent_normals(forecast, components, rng), rng, noise))
        drawn = np.concatenate(draws, axis=-1)
        if self._correlation is not None:
            drawn = correlated(drawn, self._correlation, rng)[:n]
        return self._shaped(by_target(Support.recorded, self._supports, drawn) if noise else drawn)


@dataclass(frozen=True, eq=False, repr=False)
class ClassPredictive(_Distribution):
    """A classifier's distribution over labels, from `predictive(X)`.

    Attributes
    ----------
    proba : ndarray of shape (rows, classes)
        The probability of each class.
    classes : ndarray
        The labels, in the order of those columns.
    mean : ndarray of shape (rows, classes)
        The mean of each class's indicator. Under a Gaussian likelihood it is a raw regression score, not a probability.
    std : ndarray of shape (rows, classes)
        The indicator's standard deviation.
    latent_std : ndarray of shape (rows, classes)
        The part of it that more training rows would remove.
    extrapolated : ndarray of bool
        For each row, whether it lies far from the training inputs, where no interval can be trusted.
    notes : tuple of str
        What was done to make these rows usable.

    Examples
    --------
    >>> import bayeselm as be
    >>> X, y = [[x] for x in range(30)], ["low"] * 15 + ["high"] * 15
    >>> predictive = be.BayesianELMClassifier(10, random_state=0).fit(X, y).predictive([[14.5]])
    >>> low, high = predictive.proba_interval(0.9)
    >>> bool(low[0, 0] < 0.5 < high[0, 0])
    True
    """

    classes: NDArray[np.generic]
    _forecast: Forecast
    _link: Link
    _covariance: JointCovariance
    _mates: Mates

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
        """The log probability of each label; minus infinity for one that is not among the classes.

        Parameters
        ----------
        y : array
            One label for each row.

        Returns
        -------
        ndarray
        """
        labels = np.asarray(y, dtype=object).reshape(-1, 1)
        if len(labels) != len(self.proba):
            raise InputError(f"y has {len(labels)} rows, but there are {len(self.proba)} predictions.")
        with np.errstate(divide="ignore"):
            return np.log((self.proba * (labels == self.classes.astype(object))).sum(axis=1))

    def sample(self, n: int = 1, random_state: RandomState = None) -> NDArray[np.generic]:
        """Random draws of the labels, independently for each row.

        Parameters
        ----------
        n : int, default=1
            The number of draws.
        random_state : int, Generator or None, default=None
            Seeds the draws.

        Returns
        -------
        ndarray of shape (n, rows)
        """
        return self.classes[draw_codes(np.broadcast_to(self.proba, (n, *self.proba.shape)), random_state)]

    def sample_proba(self, n: int = 1, random_state: RandomState = None, *, joint: bool = False) -> Array:
        """Posterior draws of the probabilities.

        Parameters
        ----------
        n : int, default=1
            The number of draws.
        random_state : int, Generator or None, default=None
            Seeds the draws.
        joint : bool, default=False
            Whether to keep the correlation between rows.

        Returns
        -------
        ndarray of shape (n, rows, classes)
        """
        rng = np.random.default_rng(random_state)
        components = rng.integers(self._forecast.shape[0], size=n)
        standard = latent_normals(self._forecast, components, rng, self._covariance if joint else None, self._mates)
        return self._proba_at(self._forecast.components(components), standard)

    def proba_interval(self, prob: float = 0.9) -> tuple[Array, Array]:
        """The central credible interval of each probability.

        Every row gets the same 200 draws, so its interval does not depend on which rows come with it.

        Parameters
        ----------
        prob : float, default=0.9
            Between 0 and 1.

        Returns
        -------
        low, high : ndarray of shape (rows, classes)
            The ends.
        """
        levels, (n_components, n_rows, n_latent) = central_levels(prob), self._forecast.shape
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
