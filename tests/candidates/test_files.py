import json
from pathlib import Path

import msgspec
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from aspectual import read_candidates, to_frame, write_candidates
from aspectual.candidates import parquet
from aspectual.candidates.decoding import count_candidates
from aspectual.candidates.manifests import derive_manifest, get_manifest_path, read_manifest
from aspectual.errors import InputError, OutputError
from aspectual.schema.candidate import (
    FORMAT_VERSION,
    Candidate,
    Context,
    Event,
    PairKind,
    Phrase,
    Task,
    Use,
    Word,
)
from aspectual.schema.manifest import Counts, Manifest

# Written by commit ac9979c: `extract examples/notebook.txt --context 1`, `rank --contrasts 1`.
VERSION_1 = Path(__file__).parent / "version_1"
# Written by commit 23991a7: the same from a signed URL, then two corrections and `export --where`.
VERSION_2 = Path(__file__).parent / "version_2"
FILE_NAMES = ["c.jsonl", "c.parquet", "c.csv"]

MINIMAL = Candidate(
    version=FORMAT_VERSION,
    id="0123456789abcdef01234567",
    task=Task.EXPLICIT,
    sentence="We began it.",
    premise=None,
    hypothesis=None,
    anchor=Word("began", "begin", 3, 8),
    verb=None,
    object=None,
    flags=[],
    source={"path": "a.txt", "line": 1},
)
FULL = Candidate(
    version=FORMAT_VERSION,
    id="76543210fedcba9876543210",
    task=Task.NLI,
    sentence="Zoë started reading a book.",
    premise="Zoë started a book.",
    hypothesis="Zoë started reading a book.",
    anchor=Word("started", "start", 4, 11),
    verb=Word("reading", "read", 12, 19),
    object=Word("book", "book", 22, 26),
    flags=["passive", "conjunct"],
    source={"path": "b.jsonl", "line": 7, "genre": "news"},
    document=5,
    object_phrase=Phrase("a book", 20, 26),
    subject=Word("Zoë", "Zoë", 0, 3),
    context=Context(["It rained.", "It poured."], []),
    use=Use.COERCION,
    coercion=0.75,
    object_class="text",
    naturalness=0.5,
    events=[Event("reading", 0.625), Event("writing", 0.125)],
    ambiguity=0.25,
    context_shift=0.375,
    generated=True,
    pair_kind=PairKind.POSSIBLE,
    generated_from="0123456789abcdef01234567",
    model_use=Use.EVENT,
    model_class="event",
    corrected_fields=("use", "object_class"),
    checked_use="coercion",
    checked_class="unknown",
)


def test_full_example_fills_every_field():
    assert {*msgspec.to_builtins(FULL), "extra"} == set(Candidate.__struct_fields__)


@pytest.mark.parametrize("name", FILE_NAMES)
def test_every_format_round_trips_every_field(tmp_path, name):
    candidates = [replace(candidate, extra={"note": "mine"}) for candidate in (FULL, MINIMAL)]
    write_candidates(iter(candidates), tmp_path / name)
    assert list(read_candidates(tmp_path / name)) == candidates
    assert count_candidates(tmp_path / name) == 2
    assert [path.name for path in tmp_path.iterdir()] == [name]


def read_json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@pytest.mark.parametrize("name", ["ranked.jsonl", "ranked.parquet", "ranked.csv"])
def test_version_1_is_upgraded_without_loss(name):
    written = read_json_lines(VERSION_1 / "ranked.jsonl")
    assert len(written) == 15
    candidates = list(read_candidates(VERSION_1 / name))
    assert msgspec.to_builtins(candidates) == [
        record | {"version": FORMAT_VERSION} for record in written
    ]
    assert not any(candidate.is_ranked for candidate in candidates)


@pytest.mark.parametrize("name", ["exported.jsonl", "exported.parquet", "exported.csv"])
def test_version_2_is_upgraded_with_its_corrections_and_without_url_secrets(name):
    expected = read_json_lines(VERSION_2 / "exported.jsonl")
    for record in expected:
        url, query = record["source"]["path"].split("?")
        assert query == "X-Amz-Signature=SECRET"
        record |= {"version": FORMAT_VERSION, "source": record["source"] | {"path": url}}
        if "model_use" in record:
            record["corrected_fields"] = ("use", "object_class")
        elif record["events"] and record["events"][0]["verb"] == "burning":
            record["corrected_fields"] = ("events",)
    assert len({record.get("corrected_fields") for record in expected}) == 3
    assert msgspec.to_builtins(list(read_candidates(VERSION_2 / name))) == expected


