"""The complete analysis of one table of judgments."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import msgspec
import numpy as np
import pyarrow.compute as pc
from msgspec import Struct

from aspectual.agreement import diagnostics, rounds
from aspectual.agreement.bootstrap import Bootstrap
from aspectual.agreement.coefficients import (
    ALPHA,
    KAPPA,
    Agreement,
    Coefficients,
    estimate_agreement,
    estimate_masi_alpha,
)
from aspectual.agreement.comparisons import Difference, compare_conditions
from aspectual.agreement.counts import LabelCounts, count_distinct
from aspectual.agreement.diagnostics import Confusion, LabelAgreement, RaterPair, RaterProfile
from aspectual.agreement.items import ItemLabels, find_disputed_items
from aspectual.agreement.rounds import Dependent, SelfAgreement
from aspectual.agreement.scales import Metric, order_labels, resemble_ratings
from aspectual.errors import InputError
from aspectual.formatting import format_count, format_names
from aspectual.judgments import arrays
from aspectual.judgments.protocols import EMPTY_SET, EXPLICIT, PLAIN, Scale
from aspectual.judgments.table import UNKNOWN_RATER, Judgments, ReadAs, Round
from aspectual.options import convert_parameter
from aspectual.reporting.estimate import CONFIDENCE, Estimate

FORMAT_VERSION = 1
MAX_RESAMPLES = 100_000
Seed = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]

_NO_CONDITION = "all"
_MAX_DISPUTED_ITEMS = 100
_MIN_ITEMS_FOR_PRECISION = 30
_MIN_ITEMS_FOR_RARE_LABELS = 10


class DependentAgreement(Struct, frozen=True):
    """The agreement of judgments that were not independent, which does not measure reliability."""

    title: str
    explanation: str
    agreement: Agreement


class Collected(Struct, frozen=True):
    """The first answers of all conditions, before any item was discarded."""

    items: int
    judgments: int
    people: int
    clusters: int
    """The sets of items that are resampled together. It equals `items` if none has versions."""


class Conditions(Struct, frozen=True):
    """What divides the judgments. Each condition's results are in `breakdowns[column]`."""

    column: str
    headline: str | None
    """The condition that the overall result describes, or None if it pools them."""
    discarded_items: dict[str, int]


class Analysis(Agreement, frozen=True, kw_only=True):
    """The overall coefficients, without discarded items, and all other results.

    The field names are the keys of `aspectual agree --json`.
    """

    version: int = FORMAT_VERSION
    title: str
    task: str
    scale: Scale
    read_as: ReadAs | None
    confidence: float = CONFIDENCE
    seed: int
    resamples: int
    counts: dict[str, int]
    notes: list[str]
    procedure: list[str]
    collected: Collected
    conditions: Conditions | None
    raters_per_item: tuple[int, int]
    raters_are_columns: bool
    unknown_raters: bool
    discarded_items: int
    with_discards: Agreement | None
    questions: dict[str, Agreement]
    verbs_masi_alpha: dict[str, Estimate]
    labels: list[LabelAgreement]
    confusions: list[Confusion]
    breakdowns: dict[str, dict[str, Agreement]]
    differences: list[Difference]
    self_agreement: dict[str, SelfAgreement]
    """By condition, if raters answered items twice."""
    raters: list[RaterProfile]
    rater_pairs: list[RaterPair]
    disputed_items: int
    most_disputed: list[ItemLabels]
    not_independent: list[DependentAgreement]
    awaiting_deliberation: int

    @property
    def primary_coefficient(self) -> str:
        """The coefficient that reports lead with: kappa for categories, and alpha for ratings."""
        return KAPPA if self.scale == "nominal" else ALPHA


@dataclass(frozen=True)
class _Estimator:
    """The metric and the bootstrap that all results of one analysis share."""

    metric: Metric
    bootstrap: Bootstrap

    def build_coefficients(self, judgments: Judgments) -> Coefficients:
        return Coefficients(LabelCounts.from_judgments(judgments), self.metric)

    def estimate(self, judgments: Judgments) -> Agreement:
        return estimate_agreement(self.build_coefficients(judgments), self.bootstrap)


