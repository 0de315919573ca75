"""Differences in agreement between conditions."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from aspectual.agreement import random_raters
from aspectual.agreement.bootstrap import Bootstrap, Sample, apply_statistic
from aspectual.agreement.coefficients import Coefficients
from aspectual.agreement.scales import Floats
from aspectual.errors import InvalidParameterError
from aspectual.formatting import format_names
from aspectual.judgments.table import CONTROL, UNKNOWN_RATER
from aspectual.reporting.estimate import Estimate

_UNDEFINED = "agreement is undefined in a condition"


class Difference(Struct, frozen=True):
    """A condition's coefficients minus the baseline's, with random-rater intervals."""

    condition: str
    baseline: str
    fleiss_kappa: Estimate
    krippendorff_alpha: Estimate
    these_raters: Estimate | None = None
    """Kappa's difference with a fixed-rater interval. It exists only if the same people judged
    both conditions, since it would otherwise mistake a difference between people for an effect."""


def compare_conditions(
    conditions: Mapping[str, Coefficients], baseline: str | None, bootstrap: Bootstrap
) -> list[Difference]:
    """Compare each condition with `baseline`, which defaults to "control" or else the first."""
    if not conditions:
        return []
    baseline = baseline or min(conditions, key=lambda name: name.casefold() != CONTROL)
    if baseline not in conditions:
        raise InvalidParameterError("baseline", baseline, f"one of {format_names(conditions)}")
    return [
        Difference(name, baseline, *estimate_difference(condition, conditions[baseline], bootstrap))
        for name, condition in conditions.items()
        if name != baseline
    ]


def estimate_difference(
    condition: Coefficients, baseline: Coefficients, bootstrap: Bootstrap
) -> tuple[Estimate, Estimate, Estimate | None]:
    """Return the three estimates of a `Difference`."""

    def subtract(sums: Floats) -> Floats:
        condition_sums, baseline_sums = np.hsplit(sums, 2)
        return condition(condition_sums) - baseline(baseline_sums)

    # A cluster is resampled with its judgments in both conditions, which keeps them paired.
    sample = Sample.from_terms(condition.terms, baseline.terms)
    values = apply_statistic(subtract, sample.sums)[0].tolist()
    if not np.isfinite(values[0]):
        return Estimate(None, reason=_UNDEFINED), Estimate(None, reason=_UNDEFINED), None
    reasons = map(random_raters.get_unavailable_reason, (condition.counts, baseline.counts))
    if reason := next(filter(None, reasons), None):
        kappa, alpha, *_ = (Estimate(value, reason=reason) for value in values)
    else:
        influences = [condition.influence, baseline.influence]
        kappa, alpha, *_ = random_raters.estimate(sample, subtract, influences)
    raters, baseline_raters = (
        np.unique(side.counts.judgment_raters) for side in (condition, baseline)
    )
    if UNKNOWN_RATER in raters or not np.array_equal(raters, baseline_raters):
        return kappa, alpha, None
    [fixed] = bootstrap.estimate(sample, lambda sums: subtract(sums)[:, :1], [_UNDEFINED])
    return kappa, alpha, fixed
