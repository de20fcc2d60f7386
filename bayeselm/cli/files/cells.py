"""One column's cells, and reading them as the kind of value that the column holds."""

import unicodedata
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ...linalg.arrays import Array, Indices
from ...table.cells import MISSING, parse_booleans, parse_numbers, plain_numbers
from ...table.dates import have_zone, look_like_dates, parse_dates
from ...table.limits import MAX_CELL_LENGTH
from .names import FORMULA_GUARD, folded, short
from .options import Kind, ReadOptions

# Missing among numbers, dates or booleans, but fair names for a category.
_PLACEHOLDERS = pa.array(["-", "--", "---", "–", "—", ".", "..", "none", "nil", "missing", "na", "nan", "n/a", "null"])


class Cells:
    """One column of a block of rows."""

    def __init__(self, name: str, column: pa.ChunkedArray, rows: Indices, options: ReadOptions) -> None:
        self.name, self.rows, self.options = name, rows, options
        trained = options.trained.kinds.get(name)
        # A model that learned from the serial numbers of periods goes on getting them.
        if _is_period(column) and not (trained and trained.holds == "numbers"):
            column = _first_days(name, column)
        self.order = _declared_order(column)
        self.is_coerced = folded(name) in map(folded, (*options.coerce, *options.trained.coerced))
        self.stored = _numbers_or_text(name, column)
        self.is_text = self.stored.type == pa.string()
        # A character takes at least a byte, and bytes are quicker to count.
        if self.is_text and (pc.max(pc.binary_length(self.stored)).as_py() or 0) > MAX_CELL_LENGTH:
            too_long = pc.greater(pc.utf8_length(self.stored), MAX_CELL_LENGTH)
            if (position := pc.index(too_long, True).as_py()) >= 0:
                limit = f"the limit of {MAX_CELL_LENGTH:,} characters in row {rows[position]}"
                raise InputError(f"Column {name!r} has a cell past {limit}; shorten it, or pass --drop {name!r}.")

    @cached_property
    def plain(self) -> pa.Array | None:
        """The numbers, if the cells need no interpretation."""
        if not self.is_text:
            return self.stored.cast(pa.float64(), safe=False)
        return plain_numbers(self.stored) or plain_numbers(self.text)

    @cached_property
    def text(self) -> pa.Array:
        """Without padding, and null where missing."""
        text = pc.utf8_trim_whitespace(self.stored.cast(pa.string()))
        missing = pa.array([*MISSING, *(word.strip() for word in self.options.missing)])
        return pc.if_else(pc.is_in(text, missing), None, text)

    @cached_property
    def values(self) -> pa.Array:
        """The text, null also where a placeholder stands."""
        return pc.if_else(pc.is_in(pc.ascii_lower(self.text), _PLACEHOLDERS), None, self.text)

    @cached_property
    def labels(self) -> pa.Array:
        """The text as the names of classes or categories, some of which may look like a missing value."""
        text = pc.utf8_trim_whitespace(self.stored.cast(pa.string()))
        kept = pc.is_in(text, pa.array(self.options.not_missing, pa.string()))
        return each_distinct(pc.if_else(kept, text, self.text), _composed)

    @cached_property
    def has_marks(self) -> bool:
        """Whether a point or comma stands by a digit. A plain search is the quicker way to learn that none does."""
        return any(pc.match_substring(self.stored, mark).true_count for mark in ".,") and self.has(r"\d[.,]|[.,]\d")

    def with_digits(self) -> "Cells":
        """With every cell that lacks a digit emptied."""
        text = pc.if_else(pc.match_substring_regex(self.text, r"\d"), self.text, None)
        return Cells(self.name, pa.chunked_array([text]), self.rows, self.options)

    def has(self, pattern: str) -> bool:
        return bool(pc.any(pc.match_substring_regex(self.stored, pattern)).as_py())

    def first(self, mask: pa.Array) -> str:
        """The first cell in `mask` and its row, for a message."""
        position = pc.index(mask, True).as_py()
        return f"{short(self.text[position].as_py())!r} in row {self.rows[position]}"

    def read(self, kind: Kind) -> Any:
        """The cells as an array for pandas."""
        if kind.holds == "verbatim":
            return self.stored.cast(pa.string()).fill_null("").to_pandas().array
        if kind.holds in ("text", "categories"):
            # One spelling for each category, whichever program wrote it: 4.0 is 4.
            labels = pc.replace_substring_regex(self.labels, r"^(-?\d+)[.,]0$", r"\1").to_pandas()
            return (labels.astype("category") if kind.holds == "categories" else labels).array
        if kind.holds == "numbers":
            return self._numbers(kind)
        if kind.holds == "dates":
            dates = pd.Series(self._parse(kind, lambda text: parse_dates(text, kind.date_order or "dmy")))
            is_zoned = have_zone(self.name, self.values.filter(pa.array(dates.notna())).unique())
            return (dates.dt.tz_localize("UTC") if is_zoned else dates).array
        return pd.array(self._parse(kind, parse_booleans), dtype="boolean")

    def _numbers(self, kind: Kind) -> Array:
        if (not self.is_text or (kind.decimal != "," and not kind.unit)) and self.plain is not None:
            values = self.plain.to_numpy(zero_copy_only=False)
        else:
            values = self._parse(kind, lambda text: parse_numbers(text, kind.decimal or ".", kind.unit))
        if words := pa.array(self.options.missing, pa.string()):
            # So that --missing -999 also covers -999.0, -999,0 and -999%.
            codes = pc.coalesce(*(parse_numbers(words, mark) for mark in (kind.decimal or ".", ".", ","))).drop_null()
            if pa.types.is_floating(self.stored.type):
                codes = codes.cast(self.stored.type, safe=False).cast(pa.float64())  # As single precision rounds them.
            values = np.where(np.isin(values, np.divide(codes, 100 if kind.unit == "%" else 1)), np.nan, values)
        return values

    def _parse(self, kind: Kind, parse: Callable[[pa.Array], pa.Array]) -> np.ndarray:
        parsed = each_distinct(self.values, parse)
        if self.is_coerced or parsed.null_count == self.values.null_count:
            return parsed.to_numpy(zero_copy_only=False)
        is_wrong = pc.and_(parsed.is_null(), self.values.is_valid())
        position = pc.index(is_wrong, True).as_py()
        cell, word = self.text[position : position + 1], short(self.text[position].as_py())
        found, as_missing = repr(word), f"--missing {word!r} if it means no value"
        if (n_words := len(self.values.filter(is_wrong).unique())) > 1:
            found += f", the first of {n_words:,} different such cells"
            as_missing = f"--coerce {self.name!r} if they all mean no value"
        advice = f"correct it, or pass {as_missing}, or --categorical {self.name!r}"
        if kind.holds == "numbers" and parse_numbers(cell, "." if kind.decimal == "," else ",", kind.unit)[0].is_valid:
            advice = f"use one decimal mark throughout, or check --decimal (read as {kind.decimal or '.'!r})"
        elif kind.holds == "dates" and look_like_dates(cell)[0].as_py():
            advice = f"correct it, check --date-order, or pass {as_missing}"
        elif position == 0:
            advice += "; if that row is part of the heading, delete it or check --header-row"
        holds = f"{kind.holds} in {kind.unit!r}" if kind.unit else kind.holds
        raise InputError(f"Column {self.name!r} holds {holds}, but row {self.rows[position]} holds {found}; {advice}.")


