"""Candidate files as one DuckDB view, with their corrections, for filters, counts and pages."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import duckdb
import msgspec
import numpy as np
from more_itertools import all_equal

from aspectual.candidates.correction_store import CorrectionStore
from aspectual.candidates.corrections import (
    Correction,
    apply_correction,
    open_corrections,
    resolve_correction,
)
from aspectual.candidates.filters import (
    CANDIDATE_FIELDS,
    FilterCondition,
    Sql,
    join_predicates,
    normalize_field_name,
    parse_conditions,
)
from aspectual.candidates.loading import Contents, TableLoader
from aspectual.candidates.manifests import read_manifest
from aspectual.candidates.suggestions import check_values
from aspectual.errors import InputError, OutputError
from aspectual.io.paths import StrPath, check_distinct_files
from aspectual.schema.candidate import Candidate
from aspectual.schema.manifest import Manifest
from aspectual.system import count_usable_cpus

log = logging.getLogger("aspectual")

SAMPLE_ORDER = "('0x' || md5(id)[:15])::BIGINT"
"""A candidate's position in the random sample: the same for every rater, file and release."""

# Past this limit, DuckDB spills to the temporary directory. Each thread has its own buffers.
_MEMORY_LIMIT = "1GB"
_MAX_THREADS = 4
_FETCH_BATCH_SIZE = 10_000


class CandidateFile:
    """One source of a database's rows."""

    def __init__(self, name: str, store: CorrectionStore) -> None:
        self.name = name
        """The path as the user gave it, or "" for candidates in memory."""
        self.store = store
        self.logged_rows: dict[str, int] = {}
        """A row index for each of the file's candidate ids that is in the log of `store`."""
        self.depends_on_store = False
        """Whether `store` has changed any of its rows."""

    @cached_property
    def manifest(self) -> Manifest | None:
        """The manifest beside the file, if it has a current one."""
        return read_manifest(self.name) if self.name else None


