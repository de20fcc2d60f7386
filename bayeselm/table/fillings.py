"""Plausible values for cells that say nothing: blanks, and categories that have no indicator."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..linalg.arrays import Array, Indices, Mask, blocks, matmul, subset
from .columns import Gap, NumericColumn, TextColumn

_MOST_DONORS, _MOST_DONOR_CELLS = 400, 1_000_000
_NEAREST, _MOST_LEVELS = 16, 64
_BLOCK_CELLS = 2_000_000


class Fillings(NamedTuple):
    """Some rows, each completed in K ways."""

    rows: Indices
    Z: Array
    """(rows, K, d)."""
    n_independent: Indices
    """For each row, how many different cases its fillings rest on."""


@dataclass(frozen=True, eq=False)
class Donors:
    """A sample of the encoded training rows, which lend their cells."""

    Z: Array
    is_blank: Mask
    """(donors, inputs)."""
    gap_counts: Indices
    """(inputs, kinds of gap): how many training rows had each."""

    @classmethod
    def of(cls, Z: Array, gaps: np.ndarray) -> "Donors":
        rows = subset(np.arange(len(Z)), int(np.clip(_MOST_DONOR_CELLS // Z.shape[1], 2 * _NEAREST, _MOST_DONORS)))
        return cls(Z[rows], gaps[rows] == Gap.BLANK, np.column_stack([(gaps == kind).sum(axis=0) for kind in Gap]))

    def suits(self, width: int, n_inputs: int) -> bool:
        shapes = (len(self.Z), width), (len(self.Z), n_inputs), (n_inputs, len(Gap))
        return (self.Z.shape, self.is_blank.shape, self.gap_counts.shape) == shapes

    def times_seen(self, gaps: np.ndarray) -> Indices:
        """For each cell that is a gap, how many training rows had the same gap in its column."""
        return np.where(gaps, self.gap_counts[np.arange(gaps.shape[1]), gaps], 0)

    def fillings(
        self, columns: Sequence[NumericColumn | TextColumn], Z: Array, gaps: np.ndarray, is_ignored: Mask
    ) -> Iterator[Fillings]:
        """A blank takes the values of similar rows, and a strange category each known one in turn.

        The encoded inputs that are ignored have no say in which rows are similar.
        Nothing is drawn at random, so a row's fillings do not depend on which rows come with it.
        """
        owners = np.repeat(np.arange(len(columns)), [column.width for column in columns])
        is_blank, is_strange = gaps == Gap.BLANK, (gaps == Gap.NEW) | (gaps == Gap.POOLED)
        levels = {j: _levels(columns[j]) for j in np.flatnonzero(is_strange.any(axis=0)).tolist()}
        n_levels = np.zeros(len(Z), dtype=np.intp)
        for j, encoded in levels.items():
            n_levels = np.maximum(n_levels, is_strange[:, j] * len(encoded))
        cycle = np.maximum(n_levels, 1)
        sizes = cycle * np.where(is_blank.any(axis=1), -(-_NEAREST // cycle), 1) * gaps.any(axis=1)
        for size in np.unique(sizes[sizes > 0]):
            same = np.flatnonzero(sizes == size)
            for block in blocks(len(same), max(_BLOCK_CELLS // max(size * Z.shape[1], len(self.Z)), 1)):
                rows = same[block]
                filled, wanted = np.repeat(Z[rows, None], size, axis=1), is_blank[rows][:, owners]
                if wanted.any():
                    unknown = (gaps[rows][:, owners] > 0) | is_ignored
                    nearest = self._nearest(Z[rows], wanted, unknown, is_blank[rows])
                    filled = np.where(wanted[:, None], self.Z[nearest[:, np.arange(size) % nearest.shape[1]]], filled)
                for j, encoded in levels.items():
                    cells = np.ix_(np.flatnonzero(is_strange[rows, j]), np.arange(size), np.flatnonzero(owners == j))
                    filled[cells] = encoded[np.arange(size) % len(encoded)]
                yield Fillings(rows, filled, np.where(n_levels[rows], n_levels[rows], min(_NEAREST, len(self.Z))))

    def _nearest(self, Z: Array, wanted: Mask, unknown: Mask, is_blank: Mask) -> Indices:
        """Each known input counts by how closely it goes with the wanted ones, so unrelated inputs do not dilute it."""
        centre, scale = self.Z.mean(axis=0), self.Z.std(axis=0) + 1e-12
        donors, own = (self.Z - centre) / scale, np.clip((Z - centre) / scale, -10.0, 10.0)
        needed = wanted.any(axis=0)
        closeness = (matmul(donors[:, needed].T, donors) / len(donors)) ** 2
        weights = matmul(wanted[:, needed].astype(float), closeness) * ~unknown
        distances = matmul(weights, (donors**2).T) - 2.0 * matmul(weights * own, donors.T)
        # A donor that lacks a wanted cell comes last. Rounding lets ties fall the same way in any batch.
        distances = np.round(distances, 7) + 1e9 * matmul(is_blank.astype(float), self.is_blank.T.astype(float))
        # The donors are in the table's order, which must not decide a tie.
        order = np.random.default_rng(0).permutation(len(donors))
        return order[np.argsort(distances[:, order], axis=1, kind="stable")[:, :_NEAREST]]


def _levels(column: NumericColumn | TextColumn) -> Array:
    """The known categories, encoded. Of very many, an even spread from the commonest to the rarest."""
    assert isinstance(column, TextColumn)
    codes = np.flatnonzero(np.array(column.levels, dtype=object) != "")
    return column.indicators(codes[np.linspace(0, len(codes) - 1, min(len(codes), _MOST_LEVELS)).round().astype(int)])
