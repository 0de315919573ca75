"""What a run leaves on the disk, however it ends."""

import errno
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import pandas as pd
import pytest

import aspectual
from aspectual import read_candidates
from aspectual.candidates.corrections import DATABASE_NAME
from aspectual.errors import OutputError, ServerError
from aspectual.jobs import output
from aspectual.jobs.checkpoint import CheckpointDirectory
from tests.support import COMMAND, generate_sentences, run_cli, wait_until

posix = pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")


@pytest.fixture
def extract(scripted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_extract(path, **options):
        aspectual.extract(path, "o.jsonl", server=scripted.address, **options)
        return json.loads((tmp_path / "o.jsonl.manifest.json").read_bytes())

    return run_extract


@pytest.fixture
def unfinished_run(extract, scripted, tmp_path):
    sentences = generate_sentences(300, "unfinished")
    (tmp_path / "a.txt").write_text("\n\n".join(sentences))
    scripted.fails_on = sentences[200:].__contains__
    with pytest.raises(ServerError):
        extract("a.txt")
    scripted.fails_on = lambda _: False


def read_published_files(directory):
    return {path.name: path.read_bytes() for path in directory.glob("o.jsonl*") if path.is_file()}


def test_failed_forced_write_leaves_old_files_unchanged(extract, tmp_path, monkeypatch):
    def mock_full_disk(_, target, **options):
        target.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "old.txt").write_text("I began the old one.\n\n" + "began " * 200_000)
    (tmp_path / "new.txt").write_text("I began the new one.")
    extract("old.txt")
    old = read_published_files(tmp_path)
    assert len(old) == 3
    with monkeypatch.context() as patch, pytest.raises(OutputError, match="No space left"):
        patch.setattr(output, "convert_json_lines", mock_full_disk)
        extract("new.txt", force=True)
    assert read_published_files(tmp_path) == old
    assert extract("new.txt", force=True)["inputs"][0]["path"] == "new.txt"
    assert sorted(os.listdir()) == ["new.txt", "o.jsonl", "o.jsonl.manifest.json", "old.txt"]


def test_resumed_run_counts_words_and_anchors_once(extract, scripted, tmp_path):
    filler, long_word = "Nothing to see here. " * 500, "x" * 200
    with (tmp_path / "a.jsonl").open("w") as file:
        for day in range(300):
            record = {
                "text": f"{filler}We began {long_word} {day}.",
                "genre": ["news", "blog"][day % 2],
            }
            print(json.dumps(record), file=file)
    scripted.fails_on = lambda text: int(text.split()[-1][:-1]) >= 250
    with pytest.raises(ServerError):
        extract("a.jsonl", keep="genre")
    checkpoint = json.loads((tmp_path / "o.jsonl.partial" / "progress.json").read_bytes())
    assert 0 < checkpoint["counts"]["tally"]["total"]["words"] < 300 * 2004

    scripted.fails_on = lambda _: False
    counts = extract("a.jsonl", keep="genre")["counts"]
    word_counts = counts["tally"]
    assert word_counts["total"] == {"words": 300 * 2004, "forms": {"began": 300}}
    assert word_counts["by_field"]["genre"]["blog"] == {
        "words": 150 * 2004,
        "forms": {"began": 150},
    }
    assert word_counts["lemmas"]["began"] == "begin"
    assert list(counts["readings"].values()) == [counts["characters"]]


def test_corrections_database_in_the_corpus_is_not_read(extract, tmp_path):
    (tmp_path / "a.txt").write_text("I began it.")
    (tmp_path / DATABASE_NAME).write_bytes(bytes(100))
    assert extract(".")["counts"]["files"] == 1


def test_concurrent_run_and_older_checkpoint_are_rejected(extract, tmp_path):
    (tmp_path / "a.txt").write_text("I began it.")
    with (
        closing(CheckpointDirectory(tmp_path / "o.jsonl.partial")),
        pytest.raises(OutputError, match="another run"),
    ):
        extract("a.txt")
    (tmp_path / "o.jsonl.partial").mkdir()
    (tmp_path / "o.jsonl.partial" / "progress.json").write_text('{"position": [0, 0, 5]}')
    with pytest.raises(OutputError, match="another version"):
        extract("a.txt")


@posix
@pytest.mark.parametrize("module", ["click", "aspectual.cli.extract", "grpc", "pyarrow"])
@pytest.mark.parametrize("is_masked", [False, True])
def test_sigint_during_an_import_exits_130(scripted, tmp_path, module, is_masked):
    program = f"""
import signal, sys, types

def find_spec(name, *_):
    if name == "{module}":
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            if {is_masked}:  # as extension modules do
                raise ImportError from None
            raise

sys.meta_path.insert(0, types.SimpleNamespace(find_spec=find_spec))
from aspectual.__main__ import main
main()
"""
    arguments = ["extract", "-", "-o", "o.parquet", "--server", scripted.address]
    result = subprocess.run(
        [sys.executable, "-c", program, *arguments],
        input=b"I began it.",
        capture_output=True,
        cwd=tmp_path,
    )
    assert result.returncode == 130
    assert b"Traceback" not in result.stderr
    assert not (tmp_path / "o.parquet").exists()


@posix
def test_sigint_interrupts_a_blocked_call(scripted, tmp_path):
    is_asked, may_answer = threading.Event(), threading.Event()
    scripted.during = lambda *_: (is_asked.set(), may_answer.wait())
    (tmp_path / "a.txt").write_text("\n\n".join(generate_sentences(100, "stuck")))
    command = [*COMMAND, "extract", "a.txt", "-o", "o.jsonl", "--server", scripted.address]
    try:
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as process:
            assert is_asked.wait(60)
            process.send_signal(signal.SIGINT)
            assert process.stderr.read() == b"Stopped. Run the same command to resume.\n"
    finally:
        may_answer.set()
    assert process.returncode == 130