def each_distinct(text: pa.Array, parse: Callable[[pa.Array], pa.Array]) -> pa.Array:
    encoded = text.dictionary_encode()
    return parse(encoded.dictionary).take(encoded.indices)


def _declared_order(column: pa.ChunkedArray) -> list[str]:
    """The categories from the lowest, if the file gives them an order."""
    if not (pa.types.is_dictionary(column.type) and column.type.ordered):
        return []
    labels = _composed(pc.utf8_trim_whitespace(column.combine_chunks().dictionary.cast(pa.string())).drop_null())
    return labels.unique().to_pylist()


def _is_period(column: pa.ChunkedArray) -> bool:
    return isinstance(column.type, pa.ExtensionType) and column.type.extension_name == "pandas.period"


def _first_days(name: str, periods: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return pa.chunked_array([pa.array(periods.to_pandas().dt.start_time)])
    except (ValueError, OverflowError) as error:
        raise InputError(f"Column {name!r} holds periods that are no dates ({error}); pass --drop {name!r}.") from error


def _numbers_or_text(name: str, column: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column.combine_chunks()
    if pa.types.is_decimal(column.type):
        return column.cast(pa.string()).cast(pa.float64()).combine_chunks()
    if pa.types.is_duration(column.type):
        return pa.array(column.to_pandas().dt.total_seconds())
    try:
        return column.cast(pa.string()).combine_chunks()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"Column {name!r} holds neither numbers, dates nor text; pass --drop {name!r}.") from error


def _composed(text: pa.Array) -> pa.Array:
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        # Older releases of Arrow split accents off when asked to compose them.
        text = pa.array(unicodedata.normalize("NFC", label).replace("\xa0", " ") for label in text.to_pylist())
    return pc.replace_substring_regex(text, FORMULA_GUARD, r"\1")
