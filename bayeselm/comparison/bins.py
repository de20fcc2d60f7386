"""The range of values that each recorded outcome stands for.

A count model gives an outcome a probability and a Gaussian gives it a density, and the two cannot be ranked. Both
give a probability to a range, its *bin*, so every model is scored on that.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..linalg.arrays import Array
from ..table.censoring import range_beyond

_MOST_DECIMALS, _N_THRESHOLDS = 6, 25
_MOST_STEPS = 1e7
_FEWEST_IN_PILE, _LEAST_SHARE_IN_PILE = 5, 0.02
_LEAST_EXACT_MASS = 1e-11
"""Below this, the difference of two cumulative probabilities is mostly rounding."""


class Distribution(Protocol):
    """What scoring needs of a regressor's predictions."""

    @property
    def mean(self) -> Array: ...

    def cdf(self, y: Array) -> Array: ...

    def logpdf(self, y: Array) -> Array: ...

    def interval(self, prob: float) -> tuple[Array, Array]: ...


@dataclass(frozen=True, eq=False)
class Bins:
    """Each array has an entry for each output."""

    step: Array
    """What the outcomes are rounded to, or 0."""
    floor: Array
    """The least value if outcomes pile up on it, or minus infinity. Its bin holds everything below it too."""
    ceiling: Array
    above_floor: Array
    """Where the floor's bin ends: halfway to the next value."""
    below_ceiling: Array
    thresholds: Array | None = None
    """Of a censored outcome: the values at which its survival curve is predicted."""

    @classmethod
    def of(cls, Y: Array, censored: Array | None = None) -> "Bins":
        step, floor, ceiling, above_floor, below_ceiling = np.array([_describe(column) for column in Y.T]).T
        if censored is None:
            return cls(step, floor, ceiling, above_floor, below_ceiling)
        # Bounds pile up at a limit of detection or at the end of a study, but the true values go on.
        if (censored < 0).any() or censored[Y[:, 0] == floor].any():
            floor = np.array([-np.inf])
        if (censored > 0).any() or censored[Y[:, 0] == ceiling].any():
            ceiling = np.array([np.inf])
        thresholds = np.unique(np.quantile(Y, np.linspace(0.0, 0.98, _N_THRESHOLDS), method="nearest"))
        return cls(step, floor, ceiling, above_floor, below_ceiling, thresholds)

    @property
    def have_width(self) -> bool:
        """Whether any outcome stands for more than itself."""
        return bool(self.step.any() or np.isfinite([self.floor, self.ceiling]).any())

    def score(self, distribution: Distribution, Y: Array, censored: Array | None = None) -> tuple[Array, Array, Array]:
        """Each bin's log probability per unit of y, and the cumulative probabilities at its two ends.

        A bin of no width gets the density. A bound, or a pile among unrounded values, gets its plain probability.
        """
        log_density, lower, upper = self._score_as_exact(distribution, Y)
        if censored is None:
            return log_density, lower, upper
        is_bound = censored[:, None] != 0
        start, end = range_beyond(lambda y: distribution.cdf(y).reshape(Y.shape), Y, censored[:, None], self.step)
        log_density = np.where(is_bound, np.log(np.fmax(end - start, 1e-300)), log_density)
        return log_density, np.where(is_bound, start, lower), np.where(is_bound, end, upper)

    def _score_as_exact(self, distribution: Distribution, Y: Array) -> tuple[Array, Array, Array]:
        on_floor, on_ceiling = self.floor >= Y, self.ceiling <= Y
        density = distribution.logpdf(Y).reshape(Y.shape)
        has_width = (self.step > 0.0) | on_floor | on_ceiling
        upper = distribution.cdf(np.where(on_floor, self._floor_edge, Y + self.step / 2)).reshape(Y.shape)
        if not has_width.any():
            return density, upper, upper
        lower = distribution.cdf(np.where(on_ceiling, self._ceiling_edge, Y - self.step / 2)).reshape(Y.shape)
        lower, upper = np.where(on_floor, 0.0, lower), np.where(on_ceiling, 1.0, upper)
        mass, unit = np.maximum(upper - lower, 0.0), np.where(self.step > 0.0, self.step, 1.0)
        by_mass = np.log(np.maximum(mass, _LEAST_EXACT_MASS) / unit)
        in_tail = np.minimum(density, by_mass)
        return np.where(has_width, np.where(mass > _LEAST_EXACT_MASS, by_mass, in_tail), density), lower, upper

    @property
    def _floor_edge(self) -> Array:
        return np.where(self.step > 0.0, self.floor + self.step / 2, self.above_floor)

    @property
    def _ceiling_edge(self) -> Array:
        return np.where(self.step > 0.0, self.ceiling - self.step / 2, self.below_ceiling)


def just_below(y: Array) -> Array:
    """Where a cumulative probability leaves out that of y itself, as a count's must."""
    return np.nextafter(y, -np.inf)


def _describe(y: Array) -> tuple[float, float, float, float, float]:
    values, counts = np.unique(y, return_counts=True)
    if len(values) < 2:
        return 0.0, -np.inf, np.inf, -np.inf, np.inf
    is_pile = counts >= max(_FEWEST_IN_PILE, _LEAST_SHARE_IN_PILE * len(y))
    floor, ceiling = values[0] if is_pile[0] else -np.inf, values[-1] if is_pile[-1] else np.inf
    return _step(values), floor, ceiling, values[:2].mean(), values[-2:].mean()


def _step(values: Array) -> float:
    """The widest step of which every gap between the sorted, distinct values is a multiple."""
    offsets = values - values[0]
    for unit in (np.diff(values).min(), *10.0 ** -np.arange(_MOST_DECIMALS + 1)):
        multiples = offsets / unit
        whole = np.round(multiples)
        if multiples[-1] <= _MOST_STEPS and np.abs(multiples - whole).max() < 1e-4 and np.diff(whole).all():
            return float(unit * np.gcd.reduce(whole.astype(np.int64)))
    return 0.0
