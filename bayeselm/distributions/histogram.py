"""A forest's forecast: for each row, a probability for each of the same cells of target values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr

from ..likelihoods.quadrature import Moments
from ..linalg.arrays import Array, Cached, Indices

_FEWEST_TIES, _LEAST_TIED_SHARE = 3, 0.01


@dataclass(frozen=True, eq=False)
class TargetCells:
    """Consecutive cells, each uniform on either side of its mean. A much repeated value is a cell of no width."""

    lows: Array
    means: Array
    highs: Array

    @classmethod
    def of(cls, y: Array, size: int) -> tuple["TargetCells", Indices]:
        """About `size` cells, and each target's. They are finer in the tails, where the values lie furthest apart."""
        values, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        is_tie = counts >= max(_FEWEST_TIES, _LEAST_TIED_SHARE * len(y))
        bands = np.floor(size * np.arccos(1.0 - (2.0 * counts.cumsum() - counts) / len(y)) / np.pi)
        is_new_band = np.diff(bands) > 0
        # An outermost value that had a cell to itself would lie at that cell's edge, and so pass for a tie.
        is_new_band[:1] = is_new_band[-1:] = False
        is_first = np.r_[True, is_new_band | is_tie[1:] | is_tie[:-1]]
        cells, first = is_first.cumsum() - 1, np.flatnonzero(is_first)
        last = np.r_[first[1:], len(values)] - 1
        # A cell reaches halfway to the next value, but the outermost stop at their own.
        edges = np.r_[values[0], (values[1:] + values[:-1]) / 2.0, values[-1]]
        lows = np.where(is_tie[first], values[first], edges[first])
        highs = np.where(is_tie[first], values[first], edges[last + 1])
        means = np.clip(np.bincount(cells, values * counts) / np.bincount(cells, counts), lows, highs)
        return cls(lows, means, highs), cells[codes]

    @property
    def lower_shares(self) -> Array:
        """Of each cell's probability, below its mean."""
        widths = self.highs - self.lows
        return np.divide(self.highs - self.means, widths, out=np.ones_like(widths), where=widths > 0.0)

    def at(self, cells: Indices) -> tuple[Array, Array, Array, Array]:
        """Their lows, means, highs and lower shares."""
        return self.lows[cells], self.means[cells], self.highs[cells], self.lower_shares[cells]

    @property
    def variances(self) -> Array:
        return (self.means - self.lows) * (self.highs - self.means) / 3.0

    @property
    def atoms(self) -> Array:
        return self.means[self.variances == 0.0]

    def blur(self, bandwidth: float) -> Array:
        """(cells, cells): where a normal about each cell's mean falls. What falls in none stays, as do the atoms."""
        starts, ends = (ndtr((edges - self.means[:, None]) / bandwidth) for edges in (self.lows, self.highs))
        has_width = self.variances > 0.0
        moves = (ends - starts) * np.outer(has_width, has_width)
        return moves + np.diag(np.maximum(1.0 - moves.sum(axis=1), 0.0))

    def spread(self, piles: Sequence[float]) -> "TargetCells":
        """With each atom but the piles uniform over the values that lie nearer to it than to any other target."""
        lows, means, highs = self.lows, self.means, self.highs
        inner = np.where(lows[1:] < means[1:], lows[1:], (means[:-1] + means[1:]) / 2.0)
        edges = np.r_[lows[0], np.where(highs[:-1] > means[:-1], highs[:-1], inner), highs[-1]]
        is_spread = (self.variances == 0.0) & ~np.isin(means, piles)
        lows, highs = np.where(is_spread, edges[:-1], lows), np.where(is_spread, edges[1:], highs)
        return TargetCells(lows, np.where(is_spread, (lows + highs) / 2.0, means), highs)


