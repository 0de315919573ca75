"""Fleiss' kappa, Krippendorff's alpha and Gwet's AC1, for any number of raters an item.

Kappa and AC1, and their weighted forms, follow Gwet's Handbook of Inter-Rater Reliability. Sets of
verbs are compared by alpha with the MASI distance (Passonneau 2006).
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from msgspec import Struct
from scipy import sparse

from aspectual.agreement import disagreement, random_raters
from aspectual.agreement.bootstrap import Bootstrap, Sample, apply_statistic
from aspectual.agreement.counts import LabelCounts, Sparse, count_distinct, sum_by_group
from aspectual.agreement.disagreement import ALPHA_WEIGHTS, KAPPA_WEIGHTS, Disagreement
from aspectual.agreement.scales import Distances, Floats, Metric
from aspectual.judgments.arrays import Integers
from aspectual.judgments.table import Judgments
from aspectual.reporting.estimate import Estimate

KAPPA, ALPHA, AC1, RAW = COEFFICIENTS = (
    "fleiss_kappa",
    "krippendorff_alpha",
    "gwet_ac1",
    "raw_agreement",
)
NO_PAIRS = "no item has two judgments"
ONE_LABEL = "only one label was used, so chance agreement is 1"
MAX_VERB_SETS = 5_000


class Agreement(Struct, frozen=True):
    """The coefficients of one set of judgments, each with the interval to quote.

    That is the random-rater interval, or the fixed-rater one if the judgments do not allow it.
    """

    items: int
    judgments: int
    people: int
    fleiss_kappa: Estimate
    krippendorff_alpha: Estimate
    gwet_ac1: Estimate
    raw_agreement: Estimate
    intervals_for: Literal["new_raters", "these_raters"]
    """Which of the next two fields the four coefficients repeat."""
    new_raters: dict[str, Estimate]
    """With random-rater intervals, for new raters of the same population on new items."""
    these_raters: dict[str, Estimate]
    """With fixed-rater intervals, for the same raters on new items."""

    def get_estimate(self, coefficient: str) -> Estimate:
        """Return one of `COEFFICIENTS`, with the interval to quote."""
        estimate: Estimate = getattr(self, coefficient)
        return estimate


class Coefficients:
    """The four coefficients of some counts, as a function of sums that can be resampled."""

    def __init__(self, counts: LabelCounts, metric: Metric) -> None:
        self.counts = counts
        paired_counts = counts.count * (counts.unit_size > 1)
        frequencies = sum_by_group(counts.label, paired_counts, counts.label_count)
        self._kappa = Disagreement(counts, metric.compute_kappa_distances(), KAPPA_WEIGHTS)
        self._alpha = Disagreement(
            counts, metric.compute_alpha_distances(frequencies), ALPHA_WEIGHTS
        )

    def __call__(self, sums: Floats) -> Floats:
        """Return the coefficients for each row of `sums`, in the order of `COEFFICIENTS`."""
        kappa_sums, alpha_sums = np.hsplit(sums, 2)
        distances, label_count = self._kappa.distances, self.counts.label_count
        alpha = disagreement.compute_alpha(alpha_sums, self._alpha.distances)
        weights = disagreement.get_label_weights(kappa_sums)
        prevalence = weights / weights.sum(axis=1, keepdims=True)
        raw = 1 - disagreement.compute_observed(kappa_sums)

        # kappa = (raw - chance) / (1 - chance), where chance draws two labels by prevalence.
        chance = 1 - distances.sum_weighted(prevalence, prevalence)
        kappa = np.where(np.isfinite(alpha), (raw - chance) / (1 - chance), np.nan)

        # For AC1, chance = sum(weights) / (q (q - 1)) * sum(prevalence * (1 - prevalence)).
        ones = np.ones((1, label_count))
        weight_sum = label_count**2 - distances.sum_weighted(ones, ones)
        diversity = (prevalence * (1 - prevalence)).sum(axis=1)
        gwet_chance = weight_sum / (label_count * (label_count - 1)) * diversity
        ac1 = (raw - gwet_chance) / (1 - gwet_chance)
        return np.stack([kappa, alpha, ac1, raw], axis=1)

    @cached_property
    def terms(self) -> Sparse:
        """What each cluster adds to the sums."""
        parts = [self._kappa.compute_terms(), self._alpha.compute_terms()]
        return sparse.hstack(parts, format="csr")

    @cached_property
    def sums(self) -> Floats:
        """The sums over all clusters, shaped (1, terms)."""
        return np.asarray(self.terms.sum(axis=0))[None]

    @property
    def values(self) -> Floats:
        """The coefficients of the whole sample."""
        return np.asarray(apply_statistic(self, self.sums)[0])

    @cached_property
    def influence(self) -> random_raters.Influence:
        """How the coefficients change when each rater is left out."""
        return random_raters.compute_influence(self.counts, self._compute_changes, self.sums, self)

    def leave_out(self, groups: Integers) -> Floats:
        """Return the coefficients without each group of judgments, such as a rater's."""
        return random_raters.apply_changes(self._compute_changes(groups), self.sums, self)

    def _compute_changes(self, groups: Integers) -> Sparse:
        parts = [self._kappa.compute_changes(groups), self._alpha.compute_changes(groups)]
        return sparse.hstack(parts, format="csr")


