"""Stationary kernels of unit amplitude, as functions of q = (distance / length scale)².

Each returns the kernel's value and its slope dk/dq, since the two share an exponential.
"""

from collections.abc import Callable

import numpy as np

from ..linalg.arrays import Array, blocks, squared_distances

# Beyond this the kernel is zero for every purpose, and subnormal numbers would slow LAPACK many times over.
_LARGEST_EXPONENT = 80.0


def _decay(exponent: Array) -> Array:
    value = np.minimum(exponent, _LARGEST_EXPONENT)
    return np.exp(np.negative(value, out=value), out=value)


def _rbf(q: Array) -> tuple[Array, Array]:
    value = _decay(0.5 * q)
    return value, -0.5 * value


def _matern52(q: Array) -> tuple[Array, Array]:
    r = np.sqrt(5.0 * q)
    decay = _decay(r)
    r += 1.0
    r *= decay
    decay *= q
    decay *= 5.0 / 3.0
    decay += r
    r *= -5.0 / 6.0
    return decay, r


def _matern32(q: Array) -> tuple[Array, Array]:
    r = np.sqrt(3.0 * q)
    decay = _decay(r)
    r += 1.0
    r *= decay
    decay *= -1.5
    return r, decay


def _matern12(q: Array) -> tuple[Array, Array]:
    r = np.sqrt(q)
    value = _decay(r)
    # The slope is infinite at r = 0, but equal rows stay equal under every hyperparameter.
    r[r == 0.0] = np.inf
    r *= -2.0
    return value, np.divide(value, r, out=r)


KERNELS: dict[str, Callable[[Array], tuple[Array, Array]]] = {
    "rbf": _rbf,
    "matern52": _matern52,
    "matern32": _matern32,
    "matern12": _matern12,
}
"""From the smoothest to the roughest."""

PANEL_ROWS = 64
"""Rows of a kernel matrix built at a time, so that the temporaries stay in cache."""


def kernel_matrix(kernel: str, left: Array, right: Array) -> Array:
    """The kernel between (m, u) and (n, u) states, already divided by the length scale, as (m, n)."""
    matrix = np.empty((len(left), len(right)))
    for rows in blocks(len(left), 4 * PANEL_ROWS):
        distances = squared_distances(left[rows], right)
        for part in blocks(len(distances), PANEL_ROWS // 4):
            matrix[rows][part] = KERNELS[kernel](distances[part])[0]
    return matrix
