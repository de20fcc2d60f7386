"""The forecast that any model of a series must beat: repeating the last season."""

from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import cast

import numpy as np
import pandas as pd

from ..errors import InputError
from ..linalg.arrays import Array, Indices
from ..table.clock import Clock, cycles_in
from ..table.columns import NumericColumn
from ..table.encoding import TableEncoder
from ..table.rows import EncodedRows
from .folds import FoldPlan
from .task import Task

_SLACK = 0.02
"""As a share of a cycle, by which two months' dates may differ."""


@dataclass(frozen=True, eq=False)
class Timeline:
    """Where each row of a task lies in time, and in which series."""

    days: Array
    """Or, if no input is the time's date, its rank."""
    has_dates: bool
    series: pd.Series | None
    """A label for each row, if each series has one row at a time."""

    @classmethod
    def of(cls, task: Task, time: Indices) -> "Timeline":
        X, days, keys = task.inputs(), time.astype(float), pd.DataFrame(index=task.inputs().index)
        clock = None
        with suppress(InputError, TypeError):  # A user's own pipeline may take cells that ours cannot read.
            encoder = TableEncoder.learn(X, "robust")
            rows = EncodedRows(encoder.encode(X).Z, np.empty((len(X), 0)), np.arange(len(X)), groups=task.groups)
            clock = Clock.of(encoder, rows, np.ones(rows.Z.shape[1], dtype=bool))
        has_dates = False
        if clock is not None:
            cells = encoder.select(X)
            dates = cast(NumericColumn, encoder.used[clock.column]).numbers(cells[clock.column])
            if has_dates := bool((np.diff(dates[np.lexsort((dates, time))]) >= 0.0).all()):
                days, keys = dates, pd.DataFrame({j: cells[j].to_numpy() for j in clock.keys}, X.index)
                if clock.by_groups and task.group_labels is not None:
                    keys = keys.assign(group=task.group_labels.iloc[:, 0].to_numpy())
        labels = reduce(
            lambda text, j: text + keys[j].astype(str).to_numpy(object) + " ", keys, np.full(len(X), "", object)
        )
        series = pd.Series(labels).str.strip()
        return cls(
            days,
            has_dates,
            None if pd.DataFrame({"day": days, "series": series}).duplicated().mean() > 0.05 else series,
        )

    def repeated(self, y: Array, plan: FoldPlan) -> dict[str, Array]:
        """For each cycle, and for the last "value": what each tested row gets by repeating it. Others are NaN."""
        periods = (cycles_in(self.days) if self.has_dates else {}) | {"value": 0.0}
        return (
            {} if self.series is None else {name: self._repeated(y, plan, period) for name, period in periods.items()}
        )

    def _repeated(self, y: Array, plan: FoldPlan, period: float) -> Array:
        table, found = pd.DataFrame({"day": self.days, "series": self.series, "y": y}), np.full(len(y), np.nan)
        for train, test in plan.folds:
            past, wanted = table.iloc[train].sort_values("day"), table.iloc[test].drop(columns="y")
            if period:
                n_cycles = np.maximum(np.ceil((wanted["day"] - past["day"].max()) / period - _SLACK), 1.0)
                wanted = wanted.assign(day=wanted["day"] - n_cycles * period)
            wanted = wanted.sort_values("day")
            found[wanted.index] = pd.merge_asof(wanted, past, on="day", by="series", direction="nearest")["y"]
        return found
