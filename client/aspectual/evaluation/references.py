"""Reference answers: deleted verbs, preferred verbs, raters' answers and manual corrections."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import partial
from types import MappingProxyType
from typing import NamedTuple

import pyarrow.compute as pc
from more_itertools import all_equal, map_reduce

from aspectual.candidates.corrections import UNKNOWN_LABEL
from aspectual.errors import InputError
from aspectual.evaluation import metrics
from aspectual.evaluation.metrics import Answers, Metric, Ranking
from aspectual.evaluation.predictions import Prediction, Predictions, normalize_nli_label
from aspectual.evaluation.prompts import format_context, get_premise, get_verb_lemma, is_stimulus
from aspectual.formatting import format_names
from aspectual.judgments.protocols import EMPTY_SET, EXPLICIT, NLI, NO_VERB, VERB
from aspectual.judgments.table import Judgments
from aspectual.schema.candidate import Candidate, Use
from aspectual.text.morphology import parse_verb_lemmas

_FIRST_EVENT_COUNT = 5

type AnswersById = Mapping[str, Answers]

_NO_ANSWERS: AnswersById = MappingProxyType({})
_NO_PREDICTION = Prediction()


class Target(Enum):
    """What a reference's answers are. It determines the baselines and the coverage."""

    EVENT = auto()
    PREFERENCE = auto()
    NLI_LABEL = auto()
    USE = auto()
    NONE = auto()
    """The metrics only describe a model."""


class Reference(NamedTuple):
    """One source of answers, and the metrics that compare predictions with it."""

    target: Target
    answers: AnswersById
    """Only these candidates are scored."""
    get_ranking: Callable[[Predictions, str], Ranking]
    """Returns a model's answer to the same question for a candidate id. It may be empty."""
    metrics: Sequence[Metric]


class RaterAnswers(NamedTuple):
    """The raters' answers by candidate id. A study fills only the fields of its task."""

    verbs: AnswersById = _NO_ANSWERS
    has_implicit_verb: AnswersById = _NO_ANSWERS
    uses: AnswersById = _NO_ANSWERS
    nli_labels: AnswersById = _NO_ANSWERS


def collect_rater_answers(judgments: Judgments) -> RaterAnswers:
    """Return the first-round answers that the overall agreement describes.

    Raises:
        InputError: The labels are neither NLI labels, nor uses, nor explicit completions.
    """
    overall = judgments.select_overall()
    labels = _group_answers(
        overall.select_kept(), "label", lambda text: [normalize_nli_label(text)]
    )
    if judgments.protocol is EXPLICIT:
        with_verbs = overall.filter(pc.not_equal(overall.table["verbs"], EMPTY_SET))
        verbs = _group_answers(with_verbs, "verbs", lambda text: text.split(", "))
        return RaterAnswers(verbs=verbs, has_implicit_verb=labels)
    if set(judgments.labels) <= set(Use):
        return RaterAnswers(uses=labels)
    distinct_labels = {label for answers in labels.values() for (label,) in answers}
    if unknown := distinct_labels - set(NLI.labels):
        raise InputError(
            f"the judgments have the label {format_names(sorted(unknown))};"
            f" expected {', '.join(NLI.labels)}, or else {', '.join(Use)}"
        )
    return RaterAnswers(nli_labels=labels)


