"""Constructions as the messages that clients receive."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from aspectual.schema.candidate import Task, compute_candidate_id
from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server.parsing.constructions import Construction

if TYPE_CHECKING:
    from spacy.tokens import Token


def serialize_candidates(
    sentence: str, constructions: Iterable[Construction], lemmatize: Callable[[Token], str]
) -> bytes:
    """Return a `pb.Sentence` that holds only candidates, encoded."""
    message = pb.Sentence()
    for construction in constructions:
        anchor, verb, object_, flags = construction
        candidate = message.candidates.add(flags=flags)
        anchor_end = anchor.last.idx + len(anchor.last)
        _set_word(candidate.anchor, anchor.head, anchor.lemma)
        candidate.anchor.text, candidate.anchor.end = (
            sentence[anchor.head.idx : anchor_end],
            anchor_end,
        )
        if object_ is not None:
            _set_word(candidate.object, object_.head, lemmatize(object_.head))
        if (span := construction.find_object_phrase()) is not None:
            phrase = candidate.object_phrase
            phrase.start, phrase.end = span.start_char, span.end_char
            phrase.text = sentence[span.start_char : span.end_char]
        if (subject := construction.find_subject()) is not None:
            _set_word(candidate.subject, subject, lemmatize(subject))
        if verb is None:
            task, dependent, candidate.task = Task.EXPLICIT, candidate.object, pb.TASK_EXPLICIT
        else:
            task, dependent, candidate.task = Task.NLI, candidate.verb, pb.TASK_NLI
            _set_word(dependent, verb, lemmatize(verb).lower())
            candidate.premise = sentence[:anchor_end] + sentence[dependent.end :]
        candidate.id = compute_candidate_id(sentence, task, anchor.head.idx, dependent.start)
    return message.SerializeToString()


def _set_word(word: pb.Word, token: Token, lemma: str) -> None:
    """Fill a field in place, which is quicker than building a message and copying it in."""
    start, text = token.idx, token.text
    word.text, word.lemma, word.start, word.end = text, lemma, start, start + len(text)
