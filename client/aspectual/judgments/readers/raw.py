"""Answers as a reader found them, and their conversion to validated `Judgments`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import pyarrow as pa
import pyarrow.compute as pc

from aspectual.errors import InputError
from aspectual.formatting import format_count, format_names
from aspectual.judgments import arrays, columns
from aspectual.judgments.arrays import ArrowTable, Column, Integers
from aspectual.judgments.options import AmbiguousError, Choice, Layout, split_names
from aspectual.judgments.protocols import EXPLICIT, NO_VERB, PLAIN, Protocol, normalize_label
from aspectual.judgments.readers.duplicates import SourceColumns, find_retained_rounds
from aspectual.judgments.records import Records
from aspectual.judgments.table import Grouping, Judgments, Origin, ReadAs, Round, tabulate_labels

MAX_JUDGMENTS = 10_000_000

_MISSING_MARKERS = {"nan", "<na>", "#n/a"}  # from pandas and Excel
_AMBIGUOUS_MARKERS = {"na", "null"}  # from R and SQL, but also "not applicable" or a null subject
_SUSPECTED_MARKERS = {*_MISSING_MARKERS, *_AMBIGUOUS_MARKERS, "n/a", "-", "?", "."}
_DECIMAL = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?$"


@dataclass(frozen=True, kw_only=True)
class RawJudgments:
    """Unvalidated answers. `record_indices` and every column have one entry for each."""

    records: Records
    record_indices: Integers
    item: Column
    rater: Column
    answers: Mapping[str, Column]
    """By the protocol's question. A question that was not asked is absent."""
    read_as: ReadAs
    grouping: Grouping
    sources: SourceColumns = field(default_factory=SourceColumns)
    protocol: Protocol = PLAIN
    round: Column | None = None
    irresolvable: Column | None = None
    notes: tuple[str, ...] = ()
    procedure: tuple[str, ...] = ()
    assumed_raters: Literal["columns", "rows"] | None = None

    def add_notes(self, *notes: str) -> Self:
        """Return the answers with `notes` added for the reader of the results."""
        return replace(self, notes=(*self.notes, *notes))


def check_judgment_count(count: int) -> None:
    """Raise `InputError` if `count` exceeds the limit. Call it before allocating the rows."""
    if count > MAX_JUDGMENTS:
        raise InputError(
            f"it holds {count:,} judgments, and the limit is {MAX_JUDGMENTS:,}; analyse a sample"
        )


def resolve_item_columns(records: Records, layout: Layout) -> tuple[str, ...]:
    """Return the columns that `layout.item` names. "a,b" is two, unless a column has that name."""
    names = [
        name
        for text in layout.item
        for name in ([text] if records.find_name(text) else split_names(text))
    ]
    return tuple(dict.fromkeys(map(records.resolve_name, names)))


def find_grouping(records: Records, layout: Layout, item_columns: Sequence[str] = ()) -> Grouping:
    """Return the conditions and clusters that `layout` names, or that column names imply.

    A column `condition` that varies within an item holds conditions: the item is then a different
    sentence or procedure in each, and pooling its labels would understate agreement.
    """
    condition = columns.find_column(records.names, "condition")
    condition_column = None
    if layout.condition:
        condition = condition_column = records.resolve_name(layout.condition)
    elif condition and item_columns and not records.determines(item_columns, condition):
        condition_column = condition

    cluster_keys: list[tuple[str, ...]] = [
        (name,) for name in columns.find_columns(records.names, "cluster")
    ]
    if condition in item_columns and len(item_columns) > 1:
        cluster_keys.append(tuple(name for name in item_columns if name != condition))
    if layout.cluster:
        cluster_keys = [(records.resolve_name(layout.cluster),)]
    return Grouping(condition_column, cluster_keys=tuple(cluster_keys))


def build_judgments(raw: RawJudgments, layout: Layout) -> Judgments:
    """Derive the labels, and validate the answers.

    Raises `InputError` for an invalid answer or a missing item, and `AmbiguousError` if a rater
    has conflicting answers to an item.
    """
    check_judgment_count(len(raw.record_indices))
    answers = _tabulate_answers(raw, layout)
    _check_keys_filled(answers, raw)
    answers, merged_raters = _normalize_ids(answers)
    origin = Origin(read_as=raw.read_as, procedure=raw.procedure, assumed_raters=raw.assumed_raters)
    judgments = Judgments.from_answers(answers, raw.records, raw.protocol, raw.grouping, origin)

    notes = list(raw.notes)
    rounds = find_retained_rounds(judgments, raw.sources, has_repeats=layout.repeats)
    if rounds is not None:
        answers = arrays.set_columns(answers, {"round": rounds}).filter(rounds.is_valid())
        judgments = Judgments.from_answers(answers, raw.records, raw.protocol, raw.grouping, origin)
        if rounds.null_count:
            noun = "later answer" if layout.repeats else "exact duplicate"
            notes.append(f"Excluded {format_count(rounds.null_count, noun)}.")
    if merged_raters:
        notes.append(f"Merged {format_names(merged_raters)} with other spellings of raters' names.")
    if judgments.raters and (unknown_count := answers["rater"].null_count):
        notes.append(
            f"{format_count(unknown_count, 'judgment')} without a rater id: each counts as a"
            " different person's."
        )
    return judgments.add_notes(*notes, *_iter_label_notes(raw, judgments.labels, layout))


