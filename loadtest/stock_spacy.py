"""The benchmark's handle on stock spaCy, which runs `baseline.py` in another environment."""

import base64
import json
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import spacy
from more_itertools import interleave_longest
from spacy.tokens import Doc, DocBin

from aspectual_server.models.spacy_download import find_model

_SCRIPT = Path(__file__).with_name("baseline.py")


class StockSpacy:
    """Processes that share the work on one pipeline."""

    def __init__(self, processes: list[subprocess.Popen]) -> None:
        self._processes, self._vocab = processes, spacy.blank("en").vocab
        self.batch_size = 64

    def parse(self, texts: list[str]) -> tuple[float, list[Doc]]:
        """Return the seconds that parsing `texts` in order of length takes, and their parses."""
        by_length, step = sorted(texts, key=len), len(self._processes)
        for index, process in enumerate(self._processes):
            print(
                json.dumps([by_length[index::step], self.batch_size]),
                file=process.stdin,
                flush=True,
            )
        answers = [json.loads(process.stdout.readline()) for process in self._processes]
        shares = [
            DocBin().from_bytes(base64.b64decode(encoded)).get_docs(self._vocab)
            for _, encoded in answers
        ]
        parses = dict(zip(by_length, interleave_longest(*shares), strict=True))
        return max(seconds for seconds, _ in answers), [parses[text] for text in texts]

    def tune_batch_size(self, texts: list[str], batch_sizes: tuple[int, ...]) -> None:
        """Choose the fastest of `batch_sizes` on texts of middling length, which pad little."""
        size = batch_sizes[-1] * len(self._processes)
        trial = sorted(texts, key=len)[max(0, len(texts) - size) // 2 :][:size]
        timings = []
        for self.batch_size in (batch_sizes[-1], *batch_sizes):  # the first only warms up
            timings.append((self.parse(trial)[0], self.batch_size))
        self.batch_size = min(timings[1:])[1]


@contextmanager
def start_stock_spacy(
    python: Path, model: str, device: str, *, process_count: int, thread_count: int
) -> Iterator[StockSpacy]:
    """Run `model` with the interpreter `python` until the block ends."""
    command = [python, "-P", _SCRIPT, find_model(model), device, str(thread_count)]
    with ExitStack() as stack:
        yield StockSpacy(
            [
                stack.enter_context(
                    subprocess.Popen(
                        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
                    )
                )
                for _ in range(process_count)
            ]
        )
