import json
from collections import Counter

import pytest
from starlette.testclient import TestClient

from aspectual import studies
from aspectual.errors import InputError
from aspectual.studies import participants
from aspectual.studies.judgments import list_judgments, list_replaced_judgments
from tests.studies.support import MARKUP_TEXT, RaterSession, invoke_cli, read_csv_rows, run_agree


def enroll_by_condition(context, open_session, count):
    sessions = [open_session().pass_test() for _ in range(count)]
    groups = {condition: [] for condition in context.study.design.conditions}
    for session, rater in zip(sessions, participants.list_raters(context.study), strict=True):
        groups[rater.condition].append(session)
    return groups


def test_conditions_are_block_randomised(create_study, serve_study):
    context, open_session = serve_study(create_study("--remedy=training", "--remedy=readings"))
    enroll_by_condition(context, open_session, 12)
    drawn = [rater.condition for rater in participants.list_raters(context.study)]
    blocks = [tuple(drawn[start : start + 3]) for start in range(0, 12, 3)]
    assert all(len(set(block)) == 3 for block in blocks)
    assert len(set(blocks)) > 1


@pytest.mark.parametrize("task", ["nli", "explicit"])
def test_intervention_applies_only_to_its_condition(create_study, serve_study, task):
    context, open_session = serve_study(
        create_study("--remedy=training", "--remedy=readings", task=task)
    )
    [control], [trained], [primed] = enroll_by_condition(context, open_session, 3).values()
    assert "Item 1" in control.page
    assert "writing" not in control.page
    assert all(f"<mark>{verb}</mark>" in primed.page for verb in ("editing", "reading", "writing"))
    assert "<mark>eating" not in primed.page
    first, *rest = context.materials.training
    assert first.feedback not in trained.page
    assert "Not quite" in trained.submit_answer("contradict" if task == "nli" else "no verb").page
    assert first.feedback in trained.page
    for exercise in rest:
        assert "That is right" in trained.get().solve_exercise(exercise).page
    assert "Item 1" in trained.get().page
    assert list_judgments(context.study) == []


@pytest.fixture
def disputed_study(create_study, serve_study):
    """The control always agrees. The other pair disputes items 0 and 1, and discards item 2."""
    context, open_session = serve_study(create_study("--remedy=deliberation", "--raters=2"))
    control, (one, other) = enroll_by_condition(context, open_session, 4).values()
    for session in control:
        session.answer_all(lambda item: "entail" if item < "item2" else "neutral")
    one.answer_all("entail", interpretation=MARKUP_TEXT)
    labels = {"item0": "neutral", "item1": "neutral", "item2": "ungrammatical", "item3": "entail"}
    return context, one, other, labels.get


def test_deliberation_opens_after_all_first_answers(disputed_study):
    context, one, other, label = disputed_study
    assert "second look" not in one.post(step="deliberate").page.lower()
    assert other.submit_answer("neutral").response.status_code == 422  # it needs an interpretation
    while other.item:
        assert "=cmd" not in other.post(step="deliberate").page
        other.submit_answer(label(other.item), interpretation="She may be its author.")
    assert "understood 2 of them differently" in other.page
    assert "&lt;script&gt;" in other.post(step="deliberate").page
    assert "She may be its author." in one.get().post(step="deliberate").page
    seen = one.page
    other.submit_answer("contradict")
    assert one.get().page == seen
    assert "raters to call back" in invoke_cli("study", "status", context.study.directory)


def test_second_answers_are_excluded_from_independent_results(disputed_study, tmp_path):
    context, one, other, label = disputed_study
    other.answer_all(label, interpretation="She may be its author.")
    directory = context.study.directory
    before, firsts = run_agree(directory), list_judgments(context.study)
    one.get().post(step="deliberate")
    twice = one.form
    one.submit_answer("neutral").submit_answer("contradict", **twice).post(irresolvable="yes")
    other.post(step="deliberate").answer_all("neutral")
    after = run_agree(directory)

    assert list_judgments(context.study, round=1) == firsts
    assert Counter(
        judgment.answer.label for judgment in list_judgments(context.study, round=2)
    ) == {
        "neutral": 3,
        "irresolvable": 1,
    }
    [dependent] = after.pop("not_independent")
    assert before.pop("not_independent") == []
    assert (before.pop("awaiting_deliberation"), after.pop("awaiting_deliberation")) == (4, 0)
    assert "Deliberation is unfinished" in before["notes"].pop()
    assert after == before
    assert (after["items"], after["judgments"], after["fleiss_kappa"]["value"]) == (4, 8, 1)
    kappas = {
        name: result["fleiss_kappa"]["value"]
        for name, result in after["breakdowns"]["condition"].items()
    }
    assert kappas == pytest.approx({"control": 1, "deliberation": -0.5})
    assert after["differences"][0]["fleiss_kappa"]["value"] == pytest.approx(-1.5)
    assert dependent["agreement"]["fleiss_kappa"]["value"] == pytest.approx(1 / 3)

    invoke_cli("agree", directory, "--report", tmp_path / "report.html")
    assert "not independent" in (tmp_path / "report.html").read_text().lower()
    invoke_cli("study", "export", directory, "-o", tmp_path / "out", "--column=interpretation")
    rows = read_csv_rows(tmp_path / "out" / "judgments.csv")
    assert len(rows) == 16
    assert "followed deliberation" in invoke_cli("agree", tmp_path / "out" / "deliberation.csv")
    assert "'" + MARKUP_TEXT.strip() in {row["interpretation"] for row in rows}
    lines = (tmp_path / "out" / "dataset-deliberation.jsonl").read_text().splitlines()
    examples = {example["pairID"]: example for example in map(json.loads, lines)}
    assert sorted(examples) == ["item0", "item1", "item3"]
    assert examples["item0"]["gold_label"] == "-"
    assert examples["item0"]["labels_after_deliberation"] == ["neutral", "neutral"]


