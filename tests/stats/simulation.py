"""Simulated corpus studies, to measure how often the intervals cover the true figure.

Documents differ in length, in how often they use the verbs, and in how often that is coercion. The
classifier is biased, and more so in some documents than in others. The true figure is that of the
population from which the documents are drawn.
"""

from typing import NamedTuple

import numpy as np

from aspectual.stats.estimators import (
    Denominator,
    RowLabels,
    count_sample_copies,
    estimate_difference,
    estimate_proportions,
)

ROWS_PER_WORD = 0.001


class Scenario(NamedTuple):
    document_count: int
    rows_per_document: float
    """The mean number of direct objects in a document."""
    check_count: int
    share: float = 0.2
    """The true proportion of coercion."""
    recall: float = 0.7
    false_positive_rate: float = 0.2
    has_word_counts: bool = True
    """Whether each document's number of words is known."""


class Coverage(NamedTuple):
    share: float
    rate: float
    width: float
    """The mean width of the share's interval."""


def simulate_coverage(scenario, study_count, seed, *, is_clustered=True):
    """Return the coverage of the intervals of shares and rates."""
    shares, rates = simulate_studies(scenario, study_count, seed, is_clustered=is_clustered)

    def measure_coverage(proportions, truth):
        return float(np.mean((proportions.low <= truth) & (truth <= proportions.high)))

    return Coverage(
        measure_coverage(shares, scenario.share),
        measure_coverage(rates, scenario.share * ROWS_PER_WORD),
        float(np.mean(shares.high - shares.low)),
    )


def simulate_difference_coverage(first, second, study_count, seed):
    """Return the coverage of the interval of the difference between two scenarios' shares."""
    first_shares, _ = simulate_studies(first, study_count, seed)
    second_shares, _ = simulate_studies(second, study_count, seed + 1)
    differences = [
        estimate_difference(
            first_shares.get_estimate(index, 1),
            second_shares.get_estimate(index, 1),
            are_independent=True,
        )
        for index in range(study_count)
    ]
    truth = first.share - second.share
    return float(np.mean([estimate.low <= truth <= estimate.high for estimate in differences]))


def simulate_studies(scenario, study_count, seed, *, is_clustered=True):
    """Return the estimated shares and rates of many studies, as the cells of one table."""
    rng = np.random.default_rng(seed)
    document_count = study_count * scenario.document_count
    document_studies = np.repeat(np.arange(study_count), scenario.document_count)
    words = rng.gamma(3, scenario.rows_per_document / ROWS_PER_WORD / 3, document_count)
    row_counts = rng.poisson(words * ROWS_PER_WORD * rng.gamma(5, 1 / 5, document_count))
    documents = np.repeat(np.arange(document_count), row_counts)
    studies, row_indices = document_studies[documents], np.arange(len(documents))

    def draw_outcomes(mean, concentration):
        """Draw for each row, with a probability that varies by document."""
        probabilities = rng.beta(mean * concentration, (1 - mean) * concentration, document_count)
        return rng.random(len(documents)) < probabilities[documents]

    is_coercion = draw_outcomes(scenario.share, 6)
    is_predicted = np.where(
        is_coercion,
        draw_outcomes(scenario.recall, 20),
        draw_outcomes(scenario.false_positive_rate, 20),
    )

    order = rng.permutation(len(documents))
    positions = row_indices - np.searchsorted(studies, studies)
    is_checked = np.zeros(len(documents), bool)
    is_checked[np.lexsort((order, studies))] = positions < scenario.check_count

    labels = RowLabels(
        clusters=documents if is_clustered else row_indices,
        is_positive=np.where(is_checked, is_coercion, is_predicted),
        is_manual=is_checked,
        strata=(~is_predicted).astype(np.intp),
        sample_copies=count_sample_copies(studies, order, is_checked),
        is_positive_in_sample=is_coercion,
    )
    study_rows = np.bincount(studies, minlength=study_count).astype(float)
    study_words = np.bincount(document_studies, words)
    if is_clustered:
        per_row = Denominator(study_rows, document_studies, row_counts.astype(float))
        per_word = Denominator(study_words, document_studies, words * scenario.has_word_counts)
    else:
        per_row = Denominator(study_rows, studies, np.ones(len(studies)))
        per_word = Denominator(study_words, studies, np.zeros(len(studies)))
    return estimate_proportions(labels, per_row), estimate_proportions(labels, per_word)
