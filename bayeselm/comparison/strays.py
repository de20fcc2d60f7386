"""The least score of a row, so that one stray outcome cannot decide a comparison.

Any table may hold a gross error, which no model should be expected to predict. As in a contamination model, each row
has a small chance ε of being one, and then lies anywhere in the target's range. Every model's score is the greater of
its own and that of this explanation. The density gains at most ε, so no model profits by ruling outcomes out.
"""

import numpy as np

from ..linalg.arrays import Array, Indices
from .scores import IMPOSSIBLE
from .task import Task

_CHANCE_OF_ANY_STRAY = 0.01
"""In the whole table, so that a larger one, whose honest extremes lie further out, has a lower bound."""


def least_scores(task: Task, rows: Indices) -> Array:
    """For each of these rows, the log density of being a stray: in the units of `Bins.score`, and for every model."""
    log_chance = np.log(_CHANCE_OF_ANY_STRAY / len(task.counted))
    if task.has_classes:
        return np.full(len(rows), log_chance - np.log(len(np.unique(task.truth()))))
    Y, bins = task.truth(rows), task.bins
    widths = _ranges(task, rows) + bins.step
    # A pile among unrounded values, like a censored row, is scored by a probability, which has no units.
    is_range = ((bins.floor >= Y) | (bins.ceiling <= Y)) & (bins.step == 0.0)
    if task.censored is not None:
        is_range |= task.censored[rows, None] != 0
    log_widths = np.where(is_range, 0.0, np.log(np.where(widths > 0.0, widths, np.inf)))
    return np.fmax(log_chance - log_widths.sum(axis=1), IMPOSSIBLE)


def _ranges(task: Task, rows: Indices) -> Array:
    """Of each output: in the whole table or, so that no score depends on a later row, up to each row's time."""
    if task.time is None:
        return np.ptp(task.truth(task.counted), axis=0)
    order = task.counted[np.argsort(task.time[task.counted], kind="stable")]
    Y, last = task.truth(order), np.searchsorted(task.time[order], task.time[rows], side="right") - 1
    return (np.maximum.accumulate(Y) - np.minimum.accumulate(Y))[last]
