"""The built-in kernels of distance. Each computes its value and its slope together, as they share an exponential."""

from collections.abc import Sequence
from numbers import Real

import numpy as np

from ..errors import InputError
from ..linalg.arrays import Array, Tensor
from ..priors import Parameter
from .base import Kernel

# Beyond this the kernel is zero for every purpose, and subnormal numbers would slow LAPACK many times over.
LARGEST_EXPONENT = 80.0
_PERIOD_WIDTH, _MOST_FREQUENCIES = 0.3, 2_000


def _decay(exponent: Array) -> Array:
    value = np.minimum(exponent, LARGEST_EXPONENT)
    return np.exp(np.negative(value, out=value), out=value)


class Stationary(Kernel):
    """Known to be positive definite. A class that states a correlation is checked, unless it repeats this `check`."""

    def check(self, states: Array, values: dict[str, Tensor]) -> None:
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
    check = Stationary.check

    def correlation(self, q: Tensor) -> Tensor:
        return np.exp(-0.5 * q)

    def with_slope(self, q: Array, **values: Tensor) -> tuple[Array, Array]:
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
    check = Stationary.check

    def correlation(self, q: Tensor) -> Tensor:
        return (1.0 + np.sqrt(5.0 * q) + 5.0 * q / 3.0) * np.exp(-np.sqrt(5.0 * q))

    def with_slope(self, q: Array, **values: Tensor) -> tuple[Array, Array]:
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
    check = Stationary.check

    def correlation(self, q: Tensor) -> Tensor:
        return (1.0 + np.sqrt(3.0 * q)) * np.exp(-np.sqrt(3.0 * q))

    def with_slope(self, q: Array, **values: Tensor) -> tuple[Array, Array]:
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
    check = Stationary.check

    def correlation(self, q: Tensor) -> Tensor:
        return np.exp(-np.sqrt(q))

    def with_slope(self, q: Array, **values: Tensor) -> tuple[Array, Array]:
        r = np.sqrt(q)
        value = _decay(r)
        # The slope is infinite at r = 0, but equal rows stay equal under every hyperparameter.
        r[r == 0.0] = np.inf
        r *= -2.0
        return value, np.divide(value, r, out=r)


KERNELS: dict[str, Kernel] = {kernel.name: kernel for kernel in (RBF(), Matern52(), Matern32(), Matern12())}
"""From the smoothest to the roughest."""


class Periodic(RBF):
    """Any smooth shape that repeats: exp(−2 sin²(π·distance / period) / length scale²).

    Parameters
    ----------
    period : float, default=1.0
        In the columns' own units, or in days for a date. It is a start: the period is learned, within about a factor
        of two of this.
    columns : sequence of str or int, optional
        The numeric columns of X that it acts on, by name or position. By default, all.

    Examples
    --------
    >>> import bayeselm as be, pandas as pd
    >>> X = pd.DataFrame({"day": np.arange(60.0)})
    >>> y = np.sin(2 * np.pi * X["day"] / 7) + np.random.default_rng(0).normal(0.0, 0.1, 60)
    >>> model = be.KernelMachineRegressor(kernel=Periodic(6.0, columns=["day"]), random_state=0).fit(X, y)
    >>> round(model.hyperparameters_["period"], 1)
    7.0
    """

    name = "periodic"
    length_scale_starts = ()
    period: float

    def __init__(self, period: float = 1.0, columns: Sequence[str | int] | None = None) -> None:
        if not isinstance(period, Real) or not 0.0 < period < np.inf:
            raise InputError(f"period must be a positive number; got {period!r}.")
        self.period = period
        super().__init__(columns)

    def parameters(self) -> dict[str, Parameter]:
        return {"period": Parameter.log_normal(self.period, _PERIOD_WIDTH)}

    def embed(self, x: Tensor, period: Tensor) -> list[Tensor]:
        return [np.cos(2.0 * np.pi * x / period), np.sin(2.0 * np.pi * x / period)]

    def starts(self, x: Array, residuals: Array) -> list[dict[str, float]]:
        """The peak of the periodogram, since the evidence has an optimum for each cycle that the rows span."""
        count = int(np.clip(10.0 * np.ptp(x) / self.period, 20, _MOST_FREQUENCIES))
        frequencies = np.linspace(0.55, 1.8, count) / self.period
        power = sum(np.abs(np.exp(2j * np.pi * np.outer(frequencies, column)) @ residuals) ** 2 for column in x.T)
        return [{"period": float(1.0 / frequencies[np.argmax(power)])}]
