"""A finite basis for the structure that all rows share, and the sums through which rows inform its weights.

The basis is the stacked hidden layers for BELM, and comes from inducing points for the kernel machine. Sums merge,
so a table may be of any size and lie anywhere.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ..kernels.covariance import Covariance, Part, States
from ..likelihoods.observations import Sites
from ..linalg.arrays import Array, Cached, Indices, blocks, gram, inverted, lower_times, matmul
from ..linalg.threads import threaded
from ..table.rows import Inputs
from .process import JITTER, Process, latents_by_factor

_CHUNK_ROWS = 2_048


@dataclass(frozen=True, eq=False)
class Indicators:
    """A feature for each of some groups of one factor, which carries that group's level."""

    part: Part
    """The factor's effect, with the share of the variance that the features stand for."""
    labels: Indices
    """In order."""

    def at(self, states: States) -> sparse.csr_array:
        labels = states[self.part][0][:, 0]
        columns = np.minimum(np.searchsorted(self.labels, labels), len(self.labels) - 1)
        rows = np.flatnonzero(self.labels[columns] == labels)
        values = np.full(len(rows), np.sqrt(self.part.share))
        return sparse.csr_array((values, (rows, columns[rows])), shape=(len(labels), len(self.labels)))


@dataclass(frozen=True, eq=False)
class Basis(Cached):
    """Features φ with φ(z)ᵀφ(z′) equal to a covariance, if that is linear, or else below it.

    In that case φ(z) = L⁻¹k(U, z), for inducing rows U whose covariance is LLᵀ (the Nyström method). With neither a
    covariance nor inducing rows it is empty. Any indicators of groups follow, and a last feature, which
    is 1, carries the level.
    """

    covariance: Covariance | None = None
    inducing: Array | None = None
    factor: Array | None = None
    groups: tuple[Indicators, ...] = ()

    @classmethod
    def through_points(cls, covariance: Covariance, candidates: Array, size: int, enough: float = 0.0) -> "Basis":
        """Take up to `size` candidate rows, each time the one that those already taken explain least.

        It stops early once no candidate has more than the variance `enough` unexplained.
        """
        states = covariance.states(Inputs(candidates))
        factor, pivots, rank, _ = lapack.dpstrf(covariance.matrix(states, states).T, lower=True, tol=max(enough, 1e-12))
        rank = min(max(rank, 1), size)
        return cls(covariance, candidates[pivots[:rank] - 1], np.asfortranarray(np.tril(factor[:rank, :rank])))

    @property
    def n_points(self) -> int:
        return 0 if self.inducing is None else len(self.inducing)

    def _inducing_states(self) -> States:
        assert self.covariance is not None and self.inducing is not None
        return self.covariance.states(Inputs(self.inducing))

    @cached_property
    def _inducing(self) -> tuple[States, Array]:
        return self._inducing_states(), inverted(np.array(self.factor, order="F"))[0]

    def unwhitened(self, states: States) -> Array:
        """The covariance's features, before L⁻¹."""
        if self.covariance is None:
            return np.empty((len(states), 0))
        if self.inducing is not None:
            return self.covariance.matrix(states, self._inducing[0])
        return self.covariance.features(states)

    def whiten(self, columns: Array, transposed: bool = False) -> Array:
        return columns if self.inducing is None else lower_times(self._inducing[1], columns, transposed)

    def indicators(self, states: States) -> sparse.csr_array:
        return sparse.hstack([each.at(states) for each in self.groups], format="csr")

    def features(self, states: States) -> Array:
        indicators = [self.indicators(states).toarray()] if self.groups else []
        return np.column_stack([self.whiten(self.unwhitened(states).T).T, *indicators, np.ones(len(states))])

    def times(self, states: States, weights: Array) -> Array:
        """`features` times some weights, with no triangular product for each row."""
        size = (unwhitened := self.unwhitened(states)).shape[1]
        total = matmul(unwhitened, self.whiten(weights[:size], transposed=True)) + weights[-1]
        return total + self.indicators(states) @ weights[size:-1] if self.groups else total

    @property
    def is_well_conditioned(self) -> bool:
        """Whether L⁻¹ is safe to apply to both sides of a sum."""
        return self.factor is None or self.factor[-1, -1] ** 2 > 1e-6 * len(self.factor)


