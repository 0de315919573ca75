"""Half-answered studies that earlier releases wrote: schema versions 1 and 2."""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from aspectual import studies
from aspectual.errors import InputError
from aspectual.studies import migration, participants
from aspectual.studies.database import open_study
from aspectual.studies.judgments import list_judgments, list_replaced_judgments
from tests.studies.crowd import start_study_server
from tests.studies.support import build_prolific_link, read_files, run_agree

for_each_version = pytest.mark.parametrize("version", [1, 2])
RENAMED_TABLES = {
    "exercises": "exercise_results",
    "seats": "slots",
    "showings": "impressions",
    "replaced": "replaced_judgments",
}
RENAMED_COLUMNS = {
    "is_right": "is_correct",
    "tries": "attempt_count",
    "lot": "batch",
    "held_since": "leased_at",
    "funnel": "filter_counts",
    "invitation": "invitation_secret",
    "researcher": "researcher_secret",
}
FIRST_ANSWER_ROWS = {
    1: [("control", 2, 5, 3, 2, 4), ("deliberation", 2, 8, 0, 4, 4)],
    2: [("control", 2, 5, 3, 1, 4), ("deliberation", 2, 8, 0, 4, 4)],
}


@pytest.fixture
def directory(tmp_path, version):
    fixture_directory = Path(__file__).parent / f"study_v{version}"
    (directory := tmp_path / "old").mkdir()
    shutil.copy(fixture_directory / "instructions.toml", directory)
    with closing(sqlite3.connect(directory / "study.db")) as connection:
        connection.executescript((fixture_directory / "study.sql").read_text(encoding="utf-8"))
    return directory


def fetch_rows(path, query):
    with closing(sqlite3.connect(path)) as connection:
        connection.row_factory = sqlite3.Row
        return list(map(dict, connection.execute(query)))


def read_tables(path):
    tables = fetch_rows(path, "SELECT name FROM sqlite_master WHERE type = 'table'")
    names = [table["name"] for table in tables]
    return {name: fetch_rows(path, f"SELECT * FROM {name} ORDER BY rowid") for name in names}


def normalize_row(row):
    """Apply the renaming of columns, and the changes to JSON that the migration makes."""
    row = {RENAMED_COLUMNS.get(name, name): value for name, value in row.items()}
    for name in row.keys() & {"item", "design"}:
        row[name] = re.sub(r'TOKEN@|\?X-Amz[^"]*|,"where":\[]', "", row[name])
    return row


@for_each_version
def test_migration_keeps_every_row_and_leaves_backup(directory, version, create_study):
    path, backup_path = directory / "study.db", directory / f"study.v{version}.backup.db"
    old_tables = read_tables(path)
    with open_study(directory, writable=True):
        new_tables = read_tables(path)
    for name, old_rows in old_tables.items():
        for old, new in zip(old_rows, new_tables[RENAMED_TABLES.get(name, name)], strict=True):
            assert normalize_row(old).items() <= normalize_row(new).items()
    schema_query = "SELECT name, sql FROM sqlite_master ORDER BY name"
    assert fetch_rows(path, schema_query) == fetch_rows(create_study() / "study.db", schema_query)
    assert b"SIGNATURE" not in path.read_bytes()

    assert read_tables(backup_path) == old_tables
    assert fetch_rows(backup_path, "PRAGMA user_version") == [{"user_version": version}]
    assert backup_path.stat().st_mode & 0o77 == 0


@for_each_version
@pytest.mark.parametrize("mode", [0o700, 0o500])
def test_read_only_commands_change_no_file(directory, version, tmp_path, mode):
    directory.chmod(mode)
    files = read_files(directory)
    assert studies.status(directory)[0].rows == FIRST_ANSWER_ROWS[version]
    assert run_agree(directory)["collected"]["judgments"] == 13
    studies.export(directory, tmp_path / "out")
    assert studies.withdraw(directory, "rater-001", confirm=lambda _: False).raters == []
    with start_study_server(directory, subcommand="preview"):
        assert read_files(directory) == files
    exported = b"".join(read_files(tmp_path / "out").values())
    assert not re.search(rb"TOKEN|SIGNATURE|@example", exported)
    directory.chmod(0o700)


