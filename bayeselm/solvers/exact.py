"""The exact posterior of a Gaussian process over hidden states."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ..data.rows import EncodedRows
from ..kernels.stationary import kernel_matrix
from ..linalg.arrays import Array, Cached, matmul, row_norms
from .hyperparameters import Point, Spread, output_groups
from .kernel_evidence import factorise
from .posterior import KernelPrior


@dataclass(frozen=True, eq=False)
class ExactPosterior(Cached):
    """A Gaussian process conditioned on all of Z (n, d) and Y (n, M). O(n³) once, then O(n²) a variance."""

    prior: KernelPrior
    Z: Array
    Y: Array
    coefficients: Array
    """(n, M): β = (K + ridge·I)⁻¹(Y − centre), which is all that a mean needs."""

    @classmethod
    def of(cls, prior: KernelPrior, Z: Array, Y: Array) -> "ExactPosterior":
        return cls(prior, Z, Y, np.empty_like(Y))._solved()

    def at(self, point: Point, spread: Spread) -> "ExactPosterior":
        return self.of(self.prior.at(point, spread), self.Z, self.Y)

    def _solved(self) -> "ExactPosterior":
        for factor, outputs in zip(self._factors, output_groups(len(self._factors)), strict=True):
            centred = self.Y[:, outputs] - self.prior.centre[outputs]
            self.coefficients[:, outputs] = lapack.dpotrs(factor, centred, lower=True)[0]
        return self

    @property
    def noise_variance(self) -> Array:
        return self.prior.noise_variance

    @cached_property
    def _states(self) -> Array:
        return self.prior.states(self.Z)

    @cached_property
    def _factors(self) -> list[Array]:
        return [self._factor(ridge) for ridge in self.prior.ridge]

    def _factor(self, ridge: float) -> Array:
        """Hyperparameters learned on other rows may leave too little noise for these: then it is raised."""
        while True:
            try:
                return factorise(kernel_matrix(self.prior.kernel, self._states, self._states), ridge)
            except np.linalg.LinAlgError:
                if not 0.0 < ridge < 1.0:
                    raise
                ridge *= 100.0

    def _cross(self, Z: Array) -> Array:
        return kernel_matrix(self.prior.kernel, self.prior.states(Z), self._states)

    def _whiten(self, cross: Array, group: int) -> Array:
        return solve_triangular(self._factors[group], cross.T, lower=True, check_finite=False).T

    def mean(self, Z: Array) -> Array:
        return matmul(self._cross(Z), self.coefficients) + self.prior.centre

    def mean_function(self) -> Callable[[Array], Array]:
        bare = replace(self)
        return lambda Z: replace(bare).mean(Z)

    def moments(self, Z: Array) -> tuple[Array, Array]:
        cross = self._cross(Z)
        explained = np.column_stack([row_norms(self._whiten(cross, g)) for g in range(len(self._factors))])
        latent = np.maximum(1.0 - explained, 1e-16) * self.prior.signal_variance
        return matmul(cross, self.coefficients) + self.prior.centre, latent

    def covariance(self, Z: Array, group: int) -> Array:
        states, whitened = self.prior.states(Z), self._whiten(self._cross(Z), group)
        unexplained = kernel_matrix(self.prior.kernel, states, states) - matmul(whitened, whitened.T)
        return unexplained * self.prior.signal_variance[group]

    @cached_property
    def _precisions(self) -> Array:
        """The diagonal of B⁻¹, (n, g)."""
        diagonals = []
        for factor in self._factors:
            inverse = lapack.dtrtri(factor, lower=True)[0]
            diagonals.append([np.einsum("i,i->", inverse[i:, i], inverse[i:, i]) for i in range(len(inverse))])
        return np.transpose(diagonals)

    def leave_one_out(self, rows: EncodedRows) -> tuple[Array, Array]:
        """Row i has mean yᵢ − βᵢ/(B⁻¹)ᵢᵢ and variance a²/(B⁻¹)ᵢᵢ, where B = K + ridge·I."""
        precisions = self._precisions[rows.positions]
        latent = np.maximum(self.prior.signal_variance / precisions - self.noise_variance, 0.0)
        return rows.Y - self.coefficients[rows.positions] / precisions, latent

    def extended(self, Z: Array, Y: Array) -> "ExactPosterior":
        """The posterior given k more rows, by bordering the Cholesky factors. Cost O(n²k)."""
        states, cross = self.prior.states(Z), self._cross(Z)
        n, corner = len(self.Z), kernel_matrix(self.prior.kernel, states, states)
        factors = []
        for g, old in enumerate(self._factors):
            border = self._whiten(cross, g)
            factor = np.zeros((n + len(Z), n + len(Z)), order="F")
            factor[:n, :n], factor[n:, :n] = old, border
            factor[n:, n:] = factorise(corner - matmul(border, border.T), self.prior.ridge[g])
            factors.append(factor)
        targets = np.vstack([self.Y, Y])
        grown = replace(self, Z=np.vstack([self.Z, Z]), Y=targets, coefficients=np.empty_like(targets))
        vars(grown).update(_factors=factors, _states=np.vstack([self._states, states]))
        return grown._solved()
