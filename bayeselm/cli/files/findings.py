"""What a user may want to overrule in the reading of a column."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...linalg.arrays import Array
from ...table.cells import CURRENCIES, MAGNITUDES
from ...table.dates import ANY_ORDER
from ...table.frames import listing
from .cells import Cells
from .detection import either_reading, loose_unit
from .options import Kind

_FIRST_PART = {"dmy": "day", "mdy": "month", "ymd": "year"}
# Negative whole numbers, runs of a digit as in 999, 9998 and 99.9, and the largest values of 16 bits.
_CODE = re.compile(r"-\d+|-?([789])\1+[78]?(\.9+)?|32767|65535")
_DATE_NAME, _SERIAL = re.compile(r"dat[eu]|day|time|stamp", re.IGNORECASE), r"^[34]\d{4}([.,]|$)"


def findings(cells: Cells, kind: Kind) -> Iterator[str]:
    """Sentences about this column, with {} where its name goes."""
    yield from _on_meaning(cells, kind)
    is_plain = cells.plain is not None and not cells.plain.null_count
    if not cells.is_text or (kind.holds == "numbers" and kind.decimal != "," and is_plain):
        return
    is_labels = kind.holds in ("text", "categories")
    kept = cells.labels if is_labels else cells.values
    if words := set(pc.utf8_trim_whitespace(cells.stored.filter(kept.is_null())).unique().to_pylist()) - {"", None}:
        yield f"{listing(sorted(words))} counted as missing in {{}}."
    if is_labels:
        yield from _on_labels(cells, kind)
    yield from _on_separators(cells, kind)
    if cells.is_coerced and not is_labels:
        yield f"Every cell that is not among the {kind.holds} counted as missing in {{}}."
    yield from _on_unit(cells, kind.unit)
    if kind.date_order and cells.has(ANY_ORDER):
        yield f"Dates were read with the {_FIRST_PART[kind.date_order]} first in {{}}; --date-order changes this."


def _on_meaning(cells: Cells, kind: Kind) -> Iterator[str]:
    """Numbers that were read as they stand, but may not mean what they seem to."""
    trained = cells.options.trained.kinds.get(cells.name, kind)
    units = {trained.unit, kind.unit}
    if trained.holds == kind.holds == "numbers" and len(units) > 1 and MAGNITUDES not in units:
        was, now = (repr(unit) if unit else "no unit" for unit in (trained.unit, kind.unit))
        yield f"Training had {was} in {{}} and this table has {now}; check that the numbers are on the same scale."
    if _DATE_NAME.search(cells.name) and cells.plain and pc.all(pc.match_substring_regex(cells.text, _SERIAL)).as_py():
        yield "The numbers in {} may be a spreadsheet's serial dates; if so, save them formatted as dates."


def _on_labels(cells: Cells, kind: Kind) -> Iterator[str]:
    if len(labels := cells.labels.unique()) > len(_bare(labels).unique()):
        yield "Labels that differ only in case, width or a full stop were kept apart in {}."
    if unit := loose_unit(cells.values.drop_null()):
        stray = cells.first(pc.and_(either_reading(cells.values, unit).is_null(), cells.values.is_valid()))
        yield f"{{}} was read as text, not as numbers in {unit!r}, because of {stray}."
    elif kind.holds == "categories":
        yield "Numbers among words, or too long to be measurements, were read as categories in {}."


def _on_separators(cells: Cells, kind: Kind) -> Iterator[str]:
    if kind.holds == "numbers" and cells.has(r"\d,\d"):
        yield f"Commas were read as {'decimal marks' if kind.decimal == ',' else 'thousands separators'} in {{}}."
    if kind.decimal == "," and cells.has(r"\d\.\d"):
        yield "Points were read as thousands separators in {}."


def _on_unit(cells: Cells, unit: str) -> Iterator[str]:
    if unit == MAGNITUDES or (unit in CURRENCIES and cells.has(r"(?i)\d ?[kmbt]")):
        yield "K, M and B were read as thousands, millions and billions in {}."
    elif unit.startswith("0:"):
        yield "Times were counted in their last part, so that 1:30 is 90 and 1:30:00 is 5,400, in {}."
    elif unit == "%":
        yield "Percentages were divided by 100 in {}."
    elif unit:
        yield f"The unit {unit!r} was left off in {{}}."


def _bare(labels: pa.Array) -> pa.Array:
    return pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(labels, "NFKC")), ".")


def missing_codes(values: Array, not_missing: Sequence[str]) -> Iterator[str]:
    """Sentences on a lowest or highest value that looks like a code, repeats, and lies far from all the others."""
    for code in (np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)):
        if not _CODE.fullmatch(word := f"{code:.15g}") or word in not_missing or (values == code).sum() < 2:
            continue
        # Surveys have families of codes, such as 997, 998 and 999.
        rest = np.setdiff1d(values[np.isfinite(values)], code + np.arange(-2, 3))
        if len(rest) < 2 or (rest[0] < 0 and abs(code) < 99):
            continue
        spread = np.ptp(np.quantile(rest, [0.1, 0.9])) * (0.25 if code < 0 <= rest[0] else 1)
        if np.abs(rest - code).min() > max(spread, 10 * np.median(np.diff(rest))):
            yield f"{word} repeats far from the other values in {{}}; if it means no value, pass --missing {word}."
