import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from aspectual.browse.concordance import Concordance
from aspectual.candidates.correction_store import LogEntry, is_corrections_database
from aspectual.candidates.corrections import (
    DATABASE_NAME,
    Correction,
    apply_correction,
    open_corrections,
    read_corrections,
    resolve_correction,
    restore_corrections,
)
from aspectual.candidates.files import read_candidates
from aspectual.candidates.manifests import get_manifest_path, read_manifest
from aspectual.candidates.selection import read_labels, select_candidates
from aspectual.errors import InputError, OutputError
from aspectual.schema.candidate import Event, Use
from tests.browse.support import (
    CANDIDATES,
    isolate_user_state,  # noqa: F401
    open_database,
    write_file,
)

VERSION_1_DIRECTORY = Path(__file__).parent / "corrections_v1"
"""A corrections database, its candidates and their export, as commit 23991a7 wrote them."""
BOOK, WALK, COMPANY = (candidate.id for candidate in CANDIDATES[:3])
LABELS_QUERY = """
    SELECT use, class, event, model_use, model_class, coercion, naturalness, ambiguity, corrected,
        checked_use, checked_class
    FROM candidates
"""


@pytest.fixture
def path(tmp_path):
    return write_file(tmp_path / "c.jsonl", verbs=["begin"])


def correct_in_concordance(path, row_index, rater="ann", **labels):
    with open_database(path) as database:
        concordance = Concordance(database, rater)
        ids = [candidate.id for candidate in read_candidates(path)]
        concordance.add_correction(concordance.fetch_details(row_index, ids[row_index]), labels)


def step_history(path, rater="ann", *, is_undo=True):
    with open_database(path) as database:
        return Concordance(database, rater).step_history(is_undo=is_undo).id


def test_corrections_apply_to_every_file_of_directory(path, tmp_path):
    other = write_file(tmp_path / "new.parquet", CANDIDATES[::-1])
    assert list(select_candidates(path)) == CANDIDATES
    assert not (tmp_path / DATABASE_NAME).exists()
    open_corrections(path).add(WALK, {"use": "coercion", "event": " Taking  up"}, "ann")
    (walk,) = select_candidates(other, ["corrected=yes", "coercion=1", "event=taking up"])
    assert (walk.use, walk.model_use, walk.events[0].verb) == ("coercion", "event", "taking up")
    assert walk.corrected_fields == ("use", "events")


@pytest.mark.parametrize("name", ["e.jsonl", "e.parquet", "e.csv"])
def test_export_carries_corrections_and_checks(path, tmp_path, name):
    store = open_corrections(path)
    store.add(CANDIDATES[4].id, {"use": "event", "class": "time"}, "ann")
    store.add(BOOK, {"use": "other", "event": "writing"}, "ann")
    store.add(WALK, {"use": "other", "class": None}, "ann", is_check=True)
    (tmp_path / "elsewhere").mkdir()
    exported = write_file(tmp_path / "elsewhere" / name, select_candidates(path))
    with open_database(path) as original, open_database(exported) as copy:
        rows = original.fetch_rows(LABELS_QUERY)
        assert rows == copy.fetch_rows(LABELS_QUERY)
    assert rows[4][:9] == ("event", "time", "", "other", "", 0, 1, None, "yes")
    assert rows[1][-2:] == ("other", "unknown")
    assert next(read_candidates(exported)).events == [Event("writing", 1), Event("reading", 0)]


def test_second_correction_keeps_model_label():
    unranked = replace(CANDIDATES[0], use=None)
    for candidate in (CANDIDATES[0], unranked):
        once = apply_correction(candidate, Correction(use=Use.EVENT))
        assert apply_correction(once, Correction(use=Use.OTHER)).model_use == candidate.use


