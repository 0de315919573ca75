"""What the readers of annotation platforms' exports share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from aspectual.errors import InputError
from aspectual.formatting import format_count, format_names
from aspectual.judgments import arrays, columns
from aspectual.judgments.arrays import Column
from aspectual.judgments.options import Layout
from aspectual.judgments.readers import long
from aspectual.judgments.readers.long import Keys
from aspectual.judgments.readers.raw import RawJudgments, find_grouping, resolve_item_columns
from aspectual.judgments.records import FILE, Records

_REJECTED_STATUSES = ("rejected", "returned", "timedout", "expired", "discarded", "draft")


def is_rejected_status(status: str) -> bool:
    """Return whether a platform's status marks work that must not be used."""
    return columns.normalize_name(status) in _REJECTED_STATUSES


def drop_rejected(
    records: Records, is_rejected: Column, reason: str = "of rejected work"
) -> tuple[Records, list[str]]:
    """Return the other rows, and a note that counts the rejected ones if there are any."""
    accepted = records.drop_rows(is_rejected)
    if not len(accepted):
        raise InputError(f"it has only rows {reason}, so there is nothing to compare")
    rejected_count = len(records) - len(accepted)
    notes = [f"Excluded {format_count(rejected_count, 'row')} {reason}."] if rejected_count else []
    return accepted, notes


def read_export(
    records: Records, keys: Keys, questions: list[str], layout: Layout, platform: str
) -> RawJudgments:
    """Return a platform's answers, from the columns `keys` and `questions` unless overridden."""
    item = resolve_item_columns(records, layout) or keys.item
    rater = records.resolve_name(layout.rater) if layout.rater else keys.rater
    # A tool that each rater runs alone gives them all the same name.
    is_one_name = rater is None or records.count_distinct(rater) == 1
    if records.has_several_files and is_one_name and not (layout.rater or layout.repeats):
        rater = FILE
    protocol, sources = long.find_question_columns(records, questions, layout)
    sources = sources or {"label": _find_only_question(records, questions)}
    grouping = find_grouping(records, layout, item)
    raw = long.read_named_columns(records, Keys(item, rater), protocol, sources, grouping, platform)
    return replace(raw, sources=raw.sources._replace(answers=(*sources.values(), *questions)))


def unpack_columns(
    records: Records,
    names: Sequence[str],
    unpack: Callable[[dict[str, str]], Mapping[str, object]],
) -> dict[str, Column]:
    """Return the fields that `unpack` finds in each row's cells of `names`, as columns.

    `unpack` is called once for each distinct combination of cells. An `InputError` that it raises
    gains the row's location.
    """
    first_indices, inverse = arrays.find_distinct_rows(*map(records.get_codes, names))
    distinct = records.take(first_indices)
    rows = []
    for index, cells in enumerate(zip(*map(distinct.list_cells, names), strict=True)):
        try:
            rows.append(unpack(dict(zip(names, cells, strict=True))))
        except InputError as error:
            raise InputError(f"{distinct.format_location(index)} {error}") from error
    fields = Records.from_rows(rows)
    return {name: fields[name].take(inverse) for name in fields.names}


def _find_only_question(records: Records, questions: list[str]) -> str:
    answered = list(filter(records.count_filled, questions)) or questions
    asked = [name for name in answered if not columns.describes_item(name)] or answered
    named = [name for name in asked if columns.has_role(name, "label", "generic_label")]
    if len(named or asked) != 1:
        raise long.build_label_error(f"it has answers in {format_names(asked)}", asked)
    return (named or asked)[0]
