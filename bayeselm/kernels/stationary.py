"""The built-in kernels of distance. Each computes its value and its slope together, as they share an exponential."""

from typing import Any

import numpy as np

from ..linalg.arrays import Array
from .base import Kernel

# Beyond this the kernel is zero for every purpose, and subnormal numbers would slow LAPACK many times over.
_LARGEST_EXPONENT = 80.0


def _decay(exponent: Array) -> Array:
    value = np.minimum(exponent, _LARGEST_EXPONENT)
    return np.exp(np.negative(value, out=value), out=value)


class Stationary(Kernel):
    """A kernel that is known to be positive definite."""

    def value(self, q: Array, values: dict[str, Any]) -> Array:
        return self.with_slope(q)[0]

    def check(self, states: Array, values: dict[str, Any]) -> None:
        pass


class RBF(Stationary):
    """The squared exponential, for functions that are smooth throughout.

    Parameters
    ----------
    columns : sequence of str or int, optional
        The columns of X that it acts on, by name or position. By default, all.

    Examples
    --------
    >>> RBF(columns=["east", "north"])
    RBF(columns=['east', 'north'])
    """

    name = "rbf"

    def correlation(self, q: Any) -> Any:
        return np.exp(-0.5 * q)

    def with_slope(self, q: Array, **values: Any) -> tuple[Array, Array]:
        value = _decay(0.5 * q)
        return value, -0.5 * value


class Matern52(Stationary):
    """Matérn 5/2, for functions with two derivatives.

    Parameters
    ----------
    columns : sequence of str or int, optional
        The columns of X that it acts on, by name or position. By default, all.

    Examples
    --------
    >>> Matern52(columns=["east", "north"])
    Matern52(columns=['east', 'north'])
    """

    name = "matern52"

    def correlation(self, q: Any) -> Any:
        return (1.0 + np.sqrt(5.0 * q) + 5.0 * q / 3.0) * np.exp(-np.sqrt(5.0 * q))

    def with_slope(self, q: Array, **values: Any) -> tuple[Array, Array]:
        r = np.sqrt(5.0 * q)
        decay = _decay(r)
        r += 1.0
        r *= decay
        decay *= q
        decay *= 5.0 / 3.0
        decay += r
        r *= -5.0 / 6.0
        return decay, r


class Matern32(Stationary):
    """Matérn 3/2, for functions with one derivative.

    Parameters
    ----------
    columns : sequence of str or int, optional
        The columns of X that it acts on, by name or position. By default, all.

    Examples
    --------
    >>> Matern32(columns=["east", "north"])
    Matern32(columns=['east', 'north'])
    """

    name = "matern32"

    def correlation(self, q: Any) -> Any:
        return (1.0 + np.sqrt(3.0 * q)) * np.exp(-np.sqrt(3.0 * q))

    def with_slope(self, q: Array, **values: Any) -> tuple[Array, Array]:
        r = np.sqrt(3.0 * q)
        decay = _decay(r)
        r += 1.0
        r *= decay
        decay *= -1.5
        return r, decay


class Matern12(Stationary):
    """The exponential, for functions that are continuous but rough.

    Parameters
    ----------
    columns : sequence of str or int, optional
        The columns of X that it acts on, by name or position. By default, all.

    Examples
    --------
    >>> Matern12(columns=["east", "north"])
    Matern12(columns=['east', 'north'])
    """

    name = "matern12"

    def correlation(self, q: Any) -> Any:
        return np.exp(-np.sqrt(q))

    def with_slope(self, q: Array, **values: Any) -> tuple[Array, Array]:
        r = np.sqrt(q)
        value = _decay(r)
        # The slope is infinite at r = 0, but equal rows stay equal under every hyperparameter.
        r[r == 0.0] = np.inf
        r *= -2.0
        return value, np.divide(value, r, out=r)


KERNELS: dict[str, Kernel] = {kernel.name: kernel for kernel in (RBF(), Matern52(), Matern32(), Matern12())}
"""From the smoothest to the roughest."""
