"""Deciding what kind of value each column holds, from its cells, its neighbours' and the training table's."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ...table.cells import MAGNITUDES, common_unit, parse_booleans, parse_numbers
from ...table.dates import ANY_ORDER, likely_readings, look_like_dates
from .cells import Cells, each_distinct
from .options import Kind

_SAMPLE_CELLS = 2_000
_SIGN = r"^[<>]\s*([^=\s]?[-−.,]{0,2}\d)"
"""One character, such as a currency's, may come before the number."""
_MOST_CLASSES = 10


class Detector:
    """Settles the kinds of a block's columns. `delimiter` is None if the format stores numbers as numbers."""

    def __init__(self, columns: Sequence[Cells], delimiter: str | None) -> None:
        self.columns, self.delimiter = columns, delimiter

    def kind(self, cells: Cells, earlier: Kind | None) -> Kind | None:
        """What earlier blocks have shown, and what this one adds. None while the column has had no value."""
        kind, trained = earlier or holding(cells), cells.options.trained.kinds.get(cells.name, Kind("text"))
        # A format that stores numbers has already turned 5% into 0.05, and a duration into seconds.
        is_typed = cells.is_text and kind is not None and kind.holds == trained.holds == "numbers"
        if kind and is_typed and (self.delimiter or kind.unit) and not _are_on_one_scale(trained.unit, kind.unit):
            raise InputError(
                f"Column {cells.name!r} holds {cells.first(cells.values.is_valid())}, but the model was trained on "
                f"{f'numbers in {trained.unit!r}' if trained.unit else 'plain numbers'}; convert the column."
            )
        if kind and kind.holds == "numbers" and cells.is_text and not kind.decimal:
            # Another delimiter suggests another program, which may have other habits.
            habit = trained.decimal if cells.options.trained.delimiter == self.delimiter else None
            return kind._replace(decimal=cells.options.decimal or self._decimal(cells, kind.unit, habit))
        if kind and kind.holds == "dates" and not kind.date_order:
            return kind._replace(date_order=cells.options.date_order or _date_order(cells, trained.date_order))
        return kind

    def _decimal(self, cells: Cells, unit: str, habit: str | None) -> str | None:
        # Where text may stand among true numbers, their points say nothing about how it was typed.
        if (evident := _evident_mark(cells, unit)) and self.delimiter:
            return evident
        if not cells.has_marks:
            return None
        mark = self._table_mark or habit if self.delimiter else None
        unclear = [] if mark else [r"\d[.,]\d" if self.delimiter == ";" else r"^[^.]*\d,\d[^.]*$"]
        if not (evident or habit) and mark != "," and cells.has(r"^[^.,]*[1-9][^.,]*$"):
            # Beside 812, 5.770 may be thousands. A program that writes 812 for 812.000 would have dropped that zero.
            unclear.append(r"[1-9]\d*\.\d\d" + ("0" if mark or not self.delimiter else r"\d") + r"(\D|$)")
        if unclear and cells.has(pattern := "|".join(unclear)):
            raise InputError(
                f"Column {cells.name!r} holds {cells.first(pc.match_substring_regex(cells.text, pattern))}, and it is "
                "not certain which mark is the decimal one; pass --decimal . or --decimal , to say."
            )
        return mark or ("." if self.delimiter else None)

    @cached_property
    def _table_mark(self) -> str | None:
        """The decimal mark, if all the columns that show one agree."""
        marked = (cells for cells in self.columns if cells.has_marks)
        marks = {_evident_mark(cells, common_unit(cells.values.drop_null()), _SAMPLE_CELLS) for cells in marked}
        return marks.pop() if len(marks := marks - {None}) == 1 else None


def _are_on_one_scale(trained: str, unit: str) -> bool:
    """A unit in only one of two tables is taken to go for both, unless it multiplies the number, as % does."""
    if trained and unit:
        return trained == unit
    return not ({trained, unit} & {"%", "0:00", "0:00:00"} or (trained or unit) in ("k", "K", "M", "B"))


def holding(cells: Cells) -> Kind | None:
    if cells.plain is not None and cells.plain.null_count < len(cells.plain):
        return Kind("categories" if _are_long_codes(cells, cells.plain) else "numbers")
    if cells.is_coerced:
        cells = cells.with_digits()
    if not len(values := cells.values.drop_null()):
        return None
    if not parse_booleans(values).null_count:
        return Kind("booleans")
    distinct, sample = values.unique(), values[:_SAMPLE_CELLS]
    if 2 * pc.sum(look_like_dates(sample)).as_py() > len(sample):
        failures = next(iter(likely_readings(distinct[:_SAMPLE_CELLS]).values())).is_null()
        # Codes such as 45-67-89 only have the shape of dates.
        return Kind("text" if 2 * failures.true_count > len(failures) + 1 else "dates")
    return _numbers_or_labels(cells, values)


