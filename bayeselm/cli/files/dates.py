"""Reading dates, in whichever order their parts are written."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_TIME = r"((?:[ T]|, )\d\d?:\d\d.*)?$"
_YEAR_FIRST = rf"^(\d{{4}})[-/.](\d\d?)[-/.](\d\d?){_TIME}"
_YEAR_LAST = rf"^(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}|\d\d){_TIME}"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_NAMED_MONTH = rf"(?i)^(?:\d\d?[- ]{_MONTH}[- ]|{_MONTH} \d\d?,? )(?:\d{{4}}|\d\d){_TIME}"
_VERSION = r"^(\d\.\d\d?|\d\d\.\d)\.\d\d$"


def look_like_dates(cells: pa.Array) -> pa.Array:
    shaped = pc.match_substring_regex(cells, f"{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED_MONTH}")
    return pc.and_not(shaped, pc.match_substring_regex(cells, _VERSION))


def depend_on_order(cells: pa.Array) -> pa.Array:
    """Which cells are another date when the month comes first. Nobody writes it first between points."""
    differ = pc.not_equal(parse_dates(cells, "dmy"), parse_dates(cells, "mdy"))
    return pc.and_not(differ, pc.match_substring_regex(cells, r"^\d+\."))


def parse_dates(cells: pa.Array, order: str) -> pa.Array:
    """Times in UTC, with null for each cell that is no date. `order` is "dmy" or "mdy"."""
    cells = pc.if_else(look_like_dates(cells), cells, None)
    text = pc.replace_substring_regex(cells, _YEAR_LAST, r"\3-\2-\1\4" if order == "dmy" else r"\3-\1-\2\4")
    # Two-digit years run from 1969 to 2068, as in POSIX.
    text = pc.replace_substring_regex(text, r"^((69|[7-9]\d)-\d)", r"19\1")
    text = pc.replace_substring_regex(text, r"^(\d\d-\d)", r"20\1")
    text = pc.replace_substring_regex(text, _YEAR_FIRST, r"\1-\2-\3\4")
    text = pc.replace_substring_regex(pc.replace_substring(text, ", ", " "), " (UTC|GMT)$", "")
    dates = _convert(text, "ISO8601")
    for layout in ("%Y-%m-%d %I:%M %p", "%Y-%m-%d %I:%M:%S %p"):
        dates = pc.coalesce(dates, _convert(pc.if_else(dates.is_null(), text, None), layout))
    # The lenient parser would swap an impossible day and month, so it sees only months that are spelled out.
    named = pc.and_not(pc.match_substring_regex(cells, _NAMED_MONTH), pc.match_substring_regex(cells, ":.* [A-Z]{3,}$"))
    return pc.coalesce(dates, _convert(pc.if_else(named, cells, None), "mixed"))


def _convert(text: pa.Array, layout: str) -> pa.Array:
    if text.null_count == len(text):
        return pa.nulls(len(text), pa.timestamp("us"))
    dates = pd.to_datetime(text.to_numpy(zero_copy_only=False), format=layout, errors="coerce", utc=True)
    return pa.array(dates.tz_localize(None).as_unit("us"))
