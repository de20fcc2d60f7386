"""Kernels of a date, in days: a level and a trend that drift, and the cycles of the calendar."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.special import i0e

from ..hidden.linear import RawUnits
from ..hidden.units import Units
from ..linalg.arrays import Array, Math, Tensor
from ..priors import Parameter
from .base import Fixed
from .stationary import LARGEST_EXPONENT

_USUAL_SIZE, _SIZE_WIDTH = 0.22, 1.5
"""The prior of each one's deviation: its mode, as a share of the function's, and its width on a logarithmic scale."""
_FIRST_MONDAY, _A_MOMENT = 4.0, 1e-6


class OfTime(Fixed):
    def embed(self, x: Tensor, *args: Tensor, **values: Tensor) -> list[Tensor]:
        return [x]

    def deviation(self, spread: Array) -> Parameter:
        return Parameter.log_normal(_USUAL_SIZE * spread, _SIZE_WIDTH)

    def between(self, left: Tensor, right: Tensor, math: Math = np) -> Tensor:
        return self.of_days(left[..., 0], right[..., 0], math)

    def of_days(self, s: Tensor, t: Tensor, math: Math) -> Tensor:
        raise NotImplementedError

    def places(self, states: Array) -> Array:
        """What repeats has no local detail."""
        return np.zeros_like(states)


@dataclass(frozen=True, repr=False)
class Walk(OfTime):
    """A random walk, which is zero at the `middle` and has a variance of one at a distance of `reach`."""

    middle: float
    reach: float

    def __repr__(self) -> str:
        return f"{self.name}()"

    def variogram(self, distance: Tensor, math: Math) -> Tensor:
        """The variance of its change over some distance, up to a factor."""
        return distance

    def of_days(self, s: Tensor, t: Tensor, math: Math) -> Tensor:
        from_middle = self.variogram(abs(s - self.middle), math) + self.variogram(abs(t - self.middle), math)
        return (from_middle - self.variogram(abs(s - t), math)) / (2.0 * self.variogram(self.reach, np))

    def places(self, states: Array) -> Array:
        return (states - self.middle) / self.reach


@dataclass(frozen=True, repr=False)
class DampedTrend(Walk):
    """A walk whose slope lasts for about `memory` days: an integrated Ornstein-Uhlenbeck process."""

    memory: float

    def variogram(self, distance: Tensor, math: Math) -> Tensor:
        return distance / self.memory + math.expm1(-distance / self.memory)


@dataclass(frozen=True, repr=False)
class Spell(OfTime):
    """A departure that fades within about `memory` days."""

    memory: float

    def __repr__(self) -> str:
        return "Spell()"

    def of_days(self, s: Tensor, t: Tensor, math: Math) -> Tensor:
        return math.exp(-math.minimum(abs(s - t) / self.memory, LARGEST_EXPONENT))


@dataclass(frozen=True, repr=False)
class Cycle(OfTime):
    """A shape that repeats, and averages zero. The greater its `sharpness`, the finer its detail."""

    period: float
    sharpness: float

    def __repr__(self) -> str:
        return f"Cycle({self.period:.0f}, sharpness={self.sharpness:g})"

    def of_days(self, s: Tensor, t: Tensor, math: Math) -> Tensor:
        first, second, mean = (2.0 * np.pi / self.period) * s, (2.0 * np.pi / self.period) * t, i0e(self.sharpness)
        cosine = math.cos(first) * math.cos(second) + math.sin(first) * math.sin(second)
        return (math.exp(self.sharpness * (cosine - 1.0)) - mean) / (1.0 - mean)


@dataclass(frozen=True, repr=False)
class SameKindOfDay(OfTime):
    """1 between dates on the same day of the week, or else between two weekdays and between two days of a weekend."""

    by_weekend: bool

    def __repr__(self) -> str:
        return "Group('weekend')" if self.by_weekend else "Group('weekday')"

    def of_days(self, s: Tensor, t: Tensor, math: Math) -> Tensor:
        days = (math.floor(each - _FIRST_MONDAY + _A_MOMENT) % 7.0 for each in (s, t))
        first, second = (math.floor(day / 5.0) if self.by_weekend else day for day in days)
        return math.maximum(1.0 - abs(first - second), 0.0)


@dataclass(frozen=True, eq=False)
class KernelUnits(Units):
    """Features of a date whose inner product is nearly a kernel's, for a linear readout (the Nyström method)."""

    days: RawUnits
    kernel: OfTime
    knots: Array
    whitener: Array

    label = "date"
    takes_relevance = False

    @classmethod
    def of(cls, days: RawUnits, kernel: OfTime, knots: Array) -> "KernelUnits":
        values, vectors = linalg.eigh(kernel.matrix(knots[:, None], knots[:, None]))
        kept = values > 1e-6 * values[-1]
        return cls(days, kernel, knots[:, None], vectors[:, kept] / np.sqrt(values[kept]))

    @property
    def size(self) -> int:
        return self.whitener.shape[1]

    def states(self, Z: Array, scales: Array) -> Array:
        return self.symbolic_states(Z, scales, np)

    def symbolic_states(self, Z: Tensor, scales: Tensor, math: Math) -> Tensor:
        return self.kernel.between(self.days.values(Z, math)[:, None], self.knots[None], math) @ self.whitener
