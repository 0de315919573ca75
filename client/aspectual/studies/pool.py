"""The candidates that are eligible for a study."""

import sys
from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

import msgspec

from aspectual.schema.candidate import EXTENDED_FLAGS, Candidate, Flag, Use
from aspectual.schema.labels import is_natural_coercion, is_natural_non_coercion, is_well_formed
from aspectual.studies.design import Condition, Design, SampleUse

_USE_PREDICATES: dict[SampleUse, Callable[[Candidate], bool]] = {
    SampleUse.COERCION: is_natural_coercion,
    SampleUse.NON_COERCION: is_natural_non_coercion,
    SampleUse.EVENT: lambda candidate: candidate.use == Use.EVENT and is_well_formed(candidate),
    SampleUse.OTHER: lambda candidate: candidate.use == Use.OTHER and is_well_formed(candidate),
    SampleUse.ANY: is_well_formed,
}


class Requirement(NamedTuple):
    """What a condition displays with each item. Without it, the condition equals the control."""

    name: str
    is_met: Callable[[Candidate], bool]
    hint: str


REQUIREMENTS = {
    Condition.READINGS: Requirement(
        "readings", lambda candidate: bool(candidate.events), "run `aspectual rank` first"
    ),
    Condition.CONTEXT: Requirement(
        "context",
        lambda candidate: bool(candidate.context and candidate.context.before),
        "run `aspectual extract` again, or give your stimuli a column `context`",
    ),
}


class PoolEntry(msgspec.Struct, frozen=True, gc=False):
    """The fields that sampling needs. The candidate stays encoded, since there may be millions."""

    id: str
    source: str
    sentence_hash: int
    """Ignores letter case. A generated pair has the hash of its origin."""
    anchor: str
    naturalness: float
    coercion: float
    uses: tuple[SampleUse, ...]
    generated_from: str | None
    """The id of a generated pair's origin. None for an attested candidate."""
    pair_kind: str | None
    encoded_candidate: bytes

    @classmethod
    def from_candidate(cls, candidate: Candidate) -> Self:
        """Return the entry for `candidate`."""
        return cls(
            id=candidate.id,
            source=sys.intern(str(candidate.source.get("path"))),
            sentence_hash=hash(candidate.sentence.casefold()),
            anchor=sys.intern(candidate.anchor.lemma),
            naturalness=candidate.naturalness or 0,
            coercion=candidate.coercion or 0,
            uses=tuple(use for use, predicate in _USE_PREDICATES.items() if predicate(candidate)),
            generated_from=candidate.premise_id if candidate.generated else None,
            pair_kind=candidate.pair_kind,
            encoded_candidate=msgspec.json.encode(candidate),
        )

    def decode_candidate(self) -> Candidate:
        """Return the candidate."""
        return msgspec.json.decode(self.encoded_candidate, type=Candidate)


class Pool(NamedTuple):
    """The eligible candidates, and the number that remained after each filter."""

    entries: list[PoolEntry]
    filter_counts: dict[str, int]
    is_ranked: bool
    has_generated_pairs: bool


def list_requirements(design: Design) -> list[Requirement]:
    """Return the requirements that filter the pool. The paper's uniform sample has none."""
    conditions = () if design.is_paper else design.conditions
    return [REQUIREMENTS[condition] for condition in conditions if condition in REQUIREMENTS]


def build_pool(candidates: Iterable[Candidate], design: Design) -> Pool:
    """Return the candidates that `design` allows."""
    task, requirements = design.task.candidate_task, list_requirements(design)
    entries = []
    task_count = generated_count = eligible_count = ranked_count = 0
    for candidate in candidates:
        if candidate.task != task:
            continue
        task_count += 1
        generated_count += candidate.generated
        if _is_eligible(candidate, design):
            eligible_count += 1
            if all(requirement.is_met(candidate) for requirement in requirements):
                entries.append(PoolEntry.from_candidate(candidate))
                ranked_count += candidate.is_ranked

    filter_note = " that meet the filter" if design.where else ""
    counts = {f"{task} candidates{filter_note}": task_count - generated_count}
    if design.is_paper:
        counts["eligible as in the paper"] = eligible_count
    else:
        if generated_count:
            counts["with generated pairs"] = task_count
        if not design.takes_flagged:
            counts["unflagged"] = eligible_count
        if requirements:
            names = " and ".join(requirement.name for requirement in requirements)
            counts[f"with {names} to show"] = len(entries)
    # By majority, since a few manual corrections also set the ranking's fields.
    return Pool(entries, counts, 2 * ranked_count > len(entries), generated_count > 0)


def _is_eligible(candidate: Candidate, design: Design) -> bool:
    if not design.is_paper:
        return design.takes_flagged or not candidate.flags
    if candidate.generated or not EXTENDED_FLAGS.isdisjoint(candidate.flags):
        return False
    return design.task.has_pairs or Flag.DISTANT_OBJECT not in candidate.flags
