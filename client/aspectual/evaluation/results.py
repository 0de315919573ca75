"""Metric results, each with its interval, baselines and breakdowns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from aspectual.evaluation import baselines
from aspectual.evaluation.grouping import Grouping, Groups
from aspectual.evaluation.intervals import (
    Indices,
    Mean,
    Scores,
    estimate_difference,
    estimate_mean,
)
from aspectual.evaluation.metrics import Answers, Metric, Ranking, has_scored_verb
from aspectual.evaluation.predictions import Predictions
from aspectual.evaluation.references import Reference, Target
from aspectual.formatting import format_count
from aspectual.schema.candidate import Candidate

FREQUENCY_BASELINE, OBJECT_BASELINE = "commonest answer", "object alone, by counts"
SAME_MODEL_BASELINE, RATER_BASELINE = "object alone, same model", "raters"


class MetricResult(Mean, frozen=True, kw_only=True, omit_defaults=True):
    """One model's mean score on the metric named `measure`."""

    measure: str
    model: str
    coverage: float | None = None
    """For a metric of events, the proportion of the items whose verbs the model could score."""
    baselines: dict[str, Mean] = {}  # noqa: RUF012
    differences: dict[str, Mean] = {}  # noqa: RUF012
    """This model minus each other model and baseline, paired by item."""
    by_verb: "dict[str, MetricResult]" = {}  # noqa: RUF012
    by_class: "dict[str, MetricResult]" = {}  # noqa: RUF012
    by: "dict[str, dict[str, MetricResult]]" = {}  # noqa: RUF012
    """The breakdowns that were requested, by field and value."""


class Evaluation(NamedTuple):
    """The results of `evaluate`."""

    figures: list[MetricResult]
    main_measures: list[str]
    """The names of the metrics whose breakdowns are printed by default."""
    notes: list[str]


class _ItemScores(NamedTuple):
    """One metric's scores for all items. All but `baselines` are by model."""

    metric: Metric
    models: dict[str, Scores]
    object_alone: dict[str, Scores]
    coverage: dict[str, Scores]
    baselines: dict[str, Scores]


def score_reference(
    reference: Reference,
    items: Sequence[Candidate],
    models: Mapping[str, Predictions],
    grouping: Grouping,
    add_note: Callable[[str], None],
) -> Iterator[MetricResult]:
    """Yield a result for each metric of `reference` and each model that answers its question.

    The models are scored on the items that all of them predict, so that they are comparable.
    """
    if not reference.answers:
        return
    for scores in _iter_item_scores(reference, items, models, add_note):
        for model in scores.models:
            result = _summarize_scores(scores, model, grouping.clusters, slice(None))
            assert result is not None
            result.by_verb.update(_summarize_groups(scores, model, grouping, grouping.by_anchor))
            result.by_class.update(_summarize_groups(scores, model, grouping, grouping.by_class))
            for field, groups in grouping.by_field.items():
                result.by[field] = _summarize_groups(scores, model, grouping, groups)
            yield result


def _iter_item_scores(
    reference: Reference,
    items: Sequence[Candidate],
    models: Mapping[str, Predictions],
    add_note: Callable[[str], None],
) -> Iterator[_ItemScores]:
    def list_rankings(predictions: Predictions) -> list[Ranking]:
        return [
            reference.get_ranking(predictions, item.id) if item.id in reference.answers else {}
            for item in items
        ]

    rankings = {name: list_rankings(predictions) for name, predictions in models.items()}
    rankings = {
        name: item_rankings for name, item_rankings in rankings.items() if any(item_rankings)
    }
    object_rankings = {name: list_rankings(_select_object_alone(models[name])) for name in rankings}
    rankings_by_item = list(zip(*rankings.values(), strict=True))
    shared = [index for index, item_rankings in enumerate(rankings_by_item) if all(item_rankings)]
    if excluded_count := sum(map(any, rankings_by_item)) - len(shared):
        add_note(
            f"“{reference.metrics[0].name}” and related metrics exclude"
            f" {format_count(excluded_count, 'item')} that only some models predict."
        )

    answers: list[Answers] = [()] * len(items)
    for index in shared:
        answers[index] = reference.answers[items[index].id]
    baseline_rankings = _build_baseline_rankings(reference.target, items, answers)
    coverage = {
        name: _compute_coverage(reference.target, models[name], items, rankings[name], answers)
        for name in rankings
        if reference.target in (Target.EVENT, Target.PREFERENCE)
    }

    for metric in reference.metrics:
        if not (indices := [index for index in shared if metric.applies_to(answers[index])]):
            continue
        baseline_scores = _score_rankings(metric, baseline_rankings, answers, indices)
        if rated := [index for index in indices if len(answers[index]) > 1]:
            baseline_scores[RATER_BASELINE] = np.full(len(items), np.nan)
            baseline_scores[RATER_BASELINE][rated] = [
                baselines.score_raters(metric, answers[index]) for index in rated
            ]
        yield _ItemScores(
            metric,
            _score_rankings(metric, rankings, answers, indices),
            _score_rankings(metric, object_rankings, answers, indices),
            coverage,
            baseline_scores,
        )


