"""CSV and TSV.

Python's `csv` parses the rows. DuckDB's and `csv`'s dialect sniffers are not used, since on a
file with one malformed row they choose a dialect that drops or merges valid rows without an error.
"""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import cast

from aspectual.io.blocks import MAX_RECORD_BYTES, InvalidRecord, iter_blocks
from aspectual.io.decoding import decode_text
from aspectual.io.records import Table, TableOptions
from aspectual.io.rows import SAMPLE_ROW_COUNT, Row, Rows, batch_rows, build_row_table
from aspectual.io.streams import Stream

type _Lines = Sequence[str | InvalidRecord]

# Delimiters with their quote characters, in order of preference.
_DIALECTS = (("\t", '"'), ("\t", None), (";", '"'), (",", '"'), ("|", '"'))
_NO_DELIMITER = "\x1f"
# Programs that write these delimiters often quote nothing, since no cell contains one.
_OFTEN_UNQUOTED = "\t|" + _NO_DELIMITER
_MAX_LINES_PER_ROW = 50_000
_QUOTED_CELL = re.compile(r' *"(?:[^"]|"")*+" *')
_MISPLACED_QUOTE = (
    "this row has a misplaced quotation mark; put that cell in quotation marks and double those"
    " inside it, or fetch the file again if it is truncated"
)


def read_delimited(stream: Stream, options: TableOptions) -> Table:
    """Read CSV or TSV. A malformed row becomes an `InvalidRecord`, and is never repaired."""
    csv.field_size_limit(MAX_RECORD_BYTES)
    blocks = _iter_line_blocks(stream)
    first_block = next(blocks)
    lines = [line for line in first_block if isinstance(line, str)]
    delimiter, column_count = _choose_delimiter(lines)
    is_quoted = not (
        delimiter in _OFTEN_UNQUOTED and _has_literal_quotes(lines, delimiter, column_count)
    )
    reader = _RowReader(chain([first_block], blocks), delimiter, is_quoted, options.counts_rows)
    return build_row_table("tsv" if delimiter == "\t" else "csv", reader.iter_batches(), options)


def _iter_line_blocks(stream: Stream) -> Iterator[_Lines]:
    for block in iter_blocks(stream):
        if isinstance(block, InvalidRecord):
            yield [block]
        else:
            # A carriage return that ends no line was pasted into its cell.
            text = decode_text(block.data).replace("\r\n", "\n").replace("\r", " ")
            yield text.removesuffix("\n").split("\n")


def _choose_delimiter(lines: list[str]) -> tuple[str, int]:
    """Return the delimiter that splits the most leading rows equally, and the column count."""
    best, best_fraction = (_NO_DELIMITER, 1), 0.0
    for delimiter, quote in _DIALECTS:
        reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True)
        rows = list(islice(filter(None, reader), SAMPLE_ROW_COUNT))
        lengths = list(map(len, rows))
        if not (split_lengths := Counter(length for length in lengths if length > 1)):
            continue
        column_count, row_count = split_lengths.most_common(1)[0]
        # The delimiter is punctuation if it splits a sentence where the header would be, or if it
        # splits neither the first row nor most rows.
        header_index = lengths.index(column_count)
        is_punctuation = _is_split_sentence(rows[header_index], delimiter, lines) or (
            lengths[0] == 1 and row_count <= max(1, (len(rows) - header_index) / 2)
        )
        if not is_punctuation and row_count / len(rows) > best_fraction:
            best, best_fraction = (delimiter, column_count), row_count / len(rows)
    return best


def _is_split_sentence(cells: list[str], delimiter: str, lines: list[str]) -> bool:
    """Return whether `cells` come from a sentence, in which a space follows each delimiter."""
    line = f"{delimiter} ".join(cells)
    has_final_stop = line.rstrip("\"'”’ ").endswith((".", "!", "?"))
    return delimiter in ",;" and has_final_stop and not cells[0].isdecimal() and line in lines


def _has_literal_quotes(lines: list[str], delimiter: str, column_count: int) -> bool:
    """Return whether a complete row has a quotation mark where no CSV writer would put one."""
    for index, line in enumerate(lines):
        if '"' not in line:
            continue
        adjacent_lines = lines[max(0, index - 1) : index + 2]
        if any(other.count(delimiter) + 1 != column_count for other in adjacent_lines):
            continue  # The line may be part of a multi-line cell.
        for cell in line.split(delimiter):
            # With one column every line looks complete, so only paired marks are evidence.
            is_evidence = '"' in cell and (column_count > 1 or cell.count('"') % 2 == 0)
            if is_evidence and '""' not in cell and not _QUOTED_CELL.fullmatch(cell):
                return True
    return False


@dataclass
class _RowReader:
    """Splits lines into numbered rows, a whole block at once where each line is one row."""

    blocks: Iterator[_Lines]
    delimiter: str
    is_quoted: bool
    counts_rows: bool
    _number: int = 1
    _pending_lines: deque[str | InvalidRecord] = field(default_factory=deque)

    def iter_batches(self) -> Iterator[Rows]:
        """Yield every row."""
        for block in self.blocks:
            if rows := self._parse_single_line_rows(block):
                yield list(enumerate(rows, self._number))
                self._number += len(rows)
            else:
                self._pending_lines += block
                yield from batch_rows(self._iter_pending_rows())

    def _parse_single_line_rows(self, block: _Lines) -> list[list[str]] | None:
        """Return one row for each line, or None if a row is malformed or spans lines."""
        if isinstance(block[0], InvalidRecord):  # It is always alone in its block.
            return None
        lines = cast(Sequence[str], block)
        if not self.is_quoted or '"' not in "".join(lines):
            return [line.split(self.delimiter) for line in lines]
        with suppress(csv.Error):
            rows = list(self._create_reader(lines))
            if len(rows) == len(lines):
                return rows
        return None

    def _iter_pending_rows(self) -> Iterator[Row | InvalidRecord]:
        while self._pending_lines:
            line = self._pending_lines.popleft()
            if isinstance(line, InvalidRecord):
                yield line  # The end of its line follows, and is counted then.
                continue
            lines = [line]
            if cells := self._parse_row(lines):
                yield self._number, cells
                self._number += 1 if self.counts_rows else len(lines)
                continue
            # The lines that an unclosed quotation mark consumed may be valid rows.
            for line in lines:
                if rows := self._parse_single_line_rows([line]):
                    yield self._number, rows[0]
                else:
                    yield InvalidRecord(self._number, _MISPLACED_QUOTE)
                self._number += 1

    def _parse_row(self, lines: list[str]) -> list[str] | None:
        """Return the row that starts at `lines[0]`, or None. Append the lines that it consumes."""
        if '"' not in lines[0]:
            return lines[0].split(self.delimiter)
        try:
            cells = next(self._create_reader(self._iter_row_lines(lines)))
        except csv.Error:
            return None
        # A literal quotation mark can merge TSV lines that are each a complete row.
        is_merged = len(lines) > 1 and all(line.count("\t") == len(cells) - 1 for line in lines)
        return None if self.delimiter == "\t" and is_merged else cells

    def _iter_row_lines(self, lines: list[str]) -> Iterator[str]:
        while len(lines) <= _MAX_LINES_PER_ROW:
            yield lines[-1] + "\n"
            if not self._pending_lines:
                self._pending_lines += next(self.blocks, [])
            if not self._pending_lines or isinstance(line := self._pending_lines[0], InvalidRecord):
                return
            lines.append(line)
            self._pending_lines.popleft()

    def _create_reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
