"""The exact posterior of a Gaussian process over hidden states."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ..data.rows import EncodedRows
from ..linalg.arrays import Array, Cached, Indices, matmul, row_norms
from .hyperparameters import Point, Spread, output_groups
from .kernel_evidence import factorise
from .posterior import KernelPrior, same_group, stacked


@dataclass(frozen=True, eq=False)
class ExactPosterior(Cached):
    """A Gaussian process conditioned on all of Z (n, d) and Y (n, M). O(n³) once, then O(n²) a variance."""

    prior: KernelPrior
    Z: Array
    Y: Array
    coefficients: Array
    """(n, M): β = (K + ridge)⁻¹(Y − centre), which is all that a mean needs."""
    variances: Array | None = None
    """(n, g): each row's own noise."""
    groups: Indices | None = None

    @classmethod
    def of(
        cls, prior: KernelPrior, Z: Array, Y: Array, variances: Array | None = None, groups: Indices | None = None
    ) -> "ExactPosterior":
        """Hyperparameters learned on other rows may leave too little noise for these. The prior then gets more."""
        posterior = cls(prior, Z, Y, np.empty_like(Y), variances, groups)
        used, factors = posterior._factorised()
        return (posterior if used is prior else replace(posterior, prior=used))._solved(factors)

    def at(self, point: Point, spread: Spread) -> "ExactPosterior":
        return self.of(self.prior.at(point, spread), self.Z, self.Y)

    def _solved(self, factors: list[Array]) -> "ExactPosterior":
        vars(self)["_factors"] = factors
        for factor, outputs in zip(factors, output_groups(len(factors)), strict=True):
            centred = self.Y[:, outputs] - self.prior.centre[outputs]
            self.coefficients[:, outputs] = lapack.dpotrs(factor, centred, lower=True)[0]
        return self

    @property
    def noise_variance(self) -> Array:
        return self.prior.noise_variance

    @cached_property
    def _states(self) -> list[Array]:
        return self.prior.covariance.states(self.Z)

    @cached_property
    def _factors(self) -> list[Array]:
        return self._factorised()[1]

    def _factorised(self) -> tuple[KernelPrior, list[Array]]:
        prior = self.prior
        while True:
            K, ridges = prior.covariance.matrix(self._states, self._states), prior.ridges(self.variances, len(self.Z))
            if self.groups is not None:
                K += same_group(self.groups) * (prior.group_variance / prior.signal_variance[0])
            try:
                last = ridges.shape[1] - 1
                return prior, [factorise(K if g == last else K.copy(), ridges[:, g]) for g in range(last + 1)]
            except np.linalg.LinAlgError:
                if not 0.0 < prior.ridge.min() < 1.0:
                    raise
                least = 100.0 * prior.ridge.min() * prior.signal_variance
                prior = replace(prior, noise_variance=np.maximum(prior.noise_variance, least))

    def _cross(self, states: list[Array]) -> Array:
        return self.prior.covariance.matrix(states, self._states)

    def _whiten(self, cross: Array, group: int) -> Array:
        return solve_triangular(self._factors[group], cross.T, lower=True, check_finite=False).T

    def mean(self, Z: Array) -> Array:
        covariance = self.prior.covariance
        return covariance.times(covariance.states(Z), self._states, self.coefficients) + self.prior.centre

    def mean_function(self) -> Callable[[Array], Array]:
        """`mean`, holding no square matrix of its own, so that one can be kept for each draw."""
        bare = replace(self)
        return lambda Z: replace(bare).mean(Z)

    def moments(self, Z: Array) -> tuple[Array, Array]:
        prior, states = self.prior, self.prior.covariance.states(Z)
        cross = self._cross(states)
        explained = np.column_stack([row_norms(self._whiten(cross, g)) for g in range(len(self._factors))])
        latent = np.maximum(prior.covariance.diagonal(states)[:, None] - explained, 1e-16) * prior.signal_variance
        return matmul(cross, self.coefficients) + prior.centre, latent + prior.group_variance

    def covariance(self, Z: Array, group: int) -> Array:
        prior, states = self.prior, self.prior.covariance.states(Z)
        whitened = self._whiten(self._cross(states), group % len(self._factors))
        unexplained = prior.covariance.matrix(states, states) - matmul(whitened, whitened.T)
        signal = prior.signal_variance[group % len(prior.signal_variance)]
        return unexplained * signal + prior.group_variance * np.eye(len(Z))

    @cached_property
    def _precisions(self) -> Array:
        """The diagonal of B⁻¹, (n, g)."""
        diagonals = []
        for factor in self._factors:
            inverse = lapack.dtrtri(factor, lower=True)[0]
            diagonals.append([np.einsum("i,i->", inverse[i:, i], inverse[i:, i]) for i in range(len(inverse))])
        return np.transpose(diagonals)

    def leave_one_out(self, rows: EncodedRows, variances: Array | None = None) -> tuple[Array, Array]:
        """Row i has mean yᵢ − βᵢ/(B⁻¹)ᵢᵢ and variance a²/(B⁻¹)ᵢᵢ, where B = K + ridge."""
        precisions, prior = self._precisions[rows.positions], self.prior
        latent = np.maximum(1.0 / precisions - prior.ridges(variances, len(rows)), 0.0) * prior.signal_variance
        return rows.Y - self.coefficients[rows.positions] / precisions, latent

    def extended(self, Z: Array, Y: Array, variances: Array | None = None) -> "ExactPosterior":
        """The posterior given k more rows, by bordering the Cholesky factors. Cost O(n²k). Each is a new group."""
        prior, states = self.prior, self.prior.covariance.states(Z)
        n, cross, corner = len(self.Z), self._cross(states), prior.covariance.matrix(states, states)
        ridges = prior.ridges(variances, len(Z)) + prior.group_variance / prior.signal_variance
        factors = []
        for g, old in enumerate(self._factors):
            border = self._whiten(cross, g)
            factor = np.zeros((n + len(Z), n + len(Z)), order="F")
            factor[:n, :n], factor[n:, :n] = old, border
            factor[n:, n:] = factorise(corner - matmul(border, border.T), ridges[:, g])
            factors.append(factor)
        targets = np.vstack([self.Y, Y])
        groups = None if self.groups is None else np.r_[self.groups, -1 - n - np.arange(len(Z))]
        grown = ExactPosterior(
            prior, np.vstack([self.Z, Z]), targets, np.empty_like(targets), stacked(self.variances, variances), groups
        )
        vars(grown)["_states"] = [np.vstack(pair) for pair in zip(self._states, states, strict=True)]
        return grown._solved(factors)
