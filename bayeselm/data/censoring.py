"""Targets that are only bounds on the true values."""

from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..linalg.arrays import Array


def censoring_codes(censored: Any, index: pd.Index) -> Array:
    """1 where the true value is above the target, −1 where it is below, and 0 where it is the target."""
    given = np.asarray(censored.to_pandas() if hasattr(censored, "to_pandas") else censored, dtype=object)
    if given.shape != (len(index),):
        raise InputError(
            f"censored must have one entry for each of the {len(index):,} rows; its shape is {given.shape}."
        )
    if (wrong := ~pd.Series(given).isin([0, 1, -1]).to_numpy()).any():
        raise InputError(
            "censored must be 0 or False (exact), 1 or True (the true value is above) or -1 (below), but row "
            f"{index[wrong][0]} holds {given[wrong][0]!r}."
        )
    return given.astype(float)


def split_survival(y: Any, censored: Any) -> tuple[Any, Any]:
    """The times and their censoring, if y is scikit-survival's array of (event, time); else both as they are."""
    names = getattr(getattr(y, "dtype", None), "names", None)
    if not isinstance(y, np.ndarray) or names is None or len(names) != 2 or y.dtype[0].kind != "b":
        return y, censored
    if censored is not None:
        raise InputError("y holds events and times, which already say what is censored; leave out censored.")
    return pd.Series(y[names[1]].astype(float), name=names[1]), ~y[names[0]]
