"""Array types and the few dense operations that everything else is built from."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack

from .threads import in_block_thread

Array = NDArray[np.float64]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Tensor = Any
"""A PyTensor variable or, where a formula serves both libraries, an array. Predicting must not import PyTensor."""
Math = ModuleType
"""NumPy, or `pytensor.tensor` for tensors."""

LOG_TWO_PI = float(np.log(2.0 * np.pi))


class Cached:
    """An object whose private attributes are caches: rebuilt on demand, and left out of pickles and copies."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def primed(self, **caches: Any) -> Self:
        """Hand a new object the caches that it would otherwise build again."""
        for name, value in caches.items():
            object.__setattr__(self, name, value)
        return self


def blocks(total: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` that cover `range(total)`."""
    for start in range(0, total, size):
        yield slice(start, min(start + size, total))


def require_indices(indices: Indices, size: int) -> None:
    """For arrays from a file. NumPy would take a negative index from the end."""
    if indices.dtype.kind not in "iu" or not ((indices >= 0) & (indices < size)).all():
        raise ValueError("An index is out of range.")


def matmul(left: Array, right: Array) -> Array:
    """`left @ right` on SciPy's BLAS, with no copy of a contiguous or transposed operand.

    NumPy and SciPy each ship a BLAS whose idle threads spin. Alternating between the two in a loop leaves
    each fighting the other for cores, so loops that call LAPACK multiply here. Only NumPy's lets other threads run.
    """
    if left.size == 0 or right.size == 0 or in_block_thread():
        return left @ right
    first, flip_first = (right.T, False) if right.flags.c_contiguous else (right, True)
    second, flip_second = (left.T, False) if left.flags.c_contiguous else (left, True)
    return blas.dgemm(1.0, first, second, trans_a=flip_first, trans_b=flip_second).T


def gram(rows: Array) -> Array:
    """`rows.T @ rows` for (n, p) rows, in n·p² operations: half those of a general product."""
    if not rows.size or in_block_thread():
        return rows.T @ rows
    upper = blas.dsyrk(1.0, rows, trans=True) if rows.flags.f_contiguous else blas.dsyrk(1.0, rows.T)
    whole = upper + upper.T
    np.fill_diagonal(whole, upper.diagonal())
    return whole


def cholesky(matrix: Array, ridge: float | Array = 0.0) -> Array:
    """The lower factor of `matrix` + diag(ridge), in place, from the upper triangle of a C array."""
    matrix.flat[:: len(matrix) + 1] += ridge
    factor, failed = lapack.dpotrf(matrix.T, lower=True, clean=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    return factor


def inverted(factor: Array) -> tuple[Array, float]:
    """A lower Cholesky factor's inverse, in place, and the log determinant of its matrix."""
    log_determinant = 2.0 * float(np.log(factor.diagonal()).sum())
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0], log_determinant


def lower_times(triangle: Array, columns: Array, transposed: bool = False) -> Array:
    """A lower triangle, or its transpose, times (n, k) columns, in half the operations of a general product."""
    if not columns.size or in_block_thread():
        return (triangle.T if transposed else triangle) @ columns
    if columns.flags.f_contiguous:
        return blas.dtrmm(1.0, triangle, columns, lower=True, trans_a=transposed)
    return blas.dtrmm(1.0, triangle, columns.T, side=True, lower=True, trans_a=not transposed).T


def row_norms(rows: Array) -> Array:
    """The squared length of each row."""
    return np.einsum("...i,...i->...", rows, rows)


def squared_distances(left: Array, right: Array) -> Array:
    """Squared Euclidean distances between (m, p) and (n, p) rows, as (m, n). Cost O(mnp)."""
    left_norms = row_norms(left)[:, None]
    distances = matmul(-2.0 * left, right.T)
    distances += left_norms
    distances += row_norms(right)
    # Rounding leaves equal rows about 1e-16 apart, which a square root would blow up to 1e-8.
    distances[distances < 1e-13 * left_norms] = 0.0
    return distances


def priorities(positions: Indices) -> NDArray[np.uint64]:
    """A fixed pseudo-random rank for each row number (the SplitMix64 mixing function)."""
    mixed = positions.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def subset(positions: Indices, size: int) -> Indices:
    """Indices, in order, of a random-like subset of the given row numbers.

    Smaller subsets lie within larger ones, and a subset of subsets is the subset of the whole, so the same
    rows are chosen however a table is cut into chunks.
    """
    if len(positions) <= size:
        return np.arange(len(positions))
    return np.sort(np.argpartition(priorities(positions), size)[:size])
