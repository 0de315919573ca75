"""The handoff to Prolific and back, against a mock on loopback."""

import re
from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, PlainTextResponse
from starlette.routing import Route

from aspectual import studies
from aspectual.errors import InputError
from aspectual.studies.design import Condition, Design, StudyTask
from aspectual.studies.judgments import list_judgments
from aspectual.studies.materials import Materials
from aspectual.studies.plan import compute_prolific_quote
from aspectual.web.server import get_origin, open_listener
from tests.studies.browsers import serve_in_thread
from tests.studies.support import (
    SHORTCUTS,
    advance_clock,
    build_prolific_link,
    edit_materials,
    invoke_cli,
    list_labels,
)


class MockProlific:
    """Sends participants to the study's URL, takes their codes, and lists their submissions."""

    def __init__(self, url):
        self.url, self.context, self.statuses = url, None, {}
        paths = {
            "/start/{name}": self.start_submission,
            "/submissions/complete": self.complete_submission,
            "/export": self.list_submissions,
        }
        self.app = Starlette(routes=[Route(path, page) for path, page in paths.items()])

    def start_submission(self, request):
        name = request.path_params["name"]
        self.statuses[name] = "ACTIVE"
        response = HTMLResponse(
            f'<a href="{build_prolific_link(self.context, name)}">Open study</a>'
        )
        response.set_cookie("participant", name)
        return response

    def complete_submission(self, request):
        materials = self.context.materials
        codes = {materials.completion_code: "APPROVED", materials.screen_out_code: "SCREENED OUT"}
        self.statuses[request.cookies["participant"]] = codes[request.query_params["cc"]]
        return HTMLResponse("Submitted")

    def list_submissions(self, request):
        rows = [f"visit-{name},{name},{status}\n" for name, status in self.statuses.items()]
        return PlainTextResponse("".join(["Submission id,Participant id,Status\n", *rows]))


@pytest.fixture
def prolific(create_study, serve_on_port):
    with ExitStack() as stack:
        listener = stack.enter_context(open_listener("127.0.0.1", 0))
        # Another site than the study's, so that the browser treats cookies as it really would.
        mock = MockProlific(get_origin(listener).replace("127.0.0.1", "localhost"))
        stack.enter_context(serve_in_thread(mock.app, listener))
        directory = create_study("--raters=2", items=1)
        edit_materials(directory, "tries = 2", f'tries = 2\nprolific_url = "{mock.url}"')
        mock.context, study, open_session = serve_on_port(directory)
        yield mock, study, open_session


def arrive_from_prolific(tab, mock, name):
    tab.goto(f"{mock.url}/start/{name}")
    tab.follow_control("Open study")


def test_every_ending_links_to_prolific(tab, prolific, tmp_path):
    mock, study, open_session = prolific
    arrive_from_prolific(tab, mock, "fails")
    assert "return your submission on Prolific" in tab.get_text()
    tab.follow_control("I agree")
    tab.follow_control("Begin")
    for _ in range(2):
        tab.submit_keys(SHORTCUTS["contradict"])
    tab.follow_control("Submit it on Prolific")
    tab.go_back()
    tab.clear_cookies()

    arrive_from_prolific(tab, mock, "finishes")
    tab.follow_control("I agree")
    tab.follow_control("Begin")
    for exercise in mock.context.materials.test:
        tab.submit_keys(SHORTCUTS[exercise.correct_answers[0]])
    tab.follow_control("Stop for now")
    assert "please return your submission" in tab.get_text()
    arrive_from_prolific(tab, mock, "finishes")
    tab.follow_control("Continue")
    tab.submit_keys(SHORTCUTS["entail"])
    tab.follow_control("Submit it on Prolific")
    tab.go_back()
    tab.clear_cookies()

    open_session(build_prolific_link(mock.context, "returns")).pass_test().answer_all("neutral")
    mock.statuses["returns"] = "RETURNED"
    arrive_from_prolific(tab, mock, "late")
    assert tab.get_text("h1") == "The study is full"
    tab.follow_control("Submit it on Prolific")
    assert list(mock.statuses.values()) == [
        "SCREENED OUT",
        "APPROVED",
        "RETURNED",
        "SCREENED OUT",
    ]

    (submissions := tmp_path / "submissions.csv").write_text(
        open_session(f"{mock.url}/export").page
    )
    output = invoke_cli("study", "withdraw", study.directory, "--submissions", submissions, "--yes")
    assert "withdrawn: 1. Answers erased: 1. Slots reopened: 1" in output
    assert [judgment.answer.label for judgment in list_judgments(study)] == ["entail"]


