"""References from a candidate file to its corrections database, to detect that they were parted.

A reference is kept in the file's manifest, which is usually copied with it, and in the user's state
directory, which covers a copy of the file alone. The candidate file itself is never changed.
"""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any

import msgspec
from platformdirs import user_state_path

from aspectual.candidates.correction_store import CorrectionStore, LogEntry
from aspectual.candidates.manifests import get_manifest_path
from aspectual.errors import InputError
from aspectual.io.output import write_atomically

_FINGERPRINT_BYTES = 2**16


class _Reference(msgspec.Struct, frozen=True):
    fingerprint: str
    """Of the candidate file. A file derived from it holds its corrections, and needs no store."""
    database: str
    time: str
    """That of one entry in the database, by which any copy of the database is recognized."""


class _ReferenceList(msgspec.Struct):
    corrections: list[_Reference] = []


def save_reference(candidates_path: Path, store: CorrectionStore, entry: LogEntry) -> None:
    """Record that `store`, which contains `entry`, has corrections for the candidate file.

    Raises `OutputError` if a reference cannot be written.
    """
    if not candidates_path.is_file():
        return
    fingerprint = _compute_fingerprint(candidates_path)
    reference = _Reference(fingerprint, str(store.path), entry.time)
    state_path, manifest_path = _get_state_path(fingerprint), get_manifest_path(candidates_path)
    with suppress(OSError):  # the write below reports the failure
        state_path.parent.mkdir(parents=True, exist_ok=True)
    for path in (manifest_path, state_path) if manifest_path.exists() else (state_path,):
        references = _read_references(path, fingerprint)
        if not _is_referenced(store, references):
            document = _read_document(path) | {"corrections": [*references, reference]}
            write_atomically(path, msgspec.json.format(msgspec.json.encode(document)) + b"\n")


def check_references(candidates_path: Path, store: CorrectionStore) -> None:
    """Raise `InputError` if the file was corrected, and `store` does not have those corrections."""
    references = list(_iter_references(candidates_path))
    if references and not _is_referenced(store, references):
        raise InputError(
            f"{candidates_path} has manual corrections in {references[-1].database}, which are not"
            f" in {store.path}; copy that database here, name it with `corrections=`, or ignore it"
            ' with `corrections="none"`'
        )


def _iter_references(candidates_path: Path) -> Iterator[_Reference]:
    if not candidates_path.is_file():
        return
    fingerprint = _compute_fingerprint(candidates_path)
    yield from _read_references(get_manifest_path(candidates_path), fingerprint)
    # State outlives a deleted project, whose files a new extraction reproduces byte for byte.
    for reference in _read_references(_get_state_path(fingerprint), fingerprint):
        if Path(reference.database).exists():
            yield reference


def _is_referenced(store: CorrectionStore, references: list[_Reference]) -> bool:
    times = {reference.time for reference in references}
    return any(entry.time in times for entry in store.log)


def _read_references(path: Path, fingerprint: str) -> list[_Reference]:
    try:
        references = msgspec.convert(_read_document(path), _ReferenceList).corrections
    except msgspec.ValidationError as error:
        raise InputError(f"cannot read {path}: {error}; restore it, or delete it") from error
    return [reference for reference in references if reference.fingerprint == fingerprint]


def _read_document(path: Path) -> dict[str, Any]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"cannot read {path}: {error}; restore it, or delete it") from error


def _get_state_path(fingerprint: str) -> Path:
    return user_state_path("aspectual") / "corrected-files" / f"{fingerprint}.json"


def _compute_fingerprint(path: Path) -> str:
    """Hash the size and both ends of a file, which takes constant time."""
    try:
        with path.open("rb") as file:
            size, head = path.stat().st_size, file.read(_FINGERPRINT_BYTES)
            file.seek(max(size - _FINGERPRINT_BYTES, 0))
            return blake2b(b"%d %b%b" % (size, head, file.read()), digest_size=16).hexdigest()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
