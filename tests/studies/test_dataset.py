"""An export, opened by the real `datasets` library."""

import json
import re

import datasets
import krippendorff
import pytest

from aspectual import studies
from aspectual.schema.candidate import Word
from tests.studies.support import (
    EVENTS,
    MARKUP_TEXT,
    invoke_cli,
    make_candidate,
    make_ranked,
    read_csv_rows,
    read_files,
    run_agree,
)


@pytest.fixture
def export_dataset(tmp_path, monkeypatch):
    """Export a study, and return a function that loads one of its conditions."""
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)  # otherwise it reports each load

    def export_dataset(directory, *arguments):
        invoke_cli("study", "export", directory, "-o", tmp_path / "out", *arguments)
        options = {"split": "test", "cache_dir": str(tmp_path / "cache")}
        return lambda *name: datasets.load_dataset(str(tmp_path / "out"), *name, **options)

    return export_dataset


def test_datasets_library_loads_exported_rows(create_study, serve_study, export_dataset, tmp_path):
    metadata = [{"date": "2020-01-02", "`odd`: name": "007"}, {"date": "2021-03-04"}]
    candidates = [
        make_candidate(number, before=MARKUP_TEXT, source=fields)
        for number, fields in enumerate(metadata)
    ]
    directory = create_study("--raters=3", items=2, candidates=candidates)
    _, open_session = serve_study(directory)
    for other in ("entail", "neutral", "contradict"):
        open_session().pass_test().answer_all({"item0": "entail", "item1": other}.get)

    columns = ("--column=date", "--column=`odd`: name")
    loaded = {row["pairID"]: row for row in export_dataset(directory, *columns)()}
    for line in (tmp_path / "out" / "dataset.jsonl").read_text("utf-8").splitlines():
        example = json.loads(line)
        example["columns"].setdefault("`odd`: name")
        assert loaded.pop(example["pairID"]) == example
    assert not loaded

    card = (tmp_path / "out" / "README.md").read_text("utf-8")
    assert "| control | 2 | 1 | 0 | 0 | 1 |" in card
    assert f"kappa was {run_agree(directory)['fleiss_kappa']['value']:z.2f}" in card
    invoke_cli("study", "export", directory, "-o", tmp_path / "out", *columns)  # needs no --force


def test_each_condition_is_dataset_configuration(
    create_study, serve_study, export_dataset, tmp_path
):
    directory = create_study("--remedy=readings", "--raters=2", task="explicit", items=2)
    _, open_session = serve_study(directory)
    for _ in range(4):
        open_session().pass_test().answer_all(
            lambda item: ["reading"] if item == "item0" else "no verb"
        )
    load = export_dataset(directory)
    for rows in (load(), load("readings")):
        verbs = dict(zip(rows["pairID"], rows["annotator_verbs"], strict=True))
        assert verbs == {"item0": [[["read"]], [["read"]]], "item1": [[], []]}
    assert "`sentence2`" not in (tmp_path / "out" / "README.md").read_text("utf-8")


def test_export_keeps_user_readme(create_study, serve_study, tmp_path):
    directory = create_study(items=1, candidates=[make_candidate(0, events=EVENTS)])
    _, open_session = serve_study(directory)
    for _ in range(3):
        open_session().pass_test().answer_all()
    (tmp_path / "README.md").write_text("Mine")
    assert "Kept your own" in invoke_cli("study", "export", directory, "-o", tmp_path, "--force")
    assert (tmp_path / "README.md").read_text() == "Mine"


def test_evaluate_accepts_study_directory(create_study, serve_study, tmp_path):
    reading = Word("reading", "read", 12, 19)
    directory = create_study(items=1, candidates=[make_candidate(0, verb=reading, events=EVENTS)])
    _, open_session = serve_study(directory)
    for _ in range(3):
        open_session().pass_test().answer_all("neutral")  # the ranker gives reading 0.4
    output = invoke_cli("evaluate", directory, "--json")
    found = {result["measure"]: result for result in json.loads(output.splitlines()[-1])}
    figure = found["NLI accuracy against the majority"]
    assert (figure["value"], figure["baselines"]["raters"]["value"]) == (1, 1)


def test_export_publishes_private_columns_only_on_request(create_study, serve_study, tmp_path):
    source = {"path": "/home/ann/a.txt", "email": "author@example.org", "genre": "memoir"}
    candidates = [make_ranked(0, source=source)]
    directory = create_study("--raters=2", items=1, candidates=candidates)
    _, open_session = serve_study(directory)
    for _ in range(2):
        open_session().pass_test().answer_all(interpretation="my free text")

    def find_published(*arguments):
        output = invoke_cli("study", "export", directory, "-o", tmp_path / "out", *arguments)
        content = b"".join(read_files(tmp_path / "out").values())
        return output, set(re.findall(rb"author@|memoir|my free text|/home/ann", content))

    output, published = find_published()
    assert published == set()
    assert "Not published: 'interpretation', 'email', 'genre'. To add one, use --column." in output
    assert list(read_csv_rows(tmp_path / "out" / "judgments.csv")[0]) == [
        *("item", "rater", "condition", "same_event", "adds_info", "ungrammatical", "seconds"),
        *("anchor", "selection", "generated", "premise", "hypothesis", "round", "use"),
    ]
    _, published = find_published("--force", "--column=genre", "--column=interpretation")
    assert published == {b"memoir", b"my free text"}
    assert studies.answers(directory)[0]["email"] == "author@example.org"
    output = invoke_cli("study", "export", directory, "-o", tmp_path, "--column=x", fails=True)
    assert "--column is 'x'; expected one of 'interpretation', 'email', 'genre'" in output


@pytest.mark.parametrize("task", ["graded-nli", "acceptability"])
def test_graded_study_reports_ordinal_alpha(
    create_study, serve_study, export_dataset, tmp_path, task
):
    directory = create_study("--raters=2", task=task)
    _, open_session = serve_study(directory)
    ratings = [[1, 3, 6, 7], [2, 3, 4, 7]]
    for own_ratings in ratings:
        by_item = {f"item{number}": rating for number, rating in enumerate(own_ratings)}
        open_session().pass_test().answer_all(by_item.get)
    rows = export_dataset(directory)()
    assert sorted(rows["mean_rating"]) == [1.5, 3, 5, 7]
    expected = krippendorff.alpha(ratings, level_of_measurement="ordinal")
    for source in (directory, tmp_path / "out" / "judgments.csv"):
        report = run_agree(source)
        assert report["scale"] == "ordinal"
        assert report["krippendorff_alpha"]["value"] == pytest.approx(expected)
    assert f"{expected:.2f}" in (tmp_path / "out" / "README.md").read_text("utf-8")
