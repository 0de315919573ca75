"""Recovery from interruptions and mistakes, in Chromium and in Firefox."""

import re

from aspectual.studies import participants
from aspectual.studies.judgments import list_judgments, list_replaced_judgments
from aspectual.studies.web import group_commit
from tests.studies.support import (
    SHORTCUTS,
    advance_clock,
    edit_materials,
    list_labels,
    make_candidate,
)


def start_rating(tab, context, study, open_session):
    """Open a new rater's first item in `tab`. Returns a second session of the same rater."""
    session = open_session().pass_test()
    tab.goto(context.get_private_link(participants.list_raters(study)[-1]))
    tab.follow_control("Continue as")
    return session


def test_back_button_stores_nothing_and_last_answer_is_amendable(tab, create_study, serve_on_port):
    context, study, open_session = serve_on_port(create_study())
    start_rating(tab, context, study, open_session)
    tab.submit_keys(SHORTCUTS["neutral"])
    tab.submit_keys(SHORTCUTS["contradict"])
    tab.go_back()
    is_the_next_item = tab.get_text("h1").startswith("Item 3")
    assert not (is_the_next_item and tab.evaluate("document.querySelectorAll(':checked').length"))
    if tab.evaluate("document.forms.answer.checkValidity()"):  # else Enter only points at a blank
        tab.submit_keys()
    assert list_labels(study) == ["neutral", "contradict"]

    tab.follow_control("Change my last answer")
    tab.submit_keys("1")
    assert tab.get_text("h1") == "Item 3 of up to 4"
    assert list_labels(study) == ["neutral", "neutral"]
    assert [judgment.answer.label for judgment in list_replaced_judgments(study)] == ["contradict"]


def test_slow_answer_is_stored_with_full_duration(tab, create_study, serve_on_port):
    context, study, open_session = serve_on_port(create_study(items=1))
    start_rating(tab, context, study, open_session)
    advance_clock(study, 600)
    tab.reload()
    advance_clock(study, 1000)
    study.connection.execute(
        "UPDATE slots SET batch = NULL"
    )  # so that the next rater takes that slot
    other = open_session().pass_test()
    assert study.fetch_value("SELECT count(holder) FROM slots") == 1
    tab.submit_keys(SHORTCUTS["entail"])
    other.submit_answer("neutral")
    assert list_labels(study) == ["entail", "neutral"]
    assert list_judgments(study)[0].seconds >= 1600


def test_answer_survives_pause_in_other_tab_and_locked_database(
    tab, create_study, serve_on_port, monkeypatch
):
    monkeypatch.setattr(group_commit, "LOCK_TIMEOUT_SECONDS", 0.05)
    context, study, open_session = serve_on_port(create_study())
    start_rating(tab, context, study, open_session).post(step="pause")
    with study.transaction():
        tab.submit_keys(SHORTCUTS["entail"])
        assert "has not saved" in tab.get_text()
    tab.submit_keys()
    assert "are saved" in tab.get_text()
    assert list_labels(study) == ["entail"]


def test_explicit_shortcuts_match_their_labels(tab, create_study, serve_on_port):
    context, study, open_session = serve_on_port(create_study(task="explicit"))
    start_rating(tab, context, study, open_session)
    tab.submit_keys("12")
    tab.type_keys("1reading")
    tab.evaluate("document.querySelector(':checked').focus()")
    tab.press_key("ArrowDown")
    tab.evaluate("document.querySelector(':checked').focus()")
    tab.press_key("ArrowUp")
    tab.submit_keys()
    tab.type_keys("1writing")
    tab.click_element("//label[contains(., 'No verb')]")
    tab.submit_keys()
    assert [judgment.answer.verb_lists for judgment in list_judgments(study)] == [
        [],
        ["reading"],
        [],
    ]


def test_private_link_restores_lost_session(tab, create_study, serve_on_port):
    context, study, open_session = serve_on_port(create_study())
    start_rating(tab, context, study, open_session)
    tab.submit_keys(SHORTCUTS["entail"])
    tab.clear_cookies()
    tab.goto(context.invitation_link)
    assert "Have you taken part before?" in tab.get_text()
    tab.follow_control("I agree")
    tab.goto(context.get_private_link(participants.list_raters(study)[0]))
    tab.follow_control("Continue as rater-001")
    assert tab.get_text("h1") == "Item 2 of up to 4"
    assert "You are rater-001" in tab.get_text("footer")


