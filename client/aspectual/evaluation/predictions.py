"""A model's output for a candidate, and the files that store it."""

import math
import os
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import msgspec

from aspectual.errors import InputError
from aspectual.io.records import format_cell
from aspectual.io.tables import read_records
from aspectual.judgments.protocols import CONTRADICT, ENTAIL, NEUTRAL, NLI, normalize_label
from aspectual.schema.candidate import Candidate, Event, Use
from aspectual.text.morphology import parse_verb_lemmas

_SNLI_LABELS = {"entailment": ENTAIL, "contradiction": CONTRADICT}
_MIN_ENTAIL_PROBABILITY, _MIN_NEUTRAL_PROBABILITY = 0.5, 0.05
_LIST_FIELDS, _OBJECT_FIELDS = ("events", "event_set"), ("probabilities", "object_alone")
_EXAMPLE_LINE = '{"id": "...", "label": "entail"}'


class Prediction(msgspec.Struct, omit_defaults=True):
    """One line of a predictions file. See docs/evaluation.md."""

    id: str = ""
    events: list[str | Event] | None = None
    """Verbs in any inflection, the most probable first."""
    label: str | None = None
    probabilities: dict[str, float] | None = None
    use: Use | None = None
    object_alone: "Prediction | None" = None
    """The same model's output for the anchor and the object, without the sentence."""
    has_implicit_verb: bool | None = None
    hypothesis_score: float | None = None
    """Higher for a more probable hypothesis, among those that share a premise."""
    event_set: list[str] | None = None
    """The verbs that the model chose between. None if it could give any verb."""

    @property
    def is_empty(self) -> bool:
        """Whether it has no output for the candidate itself."""
        return msgspec.structs.replace(self, id="", object_alone=None) == Prediction()

    def list_lemmas(self) -> list[str]:
        """Return the distinct lemmas of `events`, in order."""
        lemmas: list[str] = []
        for event in self.events or ():
            lemmas += _parse_lemmas(event if isinstance(event, str) else event.verb)
        return list(dict.fromkeys(lemmas))

    def can_choose(self, lemmas: frozenset[str]) -> bool:
        """Return whether any of `lemmas` was among the model's options."""
        return self.event_set is None or not lemmas.isdisjoint(
            _parse_lemmas(",".join(self.event_set))
        )

    def get_label_distribution(self) -> dict[str, float]:
        """Return a probability for each NLI label, or {} if there is no label.

        Raises:
            InputError: A label is unknown, or the values cannot be normalised.
        """
        stated = self.probabilities or ({self.label: 1.0} if self.label else {})
        if not stated:
            return {}
        weights = {normalize_nli_label(label): weight for label, weight in stated.items()}
        total = sum(weights.values())
        are_valid = min(weights.values()) >= 0 and 0 < total < math.inf
        if not are_valid or not weights.keys() <= set(NLI.labels):
            raise InputError(
                f"{self.id} predicts {stated};"
                f" expected one of {', '.join(NLI.labels)}, or their probabilities"
            )
        return {label: weights.get(label, 0) / total for label in NLI.labels}

    def score_hypothesis(self, lemma: str) -> dict[str, float]:
        """Return the values that order the hypotheses of a premise, by field, the best first.

        `lemma` is this hypothesis's verb. Its value is -inf if `events` lacks it. Only values of
        the same field are comparable.
        """
        scores = {}
        if self.hypothesis_score is not None and not math.isnan(self.hypothesis_score):
            scores["hypothesis_score"] = self.hypothesis_score
        distribution = self.get_label_distribution()
        if self.probabilities:
            scores["probabilities"] = distribution[ENTAIL] - distribution[CONTRADICT]
        if lemmas := self.list_lemmas():
            scores["events"] = -lemmas.index(lemma) if lemma in lemmas else -math.inf
        if distribution:
            scores["label"] = distribution[ENTAIL] - distribution[CONTRADICT]
        return scores


