"""Whether the parse from an early exit can be trusted to match the full encoder's.

An anchor's constructions come down to binary labels on each word: it is the verb, it is the
object, it has a flag. An exit is trained to predict each label directly, without the parser. A
parse's uncertainty is the predicted probability that its least likely label is wrong.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from aspectual.schema.candidate import EXTENDED_FLAGS, Flag
from aspectual_server.models.spans import Floats
from aspectual_server.parsing.constructions import Construction

EXIT_WEIGHTS = Path(__file__).with_name("exits.npz")
"""The exits and their confidence head, in the format that `training.early_exit.train` writes."""
UNCERTAINTY_THRESHOLDS = (0.003, 0.01)
"""The highest uncertainty with which a sentence stops at each exit."""

LABELS = ("verb", "verb's object", "object", "subject", "phrase start", "phrase end", *Flag)
PAIR_WIDTH = 48
"""The size of a word's vector as an anchor, and of its vector as any other word."""
MAX_ANCHOR_DISTANCE = 16
"""Words that are further from the anchor count as equally far."""

_COLUMNS = {label: column for column, label in enumerate(LABELS)}
# A wrong subject or edge of a phrase affects only one field. The extended constructions are
# rare, so the exits know them least well.
_SPECIAL_WEIGHTS: dict[str, float] = {
    **dict.fromkeys(("subject", "phrase start", "phrase end"), 0.01),
    **dict.fromkeys(map(str, EXTENDED_FLAGS), 4.0),
}
_WEIGHTS = np.array([_SPECIAL_WEIGHTS.get(label, 1) for label in LABELS], np.float32)


def list_label_indexes(constructions: Iterable[Construction]) -> list[int]:
    """Return the labels that hold for one anchor, as indexes into a flat (words, labels) array."""
    indexes = []
    for construction in constructions:
        _, verb, object_, flags = construction
        words = {}
        if object_ is not None and (phrase := construction.find_object_phrase()) is not None:
            words["object" if verb is None else "verb's object"] = object_.head.i
            words["phrase start"], words["phrase end"] = phrase.start, phrase.end - 1
        if verb is not None:
            words["verb"] = verb.i
        if (subject := construction.find_subject()) is not None:
            words["subject"] = subject.i
        words |= dict.fromkeys(flags, words["object" if verb is None else "verb"])
        indexes += [word * len(LABELS) + _COLUMNS[label] for label, word in words.items()]
    return indexes


def compute_uncertainty(probabilities: Floats, constructions: Iterable[Construction]) -> float:
    """Return the uncertainty of an anchor's `constructions`, given its (words, labels)."""
    errors = probabilities.copy()
    indexes = list_label_indexes(constructions)
    errors.flat[indexes] = 1 - probabilities.flat[indexes]
    return float((errors * _WEIGHTS).max())


def compute_min_uncertainty(probabilities: Floats) -> float:
    """Return the uncertainty of the likeliest labels, which no parse can be under."""
    return float((np.minimum(probabilities, 1 - probabilities) * _WEIGHTS).max())


class ConfidenceHead:
    """The trained layer that turns an exit's vectors for two words into label probabilities."""

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self._distance_vectors = weights["confidence.distances.weight"]
        self._weight = np.ascontiguousarray(weights["confidence.labels.weight"].T)
        self._bias = weights["confidence.labels.bias"]

    def predict_labels(self, vectors: Floats, anchor: int) -> Floats:
        """Return (words, labels) for the word `anchor`, from (words, 2 * PAIR_WIDTH) `vectors`."""
        distances = np.arange(-anchor, len(vectors) - anchor) + MAX_ANCHOR_DISTANCE
        pairs = self._distance_vectors.take(distances, axis=0, mode="clip")
        pairs += vectors[anchor, :PAIR_WIDTH] + vectors[:, PAIR_WIDTH:]
        logits = np.maximum(pairs, 0) @ self._weight + self._bias
        probabilities: Floats = (1 + np.tanh(logits / 2)) / 2  # the logistic, with no overflow
        return probabilities
