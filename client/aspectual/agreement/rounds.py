"""Answers after the first: unannounced repeats, and second answers after deliberation.

Repeats distinguish ambiguity from noise. A careless rater differs from their own earlier answer as
often as from another rater's. A rater with their own interpretation differs only from the others.
"""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from aspectual.agreement.bootstrap import Bootstrap, Sample
from aspectual.agreement.counts import LabelCounts, build_sparse, count_distinct, get_code_range
from aspectual.agreement.scales import Distances, Floats
from aspectual.formatting import format_count
from aspectual.judgments import arrays
from aspectual.judgments.arrays import Integers
from aspectual.judgments.table import UNKNOWN_RATER, Judgments, Round
from aspectual.reporting.estimate import Estimate

Finding = Literal["stable", "noise", "undecided"]

_STABLE_THRESHOLD = 0.5
_DELIBERATION_CONDITION = "deliberation"
_ONE_LABEL = "only one label was used on the repeated items"
_NO_DISAGREEMENT = "the raters did not disagree on the repeated items"


class SelfAgreement(Struct, frozen=True):
    """Statistics of the answers that were given twice, with fixed-rater intervals."""

    repeats: int
    people: int
    with_self: Estimate
    """Kappa between a rater's first answer and their second."""
    with_others: Estimate
    """Kappa between that first answer and the other raters' first answers to the item."""
    stable_share: Estimate
    """1 - (disagreement with oneself) / (disagreement with others)."""
    finding: Finding
    """Whether the interval of `stable_share` lies above 0.5, below it, or on both sides."""


class Dependent(NamedTuple):
    """Judgments that were not made independently, such as those after deliberation."""

    title: str
    explanation: str
    judgments: Judgments


class Deliberation(NamedTuple):
    """The state of a deliberation."""

    outcome: Dependent | None
    """None until a rater has answered again."""
    pending_count: int
    """The answers to disputed items that their raters have not yet reconsidered."""


def estimate_self_agreement(
    judgments: Judgments, distances: Distances, bootstrap: Bootstrap
) -> SelfAgreement | None:
    """Analyse the repeats of kept items that another rater also judged. Return None if none."""
    repeats = judgments.select_round(Round.REPEAT).select_kept()
    first_round = judgments.select_first_round().select_kept()
    counts = LabelCounts.from_judgments(first_round)
    first_indices, repeat_indices = _match_answers(first_round, repeats)
    has_others = counts.unit_size[counts.judgment_cells[first_indices]] > 1
    first_indices, repeat_indices = first_indices[has_others], repeat_indices[has_others]
    if not first_indices.size:
        return None

    cells = counts.judgment_cells[first_indices]
    clusters, labels = counts.cluster[cells], counts.label[cells]
    second_labels = repeats.get_codes("label")[repeat_indices]
    self_distances = distances.get_pairwise(labels, second_labels)
    other_distances = (counts.sum_distances(distances) / counts.other_count)[cells]
    cluster_count, zeros, halves = (
        get_code_range(clusters),
        np.zeros_like(cells),
        np.full(len(cells), 0.5),
    )
    label_shape = cluster_count, counts.label_count
    sample = Sample.from_terms(
        build_sparse(self_distances, clusters, zeros, (cluster_count, 1)),
        build_sparse(other_distances, clusters, zeros, (cluster_count, 1)),
        build_sparse(halves, clusters, labels, label_shape)
        + build_sparse(halves, clusters, second_labels, label_shape),
    )

    def compute_statistics(sums: Floats) -> Floats:
        to_self, to_others, frequencies = sums[:, 0], sums[:, 1], sums[:, 2:]
        expected = distances.sum_weighted(frequencies, frequencies) / frequencies.sum(axis=1)
        return 1 - np.stack([to_self / expected, to_others / expected, to_self / to_others], axis=1)

    reasons = [_ONE_LABEL, _ONE_LABEL, _NO_DISAGREEMENT]
    with_self, with_others, stable_share = bootstrap.estimate(sample, compute_statistics, reasons)
    rater_count = count_distinct(counts.judgment_raters[first_indices])
    finding = _classify_disagreement(stable_share, float(other_distances.sum()))
    return SelfAgreement(len(cells), rater_count, with_self, with_others, stable_share, finding)


def summarize_deliberation(judgments: Judgments) -> Deliberation:
    """Return the state of the deliberation in `judgments`, which need not have one."""
    second_round = judgments.select_round(Round.DELIBERATION)
    conditions = set(second_round.get_values("condition"))
    if judgments.grouping.overall_condition:
        conditions.add(_DELIBERATION_CONDITION)
    if not conditions:
        return Deliberation(None, 0)
    is_deliberating = pc.is_in(judgments.table["condition"].fill_null(""), pa.array(conditions))
    first_round = judgments.filter(is_deliberating).select_first_round().select_kept()

    counts = LabelCounts.from_judgments(first_round)
    is_pending = (counts.count < counts.unit_size)[counts.judgment_cells]
    is_pending[_match_answers(first_round, second_round)[0]] = False
    pending_count = int(is_pending.sum())
    if not len(second_round):
        return Deliberation(None, pending_count)

    irresolvable = second_round.filter(second_round.table["irresolvable"])
    explanation = (
        "The raters of disputed items read each other's interpretations and answered again"
        f" (items: {count_distinct(second_round.get_codes('unit')):,}; second answers:"
        f" {len(second_round):,}; items called irresolvable:"
        f" {count_distinct(irresolvable.get_codes('unit')):,}). A first answer stands where there"
        " is no second. Rating only the disputed items again raises kappa even if nobody learns"
        " anything."
    )
    if pending_count:
        explanation += f" {format_pending(pending_count)}"
    final = _apply_second_answers(first_round, second_round.select_labelled())
    return Deliberation(Dependent("After deliberation", explanation, final), pending_count)


def format_pending(pending_count: int) -> str:
    """Return the sentence that says that deliberation is unfinished."""
    return (
        f"Deliberation is unfinished, with {format_count(pending_count, 'second answer')} pending."
    )


def _match_answers(first: Judgments, second: Judgments) -> tuple[Integers, Integers]:
    """Return the row indices, in both tables, of each known rater's answers to the same unit."""
    _, first_indices, second_indices = np.intersect1d(
        first.get_rater_keys(), second.get_rater_keys(), return_indices=True
    )
    is_known = first.get_codes("rater")[first_indices] != UNKNOWN_RATER
    return first_indices[is_known], second_indices[is_known]


def _apply_second_answers(first_round: Judgments, second_round: Judgments) -> Judgments:
    """Return the first answers with any second label in place of the first.

    A rater who calls an item irresolvable keeps their first label, since dropping it would raise
    agreement.
    """
    first_indices, second_indices = _match_answers(first_round, second_round)
    codes = first_round.get_codes("label").copy()
    codes[first_indices] = second_round.get_codes("label")[second_indices]
    labels = arrays.build_text_column(first_round.labels).take(codes)
    return replace(first_round, table=arrays.set_columns(first_round.table, {"label": labels}))


def _classify_disagreement(stable_share: Estimate, disagreement_count: float) -> Finding:
    interval = stable_share.interval
    if stable_share.value == 1:  # the rule of three: no error in n trials bounds the rate by 3 / n
        interval = (1 - 3 / disagreement_count, 1)
    if interval and interval[0] > _STABLE_THRESHOLD:
        return "stable"
    return "noise" if interval and interval[1] < _STABLE_THRESHOLD else "undecided"
