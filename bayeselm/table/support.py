"""The values that a numeric target can take: its floor, its ceiling, and the step that it is rounded to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..linalg.arrays import Array
from .rows import EncodedRows

_FEWEST_IN_A_PILE = 5
_LEAST_PILE_SHARE = 0.02
_MOST_RATINGS = 11
_ROWS_A_STRAY, _FEWEST_ROWS_FOR_A_STRAY = 100, 20
_SLACK = 1e-3
"""In steps: enough for a target that was stored in single precision."""


def robust_deviation(values: Array, origin: float = 0.0) -> float:
    """A standard deviation that a few wild values cannot inflate. Never zero, nor lost beside `origin`."""
    low, high = np.quantile(values, [0.05, 0.95])
    reach = 2.0 * (high - low) or np.inf
    deviation, size = float(np.clip(values, low - reach, high + reach).std()), float(np.abs(values).mean()) + origin
    return deviation if deviation > 1e-13 * size else 1e-6 * (size or 1.0)


def target_spread(variances: Array, means: Array, are_classes: bool) -> Array:
    """Each output's deviation, or one for all the contrasts of some classes. Never zero."""
    if are_classes:
        variances, means = variances.mean(keepdims=True), np.abs(means).max(keepdims=True)
    deviation, size = np.sqrt(variances), np.where(means == 0.0, 1.0, np.abs(means))
    return np.where(deviation > 1e-13 * np.abs(means), deviation, 1e-6 * size)


def most_strays(n_rows: int) -> int:
    """How many rows may break a rule that the others keep, such as being whole numbers."""
    return max(n_rows // _ROWS_A_STRAY, int(n_rows >= _FEWEST_ROWS_FOR_A_STRAY))


def step_of(y: Array) -> float:
    """The step that y was rounded to, if that is coarse enough to tie most rows with a neighbour; else 0."""
    distinct = np.unique(y)
    if len(distinct) < 3 or len(distinct) > y.size / 2:
        return 0.0
    gaps = np.diff(distinct)
    step = float(gaps.min())
    steps = gaps / step
    return step if np.abs(steps - steps.round()).max() < _SLACK and (steps < 1.5).mean() >= 0.5 else 0.0


def floor_of(y: Array) -> float:
    """The least value, if rows are piled on it; else minus infinity."""
    distinct, counts = np.unique(y, return_counts=True)
    if counts[0] < max(_FEWEST_IN_A_PILE, _LEAST_PILE_SHARE * y.size):
        return -np.inf
    if len(distinct) <= _MOST_RATINGS and step_of(y):
        # On a short scale the counts fall so slowly towards an end that one more value should have had several rows.
        is_pile = counts[0] ** 2 / counts[1] >= _FEWEST_IN_A_PILE
    else:
        is_pile = len(distinct) == 2 or (len(distinct) > 5 and counts[0] >= 3 * counts[1:6].mean())
    return float(distinct[0]) if is_pile else -np.inf


def ceiling_of(y: Array) -> float:
    return -floor_of(-y)


@dataclass(frozen=True)
class Support:
    """What a target keeps to. It is described once, and every member and every prediction shares it."""

    floor: float = -np.inf
    ceiling: float = np.inf
    """Each is a value at which the target piles up, or else zero if it always has one sign."""
    step: float = 0.0
    """What it is rounded to, if that ties many rows."""
    origin: float = 0.0
    """One of the values that it is rounded to."""

    @classmethod
    def of(cls, rows: EncodedRows) -> "Support":
        if not np.ptp(y := rows.with_bounds_once().Y):
            return cls()
        floor = max(floor_of(y), 0.0 if y.min() >= 0.0 else -np.inf)
        ceiling = min(ceiling_of(y), 0.0 if y.max() <= 0.0 else np.inf)
        if rows.censored is not None:
            # Where many rows are censored at one limit, the true values go on beyond it, but may keep their sign.
            floor = floor if (rows.Y[rows.censored < 0] > floor).all() else -np.inf
            ceiling = ceiling if (rows.Y[rows.censored > 0] < ceiling).all() else np.inf
        return cls(floor, ceiling, step_of(rows.Y), float(y.min()))

    @property
    def is_whole(self) -> bool:
        return self.step >= 1.0 and self.step % 1.0 == self.origin % 1.0 == 0.0

    def recorded(self, y: Array) -> Array:
        """Rounded as the target is, if that is to whole numbers. A fraction could miss the table's own by a bit."""
        return self.origin + self.step * np.round((y - self.origin) / self.step) if self.is_whole else y

    def top(self, y: Array) -> Array:
        """The end of the range that is recorded as y or less."""
        return self.origin + self.step * (np.floor((y - self.origin) / self.step + _SLACK) + 0.5) if self.step else y


def by_target(method: Callable[[Support, Array], Array], supports: Sequence[Support], values: Array) -> Array:
    """A method of each target's support, on its own values, which lie along the last axis. One may serve them all."""
    if len(supports) == 1:
        return method(supports[0], values)
    return np.stack([method(each, values[..., m]) for m, each in enumerate(supports)], axis=-1)
