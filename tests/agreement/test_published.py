"""Published coefficients, from the published tables."""

from pathlib import Path

import pytest

from tests.judgments.support import format_csv, get_results

DATA = Path(__file__).parents[3] / "shared" / "data"
needs_shared_data = pytest.mark.skipif(not DATA.is_dir(), reason="the shared data is absent")

# Fleiss (1971), table 1: for each of 30 patients, how many of 6 psychiatrists gave each diagnosis.
DIAGNOSES = ("depression", "personality disorder", "schizophrenia", "neurosis", "other")
PATIENTS = """
    00060 03003 01401 00006 03030 20400 00402 20310 20040 00006
    10050 11040 03300 10050 02031 00501 30012 51000 02040 10203
    00006 01050 02013 20040 10041 05010 40002 02040 10500 00006
"""
# Krippendorff (2011), "Computing Krippendorff's alpha-reliability": 4 observers of 12 units.
OBSERVERS = {"A": "123321412   ", "B": "1233224125  ", "C": " 33323422513", "D": "12332441251 "}
# Glockner, Shwartz and Goldberg (2018): how many of their 8,193 pairs got each three labels from
# their annotators (contradiction, entailment, neutral).
PAIRS = {
    "ccc": 5892,
    "ccn": 1125,
    "eee": 861,
    "cce": 147,
    "cee": 65,
    "een": 56,
    "cnn": 45,
    "enn": 2,
}


def test_fleiss_1971_is_reproduced(write_file):
    results = get_results(write_file(format_csv(DIAGNOSES, PATIENTS.split())))
    assert results["fleiss_kappa"]["value"] == pytest.approx(0.430, abs=5e-4)
    kappas = {entry["label"]: entry["kappa"]["value"] for entry in results["labels"]}
    assert (kappas["neurosis"], kappas["other"]) == pytest.approx((0.471, 0.566), abs=5e-4)


@pytest.mark.parametrize(
    ("scale", "published"), [("nominal", 0.743), ("ordinal", 0.815), ("interval", 0.849)]
)
def test_krippendorff_2011_is_reproduced(write_file, scale, published):
    results = get_results(
        write_file(format_csv(OBSERVERS, zip(*OBSERVERS.values(), strict=True))), "--scale", scale
    )
    assert results["krippendorff_alpha"]["value"] == pytest.approx(published, abs=5e-4)


def test_glockner_2018_is_reproduced(write_file):
    rows = [labels for labels, pairs in PAIRS.items() for _ in range(pairs)]
    results = get_results(write_file(format_csv(("label1", "label2", "label3"), rows)))
    assert results["fleiss_kappa"]["value"] == pytest.approx(0.61, abs=5e-3)


@needs_shared_data
@pytest.mark.parametrize(
    ("name", "coefficient", "expected"),
    [
        ("fleiss1971_diagnoses.csv", "fleiss_kappa", 0.430245),
        ("krippendorff_example.csv", "krippendorff_alpha", 0.743421),
        ("breaking_nli.jsonl", "fleiss_kappa", 0.607495),
    ],
)
def test_distributed_files_give_published_values(name, coefficient, expected):
    results = get_results(DATA / "agreement" / name, "--scale=nominal")[coefficient]
    assert results["value"] == pytest.approx(expected, abs=1e-6)


@needs_shared_data
def test_real_mturk_download_is_read():
    results = get_results(DATA / "results" / "mturk_batch.csv")
    assert (results["items"], results["judgments"], len(results["labels"])) == (20, 60, 3)


@needs_shared_data
def test_real_turkle_download_is_read():
    results = get_results(DATA / "results" / "turkle_batch.csv")
    assert (results["task"], results["items"], results["with_discards"]["judgments"]) == (
        "nli",
        3,
        15,
    )
    assert [profile["rater"] for profile in results["raters"]] == ["r1", "r2", "r3"]
