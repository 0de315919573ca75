"""An object's whole phrase, titles, and the subject."""

from __future__ import annotations

from typing import TYPE_CHECKING

from aspectual_server.parsing.rules.words import (
    OBJECTS,
    QUOTES,
    SUBJECTS,
    find_child,
    is_plural_suffix,
    is_time,
    is_verb,
    is_word,
    resolve_referent,
)

if TYPE_CHECKING:
    from spacy.tokens import Span, Token

_INSIDE_A_PHRASE = frozenset({"prep", "nummod", "amod", "compound", "nmod", "case"})
_LOWER_CASE_IN_TITLES = frozenset({"DT", "IN", "CC", "TO", "POS"})
_NOUN_PHRASE_STARTS = ("NN", "DT", "JJ", "CD", "PRP")


def find_phrase(noun: Token, anchor: Token) -> Span:
    """Return a noun with its modifiers, but no clause or conjunct, and nothing past the anchor."""
    start, end = noun.left_edge.i, _find_last_word(noun).i + 1
    has_suffix = end < len(noun.doc) and is_plural_suffix(noun.doc[end])
    if noun.i < anchor.i:
        end = min(end, anchor.i)
    else:
        start = max(start, anchor.i + 1)
    phrase = _strip_punctuation(noun.doc[start:end])
    return noun.doc[phrase.start : end + 1] if has_suffix else phrase


def is_part_of_a_name(conjunct: Token) -> bool:
    """Return whether a conjunct goes on with a name, as in "War and Peace"."""
    return conjunct.tag_.startswith("NNP") and conjunct.head.tag_.startswith("NNP")


def find_title_after(verb: Token) -> Span | None:
    """Return a title after `verb` that does not start as a noun phrase does: "On the Road".

    The parser takes such a title for an adjunct or a clause. Its capitals give it away, so it is
    not found in lower-case text or in a heading.
    """
    doc, start = verb.doc, verb.i + 1
    if start < len(doc) and doc[start].text in QUOTES:
        start += 1
    if start == len(doc) or not doc[start].text.istitle() or not verb.text.islower():
        return None
    first = doc[start]
    if first.tag_.startswith(_NOUN_PHRASE_STARTS) or not verb.is_ancestor(first):
        return None
    last = first
    for word in doc[start + 1 :]:
        if word.text.istitle() and word.text != "I":
            last = word
        elif word.tag_ not in _LOWER_CASE_IN_TITLES:
            break
    return None if last.i == first.i or is_time(last) else doc[start : last.i + 1]


def find_title_head(title: Span) -> Token:
    """Return the word that stands for a title: its first noun, or else its last word."""
    for word in title:
        if word.tag_.startswith("NN") and word.dep_ != "compound":
            return word
    return title[-1]


def find_subject(verb: Token) -> Token | None:
    """Return the head of the verb's subject, which it may share with the verb above it."""
    while (subject := find_child(verb, *SUBJECTS)) is None:
        if verb.dep_ not in ("xcomp", "conj", "aux", "acomp"):
            return None
        controller = find_child(verb.head, *OBJECTS)
        if verb.dep_ == "xcomp" and controller is not None and verb.head.i < controller.i < verb.i:
            return controller  # "She told him to finish"
        verb = verb.head
    return resolve_referent(subject, verb)


def find_agent(passive: Token) -> Token | None:
    """Return the noun after a passive's "by"."""
    by = find_child(passive, "agent")
    return None if by is None else find_child(by, "pobj")


def _find_last_word(head: Token) -> Token:
    last = head
    for dependent in head.rights:
        is_name = dependent.dep_ == "conj" and is_part_of_a_name(dependent)
        is_inside = dependent.dep_ in (*_INSIDE_A_PHRASE, "pobj") and not is_verb(dependent)
        is_set_off = dependent.left_edge.nbor(-1).text == "," if dependent.left_edge.i else False
        if (is_name or is_inside) and not is_set_off:
            last = _find_last_word(dependent)
    if last.dep_ == "prep" and (gerund := find_child(last, "pcomp")) is not None:
        return gerund.right_edge  # "the task of sorting them"
    return last


def _strip_punctuation(phrase: Span) -> Span:
    while len(phrase) > 1 and not is_word(phrase[0]) and phrase[0].tag_ != "$":
        phrase = phrase[1:]
    while len(phrase) > 1 and not is_word(phrase[-1]):
        phrase = phrase[:-1]
    return phrase
