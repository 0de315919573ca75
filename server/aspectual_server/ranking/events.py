"""The verbs that can be covert events, and the selection of events from their distribution."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from aspectual.text.morphology import inflect_gerund
from aspectual.v1 import aspectual_pb2 as pb

Probabilities = NDArray[np.float64]

LEMMAS_PATH = Path(__file__).with_name("event_lemmas.txt")
LEMMAS = tuple(
    lemma
    for line in LEMMAS_PATH.read_text("utf-8").splitlines()
    for lemma in line.partition("#")[0].split()
)
"""The lemmas that an event distribution ranges over, in the order of its columns."""

_EVENT_COUNT = 10
# The ranks in context, from 0, that are sent as alternatives: the next few and some of the tail.
_ALTERNATIVE_RANKS = [*range(_EVENT_COUNT, 16), 40, 70, 100, 130]
_PROBABILITY_DECIMALS = 4
# A covert event nearly always creates its object or consumes it.
_TYPICAL_LEMMAS = (
    *("read", "write", "type", "compose", "recite", "tell", "say", "watch", "sing", "hum", "play"),
    *("eat", "drink", "sip", "smoke", "cook", "prepare"),
    *("build", "construct", "paint", "draw", "knit", "sew"),
)
_IS_TYPICAL = np.isin(LEMMAS, _TYPICAL_LEMMAS)


def compute_probabilities(logits: NDArray[np.floating]) -> Probabilities:
    """Return the softmax of each row of `logits`. A row's result depends on that row alone."""
    odds = np.exp(logits.astype(np.float64) - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


def compute_typical_probability(distributions: Probabilities) -> Probabilities:
    """Return the probability that the event creates or consumes its object, for each row."""
    return (distributions * _IS_TYPICAL).sum(axis=1)  # type: ignore[no-any-return]


class EventWriter:
    """Fills the event fields of scores."""

    def __init__(self) -> None:
        self._gerunds = [inflect_gerund(lemma) for lemma in LEMMAS]

    def write_events(
        self,
        scores: Sequence[pb.Score],
        *,
        in_context: Probabilities,
        without_context: Probabilities,
        has_context: Sequence[bool],
    ) -> None:
        """Set `events`, `alternatives`, `ambiguity` and `context_shift` in each of `scores`.

        Both distributions are (scores, lemmas). They are equal where `has_context` is false.
        """
        order = np.argsort(-in_context, axis=1, kind="stable")
        is_sent = np.zeros(order.shape, np.bool_)
        top_without_context = np.argsort(-without_context, axis=1, kind="stable")[:, :_EVENT_COUNT]
        np.put_along_axis(is_sent, top_without_context, values=True, axis=1)
        # From here on, columns are ranks in context.
        is_sent = np.take_along_axis(is_sent, order, axis=1)
        is_sent[:, :_EVENT_COUNT] = is_sent[:, _ALTERNATIVE_RANKS] = True
        rows, ranks = is_sent.nonzero()
        lemma_indexes = order[rows, ranks]
        probabilities = np.stack([in_context, without_context])[:, rows, lemma_indexes]
        columns = rows, ranks, lemma_indexes, *probabilities.round(_PROBABILITY_DECIMALS)

        fields = [(score.events, score.alternatives) for score in scores]
        for row, rank, lemma_index, probability, probability_without_context in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            fields[row][rank >= _EVENT_COUNT].add(
                verb=self._gerunds[lemma_index],
                lemma=LEMMAS[lemma_index],
                probability=probability,
                probability_without_context=probability_without_context,
            )

        top = np.take_along_axis(in_context, order[:, :_EVENT_COUNT], axis=1)
        shifts = np.abs(in_context - without_context).sum(axis=1) / 2
        summaries = np.stack([_compute_normalized_entropy(top), shifts], axis=1)
        for score, (ambiguity, shift), is_shift_defined in zip(
            scores, summaries.round(_PROBABILITY_DECIMALS).tolist(), has_context, strict=True
        ):
            score.ambiguity = ambiguity
            if is_shift_defined:
                score.context_shift = shift


def _compute_normalized_entropy(weights: Probabilities) -> Probabilities:
    distributions = weights / weights.sum(axis=1, keepdims=True)
    logarithms = np.log(distributions.clip(min=np.finfo(np.float64).tiny))
    return -(distributions * logarithms).sum(axis=1) / np.log(weights.shape[1])  # type: ignore[no-any-return]
