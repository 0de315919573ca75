"""The concordance and `stats` on a million synthetic, ranked candidates, each its own document.

python -m loadtest.browse [--rows N] [--file CANDIDATES]
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import accumulate, product
from pathlib import Path
from typing import NamedTuple
from urllib.request import HTTPCookieProcessor, build_opener

import msgspec
import psutil

from aspectual.cli.tables import print_table
from aspectual.reporting.table import ResultTable
from aspectual.schema.candidate import FORMAT_VERSION, Use
from aspectual.schema.labels import ObjectClass

COMMAND = [sys.executable, "-m", "aspectual"]
ANCHORS = {"began": "begin", "started": "start", "finished": "finish", "continued": "continue"}
REQUESTS = {
    "search, a rare word": ["?q=bakodi", "?q=bamelu", "?q=dikosa"],
    "search, a common word": ["?q=the", "?q=of", "?q=and"],
    "search, with wildcards": ["?q=began+*+ba*", "?q=the+ko*", "?q=*lu+of"],
    "filter by a facet": ["?where=use=event", "?where=genre=law", "?where=flag=no_object"],
    "sort by the left": ["?sort=left"],
    "sort by the right": ["?sort=right"],
    "the next check": ["check"],
}


def generate_records(count: int) -> Iterator[bytes]:
    """Yield candidates of about 1.1 kB, with sentences of about 170 characters of Zipfian words."""
    rng = random.Random(0)
    syllables = [first + second for first, second in product("bdklmnprst", "aeiou")]
    words = ["the", "of", "and", "“to", "it’s", *map("".join, product(syllables, repeat=3))]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    clauses = [
        " ".join(rng.choices(words, cum_weights=weights, k=rng.randint(2, 22)))
        for _ in range(50_000)
    ]
    nouns = rng.choices(words[5:], cum_weights=weights[5:], k=100_000)
    events = [
        [{"verb": f"{word}ing", "probability": 0.1} for word in rng.sample(words[5:300], 10)]
        for _ in range(1000)
    ]
    forms, uses, classes = list(ANCHORS), list(Use), list(ObjectClass)

    def build_word(text: str, start: int) -> dict[str, object]:
        lemma = ANCHORS.get(text, text)
        return {"text": text, "lemma": lemma, "start": start, "end": start + len(text)}

    for index in range(count):
        left, form, noun = rng.choice(clauses), rng.choice(forms), rng.choice(nouns)
        is_nli, has_object = index % 4 > 0, index % 2 == 0
        start = f"{left} {form} {'reading ' * is_nli}"
        sentence = f"{start}{noun} {rng.choice(clauses)}."
        genre = ("news", "law", "fiction", "blogs", "science")[index % 5]
        record = {
            "version": FORMAT_VERSION,
            "id": f"{rng.getrandbits(96):024x}",
            "task": "nli" if is_nli else "explicit",
            "sentence": sentence,
            "premise": sentence if is_nli else None,
            "hypothesis": sentence if is_nli else None,
            "anchor": build_word(form, len(left) + 1),
            "verb": build_word("reading", len(start) - 8) if is_nli else None,
            "object": build_word(noun, len(start)) if has_object else None,
            "flags": [] if has_object else ["no_object"],
            "source": {"path": f"web/{index // 20_000}.jsonl", "line": index, "genre": genre},
            "document": index,
            "use": rng.choice(uses),
            "coercion": round(rng.random(), 4),
            "object_class": rng.choice(classes) if has_object else None,
            "naturalness": 0.9,
            "events": rng.choice(events) if has_object else [],
        }
        yield msgspec.json.encode(record) + b"\n"


class Measurement(NamedTuple):
    """The cost of a step, and the process's peak memory so far."""

    step: str
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: int


def get_cpu_seconds(process: psutil.Process) -> float:
    """Return a process's time so far, in user and system mode."""
    return sum(process.cpu_times()[:2])


def get_peak_megabytes(process: psutil.Process) -> int:
    """Return a process's highest resident memory so far. This needs Linux."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 // 10**6


def measure_concordance(path: Path) -> Iterator[Measurement]:
    """Yield the time to the first page, and the slowest request of each other step."""
    start_time, opener = time.perf_counter(), build_opener(HTTPCookieProcessor())
    opener.addheaders = [("Accept", "text/html")]  # to be signed in as a browser is
    with psutil.Popen([*COMMAND, "browse", path], stdout=subprocess.PIPE, text=True) as server:

        def fetch_page(url: str) -> str:
            with opener.open(url) as response:
                return str(response.read().decode())

        def measure_step(step: str, urls: list[str]) -> Measurement:
            timings = []
            for url in urls:
                wall_start, cpu_start = time.perf_counter(), get_cpu_seconds(server)
                fetch_page(f"{origin}/{url}")
                wall_seconds = time.perf_counter() - wall_start
                timings.append((wall_seconds, get_cpu_seconds(server) - cpu_start))
            wall_seconds, cpu_seconds = map(max, zip(*timings, strict=True))
            return Measurement(step, wall_seconds, cpu_seconds, get_peak_megabytes(server))

        try:
            server.stdout.readline()
            link = server.stdout.readline().strip()
            origin, first_page = link.partition("/?")[0], fetch_page(link)
            seconds = time.perf_counter() - start_time, get_cpu_seconds(server)
            yield Measurement("first page", *seconds, get_peak_megabytes(server))
            facets = [f"facets/{index}" for index in re.findall(r'data-facet="(\d+)"', first_page)]
            yield measure_step("a facet", facets)
            rows = re.findall(r'data-row="(\d+)" data-id="(\w+)"', first_page)
            details = [f"rows/{index}?id={candidate_id}" for index, candidate_id in rows[::49]]
            yield measure_step("a row's details", details)
            for step, urls in REQUESTS.items():
                yield measure_step(step, urls)
            fetch_page(f"{origin}/?q=the")
            yield measure_step("a facet of a search", [f"{facet}?q=the" for facet in facets])
        finally:
            server.terminate()


def measure_stats(path: Path) -> Measurement:
    """Return the cost of all the tables."""
    start_time, null = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen([*COMMAND, "stats", path], stdout=null, stderr=null)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    seconds = time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime
    return Measurement("stats, all tables", *seconds, usage.ru_maxrss * 1024 // 10**6)


def main() -> None:
    """Print the measurements."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--file", type=Path, help="keep the synthetic file here, for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temp_directory:
        path = arguments.file or Path(temp_directory, "candidates.jsonl")
        if not path.exists():
            with path.open("wb") as file:
                file.writelines(generate_records(arguments.rows))
        measurements = [*measure_concordance(path), measure_stats(path)]
    rows = [
        (step, round(1000 * wall_seconds), round(1000 * cpu_seconds), peak_megabytes)
        for step, wall_seconds, cpu_seconds, peak_megabytes in measurements
    ]
    print_table(ResultTable("Concordance and stats", ("step", "ms", "CPU ms", "peak MB"), rows))


if __name__ == "__main__":
    main()
