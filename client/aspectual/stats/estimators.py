"""A proportion with its 95% interval, allowing for documents and for a classifier's errors.

Each of the two sources of uncertainty gets its own interval:

1. Other documents would have given another proportion. This is Wilson's interval, at a sample size
   that is divided by the design effect of the documents.
2. The model mislabels some rows. Rows are stratified by the model's label, and the checked rows of
   each stratum give its proportion of true positives, with Wilson's interval.

The distances from the estimate to these bounds are added in squares, on each side separately. Every
function is vectorized over the cells of a table.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aspectual.candidates.corrections import MIN_CHECKS
from aspectual.reporting.estimate import CONFIDENCE, Estimate, Z

type Floats = NDArray[np.float64]
type Integers = NDArray[np.intp]
type Mask = NDArray[np.bool_]

_MAX_DEGREES_OF_FREEDOM = 1e9


class Denominator(NamedTuple):
    """What each cell's count is divided by. A cluster is one document's rows in one cell."""

    totals: Floats
    """For each cell, its number of words or of rows."""
    cluster_cells: Integers
    """For each cluster, the index of its cell."""
    cluster_sizes: Floats
    """For each cluster, its part of the total, or 0 if that is unknown."""
    empty_size_squares: Floats | float = 0
    """For each cell, the sum of the squared sizes of its documents that have no row."""

    def sum_by_cell(self, cluster_values: Floats) -> Floats:
        """Return, for each cell, the sum of its clusters' values."""
        return _sum_by_index(self.cluster_cells, cluster_values, len(self.totals))


class RowLabels(NamedTuple):
    """Which rows count towards a proportion. Each array has an entry for each row."""

    clusters: Integers
    is_positive: Mask
    """Whether it counts by its current label: the manual one, or else the model's."""
    is_manual: Mask
    strata: Integers
    """0 where the model's label is positive, and 1 or more for its other labels."""
    sample_copies: Integers
    """For a row of the random sample, how many rows of its cell have its id. Otherwise 0."""
    is_positive_in_sample: Mask
    """For a row of the random sample, whether it counts by its blind answer."""


class Proportions(NamedTuple):
    """For each cell, a proportion, its bounds, and how many checks corrected it. NaN is missing."""

    value: Floats
    low: Floats
    high: Floats
    check_count: Integers

    def get_estimate(self, cell_index: int, scale: int) -> Estimate | None:
        """Return a cell's proportion multiplied by `scale`, or None if it has none."""
        value, low, high = (scale * float(column[cell_index]) for column in self[:3])
        if math.isnan(value):
            return None
        return Estimate(value) if math.isnan(low) else Estimate(value, low, high)


class _Counts(NamedTuple):
    """For each cell, its positive rows, and how far below and above that the truth may be."""

    value: Floats
    margin_below: Floats
    margin_above: Floats
    document_variance: Floats


def estimate_proportions(labels: RowLabels, denominator: Denominator) -> Proportions:
    """Return each cell's proportion of positive rows.

    A cell whose labels are all manual is exact. Any other is corrected by its random sample if that
    has `MIN_CHECKS` rows, and otherwise has no interval, since the classifier's bias is unknown.
    """
    from scipy.special import stdtrit  # slow to import, and tables of counts do not need it

    totals, cell_count = denominator.totals, len(denominator.totals)
    cells = denominator.cluster_cells[labels.clusters]
    positives = _sum_by_index(labels.clusters, labels.is_positive, len(denominator.cluster_cells))
    positive_counts = denominator.sum_by_cell(positives)
    has_model_labels = _sum_by_index(cells, ~labels.is_manual, cell_count) > 0
    distinct_checks = _sum_by_index(cells, _divide(1, labels.sample_copies), cell_count)
    check_count = distinct_checks.round().astype(np.intp)
    check_count[(check_count < MIN_CHECKS) | ~has_model_labels] = 0
    is_uncorrected = has_model_labels & (check_count == 0)
    if is_uncorrected.all():
        no_bounds = np.full((2, cell_count), np.nan)
        value = _divide(positive_counts, totals).clip(0, 1)
        return Proportions(value, no_bounds[0], no_bounds[1], check_count)

    no_margin = np.zeros(cell_count)
    variance = _compute_document_variance(positives, denominator)
    counts = _Counts(positive_counts, no_margin, no_margin, variance)
    if check_count.any():
        corrected_counts = _correct_counts(labels, denominator, variance)
        counts = _Counts(*np.where(check_count > 0, corrected_counts, counts))

    value = _divide(counts.value, totals).clip(0, 1)
    design_effect = _divide(counts.document_variance, totals * value * (1 - value))
    degrees_of_freedom = np.clip(_count_documents(denominator) - 1, 1, _MAX_DEGREES_OF_FREEDOM)
    t_factor = (stdtrit(degrees_of_freedom, (1 + CONFIDENCE) / 2) / Z) ** 2
    low, high = _compute_wilson_bounds(value, totals / np.maximum(1, design_effect * t_factor))
    low = (value - np.hypot(value - low, _divide(counts.margin_below, totals))).clip(0, 1)
    high = (value + np.hypot(high - value, _divide(counts.margin_above, totals))).clip(0, 1)
    low[is_uncorrected] = high[is_uncorrected] = np.nan
    return Proportions(value, low, high, check_count)


def estimate_difference(first: Estimate, second: Estimate, *, are_independent: bool) -> Estimate:
    """Return `first` minus `second`, with an interval if both have one.

    For independent estimates this is Newcombe's interval, which adds their margins in squares.
    Otherwise the margins are added, which holds whatever the correlation.
    """
    assert first.value is not None and second.value is not None
    difference = first.value - second.value
    if first.interval is None or second.interval is None:
        return Estimate(difference)
    (first_low, first_high), (second_low, second_high) = first.interval, second.interval
    margins_below = first.value - first_low, second_high - second.value
    margins_above = first_high - first.value, second.value - second_low
    below, above = (
        math.hypot(*margins) if are_independent else sum(margins)
        for margins in (margins_below, margins_above)
    )
    return Estimate(difference, difference - below, difference + above)


