import krippendorff
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from nltk.metrics.agreement import AnnotationTask
from statsmodels.stats import inter_rater

from aspectual.agreement import analyse, label_judgments
from aspectual.errors import InputError
from tests.judgments.support import format_csv, get_suggested_results

POINTS = (-2, 1, 2, 3, 10)  # unevenly spaced, and out of order as text
deterministic = settings(derandomize=True, max_examples=12, deadline=None)
weighted_scales = pytest.mark.parametrize(("scale", "power"), [("ordinal", 1), ("interval", 2)])


def generate_grids(cells):
    return st.lists(st.lists(cells, min_size=3, max_size=3), min_size=4, max_size=12)


def analyse_grid(grid, **options):
    rows = [
        {"item": item, "rater": rater, "label": label}
        for item, labels in enumerate(grid)
        for rater, label in enumerate(labels)
    ]
    return analyse(label_judgments(rows), resamples=0, **options)


@pytest.mark.parametrize("scale", ["ordinal", "interval"])
@deterministic
@given(generate_grids(st.sampled_from([*POINTS, None])))
def test_alpha_matches_krippendorff_package(scale, grid):
    alpha = analyse_grid(grid, scale=scale).krippendorff_alpha.value
    assume(alpha is not None)
    expected = krippendorff.alpha(np.array(grid, float).T, level_of_measurement=scale)
    assert alpha == pytest.approx(expected, abs=1e-9)


@weighted_scales
@deterministic
@given(generate_grids(st.sampled_from(POINTS)))
def test_weighted_kappas_match_nltk_and_statsmodels(scale, power, grid):
    assume(all(len(set(column)) > 1 for column in zip(*grid, strict=True)))
    analysis = analyse_grid(grid, scale=scale)
    cells = [
        (rater, item, value) for item, row in enumerate(grid) for rater, value in enumerate(row)
    ]
    alpha = AnnotationTask(cells, lambda a, b: abs(a - b) ** power).alpha()
    # With no gaps, kappa is alpha but for drawing its chance pairs with replacement.
    kappa = 1 - (1 - alpha) * len(cells) / (len(cells) - 1)
    assert analysis.fleiss_kappa.value == pytest.approx(kappa, abs=1e-9)

    weights = np.abs(np.subtract.outer(POINTS, POINTS)) ** power
    indices = np.searchsorted(POINTS, grid)
    for pair in analysis.rater_pairs:
        table = np.zeros(weights.shape)
        np.add.at(table, tuple(indices[:, int(rater)] for rater in pair.raters), 1)
        expected = inter_rater.cohens_kappa(table, weights=weights, return_results=False)
        assert pair.cohen_kappa.value == pytest.approx(expected, abs=1e-9)


def test_ac2_and_kappa_without_rater_are_weighted():
    grid = [[1, 2, 1], [3, 3, 2], [1, 1, 3], [2, 2, 2]]
    analysis = analyse_grid(grid, scale="ordinal")
    raw, prevalence = 1 - np.mean([1 / 3, 1 / 3, 2 / 3, 0]), np.array([4, 5, 3]) / 12
    chance = (3 + 4 * 0.5) / (3 * 2) * prevalence @ (1 - prevalence)
    assert analysis.gwet_ac1.value == pytest.approx((raw - chance) / (1 - chance))
    expected = analyse_grid([row[1:] for row in grid], scale="ordinal").fleiss_kappa.value
    assert analysis.raters[0].kappa_without.value == pytest.approx(expected)


def test_words_on_scale_need_order():
    words, numbers = ["Bad", "fair", "good"], [[0, 1], [2, 2], [1, 2], [0, 0]]
    grid = [[words[number] for number in row] for row in numbers]
    analysis = analyse_grid(grid, order=words)
    assert analysis.fleiss_kappa == analyse_grid(numbers, scale="ordinal").fleiss_kappa
    assert [entry.label for entry in analysis.labels] == ["bad", "fair", "good"]
    with pytest.raises(InputError, match="in `order=`"):
        analyse_grid(grid, scale="ordinal")
    with pytest.raises(InputError, match="lacks 'good'"):
        analyse_grid(grid, order=words[:2])


def test_scale_points_can_have_descriptions():
    grid = [["1 (very odd)", "2"], ["7 - fine", "6"], ["2", "2"]]
    with pytest.raises(InputError, match="scale='ordinal'"):
        analyse_grid(grid)
    expected = analyse_grid([[1, 2], [7, 6], [2, 2]], scale="interval").krippendorff_alpha
    assert analyse_grid(grid, scale="interval").krippendorff_alpha == expected


def test_numeric_labels_need_scale(write_file):
    path = write_file("item,r1,r2\na,1,2\nb,2,1\nc,6,7\nd,7,6\ne,4,skip\n")
    alphas = {
        results["scale"]: results["krippendorff_alpha"]["value"]
        for results in get_suggested_results(path)
    }
    assert alphas["nominal"] < 0 < 0.5 < alphas["ordinal"] < alphas["interval"]


def test_slider_values_suggest_only_interval_scale(write_file):
    path = write_file(format_csv(("r1", "r2"), [(value, value + 3) for value in range(0, 98, 7)]))
    assert [results["scale"] for results in get_suggested_results(path)] == ["interval"]


def test_two_numbers_need_no_scale():
    assert analyse_grid([[0, 0], [1, 1]]).fleiss_kappa.value == 1