def test_old_manifests_are_upgraded():
    first = read_manifest(VERSION_1 / "ranked.jsonl")
    assert (first.counts.candidates, first.word_counts, first.filtered) == (9, None, False)
    assert read_manifest(VERSION_1 / "ranked.parquet") is None
    second = read_manifest(VERSION_2 / "exported.jsonl")
    assert (second.filtered, second.where) == (True, ["task=nli,explicit"])
    assert second.word_counts.by_field["path"] == {second.inputs[0].path: second.word_counts.total}
    assert b"SECRET" not in msgspec.json.encode(second)


def test_later_format_version_is_rejected(tmp_path):
    line = msgspec.json.encode(MINIMAL).decode()
    (path := tmp_path / "c.jsonl").write_text(f'\ufeff{line}\r\n\r\n{{"version": 99}}', "utf-8")
    with pytest.raises(InputError, match=r"c.jsonl:3 has format version 99; upgrade"):
        list(read_candidates(path))


def test_frame_is_flat_and_typed():
    frame = to_frame([FULL, MINIMAL])
    assert frame["anchor_lemma"].tolist() == ["start", "begin"]
    assert frame["verb_start"].tolist() == [12, pd.NA]
    assert frame.loc[0, ["use", "source_genre", "flags"]].tolist() == [
        "coercion",
        "news",
        "passive conjunct",
    ]
    assert frame.loc[0, "events"] == msgspec.to_builtins(FULL.events)
    assert frame[frame.coercion > 0.5].id.tolist() == [FULL.id]
    assert list(to_frame([]).columns) == list(to_frame([MINIMAL]).columns)


FRAME_READERS = {
    "flat": lambda directory: to_frame(directory / "c.jsonl"),
    "from JSON Lines": lambda directory: pd.read_json(directory / "c.jsonl", lines=True),
    "from Parquet": lambda directory: pd.read_parquet(directory / "c.parquet"),
    "from CSV": lambda directory: pd.read_csv(directory / "c.csv"),
}
FRAME_WRITERS = {
    "o.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "o.parquet": lambda frame, path: frame.to_parquet(path),
    "o.json": lambda frame, path: frame.to_json(path, orient="records", indent=2),
    "o.jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "o.csv": lambda frame, path: frame.to_csv(path),
    "o.xlsx": lambda frame, path: frame.to_excel(path),
}


@pytest.mark.parametrize("name", FRAME_WRITERS)
@pytest.mark.parametrize("reader", FRAME_READERS)
def test_file_saved_by_pandas_is_read(tmp_path, reader, name):
    dropped = replace(MINIMAL, id="dropped")
    for file_name in FILE_NAMES:
        write_candidates([FULL, dropped, MINIMAL, MINIMAL], tmp_path / file_name)
    frame = FRAME_READERS[reader](tmp_path).assign(note="mine")
    FRAME_WRITERS[name](frame[frame.id != "dropped"], tmp_path / name)
    if name in ("o.csv", "o.xlsx") and "anchor" in frame:
        with pytest.raises(InputError, match="to_frame"):  # its cells are Python's reprs
            next(read_candidates(tmp_path / name))
        return
    found = list(read_candidates(tmp_path / name))
    assert [candidate.extra for candidate in found] == [{"note": "mine"}] * 3
    assert found[0] == replace(FULL, extra={"note": "mine"})
    # A table gives each row all the columns, so a kept field may come back as null.
    assert found[1].source in (MINIMAL.source, {**MINIMAL.source, "genre": None})
    assert replace(found[1], source=MINIMAL.source, extra={}) == MINIMAL


def test_csv_with_semicolons_decimal_commas_and_na_is_read(tmp_path):
    frame = to_frame([FULL, MINIMAL]).drop(columns="source_genre").rename(columns=str.title)
    frame["Task"] = frame["Task"].str.upper()
    frame.to_csv(tmp_path / "c.csv", sep=";", decimal=",", na_rep="NA", encoding="cp1252")
    expected = [replace(FULL, source={"path": "b.jsonl", "line": 7}), MINIMAL]
    assert list(read_candidates(tmp_path / "c.csv")) == expected