def test_deliberating_rater_gets_no_more_first_items(create_study, serve_study):
    context, open_session = serve_study(
        create_study("--remedy=deliberation", "--raters=2", items=2)
    )
    _, (one, other, third) = enroll_by_condition(context, open_session, 6).values()
    other.submit_answer("neutral", interpretation="a")
    one.submit_answer("entail", interpretation="b").post(step="deliberate")
    third.post(step="pause")
    assert "Second look" in one.page
    assert one.submit_answer("neutral").item is None
    assert (
        context.study.fetch_value("SELECT count(*) FROM slots WHERE condition = 'deliberation'")
        == 2
    )


def test_answer_is_not_amendable_once_shared(create_study, serve_study):
    context, open_session = serve_study(
        create_study("--remedy=deliberation", "--raters=2", items=1)
    )
    _, (one, other) = enroll_by_condition(context, open_session, 4).values()
    one.submit_answer("entail", interpretation="a")
    other.submit_answer("neutral", interpretation="b")
    assert "Change your last answer" in one.get("/last").page
    other.post(step="deliberate")
    assert "no longer be changed" in one.submit_answer("neutral", interpretation="c").page
    assert [judgment.answer.interpretation for judgment in list_judgments(context.study)] == [
        "a",
        "b",
    ]


@pytest.mark.parametrize("subcommand", ["serve", "preview"])
def test_serve_rejects_training_without_items(create_study, subcommand):
    path = create_study("--remedy=training") / "instructions.toml"
    path.write_text(path.read_text().partition("[[training]]")[0])
    assert "no [[training]] items" in invoke_cli("study", subcommand, path.parent, fails=True)


def test_withdrawal_invalidates_second_answers_of_partners(disputed_study):
    context, one, other, get_label = disputed_study
    study = context.study
    other.answer_all(get_label, interpretation="She may be its author.")
    one.get().post(step="deliberate").answer_all("contradict")
    other.post(step="deliberate").answer_all("neutral")
    [partner_id] = {judgment.rater for judgment in list_judgments(study, label="ungrammatical")}
    studies.withdraw(study.directory, f"rater-{partner_id}")
    assert list_judgments(study, round=2) == []
    assert [judgment.answer.label for judgment in list_replaced_judgments(study)] == [
        "contradict"
    ] * 2

    client = TestClient(one.client.app)
    replacement = RaterSession(client, context.materials, context.invitation_link).pass_test()
    replacement.answer_all(
        lambda item: "neutral" if item == "item3" else "entail", interpretation="A new reading."
    )
    assert "Second look 1 of 1" in one.get().page
    assert "A new reading." in one.page


@pytest.mark.parametrize("task", ["nli", "explicit"])
def test_context_is_shown_only_in_its_condition(create_study, serve_study, task):
    context, open_session = serve_study(create_study("--remedy=context", task=task))
    [control], [treated] = enroll_by_condition(context, open_session, 2).values()
    assert "library" not in control.page
    assert f"She went to library {treated.item[-1]}." in treated.page
    assert "It was late" not in treated.page


def test_context_effect_is_reported_and_context_is_exported(create_study, serve_study, tmp_path):
    directory = create_study("--remedy=context", "--raters=2")
    context, open_session = serve_study(directory)
    control, treated = enroll_by_condition(context, open_session, 4).values()
    for session in (control[0], *treated):
        session.answer_all(lambda item: "entail" if item < "item2" else "neutral")
    control[1].answer_all(lambda item: "entail" if item in ("item0", "item2") else "neutral")
    report = run_agree(directory)
    [difference] = report["differences"]
    assert difference["fleiss_kappa"]["value"] == pytest.approx(1)
    assert "up to 1 sentence of the text before each item" in " ".join(report["procedure"])

    studies.export(directory, tmp_path / "out")
    row = read_csv_rows(tmp_path / "out" / "judgments.csv")[0]
    assert row["context_before"] == f"She went to library {row['item'][-1]}."
    for name in ("dataset.jsonl", "dataset-context.jsonl"):
        example = json.loads((tmp_path / "out" / name).read_text().splitlines()[0])
        assert example["context_before"] == [f"She went to library {example['pairID'][-1]}."]
        assert example["context_after"] == ["It was late."]


def test_context_condition_uses_column_of_stimuli(serve_study, tmp_path):
    rows = ["sentence,context", "She began the book.,Ann is a <b>novelist.", "He began it.,"]
    (table := tmp_path / "stimuli.csv").write_text("\n".join(rows))
    with pytest.raises(InputError, match="1 of the 2 items have no context"):
        studies.create(tmp_path / "s", table, remedies="context")
    table.write_text("\n".join(rows[:2]))
    studies.create(tmp_path / "s", table, remedies="context")
    _, [treated] = enroll_by_condition(*serve_study(tmp_path / "s"), 2).values()
    assert "Ann is a &lt;b&gt;novelist." in treated.page


def test_ratings_are_disputed_only_two_points_apart(create_study, serve_study):
    directory = create_study("--remedy=deliberation", "--raters=2", task="graded-nli", items=2)
    _, (one, other) = enroll_by_condition(*serve_study(directory), 4).values()
    one.answer_all(5, interpretation="a")
    other.answer_all({"item0": 6, "item1": 7}.get, interpretation="b")
    assert other.post(step="deliberate").item == "item1"
    assert "Second look 1 of 1" in other.page
    assert "5 out of 7" in other.page
