"""A table to compare models on, with what is known about each of its rows."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike
from scipy import sparse

from ..distributions.bins import Bins
from ..errors import InputError
from ..linalg.arrays import Array, Indices
from ..table.censoring import censoring_codes, check_censorable, check_entry, split_survival
from ..table.chunks import Chunk, is_vector
from ..table.columns import UnusedColumn, learn_column
from ..table.dates import parse_dates
from ..table.frames import as_pandas, column_names, row_amounts
from ..table.groups import factor_codes, factors_of, group_codes
from ..table.targets import ClassTargets, RealTargets, Targets, label_counts

TableLike: TypeAlias = pd.DataFrame | ArrayLike | sparse.sparray | sparse.spmatrix
"""A table as a user passes it. Those of Polars and Arrow count as array-like."""
Rows = Indices | slice


@dataclass(frozen=True, eq=False)
class Task:
    table: Chunk
    targets: Targets
    flat: bool
    groups: Indices | None = None
    """A code for each row's group."""
    time: Indices | None = None
    """The rank of each row's time among the distinct times."""
    weights: Array | None = None
    exposure: Array | None = None
    group_labels: pd.DataFrame | None = None
    """Of every factor, as given, since a large fit chooses its sample of groups by their labels."""
    censored: Array | None = None
    """1 where the true value is above the outcome, -1 where it is below, and 0; None if no outcome is a bound."""
    entry: Array | None = None
    """When each row came under observation, if any did so late."""
    recalled: tuple[str, ...] = ()
    """The names of the fields above that come from a fitted model, and not from the caller."""
    imputed: dict[bytes, "Task"] = field(default_factory=dict, init=False)
    """What `with_bounds_imputed` has made of each set of rows, which several models then share."""

    @classmethod
    def of(
        cls,
        X: TableLike,
        y: ArrayLike,
        has_classes: bool,
        *,
        groups: ArrayLike | None = None,
        time: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        entry: ArrayLike | None = None,
    ) -> "Task":
        y, censored = split_survival(y, censored)
        table, flat = Chunk.of(X, y), is_vector(y)
        codes = None if censored is None else _bounds(censored, table, has_classes)
        targets = (
            ClassTargets.learn(table.y, label_counts(table.y)) if has_classes else RealTargets.learn(table.y, flat)
        )
        if has_classes and exposure is not None:
            raise InputError("exposure applies to counts, but these models predict classes; leave it out.")
        index = table.X.index
        factors = None if groups is None else _factors(groups, index)
        if entry is not None:
            check_censorable(has_classes, table.y.shape[1])
            check_entry(entry := row_amounts("entry", entry, index), table.y)
            codes = np.zeros(len(index)) if codes is None else codes
        return cls(
            table,
            targets,
            flat or has_classes,
            None if factors is None else group_numbers(factors.iloc[:, 0]),
            None if time is None else time_ranks(_for_each_row("time", time, index)),
            None if sample_weight is None else _amounts("sample_weight", sample_weight, index),
            None if exposure is None else _amounts("exposure", exposure, index),
            factors,
            codes,
            entry,
        )

    def __len__(self) -> int:
        return len(self.table.X)

    @property
    def has_classes(self) -> bool:
        return isinstance(self.targets, ClassTargets)

    @cached_property
    def bins(self) -> Bins:
        return Bins.of(self.truth(self.counted), self.censoring(self.counted))

    def censoring(self, rows: Rows) -> Array | None:
        return None if self.censored is None else self.censored[rows]

    def entries(self, rows: Rows) -> Array | None:
        return None if self.entry is None else self.entry[rows]

    @property
    def has_event_times(self) -> bool:
        """Whether the outcomes are times to an event, some of which were not reached."""
        return self.censored is not None and (self.censored >= 0).all().item() and self.truth().min() >= 0.0

    @cached_property
    def counted(self) -> Indices:
        """The rows that can be scored: those with every target, and with a weight above zero."""
        is_whole = self.table.y.notna().all(axis=1).to_numpy()
        return np.flatnonzero(is_whole if self.weights is None else is_whole & (self.weights > 0.0))

    def inputs(self, rows: Rows = slice(None)) -> pd.DataFrame:
        return self.table.X.iloc[rows]

    def outcomes(self, rows: Rows = slice(None)) -> pd.Series | pd.DataFrame:
        return self.table.y.iloc[rows, 0] if self.flat else self.table.y.iloc[rows]

    def truth(self, rows: Rows = slice(None)) -> np.ndarray:
        """The classes' codes, or the outcomes as (rows, outputs)."""
        y = self.table.y.iloc[rows]
        return self.targets.codes(y) if isinstance(self.targets, ClassTargets) else self.targets.encode(y)

    @cached_property
    def copies(self) -> Indices | None:
        """A code shared by each row and its copies, which repeat it in everything but an identifier."""
        X = self.table.X
        is_telling = [not _is_identifier(name, X.iloc[:, j]) for j, name in enumerate(column_names(X))]
        if not any(is_telling):
            return None
        labels = self.groups if self.group_labels is None else self.group_labels
        groups = None if labels is None else factor_codes(labels, X.index)
        extras = {"groups": groups, "exposure": self.exposure, "sample_weight": self.weights, "entry": self.entry}
        table = self.table._replace(X=X.loc[:, is_telling], extras=extras | {"censored": self.censored})
        originals = table.originals()
        return None if originals is None else pd.factorize(originals)[0]

    @property
    def units(self) -> Indices | None:
        """A code shared by the rows that must be held out together, if any must."""
        return self.copies if self.groups is None else self.groups


