"""Metrics of the agreement between scores and labels."""

from collections.abc import Sequence

import numpy as np
from more_itertools import map_reduce
from numpy.typing import NDArray
from scipy import stats

from aspectual.schema.candidate import EXTENDED_FLAGS, Flag
from aspectual.schema.labels import MIN_NATURALNESS
from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server.verbs import DEFAULT_LEMMAS
from training.classifier.examples import CONTEXTS_SOURCE, Example

ScoredExamples = Sequence[tuple[Example, pb.Score]]

_RESAMPLE_COUNT = 2000
_USES = {"coercion": pb.USE_COERCION, "event": pb.USE_EVENT}
_CALIBRATION_BIN_EDGES = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95)


def print_metrics(scored: ScoredExamples) -> None:
    """Print the metrics of `use` and the other fields, the calibration, and those of the events."""
    labelled = [(example, score) for example, score in scored if example.label]
    _print_use_metrics(labelled)
    _print_calibration(labelled)
    _print_event_metrics([(example, score) for example, score in scored if example.events])


def compute_auc(scores: NDArray[np.float64], is_positive: NDArray[np.bool_]) -> float:
    """Return the probability that a positive example scores above a negative one."""
    positive, negative = scores[is_positive], scores[~is_positive]
    return stats.mannwhitneyu(positive, negative).statistic / len(positive) / len(negative)


def _print_use_metrics(scored: ScoredExamples) -> None:
    by_type = map_reduce(scored, lambda pair: _get_candidate_type(pair[0].premise))
    for candidate_type, group in sorted(by_type.items()):
        print(f"{candidate_type}: {_format_f1(group)}")
        by_anchor = map_reduce(group, lambda pair: pair[0].premise.anchor.lemma)
        subsets = {
            "default anchors": [p for lemma in DEFAULT_LEMMAS for p in by_anchor.get(lemma, [])],
            "pronouns": [pair for pair in group if Flag.PRONOUN_OBJECT in pair[0].premise.flags],
            **dict(sorted(by_anchor.items())),
        }
        for name, subset in subsets.items():
            print(f"  {name}: {_format_f1(subset)}")
        print(f"  {_format_accuracies(group)}")


def _print_calibration(scored: ScoredExamples) -> None:
    bins = map_reduce(scored, lambda pair: np.digitize(pair[1].coercion, _CALIBRATION_BIN_EDGES))
    for _, members in sorted(bins.items()):
        predicted = np.mean([score.coercion for _, score in members])
        observed = np.mean([example.label == "coercion" for example, _ in members])
        print(f"{len(members)} with a mean `coercion` of {predicted:.2f}: {observed:.2f} observed")
    overall = np.mean([bool(score.events) for _, score in scored])
    recall = np.mean([bool(s.events) for example, s in scored if example.label == "coercion"])
    print(f"events for {overall:.1%} of all candidates, and for {recall:.1%} of coercion")


def _print_event_metrics(scored: ScoredExamples) -> None:
    """Print how often the first event is acceptable. A premise without events counts as wrong."""
    written = [pair for pair in scored if pair[0].source == CONTEXTS_SOURCE]
    attested = [pair for pair in scored if pair[0].source != CONTEXTS_SOURCE]
    subsets = {
        "written contexts": written,
        "attested coercion": attested,
        "  default anchors": [p for p in attested if p[0].premise.anchor.lemma in DEFAULT_LEMMAS],
        "  pronouns": [p for p in attested if Flag.PRONOUN_OBJECT in p[0].premise.flags],
        "  passives": [p for p in attested if Flag.PASSIVE in p[0].premise.flags],
    }
    for name, subset in subsets.items():
        count = sum(bool(s.events) and s.events[0].lemma in e.events for e, s in subset)
        low, high = stats.binomtest(count, len(subset)).proportion_ci(method="wilson")
        missing_count = sum(not score.events for _, score in subset)
        print(
            f"{name}: first event acceptable for {count} of {len(subset)},"
            f" {count / len(subset):.1%} [{low:.0%}, {high:.0%}]; {missing_count} have no events"
        )


def _get_candidate_type(premise: pb.Premise) -> str:
    if not EXTENDED_FLAGS.isdisjoint(premise.flags):
        return "extended constructions"
    return "explicit" if premise.task == pb.TASK_EXPLICIT else "nli"


def _format_f1(scored: ScoredExamples) -> str:
    """Format the F1 for coercion, with a 95% bootstrap interval over candidates."""
    is_coercion = np.array([example.label == "coercion" for example, _ in scored])
    is_predicted = np.array([score.use == pb.USE_COERCION for _, score in scored])
    counts = f"{len(scored)} labelled, {is_coercion.sum()} coercion, {is_predicted.sum()} predicted"
    if not is_coercion.any():
        return counts

    def compute_f1(rows: NDArray[np.int64]) -> NDArray[np.float64]:
        expected, predicted = is_coercion[rows], is_predicted[rows]
        total = np.maximum(1, expected.sum(-1) + predicted.sum(-1))
        return 2 * (expected & predicted).sum(-1) / total

    resamples = np.random.default_rng(0).integers(len(scored), size=(_RESAMPLE_COUNT, len(scored)))
    low, high = np.quantile(compute_f1(resamples), [0.025, 0.975])
    correct_count, f1 = (is_coercion & is_predicted).sum(), compute_f1(np.arange(len(scored)))
    return f"{counts}, {correct_count} correct; F1 {f1:.3f} [{low:.2f}, {high:.2f}]"


def _format_accuracies(scored: ScoredExamples) -> str:
    uses = [score.use == _USES.get(example.label, pb.USE_OTHER) for example, score in scored]
    classes = [s.object_class == e.object_class for e, s in scored if e.object_class]
    naturalness = np.array([score.naturalness for _, score in scored])
    is_well_formed = np.array([example.label != "broken" for example, _ in scored])
    accuracy = np.mean((naturalness >= MIN_NATURALNESS) == is_well_formed)
    return (
        f"accuracy: use {np.mean(uses):.3f}, class {np.mean(classes):.3f},"
        f" well-formed {accuracy:.3f} (AUC {compute_auc(naturalness, is_well_formed):.3f})"
    )
