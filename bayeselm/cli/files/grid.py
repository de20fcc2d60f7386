"""A table's cells before they mean anything, and finding the table among a sheet's rows."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from statistics import median_high
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ...linalg.arrays import Indices
from ...table.cells import common_unit, parse_numbers
from ...table.limits import MAX_COLUMNS
from .names import short

# A row's number as the user sees it, and its cells.
Row = tuple[int, list[str]]

_HEAD_ROWS = 100
_BLOCK_CELLS = 200_000
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt):?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")


class RowBlock(NamedTuple):
    """Consecutive rows."""

    rows: Indices
    cells: pa.Table


class Head(NamedTuple):
    """The top of a table: its column names, the number of the row below them, and the rows read so far."""

    header: list[str]
    first_row: int
    body: list[Row]
    notes: list[str]


class Grid(NamedTuple):
    head: Head
    blocks: Iterator[RowBlock]
    delimiter: str | None = None
    """None for the formats that store numbers as numbers."""
    categorical: Collection[str] = ()
    """Columns that the file itself marks as categories."""


def read_head(rows: Iterator[Row], header_row: int | None, name: str, pads: bool) -> Head:
    """Take rows until the header is known. `pads` says whether a row may be longer than the header without harm."""
    first = next((row for row in rows if row[0] >= (header_row or 0) and _filled(row[1])), None)
    head = [first, *islice(rows, _HEAD_ROWS)] if first else []
    if header_row and (not head or head[0][0] != header_row):
        raise InputError(f"{name} has nothing in row {header_row}; check --header-row.")
    if not head:
        raise InputError(f"{name} is empty; export the table again.")
    check_width(width := max(_extent(cells) for _, cells in head), name)
    if header_row == 0:
        return Head([f"column_{position + 1}" for position in range(width)], head[0][0], head, [])
    position = 0 if header_row else _find_header([cells for _, cells in head])
    number, header = head[position]
    names = _filled(header)
    if not header_row and all(map(is_number, names)) and names != list(map(str, range(len(names)))):
        raise InputError(
            f"Row {number} of {name} holds numbers where column names belong; pass --header-row 0 if there is "
            f"no header, or --header-row {number} if these are the names."
        )
    width = max(_extent(cells) for _, cells in head[position:])
    notes = [f"Row {number} was taken as the header, and the rows above it were skipped."] * (position > 0)
    return Head((header + [""] * width * pads)[:width], number + 1, head[position + 1 :], notes)


def check_width(width: int, name: str) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has {width:,} columns, and the limit is {MAX_COLUMNS:,}; keep fewer.")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _filled(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def _extent(cells: Sequence[str]) -> int:
    return next((len(cells) - back for back, cell in enumerate(reversed(cells)) if cell.strip()), 0)


def _find_header(rows: list[list[str]]) -> int:
    """The first row that spans most of the table, unless a fuller row of words lies between it and the numbers."""
    filled = [_filled(cells) for cells in rows]
    # An exported index leaves the corner empty.
    counts = [len(some) + bool(some and not cells[0].strip()) for cells, some in zip(rows, filled, strict=True)]
    present = [count for count in counts if count]
    typical = median_high(present[len(present) // 2 :])
    header = next(position for position, count in enumerate(counts) if 2 * count > typical)
    has_numbers = [any(map(is_number, some)) for some in filled]
    for position in range(header + 1, min(header + 20, len(rows))):
        names = filled[position]
        is_names = not has_numbers[position] and len(set(names)) == len(names)
        below = has_numbers[position + 1 : position + 3]
        if is_names and counts[position] > counts[header] and below and any(below):
            header = position
        if has_numbers[position] and counts[position] >= typical:
            break
    return header


def _data_rows(rows: Iterable[Row], header: Sequence[str], pads: bool) -> Iterator[Row]:
    """Rows cut to the header's width. An empty row is spacing, except between the values of a lone column."""
    width, named = len(header), _extent(header)
    expected = None
    for number, cells in rows:
        expected = expected or number
        # Programs write a lone empty cell as "", to tell it from a blank line.
        if not "".join(cells).strip() and not (width == 1 and cells == [""]):
            continue
        if len(cells) > width and (extra := _filled(cells[width:])):
            advice = "name that column or empty it" if pads else "quote cells that hold the delimiter"
            raise InputError(
                f"Row {number} runs past the header's last column, with {short(extra[0])!r}; {advice}, "
                f"or check --header-row{'' if pads else ' and --delimiter'}."
            )
        if len(cells) < named and not pads:
            raise InputError(
                f"Row {number}, which starts with {short(cells[0])!r}, has only {len(cells)} of the header's "
                f"{named} cells; complete or delete it, or check --header-row and --delimiter."
            )
        if width == 1:
            yield from ((gap, [""]) for gap in range(expected, number))
        expected = number + 1
        yield number, cells if len(cells) == width else (cells + [""] * width)[:width]


def ends_in_total(cells: pa.Table, is_whole: bool) -> bool:
    """Whether the last row alone begins with "Total" or the like, and holds a sum if all rows are here to tell."""
    labels = next((column for column in cells.itercolumns() if column[-1].as_py().strip()), None)
    if labels is None or not _TOTAL.fullmatch(labels[-1].as_py().strip()):
        return False
    if pc.index(labels, labels[-1]).as_py() < len(labels) - 1:
        return False
    return not is_whole or (len(labels) > 2 and any(_ends_in_sum(column) for column in cells.itercolumns()))


def _ends_in_sum(column: pa.ChunkedArray) -> bool:
    text = pc.utf8_trim_whitespace(column.combine_chunks())
    readings = (parse_numbers(text, mark, common_unit(text, loosely=True)).fill_null(0.0).to_numpy() for mark in ".,")
    return any(values[-1] and np.isclose(values[:-1].sum(), values[-1], rtol=0.01) for values in readings)


def as_blocks(rows: Iterable[Row], header: Sequence[str], pads: bool) -> Iterator[RowBlock]:
    body = _data_rows(rows, header, pads)
    while some := list(islice(body, max(_BLOCK_CELLS // len(header), 200))):
        numbers, cells = zip(*some, strict=True)
        columns = {str(k): pa.array(column, pa.string()) for k, column in enumerate(zip(*cells, strict=True))}
        yield RowBlock(np.array(numbers), pa.table(columns))
