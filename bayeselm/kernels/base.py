"""What every kernel offers, and the sums and products of kernels."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from inspect import signature
from typing import Any, ClassVar, TypeVar

import numpy as np

from ..components import Component
from ..errors import InputError
from ..linalg.arrays import Array, Math, Tensor, blocks, row_norms, squared_distances
from ..priors import Parameter

T = TypeVar("T")

_MAIN_REACH, _OTHER_REACH = 3.0, 1.5
"""The length scales' prior medians, in typical distances between two rows."""


def called(method: Callable[..., Any], argument: Any, values: dict[str, Tensor]) -> Any:
    """A kernel's method, given those of the kernel's parameters that it names."""
    if not values:
        return method(argument)
    named = signature(method).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in named.values())
    return method(argument, **{name: value for name, value in values.items() if takes_all or name in named})


class Kernel(Component):
    """The correlation between two rows, as a function of the distance between their hidden states.

    A subclass states `correlation`. The length scale and the amplitude are learned for it, as are any `parameters`
    of its own. `correlation` and `embed` each receive those that they name. Kernels add and multiply, with `+`
    and `*`.

    Parameters
    ----------
    columns : sequence of str or int, optional
        The columns of X that it acts on, by name or position. By default, all.

    Attributes
    ----------
    name : str
        What `kernel_` shows. By default, the name of the class.

    Examples
    --------
    >>> import bayeselm as be
    >>> class Cauchy(be.kernels.Kernel):
    ...     def correlation(self, q):
    ...         return 1.0 / (1.0 + q)
    >>> X = np.linspace(0.0, 6.0, 40)[:, None]
    >>> be.KernelMachineRegressor(kernel=Cauchy(), random_state=0).fit(X, np.sin(X[:, 0])).kernel_
    'Cauchy'
    """

    _derived_from: ClassVar = {
        "correlation": (
            "with_slope",
            "matrix",
            "matrices",
            "symbolic_matrix",
            "diagonal",
            "check",
            "scale_parameters",
            "is_linear",
        ),
        "embed": ("starts",),
    }
    is_linear: ClassVar[bool] = False
    is_fixed: ClassVar[bool] = False
    length_scale_starts: ClassVar[tuple[float, ...]] = (1 / 4, 1 / 16, 1 / 64, 1 / 256)
    """Other starts, as multiples of the first, since a search from smooth functions takes fast variation for noise."""
    columns: Sequence[str | int] | None = None

    def __init__(self, columns: Sequence[str | int] | None = None) -> None:
        if columns is not None:
            self.columns = columns

    def __add__(self, other: "Kernel") -> "Kernel":
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: "Kernel") -> "Kernel":
        return Product(self, other) if isinstance(other, Kernel) else NotImplemented

    @property
    def leaves(self) -> list["Kernel"]:
        """The kernels that it is made of, from left to right."""
        return [self]

    def combined(self, values: Iterator[T]) -> T:
        """The same sums and products, of one value in place of each leaf."""
        return next(values)

    def parameters(self) -> dict[str, Parameter]:
        """Each of its own parameters' start and prior.

        Returns
        -------
        dict of Parameter
            Single numbers, by name. By default there are none.
        """
        return {}

    def embed(self, x: Tensor, *args: Tensor, **values: Tensor) -> Sequence[Tensor]:
        """Features of its `columns`, between which distances are then measured.

        A kernel that defines this reads the columns themselves, in their own units, and not a hidden layer.

        Parameters
        ----------
        x : array of shape (rows, columns)
            The columns' values. Dates are counted in days.
        **values : float
            The kernel's parameters.

        Returns
        -------
        list of arrays
            Each of shape (rows, any number).
        """
        return [x]

    @property
    def reads_columns(self) -> bool:
        return type(self).embed is not Kernel.embed

    def scale_parameters(self, distance: float, is_main: bool) -> dict[str, Parameter]:
        """Given the typical distance between two rows' states."""
        return {"length_scale": Parameter.log_normal((_MAIN_REACH if is_main else _OTHER_REACH) * distance / np.e, 1.0)}

    def starts(self, x: Array, residuals: Array) -> list[dict[str, float]]:
        """Other values to try for its own parameters, given its states before `embed`, and what a fit left over."""
        return []

    def correlation(self, q: Tensor, *args: Tensor, **values: Tensor) -> Tensor:
        """The correlation at a squared distance. It must be 1 at 0, and positive definite in any dimension.

        Written with arithmetic, `np.exp` and `np.sqrt`, it also serves in a native PyMC graph.

        Parameters
        ----------
        q : array
            (distance / length scale)², for each pair of rows.
        **values : float
            The kernel's parameters.

        Returns
        -------
        array
            In the shape of q.
        """
        raise InputError(f"{type(self).__name__} must define correlation(self, q), of the squared distance q.")

    def with_slope(self, q: Array, **values: Tensor) -> tuple[Array, Array]:
        """The correlation and its derivative in q. A closed form may replace this difference, and is quicker.

        Parameters
        ----------
        q : ndarray
            (distance / length scale)², for each pair of rows.
        **values : float
            The kernel's parameters.

        Returns
        -------
        value, slope : ndarray
            New arrays in the shape of q.
        """
        step = 1e-4 * q
        low, value, high = (called(self.correlation, q + side * step, values) for side in (-1.0, 0.0, 1.0))
        return value, np.divide(high - low, 2.0 * step, out=np.zeros_like(q), where=q > 0.0)

    def value(self, q: Array, values: dict[str, Tensor]) -> Array:
        """`correlation`, by the closed form of `with_slope` if it has one."""
        if type(self).with_slope is Kernel.with_slope:
            return called(self.correlation, q, values)
        return called(self.with_slope, q, values)[0]

    def matrix(self, left: Array, right: Array, values: dict[str, Tensor] | None = None) -> Array:
        """Between (m, u) and (n, u) states, already divided by the length scale, as (m, n)."""
        matrix = squared_distances(left, right)
        for rows in blocks(len(left), max(32_768 // max(len(right), 1), 1)):
            matrix[rows] = self.value(matrix[rows], values or {})
        return matrix

    def matrices(self, states: Array, values: dict[str, Tensor]) -> Array:
        """`matrix` within each of many small sets of states (m, k, u), as (m, k, k)."""
        offsets = states - states[:, :1]
        reach = row_norms(offsets)
        q = reach[:, :, None] + reach[:, None, :] - 2.0 * (offsets @ offsets.transpose(0, 2, 1))
        q[q < 1e-13 * np.maximum(reach[:, :, None], reach[:, None, :])] = 0.0
        return self.value(q, values)

    def symbolic_matrix(self, left: Tensor, right: Tensor, values: dict[str, Tensor], math: Math) -> Tensor:
        """`matrix` on tensors."""
        q = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2.0 * left @ right.T
        # Equal rows are set apart from the formula, whose square roots have no gradient at zero.
        are_apart = q > 1e-12
        return math.switch(are_apart, called(self.correlation, math.switch(are_apart, q, 1.0), values), 1.0)

    def places(self, states: Array) -> Array:
        """Points that lie close together where the rows are alike."""
        return states

    def check(self, states: Array, values: dict[str, Tensor]) -> None:
        """Refuse a correlation that is no covariance of these states, which are divided by their typical distance."""
        for stretch in (0.1, 0.3, 1.0, 3.0):
            matrix = self.matrix(states / stretch, states / stretch, values)
            if not np.isfinite(matrix).all() or np.abs(matrix.diagonal() - 1.0).max() > 1e-6:
                raise InputError(f"The correlation of the kernel {self.name} must be finite, and 1 at q = 0.")
            if (least := np.linalg.eigvalsh(matrix)[0]) < -1e-6 * len(matrix):
                raise InputError(
                    f"The kernel {self.name} is not positive definite: on these rows its matrix has an eigenvalue of "
                    f"{least:.2g}. Use a correlation that holds in any dimension, or give it features with embed."
                )

    def diagonal(self, states: Array) -> Array:
        return np.ones(len(states))


class Fixed(Kernel):
    """A covariance with nothing to learn but its size, which is a deviation of its own in the units of f."""

    is_fixed = True
    length_scale_starts = ()

    def deviation(self, spread: Array) -> Parameter:
        """Given the rough size of the whole function."""
        raise NotImplementedError

    def between(self, left: Tensor, right: Tensor, math: Math = np) -> Tensor:
        """Of states that lie along the last axis, and broadcast along the others."""
        raise NotImplementedError

    def scale_parameters(self, distance: float, is_main: bool) -> dict[str, Parameter]:
        return {}

    def matrix(self, left: Array, right: Array, values: dict[str, Tensor] | None = None) -> Array:
        return self.between(left[:, None], right)

    def matrices(self, states: Array, values: dict[str, Tensor]) -> Array:
        return self.between(states[:, :, None], states[:, None])

    def symbolic_matrix(self, left: Tensor, right: Tensor, values: dict[str, Tensor], math: Math) -> Tensor:
        return self.between(left[:, None], right[None], math)

    def diagonal(self, states: Array) -> Array:
        return self.between(states, states)

    def check(self, states: Array, values: dict[str, Tensor]) -> None:
        pass


class Combination(Kernel):
    operation: ClassVar[Callable[[Any, Any], Any]]

    def __init__(self, *kernels: Kernel) -> None:
        self.kernels = kernels

    @property
    def leaves(self) -> list[Kernel]:
        return [leaf for each in self.kernels for leaf in each.leaves]

    def combined(self, values: Iterator[T]) -> T:
        return reduce(type(self).operation, [each.combined(values) for each in self.kernels])


class Sum(Combination):
    """Independent functions that add up. Each has a learned share of the variance."""

    operation = operator.add

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.kernels))


class Product(Combination):
    """Two rows are alike only as far as every factor finds them so."""

    operation = operator.mul

    def __repr__(self) -> str:
        return " * ".join(f"({each!r})" if isinstance(each, Sum) else repr(each) for each in self.kernels)
