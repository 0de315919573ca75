"""Results from Mechanical Turk, and from Turkle and other tools that write its format."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import pyarrow.compute as pc

from aspectual.errors import InputError
from aspectual.io.paths import StrPath
from aspectual.io.records import flatten_record, format_cell
from aspectual.io.tables import ROW_NUMBER
from aspectual.judgments import arrays
from aspectual.judgments.arrays import Column
from aspectual.judgments.columns import normalize_name
from aspectual.judgments.options import Layout
from aspectual.judgments.protocols import EMPTY_SET, format_label_set
from aspectual.judgments.readers.exports import (
    drop_rejected,
    is_rejected_status,
    read_export,
    unpack_columns,
)
from aspectual.judgments.readers.lists import parse_literal
from aspectual.judgments.readers.long import Keys
from aspectual.judgments.readers.raw import RawJudgments
from aspectual.judgments.records import Records

_INPUT_PREFIX, _ANSWER_PREFIX = "Input.", "Answer."


class Assignment(NamedTuple):
    """One worker's answers to one task. Field names are in lower case, without their prefix."""

    row: int
    id: str
    hit: str
    rater: str
    seconds: str
    inputs: dict[str, str]
    answers: dict[str, str]


class Results(NamedTuple):
    """The assignments that were not rejected, and the number that were."""

    assignments: list[Assignment]
    rejected: int


def read_results(path: StrPath) -> Results:
    """Read a downloaded batch. Raise `InputError` for any other file."""
    records = Records.read([path])
    if not is_mturk(records):
        raise InputError(
            f"{path}: it has no HITId and Answer columns; pass the results as they were downloaded"
        )
    try:
        accepted = _unpack_questions(records.drop_rows(_find_rejected(records)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return Results(_list_assignments(accepted), len(records) - len(accepted))


def read_rejected(path: StrPath) -> list[Assignment]:
    """Read the assignments that `read_results` omits. Their answers are not unpacked."""
    records = Records.read([path])
    return _list_assignments(records.drop_rows(pc.invert(_find_rejected(records))))


def is_mturk(records: Records) -> bool:
    """Return whether the records are a downloaded batch."""
    return bool(_find_platform_column(records, "hitid") and _map_fields(records, _ANSWER_PREFIX))


def read_mturk(records: Records, layout: Layout) -> RawJudgments:
    """Return the answers of a batch."""
    records, notes = drop_rejected(records, _find_rejected(records))
    records = _unpack_questions(records)
    questions = list(_map_fields(records, _ANSWER_PREFIX).values())
    if not questions:
        raise InputError("none of its assignments has an answer; check that it is the right file")
    records = records.set_columns({name: _fill_unchecked(records[name]) for name in questions})
    keys = Keys((_find_item_column(records),), _find_rater_column(records))
    raw = read_export(records, keys, questions, layout, "Mechanical Turk results")
    return raw.add_notes(*notes)


def _list_assignments(records: Records) -> list[Assignment]:
    id_column, hit_column, seconds_column = (
        _find_platform_column(records, name)
        for name in ("assignmentid", "hitid", "worktimeinseconds")
    )
    rater_column = _find_rater_column(records)
    inputs, answers = _map_fields(records, _INPUT_PREFIX), _map_fields(records, _ANSWER_PREFIX)
    return [
        Assignment(
            row=row[ROW_NUMBER],
            id=row.get(id_column) or "",
            hit=row[hit_column] or "",
            rater=row.get(rater_column) or "",
            seconds=row.get(seconds_column) or "",
            inputs={field: row[name] or "" for field, name in inputs.items()},
            answers={field: row[name] or "" for field, name in answers.items()},
        )
        for row in records.table.to_pylist()
    ]


def _find_platform_column(records: Records, normalized_name: str) -> str | None:
    """Return one of the platform's own columns, in any spelling."""
    prefixes = _INPUT_PREFIX.casefold(), _ANSWER_PREFIX.casefold()
    names = (name for name in records.names if not name.casefold().startswith(prefixes))
    return next((name for name in names if normalize_name(name) == normalized_name), None)


def _map_fields(records: Records, prefix: str) -> dict[str, str]:
    """Return the columns that start with `prefix`, by the rest of their names in lower case."""
    return {
        name[len(prefix) :].casefold(): name
        for name in records.names
        if name.casefold().startswith(prefix.casefold())
    }


def _find_rejected(records: Records) -> Column:
    """Return a mask of rejected work, and of work that the requester marked for rejection."""
    status = records[_find_platform_column(records, "assignmentstatus")]
    is_marked = records[_find_platform_column(records, "reject")].is_valid()
    return pc.or_(arrays.match_values(status, is_rejected_status), is_marked)


def _find_rater_column(records: Records) -> str | None:
    username = _find_platform_column(records, "turkleusername")
    if username and records.count_filled(username):
        return username
    return _find_platform_column(records, "workerid")


def _find_item_column(records: Records) -> str:
    """Return `Input.id`, which joins batches, if it identifies every task; otherwise `HITId`."""
    inputs = _map_fields(records, _INPUT_PREFIX)
    name = inputs.get("id")
    if (
        name
        and records.count_filled(name) == len(records)
        and records.count_distinct(name) == records.count_distinct(*inputs.values())
    ):
        return name
    return str(_find_platform_column(records, "hitid"))


def _unpack_questions(records: Records) -> Records:
    """Return one column for each question, from `taskAnswers` and from per-option booleans."""
    names = list(_map_fields(records, _ANSWER_PREFIX).values())
    return records.drop_columns(names).set_columns(unpack_columns(records, names, _unpack_answers))


def _unpack_answers(cells: Mapping[str, str]) -> dict[str, str]:
    fields = {name[len(_ANSWER_PREFIX) :].casefold(): cell for name, cell in cells.items()}
    if task_answers := fields.pop("taskanswers", ""):
        fields |= _parse_task_answers(task_answers)
    answers: dict[str, str] = {}
    options: dict[str, dict[str, bool]] = defaultdict(dict)
    for name, value in fields.items():
        question, dot, option = name.partition(".")
        if dot and option != "label" and value.casefold() in ("true", "false"):
            options[question][option] = value.casefold() == "true"
        elif value or not dot:
            answers[name.removesuffix(".label")] = value
    answers |= {question: _join_options(question, states) for question, states in options.items()}
    return {_ANSWER_PREFIX + question: answer for question, answer in answers.items()}


def _parse_task_answers(cell: str) -> dict[str, str]:
    value = parse_literal(cell)
    forms = value if isinstance(value, list) else [value]
    if not all(isinstance(form, dict) for form in forms):
        raise InputError("has an invalid Answer.taskAnswers; download the results again")
    return {
        str(name).casefold(): format_cell(answer).strip()
        for form in forms
        for name, answer in flatten_record(form).items()
    }


def _join_options(question: str, states: dict[str, bool]) -> str:
    selected = [option for option, is_selected in states.items() if is_selected]
    if len(states) == 1 and states.keys() <= {"on", "yes", question}:  # a single checkbox
        return "yes" if selected else "no"
    if states.keys() == {"yes", "no"} and not selected:  # radio buttons, unanswered
        return ""
    return format_label_set(selected)


def _fill_unchecked(column: Column) -> Column:
    """Replace null with an answer, if the column comes from a plain HTML form's checkboxes.

    Such a form sends "on" for a single box, joins several with bars, and sends nothing for none.
    """
    values = arrays.list_values(column)
    if values == ["on"]:
        return column.fill_null("off")
    if any("|" in value and set(value.split("|")) & set(values) for value in values):
        return column.fill_null(EMPTY_SET)
    return column
