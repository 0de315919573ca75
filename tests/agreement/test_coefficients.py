import re

import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from nltk.metrics import masi_distance
from nltk.metrics.agreement import AnnotationTask
from statsmodels.stats import inter_rater

from aspectual.agreement import analyse, explicit_judgments, label_judgments

deterministic = settings(derandomize=True, max_examples=25, deadline=None)


def generate_grids(cells, rater_range=(2, 5)):
    return st.integers(*rater_range).flatmap(
        lambda n: st.lists(st.lists(cells, min_size=n, max_size=n), min_size=2, max_size=15)
    )


complete_grids, incomplete_grids = (
    generate_grids(st.integers(0, 3)),
    generate_grids(st.none() | st.integers(0, 3)),
)


def analyse_grid(grid, *, excluded_rater=None, resamples=0):
    rows = [
        {"item": item, "rater": rater, "label": label}
        for item, labels in enumerate(grid)
        for rater, label in enumerate(labels)
        if str(rater) != excluded_rater
    ]
    return analyse(label_judgments(rows), scale="nominal", resamples=resamples)


def has_variation(grid):
    paired = [[value for value in row if value is not None] for row in grid]
    return len({value for row in paired if len(row) > 1 for value in row}) > 1


@deterministic
@given(complete_grids)
def test_kappa_matches_statsmodels(grid):
    assume(has_variation(grid))
    expected = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(grid)[0])
    assert analyse_grid(grid).fleiss_kappa.value == pytest.approx(expected, abs=1e-9)


@deterministic
@given(incomplete_grids)
def test_alpha_matches_krippendorff_package(grid):
    assume(has_variation(grid))
    expected = krippendorff.alpha(np.array(grid, float).T, level_of_measurement="nominal")
    assert analyse_grid(grid).krippendorff_alpha.value == pytest.approx(expected, abs=1e-9)


@deterministic
@given(incomplete_grids)
def test_unequal_raters_follow_gwets_formulas(grid):
    assume(has_variation(grid))
    rows = [labels for row in grid if (labels := [value for value in row if value is not None])]
    counts = np.array(
        [[row.count(value) for value in {value for r in rows for value in r}] for row in rows]
    )
    raw = np.mean([(r @ (r - 1)) / (r.sum() * (r.sum() - 1)) for r in counts if r.sum() > 1])
    prevalence = (counts / counts.sum(axis=1, keepdims=True)).mean(axis=0)
    fleiss, gwet = prevalence @ prevalence, prevalence @ (1 - prevalence) / (len(prevalence) - 1)
    analysis = analyse_grid(grid)
    assert analysis.raw_agreement.value == pytest.approx(raw)
    assert analysis.fleiss_kappa.value == pytest.approx((raw - fleiss) / (1 - fleiss), abs=1e-9)
    assert analysis.gwet_ac1.value == pytest.approx((raw - gwet) / (1 - gwet), abs=1e-9)


@deterministic
@given(incomplete_grids, st.sampled_from([0, 20]))
@pytest.mark.filterwarnings("ignore::RuntimeWarning:statsmodels")
def test_cohens_kappa_matches_statsmodels(grid, resamples):
    for pair in analyse_grid(grid, resamples=resamples).rater_pairs:
        shared = [[row[int(rater)] for rater in pair.raters] for row in grid]
        shared = [row for row in shared if None not in row]
        assert pair.items == len(shared)
        if has_variation(shared):
            expected = inter_rater.cohens_kappa(inter_rater.to_table(shared)[0]).kappa
            assert pair.cohen_kappa.value == pytest.approx(expected, abs=1e-9)
        else:
            assert pair.cohen_kappa.value is None


@deterministic
@given(incomplete_grids)
def test_kappa_without_rater_equals_kappa_of_others(grid):
    for rater in analyse_grid(grid).raters:
        expected = analyse_grid(grid, excluded_rater=rater.rater).fleiss_kappa.value
        assert rater.kappa_without.value == pytest.approx(expected, abs=1e-9)


