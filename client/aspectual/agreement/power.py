"""The number of items and raters that a study needs."""

import math
from bisect import bisect_left
from functools import cache
from typing import NamedTuple, TypedDict

import numpy as np
from scipy.special import stdtrit

from aspectual.agreement.bootstrap import MIN_CLUSTERS, Sample
from aspectual.agreement.coefficients import Coefficients
from aspectual.agreement.counts import LabelCounts
from aspectual.agreement.random_raters import MIN_RATERS
from aspectual.agreement.scales import Metric
from aspectual.errors import InvalidParameterError
from aspectual.judgments.protocols import NLI, PROTOCOLS
from aspectual.reporting.estimate import CONFIDENCE, Estimate, Z

POWER = 0.8
MAX_RATERS_PER_ITEM = 100
_MAX_LABELS = 100
_MAX_ITEMS = 1_000_000
_MIN_PLANNED_RATERS = 10
_SIMULATED_JUDGMENTS = 600_000
_SKILL_VARIANCE = 0.4**2 / 12  # of a probability of knowing the label, uniform in a range of 0.4


class Assumptions(TypedDict):
    """The keyword arguments of every function here. Labels are taken as equally frequent."""

    raters: int
    """For each item."""
    kappa: float
    labels: int


class ComparisonPlan(NamedTuple):
    """What each of two conditions needs."""

    items: int
    people: int


def get_assumptions(
    task: str, raters: int | None = None, kappa: float | None = None
) -> Assumptions:
    """Return a task's defaults, overridden by `raters` and `kappa`.

    A task without a published kappa takes that of NLI.
    """
    protocol = PROTOCOLS[task]
    default_kappa = protocol.published_kappa or NLI.published_kappa or 0
    return Assumptions(
        raters=protocol.raters_per_item if raters is None else raters,
        kappa=default_kappa if kappa is None else kappa,
        labels=len(protocol.labels),
    )


def compute_expected_interval(
    item_count: int, *, raters: int, kappa: float, labels: int
) -> Estimate:
    """Return the fixed-rater interval to expect for Fleiss' kappa."""
    if item_count < 1:
        raise InvalidParameterError("item_count", item_count, "at least 1")
    margin = Z * _simulate_deviation(raters, kappa, labels) / math.sqrt(item_count)
    return Estimate(kappa, max(kappa - margin, -1 / (raters - 1)), min(kappa + margin, 1.0))


def compute_item_count(width: float, *, raters: int, kappa: float, labels: int) -> int:
    """Return the number of items at which the fixed-rater interval is `width` wide."""
    if not 0.001 <= width <= 1:
        raise InvalidParameterError("width", width, "a number from 0.001 to 1")
    return max(2, math.ceil((2 * Z * _simulate_deviation(raters, kappa, labels) / width) ** 2))


def compute_rater_count(item_count: int, *, raters: int, kappa: float, labels: int) -> int:
    """Return the number of people in each condition over whom to spread a comparison's work.

    With that many, the choice of raters adds half as much variance as the choice of items.
    """
    item_variance = _simulate_deviation(raters, kappa, labels) ** 2 / item_count
    required = math.ceil(2 * _compute_rater_variance(kappa) / item_variance)
    return min(max(required, _MIN_PLANNED_RATERS, raters), item_count * raters)


def compute_detectable_effect(
    item_count: int, rater_count: int, *, raters: int, kappa: float, labels: int
) -> float | None:
    """Return the smallest gain over `kappa` that has 80% power, or None if none has.

    Each condition has `item_count` items and its own `rater_count` people.
    """
    if rater_count < MIN_RATERS:
        return None
    assumptions = Assumptions(raters=raters, kappa=kappa, labels=labels)
    gains = (hundredths / 100 for hundredths in range(1, math.ceil(100 * (1 - kappa))))
    return next(
        (gain for gain in gains if _has_power(gain, item_count, rater_count, **assumptions)), None
    )


def plan_comparison(gain: float, *, raters: int, kappa: float, labels: int) -> ComparisonPlan:
    """Return the items and people with which a gain over `kappa` has 80% power."""
    _check_assumptions(raters, kappa, labels)
    if not 0.01 <= gain < 1 - kappa:
        raise InvalidParameterError("gain", gain, f"a number from 0.01 to below {1 - kappa:.2f}")
    assumptions = Assumptions(raters=raters, kappa=kappa, labels=labels)

    def is_sufficient(item_count: int) -> bool:
        rater_count = compute_rater_count(item_count, **assumptions)
        return _has_power(gain, item_count, rater_count, **assumptions)

    item_count = bisect_left(range(_MAX_ITEMS), True, lo=MIN_CLUSTERS, key=is_sufficient)
    return ComparisonPlan(item_count, compute_rater_count(item_count, **assumptions))


def _has_power(
    gain: float, item_count: int, rater_count: int, *, raters: int, kappa: float, labels: int
) -> bool:
    """Return whether a t test detects `gain` with probability `POWER`."""
    item_variance = 2 * _simulate_deviation(raters, kappa, labels) ** 2 / item_count
    rater_variance = sum(map(_compute_rater_variance, (kappa, kappa + gain))) / rater_count
    degrees_of_freedom = 2 * (rater_count - 1)
    quantiles = stdtrit(degrees_of_freedom, [(1 + CONFIDENCE) / 2, POWER])
    return bool(gain >= quantiles.sum() * math.sqrt(item_variance + rater_variance))


def _compute_rater_variance(kappa: float) -> float:
    """Return one rater's contribution. Kappa is the squared mean skill, so its slope is 2√kappa."""
    return 4 * kappa * _SKILL_VARIANCE


def _check_assumptions(raters: int, kappa: float, labels: int) -> None:
    if not 2 <= raters <= MAX_RATERS_PER_ITEM:
        raise InvalidParameterError("raters", raters, f"2 to {MAX_RATERS_PER_ITEM} for each item")
    if not 2 <= labels <= _MAX_LABELS:
        raise InvalidParameterError("labels", labels, f"2 to {_MAX_LABELS}")
    if not 0 <= kappa < 1:
        raise InvalidParameterError("kappa", kappa, "a number from 0 to below 1")


@cache
def _simulate_deviation(raters: int, kappa: float, labels: int) -> float:
    """Return kappa's jackknife standard error, times the square root of the number of items."""
    _check_assumptions(raters, kappa, labels)
    # A simulated rater knows an item's label with probability √kappa, and otherwise guesses.
    rng, item_count = np.random.default_rng(0), _SIMULATED_JUDGMENTS // raters
    items, rater_codes = np.divmod(np.arange(item_count * raters), raters)
    truths = rng.integers(labels, size=item_count)[items]
    guesses = rng.integers(labels, size=len(items))
    answers = np.where(rng.random(len(items)) < math.sqrt(kappa), truths, guesses)
    counts = LabelCounts.from_codes(
        items, items, rater_codes, answers, label_count=labels, rater_count=raters
    )
    coefficients = Coefficients(counts, Metric())
    variance = Sample.from_terms(coefficients.terms).compute_variance(coefficients)[0]
    return math.sqrt(item_count * variance)
