"""Output files: path checks, atomic writes, and CSV that a spreadsheet opens as text."""

import csv
import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from aspectual.errors import OutputError
from aspectual.io.paths import find_duplicate_file, is_same_file

type CsvRows = Iterable[Iterable[object]]

_FORMULA_PREFIXES = ("=", "+", "-", "@")
_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")


def check_outputs(paths: Sequence[Path], inputs: Sequence[Path], *, force: bool) -> None:
    """Check, before any work is done, that writing `paths` loses nothing.

    Raises:
        OutputError: Two outputs are one file, an output is one of `inputs`, its directory is
            missing, or it exists and `force` is false.
    """
    if duplicate := find_duplicate_file(paths):
        raise OutputError(f"two outputs have the same path, {duplicate[1]}; rename one")
    for path in paths:
        if any(is_same_file(path, input_path) for input_path in inputs):
            raise OutputError(f"{path} is the input; choose another output")
        if path.exists() and not force:
            raise OutputError(f"{path} exists; choose another name, or pass `force=True`")
        if not path.parent.is_dir():
            raise OutputError(f"there is no directory {path.parent}; create it first")


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same file name, which replaces `path` when the block ends.

    If the block raises, `path` is unchanged. An existing file keeps its permissions, a symbolic
    link keeps its target, and a device or a pipe is written directly.

    Raises:
        OutputError: An `OSError` occurred in the block or during the replacement.
    """
    try:
        if path.exists() and not path.is_file():
            yield path
            return
        target = path.resolve()
        with tempfile.TemporaryDirectory(prefix=".aspectual-", dir=target.parent) as directory:
            temp_path = Path(directory, path.name)
            yield temp_path
            flush_to_disk(temp_path)
            if target.exists():
                shutil.copymode(target, temp_path)
            temp_path.replace(target)
    except OSError as error:
        raise OutputError(
            f"cannot write {path}: {error.strerror or error}; check its directory and free space"
        ) from error


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path` with `content` (text as UTF-8), as `replace_atomically` does."""
    with replace_atomically(path) as temp_path:
        temp_path.write_bytes(content.encode() if isinstance(content, str) else content)


def flush_to_disk(path: Path) -> None:
    """Block until the content of `path` would survive a power failure."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def write_csv(destination: Path | TextIO, rows: CsvRows, *, bom: bool = True) -> None:
    """Write `rows` as CSV, with formulas escaped.

    Args:
        destination: A path, which is replaced atomically, or an open text file.
        rows: The header and the data rows. They are consumed one at a time.
        bom: Whether a path's file starts with a byte-order mark. Excel needs one to read UTF-8.
    """
    if isinstance(destination, Path):
        with (
            replace_atomically(destination) as temp_path,
            temp_path.open("w", encoding=_get_csv_encoding(bom), newline="") as file,
        ):
            write_csv(file, rows)
        return
    # Without quotes, a locale that splits on semicolons could find a formula after one.
    writer = csv.writer(destination, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(escape_csv_formula, row) for row in rows)


def encode_csv(rows: CsvRows, *, bom: bool = True) -> bytes:
    """Return the bytes that `write_csv` would write to a path."""
    buffer = io.StringIO(newline="")
    write_csv(buffer, rows)
    return buffer.getvalue().encode(_get_csv_encoding(bom))


def escape_csv_formula(cell: object) -> object:
    """Prefix a formula with an apostrophe. Other cells, such as the label "-1", are unchanged."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(_FORMULA_PREFIXES):
        return cell
    return cell if _NUMBER.fullmatch(cell) else f"'{cell}"


def _get_csv_encoding(bom: bool) -> str:
    return "utf-8-sig" if bom else "utf-8"
