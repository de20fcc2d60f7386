"""The one reader of tables: CSV and its relatives, Excel and Parquet, whole or in chunks."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...data.limits import MAX_CATEGORIES, MAX_CELLS, MAX_UNPACKED_TABLE_BYTES
from ...errors import InputError
from .cells import Cells, Kind
from .delimited import read_delimited
from .detection import Detector, describe
from .grid import Block, Grid, ends_in_total
from .names import counted, short
from .options import ReadOptions
from .parquet import read_parquet, unpacked_size
from .selection import Choice, select_columns
from .sources import Source, open_source, too_large

__all__ = ["ReadOptions", "Table", "is_large", "read_chunks", "read_table"]

_LARGE_BYTES = 200_000_000
# How much is converted at a time when reading in chunks. The first such batch settles the columns' kinds.
_BATCH_BYTES = 16_000_000
_DEFAULTS = ReadOptions()


class Table(NamedTuple):
    frame: pd.DataFrame
    """Indexed by each row's number in the file."""
    notes: tuple[str, ...] = ()


def read_table(source: str | Path, options: ReadOptions = _DEFAULTS) -> Table:
    """Read a whole table from a path, or from standard input for "-"."""
    (table,) = _read(source, options, whole=True)
    return table


def read_chunks(source: str | Path, options: ReadOptions = _DEFAULTS, chunk_rows: int = 50_000) -> Iterator[Table]:
    """Read a table of any size, at most `chunk_rows` rows at a time. A note comes once, with the chunk it arose in."""
    for frame, notes in _read(source, options, whole=False):
        for start in range(0, len(frame), chunk_rows):
            yield Table(frame.iloc[start : start + chunk_rows], () if start else notes)


def is_large(source: str | Path) -> bool:
    """Whether a table is better read in chunks. A pipe cannot be measured without using it up, so it never is."""
    if source == "-" or not Path(source).is_file():
        return False
    with open_source(source, whole=False) as opened:
        if opened.format == "parquet":
            return unpacked_size(opened) > _LARGE_BYTES
        return opened.format == "text" and opened.exceeds(_LARGE_BYTES)


def _read(source: str | Path, options: ReadOptions, whole: bool) -> Iterator[Table]:
    with open_source(source, whole) as opened:
        grid = _open_grid(opened, options, whole)
        converter = _Converter(select_columns(grid, options), options, grid.delimiter)
        notes = list(grid.notes)
        skipped, previous = 0, None
        for block, is_last in _batches(grid.blocks, opened.name, whole or opened.format == "workbook"):
            is_first = previous is None
            skipped += block.rows[-1] - (previous or block.rows[0] - 1) - len(block.rows)
            previous = block.rows[-1]
            if is_last and skipped:
                notes.append(f"Skipped {counted(skipped, 'empty row')}.")
            if is_last and opened.format != "parquet" and ends_in_total(block.cells, is_whole=is_first):
                notes.append(f"Row {block.rows[-1]} was left out as a row of totals.")
                block = Block(block.rows[:-1], block.cells[:-1])
            frame, findings = converter.convert(block)
            yield Table(frame, (*notes, *findings))
            notes = []
        if previous is None:
            raise InputError(f"{opened.name} has column names but no rows; export the table again.")


def _open_grid(source: Source, options: ReadOptions, whole: bool) -> Grid:
    if source.format == "workbook":
        # openpyxl is slow to import.
        from .workbooks import read_workbook

        return read_workbook(source, options)
    if options.sheet is not None:
        raise InputError(f"{source.name} is no Excel workbook, so it has no sheets; leave out --sheet.")
    if source.format == "parquet":
        return read_parquet(source, whole)
    if whole and source.exceeds(MAX_UNPACKED_TABLE_BYTES):
        raise too_large(source.name)
    return read_delimited(source, options)


def _batches(blocks: Iterator[Block], name: str, whole: bool) -> Iterator[tuple[Block, bool]]:
    """Blocks joined up to a size worth converting, each with whether it is the last."""
    pending: list[Block] = []
    size = cells = 0
    for block in blocks:
        if not len(block.rows):
            continue
        if size > _BATCH_BYTES and not whole:
            yield _joined(pending), False
            pending, size, cells = [], 0, 0
        pending.append(block)
        size += sum(map(_unpacked_bytes, block.cells.itercolumns()))
        cells += len(block.rows) * block.cells.num_columns
        if cells > MAX_CELLS:
            raise too_large(name, f"{MAX_CELLS:,} cells")
        if size > MAX_UNPACKED_TABLE_BYTES:
            raise too_large(name)
    if pending:
        yield _joined(pending), True


def _unpacked_bytes(column: pa.ChunkedArray) -> int:
    if pa.types.is_dictionary(column.type):
        lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in column.chunks)
        return sum(pc.sum(some, min_count=0).as_py() + 4 * len(some) for some in lengths)
    return int(column.get_total_buffer_size())


def _joined(blocks: Sequence[Block]) -> Block:
    return Block(np.concatenate([block.rows for block in blocks]), pa.concat_tables(block.cells for block in blocks))


class _Converter:
    """Turns blocks into frames, by the kinds that the first block settles."""

    def __init__(self, choices: list[Choice], options: ReadOptions, delimiter: str | None) -> None:
        self.choices, self.options, self.delimiter = choices, options, delimiter
        self.kinds: dict[str, Kind] | None = None
        self.categories: dict[str, set[str]] = {}

    def convert(self, block: Block) -> tuple[pd.DataFrame, list[str]]:
        columns = {
            choice: Cells(choice.name, block.cells.column(choice.position), block.rows, self.options)
            for choice in self.choices
        }
        notes: list[str] = []
        if self.kinds is None:
            detected = [cells for choice, cells in columns.items() if choice.role == "detect"]
            detector = Detector(detected, self.delimiter)
            self.kinds = {cells.name: detector.kind(cells) for cells in detected}
            notes = describe(detected, list(self.kinds.values()))
            for (position, _, role), cells in columns.items():
                if role == "index" and cells.text.null_count < len(cells.text):
                    notes.append(f"Column {position + 1} has no name, and was left out as an exported index.")
        arrays = {}
        for (_, name, role), cells in columns.items():
            if role == "unnamed":
                _check_empty(cells)
            elif role != "index":
                arrays[name] = (self.kinds[name] if role == "detect" else Kind(role)).read(cells)
            # Only training is limited: a fitted model pools whatever categories it does not know.
            if role == "categories" and self.options.only is None:
                self._count_categories(name, arrays[name].categories)
        return pd.DataFrame(arrays, index=pd.Index(block.rows, dtype="int64")), notes

    def _count_categories(self, name: str, categories: pd.Index) -> None:
        seen = self.categories.setdefault(name, set())
        seen.update(categories[: MAX_CATEGORIES + 1])
        if len(seen) > MAX_CATEGORIES:
            raise InputError(
                f"Column {name!r} is past the limit of {MAX_CATEGORIES:,} categories; "
                f"merge some, or pass --drop {name!r}."
            )


def _check_empty(cells: Cells) -> None:
    if cells.text.null_count < len(cells.text):
        row, text = cells.first(cells.text.is_valid())
        raise InputError(
            f"A column with no name holds {short(text)!r} in row {row}; name it, pass --drop {cells.name}, "
            "or check --header-row."
        )
