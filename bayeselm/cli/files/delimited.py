"""Splitting CSV and its relatives into cells: with Arrow where the text is regular, else with the csv module."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...data.limits import MAX_CELL_LENGTH, MAX_COLUMNS, MAX_LINE_LENGTH
from ...errors import InputError
from .dialect import check_is_table, detect_delimiter, detect_encoding
from .grid import Block, Grid, Head, Row, as_blocks, check_width, data_rows, positions, read_head
from .options import ReadOptions
from .sources import Source

_SAMPLE_CHARACTERS = 1 << 19
_BLOCK_CHARACTERS = 1 << 22


def read_delimited(source: Source, options: ReadOptions) -> Grid:
    encoding = options.encoding or detect_encoding(source)
    text = _Text(source, encoding)
    sample = text.read(_SAMPLE_CHARACTERS)
    text.rewind()
    check_is_table(sample, source.name)
    hint = re.match(r'"?sep=([^"\n])"?\n', sample, re.IGNORECASE)
    skipped = max((options.header_row or 0) - 1, bool(hint))
    delimiter = options.delimiter or (hint[1] if hint else detect_delimiter(sample.split("\n", skipped)[-1]))
    splitter = _Splitter(text, delimiter, is_padded=delimiter == " " or f'{delimiter} "' in sample)
    if hint:
        next(splitter.rows())
    head = read_head(splitter.rows(), options.header_row, source.name, pads=False)
    notes = ["The text is not UTF-8, and was read as Windows-1252."] * (encoding == "cp1252" and not options.encoding)
    return Grid(head.header, splitter.blocks(head), notes + head.notes, delimiter)


class _Text:
    """Whole lines of bounded length, ending in \\n whatever the file uses."""

    def __init__(self, source: Source, encoding: str) -> None:
        self.name, self.encoding = source.name, encoding
        self.stream = source.cleanup.enter_context(io.TextIOWrapper(source.file, encoding))

    def rewind(self) -> None:
        self.stream.seek(0)

    def read(self, size: int = 0) -> str:
        """At least `size` characters, to the end of a line."""
        try:
            start, rest = self.stream.read(size), self.stream.readline(MAX_LINE_LENGTH + 1)
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not all valid {self.encoding}; name its encoding with --encoding."
            ) from error
        if len(rest) > MAX_LINE_LENGTH:
            raise InputError(f"{self.name} has a line past the limit of {MAX_LINE_LENGTH:,} characters; is it a table?")
        # Byte-order marks also turn up where files were joined, and NULs as padding.
        return (start + rest).replace("\ufeff", "").replace("\0", "")


class _Splitter:
    def __init__(self, text: _Text, delimiter: str, is_padded: bool) -> None:
        self.text, self.delimiter, self.is_padded = text, delimiter, is_padded
        self.row = 0

    def rows(self, text: str = "") -> Iterator[Row]:
        """The rows that start in `text`, the last of which may run on; or else all that remain."""
        lines = io.StringIO(text).readlines()
        stream = chain(lines, iter(self.text.read, ""))
        reader = csv.reader(stream, delimiter=self.delimiter, skipinitialspace=self.is_padded, strict=True)
        try:
            for cells in reader:
                self.row += 1
                # Spreadsheets may export all of their 16,384 columns, most of them empty.
                if len(cells) > 2 * MAX_COLUMNS:
                    check_width(len(cells), self.text.name)
                yield self.row, cells
                if lines and reader.line_num >= len(lines):
                    return
        except csv.Error as error:
            if "limit" in str(error):
                raise InputError(
                    f"Row {self.row + 1} has a cell past the limit of {MAX_CELL_LENGTH:,} characters; shorten it, "
                    "or look there for a quote that is never closed."
                ) from error
            raise InputError(
                f'Row {self.row + 1} has a stray or unclosed quote; close it, write a quote within a cell as "", '
                "or check --delimiter."
            ) from error

    def blocks(self, head: Head) -> Iterator[Block]:
        width = len(head.header)

        def carefully(rows: Iterable[Row]) -> Iterator[Block]:
            return as_blocks(data_rows(rows, head.header, pads=False), width)

        texts = iter(lambda: self.text.read(_BLOCK_CHARACTERS), "")
        if width == 1:
            # Only what follows a blank line tells whether it is a missing value.
            yield from carefully(chain(head.body, chain.from_iterable(map(self.rows, texts))))
            return
        yield from carefully(head.body)
        for text in texts:
            if block := self._quickly(text, width):
                yield block
            else:
                yield from carefully(self.rows(text))

    def _quickly(self, text: str, width: int) -> Block | None:
        """The cells, if every line is one complete row. Arrow would pass over a stray quote, so that is checked."""
        if self.is_padded or not self.delimiter.isascii():
            return None
        text = text.removesuffix("\n") + "\n"
        if '"' in text:
            end = rf"\x{ord(self.delimiter):02x}\n"
            if not pc.match_substring_regex(text, rf'^(?:(?:"(?:[^"\n]|"")*"|[^"{end}]*)[{end}])*$').as_py():
                return None
        data, names = text.encode(), positions(width)
        try:
            cells = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        rows = self.row + 1 + np.arange(len(cells))
        self.row += len(cells)
        blank = np.ones(len(cells), dtype=bool)
        for column in cells.itercolumns():
            blank &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
            if not blank.any():
                return Block(rows, cells)
        return Block(rows[~blank], cells.filter(~blank))
