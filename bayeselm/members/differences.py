"""Relative differences of alike columns. A tree splits on one input at a time, and so can hardly learn a ratio."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from ..hidden.linear import RawUnits
from ..linalg.arrays import Array, Indices, gram, require_indices
from ..table.encoding import TableEncoder

_PAIRS_A_COLUMN, _MOST_PAIRS = 2, 100
_DECIMALS = 7
"""Raw values come back from their encoding with rounding errors, on which a tree must not split."""


@dataclass(frozen=True, eq=False)
class RelativeDifferences:
    """(a − b) / (|a| + |b|) for some pairs of numeric columns, in their own units."""

    raw: RawUnits
    pairs: Indices
    """(pairs, 2), among the raw columns."""

    @classmethod
    def of(cls, encoder: TableEncoder, Z: Array) -> "RelativeDifferences | None":
        """The pairs of greatest rank correlation in these rows, if there are two columns that are more than flags."""
        positions = np.array([j for j in encoder.all_numeric_starts if len(np.unique(Z[:, j])) > 2], dtype=np.intp)
        if len(positions) < 2:
            return None
        ranks = rankdata(Z[:, positions], axis=0)
        pairs = np.transpose(np.triu_indices(len(positions), 1))
        likeness = gram((ranks - ranks.mean(axis=0)) / ranks.std(axis=0))[*pairs.T]
        most_alike = np.argsort(-likeness.round(3), kind="stable")[: min(_PAIRS_A_COLUMN * len(positions), _MOST_PAIRS)]
        return cls(RawUnits.of(encoder, positions), pairs[most_alike])

    def beside(self, Z: Array) -> Array:
        """The encoded inputs, and then the differences."""
        unit = self.raw.unit
        values = np.round(self.raw.values(Z) / unit, _DECIMALS + 3) * unit
        first, second = values[:, self.pairs[:, 0]], values[:, self.pairs[:, 1]]
        differences = (first - second) / (np.abs(first) + np.abs(second) + 1e-300)
        return np.hstack([Z, np.round(differences, _DECIMALS)])

    def check(self) -> None:
        require_indices(self.pairs, self.raw.size)