def _select_object_alone(predictions: Predictions) -> Predictions:
    return {
        candidate_id: prediction.object_alone
        for candidate_id, prediction in predictions.items()
        if prediction.object_alone
    }


def _compute_coverage(
    target: Target,
    predictions: Predictions,
    items: Sequence[Candidate],
    rankings: Sequence[Ranking],
    answers: Sequence[Answers],
) -> Scores:
    """Return, for each item with answers, 1 if the model could score its verbs and otherwise 0."""
    coverage = np.full(len(items), np.nan)
    for index, item_answers in enumerate(answers):
        if item_answers and target == Target.PREFERENCE:
            coverage[index] = has_scored_verb(rankings[index])
        elif item_answers:
            coverage[index] = any(map(predictions[items[index].id].can_choose, item_answers))
    return coverage


def _build_baseline_rankings(
    target: Target, items: Sequence[Candidate], answers: Sequence[Answers]
) -> dict[str, list[Ranking]]:
    if target in (Target.NONE, Target.PREFERENCE):
        return {}
    match_verb = target == Target.NLI_LABEL
    return {
        FREQUENCY_BASELINE: [baselines.rank_by_frequency(answers)] * len(items),
        OBJECT_BASELINE: baselines.rank_by_object(items, answers, match_verb=match_verb),
    }


def _score_rankings(
    metric: Metric,
    rankings: Mapping[str, Sequence[Ranking]],
    answers: Sequence[Answers],
    indices: Sequence[int],
) -> dict[str, Scores]:
    """Return the scores of each model or baseline in `rankings`, for the items at `indices`."""
    scores = {}
    for name, item_rankings in rankings.items():
        ranked = [index for index in indices if item_rankings[index]]
        scores[name] = np.full(len(answers), np.nan)
        scores[name][ranked] = [metric.score(item_rankings[i], answers[i]) for i in ranked]
    return scores


def _summarize_groups(
    scores: _ItemScores, model: str, grouping: Grouping, groups: Groups
) -> dict[str, MetricResult]:
    return {
        value: result
        for value, indices in groups.items()
        if (result := _summarize_scores(scores, model, grouping.clusters, indices))
    }


def _summarize_scores(
    scores: _ItemScores, model: str, all_clusters: Indices, indices: Indices | slice
) -> MetricResult | None:
    """Return a model's result on the items at `indices`, or None if it has no score there."""
    model_scores, clusters = scores.models[model][indices], all_clusters[indices]
    if not (mean := estimate_mean(model_scores, clusters)):
        return None
    coverage = scores.coverage.get(model)
    result = MetricResult(
        mean.value,
        mean.low,
        mean.high,
        items=mean.items,
        measure=scores.metric.name,
        model=model,
        coverage=None if coverage is None else float(np.nanmean(coverage[indices])),
    )

    baseline_scores = {SAME_MODEL_BASELINE: scores.object_alone[model], **scores.baselines}
    for name, other_scores in baseline_scores.items():
        if baseline := estimate_mean(other_scores[indices], clusters):
            result.baselines[name] = baseline
    for name, other_scores in (scores.models | baseline_scores).items():
        is_biased = name == RATER_BASELINE and not scores.metric.is_comparable_to_raters
        if name == model or is_biased:
            continue
        if difference := estimate_difference(model_scores, other_scores[indices], clusters):
            result.differences[name] = difference
    return result
