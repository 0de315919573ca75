"""Sampling a study's items from a corpus's candidates. See docs/studies.md."""

import heapq
import math
import random
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import attrgetter

from more_itertools import map_reduce, roundrobin, unique_everseen

from aspectual.errors import InputError
from aspectual.studies.design import Condition, Design, SampleUse
from aspectual.studies.pool import Pool, PoolEntry, list_requirements

HIGH_CONFIDENCE = 0.9
"""Candidates whose use has at least this probability are equally eligible."""
MIN_MEAN_COERCION = 0.85
"""The minimum mean probability of coercion among the items that are drawn as coercion."""

type _Queues = dict[SampleUse, list[PoolEntry]]

_get_sentence_hash = attrgetter("sentence_hash")


class Sampler:
    """Draws the sample for a design. Each sentence is drawn at most once."""

    def __init__(self, pool: Pool, design: Design) -> None:
        self._design = design
        self._has_generated_pairs = pool.has_generated_pairs
        self.rng = random.Random(design.seed)
        # Sorted first, so that neither ranking nor the order of files changes what a seed draws.
        self._entries = sorted(pool.entries, key=attrgetter("id", "source", "encoded_candidate"))
        self.rng.shuffle(self._entries)
        self._entries.sort(key=_is_generated)  # a sentence is represented by its attested pair
        self._distinct_entries = _drop_repeated_sentences(self._entries)
        self._pairs_by_origin = map_reduce(
            filter(_is_generated, self._entries), attrgetter("generated_from")
        )

    def draw_sample(self) -> tuple[list[PoolEntry], list[PoolEntry]]:
        """Return the random part and the ranked part. Raise `InputError` if the pool is small."""
        design, ranked_part = self._design, list[PoolEntry]()
        if design.is_paper:
            random_part = self._distinct_entries[: design.items]
        else:
            # The random part is drawn first, so that the ranking does not bias it.
            random_count = self._count_random(design.items) if design.uses else design.items
            attested, generated = _split_generated(self._distinct_entries)
            random_part = list(islice(_iter_balanced(attested, 1), random_count))
            random_part += self._draw_generated(generated, random_count - len(random_part), 1, [])
        if design.uses:
            queues = self._build_queues()
            if not self._has_enough(queues, random_part, design.items):
                raise InputError(self._describe_use_shortage(queues, random_part))
            for use, count in self._count_by_use(design.items).items():
                queue = _exclude_sentences(queues[use], random_part)
                ranked_part += self._draw_ranked(queue, use, count, random_part + ranked_part)
        if len(self._distinct_entries) < design.items:
            raise InputError(self._describe_sentence_shortage())
        return random_part, ranked_part

    def _draw_ranked(
        self, queue: list[PoolEntry], use: SampleUse, count: int, drawn: list[PoolEntry]
    ) -> list[PoolEntry]:
        """Return `count` entries of `queue`. Generated pairs only make up a shortfall."""
        attested, generated = _split_generated(queue)
        shortlist = _build_shortlist(attested, use, count)
        selected = shortlist
        if len(shortlist) > count:
            balanced = _iter_balanced(shortlist, _count_per_source(shortlist, count))
            selected = list(islice(balanced, count))
        shortfall = count - len(selected)
        shortlist = _build_shortlist(generated, use, shortfall)
        per_source = _count_per_source(shortlist, shortfall)
        return selected + self._draw_generated(shortlist, shortfall, per_source, drawn)

    def _draw_generated(
        self, entries: list[PoolEntry], count: int, per_source: int, drawn: list[PoolEntry]
    ) -> list[PoolEntry]:
        """Return generated pairs for up to `count` of the premises of `entries`.

        Each pair is of the kind that is rarest so far, among those that are still available.
        """
        pairs_by_premise = [self._pairs_by_origin[entry.generated_from] for entry in entries]
        if len(entries) <= count:  # all are needed, so those with a choice of kinds come last
            pairs_by_premise.sort(key=lambda pairs: len({pair.pair_kind for pair in pairs}))
        pairs_by_kind = map_reduce(
            (pair for pairs in pairs_by_premise for pair in pairs), attrgetter("pair_kind")
        )
        queues = {kind: _iter_balanced(pairs, per_source) for kind, pairs in pairs_by_kind.items()}
        kind_counts = Counter(entry.pair_kind for entry in drawn if _is_generated(entry))
        selected: dict[int, PoolEntry] = {}
        while queues and len(selected) < count:
            kind = min(queues, key=kind_counts.__getitem__)
            pair = next((pair for pair in queues[kind] if pair.sentence_hash not in selected), None)
            if pair is None:
                del queues[kind]
            else:
                selected[pair.sentence_hash] = pair
                kind_counts[kind] += 1
        return list(selected.values())

    def _build_queues(self) -> _Queues:
        """Return each use's entries, attested first, then by confidence. No sentence is in two."""
        queues: _Queues = {}
        for use in self._design.uses:
            entries = [entry for entry in self._entries if use in entry.uses]
            for earlier_queue in queues.values():
                entries = _exclude_sentences(entries, earlier_queue)
            queue: list[PoolEntry] = []
            for part in _split_generated(entries):
                queue = _drop_repeated_sentences(queue + _sort_by_confidence(part, use))
                if use == SampleUse.COERCION:
                    queue = _truncate_to_mean_coercion(queue)
            queues[use] = queue
        return queues

    def _count_random(self, item_count: int) -> int:
        return round(item_count * self._design.random_share)

    def _count_by_use(self, item_count: int) -> dict[SampleUse, int]:
        """Divide the ranked part of a study with `item_count` items evenly between the uses."""
        uses = self._design.uses
        quotient, remainder = divmod(item_count - self._count_random(item_count), len(uses))
        return {use: quotient + (index < remainder) for index, use in enumerate(uses)}

    def _has_enough(self, queues: _Queues, random_part: list[PoolEntry], item_count: int) -> bool:
        excluded = random_part[: self._count_random(item_count)]
        return all(
            len(_exclude_sentences(queues[use], excluded)) >= count
            for use, count in self._count_by_use(item_count).items()
        )

    def _describe_sentence_shortage(self) -> str:
        design, sentence_count = self._design, len(self._distinct_entries)
        excludes_flagged = not (design.is_paper or design.takes_flagged)
        hints = [f"pass `items={sentence_count}`"] if sentence_count else []
        if design.where:
            hints.append("loosen `where=`")
        elif excludes_flagged:
            hints.append("include flagged candidates with `paper=True`")
        return (
            f"{design.items:,} items were requested, but only {sentence_count:,} distinct"
            f" sentences have{' unflagged' if excludes_flagged else ''}"
            f" {design.task.candidate_task} candidates{self._describe_requirements()};"
            f" {', or '.join([*hints, 'extract from more text'])}"
        )

    def _describe_use_shortage(self, queues: _Queues, random_part: list[PoolEntry]) -> str:
        design = self._design
        required = {use: count for use, count in self._count_by_use(design.items).items() if count}
        remaining = {use: len(_exclude_sentences(queues[use], random_part)) for use in required}
        use = min(required, key=lambda use: remaining[use] / required[use])
        available_count = len(queues[use])
        random_count = available_count - remaining[use]
        max_item_count = bisect_left(
            range(1, design.items),
            True,
            key=lambda item_count: not self._has_enough(queues, random_part, item_count),
        )
        hints = ["extract from more text"]
        if available_count:
            # In a larger corpus, the random part takes about as many of them as now, or fewer.
            factor = math.ceil(10 * (required[use] + random_count) / available_count) / 10
            hints = [f"extract from about {factor:g} times as much text"]
        if max_item_count:
            hints.append(f"pass `items={max_item_count}`")
        if design.task.has_pairs and use == SampleUse.COERCION and not self._has_generated_pairs:
            hints.append("generate pairs with `aspectual rank --contrasts 3`")
        if use != SampleUse.COERCION and Condition.READINGS in design.conditions:
            hints.append('pass `use="coercion"`, since few other candidates have readings')
        random_note = f" ({random_count:,} of them in the random part)" if random_count else ""
        return (
            f"{design.items:,} items need {required[use]:,} sentences with {use.description}"
            f"{self._describe_requirements()}, and the candidates have {available_count:,}"
            f"{random_note}; {', or '.join(hints)}"
        )

    def _describe_requirements(self) -> str:
        requirements = list_requirements(self._design)
        return "".join(f" and {requirement.name} to show" for requirement in requirements)


