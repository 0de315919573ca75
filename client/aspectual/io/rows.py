"""From rows of cells, as in CSV files and worksheets, to records under a header."""

import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice
from typing import NamedTuple

from aspectual.io.blocks import InvalidRecord
from aspectual.io.records import UNNAMED_PREFIX, Record, Table, TableOptions, batch_by_size
from aspectual.io.streams import ParseError

type Row = tuple[int, list[str]]
type Rows = list[Row | InvalidRecord]

SAMPLE_ROW_COUNT = 50
"""The number of leading rows from which a table's layout is determined."""


class RowBatch(NamedTuple):
    """A `RecordBatch` of rows that each have a cell for every name."""

    names: list[str]
    rows: Rows

    def load(self, fields: tuple[str, ...] = ()) -> list[Record | InvalidRecord]:
        """Return the rows as records."""
        return [
            row
            if isinstance(row, InvalidRecord)
            else (row[0], dict(zip(self.names, row[1], strict=True)))
            for row in self.rows
        ]


def batch_rows(rows: Iterable[Row | InvalidRecord]) -> Iterator[Rows]:
    """Group rows into lists of about `CHUNK_BYTES`."""
    return batch_by_size(rows, lambda row: len(row[1]) + len("".join(row[1])))


def build_row_table(format: str, batches: Iterator[Rows], options: TableOptions) -> Table:
    """Find the header below any title, and return the rows under it as a table.

    Blank rows and repeated headers are dropped. A row with another number of cells than the
    header becomes an `InvalidRecord`.
    """
    leading_rows: Rows = []
    sample: list[Row] = []
    for batch in batches:
        rows = (row for row in batch if not isinstance(row, InvalidRecord) and _count_cells(row))
        if sample := list(islice(rows, SAMPLE_ROW_COUNT)):
            leading_rows += batch
            break
        leading_rows += [row for row in batch if isinstance(row, InvalidRecord)]
    if not sample:
        return Table(format, [], iter([RowBatch([], leading_rows)] if leading_rows else []))

    first_row, *body = sample[_find_header_index(sample, options) :]
    if options.is_header(first_row[1]):
        names, first_number = _parse_header(first_row), first_row[0] + 1
    else:
        column_count = statistics.mode(len(cells) for _, cells in sample)
        names = [str(index + 1) for index in range(column_count)]
        first_number = next(number for number, cells in sample if not options.is_header(cells))
        first_number = min(first_number, first_row[0])
    leading_rows = [
        row for row in leading_rows if row[0] >= first_number or isinstance(row, InvalidRecord)
    ]
    min_cell_count = _get_min_cell_count(names, body)
    normalized = (
        _normalize_rows(rows, names, min_cell_count) for rows in chain([leading_rows], batches)
    )
    return Table(format, names, (RowBatch(names, rows) for rows in normalized if rows))


def _find_header_index(sample: list[Row], options: TableOptions) -> int:
    """Return the index of the first row that is not part of a title."""
    body = list(dropwhile(lambda row: _count_cells(row) == 1, sample))
    typical_count = statistics.median_low(map(_count_cells, body)) if body else 1
    if typical_count == 1:
        names = (any(map(options.is_known_name, cells)) for _, cells in sample[:3])
        return next((index for index, is_known in enumerate(names) if is_known), 0)

    # A data frame leaves the name of its first column blank.
    full_index = next(
        index
        for index, row in enumerate(sample)
        if _count_cells(row) + (not row[1][0].strip()) >= typical_count
    )
    full_number, full_cells = sample[full_index]
    if any(map(options.is_known_name, full_cells)):
        return full_index
    # A header with blank names is as long as the rows below it, and data directly follows it.
    is_data = _is_data_row(full_cells, sample[full_index + 1 :])
    for index, row in enumerate(sample[:full_index]):
        is_adjacent = full_number - row[0] == full_index - index
        has_names = _count_cells(row) > 1 and len(row[1]) >= len(full_cells)
        if (is_data and is_adjacent and has_names) or any(map(options.is_known_name, row[1])):
            return index
    return full_index


def _is_data_row(cells: list[str], rows_below: list[Row]) -> bool:
    """Return whether `cells` include a number, a sentence, or a value that recurs in its column."""
    if any(cell.strip().isdecimal() or cell.rstrip().endswith(".") for cell in cells):
        return True
    return any(
        cell.strip() and cell == other
        for _, other_cells in rows_below
        for cell, other in zip(cells, other_cells, strict=False)
    )


def _count_cells(row: Row) -> int:
    """Count the cells that are not blank."""
    return sum(bool(cell.strip()) for cell in row[1])


def _parse_header(header: Row) -> list[str]:
    line, cells = header
    names = [cell.strip() or f"{UNNAMED_PREFIX}{index}" for index, cell in enumerate(cells)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ParseError(f"the header has {name[:40]!r} twice; rename one of the columns", line)
    return names


def _get_min_cell_count(names: list[str], body: list[Row]) -> int:
    """Return the number of cells that a row must have.

    Trailing columns are optional if they have no name, or if no sampled row has them. Mechanical
    Turk's results omit `Approve` and `Reject` in that way.
    """
    named_count = len(list(dropwhile(lambda name: name.startswith(UNNAMED_PREFIX), names[::-1])))
    longest_count = max((len(cells) for _, cells in body), default=named_count)
    return min(named_count, max(longest_count, named_count // 2 + 1))


def _normalize_rows(rows: Rows, names: list[str], min_cell_count: int) -> Rows:
    column_count = len(names)
    header = ["" if name.startswith(UNNAMED_PREFIX) else name for name in names]
    normalized: Rows = []
    for row in rows:
        if isinstance(row, InvalidRecord):
            normalized.append(row)
            continue
        line, cells = row
        if not (cells and (cells[0].strip() or "".join(cells).strip())):
            continue
        if len(cells) != column_count:
            if len(cells) < min_cell_count or "".join(cells[column_count:]).strip():
                normalized.append(InvalidRecord(line, _format_length_error(cells, column_count)))
                continue
            cells = [*cells, *[""] * column_count][:column_count]
            row = line, cells
        # Concatenated files repeat the header, with its byte-order mark.
        if header[-1] not in cells[-1] or [cell.strip('\ufeff" \t') for cell in cells] != header:
            normalized.append(row)
    return normalized


def _format_length_error(cells: list[str], column_count: int) -> str:
    hint = "add the missing cells, even if blank"
    if len(cells) > column_count:
        hint = "put quotation marks around any cell that contains the delimiter"
    return f"expected {column_count} cells in this row, but found {len(cells)}; {hint}"
