"""A study's directory and its SQLite database: creating, opening and transactions."""

import os
import secrets
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from aspectual.candidates.decoding import upgrade_candidate
from aspectual.errors import InputError, OutputError
from aspectual.io.paths import StrPath
from aspectual.studies import migration
from aspectual.studies.batches import assign_slots_to_batches
from aspectual.studies.design import Design, Item
from aspectual.studies.materials import Materials, build_default_materials, read_materials

DATABASE_FILE, MATERIALS_FILE = "study.db", "instructions.toml"


class Study:
    """An open study. One thread uses it at a time; other processes may have it open too."""

    def __init__(self, directory: Path, connection: sqlite3.Connection) -> None:
        self.directory, self.connection = directory, connection
        [row] = connection.execute("SELECT * FROM study")
        design, filter_counts, self.invitation_secret, self.researcher_secret = row
        self.design = msgspec.json.decode(design, type=Design)
        self.filter_counts = msgspec.json.decode(filter_counts, type=dict[str, int])

    @cached_property
    def items(self) -> dict[str, Item]:
        """The items by id, in serving order."""
        rows = self.connection.execute("SELECT item FROM items ORDER BY rowid")
        items = (msgspec.json.decode(text, type=Item) for (text,) in rows)
        return {
            item.candidate.id: replace(item, candidate=upgrade_candidate(item.candidate))
            for item in items
        }

    @cached_property
    def stimulus_set_count(self) -> int:
        """The maximum number of items that one rater can see: one version of each sentence."""
        return int(self.fetch_value("SELECT count(DISTINCT stimulus_set) FROM items"))

    def read_materials(self) -> Materials:
        """Read and validate instructions.toml."""
        return read_materials(self.directory / MATERIALS_FILE, self.design.task)

    def fetch_value(self, query: str, *parameters: object) -> Any:
        """Return the first cell of the result of `query`, or None if it has no rows."""
        rows = self.connection.execute(query, parameters).fetchall()
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Apply the block's changes atomically. They are durable once the outermost block ends."""
        if not self.connection.in_transaction:
            self.connection.execute("BEGIN IMMEDIATE")
            with self.connection:
                yield
            return
        self.connection.execute("SAVEPOINT nested")
        try:
            yield
        except BaseException:
            self.connection.execute("ROLLBACK TO nested")
            raise
        finally:
            self.connection.execute("RELEASE nested")


@contextmanager
def open_study(directory: StrPath, *, writable: bool = False) -> Iterator[Study]:
    """Open the study in `directory`.

    Unless `writable`, the study is a read-only snapshot in memory and no file changes. If
    `writable`, a database of an older version is backed up and migrated on disk.

    Raises:
        InputError: `directory` is not a study, or its database is corrupt or too new.
        OutputError: A database error occurred in the block.
    """
    directory = Path(directory)
    path = directory / DATABASE_FILE
    if not path.is_file():
        raise InputError(f"{directory} is not a study; create one with `aspectual study create`")
    study = None
    try:
        with closing(connect_database(path) if writable else _load_snapshot(path)) as connection:
            if (version := migration.get_schema_version(connection)) > migration.SCHEMA_VERSION:
                raise InputError(f"{directory} has schema version {version}; upgrade aspectual")
            migration.migrate_database(connection, path if writable else None)
            connection.execute(f"PRAGMA query_only = {not writable}")
            study = Study(directory, connection)
            yield study
    except sqlite3.DatabaseError as error:
        if study is None:
            raise InputError(
                f"cannot open {path} ({error}); check its permissions, or restore it from a backup"
            ) from error
        raise OutputError(f"cannot use {path} ({error}); check the disk and try again") from error


@contextmanager
def open_empty_copy(study: Study) -> Iterator[Study]:
    """Open an in-memory study with the same design and items, no raters, and new secrets."""
    with closing(connect_database(None)) as connection:
        _initialize(connection, study.design, list(study.items.values()), study.filter_counts)
        yield Study(study.directory, connection)


def check_directory_is_empty(directory: Path) -> None:
    """Raise `OutputError` unless `directory` is absent or empty."""
    if directory.exists() and not (directory.is_dir() and not any(directory.iterdir())):
        raise OutputError(f"{directory} exists already; name a new or empty directory")


def write_study(
    directory: Path, design: Design, items: list[Item], filter_counts: dict[str, int]
) -> None:
    """Write a new study into `directory`. Its files appear only once all are complete."""
    try:
        check_directory_is_empty(directory)
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory, prefix=".aspectual-") as temp_directory:
            paths = [Path(temp_directory, name) for name in (MATERIALS_FILE, DATABASE_FILE)]
            for path in paths:  # they hold secrets, raters' ids and the test's answers
                path.touch(mode=0o600)
            materials_path, database_path = paths
            materials_path.write_text(build_default_materials(design), encoding="utf-8")
            with closing(connect_database(database_path)) as connection:
                connection.execute("PRAGMA journal_mode = WAL")
                _initialize(connection, design, items, filter_counts)
            for path in paths:
                shutil.move(path, directory)
    except (OSError, sqlite3.OperationalError) as error:
        raise OutputError(f"cannot write {directory} ({error}); choose another path") from error


def connect_database(path: Path | None) -> sqlite3.Connection:
    """Open `path` in autocommit mode, or a new in-memory database if it is None."""
    connection = sqlite3.connect(
        path or ":memory:", timeout=30, isolation_level=None, check_same_thread=False
    )
    connection.execute("PRAGMA synchronous = FULL")  # acknowledged answers survive a power failure
    connection.execute("PRAGMA foreign_keys = ON")
    return connection


def generate_secret() -> str:
    """Return 128 random bits in hexadecimal."""
    return secrets.token_hex(16)


def encode_json(value: object) -> str:
    """Return `value` as the text of a JSON column."""
    return msgspec.json.encode(value).decode()


def _load_snapshot(path: Path) -> sqlite3.Connection:
    """Copy a database into memory, leaving its directory unchanged."""
    if path.with_name(f"{path.name}-wal").exists():
        parameters = "mode=ro"  # a writable connection would checkpoint the log when it closes
    elif os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
        parameters = "mode=rw"  # a read-only connection would leave an empty log behind
    else:
        parameters = "immutable=1"  # the only way to read without creating a log
    snapshot = connect_database(None)
    uri = f"{path.resolve().as_uri()}?{parameters}"
    with closing(sqlite3.connect(uri, uri=True, timeout=30)) as source:
        source.backup(snapshot)
    return snapshot


def _initialize(
    connection: sqlite3.Connection, design: Design, items: list[Item], filter_counts: dict[str, int]
) -> None:
    """Create the schema, and store the design, the items and a slot for each first answer."""
    batches_by_item = assign_slots_to_batches(items, design)
    connection.execute("BEGIN")
    with connection:
        migration.create_schema(connection)
        connection.execute(
            "INSERT INTO study VALUES (?, ?, ?, ?)",
            (encode_json(design), encode_json(filter_counts), generate_secret(), generate_secret()),
        )
        connection.executemany(
            "INSERT INTO items VALUES (?, ?, ?)",
            ((item.candidate.id, item.stimulus_set, encode_json(item)) for item in items),
        )
        connection.executemany(
            "INSERT INTO slots (condition, item, batch) VALUES (?, ?, ?)",
            (
                (condition, item_id, batch)
                for condition in design.conditions
                for item_id, batches in batches_by_item.items()
                for batch in batches
            ),
        )
