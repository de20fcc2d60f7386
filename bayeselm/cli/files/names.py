"""Matching the column names that a user types to those in a file."""

import difflib
import unicodedata
from collections.abc import Iterable

from ...errors import InputError
from ...table.frames import listing

# The apostrophe that keeps a spreadsheet from taking text for a formula.
FORMULA_GUARD = r"^'([-=+@])"


def folded(name: str) -> str:
    """What is left of a name when case and padding are ignored, and an underscore counts as a space."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


def find_column(name: str, columns: Iterable[str], flag: str) -> str:
    """The column called `name`: exactly, or else ignoring case and padding. `flag` is the option that named it."""
    columns = list(columns)
    if name in columns:
        return name
    matches = list(dict.fromkeys(column for column in columns if folded(column) == folded(name)))
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"{flag} {name!r} could mean any of {listing(matches)}; spell it exactly.")
    spellings = {folded(column): column for column in columns}
    if nearest := difflib.get_close_matches(folded(name), spellings, n=1):
        raise InputError(f"{flag} {name!r} is not a column; did you mean {spellings[nearest[0]]!r}?")
    raise InputError(f"{flag} {name!r} is not a column; the columns are {listing(list(map(short, columns)), 12)}.")


def short(text: str) -> str:
    """A cell cut to a length that suits a message."""
    return text if len(text) <= 40 else f"{text[:37]}..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
