import asyncio
import sqlite3
from collections import Counter

import aiohttp
import httpx2
import pytest

from aspectual.studies.database import open_study
from aspectual.studies.judgments import list_judgments
from tests.studies.crowd import Crowd, start_study_server
from tests.studies.support import RaterSession, invoke_cli, read_csv_rows


def test_study_is_full_once_each_item_has_its_raters(create_study, serve_study):
    context, open_session = serve_study(create_study(), items_per_rater=2)
    for _ in range(6):
        assert "You have answered 2 items" in open_session().pass_test().answer_all().page
    assert open_session().response.status_code == 410
    assert Counter(judgment.item for judgment in list_judgments(context.study)) == dict.fromkeys(
        context.study.items, 3
    )
    assert "control 6 12 0 4 4" in " ".join(
        invoke_cli("study", "status", context.study.directory).split()
    )


def test_reload_and_resubmission_are_idempotent(create_study, serve_study):
    context, open_session = serve_study(create_study())
    rater = open_session().pass_test()
    first = rater.form
    assert rater.get().form == first
    second = rater.submit_answer("entail").item
    assert rater.submit_answer("entail", **first).item == second
    assert 'role="alert"' not in rater.page
    assert "that answer stands" in rater.submit_answer("neutral", **first).page
    assert [
        (judgment.item, judgment.answer.label) for judgment in list_judgments(context.study)
    ] == [(first["item"], "entail")]


def test_pause_releases_slot(create_study, serve_study):
    _, open_session = serve_study(create_study("--raters=2", items=1))
    first, _, third = (open_session().pass_test() for _ in range(3))
    assert "Please wait" in third.page
    assert "are saved" in first.post(step="pause").page
    assert third.get().item == "item0"
    assert first.post(step="resume").item is None


def test_late_answer_is_rejected_if_slot_is_consumed(create_study, serve_study):
    context, open_session = serve_study(create_study("--raters=2", items=1), lease_seconds=0)
    late = open_session().pass_test()
    for _ in range(2):
        open_session().pass_test().answer_all("neutral")
    assert "your answer was not kept" in late.submit_answer("entail").page
    assert [judgment.answer.label for judgment in list_judgments(context.study)] == [
        "neutral",
        "neutral",
    ]


def test_late_answer_is_stored_if_slot_is_free(create_study, serve_study):
    context, open_session = serve_study(create_study(), lease_seconds=0)
    open_session().pass_test().submit_answer("entail")
    assert len(list_judgments(context.study)) == 1


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"no_verb": "no"},
        {"no_verb": "yes", "verbs": "reading"},
        {"verbs": "x" * 501},
        *({"no_verb": "no", "verbs": text} for text in ("?", "-", "123", "none")),
    ],
)
def test_invalid_answer_is_shown_again(create_study, serve_study, fields):
    context, open_session = serve_study(create_study(task="explicit"))
    rater = open_session().pass_test()
    item = rater.item
    assert rater.post(**fields).response.status_code == 422
    assert rater.item == item
    assert f'name="verbs" value="{fields.get("verbs", "")}"' in rater.page
    assert list_judgments(context.study) == []


def test_incomplete_answer_is_not_cached_for_other_raters(create_study, serve_study):
    _, open_session = serve_study(create_study())
    rater, other = open_session().pass_test(), open_session().pass_test()
    assert rater.post(same_event="yes").page.count(" checked") == 1
    assert " checked" not in other.get().page


def test_failed_commit_is_not_acknowledged(create_study, serve_study):
    context, open_session = serve_study(create_study())
    rater = open_session().pass_test()

    def deny_commits(_, operation, *rest):
        return sqlite3.SQLITE_DENY if operation == "COMMIT" else sqlite3.SQLITE_OK

    context.study.connection.set_authorizer(deny_commits)
    assert rater.submit_answer("entail").response.status_code == 503
    context.study.connection.set_authorizer(None)
    assert list_judgments(context.study) == []
    assert "Item 2 of" in rater.post().page


def test_judgments_cannot_be_deleted(create_study, serve_study):
    context, open_session = serve_study(create_study())
    open_session().pass_test().submit_answer("entail")
    with pytest.raises(sqlite3.IntegrityError, match="only a withdrawal"):
        context.study.connection.execute("DELETE FROM judgments")


