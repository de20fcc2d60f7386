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
    categorical = set(grid.categorical)
    for name in options.categorical:
        if name in (options.only or ()):
            categorical |= {column for column, spelling in (wanted or {}).items() if spelling == name}
        else:
            categorical.add(find_column(name, names, "--categorical"))

    choices = []
    for position, name in enumerate(names):
        is_unnamed = not header[position] and wanted is None
        is_wanted = wanted is not None and name in wanted
        if name in verbatim:
            choices.append((position, verbatim[name] + AS_TYPED * is_wanted, "verbatim"))
        if name in dropped or (not is_wanted and (wanted is not None or name in verbatim)):
            continue
        is_index = (is_unnamed and position == 0) or (wanted is None and _EXPORTED_INDEX.fullmatch(name))
        role = "categories" if name in categorical else "index" if is_index else "unnamed" if is_unnamed else "detect"
        choices.append((position, wanted[name] if wanted else name, role))
    for name, count in Counter(name for _, name, _ in choices).items():
        if count > 1:
            raise InputError(f"{count} columns are named {short(name)!r}; rename them, or check --header-row.")
    return choices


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
