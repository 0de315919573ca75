"""Scanning a corpus for passages and word counts, in this process or in several.

A large corpus goes through a pipeline. A reader process opens, decompresses and cuts the files,
a pool of scanner processes parses and scans the shards, and only their results reach the caller.
"""

import pickle
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from msgspec.structs import replace

from aspectual.corpus.chunks import join_text_after, join_text_before
from aspectual.corpus.discovery import InputFile
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.passages import Document, Passage, build_passages
from aspectual.corpus.shards import Position, Shard, group_shards, iter_shards
from aspectual.corpus.subprocesses import iterate_in_subprocess
from aspectual.errors import AspectualError
from aspectual.schema.candidate import Skip
from aspectual.schema.manifest import TokenCount, WordCounts, format_value_key
from aspectual.system import WorkerPool, count_usable_cpus, map_ordered
from aspectual.text.anchors import Anchors, AnchorScanner, get_scanner
from aspectual.text.normalization import normalize_line_breaks
from aspectual.text.word_count import count_words_before, encode_single_byte

MIN_PARALLEL_CORPUS_BYTES = 128 * 2**20
"""A smaller corpus is scanned in less time than it takes to start processes."""
MAX_SCANNER_COUNT = 12
"""More scanners would only wait for the reader."""

# White space that is no line break, so that no word continues into the next document.
_DOCUMENT_SEPARATOR = "\f"


class ShardEnd(NamedTuple):
    """Follows a shard's passages and skips, with the size of the whole shard."""

    next_position: Position
    stored_bytes: int
    character_count: int
    word_counts: WordCounts
    detected_format: str = ""


type ScanItem = Passage | Skip | ShardEnd
type ShardConverter = Callable[[list[ScanItem]], Iterable[Any]]
type _Scan = Callable[[Iterable[Shard]], Iterable[Any]]


def scan_shards(
    shards: Iterable[Shard],
    forms: tuple[str, ...],
    options: ReadOptions,
    *,
    convert_shard: ShardConverter = iter,
) -> Generator[Any]:
    """Yield each shard's `ScanItem`s in order, scanning in this process.

    They are its passages and skips, without the first `shard.position.entries`, and then its end.

    Args:
        shards: The shards to scan.
        forms: The anchor forms, in lower case.
        options: How the shards were read.
        convert_shard: Maps the list of one shard's items to the values to yield in their place.
    """
    _prevent_heap_trimming()
    scanner = get_scanner(forms)
    for shard in shards:
        yield from convert_shard(_scan_shard(shard, scanner, options))


def scan_files(
    files: Sequence[InputFile],
    start: Position,
    forms: tuple[str, ...],
    options: ReadOptions,
    *,
    scanner_count: int | None = None,
    convert_shard: ShardConverter = iter,
) -> Generator[Any]:
    """Yield what `scan_shards` does for `files` from `start` on, using other processes.

    `scanner_count` is the number of processes that scan, 0 to scan in this one, or None for
    `choose_scanner_count`. `convert_shard` runs in those processes, so it must be picklable.

    Raises:
        AspectualError: One of the processes was killed.
    """
    if scanner_count is None:
        scanner_count = choose_scanner_count(files)
    scan = partial(scan_shards, forms=forms, options=options, convert_shard=convert_shard)
    if not scanner_count:
        yield from scan(iter_shards(files, options, start))
        return
    read = partial(_iter_pickled_results, files, start, options, scan, scanner_count)
    # A pipe or a remote store may be open to this process only.
    results = iterate_in_subprocess(read) if all(file.is_local for file in files) else read()
    try:
        with closing(results):
            for result in results:
                yield from pickle.loads(result)
    except BrokenExecutor as error:
        raise AspectualError(
            "a process that reads the corpus was killed; run again to resume"
        ) from error


def choose_scanner_count(files: Sequence[InputFile]) -> int:
    """Return the number of scanner processes that is worth starting for `files`, or 0."""
    cpu_count = count_usable_cpus()
    if cpu_count == 1 or sum(file.size or 0 for file in files) <= MIN_PARALLEL_CORPUS_BYTES:
        return 0
    # One CPU is left for the reader, and one for the caller.
    return max(1, min(cpu_count - 2, MAX_SCANNER_COUNT))


