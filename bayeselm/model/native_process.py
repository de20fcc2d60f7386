"""A sum of kernels in PyMC's own variables, as a whitened Gaussian process."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..kernels.base import Kernel
from ..linalg.arrays import Array
from .backend import pm, pt

_JITTER = 1e-8
"""Times the largest prior variance."""


class SymbolicTerm(NamedTuple):
    states: Callable[[Any], Any]
    """From encoded rows to their centred hidden states, divided by the length scale."""
    kernel: Kernel
    variance: Any


def correlation(kernel: Kernel, squares: Any) -> Any:
    # Equal rows are set apart from the formula, whose square roots have no gradient at zero.
    apart = squares > 1e-12
    return pt.switch(apart, kernel.correlation(pt.switch(apart, squares, 1.0)), 1.0)


def _matrix(kernel: Kernel, left: Any, right: Any) -> Any:
    products = left @ right.T
    if kernel.is_linear:
        return products
    return correlation(kernel, (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2.0 * products)


def process(
    terms: Sequence[SymbolicTerm], constant: Any, anchors: Array, inputs: Any, dims: tuple[str, ...]
) -> tuple[Any, Any]:
    """A Gaussian process at `inputs`, given its whitened values at the `anchors`; and the variance that these leave.

    At the anchors themselves nothing is left, and the first is the Cholesky factor times those values.
    """
    known, cross, own = constant, constant, constant
    for states, kernel, variance in terms:
        A, H = states(pt.as_tensor(anchors)), states(inputs)
        known += variance * _matrix(kernel, A, A)
        cross += variance * _matrix(kernel, A, H)
        own += variance * ((H**2).sum(axis=1) if kernel.is_linear else 1.0)
    jitter = _JITTER * pt.diagonal(known).max()
    factor = pt.linalg.cholesky(known + jitter * np.eye(len(anchors)))
    whitened = pt.linalg.solve_triangular(factor, cross, lower=True, b_ndim=2)
    left = pt.maximum(own - (whitened**2).sum(axis=0), jitter)
    return whitened.T @ pm.Normal("f_whitened", dims=dims), left