type Predictions = Mapping[str, Prediction]
"""One model's predictions, by candidate id."""


@lru_cache(maxsize=1_000)
def normalize_nli_label(label: str) -> str:
    """Return this project's spelling of an NLI label: "ENTAILMENT" gives "entail"."""
    normalized = normalize_label(label)
    return _SNLI_LABELS.get(normalized, normalized)


def derive_nli_label(event_probability: float) -> str:
    """Return the NLI label for a hypothesis whose event has `event_probability`."""
    if event_probability >= _MIN_ENTAIL_PROBABILITY:
        return ENTAIL
    return NEUTRAL if event_probability >= _MIN_NEUTRAL_PROBABILITY else CONTRADICT


def read_predictions(path: str | os.PathLike[str]) -> dict[str, Prediction]:
    """Read predictions by candidate id, from JSON Lines or a table with the same columns.

    Raises:
        InputError: The file is empty, a row is invalid, or two rows for one id differ.
    """
    predictions: dict[str, Prediction] = {}
    for row_number, record in read_records(path):
        try:
            prediction = msgspec.convert(_normalize_record(record), Prediction, strict=False)
            prediction.get_label_distribution()
        except (msgspec.DecodeError, InputError) as error:
            raise InputError(
                f"{path}:{row_number} is not a prediction ({error}); expected JSON Lines such as"
                f" {_EXAMPLE_LINE}"
            ) from error
        if predictions.setdefault(prediction.id, prediction) != prediction:
            raise InputError(
                f"{path}:{row_number} is a second, different prediction for {prediction.id};"
                " keep one"
            )
    if not predictions:
        raise InputError(f"{path} has no predictions; expected JSON Lines such as {_EXAMPLE_LINE}")
    return predictions


def ranker_predictions(candidates: Iterable[Candidate]) -> dict[str, Prediction]:
    """Return the output of `rank` by candidate id, without any manual correction."""
    predictions = {}
    for candidate in candidates:
        is_use_corrected = "use" in candidate.corrected_fields
        use = candidate.model_use if is_use_corrected else candidate.use
        prediction = Prediction(candidate.id, use=use if candidate.is_ranked else None)
        if candidate.events and "events" not in candidate.corrected_fields:
            prediction.events = list(candidate.events)
            if verb := candidate.verb:
                probability = sum(
                    event.probability
                    for event in candidate.events
                    if verb.lemma.lower() in _parse_lemmas(event.verb)
                )
                prediction.label = derive_nli_label(probability)
        if prediction.use or prediction.events:
            predictions[candidate.id] = prediction
    return predictions


@lru_cache(maxsize=100_000)
def _parse_lemmas(text: str) -> list[str]:
    return sorted(parse_verb_lemmas(text))


def _normalize_record(record: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a table's row: drop blank cells, parse lists, and gather one column per label."""
    fields = {}
    for name, cell in record.items():
        value = cell.strip() if isinstance(cell, str) else cell
        if value is not None and value != "":
            fields["_".join(name.lower().split())] = value
    if "id" not in fields:
        raise InputError("it has no id")
    fields["id"] = format_cell(fields["id"])
    if isinstance(fields.get("use"), str):
        fields["use"] = normalize_label(fields["use"])
    if isinstance(fields.get("hypothesis_score"), str):
        fields["hypothesis_score"] = fields["hypothesis_score"].replace(",", ".")
    for name in (*_LIST_FIELDS, *_OBJECT_FIELDS):
        if isinstance(text := fields.get(name), str):
            is_comma_separated = name in _LIST_FIELDS and not text.startswith("[")
            fields[name] = text.split(",") if is_comma_separated else msgspec.json.decode(text)
    labels = [name for name in fields if normalize_nli_label(name) in NLI.labels]
    if probabilities := {label: format_cell(fields[label]).replace(",", ".") for label in labels}:
        fields.setdefault("probabilities", probabilities)
    return fields
