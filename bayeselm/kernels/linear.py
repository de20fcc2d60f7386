"""The kernels of a linear mixed model: a line, and an effect for each group."""

from functools import reduce

import numpy as np

from ..errors import InputError
from ..linalg.arrays import Array, Math, Tensor, matmul, row_norms
from ..priors import Parameter, Prior
from .base import Fixed, Kernel

_SAME_LABEL = 1e-13
"""Another machine may encode one number a few bits apart."""
_LABEL_FREQUENCIES = 1e3 * np.sqrt([2.0, 3.0, 5.0, 7.0])


class Linear(Kernel):
    """The inner product of the states: Bayesian linear regression on the hidden units.

    Parameters
    ----------
    columns : sequence of str or int, optional
        The columns of X that it acts on, by name or position. By default, all.

    Examples
    --------
    >>> Linear(columns=["dose"])
    Linear(columns=['dose'])
    """

    name = "linear"
    is_linear = True
    length_scale_starts = ()

    def scale_parameters(self, distance: float, is_main: bool) -> dict[str, Parameter]:
        return {}

    def matrix(self, left: Array, right: Array, values: dict[str, Tensor] | None = None) -> Array:
        return matmul(left, right.T)

    def matrices(self, states: Array, values: dict[str, Tensor]) -> Array:
        return states @ states.transpose(0, 2, 1)

    def symbolic_matrix(self, left: Tensor, right: Tensor, values: dict[str, Tensor], math: Math) -> Tensor:
        return left @ right.T

    def check(self, states: Array, values: dict[str, Tensor]) -> None:
        pass

    def diagonal(self, states: Array) -> Array:
        return row_norms(states)


class Group(Fixed):
    """1 between two rows with the same label, and otherwise 0.

    Added to a kernel, it gives each group an effect, whose deviation is learned. Times a kernel, it gives each group
    a function of its own. A label that training did not have is a new group.

    Parameters
    ----------
    column : str or int, optional
        The column of X that holds the labels, by name or position. Other kernels then read that column only if it
        holds numbers and they name it. By default, the labels are the `groups` that `fit` is given.

    Examples
    --------
    >>> Group("rat") + Group("rat") * Linear(columns=["week"])
    Group('rat') + Group('rat') * Linear(columns=['week'])
    """

    name = "group"

    def __init__(self, column: str | int | None = None) -> None:
        if not isinstance(column, str | int | np.integer | None):
            raise InputError(f"Group takes one column; got {column!r}. For two, multiply or add two of them.")
        self.column = column

    def __repr__(self) -> str:
        return "Group()" if self.column is None else f"Group({self.column!r})"

    def deviation(self, spread: Array) -> Parameter:
        return Parameter(0.5 * spread, Prior("Gamma", alpha=2.0, beta=2.0 / spread))

    def between(self, left: Tensor, right: Tensor, math: Math = np) -> Tensor:
        if math is not np:
            return math.cast(math.all(abs(left - right) < _SAME_LABEL, axis=-1), "float64")
        by_column = (abs(left[..., j] - right[..., j]) < _SAME_LABEL for j in range(left.shape[-1]))
        return reduce(np.logical_and, by_column).astype(float)

    def places(self, states: Array) -> Array:
        """Each label at a point of its own, a few length scales from most others."""
        return 2.0 * np.cos(np.outer(states @ np.arange(1.0, states.shape[1] + 1.0), _LABEL_FREQUENCIES))
