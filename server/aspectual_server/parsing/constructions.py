"""The linguistics: which constructions a parsed sentence holds, and how each is unclean."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from aspectual.schema.candidate import Flag
from aspectual_server.parsing.rules import flags, objects, phrases
from aspectual_server.parsing.rules.anchors import Anchor, match_anchor
from aspectual_server.parsing.rules.words import find_child, is_verb, is_word
from aspectual_server.verbs import Verbs

if TYPE_CHECKING:
    from spacy.tokens import Doc, Span, Token


class Object(NamedTuple):
    """A verb's object, with the flags that its position in the sentence earns it."""

    head: Token
    flags: tuple[Flag, ...] = ()
    title: Span | None = None


class Construction(NamedTuple):
    """An anchor with an xcomp `verb` (task nli), or with no verb and an `object` (explicit)."""

    anchor: Anchor
    verb: Token | None
    object: Object | None
    flags: list[Flag]

    def find_object_phrase(self) -> Span | None:
        """Return the object with its determiners and modifiers."""
        if self.object is None:
            return None
        return self.object.title or phrases.find_phrase(self.object.head, self.anchor.head)

    def find_subject(self) -> Token | None:
        """Return the one who starts, goes on or finishes, which for a passive is its agent."""
        find = phrases.find_agent if Flag.PASSIVE in self.flags else phrases.find_subject
        return find(self.anchor.head)


def find_constructions(doc: Doc, verbs: Verbs) -> Iterator[Construction]:
    """Yield every construction of `verbs`, left to right."""
    for token in doc:
        if token.lower_ in verbs.forms:
            yield from list_constructions(token, verbs)


def list_constructions(token: Token, verbs: Verbs) -> list[Construction]:
    """Return the constructions of one form of `verbs`. There are none unless it is an anchor."""
    anchor = match_anchor(token, verbs)
    if anchor is None:
        return []
    found = [_build_nli(anchor, verb) for verb in _list_complement_verbs(anchor)]
    following = _list_following_objects(anchor.head, anchor.last) if is_verb(token) else []
    if following:
        return found + [_build_explicit(anchor, word) for word in _add_conjuncts(following)]
    if not found and (displaced := _find_displaced_object(anchor)):
        return [_build_explicit(anchor, displaced)]
    return found


def _build_nli(anchor: Anchor, verb: Token) -> Construction:
    following = _list_following_objects(verb, verb)
    if following:
        object_ = following[0]
    elif (noun := objects.find_fronted_object(verb)) is not None:
        object_ = Object(noun, (Flag.FRONTED_OBJECT,))
    else:
        object_ = None
    flag_set = {
        *flags.iter_deletion_flags(verb.doc[anchor.last.i + 1 : verb.i], verb),
        *_iter_object_flags(verb, object_, expected=set()),
    }
    return Construction(anchor, verb, object_, sorted(flag_set))


def _build_explicit(anchor: Anchor, object_: Object) -> Construction:
    anchor_indexes = set(range(anchor.head.i, anchor.last.i + 1))
    if anchor.particle is not None:
        anchor_indexes.add(anchor.particle.i)
    flag_set = set(_iter_object_flags(anchor.head, object_, expected=anchor_indexes))
    return Construction(anchor, None, object_, sorted(flag_set))


def _list_complement_verbs(anchor: Anchor) -> list[Token]:
    head = anchor.head
    if not is_verb(head) or phrases.find_title_after(anchor.last):  # "To Kill a Mockingbird"
        return []
    verbs = [word for word in head.rights if word.dep_ == "xcomp"]
    # The parser sometimes hangs the anchor from its verb: "finished pleading his case".
    if head.dep_ == "aux" and head.head.i > head.i:
        verbs.append(head.head)
    # And it may take a phrase's particle for a preposition: "kept on reading".
    if anchor.last.i > head.i and (gerund := find_child(anchor.last, "pcomp")) is not None:
        verbs.append(gerund)
    return [verb for verb in verbs if is_verb(verb) and is_word(verb) and verb.i > anchor.last.i]


def _list_following_objects(verb: Token, last: Token) -> list[Object]:
    """Return the objects after a verb, whose phrase ends at `last`."""
    if title := phrases.find_title_after(last):
        return [Object(phrases.find_title_head(title), title=title)]
    nouns = [noun for noun in objects.list_direct_objects(verb) if noun.i > last.i]
    if last.i > verb.i:
        nouns += [noun for noun in last.rights if noun.dep_ == "pobj" and is_word(noun)]
    return [
        Object(noun, (Flag.DISTANT_OBJECT,) if flags.is_distant(noun, last) else ())
        for noun in nouns
    ]


def _add_conjuncts(following: list[Object]) -> Iterator[Object]:
    for object_ in following:
        yield object_
        if object_.title is None:
            for noun in objects.list_conjuncts(object_.head):
                yield Object(noun, (Flag.CONJUNCT,))


def _find_displaced_object(anchor: Anchor) -> Object | None:
    """Return the object of an anchor that has neither a verb nor an object after it."""
    if (noun := objects.find_prepositional_object(anchor)) is not None:
        return Object(noun, (Flag.PREPOSITIONAL,))
    if (noun := objects.find_passive_subject(anchor.head)) is not None:
        return Object(noun, (Flag.PASSIVE,))
    if not is_verb(anchor.head):
        return None
    if (noun := objects.find_shared_object(anchor.head)) is not None:
        return Object(noun, (Flag.CONJUNCT,))
    if (noun := objects.find_fronted_object(anchor.head)) is not None:
        return Object(noun, (Flag.FRONTED_OBJECT,))
    return None


def _iter_object_flags(
    verb: Token, object_: Object | None, *, expected: set[int]
) -> Iterator[Flag]:
    """Flag a verb's object, and whatever else follows the verb but the words at `expected`."""
    if object_ is None:
        yield Flag.NO_OBJECT
    else:
        yield from object_.flags
        if flags.is_pronoun(object_.head):
            yield Flag.PRONOUN_OBJECT
        # A conjunct hangs from the first object, and a title's words from anywhere in it.
        words = object_.title or (object_.head, *object_.head.conjuncts)
        expected = expected | {word.i for word in words}
    yield from flags.iter_dependent_flags(verb, expected)
