"""Telling regression from classification."""

import pandas as pd

from ..errors import InputError
from .frames import listing

_AMOUNT = r"([A-Z]{2,3} ?)?\W{0,3}\d"
"""A number at the start, perhaps after a currency."""
_MOST_CODED_CLASSES = 10
_ROWS_PER_CODED_CLASS = 5
ROWS_THAT_SETTLE_A_VALUE = _MOST_CODED_CLASSES * _ROWS_PER_CODED_CLASS
"""Further rows with the same value never change the task."""


def infer_task(y: pd.Series | pd.DataFrame) -> tuple[str, str]:
    """The task that suits a target, and a clause that says why."""
    if isinstance(y, pd.DataFrame):
        return infer_task(y.iloc[:, 0]) if y.shape[1] == 1 else ("regression", "there are several targets")
    values = y.dropna().infer_objects()
    distinct = values.nunique()
    if values.dtype.kind == "b":
        return "classification", "the target is true or false"
    if values.dtype.kind not in "iuf":
        seldom_repeat = distinct > max(_MOST_CODED_CLASSES, len(values) / 2)
        if seldom_repeat and values.astype(str).str.match(_AMOUNT).mean() > 0.5:
            raise InputError(
                f"The target {y.name!r} holds amounts as text, such as {listing(values.iloc[:2].tolist())}. Write them "
                "as numbers in one unit; if they are classes, pass --task classification or a classifier."
            )
        return "classification", f"the target holds {distinct:,} label{'s' * (distinct != 1)}"
    if (values % 1 != 0).any():
        return "regression", "the target holds numbers with fractions"
    if distinct == 2:
        return "classification", "the target has only two values"
    # Class codes run without gaps from 0 or 1, and each recurs. Scores and counts seldom do all of that.
    are_codes = values.min() in (0, 1) and values.max() - values.min() + 1 == distinct
    if are_codes and 2 < distinct <= min(_MOST_CODED_CLASSES, len(values) / _ROWS_PER_CODED_CLASS):
        return "classification", f"the target holds only the whole numbers {values.min():.0f} to {values.max():.0f}"
    return "regression", f"the target holds {distinct:,} different number{'s' * (distinct != 1)}"