def _bounds(censored: ArrayLike | None, table: Chunk, has_classes: bool) -> Array | None:
    check_censorable(has_classes, table.y.shape[1])
    codes = censoring_codes(censored, table.X.index)
    if codes.all():
        raise InputError(
            "Every row is censored, so none shows where the true values lie; check that censored marks the right rows."
        )
    return codes if codes.any() else None


def _is_identifier(name: str, column: pd.Series) -> bool:
    if not column.is_unique:
        return False
    counts_rows = column.dtype.kind in "iuf" and (np.diff(np.sort(column.dropna().to_numpy(dtype=float))) == 1).all()
    return counts_rows or isinstance(learn_column(name, column, "standard"), UnusedColumn)


def _for_each_row(name: str, values: ArrayLike, index: pd.Index) -> pd.Series:
    values = as_pandas(values)
    if np.ndim(values) != 1:
        raise InputError(f"{name} must hold one value for each row, such as a column of the table.")
    if len(values) != len(index):
        raise InputError(f"{name} has {len(values):,} entries, but X has {len(index):,} rows.")
    column = pd.Series(values).set_axis(index)
    blank = column.isna().to_numpy()
    if column.dtype.kind == "O":
        blank = blank | (column.astype(str).str.strip() == "").to_numpy()
    if blank.any():
        raise InputError(f"{name} is empty in row {index[blank][0]}; fill it in, or leave that row out.")
    return column


def _factors(groups: ArrayLike, index: pd.Index) -> pd.DataFrame:
    given = factors_of(groups, index).items()
    return pd.DataFrame({name: _for_each_row("groups", labels, index).array for name, labels in given})


def group_numbers(column: pd.Series) -> Indices:
    codes, distinct = pd.factorize(group_codes(column, column.index))
    if len(distinct) < 2:
        raise InputError("groups holds a single group, so none can be held out; leave groups out.")
    return codes


def time_ranks(column: pd.Series) -> Indices:
    is_ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered
    if column.dtype.kind == "O" and not is_ordered and not isinstance(column.dtype, pd.PeriodDtype):
        cells = column.astype(object)
        column = pd.to_numeric(cells, errors="coerce")
        if column.isna().any():
            column = parse_dates(pa.array([str(cell).strip() for cell in cells])).to_pandas()
        if (wrong := column.isna().to_numpy()).any():
            raise InputError(
                f"time must hold numbers or dates, but row {cells.index[wrong][0]} holds {cells[wrong].iloc[0]!r}; "
                "write dates as year-month-day."
            )
    return pd.factorize(column, sort=True)[0]


def _amounts(name: str, values: ArrayLike, index: pd.Index) -> Array:
    amounts = row_amounts(name, _for_each_row(name, values, index), index)
    if not amounts.any():
        raise InputError(f"{name} is zero in every row, which leaves no row to learn from.")
    return amounts
