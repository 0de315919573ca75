"""The candidate record: one construction in one sentence."""

from enum import StrEnum
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec import inspect

FORMAT_VERSION = 3


class Task(StrEnum):
    """The annotation task that a candidate is made for."""

    NLI = "nli"
    EXPLICIT = "explicit"


class Flag(StrEnum):
    """A way in which a candidate departs from a clean example. See docs/constructions.md."""

    NO_OBJECT = "no_object"
    PARTICLE = "particle"
    COORDINATION = "coordination"
    DELETED_NEGATION = "deleted_negation"
    DELETED_ADVERBIAL = "deleted_adverbial"
    DELETED_AUXILIARY = "deleted_auxiliary"
    DELETED_WORDS = "deleted_words"
    COMPLEMENT = "complement"
    PRONOUN_OBJECT = "pronoun_object"
    DISTANT_OBJECT = "distant_object"
    FRONTED_OBJECT = "fronted_object"
    PASSIVE = "passive"
    PREPOSITIONAL = "prepositional"
    CONJUNCT = "conjunct"


EXTENDED_FLAGS = frozenset({Flag.FRONTED_OBJECT, Flag.PASSIVE, Flag.PREPOSITIONAL, Flag.CONJUNCT})
"""Flags of constructions that the paper's recipe does not collect."""


class Use(StrEnum):
    """What the anchor does with its object. See docs/ranking.md."""

    COERCION = "coercion"
    EVENT = "event"
    OTHER = "other"


class PairKind(StrEnum):
    """How probable a generated pair's event is for its premise. See docs/ranking.md."""

    LIKELY = "likely"
    POSSIBLE = "possible"
    IMPLAUSIBLE = "implausible"


class Word(msgspec.Struct, frozen=True):
    """A word of the sentence. Offsets count code points, and `end` is exclusive."""

    text: str
    lemma: str
    start: int
    end: int


class Phrase(msgspec.Struct, frozen=True):
    """A span of the sentence, with offsets like those of a `Word`."""

    text: str
    start: int
    end: int


class Context(msgspec.Struct, frozen=True):
    """The sentences on either side of a candidate's, in reading order."""

    before: list[str]
    after: list[str]


class Event(msgspec.Struct, frozen=True):
    """A covert event that a language model proposes, as an "-ing" form."""

    verb: str
    probability: float


class Candidate(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One record of a candidate file. See docs/candidates.md."""

    version: int
    id: str
    task: Task
    sentence: str
    premise: str | None
    hypothesis: str | None
    anchor: Word
    verb: Word | None
    object: Word | None
    flags: list[str]
    source: dict[str, Any]
    document: int | None = None
    """The line on which its document starts. None where the whole file is one document."""
    object_phrase: Phrase | None = None
    subject: Word | None = None
    context: Context | None = None
    use: Use | None = None
    coercion: float | None = None
    object_class: str | None = None
    naturalness: float | None = None
    events: list[Event] | None = None
    ambiguity: float | None = None
    context_shift: float | None = None
    """`aspectual rank` adds the fields from `use` to here."""
    generated: bool = False
    """The hypothesis was made from a proposed event, and is not the corpus's."""
    generated_from: str | None = None
    """The id of the candidate that a generated pair was made from."""
    pair_kind: PairKind | None = None
    model_use: Use | None = None
    model_class: str | None = None
    """The model's `use` and `object_class`, where a manual correction has replaced them."""
    corrected_fields: tuple[str, ...] = ()
    """Which of `use`, `object_class` and `events` hold a manual correction."""
    checked_use: str | None = None
    checked_class: str | None = None
    """The blind labels of a candidate in the validation sample, or "unknown" for no answer."""
    extra: dict[str, Any] = {}
    """User-defined columns. In a file they are at the top level, beside the other fields."""

    @property
    def is_ranked(self) -> bool:
        """Whether the classifier has scored it. Format 1 had a `naturalness`, but no classifier."""
        return self.naturalness is not None and self.coercion is not None

    @property
    def premise_id(self) -> str:
        """The id that its corrections are stored under: a generated pair has its origin's."""
        return self.generated_from or self.id


def _get_value_type(annotation: Any) -> inspect.Type:
    type_info = inspect.type_info(annotation)
    return type_info.types[0] if isinstance(type_info, inspect.UnionType) else type_info


FIELD_TYPES = {
    field.name: _get_value_type(field.type) for field in msgspec.structs.fields(Candidate)
}
"""Each field's type when it is not None. Arrow's schema and the flat columns derive from this."""


class Skip(msgspec.Struct, frozen=True):
    """Input that was left out, and why."""

    source: dict[str, Any]
    reason: str

    def __str__(self) -> str:
        location = self.source.get("path") or f"text {self.source.get('index')}"
        line = f":{self.source['line']}" if "line" in self.source else ""
        return f"{location}{line}: {self.reason}"


def compute_candidate_id(sentence: str, task: str, anchor_start: int, dependent_start: int) -> str:
    """Return the hash of the fields that identify a candidate, as 24 hexadecimal digits."""
    identity = f"{task} {anchor_start} {dependent_start} {sentence}"
    return blake2b(identity.encode(), digest_size=12).hexdigest()
