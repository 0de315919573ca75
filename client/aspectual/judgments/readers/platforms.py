"""The exports that are recognized by their columns. Only these have rows that are dropped."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import pyarrow.compute as pc

from aspectual.errors import InputError
from aspectual.io.records import format_cell
from aspectual.judgments import arrays, columns, study
from aspectual.judgments.options import Layout
from aspectual.judgments.protocols import (
    EMPTY_SET,
    PLAIN,
    PROTOCOLS,
    Protocol,
    format_label_set,
    parse_boolean,
)
from aspectual.judgments.readers import grids, long, mturk
from aspectual.judgments.readers.exports import (
    drop_rejected,
    is_rejected_status,
    read_export,
    unpack_columns,
)
from aspectual.judgments.readers.lists import parse_literal
from aspectual.judgments.readers.long import Keys
from aspectual.judgments.readers.raw import RawJudgments, resolve_item_columns
from aspectual.judgments.records import Records

type Reader = Callable[[Records, Layout], RawJudgments]

_STUDY_SIGNATURE = {"item", "rater", "condition", "selection", "generated"}
_ESCAPED_FORMULA = r"^'(\s*[=+@-])"
_SPANS_MESSAGE = "its annotations mark spans or regions, which have no single label to compare"
_ARGILLA_QUESTION = re.compile(r"values\..+\.value")
_QUALTRICS_METADATA = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|durationinseconds|finished|responseid"
    r"|recipient\w+|externalreference|location(latitude|longitude)|distributionchannel|userlanguage"
    r"|.*(firstclick|lastclick|pagesubmit|clickcount)"
)
_QUALTRICS_AUXILIARY = re.compile(r"_TEXT$|_DO(_|$)|^Q_")  # "other", display order, bot scores
_QUALTRICS_TEST_STATUSES = ("surveypreview", "surveytest", "spam", "1", "2", "8")


def find_platform_reader(records: Records) -> Reader | None:
    """Return the reader for the platform that exported a row for each judgment, or None."""
    names = set(records.names)
    if _detect_study_protocol(records):
        return _read_study_export
    if mturk.is_mturk(records):
        return mturk.read_mturk
    if _list_prefixed(records, "input:") and _list_prefixed(records, "output:"):
        return _read_toloka
    if {"_input_hash", "_task_hash", "answer"} <= names:
        return _read_prodigy
    if {"id", "result"} <= names and _list_prefixed(records, "data."):
        return _read_label_studio
    if {"id", "user_id"} <= names and any(map(_ARGILLA_QUESTION.fullmatch, names)):
        return _read_argilla
    return _read_appen if {"_unit_id", "_worker_id", "_tainted"} <= names else None


def is_qualtrics(records: Records) -> bool:
    """Return whether the records are a Qualtrics survey."""
    names = set(map(columns.normalize_name, records.names))
    return "responseid" in names and bool(names & {"startdate", "progress", "recordeddate"})


def strip_qualtrics_header(records: Records) -> Records:
    """Drop the header's second and third rows, and keep the questions as descriptions."""
    ids = arrays.map_values(records[records.resolve_name("ResponseId")], columns.normalize_name)
    is_wording = pc.equal(ids, "responseid")
    wording: dict[str, str] = next(iter(records.table.filter(is_wording)[:1].to_pylist()), {})
    records = records.drop_rows(pc.or_(is_wording, pc.starts_with(ids, "importid")))
    descriptions = {name: wording[name] for name in records.names if wording.get(name)}
    return replace(records, descriptions=descriptions)


def read_qualtrics(records: Records, layout: Layout) -> RawJudgments:
    """Return the answers of a survey whose header was stripped."""
    is_test = arrays.match_values(
        records[records.find_name("Status")],
        lambda status: columns.normalize_name(status) in _QUALTRICS_TEST_STATUSES,
    )
    records, notes = drop_rejected(records, is_test, "of previews, tests or spam")
    questions = [
        name
        for name in grids.list_available_columns(records, layout)
        if not _QUALTRICS_METADATA.fullmatch(columns.normalize_name(name))
        and not _QUALTRICS_AUXILIARY.search(name)
    ]
    rater = records.resolve_name(layout.rater or "ResponseId")
    return grids.read_survey(records, rater, questions, layout).add_notes(*notes)


def _list_prefixed(records: Records, prefix: str) -> list[str]:
    return [name for name in records.names if name.casefold().startswith(prefix)]


def _detect_study_protocol(records: Records) -> Protocol | None:
    """Return the protocol of a file that `study export` wrote, or None for any other file."""
    names = {study.RESERVED_COLUMNS.get(columns.normalize_name(name)) for name in records.names}
    if not names >= _STUDY_SIGNATURE:
        return None
    return next((entry for entry in PROTOCOLS.values() if names >= set(entry.questions)), None)


