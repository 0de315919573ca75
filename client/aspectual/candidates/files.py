"""Reading and writing candidate files: JSON Lines, Parquet and CSV."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import batched, chain
from pathlib import Path
from typing import Any

import msgspec

from aspectual.candidates.decoding import convert_record, decode_file
from aspectual.candidates.flat import format_csv_row, list_columns
from aspectual.candidates.manifests import encode_manifest, get_manifest_path
from aspectual.errors import InputError, InvalidParameterError, OutputError
from aspectual.io.frames import iter_rows
from aspectual.io.output import replace_atomically, write_csv
from aspectual.io.paths import StrPath
from aspectual.io.streams import COMPRESSED_SUFFIXES
from aspectual.options import convert_parameter
from aspectual.schema.candidate import Candidate
from aspectual.schema.manifest import Manifest

type CandidateSource = StrPath | Candidate | Iterable[Candidate] | Iterable[Mapping[str, Any]]
"""A candidate file's path, candidates, or a data frame of them."""

_ENCODER = msgspec.json.Encoder()
_WRITE_BATCH_SIZE = 1_000


def read_candidates(path: StrPath, *, sheet: str | None = None) -> Iterator[Candidate]:
    """Yield the candidates of a file that a command wrote, or that pandas, R or Excel saved.

    Args:
        path: The file. Records of earlier formats are upgraded.
        sheet: The worksheet to read, if the file is a workbook with several.

    Raises:
        InputError: The file cannot be read, or has a record that is not a candidate.
    """
    if not isinstance(path, str | os.PathLike):
        raise InvalidParameterError("path", path, "the path of a candidate file")
    if not os.path.exists(path) and os.path.exists(f"{path}.partial"):
        raise InputError(f"cannot read {path}: its run is unfinished, so run that again")
    yield from decode_file(path, sheet)


def iter_candidates(source: CandidateSource) -> Iterator[Candidate]:
    """Return an iterator over the candidates of a file, a data frame or an iterable."""
    if isinstance(source, str | os.PathLike):
        return read_candidates(source)
    if isinstance(source, Candidate):
        return iter([source])
    return (
        row if isinstance(row, Candidate) else convert_record(row, f"item {index}")
        for index, row in enumerate(iter_rows(source, "candidates"))
    )


def write_candidates(
    candidates: CandidateSource, path: StrPath, *, manifest: Manifest | None = None
) -> int:
    """Write a candidate file atomically, and return the number of candidates.

    Args:
        candidates: Candidates, a frame from `to_frame`, or the path of another candidate file.
        path: The file to create or replace. Its extension selects the format.
        manifest: The manifest to write beside it. Without one, the manifest of a replaced file
            is deleted, unless both files have the same candidates.

    Raises:
        OutputError: The file cannot be written. An existing one is then unchanged.
    """
    output: Path = convert_parameter("path", path, Path)
    check_output_format(output)
    manifest_path = get_manifest_path(output)
    # The old manifest is deleted first and the new one appears last, so neither is ever stale.
    with ExitStack() as manifest_stack, replace_atomically(output) as temp_path:
        count = _write_in_format(iter_candidates(candidates), temp_path)
        if manifest:
            temp_manifest_path = manifest_stack.enter_context(replace_atomically(manifest_path))
            temp_manifest_path.write_bytes(encode_manifest(manifest, temp_path, count))
        if manifest_path.exists() and (manifest or not _have_same_candidates(output, temp_path)):
            manifest_path.unlink()
    return count


def check_output_format(path: Path) -> None:
    """Raise `OutputError` if the name of `path` implies a format that cannot be written."""
    if path.suffix.lower() in (*COMPRESSED_SUFFIXES, ".tsv", ".xlsx") or str(path) == "-":
        raise OutputError(f"cannot write {path}; name a .jsonl, .parquet or .csv file")


def encode_candidates(candidates: Sequence[Candidate]) -> bytes:
    """Return `candidates` as JSON Lines, with user-defined columns at the top level."""
    return _ENCODER.encode_lines(
        [_inline_extra(candidate) if candidate.extra else candidate for candidate in candidates]
    )


def convert_json_lines(lines_path: Path, target: Path, *, use_processes: bool = False) -> None:
    """Create `target` from a file of `encode_candidates`, in the format of its extension.

    For JSON Lines it may be a hard link, so `lines_path` must not be modified afterwards.
    Parquet is converted in threads, or with `use_processes` in worker processes, which are faster.
    """
    match target.suffix.lower():
        case ".parquet" | ".pq":
            from aspectual.candidates.parquet import convert_to_parquet  # Arrow is slow to import

            convert_to_parquet(lines_path, target, use_processes=use_processes)
        case ".csv":
            columns = list_columns(decode_file(lines_path))
            rows = (format_csv_row(candidate, columns) for candidate in decode_file(lines_path))
            write_csv(target, chain([columns], rows))
        case _:
            try:
                target.hardlink_to(lines_path)
            except OSError:  # the file system has no hard links
                shutil.copyfile(lines_path, target)


def _write_in_format(candidates: Iterable[Candidate], path: Path) -> int:
    # A table's columns must be known before its first row, so tables are converted from a file.
    is_table = path.suffix.lower() in (".parquet", ".pq", ".csv")
    lines_path = path.with_suffix(".jsonl") if is_table else path
    count = 0
    with lines_path.open("wb") as file:
        for batch in batched(candidates, _WRITE_BATCH_SIZE):
            file.write(encode_candidates(batch))
            count += len(batch)
    if is_table:
        convert_json_lines(lines_path, path)
    return count


def _have_same_candidates(first: Path, second: Path) -> bool:
    """Return whether two files have the same ids from the same locations, in any order."""

    def compute_digest(path: Path) -> int:
        return sum(
            hash(
                (candidate.id, str(candidate.source.get("path")), str(candidate.source.get("line")))
            )
            for candidate in decode_file(path)
        )

    try:
        return first.is_file() and compute_digest(first) == compute_digest(second)
    except InputError:
        return False


def _inline_extra(candidate: Candidate) -> dict[str, Any]:
    record: dict[str, Any] = msgspec.to_builtins(candidate, enc_hook=str)
    for name, value in record.pop("extra").items():
        record[f"extra_{name}" if name in Candidate.__struct_fields__ else name] = value
    return record