@dataclass(frozen=True, eq=False)
class Sums:
    """Of some rows, where W holds their precisions, and Y their pseudo-targets less the prior mean."""

    count: int
    scatter: Array
    """ΦᵀWΦ for each factorisation, (g, k, k)."""
    cross: Array
    """ΦᵀWY, (k, L)."""
    squares: Array
    """The diagonal of YᵀWY, (L,)."""
    log_precisions: Array
    """Σ log W, (g,)."""

    @classmethod
    def of(cls, process: Process, basis: Basis, rows: Inputs, sites: Sites) -> "Sums":
        amplitudes = np.resize(process.amplitude, len(latents_by_factor(process, sites.variances)))
        precisions = 1.0 / (sites.variances + JITTER * amplitudes**2)
        total = cls._without_groups(
            process, replace(basis, groups=()) if basis.groups else basis, rows.Z, sites, precisions
        )
        return total._with_groups(process, basis, rows, sites, precisions) if basis.groups else total

    def _with_groups(self, process: Process, basis: Basis, rows: Inputs, sites: Sites, precisions: Array) -> "Sums":
        """With the sums of the indicators, which are many but sparse, ahead of the level's."""
        plain, size = replace(basis, groups=()), len(self.cross) - 1
        n_groups = sum(len(each.labels) for each in basis.groups)
        others, own = np.r_[:size, size + n_groups], slice(size, -1)
        scatter = np.zeros((len(self.scatter), size + n_groups + 1, size + n_groups + 1))
        cross = np.zeros((size + n_groups + 1, self.cross.shape[1]))
        scatter[:, others[:, None], others], cross[others] = self.scatter, self.cross
        for chunk in blocks(len(rows), 4 * _CHUNK_ROWS):
            states = process.covariance.states(rows[chunk])
            F, E = plain.features(states), basis.indicators(states)
            cross[own] += E.T @ ((sites.targets[chunk] - process.mean(rows.Z[chunk])) * precisions[chunk])
            for each, weights in zip(scatter, precisions[chunk].T, strict=True):
                weighted = E.T @ sparse.diags_array(weights)
                each[own, others] += weighted @ F
                pairs = (weighted @ E).tocoo()
                each[size + pairs.row, size + pairs.col] += pairs.data
        scatter[:, others, own] = scatter[:, own, others].swapaxes(1, 2)
        return replace(self, scatter=scatter, cross=cross)

    @classmethod
    def _without_groups(cls, process: Process, basis: Basis, Z: Array, sites: Sites, precisions: Array) -> "Sums":
        """Many rows are summed first and whitened once, which halves the work."""
        is_deferred = basis.factor is not None and len(Z) > 3 * len(basis.factor) and basis.is_well_conditioned

        def sums(rows: slice) -> Sums:
            states, own = process.covariance.shared.states(Inputs(Z[rows])), precisions[rows]
            F = (
                np.column_stack([basis.unwhitened(states), np.ones(len(own))])
                if is_deferred
                else basis.features(states)
            )
            Y = sites.targets[rows] - process.mean(Z[rows])
            cross, is_even = matmul(F.T, Y * own), not np.ptp(own, axis=0).any()
            scatter = (
                gram(F) * own[0, :, None, None]
                if is_even
                else np.array([gram(F * np.sqrt(each)[:, None]) for each in own.T])
            )
            return cls(len(Y), scatter, cross, (Y**2 * own).sum(axis=0), np.log(own).sum(axis=0))

        total = reduce(cls.merge, threaded(sums, blocks(len(Z), _CHUNK_ROWS)))
        if is_deferred:
            total.cross[:-1] = basis.whiten(total.cross[:-1])
            for scatter in total.scatter:
                scatter[:-1] = basis.whiten(scatter[:-1])
                scatter[:, :-1] = basis.whiten(scatter[:, :-1].T).T
        return total

    def merge(self, other: "Sums") -> "Sums":
        return Sums(*(own + vars(other)[name] for name, own in vars(self).items()))

    def recentred(self, origin: Array) -> tuple["Sums", Array]:
        """With the features about a new origin and the targets about their mean; and how far the centre moved."""
        totals = self.scatter[:, :, -1].T
        shift = self.cross[-1] / totals[-1]
        scatter, cross = self.scatter - self.scatter[:, :, -1:] * np.r_[origin, 0.0], self.cross - totals * shift
        scatter -= np.r_[origin, 0.0][:, None] * scatter[:, -1:]
        squares = self.squares - shift * self.cross[-1]
        return replace(self, scatter=scatter, cross=cross, squares=squares), shift

    def scaled(self, factors: Array) -> "Sums":
        """With every row's precision multiplied by one factor, or by one for each latent function."""
        scatter = self.scatter * factors[:, None, None]
        log_precisions = self.log_precisions + self.count * np.log(factors)
        return Sums(self.count, scatter, self.cross * factors, self.squares * factors, log_precisions)
