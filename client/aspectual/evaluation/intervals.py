"""Means and paired differences with 95% intervals, for new sentences and fixed raters.

The method is Agresti and Coull's: add pseudo-observations at each end of the scale, and take the
normal interval of the result. Unlike a bootstrap interval, it has a width when all scores are
equal. Items that share a premise, as contrast pairs do, form one cluster.
"""

import numpy as np
from numpy.typing import NDArray

from aspectual.reporting.estimate import Estimate, Z

type Scores = NDArray[np.float64]
"""One score from 0 to 1 per item, or NaN for an item that has none."""
type Indices = NDArray[np.intp]

_MEAN_PSEUDOCOUNT = Z**2 / 2
_DIFFERENCE_PSEUDOCOUNT = 1  # as in Bonett and Price's interval for paired proportions


class Mean(Estimate, frozen=True, kw_only=True, omit_defaults=True):
    """A mean over `items` items, and its 95% interval."""

    items: int


def estimate_mean(scores: Scores, clusters: Indices) -> Mean | None:
    """Return the mean of `scores`, or None if all are NaN. `clusters` numbers the premises."""
    return _estimate(scores, clusters, minimum=0, pseudocount=_MEAN_PSEUDOCOUNT)


def estimate_difference(scores: Scores, other_scores: Scores, clusters: Indices) -> Mean | None:
    """Return the mean of `scores` minus `other_scores`, over the items that have both."""
    differences = scores - other_scores
    return _estimate(differences, clusters, minimum=-1, pseudocount=_DIFFERENCE_PSEUDOCOUNT)


def _estimate(
    scores: Scores, clusters: Indices, *, minimum: int, pseudocount: float
) -> Mean | None:
    is_scored = ~np.isnan(scores)
    if not is_scored.any():
        return None
    scores, clusters = scores[is_scored], clusters[is_scored]
    sums, sizes = np.bincount(clusters, scores), np.bincount(clusters)
    mean_size = len(scores) / np.count_nonzero(sizes)

    # Each end of the scale gets `pseudocount` clusters of the mean size.
    total = len(scores) + 2 * pseudocount * mean_size
    center = (sums.sum() + pseudocount * mean_size * (minimum + 1)) / total
    observed_squares = np.sum((sums - center * sizes) ** 2)
    pseudo_squares = pseudocount * mean_size**2 * ((minimum - center) ** 2 + (1 - center) ** 2)
    margin = Z * np.sqrt(observed_squares + pseudo_squares) / total

    value = float(scores.mean())
    low, high = np.clip([center - margin, center + margin], minimum, 1).tolist()
    return Mean(value, min(low, value), max(high, value), items=len(scores))