def test_rescored_candidate_gets_its_corrections_back():
    correction = Correction(Use.OTHER, None, "writing", checked_use="other", checked_class="text")
    rescored = replace(CANDIDATES[0], use=Use.EVENT, object_class="time")
    restored = restore_corrections(rescored, apply_correction(CANDIDATES[0], correction))
    assert restored == apply_correction(rescored, correction)


@pytest.mark.parametrize("where", [[], ["use=other"]])
def test_correction_applies_to_generated_pairs(tmp_path, where):
    pair = replace(CANDIDATES[3], id="pair", generated=True, generated_from=BOOK)
    path = write_file(tmp_path / "c.jsonl", [CANDIDATES[0], pair, CANDIDATES[3]])
    open_corrections(path).add(BOOK, {"use": "other"}, "ann")
    assert [c.id for c in select_candidates(path, where) if c.use == "other"] == [BOOK, "pair"]


def test_undo_and_redo_persist_and_stay_within_file_and_rater(tmp_path):
    first = write_file(tmp_path / "first.jsonl", CANDIDATES[:2])
    second = write_file(tmp_path / "second.jsonl", CANDIDATES[2:])
    correct_in_concordance(first, 0, use="other")
    correct_in_concordance(first, 1, use="other")
    correct_in_concordance(second, 0, use="event")
    correct_in_concordance(first, 0, "bo", event="writing")
    assert [step_history(first), step_history(first)] == [WALK, BOOK]
    with pytest.raises(InputError, match="nothing to undo"):
        step_history(first)
    assert read_corrections(first) == {
        BOOK: Correction(event="writing"),
        COMPANY: Correction(Use.EVENT),
    }
    assert [step_history(first, is_undo=False) for _ in range(2)] == [BOOK, WALK]
    assert read_corrections(first)[WALK].use == "other"
    step_history(first)
    correct_in_concordance(first, 0, use="event")
    with pytest.raises(InputError, match="nothing to redo"):
        step_history(first, is_undo=False)


def test_log_rejects_deletion(path):
    (store := open_corrections(path)).add(BOOK, {"use": "other"}, "ann")
    with (
        closing(sqlite3.connect(store.path)) as connection,
        pytest.raises(sqlite3.IntegrityError, match="append-only"),
    ):
        connection.execute("DELETE FROM decisions")


def test_open_database_follows_replaced_store(path):
    open_corrections(path).add(BOOK, {"use": "other"}, "ann")
    with open_database(path) as database:
        database.stores[0].path.unlink()
        open_corrections(path).add(WALK, {"use": "other"}, "ann")
        database.refresh_corrections()
        assert database.fetch_rows("SELECT id FROM candidates WHERE corrected = 'yes'") == [(WALK,)]


def test_disputed_label_applies_only_with_majority(path):
    store = open_corrections(path)
    store.add(BOOK, {"use": "event"}, "ann")
    store.add(BOOK, {"use": "other"}, "bo")
    (book,) = select_candidates(path, ["disputed=yes"])
    assert (book.use, book.corrected_fields) == ("coercion", ())
    assert [row["label"] for row in read_labels(store.path)] == ["event", "other"]
    store.add(BOOK, {"use": "event"}, "cy")
    assert [book.use for book in select_candidates(path, ["disputed=yes"])] == ["event"]


@given(st.lists(st.tuples(st.sampled_from(Use), st.booleans()), max_size=5), st.data())
def test_resolution_ignores_order_of_raters(answers, data):
    labels = [
        LogEntry(index, index, BOOK, "use", use, f"rater {index}", is_check, "")
        for index, (use, is_check) in enumerate(answers)
    ]
    assert resolve_correction(labels) == resolve_correction(data.draw(st.permutations(labels)))


@pytest.mark.parametrize("order", [1, -1])
def test_check_and_correction_do_not_replace_each_other(path, order):
    store = open_corrections(path)
    for use, is_check in [("other", False), ("event", True)][::order]:
        store.add(BOOK, {"use": use}, "ann", is_check=is_check)
    book = next(select_candidates(path))
    assert (book.use, book.checked_use) == ("other", "event")
    (judgment,) = read_labels(store.path)
    assert (judgment["label"], judgment["sampled"]) == ("event", "yes")


