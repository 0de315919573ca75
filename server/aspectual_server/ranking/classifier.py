"""From the heads' logits to a premise's use, its probabilities and its object's class.

`python -m training.classifier.train` writes the weights. docs/ranking.md has the method.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aspectual.schema.candidate import Flag
from aspectual.schema.labels import MIN_COERCION, ObjectClass
from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server.models.spans import Floats, Ints
from aspectual_server.ranking.events import Probabilities, compute_typical_probability

WEIGHTS_PATH = Path(__file__).with_name("classifier.npz")
LABELS = ("coercion", "event", "other", "broken")
"""The labels that the heads predict. A broken premise has the use `other`, and is ill-formed."""
CLASSES = tuple(ObjectClass)
GROUPS = ("explicit", "nli", "pronoun")
"""The types of premise that are calibrated separately."""
MIN_PLAUSIBLE_COERCION = 0.1
"""The probability of coercion, from its window alone, at which a premise gets a cloze prompt."""

_EXPLICIT, _NLI, _PRONOUN = range(len(GROUPS))
_IS_TEMPORAL_CLASS = np.isin(CLASSES, (ObjectClass.EVENT, ObjectClass.TIME))
_MIN_TYPICAL_PROBABILITY = 1e-3
_PROBABILITY_DECIMALS = 6


class ClozeEvidence(NamedTuple):
    """The results of cloze prompts in context, for some rows of a batch."""

    rows: Ints
    logits: Floats
    event_distributions: Probabilities


class Classifier:
    """Logistic regressions over the heads' logits. Each row's result is independent of the rest."""

    def __init__(self, weights: Mapping[str, NDArray[Any]]) -> None:
        """Read the calibration and the anchors from `weights`, the arrays of `WEIGHTS_PATH`."""
        self.anchors = frozenset(weights["anchors"].tolist())
        """The anchor lemmas that occur in the training data."""
        self._window_weights = weights["window_calibration"]
        self._cloze_weights = weights["cloze_calibration"]

    def find_plausible_rows(self, groups: Ints, window_logits: Floats) -> Ints:
        """Return the rows whose window makes coercion plausible."""
        coercion = predict_probability(self._window_weights[groups], get_terms(window_logits))
        return np.flatnonzero(coercion >= MIN_PLAUSIBLE_COERCION)

    def build_scores(
        self, groups: Ints, window_logits: Floats, cloze: ClozeEvidence | None
    ) -> list[pb.Score]:
        """Return each row's score, without its events. `groups` are from `get_groups`."""
        logits = window_logits.astype(np.float64)
        coercion = predict_probability(self._window_weights[groups], get_terms(window_logits))
        if cloze:
            terms = get_terms(window_logits, cloze)
            coercion[cloze.rows] = predict_probability(
                self._cloze_weights[groups[cloze.rows]], terms
            )
            # A pronoun's window does not show its antecedent.
            is_pronoun = groups[cloze.rows, None] == _PRONOUN
            mean = (logits[cloze.rows] + cloze.logits) / 2
            logits[cloze.rows] = np.where(is_pronoun, cloze.logits, mean)

        coercion = coercion.round(_PROBABILITY_DECIMALS)
        # The probabilities of the other labels, given that the use is not coercion.
        odds = np.exp(logits[:, 1 : len(LABELS)])
        event, _, broken = (odds / odds.sum(axis=1, keepdims=True)).T
        uses = np.select(
            [coercion >= MIN_COERCION, event > 0.5], [pb.USE_COERCION, pb.USE_EVENT], pb.USE_OTHER
        )
        naturalness = (1 - (1 - coercion) * broken).round(_PROBABILITY_DECIMALS)
        # By definition, a coerced object is not itself an event or a time.
        is_impossible = (uses == pb.USE_COERCION)[:, None] & _IS_TEMPORAL_CLASS
        class_indexes = np.where(is_impossible, -np.inf, logits[:, len(LABELS) :]).argmax(axis=1)
        columns = uses, coercion, naturalness, class_indexes
        return [
            pb.Score(use=use, coercion=coercion, naturalness=natural, object_class=CLASSES[index])
            for use, coercion, natural, index in zip(*(c.tolist() for c in columns), strict=True)
        ]


def get_groups(premises: Sequence[pb.Premise]) -> Ints:
    """Return each premise's index in `GROUPS`."""

    def get_group(premise: pb.Premise) -> int:
        if premise.task != pb.TASK_EXPLICIT:
            return _NLI
        return _PRONOUN if Flag.PRONOUN_OBJECT in premise.flags else _EXPLICIT

    return np.fromiter(map(get_group, premises), np.int64)


def get_terms(window_logits: Floats, cloze: ClozeEvidence | None = None) -> NDArray[np.float64]:
    """Return the regression's inputs: for every row, or with `cloze` for each of its rows."""
    log_odds = _compute_coercion_log_odds(window_logits)
    terms = np.column_stack([np.ones_like(log_odds), log_odds])
    if cloze is None:
        return terms
    typical = compute_typical_probability(cloze.event_distributions) + _MIN_TYPICAL_PROBABILITY
    cloze_log_odds = _compute_coercion_log_odds(cloze.logits)
    return np.column_stack([terms[cloze.rows], cloze_log_odds, np.log(typical)])


def predict_probability(weights: NDArray[np.float64], terms: NDArray[np.float64]) -> Probabilities:
    """Apply a logistic regression with each row's own `weights`."""
    log_odds = (weights * terms).sum(axis=1)
    return (1 + np.tanh(log_odds / 2)) / 2  # type: ignore[no-any-return]


def _compute_coercion_log_odds(logits: Floats) -> NDArray[np.float64]:
    coercion, *others = logits[:, : len(LABELS)].astype(np.float64).T
    return coercion - np.logaddexp.reduce(others)  # type: ignore[no-any-return]
