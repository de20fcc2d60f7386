"""The one reader of tables: CSV and its relatives, Excel and Parquet, whole or in chunks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ...table.frames import listing
from ...table.limits import MAX_CATEGORIES, MAX_CELLS, MAX_UNPACKED_TABLE_BYTES
from .cells import Cells
from .delimited import read_delimited
from .detection import Detector, split_bounds
from .findings import findings, missing_codes
from .grid import Grid, RowBlock, ends_in_total
from .names import counted, folded
from .options import Kind, Reading, ReadOptions
from .parquet import read_parquet
from .selection import select_columns
from .sources import OpenedFile, open_source, too_large

_LARGE_BYTES = 200_000_000
# How much is converted at a time when reading in chunks. A column's kind is settled by the first batch that fills it.
_BATCH_BYTES = 16_000_000
_DEFAULTS = ReadOptions()


class FileTable(NamedTuple):
    frame: pd.DataFrame
    """Indexed by each row's number in the file."""
    notes: tuple[str, ...]
    reading: Reading
    cells: Mapping[str, Cells]
    first_row: int
    """The number of the row below the header."""
    censored: Mapping[str, pd.Series] = {}
    """For each target that has bounds among these rows: 1 where it was written with >, -1 with <, and 0."""

    def labels(self, column: pd.Series) -> pd.Series:
        """Some of a column's rows as the text that the file has for them."""
        cells = self.cells[str(column.name)]
        text = cells.labels.take(cells.rows.searchsorted(column.index)).to_pandas()
        return text.set_axis(column.index).rename(column.name)


def read_table(source: str | Path, options: ReadOptions = _DEFAULTS) -> FileTable:
    """Read a whole table from a path, or from standard input for "-"."""
    (table,) = _read(source, options, whole=True)
    return table


def read_chunks(source: str | Path, options: ReadOptions = _DEFAULTS, chunk_rows: int = 50_000) -> Iterator[FileTable]:
    """Read a table of any size, at most `chunk_rows` rows at a time. A note comes once, with the chunk it arose in."""
    for table in _read(source, options, whole=False):
        for start in range(0, len(table.frame), chunk_rows):
            yield table._replace(frame=table.frame.iloc[start : start + chunk_rows], notes=() if start else table.notes)


def is_large(source: str | Path) -> bool:
    """Whether a table is better read in chunks. A pipe cannot be measured without using it up, so it never is."""
    if source == "-" or not Path(source).is_file():
        return False
    with open_source(source, whole=False) as opened:
        return opened.format != "workbook" and opened.exceeds(_LARGE_BYTES)


def _read(source: str | Path, options: ReadOptions, whole: bool) -> Iterator[FileTable]:
    with open_source(source, whole) as opened:
        if opened.format != "text" and options.trained.delimiter is None:
            # Nothing in these formats shows a decimal mark, so the one asked for in training holds.
            options = replace(options, decimal=options.decimal or options.trained.decimal)
        grid = _open_grid(opened, options, whole)
        converter, notes = _Converter(grid, options), list(grid.head.notes)
        previous, n_rows = grid.head.first_row - 1, 0
        skipped: list[int] = []
        for block, is_last in _batches(grid.blocks, opened.name, whole or opened.format == "workbook"):
            if len(skipped) < 10:
                skipped += np.setdiff1d(np.arange(previous + 1, block.rows[-1]), block.rows, True)[:10].tolist()
            is_whole, previous, n_rows = not n_rows, block.rows[-1], n_rows + len(block.rows)
            if is_last and (count := previous + 1 - grid.head.first_row - n_rows):
                rows = ", ".join(map(str, skipped[:10])) + " and more" * int(count > 10)
                notes.append(f"Skipped {counted(count, 'empty row')}: row{'s' * int(count > 1)} {rows}.")
            if is_last and opened.format != "parquet" and ends_in_total(block.cells, is_whole):
                notes.append(f"Row {block.rows[-1]} was left out as a row of totals.")
                block = RowBlock(block.rows[:-1], block.cells[:-1])
            yield converter.convert(block, notes)
            notes = []
        if not n_rows:
            raise InputError(f"{opened.name} has column names but no rows; export the table again.")


