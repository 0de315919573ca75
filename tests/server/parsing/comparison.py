"""How far two engines' candidates agree."""

from aspectual.schema.candidate import EXTENDED_FLAGS
from aspectual.v1 import aspectual_pb2 as pb

CATEGORIES = {
    "F1": lambda is_explicit, flags: True,
    "explicit": lambda is_explicit, flags: is_explicit,
    "unflagged nli": lambda is_explicit, flags: not is_explicit and not flags,
    "extended": lambda is_explicit, flags: not EXTENDED_FLAGS.isdisjoint(flags),
}


def index_candidates(candidates):
    """Return the flags of records or messages, by (id, is explicit, the object's start).

    The id covers the anchor and its dependent.
    """
    index = {}
    for candidate in candidates:
        start = candidate.object.start if candidate.object and candidate.object.text else None
        index[candidate.id, not candidate.premise, start] = tuple(candidate.flags)
    return index


def index_parses(parses):
    """Return `index_candidates` of an engine's results."""
    return index_candidates(
        candidate for parse in parses for candidate in pb.Sentence.FromString(parse).candidates
    )


def compute_agreement(actual, expected):
    """Return F1 by category, and the fraction of shared candidates whose flags agree."""
    scores = {}
    for category, is_member in CATEGORIES.items():
        ours, theirs = (
            {key for key, flags in index.items() if is_member(key[1], flags)}
            for index in (actual, expected)
        )
        total = len(ours) + len(theirs)
        scores[category] = 2 * len(ours & theirs) / total if total else 1.0
    shared = actual.keys() & expected.keys()
    scores["flags"] = sum(actual[key] == expected[key] for key in shared) / max(1, len(shared))
    return scores
