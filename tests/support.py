"""Helpers that several test modules share."""

import json
import random
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import urlopen

import pytest
from prometheus_client.parser import text_string_to_metric_families

from aspectual.rpc.local_server import LocalServer

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples" / "notebook.txt"
COMMAND = [sys.executable, "-m", "aspectual"]


def start_server(*arguments, port=0):
    options = [f"--port={port}", "--metrics-port=0", "--device=cpu", *arguments]
    return LocalServer(options, is_private=False)


def run_cli(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


def get_metric(server, name, **labels):
    with urlopen(f"http://127.0.0.1:{server.metrics_port}/metrics") as page:
        families = text_string_to_metric_families(page.read().decode())
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"aspectual_{name}" and labels.items() <= sample.labels.items()
    )


def generate_sentences(count, seed):
    """Return sentences that no other seed gives, with one candidate each."""
    choose, verbs = random.Random(seed).choice, ["started", "began", "finished"]
    return [
        f"On {seed} day {day}, {choose(['she', 'he', 'we'])} {choose(verbs)}"
        f" {choose(['reading the book', 'painting the fence', 'the letter', 'writing a song'])}."
        for day in range(count)
    ]


def read_shared_lines(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{name} is not beside the checkout")
    return [json.loads(line) for line in path.read_text().splitlines()]


def find_tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")
