"""Random-rater intervals, which hold for new raters and new items, by a jackknife over both.

Leaving out each rater shows how much a statistic depends on who took part. Part of that variance
is the noise of single answers, which the variance over items already includes. The noise is
measured by leaving each rater out of a few folds of the items, and is subtracted.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from aspectual.agreement.bootstrap import (
    MIN_CLUSTERS,
    ROUNDING_ERROR,
    TOO_FEW_ITEMS,
    Sample,
    Statistic,
    apply_statistic,
)
from aspectual.agreement.counts import LabelCounts, Sparse, build_sparse, sum_by_group
from aspectual.agreement.scales import Floats
from aspectual.judgments.arrays import Integers
from aspectual.judgments.table import UNKNOWN_RATER
from aspectual.reporting.estimate import CONFIDENCE, Estimate

MIN_RATERS = 3
_MAX_FOLDS = 32
_TARGET_PART_COUNT = 4_096  # raters times folds
_SUM_BATCH_SIZE = 2_000_000


class Influence(NamedTuple):
    """How a statistic's outputs change when each rater is left out."""

    raters: Integers
    shifts: Floats
    """Shaped (raters, outputs), and scaled so that their squares sum to the jackknife variance."""
    fold_shifts: Floats
    """The part of each shift that comes from each fold, shaped (raters, folds, outputs)."""
    degrees_of_freedom: float


def apply_changes(changes: Sparse, sums: Floats, statistic: Statistic) -> Floats:
    """Return the statistic of `sums` plus each row of `changes`."""
    step = max(1, _SUM_BATCH_SIZE // changes.shape[1])
    blocks = (changes[start : start + step] for start in range(0, changes.shape[0], step))
    return np.concatenate([apply_statistic(statistic, sums + block.toarray()) for block in blocks])


def get_unavailable_reason(counts: LabelCounts) -> str | None:
    """Return why the judgments cannot give a random-rater interval, or None if they can."""
    if (counts.judgment_raters == UNKNOWN_RATER).any():
        return "not all the raters are known"
    # Two people who did nearly everything are too few, however many others did a little.
    if round(_count_effective_raters(counts)) < MIN_RATERS:
        return f"too few raters: it takes {MIN_RATERS} who share the work"
    return None


def compute_influence(
    counts: LabelCounts,
    compute_changes: Callable[[Integers], Sparse],
    sums: Floats,
    statistic: Statistic,
) -> Influence:
    """Leave each rater out of each fold of the clusters, and then out of all folds.

    `compute_changes` takes a group for each judgment, and returns the change in `sums` without
    each group.
    """
    is_present = np.bincount(counts.judgment_raters) > 0
    raters = np.flatnonzero(is_present)
    rater_indices = (np.cumsum(is_present) - 1)[counts.judgment_raters]
    fold_count = int(np.clip(_TARGET_PART_COUNT // counts.rater_count, 2, _MAX_FOLDS))
    folds = (counts.cluster % fold_count)[counts.judgment_cells]
    changes = compute_changes(rater_indices * fold_count + folds)
    parts, values = np.arange(changes.shape[0]), apply_statistic(statistic, sums)
    fold_shifts = np.zeros((len(raters) * fold_count, values.shape[1]))
    fold_shifts[parts] = apply_changes(changes, sums, statistic) - values

    owners = build_sparse(
        np.ones(len(parts)), parts // fold_count, parts, (len(raters), len(parts))
    )
    replicates = apply_changes(owners @ changes, sums, statistic)
    scale = np.sqrt((len(raters) - 1) / len(raters))
    shifts = scale * (replicates - replicates.mean(axis=0))

    # Removing a rater also removes the units with only one other rater, so the rest weigh more.
    size = counts.unit_size[counts.judgment_cells]
    remaining = 1 - sum_by_group(rater_indices, size == 2) / np.sum((size > 1) / size)
    with np.errstate(divide="ignore", invalid="ignore"):
        fold_shifts = fold_shifts.reshape(len(raters), fold_count, -1) / remaining[:, None, None]
    return Influence(raters, shifts, scale * fold_shifts, _count_effective_raters(counts) - 1)


def estimate(
    sample: Sample, statistic: Statistic, influences: Sequence[Influence]
) -> list[Estimate]:
    """Estimate the outputs of one condition, or with two `influences`, their difference.

    The variance is that over items plus that over raters. Student's t has Satterthwaite's degrees
    of freedom.
    """
    values = apply_statistic(statistic, sample.sums)[0]
    with np.errstate(divide="ignore", invalid="ignore"):
        item_variance = sample.compute_variance(statistic)
        variance = item_variance + _compute_rater_variance(influences)
        denominator = item_variance**2 / (sample.size - 1)
        for influence in influences:
            denominator += (influence.shifts**2).sum(axis=0) ** 2 / influence.degrees_of_freedom
        lower_bound = min(influence.degrees_of_freedom for influence in influences)
        degrees_of_freedom = np.maximum(variance**2 / denominator, lower_bound)
    margins = stdtrit(degrees_of_freedom, (1 + CONFIDENCE) / 2) * np.sqrt(variance)
    return [
        _make_estimate(value, margin, sample.size)
        for value, margin in zip(values.tolist(), margins.tolist(), strict=True)
    ]


def _compute_rater_variance(influences: Sequence[Influence]) -> Floats:
    """Return the variance over raters. A rater in both conditions is left out of both at once."""
    raters = np.unique(np.concatenate([influence.raters for influence in influences]))
    _, fold_count, output_count = influences[0].fold_shifts.shape
    shifts = np.zeros((len(raters), output_count))
    fold_shifts = np.zeros((len(raters), fold_count, output_count))
    for sign, influence in zip((1, -1), influences, strict=False):
        indices = np.searchsorted(raters, influence.raters)
        shifts[indices] += sign * influence.shifts
        fold_shifts[indices] += sign * influence.fold_shifts
    noise = fold_count * fold_shifts.var(axis=1, ddof=1)
    variance: Floats = np.maximum((shifts**2 - noise).sum(axis=0), 0)
    return variance


def _count_effective_raters(counts: LabelCounts) -> float:
    """Return Kish's effective number of raters, which is lower if their loads are unequal."""
    loads = sum_by_group(counts.judgment_raters, counts.unit_size[counts.judgment_cells] > 1)
    return float(loads.sum() ** 2 / (loads @ loads or 1))


def _make_estimate(value: float, margin: float, cluster_count: int) -> Estimate:
    if cluster_count < MIN_CLUSTERS:
        return Estimate(value, reason=TOO_FEW_ITEMS)
    if not np.isfinite(margin) or margin < ROUNDING_ERROR:
        return Estimate(value, reason="the jackknife variance is zero or undefined")
    return Estimate(value, value - margin, value + margin)
