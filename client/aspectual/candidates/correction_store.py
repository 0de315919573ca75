"""The corrections database: an append-only SQLite log of labels, keyed by candidate id.

Undo and redo are entries in the log too, so no label is ever deleted.
"""

import re
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from aspectual.errors import InputError, OutputError
from aspectual.io.paths import StrPath
from aspectual.schema.candidate import Use
from aspectual.schema.labels import ObjectClass

CORRECTABLE_FIELDS = ("use", "class", "event")
CHECKED_FIELDS = ("use", "class")
"""The fields that a check of the random sample labels."""
UNDO, REDO = "undo", "redo"

_SCHEMA_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"ASPC")
_CREATE_TABLE = """
CREATE TABLE decisions (
    serial INTEGER PRIMARY KEY,
    action INTEGER NOT NULL,
    id TEXT NOT NULL,
    field TEXT NOT NULL,
    value TEXT,
    rater TEXT NOT NULL,
    is_check INTEGER NOT NULL,
    time TEXT NOT NULL
)"""
_EVENT_PATTERN = re.compile(r"[\w-]{1,40}ing( [\w-]{1,40}){0,3}")


class LogEntry(NamedTuple):
    """A row of the log: one label, or the undo or redo of an action."""

    serial: int
    action: int
    """Shared by the labels that were stored together, and by their undo and redo entries."""
    candidate_id: str
    field: str
    """One of `CORRECTABLE_FIELDS`, `UNDO` or `REDO`."""
    value: str | None
    """None for a check that was answered with "cannot tell"."""
    rater: str
    is_check: bool
    """The label answers the random sample, whose page hides the model's labels."""
    time: str


class CorrectionStore:
    """A corrections database, and a copy of its log as of the last `refresh`.

    Reading never creates or changes the file. With `path` None, the store is empty and read-only.
    """

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.log: list[LogEntry] = []
        self._entries_by_id = defaultdict[str, list[LogEntry]](list)

    @property
    def candidate_ids(self) -> Collection[str]:
        """The ids in the log, in the order of their first entries."""
        return self._entries_by_id.keys()

    def refresh(self) -> set[str]:
        """Read the entries that any process has appended, and return their candidate ids."""
        # The last known entry is read again, to detect a file that was replaced or deleted.
        known_entries = self.log[-1:]
        entries = self._read_entries(known_entries[0].serial if known_entries else 0)
        if entries[: len(known_entries)] != known_entries:
            stale_ids = set(self._entries_by_id)
            self.log.clear()
            self._entries_by_id.clear()
            return stale_ids | self.refresh()
        new_entries = entries[len(known_entries) :]
        self.log += new_entries
        for entry in new_entries:
            self._entries_by_id[entry.candidate_id].append(entry)
        return {entry.candidate_id for entry in new_entries}

    def get_active_labels(self, candidate_id: str) -> list[LogEntry]:
        """Return a candidate's labels that are not undone, oldest first."""
        entries = self._entries_by_id.get(candidate_id, [])
        is_undone = {entry.action: entry.field == UNDO for entry in entries}
        return [
            entry
            for entry in entries
            if entry.field in CORRECTABLE_FIELDS and not is_undone[entry.action]
        ]

    def add(
        self,
        candidate_id: str,
        labels: Mapping[str, str | None],
        rater: str,
        *,
        is_check: bool = False,
    ) -> None:
        """Append a rater's `labels`, by field, as one action. They are on disk on return.

        Raises `InputError` for an invalid label, and `OutputError` if the file cannot be written.
        """
        values = {field: _parse_label(field, value, is_check) for field, value in labels.items()}
        self._append(None, candidate_id, values, rater, is_check)

    def set_undone(self, entry: LogEntry, *, is_undone: bool) -> None:
        """Append an entry that undoes or redoes the action of `entry`."""
        values = {UNDO if is_undone else REDO: None}
        self._append(entry.action, entry.candidate_id, values, entry.rater, entry.is_check)

    def _read_entries(self, first_serial: int) -> list[LogEntry]:
        if self.path is None or not self.path.exists():
            return []
        with _open_transaction(self.path, is_write=False) as connection:
            if _read_schema_version(connection, self.path) == 0:
                return []
            query = "SELECT * FROM decisions WHERE serial >= ? ORDER BY serial"
            return [LogEntry(*row) for row in connection.execute(query, [first_serial])]

    def _append(
        self,
        action: int | None,
        candidate_id: str,
        values: Mapping[str, str | None],
        rater: str,
        is_check: bool,
    ) -> None:
        if self.path is None:
            raise InputError('corrections are turned off; start again without `corrections="none"`')
        time = datetime.now(UTC).isoformat(timespec="microseconds")
        with _open_transaction(self.path, is_write=True) as connection:
            _migrate_schema(connection, self.path)
            if action is None:
                query = "SELECT ifnull(max(serial), 0) + 1 FROM decisions"
                (action,) = connection.execute(query).fetchone()
            connection.executemany(
                "INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                [(action, candidate_id, *label, rater, is_check, time) for label in values.items()],
            )


