"""Reading dates, in whichever order their parts are written."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ..linalg.arrays import Array

_TIME = r"((?:[ T]|, )\d\d?:\d\d.*)?$"
_YEAR_FIRST = rf"^(\d{{4}})[-/.](\d\d?)[-/.](\d\d?){_TIME}"
ANY_ORDER = rf"^(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}|\d\d){_TIME}"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_NAMED_MONTH = rf"(?i)^{_WEEKDAY}(?:\d\d?[- ]?{_MONTH}[- ]?|{_MONTH} \d\d?,? )(?:\d{{4}}|\d\d){_TIME}"
_COMPACT_TIME = r"^\d{8}T\d{4}(\d\d)?$"
# Without a day, only a likely year and a possible month tell a date from a code or a fraction.
_YEAR, _MONTH_NUMBER = r"((?:1[7-9]|2[01])\d\d)", r"(0?[1-9]|1[0-2])"
_WHOLE_MONTHS = {
    rf"^{_YEAR}[-/M]{_MONTH_NUMBER}$": r"\1-\2-01",
    rf"^{_MONTH_NUMBER}[-/]{_YEAR}$": r"\2-\1-01",
    rf"(?i)^({_MONTH})(?:[-/ ]|, ){_YEAR}$": r"1 \1 \2",
    rf"(?i)^{_YEAR}[-/ ]({_MONTH})$": r"1 \2 \1",
}
_VERSION = r"^(\d\.\d\d?|\d\d\.\d)\.\d\d$"
ORDERS = {"dmy": r"\3-\2-\1\4", "mdy": r"\3-\1-\2\4", "ymd": r"\1-\2-\3\4"}
_ZONE = r"(?i)\d:\d\d.*(z|utc|gmt|[-+]\d\d(:?\d\d)?)$"
_DIGIT_LAYOUTS = ("%Y%m", "%Y%m%d", "%d%m%Y", "%m%d%Y", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S")
_LIKELY_YEARS = 1800, 2199
_FEWEST_DIGIT_DATES, _LEAST_SHARE_OF_DATES, _MOST_TRIED = 6, 0.9, 200


def look_like_dates(cells: pa.Array) -> pa.Array:
    if not _are_seasons(cells):
        cells = _with_first_days(cells)
    shaped = pc.match_substring_regex(cells, f"{_YEAR_FIRST}|{ANY_ORDER}|{_NAMED_MONTH}|{_COMPACT_TIME}")
    return pc.and_not(shaped, pc.match_substring_regex(cells, _VERSION))


def _are_seasons(cells: pa.Array) -> bool:
    """Whether all the cells that are shaped like 2010-11 name two years in a row."""
    pairs = cells.filter(pc.match_substring_regex(cells, r"^\d{4}[-/]\d\d$")).unique().to_pylist()
    return bool(pairs) and all((int(pair[:4]) + 1) % 100 == int(pair[5:]) for pair in pairs)


def _with_first_days(cells: pa.Array) -> pa.Array:
    """With each month that has no day, such as 03/2019, written as its first day."""
    for pattern, first_day in _WHOLE_MONTHS.items():
        cells = pc.replace_substring_regex(cells, pattern, first_day)
    return cells


def likely_readings(cells: pa.Array) -> dict[str, pa.Array]:
    """The cells as dates, in each order that makes as much sense of them as any other."""
    readings = {order: parse_dates(cells, order) for order in ORDERS}
    fewest = min(dates.null_count for dates in readings.values())
    readings = {order: dates for order, dates in readings.items() if dates.null_count == fewest}
    if "dmy" in readings and pc.all(pc.match_substring_regex(cells, r"^\d+\.")).as_py():
        # Nobody writes the month first between points.
        readings.pop("mdy", None)
    if "ymd" in readings and fewest < len(cells) and not pc.any(pc.match_substring_regex(cells, r"^\d+-")).as_py():
        # Between slashes or points a short year seldom leads, so it must bring the dates closer together to count.
        spans = [pc.max(dates).as_py() - pc.min(dates).as_py() for dates in readings.values()]
        if len(spans) > 1 and spans[-1] >= min(spans[:-1]):
            del readings["ymd"]
    return readings


def parse_dates(cells: pa.Array, order: str | None = None) -> pa.Array:
    """Times in UTC, with null for each cell that is no date. Without an `order`, only those that need none."""
    text = cells = _with_first_days(cells)
    if order:
        text = pc.replace_substring_regex(pc.if_else(look_like_dates(cells), cells, None), ANY_ORDER, ORDERS[order])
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


def have_zone(name: str, cells: pa.Array) -> bool | None:
    """Whether a column's dates state their time zone, or None if it has no date."""
    times = cells.filter(pc.match_substring(cells, ":"))
    is_zoned = pc.match_substring_regex(times, _ZONE)
    if is_zoned.true_count and is_zoned.false_count:
        zoned, plain = (times.filter(side)[0].as_py() for side in (is_zoned, pc.invert(is_zoned)))
        raise InputError(
            f"Column {name!r} holds times with a zone, such as {zoned!r}, and without one, such as {plain!r}; "
            "give a zone for all of them, or for none."
        )
    return bool(is_zoned.true_count) if cells.null_count < len(cells) else None


def digit_layouts(numbers: Array) -> list[str]:
    """The layouts in which nearly all these numbers spell a date, as 20220131 does. Few could do so by chance."""
    distinct = np.unique(numbers[~np.isnan(numbers)])
    if len(distinct) < _FEWEST_DIGIT_DATES or np.median(distinct) < 1e5:
        return []
    some = distinct[:: len(distinct) // _MOST_TRIED + 1]
    return [each for each in _DIGIT_LAYOUTS if parse_digits(some, each).notna().mean() >= _LEAST_SHARE_OF_DATES]


def parse_digits(numbers: Array, layout: str) -> pd.Series:
    """Dates, with NaT for each number that spells none. A number has lost any leading zero."""
    n_digits = len(pd.Timestamp(2000, 1, 1).strftime(layout))
    is_spelled = (numbers >= 10.0 ** (n_digits - 2)) & (numbers < 10.0**n_digits) & (numbers == np.floor(numbers))
    digits = pd.Series(np.where(is_spelled, numbers, 0).astype(np.int64)).astype(str).str.zfill(n_digits)
    dates = pd.to_datetime(digits, format=layout, errors="coerce")
    return dates.where(dates.dt.year.between(*_LIKELY_YEARS))


def _convert(text: pa.Array, layout: str) -> pa.Array:
    if text.null_count == len(text):
        return pa.nulls(len(text), pa.timestamp("us"))
    dates = pd.to_datetime(text.to_numpy(zero_copy_only=False), format=layout, errors="coerce", utc=True)
    return pa.array(dates.tz_localize(None).as_unit("us"))
