"""Judgments from files in any supported layout, and from rows in Python."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath

import msgspec
import pyarrow.compute as pc

from aspectual.errors import InputError, InvalidParameterError
from aspectual.formatting import format_count, format_names
from aspectual.io.paths import StrPath
from aspectual.judgments import arrays, columns
from aspectual.judgments.options import Layout, split_names
from aspectual.judgments.protocols import EXPLICIT, NLI, PLAIN, Protocol, normalize_label
from aspectual.judgments.readers import grids, lists, long, platforms
from aspectual.judgments.readers.exports import is_rejected_status
from aspectual.judgments.readers.raw import (
    RawJudgments,
    build_judgments,
    find_grouping,
    find_missing_markers,
)
from aspectual.judgments.records import FILE, Records
from aspectual.judgments.table import Judgments

type Rows = Iterable[Mapping[str, object]]

_FILTER = re.compile(r"(?P<column>.+?)\s*(?P<operator>!?=)(?P<values>.*)", re.DOTALL)


def read_judgments(paths: StrPath | Sequence[StrPath], layout: Layout | None = None) -> Judgments:
    """Read one file, or several that have the same layout.

    Args:
        paths: Tables in CSV, TSV, xlsx, JSON, JSON Lines or Parquet.
        layout: The roles of columns whose names do not determine them, and filters on rows.

    Raises:
        AmbiguousError: The files have several interpretations; `choices` lists them.
        InputError: A file is unreadable, invalid, or named twice.
    """
    paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not paths:
        raise InvalidParameterError("paths", paths, "at least one file")
    layout = layout or Layout()
    records = Records.read(paths, layout.sheet, layout.encoding)
    try:
        judgments = convert_records(records, layout)
    except InvalidParameterError:
        raise
    except InputError as error:
        message, *details = error.args
        error.args = (f"{_format_title([os.fspath(path) for path in paths])}: {message}", *details)
        raise
    title = _format_title([PurePath(path).name for path in paths])
    return replace(judgments, origin=replace(judgments.origin, title=title))


def convert_records(records: Records, layout: Layout) -> Judgments:
    """Return the judgments in records of any layout. Raises as `read_judgments` does."""
    records = records.drop_columns(map(records.resolve_name, layout.ignore))
    if not records.names:
        raise InputError("it has no columns; check that it is the right file")
    if platforms.is_qualtrics(records):
        records = platforms.strip_qualtrics_header(records)
    records = lists.expand_annotations(records)
    if not len(records):
        raise InputError("it has no answers; check that it is the right file")
    filtered = _filter_rows(records, layout.where)
    raw = _find_answers(filtered, layout)
    if layout.where:
        excluded = format_count(len(records) - len(filtered), "row")
        raw = raw.add_notes(f"Excluded {excluded} by the filter {' and '.join(layout.where)}.")
    if records.has_several_files:
        _check_all_files_used(raw)
    if markers := find_missing_markers(raw, layout):
        layout = msgspec.structs.replace(layout, missing=(*layout.missing, *markers))
        note = f"Read {format_names(markers)} as no answer; if it is a label, use `not_missing=`."
        raw = raw.add_notes(note)
    judgments = build_judgments(raw.add_notes(*_iter_status_notes(raw)), layout)
    if not len(judgments):
        raise InputError("every label is blank; name the column of labels with `label=`")
    return judgments


def label_judgments(rows: Rows, *, condition: str | None = None) -> Judgments:
    """Convert rows with `item`, `rater` and `label`. `condition` names a key to compare by."""
    return _convert_rows(rows, PLAIN, condition)


def nli_judgments(rows: Rows, *, condition: str | None = None) -> Judgments:
    """Convert rows with `item`, `rater`, `same_event`, `adds_info` and `ungrammatical`."""
    return _convert_rows(rows, NLI, condition)


def explicit_judgments(rows: Rows, *, condition: str | None = None) -> Judgments:
    """Convert rows with `item`, `rater`, `verbs`, `verbs_2` and `no_verb`."""
    return _convert_rows(rows, EXPLICIT, condition)


def _convert_rows(rows: Rows, protocol: Protocol, condition: str | None) -> Judgments:
    records = Records.from_rows(rows)
    layout = Layout(condition=condition if len(records) else None)
    keys = long.Keys(("item",), "rater")
    questions = {question: question for question in protocol.questions if question in records.names}
    grouping = find_grouping(records, layout, keys.item)
    raw = long.read_named_columns(records, keys, protocol, questions, grouping, "rows of answers")
    return build_judgments(raw, layout)


def _find_answers(records: Records, layout: Layout) -> RawJudgments:
    """Dispatch on a platform's signature, then on the requested shape, then on column names."""
    shape = layout.shape or ("wide" if layout.raters else "survey" if layout.items else None)
    if shape in (None, "long") and (read_platform := platforms.find_platform_reader(records)):
        return read_platform(records, layout)
    if shape in (None, "survey") and platforms.is_qualtrics(records):
        return platforms.read_qualtrics(records, layout)
    if shape is None and (names := lists.find_label_lists(records, layout)):
        return lists.read_lists(records, names, layout)
    if shape == "long" or (shape is None and long.is_long(records, layout)):
        return long.read_long(records, layout)
    return grids.read_grid(records, shape, layout)


def _filter_rows(records: Records, filters: Sequence[str]) -> Records:
    """Return the rows that pass every filter. Values are compared as labels are."""
    for text in filters:
        match = _FILTER.fullmatch(text)
        if match is None:
            raise InvalidParameterError("where", text, "COLUMN=VALUE or COLUMN!=VALUE")
        name = records.resolve_name(match["column"])
        values = set(map(normalize_label, split_names(match["values"]) or [""]))
        cells = arrays.map_values(records[name], normalize_label).fill_null("")
        is_listed = pc.is_in(cells, arrays.build_text_column(values).fill_null(""))
        remaining = records.drop_rows(
            pc.invert(is_listed) if match["operator"] == "=" else is_listed
        )
        if not len(remaining):
            found = format_names(records.list_values(name))
            raise InputError(f"no row passes the filter {text!r}; {name!r} holds {found}")
        records = remaining
    return records


def _check_all_files_used(raw: RawJudgments) -> None:
    is_answered = pc.coalesce(*raw.answers.values()).is_valid()
    used = arrays.list_values(raw.records[FILE].take(raw.record_indices).filter(is_answered))
    if unused := sorted(set(raw.records.list_values(FILE)) - set(used)):
        raise InputError(
            f"{unused[0]} has no answers where the other files have theirs; use the same column"
            " names in every file"
        )


def _iter_status_notes(raw: RawJudgments) -> Iterator[str]:
    """Yield a note for each status column that marks rows as rejected, since those still count."""
    for name in columns.find_columns(raw.records.names, "status"):
        statuses = list(filter(is_rejected_status, raw.records.list_values(name)))
        if statuses and name not in raw.sources.answers:
            yield (
                f"Rows whose {name!r} is {format_names(statuses)} count; to exclude them, use"
                " `where=`."
            )


def _format_title(names: list[str]) -> str:
    """Return a title for some files, as valid Unicode even if their names are not."""
    others = f" and {format_count(len(names) - 1, 'other file')}" if len(names) > 1 else ""
    return f"{names[0]}{others}".encode(errors="replace").decode()
