"""Kinds of row for which a stack has other weights than for a new row among its training rows."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ..linalg.arrays import Array, Indices, Mask
from ..table.rows import EncodedRows, Inputs

_ROWS_BEHIND_LATER_WEIGHTS = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class Regime:
    weights: Array
    """Of the members."""
    shock_share: float = 0.0
    """Of the stack's frequent shocks."""
    widening: float = 1.0
    """A further factor on the Bayesian members' variances."""

    where: ClassVar[str]
    """Heads its weights in a report."""

    def includes(self, rows: Inputs | EncodedRows) -> Mask:
        raise NotImplementedError

    def rows_behind(self, n_rows: int) -> int:
        """How many rows its weights are worth, of a table of this many."""
        return n_rows

    def extended(self, rows: EncodedRows) -> Self:
        raise NotImplementedError


@dataclass(frozen=True, eq=False, kw_only=True)
class KnownGroups(Regime):
    labels: Indices

    where = "In known groups"

    def includes(self, rows: Inputs | EncodedRows) -> Mask:
        return np.zeros(len(rows), dtype=bool) if rows.groups is None else np.isin(rows.groups, self.labels)

    def extended(self, rows: EncodedRows) -> Self:
        return self if rows.groups is None else replace(self, labels=np.union1d(self.labels, rows.groups))


@dataclass(frozen=True, eq=False, kw_only=True)
class LaterDates(Regime):
    position: int
    """Of the date among the encoded inputs."""
    last: float

    where = "At later dates"

    def includes(self, rows: Inputs | EncodedRows) -> Mask:
        return rows.Z[:, self.position] > self.last

    def rows_behind(self, n_rows: int) -> int:
        """Few periods stand behind them, so that one draw leans on the same members at every date."""
        return _ROWS_BEHIND_LATER_WEIGHTS

    def extended(self, rows: EncodedRows) -> Self:
        return replace(self, last=max(self.last, rows.Z[:, self.position].max()))
