"""Taking the cells of one sheet from an Excel workbook."""

import warnings
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import openpyxl
import pyarrow.compute as pc

from ...data.frames import listing
from ...data.limits import MAX_CELLS, MAX_UNPACKED_WORKBOOK_BYTES
from ...errors import InputError
from .grid import Block, Grid, Row, as_blocks, data_rows, read_head
from .names import folded
from .options import ReadOptions
from .sources import Source, damaged, too_large, unsupported


def read_workbook(source: Source, options: ReadOptions) -> Grid:
    try:
        _check_archive(source)
        with warnings.catch_warnings():
            # They concern styles and extensions, which have no bearing on the values.
            warnings.filterwarnings("ignore", module="openpyxl")
            book = openpyxl.load_workbook(source.file, read_only=True, data_only=True, keep_links=False)
            sheet, notes = _choose_sheet(book.worksheets, options.sheet, source.name)
            rows = _rows(sheet, options.decimal or ".", source.name)
            head = read_head(rows, options.header_row, source.name, pads=True)
            body = data_rows(chain(head.body, rows), head.header, pads=True)
            blocks = list(as_blocks(body, len(head.header)))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no error class of its own for a malformed part.
        raise damaged(source.name, "Excel workbook") from error
    return Grid(head.header, iter(blocks), notes + head.notes + _notes_on_empty_columns(head.header, blocks))


def _notes_on_empty_columns(header: list[str], blocks: list[Block]) -> list[str]:
    """Scripts write formulas without their values, and such a column looks full to whoever opens the workbook."""
    empty = [
        name
        for position, name in enumerate(header)
        if name and not any(pc.max(pc.binary_length(block.cells[position])).as_py() for block in blocks)
    ]
    advice = "To compute any formulas there, save the workbook from a spreadsheet program."
    return [f"No values are saved in {listing(empty)}. {advice}"] if empty else []


def _check_archive(source: Source) -> None:
    with zipfile.ZipFile(source.file) as archive:
        if not any(name.startswith("xl/") and name.endswith("workbook.xml") for name in archive.namelist()):
            raise unsupported(source.name, "a zip archive or a document, but no .xlsx workbook")
        # zipfile never unpacks more of a member than its stated size.
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_WORKBOOK_BYTES:
            raise InputError(
                f"{source.name} unpacks to more than a workbook's limit of "
                f"{MAX_UNPACKED_WORKBOOK_BYTES / 1e6:,.0f} MB; save the sheet as CSV."
            )


def _choose_sheet(sheets: list[Any], wanted: str | int | None, name: str) -> tuple[Any, list[str]]:
    for sheet in sheets:
        # Some programs state a wrong size, which would cut the table short.
        sheet.reset_dimensions()
    if wanted is None:
        filled = [sheet for sheet in sheets if sheet.sheet_state == "visible" and _has_rows(sheet, 1, 1)] or sheets[:1]
        # A cover sheet has no two rows of several cells.
        chosen = next((sheet for sheet in filled if _has_rows(sheet, 2, 2)), filled[0])
        others = [sheet.title for sheet in filled if sheet is not chosen]
        note = f"The sheet {chosen.title!r} was read; --sheet chooses another ({listing(others)})."
        return chosen, [note] if others else []
    choices = {str(position): sheet for position, sheet in enumerate(sheets, 1)}
    choices |= {folded(sheet.title): sheet for sheet in sheets}
    if folded(str(wanted)) not in choices:
        raise InputError(f"--sheet {wanted!r} is not in {name}, which has {listing([s.title for s in sheets], 12)}.")
    return choices[folded(str(wanted))], []


def _has_rows(sheet: Any, count: int, width: int) -> bool:
    wide = (values for values in sheet.values if len(values) - values.count(None) >= width)
    return len(list(islice(wide, count))) == count


def _rows(sheet: Any, decimal: str, name: str) -> Iterator[Row]:
    """Cells as text, so that a sheet and its CSV export are understood alike."""
    width = 0
    for number, values in enumerate(sheet.values, 1):
        cells = [_text(value, decimal) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        width = max(width, len(cells))
        if cells and number * width > MAX_CELLS:
            raise too_large(name, f"{MAX_CELLS:,} cells")
        yield number, cells


def _text(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    return "" if value is None else str(value)