def test_output_is_locked_while_a_run_waits_for_its_server(extract, scripted, tmp_path):
    (tmp_path / "a.txt").write_text("I began it.")
    scripted.set_ready(False)
    with ThreadPoolExecutor() as threads:
        waiting_run = threads.submit(extract, "a.txt")
        wait_until((tmp_path / "o.jsonl.partial" / "lock").exists)
        second_run = run_cli("extract", "a.txt", "-o", "o.jsonl", "--server", scripted.address)
        scripted.set_ready(True)
    assert "another run is writing" in second_run.stderr
    assert waiting_run.result()["output"]["candidates"] == 1


def test_file_created_during_a_run_is_replaced_only_by_force(extract, scripted, tmp_path):
    (tmp_path / "a.txt").write_text("I began it.")
    scripted.during = lambda *_: (tmp_path / "o.jsonl").write_text("another program's")
    for _ in range(2):
        with pytest.raises(OutputError, match="exists"):
            extract("a.txt")
        assert (tmp_path / "o.jsonl").read_text() == "another program's"
    assert extract("a.txt", force=True)["output"]["candidates"] == 1
    assert len(scripted.texts) == 1


def test_run_stopped_after_publishing_finishes_without_force(extract, tmp_path, monkeypatch):
    def interrupt_if_published(_):
        if (tmp_path / "o.jsonl").exists():
            raise KeyboardInterrupt

    (tmp_path / "a.txt").write_text("I began it.")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(CheckpointDirectory, "discard", interrupt_if_published)
        extract("a.txt")
    extract("a.txt")
    assert sorted(os.listdir()) == ["a.txt", "o.jsonl", "o.jsonl.manifest.json"]


@pytest.mark.usefixtures("unfinished_run")
def test_standard_input_does_not_discard_an_unfinished_run(extract, scripted):
    result = run_cli(
        "extract", "-", "-o", "o.jsonl", "--server", scripted.address, input="I began it."
    )
    assert (result.returncode, "--restart" in result.stderr) == (1, True)
    reports = []
    assert extract("a.txt", on_progress=reports.append)["output"]["candidates"] == 300
    assert reports[0].is_resumed and reports[0].candidate_count > 0


def test_unfinished_run_of_standard_input_starts_again(scripted, tmp_path):
    sentences = generate_sentences(300, "pipe")
    arguments = ["extract", "-", "-o", tmp_path / "o.jsonl", "--server", scripted.address]
    scripted.fails_on = sentences[200:].__contains__
    assert run_cli(*arguments, input="\n\n".join(sentences)).returncode == 1
    assert run_cli(*arguments, input="I began it.").returncode == 0
    assert len(list(read_candidates(tmp_path / "o.jsonl"))) == 1


def test_progress_advances_within_a_shard(extract, tmp_path):
    (tmp_path / "a.txt").write_text("\n\n".join(generate_sentences(2000, "progress")))
    reports = []
    extract("a.txt", on_progress=reports.append)
    fractions = [report.completed / report.total for report in reports]
    assert (fractions[0], fractions[-1]) == (0, 1)
    assert all(0 <= later - earlier < 0.05 for earlier, later in pairwise(fractions))


def test_url_secrets_are_not_stored(extract, tmp_path):
    (tmp_path / "a.txt").write_text("I began it.\n\n" + "began " * 200_000)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        location = f"127.0.0.1:{server.server_port}/a.txt"
        manifest = extract(f"http://SECRET@{location}?X-Amz-Signature=SECRET")
        server.shutdown()
    assert manifest["inputs"][0]["path"] == f"http://{location}"
    files = read_published_files(tmp_path)
    assert len(files) == 3
    assert not any(b"SECRET" in content for content in files.values())


def test_rank_reads_the_named_sheet(scripted, tmp_path):
    with pd.ExcelWriter(workbook := tmp_path / "stimuli.xlsx") as writer:
        for name in ("pilot", "main"):
            frame = pd.DataFrame({"sentence": [f"We began the {name} study."]})
            frame.to_excel(writer, sheet_name=name, index=False)
    arguments = ["rank", workbook, "-o", tmp_path / "o.jsonl", "--server", scripted.address]
    assert "--sheet" in run_cli(*arguments).stderr
    assert run_cli(*arguments, "--sheet=main").returncode == 0
    assert next(read_candidates(tmp_path / "o.jsonl")).sentence == "We began the main study."


@pytest.mark.parametrize("name", ["o.jsonl", "o.parquet"])
def test_worker_processes_write_the_same_output(scripted, tmp_path, monkeypatch, name):
    text = "\n\n".join([*generate_sentences(500, "workers"), "began " * 200_000, "I began it."])
    (tmp_path / "a.txt").write_text(text)
    expected = aspectual.extract(
        tmp_path / "a.txt", tmp_path / f"one-{name}", server=scripted.address
    )
    monkeypatch.setattr("aspectual.corpus.scan.MIN_PARALLEL_CORPUS_BYTES", 0)
    result = aspectual.extract(tmp_path / "a.txt", tmp_path / name, server=scripted.address)
    assert result.counts.candidates > 500 and result.counts.skipped == 1
    assert result.counts == expected.counts
    assert result.output.read_bytes() == expected.output.read_bytes()
