import numpy as np
import pytest

from aspectual.agreement import analyse, label_judgments
from tests.agreement.simulation import (
    Design,
    make_rows,
    measure_detection_rate,
    simulate_codes,
    simulate_rows,
)


def compare_arms(rows, **options):
    return analyse(label_judgments(rows, condition="arm"), resamples=200, **options)


def simulate_arm(design, arm, skill_range, seed):
    codes = simulate_codes(design, np.random.default_rng(seed), skill_range, first_rater=100 * seed)
    return make_rows(codes, arm=arm)


@pytest.mark.parametrize("design", [Design(200, 3), Design(200, 5, 3), Design(200, 30, 3)], ids=str)
def test_unequal_raters_rarely_give_false_effect(design):
    # With fixed raters, up to 40% would. 100 studies cannot distinguish 5% from 8%.
    assert measure_detection_rate(design, study_count=100) <= 0.08


def test_real_gain_is_detected():
    assert measure_detection_rate(Design(200, 10, 3), study_count=60, skill_gain=0.25) >= 0.8


def test_difference_is_condition_minus_baseline():
    design = Design(300, 12, 3)
    rows = simulate_arm(design, "coached", (0.7, 0.9), 1)
    rows += simulate_arm(design, "control", (0.3, 0.5), 2)
    analysis = compare_arms(rows)
    [difference] = analysis.differences
    kappas = {name: arm.fleiss_kappa.value for name, arm in analysis.breakdowns["arm"].items()}
    assert (difference.condition, difference.baseline) == ("coached", "control")
    assert difference.fleiss_kappa.value == pytest.approx(kappas["coached"] - kappas["control"])
    assert 0.2 < difference.fleiss_kappa.low < 0.8**2 - 0.4**2 < difference.fleiss_kappa.high < 0.7
    assert difference.these_raters is None
    assert analysis.raters_per_item == (3, 3)  # labels are compared only within a condition
    assert compare_arms(rows, baseline="coached").differences[0].condition == "control"


def test_two_raters_per_condition_give_no_interval():
    design = Design(50, 2)
    rows = simulate_arm(design, "a", (0.3, 0.7), 1) + simulate_arm(design, "b", (0.3, 0.7), 2)
    [difference] = compare_arms(rows).differences
    assert (difference.fleiss_kappa.low, difference.these_raters) == (None, None)
    assert "too few raters" in difference.fleiss_kappa.reason


def test_same_raters_and_items_stay_paired():
    rows = simulate_rows(0.3, 60, 4, arm="a") + simulate_rows(0.3, 60, 4, arm="b")
    rows[-1]["label"] = "a" if rows[-1]["label"] != "a" else "b"
    [difference] = compare_arms(rows).differences
    for estimate in (difference.fleiss_kappa, difference.these_raters):
        assert estimate.high - estimate.low < 0.08  # each kappa's own is about 0.25 wide