def _open_grid(source: OpenedFile, options: ReadOptions, whole: bool) -> Grid:
    if source.format == "workbook":
        # openpyxl is slow to import.
        from .workbooks import read_workbook

        return read_workbook(source, options)
    if options.sheet is not None:
        raise InputError(f"{source.name} is no Excel workbook, so it has no sheets; leave out --sheet.")
    grid = read_parquet(source, whole) if source.format == "parquet" else None
    if whole and source.exceeds(MAX_UNPACKED_TABLE_BYTES):
        raise too_large(source.name)
    return grid or read_delimited(source, options)


def _batches(blocks: Iterator[RowBlock], name: str, whole: bool) -> Iterator[tuple[RowBlock, bool]]:
    """Blocks joined up to a size worth converting, each with whether it is the last."""
    pending: list[RowBlock] = []
    size = cells = 0
    for block in (block for block in blocks if len(block.rows)):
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


def _joined(blocks: Sequence[RowBlock]) -> RowBlock:
    return RowBlock(np.concatenate([block.rows for block in blocks]), pa.concat_tables(block.cells for block in blocks))


class _Converter:
    """Turns blocks into tables, by the kinds that earlier blocks have settled."""

    def __init__(self, grid: Grid, options: ReadOptions) -> None:
        self.choices, self.options, self.grid = select_columns(grid, options), options, grid
        wanted = set() if options.task == "classification" else set(map(folded, options.targets))
        self.targets = [name for _, name, role in self.choices if role == "detect" and folded(name) in wanted]
        self.kinds: dict[str, Kind] = {}
        self.categories: dict[str, set[str]] = {}
        self.said: set[tuple[str, str]] = set()

    def convert(self, block: RowBlock, notes: list[str]) -> FileTable:
        columns = {name: Cells(name, block.cells[k], block.rows, self.options) for k, name, _ in self.choices}
        censored = {}
        for name in self.targets:
            columns[name], codes = split_bounds(columns[name], self.kinds.get(name))
            if codes is not None:
                censored[name] = codes
        detector = Detector([columns[name] for _, name, role in self.choices if role == "detect"], self.grid.delimiter)
        arrays = {}
        found = [("Cells that begin with < or > were read as bounds (censored) in {}.", name) for name in censored]
        for position, name, role in self.choices:
            cells = columns[name]
            if role == "detect":
                arrays[name], sentences = self._detected(cells, detector)
                found += [(sentence, name) for sentence in sentences]
            elif role in ("categories", "verbatim"):
                arrays[name] = cells.read(Kind(role))
            elif cells.text.null_count < len(cells.text):
                if role != "index":
                    raise InputError(
                        f"A column with no name holds {cells.first(cells.text.is_valid())}; name it, pass --drop "
                        f"{name}, or check --header-row."
                    )
                found.append((f"Column {position + 1} has no name, and was left out as an exported index.", name))
            if role == "categories":
                self._count_categories(name, arrays[name].categories)
        frame = pd.DataFrame(arrays, index=pd.Index(block.rows, dtype="int64"))
        options = self.options
        reading = Reading(dict(self.kinds), options.missing, self.grid.delimiter, options.decimal, options.coerce)
        return FileTable(frame, (*notes, *self._notes(found)), reading, columns, self.grid.head.first_row, censored)

    def _detected(self, cells: Cells, detector: Detector) -> tuple[Any, list[str]]:
        """The column's values, and what there is to say of them."""
        earlier, sentences = self.kinds.get(cells.name), []
        if (kind := detector.kind(cells, earlier)) and kind != earlier:
            self.kinds[cells.name] = kind
            sentences = list(findings(cells, kind))
        values = cells.read(kind or Kind("numbers"))
        if values.dtype == float:
            sentences += missing_codes(values, self.options.not_missing)
        return values, sentences

    def _count_categories(self, name: str, categories: pd.Index) -> None:
        """Only training is limited: a fitted model pools whatever categories it does not know."""
        if self.options.only is None:
            (seen := self.categories.setdefault(name, set())).update(categories[: MAX_CATEGORIES + 1])
            if len(seen) > MAX_CATEGORIES:
                raise InputError(f"Column {name!r} is past the limit of {MAX_CATEGORIES:,} categories; --drop it.")

    def _notes(self, found: list[tuple[str, str]]) -> list[str]:
        """Each sentence once, with the columns that it is new for."""
        names: dict[str, list[str]] = {}
        for sentence, name in (pair for pair in found if pair not in self.said):
            names.setdefault(sentence, []).append(name)
        self.said.update(found)
        return [sentence.replace("{}", listing(some), 1) for sentence, some in names.items()]
