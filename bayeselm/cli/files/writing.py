"""Writing tables so that text stays text."""

import gzip
import io
import re
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from ...atomic import Inputs, as_input_error, atomic_write, check_not_input, file_status
from ...errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

_FORMULA = re.compile(r"[\t\r]|\s*[-=+@]")
_SIGNED_NUMBER = re.compile(r" *[-+][.,]?\d[\d.,]*([eE][-+]?\d+)?%? *")
_OTHER_SUFFIXES = {".xls", ".xlsm", ".ods", ".json", ".html", ".zip", ".bz2", ".xz", ".zst", ".feather"}
_SHEET_ROWS, _SHEET_CELL_LENGTH = 1_048_576, 32_767


def write_table(frames: Iterable["DataFrame"], path: str | Path | None, inputs: Inputs = ()) -> None:
    """Write chunks with the same columns, without their index, in the format of the suffix. None is standard output."""
    if path is None or path == "-":
        _print_csv(frames, inputs)
        return
    name = Path(Path(path).name.lower())
    is_packed = name.suffix == ".gz"
    suffix = Path(name.stem).suffix if is_packed else name.suffix
    binary_writers: dict[str, Callable[..., None]] = {".parquet": _write_parquet, ".xlsx": _write_workbook}
    if suffix in _OTHER_SUFFIXES or (is_packed and suffix in binary_writers):
        raise InputError(
            f"{str(path)!r} names a format that is not written; use .csv, .tsv, .csv.gz, .parquet or .xlsx."
        )
    write = binary_writers.get(suffix, partial(_write_csv, delimiter="\t" if suffix == ".tsv" else ","))
    with atomic_write(path, inputs) as file:
        if is_packed:
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                write(frames, packed)
        else:
            write(frames, file)


def _print_csv(frames: Iterable["DataFrame"], inputs: Inputs) -> None:
    with as_input_error("Standard output"):
        with suppress(io.UnsupportedOperation):
            check_not_input(file_status(sys.stdout.fileno()), "Standard output", inputs)
        sys.stdout.flush()
        if hasattr(sys.stdout, "buffer"):
            # As bytes, so that the table is UTF-8 whatever the locale.
            _write_csv(frames, sys.stdout.buffer, ",")
        else:
            sys.stdout.writelines(_csv_texts(frames, ","))
        sys.stdout.flush()


def _write_csv(frames: Iterable["DataFrame"], file: BinaryIO, delimiter: str) -> None:
    for text in _csv_texts(frames, delimiter):
        file.write(text.encode(errors="replace"))


def _csv_texts(frames: Iterable["DataFrame"], delimiter: str) -> Iterator[str]:
    for position, frame in enumerate(frames):
        safe = frame.copy(deep=False)
        for column, dtype in enumerate(frame.dtypes):
            if dtype.kind not in "biufM":
                # An explicit dtype keeps whole numbers among empty cells from turning into floats.
                cells = frame.iloc[:, column].to_numpy(dtype=object, copy=True)
                cells[:] = [_defused(cell) for cell in cells]
                safe.isetitem(column, cells)
        header = position == 0 and [_defused(str(name)) for name in frame.columns]
        yield safe.to_csv(sep=delimiter, index=False, header=header, lineterminator="\n")


def _defused(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula, behind the apostrophe that marks it as text."""
    if not isinstance(cell, str):
        return cell
    guard = "'" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else ""
    # Older csv modules leave a lone carriage return unquoted, where it would start a row.
    return guard + cell.replace("\r\n", "\n").replace("\r", "\n")


def _write_parquet(frames: Iterable["DataFrame"], file: BinaryIO) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables, pa.table({}))
    # Later chunks may bring more categories, or text where the first had none.
    types = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in first.schema.types]
    schema = pa.schema(
        zip(first.column_names, [pa.string() if kind == pa.null() else kind for kind in types], strict=True)
    )
    with pq.ParquetWriter(file, schema) as writer:
        writer.write_table(first.cast(schema))
        for table in tables:
            writer.write_table(table.cast(schema))


def _write_workbook(frames: Iterable["DataFrame"], file: BinaryIO) -> None:
    from openpyxl import Workbook

    book, content = Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet()
    with as_input_error(f"The sheet's draft in {tempfile.gettempdir()!r}", "free some space, or write .csv"):
        try:
            _fill_sheet(sheet, frames)
            # In memory, because a zip file that is left half written complains when it is collected.
            book.save(content)
        except BaseException as error:
            # Its frames hold that zip file, which must be collected before its buffer is.
            traceback.clear_frames(error.__traceback__)
            # So would openpyxl's open draft, which it deletes at exit.
            for part in filter(None, (sheet._rows, sheet._writer)):
                with suppress(OSError, ValueError):
                    part.close()
            raise
    file.write(content.getbuffer())


def _fill_sheet(sheet: Any, frames: Iterable["DataFrame"]) -> None:
    rows = 1
    for position, frame in enumerate(frames):
        if (rows := rows + len(frame)) > _SHEET_ROWS:
            raise InputError(f"An Excel sheet holds at most {_SHEET_ROWS:,} rows; write .csv or .parquet instead.")
        if position == 0:
            sheet.append([_sheet_cell(sheet, str(name)) for name in frame.columns])
        for values in frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None):
            sheet.append([_sheet_cell(sheet, value) for value in values])


def _sheet_cell(sheet: Any, value: Any) -> Any:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if not isinstance(value, str) and value not in (float("inf"), float("-inf")):
        return value
    if len(text := str(value)) > _SHEET_CELL_LENGTH:
        raise InputError(
            f"An Excel cell holds at most {_SHEET_CELL_LENGTH:,} characters; write .csv or .parquet instead."
        )
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", text))
    cell.data_type = "s"
    return cell
