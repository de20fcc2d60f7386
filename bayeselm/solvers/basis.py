"""A posterior over the weights of a finite basis, from rows that each have their own precision.

The basis is the stacked hidden layers for BELM, and comes from inducing points for the kernel machine. Rows enter
only through sums, so a table may be of any size and lie anywhere.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ..data.rows import EncodedRows
from ..linalg.arrays import Array, Cached, blocks, gram, matmul, row_norms
from ..linalg.threads import threaded
from .covariance import Covariance
from .hyperparameters import output_groups
from .kernel_evidence import factorise
from .posterior import KernelPrior

_CHUNK_ROWS = 2_048


@dataclass(frozen=True, eq=False)
class Basis(Cached):
    """Features φ with φ(z)ᵀφ(z′) equal to a covariance, if all its parts are linear, or else close to it.

    In that case φ(z) = L⁻¹k(U, z), for inducing rows U whose covariance is LLᵀ (the Nyström method).
    """

    covariance: Covariance
    inducing: Array | None = None
    factor: Array | None = None

    @classmethod
    def through_points(cls, covariance: Covariance, candidates: Array, size: int, enough: float = 0.0) -> "Basis":
        """Take up to `size` candidate rows, each time the one that those already taken explain least.

        It stops early once no candidate has more than the variance `enough` unexplained.
        """
        states = covariance.states(candidates)
        factor, pivots, rank, _ = lapack.dpstrf(covariance.matrix(states, states).T, lower=True, tol=max(enough, 1e-12))
        rank = min(max(rank, 1), size)
        return cls(covariance, candidates[pivots[:rank] - 1], np.asfortranarray(np.tril(factor[:rank, :rank])))

    def first(self, size: int) -> "Basis":
        assert self.inducing is not None and self.factor is not None
        return Basis(self.covariance, self.inducing[:size], np.asfortranarray(self.factor[:size, :size]))

    @cached_property
    def _inducing_states(self) -> list[Array]:
        assert self.inducing is not None
        return self.covariance.states(self.inducing)

    def cross(self, states: list[Array]) -> Array:
        return self.covariance.matrix(states, self._inducing_states)

    def features(self, states: list[Array]) -> Array:
        if self.inducing is None:
            scaled = [H * np.sqrt(term.share) for term, H in zip(self.covariance.terms, states, strict=True)]
            return np.column_stack([*scaled, np.full(len(states[0]), np.sqrt(self.covariance.constant))])
        return solve_triangular(self.factor, self.cross(states).T, lower=True, overwrite_b=True, check_finite=False).T

    def __call__(self, Z: Array) -> Array:
        return self.features(self.covariance.states(Z))


@dataclass(frozen=True, eq=False)
class WeightedSums:
    """ΦᵀWΦ for each group of outputs, (g, u, u), and ΦᵀWY, (u, M), where W holds the rows' precisions."""

    scatter: Array
    cross: Array

    @classmethod
    def of(cls, features: Array, centred: Array, precisions: Array) -> "WeightedSums":
        scatter = np.array([gram(features * np.sqrt(column)[:, None]) for column in precisions.T])
        return cls(scatter, matmul(features.T, centred * precisions))

    def merge(self, other: "WeightedSums") -> "WeightedSums":
        return WeightedSums(self.scatter + other.scatter, self.cross + other.cross)


def weighted_sums(prior: KernelPrior, basis: Basis, Z: Array, Y: Array, variances: Array | None) -> WeightedSums:
    """Many rows are summed first and whitened once, which halves the work, if the factor is safe to apply twice."""
    precisions, factor = 1.0 / prior.ridges(variances, len(Z)), basis.factor
    is_deferred = factor is not None and len(Z) > 3 * len(factor) and factor[-1, -1] ** 2 > 1e-6 * len(factor)

    def sums(rows: slice) -> WeightedSums:
        states = basis.covariance.states(Z[rows])
        features = basis.cross(states) if is_deferred else basis.features(states)
        return WeightedSums.of(features, Y[rows] - prior.centre, precisions[rows])

    total = reduce(WeightedSums.merge, threaded(sums, blocks(len(Z), _CHUNK_ROWS)))
    if not is_deferred:
        return total
    whiten = partial(solve_triangular, factor, lower=True, check_finite=False)
    return WeightedSums(np.array([whiten(whiten(scatter).T) for scatter in total.scatter]), whiten(total.cross))