def _is_generated(entry: PoolEntry) -> bool:
    return entry.generated_from is not None


def _split_generated(entries: list[PoolEntry]) -> tuple[list[PoolEntry], list[PoolEntry]]:
    """Return the attested entries and the generated ones."""
    attested = [entry for entry in entries if not _is_generated(entry)]
    return attested, list(filter(_is_generated, entries))


def _drop_repeated_sentences(entries: Iterable[PoolEntry]) -> list[PoolEntry]:
    return list(unique_everseen(entries, key=_get_sentence_hash))


def _exclude_sentences(entries: list[PoolEntry], excluded: list[PoolEntry]) -> list[PoolEntry]:
    sentence_hashes = set(map(_get_sentence_hash, excluded))
    return [entry for entry in entries if entry.sentence_hash not in sentence_hashes]


def _get_confidence(entry: PoolEntry, use: SampleUse) -> float:
    if use == SampleUse.ANY:
        return entry.naturalness
    return entry.coercion if use == SampleUse.COERCION else 1 - entry.coercion


def _sort_by_confidence(entries: list[PoolEntry], use: SampleUse) -> list[PoolEntry]:
    """Sort in descending order. High-confidence entries tie, and so keep their random order."""
    return sorted(entries, key=lambda entry: -min(_get_confidence(entry, use), HIGH_CONFIDENCE))


