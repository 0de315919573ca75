"""Model inputs: a premise with a position for the event, and the events to insert there."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from aspectual.candidates.stimuli import STIMULUS_SET_KEY
from aspectual.errors import InvalidParameterError
from aspectual.schema.candidate import Candidate, Flag, Task
from aspectual.schema.minimal_pair import MinimalPair
from aspectual.text.morphology import (
    inflect_gerund,
    parse_event,
    parse_verb_lemmas,
    requires_infinitive,
)

DEFAULT_EVENTS = (
    *("read", "write", "tell", "say", "study", "edit", "watch", "sing", "play", "perform"),
    *("eat", "drink", "smoke", "cook", "prepare", "make", "build", "paint", "draw", "sew"),
    *("knit", "clean", "wash", "repair", "pack", "use", "wear", "open", "take", "do"),
)
MAX_EVENTS = 1_000
MAX_SIDE_CHARACTERS = 400
"""A model sees this much of a sentence on each side of the event's position."""
MAX_CONTEXT_CHARACTERS = 600

# No verb can follow the anchor of "The novel was begun" or "He finished off the cake".
_BLOCKING_FLAGS = frozenset({Flag.PASSIVE, Flag.PREPOSITIONAL, Flag.CONJUNCT, Flag.PARTICLE})


class ClozePrompt(NamedTuple):
    """A premise in which an event can follow the anchor."""

    pair: MinimalPair
    is_infinitive: bool = False
    context: str = ""
    """The preceding text, with a trailing space."""

    def fill(self, lemma: str) -> MinimalPair:
        """Return the pair whose `added` is the event. Its `before` starts with the context."""
        added = f" to {lemma}" if self.is_infinitive else f" {inflect_gerund(lemma)}"
        return self.pair._replace(before=self.context + self.pair.before, added=added)

    def truncate(self, max_after: int = MAX_SIDE_CHARACTERS) -> Self:
        """Return the prompt with at most `max_after` characters after the event's position."""
        return self._replace(pair=truncate_pair(self.pair, max_after))


class NliPrompt(NamedTuple):
    """A premise and a hypothesis. `context` is as in `ClozePrompt`."""

    premise: str
    hypothesis: str
    context: str = ""


type EventRequests = Mapping[ClozePrompt, Sequence[str]]
"""The lemmas to score for each prompt."""
type EventScores = dict[ClozePrompt, dict[str, float]]
"""Each lemma's log-probability, up to a constant per prompt. Overlong prompts are absent."""


def truncate_pair(pair: MinimalPair, max_after: int = MAX_SIDE_CHARACTERS) -> MinimalPair:
    """Return the part of `pair` that a model sees."""
    return pair.truncate(MAX_SIDE_CHARACTERS - len(pair.anchor), max_after)


def build_prompt(candidate: Candidate, *, use_context: bool = False) -> ClozePrompt | None:
    """Return the prompt for the premise, or None if no verb can follow the anchor."""
    if candidate.task == Task.EXPLICIT and not _BLOCKING_FLAGS.isdisjoint(candidate.flags):
        return None
    return split_premise(candidate, use_context=use_context)


def split_premise(candidate: Candidate, *, use_context: bool = False) -> ClozePrompt:
    """Return the prompt for the premise, whether or not a verb can follow the anchor."""
    return ClozePrompt(
        MinimalPair.from_premise(candidate),
        requires_infinitive(candidate.anchor.text, candidate.anchor.lemma),
        format_context(candidate) if use_context else "",
    )


def build_object_prompt(candidate: Candidate) -> ClozePrompt | None:
    """Return "They will finish _ the letter.", with only the anchor and the object's head."""
    if not (head := candidate.object):
        return None
    if Flag.PRONOUN_OBJECT in candidate.flags:
        phrase = head.text.lower()
    else:
        is_proper_name = head.text.istitle() and head.start > 0
        phrase = head.text if is_proper_name else f"the {head.text.lower()}"
    lemma = candidate.anchor.lemma
    pair = MinimalPair("They will ", lemma, "", f" {phrase}.")
    return ClozePrompt(pair, requires_infinitive(lemma, lemma))


def build_nli_prompt(candidate: Candidate, *, use_context: bool = False) -> NliPrompt | None:
    """Return the pair of an `nli` candidate. A long one is truncated around its anchor."""
    if not candidate.premise or not candidate.hypothesis:
        return None
    context = format_context(candidate) if use_context else ""
    if pair := MinimalPair.from_candidate(candidate):
        pair = truncate_pair(pair)
        return NliPrompt(pair.premise, pair.hypothesis, context)
    return NliPrompt(candidate.premise, candidate.hypothesis, context)


def build_object_nli_prompt(candidate: Candidate) -> NliPrompt | None:
    """Return the pair that `build_object_prompt` gives with the hypothesis's verb."""
    prompt, lemma = build_object_prompt(candidate), get_verb_lemma(candidate)
    if not prompt or not lemma:
        return None
    pair = prompt.fill(lemma)
    return NliPrompt(pair.premise, pair.hypothesis)


def format_context(candidate: Candidate) -> str:
    """Return the end of the preceding sentences with a trailing space, or "" if there are none."""
    sentences = candidate.context.before if candidate.context else []
    text = "".join(f"{sentence} " for sentence in sentences)
    if len(text) > MAX_CONTEXT_CHARACTERS:
        return text[-MAX_CONTEXT_CHARACTERS:].partition(" ")[2]
    return text


def get_premise(candidate: Candidate) -> str:
    """Return the text that a model or a rater is asked to complete."""
    return candidate.premise or candidate.sentence


def get_verb_lemma(candidate: Candidate) -> str | None:
    """Return the lemma of the hypothesis's verb, in lower case."""
    return candidate.verb.lemma.lower() if candidate.verb else None


def is_stimulus(candidate: Candidate) -> bool:
    """Return whether `candidate` is a row of a table of stimuli."""
    return STIMULUS_SET_KEY in candidate.source and not candidate.generated


def select_events(names: Iterable[str], candidates: Iterable[Candidate]) -> list[str]:
    """Return the sorted lemmas that a language model chooses between, for every candidate.

    These are `names`, in any inflection. Without `names`, they are `DEFAULT_EVENTS` and the verbs
    of the stimuli among `candidates`.

    Raises:
        InputError: A name is ambiguous, or there are fewer than 2 or over `MAX_EVENTS` events.
    """
    if names := list(names):
        lemmas = set(parse_verb_lemmas(",".join(map(parse_event, names))))
    else:
        stimulus_verbs = map(get_verb_lemma, filter(is_stimulus, candidates))
        lemmas = {*DEFAULT_EVENTS, *filter(None, stimulus_verbs)}
    if not 2 <= len(lemmas) <= MAX_EVENTS:
        expected = f"from 2 to {MAX_EVENTS:,} verbs, as in read,write,burn"
        raise InvalidParameterError("events", f"a list of {len(lemmas):,}", expected)
    return sorted(lemmas)
