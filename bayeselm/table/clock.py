"""The date along which a table's rows run, and the series that they form on it."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from ..linalg.arrays import Array, Mask
from .columns import NumericColumn, TextColumn
from .encoding import TableEncoder
from .rows import EncodedRows, row_keys

CYCLES = {"year": 365.2425, "week": 7.0, "day": 1.0}
"""In days."""
_FEWEST_DATES, _FEWEST_IN_A_SERIES, _MOST_KEYS = 8, 4, 3
_LEAST_DISTINCT = 0.95
"""The share of the rows that their date and their series must tell apart."""
_UNEVEN = 0.15
"""By how much the steps of a series may differ, as months do."""


def cycles_in(days: Array) -> dict[str, float]:
    """Those that the dates span one and a half times, and meet at four phases or more."""
    days, found = np.unique(days.round(6)), {}
    for cycle, period in CYCLES.items():
        phases = np.unique(np.round(24 * days / period) % 24)
        if np.ptp(days) >= 1.5 * period and len(phases) >= 4 and np.diff(days).min() <= period / 3.5:
            found[cycle] = period
    return found


@dataclass(frozen=True, eq=False)
class Clock:
    column: int
    """The date's position among the columns in use."""
    first: float
    last: float
    """In days."""
    is_series: bool = False
    """Whether the rows are series, each with one row at a date and mostly even steps, and not just events."""
    keys: tuple[int, ...] = ()
    """The columns that tell the series apart."""
    by_groups: bool = False
    """Whether the rows' groups do so too."""

    @classmethod
    def of(cls, encoder: TableEncoder, rows: EncodedRows, is_allowed: Mask) -> "Clock | None":
        """The first date that makes series, or else the first of all. `is_allowed` has an entry for each of Z's."""
        found = []
        for column, (each, start) in enumerate(zip(encoder.used, encoder.starts, strict=True)):
            if isinstance(each, NumericColumn) and each.is_date and not each.flags_missing and is_allowed[start]:
                days = each.decode(rows.Z[:, start])
                if len(np.unique(days)) >= _FEWEST_DATES:
                    found.append(cls(column, float(days.min()), float(days.max()))._with_series(encoder, rows))
        return max(found, key=lambda clock: clock.is_series, default=None)

    def _with_series(self, encoder: TableEncoder, rows: EncodedRows) -> "Clock":
        """Columns are added one at a time, until no series has two rows at a date."""
        cells = {j: row_keys(rows.Z[:, encoder.owners == j]) for j in range(len(encoder.used))}
        dates = cells.pop(self.column)
        keys: list[int] = []
        if rows.groups is not None:
            cells[-1] = rows.groups

        def count(columns: list[int], *more: np.ndarray) -> int:
            return len(pd.unique(row_keys(np.zeros(len(rows)), *more, *(cells[j] for j in columns))))

        def merit(column: int) -> tuple[int, int, bool]:
            is_label = column < 0 or isinstance(encoder.used[column], TextColumn)
            return count([*keys, column], dates), -count([*keys, column]), is_label

        while (n_distinct := count(keys, dates)) < _LEAST_DISTINCT * len(rows):
            others = [j for j in cells if j not in keys and _FEWEST_IN_A_SERIES * count([*keys, j]) <= len(rows)]
            best = max(others, key=merit, default=None)
            if best is None or len(keys) == _MOST_KEYS or merit(best)[0] == n_distinct:
                return self
            keys.append(best)
        days = pd.Series(cast(NumericColumn, encoder.used[self.column]).decode(rows.Z[:, encoder.starts[self.column]]))
        series = pd.Series(row_keys(np.zeros(len(rows)), *(cells[j] for j in keys)))
        steps = days.sort_values().groupby(series).diff().dropna()
        if not np.isclose(steps, steps.median(), rtol=_UNEVEN).mean() >= 0.5:
            return self
        return replace(self, is_series=True, keys=tuple(j for j in keys if j >= 0), by_groups=-1 in keys)

    @property
    def span(self) -> float:
        return self.last - self.first
