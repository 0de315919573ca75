"""Partitioning a condition's slots into batches. A batch is one rater's part of the work.

A batch has at most one slot for each sentence, so any rater can complete any batch, and the study
is complete once each batch is.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

from more_itertools import divide

from aspectual.studies.design import Design, Item


def assign_slots_to_batches(items: list[Item], design: Design) -> dict[str, list[int]]:
    """Return the batch of each slot, by item id in the order of `items`.

    The stimulus sets are divided into blocks of at most `design.lot_size`, each with its own
    batches. Versions rotate through the batches from one set to the next, as in a Latin square.
    """
    stimulus_sets = _group_versions(items)
    batches_per_block = design.raters * max(map(len, stimulus_sets))
    block_count = math.ceil(len(stimulus_sets) / design.lot_size)
    batches: dict[str, list[int]] = {item.candidate.id: [] for item in items}
    for block_index, block in enumerate(divide(block_count, stimulus_sets)):
        offsets_by_size = Counter[int]()
        for versions in block:
            slots = versions * design.raters
            for index, item_id in enumerate(slots, offsets_by_size[len(slots)]):
                batches[item_id].append(block_index * batches_per_block + index % batches_per_block)
            # A smaller set skips some batches, so the next set of its size starts with those.
            offsets_by_size[len(slots)] += 1 if len(slots) == batches_per_block else len(slots)
    return batches


def count_batch_sizes(items: list[Item], design: Design) -> Counter[int]:
    """Return the number of slots in each batch of one condition."""
    batches_by_item = assign_slots_to_batches(items, design)
    return Counter(batch for batches in batches_by_item.values() for batch in batches)


def choose_batch_size(
    items: list[Item], raters_per_item: int, *, max_size: int, min_batch_count: int
) -> int:
    """Return a size up to `max_size` that gives at least `min_batch_count` even batches."""
    stimulus_sets = _group_versions(items)
    batches_per_block = raters_per_item * max(map(len, stimulus_sets))
    min_block_count = math.ceil(min_batch_count / batches_per_block)
    size_limit = max(1, min(max_size, len(stimulus_sets) // min_block_count))
    return math.ceil(len(stimulus_sets) / math.ceil(len(stimulus_sets) / size_limit))


def _group_versions(items: Iterable[Item]) -> list[list[str]]:
    item_ids = defaultdict(list)
    for item in items:
        item_ids[item.stimulus_set].append(item.candidate.id)
    return list(item_ids.values())
