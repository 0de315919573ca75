"""Observed and expected disagreement, from which kappa and alpha both follow.

Each is 1 - observed / expected, and a function of sums over units. They differ in the weight of a
unit. Because only sums are stored, resampling items and leaving out raters are cheap.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from aspectual.agreement.counts import LabelCounts, Sparse, sum_by_group
from aspectual.agreement.scales import Distances, Floats
from aspectual.judgments.arrays import Integers

ZERO_TOLERANCE = 1e-9
"""A sum that results from subtraction is not exactly zero."""


class Weights(NamedTuple):
    """The weight of one judgment, and of one ordered pair, as functions of the unit's size."""

    judgment: Callable[[Floats], Floats]
    pair: Callable[[Floats], Floats]


def _invert(values: Floats) -> Floats:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


KAPPA_WEIGHTS = Weights(judgment=_invert, pair=lambda size: _invert(size * (size - 1)))
"""Gwet's form: units weigh equally, and one with a single judgment informs only prevalence."""
ALPHA_WEIGHTS = Weights(
    judgment=lambda size: (size > 1).astype(float), pair=lambda size: _invert(size - 1)
)
"""Judgments weigh equally, apart from those that are alone in their unit."""


@dataclass(frozen=True)
class Disagreement:
    """The sums of some counts: each label's weight, the pairs' distance, and the pairs' weight."""

    counts: LabelCounts
    distances: Distances
    weights: Weights

    @cached_property
    def _cell_distances(self) -> Floats:
        return self.counts.sum_distances(self.distances)

    def compute_terms(self) -> Sparse:
        """Return what each cluster adds to the sums."""
        counts, size = self.counts, self.counts.unit_size
        labels = counts.sum_by_cluster_and_label(counts.count * self.weights.judgment(size))
        weight = counts.count * self.weights.pair(size)
        pairs = counts.sum_by_cluster(weight * self._cell_distances, weight * (size - 1))
        return sparse.hstack([labels, pairs])

    def compute_changes(self, groups: Integers) -> Sparse:
        """Return the change in the sums without each group, of at most one judgment a unit."""
        counts, (judgment, pair) = self.counts, self.weights
        before, after = counts.unit_size, counts.unit_size - 1
        labels = counts.sum_by_group_and_label(
            groups, label_weights=-judgment(after), unit_weights=judgment(after) - judgment(before)
        )
        distance = sum_by_group(counts.unit, counts.count * self._cell_distances)[counts.unit]
        remaining_distance = distance - 2 * self._cell_distances
        distance_change = remaining_distance * pair(after) - distance * pair(before)
        weight_change = after * (after - 1) * pair(after) - before * (before - 1) * pair(before)
        pairs = [
            sum_by_group(groups, change[counts.judgment_cells], 1)
            for change in (distance_change, weight_change)
        ]
        return sparse.hstack([labels, sparse.csr_array(np.stack(pairs, axis=1))])


def get_label_weights(sums: Floats) -> Floats:
    """Return the weight of each label, from sums shaped (samples, labels + 2)."""
    return np.where(sums[:, :-2] > ZERO_TOLERANCE, sums[:, :-2], 0)


def compute_observed(sums: Floats) -> Floats:
    """Return the mean distance between two judgments of one unit."""
    distance, weight = sums[:, -2], sums[:, -1]
    return np.where(weight > ZERO_TOLERANCE, np.maximum(distance, 0) / weight, np.nan)


def compute_alpha(sums: Floats, distances: Distances) -> Floats:
    """Return Krippendorff's alpha, for which chance draws two judgments without replacement."""
    frequencies = get_label_weights(sums)
    total = frequencies.sum(axis=1)
    expected = distances.sum_weighted(frequencies, frequencies) / (total * (total - 1))
    has_variation = np.count_nonzero(frequencies, axis=1) > 1
    return np.where(has_variation, 1 - compute_observed(sums) / expected, np.nan)
