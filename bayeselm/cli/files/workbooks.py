"""Taking the cells of one sheet from an Excel workbook."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import timedelta
from itertools import chain, groupby, islice
from typing import Any

import openpyxl
import pyarrow.compute as pc
from openpyxl.worksheet.cell_range import CellRange

from ...errors import InputError
from ...table.frames import listing
from ...table.limits import MAX_CELLS, MAX_UNPACKED_WORKBOOK_BYTES
from .grid import Grid, Row, as_blocks, read_head
from .names import folded
from .options import ReadOptions
from .sources import OpenedFile, as_damage, too_large, unsupported


def read_workbook(source: OpenedFile, options: ReadOptions) -> Grid:
    with as_damage(source.name, "Excel workbook"), warnings.catch_warnings():
        # They concern styles and extensions, which have no bearing on the values.
        warnings.filterwarnings("ignore", module="openpyxl")
        _check_archive(source)
        book = openpyxl.load_workbook(source.file, read_only=True, data_only=True, keep_links=False)
        sheet, notes = _choose_sheet(book.worksheets, options.sheet, source.name)
        rows = _rows(sheet, merged := _merged(sheet), options.decimal or ".", source.name)
        head = read_head(rows, options.header_row, source.name, pads=True)
        blocks = list(as_blocks(chain(head.body, rows), head.header, pads=True))
    if across := [area.coord for area in merged if area.min_row >= head.first_row and area.max_col > area.min_col]:
        notes.append(f"Cells merged across columns fill only the first of them: {listing(across)}.")
    # Scripts write formulas without their values, and such a column looks full to whoever opens the workbook.
    lengths = ([pc.max(pc.binary_length(column)).as_py() for column in block.cells.columns] for block in blocks)
    if empty := [name for name, *longest in zip(head.header, *lengths, strict=True) if name and not any(longest)]:
        advice = "To compute any formulas there, save the workbook from a spreadsheet program."
        notes.append(f"No values are saved in {listing(empty)}. {advice}")
    return Grid(head._replace(notes=notes + head.notes), iter(blocks))


def _check_archive(source: OpenedFile) -> None:
    with zipfile.ZipFile(source.file) as archive:
        if not (books := [name for name in archive.namelist() if re.fullmatch(r"xl/.*workbook\.xml", name)]):
            raise unsupported(source.name, "a zip archive or a document, but no .xlsx workbook")
        # zipfile never unpacks more of a member than its stated size.
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_WORKBOOK_BYTES:
            limit = f"{MAX_UNPACKED_WORKBOOK_BYTES / 1e6:,.0f} MB"
            raise InputError(f"{source.name} unpacks to more than a workbook's limit of {limit}; save it as CSV.")
        if b"purl.oclc.org/ooxml/spreadsheetml" in archive.read(books[0]):
            raise InputError(f"{source.name} is a Strict Open XML workbook; save it as an Excel Workbook, or as CSV.")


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


def _merged(sheet: Any) -> list[CellRange]:
    """From the top down. openpyxl leaves them out of a sheet that it streams."""
    with sheet._get_source() as file:
        areas = re.findall(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""", file.read())
    return sorted((CellRange(area.decode()) for area in areas), key=lambda area: area.min_row)


def _rows(sheet: Any, merged: list[CellRange], decimal: str, name: str) -> Iterator[Row]:
    """Cells as text, so that a sheet and its CSV export are understood alike. A cell merged down fills its rows."""
    width = 0
    starts = {row: list(areas) for row, areas in groupby(merged, lambda area: area.min_row)}
    spans: dict[int, tuple[int, str]] = {}
    for number, values in enumerate(sheet.values, 1):
        cells = [_text(value, decimal) for value in values]
        spans = {column: span for column, span in spans.items() if span[0] >= number}
        # A row with nothing of its own is only the lower part of a tall one.
        for column, (_, text) in spans.items() if any(cells) else ():
            cells += [""] * (column - len(cells))
            cells[column - 1] = text
        for area in starts.get(number, ()):
            spans[area.min_col] = area.max_row, "".join(cells[area.min_col - 1 : area.min_col])
        while cells and not cells[-1]:
            cells.pop()
        width = max(width, len(cells))
        if cells and number * width > MAX_CELLS:
            raise too_large(name, f"{MAX_CELLS:,} cells")
        yield number, cells


def _text(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return "" if value is None else str(value)