def count_sample_copies(cells: Integers, order: NDArray[np.int64], is_checked: Mask) -> Integers:
    """Find each cell's random sample, and return `RowLabels.sample_copies`.

    Rows are offered in one random `order`, so a cell's sample is its rows up to the first unchecked
    one. Later checks were made in another file or under a filter, and are not random here.
    """
    first_unchecked = np.full(cells.max(initial=0) + 1, np.iinfo(np.int64).max)
    np.minimum.at(first_unchecked, cells[~is_checked], order[~is_checked])
    is_sampled = is_checked & (order < first_unchecked[cells])
    keys = np.column_stack([cells[is_sampled], order[is_sampled]])
    _, key_indices, key_counts = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    copies = np.zeros(len(cells), np.intp)
    copies[is_sampled] = key_counts[key_indices.ravel()]
    return copies


def _correct_counts(labels: RowLabels, denominator: Denominator, min_variance: Floats) -> _Counts:
    """Estimate the true count as the sum, over strata, of rows x proportion of true positives."""
    cell_count, stratum_count = len(denominator.totals), int(labels.strata.max()) + 1
    cells = denominator.cluster_cells[labels.clusters]
    strata = cells * stratum_count + labels.strata
    is_sampled = labels.sample_copies > 0
    is_positive = np.where(is_sampled, labels.is_positive_in_sample, labels.is_positive)

    def sum_by_stratum(values: Mask | Integers) -> Floats:
        sums = _sum_by_index(strata, values, cell_count * stratum_count)
        return sums.reshape(cell_count, stratum_count)

    sizes, sample_sizes = sum_by_stratum(np.ones_like(is_sampled)), sum_by_stratum(is_sampled)
    observed = _divide(sum_by_stratum(is_sampled & is_positive), sample_sizes)
    proportion = np.where(sample_sizes, observed, np.arange(stratum_count) == 0)
    # Kish's effective size counts copies of a sentence once. The finite population correction
    # removes the uncertainty about the checked rows themselves.
    effective_sizes = _divide(sample_sizes**2, sum_by_stratum(labels.sample_copies))
    unsampled_fraction = np.maximum(1 - _divide(sample_sizes, sizes), 1e-12)
    low, high = _compute_wilson_bounds(proportion, effective_sizes / unsampled_fraction)
    value = (sizes * proportion).sum(axis=1)
    margin_below = np.linalg.norm(sizes * (proportion - low), axis=1)
    margin_above = np.linalg.norm(sizes * (high - proportion), axis=1)

    # The model's labels understate how documents differ. Each checked row's residual, weighted by
    # the rows that it represents, restores that; the sampling variance, counted above, is removed.
    weights = _divide(sizes, sample_sizes)
    expected = proportion.ravel()[strata]
    residuals = is_sampled * weights.ravel()[strata] * (is_positive - expected)
    positives = _sum_by_index(labels.clusters, expected + residuals, len(denominator.cluster_cells))
    sampling_variance = weights * (weights - 1) * sample_sizes * proportion * (1 - proportion)
    variance = _compute_document_variance(positives, denominator) - sampling_variance.sum(axis=1)

    # Manual corrections are no random sample, but they bound the true count.
    is_known = labels.is_manual | is_sampled
    min_count = _sum_by_index(cells, is_known & is_positive, cell_count)
    max_count = min_count + _sum_by_index(cells, ~is_known, cell_count)
    bounds = [value - margin_below, value, value + margin_above]
    low, value, high = np.clip(bounds, min_count, max_count)
    return _Counts(value, value - low, high - value, np.maximum(variance, min_variance))


def _compute_document_variance(positives: Floats, denominator: Denominator) -> Floats:
    """Return a count's variance: the sum of (positives - rate x size)^2 / (1 - size / total)."""
    totals, cells, sizes, empty_size_squares = denominator
    rates = _divide(denominator.sum_by_cell(positives), totals)
    residuals = positives - rates[cells] * sizes
    other_fraction = np.maximum(1 - _divide(sizes, totals[cells]), 0)
    variance = denominator.sum_by_cell(_divide(residuals**2, other_fraction))
    return variance + rates**2 * empty_size_squares


def _count_documents(denominator: Denominator) -> Floats:
    """Return each cell's effective number of documents: total^2 / the sum of size^2."""
    squares = denominator.sum_by_cell(denominator.cluster_sizes**2) + denominator.empty_size_squares
    return np.where(squares > 0, _divide(denominator.totals**2, squares), np.inf)


def _compute_wilson_bounds(proportion: Floats, size: Floats) -> tuple[Floats, Floats]:
    """Return the bounds of a proportion that was observed in `size` independent trials."""
    centre = (size * proportion + Z**2 / 2) / (size + Z**2)
    margin = Z * np.sqrt(size * proportion * (1 - proportion) + Z**2 / 4) / (size + Z**2)
    return centre - margin, centre + margin


def _sum_by_index(indices: Integers, values: Floats | Integers | Mask, length: int) -> Floats:
    return np.bincount(indices, values, length).astype(np.float64, copy=False)


def _divide(numerator: Floats | float, denominator: Floats | Integers) -> Floats:
    """Divide, with 0 where `denominator` is 0."""
    zeros = np.zeros(np.shape(denominator))
    return np.divide(numerator, denominator, out=zeros, where=denominator != 0)