@for_each_version
def test_failed_migration_changes_nothing(directory, version, monkeypatch):
    path = directory / "study.db"
    old_tables = read_tables(path)
    monkeypatch.setattr(migration, "create_schema", lambda connection: connection.execute("bad"))
    with pytest.raises(InputError, match="cannot open"), open_study(directory, writable=True):
        pass
    assert read_tables(path) == old_tables
    assert fetch_rows(path, "PRAGMA user_version") == [{"user_version": version}]


@for_each_version
def test_withdrawal_also_erases_rater_from_backup(directory, version):
    with open_study(directory) as study:
        judgment = list_judgments(study, condition="deliberation", round=1)[-1]
        [rater] = [row for row in participants.list_raters(study) if row.id == judgment.rater]
    studies.withdraw(directory, rater.pseudonym)
    content = b"".join(read_files(directory).values())
    assert judgment.answer.interpretation.encode() not in content

    expected = studies.status(directory), studies.answers(directory)
    (directory / f"study.v{version}.backup.db").replace(directory / "study.db")
    assert (studies.status(directory), studies.answers(directory)) == expected


@pytest.mark.parametrize("version", [2])
def test_migration_invalidates_responses_to_withdrawn_raters(directory, version):
    with closing(sqlite3.connect(directory / "study.db")) as connection, connection:
        connection.execute("UPDATE raters SET stage = 'withdrawn' WHERE id = 3")
        connection.execute("DELETE FROM judgments WHERE rater = 3")
    with open_study(directory) as study:
        assert list_judgments(study, round=2) == []
        assert list_replaced_judgments(study)[-1][:3] == (2, 2, "item0")


@pytest.mark.parametrize("version", [1])
def test_version_1_links_and_open_pages_still_work(directory, version, serve_study):
    tables = read_tables(directory / "study.db")
    [secrets] = tables["study"]
    context, open_session = serve_study(directory)
    rating, done, deliberating, paused, failed, testing, invited = (
        open_session(f"/return/{rater['key']}").post() for rater in tables["raters"]
    )
    assert "understood 2 of them differently" in done.page
    assert "Second look 2 of 2" in deliberating.page
    assert "The study ends here" in failed.page
    assert "Test item 2 of 5" in testing.page
    assert "You will take a short test" in invited.page
    assert "one try" in invited.post(step="agree").page
    assert "Ann" in open_session(f"/researcher/{secrets['researcher']}").page
    newcomer = open_session(f"/join/{secrets['invitation']}").pass_test()
    assert "Item 1" in newcomer.post(step="pause").post(step="resume").page

    assert context.materials.completion_code in rating.submit_answer("entail", round="").page
    deliberating.submit_answer("entail")
    paused.post(step="resume").answer_all()
    assert len(list_judgments(context.study, round=2)) == 2


@pytest.mark.parametrize("version", [2])
def test_version_2_study_can_be_completed(directory, version, serve_study):
    raters = read_tables(directory / "study.db")["raters"]
    context, open_session = serve_study(directory)
    done, deliberating, waiting, rating, failed, *_, withdrawn = (
        open_session(f"/return/{rater['key']}").post() for rater in raters
    )
    assert context.materials.completion_code in done.page
    assert "The study ends here" in failed.page
    assert "You have been withdrawn" in withdrawn.page
    assert "You have been withdrawn" in open_session(build_prolific_link(context, "p9")).page
    assert "You have answered 4 items" in rating.answer_all().page
    deliberating.answer_all()
    waiting.post(step="deliberate").answer_all()
    first_answers, _, second_answers = studies.status(directory)
    assert [row[3] for row in first_answers.rows] == [0, 0]
    assert second_answers.rows == [(4, 0, 0)]
