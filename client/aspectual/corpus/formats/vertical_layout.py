"""Detecting a file with one token on each line, and the layout of its columns."""

import csv
import re
from collections import Counter
from contextlib import suppress
from itertools import islice, pairwise
from typing import NamedTuple

TAG = re.compile(r"<([/?!]?)([\w:.-]+)(\s[^\t]*?)?(/?)>\s*")

_CONTENT_LINE = re.compile(r"(?m)^\t*[^#\s][^\r\n]*")
_NUMBER = re.compile(r"\d+(?:[-.]\d+)?")
_DECLARED_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)")
_MULTIWORD_TOKEN = re.compile(r"(?m)^(\d+)-\d+\t.*\n\1\t")
_PUNCTUATION = {".", ",", "?", "!"}
# A full stop that is a whole cell, next to a delimiter or a quotation mark.
_STOP_AS_CSV_CELL = re.compile(r'\.(?:(?<=[,;|"]\.)(?=[,;|"\r\n])|(?<=\n\.)(?=[,;|]))')
_WORD_HEADINGS = {"word", "words", "token", "tokens", "form"}
_OTHER_HEADINGS = {"pos", "tag", "tags", "upos", "xpos", "lemma", "label", "ner"}
_SAMPLE_LINE_COUNT = 200


class ColumnLayout(NamedTuple):
    """How the lines of tokens are laid out."""

    delimiter: str | None
    word_index: int
    id_index: int | None = None
    """The column of CoNLL-U's ids, by which lines such as `1-2` and `1.1` are recognized."""


def is_vertical(sample: str) -> bool:
    """Return whether lines have the same short cells, and one column reads as a text's tokens."""
    if detect_csv_delimiter(sample):
        return True
    # A fast exit for prose: where spaces separate the cells, all rows have the same length.
    if "\t" not in sample and len(set(map(len, _sample_rows(sample, 3)))) > 1:
        return False
    if not _is_regular(_sample_rows(sample)):
        return False
    has_sentence_tags = "\t" in sample and re.search(r"(?m)^<s[ >]", sample)
    is_conllu = detect_column_layout(sample).id_index is not None
    return bool(has_sentence_tags or is_conllu or _has_punctuation(sample))


def detect_csv_delimiter(sample: str) -> str | None:
    """Return the delimiter of a vertical file that was saved as CSV or with quoted cells."""
    has_quoted_blanks = '\n""' in sample
    if not has_quoted_blanks and not _STOP_AS_CSV_CELL.search(sample):
        return None
    lines = _CONTENT_LINE.findall(sample)[:_SAMPLE_LINE_COUNT]
    frequent_marks = (
        mark for mark in "\t,;|" if sum(mark in line for line in lines) > len(lines) / 2
    )
    delimiter = next(frequent_marks, "\t")
    restored = convert_csv_to_tabs(sample, delimiter)
    is_tokens = _is_regular(_sample_rows(restored)) and _has_punctuation(restored)
    return delimiter if is_tokens and restored != sample else None


def convert_csv_to_tabs(text: str, delimiter: str) -> str:
    """Convert lines of CSV to unquoted cells with tabs between them."""
    return "\n".join("\t".join(_split_csv_line(line, delimiter)) for line in text.split("\n"))


def has_header(sample: str) -> bool:
    """Return whether the first line names the columns, as in `Word POS`."""
    cells = set(sample.partition("\n")[0].lower().split())
    return bool(cells & _WORD_HEADINGS and cells & _OTHER_HEADINGS) and sample[0] not in "#<"


def detect_column_layout(sample: str) -> ColumnLayout:
    """Return the delimiter and the words' column."""
    rows = _sample_rows(sample)
    column_count = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    complete_rows = [row for row in rows if len(row) == column_count]
    delimiter = "\t" if column_count <= 1 or "\t".join(complete_rows[0]) in sample else None
    declared = _DECLARED_COLUMNS.match(sample)
    if declared and {"ID", "FORM"} <= set(names := declared[1].split()):  # CoNLL-U Plus
        return ColumnLayout(delimiter, names.index("FORM"), names.index("ID"))
    is_numbered = column_count > 1 and all(_NUMBER.fullmatch(row[0]) for row in complete_rows[:5])
    if is_numbered and (column_count == 10 or _MULTIWORD_TOKEN.search(sample)):
        return ColumnLayout(delimiter, 1, 0)
    # The words follow any columns of numbers, and any that names the document.
    for index, cells in enumerate(zip(*complete_rows, strict=True)):
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
        changes = sum(first != second for first, second in pairwise(cells))
        if numbers < 0.8 * len(cells) and changes >= len(cells) // 2:
            return ColumnLayout(delimiter, index)
    return ColumnLayout(delimiter, 0)


def _split_csv_line(line: str, delimiter: str) -> list[str]:
    """Split a line as CSV, unless its quotation marks are tokens."""
    if '"' in line:
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=delimiter, strict=True))
            if "\t" not in "".join(cells):
                return cells
    return line.split(delimiter)


def _sample_rows(sample: str, count: int = _SAMPLE_LINE_COUNT) -> list[list[str]]:
    """Return the cells of the first lines that are not blank, comments or tags."""
    lines = (line[0] for line in _CONTENT_LINE.finditer(sample))
    sampled = list(islice((line for line in lines if not TAG.fullmatch(line)), count))
    delimiter = "\t" if sum("\t" in line for line in sampled) > len(sampled) / 2 else None
    return [line.split(delimiter) for line in sampled]


def _is_regular(rows: list[list[str]]) -> bool:
    """Return whether nearly all rows have the same length, with no phrase or markup in a cell."""
    if len(rows) < 2:
        return False
    typical_row_count = Counter(map(len, rows)).most_common(1)[0][1]
    if typical_row_count < 0.85 * len(rows):
        return False
    irregular_cell_count = sum(cell.count(" ") > 2 or "</" in cell for row in rows for cell in row)
    return irregular_cell_count <= 0.15 * len(rows)


def _has_punctuation(sample: str) -> bool:
    """Return whether a punctuation mark is a token in the words' column."""
    column = detect_column_layout(sample).word_index
    return any(row[column] in _PUNCTUATION for row in _sample_rows(sample) if len(row) > column)