class CandidateDatabase:
    """The corrected candidates of some files, as the view `candidates`. It is not thread-safe.

    Args:
        sources: The path of each candidate file, or an iterable of candidates in its stead.
        corrections: As for `open_corrections`, which also gets `create_corrections`.
        contents: What to load. `iter_candidates` needs the default.

    Raises:
        InputError: A file is invalid, is named twice, or was separated from its corrections.
    """

    def __init__(
        self,
        sources: Sequence[StrPath | Iterable[Candidate]],
        corrections: StrPath | None = None,
        *,
        contents: Contents = Contents.RECORDS,
        create_corrections: bool = False,
    ) -> None:
        self.files = _open_files(sources, corrections, create_corrections)
        self.stores = list(dict.fromkeys(file.store for file in self.files))
        self.temp_directory = Path(tempfile.mkdtemp(prefix="aspectual-"))
        self._connection = duckdb.connect(config=_build_config(self.temp_directory))
        self._cached_searches: list[FilterCondition] = []
        self._value_hints: dict[FilterCondition, list[str]] = {}
        self._uncorrected_labels: dict[int, Candidate] = {}
        self._corrections: dict[tuple[CorrectionStore, str], Correction] = {}
        self.joined_fields: list[str] = []
        """The fields that `join_metadata` added."""
        try:
            with _translate_errors():
                self._load(sources, contents)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the memory, and remove the temporary files."""
        self._connection.close()
        shutil.rmtree(self.temp_directory, ignore_errors=True)

    @cached_property
    def source_fields(self) -> list[str]:
        """The fields of `source`, as a filter names them."""
        rows = self.fetch_rows("SELECT DISTINCT unnest(map_keys(source)) FROM stored ORDER BY ALL")
        return [normalize_field_name(f"source.{key}") for (key,) in rows]

    def join_metadata(self, fields: list[str], values_by_path: Mapping[str, list[str]]) -> None:
        """Add `fields`, whose values for a row are in `values_by_path` under its `path`."""
        self.fetch_rows(
            "CREATE TABLE metadata AS"
            " SELECT unnest(map_entries(?::JSON::MAP(VARCHAR, VARCHAR[])), recursive := true)",
            msgspec.json.encode(values_by_path).decode(),
        )
        self.joined_fields = fields

    def get_column(self, field: str) -> Sql:
        """Return the expression for `field`, which for `flag` is a list.

        Raises `InputError` for an unknown field.
        """
        if field == "file":
            return Sql("?[file_index + 1]", ([file.name for file in self.files],))
        if field in CANDIDATE_FIELDS:
            return Sql({"flag": "flags", "search": "sentence"}.get(field, f'"{field}"'))
        if field in self.joined_fields:
            value = f"value[{self.joined_fields.index(field) + 1}]"
            return Sql(f"coalesce((SELECT {value} FROM metadata WHERE key = source['path']), '')")
        if field not in self.source_fields and self.source_fields:
            names = ", ".join([*CANDIDATE_FIELDS, *self.source_fields, *self.joined_fields])
            raise InputError(
                f"there is no field {field!r}; choose from {names}, or keep it with"
                " `aspectual extract --keep`"
            )
        return Sql("coalesce(source[?], '')", (field.removeprefix("source."),))

    def get_text_column(self, field: str) -> Sql:
        """Return the expression for `field` as text, which gives a row for each flag."""
        text, parameters = self.get_column(field)
        if field == "flag":
            return Sql(f"unnest({text})")
        return Sql(f"coalesce(({text})::VARCHAR, '')", parameters)

    def build_filter(
        self, conditions: Sequence[FilterCondition], *, include_generated: bool = False
    ) -> Sql:
        """Return the predicate for `conditions`, which is valid until the next call.

        Raises `InputError` for an unknown field or a misspelt value.
        """
        self.get_value_hints(conditions)
        predicates = [] if include_generated else [Sql("NOT is_generated")]
        searches = []
        for condition in conditions:
            if condition.field in ("search", "sentence"):
                searches.append(condition)
            else:
                predicates.append(condition.build_predicate(self.get_column(condition.field)))
        if searches:
            self._cache_matches(searches)
            predicates.append(Sql("get_bit(getvariable('matches'), row_index::INTEGER) = 1"))
        return join_predicates(predicates)

    def get_value_hints(self, conditions: Sequence[FilterCondition]) -> list[str]:
        """Return the results of `check_values` for `conditions`. Each is also logged, once."""
        for condition in conditions:
            if condition not in self._value_hints:
                self._value_hints[condition] = check_values(self, condition)
                for hint in self._value_hints[condition]:
                    log.warning("%s", hint)
        return [hint for condition in conditions for hint in self._value_hints[condition]]

    def check_same_verbs(self, conditions: Sequence[FilterCondition]) -> None:
        """Raise `InputError` unless all files cover the same anchors, under `conditions`.

        Totals of such files are not comparable, and their union is no sample of any corpus.
        """
        verbs_by_file = {
            file.name: self._filter_verbs(
                manifest.verbs, [*parse_conditions(manifest.where), *conditions]
            )
            for file in self.files
            if (manifest := file.manifest) and manifest.verbs
        }
        if all_equal(verbs_by_file.values()):
            return
        files = (f"{name}: {', '.join(sorted(verbs))}" for name, verbs in verbs_by_file.items())
        hint = "use each file by itself"
        if shared_verbs := set.intersection(*verbs_by_file.values()):
            hint += f', or add `where="anchor={",".join(sorted(shared_verbs))}"`'
        raise InputError(f"the files cover different verbs ({'; '.join(files)}); {hint}")

    def fetch_rows(self, statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
        """Execute `statement`, and return its rows."""
        with _translate_errors():
            return self._connection.execute(statement, parameters).fetchall()

    def fetch_arrays(self, statement: str, *parameters: Any) -> dict[str, np.ndarray]:
        """Execute `statement`, and return its columns by name."""
        with _translate_errors():
            columns: dict[str, Any] = self._connection.execute(statement, parameters).fetchnumpy()
        return columns

    def count_rows(self, predicate: Sql) -> int:
        """Return the number of rows that satisfy `predicate`."""
        statement = f"SELECT count(*) FROM candidates WHERE {predicate.text}"
        return int(self.fetch_rows(statement, *predicate.parameters)[0][0])

    def iter_candidates(self, predicate: Sql, order_by: str = "row_index") -> Iterator[Candidate]:
        """Yield the corrected candidates that satisfy `predicate`, sorted by the SQL `order_by`.

        No other statement may run until the iterator is exhausted.
        """
        decode_candidate = msgspec.json.Decoder(Candidate).decode
        with _translate_errors():
            result = self._connection.execute(
                f"""
                SELECT file_index, record FROM candidates WHERE {predicate.text}
                ORDER BY {order_by}, row_index
                """,
                predicate.parameters,
            )
            while rows := result.fetchmany(_FETCH_BATCH_SIZE):
                for file_index, record in rows:
                    candidate, store = decode_candidate(record), self.files[file_index].store
                    correction = self._corrections.get((store, candidate.premise_id))
                    yield apply_correction(candidate, correction)

    def refresh_corrections(self) -> None:
        """Apply what this process or another has stored since the last call."""
        with _translate_errors():
            for store in self.stores:
                self._apply_corrections(store, store.refresh())

    def _load(self, sources: Sequence[StrPath | Iterable[Candidate]], contents: Contents) -> None:
        self.fetch_rows("SET enable_progress_bar = false")  # it would print into a result table
        self._loader = TableLoader(self._connection, contents)
        for file_index, source in enumerate(sources):
            if isinstance(source, str | os.PathLike):
                self._loader.insert_file(Path(source), file_index)
            else:
                self._loader.insert_candidates(source, file_index)
        for store in self.stores:
            self._apply_corrections(store, set(store.candidate_ids))

    def _apply_corrections(self, store: CorrectionStore, candidate_ids: set[str]) -> None:
        """Pass the labels of each row with one of `candidate_ids` through `apply_correction`."""
        if not candidate_ids:
            return
        for candidate_id in candidate_ids:
            labels = store.get_active_labels(candidate_id)
            self._corrections[store, candidate_id] = resolve_correction(labels)
        file_indices = [index for index, file in enumerate(self.files) if file.store is store]
        updates = []
        for row in self._loader.fetch_labels(candidate_ids, file_indices):
            original = self._uncorrected_labels.setdefault(row.row_index, row.labels)
            correction = self._corrections[store, original.premise_id]
            corrected = apply_correction(original, correction)
            updates.append(row._replace(labels=corrected, is_disputed=correction.is_disputed))
            file = self.files[row.file_index]
            file.depends_on_store |= corrected != original or correction.is_disputed
            if not original.generated_from:
                file.logged_rows.setdefault(original.id, row.row_index)
        if updates:
            self._loader.update_labels(updates)

    def _filter_verbs(self, verbs: list[str], conditions: list[FilterCondition]) -> set[str]:
        predicate = join_predicates(
            condition.build_predicate(Sql("anchor"))
            for condition in conditions
            if condition.field == "anchor"
        )
        statement = f"FROM unnest(?::VARCHAR[]) AS verbs(anchor) WHERE {predicate.text}"
        return {verb for (verb,) in self.fetch_rows(statement, verbs, *predicate.parameters)}

    def _cache_matches(self, searches: list[FilterCondition]) -> None:
        """Store a bit for each row that `searches` match, since a page and its facets all ask."""
        if searches == self._cached_searches:
            return
        self._cached_searches = []
        predicate = join_predicates(search.build_predicate(Sql("sentence")) for search in searches)
        ((last_row_index,),) = self.fetch_rows("SELECT coalesce(max(rowid), 0) FROM stored")
        self.fetch_rows(
            f"""
            CREATE OR REPLACE TABLE matches AS
            SELECT bitstring_agg(rowid, 0, {last_row_index:d}) FROM stored WHERE {predicate.text}
            """,
            *predicate.parameters,
        )
        # A variable is a constant. A subquery's value would be copied for each row.
        self.fetch_rows("SET VARIABLE matches = (FROM matches)")
        self._cached_searches = searches


def _open_files(
    sources: Sequence[StrPath | Iterable[Candidate]], corrections: StrPath | None, create: bool
) -> list[CandidateFile]:
    """Open the corrections of each source. Files with the same database share one store."""
    names = [
        os.fspath(source) if isinstance(source, str | os.PathLike) else "" for source in sources
    ]
    if not names:
        raise InputError("expected at least one candidate file")
    check_distinct_files([name for name in names if name])
    stores: dict[Path | None, CorrectionStore] = {}
    files = []
    for name in names:
        store = open_corrections(name or None, corrections, create=create)
        files.append(CandidateFile(name, stores.setdefault(store.path, store)))
    return files


def _build_config(temp_directory: Path) -> dict[str, Any]:
    return {
        "memory_limit": _MEMORY_LIMIT,
        "temp_directory": str(temp_directory / "spill"),
        "threads": min(count_usable_cpus(), _MAX_THREADS),
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
    }


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.InvalidInputException as error:  # only a pattern can be invalid
        cause = str(error).removeprefix("Invalid Input Error: ").splitlines()[0]
        raise InputError(f"a pattern of the filter is invalid ({cause}); fix it") from error
    except (duckdb.OutOfMemoryException, duckdb.IOException) as error:
        raise OutputError(
            f"cannot hold the candidates ({str(error).splitlines()[0]}); free some memory, or space"
            " in the temporary directory, and run again"
        ) from error
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # how DuckDB reports Ctrl-C
            raise KeyboardInterrupt from None
        raise
