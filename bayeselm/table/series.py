"""Reading a pandas column: whether it holds numbers, dates, durations or text, and its cells as numbers."""

from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from ..errors import InputError
from ..linalg.arrays import Array, Indices, Mask
from .cells import CURRENCIES, MAGNITUDES, MISSING, common_unit, parse_booleans, parse_numbers, plain_numbers
from .dates import ANY_ORDER, have_zone, look_like_dates, parse_dates, parse_digits

_FEW_NUMBERS, _FEW_WORDS, _ROWS_A_LEVEL = 10, 3, 5


def holds_dates(column: pd.Series) -> bool:
    if (kind := types.infer_dtype(column)) != "string":
        return kind in ("datetime64", "datetime", "date", "period")
    text = distinct_text(column)[1].drop_null()
    shaped = pc.all(pc.and_not(look_like_dates(text), pc.match_substring_regex(text, ANY_ORDER))).as_py()
    # Codes such as 1234-56-78 only have the shape of dates.
    return bool(shaped and 2 * parse_dates(text).null_count <= len(text))


def holds_text(name: str, column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if column.dtype.kind in "biufc" or holds_durations(column):
        return False
    for cell in column if column.dtype == object else ():
        if isinstance(cell, dict | list | set | np.ndarray):
            raise TypeError(f"Column {name!r} holds a {type(cell).__name__}: argument must be a string or a number.")
    values, words = as_numbers(column)
    if not words.any():
        return False
    numbers = values[~np.isnan(values)]
    # Many different numbers among a few words are a numeric column with typos, which `read_numbers` reports.
    n_distinct = len(np.unique(numbers))
    seldom_repeat = len(numbers) < _ROWS_A_LEVEL * n_distinct
    # Codes such as a ticket's have digits beside their letters.
    are_remarks = words.sum() <= len(numbers) and not column[words].astype(str).str.contains(r"\d").any()
    are_few = column[words].nunique() <= _FEW_WORDS
    are_strays = words.sum() <= 0.1 * len(numbers) or (seldom_repeat and (are_few or are_remarks))
    return not (are_strays and n_distinct > _FEW_NUMBERS)


def are_amounts(cells: pa.Array) -> bool:
    """Whether most are like $1,250 or 56.7M. A frame has no option to say what their points and commas mean."""
    if (unit := common_unit(cells, loosely=True)) not in (MAGNITUDES, *CURRENCIES):
        return False
    n_words = min(parse_numbers(cells, mark, unit).null_count for mark in ".,")
    return 2 * n_words < len(cells)


def holds_durations(column: pd.Series) -> bool:
    return types.infer_dtype(column) in ("timedelta", "timedelta64")


def distinct_text(column: pd.Series) -> tuple[Indices, pa.Array]:
    """Each cell's position among the distinct cells, and those as text, which is null for a missing value."""
    codes, distinct = pd.factorize(column.astype(object))
    cells = [repr(float(cell)) if isinstance(cell, Real) else str(cell).strip() for cell in distinct]
    # An empty cell has the position -1.
    return codes, pa.array([None if cell in MISSING else cell for cell in (*cells, "")], pa.string())


def as_numbers(column: pd.Series) -> tuple[Array, Mask]:
    """Cells as numbers, and which of them are words. 1,234 can be read in two ways, so it is a word."""
    codes, text = distinct_text(column)
    if (numbers := plain_numbers(text)) is None:
        numbers = parse_numbers(pc.if_else(pc.match_substring(text, ","), None, text))
        numbers = pc.coalesce(numbers, parse_booleans(text).cast(pa.float64()))
    words = pc.and_(numbers.is_null(), text.is_valid())
    return numbers.to_numpy(zero_copy_only=False)[codes], words.to_numpy(zero_copy_only=False)[codes]


def read_numbers(name: str, column: pd.Series) -> Array:
    if column.dtype.kind == "c":
        raise InputError(f"Complex data not supported, but column {name!r} holds complex numbers.")
    if holds_durations(column):
        column = pd.to_timedelta(column).dt.total_seconds()
    if column.dtype.kind in "biuf":
        values = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        values, words = as_numbers(column)
        if words.any():
            raise InputError(
                f"Column {name!r} holds numbers, but {_first_of(column, words)}; correct that, or empty every such "
                'cell with pd.to_numeric(errors="coerce"), or train with the column as a category.'
            )
    if (infinite := np.isinf(values)).any():
        raise InputError(f"Column {name!r} is infinite in row {column.index[infinite][0]}; correct or empty it.")
    return values


def read_days(name: str, column: pd.Series, digit_layout: str) -> tuple[Array, bool | None]:
    """Days since 1970, and whether the dates state a time zone."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if column.dtype.kind == "M":
        dates, has_zone = column, None if column.isna().all() else column.dt.tz is not None
    else:
        codes, text = distinct_text(column)
        has_zone, numbers = have_zone(name, text), plain_numbers(text)
        if numbers is None:
            dates = parse_dates(text).to_pandas().iloc[codes]
        else:
            dates = parse_digits(numbers.to_numpy(zero_copy_only=False), digit_layout).iloc[codes]
        if (wrong := dates.isna().to_numpy() & text.is_valid().to_numpy(zero_copy_only=False)[codes]).any():
            raise InputError(
                f"Column {name!r} holds dates, but {_first_of(column, wrong)}; write each as year-month-day, or "
                "empty it."
            )
    since = pd.to_datetime(dates, utc=True) - pd.Timestamp(0, tz="UTC", unit="s")
    return (since / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan), has_zone


def _first_of(column: pd.Series, is_wrong: Mask) -> str:
    first = f"row {column.index[is_wrong][0]} holds {column[is_wrong].astype(object).iloc[0]!r}"
    return first if is_wrong.sum() == 1 else f"{first} (the first of {is_wrong.sum():,} such cells)"
