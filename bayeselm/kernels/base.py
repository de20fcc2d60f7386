"""What every kernel offers."""

from typing import Any, ClassVar

import numpy as np

from ..components import Component
from ..errors import InputError
from ..linalg.arrays import Array, blocks, matmul, row_norms, squared_distances

PANEL_ROWS = 64
"""Rows of a kernel matrix built at a time, so that the temporaries stay in cache."""


class Kernel(Component):
    """The correlation between two rows, as a function of the distance between their hidden states.

    A subclass states `correlation`. The length scale and the amplitude are learned for it.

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

    is_linear: ClassVar[bool] = False
    has_length_scale: ClassVar[bool] = True

    def correlation(self, q: Any) -> Any:
        """The correlation at a squared distance. It must be 1 at 0, and positive definite in any dimension.

        Written with arithmetic, `np.exp` and `np.sqrt`, it also serves in a native PyMC graph.

        Parameters
        ----------
        q : array
            (distance / length scale)², for each pair of rows.

        Returns
        -------
        array
            In the shape of q.
        """
        raise InputError(f"{type(self).__name__} must define correlation(self, q), of the squared distance q.")

    def with_slope(self, q: Array) -> tuple[Array, Array]:
        """The correlation and its derivative in q. A closed form may replace this difference, and is quicker.

        Parameters
        ----------
        q : ndarray
            (distance / length scale)², for each pair of rows.

        Returns
        -------
        value, slope : ndarray
            New arrays in the shape of q.
        """
        step = 1e-4 * q
        rise = self.correlation(q + step) - self.correlation(q - step)
        return self.correlation(q), np.divide(rise, 2.0 * step, out=np.zeros_like(q), where=q > 0.0)

    def matrix(self, left: Array, right: Array) -> Array:
        """Between (m, u) and (n, u) states, already divided by the length scale, as (m, n)."""
        matrix = np.empty((len(left), len(right)))
        for rows in blocks(len(left), 4 * PANEL_ROWS):
            distances = squared_distances(left[rows], right)
            for part in blocks(len(distances), PANEL_ROWS // 4):
                matrix[rows][part] = self.with_slope(distances[part])[0]
        return matrix

    def diagonal(self, states: Array) -> Array:
        return np.ones(len(states))


class Linear(Kernel):
    """The inner product of the states: Bayesian linear regression on the hidden units."""

    name = "linear"
    is_linear = True
    has_length_scale = False

    def matrix(self, left: Array, right: Array) -> Array:
        return matmul(left, right.T)

    def diagonal(self, states: Array) -> Array:
        return row_norms(states)
