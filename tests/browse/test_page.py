"""The concordance, as the command serves it to a real browser."""

import getpass
import os
import shlex
import subprocess
import zipfile
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from aspectual.candidates.corrections import Correction, open_corrections, read_corrections
from aspectual.candidates.files import read_candidates
from aspectual.cli import main
from aspectual.schema.candidate import Context, Use
from aspectual.stats.api import compute_stats
from tests.browse.support import (
    CANDIDATES,
    isolate_user_state,  # noqa: F401
    make_candidate,
    write_file,
)
from tests.support import COMMAND

LAPTOP = {"viewport": {"width": 1366, "height": 768}}
PHONE = {"viewport": {"width": 320, "height": 640}, "has_touch": True, "is_mobile": True}
MARKUP = make_candidate(
    "<img src=x onerror=alert(1)> & then I [started] the {letter}",
    source={"genre": "<i>'\"</i>"},
    context=Context(["</p><script>alert(1)</script>"], ["It was late."]),
)
BOOK, WALK = CANDIDATES[0].id, CANDIDATES[1].id


@contextmanager
def start_browse(path, *arguments):
    """Yield the process and its link."""
    command = [*COMMAND, "browse", *(arguments or [path.name]), "--rater", "ann"]
    environment = {**os.environ, "TMPDIR": str(path.parent)}  # a killed process leaves files
    with subprocess.Popen(
        command, cwd=path.parent, env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            process.stdout.readline()
            yield process, process.stdout.readline().strip()
        finally:
            process.terminate()


@contextmanager
def open_page(chromium, link, query="", screen=LAPTOP):
    """Yield a signed-in page, and fail on a script error or a request to another origin."""
    with chromium.new_context(**screen, base_url=get_origin(link)) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: errors.append(dialog))
        page.on("console", lambda log: "Failed to load" in log.text or errors.append(log.text))
        page.on("request", lambda r: r.url.startswith(get_origin(link)) or errors.append(r.url))
        page.goto(f"{link}&{query}")
        expect(page.locator("#details .sentence")).to_be_attached()
        yield page
        assert not errors


def get_origin(link):
    return link.partition("/?")[0]


def press_keys(page, keys, expected_status):
    page.keyboard.type(keys)
    expect(page.locator("#status")).to_contain_text(expected_status)