def test_copied_file_without_its_corrections_is_rejected(path, tmp_path):
    correct_in_concordance(path, 0, use="other")
    assert read_manifest(path).verbs == ["begin"]
    (directory := tmp_path / "elsewhere").mkdir()
    copy = Path(shutil.copy(path, directory / "renamed.jsonl"))
    with pytest.raises(InputError, match="has manual corrections in .*" + DATABASE_NAME):
        next(select_candidates(copy))
    assert next(select_candidates(copy, corrections="none")).use == "coercion"
    assert next(select_candidates(copy, corrections=tmp_path / DATABASE_NAME)).use == "other"
    open_corrections(None, directory / DATABASE_NAME, create=True).add(WALK, {"use": "other"}, "bo")
    with pytest.raises(InputError, match="has manual corrections"):
        next(select_candidates(copy))
    shutil.copy(tmp_path / DATABASE_NAME, directory)
    assert next(select_candidates(copy)).use == "other"


def test_manifest_reports_missing_corrections_to_another_user(path, tmp_path, monkeypatch):
    correct_in_concordance(path, 0, use="other")
    (directory := tmp_path / "colleague").mkdir()
    monkeypatch.setenv("XDG_STATE_HOME", str(directory / "state"))
    shutil.copy(get_manifest_path(path), directory)
    with pytest.raises(InputError, match="has manual corrections"):
        open_corrections(shutil.copy(path, directory))


def test_browsed_export_can_still_be_copied(path, tmp_path):
    correct_in_concordance(path, 0, use="other")
    exported = write_file(tmp_path / "e.jsonl", select_candidates(path))
    with open_database(exported) as database:
        Concordance(database, "ann")
    (directory := tmp_path / "elsewhere").mkdir()
    assert next(select_candidates(shutil.copy(exported, directory))).use == "other"


def test_version_1_database_is_read_unchanged_and_backed_up_on_write(tmp_path):
    directory = shutil.copytree(VERSION_1_DIRECTORY, tmp_path / "old")
    path, database_path = directory / "ranked.jsonl", directory / DATABASE_NAME
    original_bytes = database_path.read_bytes()
    candidates = list(select_candidates(path, ["anchor!="]))
    unchecked = [replace(c, checked_use=None, checked_class=None) for c in candidates]
    assert unchecked == list(read_candidates(directory / "exported.jsonl"))
    assert (candidates[1].checked_use, candidates[5].checked_use) == ("coercion", "unknown")
    assert database_path.read_bytes() == original_bytes

    assert step_history(path) == BOOK
    assert read_corrections(path)[BOOK] == Correction(Use.OTHER)
    backup_path = directory / f"{DATABASE_NAME}.v1.bak"
    assert read_corrections(None, backup_path)[BOOK] == Correction(Use.OTHER, event="writing")


def test_old_export_keeps_its_corrections_in_database(tmp_path):
    with open_database(shutil.copy(VERSION_1_DIRECTORY / "exported.jsonl", tmp_path)) as database:
        assert database.fetch_rows("SELECT count(*) FROM candidates WHERE corrected = 'yes'") == [
            (3,)
        ]


def test_other_files_are_not_used_as_store(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "study.db")) as connection:
        connection.execute("CREATE TABLE t (a)")
    assert not is_corrections_database(path)
    assert is_corrections_database(VERSION_1_DIRECTORY / DATABASE_NAME)
    with pytest.raises(InputError, match="not a corrections database"):
        open_corrections(None, path)
    with pytest.raises(InputError, match="expected an existing corrections database"):
        open_corrections(None, missing_path := tmp_path / "missing" / "c.sqlite")
    with pytest.raises(OutputError, match="`corrections=`"):
        open_corrections(None, missing_path, create=True).add("a", {"use": "event"}, "ann")
