"""Protocols: the questions that raters answer, and the label that follows from their answers."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import Literal, NamedTuple

from aspectual.errors import InputError
from aspectual.schema.candidate import Task
from aspectual.text.morphology import parse_verb_lemmas

Scale = Literal["nominal", "ordinal", "interval"]

ENTAIL, NEUTRAL, CONTRADICT = "entail", "neutral", "contradict"
VERB, NO_VERB = "verb", "no verb"
EMPTY_SET = "(none)"
"""The answer of a rater who gave no verb or selected no option."""
EARLIER_NLI_KAPPAS = (0.61, 0.70)

_REDUNDANT_SUFFIX = re.compile(r"(?<=\d)[.,]0{1,2}$|(?<=\w)\.$")
_SCIENTIFIC_NOTATION = re.compile(r"-?[0-9](\.[0-9]+)?e[-+][0-9]{1,2}")
_BOOLEANS = {
    **dict.fromkeys(("yes", "y", "true", "1", "on"), True),
    **dict.fromkeys(("no", "n", "false", "0", "off"), False),
}
_BOOLEAN_NAMES = {True: "yes", False: "no", None: ""}
_RATINGS = tuple("1234567")
_NO_ANSWER = ("", EMPTY_SET, "NA")  # R writes NA for a missing value


class DerivedLabel(NamedTuple):
    """What follows from one rater's answers to one item."""

    label: str
    """Empty if the answers are incomplete."""
    parts: dict[str, str]
    """The normalized answers whose agreement is also measured. A missing one is empty."""
    discards_item: bool = False
    """Whether the item is excluded from this condition, whatever its other raters answered."""


class Protocol(NamedTuple):
    """A set of questions, and the rule that derives a label from the answers."""

    task: str
    name: str
    questions: tuple[str, ...]
    derive_label: Callable[[Mapping[str, str]], DerivedLabel]
    """Takes the answers by question; a missing one may be absent. Raises `InputError`."""
    parts: tuple[str, ...] = ()
    """The keys of `DerivedLabel.parts`."""
    labels: tuple[str, ...] = ()
    """The possible labels, in order. Empty if any text is a label."""
    scale: Scale | None = None
    """The labels' level of measurement, if they are ordered."""
    raters_per_item: int = 0
    """A study's default."""
    published_kappa: float | None = None
    """The result of Elazar et al. (2020), for their two tasks."""


def normalize_label(label: str) -> str:
    """Fold case, white space, a final period, and the spellings `1.0` and `1.0E+00` of `1`."""
    folded = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    if _SCIENTIFIC_NOTATION.fullmatch(folded):
        folded = repr(float(folded))
    return _REDUNDANT_SUFFIX.sub("", folded)


def parse_boolean(answer: str) -> bool | None:
    """Return the value of a yes-or-no answer, or None if it is neither."""
    return _BOOLEANS.get(normalize_label(answer))


def format_label_set(options: Iterable[object]) -> str:
    """Return one label for a set of selected options, independent of their order."""
    return ", ".join(sorted(normalize_label(str(option)) for option in options)) or EMPTY_SET


def _derive_plain_label(answers: Mapping[str, str]) -> DerivedLabel:
    label = answers.get("label", "")
    try:
        options = json.loads(label) if label.startswith("[") else None
    except (ValueError, RecursionError):
        options = None
    return DerivedLabel(
        normalize_label(label) if options is None else format_label_set(options), {}
    )


def _derive_nli_label(answers: Mapping[str, str]) -> DerivedLabel:
    values = {question: _get_boolean(answers, question) for question in NLI.questions}
    match values["same_event"], values["adds_info"]:
        case False, _:
            label = CONTRADICT
        case True, True:
            label = NEUTRAL
        case True, False:
            label = ENTAIL
        case _:
            label = ""
    parts = {question: _BOOLEAN_NAMES[value] for question, value in values.items()}
    return DerivedLabel(label, parts, discards_item=bool(values["ungrammatical"]))


def _derive_explicit_label(answers: Mapping[str, str]) -> DerivedLabel:
    texts = answers.get("verbs", ""), answers.get("verbs_2", "")
    lemmas, has_no_verb = parse_verb_lemmas(",".join(texts)), _get_boolean(answers, "no_verb")
    if lemmas and has_no_verb:
        raise InputError("has both verbs and no_verb; clear one of them")
    if lemmas:
        return DerivedLabel(VERB, {"verbs": ", ".join(sorted(lemmas))})
    if has_no_verb or any(texts):  # a text without lemmas is a word such as "none"
        return DerivedLabel(NO_VERB, {"verbs": EMPTY_SET})
    return DerivedLabel("", {"verbs": ""})


def _derive_rating(answers: Mapping[str, str]) -> DerivedLabel:
    answer = answers.get("rating", "")
    rating = "" if answer in _NO_ANSWER else normalize_label(answer)
    if rating and rating not in _RATINGS:
        raise InputError(f"has the rating {answer!r}; expected a whole number from 1 to 7")
    return DerivedLabel(rating, {})


def _derive_graded_nli_label(answers: Mapping[str, str]) -> DerivedLabel:
    is_ungrammatical = _get_boolean(answers, "ungrammatical")
    parts = {"ungrammatical": _BOOLEAN_NAMES[is_ungrammatical]}
    return DerivedLabel(_derive_rating(answers).label, parts, discards_item=bool(is_ungrammatical))


def _get_boolean(answers: Mapping[str, str], question: str) -> bool | None:
    answer = answers.get(question, "")
    value = parse_boolean(answer)
    if value is None and answer not in _NO_ANSWER:
        raise InputError(f"answers {question} with {answer!r}; expected yes or no")
    return value


_NLI_QUESTIONS = ("same_event", "adds_info", "ungrammatical")

PLAIN = Protocol("labels", "labels", ("label",), _derive_plain_label)
NLI = Protocol(
    task=Task.NLI.value,
    name="NLI",
    questions=_NLI_QUESTIONS,
    derive_label=_derive_nli_label,
    parts=_NLI_QUESTIONS,
    labels=(ENTAIL, NEUTRAL, CONTRADICT),
    raters_per_item=3,
    published_kappa=0.24,
)
EXPLICIT = Protocol(
    task=Task.EXPLICIT.value,
    name="explicit completion",
    questions=("verbs", "verbs_2", "no_verb"),
    derive_label=_derive_explicit_label,
    parts=("verbs",),
    labels=(VERB, NO_VERB),
    raters_per_item=2,
    published_kappa=0.18,
)
GRADED_NLI = Protocol(
    task="graded-nli",
    name="graded NLI",
    questions=("rating", "ungrammatical"),
    derive_label=_derive_graded_nli_label,
    parts=("ungrammatical",),
    labels=_RATINGS,
    scale="ordinal",
    raters_per_item=3,
)
ACCEPTABILITY = Protocol(
    task="acceptability",
    name="acceptability",
    questions=("rating",),
    derive_label=_derive_rating,
    labels=_RATINGS,
    scale="ordinal",
    raters_per_item=3,
)
PROTOCOLS = {protocol.task: protocol for protocol in (NLI, EXPLICIT, GRADED_NLI, ACCEPTABILITY)}
"""The protocols that a study can use, by task."""