@dataclass(frozen=True, eq=False)
class BasisPosterior(Cached):
    """Standard normal weights, in units of the amplitude. What the basis misses joins the latent variance."""

    prior: KernelPrior
    basis: Basis
    sums: WeightedSums

    @classmethod
    def of(cls, prior: KernelPrior, basis: Basis, Z: Array, Y: Array, variances: Array) -> "BasisPosterior":
        return cls(prior, basis, weighted_sums(prior, basis, Z, Y, variances))

    def extended(self, Z: Array, Y: Array, variances: Array | None = None) -> "BasisPosterior":
        return replace(self, sums=self.sums.merge(weighted_sums(self.prior, self.basis, Z, Y, variances)))

    @cached_property
    def _factors(self) -> list[Array]:
        # The second term covers the rounding of the sums, which matters only where there is almost no noise.
        return [factorise(scatter.copy(), 1.0 + 1e-15 * scatter.trace()) for scatter in self.sums.scatter]

    @cached_property
    def weights(self) -> Array:
        pairs = zip(self._factors, output_groups(len(self._factors)), strict=True)
        return np.hstack(
            [lapack.dpotrs(factor, self.sums.cross[:, outputs], lower=True)[0] for factor, outputs in pairs]
        )

    def _whiten(self, features: Array, group: int) -> Array:
        return solve_triangular(self._factors[group], features.T, lower=True, check_finite=False).T

    def mean(self, Z: Array) -> Array:
        return matmul(self.basis(Z), self.weights) + self.prior.centre

    def mean_function(self) -> Callable[[Array], Array]:
        """`mean`, holding no square matrix of its own, so that one can be kept for each draw."""
        basis, weights, centre = self.basis, self.weights, self.prior.centre
        return lambda Z: matmul(basis(Z), weights) + centre

    def _moments(self, Z: Array) -> tuple[Array, Array, Array]:
        """The mean, the variance within the basis, and the variance beyond it, in units of the squared amplitude."""
        states = self.prior.covariance.states(Z)
        features = self.basis.features(states)
        within = np.column_stack([row_norms(self._whiten(features, g)) for g in range(len(self._factors))])
        missed = np.maximum(self.prior.covariance.diagonal(states) - row_norms(features), 0.0)
        return matmul(features, self.weights) + self.prior.centre, within, missed[:, None]

    def moments(self, Z: Array) -> tuple[Array, Array]:
        mean, within, missed = self._moments(Z)
        return mean, (within + missed) * self.prior.signal_variance + self.prior.group_variance

    def covariance(self, Z: Array, group: int) -> Array:
        prior, states = self.prior, self.prior.covariance.states(Z)
        features = self.basis.features(states)
        root = self._whiten(features, group % len(self._factors))
        covariance = matmul(root, root.T)
        if self.basis.inducing is not None:
            covariance += prior.covariance.matrix(states, states) - matmul(features, features.T)
        return covariance * prior.signal_variance[0] + prior.group_variance * np.eye(len(Z))

    def leave_one_out(self, rows: EncodedRows, variances: Array | None = None) -> tuple[Array, Array]:
        mean, within, missed = self._moments(rows.Z)
        freedom = np.maximum(1.0 - within / self.prior.ridges(variances, len(rows)), 1e-12)
        latent = (within / freedom + missed) * self.prior.signal_variance + self.prior.group_variance
        return rows.Y - (rows.Y - mean) / freedom, latent

    def draw_weights(self, rng: np.random.Generator) -> Array:
        """One exact draw, (u, M)."""
        standard = rng.normal(size=self.weights.shape) * np.sqrt(self.prior.signal_variance)
        pairs = zip(self._factors, output_groups(len(self._factors)), strict=True)
        spread = [solve_triangular(factor, standard[:, outputs], lower=True, trans=1) for factor, outputs in pairs]
        return self.weights + np.hstack(spread)
