"""What a readout is given, and what it gives back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from ..data.rows import EncodedRows
from ..hidden.units import HiddenMap
from ..inference.chains import Chains
from ..likelihoods.predictive import Components
from ..linalg.arrays import Array, Cached, blocks
from ..linalg.sums import RowSums
from ..priors import Prior, Priors
from ..solvers.hyperparameters import Point, Spread
from ..solvers.posterior import Features, Posterior
from ..solvers.weight_space import NystromFeatures

LEARNING_ROWS = 2_000
"""The most rows that cubic-cost hyperparameters are learned on, and that a fit is validated on."""

_CHUNK_ROWS = 2_048


class Summer(Protocol):
    def __call__(self, features: Features | NystromFeatures, factored: bool = False) -> RowSums:
        """The sums of [features Y] over every training row: one pass over the table, wherever it lies."""


@dataclass(frozen=True, eq=False)
class Training:
    hidden: HiddenMap
    sample: EncodedRows
    """A random sample of the rows; all of them, unless the table is large."""
    count: int
    are_classes: bool
    coords: dict[str, list[str]]
    sums: Summer
    everything: Callable[[], EncodedRows] | None
    """All rows, unless the table is streamed or lies on a cluster."""

    @classmethod
    def of_rows(
        cls, hidden: HiddenMap, rows: EncodedRows, are_classes: bool, coords: dict[str, list[str]]
    ) -> "Training":
        """A table that is wholly in memory."""

        def sums(features: Features | NystromFeatures, factored: bool = False) -> RowSums:
            return RowSums.through(features, features.width, rows.Z, rows.Y, factored)

        return cls(hidden, rows, len(rows), are_classes, coords, sums, lambda: rows)


@dataclass(frozen=True)
class Options:
    """A Bayesian readout's settings, as on the estimators."""

    relevance: bool | str
    priors: Priors
    inference: str
    sampler_kwargs: dict[str, object] | None
    progress: bool
    seed: int


@dataclass(frozen=True, eq=False)
class Readout(Cached):
    """A fitted readout: a posterior at the best hyperparameters and, if sampled, the draws to average over."""

    posterior: Posterior
    point: Point
    spread: Spread
    kernel: str = "linear"
    approximation: str = "exact"
    priors: dict[str, Prior] = field(default_factory=dict)
    """Of the hyperparameters in the last graph; a relevance learned before it, on fewer rows, is not among them."""
    log_evidence: float | None = None
    graph_rows: int = 0
    """How many rows that graph was given, before exact copies were dropped."""
    widening: Array = field(default_factory=lambda: np.ones(1))
    """(g,): multiplies every predictive variance."""
    chains: Chains | None = None
    n_components: int = 100
    """How many of the draws a prediction averages over."""
    notes: tuple[str, ...] = ()

    def _points(self) -> list[Point]:
        return [] if self.chains is None else self.chains.points(self.n_components)

    def components(self) -> Iterator[Posterior]:
        """The posteriors that predictions average over, made one at a time: each may hold an n×n factor."""
        if self.chains is None:
            yield self.posterior
        for point in self._points():
            yield self.posterior.at(point, self.spread)

    @cached_property
    def _mean_functions(self) -> list[Callable[[Array], Array]]:
        return [self.posterior.mean] if self.chains is None else [part.mean_function() for part in self.components()]

    def mean(self, Z: Array) -> Array:
        functions = self._mean_functions
        chunks = (sum(mean(Z[rows]) for mean in functions) for rows in blocks(len(Z), _CHUNK_ROWS))
        return np.concatenate(list(chunks)) / len(functions)

    def mixture(self, Z: Array) -> Components:
        return self.mixture_of(self.components(), lambda posterior, rows: posterior.moments(Z[rows]), len(Z))

    def leave_one_out(self, rows: EncodedRows, posteriors: Iterator[Posterior] | None = None) -> Components:
        """Some training rows, each predicted from the rest: at the best hyperparameters, or by `posteriors`."""
        chosen = iter([self.posterior]) if posteriors is None else posteriors
        return self.mixture_of(chosen, lambda posterior, part: posterior.leave_one_out(rows[part]), len(rows))

    def mixture_of(
        self, posteriors: Iterator[Posterior], moments: Callable[[Posterior, slice], tuple[Array, Array]], n_rows: int
    ) -> Components:
        means, latent, noise = [], [], []
        for posterior in posteriors:
            chunks = [moments(posterior, rows) for rows in blocks(n_rows, _CHUNK_ROWS)]
            means.append(np.concatenate([mean for mean, _ in chunks]))
            latent.append(np.concatenate([variance for _, variance in chunks]))
            noise.append(posterior.noise_variance[None])
        return Components(np.array(means), np.array(latent) * self.widening, np.array(noise) * self.widening)

    def covariance(self, Z: Array, component: int, group: int) -> Array:
        posterior = self.posterior if self.chains is None else self.posterior.at(self._points()[component], self.spread)
        return posterior.covariance(Z, group) * self.widening[group % len(self.widening)]