def test_frame_saved_as_default_json_is_read(tmp_path):
    to_frame([MINIMAL, MINIMAL]).to_json(tmp_path / "c.json")
    assert list(read_candidates(tmp_path / "c.json")) == [MINIMAL, MINIMAL]


def test_frame_that_passed_through_parquet_keeps_its_events(tmp_path):
    to_frame([FULL, replace(FULL, events=[])]).to_parquet(tmp_path / "c.parquet")
    frame = pd.read_parquet(tmp_path / "c.parquet")
    frame.to_csv(tmp_path / "c.csv")
    for source in (frame, tmp_path / "c.csv"):
        assert to_frame(source).events.tolist() == [msgspec.to_builtins(FULL.events), []]


def test_parquet_keeps_order_and_finds_a_late_user_defined_column(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_BLOCK_BYTES", 1000)
    candidates = [replace(FULL, id=str(index)) for index in range(50)]
    candidates[-2:] = [replace(FULL, extra={"score": 1}), replace(FULL, extra={"score": 0.5})]
    write_candidates(candidates, tmp_path / "c.parquet")
    assert list(read_candidates(tmp_path / "c.parquet")) == [
        replace(candidate, extra={"score": candidate.extra.get("score")})
        for candidate in candidates
    ]


@pytest.mark.parametrize("name", FILE_NAMES)
def test_empty_file_round_trips(tmp_path, name):
    assert write_candidates([], tmp_path / name) == 0
    assert list(read_candidates(tmp_path / name)) == []


@pytest.mark.parametrize("start", ["=1+1 ", "'--", "'Well ", "-"])
def test_csv_round_trips_a_sentence_that_resembles_a_formula(tmp_path, start):
    anchor = Word("began", "begin", 3 + len(start), 8 + len(start))
    candidate = replace(MINIMAL, sentence=start + MINIMAL.sentence, anchor=anchor)
    write_candidates([candidate], tmp_path / "c.csv")
    assert list(read_candidates(tmp_path / "c.csv")) == [candidate]


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("k"), inner),
    max_leaves=3,
)


@given(st.lists(json_values, min_size=1, max_size=3))
def test_any_user_defined_column_is_written_and_json_lines_round_trip_it(tmp_path_factory, values):
    directory = tmp_path_factory.mktemp("own")
    candidates = [replace(MINIMAL, extra={"mine": value}) for value in values]
    for name in FILE_NAMES:
        write_candidates(candidates, directory / name)
        assert [list(candidate.extra) for candidate in read_candidates(directory / name)] == [
            ["mine"]
        ] * len(values)
    assert list(read_candidates(directory / "c.jsonl")) == candidates


def test_failed_write_leaves_old_file(tmp_path):
    def iter_until_failure():
        yield FULL
        raise OSError(28, "No space left on device")

    write_candidates([MINIMAL], tmp_path / "c.jsonl")
    with pytest.raises(OutputError, match="No space left"):
        write_candidates(iter_until_failure(), tmp_path / "c.jsonl")
    assert list(read_candidates(tmp_path / "c.jsonl")) == [MINIMAL]


@pytest.mark.parametrize("name", FILE_NAMES)
def test_write_candidates_keeps_a_manifest_only_for_the_same_candidates(tmp_path, name):
    path = tmp_path / name
    write_candidates([FULL, MINIMAL], path, manifest=Manifest(counts=Counts(files=7)))
    write_candidates([replace(MINIMAL, extra={"note": "mine"}), FULL], path)
    assert read_manifest(path).counts.files == 7
    write_candidates([FULL, replace(MINIMAL, id="another")], path)
    assert not get_manifest_path(path).exists()


def test_manifest_of_a_file_filtered_elsewhere_is_ignored(tmp_path, caplog):
    write_candidates([FULL, MINIMAL], path := tmp_path / "c.jsonl", manifest=Manifest())
    path.write_bytes(path.read_bytes().splitlines()[0])
    assert read_manifest(path) is None
    assert "now has other candidates" in caplog.text


def test_derived_manifest_accumulates_filters_and_drops_pooled_counts():
    whole = Manifest(counts=Counts(files=7))
    assert derive_manifest([whole]) == whole
    filtered = derive_manifest([derive_manifest([whole], ["use=coercion"])], ["anchor=begin"])
    assert filtered == replace(whole, filtered=True, where=["use=coercion", "anchor=begin"])
    pooled = derive_manifest([filtered, None])
    assert (pooled.filtered, pooled.counts) == (True, None)
