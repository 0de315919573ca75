"""The units in which results are returned: as objects to a program, or encoded to a job."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from aspectual.candidates.files import encode_candidates
from aspectual.corpus.scan import ShardEnd
from aspectual.schema.candidate import Candidate, Skip


class BatchResult(msgspec.Struct):
    """The candidates and skips of some consecutive input items."""

    candidates: list[Candidate] = []
    skips: list[Skip] = []
    item_count: int = 0
    passage_count: int = 0
    sentence_count: int = 0


class EncodedResult(msgspec.Struct):
    """A `BatchResult` that another process can write without decoding its candidates."""

    candidate_lines: bytes
    candidate_counts: dict[tuple[str, str], int]
    """By anchor lemma and task."""
    skips: list[Skip]
    item_count: int
    passage_count: int
    sentence_count: int
    shard_bytes_done: int = 0
    """An estimate of how much of the current shard is finished, for progress reports."""


type Step = BatchResult | ShardEnd
type EncodedStep = EncodedResult | ShardEnd
"""A unit of progress, after which a job can write a checkpoint."""


def encode_step(step: Step) -> EncodedStep:
    """Return `step` with its candidates as JSON Lines."""
    if isinstance(step, ShardEnd):
        return step
    keys = [(candidate.anchor.lemma, str(candidate.task)) for candidate in step.candidates]
    return EncodedResult(
        encode_candidates(step.candidates),
        dict(Counter(keys)),
        step.skips,
        step.item_count,
        step.passage_count,
        step.sentence_count,
    )


def has_skips(steps: Iterable[object]) -> bool:
    """Return whether any result among `steps` has skipped input."""
    return any(isinstance(step, BatchResult | EncodedResult) and step.skips for step in steps)