def _read_study_export(records: Records, layout: Layout) -> RawJudgments:
    """Read an export, which a spreadsheet may have saved since, as the study itself is read."""
    protocol = _detect_study_protocol(records) or PLAIN
    restored = {
        study.RESERVED_COLUMNS.get(columns.normalize_name(name), name): pc.replace_substring_regex(
            records[name], _ESCAPED_FORMULA, r"\1"
        )
        for name in records.names
    }
    records = records.drop_columns(records.names).set_columns(restored)
    if any(name.startswith("replaced") for name in records.list_values("round")):
        raise InputError("answers that their raters replaced do not count; omit replaced.csv")
    records, grouping = study.group_study_records(records, layout.condition)
    if layout.cluster:
        grouping = grouping._replace(cluster_keys=((records.resolve_name(layout.cluster),),))
    keys = Keys(
        resolve_item_columns(records, layout) or ("item",),
        records.resolve_name(layout.rater or "rater"),
    )
    questions = {question: question for question in protocol.questions}
    if layout.label:
        protocol, questions = PLAIN, {"label": records.resolve_name(layout.label)}
    return long.read_named_columns(records, keys, protocol, questions, grouping, study.STUDY_LAYOUT)


def _read_toloka(records: Records, layout: Layout) -> RawJudgments:
    """Read a pool's results. Without task ids, a task's inputs identify it."""
    fields = {columns.normalize_name(name): name for name in _list_prefixed(records, "assignment:")}
    is_rejected = arrays.match_values(records[fields.get("status")], is_rejected_status)
    records, notes = drop_rejected(records, is_rejected)
    item = [fields["taskid"]] if "taskid" in fields else _list_prefixed(records, "input:")
    keys = Keys(tuple(item), fields.get("workerid"))
    questions = _list_prefixed(records, "output:")
    return read_export(records, keys, questions, layout, "Toloka results").add_notes(*notes)


def _read_prodigy(records: Records, layout: Layout) -> RawJudgments:
    """Read a data set.

    If a task has options, `accept` lists the selected ones, whichever button was then pressed.
    Otherwise `answer` is the judgment, and `label` is only the question.
    """
    if not layout.label and any("manual" in view for view in records.list_values("_view_id")):
        raise InputError(f"{_SPANS_MESSAGE}; name a field that has one with `label=`")
    has_options = "accept" in records.names
    answer = pc.utf8_lower(records["answer"])
    is_skipped = pc.equal(answer, "ignore")
    if has_options:  # to reject a task without a selection does not mean that no option fits
        is_empty = pc.equal(records["accept"].fill_null("[]"), "[]")
        is_skipped = pc.or_(is_skipped, pc.and_(is_empty, pc.equal(answer, "reject")))
    records, notes = drop_rejected(records, is_skipped, "of skipped tasks")
    # The options enter the task's hash, and can be shuffled for each rater.
    item = "_input_hash" if has_options and records.count_distinct("label") == 1 else "_task_hash"
    keys = Keys((item,), next(filter(records.count_filled, ("_annotator_id", "_session_id")), None))
    questions = ["accept" if has_options else "answer"]
    return read_export(records, keys, questions, layout, "a Prodigy data set").add_notes(*notes)


def _read_label_studio(records: Records, layout: Layout) -> RawJudgments:
    """Read a project's annotations. Each control of its form is a question."""
    is_cancelled = arrays.match_values(records["was_cancelled"], parse_boolean)
    records, notes = drop_rejected(records, is_cancelled)
    answers = unpack_columns(records, ["result"], _unpack_controls)
    if not answers:
        raise InputError(f"{_SPANS_MESSAGE}; export a project with choices, ratings or numbers")
    # A control in which no option is selected is absent from the result.
    with_choices = {
        name
        for result in records.list_values("result")
        for name, value in _iter_task_controls(result)
        if "choices" in value
    }
    questions = {
        f"Answer.{name}": column.fill_null(EMPTY_SET) if name in with_choices else column
        for name, column in answers.items()
    }
    raters = ("completed_by", "completed_by.email", "completed_by.id")
    keys = Keys(("id",), next(filter(records.count_filled, raters), None))
    records = records.set_columns(questions)
    raw = read_export(records, keys, list(questions), layout, "a Label Studio export")
    return raw.add_notes(*notes)


def _unpack_controls(cells: Mapping[str, str]) -> dict[str, str]:
    answers = {}
    for name, value in _iter_task_controls(cells["result"]):
        match value:
            case {"choices": list(choices)}:
                answers[name] = format_label_set(choices)
            case {"text": list(texts)}:
                answers[name] = ", ".join(map(str, texts))
            case {"rating": number} | {"number": number}:
                answers[name] = format_cell(number)
    return answers


def _iter_task_controls(result: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the name and value of each control that applies to the task, and not to a region."""
    entries = parse_literal(result)
    for entry in entries if isinstance(entries, list) else []:
        match entry:
            case {"from_name": str(name), "value": dict(value)} if not {"start", "x"} & set(value):
                yield name, value


def _read_argilla(records: Records, layout: Layout) -> RawJudgments:
    """Read a data set's responses. A response's status has a prefix if its record has one too."""
    status = records.find_name("responses.status") or "status"
    is_rejected = arrays.match_values(records[status], is_rejected_status)
    records, notes = drop_rejected(records, is_rejected, "of discarded or draft responses")
    questions = list(filter(_ARGILLA_QUESTION.fullmatch, records.names))
    raw = read_export(records, Keys(("id",), "user_id"), questions, layout, "an Argilla export")
    return raw.add_notes(*notes)


def _read_appen(records: Records, layout: Layout) -> RawJudgments:
    """Read a full report of Appen or CrowdFlower, whose other columns are a long table's."""
    is_tainted = arrays.match_values(records["_tainted"], parse_boolean)
    records, notes = drop_rejected(records, is_tainted)
    return long.read_long(records, layout).add_notes(*notes)
