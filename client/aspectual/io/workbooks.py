"""Excel workbooks."""

import re
from collections.abc import Iterator
from functools import partial
from typing import IO, Any
from zipfile import ZipFile

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum

from aspectual.formatting import format_names
from aspectual.io.records import Table, TableOptions, format_cell
from aspectual.io.rows import Row, batch_rows, build_row_table
from aspectual.io.streams import CHUNK_BYTES, ParseError, report_corruption

MAX_UNCOMPRESSED_BYTES = 2**30
MAX_BLANK_CELL_COUNT = 5_000_000
"""Calamine allocates every cell of the rectangle that spans a sheet's values."""

_ROW_NUMBER = re.compile(rb"""<(?:\w+:)?row\s[^<>]*?\br=["'](\d+)""")
# A cell with a value, and its reference if it has one.
_CELL = re.compile(rb"""<(?:\w+:)?c\b(?:[^<>]*?\br=["']([A-Za-z]+)(\d+))?[^<>]*(?<!/)>\s*<(?!/)""")


def read_workbook(file: IO[bytes], options: TableOptions) -> Table:
    """Read `options.sheet`, or the only sheet that is not empty.

    Every row of a vertically merged range gets the range's value.
    """
    with report_corruption("workbook"):
        _check_workbook_size(ZipFile(file))
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _select_sheet(workbook, options.sheet)
    return build_row_table("xlsx", batch_rows(_iter_rows(sheet) if sheet else []), options)


def _check_workbook_size(archive: ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNCOMPRESSED_BYTES:
        raise ParseError(
            f"this workbook exceeds {MAX_UNCOMPRESSED_BYTES >> 30} GB uncompressed; save it as CSV"
        )
    for member in archive.infolist():
        with archive.open(member) as part:
            row_count, column_count, value_count = _measure_sheet(part)
        if row_count * column_count - value_count > max(MAX_BLANK_CELL_COUNT, 4 * value_count):
            raise ParseError(
                f"{member.filename} has {value_count:,} values spread over {row_count:,} rows and"
                f" {column_count:,} columns; delete the cells outside the table"
            )


def _measure_sheet(part: IO[bytes]) -> tuple[int, int, int]:
    """Return the last row and the last column that have a value, and the number of values."""
    row_count, last_column, value_count, remainder = 0, b"", 0, b""
    for chunk in iter(partial(part.read, CHUNK_BYTES), b""):
        xml = remainder + chunk
        # The last 1,000 bytes may end inside a cell, so the next chunk includes them again.
        remainder = xml[-1_000:]
        if cells := _CELL.findall(xml):
            columns, rows = map(set, zip(*cells, strict=True))
            if b"" in rows:  # A cell without a reference is in the row that contains it.
                rows.update(_ROW_NUMBER.findall(xml))
            row_count = max(row_count, *(int(row or 0) for row in rows))
            last_column = max(last_column, *columns, key=_parse_column_letters)
            value_count += len(cells)
    return row_count, max(1, _parse_column_letters(last_column)), value_count


def _parse_column_letters(letters: bytes) -> int:
    """Return 1 for "A", 26 for "Z", 27 for "AA" and so on."""
    number = 0
    for letter in letters.upper()[:8]:
        number = 26 * number + letter - ord("A") + 1
    return number


def _select_sheet(workbook: CalamineWorkbook, name: str | None) -> CalamineSheet | None:
    """Return the sheet to read, or None if every sheet is empty."""
    load_sheet = partial(workbook.get_sheet_by_name, load_merged_cells=True)
    names = [
        sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if name in names:
        return load_sheet(name)
    sheets = [sheet for sheet in map(load_sheet, names) if sheet.start]
    if name is None and len(sheets) <= 1:
        return sheets[0] if sheets else None
    choices = format_names((sheet.name for sheet in sheets), len(sheets))
    raise ParseError(f"its sheets are {choices}; choose one with `sheet=`")


def _iter_rows(sheet: CalamineSheet) -> Iterator[Row]:
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in rows[top + 1 : bottom + 1]:
            if column < len(row):
                row[column] = rows[top][column]
    for number, row in enumerate(rows, 1):
        yield (
            number,
            [format_cell(cell.value if isinstance(cell, CellError) else cell) for cell in row],
        )
