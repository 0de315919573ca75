"""A verb's object, wherever the sentence puts it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from aspectual_server.parsing.rules.phrases import find_subject, is_part_of_a_name
from aspectual_server.parsing.rules.words import (
    OBJECTS,
    SUBJECTS,
    find_child,
    find_clause_head,
    is_among,
    is_relative_pronoun,
    is_time,
    is_verb,
    is_word,
    may_be_animate,
    resolve_referent,
)

if TYPE_CHECKING:
    from spacy.tokens import Token

    from aspectual_server.parsing.rules.anchors import Anchor

# A clause after these says when, where, how or why, and has no gap: "the way it began".
_ADVERBIAL_NOUNS = frozenset(
    "way place point spot position reason chance opportunity right room need excuse signal order"  # noqa: SIM905
    " will power means money funds strength courage energy permission first last one only".split()
)
_FORMS_OF_BE = frozenset({"be", "is", "are", "was", "were", "been", "being", "'s", "’s"})
_PERSONS = frozenset({"i", "we", "you", "he", "she", "me", "us", "him", "her", "who", "'s", "’s"})

# The preposition that brings in what is worked on. "Begin with" names the first part instead.
_PREPOSITIONS = {
    **dict.fromkeys(("begin", "start", "commence", "give up"), "on"),
    **dict.fromkeys(("finish", "continue", "proceed", "go on", "carry on", "keep on"), "with"),
}
# These say where or how: "started on foot", "finished with the words".
_CIRCUMSTANCES = frozenset(
    "foot feet horseback way road path track side left right top floor ground basis note page"  # noqa: SIM905
    " line end edge coast bench pole word help aid result same behalf account assumption".split()
)
# These share their object with the anchor, as any verb does in "to start and build a firm".
# With others the anchor has none: "she finished and left the room".
_SHARING_VERBS = (
    *("start", "beg", "continu", "finish", "complet", "end", "stop", "conclud"),
    *("run", "ran", "maintain", "sustain", "expand", "extend", "manag", "operat", "grow"),
)


def list_direct_objects(verb: Token) -> list[Token]:
    """Return the objects that follow the verb."""
    return [word for word in verb.rights if word.dep_ in OBJECTS and is_word(word)]


def list_conjuncts(noun: Token) -> list[Token]:
    """Return the nouns that are joined to one: "bread" in "the soup and the bread"."""
    found = []
    for word in noun.rights:
        if word.dep_ == "conj" and word.tag_.startswith(("NN", "PRP", "CD")):
            if not is_part_of_a_name(word):
                found.append(word)
            found += list_conjuncts(word)
    return found


def find_shared_object(verb: Token) -> Token | None:
    """Return the object of two joined verbs, if the parse hangs it from the other one.

    That is "the letter" for "began" in "began and finished the letter".
    """
    second = find_child(verb, "conj")
    if second is not None and _are_joined(verb, second):
        is_one_plan = verb.tag_ == "VB" and verb.lower_ in ("start", "begin", "continue")
        other = second if is_one_plan or second.lower_.startswith(_SHARING_VERBS) else None
    else:
        other = verb.head if verb.dep_ == "conj" and _are_joined(verb.head, verb) else None
    if other is None:
        return None
    return next((noun for noun in list_direct_objects(other) if noun.i > verb.i), None)


def find_fronted_object(verb: Token) -> Token | None:
    """Return an object that comes before its verb: "the book I started", "Which book ...?"."""
    clause = find_clause_head(verb)
    for head in (verb, *verb.ancestors):
        # The parser may hang it from any verb of "which she meant to start reading".
        noun = next((word for word in head.lefts if word.dep_ in OBJECTS), None)
        noun = _find_topic(head, verb) if noun is None else noun
        if noun is not None and is_word(noun):
            return None if _has_stranded_preposition(verb) else resolve_referent(noun, head)
        if head.i == clause.i or head.dep_ == "conj" or list_direct_objects(head.head):
            break
    if head.i == clause.i and _has_a_gap_for_its_noun(clause, verb):
        return clause.head
    return None


def find_passive_subject(verb: Token) -> Token | None:
    """Return what a passive is said of: "The novel was begun", "the bridge, finished last year"."""
    noun = None
    if verb.tag_ == "JJ":  # the tagger wavers over "the house is finished"
        is_predicate = verb.lower_.endswith("ed") and verb.head.lower_ in _FORMS_OF_BE
        noun = find_subject(verb) if is_predicate else None
    elif verb.tag_ != "VBN":
        return None
    elif _is_passive(verb):
        noun = find_subject(verb)
    elif find_child(verb, "aux") is None:
        if verb.dep_ == "acl" and verb.head.i < verb.i:
            noun = verb.head
        elif verb.dep_ == "advcl" and find_child(verb, *SUBJECTS) is None:
            noun = find_subject(verb.head)  # "Begun in 1869, the novel ..."
        elif verb.dep_ in ("ccomp", "advcl"):
            noun = find_child(verb, *SUBJECTS)  # "get the job finished"
    # "I am finished" and "we got started" are said of the one who acts.
    return noun if noun is not None and is_word(noun) and noun.lower_ not in _PERSONS else None


def find_prepositional_object(anchor: Anchor) -> Token | None:
    """Return what is worked on in "finished with the paper" and "started on the soup"."""
    expected = _PREPOSITIONS.get(anchor.lemma)
    for preposition in anchor.head.rights:
        if preposition.dep_ == "prep" and preposition.lower_ == expected:
            noun = find_child(preposition, "pobj")
            is_close = preposition.i == anchor.last.i + 1
            if is_close and noun is not None and _is_worked_on(noun, preposition, anchor.head):
                return noun
    return None


def _are_joined(first: Token, second: Token) -> bool:
    """Return whether nothing but "and" or "or", commas and adverbs stand between two verbs."""
    between = first.doc[first.i + 1 : second.i]
    return is_verb(second) and all(word.tag_ in ("CC", ",", "RB") for word in between)


def _find_topic(head: Token, verb: Token) -> Token | None:
    """Return the noun that opens "That bottle, we finished", which the parser leaves unlabelled."""
    noun, subject = find_child(head, "dep"), find_child(head, "nsubj")
    if noun is None or subject is None or not noun.i < subject.i < head.i:
        return None
    if noun.tag_ not in ("NN", "NNS") or find_child(noun, "det", "poss") is None:
        return None
    if is_time(noun) or is_among(noun, _ADVERBIAL_NOUNS) or not _lacks_complement(verb):
        return None
    # In "Our horses, they started", the noun is the subject's antecedent.
    pronouns = ("they",) if noun.tag_ == "NNS" else ("he", "she") if may_be_animate(noun) else ()
    is_adjacent = all(
        not is_word(word) for word in head.doc[noun.right_edge.i + 1 : subject.left_edge.i]
    )
    return (
        noun if is_adjacent and may_be_animate(subject) and subject.lower_ not in pronouns else None
    )


def _lacks_complement(verb: Token) -> bool:
    return find_child(verb, "auxpass", "ccomp", "attr", "acomp") is None


def _has_a_gap_for_its_noun(clause: Token, verb: Token) -> bool:
    """Return whether a relative clause with no pronoun lacks its object: "a thesis to finish"."""
    noun = clause.head
    if clause.dep_ != "relcl" or is_time(noun) or is_among(noun, _ADVERBIAL_NOUNS):
        return False
    opening = clause.doc[clause.left_edge.i : clause.i]
    if any(word.tag_.startswith("W") or is_relative_pronoun(word) for word in opening):
        return False
    return is_word(noun) and _lacks_complement(verb) and not _has_stranded_preposition(verb)


def _has_stranded_preposition(verb: Token) -> bool:
    """In "a pen to start with", the noun belongs to the preposition."""
    prepositions = [word for word in verb.rights if word.dep_ == "prep" or word.lower_ == "with"]
    return any(find_child(word, "pobj", "pcomp", "prep") is None for word in prepositions)


def _is_passive(verb: Token) -> bool:
    """Return whether a participle has or shares a passive's auxiliary: "was built and begun"."""
    while verb.dep_ == "conj" and find_child(verb, "aux", "auxpass", *SUBJECTS) is None:
        verb = verb.head
    return find_child(verb, "auxpass") is not None


def _is_worked_on(noun: Token, preposition: Token, verb: Token) -> bool:
    """Distinguish what is worked on from a time, a place or a manner."""
    if not is_word(noun) or is_time(noun) or is_among(noun, _CIRCUMSTANCES):
        return False
    # A thing that starts "on the roof" or is finished "with varnish" works on nothing.
    subject = find_subject(verb)
    if subject is None and verb.tag_ == "VBN" and verb.dep_ in ("acl", "advcl", "dep", "ROOT"):
        return False
    if subject is not None and not may_be_animate(subject):
        return False
    if preposition.lower_ == "on":
        return True
    if find_child(verb, "auxpass") is not None or not is_verb(verb):
        return True  # "I am finished with school"
    # "With a sigh" and "with great success" are manners; what is worked on is already known.
    determiner = find_child(noun, "det", "poss")
    if determiner is None:
        return noun.tag_ in ("PRP", "NNP", "DT")
    return determiner.lower_ not in ("a", "an", "no", "another", "some")
