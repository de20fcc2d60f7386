"""Deciding what kind of value each column holds, from its cells and those of its neighbours."""

from collections.abc import Sequence
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from .cells import Cells, Kind, parse_booleans
from .dates import look_like_dates, parse_dates
from .frames import listing
from .numerals import NumberStyle, common_unit

_SAMPLE_CELLS = 2_000


class Detector:
    """Settles the kinds of a table's columns. `delimiter` is None if the format stores numbers as numbers."""

    def __init__(self, columns: Sequence[Cells], delimiter: str | None) -> None:
        self.columns, self.delimiter = columns, delimiter

    def kind(self, cells: Cells) -> Kind:
        if cells.plain is not None:
            if _are_long_codes(cells):
                return Kind("categories")
            if not cells.is_text or self.delimiter is None or _shows_decimal_point(cells):
                return Kind("numbers")
        values = cells.values.drop_null()
        if not len(values):
            return Kind("numbers", NumberStyle(cells.options.decimal or self._table_mark or "."))
        if not parse_booleans(values).null_count:
            return Kind("booleans")
        if 2 * pc.sum(look_like_dates(values[:_SAMPLE_CELLS])).as_py() > len(values[:_SAMPLE_CELLS]):
            return self._dates(cells)
        unit = common_unit(values)
        point, comma = _both_readings(cells.values, unit)
        numbers = pc.coalesce(point, comma)
        if not _is_numeric(values, numbers.filter(cells.values.is_valid())):
            return Kind("text" if numbers.null_count == len(numbers) else "categories")
        return Kind("numbers", NumberStyle(cells.options.decimal or self._decimal_mark(cells, point, comma), unit))

    def _decimal_mark(self, cells: Cells, point: pa.Array, comma: pa.Array) -> str:
        if self.delimiter is None:
            # Text with commas may stand among true numbers, and those say nothing about how it was typed.
            unclear = pc.and_(pc.match_substring(cells.values, ","), comma.is_valid())
        else:
            if mark := _evident_mark(point, comma) or self._table_mark:
                return mark
            unclear = pc.not_equal(point, comma)
            if self.delimiter != ";":
                unclear = pc.and_(unclear, pc.match_substring(cells.values, ","))
        if not pc.any(unclear).as_py():
            return "."
        row, text = cells.first(unclear)
        raise InputError(
            f"Column {cells.name!r} holds {text!r} in row {row}, and the file does not show which mark is the "
            "decimal one; pass --decimal . or --decimal , to say."
        )

    @cached_property
    def _table_mark(self) -> str | None:
        """The decimal mark, if all the columns that show one agree."""
        marks = set()
        for cells in self.columns if self.delimiter else ():
            sample = cells.values.drop_null()[:_SAMPLE_CELLS]
            if pc.any(pc.match_substring_regex(sample, r"\d[.,]\d")).as_py():
                point, comma = _both_readings(sample, common_unit(sample))
                if 2 * pc.coalesce(point, comma).null_count < len(sample):
                    marks.add(_evident_mark(point, comma))
        marks.discard(None)
        return marks.pop() if len(marks) == 1 else None

    def _dates(self, cells: Cells) -> Kind:
        if cells.options.date_order:
            return Kind("dates", date_order=cells.options.date_order)
        distinct = cells.values.drop_null().unique()
        day_first, month_first = parse_dates(distinct, "dmy"), parse_dates(distinct, "mdy")
        if 2 * min(day_first.null_count, month_first.null_count) > len(distinct) + 1:
            # Codes such as 45-67-89 only have the shape of dates.
            return Kind("text")
        if day_first.null_count != month_first.null_count:
            return Kind("dates", date_order="dmy" if day_first.null_count < month_first.null_count else "mdy")
        # Nobody writes the month first between points.
        unclear = pc.and_not(pc.not_equal(day_first, month_first), pc.match_substring_regex(distinct, r"^\d+\."))
        if pc.any(unclear).as_py():
            row, text = cells.first(pc.is_in(cells.values, distinct.filter(unclear)))
            raise InputError(
                f"Column {cells.name!r} holds {text!r} in row {row}, where the day or the month may come first; "
                "pass --date-order dmy or --date-order mdy."
            )
        return Kind("dates")


