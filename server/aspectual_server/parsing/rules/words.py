"""Questions about single words of a parse."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spacy.tokens import Token

OBJECTS = ("dobj", "obj")
SUBJECTS = ("nsubj", "nsubjpass")
QUOTES = frozenset({'"', "'", "“", "‘", "``", "`", "«", "_", "*"})

_RELATIVE_PRONOUNS = frozenset({"that", "which", "who", "whom"})
_TIMES = frozenset(
    "monday tuesday wednesday thursday friday saturday sunday sabbath january february march april"  # noqa: SIM905
    " may june july august september october november december jan feb mar apr jun jul aug sep sept"
    " oct nov dec christmas easter halloween thanksgiving time moment instant second minute hour"
    " day date morning afternoon evening eve night weekend week month season spring summer autumn"
    " fall winter year age occasion birthday anniversary morrow schedule".split()
)
_PEOPLE = frozenset(
    "people person child children boy girl kid baby lady wife husband son friend guy fellow folk"  # noqa: SIM905
    " uncle aunt family team crew party group staff student pupil patient guest chef cook maid"
    " king queen government company council committee court police everyone everybody"
    " someone somebody nobody one mother father parent couple class band army jury gang"
    " infant youth adult client tenant resident servant nurse judge priest poet architect".split()
)
_ANIMALS = frozenset(
    "animal beast creature pet dog puppy puppies pup hound cat kitten horse pony ponies mare mule"  # noqa: SIM905
    " donkey cow bull ox oxen calf calves cattle sheep lamb goat pig hog swine rabbit hare mouse"
    " mice rat squirrel beaver deer fox foxes wolf wolves bear lion tiger monkey elephant camel"
    " bird hen chicken duck goose geese crow pigeon sparrow parrot vulture fish shark snake ant"
    " bee wasp moth caterpillar termite locust worm slug snail spider herd flock".split()
)
_ENDINGS_OF_PEOPLE = ("er", "ers", "or", "ors", "ist", "ists", "ian", "ians", "man", "men")


def find_child(head: Token, *relations: str) -> Token | None:
    """Return the first dependent of `head` that has one of the `relations`."""
    for dependent in head.children:
        if dependent.dep_ in relations:
            return dependent
    return None


def is_verb(token: Token) -> bool:
    """Go by the Penn Treebank tag, or by the universal one in a pipeline that has no other."""
    tag = token.tag_ or token.pos_
    return tag.startswith("VB") or tag in ("VERB", "AUX")


def is_word(token: Token) -> bool:
    """A parser may take a stray mark, such as a bracket of WikiText's "<unk>", for a word."""
    text = token.text
    return text == "%" or (any(map(str.isalnum, text)) and not is_plural_suffix(token))


def is_among(noun: Token, singulars: frozenset[str]) -> bool:
    """Return whether a noun, or its singular, is listed. An abbreviation's stop is ignored."""
    word = noun.lower_.removesuffix(".")
    return word in singulars or word.removesuffix("s") in singulars


def is_time(noun: Token) -> bool:
    """Return whether a noun names a time or a date: "Monday", "morning", "the 5th"."""
    return is_among(noun, _TIMES) or noun.text[0].isdigit()


def is_plural_suffix(token: Token) -> bool:
    """Return whether the tokenizer cut `token` off a noun, as in "omega-3's"."""
    return token.lower_ in ("'s", "’s") and token.tag_.startswith("NN")


def may_be_animate(noun: Token) -> bool:
    """Guess from a word's form whether it names people or animals: "she", "Anna", "builders"."""
    if noun.tag_ in ("PRP", "WP"):
        return noun.lower_ not in ("it", "what")
    if noun.tag_.startswith("NNP"):
        return not is_time(noun)
    is_listed = is_among(noun, _PEOPLE) or is_among(noun, _ANIMALS)
    return is_listed or noun.lower_.endswith(_ENDINGS_OF_PEOPLE)


def is_relative_pronoun(token: Token) -> bool:
    """Return whether a word has the form of one; "that" and "which" have other uses too."""
    return token.lower_ in _RELATIVE_PRONOUNS


def find_clause_head(verb: Token) -> Token:
    """Return the head of the verb's clause: "meant" for "finish" in "which I meant to finish"."""
    while verb.dep_ in ("xcomp", "conj", "aux") and is_verb(verb.head):
        verb = verb.head
    return verb


def resolve_referent(noun: Token, verb: Token) -> Token:
    """Return the noun that a relative pronoun in the verb's clause stands for, or else `noun`."""
    clause = find_clause_head(verb)
    return clause.head if clause.dep_ == "relcl" and is_relative_pronoun(noun) else noun