def analyse(
    judgments: Judgments,
    *,
    by: Sequence[str] = (),
    baseline: str | None = None,
    scale: Scale | None = None,
    order: Sequence[str] = (),
    seed: int = Bootstrap.seed,
    resamples: int = Bootstrap.resamples,
    title: str | None = None,
    counts: Mapping[str, int] | None = None,
    notes: Sequence[str] = (),
    dependent: Sequence[Dependent] = (),
) -> Analysis:
    """Measure agreement, overall and within groups.

    Args:
        judgments: The answers.
        by: Columns to break agreement down by.
        baseline: The condition to compare the others with; by default "control", or the first.
        scale: The labels' level of measurement. Numbers need it, unless the protocol has one.
        order: Labels that are words on a scale, from lowest to highest.
        seed: The seed of the bootstrap.
        resamples: The number of bootstrap resamples. With 0, no intervals are computed.
        title: The report's title.
        counts: Numbers for the report, such as the candidates at each stage of sampling.
        notes: Remarks for the report.
        dependent: Judgments that are analysed separately, and enter no other result.

    Raises:
        AmbiguousError: The labels are numbers, and there is no `scale`.
        InputError: A column or condition does not exist, or a label is not on the scale.
    """
    by = convert_parameter("by", by, tuple[str, ...])
    scale = convert_parameter("scale", scale, Scale | None) or judgments.protocol.scale
    resample_count = Annotated[int, msgspec.Meta(ge=0, le=MAX_RESAMPLES)]
    bootstrap = Bootstrap(
        convert_parameter("seed", seed, Seed),
        convert_parameter("resamples", resamples, resample_count),
    )
    labels, metric = order_labels(judgments.labels, scale, order)
    judgments, origin = replace(judgments, labels=labels), judgments.origin
    estimator, distances = _Estimator(metric, bootstrap), metric.compute_kappa_distances()

    first_round, overall = judgments.select_first_round(), judgments.select_overall()
    with_discards, questions = None, {}
    if "ungrammatical" in judgments.protocol.parts:
        with_discards = estimator.estimate(overall.select_labelled())
        nominal = _Estimator(Metric(), bootstrap)
        questions = {
            part: nominal.estimate(overall.relabel(part)) for part in overall.protocol.parts
        }

    kept = overall.select_kept()
    breakdowns, differences = _analyse_groups(first_round, kept, by, baseline, estimator)
    coefficients = estimator.build_coefficients(kept)
    label_counts, sizes = coefficients.counts, coefficients.counts.unit_size
    disputed_count, disputed = find_disputed_items(
        kept, label_counts, distances, _MAX_DISPUTED_ITEMS
    )
    outcome, pending_count = rounds.summarize_deliberation(judgments)
    collected = _count_collected(first_round)

    notes = [*notes, *origin.notes, *_iter_warnings(overall, label_counts, metric)]
    if collected.clusters < collected.items:
        notes.append(
            f"Versions of one sentence are resampled together: {collected.items:,} items form"
            f" {format_count(collected.clusters, 'set')}."
        )
    if pending_count:
        notes.append(rounds.format_pending(pending_count))
    if scale is None and not order and resemble_ratings(labels):
        notes.append("The labels are taken as unordered; if they are ratings, use `scale=`.")

    return Analysis(
        **msgspec.structs.asdict(estimate_agreement(coefficients, bootstrap)),
        title=title or origin.title,
        task=judgments.protocol.task,
        scale=metric.scale,
        read_as=origin.read_as,
        seed=bootstrap.seed,
        resamples=bootstrap.resamples,
        counts={**origin.counts, **(counts or {})},
        notes=notes,
        procedure=list(origin.procedure),
        collected=collected,
        conditions=_describe_conditions(first_round),
        raters_per_item=(int(sizes.min()), int(sizes.max())) if len(kept) else (0, 0),
        raters_are_columns=origin.assumed_raters == "columns",
        unknown_raters=origin.assumed_raters == "rows"
        or UNKNOWN_RATER in first_round.get_codes("rater"),
        discarded_items=_count_discarded(overall),
        with_discards=with_discards,
        questions=questions,
        verbs_masi_alpha=_estimate_verb_agreement(kept, bootstrap),
        labels=diagnostics.estimate_label_agreement(kept, label_counts, bootstrap),
        confusions=diagnostics.count_confusions(kept, label_counts),
        breakdowns=breakdowns,
        differences=differences,
        self_agreement=dict(_iter_self_agreement(judgments, estimator)),
        raters=diagnostics.profile_raters(kept, coefficients),
        rater_pairs=diagnostics.compare_rater_pairs(kept, distances, bootstrap),
        disputed_items=disputed_count,
        most_disputed=disputed,
        not_independent=[
            _analyse_dependent(entry, scale, order, bootstrap)
            for entry in filter(None, (*dependent, outcome))
        ],
        awaiting_deliberation=pending_count,
    )


