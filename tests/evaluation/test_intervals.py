import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

from aspectual.evaluation.intervals import estimate_difference, estimate_mean


@settings(derandomize=True)
@given(st.lists(st.booleans(), min_size=1, max_size=80), st.integers(1, 4))
def test_mean_interval_is_agresti_coull_for_any_cluster_size(hits, cluster_size):
    clusters = np.arange(len(hits)).repeat(cluster_size)
    mean = estimate_mean(np.array(hits, float).repeat(cluster_size), clusters)
    expected = proportion_confint(sum(hits), len(hits), method="agresti_coull")
    assert (mean.low, mean.high) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("item_count", "win_rate", "loss_rate"), [(15, 0.1, 0), (76, 0.2, 0.2), (300, 0.1, 0)]
)
def test_difference_interval_covers_true_value(item_count, win_rate, loss_rate):
    rng, covered_count = np.random.default_rng(0), 0
    probabilities = [win_rate, loss_rate, 1 - win_rate - loss_rate]
    for _ in range(500):
        differences = rng.choice([1.0, -1.0, 0.0], item_count, p=probabilities)
        scores, other_scores = differences.clip(0, 1), (-differences).clip(0, 1)
        mean = estimate_difference(scores, other_scores, np.arange(item_count))
        covered_count += mean.low <= win_rate - loss_rate <= mean.high
    assert covered_count / 500 >= 0.93
