"""A large corpus for benchmarks, made by repeating a sample."""

import shutil
from pathlib import Path


def get_size_in_megabytes(path: Path) -> float:
    """Return the size of a file, or the total size of the files in a directory."""
    files = [entry for entry in (path, *path.rglob("*")) if entry.is_file()]
    return sum(file.stat().st_size for file in files) / 1e6


def write_repeated_corpus(sample: Path, directory: Path, megabytes: int) -> Path:
    """Repeat a file's bytes, or copy a directory, in `directory`. Return the corpus's path."""
    corpus = directory / f"repeated-{sample.name}"
    copy_count = max(1, round(megabytes / get_size_in_megabytes(sample)))
    if sample.is_dir():
        for index in range(copy_count):
            shutil.copytree(sample, corpus / str(index), copy_function=shutil.copyfile)
    else:
        data = sample.read_bytes()
        with corpus.open("wb") as file:
            file.writelines(data for _ in range(copy_count))
    return corpus