def test_withdraw_selects_raters_with_only_unpaid_submissions(create_study, serve_study, tmp_path):
    context, open_session = serve_study(create_study())
    for name in "abcd":
        open_session(build_prolific_link(context, name)).start_test()
    rows = ["a;Rejected", "b;TIMED-OUT", "c;RETURNED", "c;APPROVED", "d; returned", "x;RETURNED"]
    (path := tmp_path / "list.csv").write_text("\n".join(["participant_id;STATUS", *rows]))
    assert studies.withdraw(context.study.directory, submissions=path).raters == [
        "rater-001",
        "rater-004",
    ]
    assert studies.withdraw(context.study.directory, submissions=path).raters == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,status\na,RETURNED", "needs the columns"),
        ("Participant id,Status\nx,RETURNED", "nobody"),
    ],
)
def test_withdraw_rejects_invalid_submission_list(create_study, tmp_path, text, message):
    (path := tmp_path / "list.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        studies.withdraw(create_study(), submissions=path)


@given(st.floats(0, 1), st.integers(1, 200), st.sets(st.sampled_from(Condition), min_size=1))
def test_reward_meets_hourly_minimum_and_pay_per_answer(pay, size, conditions):
    design = Design(
        task=StudyTask.NLI,
        items=200,
        raters=3,
        pay=pay,
        lot_size=size,
        conditions=tuple(conditions),
    )
    texts = dict.fromkeys(("title", "consent", "instructions"), "")
    materials = Materials(version=2, completion_code="A", screen_out_code="B", **texts)
    quote = compute_prolific_quote(design, materials, places=6)
    assert quote.hourly_pay >= 8 - 1e-9
    assert quote.reward >= pay * size - 1e-6
    assert quote.screen_out_reward >= 0.14


def test_plan_includes_prolific_quote(tmp_path, create_study):
    create_study(items=76)
    plan = studies.create(tmp_path / "again", tmp_path / "c.jsonl", task="nli", items=76)
    assert plan.prolific == (6, 14, 3.04, 2, 0.55)
    assert re.search(r"6 places, 14 minutes.*\$3.04.*\n.* at \$0.55\n +\$25.78 with", str(plan))


def test_replacement_waits_for_abandoned_batch_and_repeats_it(create_study, serve_study):
    context, open_session = serve_study(create_study("--raters=2"))
    completion_code = context.materials.completion_code
    leaver, finisher, replacement = (
        open_session(build_prolific_link(context, name)).pass_test() for name in "abc"
    )
    leaver.submit_answer("neutral")
    finisher.answer_all()
    assert "Please wait" in replacement.get().page
    assert completion_code not in replacement.page
    assert context.materials.screen_out_code in replacement.page

    advance_clock(context.study, 1000)
    assert "You have answered 4 items" in replacement.get().answer_all().page
    assert completion_code in replacement.page
    assert "<td>left</td>" in open_session(context.researcher_link).page
    assert studies.withdraw(context.study.directory, "a")[1:] == (1, 0)
    assert list_labels(context.study) == ["entail"] * 8


@pytest.mark.parametrize("has_screen_out", [True, False])
def test_rater_without_items_gets_no_completion_code(create_study, serve_study, has_screen_out):
    directory = create_study("--raters=2", items=1)
    if not has_screen_out:
        edit_materials(directory, "screen_out_code =", "# screen_out_code =")
    context, open_session = serve_study(directory)
    late = open_session(build_prolific_link(context, "late")).start_test()
    failed = open_session(build_prolific_link(context, "failed")).fail_test()
    for _ in range(2):
        open_session().pass_test().answer_all()
    for exercise in context.materials.test:
        late.solve_exercise(exercise)
    assert "there are none for you" in late.page
    for session in (late, failed, open_session(build_prolific_link(context, "too late"))):
        assert context.materials.completion_code not in session.page
        assert "return your submission" in session.page
        assert ("complete?cc=" in session.page) == has_screen_out


def test_finished_rater_gets_code_without_cookie(create_study, serve_study):
    context, open_session = serve_study(create_study(items=2))
    link, code = build_prolific_link(context, "p1"), context.materials.completion_code
    session = open_session(link).pass_test().submit_answer("entail")
    assert code not in open_session(link).page
    session.answer_all()
    page = open_session(link).page
    assert code in page
    assert "/return/" not in page
    assert code not in open_session(link.replace("visit-p1", "other")).page

    link = build_prolific_link(context, "p2")
    open_session(link).fail_test()
    assert context.materials.screen_out_code in open_session(link).page