def is_corrections_database(path: StrPath) -> bool:
    """Return whether `path` is a regular file with the header of a corrections database."""
    try:
        if not Path(path).is_file():
            return False
        with open(path, "rb") as file:
            header = file.read(72)
    except OSError:
        return False
    return header.startswith(b"SQLite format 3") and header[68:] == _APPLICATION_ID.to_bytes(4)


@contextmanager
def _open_transaction(path: Path, *, is_write: bool) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as connection:
            connection.execute("BEGIN IMMEDIATE" if is_write else "BEGIN")
            yield connection
            connection.execute("COMMIT")
    except (sqlite3.Error, OSError) as error:
        error_type, verb = (OutputError, "write") if is_write else (InputError, "read")
        raise error_type(
            f"cannot {verb} the corrections in {path}: {error}; fix that, or name another file"
            " with `corrections=`"
        ) from error


def _read_schema_version(connection: sqlite3.Connection, path: Path) -> int:
    """Return 0 for an empty database. Raise `InputError` for a foreign or a newer one."""
    if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
        return 0
    if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise InputError(f"{path} is not a corrections database; name another file")
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > _SCHEMA_VERSION:
        raise InputError(f"{path} is from a later release; upgrade aspectual to read it")
    return version


def _migrate_schema(connection: sqlite3.Connection, path: Path) -> None:
    """Create or upgrade the schema, within a write transaction that has changed nothing yet.

    Version 1 has the same table, but its readers would ignore undo entries.
    """
    version = _read_schema_version(connection, path)
    if version == _SCHEMA_VERSION:
        return
    if version == 0:
        connection.execute(_CREATE_TABLE)
        connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    else:
        # Closing another handle on `path` would release this process's POSIX lock on it.
        backup_path = path.with_name(f"{path.name}.v{version}.bak")
        backup_path.write_bytes(connection.serialize())
        shutil.copymode(path, backup_path)
    for statement in ("UPDATE", "DELETE"):
        connection.execute(
            f"CREATE TRIGGER reject_{statement.lower()} BEFORE {statement} ON decisions"
            " BEGIN SELECT raise(ABORT, 'the log is append-only'); END"
        )
    connection.execute(f"PRAGMA user_version = {_SCHEMA_VERSION}")


def _parse_label(field: str, value: str | None, is_check: bool) -> str | None:
    fields = CHECKED_FIELDS if is_check else CORRECTABLE_FIELDS
    if field not in fields:
        raise InputError(f"{field!r} cannot be corrected; expected one of {', '.join(fields)}")
    if value is None and is_check:
        return None
    label = " ".join((value or "").lower().split())
    if field == "event":
        if not _EVENT_PATTERN.fullmatch(label):
            raise InputError('write the event as an "-ing" form, such as reading or putting up')
        return label
    choices = list(Use) if field == "use" else list(ObjectClass)
    if label not in choices:
        raise InputError(f"{field} is {label!r}; expected one of {', '.join(choices)}")
    return label
