"""Choosing the columns to read, and what to call them."""

import re
import unicodedata
from collections import Counter

from ...errors import InputError
from .grid import Grid
from .names import FORMULA_GUARD, find_column, folded, short
from .options import ReadOptions

_EXPORTED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|__null_dask_index__")
AS_TYPED = " (as typed)"
"""Ends the name of a verbatim column that is also read for its values."""


def select_columns(grid: Grid, options: ReadOptions) -> list[tuple[int, str, str]]:
    """The position, name and role (detect, categories, verbatim, index or unnamed) of each column to read."""
    header = [re.sub(FORMULA_GUARD, r"\1", unicodedata.normalize("NFC", cell.strip())) for cell in grid.head.header]
    names = [name or f"column_{position + 1}" for position, name in enumerate(header)]
    dropped = {find_column(name, names, "--drop") for name in options.drop}
    for name in options.coerce:
        find_column(name, names, "--coerce")
    verbatim = {find_column(name, names, "--id"): name for name in options.verbatim}
    wanted = None if options.only is None else _match(list(options.only), names)
    categorical = set(grid.categorical) | _named_categorical(options, names, wanted or {})

    def role(position: int, name: str) -> str:
        if name in categorical:
            return "categories"
        if wanted is not None:
            return "detect"
        if _EXPORTED_INDEX.fullmatch(name) or (position == 0 and not header[0]):
            return "index"
        return "detect" if header[position] else "unnamed"

    # The columns that are read for their values, each with the name that it then has.
    read = {name: name for name in names if name not in verbatim} if wanted is None else wanted
    choices = []
    for position, name in enumerate(names):
        if name in verbatim:
            choices.append((position, verbatim[name] + AS_TYPED * (name in read), "verbatim"))
        if name in read and name not in dropped:
            choices.append((position, read[name], role(position, name)))
    for name, count in Counter(name for _, name, _ in choices).items():
        if count > 1:
            raise InputError(f"{count} columns are named {short(name)!r}; rename them, or check --header-row.")
    return choices


def _named_categorical(options: ReadOptions, names: list[str], wanted: dict[str, str]) -> set[str]:
    """A column that is wanted may be absent, which is for the caller to report."""
    found: set[str] = set()
    for name in options.categorical:
        if name in (options.only or ()):
            found |= {column for column, spelling in wanted.items() if spelling == name}
        else:
            found.add(find_column(name, names, "--categorical"))
    return found


def _match(wanted: list[str], names: list[str]) -> dict[str, str]:
    """For each column that is wanted, the spelling it is wanted under. Exact matches go first."""
    matches = {name: name for name in set(wanted) & set(names)}
    others: dict[str, list[str]] = {}
    for name in names:
        if name not in matches:
            others.setdefault(folded(name), []).append(name)
    for name in wanted:
        if matches.get(name) != name and (candidates := others.get(folded(name))):
            matches[find_column(name, candidates, "The column")] = name
    return matches
