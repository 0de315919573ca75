"""A server's speed through gRPC with its queue full, and what each process spends on it."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle

import click
import grpc
import psutil
from more_itertools import constrained_batches

from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server.dispatcher import BYTES_PER_TOKEN
from aspectual_server.service import SERVICE_NAME
from aspectual_server.verbs import DEFAULT_VERBS
from loadtest.common import list_anchor_sentences


@click.command()
@click.argument("paths", nargs=-1, required=True)
@click.option("--device", default="auto")
@click.option("--replay", is_flag=True, help="Run the GPU engine with recorded trees and no GPU.")
@click.option("--limit", type=int, help="Use a random sample of this many sentences.")
@click.option(
    "--seconds", default=20.0, help="How long to measure, after a quarter as long to fill."
)
@click.option("--request-bytes", default=120_000, help="The size of the text in each request.")
def main(
    paths: tuple[str, ...],
    device: str,
    replay: bool,
    limit: int | None,
    seconds: float,
    request_bytes: int,
) -> None:
    """Send the corpus's sentences round and round to a server with no cache.

    A word is a run of characters between spaces, in a sentence that is parsed.
    """
    sentences = list_anchor_sentences(paths, DEFAULT_VERBS, limit)
    *groups, _ = constrained_batches(
        sentences, request_bytes, get_len=lambda text: len(text.encode())
    )
    requests = list(map(encode_request, groups))
    word_counts = [sum(len(text.split()) for text in group) for group in groups]
    module, options = "aspectual_server", [f"--device={device}", "--cache-mb=0"]
    if replay:  # each request must be one batch, so that batches recur
        module = "loadtest.replay_server"
        options.append(f"--batch-tokens={max(map(len, requests)) // BYTES_PER_TOKEN + 1}")
    with run_server(module, *options) as (address, server):
        stream = grpc.insecure_channel(address).stream_stream(f"/{SERVICE_NAME}/ExtractStream")
        for request in requests if replay else ():  # which records the trees
            list(stream(iter([request])))
        words, elapsed, server_seconds, worker_seconds = measure_stream(
            stream, requests, word_counts, seconds, server
        )
    print(f"{words / elapsed:,.0f} parsed words/s, from {len(sentences):,} sentences")
    print(f"the server's process: {words / server_seconds:,.0f} words a CPU second")
    print(f"a worker: {words / worker_seconds:,.0f} words a CPU second")


def measure_stream(
    stream: grpc.StreamStreamMultiCallable,
    requests: list[bytes],
    item_counts: list[int],
    seconds: float,
    server: psutil.Process,
) -> tuple[float, ...]:
    """Cycle through `requests`, and measure for `seconds` after a quarter as long to fill.

    Returns the items answered, the time taken, and the CPU seconds of the server and its workers.
    """
    deadline, item_count, samples = time.perf_counter() + seconds / 4, 0, []
    responses = stream(cycle(requests), timeout=10 * seconds + 60)
    for _, count in zip(responses, cycle(item_counts)):
        item_count += count
        if (now := time.perf_counter()) > deadline:
            samples.append((item_count, now, *get_cpu_seconds(server)))
            deadline = now + seconds
        if len(samples) == 2:
            break
    responses.cancel()
    return tuple(last - first for first, last in zip(*samples, strict=True))


def encode_request(sentences: tuple[str, ...]) -> bytes:
    """Return a request of one passage a sentence."""
    passages = [pb.Passage(text=text, one_sentence=True) for text in sentences]
    return pb.ExtractStreamRequest(passages=passages).SerializeToString()


@contextmanager
def run_server(module: str, *options: str) -> Iterator[tuple[str, psutil.Process]]:
    """Yield a server's address and process. It stops when its standard input is closed."""
    command = [sys.executable, "-m", module, "--supervised", "--port=0", "--log-level=warning"]
    command += ["--drain-seconds=0", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        message = json.loads(server.stdout.readline())
        if "error" in message:
            raise click.ClickException(message["error"])
        yield message["address"], psutil.Process(server.pid)


def get_cpu_seconds(server: psutil.Process) -> tuple[float, float]:
    """Return the CPU time of the server's own process, and that of its workers."""
    worker_seconds = sum(sum(worker.cpu_times()[:2]) for worker in server.children())
    return sum(server.cpu_times()[:2]), worker_seconds


if __name__ == "__main__":
    main()