def _analyse_groups(
    first_round: Judgments,
    kept: Judgments,
    by: Sequence[str],
    baseline: str | None,
    estimator: _Estimator,
) -> tuple[dict[str, dict[str, Agreement]], list[Difference]]:
    """Compare the conditions, and break the overall result's judgments down by other columns."""
    grouping, bootstrap = first_round.grouping, estimator.bootstrap
    if (
        baseline
        and len(first_round)
        and not (grouping.condition_column or grouping.compared_column)
    ):
        raise InputError("`baseline=` needs `condition=`, which names the column of conditions")
    breakdowns, differences = {}, []

    def compare(
        judgments: Judgments, column: str, baseline: str | None, control: str | None
    ) -> None:
        groups = {
            name: estimator.build_coefficients(group) for name, group in judgments.group_by(column)
        }
        breakdowns[column] = {
            name: estimate_agreement(group, bootstrap) for name, group in groups.items()
        }
        if baseline or control in (None, *groups):  # a study's control can have no answers yet
            differences.extend(compare_conditions(groups, baseline, bootstrap))

    if grouping.condition_column:
        all_kept = first_round.select_kept() if grouping.overall_condition else kept
        condition_baseline = None if grouping.compared_column else baseline
        compare(all_kept, grouping.condition_column, condition_baseline, grouping.overall_condition)
    if grouping.compared_column:
        compare(kept, grouping.compared_column, baseline, None)
    if not len(first_round):  # a table without rows has no columns
        return breakdowns, differences
    analysed = set(breakdowns)
    for name in (*by, *grouping.breakdown_columns):
        if (column := kept.records.resolve_name(name)) not in analysed:
            analysed.add(column)
            groups = kept.group_by(column)
            breakdowns[name] = {value: estimator.estimate(group) for value, group in groups}
    return breakdowns, differences


def _count_collected(first_round: Judgments) -> Collected:
    return Collected(
        items=count_distinct(first_round.get_codes("item")),
        judgments=len(first_round),
        people=count_distinct(first_round.get_codes("rater")),
        clusters=count_distinct(first_round.get_codes("cluster")),
    )


def _describe_conditions(first_round: Judgments) -> Conditions | None:
    column = first_round.grouping.condition_column
    if column is None:
        return None
    discarded = dict.fromkeys(arrays.list_values(first_round.table["condition"]), 0)
    for name, group in first_round.filter(first_round.table["discarded"]).group_by(column):
        discarded[name] = _count_discarded(group)
    return Conditions(column, first_round.grouping.overall_condition, discarded)


def _count_discarded(judgments: Judgments) -> int:
    return count_distinct(judgments.filter(judgments.table["discarded"]).get_codes("unit"))


def _estimate_verb_agreement(judgments: Judgments, bootstrap: Bootstrap) -> dict[str, Estimate]:
    if judgments.protocol is not EXPLICIT:
        return {}
    sets = judgments.relabel("verbs")
    non_empty = sets.filter(pc.not_equal(sets.table["label"], EMPTY_SET))
    return {
        "all answers": estimate_masi_alpha(sets, bootstrap),
        "answers with a verb": estimate_masi_alpha(non_empty, bootstrap),
    }


def _iter_self_agreement(
    judgments: Judgments, estimator: _Estimator
) -> Iterator[tuple[str, SelfAgreement]]:
    if Round.REPEAT not in judgments.get_codes("round"):
        return
    column, distances = (
        judgments.grouping.condition_column,
        estimator.metric.compute_kappa_distances(),
    )
    for name, group in judgments.group_by(column) if column else [(_NO_CONDITION, judgments)]:
        if result := rounds.estimate_self_agreement(group, distances, estimator.bootstrap):
            yield name, result


def _analyse_dependent(
    dependent: Dependent, scale: Scale | None, order: Sequence[str], bootstrap: Bootstrap
) -> DependentAgreement:
    labels, metric = order_labels(dependent.judgments.labels, scale, order)
    kept = replace(dependent.judgments, labels=labels).select_first_round().select_kept()
    agreement = _Estimator(metric, bootstrap).estimate(kept)
    return DependentAgreement(dependent.title, dependent.explanation, agreement)


def _iter_warnings(overall: Judgments, counts: LabelCounts, metric: Metric) -> Iterator[str]:
    """Yield warnings on the overall result's judgments, of which `counts` has the kept ones."""
    is_incomplete = pc.and_not(overall.table["label"].is_null(), overall.table["discarded"])
    if incomplete_count := len(overall.filter(is_incomplete)):
        yield f"No label follows from {format_count(incomplete_count, 'incomplete answer')}."
    if single_count := int((counts.unit_size == 1).sum()):
        yield (
            f"{format_count(single_count, 'item')} with a single judgment: such items count only"
            " towards the prevalence of each label."
        )
    has_free_labels = metric.scale == "nominal" and overall.protocol is PLAIN
    if has_free_labels and count_distinct(counts.unit) >= _MIN_ITEMS_FOR_RARE_LABELS:
        rare_codes = np.flatnonzero(np.bincount(counts.label) == 1).tolist()
        if rare := [overall.labels[code] for code in rare_codes]:
            yield f"Used on one item only, so possibly a typo or a stray row: {format_names(rare)}."
    if 0 < count_distinct(counts.cluster[counts.unit_size > 1]) < _MIN_ITEMS_FOR_PRECISION:
        yield f"With under {_MIN_ITEMS_FOR_PRECISION} independent items, intervals are approximate."
    if count_distinct(counts.judgment_raters) > diagnostics.MAX_PAIRED_RATERS:
        yield (
            f"Cohen's kappa is given only for the {diagnostics.MAX_PAIRED_RATERS} raters with the"
            " most judgments."
        )