def iter_verb_references(
    candidates: Sequence[Candidate],
    preferred_ids: Collection[str] | None,
    add_note: Callable[[str], None],
) -> Iterator[Reference]:
    """Yield the references for the verbs of hypotheses: pairwise accuracy, then recovery."""
    verbs = {pair.id: verb for pair in candidates if (verb := get_verb_lemma(pair))}
    pairs_by_premise = map_reduce(
        (pair for pair in candidates if pair.id in verbs),
        lambda pair: (get_premise(pair), format_context(pair)),
    )

    def select_answers(candidate_ids: Iterable[str]) -> AnswersById:
        return {pair_id: [frozenset({verbs[pair_id]})] for pair_id in candidate_ids}

    competitors: dict[str, dict[str, str]] = {}
    correct_ids: set[str] = set()
    for pairs in pairs_by_premise.values():
        competitors |= _find_competitors({pair.id: verbs[pair.id] for pair in pairs}, preferred_ids)
        correct_ids |= _find_correct_ids(pairs, preferred_ids)

    if preferred_ids is None:
        if any(
            is_stimulus(pair) for pair in candidates if pair.verb and pair.id not in correct_ids
        ):
            add_note(
                "Some stimuli share a premise but differ in the verb, so none of those verbs counts"
                " as correct. For pairwise accuracy, give a condition such as"
                ' `preferred="condition=typical"`.'
            )
    elif not competitors:
        add_note(
            "There is no pairwise accuracy: no preferred verb has a competitor in its premise."
        )

    rank_hypotheses = partial(_rank_hypotheses, competitors)
    yield Reference(
        Target.PREFERENCE, select_answers(competitors), rank_hypotheses, [metrics.PAIRWISE_ACCURACY]
    )
    yield _build_event_reference(select_answers(correct_ids), "deleted verb")


def iter_rater_references(answers: RaterAnswers) -> Iterator[Reference]:
    """Yield the references for raters' answers."""
    yield _build_event_reference(answers.verbs, "a rater's verb")
    verb_metrics = metrics.build_accuracy_metrics("coercion as an unsaid verb,")
    yield Reference(Target.USE, answers.has_implicit_verb, _rank_implicit_verb, verb_metrics)
    use_metrics = metrics.build_accuracy_metrics("accuracy of use")
    yield Reference(Target.USE, answers.uses, _rank_uses, use_metrics)
    nli_metrics = [*metrics.build_accuracy_metrics("NLI accuracy"), metrics.TOTAL_VARIATION]
    yield Reference(Target.NLI_LABEL, answers.nli_labels, _rank_nli_labels, nli_metrics)


def iter_correction_references(candidates: Sequence[Candidate]) -> Iterator[Reference]:
    """Yield the references for the manual labels that `candidates` hold.

    The random sample is scored separately, since the other corrections are mostly the ranker's
    errors. A generated pair is excluded, since it only repeats its origin's correction.
    """
    events, sampled_uses, chosen_uses = {}, {}, {}
    for candidate in candidates:
        if candidate.generated:
            continue
        if "events" in candidate.corrected_fields and candidate.events:
            events[candidate.id] = [parse_verb_lemmas(candidate.events[0].verb)]
        if candidate.checked_use and candidate.checked_use != UNKNOWN_LABEL:
            sampled_uses[candidate.id] = [frozenset({candidate.checked_use})]
        elif "use" in candidate.corrected_fields and candidate.use:
            chosen_uses[candidate.id] = [frozenset({candidate.use.value})]
    yield _build_event_reference(events, "your event")
    for sample, uses in (
        ("your random checks", sampled_uses),
        ("the lines you chose to correct", chosen_uses),
    ):
        yield Reference(Target.USE, uses, _rank_uses, metrics.build_use_metrics(sample))


def iter_share_references(
    candidates: Sequence[Candidate], answers: RaterAnswers
) -> Iterator[Reference]:
    """Yield the references that describe labels and uses. Generated pairs are counted apart."""
    attested_ids = [candidate.id for candidate in candidates if not candidate.generated]
    generated_ids = [candidate.id for candidate in candidates if candidate.generated]
    for name, candidate_ids, rater_answers, get_ranking, labels in (
        ("labelled", attested_ids, answers.nli_labels, _rank_nli_labels, NLI.labels),
        (
            "of generated pairs labelled",
            generated_ids,
            answers.nli_labels,
            _rank_nli_labels,
            NLI.labels,
        ),
        ("with the use", attested_ids, answers.uses, _rank_uses, list(Use)),
        ("answered", attested_ids, answers.has_implicit_verb, _rank_stated_verb, EXPLICIT.labels),
    ):
        selected = {item_id: rater_answers.get(item_id, ()) for item_id in candidate_ids}
        share_metrics = metrics.build_share_metrics(name, labels)
        yield Reference(Target.NONE, selected, get_ranking, share_metrics)


