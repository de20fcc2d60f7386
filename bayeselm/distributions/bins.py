"""The range of values that each recorded outcome stands for.

A count model gives an outcome a probability and a Gaussian gives it a density, and the two cannot be ranked. Both
give a probability to a range, its *bin*, so every model is scored on that.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..linalg.arrays import Array
from ..table.rows import EncodedRows
from ..table.support import most_strays
from .forecast import AnyForecast
from .survivors import share_ended

_MOST_DECIMALS, _N_THRESHOLDS = 6, 25
_MOST_STEPS = 1e7
_FEWEST_IN_PILE, _LEAST_SHARE_IN_PILE = 5, 0.02
_LEAST_EXACT_MASS = 1e-11
"""Below this, the difference of two cumulative probabilities is mostly rounding."""


IMPOSSIBLE = float(np.log(1e-300))
"""The least log score of a row, so that an outcome that a model ruled out leaves its total finite."""


class Predictions(Protocol):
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

    @classmethod
    def of_rows(cls, rows: EncodedRows) -> "Bins":
        return cls.of(rows.Y, None if rows.censored is None or not rows.censored.any() else rows.censored[:, 0])

    @property
    def piles(self) -> list[float]:
        return [*self.floor, *self.ceiling]

    @property
    def have_width(self) -> bool:
        """Whether any outcome stands for more than itself."""
        return bool(self.step.any() or np.isfinite([self.floor, self.ceiling]).any())

    def score(self, predictions: Predictions, Y: Array, censored: Array | None = None) -> tuple[Array, Array, Array]:
        """Each bin's log probability per unit of y, and the cumulative probabilities at its two ends.

        A bin of no width gets the density. A bound, or a pile among unrounded values, gets its plain probability.
        """
        density = predictions.logpdf(Y).reshape(Y.shape)
        sides = None if censored is None else censored[:, None]
        return self._score(density, lambda y: predictions.cdf(y).reshape(Y.shape), Y, sides)

    def log_scores(self, forecast: AnyForecast, rows: EncodedRows) -> Array:
        """Those log probabilities under each of a forecast's components, (S, m, M)."""
        density = forecast.log_densities(rows.Y)
        if self.have_width or rows.censored is not None:
            density = self._score(density, forecast.cdfs, rows.Y, rows.censored)[0]
        if rows.entry is not None:
            density = density - np.log1p(-share_ended(forecast, rows.entry, self.step))
        return np.fmax(density, IMPOSSIBLE)

    def _score(
        self, density: Array, cdf: Callable[[Array], Array], Y: Array, sides: Array | None
    ) -> tuple[Array, Array, Array]:
        on_floor, on_ceiling = self.floor >= Y, self.ceiling <= Y
        has_width = (self.step > 0.0) | on_floor | on_ceiling
        lower = upper = cdf(np.where(on_floor, self._floor_edge, Y + self.step / 2))
        if has_width.any():
            lower = cdf(np.where(on_ceiling, self._ceiling_edge, Y - self.step / 2))
            lower, upper = np.where(on_floor, 0.0, lower), np.where(on_ceiling, 1.0, upper)
            mass, unit = np.maximum(upper - lower, 0.0), np.where(self.step > 0.0, self.step, 1.0)
            by_mass = np.log(np.maximum(mass, _LEAST_EXACT_MASS) / unit)
            in_tail = np.minimum(density, by_mass)
            density = np.where(has_width, np.where(mass > _LEAST_EXACT_MASS, by_mass, in_tail), density)
        if sides is None:
            return density, lower, upper
        # A bound lies outside the range of its true value, with all that is rounded to it.
        edge = cdf(np.where(sides > 0, Y + self.step / 2, just_below(Y - self.step / 2)))
        lower = np.select([sides > 0, sides < 0], [edge, 0.0], lower)
        upper = np.select([sides > 0, sides < 0], [1.0, edge], upper)
        return np.where(sides == 0, density, np.log(np.fmax(upper - lower, 1e-300))), lower, upper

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
    is_pile[0] |= (
        values[0] == 0.0 and counts[0] > 1
    )  # Models of amounts give zeros a probability, however few they are.
    floor, ceiling = values[0] if is_pile[0] else -np.inf, values[-1] if is_pile[-1] else np.inf
    # A model of counts passes over a few fractions, so they must not narrow the bins in which it is scored.
    is_whole = values % 1.0 == 0.0
    are_counts = counts[~is_whole].sum() <= most_strays(len(y)) and is_whole.sum() > 1
    return _step(values[is_whole] if are_counts else values), floor, ceiling, values[:2].mean(), values[-2:].mean()


def _step(values: Array) -> float:
    """The widest step of which every gap between the sorted, distinct values is a multiple."""
    offsets = values - values[0]
    for unit in (np.diff(values).min(), *10.0 ** -np.arange(_MOST_DECIMALS + 1)):
        multiples = offsets / unit
        whole = np.round(multiples)
        if multiples[-1] <= _MOST_STEPS and np.abs(multiples - whole).max() < 1e-4 and np.diff(whole).all():
            return float(unit * np.gcd.reduce(whole.astype(np.int64)))
    return 0.0