def download_candidates(page, directory):
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="JSON Lines").click()
    page.keyboard.press("Escape")
    with zipfile.ZipFile(download.value.path()) as archive:
        archive.extractall(directory)
    return directory / "candidates.jsonl"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The directory and the link of a concordance whose rows no test corrects."""
    path = tmp_path_factory.mktemp("site") / "c.jsonl"
    write_file(path, [*CANDIDATES, MARKUP], {"total": {"words": 1000}})
    with start_browse(path) as (_, link):
        yield path.parent, link


def test_search_sort_and_facets(chromium, site):
    with open_page(chromium, site[1]) as page:
        anchors, objects = page.locator(".row > .anchor"), page.locator(".row .object")
        expect(objects).to_have_text(["book", "walk", "company", "book", "wine", "it", "letter"])
        assert len({anchor.bounding_box()["x"] for anchor in anchors.all()}) == 1
        expect(page.locator("#details")).to_contain_text("writing 30%")
        expect(page.locator("#details")).to_contain_text("context shift 0.25")
        page.locator(".row").last.click()
        expect(page.locator(".passage")).to_contain_text("alert(1)</script> <img src=x")
        page.reload()
        expect(page.locator(".passage")).to_contain_text("the letter It was late.")

        page.get_by_role("link", name="context shift").click()
        expect(page.locator(".row").first).to_contain_text("aloud")
        page.get_by_role("link", name="left", exact=True).click()
        expect(objects).to_have_text(["book", "wine", "it", "letter", "book", "company", "walk"])
        page.get_by_role("link", name="finish 3").click()
        page.get_by_role("searchbox").fill("book*")
        page.keyboard.press("Enter")
        expect(objects).to_have_text(["wine", "book"])
        expect(page.locator("[data-field=class] li")).to_have_count(2)
        page.get_by_role("link", name="right", exact=True).click()
        expect(page).to_have_url("/?where=anchor=finish&where=search=book*&sort=right#row-0")

        page.goto("/?where=object=cook")
        expect(page.locator(".notice")).to_contain_text("the nearest values are 'book'")
        page.goto("/")
        page.locator("[data-field=genre] summary").click()
        page.get_by_role("link", name="<i>'\"</i> 1").click()
        expect(objects).to_have_text(["letter"])
        page.get_by_label("Add a condition").fill("use=none")
        page.keyboard.press("Enter")
        expect(page.locator(".message")).to_contain_text("expected one of coercion")


def test_download_keeps_order_and_manifest(chromium, site, tmp_path):
    query = "where=anchor=finish&where=flag!=pronoun_object&sort=left"
    with open_page(chromium, site[1], query) as page:
        path = download_candidates(page, tmp_path)
    assert list(read_candidates(path)) == [CANDIDATES[5], CANDIDATES[0]]
    stats = compute_stats(path)
    assert "only the candidates with anchor=finish and flag!=pronoun_object" in stats.selection
    assert stats.tables["rates"].rows[0][1] == 1000


def test_study_accepts_proposed_size(chromium, site):
    directory, link = site
    with open_page(chromium, link, "where=use=coercion") as page:  # which has both tasks
        page.get_by_role("button", name="New study").click()
        page.get_by_role("button", name="Create").click()
        expect(page.locator("h1")).to_have_text("The study pilot is ready")
    assert (directory / "pilot" / "instructions.toml").exists()


def test_keys_do_not_label_under_dialog_or_during_loading(chromium, site):
    directory, link = site
    with open_page(chromium, link) as page:
        posted_urls, held_routes = [], []
        page.on("request", lambda r: r.method == "POST" and posted_urls.append(r.url))
        for name in ("New study", "Keys", "Export"):
            page.get_by_role("button", name=name).click()
            page.locator("dialog[open] h2").click()
            page.keyboard.type("pilot2")
            page.keyboard.press("Escape")
        page.route("**/rows/*", lambda route: held_routes.append(route))
        with page.expect_request("**/rows/*"):
            page.reload()
        press_keys(page, "ilot2", "still loading")
        page.keyboard.type("vreading")
        held_routes.pop().continue_()
        expect(page.locator("#details .sentence")).to_be_attached()
        expect(page.get_by_label("The covert event")).to_have_value("reading")
        assert not posted_urls
    assert not read_corrections(directory / "c.jsonl")


@pytest.mark.parametrize("path", ["", "?token=0", "rows/0", "check", "candidates-csv.zip"])
def test_request_without_secret_is_rejected(site, path):
    assert site[1].startswith("http://127.0.0.1:")
    with pytest.raises(HTTPError, match="403") as error:
        urlopen(f"{get_origin(site[1])}/{path}")
    error.value.close()


@pytest.mark.parametrize(
    ("candidate_id", "fetch_site", "status"),
    [(BOOK, "same-site", "403"), (WALK, "same-origin", "400")],
)
def test_post_from_other_origin_or_outdated_page_is_rejected(
    site, candidate_id, fetch_site, status
):
    url = site[1].replace("/?", f"/rows/0?id={candidate_id}&")
    with pytest.raises(HTTPError, match=status) as error:
        urlopen(Request(url, b"use=other", {"Sec-Fetch-Site": fetch_site}))
    error.value.close()


def test_corrections_and_bookmarks_survive_kill(chromium, tmp_path):
    path = write_file(tmp_path / "c.parquet")
    query = "where=search=* the *&sort=right"
    with start_browse(path) as (process, link), open_page(chromium, link) as page:
        press_keys(page, "jc4jeuvblorp\n", 'Not saved: write the event as an "-ing"')
        page.locator(".row").nth(1).click()
        press_keys(page, "vsaw\n", "type 'seeing' or 'sawing'")
        write_file(path, CANDIDATES[1:])
        press_keys(page, "vtake\n", "Saved: event is taking.")
        expect(page.locator(".row .corrected")).to_have_text(["coercion", "performance", "taking"])
        expect(page.get_by_role("link", name="coercion 5")).to_be_visible()
        page.goto(f"/?{query}")
        arguments = shlex.split(page.locator("#command").text_content())[2:]
        process.kill()
        process.wait()
        assert read_corrections(path) == {WALK: Correction(Use.COERCION, "performance", "taking")}
        with start_browse(path, *arguments) as (_, new_link):
            page.reload()
            expect(page.locator(".row .object")).to_have_text(["wine"])
            page.goto(new_link)
            expect(page.locator(".chip")).to_contain_text("search=* the *")
            expect(page.locator(".sorts [aria-current]")).to_have_text("right")


def test_held_key_undoes_once_and_redo_restores(chromium, tmp_path):
    path = write_file(tmp_path / "c.jsonl")
    for candidate in CANDIDATES[:3]:
        open_corrections(path).add(candidate.id, {"class": "time"}, "ann")
    with start_browse(path) as (_, link), open_page(chromium, link) as page:
        for _ in range(10):
            page.keyboard.down("u")
        page.keyboard.up("u")
        expect(page.locator("#status")).to_have_text("Undone.")
        press_keys(page, "r", "Redone.")
        press_keys(page, "r", "nothing to redo")
        expect(page.locator(".row .corrected")).to_have_count(3)
    assert len(open_corrections(path).log) == 5


@pytest.mark.parametrize("sort", ["coercion", "left"])
def test_next_page_skips_no_row_after_corrections(chromium, tmp_path, sort):
    candidates = [make_candidate(f"{n:03} [began] a {{book}}", "coercion") for n in range(250)]
    with (
        start_browse(write_file(tmp_path / "c.jsonl", candidates)) as (_, link),
        open_page(chromium, link, f"where=use=coercion&sort={sort}") as page,
    ):
        first_row = page.locator(".row .left").first
        page.keyboard.type("oj" * 10)
        expect(page.locator("#total")).to_have_text("240 rows")
        for key, expected_text in [("n", "100"), ("n", "200"), ("p", "100"), ("p", "010")]:
            expect(page.locator("#details .sentence")).to_be_attached()
            page.keyboard.press(key)
            expect(first_row).to_have_text(expected_text)


def test_two_raters_see_both_labels_and_download_matches_filter(chromium, tmp_path):
    path = write_file(tmp_path / "c.jsonl")
    with start_browse(path) as (_, link), open_page(chromium, link, "where=use=coercion") as page:
        for candidate in (CANDIDATES[0], CANDIDATES[3]):
            open_corrections(path).add(candidate.id, {"use": "other"}, "bo")
        press_keys(page, "c", "Raters differ")
        expect(page.locator(".raters")).to_have_text("Raters differ on use: ann coercion, bo other")
        expect(page.locator(".row .disputed").first).to_have_text("≠")
        expect(page.locator("#total")).to_have_text("3 rows")
        downloaded = read_candidates(download_candidates(page, tmp_path / "download"))
        assert [candidate.use for candidate in downloaded] == ["coercion"] * 3
        judgments = page.request.get("/judgments-use.csv?where=disputed=yes").text().splitlines()
        assert [line.split(",")[1:3] for line in judgments[1:]] == [
            ['"ann"', '"coercion"'],
            ['"bo"', '"other"'],
        ]


def test_phone_corrects_and_checks_blind_sample(chromium, tmp_path):
    path = write_file(tmp_path / "c.jsonl")
    for candidate in CANDIDATES:
        open_corrections(path).add(candidate.id, {"class": "time"}, "ann")
    with start_browse(path) as (_, link), open_page(chromium, link, "q=book", PHONE) as page:
        page.locator("[name=use][value=other]").tap()
        expect(page.locator("#status")).to_have_text("Saved: use is other.")
        for control in page.locator("button:visible, .button:visible, .sorts a").all():
            box = control.bounding_box()
            assert 0 <= box["x"] <= box["x"] + box["width"] <= 320, control.inner_text()

        page.get_by_role("link", name="Check").tap()
        forms = set()
        for checked_count, keys in enumerate(["ex", "x", "c1"]):
            expect(page.locator("#progress")).to_have_text(f"{checked_count} of 5 checked")
            page.wait_for_load_state()
            forms.add(tuple(fieldset.inner_html() for fieldset in page.locator("fieldset").all()))
            page.keyboard.type(keys)
        assert len(forms) == 1, "the form must not depend on the row"
        expect(page.locator(".notice").last).to_contain_text("class to time. That label stays")
        page.get_by_role("button", name="Undo").tap()
        expect(page.locator("#progress")).to_have_text("2 of 5 checked")
        page.get_by_role("link", name="Concordance").tap()
        page.get_by_role("link", name="Check").tap()
        expect(page.locator("#progress")).to_have_text("2 of 5 checked")
        expect(page.get_by_role("button", name="Undo")).to_have_count(0)
    corrections = read_corrections(path).values()
    assert sorted(c.checked_use for c in corrections if c.checked_use) == ["event", "unknown"]
    assert {correction.object_class for correction in corrections} == {"time"}


def test_account_without_name_is_asked_for_rater(tmp_path, monkeypatch):
    def raise_key_error():
        raise KeyError("getpwuid(): uid not found: 1234")

    monkeypatch.setattr(getpass, "getuser", raise_key_error)
    result = CliRunner().invoke(main, ["browse", str(write_file(tmp_path / "c.jsonl"))])
    assert (result.exit_code, "--rater" in result.output) == (1, True)
