"""Complete sessions in Chromium, with every request and console message checked."""

import csv

import httpx2
import pytest
import trustme
from playwright.sync_api import Error, expect
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from aspectual.studies.database import open_study
from aspectual.studies.judgments import list_judgments
from aspectual.studies.web import group_commit
from aspectual.web.server import open_listener
from tests.studies.browsers import serve_in_thread
from tests.studies.crowd import start_study_server
from tests.studies.support import MARKUP_TEXT, SHORTCUTS, invoke_cli, list_labels, make_candidate
from tests.support import find_free_port, wait_until

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


def start_test(browser_context, context):
    """Pass the consent and instruction pages. Returns the page, and a list of its errors."""
    page, errors = browser_context.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on(
        "request",
        lambda request: request.url.startswith(context.origin) or errors.append(request.url),
    )
    page.goto(context.invitation_link)
    for name in ("I agree to take part", "Begin"):
        with page.expect_navigation():
            page.get_by_role("button", name=name).click()
    return page, errors


def pass_explicit_test(page, context):
    for exercise in context.materials.test:
        submit_keys(
            page, str([*exercise.choices, "no verb"].index(exercise.correct_answers[0]) + 1)
        )


def submit_keys(page, keys):
    page.keyboard.type(keys)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_nli_from_consent_to_completion_by_keyboard(chromium, create_study, serve_on_port):
    directory = create_study(
        items=2, candidates=[make_candidate(number, before=MARKUP_TEXT) for number in range(2)]
    )
    context, study, _ = serve_on_port(directory)
    with chromium.new_context() as browser_context:
        page, errors = start_test(browser_context, context)
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("Test item 1 of 5")
        for exercise in study.read_materials().test:
            submit_keys(page, SHORTCUTS[exercise.correct_answers[0]])
        first = next(iter(study.items.values())).candidate
        expect(page.locator("#premise")).to_have_text(first.premise)
        expect(page.locator("#hypothesis")).to_have_text(first.hypothesis)
        expect(page.locator("#hypothesis mark")).to_have_text("reading")
        expect(page.locator(".anchor")).to_have_text(["started", "started"])
        expect(page.get_by_role("group", name="Is either sentence")).to_be_visible()
        submit_keys(page, SHORTCUTS["neutral"])
        assert page.reload().request.method == "GET"
        page.close()
        page = browser_context.new_page()
        page.goto(context.origin)
        expect(page.locator("h1")).to_have_text("Item 2 of up to 2")
        submit_keys(page, SHORTCUTS["contradict"])
        expect(page.locator("h1")).to_have_text("Thank you")
        assert [judgment.answer.label for judgment in list_judgments(study)] == [
            "neutral",
            "contradict",
        ]
    assert errors == []


def test_explicit_from_consent_to_completion_on_a_phone(chromium, create_study, serve_on_port):
    long_word = "x" * 80 + " she "
    directory = create_study(
        task="explicit", items=1, candidates=[make_candidate(0, "explicit", long_word)]
    )
    context, study, _ = serve_on_port(directory)
    with chromium.new_context(**PHONE) as browser_context:
        page, errors = start_test(browser_context, context)
        pass_explicit_test(page, context)
        page.get_by_label("The verb, or several").fill("reading, <b>skimming")
        preview = page.locator("#verbs-preview")
        expect(preview).to_have_text(f"{long_word}started reading / <b>skimming book 0.")
        page.get_by_role("radio", name="No verb").tap()
        expect(preview).to_be_hidden()
        page.get_by_label("The verb, or several").fill("reading")
        page.get_by_label("second, different meaning").fill("writing")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.get_by_role("button", name="Submit").tap()
        expect(page.locator("h1")).to_have_text("Thank you")
        assert [judgment.answer.verb_lists for judgment in list_judgments(study)] == [
            ["reading", "writing"]
        ]
    assert errors == []


@pytest.mark.parametrize(("task", "shown"), [("nli", "#hypothesis"), ("explicit", "#sentence")])
def test_exported_template_highlights_anchor_and_submits(
    chromium, create_study, tmp_path, task, shown
):
    item = make_candidate(0, task, before=MARKUP_TEXT + "He started, and she ")
    directory = create_study(task=task, items=1, candidates=[item])
    invoke_cli("study", "export", directory, "-o", tmp_path / "out")
    filled = (tmp_path / "out" / "template.html").read_text()
    with (tmp_path / "out" / "items.csv").open() as file:
        for name, cell in next(csv.DictReader(file)).items():  # as Turkle does it
            filled = filled.replace("${" + name + "}", cell)
    with chromium.new_context() as browser_context:
        page = browser_context.new_page()
        page.set_content(f"<form>{filled}</form>")
        expect(page.locator(shown)).to_have_text(item.sentence)
        expect(page.locator(f"{shown} .before")).to_have_text(item.sentence[: item.anchor.start])
        page.keyboard.type("146" if task == "nli" else "1reading")
        posted = page.evaluate("Object.fromEntries(new FormData(document.forms[0]))")
        assert page.title() == ""
    assert (
        posted
        == {
            "nli": {"same_event": "yes", "adds_info": "no", "ungrammatical": "no"},
            "explicit": {"no_verb": "no", "verbs": "reading", "verbs_2": ""},
        }[task]
    )


