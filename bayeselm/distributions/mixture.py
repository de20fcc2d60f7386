"""A stack's forecast of a number: at each row, a weighted mixture of its members' distributions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy.special import logsumexp

from ..likelihoods.quadrature import Moments
from ..linalg.arrays import Array, Indices
from .forecast import Forecast
from .quantiles import search_quantiles


@dataclass(frozen=True, eq=False)
class Mixture:
    """If any member is for whole numbers, the others are rounded to them, so that all give probabilities."""

    members: tuple[Any, ...]
    """The first is Bayesian. All have the same number of components."""
    weights: Array
    """Of each member, for an average row."""
    n_bayesian: int
    """The later members have no posterior, so they take from the first the share of a row's variance that is latent."""
    n_rows: int = 1_000_000
    """That the weights were learned from."""
    row_weights: Array | None = None
    """(members, rows, 1), if they differ from row to row. In scoring, an axis of draws may precede the rows."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.lead.shape

    @property
    def forecasts(self) -> tuple["Mixture", ...]:
        return (self,)

    @property
    def lead(self) -> Forecast:
        return self.members[0]

    @property
    def bayesian(self) -> Sequence[Forecast]:
        return self.members[: self.n_bayesian]

    @property
    def n_latents(self) -> int:
        return max(each.n_latents for each in self.members)

    @property
    def atoms(self) -> Sequence[float]:
        return [atom for each in self.members for atom in each.atoms]

    @property
    def is_discrete(self) -> bool:
        return any(each.is_discrete for each in self.members)

    @property
    def support(self) -> tuple[float, float]:
        return min(each.support[0] for each in self.members), max(each.support[1] for each in self.members)

    def take(self, rows: Any) -> "Mixture":
        row_weights = None if self.row_weights is None else self.row_weights[:, rows]
        return replace(self, members=tuple(each.take(rows) for each in self.members), row_weights=row_weights)

    def components(self, chosen: Any) -> "Mixture":
        if self.shape[0] == 1:
            return self
        return replace(self, members=tuple(each.components(chosen) for each in self.members))

    @property
    def _weights(self) -> Array:
        """(members, rows or 1, 1)."""
        return self.weights[:, None, None] if self.row_weights is None else self.row_weights

    def _mixed(self, values: Sequence[Array] | Array) -> Array:
        return reduce(np.add, map(np.multiply, self._weights, values))

    @property
    def weighted_members(self) -> Sequence[tuple[Any, Any]]:
        return list(zip(self._sharing, self._weights, strict=True))

    @cached_property
    def _sharing(self) -> list[Any]:
        """The members, each with a latent variance."""
        if self.n_bayesian == len(self.members):
            return list(self.members)
        _, variance, latent = self.lead.each_moments()
        share = np.clip(latent[0] / (variance[0] + 1e-300), 0.0, 1.0)
        return [each if k < self.n_bayesian else each.with_latent_share(share) for k, each in enumerate(self.members)]

    def mean(self) -> Array:
        return self._mixed([each.mean() for each in self.members])

    def each_moments(self) -> Moments:
        """The members learned from the same rows, so their latent errors are taken to move together."""
        means, variances, latent = map(np.array, zip(*(each.each_moments() for each in self._sharing), strict=True))
        mean = self._mixed(means)
        return Moments(mean, self._mixed(variances + (means - mean) ** 2), self._mixed(np.sqrt(latent)) ** 2)

    def _rounded(self, member: Any) -> bool:
        return self.is_discrete and not member.is_discrete

    def cdfs(self, Y: Array) -> Array:
        return self._mixed([each.cdfs(np.floor(Y) + 0.5 if self._rounded(each) else Y) for each in self.members])

    def member_log_densities(self, Y: Array) -> Array:
        """(members, 1, m, 1). Where some member gives a row's value a probability, a mere density counts as none.

        Only a likelihood's piles have one. A forest's other ties would put rounded values in other units than the rest.
        """
        piles = [atom for each in self.bayesian for atom in each.atoms]
        members = [each.spread(piles) for each in self.members]
        found = np.array([each.log_densities(Y) for each in members])
        if not self.is_discrete:
            is_mass = np.array([np.broadcast_to(np.isin(Y, each.atoms), found.shape[1:]) for each in members])
            has_mass = (is_mass & (found > -np.inf)).any(axis=0)
            return np.where(has_mass & ~is_mass, -np.inf, found)
        for k, each in enumerate(self.members):
            if self._rounded(each):
                mass = each.cdfs(Y + 0.5) - each.cdfs(Y - 0.5)
                # Far in a tail, a difference of two probabilities is mostly rounding.
                log_mass = np.where(mass > 1e-11, np.log(np.maximum(mass, 1e-11)), np.minimum(found[k], -25.0))
                found[k] = np.where(Y % 1.0 == 0.0, log_mass, -np.inf)
        return found

    def log_densities(self, Y: Array) -> Array:
        weights = self._weights.reshape(len(self.members), -1, *self._weights.shape[-2:])
        return logsumexp(self.member_log_densities(Y), axis=0, b=weights)

    def bracket(self, level: float) -> tuple[Array, Array]:
        lows, highs = zip(*(each.bracket(level) for each in self.members), strict=True)
        return np.min(lows, axis=0), np.max(highs, axis=0)

    def quantiles(self, levels: Array) -> Array:
        return search_quantiles(self, levels)

    def draws(self, components: Indices, standard: Array, rng: np.random.Generator, noise: bool = True) -> Array:
        return self._drawn(components, [standard] * len(self.members), self._weights[:, None], rng, noise)

    def joint_draws(self, components: Indices, standards: list[Array], rng: np.random.Generator, noise: bool) -> Array:
        """Each draw has its own weights, or a total would take the rate of rare shocks as known."""
        weights = self.reweighted(rng.dirichlet(self.n_rows * self.weights, len(components)))
        return self._drawn(components, standards, weights, rng, noise)

    def reweighted(self, draws: Array) -> Array:
        """From draws of an average row's weights (draws, members) to each row's, (members, draws, rows or 1, 1)."""
        weights = (draws / self.weights).T[..., None, None] * self._weights[:, None]
        weights += 1e-100 * self._weights[:, None]  # A draw may leave nothing to the members of some row.
        return weights / weights.sum(axis=0)

    def _drawn(
        self, components: Indices, standards: list[Array], weights: Array, rng: np.random.Generator, noise: bool
    ) -> Array:
        """`weights` has the axes (members, draws or 1, rows or 1, 1)."""
        n_draws, n_rows, _ = standards[0].shape
        pairs = zip(self._sharing, standards, strict=True)
        drawn = (each.draws(components % self.shape[0], own, rng, noise) for each, own in pairs)
        if not noise:
            return reduce(np.add, map(np.multiply, weights, drawn))
        found, picks = np.empty((n_draws, n_rows, 1)), rng.random((n_draws, n_rows, 1))
        for start, own in zip(weights.cumsum(axis=0) - weights, drawn, strict=True):
            found = np.where(picks >= start, own, found)
        return np.round(found) + 0.0 if self.is_discrete else found
