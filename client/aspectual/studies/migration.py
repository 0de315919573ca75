"""The database schema, the migration of older versions, and the backups that it leaves."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from importlib.resources import files
from pathlib import Path

from aspectual.io.output import replace_atomically
from aspectual.io.paths import redact_url

SCHEMA_VERSION = 3
# A table precedes the tables that it references, so that they can be dropped in this order.
_VERSION_1_TABLES = ("judgments", "seats", "exercises", "raters", "items", "study")
_OLD_TABLES = {1: _VERSION_1_TABLES, 2: ("showings", "replaced", *_VERSION_1_TABLES)}


def get_schema_version(connection: sqlite3.Connection) -> int:
    """Return the version of the database's schema."""
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def create_schema(connection: sqlite3.Connection) -> None:
    """Create the empty tables of the current version."""
    _execute_script(connection, "schema.sql")
    connection.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")


def migrate_database(connection: sqlite3.Connection, path: Path | None) -> None:
    """Migrate a database of an older version, in one transaction.

    `path` is its file, which is first copied to a backup, or None for a database in memory.
    """
    if get_schema_version(connection) not in _OLD_TABLES:
        return
    connection.create_function("redact_url", 1, _redact_value, deterministic=True)
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        version = get_schema_version(connection)
        if version == SCHEMA_VERSION:  # another process migrated it while this one waited
            return
        if path:
            _write_backup(path, version)
        for table in _OLD_TABLES[version]:
            connection.execute(f"CREATE TABLE old_{table} AS SELECT * FROM {table} ORDER BY rowid")
            connection.execute(f"DROP TABLE {table}")
        create_schema(connection)
        for old_version in range(version, SCHEMA_VERSION):
            _execute_script(connection, f"from_version_{old_version}.sql")
        for table in _OLD_TABLES[SCHEMA_VERSION - 1]:
            connection.execute(f"DROP TABLE old_{table}")
    vacuum_database(connection)


def erase_from_backups(path: Path, id_hashes: Mapping[int, str | None]) -> None:
    """Erase withdrawn raters from the migration backups of the database at `path`.

    `id_hashes` maps each withdrawn rater's id to the value that replaces their name.
    """
    for version in _OLD_TABLES:
        if (backup_path := _get_backup_path(path, version)).is_file():
            with closing(sqlite3.connect(backup_path, isolation_level=None)) as backup:
                backup.execute("BEGIN IMMEDIATE")
                with backup:
                    _erase_from_old_tables(backup, version, id_hashes)
                vacuum_database(backup)


def vacuum_database(connection: sqlite3.Connection) -> None:
    """Rewrite the database, since SQLite leaves deleted rows in its free pages and its log."""
    connection.execute("VACUUM")
    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _get_backup_path(path: Path, version: int) -> Path:
    return path.with_name(f"{path.stem}.v{version}.backup{path.suffix}")


def _write_backup(path: Path, version: int) -> None:
    with replace_atomically(_get_backup_path(path, version)) as temp_path:
        temp_path.touch(mode=0o600)
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(temp_path)) as copy:
            source.backup(copy)


def _erase_from_old_tables(
    backup: sqlite3.Connection, version: int, id_hashes: Mapping[int, str | None]
) -> None:
    query = "SELECT sql FROM sqlite_master WHERE name = 'judgments_remain'"
    [(trigger_definition,)] = backup.execute(query)
    backup.execute("DROP TRIGGER judgments_remain")  # it rejects deletions
    cleared_columns = ["condition", "prolific_study", "prolific_session"]
    if version > 1:
        cleared_columns += ["lot", "joined_at", "active_at"]
    assignments = ", ".join(f"{column} = NULL" for column in cleared_columns)
    statements = [
        f"UPDATE raters SET stage = 'withdrawn', name = :id_hash, {assignments} WHERE id = :rater",
        "UPDATE seats SET holder = NULL, held_since = NULL WHERE holder = :rater",
        "INSERT INTO seats (condition, item)"
        " SELECT condition, item FROM judgments WHERE rater = :rater AND round = 1",
        *(
            f"DELETE FROM {table} WHERE rater = :rater"
            for table in ("judgments", "exercises", "showings", "replaced")
            if table in _OLD_TABLES[version]
        ),
    ]
    parameters = [{"rater": rater, "id_hash": id_hash} for rater, id_hash in id_hashes.items()]
    for statement in statements:
        backup.executemany(statement, parameters)
    backup.execute(trigger_definition)


def _redact_value(value: str | int | None) -> str | int | None:
    return redact_url(value) if isinstance(value, str) else value


def _execute_script(connection: sqlite3.Connection, file_name: str) -> None:
    """Execute a file's statements one at a time: `executescript` would end the transaction."""
    statement = ""
    script = files(__package__).joinpath("sql", file_name).read_text(encoding="utf-8")
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            connection.execute(statement)
            statement = ""
