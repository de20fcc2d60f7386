"""What a table's dates add to a kernel: a level, a trend and seasons, which drift, and which each series varies."""

import operator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ..hidden.linear import JointLabel, RawUnits
from ..hidden.units import HiddenMap, Units
from ..kernels.base import Kernel
from ..kernels.covariance import Covariance
from ..kernels.leaves import GivenGroups, Leaf
from ..kernels.linear import Group, Linear
from ..kernels.time import Cycle, DampedTrend, KernelUnits, OfTime, SameKindOfDay, Spell, Walk
from ..linalg.arrays import Mask
from ..table.clock import CYCLES, Clock, cycles_in
from ..training import Training

_SMOOTH, _SHARP = 1.0, 16.0
"""A cycle's sharpness: about one swing, and about a month of a year or an hour of a day."""
_SPELL, _TREND = 0.4, 3.0
"""Their memories, in years; or in thirds of the dates' span, if those are shorter."""
_N_KNOTS = 48


def date_parts(training: Training, clock: Clock | None, is_free: Mask, is_linear: bool) -> list[Covariance]:
    """Every date has its cycles, and the clock has drift too. `is_free` marks the encoded inputs with no direction."""
    encoder, parts = training.encoder, []
    for k, start in enumerate(encoder.date_starts[is_free[encoder.date_starts]]):
        date = _Date(training, RawUnits.of(encoder, np.array([start])), f"_{k}" if k else "")
        own = clock if clock is not None and encoder.starts[clock.column] == start else None
        parts += date.as_features(own) if is_linear else date.as_kernels(own)
    return parts


@dataclass(frozen=True, eq=False)
class _Date:
    training: Training
    days: RawUnits
    suffix: str
    """Tells its parts from another date's."""

    @property
    def cycles(self) -> dict[str, float]:
        return cycles_in(self.days.values(self.training.sample.Z))

    def _part(self, name: str, kernel: Kernel, units: Units | None = None) -> Covariance:
        return Covariance.of(
            Leaf(name + self.suffix, kernel, HiddenMap(units or self.days, self.training.encoder.owners))
        )

    def as_kernels(self, clock: Clock | None) -> list[Covariance]:
        seasons = [
            self._part(name, Cycle(period, sharpness))
            for cycle, period in self.cycles.items()
            for name, sharpness in ((cycle, _SMOOTH), (f"sharp_{cycle}", _SHARP))
        ]
        by_day = []
        if {"week", "day"} <= self.cycles.keys():
            weekend, weekday = self._part("weekend", SameKindOfDay(True)), self._part("weekday", SameKindOfDay(False))
            by_day = [seasons[-1] * weekend, seasons[-1] * weekday, weekend]
        if clock is None:
            return seasons + by_day
        level, trend, spell = (self._part(name, kernel) for name, kernel in _drifts(clock).items())
        shared = [level, trend, spell, *seasons, *by_day, *(each * level for each in seasons)]
        if (series := self._series(clock)) is None:
            return shared
        return shared + [each * series for each in (level, trend, spell, *seasons, *by_day[:1])]

    def _series(self, clock: Clock) -> Covariance | None:
        """1 between two rows of one series."""
        encoder, factors = self.training.encoder, []
        if clock.keys:
            labels = JointLabel(np.flatnonzero(np.isin(encoder.owners, clock.keys)))
            name = " and ".join(encoder.used[j].name for j in clock.keys)
            factors.append(self._part("series", Group(name), labels))
        if clock.by_groups:
            factors.append(Covariance.of(GivenGroups.beside(encoder.owners, "own")))
        return reduce(operator.mul, factors) if factors else None

    def as_features(self, clock: Clock | None) -> list[Covariance]:
        """For a linear readout. The seasons stay as they are, and a series drifts for one more span of its dates."""
        grid, found = np.arange(_N_KNOTS) / _N_KNOTS, []
        for cycle, period in self.cycles.items():
            found.append((cycle, KernelUnits.of(self.days, Cycle(period, _SHARP), period * grid)))
        if clock is not None and clock.is_series:
            knots, drifts = clock.first + 2.0 * clock.span * grid, _drifts(clock)
            found += [(name, KernelUnits.of(self.days, drifts[name], knots)) for name in ("level", "trend")]
        return [self._part(name, Linear(), units) for name, units in found]


def _drifts(clock: Clock) -> dict[str, OfTime]:
    middle, reach, unit = clock.first + clock.span / 2.0, clock.span / 2.0, min(CYCLES["year"], clock.span / 3.0)
    return {
        "level": Walk(middle, reach),
        "trend": DampedTrend(middle, reach, _TREND * unit),
        "spell": Spell(_SPELL * unit),
    }
