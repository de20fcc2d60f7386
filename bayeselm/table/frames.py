"""Checking the X and y that users pass, whatever container they come in."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.utils import check_array

from ..errors import InputError
from ..linalg.arrays import Array
from .limits import MAX_COLUMNS, MAX_SPARSE_CELLS

NO_INPUT = "(no input)"
"""A constant column that stands in where X has none, as a model of groups alone allows."""


def as_pandas(values: Any) -> Any:
    """A table or column of pandas, Polars or Arrow, in pandas' own types. Anything else is returned as it is.

    Every table and column comes in through here, so no later code meets Arrow's text, dictionaries or dates.
    """
    if hasattr(values, "to_pandas"):
        values = values.to_pandas()
    if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
        values = pd.Series(values).rename(None)
    if isinstance(values, pd.Series) and _needs_converting(values.dtype):
        return pd.Series(_converted(values), values.index, name=values.name)
    if isinstance(values, pd.DataFrame) and any(map(_needs_converting, dtypes := values.dtypes)):
        values = values.copy(deep=False)
        for position in np.flatnonzero([*map(_needs_converting, dtypes)]):
            values.isetitem(position, _converted(values.iloc[:, position]))
    return values


def _needs_converting(dtype: Any) -> bool:
    """Arrow's integers and booleans behave as pandas' nullable ones do, and NumPy's could not hold an empty cell."""
    return isinstance(dtype, pd.ArrowDtype) and dtype.kind not in "biu"


def _converted(column: pd.Series) -> Any:
    cells = column.array.__arrow_array__()
    if not pa.types.is_dictionary(cells.type):
        return cells.to_pandas(date_as_object=False).array
    # Unlike pandas' categories, a dictionary's values may repeat or be null.
    cells = cells.combine_chunks()
    codes, levels = pd.factorize(cells.dictionary.to_pandas())
    positions = cells.indices.cast(pa.int64()).fill_null(-1).to_numpy()
    return pd.Categorical.from_codes(np.append(codes, -1)[positions], levels, ordered=cells.type.ordered)


def as_frame(X: Any) -> pd.DataFrame:
    """X as a DataFrame, with its values untouched. An array gets the default integer column labels."""
    X = _dense(X) if sparse.issparse(X) else as_pandas(X)
    if not isinstance(X, pd.DataFrame):
        # An array of the default dtype would turn the numbers of a mixed list into text.
        cells = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
        X = pd.DataFrame(
            check_array(cells, dtype=None, ensure_all_finite=False, ensure_min_features=0, input_name="X"), copy=False
        )
    if not len(X):
        raise InputError(f"X is empty: it has 0 rows and {X.shape[1]} columns.")
    if not X.shape[1]:
        return pd.DataFrame({NO_INPUT: 0.0}, index=X.index)
    if X.shape[1] > MAX_COLUMNS:
        raise InputError(f"X has {X.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}.")
    if (names := pd.Index([str(label) for label in X.columns])).has_duplicates:
        raise InputError(f"X has two columns named {names[names.duplicated()][0]!r}; rename one.")
    return X


def _dense(X: Any) -> np.ndarray:
    """Hidden states are dense whatever X is, so nothing is gained by keeping it sparse."""
    if (cells := math.prod(X.shape)) > MAX_SPARSE_CELLS:
        raise InputError(
            f"X is a sparse matrix of shape {X.shape}, which would take {8 * cells / 1e9:,.1f} GB as a dense one; the "
            f"limit is {MAX_SPARSE_CELLS:,} cells. Pass it in chunks, or reduce its columns with TruncatedSVD."
        )
    return X.toarray()


def require_inputs(frame: pd.DataFrame) -> None:
    if NO_INPUT in frame:
        raise InputError(
            f"X is empty: it has 0 feature(s) (shape=({len(frame)}, 0)) while a minimum of 1 is required, unless a "
            "Bayesian model is given groups."
        )


def is_named(frame: pd.DataFrame) -> bool:
    """Whether the columns have names, and not just the default positions."""
    return list(frame.columns) != list(range(frame.shape[1]))


def column_names(frame: pd.DataFrame) -> tuple[str, ...]:
    prefix = "" if is_named(frame) else "x"
    return tuple(f"{prefix}{label}" for label in frame.columns)


