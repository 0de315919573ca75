"""The network's inputs: a window of the premise as it stands, and a cloze prompt for its event."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from aspectual.schema.candidate import EXTENDED_FLAGS, Flag
from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server.models import samples
from aspectual_server.models.runtime import Arrays
from aspectual_server.models.spans import END_ID, START_ID
from aspectual_server.ranking.premises import get_anchor_lemma

_ANCHOR_INDICATORS = ("start", "begin", "continue", "finish", "enjoy", "attempt", "try")
_FLAG_INDICATORS = (
    *(Flag.PARTICLE, Flag.COORDINATION, Flag.COMPLEMENT, Flag.PRONOUN_OBJECT, Flag.DISTANT_OBJECT),
    *sorted(EXTENDED_FLAGS),
)
INDICATOR_COUNT = 1 + len(_ANCHOR_INDICATORS) + len(_FLAG_INDICATORS)
"""The number of boolean inputs: the task, the anchor and the flags."""

# Window sizes, in tokens.
_PREMISE_TOKENS_BEFORE, _PREMISE_TOKENS_AFTER = 7, 6
_SENTENCE_TOKENS_BEFORE, _SENTENCE_TOKENS_AFTER = 28, 16
_CONTEXT_TOKENS_BEFORE, _CONTEXT_TOKENS_AFTER = 44, 10
_MAX_WORD_TOKENS, _MAX_PHRASE_TOKENS = 4, 8
_MAX_PHRASE_WORDS = 6
# A text is cut to this many characters for each token of a window before it is tokenized.
_CHARACTERS_PER_TOKEN = 10

# No token of RoBERTa crosses a space, so each word can be tokenized alone and cached.
_WORD_PATTERN = re.compile(r" ?[^ ]{1,32}")
_WORD_CACHE_SIZE = 2**16
_PARTICLE_OR_PREPOSITION_PATTERN = re.compile(r"^ (?:off|up|out|with|on)\b", re.IGNORECASE)
_INDEFINITE_ARTICLE_PATTERN = re.compile(r"^(?:an?|another) ", re.IGNORECASE)
_OBJECTIVE_PRONOUNS = {"i": "me", "he": "him", "she": "her", "we": "us", "they": "them"}
_OBJECTIVE_PRONOUNS |= {word: word for word in ("you", "it", *_OBJECTIVE_PRONOUNS.values())}
_RELATIVE_PRONOUNS = frozenset({"who", "which", "that"})


class Positions(NamedTuple):
    """The indexes of the tokens of one prompt whose vectors the network reads."""

    focus: int
    """The anchor in a premise window, or the mask for an "-ing" form in a cloze prompt."""
    infinitive: int
    """The mask for an infinitive. Unused in a premise window."""
    object_first: int
    object_last: int


class Prompt(NamedTuple):
    """One span of the network's input."""

    token_ids: list[int]
    positions: Positions
    indicators: tuple[bool, ...]


