"""Long tables, with a row for each judgment.

Column names propose each role. The cells can only rule a column out.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aspectual.errors import InputError
from aspectual.formatting import format_names
from aspectual.judgments import arrays, columns
from aspectual.judgments.arrays import Column
from aspectual.judgments.options import AmbiguousError, Choice, Layout
from aspectual.judgments.protocols import EXPLICIT, NLI, PLAIN, Protocol, parse_boolean
from aspectual.judgments.readers.duplicates import SourceColumns
from aspectual.judgments.readers.raw import RawJudgments, find_grouping, resolve_item_columns
from aspectual.judgments.records import FILE, Records
from aspectual.judgments.table import Grouping, ReadAs, Round

_MIN_REGULAR_FRACTION = 0.75
"""The fraction of rows that must fit a pattern, which allows for repeats and stray rows."""
_MAX_SUGGESTED_LABELS = 20
_MAX_UNNAMED_CANDIDATES = 12


class Keys(NamedTuple):
    """The columns that identify the item and, if it is known, the rater."""

    item: tuple[str, ...]
    rater: str | None


def is_long(records: Records, layout: Layout) -> bool:
    """Return whether the names, or the recurring ids, show a row for each judgment."""
    if layout.label or detect_protocol(records.names) is not PLAIN:
        return True
    items = resolve_item_columns(records, layout) or columns.find_columns(records.names, "item")
    if raters := _list_rater_candidates(records, layout):
        if layout.item or columns.find_item_columns(items):
            return True
        # A survey names its raters too, but each only once.
        has_questions = 2 * sum(map(columns.is_question, records.names)) > len(records.names)
        rater_count = len(records.list_values(raters[0]))
        return not has_questions and rater_count < records.count_filled(raters[0])
    if sum(map(columns.is_numbered_rater, records.names)) > 1:
        return False
    min_count = _MIN_REGULAR_FRACTION * len(records)
    keys = [items] if layout.item else [[name] for name in items]
    has_recurring_item = any(records.count_distinct(*key) < min_count for key in keys)
    if any(columns.has_role(name, "label", "generic_label") for name in records.names):
        return has_recurring_item or records.has_several_files
    is_dense = all(records.count_filled(name) > min_count for name in records.names)
    return records.has_several_files and has_recurring_item and is_dense


def detect_protocol(names: Sequence[str]) -> Protocol:
    """Return the protocol of Elazar et al. (2020) whose questions `names` include, or `PLAIN`."""
    if columns.find_column(names, "same_event") and columns.find_column(names, "adds_info"):
        return NLI
    return EXPLICIT if columns.find_column(names, "verbs") else PLAIN


def find_question_columns(
    records: Records, names: Sequence[str], layout: Layout
) -> tuple[Protocol, dict[str, str]]:
    """Return the protocol, and the column of each question that `layout` or `names` identify."""
    if layout.label:
        return PLAIN, {"label": records.resolve_name(layout.label)}
    protocol = detect_protocol(names)
    questions = () if protocol is PLAIN else protocol.questions
    matches = {question: columns.find_column(names, question) for question in questions}
    return protocol, {question: name for question, name in matches.items() if name}


def read_long(records: Records, layout: Layout) -> RawJudgments:
    """Find the columns of a long table, or raise `AmbiguousError`."""
    protocol, questions = find_question_columns(records, records.names, layout)
    context = [records.resolve_name(layout.condition)] if layout.condition else []
    context += [name for name in records.names if columns.has_role(name, "condition", "round")]
    keys = _find_keys(records, layout, [*questions.values(), *context], context)
    questions = questions or {"label": _find_label(records, keys, context)}
    grouping = find_grouping(records, layout, keys.item)
    return read_named_columns(records, keys, protocol, questions, grouping, "a long table")


def read_named_columns(
    records: Records,
    keys: Keys,
    protocol: Protocol,
    questions: Mapping[str, str],
    grouping: Grouping,
    layout_name: str,
) -> RawJudgments:
    """Return the answers in known columns. `questions` maps each question to its column."""
    notes, procedure = [], []
    if keys.rater is None:
        notes.append("No column of raters was found; if there is one, name it with `rater=`.")
    rounds = _parse_rounds(records)
    if pc.unique(rounds).to_pylist() == [Round.DELIBERATION]:
        rounds = None
        procedure.append("The answers followed deliberation, and so do not measure reliability.")
    if grouping.condition_column and not grouping.overall_condition:
        notes.append(
            f"{grouping.condition_column!r} holds conditions. Labels are compared only within a"
            " condition, and an item counts once in each."
        )
    rater = {None: "not known", FILE: "the file"}.get(keys.rater, repr(keys.rater))
    return RawJudgments(
        records=records,
        record_indices=np.arange(len(records)),
        item=records.join_columns(keys.item),
        rater=records[keys.rater],
        answers={question: records[name] for question, name in questions.items()},
        read_as=ReadAs(
            layout_name, format_names(keys.item), rater, format_names(questions.values())
        ),
        grouping=grouping,
        sources=SourceColumns(*keys, tuple(questions.values())),
        protocol=protocol,
        round=rounds,
        irresolvable=arrays.match_values(records["irresolvable"], parse_boolean),
        notes=(*notes, *procedure),
        procedure=tuple(procedure),
    )


def build_label_error(problem: str, candidates: Iterable[str]) -> AmbiguousError:
    """Return the error that asks which of `candidates` is the column of labels."""
    choices = (Choice(f"{name!r} is the label", {"label": name}) for name in candidates)
    return AmbiguousError(f"{problem}; name the column of labels with `label=`", choices)


def _parse_rounds(records: Records) -> Column:
    """Parse the column `round`. Without it, rows that have `irresolvable` are deliberation."""
    names = pc.utf8_upper(records[columns.find_column(records.names, "round")])
    rounds = pc.if_else(records["irresolvable"].is_valid(), Round.DELIBERATION, Round.FIRST)
    if set(arrays.list_values(names)) <= Round.__members__.keys():
        indices = pc.index_in(names, pa.array([round_.name for round_ in Round]))
        rounds = pc.coalesce(pa.array(list(Round), pa.int64()).take(indices), rounds)
    return rounds.cast(pa.int8())


def _list_rater_candidates(records: Records, layout: Layout) -> list[str]:
    if layout.rater:
        return [records.resolve_name(layout.rater)]
    named = columns.find_columns(records.names, "rater")
    return named or list(filter(columns.is_qualified_rater_id, records.names))


def _find_keys(records: Records, layout: Layout, reserved: list[str], context: list[str]) -> Keys:
    """Find the item and the rater among the columns that are not `reserved`."""
    item = resolve_item_columns(records, layout)
    unused = [name for name in records.names if name not in (*item, *reserved)]
    raters = [name for name in _list_rater_candidates(records, layout) if name in (*unused, FILE)]
    unused = [name for name in unused if name not in raters]
    named_items = [item] if item else _list_named_items(records, unused)
    unnamed = [
        name
        for name in unused
        if not (
            columns.has_role(name, "item") or _has_label_name(name) or columns.is_metadata(name)
        )
    ][:_MAX_UNNAMED_CANDIDATES]
    items = named_items or [(name,) for name in unnamed]
    if len(items) == len(raters) == 1:
        return Keys(items[0], raters[0])

    def combine(raters: Sequence[str | None]) -> list[Keys]:
        return [Keys(key, rater) for rater in raters for key in items if rater not in key]

    files = [FILE] if records.has_several_files else []
    subjects = columns.find_columns(unused, "item_or_rater")
    tiers = [combine(raters)] if raters else [combine(files), combine(subjects)]
    if not (raters or item or columns.find_item_columns(unused)):
        # `subject` is the only named column, so an unnamed one can have the other role.
        pairs = [*product(subjects, unnamed), *product(unnamed, subjects)]
        tiers.append([Keys((name,), rater) for name, rater in pairs])
    if named_items and not raters:
        tiers.append(combine([None]))
    for proposals in tiers:
        if keys := _select_keys(records, proposals, context):
            return keys
    if not named_items:
        raise InputError(f"none of {format_names(records.names)} is clearly the item; use `item=`")
    return Keys(named_items[0], next(iter(raters or files), None))


def _list_named_items(records: Records, names: list[str]) -> list[tuple[str, ...]]:
    """Return the columns whose names can mean the item, in order of priority."""
    named, certain = columns.find_columns(names, "item"), columns.find_item_columns(names)
    if certain and not any(map(records.count_filled, certain)):
        raise InputError(f"{certain[0]!r} is blank; fill it in, or name the item with `item=`")
    # In a study that has only begun, no item recurs yet, and another column must not replace it.
    if (
        named
        and columns.normalize_name(named[0]) == "item"
        and not records.has_duplicates(named[0])
    ):
        named = named[:1]
    return [(name,) for name in named]


def _select_keys(records: Records, proposals: list[Keys], context: list[str]) -> Keys | None:
    """Return the one proposal that fits the cells, or None. Raise `AmbiguousError` for several."""
    distinct: list[Keys] = []
    for keys in proposals:
        is_new = not any(_implies(records, earlier, keys, context) for earlier in distinct)
        if is_new and _fits(records, keys, context):
            distinct.append(keys)
    if len(distinct) > 1:
        choices = (
            Choice(
                f"{format_names(item)} is the item"
                + (f" and {rater!r} the rater" if rater else ""),
                {"item": item, **({"rater": rater} if rater else {})},
            )
            for item, rater in distinct
        )
        raise AmbiguousError("several columns can be the item or the rater", choices)
    return next(iter(distinct), None)


def _fits(records: Records, keys: Keys, context: list[str]) -> bool:
    """Return whether items recur, with different raters who each judge an item about once."""
    item, rater = keys
    is_filled = records.count_filled(item[-1]) >= _MIN_REGULAR_FRACTION * len(records)
    if not is_filled or not records.has_duplicates(*item):
        return False
    if rater is None:
        return True
    min_count = _MIN_REGULAR_FRACTION * records.count_distinct(*records.names, FILE)
    return (
        records.count_distinct(*item, rater, *context) >= min_count
        and records.has_duplicates(rater)
        and not records.determines(item, rater)
    )


def _implies(records: Records, earlier: Keys, later: Keys, context: list[str]) -> bool:
    """Return whether `later` only repeats or describes the items and raters of `earlier`."""
    # A text that contradicts the ids is reported later, with the columns that explain it.
    names = [name for name in later.item if not columns.has_role(name, "text")]
    if not all(records.determines([*earlier.item, *context], name) for name in names):
        return False
    return not (earlier.rater and later.rater) or records.determines([earlier.rater], later.rater)


def _find_label(records: Records, keys: Keys, context: list[str]) -> str:
    """Return the column of labels, if its name or the lack of alternatives determines it."""
    remaining = [
        name
        for name in records.names
        if name not in (*keys.item, keys.rater, *context)
        and records.count_filled(name)
        and not columns.is_metadata(name)
    ]
    if len(remaining) == 1 and not columns.describes_item(remaining[0]):
        return remaining[0]
    possible = [name for name in remaining if not columns.describes_item(name)]
    candidates = _list_label_candidates(records, remaining, keys, context)
    named = columns.find_columns(remaining, "label")
    match candidates:
        case [name, *_] if columns.normalize_name(name) == "label":
            return name
        case [name] if _has_label_name(name) or possible == [name]:
            return name
        case [] if len(named or possible) == 1:  # the raters agree on every item
            return (named or possible)[0]
    problem = f"none of {format_names(remaining or records.names)} is clearly the label"
    if candidates and named and not set(named) & set(candidates):
        problem = f"{named[0]!r} is the same for all raters of an item, as a gold label is"
    raise build_label_error(problem, candidates)


def _list_label_candidates(
    records: Records, names: list[str], keys: Keys, context: list[str]
) -> list[str]:
    """Return the most label-like of the columns that vary within items and within raters."""
    varying = [
        name
        for name in names
        if not records.determines([*keys.item, *context], name)
        and not (keys.rater and records.determines([keys.rater], name))
    ]
    named = [*columns.find_columns(varying, "label"), *filter(columns.is_numbered_label, varying)]
    max_count = min(_MAX_SUGGESTED_LABELS, len(records) / 2)
    categorical = [
        name
        for name in varying
        if _has_label_name(name) or records.count_distinct(name) <= max_count
    ]
    return named or categorical or list(filter(records.has_duplicates, varying))


def _has_label_name(name: str) -> bool:
    return columns.has_role(name, "label", "generic_label") or columns.is_numbered_label(name)