def _numbers_or_labels(cells: Cells, values: pa.Array) -> Kind:
    trained = cells.options.trained.kinds.get(cells.name)
    if trained and trained.unit == MAGNITUDES and not either_reading(values, MAGNITUDES).null_count:
        return Kind("numbers", MAGNITUDES)
    if trained and trained.holds == "numbers":
        return Kind("numbers", common_unit(values, loosely=True) or trained.unit * (trained.unit != "%"))
    numbers = either_reading(values, unit := common_unit(values))
    if numbers.null_count and (loose := loose_unit(values)):
        n_words = either_reading(values, loose).null_count
        if not n_words or (cells.is_coerced and n_words < numbers.null_count):
            return Kind("numbers", loose)
    if cells.is_coerced or _is_numeric(values, numbers):
        return Kind("numbers", unit)
    return Kind("text" if numbers.null_count == len(numbers) else "categories")


def loose_unit(values: pa.Array) -> str:
    """The unit of cells such as 5.77kg or 5:46, unless a few of them repeat, as the categories 2WD and 4WD do."""
    return common_unit(values, loosely=True) if len(values.unique()) > min(10, len(values) // 2) else ""


def either_reading(text: pa.Array, unit: str) -> pa.Array:
    """The cells as numbers, with whichever decimal mark suits each."""
    return each_distinct(text, lambda distinct: pc.coalesce(*(parse_numbers(distinct, mark, unit) for mark in ".,")))


def _evident_mark(cells: Cells, unit: str, most: int | None = None) -> str | None:
    """The decimal mark that makes numbers of more cells than the other does, and of most of them."""
    if cells.plain is not None and pc.any(pc.match_substring_regex(cells.stored[:100], r"\.(\d?\d?$|\d{4})")).as_py():
        return "."
    if not cells.has_marks:
        return None
    values = cells.values[:most].drop_null()
    point, comma = (each_distinct(values, partial(parse_numbers, decimal=mark, unit=unit)).null_count for mark in ".,")
    if point == comma or (most and 2 * min(point, comma) >= len(values)):
        return None
    return "." if point < comma else ","


def _date_order(cells: Cells, habit: str | None) -> str | None:
    """None if all the likely orders give the same dates."""
    text = cells.values.filter(pc.match_substring_regex(cells.values, ANY_ORDER)).unique()
    readings = likely_readings(text)
    if len(readings) == 1 or habit in readings:
        return habit if habit in readings else next(iter(readings))
    first, *others = readings.values()
    for differ in (pc.not_equal(first, dates) for dates in others):
        if differ.true_count:
            raise InputError(
                f"Column {cells.name!r} holds {cells.first(pc.is_in(cells.values, text.filter(differ)))}, and the "
                f"order of its day, month and year is not certain; pass --date-order {' or '.join(readings)}."
            )
    return None if "dmy" in readings else next(iter(readings))


def _are_long_codes(cells: Cells, numbers: pa.Array) -> bool:
    """Whether these are whole numbers so long that, as floats, different ones would become equal."""
    if pa.types.is_floating(cells.stored.type) or (pc.max(pc.abs(numbers)).as_py() or 0) < 2**53:
        return False
    return bool(pc.all(pc.ascii_is_decimal(cells.text)).as_py() and len(numbers.unique()) < len(cells.text.unique()))


def _is_numeric(text: pa.Array, numbers: pa.Array) -> bool:
    """Whether any words are strays among numbers, rather than categories beside them as in 2, 3, 4, more."""
    n_words, n_numbers = numbers.null_count, len(numbers) - numbers.null_count
    if n_numbers and n_words <= max(1, 0.1 * n_numbers):
        return True
    many_numbers = pc.count_distinct(numbers).as_py() > 10
    return many_numbers and (n_words <= n_numbers or len(text.filter(numbers.is_null()).unique()) <= 3)


def split_bounds(cells: Cells, earlier: Kind | None) -> tuple[Cells, pd.Series | None]:
    """A target's cells such as <0.006 and >5 without their signs, and each row's censoring.

    Cells that name classes stay as they are.
    """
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
