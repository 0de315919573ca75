"""Each item's labels: their distribution, the majority, and whether raters disagree."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from aspectual.agreement.counts import LabelCounts, sum_by_group
from aspectual.agreement.scales import Distances
from aspectual.judgments.arrays import Integers
from aspectual.judgments.columns import find_columns
from aspectual.judgments.table import Judgments


class ItemLabels(Struct, frozen=True):
    """The labels that one item received."""

    item: str
    condition: str | None
    """Set if the overall result pools several conditions, in each of which the item counts."""
    counts: dict[str, int]
    majority: list[str]
    """The most frequent label, or all those that tie."""
    discarded: bool
    text: list[str]


def iter_item_labels(judgments: Judgments) -> Iterator[ItemLabels]:
    """Yield every labelled item of the overall result, in the order of the table."""
    labelled = judgments.select_overall().select_labelled()
    row_indices = np.sort(np.unique(labelled.get_codes("unit"), return_index=True)[1])
    return _describe_units(labelled, LabelCounts.from_judgments(labelled), row_indices)


def find_disputed_items(
    judgments: Judgments, counts: LabelCounts, distances: Distances, max_count: int
) -> tuple[int, list[ItemLabels]]:
    """Return the number of items whose raters disagree, and the `max_count` most disputed."""
    units, row_indices = np.unique(judgments.get_codes("unit"), return_index=True)
    pair_counts = counts.unit_size * counts.other_count
    cell_distances = counts.count * counts.sum_distances(distances) / pair_counts
    mean_distances = sum_by_group(counts.unit, cell_distances)[units].round(12)
    disputed_count = int(np.count_nonzero(mean_distances))
    order = np.argsort(-mean_distances, kind="stable")[: min(disputed_count, max_count)]
    return disputed_count, list(_describe_units(judgments, counts, row_indices[order]))


def iter_majority_rows(judgments: Judgments) -> Iterator[Sequence[object]]:
    """Yield a header, and then each item with its majority and its count of each label."""
    count_columns = [f"n_{label}" for label in judgments.labels]
    yield ("item", "majority", "tie", "disputed", "discarded", *count_columns, "text")
    for item in iter_item_labels(judgments):
        flags = (len(item.majority) > 1, len(item.counts) > 1, item.discarded)
        yield (
            format_unit(item.item, item.condition),
            " | ".join(item.majority),
            *("yes" if flag else "no" for flag in flags),
            *(item.counts.get(label, 0) for label in judgments.labels),
            " | ".join(item.text),
        )


def iter_crowd_kit_rows(judgments: Judgments) -> Iterator[Sequence[object]]:
    """Yield a header and the overall result's judgments. Each unknown rater is a new worker."""
    kept = judgments.select_overall().select_kept()
    rows = zip(*map(kept.get_values, ("item", "condition", "rater", "label")), strict=True)
    yield ("task", "worker", "label")
    for number, (item, condition, rater, label) in enumerate(rows, 1):
        task = format_unit(item, None if kept.grouping.overall_condition else condition)
        yield task, rater or f"unknown-{number}", label


def format_unit(item: str, condition: str | None) -> str:
    """Return the name of an item in a condition."""
    return f"{item} ({condition})" if condition else item


def _describe_units(
    judgments: Judgments, counts: LabelCounts, row_indices: Integers
) -> Iterator[ItemLabels]:
    """Yield the unit of each row at `row_indices`."""
    table, units = judgments.table.take(row_indices), judgments.get_codes("unit")[row_indices]
    starts, ends = np.searchsorted(counts.unit, units), np.searchsorted(counts.unit, units, "right")
    text_columns = [
        judgments.records[name].take(table["record"]).to_pylist()
        for name in find_columns(judgments.records.names, "text")
    ]
    rows = table.select(["item", "condition", "discarded"]).to_pylist()
    for row, start, end, *texts in zip(rows, starts, ends, *text_columns, strict=True):
        label_counts = {
            judgments.labels[counts.label[cell]]: int(counts.count[cell])
            for cell in range(start, end)
        }
        max_count = max(label_counts.values())
        yield ItemLabels(
            item=row["item"],
            condition=None if judgments.grouping.overall_condition else row["condition"],
            counts=label_counts,
            majority=[label for label, count in label_counts.items() if count == max_count],
            discarded=row["discarded"],
            text=list(dict.fromkeys(filter(None, texts))),
        )
