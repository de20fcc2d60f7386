"""The distribution of new observations: normal latent values, seen through a likelihood."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logsumexp

from ..linalg.arrays import Array, blocks
from .base import Likelihood, Moments
from .continuous import Gaussian

_BLOCK_CELLS = 20_000
_MOST_HALVINGS = 44


@dataclass(frozen=True, eq=False)
class Forecast:
    """S equally weighted components, each for one value of the hyperparameters, at m rows and M outputs."""

    means: Array
    """(S, m, M)."""
    latent_variances: Array
    """(S, m, g)."""
    likelihood: Likelihood
    values: dict[str, Array]
    """The likelihood's parameters, each with three axes that broadcast against the means."""

    @classmethod
    def gaussian(cls, means: Array, latent_variances: Array, noise_variances: Array) -> "Forecast":
        return cls(means, latent_variances, Gaussian(), {"noise": np.sqrt(noise_variances)})

    @classmethod
    def pooled(cls, parts: Sequence["Forecast"]) -> "Forecast":
        """The components of several forecasts for the same rows."""
        means, variances = (
            np.concatenate([vars(part)[name] for part in parts]) for name in ("means", "latent_variances")
        )
        values = {name: np.concatenate([part.values[name] for part in parts]) for name in parts[0].values}
        return cls(means, variances, parts[0].likelihood, values)

    @property
    def forecasts(self) -> tuple["Forecast", ...]:
        return (self,)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.means.shape

    def take(self, rows: Any) -> "Forecast":
        values = {name: value[:, rows] if value.shape[1] > 1 else value for name, value in self.values.items()}
        return replace(self, means=self.means[:, rows], latent_variances=self.latent_variances[:, rows], values=values)

    def components(self, chosen: Any) -> "Forecast":
        values = {name: value[chosen] for name, value in self.values.items()}
        return replace(self, means=self.means[chosen], latent_variances=self.latent_variances[chosen], values=values)

    def _each(self, method: Callable[..., Any], *targets: Array) -> Array:
        """A method of the likelihood on blocks of rows, since each entry may cost a quadrature."""
        n_components, n_rows, n_outputs = self.shape
        found = []
        for rows in blocks(n_rows, max(_BLOCK_CELLS // (n_components * n_outputs), 1)):
            part = self.take(rows)
            given = (np.broadcast_to(Y, self.shape[1:])[rows] for Y in targets)
            variances = np.broadcast_to(part.latent_variances, part.shape)
            found.append(np.asarray(method(*given, part.means, variances, **part.values)))
        return np.concatenate(found, axis=-2)

    def mean(self) -> Array:
        return self._each(self.likelihood.mean).mean(axis=0)

    def each_moments(self) -> Moments:
        """Of each component, (S, m, M)."""
        return Moments(*self._each(self.likelihood.moments))

    def log_densities(self, Y: Array) -> Array:
        """Each component's log density of each entry of Y (m, M), as (S, m, M)."""
        return self._each(self.likelihood.log_predictive, Y)

    def cdfs(self, Y: Array) -> Array:
        return np.clip(self._each(self.likelihood.cdf, Y), 0.0, 1.0)

    def quantile(self, level: float) -> Array:
        """The least y whose probability reaches the level: in closed form, or else by bisection."""
        own = None
        if self.likelihood.has_quantile:
            own = self._each(partial(self.likelihood.quantile, level))
        if own is not None and len(own) == 1:
            return own[0]
        (least, most), is_whole = self.likelihood.support, self.likelihood.is_discrete
        low, high = (own.min(axis=0), own.max(axis=0)) if own is not None else self._bracket(level)
        low, high = np.clip(low, least, most), np.clip(high, least, most)
        if is_whole:
            low, high = np.floor(low), np.ceil(high)
        high = np.where(self.cdfs(low).mean(axis=0) >= level, low, high)
        close_enough = 1.0 if is_whole else 1e-9 * (high - low)
        for _ in range(_MOST_HALVINGS):
            if not len(rows := np.flatnonzero((high - low > close_enough).any(axis=1))):
                break
            middle = 0.5 * (low[rows] + high[rows])
            middle = np.floor(middle) if is_whole else middle
            below = self.take(rows).cdfs(middle).mean(axis=0) < level
            low[rows], high[rows] = np.where(below, middle, low[rows]), np.where(below, high[rows], middle)
        return high

    def _bracket(self, level: float) -> tuple[Array, Array]:
        """By Cantelli's inequality, and further where the moments leave out a far tail."""
        mean, variance, _ = pooled_moments(self.each_moments())
        below, above = np.sqrt(variance * (1.0 - level) / level), np.sqrt(variance * level / (1.0 - level))
        for _ in range(8):
            too_high = (self.cdfs(mean - below).mean(axis=0) >= level) & (mean - below > self.likelihood.support[0])
            too_low = self.cdfs(mean + above).mean(axis=0) < level
            if not (too_high.any() or too_low.any()):
                break
            below, above = np.where(too_high, 8.0 * below, below), np.where(too_low, 8.0 * above, above)
        return mean - below, mean + above

    def observed(self, f: Array, rng: np.random.Generator, noise: bool = True) -> Array:
        """Draws of y, or else its expected values, at latent values f with one for each component."""
        at = replace(self, means=f)
        if noise:
            return self.likelihood.sample(f, rng, **self.values)
        return at._each(lambda mean, _, **values: self.likelihood.given(mean, **values)[0])


@dataclass(frozen=True, eq=False)
class JointForecast:
    """Independent targets side by side, each under its own likelihood."""

    forecasts: tuple[Forecast, ...]

    @classmethod
    def pooled(cls, parts: Sequence["JointForecast"]) -> "JointForecast":
        return cls(tuple(map(Forecast.pooled, zip(*(part.forecasts for part in parts), strict=True))))

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.forecasts[0].shape[:2], len(self.forecasts)

    def _joined(self, method: Callable[..., Any], *targets: Array) -> Array:
        columns = [np.broadcast_to(Y, self.shape[1:]) for Y in targets]
        found = [method(each, *(Y[:, m : m + 1] for Y in columns)) for m, each in enumerate(self.forecasts)]
        return np.concatenate(found, axis=-1)

    def mean(self) -> Array:
        return self._joined(Forecast.mean)

    def each_moments(self) -> Moments:
        return Moments(*self._joined(Forecast.each_moments))

    def log_densities(self, Y: Array) -> Array:
        return self._joined(Forecast.log_densities, Y)

    def cdfs(self, Y: Array) -> Array:
        return self._joined(Forecast.cdfs, Y)

    def quantile(self, level: float) -> Array:
        return self._joined(lambda each: each.quantile(level))


AnyForecast = Forecast | JointForecast


def pooled_moments(each: Moments) -> Moments:
    """Of the mixture, from those of its components."""
    between = each.mean.var(axis=0)
    return Moments(
        each.mean.mean(axis=0), each.variance.mean(axis=0) + between, each.latent_variance.mean(axis=0) + between
    )


def log_mean(log_values: Array) -> Array:
    """The logarithm of the mean over components."""
    return logsumexp(log_values, axis=0) - np.log(len(log_values))
