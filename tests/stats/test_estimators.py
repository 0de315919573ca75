import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from aspectual.reporting.estimate import Estimate
from aspectual.stats.estimators import (
    Denominator,
    RowLabels,
    count_sample_copies,
    estimate_difference,
    estimate_proportions,
)
from tests.stats.simulation import Scenario, simulate_coverage, simulate_difference_coverage


def estimate_share(documents, truth, predicted=None, check_count=None, order=None):
    """Return (value, low, high, checks) for one cell, whose first rows (or all) are checked."""
    documents, truth = np.array(documents), np.array(truth, bool)
    predicted = truth if predicted is None else np.array(predicted, bool)
    indices = np.arange(len(truth))
    is_checked = indices < (len(truth) if check_count is None else check_count)
    order = indices if order is None else np.array(order)
    copies = count_sample_copies(indices * 0, order, is_checked)
    is_positive = np.where(is_checked, truth, predicted)
    labels = RowLabels(documents, is_positive, is_checked, ~predicted * 1, copies, truth)
    sizes = np.bincount(documents).astype(float)
    denominator = Denominator(np.array([sizes.sum()]), np.zeros(len(sizes), int), sizes)
    return [column[0] for column in estimate_proportions(labels, denominator)]


@pytest.mark.parametrize(
    "scenario", [Scenario(26, 15, 100), Scenario(500, 0.5, 60, has_word_counts=False)]
)
def test_corrected_intervals_cover_truth_with_biased_classifier(scenario):
    coverage = simulate_coverage(scenario, study_count=800, seed=0)
    assert 0.935 < coverage.share < 0.99
    assert 0.935 < coverage.rate < 0.99


def test_difference_interval_covers_truth_with_different_classifier_errors():
    first, second = Scenario(26, 15, 100), Scenario(12, 20, 50, share=0.4, recall=0.5)
    assert 0.935 < simulate_difference_coverage(first, second, study_count=800, seed=0) < 0.99


@pytest.mark.parametrize("check_count", [0, 9])
def test_uncorrected_share_has_no_interval(check_count):
    value, low, high, _ = estimate_share([0] * 40, [1] * 12 + [0] * 28, check_count=check_count)
    assert value == 0.3
    assert np.isnan([low, high]).all()


def test_one_document_gives_wilson_interval():
    expected = (0.3, *proportion_confint(12, 40, method="wilson"), 0)
    assert estimate_share([0] * 40, [1] * 12 + [0] * 28) == pytest.approx(expected)


def test_independent_difference_gives_newcombe_interval():
    first = Estimate(0.3, *proportion_confint(12, 40, method="wilson"))
    second = Estimate(0.1, *proportion_confint(7, 70, method="wilson"))
    difference = estimate_difference(first, second, are_independent=True)
    expected = confint_proportions_2indep(12, 40, 7, 70, method="newcomb")
    assert difference.interval == pytest.approx(expected)
    widest = estimate_difference(first, second, are_independent=False)
    assert widest.interval == pytest.approx((first.low - second.high, first.high - second.low))


def test_clustering_matches_robust_variance():
    documents = np.repeat(np.arange(12), 20)
    truth = np.random.default_rng(0).random(240) < documents / 12
    fit = sm.OLS(truth * 1.0, np.ones(240)).fit(cov_type="cluster", cov_kwds={"groups": documents})
    mean, error = truth.mean(), fit.bse[0] * stats.t.ppf(0.975, 11) / stats.norm.ppf(0.975)
    size = mean * (1 - mean) / error**2
    expected = proportion_confint(mean * size, size, method="wilson")
    assert estimate_share(documents, truth)[1:3] == pytest.approx(expected)


def test_copies_of_one_sentence_count_as_one_check():
    order = [0] * 30 + list(range(1, 71))
    assert estimate_share([0] * 100, [1] * 100, check_count=30, order=order)[3] == 0
    assert estimate_share([0] * 100, [1] * 100, check_count=39, order=order)[3] == 10


def test_sample_ends_at_first_unchecked_row():
    is_checked = np.array([1, 1, 0, 1, 1, 1], bool)
    copies = count_sample_copies(np.array([0, 0, 0, 0, 1, 1]), np.arange(6), is_checked)
    assert copies.tolist() == [1, 1, 0, 0, 1, 1]


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans(), st.booleans()), min_size=10), st.data())
def test_interval_contains_estimate_and_full_check_gives_truth(rows, data):
    documents, truth, predicted = zip(*rows, strict=True)
    check_count = data.draw(st.integers(10, len(rows)))
    value, low, high, _ = estimate_share(documents, truth, predicted, check_count)
    assert 0 <= low <= value <= high <= 1
    assert estimate_share(documents, truth, predicted)[0] == pytest.approx(np.mean(truth))
