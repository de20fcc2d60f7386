"""Reading numbers and booleans as people and spreadsheets write them, for files and DataFrames alike."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = (
    *("", "NA", "na", "N/A", "n/a", "N/a", "n.a.", "N.A.", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "Null"),
    *("?", "\\N", "#N/A", "#NV", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
CURRENCIES = tuple("$€£¥₹₩")
_CURRENCY = f"[{''.join(CURRENCIES)}]"
_BEFORE_UNIT = r"[-+(]?[\d.,' ]*\d\)?"
_SUFFIXES = {3: "k thousand", 6: "m mn mm million", 9: "b bn billion", 12: "t trillion"}
_POWERS = {suffix: power for power, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_MAGNITUDE = f"(?i: ?(?:{'|'.join(_POWERS)}))"
MAGNITUDES = "K, M, B"
"""The unit of a column that mixes numbers such as 950, 312K and 56.7M."""
_WIDEST_GAP = 30.0
_UNIT = re.compile(
    rf"[-+(]?({_CURRENCY}) ?[-+(]?[\d.,' ]+{_MAGNITUDE}?\)?|{_BEFORE_UNIT}{_MAGNITUDE} ?({_CURRENCY})"
    rf"|{_BEFORE_UNIT}(?: ?({_CURRENCY}|%|°[CF]?)| ([^\W\d]\S{{0,11}}))"
)
_ATTACHED_UNIT = re.compile(rf"{_BEFORE_UNIT}([^\W\d_][^\s\d]{{0,11}}\d?)")
_TIME = re.compile(r"(-?)(\d{1,9})((?::[0-5]\d){1,2}(?:[.,]\d+)?) ?(?:([ap])\.?m\.?)?", re.IGNORECASE)


def parse_booleans(cells: pa.Array) -> pa.Array:
    return pc.index_in(pc.ascii_lower(cells), pa.array(["false", "true"])).cast(pa.bool_())


def plain_numbers(cells: pa.Array) -> pa.Array | None:
    """The cells as numbers if all are written as programs write them, which is the quick and common case."""
    try:
        # Arrow is slow to fail, so a few cells go first.
        cells[:20].cast(pa.float64())
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def parse_numbers(cells: pa.Array, decimal: str = ".", unit: str = "") -> pa.Array:
    """Numbers, with null for each cell that is not one. `unit` is as `common_unit` gives it."""
    text = pc.replace_substring(pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-"), "’", "'")
    if unit.startswith("0:"):
        return pa.array([_time(cell or "", unit) for cell in text.to_pylist()], pa.float64())
    if unit == "%":
        # A bare 5 among percentages could be 5% or 500%.
        text = pc.if_else(pc.match_substring(text, "%"), text, None)
    if unit:
        text = pc.replace_substring_regex(text, rf"^([-+(]?)\Q{unit}\E ?| ?\Q{unit}\E([-)]?)$", r"\1\2")
    text = pc.replace_substring_regex(text, r"^\((.+)\)$|^(.+)-$", r"-\1\2")
    if unit in (MAGNITUDES, *CURRENCIES):
        for suffix, power in _POWERS.items():
            text = pc.replace_substring_regex(text, rf"(?i)(\d) ?{suffix}$", rf"\1e{power}")
    # Groups of two are the Indian way: 12,34,567.
    groups = r"(,\d\d)*([,' ]\d{3})+" if decimal == "." else r"([.' ]\d{3})+"
    digits = rf"(\d+|[1-9]\d?\d?{groups})([{decimal}]\d*)?|[{decimal}]\d+"
    text = pc.if_else(pc.match_substring_regex(text, rf"(?i)^[-+]?(({digits})(e[-+]?\d+)?|inf|infinity)$"), text, None)
    text = pc.replace_substring_regex(text, r"^\+|[', ]" if decimal == "." else r"^\+|['. ]", "")
    values = pc.replace_substring(text, ",", ".").cast(pa.float64())
    return pc.divide(values, 100.0) if unit == "%" else values


def _time(cell: str, layout: str) -> float | None:
    """Counted in its last part, since 5:46 may be hours and minutes or minutes and seconds."""
    if not (match := _TIME.fullmatch(cell)) or cell.count(":") != layout.count(":"):
        return None
    sign, first, rest, half = match.groups()
    total = float(int(first) % 12 + 12 * (half in "pP") if half else first)
    for part in rest.split(":")[1:]:
        total = 60 * total + float(part.replace(",", "."))
    return -total if sign else total


def common_unit(cells: pa.Array, loosely: bool = False) -> str:
    """The unit that most of these cells carry, if any. A currency sign counts even if few have it.

    Codes can look like 5kg or 5:46, so those count only `loosely`. A time's unit is its layout, 0:00 or 0:00:00.
    """
    sample = pc.utf8_normalize(cells[:200], "NFKC").to_pylist()
    units: Counter[str] = Counter()
    for cell in (cell.replace("−", "-") for cell in sample if len(cell) < 50):
        if match := _UNIT.fullmatch(cell) or (loosely and _ATTACHED_UNIT.fullmatch(cell)):
            units[match[match.lastindex or 0]] += 1
        elif loosely and _TIME.fullmatch(cell):
            units["0" + ":00" * cell.count(":")] += 1
    if _are_magnitudes(units, sample):
        return MAGNITUDES
    for unit, count in units.most_common(1):
        if "\\" not in unit and (2 * (units.total() if loosely else count) > len(sample) or unit in CURRENCIES):
            return unit
    return ""


def _are_magnitudes(units: Counter[str], cells: list[str]) -> bool:
    """Not a lone m or t, which may be metres or tonnes, nor mM. Nor 300 K beside 290, which would leave a wide gap."""
    are_suffixes = all(unit.lower() in _POWERS and (unit.islower() or unit[0].isupper()) for unit in units)
    if not units or not are_suffixes or units.keys() <= {"m", "mm", "t"}:
        return False
    if len(units) > 1:
        return True
    text = pa.array(cells, pa.string())
    is_bare = parse_numbers(text).is_valid().to_numpy(zero_copy_only=False)
    sizes = np.abs(parse_numbers(text, unit=MAGNITUDES).to_numpy(zero_copy_only=False))
    least = np.nanmin(sizes[~is_bare], initial=np.inf)
    return bool(
        least < _WIDEST_GAP * 10.0 ** (_POWERS[next(iter(units)).lower()] - 3) * sizes[is_bare].max(initial=0.0)
    )
