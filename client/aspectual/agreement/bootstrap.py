"""Fixed-rater intervals, by a bias-corrected and accelerated bootstrap over clusters of items.

Every statistic here is a function of sums over clusters. A resample is therefore one weighted sum,
and clusters that add the same terms need only be counted.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np
from scipy import sparse

from aspectual.agreement.counts import Sparse, build_sparse
from aspectual.agreement.scales import Floats
from aspectual.judgments.arrays import Integers
from aspectual.reporting.estimate import CONFIDENCE, Estimate, Z

MAX_PATTERNS = 4_096
MIN_CLUSTERS = 10  # with fewer, resamples differ so little that intervals are far too narrow
TOO_FEW_ITEMS = "too few items"
ROUNDING_ERROR = 1e-12
_RESAMPLE_BATCH_SIZE = 500

type Statistic = Callable[[Floats], Floats]
"""From sums (samples, terms) to values (samples, outputs), which are not finite if undefined."""


@dataclass(frozen=True)
class Sample:
    """The distinct response patterns: the terms that each adds to the sums, and its frequency."""

    patterns: Floats
    frequencies: Integers

    @classmethod
    def from_terms(cls, *parts: Sparse) -> Self:
        """Group clusters by their terms. Each part has a row a cluster, and a column a sum."""
        blocks = [sparse.coo_array(part) for part in parts]
        for block in blocks:
            block.resize(max(part.shape[0] for part in parts), block.shape[1])
        terms = sparse.hstack(blocks, format="csr")
        rng = np.random.default_rng(0)
        # Equal rows share a random projection, and different rows almost surely do not.
        projections = terms @ (1 + rng.random(terms.shape[1]))
        clusters = np.flatnonzero(projections)
        _, patterns, frequencies = np.unique(
            projections[clusters], return_inverse=True, return_counts=True
        )
        if len(frequencies) > MAX_PATTERNS:
            # Random blocks of clusters vary as the clusters do, and bound time and memory.
            order = np.argsort(patterns, kind="stable")
            patterns[order] = rng.permutation(len(patterns)) % MAX_PATTERNS
            frequencies = np.ones(MAX_PATTERNS, np.intp)
        shape = len(frequencies), terms.shape[0]
        members = build_sparse(1 / frequencies[patterns], patterns, clusters, shape)
        return cls((members @ terms).toarray(), frequencies)

    @property
    def size(self) -> int:
        """The number of clusters, or of blocks."""
        return int(self.frequencies.sum())

    @property
    def sums(self) -> Floats:
        """The sums over all clusters, shaped (1, terms)."""
        return np.asarray(self.frequencies[None] @ self.patterns)

    def leave_one_out(self, statistic: Statistic) -> Floats:
        """Return the statistic without one cluster of each pattern."""
        return apply_statistic(statistic, self.sums - self.patterns)

    def compute_variance(self, statistic: Statistic) -> Floats:
        """Return each output's jackknife variance over samples of clusters."""
        replicates = self.leave_one_out(statistic)
        deviations = replicates - self.frequencies @ replicates / self.size
        variance: Floats = (self.size - 1) / self.size * (self.frequencies @ deviations**2)
        return variance


@dataclass(frozen=True)
class Bootstrap:
    """How to resample. Each interval starts from `seed`, so none depends on another."""

    seed: int = 0
    resamples: int = 2_000

    def estimate(
        self, sample: Sample, statistic: Statistic, undefined_reasons: Iterable[str]
    ) -> list[Estimate]:
        """Estimate each output of `statistic`, given the reason why each would be undefined."""
        values = apply_statistic(statistic, sample.sums)[0]
        no_interval_reason = "one item gives no interval" if self.resamples else None
        estimates = [
            make_point_estimate(value, reason, no_interval_reason)
            for value, reason in zip(values, undefined_reasons, strict=True)
        ]
        if sample.size < 2 or not self.resamples:
            return estimates
        resampled, jackknife = self._resample(sample, statistic), sample.leave_one_out(statistic)
        return [
            estimate
            if estimate.value is None
            else _compute_interval(estimate.value, replicates, left_out, sample)
            for estimate, replicates, left_out in zip(
                estimates, resampled.T, jackknife.T, strict=True
            )
        ]

    def _resample(self, sample: Sample, statistic: Statistic) -> Floats:
        rng, batches = np.random.default_rng(self.seed), []
        for start in range(0, self.resamples, _RESAMPLE_BATCH_SIZE):
            batch_size = min(_RESAMPLE_BATCH_SIZE, self.resamples - start)
            weights = rng.multinomial(sample.size, sample.frequencies / sample.size, batch_size)
            batches.append(apply_statistic(statistic, weights.astype(np.float64) @ sample.patterns))
        return np.concatenate(batches)


def apply_statistic(statistic: Statistic, sums: Floats) -> Floats:
    """Return `statistic(sums)`, without warnings about division by zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return statistic(sums)


def make_point_estimate(value: float, undefined_reason: str, reason: str | None = None) -> Estimate:
    """Return an estimate without an interval, whose value is None unless `value` is finite."""
    if np.isfinite(value):
        return Estimate(float(value), reason=reason)
    return Estimate(None, reason=undefined_reason)


def _compute_interval(
    value: float, replicates: Floats, jackknife: Floats, sample: Sample
) -> Estimate:
    defined = replicates[np.isfinite(replicates)]
    if not defined.size or np.ptp(defined) < ROUNDING_ERROR:
        return Estimate(value, value, value, "equal in every resample, so no true interval")
    normal, min_fraction = NormalDist(), 0.5 / len(defined)
    is_tied = abs(defined - value) <= ROUNDING_ERROR
    fraction_below = np.mean(defined < value - ROUNDING_ERROR) + np.mean(is_tied) / 2
    bias = normal.inv_cdf(float(np.clip(fraction_below, min_fraction, 1 - min_fraction)))
    acceleration = _compute_acceleration(jackknife, sample.frequencies)
    adjusted = (bias + (bias + z) / (1 - acceleration * (bias + z)) for z in (-Z, Z))
    low, high = np.quantile(defined, [normal.cdf(z) for z in adjusted])
    reason = TOO_FEW_ITEMS if sample.size < MIN_CLUSTERS else None
    if (undefined_fraction := 1 - len(defined) / len(replicates)) > 1 - CONFIDENCE:
        reason = f"undefined in {undefined_fraction:.0%} of resamples"
    return Estimate(value, min(float(low), value), max(float(high), value), reason)


def _compute_acceleration(jackknife: Floats, frequencies: Integers) -> float:
    is_defined = np.isfinite(jackknife)
    jackknife, frequencies = jackknife[is_defined], frequencies[is_defined]
    if not jackknife.size or np.ptp(jackknife) < ROUNDING_ERROR:
        return 0.0
    influence = np.average(jackknife, weights=frequencies) - jackknife
    return float(frequencies @ influence**3 / (6 * (frequencies @ influence**2) ** 1.5))
