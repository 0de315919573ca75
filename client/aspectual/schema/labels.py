"""Object classes, and predicates over the fields that `rank` adds. See docs/ranking.md."""

from enum import StrEnum

from aspectual.schema.candidate import Candidate, Use

MIN_COERCION = 0.4
"""The minimum `coercion` for `use` to be coercion. The class is rare, so 0.5 would lose recall."""
MIN_NATURALNESS = 0.5
"""The minimum `naturalness` of a well-formed premise."""


class ObjectClass(StrEnum):
    """The semantic class of a candidate's object."""

    TEXT = "text"
    FOOD_AND_DRINK = "food_and_drink"
    ARTEFACT = "artefact"
    PERFORMANCE = "performance"
    PERSON = "person"
    ORGANISATION = "organisation"
    EVENT = "event"
    TIME = "time"
    OTHER = "other"


def is_well_formed(candidate: Candidate) -> bool:
    """Return whether `candidate` has a `naturalness` of at least `MIN_NATURALNESS`."""
    return (candidate.naturalness or 0) >= MIN_NATURALNESS


def is_natural_coercion(candidate: Candidate) -> bool:
    """Return whether `candidate` is coercion in a well-formed premise: "She finished the wine"."""
    return candidate.use == Use.COERCION and is_well_formed(candidate)


def is_natural_non_coercion(candidate: Candidate) -> bool:
    """Return whether `candidate` is well-formed but not coercion: "She continued her walk"."""
    return candidate.use in (Use.EVENT, Use.OTHER) and is_well_formed(candidate)


def get_rank_sort_key(candidate: Candidate) -> tuple[bool, float, float]:
    """Return the key that sorts natural coercion first, then by descending probabilities."""
    return (
        not is_natural_coercion(candidate),
        -(candidate.coercion or 0),
        -(candidate.naturalness or 0),
    )
