import csv
import html
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aspectual.studies.database import open_study
from aspectual.studies.design import StudyTask
from aspectual.studies.judgments import list_judgments
from aspectual.studies.questions import parse_answer
from tests.studies.support import (
    MARKUP_TEXT,
    build_form,
    invoke_cli,
    list_labels,
    make_candidate,
    read_csv_rows,
    run_agree,
)

LABELS = {
    "item0": ["entail", "entail", "entail"],
    "item1": ["entail", "neutral", "contradict"],
    "item2": ["neutral", "contradict", "contradict"],
    "item3": ["entail", "ungrammatical", "entail"],
}


def make_result(item, worker, fields, status="Approved"):
    answers = {f"Answer.{name}": value for name, value in fields.items()}
    head = {"HITId": item, "AssignmentId": f"{item}-{worker}", "WorkerId": worker}
    return {**head, "AssignmentStatus": status, "WorkTimeInSeconds": 7, "Input.id": item, **answers}


def make_all_results():
    return [
        make_result(item, f"WORKER{number}", build_form(label))
        for item, labels in LABELS.items()
        for number, label in enumerate(labels)
    ]


def write_results(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)
    return path


def dump_database(directory):
    with open_study(directory) as study:
        return list(study.connection.iterdump())


@pytest.mark.parametrize(
    ("task", "columns"),
    [("nli", ["id", "premise", "hypothesis"]), ("explicit", ["id", "sentence"])],
)
def test_exported_cells_stay_text(create_study, tmp_path, task, columns):
    candidate = make_candidate(0, task, before=MARKUP_TEXT)
    directory = create_study(task=task, items=1, candidates=[candidate])
    path = directory / "instructions.toml"
    path.write_text(path.read_text().replace("You will see", "${x} <i>You will see"))
    invoke_cli("study", "export", directory, "-o", tmp_path / "out")
    header, row = csv.reader((tmp_path / "out" / "items.csv").read_text("ascii").splitlines())
    assert header == columns
    assert list(map(html.unescape, row)) == [getattr(candidate, column) for column in columns]
    assert not any(re.search(r"^=|<|\$\{", cell) for cell in row)
    template = (tmp_path / "out" / "template.html").read_text()
    assert re.findall(r"\$\{(.*?)}", template) == columns
    assert not re.search("<i>|sandwich|http|cookie| test ", template)


def test_imported_results_reach_report_and_dataset(create_study, tmp_path):
    directory, out = create_study(), tmp_path / "out"
    invoke_cli("study", "export", directory, "-o", out)
    rejected = make_result("item0", "WORKER9", build_form("neutral"), "Rejected")
    results = write_results(tmp_path / "results.csv", [*make_all_results(), rejected])
    assert "added: 12. Already imported: 0. Rejected, and skipped: 1" in invoke_cli(
        "study", "import", directory, results
    )
    once = dump_database(directory)
    assert "added: 0. Already imported: 12" in invoke_cli("study", "import", directory, results)
    assert dump_database(directory) == once

    report = run_agree(directory)
    assert (report["items"], report["judgments"], report["discarded_items"]) == (3, 9, 1)
    assert report["fleiss_kappa"]["value"] == pytest.approx((4 / 9 - 29 / 81) / (1 - 29 / 81))
    assert (report["counts"]["sampled"], report["counts"]["answered"]) == (4, 4)

    invoke_cli("study", "export", directory, "-o", out)
    examples = list(map(json.loads, (out / "dataset.jsonl").read_text().splitlines()))
    assert [example["gold_label"] for example in examples] == ["entail", "-", "contradict"]
    assert examples[0]["sentence2"] == "She started reading book 0."
    assert not any(re.search(b"WORKER|books/", path.read_bytes()) for path in out.iterdir())
    for name in ("dataset.jsonl", "judgments.csv"):
        kappa = run_agree(out / name)["fleiss_kappa"]["value"]
        assert kappa == pytest.approx(report["fleiss_kappa"]["value"])


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (make_result("other", "W", build_form("entail")), "not an item of this study"),
        (make_result("item0", "WORKER0", build_form("neutral")), "another answer"),
        (make_result("item0", "W", {"same_event": "maybe"}), "needs a yes or a no"),
    ],
)
def test_import_names_invalid_row_and_rolls_back(create_study, tmp_path, bad, message):
    directory = create_study()
    before = dump_database(directory)
    results = write_results(tmp_path / "results.csv", [*make_all_results(), bad])
    assert re.search(
        f"row 14: .*{message}", invoke_cli("study", "import", directory, results, fails=True)
    )
    assert dump_database(directory) == before


def test_import_consumes_slots_and_keeps_surplus(create_study, serve_study, tmp_path):
    context, open_session = serve_study(create_study("--raters=2", items=2))
    rows = [make_result("item0", f"W{number}", build_form("entail")) for number in range(3)]
    output = invoke_cli(
        "study", "import", context.study.directory, write_results(tmp_path / "results.csv", rows)
    )
    assert "enough answers already: 1" in output
    open_session().pass_test().answer_all()
    assert [judgment.item for judgment in list_judgments(context.study)] == ["item0"] * 3 + [
        "item1"
    ]


