from concurrent.futures import ThreadPoolExecutor

import pytest

import aspectual
from aspectual.errors import ServerError
from tests.support import (
    find_free_port,
    generate_sentences,
    get_metric,
    run_cli,
    start_server,
    wait_until,
)


def list_indices(candidates):
    return [candidate.source["index"] for candidate in candidates]


def test_work_is_distributed_and_survives_a_killed_server(server):
    with (
        start_server() as killed_server,
        aspectual.connect([server.address, killed_server.address]) as client,
    ):
        with ThreadPoolExecutor() as threads:
            found = threads.submit(list_indices, client.extract(generate_sentences(600, "two")))
            wait_until(
                lambda: (
                    get_metric(killed_server, "sentences_parsed_total")
                    and get_metric(killed_server, "open_streams")
                )
            )
            killed_server.process.kill()
        assert found.result() == list(range(600))


def test_extraction_survives_a_server_restart():
    port = find_free_port()
    with start_server(port=port) as first, aspectual.connect(f"localhost:{port}") as client:
        candidates = client.extract(generate_sentences(300, "restart"))
        head = [next(candidates)]
        first.process.kill()
        first.process.wait()
        with start_server(port=port):
            assert list_indices([*head, *candidates]) == list(range(300))


def test_servers_with_different_models_are_rejected(server):
    with (
        start_server("--model=en_core_web_sm") as other,
        pytest.raises(ServerError, match="differ"),
    ):
        aspectual.connect(f"{server.address},{other.address}")


def test_server_failure_during_parallel_scan_prints_one_line(tmp_path):
    (tmp_path / "a.txt").write_text("\n\n".join(generate_sentences(100_000, "lost")))
    (tmp_path / "b.txt").write_text("Nothing here.\n\n" * 10_000_000)
    with start_server() as killed_server, ThreadPoolExecutor() as threads:
        arguments = [
            "a.txt",
            "b.txt",
            "-o",
            "o.jsonl",
            "--patience=0",
            "--server",
            killed_server.address,
        ]
        running = threads.submit(run_cli, "extract", *arguments, cwd=tmp_path)
        wait_until(lambda: get_metric(killed_server, "sentences_parsed_total"))
        killed_server.process.kill()
    (line,) = running.result().stderr.splitlines()
    assert "lost the server" in line
