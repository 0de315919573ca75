"""A study's typed answers, and their export."""

import krippendorff
import msgspec
import numpy as np
import pytest

from aspectual.agreement import analyse, read_judgments, render_report
from aspectual.agreement.report.methods import format_methods
from aspectual.judgments.protocols import ACCEPTABILITY, GRADED_NLI
from aspectual.judgments.study import Judgment, build_study_judgments
from tests.judgments.support import format_csv

KINDS = ("attested", "likely", "implausible")
NOISE = {"control": 2.0, "context": 0.6}
ITEM_COUNT, RATER_COUNT = 36, 5


def simulate_ratings():
    """Return each condition's ratings, by item and rater. Context reduces the noise."""
    rng = np.random.default_rng(0)
    means = rng.uniform(1, 7, (ITEM_COUNT, 1))
    return {
        condition: np.clip(rng.normal(means, noise, (ITEM_COUNT, RATER_COUNT)).round(), 1, 7)
        for condition, noise in NOISE.items()
    }


RATINGS = simulate_ratings()


def make_rows(protocol):
    """Return the typed rows and the exported ones. Item 0 is ungrammatical in the control."""
    typed, exported = [], []
    for condition, ratings in RATINGS.items():
        for (item, rater), rating in np.ndenumerate(ratings):
            is_marked = (condition, item, rater) == ("control", 0, 0)
            answers = {"rating": f"{rating:.0f}", "ungrammatical": "yes" if is_marked else "no"}
            answers = {question: answers[question] for question in protocol.questions}
            attributes = {"selection": "random", "generated": "no", "pair_kind": KINDS[item % 3]}
            attributes |= {"stimulus_set": f"set{item // 2}", "premise": f"Sentence {item}."}
            keys = {"item": f"item{item}", "rater": f"{condition}{rater}", "condition": condition}
            derived = protocol.derive_label(answers)
            typed.append(
                Judgment(**keys, derived=derived, seconds=1.5 + rater, attributes=attributes)
            )
            exported.append(
                keys | answers | attributes | {"seconds": 1.5 + rater, "round": "first"}
            )
    return typed, exported


def analyse_study(protocol):
    return analyse(build_study_judgments(make_rows(protocol)[0], protocol), resamples=200)


def compute_alpha(ratings):
    return krippendorff.alpha(ratings.T, level_of_measurement="ordinal")


@pytest.mark.parametrize(
    "protocol", [GRADED_NLI, ACCEPTABILITY], ids=lambda protocol: protocol.task
)
def test_export_gives_same_analysis_as_typed_rows(write_file, protocol):
    rows = make_rows(protocol)[1]
    path = write_file(format_csv(rows[0], [row.values() for row in rows]))
    from_export = analyse(read_judgments(path), resamples=200, title="judgments")
    assert msgspec.to_builtins(from_export) == msgspec.to_builtins(analyse_study(protocol))


def test_ratings_are_reported_with_ordinal_alpha():
    analysis = analyse_study(ACCEPTABILITY)
    expected = compute_alpha(RATINGS["control"])
    assert (analysis.scale, analysis.krippendorff_alpha.value) == (
        "ordinal",
        pytest.approx(expected),
    )
    methods = format_methods(analysis)
    assert f"Ordinal alpha was {expected:.2f} (95% CI " in methods
    assert methods.index("Ordinal alpha") < methods.index("weighted kappa")


def test_context_effect_is_difference_in_alpha():
    analysis = analyse_study(ACCEPTABILITY)
    [difference] = analysis.differences
    expected = compute_alpha(RATINGS["context"]) - compute_alpha(RATINGS["control"])
    assert difference.krippendorff_alpha.value == pytest.approx(expected)
    assert difference.krippendorff_alpha.low > 0
    assert f"Alpha in “context” minus that in “control” was {expected:.2f}" in format_methods(
        analysis
    )
    assert "alpha [95%, new raters]" in render_report(analysis)


def test_graded_nli_discards_within_condition():
    analysis = analyse_study(GRADED_NLI)
    assert analysis.conditions.discarded_items == {"context": 0, "control": 1}
    assert analysis.krippendorff_alpha.value == pytest.approx(compute_alpha(RATINGS["control"][1:]))


def test_agreement_is_broken_down_by_pair_kind():
    analysis = analyse_study(ACCEPTABILITY)
    expected = compute_alpha(RATINGS["control"][1::3])
    assert set(analysis.breakdowns["pair_kind"]) == set(KINDS)
    assert analysis.breakdowns["pair_kind"]["likely"].krippendorff_alpha.value == pytest.approx(
        expected
    )
    assert f"“likely” (12 items), alpha was {expected:.2f}" in format_methods(analysis)


def test_stimulus_sets_are_clusters():
    analysis = analyse_study(ACCEPTABILITY)
    assert (analysis.collected.items, analysis.collected.clusters) == (36, 18)
    assert "resampled together (18 sets)" in format_methods(analysis)


def test_study_without_answers_has_report():
    analysis = analyse(build_study_judgments([], GRADED_NLI, compare="anchor"))
    assert "There were no judgments to analyse." in render_report(analysis)
