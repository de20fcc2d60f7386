"""Quantiles of a distribution that only has a distribution function, which may jump."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..linalg.arrays import Array, Indices

_MOST_WIDENINGS, _MOST_STEPS, _CLOSE_ENOUGH = 24, 100, 1e-9


def search_quantiles(forecast: Any, levels: Array) -> Array:
    """For each level, the least y (rows, outputs) whose probability reaches it.

    The outermost start from the forecast's own bracket, and each of the others from its two nearest known neighbours.
    """
    levels, places = np.unique(levels, return_inverse=True)
    found, scores = np.empty((len(levels), *forecast.shape[1:])), ndtri(levels)

    def search(k: int, low: Array, high: Array, known: Any = np.nan) -> None:
        for output in range(low.shape[1]):
            ends = np.clip([low[:, output], high[:, output]], *forecast.support)
            bracket = _Bracket(partial(_excess, forecast, output, scores[k]), ends, known)
            found[k, :, output] = (
                bracket.whole_number() if forecast.is_discrete else bracket.root(np.unique(forecast.atoms))
            )

    def between(first: int, last: int) -> None:
        if (k := (first + last) // 2) > first:
            search(k, found[first], found[last], scores[[first, last], None] - scores[k])
            between(first, k)
            between(k, last)

    for k in {0, len(levels) - 1}:
        search(k, *forecast.bracket(levels[k]))
    between(0, len(levels) - 1)
    return np.clip(found[places], *forecast.support)


def _excess(forecast: Any, output: int, score: float, rows: Indices, y: Array) -> Array:
    """On the scale of normal scores, where a distribution function is nearly straight."""
    own = forecast if len(rows) == forecast.shape[1] else forecast.take(rows)
    return ndtri(np.clip(own.cdfs(y[:, None]).mean(axis=0)[:, output], 1e-15, 1.0 - 1e-15)) - score


class _Bracket:
    """For each row, an end whose excess is below zero and one whose excess is not. NaN marks one yet to be tried."""

    def __init__(self, excess: Callable[[Indices, Array], Array], ends: Array, values: Any) -> None:
        self.excess, self.ends, self.values = excess, ends, np.zeros_like(ends) + values

    def _probe(self, rows: Indices, y: Array) -> Indices:
        """Move one end of each row's bracket to y, and say which."""
        values = self.excess(rows, y) if len(rows) else y
        sides = (values >= 0.0).astype(np.intp)
        self.ends[sides, rows], self.values[sides, rows] = y, values
        return sides

    def _secure(self, least_step: Array | float) -> None:
        """Try the ends that no probe has replaced, and go further where one proves to be on the wrong side."""
        step = np.maximum(self.ends[1] - self.ends[0], least_step)
        for side in (0, 1):
            y = self.ends[side].copy()
            for widening in range(_MOST_WIDENINGS):
                if len(rows := np.flatnonzero(np.isnan(self.values[side]))):
                    self._probe(rows, y[rows])
                    y += (2 * side - 1) * step * 8.0**widening

    def whole_number(self) -> Array:
        self.ends = np.array([np.ceil(self.ends[0]) - 1.0, np.ceil(self.ends[1])])
        for is_secure in (False, True):
            while len(
                rows := np.flatnonzero(self.ends[1] - self.ends[0] > np.maximum(1.0, 1e-15 * np.abs(self.ends[1])))
            ):
                self._probe(rows, np.floor(self.ends[:, rows].mean(axis=0)))
            if not is_secure:
                self._secure(1.0)
        return self.ends[1]

    def root(self, atoms: Array) -> Array:
        """The atoms are tried first, by bisection, and then secants, as long as they stay in the bracket."""
        margin = 1e-9 * (self.ends[1] - self.ends[0]) + 1e-14 * np.abs(self.ends).max(axis=0) + 1e-300
        self.ends += [-margin, margin]
        self._secure(1e3 * margin)
        while True:
            first, last = np.searchsorted(atoms, self.ends[0], "right"), np.searchsorted(atoms, self.ends[1], "left")
            if not len(rows := np.flatnonzero(first < last)):
                break
            self._probe(rows, atoms[(first[rows] + last[rows]) // 2])
        found, is_open = self.ends[1].copy(), np.ones(len(margin), dtype=bool)
        rows = np.flatnonzero(np.isin(found, atoms))
        is_open[rows] = self._probe(rows, np.nextafter(found[rows], -np.inf)) == 1
        rows = np.flatnonzero(is_open)
        (before, last), (excess_before, excess) = self.ends[:, rows], self.values[:, rows]
        for step in range(_MOST_STEPS):
            low, high = self.ends[:, rows]
            with np.errstate(divide="ignore", invalid="ignore"):
                y = last - excess * (last - before) / (excess - excess_before)
            # A halving now and then bounds the steps where the function is flat.
            found[rows] = y = np.where((low <= y) & (y <= high) & (step % 8 < 7), y, 0.5 * (low + high))
            reached = self.values[self._probe(rows, y), rows]
            is_far = (np.abs(reached) > _CLOSE_ENOUGH) & (high - low > margin[rows])
            rows, before, last, excess_before, excess = (each[is_far] for each in (rows, last, y, excess, reached))
            if not len(rows):
                break
        return found
