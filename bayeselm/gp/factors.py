"""B = a²K + level²·11ᵀ + diag(V), factorised: as a square matrix, or through K's features if those are fewer."""

from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from ..linalg.arrays import Array, cholesky, gram, inverted, lower_times, matmul, row_norms
from .process import ROUNDING


class DenseFactor:
    """From the upper triangle of K. Cost O(n³)."""

    def __init__(self, K: Array, amplitude: float, level: float, variances: Array) -> None:
        B = K * amplitude**2
        if level:
            B += level**2
        # The last term covers the rounding of B itself, which matters only where there is almost no noise.
        self.inverse, self.log_determinant = inverted(cholesky(B, variances + ROUNDING * B.diagonal().max()))
        self.precisions = row_norms(self.inverse.T)
        """The diagonal of B⁻¹."""

    def whiten(self, columns: Array) -> Array:
        """W with WᵀW = columnsᵀB⁻¹columns."""
        return lower_times(self.inverse, columns)

    def solve(self, columns: Array) -> Array:
        return lower_times(self.inverse, self.whiten(columns), transposed=True)


class FeatureFactor:
    """From features F with K = FFᵀ, by Woodbury's identity. Cost O(nu²)."""

    def __init__(self, F: Array, amplitude: float, level: float, variances: Array) -> None:
        self.features, self.variances = np.column_stack([amplitude * F, np.full(len(F), level)]), variances[:, None]
        root, log_determinant = inverted(cholesky(gram(self.features / np.sqrt(self.variances)), 1.0))
        self.log_determinant = log_determinant + float(np.log(variances).sum())
        self.loadings = lower_times(root, (self.features / self.variances).T).T
        self.precisions = np.maximum(1.0 / variances - row_norms(self.loadings), 1e-14 / variances)

    def solve(self, columns: Array) -> Array:
        return columns / self.variances - matmul(self.loadings, matmul(self.loadings.T, columns))

    def whiten(self, columns: Array) -> Array:
        solved = self.solve(columns)
        return np.vstack([np.sqrt(self.variances) * solved, matmul(self.features.T, solved)])


Factor = DenseFactor | FeatureFactor


class Sensitivity:
    """G = Σ a²(ββᵀ − B⁻¹) over the latent functions: twice the evidence's derivative in K."""

    def __init__(self, factors: list, amplitudes: Array, beta: Array) -> None:
        self.factors, self.beta = factors, beta * amplitudes
        self.weights = amplitudes**2 * beta.shape[1] / len(factors)

    @cached_property
    def upper(self) -> Array:
        total = None
        for factor, weight in zip(self.factors, self.weights, strict=True):
            inverse = lapack.dlauum(factor.inverse, lower=True)[0]
            if len(self.factors) == 1:
                return blas.dsyrk(1.0, self.beta, beta=-weight, c=inverse, lower=True, overwrite_c=True).T
            total = weight * inverse if total is None else total + weight * inverse
        return blas.dsyrk(1.0, self.beta, beta=-1.0, c=total, lower=True, overwrite_c=True).T

    def times(self, columns: Array) -> Array:
        if isinstance(self.factors[0], DenseFactor):
            return blas.dsymm(1.0, self.upper.T, columns.T, side=True, lower=True).T
        solved = sum(weight * factor.solve(columns) for factor, weight in zip(self.factors, self.weights, strict=True))
        return matmul(self.beta, matmul(self.beta.T, columns)) - solved