def estimate_agreement(coefficients: Coefficients, bootstrap: Bootstrap) -> Agreement:
    """Return the coefficients with both types of interval."""
    counts, sample = coefficients.counts, Sample.from_terms(coefficients.terms)
    undefined_reason = ONE_LABEL if (counts.unit_size > 1).any() else NO_PAIRS
    fixed = bootstrap.estimate(sample, coefficients, [undefined_reason] * len(COEFFICIENTS))
    unavailable_reason = random_raters.get_unavailable_reason(counts)
    if unavailable_reason or not bootstrap.resamples:
        random = [Estimate(estimate.value, reason=unavailable_reason) for estimate in fixed]
    else:
        random = random_raters.estimate(sample, coefficients, [coefficients.influence])
    these_raters = dict(zip(COEFFICIENTS, fixed, strict=True))
    new_raters = dict(zip(COEFFICIENTS, map(_widen_interval, random, fixed), strict=True))
    has_random = new_raters[KAPPA].interval is not None
    return Agreement(
        items=count_distinct(counts.unit),
        judgments=len(counts.judgment_cells),
        people=count_distinct(counts.judgment_raters),
        **(new_raters if has_random else these_raters),
        intervals_for="new_raters" if has_random else "these_raters",
        new_raters=new_raters,
        these_raters=these_raters,
    )


def estimate_masi_alpha(judgments: Judgments, bootstrap: Bootstrap) -> Estimate:
    """Return alpha, with a fixed-rater interval, for labels that are sets joined by ", "."""
    if len(judgments.labels) > MAX_VERB_SETS:
        return Estimate(None, reason=f"there are over {MAX_VERB_SETS:,} distinct sets of verbs")
    counts = LabelCounts.from_judgments(judgments)
    if not (counts.unit_size > 1).any():
        return Estimate(None, reason=NO_PAIRS)
    distances = _compute_masi_distances([set(label.split(", ")) for label in judgments.labels])
    sample = Sample.from_terms(Disagreement(counts, distances, ALPHA_WEIGHTS).compute_terms())

    def compute_alpha(sums: Floats) -> Floats:
        return disagreement.compute_alpha(sums, distances)[:, None]

    return bootstrap.estimate(sample, compute_alpha, ["every answer is the same set of verbs"])[0]


def _widen_interval(random: Estimate, fixed: Estimate) -> Estimate:
    """Return the union of both intervals, within -1 to 1, which keeps the bootstrap's skew."""
    if not (random.interval and fixed.interval):
        return Estimate(fixed.value, reason=fixed.reason or random.reason)
    low = min(max(random.interval[0], -1.0), fixed.interval[0])
    high = min(max(random.interval[1], fixed.interval[1]), 1.0)
    return Estimate(fixed.value, low, high)


def _compute_masi_distances(sets: Sequence[set[str]]) -> Distances:
    """Return 1 - Jaccard * m, with m = 1 for equal sets, 2/3 for a subset, 1/3 for an overlap."""
    indices_by_member = defaultdict(list)
    for index, members in enumerate(sets):
        for member in members:
            indices_by_member[member].append(index)
    matrix = np.zeros((len(sets), len(sets)))
    for indices in indices_by_member.values():
        matrix[np.ix_(indices, indices)] += 1
    sizes = matrix.diagonal().copy()
    for size, row in zip(sizes, matrix, strict=True):  # from intersection sizes, in place
        is_subset, is_superset = row == size, row == sizes
        monotonicity = np.select(
            [is_subset & is_superset, is_subset | is_superset], [1, 2 / 3], 1 / 3
        )
        row[:] = 1 - row / (size + sizes - row) * monotonicity
    return Distances(matrix)
