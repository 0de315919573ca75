import html
import socket
import unicodedata

import httpx2
import pytest

from aspectual import studies
from aspectual.errors import InputError
from aspectual.studies import participants
from aspectual.studies.database import open_study
from aspectual.studies.judgments import list_judgments
from aspectual.studies.web.app import check_transport_security
from tests.studies.crowd import start_study_server
from tests.studies.support import RaterSession, build_prolific_link, invoke_cli, list_labels


def test_routes_require_their_own_secret(create_study, serve_study):
    context, open_session = serve_study(create_study())
    invitation, researcher = context.study.invitation_secret, context.study.researcher_secret
    wrong = ["/join/é", f"/join/{researcher}", f"/researcher/{invitation}", f"/return/{invitation}"]
    assert {open_session(link).response.status_code for link in wrong} == {404}
    stranger = open_session("/")
    assert stranger.response.status_code == 403
    assert stranger.client.post(f"/researcher/{invitation}", data={"name": "x"}).status_code == 404
    assert participants.list_raters(context.study) == []


def test_prolific_id_is_bound_to_first_session(create_study, serve_study):
    context, open_session = serve_study(create_study())
    link = build_prolific_link(context, "p1")
    owner = open_session(link).pass_test()
    [rater] = participants.list_raters(context.study)
    assert (rater.name, rater.prolific_study, rater.prolific_session) == ("p1", "s1", "visit-p1")
    assert "s1 visit-p1" in open_session(context.researcher_link).page
    other = open_session(link)
    assert other.response.status_code == 403
    assert rater.key not in other.page
    assert other.get(context.get_private_link(rater)).post().item == owner.get(link).item
    assert owner.get(build_prolific_link(context, "p2")).response.status_code == 403
    assert "under another id" in owner.page


def test_default_quota_limits_only_prolific_raters(create_study, serve_study):
    context, open_session = serve_study(create_study(items=60))
    assert "Item 1 of up to 30" in open_session(build_prolific_link(context, "p1")).pass_test().page
    assert "Item 1 of up to 60" in open_session().pass_test().page


def test_prolific_link_with_placeholders_is_rejected(create_study, serve_study):
    context, open_session = serve_study(create_study())
    assert open_session(context.prolific_link).response.status_code == 403
    assert participants.list_raters(context.study) == []


def test_prolific_codes_are_hidden_until_earned(create_study, serve_study):
    context, open_session = serve_study(create_study())
    complete, screened = context.materials.completion_code, context.materials.screen_out_code
    good = open_session(build_prolific_link(context, "p1")).pass_test()
    assert complete not in good.page + good.post(step="pause").page
    assert f"complete?cc={complete}" in good.post(step="resume").answer_all().page
    bad = open_session(build_prolific_link(context, "p2")).fail_test()
    assert f"complete?cc={screened}" in bad.page
    assert complete not in bad.page


@pytest.mark.parametrize("name", ["Zoë B", "O'Brien", "Lee, Ann", "प्रिया", "<b>x"])
def test_invitation_form_creates_one_private_link(create_study, serve_study, name):
    context, open_session = serve_study(create_study())
    researcher = open_session(context.researcher_link)
    page = researcher.post(name=name).post(name=f" {unicodedata.normalize('NFD', name)}").page
    [rater] = participants.list_raters(context.study)
    assert f"for {name}: <code>{context.get_private_link(rater)}" in html.unescape(page)
    assert "<b>x" not in page
    assert "I agree" in open_session(context.get_private_link(rater)).post().page
    assert participants.list_raters(context.study)[0].joined_at is None


def test_enrollment_happens_once_at_consent(create_study, serve_study):
    context, open_session = serve_study(create_study())
    link = build_prolific_link(context, "p1")
    open_session(link)
    assert participants.list_raters(context.study) == []
    second = open_session(link)
    for _ in range(2):
        assert "Begin" in second.client.post(link, data={"step": "agree"}).text
    assert [rater.name for rater in participants.list_raters(context.study)] == ["p1"]


def test_enrollment_requires_cookie(create_study, serve_study):
    context, open_session = serve_study(create_study())
    session = open_session(build_prolific_link(context, "p1"))
    session.client.cookies.clear()
    assert "needs a cookie" in session.post(step="agree").page
    assert participants.list_raters(context.study) == []


@pytest.mark.parametrize(("same_person", "expected_raters"), [("yes", [1]), ("", [1, 2])])
def test_private_link_erases_duplicate_rater_on_request(
    create_study, serve_study, same_person, expected_raters
):
    context, open_session = serve_study(create_study())
    open_session().pass_test().submit_answer("entail")
    again = open_session().pass_test().submit_answer("neutral")
    again.get(context.get_private_link(participants.list_raters(context.study)[0])).post(
        same_person=same_person
    )
    assert "<strong>rater-001" in again.page
    assert [judgment.rater for judgment in list_judgments(context.study)] == expected_raters


