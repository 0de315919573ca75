import json
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import textwrap
from subprocess import PIPE

import pytest

from aspectual.corpus.discovery import find_files
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.scan import scan_files
from aspectual.corpus.shards import Position
from aspectual.errors import AspectualError, InputError
from aspectual.io import records, streams
from aspectual.schema import manifest
from aspectual.schema.candidate import Context, Skip
from aspectual.schema.manifest import TokenCount
from tests.corpus.support import (
    FORMS,
    count_words,
    read_passages,
    read_sentences,
    write_file,
)

SCAN_SCRIPT = """
import sys, time
from aspectual.corpus.discovery import find_files
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.scan import scan_files
from aspectual.corpus.shards import Position

if __name__ != "__main__":  # A new process, which does not ignore SIGINT yet
    print("starting", flush=True)
    time.sleep(0.3)
else:
    files = find_files(sys.argv[1:2]) * 10_000
    items = scan_files(files, Position(), ("began",), ReadOptions(), scanner_count=2)
    try:
        for _ in items:
            if "abandon" in sys.argv:
                break
    except KeyboardInterrupt:
        sys.exit(130)
"""


def scan_corpus(path, **options):
    return read_passages(path, **options), count_words(path, **options)


def write_records(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_words_and_forms_are_counted_by_metadata_field(tmp_path):
    rows = [
        {"text": "We began it , and Began again", "genre": "news", "year": 1999},
        {"text": "", "genre": "news", "year": 1999},
        {"text": "No anchor's here.", "genre": "novel", "year": 1999},
        {"text": "She started", "genre": "news"},
    ]
    path = write_records(tmp_path / "a.jsonl", rows)
    passages, counts = scan_corpus(path, keep=("genre", "year"))
    assert counts.total == TokenCount(11, {"began": 2, "started": 1})
    assert counts.by_field == {
        "path": {passages[0].source["path"]: counts.total},
        "genre": {"news": TokenCount(8, {"began": 2, "started": 1}), "novel": TokenCount(3)},
        "year": {"1999": TokenCount(9, {"began": 2}), "": TokenCount(2, {"started": 1})},
    }
    assert [passage.document for passage in passages] == [1, 4]


def test_equal_values_of_different_types_are_counted_separately(tmp_path):
    rows = [{"text": "One word.", "label": value} for value in (1, True, 1.0, ["a"])]
    _, counts = scan_corpus(write_records(tmp_path / "a.jsonl", rows), keep=("label",))
    assert list(counts.by_field["label"]) == ["1", "true", "1.0", '["a"]']


@pytest.mark.parametrize("chunk_bytes", [200, 2**20])
def test_high_cardinality_field_is_not_counted(tmp_path, monkeypatch, chunk_bytes):
    monkeypatch.setattr(manifest, "MAX_FIELD_VALUES", 10)
    monkeypatch.setattr(streams, "CHUNK_BYTES", chunk_bytes)
    rows = [{"text": "We began.", "url": n, "site": n % 10} for n in range(30)]
    _, counts = scan_corpus(write_records(tmp_path / "a.jsonl", rows), keep=("url", "site"))
    assert (counts.high_cardinality_fields, list(counts.by_field)) == (["url"], ["path", "site"])
    assert counts.by_field["site"]["3"] == TokenCount(6, {"began": 3})


def generate_prose(seed):
    """Return wrapped and unwrapped paragraphs, whose breaks only their neighbors decide."""
    choose = random.Random(seed).choice
    sentences = [
        "Then Ann Lee began telling Tom Wu and Eve Roe Of Mill Lane About The Old Days In Rome.",
        "“Wait…” he said, and started… “and so on.”",
        "Work began at Bix Inc. “Europe” in May.[3]",
        "Zoë ﬁnally started it!",
    ]
    paragraphs = []
    for _ in range(600):
        paragraph = " ".join(choose(sentences) for _ in range(choose([1, 4, 12])))
        paragraphs.append(choose([paragraph, textwrap.fill(paragraph, 70)]))
    return "".join(paragraph + choose(["\n", "\n\n"]) for paragraph in paragraphs)


@pytest.mark.parametrize("chunk_bytes", [5_003, 9_001, 40_009])
def test_block_size_does_not_change_passages_or_counts(tmp_path, monkeypatch, chunk_bytes):
    path = tmp_path / "a.txt"
    path.write_text(generate_prose(chunk_bytes), encoding="utf-8")
    expected = scan_corpus(path)
    monkeypatch.setattr(streams, "CHUNK_BYTES", chunk_bytes)
    assert scan_corpus(path) == expected
    assert len(expected[0]) > 3000


def test_context_is_two_sentences_by_default(tmp_path):
    path = write_file(tmp_path, "a.txt", "Go. Ann came. Bo came. We began. It ran. So did I. End.")
    (passage,) = read_passages(path)
    assert passage.context == Context(["Ann came.", "Bo came."], ["It ran.", "So did I."])
    assert read_passages(path, context=0)[0].context is None


@pytest.mark.parametrize("chunk_bytes", [450, 2**20])
@pytest.mark.parametrize("template", ["<p>{}</p>\n", "<s>{}</s>\n"])
def test_context_crosses_paragraphs_and_chunks(tmp_path, monkeypatch, template, chunk_bytes):
    monkeypatch.setattr(records, "CHUNK_BYTES", chunk_bytes)
    texts = [f"We began {number}." for number in range(12)]
    path = write_file(tmp_path, "a.xml", "".join(map(template.format, texts)))
    assert [passage.context for passage in read_passages(path)] == [
        Context(texts[max(0, index - 2) : index], texts[index + 1 : index + 3])
        for index in range(12)
    ]


def test_records_share_no_word_or_context(tmp_path):
    texts = ["It was be-\n", "gan. We started", "it. Bad \ud83d. He began."]
    path = write_records(tmp_path / "a.jsonl", [{"text": text} for text in texts])
    assert [(passage.text, passage.context) for passage in read_passages(path)] == [
        ("We started", Context(["gan."], [])),
        ("He began.", Context(["it.", "Bad ?."], [])),
    ]


def test_linked_file_is_read_once(tmp_path):
    path = write_file(tmp_path, "a.txt", "I began.")
    (tmp_path / "symbolic.txt").symlink_to(path)
    (tmp_path / "hard.txt").hardlink_to(path)
    assert read_sentences(path, tmp_path, tmp_path / ".." / tmp_path.name) == ["I began."]


def test_file_that_changes_during_run_is_reported(tmp_path):
    path = write_file(tmp_path, "a.txt", "I began. We began.")
    files = find_files([path])
    path.write_text("I began.")
    items = scan_files(files, Position(), FORMS, ReadOptions())
    (skip,) = [item for item in items if isinstance(item, Skip)]
    assert "changed during the run" in skip.reason


@pytest.fixture
def start_scan(tmp_path):
    files = find_files([write_file(tmp_path, "a.txt", generate_prose(0))])
    return lambda copy_count, scanner_count: scan_files(
        files * copy_count, Position(0, 0, 5), FORMS, ReadOptions(), scanner_count=scanner_count
    )


def test_reader_process_yields_same_items(start_scan):
    assert list(start_scan(2, 1)) == list(start_scan(2, 0))


@pytest.mark.parametrize("scanner_count", [0, 1])
def test_convert_shard_replaces_each_shards_items(tmp_path, scanner_count):
    files = find_files([write_file(tmp_path, "a.txt", "I began. We began.")]) * 2
    items = scan_files(
        files, Position(), FORMS, ReadOptions(), scanner_count=scanner_count, convert_shard=reversed
    )
    assert [type(item).__name__ for item in items] == ["ShardEnd", "Passage", "Passage"] * 2


def test_killed_reader_process_raises(start_scan):
    other_processes = set(multiprocessing.active_children())
    items = start_scan(1000, 1)
    next(items)
    (process,) = set(multiprocessing.active_children()) - other_processes
    process.kill()
    with pytest.raises(AspectualError, match="was killed; run again"):
        list(items)


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a symbolic link")
def test_reader_process_error_reaches_caller(tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    with pytest.raises(InputError, match=r"cannot read .*loop"):
        read_passages(tmp_path, scanner_count=1)


@pytest.fixture
def scan_command(tmp_path):
    corpus = write_file(tmp_path, "a.txt", ("It rained. " * 100 + "We began the book.\n") * 1000)
    return [sys.executable, write_file(tmp_path, "scan.py", SCAN_SCRIPT), corpus]


def test_abandoned_scan_does_not_block_exit(scan_command):
    result = subprocess.run([*scan_command, "abandon"], capture_output=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.skipif(sys.platform == "win32", reason="it signals a process group")
@pytest.mark.parametrize("started_count", [1, 2], ids=["reader", "scanner"])
def test_sigint_during_process_start_is_silent(scan_command, started_count):
    with subprocess.Popen(
        scan_command, stdout=PIPE, stderr=PIPE, start_new_session=True
    ) as process:
        try:
            for _ in range(started_count):
                assert process.stdout.readline().startswith(b"starting")
            os.killpg(process.pid, signal.SIGINT)
            _, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, errors) == (130, b"")
