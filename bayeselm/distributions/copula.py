"""Several targets that err together: a Gaussian copula, which leaves each target's own distribution as it is."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..linalg.arrays import Array
from .bins import just_below
from .forecast import AnyForecast

_FEWEST_ROWS, _FARTHEST_SCORE = 3, 3.0
_ENOUGH_DRAWS, _MOST_CELLS = 200, 5_000_000


def error_correlation(held_out: AnyForecast, Y: Array) -> Array:
    """Of the normal scores of some held-out rows. Each pair of targets counts on the rows that have both."""
    filled = np.where(np.isnan(Y), np.nanmedian(Y, axis=0), Y)
    below, up_to = (held_out.cdfs(each).mean(axis=0) for each in (just_below(filled), filled))
    scores = np.clip(ndtri((below + up_to) / 2.0), -_FARTHEST_SCORE, _FARTHEST_SCORE)
    correlation = pd.DataFrame(np.where(np.isnan(Y), np.nan, scores)).corr(min_periods=_FEWEST_ROWS)
    return np.where(np.eye(Y.shape[1], dtype=bool), 1.0, correlation.fillna(0.0))


def draws_needed(n: int, n_entries: int) -> int:
    """For `correlated` to have enough to pair, when each draw has this many entries."""
    return max(n, int(np.clip(_MOST_CELLS // n_entries, 20, _ENOUGH_DRAWS)))


def correlated(draws: Array, correlation: Array, rng: np.random.Generator) -> Array:
    """Independent draws of the targets (n, rows, targets), paired anew by rank as Iman and Conover do."""
    order = np.lexsort((rng.random(draws.shape), draws), axis=0)
    scores = ndtri((np.argsort(order, axis=0) + 0.5) / len(draws))
    values, vectors = np.linalg.eigh(correlation)
    mixed = scores @ (vectors * np.sqrt(np.maximum(values, 0.0))) @ vectors.T
    ranks = np.argsort(np.argsort(mixed, axis=0), axis=0)
    return np.take_along_axis(np.take_along_axis(draws, order, axis=0), ranks, axis=0)