def _iter_pickled_results(
    files: Sequence[InputFile],
    start: Position,
    options: ReadOptions,
    scan: _Scan,
    scanner_count: int,
) -> Generator[bytes]:
    """Yield each shard group's results, pickled so that the reader relays them without decoding."""
    groups = group_shards(iter_shards(files, options, start))
    scan_group = partial(_scan_and_pickle, scan)
    if scanner_count == 1:
        yield from map(scan_group, groups)
        return
    with WorkerPool(scanner_count) as pool:
        submit = partial(pool.submit, scan_group)
        yield from map_ordered(submit, groups, max_pending=2 * scanner_count)


def _scan_and_pickle(scan: _Scan, shards: Sequence[Shard]) -> bytes:
    return pickle.dumps(list(scan(shards)))


def _scan_shard(shard: Shard, scanner: AnchorScanner, options: ReadOptions) -> list[ScanItem]:
    """Scan a shard's documents as one text, so that those without an anchor cost little."""
    documents: list[Document] = []
    skips = defaultdict[int, list[Skip]](list)  # By the index of the next document
    for loaded in shard.load():
        if isinstance(loaded, Skip):
            skips[len(documents)].append(loaded)
        else:
            loaded.text = normalize_line_breaks(loaded.text)
            documents.append(loaded)
    texts = [document.text for document in documents]
    starts = list(accumulate([len(text) + 1 for text in texts], initial=0))
    text = _DOCUMENT_SEPARATOR.join(texts)
    encoded = encode_single_byte(text)
    anchors = _group_anchors(scanner.find(text, encoded), starts)

    items: list[ScanItem] = []
    for index in sorted(anchors.keys() | skips.keys()):
        items += skips.get(index, ())
        if index in anchors:
            document = _add_neighbors(documents, index, options.context)
            encoded_text = memoryview(encoded)[starts[index] :]
            items += build_passages(document, anchors[index], options, encoded_text)

    file_index, shard_index, done_count = shard.position
    end = ShardEnd(
        Position(file_index, shard_index + 1),
        shard.stored_bytes,
        starts[-1] - len(documents),
        _count_words(documents, encoded, starts, anchors, options.keep),
        shard.detected_format,
    )
    return [*items[done_count:], end]


def _group_anchors(anchors: Anchors, starts: list[int]) -> dict[int, Anchors]:
    """Return the anchors by the index of their document, with offsets into that document."""
    anchors_by_index = defaultdict[int, Anchors](dict)
    for offset, form in anchors.items():
        index = bisect_right(starts, offset) - 1
        anchors_by_index[index][offset - starts[index]] = form
    return anchors_by_index


def _add_neighbors(documents: list[Document], index: int, count: int) -> Document:
    """Return a document with the text of up to `count` documents of its record on either side."""
    document = documents[index]
    before = join_text_before(document, documents[max(0, index - count) : index])
    after = join_text_after(document, documents[index + 1 : index + 1 + count])
    if not (before or after):
        return document
    return replace(document, before=before + document.before, after=document.after + after)


def _count_words(
    documents: list[Document],
    encoded: bytes,
    starts: list[int],
    anchors: dict[int, Anchors],
    metadata_fields: tuple[str, ...],
) -> WordCounts:
    """Count words and anchor forms by path and by the value of each of `metadata_fields`."""
    fields = ("path", *metadata_fields)
    # Without metadata fields, all of a shard's documents are counted as one.
    boundaries = [*(starts[:-1] if metadata_fields else starts[:-1][:1]), len(encoded)]
    word_offsets = pairwise(count_words_before(encoded, boundaries))
    keys = [
        tuple(format_value_key(document.source.get(field)) for field in fields)
        for document in (documents if metadata_fields else documents[:1])
    ]
    word_totals = Counter[tuple[str, ...]]()
    for key, (start, end) in zip(keys, word_offsets, strict=True):
        word_totals[key] += end - start
    forms = defaultdict[tuple[str, ...], list[str]](list)
    for index, document_anchors in anchors.items():
        forms[keys[index if metadata_fields else 0]] += document_anchors.values()
    counts = WordCounts()
    for key, word_count in word_totals.items():
        counts.add_text(
            dict(zip(fields, key, strict=True)), TokenCount(word_count, Counter(forms[key]))
        )
    return counts


@cache
def _prevent_heap_trimming() -> None:
    """Stop glibc from returning each block's memory, only to fault it in again for the next.

    It retains twice the largest allocation that it has seen freed. This one is never touched.
    """
    bytes(16 * 2**20)
