"""English verb morphology: lemmas, inflections, and the complements that anchors take."""

import csv
import gzip
import re
from functools import cache
from importlib.metadata import distribution
from typing import NamedTuple

from aspectual.errors import InputError
from aspectual.text.lexicon import iter_lexicon_rows

INFINITIVE_ANCHORS = frozenset({"begin", "start", "continue", "attempt", "try", "cease", "prefer"})
"""Anchor lemmas that take an infinitive: "began to read". The ranker was trained on this set."""
GERUND_ANCHORS = INFINITIVE_ANCHORS - {"attempt"} | {"finish", "enjoy", "resume", "resist", "stop"}
"""Anchor lemmas that take an "-ing" complement: "finished reading"."""

_SEPARATOR_PATTERN = re.compile(r"[,;/|\n]|\s(?:or|and)\s")
_WORD_PATTERN = re.compile(r"\w+(?:['’-]\w+)*")
_NO_VERB_ANSWERS = {"", "none", "no verb", "no", "nothing", "na", "φ", "ø"}
# Each key is the lemma of one verb, and a past form of the verb that it maps to.
_HOMOGRAPHS = {
    "bore": "bear",
    "bound": "bind",
    "fell": "fall",
    "found": "find",
    "ground": "grind",
    "lay": "lie",
    "rebound": "rebind",
    "resent": "resend",
    "saw": "see",
    "smelt": "smell",
    "underlay": "underlie",
    "wound": "wind",
}


class VerbForms(NamedTuple):
    """The forms of one verb: write, writes, wrote, written, writing."""

    base: str
    third_person: str
    past: str
    participle: str
    gerund: str


def parse_verb_lemmas(text: str) -> frozenset[str]:
    """Return the lemmas of a list such as "Reading, to write, working on"; "none" has none."""
    parts = _SEPARATOR_PATTERN.split(re.sub(r"\bn/a\b", "", text.casefold()))
    phrases = {" ".join(_WORD_PATTERN.findall(part)).removeprefix("to ") for part in parts}
    return frozenset(map(lemmatize_verb, phrases - _NO_VERB_ANSWERS))


def parse_event(text: str) -> str:
    """Return a typed verb phrase in its "-ing" form: "Drank up" gives "drinking up".

    A verb that the lexicon lacks is only lower-cased. Raise `InputError` if the verb is a form of
    two lemmas, as "saw" is.
    """
    verb, space, rest = " ".join(text.lower().split()).removeprefix("to ").partition(" ")
    if verb in _HOMOGRAPHS:
        raise InputError(
            f"{verb!r} is a form of two verbs; type {inflect_gerund(_HOMOGRAPHS[verb])!r} or"
            f" {inflect_gerund(verb)!r}"
        )
    lemma = lemmatize_verb(verb)
    is_gerund = verb.endswith("ing") and verb != lemma  # false for "sing"
    forms = get_verb_forms(lemma)
    return (forms.gerund if forms and not is_gerund else verb) + space + rest


def lemmatize_verb(phrase: str) -> str:
    """Return `phrase` in lower case, with its first word lemmatised.

    A word that is itself a lemma ("found"), or that the lexicon lacks, is unchanged.
    """
    verb, space, rest = phrase.casefold().partition(" ")
    return _load_lemmas().get(verb, verb) + space + rest


def inflect_gerund(lemma: str) -> str:
    """Return the "-ing" form of a lemma, or of the first word of one such as "put up"."""
    verb, space, rest = lemma.partition(" ")
    forms = get_verb_forms(verb)
    return (forms.gerund if forms else f"{verb.removesuffix('e')}ing") + space + rest


def get_verb_forms(lemma: str) -> VerbForms | None:
    """Return the forms of a one-word lemma, or None if the lexicon lacks it."""
    return _load_inflections().get(lemma)


def is_verb_form(word: str) -> bool:
    """Return whether the lexicon has `word` as a verb, in any inflection."""
    return lemmatize_verb(word) in _load_inflections()


def takes_gerund(anchor_text: str, anchor_lemma: str) -> bool:
    """Return whether an "-ing" form can follow the anchor. "Finishing eating" is ungrammatical."""
    return anchor_lemma in GERUND_ANCHORS and not anchor_text.lower().endswith("ing")


def requires_infinitive(anchor_text: str, anchor_lemma: str) -> bool:
    """Return whether only an infinitive can follow the anchor, as in "beginning to read"."""
    return anchor_lemma in INFINITIVE_ANCHORS and not takes_gerund(anchor_text, anchor_lemma)


@cache
def _load_lemmas() -> dict[str, str]:
    """Return the lemma of each inflected form that is not itself a lemma."""
    verbs = {word: lemmas.split("/") for word, tag, lemmas in iter_lexicon_rows() if tag == "verb"}
    return {word: lemmas[0] for word, lemmas in verbs.items() if word not in lemmas}


@cache
def _load_inflections() -> dict[str, VerbForms]:
    """Return each lemma's forms. LemmInflect lists the standard spelling of each first."""
    path = distribution("lemminflect").locate_file("lemminflect/resources/infl_lu.csv.gz")
    inflections = {}
    with gzip.open(str(path), "rt", encoding="utf-8") as file:
        for lemma, tag, *cells in csv.reader(file):
            if tag == "verb":
                past, participle, gerund, third_person = (cell.split("/")[0] for cell in cells)
                inflections[lemma] = VerbForms(
                    lemma, third_person, past, participle or past, gerund
                )
    return {lemma: forms for lemma, forms in inflections.items() if forms.gerund.endswith("ing")}