def find_missing_markers(raw: RawJudgments, layout: Layout) -> list[str]:
    """Return the labels, such as NaN, that a program wrote for no answer.

    Raises `AmbiguousError` for NA or NULL among words, where they can be real labels.
    """
    if raw.protocol is not PLAIN:
        return []
    spellings = {normalize_label(cell): cell for cell in arrays.list_values(raw.answers["label"])}
    labels = spellings.keys() - map(normalize_label, [*layout.missing, *layout.not_missing])
    markers = labels & (_MISSING_MARKERS | _AMBIGUOUS_MARKERS)
    ambiguous = [spellings[label] for label in sorted(markers & _AMBIGUOUS_MARKERS)]
    if ambiguous and not all(map(_is_number, labels - markers)):
        raise AmbiguousError(
            f"{format_names(ambiguous)} can be a label or a marker for no answer",
            [
                Choice("no answer, as R writes it", {"missing": ambiguous}),
                Choice("a label", {"not_missing": ambiguous}),
            ],
        )
    return [spellings[label] for label in sorted(markers)]


def _is_number(label: str) -> bool:
    return label.lstrip("+-").replace(".", "").replace(",", "").isdecimal()


def _tabulate_answers(raw: RawJudgments, layout: Layout) -> ArrowTable:
    """Return the non-blank answers, as `Judgments.from_answers` takes them."""
    row_count = len(raw.record_indices)
    first_round = pa.repeat(pa.scalar(Round.FIRST, pa.int8()), row_count)
    answers = arrays.set_columns(
        _derive_labels(raw, layout),
        {
            "item": raw.item,
            "rater": raw.rater,
            "round": first_round if raw.round is None else raw.round,
            "irresolvable": pa.repeat(False, row_count)
            if raw.irresolvable is None
            else raw.irresolvable,
            "seconds": _parse_seconds(raw.records).take(raw.record_indices),
            "record": pa.array(raw.record_indices, pa.int64()),
        },
    )
    if raw.protocol is EXPLICIT and "no_verb" not in raw.answers:
        _check_blank_verbs(answers, raw.records)
    values = pc.coalesce(*(answers[name] for name in ("label", *raw.protocol.parts)))
    is_answered = pc.or_(answers["irresolvable"], values.is_valid())
    return answers if pc.all(is_answered).as_py() else answers.filter(is_answered)


def _derive_labels(raw: RawJudgments, layout: Layout) -> ArrowTable:
    """Apply the protocol once to each distinct combination of answers."""
    missing = set(map(normalize_label, layout.missing))
    codes = map(arrays.encode_values, raw.answers.values() or [raw.item])
    first_indices, inverse = arrays.find_distinct_rows(*codes)
    cells = {name: column.take(first_indices).to_pylist() for name, column in raw.answers.items()}
    derived = []
    for distinct_index, row_index in enumerate(first_indices):
        answers = {
            question: cell
            for question, column in cells.items()
            if (cell := column[distinct_index]) and normalize_label(cell) not in missing
        }
        try:
            derived.append(raw.protocol.derive_label(answers))
        except InputError as error:
            location = raw.records.format_location(raw.record_indices[row_index])
            raise InputError(f"{location} {error}") from error
    return tabulate_labels(derived, raw.protocol).take(inverse)


def _parse_seconds(records: Records) -> Column:
    """Return each record's duration, or null where it is not a number."""
    name = columns.find_column(records.names, "seconds")
    if name is None:
        return pa.nulls(len(records), pa.float64())
    cells = pc.replace_substring(records[name], ",", ".")
    return pc.if_else(pc.match_substring_regex(cells, _DECIMAL), cells, None).cast(pa.float64())


def _check_blank_verbs(answers: ArrowTable, records: Records) -> None:
    """Reject blank answers in a file that has no other way to say that there is no verb."""
    blank = answers.filter(answers["label"].is_null())
    if len(blank) and NO_VERB not in arrays.list_values(answers["label"]):
        raise InputError(
            f"{records.format_location(blank['record'][0].as_py())} has no verbs, which can mean"
            " no verb or no answer; write 'none' for no verb, or add a column no_verb"
        )


def _check_keys_filled(answers: ArrowTable, raw: RawJudgments) -> None:
    keys = {"item": answers["item"]}
    if raw.grouping.condition_column:
        keys["condition"] = raw.records[raw.grouping.condition_column].take(answers["record"])
    for name, cells in keys.items():
        if cells.null_count:
            record_index = answers["record"].filter(cells.is_null())[0].as_py()
            raise InputError(
                f"{raw.records.format_location(record_index)} has an answer but no {name}; fill"
                " it in, or exclude rows that are not answers with `where=`"
            )


def _normalize_ids(answers: ArrowTable) -> tuple[ArrowTable, list[str]]:
    """Merge the raters `Ann` and `ann`, and also return the spellings that were replaced.

    Item ids keep their case, which can be all that distinguishes two of them.
    """
    raters = arrays.list_values(answers["rater"])
    spellings = {normalize_label(name): name for name in raters}
    ids = {
        "item": pc.utf8_normalize(answers["item"], "NFKC"),
        "rater": arrays.map_values(answers["rater"], lambda name: spellings[normalize_label(name)]),
    }
    return arrays.set_columns(answers, ids), sorted(set(raters) - set(spellings.values()))


def _iter_label_notes(raw: RawJudgments, labels: Sequence[str], layout: Layout) -> Iterator[str]:
    """Yield notes on labels that were merged by case, and on those that may mean no answer."""
    if raw.protocol is not PLAIN or "label" not in raw.answers:
        return
    spellings = arrays.list_values(raw.answers["label"])
    spelling_counts = Counter(map(str.casefold, spellings))
    merged = [text for text in spellings if spelling_counts[text.casefold()] > 1]
    if merged := sorted(merged, key=str.casefold):
        yield f"Merged labels that differ only in letter case: {format_names(merged)}."
    suspected = _SUSPECTED_MARKERS - set(map(normalize_label, layout.not_missing))
    for label in sorted(suspected.intersection(labels)):
        yield f"{label!r} counts as a label; if it means no answer, use `missing=`."
