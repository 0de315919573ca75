import numpy as np
import pytest

from aspectual.agreement import analyse, label_judgments, power
from tests.agreement.simulation import Design, measure_detection_rate, simulate_rows
from tests.judgments.support import get_results, run_agree

NLI = power.get_assumptions("nli")


def test_expected_interval_at_papers_size():
    interval = power.compute_expected_interval(76, **NLI)
    assert interval.interval == pytest.approx((0.12, 0.36), abs=0.01)
    assert power.compute_item_count(interval.high - interval.low, **NLI) in (76, 77)


def test_planned_width_matches_measured_width():
    item_count = power.compute_item_count(0.1, **power.get_assumptions("explicit"))
    kappa = analyse(label_judgments(simulate_rows(0.18, item_count, 2, (0.5, 0.5)))).fleiss_kappa
    assert kappa.high - kappa.low == pytest.approx(0.1, rel=0.1)


def test_planned_comparison_has_stated_power():
    item_count, rater_count = power.plan_comparison(0.2, **NLI)
    assert rater_count == power.compute_rater_count(item_count, **NLI) >= 10
    assert power.compute_detectable_effect(item_count, rater_count, **NLI) == 0.2
    detection_rate = measure_detection_rate(
        Design(item_count, rater_count, 3),
        study_count=100,
        skill_range=np.add(0.24**0.5, (-0.2, 0.2)),
        skill_gain=0.44**0.5 - 0.24**0.5,
    )
    assert 0.68 <= detection_rate <= 0.92


def test_detectable_effect_shrinks_with_study_size():
    sizes = [(1_000, 2), (76, 3), (76, 10), (760, 10)]
    impossible, *effects = (power.compute_detectable_effect(*size, **NLI) for size in sizes)
    assert impossible is None
    assert effects[0] > effects[1] > effects[2]


def test_plan_is_printed_as_text_and_json():
    assert "0.19 to 0.29" in run_agree("--plan", 0.1)
    plan = get_results("--plan", 0.1, "--plan-task", "explicit")
    assert plan["items"] == pytest.approx(1487, abs=15)
    assert list(plan) == ["items", "low", "high", "raters", "kappa", "labels"]
    plan = get_results("--plan-gain", 0.15)
    expected = f"{plan['items']} items with 3 raters each, shared among {plan['people']} people"
    assert expected in run_agree("--plan-gain", 0.15)
    assert "pass one of" in run_agree(exit_code=2)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--plan", "0"],
        ["--plan=0.1", "--plan-raters", "1"],
        ["--plan=0.1", "--plan-kappa", "1"],
        ["--plan=0.1", "--plan-kappa", "nan"],
        ["--plan-gain", "0"],
        ["--plan-gain", "0.8"],
        ["--plan-gain", "nan"],
    ],
    ids=" ".join,
)
def test_invalid_plan_names_flag(arguments):
    assert f"Error: {arguments[-2]} is " in run_agree(*arguments, exit_code=1)