def test_last_rater_waits_for_expired_lease(tab, create_study, serve_on_port):
    context, study, open_session = serve_on_port(create_study("--raters=2", items=1))
    open_session().pass_test()
    open_session().pass_test().answer_all()
    start_rating(tab, context, study, open_session)
    assert tab.get_text("h1") == "Please wait a little"
    assert tab.evaluate("document.querySelector('meta[http-equiv=refresh]').content") == "15; url=/"
    advance_clock(study, 1000)
    tab.reload()
    tab.submit_keys(SHORTCUTS["entail"])
    assert study.fetch_value("SELECT count(*) FROM slots") == 0


def test_page_typesets_items_and_keeps_line_breaks(tab, create_study, serve_on_port):
    directory = create_study(
        items=1, candidates=[make_candidate(0, before="I _couldn't_--but she ")]
    )
    edit_materials(directory, 'instructions = """', 'instructions = """Rules:\n- one\n- two\n')
    start_rating(tab, *serve_on_port(directory))
    assert tab.get_text("#premise") == "I couldn't—but she started book 0."
    tab.click_element("//summary")
    assert "Rules:\n- one\n- two" in tab.get_text("details")


def test_researcher_invites_checks_link_and_withdraws(tab, create_study, serve_on_port):
    context, study, open_session = serve_on_port(create_study(items=1))
    open_session().pass_test().answer_all()
    tab.goto(context.researcher_link)
    assert re.search(
        r"rater-001\s+finished.*( ?\s\d{4}-\d\d-\d\d \d\d:\d\d){2}", tab.get_text("#people")
    )
    tab.click_element("//input[@id='name']")
    tab.submit_keys("O'Brien, Ann")
    tab.goto(tab.get_text("[role=status] code"))
    assert "belongs to O'Brien, Ann" in tab.get_text()
    tab.goto(context.origin)
    assert "does not know you" in tab.get_text()

    tab.goto(context.researcher_link)
    tab.follow_control("Withdraw")
    assert list_labels(study) == ["entail"]
    tab.follow_control("Erase their data")
    assert re.search(r"rater-001\s+withdrawn", tab.get_text("#people"))
    assert list_labels(study) == []


def test_second_person_in_browser_becomes_new_rater(tab, create_study, serve_on_port):
    context, study, open_session = serve_on_port(create_study())
    start_rating(tab, context, study, open_session)
    tab.submit_keys(SHORTCUTS["entail"])
    tab.goto(context.invitation_link)
    assert tab.get_text("h1") == "Who is there?"
    tab.follow_control("That was me")
    assert tab.get_text("h1") == "Item 2 of up to 4"

    tab.goto(context.invitation_link)
    tab.follow_control("I am someone else")
    tab.submit_keys()  # Enter agrees to the consent form
    assert "You are rater-002" in tab.get_text("footer")
    assert list_labels(study, rater=1) == ["entail"]

    tab.click_element("//summary[contains(., 'sign out')]")
    tab.follow_control("Sign out")
    tab.goto(context.origin)
    assert "does not know you" in tab.get_text()


def test_verb_field_rejects_punctuation(tab, create_study, serve_on_port):
    context, study, open_session = serve_on_port(create_study(task="explicit"))
    start_rating(tab, context, study, open_session)
    tab.type_keys("1?")
    assert "Type a verb" in tab.evaluate("document.forms.answer.verbs.validationMessage")
    tab.click_element("//label[contains(., 'No verb')]")
    tab.submit_keys()
    assert list_labels(study) == ["no verb"]


def test_preview_reaches_second_look_alone(tab, create_study, serve_on_port):
    context, study, _ = serve_on_port(create_study("--remedy=deliberation"), is_preview=True)
    for label in ("entail", "contradict"):
        tab.goto(f"{context.invitation_link}?condition=deliberation")
        tab.submit_keys()
        tab.submit_keys()
        tab.follow_control("Skip the test")
        tab.type_keys(SHORTCUTS[label])
        tab.click_element("//input[@id='interpretation']")
        tab.submit_keys("She reads.")
        tab.follow_control("Skip to the second look")
        assert tab.get_text("h1") == "Second look 1 of 1"
        assert tab.get_text("#first-answers").count("A simulated answer") == 2
    assert list_labels(study) == []
