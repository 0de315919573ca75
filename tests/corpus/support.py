"""Reading a corpus as `extract` does, up to the sentences that it would send."""

import io
import zipfile

from aspectual.corpus.discovery import find_files
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.passages import Passage
from aspectual.corpus.scan import ShardEnd, scan_files
from aspectual.corpus.shards import Position, check_read_options
from aspectual.schema.candidate import Skip
from aspectual.schema.manifest import WordCounts
from aspectual.text.normalization import normalize_sentence

FORMS = ("began", "started", "finished")


def scan_items(*paths, scanner_count=0, start=None, **options):
    options, files = ReadOptions(**options), find_files(paths)
    check_read_options(files, options)
    return list(scan_files(files, start or Position(), FORMS, options, scanner_count=scanner_count))


def read_passages(*paths, **options):
    return [item for item in scan_items(*paths, **options) if isinstance(item, Passage)]


def read_corpus(*paths, **options):
    """Return (sentence, its first line) for each sentence with an anchor, and the skips."""
    items = scan_items(*paths, **options)
    sentences = [
        (normalize_sentence(item.text), get_first_line(item))
        for item in items
        if isinstance(item, Passage)
    ]
    return sentences, [item for item in items if isinstance(item, Skip)]


def get_first_line(passage):
    indentation = passage.text[: len(passage.text) - len(passage.text.lstrip())]
    return passage.source["line"] + (indentation.count("\n") if passage.counts_lines else 0)


def read_sentences(*paths, **options):
    sentences, skips = read_corpus(*paths, **options)
    assert skips == []
    return [text for text, _ in sentences]


def list_shard_ends(path, **options):
    return [item for item in scan_items(path, **options) if isinstance(item, ShardEnd)]


def get_detected_formats(path, **options):
    return {end.detected_format for end in list_shard_ends(path, **options)} - {""}


def count_words(path, **options):
    counts = WordCounts()
    for end in list_shard_ends(path, **options):
        counts.add(end.word_counts)
    return counts


def write_file(directory, name, data):
    (directory / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return directory / name


def build_zip(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()