def is_survival_array(y: Any) -> bool:
    """Whether y is scikit-survival's structured array of (event, time)."""
    names = getattr(getattr(y, "dtype", None), "names", None)
    return names is not None and len(names) == 2 and y.dtype[0].kind == "b"


def as_targets(y: Any, n_rows: int, allow_missing: bool = False) -> pd.DataFrame:
    """y as a DataFrame with a column for each output. Of several outputs, a row may lack some but not all."""
    if y is None:
        raise InputError("This requires y to be passed, but the target y is None.")
    if is_survival_array(y):
        raise InputError("y holds events and times, but censored targets cannot be used here.")
    if len(fields := getattr(getattr(y, "dtype", None), "names", None) or ()) > 1:
        raise InputError(
            f"y holds records of {listing(fields)}. Survival records need an event of type bool, and then a time; "
            "or pass the times as y, with censored=(event == 0). For several targets, pass pd.DataFrame(y)."
        )
    y = as_pandas(y)
    if isinstance(y, pd.Series) and y.name == "":  # How Polars spells "no name".
        y = y.rename(None)
    if not isinstance(y, pd.Series | pd.DataFrame):
        y = np.asarray(y)
        if y.ndim not in (1, 2):
            raise InputError(f"y must have one or two dimensions, but its shape is {y.shape}.")
    frame = pd.DataFrame(y)
    if len(frame) != n_rows:
        raise InputError(f"X has {n_rows:,} rows but y has {len(frame):,}.")
    if frame.shape[1] == 0:
        raise InputError("y has no columns.")
    if not allow_missing and (missing := frame.isna().all(axis=1).to_numpy()).any():
        raise InputError(
            f"y is missing (NaN) in {missing.sum():,} rows, first in row {frame.index[missing][0]}; "
            "leave those rows out."
        )
    return frame


def numeric_targets(y: pd.DataFrame, allow_gaps: bool = False) -> Array:
    """Regression targets as finite numbers, (n, M)."""
    if any(dtype.kind == "m" for dtype in y.dtypes):
        raise InputError("y holds durations; choose their unit, as in y / pd.Timedelta(days=1).")
    if any(dtype.kind in "cM" for dtype in y.dtypes):
        raise InputError("y must hold real numbers. Complex data not supported, and neither are dates.")
    try:
        values = y.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must hold numbers ({error}); for labels, use a classifier.") from error
    if (bad := (np.isinf(values) if allow_gaps else ~np.isfinite(values)).any(axis=1)).any():
        raise InputError(f"y contains infinity or NaN in row {y.index[bad][0]}; correct or leave out that row.")
    return values


def row_amounts(name: str, values: Any, index: pd.Index) -> Array:
    """One finite number, zero or more, for each row."""
    try:
        cells = np.asarray(as_pandas(values))
        # NumPy would count a time in ticks of whatever resolution it happens to have.
        if pd.api.types.infer_dtype(cells.ravel()).startswith(("time", "date")):
            raise TypeError("choose the unit of a duration, as in duration / pd.Timedelta(days=1)")
        amounts = cells.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers ({error}).") from error
    amounts = np.full(len(index), amounts) if amounts.ndim == 0 else amounts
    if amounts.shape != (len(index),):
        raise InputError(
            f"{name} must have one entry for each of the {len(index):,} rows; its shape is {amounts.shape}."
        )
    least = "above zero" if name == "exposure" else "zero or more"
    if (bad := ~np.isfinite(amounts) | (amounts <= 0.0 if name == "exposure" else amounts < 0.0)).any():
        raise InputError(f"{name} must be finite and {least}, but row {index[bad][0]} has {amounts[bad][0]:g}.")
    return amounts


def label_of(value: object) -> str:
    """As text, so that 4, 4.0 and " 4" are one."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def hashed(labels: list[str]) -> np.ndarray:
    """The same on every platform and in every process."""
    return (pd.util.hash_array(np.array(labels, dtype=object)) >> np.uint64(1)).astype(np.int64)


def listing(names: Sequence[object], most: int = 5) -> str:
    """Names quoted for a message, cut short when there are many."""
    shown = ", ".join(repr(str(name)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
