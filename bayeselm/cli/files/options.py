"""What a user, or a model's training table, can say about a file that does not speak for itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...errors import InputError

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_DECIMAL_NAMES = {"point": ".", "dot": ".", "comma": ","}


class Kind(NamedTuple):
    """What a column holds, and how it is written. `decimal` and `date_order` are None until a cell shows them."""

    holds: str
    """numbers, dates, booleans, text, categories or verbatim."""
    unit: str = ""
    decimal: str | None = None
    date_order: str | None = None


class Reading(NamedTuple):
    """How a table was read."""

    kinds: Mapping[str, Kind] = {}
    missing: Sequence[str] = ()
    delimiter: str | None = None
    decimal: str | None = None
    coerced: Sequence[str] = ()


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Whatever is left at None is detected."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    """A name, or a position counted from 1."""
    header_row: int | None = None
    """Counted from 1; 0 for a table with no header."""
    date_order: str | None = None
    missing: Sequence[str] = ()
    """Further spellings of a missing value."""
    not_missing: Sequence[str] = ()
    """Usual spellings of a missing value that here name a category, such as NA for North America."""
    coerce: Sequence[str] = ()
    """Columns of numbers or dates in which every other cell is missing."""
    categorical: Sequence[str] = ()
    drop: Sequence[str] = ()
    verbatim: Sequence[str] = ()
    """Columns to keep exactly as text, under the spelling given here."""
    only: Sequence[str] | None = None
    """The columns to read besides `verbatim`, under the spelling given here. Absent ones are passed over."""
    trained: Reading = field(default_factory=Reading)
    targets: Sequence[str] = ()
    """Columns in which a cell such as <0.5 is a bound, unless they hold classes."""
    task: str | None = None
    """Of those, if the user stated it."""

    def __post_init__(self) -> None:
        if self.delimiter is not None:
            delimiter = _DELIMITER_NAMES.get(self.delimiter.lower(), self.delimiter)
            if len(delimiter) != 1 or delimiter in '"\r\n\0':
                raise InputError(f"--delimiter takes one character, 'tab' or 'space', not {self.delimiter!r}.")
            object.__setattr__(self, "delimiter", delimiter)
        if self.decimal is not None:
            object.__setattr__(self, "decimal", _DECIMAL_NAMES.get(self.decimal.lower(), self.decimal))
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise InputError(f"--date-order takes dmy, mdy or ymd, not {self.date_order!r}.")
        if self.header_row is not None and self.header_row < 0:
            raise InputError("--header-row counts from 1, or is 0 for a table with no header.")
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(f"--encoding {self.encoding!r} is unknown; try utf-8, utf-16 or cp1252.") from None
