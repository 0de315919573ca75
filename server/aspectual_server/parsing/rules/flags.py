"""How a construction departs from a clean one, in which one noun phrase follows the verb."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from aspectual.schema.candidate import Flag
from aspectual_server.parsing.rules.words import OBJECTS, QUOTES, is_plural_suffix, is_verb

if TYPE_CHECKING:
    from spacy.tokens import Span, Token

_PARTICLES = frozenset({"prt", "compound:prt"})
_COMPLEMENTS = frozenset({"dative", "iobj", "oprd", "attr", "acomp", "ccomp", "xcomp", *OBJECTS})
_PRONOUN_TAGS = frozenset({"PRP", "PRP$", "WP", "WDT", "DT"})
_INDEFINITE_PRONOUNS = frozenset(
    quantifier + noun
    for quantifier in ("some", "any", "no", "every")
    for noun in ("thing", "one", "body")
)
_NEGATIONS = frozenset({"not", "n't", "n’t", "never"})
_AUXILIARIES = frozenset({"be", "being", "been", "have", "having", "get", "getting"})


def iter_deletion_flags(between: Span, verb: Token) -> Iterator[Flag]:
    """Flag what a premise loses with `verb`: the words `between` it and the anchor, but "to"."""
    for token in between:
        if token.lower_ in _NEGATIONS:
            yield Flag.DELETED_NEGATION
        elif token.lower_ in _AUXILIARIES:
            yield Flag.DELETED_AUXILIARY
        elif token.tag_.startswith("RB") or token.dep_ in ("advmod", "npadvmod", "prep"):
            yield Flag.DELETED_ADVERBIAL
        elif token.lower_ != "to":
            yield Flag.DELETED_WORDS
    if any(dependent.dep_ == "conj" and is_verb(dependent) for dependent in verb.rights):
        yield Flag.COORDINATION


def iter_dependent_flags(verb: Token, expected: set[int]) -> Iterator[Flag]:
    """Flag the particles and complements after `verb`, but for the words at `expected`."""
    for dependent in verb.rights:
        if dependent.i in expected or is_plural_suffix(dependent):
            continue
        if dependent.dep_ in _PARTICLES:
            yield Flag.PARTICLE
        elif dependent.dep_ in _COMPLEMENTS:
            yield Flag.COMPLEMENT


def is_pronoun(noun: Token) -> bool:
    """Return whether an object says nothing of its own: "it", "this", "something"."""
    return noun.tag_ in _PRONOUN_TAGS or noun.lower_ in _INDEFINITE_PRONOUNS


def is_distant(noun: Token, verb: Token) -> bool:
    """Return whether anything but quotation marks stands between a verb and its object."""
    return any(token.text not in QUOTES for token in verb.doc[verb.i + 1 : noun.left_edge.i])
