"""The forecast of a time, for rows that are known to have lasted until their entry."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, cast

import numpy as np
from scipy.special import ndtr

from ..likelihoods.quadrature import Moments
from ..linalg.arrays import Array, Indices
from ..table.censoring import time_grid
from .forecast import AnyForecast, Forecast, log_mean, pooled_moments
from .quantiles import search_quantiles

_SCORES = np.linspace(-3.5, 3.5, 29)
"""The normal scores of the quantiles from which moments and draws come."""
LEAST_SURVIVAL, _NEGLIGIBLE = 1e-12, 1e-4


def share_ended(forecast: AnyForecast, entry: Array, step: Array | float) -> Array:
    """Each component's probability of ending by a row's entry, (S, m, 1). A rounded time includes all of its `step`."""
    return np.minimum(forecast.cdfs(entry + step / 2.0) * (entry > 0.0), 1.0 - LEAST_SURVIVAL)


@dataclass(frozen=True, eq=False)
class Survivors:
    """A distribution of one target, with one component."""

    inner: Any
    entry: Array
    ended: Array
    """Each (m, 1): the entry, and the probability of not having lasted until it."""

    n_latents = 1

    @classmethod
    def of(cls, forecast: Any, entry: Array, step: float = 0.0) -> "Survivors":
        return cls(forecast, entry, share_ended(forecast, entry, step).mean(axis=0))

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, len(self.entry), 1

    @property
    def forecasts(self) -> tuple["Survivors"]:
        return (self,)

    @property
    def lead(self) -> Forecast:
        return self.inner.lead

    @property
    def bayesian(self) -> Sequence[Forecast]:
        return self.inner.bayesian

    @property
    def weighted_members(self) -> Sequence[tuple[Any, Any]]:
        return self.inner.weighted_members

    @property
    def atoms(self) -> Sequence[float]:
        return self.inner.atoms

    @property
    def is_discrete(self) -> bool:
        return self.inner.is_discrete

    @property
    def support(self) -> tuple[float, float]:
        return self.inner.support

    def take(self, rows: Any) -> "Survivors":
        return Survivors(self.inner.take(rows), self.entry[rows], self.ended[rows])

    def cdfs(self, Y: Array) -> Array:
        return np.clip((self.inner.cdfs(Y).mean(axis=0) - self.ended) / (1.0 - self.ended), 0.0, 1.0)[None]

    def log_densities(self, Y: Array) -> Array:
        found = log_mean(self.inner.log_densities(Y)) - np.log1p(-self.ended)
        return np.where((self.entry > 0.0) & (self.entry >= Y), -np.inf, found)[None]

    def bracket(self, level: float) -> tuple[Array, Array]:
        low, high = self.inner.bracket(level)
        return np.maximum(low, self.entry), np.maximum(high, self.entry) + self.entry

    def quantiles(self, levels: Array) -> Array:
        return np.maximum(search_quantiles(self, levels), np.where(self.entry > 0.0, self.entry, -np.inf))

    @cached_property
    def _grid(self) -> Array:
        return self.quantiles(ndtr(_SCORES))

    @cached_property
    def _latent_share(self) -> Array:
        _, variance, latent = pooled_moments(self.inner.each_moments())
        return np.clip(latent / (variance + 1e-300), 0.0, 1.0)

    def mean(self) -> Array:
        return np.average(self._grid, axis=0, weights=np.exp(-0.5 * _SCORES**2))

    def each_moments(self) -> Moments:
        variance = np.average((self._grid - self.mean()) ** 2, axis=0, weights=np.exp(-0.5 * _SCORES**2))
        return Moments(self.mean()[None], variance[None], (self._latent_share * variance)[None])

    def draws(self, components: Indices, standard: Array, rng: np.random.Generator, noise: bool = True) -> Array:
        """Through a Gaussian copula, which gives the rows the correlation of the latent draws."""
        if not noise:
            mean, _, latent = self.each_moments()
            return np.maximum(mean + standard * np.sqrt(latent), self.entry)
        share = self._latent_share
        scores = np.sqrt(share) * standard + np.sqrt(1.0 - share) * rng.normal(size=standard.shape)
        by_row = [np.interp(scores[:, row], _SCORES, own) for row, own in enumerate(self._grid[..., 0].T)]
        return np.stack(by_row, axis=1)

    def joint_draws(self, components: Indices, standards: list[Array], rng: np.random.Generator, noise: bool) -> Array:
        return self.draws(components, standards[0], rng, noise)


def restricted_means(forecast: AnyForecast, horizon: float) -> Array:
    """Each component's area under its survival curve up to the horizon, (S, m, M)."""
    starts = np.hstack([cast(Forecast, each).bracket(_NEGLIGIBLE)[0] for each in forecast.forecasts])
    edges = time_grid(np.clip(starts, 0.0, horizon), horizon)
    steps = zip((edges[1:] + edges[:-1]) / 2.0, np.diff(edges, axis=0), strict=True)
    return horizon - reduce(np.add, (width * forecast.cdfs(middle) for middle, width in steps))
