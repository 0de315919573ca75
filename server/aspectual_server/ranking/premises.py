"""Validation of premises, and the rules that exclude coercion without running the network."""

import re

from aspectual.schema.candidate import Flag
from aspectual.text.morphology import lemmatize_verb
from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server.limits import LIMITS

# With these flags a premise is ungrammatical, or does not mean what its hypothesis does.
_EXCLUDING_FLAGS = frozenset(
    {Flag.NO_OBJECT, Flag.DELETED_NEGATION, Flag.DELETED_AUXILIARY, Flag.DELETED_WORDS}
)
_PHRASE_BOUNDARY_WORDS = (
    "about|after|and|as|at|before|but|by|for|from|he|i|in|into|of|on|or|she|that|they|to|we"
    "|when|which|while|who|with|you"
)
_PHRASE_WORD = rf"(?!(?:{_PHRASE_BOUNDARY_WORDS})\b)\w[\w'’-]*"
# The last of the first few words: "I began a new [book] about owls."
_OBJECT_HEAD_PATTERN = re.compile(
    rf"(?: (?:with|on|that))?(?: [\"“‘_]?(?P<head>{_PHRASE_WORD})){{1,4}}", re.IGNORECASE
)
_AUXILIARY_PATTERN = re.compile(
    r"\b(?:is|are|was|were|be|been|being|gets?|got)\b|['’](?:s|re)\b", re.IGNORECASE
)
_FINAL_PUNCTUATION_PATTERN = re.compile(r"[.!?]\W*$")
_MAX_HEADING_CHARACTERS = 60


def find_error(premise: pb.Premise) -> str:
    """Return the reason that `premise` is invalid, or an empty string."""
    text = premise.text
    if len(text) > LIMITS.sentence_characters:
        return f"the premise exceeds the limit of {LIMITS.sentence_characters:,} characters"
    if not _has_valid_offsets(premise.anchor, text):
        return "the anchor's offsets do not match the premise; extract the candidate again"
    uses_object = premise.HasField("object") and _EXCLUDING_FLAGS.isdisjoint(premise.flags)
    if uses_object and not _has_valid_offsets(premise.object, text):
        return "the object's offsets do not match the premise; extract the candidate again"
    return ""


def get_anchor_lemma(premise: pb.Premise) -> str:
    """Return the anchor's lemma in lower case, derived from its text if the client sent none."""
    return premise.anchor.lemma.lower() or lemmatize_verb(premise.anchor.text)


def is_excluded(premise: pb.Premise) -> bool:
    """Return whether the flags of `premise` rule out coercion, or it is a heading."""
    flags = set(premise.flags)
    # "He finished taking off his shoes" strands its particle, but "finished off the cake" has none.
    has_stranded_particle = Flag.PARTICLE in flags and premise.task != pb.TASK_EXPLICIT
    if has_stranded_particle or not _EXCLUDING_FLAGS.isdisjoint(flags):
        return True
    return Flag.PASSIVE in flags and _is_heading(premise)


def add_missing_object(premise: pb.Premise) -> pb.Premise | None:
    """Return `premise` with its object, estimated if unset, or None if the text has none."""
    if premise.HasField("object"):
        return premise
    if not (match := _OBJECT_HEAD_PATTERN.match(premise.text, premise.anchor.end)):
        return None
    head = pb.Word(text=match["head"], start=match.start("head"), end=match.end("head"))
    completed = pb.Premise(object=head)
    completed.MergeFrom(premise)
    return completed


def _is_heading(passive: pb.Premise) -> bool:
    """Detect a participle with no auxiliary in a title: "Narrative Continued by the Doctor"."""
    text, anchor = passive.text, passive.anchor
    if anchor.start > _MAX_HEADING_CHARACTERS or _AUXILIARY_PATTERN.search(text, 0, anchor.start):
        return False
    is_capitalized = anchor.text[0].isupper() and any(map(str.isalpha, text[: anchor.start]))
    is_fragment = len(text) <= _MAX_HEADING_CHARACTERS and not _FINAL_PUNCTUATION_PATTERN.search(
        text
    )
    return is_capitalized or is_fragment


def _has_valid_offsets(word: pb.Word, text: str) -> bool:
    return bool(word.text.strip()) and text[word.start : word.end] == word.text