def test_import_deletes_answers_rejected_later(create_study, tmp_path):
    directory, rows = create_study(), make_all_results()
    invoke_cli("study", "import", directory, write_results(tmp_path / "results.csv", rows))
    rows[0]["AssignmentStatus"] = "Rejected"
    for _ in range(2):
        output = invoke_cli(
            "study", "import", directory, write_results(tmp_path / "results.csv", rows)
        )
        assert "Already imported: 11. Rejected, and skipped: 1" in output
        with open_study(directory) as study:
            assert (len(list_judgments(study)), len(list_judgments(study, item="item0"))) == (11, 2)
            assert study.connection.execute("SELECT item FROM slots").fetchall() == [("item0",)]


def test_explicit_results_keep_both_sets_of_verbs(create_study, tmp_path):
    directory = create_study(task="explicit", items=1)
    both = {"no_verb": "no", "verbs": "Reading, skimming", "Verbs 2": "to write"}
    rows = [make_result("item0", "A", both), make_result("item0", "B", {"verbs": "none"})]
    invoke_cli("study", "import", directory, write_results(tmp_path / "results.csv", rows))
    invoke_cli("study", "export", directory, "-o", tmp_path / "out")
    example = json.loads((tmp_path / "out" / "dataset.jsonl").read_text())
    assert example["annotator_labels"] == ["verb", "no verb"]
    assert example["annotator_verbs"] == [[["read", "skim"], ["write"]], []]
    assert run_agree(directory)["judgments"] == 2


def test_export_replaces_edited_file_only_with_force(create_study, tmp_path):
    arguments = ("study", "export", create_study(), "-o", tmp_path / "out")
    invoke_cli(*arguments)
    (tmp_path / "out" / "template.html").write_text("mine")
    assert "--force" in invoke_cli(*arguments, fails=True)
    assert (tmp_path / "out" / "template.html").read_text() == "mine"
    invoke_cli(*arguments, "--force")
    assert "${premise}" in (tmp_path / "out" / "template.html").read_text()


def test_empty_study_has_undefined_kappa(create_study):
    assert run_agree(create_study("--remedy=training"))["fleiss_kappa"]["value"] is None


@given(st.text(max_size=100))
def test_answer_parsing_is_idempotent(typed):
    answer = parse_answer(StudyTask.EXPLICIT, {"verbs": "reading", "verbs_2": typed})
    assert parse_answer(StudyTask.EXPLICIT, answer.fields) == answer


@pytest.mark.parametrize("no_verb", ["no", "yes", ""])
def test_import_reads_none_as_no_verb(create_study, tmp_path, no_verb):
    directory = create_study(task="explicit", items=1)
    rows = [make_result("item0", "A", {"no_verb": no_verb, "verbs": "None"})]
    invoke_cli("study", "import", directory, write_results(tmp_path / "results.csv", rows))
    with open_study(directory) as study:
        assert [judgment.answer.label for judgment in list_judgments(study)] == ["no verb"]


def test_import_skips_withdrawn_workers(create_study, tmp_path):
    directory, results = create_study(), write_results(tmp_path / "results.csv", make_all_results())
    invoke_cli("study", "import", directory, results)
    invoke_cli("study", "withdraw", directory, "WORKER1", "--yes")
    assert "are withdrawn: 4" in invoke_cli("study", "import", directory, results)
    assert "WORKER1" not in "".join(dump_database(directory))
    with open_study(directory) as study:
        assert len(list_judgments(study)) == 8


def test_import_rejects_punctuation_as_verb(create_study, tmp_path):
    results = write_results(tmp_path / "r.csv", [make_result("item0", "A", build_form(["?"]))])
    output = invoke_cli("study", "import", create_study(task="explicit"), results, fails=True)
    assert "row 2: This needs a verb" in output


def test_graded_task_round_trips_through_platform(create_study, tmp_path):
    directory = create_study(task="graded-nli", items=1)
    invoke_cli("study", "export", directory, "-o", tmp_path / "out")
    assert (tmp_path / "out" / "template.html").read_text().count('name="rating"') == 7
    rows = [make_result("item0", name, build_form(rating)) for name, rating in ("A2", "B7")]
    invoke_cli("study", "import", directory, write_results(tmp_path / "results.csv", rows))
    with open_study(directory) as study:
        assert list_labels(study) == ["2", "7"]


def test_rows_without_worker_id_are_not_counted_as_raters(create_study, tmp_path):
    directory, rows = create_study(), [row | {"WorkerId": ""} for row in make_all_results()]
    invoke_cli("study", "import", directory, write_results(tmp_path / "results.csv", rows))
    invoke_cli("study", "export", directory, "-o", tmp_path / "out")
    assert {row["rater"] for row in read_csv_rows(tmp_path / "out" / "judgments.csv")} == {""}
    card = (tmp_path / "out" / "README.md").read_text("utf-8")
    assert "9 judgments" in card
    assert not re.search(r"(9|12) raters|Raters from another platform", card)
    assert "control 0 12 0 4 4" in " ".join(invoke_cli("study", "status", directory).split())
