"""Metrics: each scores one ranked prediction against an item's reference answers."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from statistics import fmean
from typing import NamedTuple

from aspectual.schema.candidate import Use

TOP_KS = (1, 3, 5, 10)
SHARE_PREFIX = "share "
"""The name of each metric that only describes a model starts with this."""

type Ranking = dict[str, float]
"""Verbs or labels, the most probable first. A label's value is its probability."""
type Answers = Sequence[frozenset[str]]
"""An item's reference answers: for each person, a set of verbs or a set of one label."""


class Metric(NamedTuple):
    """A score from 0 to 1 for each item. Names are the `measure` values of the JSON output."""

    name: str
    score: Callable[[Ranking, Answers], float]
    applies_to: Callable[[Answers], bool] = bool
    """Whether an item with these answers is scored. By default, one with any answer is."""
    is_main: bool = False
    """Whether its breakdowns are printed by default."""
    is_comparable_to_raters: bool = False
    """Whether it is unbiased by a rater's being scored against one answer fewer than a model."""


def build_recovery_metrics(target: str) -> list[Metric]:
    """Return the metrics for whether `target`, such as "deleted verb", is in the top k events."""
    return [
        Metric(f"{target} in the top {k}", partial(_is_in_top, k), is_main=k == 1) for k in TOP_KS
    ]


def build_accuracy_metrics(name: str) -> list[Metric]:
    """Return the metrics for agreement with raters. `name` is a prefix such as "NLI accuracy"."""
    return [
        Metric(f"{name} against the majority", _score_majority, _has_majority, is_main=True),
        Metric(f"{name} against all the labels", _score_agreement, is_comparable_to_raters=True),
    ]


def build_use_metrics(sample: str) -> list[Metric]:
    """Return accuracy of `use` in `sample`, and the recall and false positive rate of coercion."""
    predicts_coercion = partial(_is_top_label, Use.COERCION)
    return [
        Metric(f"use is right, in {sample}", _score_agreement, is_main=True),
        Metric(f"coercion is found, in {sample}", predicts_coercion, _is_coercion),
        Metric(f"other uses are taken for coercion, in {sample}", predicts_coercion, _is_other_use),
    ]


def build_share_metrics(name: str, labels: Sequence[str]) -> list[Metric]:
    """Return the metrics for how often each of `labels` ranks first. They need no answers."""
    return [
        Metric(
            f"{SHARE_PREFIX}{name} {label}",
            partial(_is_top_label, label),
            applies_to=lambda _: True,
            is_comparable_to_raters=True,
        )
        for label in labels
    ]


def has_scored_verb(ranking: Ranking) -> bool:
    """Return whether a ranking for `PAIRWISE_ACCURACY` has a verb that the model scored."""
    return max(ranking.values()) > -math.inf


def _get_top_label(ranking: Ranking) -> str:
    return next(iter(ranking))


def _is_top_label(label: str, ranking: Ranking, _: Answers) -> float:
    return _get_top_label(ranking) == label


def _is_in_top(k: int, ranking: Ranking, answers: Answers) -> float:
    return any(not answer.isdisjoint(islice(ranking, k)) for answer in answers)


def _find_modes(answers: Answers) -> list[frozenset[str]]:
    counts = Counter(answers)
    max_count = max(counts.values(), default=0)
    return [answer for answer, count in counts.items() if count == max_count]


def _has_majority(answers: Answers) -> bool:
    return len(_find_modes(answers)) == 1


def _score_majority(ranking: Ranking, answers: Answers) -> float:
    # Tied items are excluded, but the answers of a rater's peers may still tie. That tie is split.
    return _score_agreement(ranking, _find_modes(answers))


def _score_agreement(ranking: Ranking, answers: Answers) -> float:
    return _compute_proportion(_get_top_label(ranking), answers)


def _compute_proportion(label: str, answers: Answers) -> float:
    return sum(label in answer for answer in answers) / len(answers)


def _compute_total_variation(ranking: Ranking, answers: Answers) -> float:
    overlap = sum(
        min(probability, _compute_proportion(label, answers))
        for label, probability in ranking.items()
    )
    return max(0, 1 - overlap)


def _score_pairs(ranking: Ranking, answers: Answers) -> float:
    """Return the proportion of verbs that score below the preferred one. A tie counts half."""
    ((preferred,),) = answers
    return fmean(
        0.5 if score == ranking[preferred] else score < ranking[preferred]
        for verb, score in ranking.items()
        if verb != preferred
    )


def _is_coercion(answers: Answers) -> bool:
    return bool(answers) and Use.COERCION in answers[0]


def _is_other_use(answers: Answers) -> bool:
    return bool(answers) and Use.COERCION not in answers[0]


TOTAL_VARIATION = Metric("total variation from the label distribution", _compute_total_variation)
PAIRWISE_ACCURACY = Metric("pairwise accuracy", _score_pairs, is_main=True)
"""Its ranking holds a score for the preferred verb and for each competing verb."""
