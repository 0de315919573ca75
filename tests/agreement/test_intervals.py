import random

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats import inter_rater

from aspectual.agreement import analyse, bootstrap, label_judgments
from aspectual.agreement.coefficients import KAPPA, Coefficients, estimate_agreement
from aspectual.agreement.counts import LabelCounts
from aspectual.agreement.scales import Metric
from tests.agreement.simulation import (
    SKILL_RANGE,
    Design,
    make_rows,
    measure_coverage,
    simulate_codes,
    simulate_rows,
)
from tests.judgments.support import format_csv, get_results, run_agree


def estimate_fixed_kappa(rows, resamples=2_000):
    coefficients = Coefficients(LabelCounts.from_judgments(label_judgments(rows)), Metric())
    agreement = estimate_agreement(coefficients, bootstrap.Bootstrap(resamples=resamples))
    return agreement.these_raters[KAPPA]


def write_rows(write_file, rows):
    return write_file(format_csv(rows[0], [row.values() for row in rows]))


def test_intervals_cover_truth_at_papers_size():
    design, skill = Design(76, 3, prevalence=(0.5, 0.3, 0.2)), 0.24**0.5
    coverage = measure_coverage(design, (skill, skill), study_count=150, resamples=400)
    for (_, scope), fraction in coverage.items():
        assert 0.9 <= fraction <= (0.99 if scope == "these_raters" else 1)


def test_quoted_interval_covers_population_of_raters():
    coverage = measure_coverage(Design(200, 6), SKILL_RANGE, study_count=100, resamples=200)
    assert coverage[KAPPA, "these_raters"] < 0.75
    assert coverage[KAPPA, "quoted"] >= 0.9


def test_output_leads_with_random_rater_interval(write_file):
    path = write_rows(
        write_file, make_rows(simulate_codes(Design(60, 5), np.random.default_rng(0)))
    )
    results = get_results(path)
    kappa, fixed = results[KAPPA], results["these_raters"][KAPPA]
    assert (results["intervals_for"], kappa) == ("new_raters", results["new_raters"][KAPPA])
    assert kappa["low"] < fixed["low"] < fixed["high"] < kappa["high"]
    assert "{value:.3f} [{low:.3f},{high:.3f}]".format(**kappa) in run_agree(
        path, "--resamples=200"
    )


def test_clustering_versions_restores_coverage():
    design, arguments = Design(120, 4, version_count=3), {"study_count": 120, "resamples": 300}
    clustered = measure_coverage(design, (0.9, 0.9), **arguments)
    independent = measure_coverage(design, (0.9, 0.9), **arguments, is_clustered=False)
    assert independent[KAPPA, "these_raters"] < 0.86
    assert clustered[KAPPA, "these_raters"] >= 0.9


@pytest.mark.parametrize(
    ("column", "arguments"),
    [
        ("premise", []),
        ("item_set", []),
        ("frame", ["--cluster", "frame"]),
        ("frame", ["--item", "frame,condition"]),
    ],
)
def test_identical_versions_do_not_narrow_interval(write_file, column, arguments):
    rows = simulate_rows(0.4, 30, 2)
    expected = estimate_fixed_kappa(rows, 200)
    versions = [
        {**row, "item": f"{row['item']}.{version}", column: row["item"], "condition": version}
        for row in rows
        for version in "abc"
    ]
    results = get_results(write_rows(write_file, versions), *arguments)
    assert (results["items"], results["collected"]["clusters"]) == (90, 30)
    assert (results[KAPPA]["low"], results[KAPPA]["high"]) == pytest.approx(
        expected.interval, abs=0.06
    )


@pytest.mark.parametrize(
    ("design", "changes", "reason"),
    [
        (Design(40, 2), {}, "too few raters"),
        (Design(40, 6, 3), {"rater": None}, "not all the raters are known"),
        (Design(9, 6, 3), {}, "too few items"),
    ],
)
def test_fixed_rater_interval_is_fallback(design, changes, reason):
    rows = make_rows(simulate_codes(design, np.random.default_rng(0)), **changes)
    analysis = analyse(label_judgments(rows), resamples=200)
    kappa = analysis.new_raters[KAPPA]
    assert (kappa.low, kappa.high) == (None, None)
    assert reason in kappa.reason
    assert analysis.intervals_for == "these_raters"
    assert analysis.fleiss_kappa == analysis.these_raters[KAPPA]


def test_raters_with_tiny_loads_do_not_count():
    visitors = [{"item": "item0", "rater": f"visitor{number}", "label": "a"} for number in range(8)]
    analysis = analyse(label_judgments(simulate_rows(0.3, 100, 2) + visitors), resamples=200)
    assert analysis.people == 10
    assert "too few raters" in analysis.new_raters[KAPPA].reason


def test_fixed_rater_interval_matches_scipy_bca():
    rows = simulate_rows(0.5, 60, prevalence=(0.7, 0.2, 0.1))
    counts = inter_rater.aggregate_raters(np.reshape([row["label"] for row in rows], (-1, 3)))[0]
    expected = stats.bootstrap(
        (np.arange(60),), lambda items: inter_rater.fleiss_kappa(counts[items]), rng=0
    ).confidence_interval
    assert estimate_fixed_kappa(rows, 20_000).interval == pytest.approx(tuple(expected), abs=0.01)


def test_resampling_blocks_keeps_interval_width(monkeypatch):
    rows = simulate_rows(0.3, 3_000, 6, [1 / 8] * 8)
    exact = estimate_fixed_kappa(rows)
    monkeypatch.setattr(bootstrap, "MAX_PATTERNS", 400)
    blocked = estimate_fixed_kappa(rows)
    assert blocked != exact
    assert blocked.value == pytest.approx(exact.value)
    assert blocked.high - blocked.low == pytest.approx(exact.high - exact.low, rel=0.15)


def test_intervals_depend_on_seed_and_not_row_order():
    rows = simulate_rows(0.3, 50)
    first = analyse(label_judgments(rows))
    random.Random(0).shuffle(rows)
    second, reseeded = analyse(label_judgments(rows)), analyse(label_judgments(rows), seed=1)
    assert second.these_raters == first.these_raters != reseeded.these_raters
    assert second.fleiss_kappa.interval == pytest.approx(first.fleiss_kappa.interval)


def test_interval_from_few_items_is_flagged():
    kappas = (estimate_fixed_kappa(simulate_rows(0.3, item_count, 5)) for item_count in (9, 10))
    assert [kappa.reason for kappa in kappas] == ["too few items", None]
