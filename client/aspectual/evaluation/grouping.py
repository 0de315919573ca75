"""Groups of items, for clustered intervals and for breakdowns by a field."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from aspectual.candidates.filters import normalize_field_name
from aspectual.errors import InvalidParameterError
from aspectual.evaluation.intervals import Indices
from aspectual.evaluation.prompts import get_premise, get_verb_lemma
from aspectual.formatting import format_names
from aspectual.schema.candidate import Candidate

MAX_GROUPS = 1_000

_FIELD_GETTERS: dict[str, Callable[[Candidate], object]] = {
    "anchor": lambda candidate: candidate.anchor.lemma,
    "class": lambda candidate: candidate.object_class,
    "use": lambda candidate: candidate.use,
    "task": lambda candidate: candidate.task,
    "object": lambda candidate: candidate.object and candidate.object.lemma.lower(),
    "subject": lambda candidate: candidate.subject and candidate.subject.lemma.lower(),
    "verb": get_verb_lemma,
    "event": lambda candidate: candidate.events[0].verb if candidate.events else None,
    "flag": lambda candidate: candidate.flags,
    "generated": lambda candidate: "yes" if candidate.generated else "no",
    "pair_kind": lambda candidate: candidate.pair_kind or "attested",
    "id": lambda candidate: candidate.id,
    "corrected": lambda candidate: "yes" if candidate.corrected_fields else "no",
}

type Groups = dict[str, Indices]
"""The indices of the items that have each value of a field, in the order of the values."""


class Grouping(NamedTuple):
    """Each item's cluster number, and the groups of every breakdown."""

    clusters: Indices
    by_anchor: Groups
    by_class: Groups
    by_field: dict[str, Groups]


def group_items(candidates: Sequence[Candidate], fields: Iterable[str]) -> Grouping:
    """Cluster `candidates` by premise, and group them by anchor, by class and by `fields`.

    Raises:
        InvalidParameterError: A field is unknown, or has over `MAX_GROUPS` values.
    """
    by_field = {field: _group_by_field(candidates, field) for field in fields}
    for field, groups in by_field.items():
        if not groups and normalize_field_name(field) not in _FIELD_GETTERS:
            metadata = dict.fromkeys(
                name for item in candidates for name in item.source | item.extra
            )
            names = [*metadata, *_FIELD_GETTERS]
            raise InvalidParameterError("by", field, f"one of {format_names(names, len(names))}")
        if len(groups) > MAX_GROUPS:
            expected = f"a field with at most {MAX_GROUPS:,} values, not {len(groups):,}"
            raise InvalidParameterError("by", field, expected)
    numbers: dict[str, int] = {}
    clusters = [numbers.setdefault(get_premise(item), len(numbers)) for item in candidates]
    return Grouping(
        np.array(clusters, np.intp),
        _group_by_field(candidates, "anchor"),
        _group_by_field(candidates, "class"),
        by_field,
    )


def _group_by_field(candidates: Sequence[Candidate], field: str) -> Groups:
    get_value = _FIELD_GETTERS.get(normalize_field_name(field), partial(_get_metadata, field))
    indices: dict[str, list[int]] = {}
    for index, value in enumerate(map(get_value, candidates)):
        for element in value if isinstance(value, list) else [value]:
            if element not in (None, ""):
                indices.setdefault(str(element), []).append(index)
    return {value: np.unique(indices[value]) for value in sorted(indices)}


def _get_metadata(field: str, candidate: Candidate) -> object:
    """Return a field of `source` or a user-defined column. Stimuli's are in lower case."""
    metadata, name = candidate.extra | candidate.source, field.removeprefix("source.")
    stimulus_name = "_".join(name.casefold().split()).removeprefix("stimulus_")
    return metadata.get(name, metadata.get(stimulus_name))