def build_first_event_reference(
    candidates: Sequence[Candidate], models: Iterable[Predictions]
) -> Reference:
    """Return the reference that describes the most frequent first events of attested premises."""
    answers: AnswersById = {item.id: () for item in candidates if not item.generated}
    counts: Counter[str] = Counter()
    for predictions in models:
        for candidate_id in answers:
            counts.update(list(_rank_events(predictions, candidate_id))[:1])
    lemmas = [lemma for lemma, _ in counts.most_common(_FIRST_EVENT_COUNT)]
    share_metrics = metrics.build_share_metrics("with the first event", lemmas)
    return Reference(Target.NONE, answers, _rank_events, share_metrics)


def _find_competitors(
    verbs: Mapping[str, str], preferred_ids: Collection[str] | None
) -> dict[str, dict[str, str]]:
    """Return, for each preferred id among one premise's `verbs`, the id of each verb to compare."""
    if not preferred_ids:
        return {}
    other_ids = {verb: pair_id for pair_id, verb in verbs.items() if pair_id not in preferred_ids}
    return {
        pair_id: other_ids | {verb: pair_id}
        for pair_id, verb in verbs.items()
        if pair_id in preferred_ids and other_ids.keys() - {verb}
    }


def _find_correct_ids(
    pairs: Sequence[Candidate], preferred_ids: Collection[str] | None
) -> set[str]:
    """Return the ids of those pairs of one premise whose verb is a reference answer.

    An attested verb is one, and a generated verb is not. A stimulus's verb is one if it is
    preferred or, without `preferred_ids`, if the premise has no other.
    """
    attested_ids = {pair.id for pair in pairs if not pair.generated and not is_stimulus(pair)}
    stimuli = list(filter(is_stimulus, pairs))
    if preferred_ids is not None:
        return attested_ids | {pair.id for pair in stimuli if pair.id in preferred_ids}
    is_unambiguous = all_equal(map(get_verb_lemma, stimuli))
    return attested_ids | {pair.id for pair in stimuli if is_unambiguous}


def _build_event_reference(answers: AnswersById, name: str) -> Reference:
    return Reference(Target.EVENT, answers, _rank_events, metrics.build_recovery_metrics(name))


def _group_answers(
    judgments: Judgments, column: str, parse: Callable[[str], Iterable[str]]
) -> AnswersById:
    answers = defaultdict(list)
    for item, text in zip(judgments.get_values("item"), judgments.get_values(column), strict=True):
        answers[item].append(frozenset(parse(text)))
    return dict(answers)


def _rank_events(predictions: Predictions, candidate_id: str) -> Ranking:
    return dict.fromkeys(predictions.get(candidate_id, _NO_PREDICTION).list_lemmas(), 0)


def _rank_nli_labels(predictions: Predictions, candidate_id: str) -> Ranking:
    distribution = predictions.get(candidate_id, _NO_PREDICTION).get_label_distribution()
    return dict(sorted(distribution.items(), key=lambda entry: -entry[1]))


def _rank_uses(predictions: Predictions, candidate_id: str) -> Ranking:
    use = predictions.get(candidate_id, _NO_PREDICTION).use
    return {use: 1} if use else {}


def _rank_stated_verb(predictions: Predictions, candidate_id: str) -> Ranking:
    has_verb = predictions.get(candidate_id, _NO_PREDICTION).has_implicit_verb
    return {} if has_verb is None else {VERB if has_verb else NO_VERB: 1}


def _rank_implicit_verb(predictions: Predictions, candidate_id: str) -> Ranking:
    """Return `has_implicit_verb` as a label, or else derive that label from `use`."""
    return _rank_stated_verb(predictions, candidate_id) or {
        VERB if use == Use.COERCION else NO_VERB: 1 for use in _rank_uses(predictions, candidate_id)
    }


def _rank_hypotheses(
    competitors: Mapping[str, Mapping[str, str]], predictions: Predictions, candidate_id: str
) -> Ranking:
    """Return each competing verb's score, from the best field that all their predictions have."""
    scores = {
        verb: predictions.get(pair_id, _NO_PREDICTION).score_hypothesis(verb)
        for verb, pair_id in competitors[candidate_id].items()
    }
    for field in next(iter(scores.values())):
        if all(field in verb_scores for verb_scores in scores.values()):
            return {verb: verb_scores[field] for verb, verb_scores in scores.items()}
    return {}
