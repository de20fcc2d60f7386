"""A target's cells such as <0.006 and >5, which give only a bound on the true value."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .cells import Cells
from .detection import holding
from .options import Kind

_SIGN = r"^[<>]\s*([^=\s]?[-−.,]{0,2}\d)"
"""One character, such as a currency's, may come before the number."""
_MOST_CLASSES = 10


def split_bounds(cells: Cells, earlier: Kind | None) -> tuple[Cells, pd.Series | None]:
    """The cells without their signs, and each row's censoring; or the cells as they are, if they name classes."""
    if not cells.is_text or not (is_bound := pc.match_substring_regex(cells.text, _SIGN)).true_count:
        return cells, None
    text = pc.if_else(is_bound, pc.replace_substring_regex(cells.text, _SIGN, r"\1"), cells.stored)
    bare = Cells(cells.name, pa.chunked_array([pc.coalesce(text, cells.stored)]), cells.rows, cells.options)
    if not (earlier.holds == "numbers" if earlier else _are_measurements(cells, bare, is_bound)):
        return cells, None
    is_above = pc.starts_with(cells.text, ">").fill_null(False).to_numpy(zero_copy_only=False)
    codes = np.where(is_bound.fill_null(False).to_numpy(zero_copy_only=False), np.where(is_above, 1.0, -1.0), 0.0)
    return bare, pd.Series(codes, cells.rows)


def _are_measurements(cells: Cells, bare: Cells, is_bound: pa.Array) -> bool:
    """Rather than classes, such as 1, 2, 3 and >3."""
    if not _holds_numbers(bare):
        return False
    exact = cells.values.filter(pc.invert(is_bound)).drop_null()
    return cells.options.task == "regression" or _holds_numbers(cells) or len(exact.unique()) > _MOST_CLASSES


def _holds_numbers(cells: Cells) -> bool:
    return (kind := holding(cells)) is not None and kind.holds == "numbers"
