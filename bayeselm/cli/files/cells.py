"""One column's cells, and reading them as the kind of value that the column holds."""

import unicodedata
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...data.limits import MAX_CELL_LENGTH
from ...errors import InputError
from ...linalg.arrays import Array, Indices
from .dates import depend_on_order, look_like_dates, parse_dates
from .names import short
from .numerals import NumberStyle, plain_numbers
from .options import ReadOptions

_MISSING = (
    *("", "NA", "na", "N/A", "n/a", "N/a", "n.a.", "N.A.", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "Null"),
    *("?", "\\N", "#N/A", "#NV", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
# Missing among numbers, dates or booleans, but fair names for a category.
_PLACEHOLDERS = pa.array(["-", "--", "---", "–", "—", ".", "..", "none", "nil", "missing", "na", "nan", "n/a", "null"])
_BOOLEANS = pa.array(["false", "true"])
# The apostrophe that keeps a spreadsheet from taking text for a formula.
FORMULA_GUARD = r"^'([-=+@])"


class Cells:
    """One column of a block of rows."""

    def __init__(self, name: str, column: pa.ChunkedArray, rows: Indices, options: ReadOptions) -> None:
        self.name, self.rows, self.options = name, rows, options
        self.stored = _numbers_or_text(name, column)
        self.is_text = self.stored.type == pa.string()
        # A character takes at least a byte, and bytes are quicker to count.
        if self.is_text and (pc.max(pc.binary_length(self.stored)).as_py() or 0) > MAX_CELL_LENGTH:
            too_long = pc.greater(pc.utf8_length(self.stored), MAX_CELL_LENGTH)
            if (position := pc.index(too_long, True).as_py()) >= 0:
                raise InputError(
                    f"Column {name!r} has a cell past the limit of {MAX_CELL_LENGTH:,} characters in row "
                    f"{rows[position]}; shorten it, or pass --drop {name!r}."
                )

    @cached_property
    def plain(self) -> pa.Array | None:
        """The numbers, if the cells need no interpretation."""
        if not self.is_text:
            return self.stored.cast(pa.float64(), safe=False)
        if self.options.decimal == ",":
            return None
        numbers = plain_numbers(self.stored)
        return plain_numbers(self.text) if numbers is None else numbers

    @cached_property
    def text(self) -> pa.Array:
        """Without padding, and null where missing."""
        text = pc.utf8_trim_whitespace(self.stored.cast(pa.string()))
        missing = pa.array([*_MISSING, *(word.strip() for word in self.options.missing)])
        return pc.if_else(pc.is_in(text, missing), None, text)

    @property
    def names(self) -> pa.Array:
        """The text as the names of categories, some of which may look like a missing value."""
        text = pc.utf8_trim_whitespace(self.stored.cast(pa.string()))
        return pc.if_else(pc.is_in(text, pa.array(self.options.not_missing, pa.string())), text, self.text)

    @cached_property
    def values(self) -> pa.Array:
        """The text, null also where a placeholder stands."""
        return pc.if_else(pc.is_in(pc.ascii_lower(self.text), _PLACEHOLDERS), None, self.text)

    def first(self, mask: pa.Array) -> tuple[int, str]:
        """The row and the text of the first cell in `mask`."""
        position = pc.index(mask, True).as_py()
        return int(self.rows[position]), short(self.text[position].as_py())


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


class Kind(NamedTuple):
    """What a column holds, and how it is written."""

    holds: Literal["numbers", "dates", "booleans", "text", "categories", "verbatim"]
    style: NumberStyle = NumberStyle()
    date_order: str | None = None
    """None while no cell has shown it."""
    unclear: str = ""
    """A pattern for the numbers that cannot be read, because the decimal mark is not known."""

    def read(self, cells: Cells) -> Any:
        """The cells as an array for pandas."""
        if self.holds == "verbatim":
            return cells.stored.cast(pa.string()).fill_null("").to_pandas().array
        if self.holds in ("text", "categories"):
            labels = _each_distinct(cells.names, _labels).to_pandas()
            return (labels.astype("category") if self.holds == "categories" else labels).array
        if self.holds == "numbers":
            return self._numbers(cells)
        if self.holds == "dates":
            return self._dates(cells)
        return pd.array(self._parse(cells, parse_booleans).to_numpy(zero_copy_only=False), dtype="boolean")

    def _numbers(self, cells: Cells) -> Array:
        if (
            self.unclear
            and cells.is_text
            and pc.any(unclear := pc.match_substring_regex(cells.stored, self.unclear)).as_py()
        ):
            row, text = cells.first(unclear)
            raise InputError(
                f"Column {cells.name!r} holds {text!r} in row {row}, and it is not certain which mark is the "
                "decimal one; pass --decimal . or --decimal , to say."
            )
        plain = cells.plain if self.style == NumberStyle() or not cells.is_text else None
        values = (self._parse(cells, self.style.parse) if plain is None else plain).to_numpy(zero_copy_only=False)
        if not cells.options.missing:
            return values
        # So that --missing -999 also covers -999.0.
        codes = self.style.parse(pa.array(cells.options.missing, pa.string())).drop_null()
        return np.where(np.isin(values, codes), np.nan, values)

    def _dates(self, cells: Cells) -> np.ndarray:
        if not self.date_order and pc.any(unclear := _each_distinct(cells.values, depend_on_order)).as_py():
            row, text = cells.first(unclear)
            raise InputError(
                f"Column {cells.name!r} holds {text!r} in row {row}, and it is not certain whether the day or the "
                "month comes first; pass --date-order dmy or --date-order mdy."
            )
        return self._parse(cells, lambda text: parse_dates(text, self.date_order or "dmy")).to_numpy(
            zero_copy_only=False
        )

    def _parse(self, cells: Cells, parse: Callable[[pa.Array], pa.Array]) -> pa.Array:
        parsed = _each_distinct(cells.values, parse)
        if parsed.null_count == cells.values.null_count:
            return parsed
        row, word = cells.first(pc.and_(parsed.is_null(), cells.values.is_valid()))
        advice = f"correct it, or pass --missing {word!r} if it means no value, or --categorical {cells.name!r}"
        other = "," if self.style.decimal == "." else "."
        if self.holds == "numbers" and NumberStyle(other, self.style.unit).parse(pa.array([word]))[0].is_valid:
            advice = f"use one decimal mark throughout, or check --decimal (read as {self.style.decimal!r})"
        elif self.holds == "dates" and look_like_dates(pa.array([word]))[0].as_py():
            advice = f"correct it, check --date-order, or pass --missing {word!r}"
        elif row == cells.rows[0]:
            advice += "; if that row is part of the heading, delete it or check --header-row"
        raise InputError(f"Column {cells.name!r} holds {self.holds}, but row {row} holds {word!r}; {advice}.")


def _each_distinct(text: pa.Array, parse: Callable[[pa.Array], pa.Array]) -> pa.Array:
    encoded = text.dictionary_encode()
    return parse(encoded.dictionary).take(encoded.indices)


def _labels(text: pa.Array) -> pa.Array:
    """One spelling for each category, whichever program wrote it: 4.0 is 4."""
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        # Older releases of Arrow split accents off when asked to compose them.
        text = pa.array(unicodedata.normalize("NFC", label).replace("\xa0", " ") for label in text.to_pylist())
    text = pc.replace_substring_regex(text, r"^(-?\d+)[.,]0$", r"\1")
    return pc.replace_substring_regex(text, FORMULA_GUARD, r"\1")


def parse_booleans(text: pa.Array) -> pa.Array:
    return pc.index_in(pc.ascii_lower(text), _BOOLEANS).cast(pa.bool_())
