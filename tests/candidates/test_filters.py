import bz2
import gzip

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from aspectual.candidates.database import CandidateDatabase
from aspectual.candidates.filters import FilterCondition, parse_conditions
from aspectual.candidates.loading import Contents
from aspectual.candidates.selection import select_candidates
from aspectual.errors import InputError
from tests.browse.support import CANDIDATES, make_candidate, write_file

EXPECTED_INDICES = {
    "anchor=finish": [0, 5, 6],
    " Anchor = Begin, start ": [1, 2, 3, 4],
    "use!=coercion": [1, 2, 4],
    "object_class=text": [0, 3],
    "class=": [4],
    "class=food and drink": [5],
    "event=reading": [0, 3],
    "subject=She,we": [0, 2],
    "flag=": [0, 1, 2, 3],
    "flag!=no_object,pronoun_object": [0, 1, 2, 3, 5],
    "coercion>=0.5": [0, 3, 5, 6],
    "context_shift>0.5": [3],
    "naturalness=0": [4],
    "ambiguity=": [0, 1, 2, 3, 4, 5, 6],
    'genre="novel, short"': [0, 1, 5],
    "genre!=news": [0, 1, 5, 6],
    "year<1000": [0, 1, 5],
    "source.path~^b": [2, 3, 4],
    "search=BOOK": [0, 3],
    "search=book*": [0, 3, 5],
    "search=began * walk": [1],
    'search="finished the book"': [0],
    "search=“her walk”": [1],
    "search=zoë": [1],
    "search=zo": [],
    "search=wasn't": [5],
    "search!=the": [1, 2, 3, 4, 6],
    r"sentence~\w+ing\b": [3],
    "object=book') OR 1=1 --": [],
}


def select_indices(database, text):
    predicate = database.build_filter(parse_conditions(text))
    rows = database.fetch_rows(
        f"SELECT id FROM candidates WHERE {predicate.text} ORDER BY row_index",
        *predicate.parameters,
    )
    ids = [candidate.id for candidate in CANDIDATES]
    return [ids.index(candidate_id) for (candidate_id,) in rows]


def save_with_pandas(path):
    pd.read_json(write_file(path), lines=True).to_json(path, orient="records", lines=True)
    return path


def write_transformed(path, transform):
    path.write_bytes(transform(write_file(path.with_name("plain.jsonl")).read_bytes()))
    return path


SOURCES = {
    "pattern characters": lambda path: write_file(path / "c[1].jsonl"),
    "parquet": lambda path: write_file(path / "c.parquet"),
    "csv": lambda path: write_file(path / "c.csv"),
    "gzip": lambda path: write_transformed(path / "c.jsonl.gz", gzip.compress),
    "bzip2": lambda path: write_transformed(path / "c.jsonl.bz2", bz2.compress),
    "blank lines": lambda path: write_transformed(
        path / "c.jsonl", lambda data: data.replace(b"\n", b"\r\n\r\n")
    ),
    "utf-16": lambda path: write_transformed(
        path / "c.jsonl", lambda data: data.decode().encode("utf-16")
    ),
    "pandas": lambda path: save_with_pandas(path / "c.jsonl"),
    "memory": lambda path: iter(CANDIDATES),
}


@pytest.mark.parametrize("source", SOURCES)
def test_filters_match_same_rows_in_every_format(tmp_path, source):
    with CandidateDatabase([SOURCES[source](tmp_path)], contents=Contents.DETAILS) as database:
        assert {text: select_indices(database, text) for text in EXPECTED_INDICES} == (
            EXPECTED_INDICES
        )


@pytest.mark.parametrize("name", ["c.jsonl", "c.parquet"])
def test_selection_keeps_whole_candidates(tmp_path, name):
    candidates = [replace(c, extra={"note": index}) for index, c in enumerate(CANDIDATES)]
    where = ["use=coercion", "search=book", "task=nli"]
    assert list(select_candidates(write_file(tmp_path / name, candidates), where)) == [
        candidates[3]
    ]
    assert list(select_candidates(candidates, where)) == [candidates[3]]