def _are_long_codes(cells: Cells) -> bool:
    """Whether these are whole numbers so long that, as floats, different ones would become equal."""
    assert cells.plain is not None
    if pa.types.is_floating(cells.stored.type) or (pc.max(pc.abs(cells.plain)).as_py() or 0) < 2**53:
        return False
    is_whole = pc.all(pc.ascii_is_decimal(cells.text)).as_py()
    return bool(is_whole and len(cells.plain.unique()) < len(cells.text.unique()))


def _shows_decimal_point(cells: Cells) -> bool:
    """Whether a point stands where no thousands separator could."""
    return bool(pc.any(pc.match_substring_regex(cells.stored[:100], r"\.(\d?\d?$|\d{4})|^-?0\.")).as_py())


def _both_readings(text: pa.Array, unit: str) -> tuple[pa.Array, pa.Array]:
    """The cells as numbers with a decimal point, and with a decimal comma."""
    encoded = text.dictionary_encode()
    point, comma = (NumberStyle(mark, unit).parse(encoded.dictionary).take(encoded.indices) for mark in ".,")
    return point, comma


def _evident_mark(point: pa.Array, comma: pa.Array) -> str | None:
    if point.null_count == comma.null_count:
        return None
    return "." if point.null_count < comma.null_count else ","


def _is_numeric(text: pa.Array, numbers: pa.Array) -> bool:
    """Whether any words are strays among numbers, rather than categories beside them as in 2, 3, 4, more."""
    n_words, n_numbers = numbers.null_count, len(numbers) - numbers.null_count
    if n_numbers and n_words <= max(1, 0.1 * n_numbers):
        return True
    many_numbers = pc.count_distinct(numbers).as_py() > 10
    return many_numbers and (n_words <= n_numbers or len(text.filter(numbers.is_null()).unique()) <= 3)


def describe(columns: Sequence[Cells], kinds: Sequence[Kind]) -> list[str]:
    """Notes on the readings that a user may want to overrule."""
    findings: dict[str, list[str]] = {}
    for cells, kind in zip(columns, kinds, strict=True):
        for finding in _findings(cells, kind):
            findings.setdefault(finding, []).append(cells.name)
    return [f"{finding} in {listing(names)}." for finding, names in findings.items()]


def _findings(cells: Cells, kind: Kind) -> list[str]:
    if not cells.is_text or (kind == Kind("numbers") and cells.plain is not None and not cells.plain.null_count):
        return []
    findings = []
    kept = cells.text if kind.holds in ("text", "categories") else cells.values
    spellings = set(pc.utf8_trim_whitespace(cells.stored.filter(kept.is_null())).unique().to_pylist()) - {"", None}
    if spellings:
        findings.append(f"{listing(sorted(spellings))} counted as missing")
    if kind.holds == "categories":
        findings.append("Numbers among words, or too long to be measurements, were read as categories")
    if kind.holds == "numbers" and pc.any(pc.match_substring(kept, ",")).as_py():
        findings.append(
            f"Commas were read as {'decimal marks' if kind.style.decimal == ',' else 'thousands separators'}"
        )
    if kind.style.decimal == "," and pc.any(pc.match_substring(kept, ".")).as_py():
        findings.append("Points were read as thousands separators")
    if unit := kind.style.unit:
        findings.append("Percentages were divided by 100" if unit == "%" else f"The unit {unit!r} was left off")
    if kind.holds == "dates" and pc.any(pc.match_substring_regex(kept, r"^\d\d?[-/.]\d")).as_py():
        findings.append(f"Dates were read with the {'day' if kind.date_order == 'dmy' else 'month'} first")
    return findings
