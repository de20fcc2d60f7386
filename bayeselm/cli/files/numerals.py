"""Reading numbers as people and spreadsheets write them."""

import re
from collections import Counter
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

_CURRENCY = "[$€£¥₹₩]"
_UNIT = re.compile(
    rf"[-+(]?({_CURRENCY}) ?[-+(]?[\d.,' ]+\)?|[-+(]?[\d.,' ]*\d\)?(?: ?({_CURRENCY}|%|°[CF]?)| ([^\W\d]\S{{0,11}}))"
)


def _pattern(decimal: str) -> str:
    # Groups of two are the Indian way: 12,34,567.
    groups = r"(,\d\d)*([,' ]\d{3})+" if decimal == "." else r"([.' ]\d{3})+"
    digits = rf"(\d+|[1-9]\d?\d?{groups})([{decimal}]\d*)?|[{decimal}]\d+"
    return rf"(?i)^[-+]?(({digits})(e[-+]?\d+)?|inf|infinity)$"


def plain_numbers(cells: pa.Array) -> pa.Array | None:
    """The cells as numbers if all are written as programs write them, which is the quick and common case."""
    try:
        # Arrow is slow to fail, so a few cells go first.
        cells[:20].cast(pa.float64())
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


class NumberStyle(NamedTuple):
    decimal: str = "."
    unit: str = ""
    """A sign or word beside the numbers, such as $, % or kg."""

    def parse(self, cells: pa.Array) -> pa.Array:
        """Numbers, with null for each cell that is not one in this style."""
        text = pc.replace_substring(pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-"), "’", "'")
        if self.unit == "%":
            # A bare 5 among percentages could be 5% or 500%.
            text = pc.if_else(pc.match_substring(text, "%"), text, None)
        if self.unit:
            text = pc.replace_substring_regex(text, rf" ?\Q{self.unit}\E ?", "", max_replacements=1)
        text = pc.replace_substring_regex(text, r"^\((.+)\)$|^(.+)-$", r"-\1\2")
        text = pc.if_else(pc.match_substring_regex(text, _pattern(self.decimal)), text, None)
        for separator in ("'", " ", "," if self.decimal == "." else "."):
            text = pc.replace_substring(text, separator, "")
        values = pc.replace_substring_regex(pc.replace_substring(text, ",", "."), r"^\+", "").cast(pa.float64())
        return pc.divide(values, 100.0) if self.unit == "%" else values


def common_unit(cells: pa.Array) -> str:
    """The unit that most of these cells carry, if any. A currency sign counts even if few have it."""
    sample = pc.utf8_normalize(cells[:200], "NFKC").to_pylist()
    matches = filter(None, (_UNIT.fullmatch(cell.replace("−", "-")) for cell in sample if len(cell) < 50))
    for unit, count in Counter(match[match.lastindex or 0] for match in matches).most_common(1):
        if "\\" not in unit and (2 * count > len(sample) or re.fullmatch(_CURRENCY, unit)):
            return unit
    return ""
