"""Simulated raters, and how often the intervals cover their true agreement.

A rater knows an item's label with a probability that is their skill, and otherwise guesses. Kappa
is then the square of the raters' mean skill.
"""

from typing import NamedTuple

import numpy as np

from aspectual.agreement import label_judgments
from aspectual.agreement.bootstrap import Bootstrap, Sample
from aspectual.agreement.coefficients import AC1, ALPHA, KAPPA, Coefficients, estimate_agreement
from aspectual.agreement.comparisons import estimate_difference
from aspectual.agreement.counts import LabelCounts
from aspectual.agreement.rounds import estimate_self_agreement
from aspectual.agreement.scales import Distances, Metric
from aspectual.reporting.estimate import Z

THIRDS = (1 / 3, 1 / 3, 1 / 3)
SKILL_RANGE = (0.3, 0.7)
SCOPES = ("these_raters", "new_raters")


class Design(NamedTuple):
    item_count: int
    rater_count: int
    raters_per_item: int | None = None
    """By default, every rater judges every item."""
    prevalence: tuple[float, ...] = THIRDS
    has_unequal_loads: bool = False
    """As in a real crowd, the k-th rater is chosen 1 / k times as often as the first."""
    version_count: int = 1
    """Consecutive items that are versions of one sentence, and share its label and difficulty."""


def assign_raters(design, rng):
    """Return the item and the rater of each judgment."""
    size = design.raters_per_item or design.rater_count
    rates = 1 / np.arange(1, design.rater_count + 1) if design.has_unequal_loads else 1
    arrivals = rng.exponential(size=(design.item_count, design.rater_count)) / rates
    return np.arange(design.item_count).repeat(size), np.argsort(arrivals)[:, :size].ravel()


def draw_truths(design, rng):
    size = design.item_count // design.version_count
    return rng.choice(len(design.prevalence), size, p=design.prevalence).repeat(
        design.version_count
    )


def draw_answers(truths, skills, design, rng):
    guesses = rng.choice(len(design.prevalence), len(truths), p=design.prevalence)
    return np.where(rng.random(len(truths)) < skills, truths, guesses)


