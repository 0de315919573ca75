"""Baselines that need no model, and the raters' own scores."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from aspectual.evaluation.metrics import TOP_KS, Answers, Metric, Ranking
from aspectual.evaluation.prompts import get_premise
from aspectual.schema.candidate import Candidate

_MAX_RANKING_LENGTH = max(TOP_KS)


def rank_by_frequency(answers: Iterable[Answers]) -> Ranking:
    """Return the answers of all items, by descending frequency."""
    return _build_ranking(_count_answers(answers))


def rank_by_object(
    candidates: Sequence[Candidate], answers: Sequence[Answers], *, match_verb: bool
) -> list[Ranking]:
    """Return, for each candidate, the answers to other premises with the same object.

    The most frequent answers overall complete each ranking. `match_verb` is for NLI labels, where
    the hypothesis's verb is part of the question and must be the same too.
    """
    groups: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, candidate in enumerate(candidates):
        if candidate.object and answers[index]:
            verb = candidate.verb.lemma if match_verb and candidate.verb else ""
            groups[candidate.object.lemma.lower(), verb][get_premise(candidate)].append(index)

    overall_ranking = rank_by_frequency(answers)
    rankings = [overall_ranking] * len(candidates)
    for indices_by_premise in groups.values():
        premise_counts = [
            _count_answers(answers[index] for index in indices)
            for indices in indices_by_premise.values()
        ]
        group_counts: Counter[str] = Counter()
        for counts in premise_counts:
            group_counts.update(counts)
        for indices, counts in zip(indices_by_premise.values(), premise_counts, strict=True):
            group_counts.subtract(counts)  # leave this premise out
            if ranking := _build_ranking(group_counts):
                ranking |= {answer: 0 for answer in overall_ranking if answer not in ranking}
                for index in indices:
                    rankings[index] = ranking
            group_counts.update(counts)
    return rankings


def score_raters(metric: Metric, answers: Answers) -> float:
    """Return the mean score of each of an item's two or more raters against the others."""
    scores = []
    for index, answer in enumerate(answers):
        other_answers = [*answers[:index], *answers[index + 1 :]]
        scores.append(metric.score(_build_ranking(Counter(sorted(answer))), other_answers))
    return fmean(scores)


def _count_answers(answers: Iterable[Answers]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for item_answers in answers:
        for answer in item_answers:
            counts.update(sorted(answer))  # sorted, so that ties break alike in every run
    return counts


def _build_ranking(counts: Counter[str]) -> Ranking:
    total = counts.total()
    most_common = counts.most_common(_MAX_RANKING_LENGTH)
    return {answer: count / total for answer, count in most_common if count}
