"""The user's cache of downloaded and converted models, which can be copied between machines."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from aspectual.errors import ModelError

_SIZES_FILE = "sizes.json"


def get_or_build_directory(name: str, build: Callable[[Path], object]) -> Path:
    """Return the cache's directory `name`, which `build` fills on first use.

    The directory appears atomically, and a second process waits for the first. Raises
    `ModelError` if a file in it has since changed size, as in a copy that was cut short.
    """
    directory = _get_root() / name
    if not directory.exists():
        try:
            _build_once(directory, build)
        except OSError as error:
            raise ModelError(
                f"cannot write the model cache: {error}; free some space or set ASPECTUAL_CACHE_DIR"
            ) from error
    if corrupt_files := _list_corrupt_files(directory):
        raise ModelError(
            f"{corrupt_files[0]} in the model cache is missing or has the wrong size;"
            f" copy {directory} again, or delete it to have it rebuilt"
        )
    return directory


def compute_digest(file: Path) -> str:
    """Return the SHA-256 of a file's contents.

    Reading a model's weights takes about a second, so the cache stores the digest until the file
    moves or changes.
    """
    status = file.stat()
    state = (str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    digest_file = _get_root() / "digests" / hashlib.sha256(repr(state).encode()).hexdigest()
    with suppress(OSError, ValueError):
        return str(json.loads(digest_file.read_bytes()))
    with file.open("rb") as contents:
        digest = hashlib.file_digest(contents, "sha256").hexdigest()
    with suppress(OSError):  # a cache may be mounted read-only
        digest_file.parent.mkdir(parents=True, exist_ok=True)
        digest_file.write_bytes(json.dumps(digest).encode())
    return digest


def _get_root() -> Path:
    return Path(os.environ.get("ASPECTUAL_CACHE_DIR") or user_cache_path("aspectual"))


def _build_once(directory: Path, build: Callable[[Path], object]) -> None:
    temp_directory = directory.with_name(f"{directory.name}.partial")
    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.with_name(f"{directory.name}.lock")):
        if directory.exists():
            return
        shutil.rmtree(temp_directory, ignore_errors=True)
        temp_directory.mkdir()
        try:
            build(temp_directory)
            sizes = json.dumps(_get_file_sizes(temp_directory))
            (temp_directory / _SIZES_FILE).write_bytes(sizes.encode())
            temp_directory.rename(directory)
        finally:
            shutil.rmtree(temp_directory, ignore_errors=True)


def _get_file_sizes(directory: Path) -> dict[str, int]:
    files = [path for path in directory.rglob("*") if path.is_file()]
    return {file.relative_to(directory).as_posix(): file.stat().st_size for file in files}


def _list_corrupt_files(directory: Path) -> list[str]:
    try:
        expected = json.loads((directory / _SIZES_FILE).read_bytes())
    except (OSError, ValueError):
        return [_SIZES_FILE]
    sizes = _get_file_sizes(directory)
    return [name for name, size in expected.items() if sizes.get(name) != size]
