"""The questions of each task, and the validation of an answer to them."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from aspectual.errors import InputError
from aspectual.judgments.protocols import (
    ACCEPTABILITY,
    CONTRADICT,
    ENTAIL,
    NEUTRAL,
    NLI,
    NO_VERB,
    VERB,
    normalize_label,
    parse_boolean,
)
from aspectual.studies.design import StudyTask
from aspectual.text.morphology import parse_verb_lemmas

UNGRAMMATICAL, IRRESOLVABLE = "ungrammatical", "irresolvable"
MAX_TEXT_LENGTH = 500
RATINGS = ACCEPTABILITY.labels


class RatingScale(NamedTuple):
    """A question that is answered on the seven-point scale."""

    question: str
    point_labels: dict[str, str]


NLI_QUESTIONS = {
    "same_event": "Do the sentences describe the same event?",
    "adds_info": "Does the second sentence add new information to the first?",
    UNGRAMMATICAL: "Is either sentence ungrammatical or nonsense?",
}
UNSAID_VERB_QUESTION = "Is a verb left unsaid after the underlined word?"
WHICH_VERB_QUESTION = "Which verb is left unsaid after the underlined word?"
VERB_FIELDS = {
    "verbs": "The verb, or several that mean about the same",
    "verbs_2": "Verbs for a second, different meaning (optional)",
}
RATING_SCALES = {
    StudyTask.GRADED_NLI: RatingScale(
        "If the first sentence is true, how likely is the second?",
        {"1": "certainly false", "4": "cannot tell", "7": "certainly true"},
    ),
    StudyTask.ACCEPTABILITY: RatingScale(
        "How acceptable is this sentence as English?",
        {"1": "completely unacceptable", "7": "completely acceptable"},
    ),
}
EXERCISE_LABELS = {
    StudyTask.NLI: (*NLI.labels, UNGRAMMATICAL),
    StudyTask.EXPLICIT: (NO_VERB,),
    StudyTask.GRADED_NLI: (*RATINGS, UNGRAMMATICAL),
    StudyTask.ACCEPTABILITY: RATINGS,
}
"""The labels that a test or training item may have as its answer."""
LABEL_DESCRIPTIONS = {
    ENTAIL: "same event, nothing new",
    NEUTRAL: "same event, with new information",
    CONTRADICT: "different events",
    UNGRAMMATICAL: "ungrammatical or nonsense",
}


class Answer(NamedTuple):
    """The validated fields of a form, and the label that follows from them."""

    fields: dict[str, str]
    label: str
    interpretation: str = ""

    @property
    def verb_lists(self) -> list[str]:
        """The text of each non-empty verb field."""
        return [text for name in VERB_FIELDS if (text := self.fields.get(name))]

    @property
    def description(self) -> str:
        """The answer as another rater reads it."""
        if self.label in RATINGS:
            return f"{self.label} out of {RATINGS[-1]}"
        return "; or ".join(self.verb_lists) or LABEL_DESCRIPTIONS.get(self.label, self.label)


def collect_lemmas(verb_lists: Iterable[str]) -> frozenset[str]:
    """Return the lemmas in several comma-separated lists of verbs."""
    return parse_verb_lemmas(",".join(verb_lists))


def parse_answer(task: StudyTask, form: Mapping[str, str], *, is_imported: bool = False) -> Answer:
    """Validate a submitted form, or with `is_imported` a row of another platform's results.

    Raise `InputError`, with a message for the rater, if it is incomplete or contradictory.
    """
    if task == StudyTask.NLI:
        fields, label = _parse_nli(form)
    elif task == StudyTask.EXPLICIT:
        fields, label = _parse_explicit(form, is_imported=is_imported)
    else:
        fields, label = _parse_rating(task, form)
    return Answer(fields, label, _parse_text(form, "interpretation"))


def _parse_nli(form: Mapping[str, str]) -> tuple[dict[str, str], str]:
    is_same_event = _parse_yes_or_no(form, "same_event")
    fields = {
        "same_event": is_same_event,
        # Another platform's form may skip the question where it does not affect the label.
        "adds_info": _parse_yes_or_no(form, "adds_info", is_required=is_same_event == "yes"),
        UNGRAMMATICAL: _parse_yes_or_no(form, UNGRAMMATICAL),
    }
    derived = NLI.derive_label(fields)
    return fields, UNGRAMMATICAL if derived.discards_item else derived.label


def _parse_explicit(form: Mapping[str, str], *, is_imported: bool) -> tuple[dict[str, str], str]:
    texts = {name: _parse_text(form, name) for name in VERB_FIELDS}
    lemmas, has_no_verb = collect_lemmas(texts.values()), parse_boolean(form.get("no_verb", ""))
    if lemmas and has_no_verb:
        raise InputError("This needs either a verb or the answer “No verb”, and not both.")
    if _has_letters(lemmas):
        return texts | {"no_verb": "no"}, VERB
    # An imported answer cannot be asked again, and a word without a lemma is one like "none".
    says_none = is_imported and not lemmas and _has_letters(texts.values())
    if has_no_verb or says_none:
        return dict.fromkeys(texts, "") | {"no_verb": "yes"}, NO_VERB
    raise InputError("This needs a verb, such as “reading”, or the answer “No verb”.")


def _parse_rating(task: StudyTask, form: Mapping[str, str]) -> tuple[dict[str, str], str]:
    rating = normalize_label(form.get("rating", ""))
    if rating not in RATINGS:
        raise InputError(f"This needs a number from 1 to 7: {RATING_SCALES[task].question}")
    fields = {"rating": rating}
    if task.has_pairs:
        fields[UNGRAMMATICAL] = _parse_yes_or_no(form, UNGRAMMATICAL)
    return fields, UNGRAMMATICAL if fields.get(UNGRAMMATICAL) == "yes" else rating


def _parse_yes_or_no(form: Mapping[str, str], name: str, *, is_required: bool = True) -> str:
    value = parse_boolean(form.get(name, ""))
    if value is None and is_required:
        raise InputError(f"This needs a yes or a no: {NLI_QUESTIONS[name]}")
    return {True: "yes", False: "no", None: ""}[value]


def _parse_text(form: Mapping[str, str], name: str) -> str:
    text = " ".join(form.get(name, "").replace("\0", "").split())
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"A box takes up to {MAX_TEXT_LENGTH} characters.")
    return text


def _has_letters(texts: Iterable[str]) -> bool:
    return any(map(str.isalpha, "".join(texts)))
