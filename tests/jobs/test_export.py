import shutil

import pytest

import aspectual
from aspectual import read_candidates, read_manifest
from aspectual.candidates.corrections import open_corrections
from aspectual.errors import InputError, OutputError
from tests.support import ROOT, run_cli

VERSION_2 = ROOT / "tests" / "candidates" / "version_2"


@pytest.fixture
def ranked(scripted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("I began the book. We finished the wine.")
    aspectual.extract("a.txt", "c.jsonl", server=scripted.address)
    return aspectual.rank("c.jsonl", "ranked.jsonl", server=scripted.address).output


def test_manifest_says_whether_an_export_is_filtered(ranked):
    assert aspectual.export(ranked, "all.csv").row_count == 2
    assert aspectual.export(ranked, "begin.csv", where="anchor=begin").row_count == 1
    assert not read_manifest("all.csv").filtered
    manifest = read_manifest("begin.csv")
    assert (manifest.filtered, manifest.where) == (True, ["anchor=begin"])
    assert manifest.word_counts == read_manifest(ranked).word_counts


@pytest.mark.parametrize("name", ["e.jsonl", "e.parquet", "e.csv"])
def test_second_rank_keeps_exported_corrections(ranked, scripted, tmp_path, name):
    corrected_id = next(read_candidates(ranked)).id
    open_corrections(ranked).add(corrected_id, {"use": "other", "event": "burning"}, "me")
    (other_directory := tmp_path / "other").mkdir()
    assert aspectual.export(ranked, other_directory / name).corrected_count == 1
    output = other_directory / "again.jsonl"
    assert aspectual.rank(other_directory / name, output, server=scripted.address).corrected_count
    with aspectual.connect(scripted.address) as client:
        ranked_in_memory = list(client.rank(other_directory / name))
    for candidate in (list(read_candidates(output))[-1], ranked_in_memory[0]):
        assert (candidate.id, candidate.use) == (corrected_id, "other")
        assert (candidate.model_use, candidate.events[0].verb) == ("coercion", "burning")
        assert candidate.corrected_fields == ("use", "events")


def test_file_named_twice_is_rejected(ranked, tmp_path):
    (tmp_path / "link.jsonl").symlink_to(ranked)
    for second in (ranked, "link.jsonl"):
        with pytest.raises(InputError, match="same file"):
            aspectual.export([ranked, second], "o.jsonl")


def test_existing_output_is_replaced_only_by_force(ranked, tmp_path):
    (tmp_path / "o.csv").write_text("old")
    with pytest.raises(OutputError, match="exists"):
        aspectual.export(ranked, "o.csv")
    assert aspectual.export(ranked, "o.csv", force=True).row_count == 2
    with pytest.raises(OutputError, match="is the input"):
        aspectual.export(ranked, ranked, force=True)


def test_export_strips_url_secrets_from_an_old_file(tmp_path):
    shutil.copytree(VERSION_2, tmp_path, dirs_exist_ok=True)
    result = run_cli("export", "exported.jsonl", "-o", "new.jsonl", cwd=tmp_path)
    assert "Wrote 9 candidates" in result.stderr
    assert "Left out 6 generated pairs" in result.stderr
    for name in ("new.jsonl", "new.jsonl.manifest.json"):
        assert "/notebook.txt" in (tmp_path / name).read_text()
        assert "SECRET" not in (tmp_path / name).read_text()
    assert aspectual.export(tmp_path / "exported.csv", tmp_path / "all.csv", with_pairs=True) == (
        (tmp_path / "all.csv", 15, 2, 0)
    )