def test_go_key_on_phone_moves_from_first_verb_field_to_second(
    chromium, create_study, serve_on_port
):
    context, study, _ = serve_on_port(create_study(task="explicit", items=1))
    with chromium.new_context(**PHONE) as browser_context:
        page, errors = start_test(browser_context, context)
        pass_explicit_test(page, context)
        page.locator("#verbs").tap()
        page.keyboard.insert_text("reading")  # as a virtual keyboard does, without key events
        page.keyboard.press("Enter")
        expect(page.locator("#verbs_2")).to_be_focused()
        submit_keys(page, "writing")
    assert [judgment.answer.verb_lists for judgment in list_judgments(study)] == [
        ["reading", "writing"]
    ]
    assert errors == []


@pytest.mark.parametrize(("task", "suffix"), [("graded-nli", "9"), ("acceptability", "")])
def test_graded_task_by_keyboard_and_touch(chromium, create_study, serve_on_port, task, suffix):
    context, study, _ = serve_on_port(create_study(task=task, items=2))
    with chromium.new_context(**PHONE) as browser_context:
        page, errors = start_test(browser_context, context)
        for exercise in context.materials.test:
            answer = exercise.correct_answers[0]
            submit_keys(page, "18" if answer == "ungrammatical" else answer + suffix)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        submit_keys(page, "2" + suffix)
        page.get_by_role("radio", name="7").tap()
        submit_keys(page, suffix)
        expect(page.locator("h1")).to_have_text("Thank you")
    assert list_labels(study) == ["2", "7"]
    assert errors == []


def test_answer_survives_network_failure_and_locked_database(
    chromium, create_study, serve_on_port, monkeypatch
):
    monkeypatch.setattr(group_commit, "LOCK_TIMEOUT_SECONDS", 0.05)
    context, study, _ = serve_on_port(create_study(task="explicit"))
    with chromium.new_context() as browser_context:
        page, errors = start_test(browser_context, context)
        pass_explicit_test(page, context)
        page.locator("#verbs").fill("reading")
        page.locator("#verbs_2").fill("writing")
        browser_context.set_offline(True)
        page.keyboard.press("Enter")
        wait_until(lambda: page.wait_for_timeout(50) or page.url.startswith("chrome-error"))
        browser_context.set_offline(False)
        page.go_back()
        expect(page.locator("#verbs")).to_have_value("reading")
        expect(page.locator("#verbs_2")).to_have_value("writing")

        with study.transaction():
            submit_keys(page, "")
            expect(page.locator("h1")).to_have_text("Please try again")
        submit_keys(page, "")
        expect(page.locator("#verbs")).to_be_empty()
    assert [judgment.answer.verb_lists for judgment in list_judgments(study)] == [
        ["reading", "writing"]
    ]
    assert [error for error in errors if isinstance(error, Error)] == []


def build_proxy(upstream_origin):
    """Return a reverse proxy that, like nginx by default, rewrites the Host header."""

    async def forward_request(request):
        headers = {
            name: request.headers[name]
            for name in ("cookie", "content-type")
            if name in request.headers
        }
        url = upstream_origin + str(request.url.replace(scheme="", netloc=""))
        async with httpx2.AsyncClient(trust_env=False) as client:
            response = await client.request(
                request.method, url, headers=headers, content=await request.body()
            )
        return Response(response.content, response.status_code, dict(response.headers))

    return Starlette(routes=[Route("/{path:path}", forward_request, methods=["GET", "POST"])])


def test_study_behind_tls_proxy(chromium, create_study, tmp_path):
    directory, port = create_study(items=1), find_free_port()
    certificate_path = tmp_path / "certificate.pem"
    trustme.CA().issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(
        certificate_path
    )
    with open_study(directory) as study:
        materials = study.read_materials()
    with open_listener("127.0.0.1", 0) as listener:
        origin = f"https://localhost:{listener.getsockname()[1]}"
        with (
            start_study_server(directory, f"--port={port}", f"--url={origin}") as server,
            serve_in_thread(
                build_proxy(f"http://127.0.0.1:{port}"), listener, ssl_certfile=certificate_path
            ),
            chromium.new_context(ignore_https_errors=True) as browser_context,  # a test CA
        ):
            assert server.origin == origin
            page, errors = start_test(browser_context, server)
            for exercise in materials.test:
                submit_keys(page, SHORTCUTS[exercise.correct_answers[0]])
            submit_keys(page, SHORTCUTS["neutral"])
            expect(page.locator("footer code")).to_contain_text(f"{origin}/return/")
            [cookie] = browser_context.cookies()
    assert (cookie["secure"], cookie["httpOnly"], cookie["sameSite"]) == (True, True, "Lax")
    assert errors == []
    with open_study(directory) as study:
        assert list_labels(study) == ["neutral"]
