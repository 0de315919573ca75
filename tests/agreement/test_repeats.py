import numpy as np
import pytest

from aspectual.agreement import analyse, label_judgments, render_report
from tests.agreement.simulation import Design, measure_self_agreement, simulate_repeats
from tests.judgments.support import get_results


@pytest.mark.parametrize(
    ("error_rate", "expected"), [(None, "noise"), (0.0, "stable"), (0.1, "stable")]
)
def test_repeats_distinguish_noise_from_ambiguity(error_rate, expected):
    results = measure_self_agreement(Design(200, 10, 3), study_count=6, error_rate=error_rate)
    findings = [result.finding for result in results]
    assert set(findings) - {"undecided"} == {expected}
    assert findings.count(expected) >= 4
    kappas = [result.with_others.value for result in results]
    assert np.mean(kappas) == pytest.approx(0.25, abs=0.07)


def test_repeats_enter_no_other_result():
    rows = simulate_repeats(Design(40, 5, 3), np.random.default_rng(0), error_rate=0.1)
    analysis = analyse(label_judgments(rows), resamples=200)
    expected = analyse(
        label_judgments(row for row in rows if row["round"] == "first"), resamples=200
    )
    fields = analysis.__struct_fields__
    differing = [name for name in fields if getattr(analysis, name) != getattr(expected, name)]
    assert differing == ["self_agreement"]
    assert "kappa with oneself was" in render_report(analysis)


def test_repeats_option_reads_second_answer_as_repeat(write_file):
    rows = "1,a,x 1,b,y 2,a,x 2,b,x 3,a,y 3,b,x 1,a,x 2,a,y 3,a,y 1,b,y 1,b,x"
    results = get_results(write_file("\n".join(["item,rater,label", *rows.split()])), "--repeats")
    repeats = results["self_agreement"]["all"]
    assert (results["judgments"], repeats["repeats"], repeats["finding"]) == (6, 4, "undecided")
    assert repeats["stable_share"]["value"] == pytest.approx(1 - 1 / 3)
    assert "Excluded 1 later answer." in results["notes"]
