import csv
import json
import shutil
import signal
import subprocess
from collections import Counter

import msgspec
import pytest

from aspectual import read_candidates, write_candidates
from aspectual.candidates.corrections import open_corrections
from aspectual.corpus.discovery import find_files
from aspectual.schema.labels import get_rank_sort_key, is_natural_coercion
from tests.support import COMMAND, EXAMPLE, ROOT, generate_sentences, run_cli, wait_until


@pytest.fixture
def rank(server, tmp_path):
    def run_rank(*arguments):
        return run_cli("rank", *arguments, "--server", server.address, cwd=tmp_path)

    return run_rank


@pytest.fixture
def extracted(server, tmp_path):
    run_cli("extract", EXAMPLE, "-o", tmp_path / "in.jsonl", "--server", server.address)
    return list(read_candidates(tmp_path / "in.jsonl"))


def remove_scores(candidate):
    scores = (
        "use",
        "coercion",
        "object_class",
        "naturalness",
        "events",
        "ambiguity",
        "context_shift",
    )
    return msgspec.structs.replace(candidate, **dict.fromkeys(scores))


def test_output_is_sorted_and_equal_in_every_format(rank, extracted, tmp_path):
    for name in ("o.jsonl", "o.parquet", "o.csv"):
        assert rank("in.jsonl", "-o", name).returncode == 0
    ranked = list(read_candidates(tmp_path / "o.jsonl"))
    scores = [candidate.coercion for candidate in ranked]
    assert ranked == sorted(ranked, key=get_rank_sort_key)
    assert scores[0] > 0.9 > scores[-1] == 0
    assert {candidate.id: remove_scores(candidate) for candidate in ranked} == {
        candidate.id: candidate for candidate in extracted
    }
    assert list(read_candidates(tmp_path / "o.parquet")) == ranked
    rows = csv.DictReader((tmp_path / "o.csv").read_text("utf-8-sig").splitlines())
    assert [float(row["coercion"]) for row in rows] == scores
    manifest = json.loads((tmp_path / "o.jsonl.manifest.json").read_text())
    assert manifest["counts"]["candidates"] == 9
    assert manifest["ranking"]["model"].startswith("roberta-base")


def test_summary_counts_match_the_output(rank, extracted, tmp_path):
    summary = rank("in.jsonl", "-o", "o.jsonl", "--contrasts=2").stdout
    ranked = list(read_candidates(tmp_path / "o.jsonl"))
    attested = [candidate for candidate in ranked if not candidate.generated]
    uses = Counter(candidate.use for candidate in attested)
    total = [
        uses["coercion"],
        sum(map(is_natural_coercion, attested)),
        uses["event"],
        uses["other"],
    ]
    assert summary.split()[-5:] == ["total", *map(str, total)]
    assert f"includes {len(ranked) - len(attested)} generated pairs" in summary


def test_corpus_discovery_ignores_a_ranked_file(rank, extracted, tmp_path):
    rank("in.jsonl", "-o", "o.jsonl")
    (tmp_path / "a.txt").write_text("I began a book.")
    assert [file.path for file in find_files([tmp_path])] == [str(tmp_path / "a.txt")]


def test_candidates_with_upper_case_headers_are_not_stimuli(rank, extracted, tmp_path):
    write_candidates(extracted, tmp_path / "in.csv")
    header, rest = (tmp_path / "in.csv").read_text("utf-8").split("\n", 1)
    (tmp_path / "in.csv").write_text(f"{header.upper()}\n{rest}", "utf-8")
    assert rank("in.csv", "-o", "o.jsonl").returncode == 0
    ranked = read_candidates(tmp_path / "o.jsonl")
    assert {candidate.id: candidate.object for candidate in ranked} == {
        candidate.id: candidate.object for candidate in extracted
    }


def test_rank_is_idempotent(rank, extracted, tmp_path):
    rank("in.jsonl", "-o", "once.jsonl", "--contrasts=2")
    rank("once.jsonl", "-o", "twice.jsonl", "--contrasts=2")
    assert (tmp_path / "once.jsonl").read_bytes() == (tmp_path / "twice.jsonl").read_bytes()
    assert any(candidate.generated for candidate in read_candidates(tmp_path / "once.jsonl"))


def test_generated_pairs_are_rescored_like_their_origins(rank, extracted, tmp_path):
    rank("in.jsonl", "-o", "once.jsonl", "--contrasts=2")
    rank("once.jsonl", "-o", "twice.jsonl")
    assert (tmp_path / "once.jsonl").read_bytes() == (tmp_path / "twice.jsonl").read_bytes()


def test_version_1_file_is_ranked(rank, tmp_path):
    shutil.copy(ROOT / "tests/candidates/version_1/ranked.jsonl", tmp_path / "old.jsonl")
    assert rank("old.jsonl", "-o", "o.jsonl").returncode == 0
    ranked = list(read_candidates(tmp_path / "o.jsonl"))
    assert {candidate.id for candidate in ranked} == {
        candidate.id for candidate in read_candidates(tmp_path / "old.jsonl")
    }
    assert (ranked[0].use, ranked[-1].use) == ("coercion", "other")
    assert {candidate.version for candidate in ranked} == {3}


