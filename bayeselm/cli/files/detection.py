"""Deciding what kind of value each column holds, from its cells and those of its neighbours."""

from collections.abc import Sequence
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from ...data.frames import listing
from .cells import Cells, Kind, parse_booleans
from .dates import look_like_dates, parse_dates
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
            if not cells.is_text:
                return Kind("numbers")
            if _shows_decimal_point(cells):
                return self._numbers(cells, ".")
            if not pc.any(pc.match_substring(cells.stored, ".")).as_py():
                return self._numbers(cells, None)
        values = cells.values.drop_null()
        if not len(values):
            return self._numbers(cells, None)
        if not parse_booleans(values).null_count:
            return Kind("booleans")
        if 2 * pc.sum(look_like_dates(values[:_SAMPLE_CELLS])).as_py() > len(values[:_SAMPLE_CELLS]):
            return _dates(values.unique(), cells.options.date_order)
        unit = common_unit(values)
        point, comma = _both_readings(values, unit)
        numbers = pc.coalesce(point, comma)
        if _is_numeric(values, numbers):
            return self._numbers(cells, _evident_mark(point, comma), unit)
        return Kind("text" if numbers.null_count == len(numbers) else "categories")

    def _numbers(self, cells: Cells, evident_mark: str | None, unit: str = "") -> Kind:
        # Where text may stand among true numbers, their points say nothing about how it was typed.
        mark = cells.options.decimal or (self.delimiter and (evident_mark or self._table_mark))
        if mark:
            return Kind("numbers", NumberStyle(mark, unit))
        # 1.234 is a fraction, unless semicolons hint at a country where it is not.
        unclear = r"\d[.,]\d" if self.delimiter == ";" else r"^[^.]*\d,\d[^.]*$"
        return Kind("numbers", NumberStyle(".", unit), unclear=unclear)

    @cached_property
    def _table_mark(self) -> str | None:
        """The decimal mark, if all the columns that show one agree."""
        marks: set[str | None] = set()
        for cells in self.columns:
            if cells.plain is not None and _shows_decimal_point(cells):
                marks.add(".")
            elif pc.any(pc.match_substring_regex(cells.stored[:_SAMPLE_CELLS], r"\d[.,]\d")).as_py():
                sample = cells.values[:_SAMPLE_CELLS].drop_null()
                point, comma = _both_readings(sample, common_unit(sample))
                if 2 * pc.coalesce(point, comma).null_count < len(sample):
                    marks.add(_evident_mark(point, comma))
        marks.discard(None)
        return marks.pop() if len(marks) == 1 else None


def _dates(distinct: pa.Array, order: str | None) -> Kind:
    failures = {order: parse_dates(distinct, order).null_count for order in ("dmy", "mdy")}
    if 2 * min(failures.values()) > len(distinct) + 1:
        # Codes such as 45-67-89 only have the shape of dates.
        return Kind("text")
    evident = min(failures, key=failures.__getitem__) if failures["dmy"] != failures["mdy"] else None
    return Kind("dates", date_order=order or evident)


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
    is_plain = kind.style == NumberStyle() and cells.plain is not None and not cells.plain.null_count
    if not cells.is_text or (kind.holds == "numbers" and is_plain):
        return []
    findings = []
    is_labels = kind.holds in ("text", "categories")
    kept = cells.text if is_labels else cells.values
    spellings = set(pc.utf8_trim_whitespace(cells.stored.filter(kept.is_null())).unique().to_pylist()) - {"", None}
    if spellings:
        findings.append(f"{listing(sorted(spellings))} counted as missing")
    if is_labels and len(labels := kept.unique()) > len(pc.utf8_lower(labels).unique()):
        findings.append("Labels that differ only in case were kept apart")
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
        findings.append(f"Dates were read with the {'month' if kind.date_order == 'mdy' else 'day'} first")
    return findings