def test_form_requires_own_token_and_assigned_item(create_study, serve_study):
    context, open_session = serve_study(create_study())
    rater, other = open_session().pass_test(), open_session().pass_test()
    for token in ("", other.form["token"]):
        assert rater.get().submit_answer("entail", token=token).response.status_code == 403
    rater.get().submit_answer("entail", item=list(context.study.items)[-1])
    open_session().start_test().submit_answer("entail", item=other.item, stage="rating")
    open_session().start_test().submit_answer("entail", item=other.item)
    assert list_judgments(context.study) == []


def test_oversized_form_is_rejected(create_study, serve_study):
    rater = serve_study(create_study())[1]()
    assert rater.post(step="agree", padding="x" * 40_000).response.status_code == 413


@pytest.mark.parametrize("url", ["study.example.org", "https://example.org/study", "http://[x"])
def test_serve_rejects_invalid_url(create_study, url):
    assert "--url" in invoke_cli(
        "study", "serve", create_study(), "--port=0", "--url", url, fails=True
    )


def test_serve_rejects_port_in_use(create_study):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert "--port" in invoke_cli("study", "serve", create_study(), "--port", port, fails=True)


@pytest.mark.parametrize(
    ("host_name", "url"),
    [("0.0.0.0", None), ("", None), ("::", "http://localhost"), ("127.0.0.1", "http://a.example")],
)
def test_transport_check_rejects_remote_cleartext(host_name, url):
    with pytest.raises(InputError, match=r"url=.*allow_cleartext=True"):
        check_transport_security(host_name, url)
    check_transport_security(host_name, "https://a.example")


def test_serve_rejects_cleartext_url(create_study):
    output = invoke_cli("study", "serve", create_study(), "--url=http://a.example", fails=True)
    assert "unencrypted" in output


def test_preview_has_own_links_and_stores_nothing(create_study):
    directory = create_study("--remedy=training")
    with open_study(directory) as study:
        before, materials = list(study.connection.iterdump()), study.read_materials()
        with (
            start_study_server(directory, subcommand="preview") as server,
            httpx2.Client(base_url=server.origin, follow_redirects=True, trust_env=False) as client,
        ):
            assert client.get(f"/join/{study.invitation_secret}").status_code == 404
            for _ in range(4):  # more often than an item has slots
                session = RaterSession(
                    client, materials, f"{server.invitation_link}?condition=training"
                )
                assert "Practice item 1" in session.start_test().post(step="skip").page
                assert "You have answered 4 items" in session.answer_all().page
        assert list(study.connection.iterdump()) == before


def test_live_study_ignores_preview_controls(create_study, serve_study):
    context, open_session = serve_study(create_study("--remedy=training"))
    rater = (
        open_session(f"{context.invitation_link}?condition=training").start_test().post(step="skip")
    )
    assert "Test item 1" in rater.page
    assert participants.list_raters(context.study)[0].condition is None


@pytest.mark.parametrize("text", ["Ann", "ANN", "p1", "P1", "rater-001", "Rater-2"])
def test_invitation_form_finds_existing_rater(create_study, serve_study, text):
    context, open_session = serve_study(create_study())
    open_session(build_prolific_link(context, "p1")).start_test()
    researcher = open_session(context.researcher_link).post(name="Ann")
    assert "An existing rater" in researcher.post(name=text).page
    prolific_rater, invited_rater = participants.list_raters(context.study)
    expected = prolific_rater if text.endswith("1") else invited_rater
    assert f": <code>{context.get_private_link(expected)}" in researcher.page


@pytest.mark.parametrize("text", ["rater-009", "P1"])
def test_invitation_form_rejects_unknown_pseudonym_and_withdrawn_id(
    create_study, serve_study, text
):
    context, open_session = serve_study(create_study())
    open_session(build_prolific_link(context, "p1")).start_test()
    studies.withdraw(context.study.directory, "p1")
    assert open_session(context.researcher_link).post(name=text).response.status_code == 400
    assert len(participants.list_raters(context.study)) == 1


@pytest.mark.parametrize("owner_state", ["withdrawn", "failed", "no answers"])
def test_private_link_erases_nothing_unless_owner_has_answers(
    create_study, serve_study, owner_state
):
    context, open_session = serve_study(create_study())
    owner = open_session().fail_test() if owner_state == "failed" else open_session().pass_test()
    if owner_state == "withdrawn":
        owner.submit_answer("neutral")
        studies.withdraw(context.study.directory, "rater-001")
    session = open_session().pass_test().submit_answer("entail")
    form = session.form | {"same_person": "yes"}
    link = context.get_private_link(participants.list_raters(context.study)[0])
    assert "That was me too" not in session.get(link).page
    session.client.post(link, data=form)
    assert list_labels(context.study) == ["entail"]


def test_sign_out_requires_token_and_reveals_no_invitation(create_study, serve_study):
    context, open_session = serve_study(create_study())
    session = open_session().pass_test()
    assert session.client.post("/sign-out").status_code == 403
    assert "set-cookie" not in open_session("/").client.post("/sign-out").headers
    response = session.client.post("/sign-out", data=session.form | {"next_path": "/join/x"})
    assert "You have signed out" in response.text
    assert context.study.invitation_secret not in response.text
    assert session.get().response.status_code == 403
    assert context.study.fetch_value("SELECT count(holder) FROM slots") == 0
