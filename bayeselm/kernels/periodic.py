"""A kernel for cycles, such as the days of the week."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..errors import InputError
from ..linalg.arrays import Array
from ..priors import Parameter
from .stationary import RBF

_PERIOD_WIDTH, _MOST_FREQUENCIES = 0.3, 2_000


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

    def embed(self, x: Any, period: Any) -> list[Any]:
        return [np.cos(2.0 * np.pi * x / period), np.sin(2.0 * np.pi * x / period)]

    def starts(self, x: Array, residuals: Array) -> list[dict[str, float]]:
        """The peak of the periodogram, since the evidence has an optimum for each cycle that the rows span."""
        count = int(np.clip(10.0 * np.ptp(x) / self.period, 20, _MOST_FREQUENCIES))
        frequencies = np.linspace(0.55, 1.8, count) / self.period
        power = sum(np.abs(np.exp(2j * np.pi * np.outer(frequencies, column)) @ residuals) ** 2 for column in x.T)
        return [{"period": float(1.0 / frequencies[np.argmax(power)])}]


class Season(Periodic):
    """A cycle of the calendar, whose period is known."""

    def parameters(self) -> dict[str, Parameter]:
        return {}

    def embed(self, x: Any) -> list[Any]:  # type: ignore[override]
        return super().embed(x, self.period)

    def starts(self, x: Array, residuals: Array) -> list[dict[str, float]]:
        return []