def test_only_last_answer_is_amendable_and_original_is_exported(
    create_study, serve_study, tmp_path
):
    context, open_session = serve_study(create_study())
    rater = open_session().pass_test().submit_answer("entail")
    first = rater.get("/last").form
    rater.get().submit_answer("entail").get("/last").submit_answer("neutral").get(
        "/last"
    ).submit_answer("neutral")
    assert "Item 3 of" in rater.page
    assert "no longer be changed" in rater.submit_answer("contradict", **first).page
    assert [judgment.answer.label for judgment in list_judgments(context.study)] == [
        "entail",
        "neutral",
    ]
    invoke_cli("study", "export", context.study.directory, "-o", tmp_path / "out")
    [old] = read_csv_rows(tmp_path / "out" / "replaced.csv")
    assert (old["item"], old["adds_info"]) == (list_judgments(context.study)[1].item, "no")
    assert old["round"] == "replaced first"


def test_timer_excludes_pause(create_study, serve_study):
    context, open_session = serve_study(create_study())
    rater = open_session().pass_test().post(step="pause")
    context.study.connection.execute("UPDATE impressions SET shown_at = shown_at - 5000")
    rater.post(step="resume").submit_answer("entail")
    assert list_judgments(context.study)[0].seconds < 5000


def test_answers_and_session_survive_sigkill(create_study):
    directory = create_study()
    with open_study(directory) as study:
        materials = study.read_materials()
    with httpx2.Client(follow_redirects=True, trust_env=False) as client:
        with start_study_server(directory) as server:
            assert server.origin.startswith("http://127.0.0.1:")
            client.base_url = server.origin
            rater = (
                RaterSession(client, materials, server.invitation_link)
                .pass_test()
                .submit_answer("neutral")
            )
        assert server.process.returncode == -9
        with start_study_server(directory) as server:
            client.base_url = server.origin
            assert "Item 3 of" in rater.submit_answer("entail").page
    with open_study(directory) as study:
        assert [judgment.answer.label for judgment in list_judgments(study)] == [
            "neutral",
            "entail",
        ]


def test_sigkill_under_load_loses_no_acknowledged_answer(create_study):
    directory = create_study(items=2_000)
    with start_study_server(directory) as server:
        crowd = Crowd(server)

        async def kill_during_run():
            running = asyncio.create_task(crowd.run_raters(30))
            while crowd.acknowledged.total() < 200 and not running.done():
                await asyncio.sleep(0)
            server.process.kill()
            await running

        with pytest.raises(aiohttp.ClientError):
            asyncio.run(kill_during_run())
    with open_study(directory) as study:
        stored = Counter(
            (judgment.item, judgment.answer.label) for judgment in list_judgments(study)
        )
        assert crowd.acknowledged.total() >= 200
        assert crowd.acknowledged <= stored
        assert stored.total() + study.fetch_value("SELECT count(*) FROM slots") == 6_000


def test_simulated_raters_complete_training(create_study):
    directory = create_study("--remedy=training", "--raters=2", items=2)
    with open_study(directory, writable=True) as study, start_study_server(directory) as server:
        crowd = Crowd(server)
        asyncio.run(crowd.run_raters(4))
        assert (
            crowd.acknowledged.total() == len(list_judgments(study)) == study.design.judgment_count
        )


def test_two_servers_give_each_item_exactly_its_raters(create_study):
    directory = create_study("--remedy=readings", items=20)
    with (
        open_study(directory, writable=True) as study,
        start_study_server(directory) as one,
        start_study_server(directory) as other,
    ):
        crowds = [Crowd(server) for server in (one, other)]

        async def run_crowds():
            await asyncio.gather(*(crowd.run_raters(15) for crowd in crowds))

        asyncio.run(run_crowds())
        stored = list_judgments(study)
    assert Counter((judgment.item, judgment.answer.label) for judgment in stored) == sum(
        (crowd.acknowledged for crowd in crowds), Counter()
    )
    assert (
        list(Counter((judgment.condition, judgment.item) for judgment in stored).values())
        == [3] * 40
    )
    assert len({(judgment.rater, judgment.item) for judgment in stored}) == 120