class PromptBuilder:
    """Builds prompts for valid premises that have an object."""

    def __init__(self, tokenizer_path: Path) -> None:
        tokenizer = Tokenizer.from_file(str(tokenizer_path))
        tokenizer.encode_special_tokens = True  # a "<mask>" in a corpus is only text
        self._mask_id: int = tokenizer.get_vocab()["<mask>"]

        @lru_cache(_WORD_CACHE_SIZE)
        def encode_word(word: str) -> list[int]:
            return tokenizer.encode(word, add_special_tokens=False).ids  # type: ignore[no-any-return]

        self._encode_word = encode_word

    def build_window(self, premise: pb.Premise) -> Prompt:
        """Return the tokens near the anchor and the object, without those far from both."""
        # The space makes a sentence's first word look as it does anywhere else.
        text = f" {premise.text}"
        anchor, object_ = _get_span(premise.anchor, text), _get_span(premise.object, text)
        first, second = sorted((anchor, object_))
        token_ids = [START_ID, *self._encode_end(text[: first[0]], _PREMISE_TOKENS_BEFORE)]
        first_positions = self._append_word(token_ids, text[first[0] : first[1]])
        between = self._encode(text[first[1] : second[0]])
        del between[_PREMISE_TOKENS_AFTER:-_PREMISE_TOKENS_BEFORE]
        token_ids += between
        second_positions = self._append_word(token_ids, text[second[0] : second[1]])
        token_ids += [*self._encode_start(text[second[1] :], _PREMISE_TOKENS_AFTER), END_ID]
        if anchor == first:
            positions = Positions(first_positions[0], 0, *second_positions)
        else:
            positions = Positions(second_positions[0], 0, *first_positions)
        return Prompt(token_ids, positions, _get_indicators(premise))

    def build_cloze(self, premise: pb.Premise, *, with_context: bool) -> Prompt:
        """Return a prompt such as "She began _ a book. It took her a while to _ the book."."""
        flags, phrase = set(premise.flags), _format_object(premise)
        before, after = premise.text[: premise.anchor.end], premise.text[premise.anchor.end :]
        # No verb can follow these anchors, so the mask goes into an added sentence.
        has_mask_after_anchor = flags.isdisjoint((Flag.PASSIVE, Flag.CONJUNCT))
        if has_mask_after_anchor and not flags.isdisjoint((Flag.PARTICLE, Flag.PREPOSITIONAL)):
            after = _PARTICLE_OR_PREPOSITION_PATTERN.sub("", after)

        token_ids = [START_ID]
        if with_context:
            token_ids += self._encode_end(_join(premise.context_before), _CONTEXT_TOKENS_BEFORE)
        token_ids += self._encode_end(f" {before}", _SENTENCE_TOKENS_BEFORE)
        focus = len(token_ids)
        if has_mask_after_anchor:
            token_ids.append(self._mask_id)
        token_ids += self._encode_truncated(after, _SENTENCE_TOKENS_AFTER)
        if with_context:
            token_ids += self._encode_truncated(_join(premise.context_after), _CONTEXT_TOKENS_AFTER)
        if not has_mask_after_anchor:
            token_ids += self._encode(" They had finished")
            focus = len(token_ids)
            token_ids += [self._mask_id, *self._encode_start(f"{phrase}.", _MAX_PHRASE_TOKENS)]

        subject = self._encode_start(_format_subject(premise), _MAX_WORD_TOKENS)
        token_ids += [*self._encode(" It took"), *subject, *self._encode(" a while to")]
        infinitive = len(token_ids)
        modifiers, _, last_word = phrase.rpartition(" ")
        token_ids += [self._mask_id, *self._encode_start(modifiers, _MAX_PHRASE_TOKENS)]
        object_positions = self._append_word(token_ids, f" {last_word}")
        token_ids += [*self._encode("."), END_ID]
        positions = Positions(focus, infinitive, *object_positions)
        return Prompt(token_ids, positions, _get_indicators(premise))

    def build_sample_inputs(self) -> Arrays:
        """Return inputs for the calibration of int8, and for the health check."""
        prompts = []
        for index, text in enumerate(samples.SENTENCES):
            words = [
                pb.Word(text=match[0], start=match.start(), end=match.end())
                for match in re.finditer(r"\w+", text)
            ]
            context = samples.SENTENCES[index - 1 : index]
            premise = pb.Premise(
                text=text, anchor=words[1], object=words[-1], context_before=context
            )
            prompts += [self.build_window(premise), self.build_cloze(premise, with_context=True)]
        return build_inputs(prompts)

    def _append_word(self, token_ids: list[int], word: str) -> tuple[int, int]:
        """Append `word` to `token_ids`, and return the indexes of its first and last tokens."""
        first = len(token_ids)
        token_ids += self._encode_start(word, _MAX_WORD_TOKENS)
        return first, max(first, len(token_ids) - 1)

    def _encode(self, text: str) -> list[int]:
        return list(chain.from_iterable(map(self._encode_word, _WORD_PATTERN.findall(text))))

    def _encode_start(self, text: str, max_tokens: int) -> list[int]:
        return self._encode(text[: max_tokens * _CHARACTERS_PER_TOKEN])[:max_tokens]

    def _encode_end(self, text: str, max_tokens: int) -> list[int]:
        return self._encode(text[-max_tokens * _CHARACTERS_PER_TOKEN :])[-max_tokens:]

    def _encode_truncated(self, text: str, max_tokens: int) -> list[int]:
        """Encode the start of `text`, with a full stop in place of whatever is cut off."""
        token_ids = self._encode_start(text, max_tokens + 1)
        if len(token_ids) > max_tokens:
            token_ids[max_tokens:] = self._encode(".")
        return token_ids


def build_inputs(prompts: Sequence[Prompt]) -> Arrays:
    """Return the arguments of `Runtime.run` for at least one prompt."""
    token_ids, positions, indicators = zip(*prompts, strict=True)
    return (
        np.fromiter(map(len, token_ids), np.int64),
        np.fromiter(chain.from_iterable(token_ids), np.int64),
        np.array(positions, np.int64),
        np.array(indicators, np.bool_),
    )


def has_context(premise: pb.Premise) -> bool:
    """Return whether `premise` has any text before or after it."""
    return any(map(str.strip, chain(premise.context_before, premise.context_after)))


def _get_span(word: pb.Word, shifted_text: str) -> tuple[int, int]:
    """Return the offsets of `word` and its leading space, in the text with a space prepended."""
    start = word.start if shifted_text[word.start] == " " else word.start + 1
    return start, word.end + 1


def _get_indicators(premise: pb.Premise) -> tuple[bool, ...]:
    lemma, flags = get_anchor_lemma(premise), set(premise.flags)
    return (
        premise.task == pb.TASK_EXPLICIT,
        *map(lemma.__eq__, _ANCHOR_INDICATORS),
        *map(flags.__contains__, _FLAG_INDICATORS),
    )


def _join(sentences: Sequence[str]) -> str:
    return "".join(f" {sentence}" for sentence in sentences if sentence.strip())


def _format_object(premise: pb.Premise) -> str:
    """Return the object as a definite phrase with a leading space: " the new book"."""
    head, phrase = premise.object.text, premise.object_phrase
    if pronoun := _OBJECTIVE_PRONOUNS.get(head.lower()):
        return f" {pronoun}"
    # A fronted object's phrase could contain the anchor's clause, and with it the deleted verb.
    if not phrase or phrase.count(" ") >= _MAX_PHRASE_WORDS or premise.anchor.text in phrase:
        return f" the {head}"
    phrase = _INDEFINITE_ARTICLE_PATTERN.sub("the ", phrase)
    if " " in phrase and premise.text.startswith(premise.object_phrase):
        phrase = phrase[0].lower() + phrase[1:]
    return f" {phrase}"


def _format_subject(premise: pb.Premise) -> str:
    """Return the agent in the objective case with a leading space, or an empty string."""
    subject = premise.subject
    if Flag.PASSIVE in premise.flags or subject.lower() in _RELATIVE_PRONOUNS:
        return ""
    if pronoun := _OBJECTIVE_PRONOUNS.get(subject.lower()):
        return f" {pronoun}"
    if not subject[:1].isalpha():
        return ""
    return f" {subject}" if subject[0].isupper() else f" the {subject}"
