"""A sum of kernels in PyMC's own variables, as a whitened Gaussian process."""

from collections.abc import Sequence
from typing import Any

from ..kernels.base import called
from ..solvers.covariance import Term
from .backend import pm, pt

_JITTER = 1e-8
"""Times the largest prior variance."""


def matrix(terms: Sequence[Term], left: Any, right: Any) -> Any:
    """The covariance between two sets of encoded rows, at unit amplitude."""
    total = 0.0
    for term in terms:
        first, second = term.states(left, pt), term.states(right, pt)
        block = first @ second.T
        if not term.kernel.is_linear:
            squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2.0 * block
            # Equal rows are set apart from the formula, whose square roots have no gradient at zero.
            apart = squares > 1e-12
            block = pt.switch(apart, called(term.kernel.correlation, pt.switch(apart, squares, 1.0), term.values), 1.0)
        total += term.share * block
    return total


def diagonal(terms: Sequence[Term], rows: Any) -> Any:
    return sum(
        term.share * ((term.states(rows, pt) ** 2).sum(axis=1) if term.kernel.is_linear else pt.ones(rows.shape[0]))
        for term in terms
    )


def whitened(name: str, known: Any, cross: Any, own: Any, dims: tuple[str, ...]) -> tuple[Any, Any]:
    """A Gaussian process at some rows, given its whitened values at the anchors; and the variance that these leave.

    `known` is the anchors' covariance, `cross` theirs with the rows, and `own` the rows' variance. At the anchors
    themselves nothing is left, and the process is the Cholesky factor times those values.
    """
    jitter = _JITTER * pt.diagonal(known).max()
    factor = pt.linalg.cholesky(known + jitter * pt.eye(known.shape[0]))
    loadings = pt.linalg.solve_triangular(factor, cross, lower=True, b_ndim=2)
    return loadings.T @ pm.Normal(name, dims=dims), pt.maximum(own - (loadings**2).sum(axis=0), jitter)
