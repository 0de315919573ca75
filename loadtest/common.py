"""What the benchmarks share: their sentences, and a process's memory."""

import random
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from aspectual.corpus.discovery import find_files
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.passages import Passage
from aspectual.corpus.scan import scan_shards
from aspectual.corpus.shards import Position, iter_shards
from aspectual_server.splitting import split_passages
from aspectual_server.verbs import Verbs


def list_anchor_sentences(
    paths: Iterable[str | Path], verbs: Verbs, limit: int | None = None
) -> list[str]:
    """Return a corpus's distinct sentences with an anchor form, in a seeded random order."""
    forms, options = tuple(verbs.forms), ReadOptions(context=0)
    entries = scan_shards(iter_shards(find_files(paths), options, Position()), forms, options)
    found = {
        segment.text
        for entry in entries
        if isinstance(entry, Passage)
        for segment in split_passages([(entry.text, True)], forms)
    }
    sentences = sorted(found - {""})
    random.Random(0).shuffle(sentences)
    return sentences[:limit]


def get_resident_megabytes(pid: int) -> float:
    """Return the resident memory of a process and its descendants."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for process in (parent := psutil.Process(pid), *parent.children(recursive=True)):
            total += process.memory_info().rss
    return total / 1e6
