import csv
import json
import signal
import subprocess

import pytest

from aspectual import read_candidates
from aspectual.errors import InputError
from tests.support import COMMAND, EXAMPLE, generate_sentences, run_cli, wait_until


@pytest.fixture
def extract(server, tmp_path):
    def run_extract(*arguments, **options):
        return run_cli("extract", *arguments, "--server", server.address, cwd=tmp_path, **options)

    return run_extract


@pytest.mark.usefixtures("server")  # which fills the cache, so that no download is announced
def test_extract_with_a_local_server(tmp_path):
    result = run_cli("extract", EXAMPLE, "-o", tmp_path / "out.jsonl")
    assert (result.returncode, result.stderr) == (0, "")
    assert "Wrote 9 candidates" in result.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "out.jsonl",
        "out.jsonl.manifest.json",
    ]
    manifest = json.loads((tmp_path / "out.jsonl.manifest.json").read_text())
    assert manifest["server"]["model"] == "en_core_web_trf"
    assert manifest["counts"]["by_anchor"]["finish"] == {"nli": 1, "explicit": 2}
    assert manifest["counts"]["bytes"] == manifest["inputs"][0]["size"] == EXAMPLE.stat().st_size


def test_output_formats_hold_the_same_candidates(extract, tmp_path):
    record = {"text": "Hi there. =1+1 I began the book. Bye now.", "meta": {"tags": ["a"]}}
    (tmp_path / "in.jsonl").write_text(json.dumps(record))
    for name in ("o.jsonl", "o.parquet", "o.csv"):
        assert extract("in.jsonl", "-o", name, "--keep=meta.tags", "--context=1").returncode == 0
    (found,) = read_candidates(tmp_path / "o.jsonl")
    assert list(read_candidates(tmp_path / "o.parquet")) == [found]
    assert found.source == {"path": "in.jsonl", "line": 1, "meta.tags": ["a"]}
    (row,) = csv.DictReader((tmp_path / "o.csv").read_text("utf-8-sig").splitlines())
    assert (row["sentence"], row["object_lemma"]) == ("'=1+1 I began the book.", "book")
    assert (row["context_before"], row["context_after"]) == ("Hi there.", "Bye now.")


def test_extract_reads_standard_input(extract, tmp_path):
    extract("-", "--format=jsonl", "-o", "o.jsonl", input='{"text": "I began the book."}')
    assert [candidate.source for candidate in read_candidates(tmp_path / "o.jsonl")] == [
        {"path": "-", "line": 1}
    ]


def test_skips_are_listed_and_own_output_is_not_read(extract, tmp_path):
    (tmp_path / "a.txt").write_text("I began the book.\n\n" + "began and " * 600)
    (tmp_path / "b.bin").write_bytes(bytes(range(256)) * 16)
    for _ in range(2):
        result = extract(".", "-o", "o.jsonl", "--force")
        assert result.returncode == 3
        assert "a.txt:3: a sentence of 5,999 characters" in result.stderr
        assert "Skipped 2 parts" in result.stderr
        assert "Read 2 files" in result.stdout
        assert len(list(read_candidates(tmp_path / "o.jsonl"))) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.txt", "-o", "o"], "absent.txt does not exist"),
        ([EXAMPLE, "-o", "kept.csv"], "--force"),
        (["kept.csv", "-o", "kept.csv", "--force"], "both an input and"),
        ([EXAMPLE, "-o", "no/directory"], "create its directory"),
        ([EXAMPLE, "-o", "o", "--encoding=nope"], "--encoding"),
        ([EXAMPLE, "-o", "o", "--exact"], "--exact configures a local server"),
        (["kept.csv", "-o", "o"], "--text-field (found: a, b)"),
    ],
)
def test_invalid_arguments_print_one_line_and_change_no_file(extract, tmp_path, arguments, message):
    (tmp_path / "kept.csv").write_text("a,b\n1,2")
    result = extract(*arguments)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert message in result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"kept.csv": "a,b\n1,2"}


def write_corpus(directory, seed):
    sentences = generate_sentences(700, seed)
    (directory / "a.txt").write_text("\n".join(sentences[:20]))
    filler = "\n\n" + "Nothing to see here. " * 150 + "\n\n"
    (directory / "b.txt").write_text(filler.join(sentences[20:]))
    return ["a.txt", "b.txt"]


@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL", "disk"])
def test_resumed_run_equals_uninterrupted_run(extract, slow_server, tmp_path, stop):
    paths = write_corpus(tmp_path, stop)
    checkpoint = tmp_path / "o.jsonl.partial" / "progress.json"
    command = [*COMMAND, "extract", *paths, "-o", "o.jsonl", "--server", slow_server.address]
    if stop == "disk":
        limited = ["sh", "-c", 'ulimit -f 488; exec "$@"', "sh", *command]  # files of 250 kB
        full = subprocess.run(limited, cwd=tmp_path, capture_output=True, text=True)
        assert "cannot write o.jsonl" in full.stderr
    else:
        with subprocess.Popen(command, cwd=tmp_path) as process:
            wait_until(checkpoint.exists)
            process.send_signal(getattr(signal, stop))
        assert process.returncode in (130, -9)
    with pytest.raises(InputError, match="unfinished"):
        next(read_candidates(tmp_path / "o.jsonl"))

    assert "--context was 2 and is now 1" in extract(*paths, "-o", "o.jsonl", "--context=1").stderr
    assert "a.txt is no longer an input" in extract(paths[1], "-o", "o.jsonl").stderr
    assert "Resuming after" in extract(*paths, "-o", "o.jsonl").stderr
    extract(*paths, "-o", "expected.jsonl")
    for suffix in ("", ".manifest.json"):
        assert (tmp_path / f"o.jsonl{suffix}").read_bytes() == (
            tmp_path / f"expected.jsonl{suffix}"
        ).read_bytes()
    assert len(list(read_candidates(tmp_path / "o.jsonl"))) == 700
