"""A table of metadata about the corpus files, joined to the candidates by path."""

import re
from collections.abc import Iterator
from pathlib import Path

from aspectual.candidates.database import CandidateDatabase
from aspectual.candidates.filters import normalize_field_name
from aspectual.errors import InputError
from aspectual.formatting import format_count, format_names
from aspectual.io.tables import ROW_NUMBER, UNNAMED_PREFIX, read_table

_PATH_COLUMNS = ("path", "file", "filename", "file name")
_EXTENSION_PATTERN = re.compile(r"\.\w+\Z")


def join_metadata(database: CandidateDatabase, path: Path, sheet: str | None = None) -> list[str]:
    """Add the columns of the table at `path` to `database` as fields, and return any notes.

    A row describes the corpus file whose path ends with its `path`, with or without the extension.
    Column names are lower-cased. Raises `InputError` if the match is ambiguous or empty, or if a
    column repeats a field of the candidates.
    """
    columns = _read_columns(path, sheet)
    row_numbers = columns.pop(ROW_NUMBER)
    path_column = next((name for name in _PATH_COLUMNS if name in columns), None)
    if path_column is None:
        raise InputError(f"{path} has no column named path; add one with each corpus file's name")
    row_indices: dict[str, int] = {}
    for index, cell in enumerate(columns.pop(path_column)):
        name = _normalize_path(cell)
        if name and row_indices.setdefault(name, index) != index:
            raise InputError(f"{path}:{row_numbers[index]}: {cell!r} is listed twice; keep one row")
    fields = [normalize_field_name(f"source.{name}") for name in columns]
    if repeated := set(fields) & set(database.source_fields):
        raise InputError(
            f"the candidates already have the field {min(repeated)!r}; rename that column of {path}"
        )

    corpus_paths = _list_corpus_paths(database)
    matches = _match_paths(corpus_paths, row_indices, path)
    values_by_path = {
        corpus_path: [cells[index] for cells in columns.values()]
        for corpus_path, index in matches.items()
    }
    database.join_metadata(fields, values_by_path)
    if unmatched := [Path(name).name for name in corpus_paths if name not in matches]:
        count = format_count(len(unmatched), "corpus file")
        return [
            f"{path} has no row for {count}, whose fields are empty: {format_names(unmatched)}."
        ]
    return []


def _read_columns(path: Path, sheet: str | None) -> dict[str, list[str]]:
    table = read_table(path, sheet=sheet).to_pydict()
    columns: dict[str, list[str]] = {}
    for name, cells in table.items():
        if name.lower() in columns:
            raise InputError(f"{path} has two columns named {name.lower()!r}; rename one")
        if not name.startswith(UNNAMED_PREFIX):
            columns[name.lower()] = [cell or "" for cell in cells]
    return columns


def _list_corpus_paths(database: CandidateDatabase) -> list[str]:
    """Return the corpus's paths, including those that gave words but no candidate."""
    rows = database.fetch_rows("SELECT DISTINCT source['path'] FROM candidates")
    paths = {path for (path,) in rows if path}
    for file in database.files:
        if file.manifest and file.manifest.word_counts:
            paths.update(file.manifest.word_counts.by_field.get("path", ()))
    return sorted(paths)


def _match_paths(
    corpus_paths: list[str], row_indices: dict[str, int], path: Path
) -> dict[str, int]:
    """Return the row index for each corpus path that has one. The most specific row wins."""
    corpus_path_by_name: dict[str, str] = {}
    for corpus_path in corpus_paths:
        name = next((name for name in _iter_names(corpus_path) if name in row_indices), None)
        if name and corpus_path_by_name.setdefault(name, corpus_path) != corpus_path:
            raise InputError(
                f"{path}: {name!r} matches both {corpus_path_by_name[name]} and {corpus_path};"
                " give each its own row, with more of its path"
            )
    if corpus_paths and not corpus_path_by_name:
        raise InputError(
            f"no row of {path} matches a corpus file; expected paths or file names such as"
            f" {corpus_paths[0]!r}"
        )
    return {corpus_path: row_indices[name] for name, corpus_path in corpus_path_by_name.items()}


def _iter_names(corpus_path: str) -> Iterator[str]:
    """Yield each trailing part of a path, longest first, with and without its extension."""
    parts = _normalize_path(corpus_path).split("/")
    for start in range(len(parts)):
        yield (name := "/".join(parts[start:]))
        yield _EXTENSION_PATTERN.sub("", name)


def _normalize_path(path: str) -> str:
    return path.replace("\\", "/").removeprefix("./")
