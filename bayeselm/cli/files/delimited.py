"""Splitting CSV and its relatives into cells: with Arrow where the text is regular, else with the csv module."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...errors import InputError
from ...table.limits import MAX_CELL_LENGTH, MAX_COLUMNS, MAX_LINE_LENGTH
from .grid import Grid, Head, Row, RowBlock, as_blocks, check_width, is_number, read_head
from .options import ReadOptions
from .sources import OpenedFile, unsupported

_ENCODING_BYTES = 4_000_000
_SAMPLE_CHARACTERS = 1 << 19
_BLOCK_CHARACTERS = 1 << 22
# In order of preference, since UTF-8 is also valid Windows-1252.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "utf_16_le", "utf_16_be"]


def read_delimited(source: OpenedFile, options: ReadOptions) -> Grid:
    splitter = _Splitter(source, encoding := options.encoding or _encoding(source), options)
    head = read_head(splitter.rows(), options.header_row, source.name, pads=False)
    if encoding == "cp1252" and not options.encoding:
        head.notes.insert(0, "The text is not UTF-8, and was read as Windows-1252; --encoding names another.")
    return Grid(head, splitter.blocks(head), splitter.delimiter)


def _encoding(source: OpenedFile) -> str:
    """That of the file's start. The rest is decoded strictly, so a later byte that does not fit is an error."""
    sample = source.file.read(_ENCODING_BYTES)
    # UTF-8 that is cut within a character would pass for Windows-1252. Four bytes keep UTF-16 and UTF-32 whole.
    while sample[-1:] > b"\x7f" and len(sample) < _ENCODING_BYTES + 4096 and (more := source.file.read(4)):
        sample += more
    source.file.seek(0)
    # The default threshold suits prose, and would refuse a table of prices in euros.
    if not (matches := charset_normalizer.from_bytes(sample, threshold=0.9, cp_isolation=_ENCODINGS)):
        raise InputError(f"{source.name} is binary, mixes UTF-8 with another encoding, or needs --encoding.")
    return min((match.encoding for match in matches), key=_ENCODINGS.index)


def _delimiter(sample: str) -> str:
    """The delimiter that splits the most rows into equally many cells."""
    # A comma comes last, because it also turns up in numbers and prose.
    agreement = {delimiter: _agreement(sample, delimiter) for delimiter in "\t;|,"}
    if agreement[best := max(agreement, key=agreement.__getitem__)]:
        return best
    # One column, unless spaces set numbers apart. A semicolon leaves decimal commas whole.
    lines = [line.split() for line in sample.splitlines()[:20] if line.strip()]
    if len({len(line) for line in lines}) == 1 and any(sum(map(is_number, line)) > 1 for line in lines):
        return " "
    return next((delimiter for delimiter in ";\t|" if delimiter not in sample), ",")


def _agreement(sample: str, delimiter: str) -> int:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        reader = csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True)
        rows.extend(islice(filter(None, reader), 200))
    first = next((position for position, cells in enumerate(rows) if len(cells) > 1), None)
    if first is None:
        return 0
    widths = Counter(len(cells) for cells in rows[first:] if len(cells) > 1)
    if first:
        # What looks like a title may be the header of a lone column, whose cells hold the delimiter.
        splits_a_number = delimiter == "," and is_number(",".join(rows[first])) and len(rows[first]) == 2
        if splits_a_number or widths.total() < max(2, 0.8 * (len(rows) - first)):
            return 0
    return max(widths.values())


class _Splitter:
    def __init__(self, source: OpenedFile, encoding: str, options: ReadOptions) -> None:
        self.name, self.encoding, self.row = source.name, encoding, 0
        self.stream = source.cleanup.enter_context(io.TextIOWrapper(source.file, encoding))
        sample = self.read(_SAMPLE_CHARACTERS)
        self.stream.seek(0)
        if other := re.match(r'(?i)\s*(?:((?:\[\s*)?\{\s*")|<(\?xml|!doctype|html|table))', sample):
            raise unsupported(self.name, "JSON" if other[1] else "HTML or XML")
        hint = re.match(r'"?sep=([^"\n])"?\n', sample, re.IGNORECASE)
        skipped = max((options.header_row or 0) - 1, bool(hint))
        self.delimiter = options.delimiter or (hint[1] if hint else _delimiter(sample.split("\n", skipped)[-1]))
        self.is_padded = self.delimiter == " " or f'{self.delimiter} "' in sample
        if hint:
            next(self.rows())

    def read(self, size: int = 0) -> str:
        """At least `size` characters, to the end of a line, which is \\n whatever the file uses."""
        try:
            start, rest = self.stream.read(size), self.stream.readline(MAX_LINE_LENGTH + 1)
        except UnicodeError as error:
            raise InputError(f"{self.name} is not all valid {self.encoding}; name its --encoding.") from error
        if len(rest) > MAX_LINE_LENGTH:
            raise InputError(f"{self.name} has a line past the limit of {MAX_LINE_LENGTH:,} characters; is it a table?")
        # Byte-order marks also turn up where files were joined, and NULs as padding.
        return (start + rest).replace("\ufeff", "").replace("\0", "")

    def rows(self, text: str = "") -> Iterator[Row]:
        """The rows that start in `text`, the last of which may run on; or else all that remain."""
        lines = io.StringIO(text).readlines()
        stream = chain(lines, iter(self.read, ""))
        reader = csv.reader(stream, delimiter=self.delimiter, skipinitialspace=self.is_padded, strict=True)
        try:
            for cells in reader:
                self.row += 1
                # Spreadsheets may export all of their 16,384 columns, most of them empty.
                if len(cells) > 2 * MAX_COLUMNS:
                    check_width(len(cells), self.name)
                yield self.row, cells
                if lines and reader.line_num >= len(lines):
                    return
        except csv.Error as error:
            cause = 'a stray or unclosed quote; close it, write a quote within a cell as "", or check --delimiter'
            if "limit" in str(error):
                cause = f"a cell past the limit of {MAX_CELL_LENGTH:,} characters; shorten it, or close its quote"
            raise InputError(f"Row {self.row + 1} has {cause}.") from error

    def blocks(self, head: Head) -> Iterator[RowBlock]:
        texts, width = iter(lambda: self.read(_BLOCK_CHARACTERS), ""), len(head.header)
        # Only what follows a blank line in a lone column tells whether it is a missing value.
        rest = chain.from_iterable(map(self.rows, texts)) if width == 1 else ()
        yield from as_blocks(chain(head.body, rest), head.header, pads=False)
        for text in texts:
            block = self._quickly(text, width)
            yield from [block] if block else as_blocks(self.rows(text), head.header, pads=False)

    def _quickly(self, text: str, width: int) -> RowBlock | None:
        """The cells, if every line is one complete row. Arrow would pass over a stray quote, so that is checked."""
        if self.is_padded or not self.delimiter.isascii():
            return None
        text = text.removesuffix("\n") + "\n"
        if '"' in text:
            end = rf"\x{ord(self.delimiter):02x}\n"
            if not pc.match_substring_regex(text, rf'^(?:(?:"(?:[^"\n]|"")*"|[^"{end}]*)[{end}])*$').as_py():
                return None
        data, names = text.encode(), list(map(str, range(width)))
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
                return RowBlock(rows, cells)
        return RowBlock(rows[~blank], cells.filter(~blank))