def simulate_codes(design, rng, skill_range=SKILL_RANGE, truths=None, first_rater=0):
    """Return the codes of each judgment's item, rater and label. Skills are uniform in a range."""
    if truths is None:
        truths = draw_truths(design, rng)
    items, raters = assign_raters(design, rng)
    skills = rng.uniform(*skill_range, design.rater_count)[raters]
    if design.version_count > 1:
        skills = skills * draw_clarity(design, rng)[items // design.version_count]
    return items, first_rater + raters, draw_answers(truths[items], skills, design, rng)


def draw_clarity(design, rng):
    """Return each sentence's factor on skill: half are clear, and half can only be guessed."""
    return rng.integers(2, size=design.item_count // design.version_count)


def make_rows(codes, **columns):
    return [
        {"item": f"item{item}", "rater": f"rater{rater}", "label": "abcdefgh"[label], **columns}
        for item, rater, label in zip(*(array.tolist() for array in codes), strict=True)
    ]


def simulate_rows(kappa, item_count, rater_count=3, prevalence=THIRDS, **columns):
    """Return the rows of equally skilled raters."""
    design, skill = Design(item_count, rater_count, prevalence=prevalence), kappa**0.5
    return make_rows(simulate_codes(design, np.random.default_rng(0), (skill, skill)), **columns)


def build_coefficients(codes, design, metric=None, *, is_clustered=True):
    items, raters, labels = codes
    counts = LabelCounts.from_codes(
        items,
        items // design.version_count if is_clustered else items,
        raters,
        labels,
        label_count=len(design.prevalence),
        rater_count=2 * design.rater_count,
    )
    return Coefficients(counts, metric or Metric())


def simulate_conditions(design, rng, skill_range=SKILL_RANGE, skill_gain=0.0):
    """Return an intervention and a control, which have the same items and their own raters."""
    truths = draw_truths(design, rng)
    control = simulate_codes(design, rng, skill_range, truths)
    raised_range = np.add(skill_range, skill_gain)
    intervention = simulate_codes(design, rng, raised_range, truths, design.rater_count)
    return build_coefficients(intervention, design), build_coefficients(control, design)


def measure_detection_rate(design, *, study_count, skill_range=SKILL_RANGE, skill_gain=0.0):
    """Return the fraction of studies whose interval for the difference excludes zero."""
    rng, detected_count = np.random.default_rng(0), 0
    for _ in range(study_count):
        conditions = simulate_conditions(design, rng, skill_range, skill_gain)
        low, high = estimate_difference(*conditions, Bootstrap(resamples=0))[0].interval or (0, 0)
        detected_count += low > 0 or (high < 0 and not skill_gain)
    return detected_count / study_count


def measure_fixed_rater_false_positives(design, *, study_count):
    """Return the false positive rate if only the items were resampled."""
    rng, detected_count = np.random.default_rng(0), 0
    for _ in range(study_count):
        intervention, control = simulate_conditions(design, rng)

        def subtract(sums, intervention=intervention, control=control):
            return intervention(np.hsplit(sums, 2)[0]) - control(np.hsplit(sums, 2)[1])

        variance = Sample.from_terms(intervention.terms, control.terms).compute_variance(subtract)
        detected_count += abs(intervention.values[0] - control.values[0]) > Z * variance[0] ** 0.5
    return detected_count / study_count


def measure_coverage(design, skill_range, *, study_count, resamples=2_000, is_clustered=True):
    """Return the fraction of intervals that cover the true value, by coefficient and scope.

    The scope "quoted" is the interval beside the value. Where skills differ, the true value is
    that of the population from which the raters were drawn.
    """
    kappa = np.mean(skill_range) ** 2 / (2 if design.version_count > 1 else 1)
    chance = sum(fraction**2 for fraction in design.prevalence)
    raw, gwet_chance = chance + kappa * (1 - chance), (1 - chance) / (len(design.prevalence) - 1)
    truths = {KAPPA: kappa, ALPHA: kappa, AC1: (raw - gwet_chance) / (1 - gwet_chance)}
    rng = np.random.default_rng(0)
    outcomes = {(name, scope): [] for name in truths for scope in (*SCOPES, "quoted")}
    for _ in range(study_count):
        codes = simulate_codes(design, rng, skill_range)
        coefficients = build_coefficients(codes, design, is_clustered=is_clustered)
        agreement = estimate_agreement(coefficients, Bootstrap(resamples=resamples))
        for (name, scope), hits in outcomes.items():
            is_quoted = scope == "quoted"
            estimate = (
                agreement.get_estimate(name) if is_quoted else getattr(agreement, scope)[name]
            )
            if estimate.interval:
                hits.append(estimate.low <= truths[name] <= estimate.high)
    return {key: np.mean(hits) for key, hits in outcomes.items() if hits}


def measure_ordinal_coverage(design, *, study_count, bias_deviation=0.0):
    """Return the coverage of weighted kappa and ordinal alpha, on noisy seven-point ratings.

    Each rater adds their own constant, with standard deviation `bias_deviation`. Without such
    biases the fixed-rater interval is tested, and otherwise the quoted one.
    """
    metric, rng = Metric("ordinal", np.arange(7.0)), np.random.default_rng(0)

    def simulate(design, *, is_population=False):
        items, raters = assign_raters(design, rng)
        biases = rng.normal(0, bias_deviation, len(items) if is_population else design.rater_count)
        values = rng.normal(3.5, 1.4, design.item_count)[items] + rng.normal(0, 1, len(items))
        values += biases if is_population else biases[raters]
        codes = items, raters, np.clip(values.round(), 0, 6).astype(int)
        return build_coefficients(codes, design._replace(prevalence=(1 / 7,) * 7), metric)

    truths = simulate(Design(200_000, 3), is_population=True).values
    hits = []
    for _ in range(study_count):
        agreement = estimate_agreement(simulate(design), Bootstrap(resamples=500))
        estimates = agreement.new_raters if bias_deviation else agreement.these_raters
        pairs = zip((estimates[KAPPA], estimates[ALPHA]), truths, strict=False)
        hits.append([estimate.low <= truth <= estimate.high for estimate, truth in pairs])
    return np.mean(hits, axis=0)


def simulate_repeats(design, rng, *, error_rate=None, repeat_fraction=0.2):
    """Return the rows of raters who answer a fraction of their items twice.

    By default raters are careless, and know or guess anew each time. With `error_rate`, each has a
    fixed interpretation of each item, drawn in the same way, and guesses instead at that rate.
    """
    truths = draw_truths(design, rng)
    items, raters = assign_raters(design, rng)
    skills = rng.uniform(*SKILL_RANGE, design.rater_count)[raters]
    if error_rate is None:
        intended, accuracy = truths[items], skills
    else:
        accuracy = 1 - error_rate
        intended = draw_answers(truths[items], skills / accuracy, design, rng)
    first, second = (draw_answers(intended, accuracy, design, rng) for _ in range(2))
    is_repeated = rng.random(len(items)) < repeat_fraction
    repeats = items[is_repeated], raters[is_repeated], second[is_repeated]
    return make_rows((items, raters, first), round="first") + make_rows(repeats, round="repeat")


def measure_self_agreement(design, *, study_count, error_rate=None):
    """Return the analysis of the repeats in each study."""
    rng = np.random.default_rng(0)
    studies = (simulate_repeats(design, rng, error_rate=error_rate) for _ in range(study_count))
    return [
        estimate_self_agreement(label_judgments(rows), Distances(), Bootstrap()) for rows in studies
    ]
