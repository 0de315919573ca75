"""The table behind every statistic, with one row for each answer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from aspectual.errors import InputError
from aspectual.judgments import arrays
from aspectual.judgments.arrays import NULL_CODE, ArrowTable, Column, Integers
from aspectual.judgments.protocols import DerivedLabel, Protocol
from aspectual.judgments.records import Records

MAX_GROUPS = 1_000
MAX_LABELS = 1_000
CONTROL = "control"
UNKNOWN_RATER = NULL_CODE

type CodeName = Literal["item", "unit", "cluster", "rater", "label", "round"]


class Round(IntEnum):
    """When an answer was given. Only first answers are independent. Studies store these values."""

    FIRST = 1
    DELIBERATION = 2
    REPEAT = 3
    """The item was shown to its rater a second time, unannounced."""


class ReadAs(Struct, frozen=True):
    """How a file was read: its layout, and the sources of the items, raters and labels."""

    layout: str
    item: str
    rater: str
    label: str

    def __str__(self) -> str:
        return (
            f"Read as {self.layout}. Item: {self.item}. Rater: {self.rater}. Label: {self.label}."
        )


@dataclass(frozen=True, kw_only=True)
class Origin:
    """What a report states about the source of the judgments."""

    title: str = "judgments"
    read_as: ReadAs | None = None
    notes: tuple[str, ...] = ()
    counts: Mapping[str, int] = field(default_factory=dict)
    """The number of candidates at each stage from corpus to sample."""
    procedure: tuple[str, ...] = ()
    """The sentences that open the methods paragraph."""
    assumed_raters: Literal["columns", "rows"] | None = None
    """What was taken for one person, where the source has no rater ids."""


class Grouping(NamedTuple):
    """The columns of the records that divide the judgments."""

    condition_column: str | None = None
    """Labels are compared, and items are discarded, only within a condition."""
    overall_condition: str | None = None
    """The condition that the overall result describes. None pools all conditions."""
    compared_column: str | None = None
    """A further column, whose values are compared within the overall result."""
    breakdown_columns: tuple[str, ...] = ()
    """Columns that the analysis breaks agreement down by without being asked."""
    cluster_keys: tuple[tuple[str, ...], ...] = ()
    """Items that are equal in all the columns of any one key are resampled together."""


@dataclass(frozen=True)
class Judgments:
    """Validated answers, and the records that they came from. Build one with `from_answers`.

    `table` has the columns that `from_answers` takes, apart from `discards_item`, and these:

    condition     null if there are no conditions
    discarded     whether a first answer to this item, in this condition, discards it
    item_code     the index of the item among the sorted items
    rater_code    the index of the rater in `raters`, or UNKNOWN_RATER
    unit_code     numbers each (item, condition) pair, within which labels are compared
    cluster_code  numbers each set of items that are versions of one sentence
    """

    table: ArrowTable
    records: Records
    protocol: Protocol
    labels: Sequence[str]
    raters: Sequence[str]
    """Like `labels` and all codes, unchanged when rows are filtered out."""
    grouping: Grouping
    origin: Origin

    @classmethod
    def from_answers(
        cls,
        answers: ArrowTable,
        records: Records,
        protocol: Protocol,
        grouping: Grouping,
        origin: Origin,
    ) -> Self:
        """Encode typed answers, and mark the discarded items.

        `answers` has the columns of `tabulate_labels`, and these:

        item, rater   strings; a rater is null if unknown
        round         a `Round` as int8
        irresolvable  whether the rater declared the item irresolvable in deliberation
        seconds       a float, or null
        record        the index of the row of `records` that holds all other attributes

        Raises `InputError` if there are over `MAX_LABELS` labels.
        """
        labels = protocol.labels or arrays.list_values(answers["label"])
        if len(labels) > MAX_LABELS:
            raise InputError(
                f"there are {len(labels):,} distinct labels, and the limit is {MAX_LABELS:,};"
                " name the column of labels with `label=`, or round the ratings"
            )
        record_indices = np.asarray(answers["record"], np.intp)
        conditions = records[grouping.condition_column].take(record_indices)
        item_codes = unit_codes = arrays.encode_values(answers["item"])
        if grouping.condition_column:
            unit_codes = arrays.find_distinct_rows(item_codes, arrays.encode_values(conditions))[1]
        keys = [records.join_columns(key).take(record_indices) for key in grouping.cluster_keys]
        is_first = np.asarray(answers["round"]) == Round.FIRST
        discarded_units = unit_codes[is_first & np.asarray(answers["discards_item"], bool)]
        columns = {
            "condition": conditions,
            "discarded": np.isin(unit_codes, discarded_units),
            "item_code": item_codes,
            "rater_code": arrays.encode_values(answers["rater"]),
            "unit_code": unit_codes,
            "cluster_code": _encode_clusters(item_codes, keys),
        }
        table = arrays.set_columns(answers.drop_columns("discards_item"), columns)
        raters = arrays.list_values(answers["rater"])
        # Without `combine_chunks`, every later `take` would concatenate the chunks again.
        return cls(table.combine_chunks(), records, protocol, labels, raters, grouping, origin)

    def __len__(self) -> int:
        return len(self.table)

    def get_values(self, name: str) -> list[str]:
        """Return a string column of `table` as a list, in which null is the empty string."""
        return list(self.table[name].fill_null("").to_pylist())

    def get_codes(self, name: CodeName) -> Integers:
        """Return each row's code. A label's code is its index in `labels`, or `NULL_CODE`."""
        if name == "label":
            codes = pc.index_in(self.table["label"], pa.array(self.labels, pa.string()))
            return np.asarray(codes.fill_null(NULL_CODE), np.intp)
        return np.asarray(self.table[name if name == "round" else f"{name}_code"], np.intp)

    def get_attribute(self, name: str) -> Column:
        """Return each judgment's cell in a column of the records."""
        return self.records[name].take(self.table["record"])

    def get_rater_keys(self) -> Integers:
        """Return a key for each row's (unit, rater) pair, comparable across filtered tables."""
        return self.get_codes("unit") * (len(self.raters) + 1) + self.get_codes("rater")

    def list_discarded_items(self) -> set[tuple[str, str]]:
        """Return the condition (`CONTROL` if there are none) and the id of each discarded item."""
        discarded = self.filter(self.table["discarded"])
        conditions = [condition or CONTROL for condition in discarded.get_values("condition")]
        return set(zip(conditions, discarded.get_values("item"), strict=True))

    def filter(self, mask: Column) -> Self:
        """Return the rows for which `mask`, an Arrow or NumPy array, is true."""
        if pc.all(mask, skip_nulls=False, min_count=0).as_py():
            return self
        return replace(self, table=self.table.filter(mask))

    def select_round(self, round_: Round) -> Self:
        """Return the answers of one round."""
        return self.filter(self.get_codes("round") == round_)

    def select_first_round(self) -> Self:
        """Return the answers that were given independently."""
        return self.select_round(Round.FIRST)

    def select_overall(self) -> Self:
        """Return the first answers that the overall result describes, discarded ones included."""
        first_round, condition = self.select_first_round(), self.grouping.overall_condition
        if condition is None:
            return first_round
        return first_round.filter(pc.equal(first_round.table["condition"], condition))

    def select_labelled(self) -> Self:
        """Return the answers that are complete enough to have a label."""
        return self.filter(self.table["label"].is_valid())

    def select_kept(self) -> Self:
        """Return the labelled answers to items that were not discarded."""
        return self.filter(pc.and_not(self.table["label"].is_valid(), self.table["discarded"]))

    def relabel(self, part: str) -> Self:
        """Return the rows that have one of the protocol's parts, with that part as the label."""
        table = arrays.set_columns(self.table, {"label": self.table[part]})
        labels = arrays.list_values(table["label"])
        return replace(self, table=table, labels=labels).select_labelled()

    def group_by(self, name: str) -> Iterator[tuple[str, Self]]:
        """Yield each value of a column of the records, sorted, with its judgments.

        Raises `InputError` if there are over `MAX_GROUPS` values.
        """
        cells = self.get_attribute(name).fill_null("(blank)")
        values, codes = arrays.list_values(cells), arrays.encode_values(cells)
        if len(values) > MAX_GROUPS:
            raise InputError(
                f"{name!r} has {len(values):,} values; use a column with at most {MAX_GROUPS:,}"
            )
        groups = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum())
        for value, indices in zip(values, groups, strict=False):
            yield value, replace(self, table=self.table.take(indices))

    def add_notes(self, *notes: str) -> Self:
        """Return the judgments with `notes` added for the reader of the results."""
        return replace(self, origin=replace(self.origin, notes=(*self.origin.notes, *notes)))


def tabulate_labels(derived: Sequence[DerivedLabel], protocol: Protocol) -> ArrowTable:
    """Return the columns `label`, `discards_item` and one for each of the protocol's parts."""
    parts = {
        part: arrays.build_text_column(row.parts.get(part) for row in derived)
        for part in protocol.parts
    }
    return pa.table(
        {
            "label": arrays.build_text_column(row.label for row in derived),
            "discards_item": pa.array([row.discards_item for row in derived], pa.bool_()),
            **parts,
        }
    )


def _encode_clusters(item_codes: Integers, keys: Sequence[Column]) -> Integers:
    """Return the connected components of the graph that links each item to its keys' values."""
    if not keys or not item_codes.size:
        return item_codes
    from scipy.sparse import coo_array, csgraph  # slow to import, and rarely needed

    node_count, edges = item_codes.max() + 1, []
    for codes in map(arrays.encode_values, keys):
        edges.append(np.stack([item_codes, node_count + codes])[:, codes != NULL_CODE])
        node_count += codes.max() + 1
    sources, targets = np.hstack(edges)
    graph = coo_array((np.ones(len(sources)), (sources, targets)), shape=(node_count, node_count))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1][item_codes], np.intp)