def test_database_is_independent_of_file_after_loading(tmp_path):
    with CandidateDatabase([path := write_file(tmp_path / "c.jsonl")]) as database:
        write_file(path, CANDIDATES[1:])
        assert list(database.iter_candidates(database.build_filter([]))) == CANDIDATES


@pytest.mark.parametrize("missing", ["NaN", "nan", "NA", "inf", "", None])
@pytest.mark.parametrize("where", ["year>2000", "year>=2001", "date>2000-06"])
def test_comparison_excludes_missing_values(missing, where):
    known = make_candidate("I [began] {it}.", source={"year": 2001, "date": "2001-01-01"})
    unknown = make_candidate("We [began] {it}.", source={"year": missing, "date": missing})
    assert list(select_candidates([known, unknown], [where])) == [known]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("finish", "not a condition"),
        ("use=coersion", "expected one of coercion, event, other"),
        ("gnere=news", "no field 'gnere'; choose from .* genre"),
        ("coercion>0,5", "a number from 0 to 1"),
        ("sentence~(", "pattern of the filter is invalid"),
        ("flag>a", "takes = or !="),
        ('genre="news', "quote a value"),
        ("file=other.jsonl", "is not open"),
        (
            "anchor=begin,finsih",
            "no candidate has anchor 'finsih'; the nearest values are 'finish'",
        ),
        ("genre!=News", "the nearest values are 'news'"),
    ],
)
def test_invalid_filter_is_explained(where, message):
    with pytest.raises(InputError, match=message):
        list(select_candidates(CANDIDATES, [where]))


def test_absent_noun_or_number_only_gets_hint(caplog):
    assert len(list(select_candidates(CANDIDATES, ["object=wine,cook", "year=850,851"]))) == 1
    assert "object 'cook'; the nearest values are 'book'" in caplog.text
    assert "year '851'; the nearest values are '850'" in caplog.text


def test_anchor_without_candidates_is_not_misspelt(tmp_path, caplog):
    path = write_file(tmp_path / "c.jsonl", verbs=["start", "smart"])
    assert not list(select_candidates(path, ["anchor=smart"]))
    assert not caplog.text


@pytest.mark.parametrize(
    ("last_line", "message"),
    [(b'{"version": 99}', "c.jsonl:8 has format version 99"), (b'{"text": "a"}', "c.jsonl:8")],
)
def test_invalid_record_is_located(tmp_path, last_line, message):
    path = write_transformed(tmp_path / "c.jsonl", lambda data: data + last_line)
    with pytest.raises(InputError, match=message):
        CandidateDatabase([path], contents=Contents.FIELDS)


def test_truncated_archive_is_rejected(tmp_path):
    path = write_transformed(tmp_path / "c.jsonl.gz", lambda data: gzip.compress(data)[:-100])
    with pytest.raises(InputError, match=r"c\.jsonl\.gz"):
        CandidateDatabase([path], contents=Contents.FIELDS)


def test_file_named_twice_is_rejected(tmp_path):
    (link := tmp_path / "link.jsonl").symlink_to(path := write_file(tmp_path / "c.jsonl"))
    with pytest.raises(InputError, match="same file"):
        CandidateDatabase([path, link])


def test_old_file_is_loaded_without_url_secrets(tmp_path):
    candidate = make_candidate("I [began] {it}.", source={"path": "https://host/a?key=secret"})
    path = write_file(tmp_path / "c.jsonl", [candidate])
    path.write_text(path.read_text().replace('"version":3', '"version":2'))
    with CandidateDatabase([path], contents=Contents.FIELDS) as database:
        assert database.fetch_rows("SELECT source['path'] FROM candidates") == [("https://host/a",)]


@given(st.lists(st.text(st.characters(codec="utf-8")).map(str.strip), min_size=1, max_size=3))
def test_condition_round_trips_through_text(values):
    condition = FilterCondition("title", "!=", tuple(values))
    assert parse_conditions([str(condition)]) == [condition]


def test_metadata_field_may_have_reserved_name():
    candidate = make_candidate("I [began] {it}.", source={"id": "d1"})
    assert list(select_candidates([candidate, CANDIDATES[0]], ["source.id=d1"])) == [candidate]