def test_file_without_manifest_is_ranked_and_usable_in_a_study(rank, extracted, tmp_path):
    (tmp_path / "in.jsonl.manifest.json").unlink()
    rank("in.jsonl", "-o", "o.jsonl")
    manifest = json.loads((tmp_path / "o.jsonl.manifest.json").read_text())
    assert (manifest["counts"], manifest["output"]["candidates"]) == (None, len(extracted))
    options = ("--from=o.jsonl", "--task=explicit", "--items=1")
    created = run_cli("study", "create", "s", *options, cwd=tmp_path)
    assert created.returncode == 0, created.stderr


def test_correction_determines_order_and_contrasts(rank, client, tmp_path):
    wine, book = client.extract(["She finished the wine.", "He finished the book."])
    (tmp_path / "in.jsonl").write_bytes(msgspec.json.Encoder().encode_lines([wine, book]))
    open_corrections(tmp_path / "in.jsonl").add(wine.id, {"use": "other"}, "me")
    rank("in.jsonl", "-o", "o.jsonl", "--contrasts=1")
    first, pair, last = read_candidates(tmp_path / "o.jsonl")
    assert (first.id, pair.premise) == (book.id, book.sentence)
    assert (last.id, last.use, last.model_use) == (wine.id, "other", "coercion")


def test_stimuli_keep_ids_and_columns_and_invalid_rows_are_skipped(rank, tmp_path):
    (tmp_path / "stimuli.csv").write_text(
        "id;condition;sentence;anchor\n"
        "1b;control;The author *wrote* the book.;\n"
        "1c;overt;The author began writing the book.;\n"
        "1a;coerced;The author began the book.;\n"
        "2a;coerced;Nothing happens here.;\n"
        "3a;control;The cook sautéed the onions.;sautéed\n",
        encoding="utf-8",
    )
    result = rank("stimuli.csv", "-o", "o.jsonl")
    assert result.returncode == 3
    assert "stimuli.csv:5: no word is the anchor" in result.stderr
    ranked = list(read_candidates(tmp_path / "o.jsonl"))
    assert [
        (candidate.id, candidate.source["condition"], candidate.use)
        for candidate in ranked
        if candidate.id != "3a"
    ] == [
        ("1a", "coerced", "coercion"),
        ("1b", "control", "other"),
        ("1c", "overt", "other"),
    ]
    assert len(ranked) == 4
    assert (ranked[0].object.text, ranked[0].subject.text) == ("book", "author")


def test_stimulus_pairs_are_scored_by_their_premises(rank, tmp_path):
    (tmp_path / "pairs.tsv").write_text(
        "item\tpremise\thypothesis\n"
        "hand\tHe began his hand.\tHe began to wave his hand.\n"
        "soup\tShe finished her soup.\tShe finished eating her soup.\n"
    )
    assert rank("pairs.tsv", "-o", "o.jsonl").returncode == 0
    soup, hand = read_candidates(tmp_path / "o.jsonl")
    assert (soup.id, soup.use, soup.object.text) == ("soup", "coercion", "soup")
    assert (hand.id, hand.use, hand.naturalness < 0.5) == ("hand", "other", True)


def test_record_with_invalid_offsets_is_reported_and_kept(rank, extracted, tmp_path):
    edited = msgspec.structs.replace(extracted[0], premise="Something else.")
    (tmp_path / "in.jsonl").write_bytes(msgspec.json.Encoder().encode_lines([edited, extracted[1]]))
    result = rank("in.jsonl", "-o", "o.jsonl")
    assert result.returncode == 3
    assert "offsets do not match" in result.stderr
    assert [candidate.id for candidate in read_candidates(tmp_path / "o.jsonl")] == [
        extracted[1].id,
        edited.id,
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.jsonl", "-o", "o"], "cannot read absent.jsonl"),
        ([EXAMPLE, "-o", "o"], "run `aspectual extract` on it"),
        (["in.jsonl", "-o", "in.jsonl", "--force"], "both an input and"),
    ],
)
def test_invalid_arguments_print_one_line(rank, extracted, tmp_path, arguments, message):
    result = rank(*arguments)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert message in result.stderr
    assert list(read_candidates(tmp_path / "in.jsonl")) == extracted


def test_resumed_run_equals_uninterrupted_run(rank, client, server, tmp_path):
    candidates = list(client.extract(generate_sentences(60, "rank"))) * 12
    (tmp_path / "in.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(candidates))
    arguments = ["in.jsonl", "--contrasts=1", "-o"]
    command = [*COMMAND, "rank", *arguments, "o.jsonl", "--server", server.address]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        wait_until((tmp_path / "o.jsonl.partial" / "progress.json").exists, seconds=600)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert "Resuming after" in rank(*arguments, "o.jsonl").stderr
    rank(*arguments, "expected.jsonl")
    assert (tmp_path / "o.jsonl").read_bytes() == (tmp_path / "expected.jsonl").read_bytes()
