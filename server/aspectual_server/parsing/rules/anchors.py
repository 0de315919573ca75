"""Which words of a parse are anchors."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from aspectual_server.parsing.rules.words import find_child, is_verb

if TYPE_CHECKING:
    from spacy.tokens import Token

    from aspectual_server.verbs import Verbs


class Anchor(NamedTuple):
    """A use of one of the verbs that were asked for, which may be a phrase such as "give up"."""

    head: Token
    lemma: str
    last: Token
    """Its last unbroken word: "up" in "gave up the book", and "gave" in "gave the book up"."""
    particle: Token | None = None
    """The phrase's particle, where it stands apart."""


def match_anchor(token: Token, verbs: Verbs) -> Anchor | None:
    """Return the anchor that starts at a form of `verbs`. The longest phrase that fits wins."""
    is_adjectival = token.tag_ == "JJ" and token.dep_ == "acomp"  # "I am finished with it"
    if not (is_verb(token) or is_adjectival) or _ends_a_compound(token):
        return None
    for lemma in verbs.get_lemmas(token.lower_):
        rest = lemma.split()[1:]
        if not rest:
            return Anchor(token, lemma, token)
        following = token.doc[token.i + 1 : token.i + 1 + len(rest)]
        if [word.lower_ for word in following] == rest:
            return Anchor(token, lemma, token.nbor(len(rest)))
        particle = find_child(token, "prt")
        if particle is not None and [particle.lower_] == rest:
            return Anchor(token, lemma, token, particle)
    return None


def _ends_a_compound(token: Token) -> bool:
    """As in "kick-started", WikiText's "kick @-@ started", and "kick started"."""
    if token.i == 0:
        return False
    before = token.nbor(-1)
    if before.lower_ in ("kick", "jump"):
        return before.dep_ != "nsubj"
    is_joined = token.i > 1 and token.nbor(-2).text_with_ws.isalpha() and not before.whitespace_
    return before.text == "@-@" or (before.text in ("-", "‐", "‑") and is_joined)