@deterministic
@given(complete_grids)
def test_label_kappa_equals_binary_kappa(grid):
    for label in analyse_grid(grid).labels:
        binary = [[str(value) == label.label for value in row] for row in grid]
        assert label.kappa.value == pytest.approx(analyse_grid(binary).fleiss_kappa.value, abs=1e-9)


@deterministic
@given(
    generate_grids(
        st.frozensets(st.sampled_from(["read", "write", "eat", "sing"]), min_size=1), (2, 3)
    )
)
def test_masi_alpha_matches_nltk(grid):
    assume(has_variation(grid))
    cells = [
        (rater, item, verbs) for item, row in enumerate(grid) for rater, verbs in enumerate(row)
    ]
    rows = [{"rater": rater, "item": item, "verbs": verbs} for rater, item, verbs in cells]
    alpha = analyse(explicit_judgments(rows), resamples=0).verbs_masi_alpha["all answers"]
    # Some versions of nltk round the thirds to two decimal places.
    assert alpha.value == pytest.approx(AnnotationTask(cells, masi_distance).alpha(), abs=0.005)


@deterministic
@given(incomplete_grids)
def test_estimate_lies_in_interval_or_has_reason(grid):
    analysis = analyse_grid(grid, resamples=50)
    assert not re.search(r"\b(nan|inf)\b", repr(analysis))
    for estimate in (analysis.fleiss_kappa, analysis.krippendorff_alpha, analysis.gwet_ac1):
        if estimate.low is None:
            assert estimate.reason
        else:
            assert estimate.low <= estimate.value <= estimate.high <= 1 + 1e-9


@pytest.mark.parametrize(
    ("grid", "reason"),
    [
        ([["a", "a"], ["a", "a"]], "only one label"),
        ([["a", "a"], ["b", None]], "only one label"),
        ([["a", None], [None, "b"]], "no item has two"),
        ([], "no item has two"),
    ],
)
def test_undefined_value_has_reason(grid, reason):
    analysis = analyse_grid(grid, resamples=50)
    for estimate in (analysis.fleiss_kappa, analysis.krippendorff_alpha):
        assert (estimate.value, estimate.low, estimate.high) == (None, None, None)
        assert reason in estimate.reason


def test_perfect_agreement_does_not_claim_certainty():
    kappa = analyse_grid([["a", "a"], ["b", "b"]] * 5, resamples=200).fleiss_kappa
    assert kappa.value == 1
    assert "no true interval" in kappa.reason


def test_confusions_and_majorities_are_counted():
    analysis = analyse_grid([["a", "a", "a"], ["a", "a", "b"], ["a", "b", "c"]])
    pairs = {"".join(entry.labels): entry.pairs for entry in analysis.confusions}
    assert pairs == {"aa": 4, "ab": 3, "ac": 1, "bc": 1}
    majorities = [(item.item, item.majority) for item in analysis.most_disputed]
    assert majorities == [("2", ["a", "b", "c"]), ("1", ["a"])]
    assert analysis.labels[0].prevalence == pytest.approx(6 / 9)
    assert analysis.labels[0].specific_agreement == pytest.approx(8 / 12)


def test_rater_profile_has_load_time_and_bias():
    answers = {"ann": "aaaa", "bo": "aabb", "cy": "aabb"}
    rows = [
        {"item": item, "rater": rater, "label": label, "seconds": [1, 2, 4, 100][item]}
        for rater, labels in answers.items()
        for item, label in enumerate(labels)
    ]
    ann = analyse(label_judgments(rows)).raters[0]
    assert (ann.judgments, ann.median_seconds, ann.raw_agreement) == (4, 3, 0.5)
    assert (ann.favours, ann.bias, ann.kappa_without.value) == ("a", 0.5, 1)
