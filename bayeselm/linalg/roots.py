"""The inverse square root of a diagonal plus JᵀJ, without a square matrix as wide as J."""

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator

from .arrays import Array, gram, matmul


def principal_rows(J: Array, most: int | None = None) -> Array:
    """Orthogonal rows with the same JᵀJ, or the `most` that hold the greatest part of it."""
    is_wide = J.shape[1] > len(J)
    values, vectors = linalg.eigh(gram(J.T if is_wide else J), driver="evd", check_finite=False)
    kept = np.flatnonzero(values > 1e-14 * values[-1])[::-1][:most]
    return matmul(vectors[:, kept].T, J) if is_wide else (vectors[:, kept] * np.sqrt(values[kept])).T


def inverse_root(diagonal: Array, J: Array) -> LinearOperator:
    """R with RRᵀ = (diag + JᵀJ)⁻¹."""
    scales = diagonal[:, None] ** -0.5
    rows = principal_rows(J * scales.T)
    values = np.einsum("ij,ij->i", rows, rows)[:, None]
    factors = ((1.0 + values) ** -0.5 - 1.0) / values

    def shrunk(x: Array) -> Array:
        return x + matmul(rows.T, factors * matmul(rows, x))

    def times(x: Array) -> Array:
        return scales * shrunk(x.reshape(len(scales), -1))

    def transposed_times(x: Array) -> Array:
        return shrunk(scales * x.reshape(len(scales), -1))

    return LinearOperator((len(scales),) * 2, times, transposed_times, times, float, transposed_times)