def _build_shortlist(queue: list[PoolEntry], use: SampleUse, count: int) -> list[PoolEntry]:
    """Return the high-confidence entries if there are over `count`, or else the first `count`."""
    confident = [entry for entry in queue if _get_confidence(entry, use) >= HIGH_CONFIDENCE]
    return confident if len(confident) > count else queue[:count]


def _truncate_to_mean_coercion(queue: list[PoolEntry]) -> list[PoolEntry]:
    """Cut `queue` where its running mean of `coercion` first falls below `MIN_MEAN_COERCION`."""
    total = 0.0
    for index, entry in enumerate(queue):
        total += entry.coercion
        if total < MIN_MEAN_COERCION * (index + 1):
            return queue[:index]
    return queue


def _count_per_source(entries: list[PoolEntry], count: int) -> int:
    return max(1, math.ceil(count / max(len({entry.source for entry in entries}), 1)))


def _iter_balanced(entries: list[PoolEntry], per_source: int) -> Iterator[PoolEntry]:
    """Yield `entries` round robin over their anchors, and otherwise in order.

    A source that has supplied `per_source` entries is skipped until the others have too.
    """
    indices: dict[str, dict[str, deque[int]]] = defaultdict(lambda: defaultdict(deque))
    for index, entry in enumerate(entries):
        indices[entry.anchor][entry.source].append(index)
    source_counts = Counter[str]()

    def iter_anchor_entries(indices_by_source: dict[str, deque[int]]) -> Iterator[PoolEntry]:
        heap = sorted((0, queue[0], source) for source, queue in indices_by_source.items())
        while heap:
            cycle, _, source = heapq.heappop(heap)
            queue = indices_by_source[source]
            if cycle == source_counts[source] // per_source:  # else the heap's key is stale
                source_counts[source] += 1
                yield entries[queue.popleft()]
            if queue:
                heapq.heappush(heap, (source_counts[source] // per_source, queue[0], source))

    return roundrobin(*map(iter_anchor_entries, indices.values()))
