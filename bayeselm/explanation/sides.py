"""The values of an input that a contrast compares, and the rows that speak for each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..linalg.arrays import Array, Mask
from ..table.columns import NumericColumn, UnusedColumn, labels, learn_column
from ..table.frames import column_names, listing

_MOST_LEVELS, _FEW_NUMBERS = 30, 6


@dataclass(frozen=True, eq=False)
class Side:
    value: Any
    cells: Any
    """The whole column, set to the value."""
    rows: Mask
    """Those with the value or, for a continuous input, near it."""
    offsets: Array
    """How far each row's own value lies from it."""
    is_outside: bool = False
    """Whether it lies beyond every row's."""


def named_column(frame: pd.DataFrame, name: Any, role: str) -> tuple[int, str]:
    """The position and the name of a column. It may be given by either; an array's are named "x0" and so on."""
    names = column_names(frame)
    for known in (names, [str(label) for label in frame.columns], [str(j) for j in range(len(names))]):
        if str(name) in known:
            return (position := known.index(str(name))), names[position]
    raise InputError(f"There is no input {name!r} {role}; the inputs are {listing(names, 12)}.")


def sides_of(name: str, cells: pd.Series, values: Any = None) -> list[Side]:
    """The baseline comes first."""
    column = learn_column(name, cells, "standard")
    if isinstance(column, UnusedColumn):
        raise InputError(f"{name!r} cannot be contrasted, because {column.reason}.")
    if values is not None and (np.ndim(values) != 1 or len(values) < 2):
        raise InputError(f"values must list a baseline and at least one other value of {name!r}; got {values!r}.")
    given = None if values is None else pd.Series(list(values))
    sides = _numbers(column, cells, given) if isinstance(column, NumericColumn) else _categories(name, cells, given)
    if len({side.value for side in sides}) < max(len(sides), 2):
        raise InputError(f"A contrast needs different values of {name!r}; got {listing([s.value for s in sides])}.")
    return sides


def _level(cells: pd.Series, rows: Mask) -> Side:
    first = int(rows.argmax())
    return Side(cells.iloc[first], cells.array.take(np.full(len(cells), first)), rows, np.zeros(len(cells)))


def _levels(cells: pd.Series) -> list[str]:
    """In a categorical's own order, or else sorted."""
    is_sortable = isinstance(cells.dtype, pd.CategoricalDtype) or cells.dtype.kind in "biufmM"
    found = pd.unique(labels(cells.sort_values())) if is_sortable else sorted(set(labels(cells)))
    return [level for level in found if level]


def _categories(name: str, cells: pd.Series, given: pd.Series | None) -> list[Side]:
    texts, known = labels(cells), _levels(cells)
    if given is None and len(known) > _MOST_LEVELS:
        raise InputError(f"{name!r} has {len(known):,} categories; name the ones to contrast in values.")
    wanted = known if given is None else list(labels(given))
    if absent := [level for level in wanted if level not in texts]:
        raise InputError(f"No row has {absent[0]!r} in {name!r}; choose values from {listing(known, 12)}.")
    return [_level(cells, texts == level) for level in wanted]


def _numbers(column: NumericColumn, cells: pd.Series, given: pd.Series | None) -> list[Side]:
    numbers = column.numbers(cells)
    present = numbers[~np.isnan(numbers)]
    distinct = np.unique(present)
    if given is not None:
        try:
            wanted = column.numbers(given)
        except (InputError, TypeError):
            wanted = np.array([np.nan])
        if np.isnan(wanted).any():
            kind = "dates" if column.is_date else "finite numbers"
            raise InputError(f"values must be {kind}, as {column.name!r} holds; got {listing(list(given))}.")
    else:
        wanted = distinct if len(distinct) <= _FEW_NUMBERS else _quartiles(present)
    if len(distinct) <= _FEW_NUMBERS and np.isin(wanted, distinct).all():
        return [_level(cells, numbers == value) for value in wanted]
    return [_window(column, numbers, value) for value in wanted]


def _quartiles(present: Array) -> Array:
    """If most rows share one value, such as a dose of zero, that and the median of the rest."""
    low, high = np.quantile(present, [0.25, 0.75], method="nearest")
    return np.array([low, high if high > low else np.quantile(present[present != low], 0.5, method="nearest")])


def _window(column: NumericColumn, numbers: Array, value: float) -> Side:
    """The nearest rows. Their share falls at the usual rate for a local linear fit."""
    offsets = numbers - value
    reach = np.nanquantile(np.abs(offsets), len(numbers) ** -0.2, method="higher")
    shown = column.dates(value).round("s") if column.is_date else value
    is_outside = not column.low <= value <= column.high
    return Side(shown, pd.Series([shown] * len(numbers)).array, np.abs(offsets) <= reach, offsets, is_outside)


def strata_of(name: str, cells: pd.Series) -> dict[Any, Mask]:
    """The rows of each value of a column or, if those are many numbers, of each quarter of them."""
    column = learn_column(name, cells, "standard")
    if isinstance(column, NumericColumn) and cells.nunique() > 2 * _FEW_NUMBERS:
        numbers = pd.Series(column.numbers(cells))
        cells = pd.qcut(column.dates(numbers) if column.is_date else numbers, 4, duplicates="drop")
    texts, levels = labels(cells), _levels(cells)
    if not 0 < len(levels) <= _MOST_LEVELS:
        raise InputError(f"by must have from 1 to {_MOST_LEVELS} values, but {name!r} has {len(levels):,}.")
    return {cells.iloc[int((texts == level).argmax())]: texts == level for level in levels}