@dataclass(frozen=True, eq=False)
class Histogram(Cached):
    cells: TargetCells
    masses: Array
    """(m, cells)."""
    latent_share: Array | float = 0.0
    """Of each row's variance."""

    is_discrete = False
    n_latents = 1

    @property
    def shape(self) -> tuple[int, ...]:
        return 1, len(self.masses), 1

    @property
    def atoms(self) -> Array:
        return self.cells.atoms

    @property
    def support(self) -> tuple[float, float]:
        return self.cells.lows[0], self.cells.highs[-1]

    def take(self, rows: Any) -> "Histogram":
        return Histogram(self.cells, self.masses[rows]).primed(_below=self._below[rows])

    def with_latent_share(self, share: Array) -> "Histogram":
        return replace(self, latent_share=share)

    def spread(self, piles: Sequence[float]) -> "Histogram":
        return replace(self, cells=self.cells.spread(piles))

    @cached_property
    def _below(self) -> Array:
        """The probability of all the cells before each."""
        return self.masses.cumsum(axis=1) - self.masses

    def mean(self) -> Array:
        return self.masses @ self.cells.means[:, None]

    def each_moments(self) -> Moments:
        mean = self.mean()
        variance = (self.masses * ((self.cells.means - mean) ** 2 + self.cells.variances)).sum(axis=1, keepdims=True)
        return Moments(mean[None], variance[None], (self.latent_share * variance)[None])

    def _located(self, Y: Array) -> tuple[Array, Indices, Indices]:
        y = np.broadcast_to(Y, (len(self.masses), 1))[:, 0]
        return y, np.arange(len(y)), np.maximum(np.searchsorted(self.cells.lows, y, "right") - 1, 0)

    def cdfs(self, Y: Array) -> Array:
        y, rows, k = self._located(Y)
        low, mean, high, share = self.cells.at(k)
        within = share * _ramp(y, low, mean) + (1.0 - share) * _ramp(y, mean, high)
        return np.minimum(self._below[rows, k] + self.masses[rows, k] * within, 1.0)[None, :, None]

    def log_densities(self, Y: Array) -> Array:
        """At an atom, the log probability."""
        y, rows, k = self._located(Y)
        low, mean, high, share = self.cells.at(k)
        with np.errstate(divide="ignore", invalid="ignore"):
            density = np.where(y < mean, share / (mean - low), (1.0 - share) / (high - mean))
            density = np.where(self.cells.variances[k] == 0.0, y == mean, density) * ((low <= y) & (y <= high))
            return np.log(self.masses[rows, k] * density)[None, :, None]

    def _at_levels(self, levels: Array) -> Array:
        """The quantiles at (..., m) levels."""
        rows, size = np.arange(len(self.masses)), self.masses.shape[1]
        # One search serves all rows, since each row's probabilities are moved to a range of their own.
        found = np.searchsorted((self._below + 2.0 * rows[:, None]).ravel(), levels + 2.0 * rows) - 1
        k = np.clip(found - size * rows, 0, size - 1)
        within = np.clip((levels - self._below[rows, k]) / np.maximum(self.masses[rows, k], 1e-300), 0.0, 1.0)
        low, mean, high, share = self.cells.at(k)
        return np.where(
            self.cells.variances[k] == 0.0,
            mean,
            low + (mean - low) * _ramp(within, 0.0, share) + (high - mean) * _ramp(within, share, 1.0),
        )

    def quantiles(self, levels: Array) -> Array:
        return self._at_levels(np.outer(levels, np.ones(len(self.masses))))[..., None]

    def bracket(self, level: float) -> tuple[Array, Array]:
        return (found := self.quantiles(np.array([level]))[0]), found

    def draws(self, components: Indices, standard: Array, rng: np.random.Generator, noise: bool = True) -> Array:
        """Through a Gaussian copula, which gives the rows the correlation of the latent draws."""
        shared = standard[..., :1] * np.sqrt(self.latent_share)
        if not noise:
            mean, variance, _ = self.each_moments()
            return np.clip(mean + shared * np.sqrt(variance), *self.support)
        levels = ndtr(shared + np.sqrt(1.0 - self.latent_share) * rng.normal(size=shared.shape))
        return self._at_levels(levels[..., 0])[..., None]


def _ramp(x: Array, start: Any, end: Any) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(x >= end, 1.0, np.where(x <= start, 0.0, (x - start) / (end - start)))
