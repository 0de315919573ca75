"""The DuckDB table `stored` and its view `candidates`, and the conversion of their rows.

DuckDB parses the files that the commands write several times faster than Python does. Any file that
it rejects goes through `read_candidates`, which defines the format and words the errors.
"""

import glob
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

import duckdb
import msgspec
import pyarrow as pa
from more_itertools import chunked

from aspectual.candidates.corrections import UNKNOWN_LABEL
from aspectual.candidates.decoding import upgrade_candidate
from aspectual.candidates.files import read_candidates
from aspectual.errors import InputError
from aspectual.schema.arrow import CANDIDATE_SCHEMA
from aspectual.schema.candidate import FORMAT_VERSION, Candidate, Task, Use, Word
from aspectual.schema.labels import ObjectClass

_BATCH_SIZE = 20_000
_MAX_DETAIL_EVENTS = 4
_SCALAR_TYPES = {"bool": "BOOLEAN", "int64": "BIGINT", "double": "DOUBLE", "string": "VARCHAR"}
_PARQUET_SOURCE = """map_concat(
    MAP {'path': source.path, 'line': source.line::VARCHAR},
    coalesce(source.kept, '{}')::JSON::MAP(VARCHAR, VARCHAR)
)"""
# An enum takes one byte a row, where text takes sixteen. A cast to one fails on any other value.
_TASK_TYPE, _USE_TYPE, _CLASS_TYPE = (
    f"ENUM{(*map(str, enum), UNKNOWN_LABEL)}" for enum in (Task, Use, ObjectClass)
)
# A record of format 2 needs `upgrade_candidate` only if it may hold a correction or a URL.
_IS_CURRENT_CANDIDATE = f"""
    CASE version WHEN {FORMAT_VERSION} THEN true
        WHEN 2 THEN contains(source['path'], '://') IS NOT TRUE
            AND coalesce(model_use, model_class) IS NULL AND ambiguity IS DISTINCT FROM 0
            AND (naturalness IS NOT NULL OR coalesce("use", object_class) IS NULL)
    END
    AND task IS NOT NULL AND id IS NOT NULL AND sentence IS NOT NULL AND flags IS NOT NULL
    AND source IS NOT NULL AND anchor.lemma IS NOT NULL AND anchor.start <= anchor."end"
"""

# Each of these maps a column of `stored` to an expression over a candidate's fields.
_LABEL_COLUMNS = {
    "use": f'"use"::{_USE_TYPE}',
    "model_use": f"model_use::{_USE_TYPE}",
    "object_class": "object_class",
    "model_class": f"TRY_CAST(model_class AS {_CLASS_TYPE})",
    "event": "events[1].verb",
    "coercion": "coercion",
    "naturalness": "naturalness",
    "ambiguity": "ambiguity",
    "checked_use": f"checked_use::{_USE_TYPE}",
    "checked_class": f"TRY_CAST(checked_class AS {_CLASS_TYPE})",
    "is_use_corrected": "list_contains(corrected_fields, 'use') IS TRUE",
    "is_class_corrected": "list_contains(corrected_fields, 'object_class') IS TRUE",
    "is_event_corrected": "list_contains(corrected_fields, 'events') IS TRUE",
}
_QUERY_COLUMNS = _LABEL_COLUMNS | {
    "id": f"if({_IS_CURRENT_CANDIDATE}, id, error(concat('invalid record ', id)))",
    "task": f"task::{_TASK_TYPE}",
    "sentence": "sentence",
    **{word: f"lower({word}.lemma)" for word in ("anchor", "verb", "object", "subject")},
    "anchor_start": "anchor.start::INTEGER",
    "anchor_end": 'anchor."end"::INTEGER',
    "flags": "CASE WHEN flags = [] THEN [''] ELSE flags END",
    "source": "source",
    "document": "document",
    "context_shift": "context_shift",
    "file_coercion": "coercion",  # which corrections leave unchanged
    "is_generated": "generated IS TRUE",
    "generated_from": "generated_from",
    "is_disputed": "false",
}
_DETAIL_COLUMNS = {
    **{
        f"{span}_{edge}": f'{span}."{edge}"::INTEGER'
        for span in ("verb", "object", "object_phrase")
        for edge in ("start", "end")
    },
    "premise": "premise",
    "context": "context",
    "events": f"events[:{_MAX_DETAIL_EVENTS}]",
}

# A missing word or label is the empty string.
_CREATE_VIEW = """
CREATE VIEW candidates AS SELECT
    rowid AS row_index,
    * REPLACE (
        task::VARCHAR AS task,
        coalesce(object, '') AS object,
        coalesce(subject, '') AS subject,
        coalesce(verb, '') AS verb,
        coalesce(event, '') AS event,
        coalesce("use"::VARCHAR, '') AS "use",
        coalesce(if(is_use_corrected, model_use, "use")::VARCHAR, '') AS model_use,
        coalesce(if(is_class_corrected, model_class::VARCHAR, object_class), '') AS model_class
    ),
    coalesce(object_class, '') AS class,
    if(is_use_corrected OR is_class_corrected OR is_event_corrected, 'yes', 'no') AS corrected,
    if(is_disputed, 'yes', 'no') AS disputed
FROM stored
"""
# The inverse of `_LABEL_COLUMNS`: a row's labels, as the fields of a candidate.
_LABEL_FIELDS = """{
    id: id, generated_from: generated_from,
    "use": "use", model_use: model_use, object_class: object_class, model_class: model_class,
    coercion: coercion, naturalness: naturalness, ambiguity: ambiguity,
    events: if(event IS NULL, NULL, [{verb: event, probability: 1}]),
    checked_use: checked_use, checked_class: checked_class,
    corrected_fields: list_where(
        ['use', 'object_class', 'events'],
        [is_use_corrected, is_class_corrected, is_event_corrected]
    )
}"""
_UNLABELLED_RECORD: dict[str, object] = {
    **dict.fromkeys(("premise", "hypothesis", "verb", "object")),
    "version": FORMAT_VERSION,
    "id": "",
    "task": Task.EXPLICIT,
    "sentence": "",
    "anchor": Word("", "", 0, 0),
    "flags": [],
    "source": {},
}


class LabelledRow(NamedTuple):
    """The part of a row that a correction can change."""

    row_index: int
    file_index: int
    labels: Candidate
    """A candidate with only the row's ids and labels, and its first event."""
    is_disputed: bool = False


class Contents(Enum):
    """What the table holds beside the columns that filters and counts use."""

    FIELDS = auto()
    """Nothing more."""
    DETAILS = auto()
    """What the concordance shows: offsets, the premise, the context and the first events."""
    RECORDS = auto()
    """Each whole candidate as JSON, with its user-defined columns."""


class TableLoader:
    """Creates the table and the view, and appends candidates in their order."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, contents: Contents) -> None:
        self._connection, self._contents = connection, contents
        columns = _QUERY_COLUMNS | (_DETAIL_COLUMNS if contents is Contents.DETAILS else {})
        if contents is Contents.RECORDS:
            columns["record"] = "record"
        self._select_list = f"$file_index::SMALLINT AS file_index, {_format_aliases(columns)}"
        self._field_types = _derive_field_types(has_details=contents is Contents.DETAILS)
        structure = msgspec.json.encode(self._field_types).decode()
        # One JSON Lines parameter, since a list binds slowly and an Arrow table imports pandas.
        self._records_reader = f"""
            SELECT *, unnest(from_json(record, '{structure}'))
            FROM unnest(string_split($records, chr(10))) WITH ORDINALITY AS records(record, ordinal)
        """
        connection.execute(
            f"CREATE TABLE stored AS SELECT {self._select_list}"
            f" FROM ({self._records_reader} LIMIT 0)",
            {"file_index": 0, "records": "{}"},
        )
        connection.execute(_CREATE_VIEW)

    def insert_file(self, path: Path, file_index: int) -> None:
        """Append a candidate file. Raise `InputError` if it is invalid."""
        # DuckDB would drop user-defined columns, and a pipe cannot be read again after a failure.
        if self._contents is not Contents.RECORDS and path.is_file():
            try:
                literal_path = glob.escape(str(path.absolute()))
                self._insert(self._build_reader(path, literal_path), file_index, path=literal_path)
                return
            except duckdb.OutOfMemoryException:
                raise
            except (OSError, duckdb.Error):
                pass
        self.insert_candidates(read_candidates(path), file_index)

    def insert_candidates(self, candidates: Iterable[Candidate], file_index: int) -> None:
        """Append `candidates`. Raise `InputError` if one is invalid."""
        for batch in chunked(map(upgrade_candidate, candidates), _BATCH_SIZE):
            try:
                self._insert(self._records_reader, file_index, records=_encode_records(batch))
            except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
                cause = str(error).splitlines()[0]
                raise InputError(f"cannot load a candidate ({cause}); fix or remove it") from error

    def fetch_labels(self, premise_ids: set[str], file_indices: list[int]) -> list[LabelledRow]:
        """Return the rows of some files whose `premise_id` is one of `premise_ids`."""
        rows = self._connection.execute(
            f"""
            SELECT rowid, file_index, {_LABEL_FIELDS} FROM stored
            WHERE coalesce(generated_from, id) IN (SELECT unnest(?::JSON::VARCHAR[]))
                AND list_contains(?, file_index)
            """,
            [msgspec.json.encode(premise_ids).decode(), file_indices],
        ).fetchall()
        return [
            LabelledRow(
                row_index, file_index, msgspec.convert(_UNLABELLED_RECORD | fields, Candidate)
            )
            for row_index, file_index, fields in rows
        ]

    def update_labels(self, rows: list[LabelledRow]) -> None:
        """Overwrite the labels of `rows`."""
        row_indices, _, candidates, disputed_flags = zip(*rows, strict=True)
        columns = _LABEL_COLUMNS | {"is_disputed": "($disputed_flags::JSON::BOOLEAN[])[ordinal]"}
        assignments = ", ".join(f'"{name}" = labels."{name}"' for name in columns)
        self._connection.execute(
            f"""
            UPDATE stored SET {assignments} FROM (
                SELECT ($row_indices::JSON::BIGINT[])[ordinal] AS row_index,
                    {_format_aliases(columns)}
                FROM ({self._records_reader})
            ) AS labels WHERE stored.rowid = labels.row_index
            """,
            {
                "records": _encode_records(candidates),
                "row_indices": msgspec.json.encode(row_indices).decode(),
                "disputed_flags": msgspec.json.encode(disputed_flags).decode(),
            },
        )

    def _insert(self, reader: str, file_index: int, **parameters: str) -> None:
        self._connection.execute(
            f"INSERT INTO stored SELECT {self._select_list} FROM ({reader})",
            {"file_index": file_index, **parameters},
        )

    def _build_reader(self, path: Path, literal_path: str) -> str:
        with path.open("rb") as file:
            is_parquet = file.read(4) == b"PAR1"
        if not is_parquet:
            options = "format = 'newline_delimited', hive_partitioning = false"
            return f"FROM read_json($path, {options}, columns = {self._field_types})"
        reader = "FROM read_parquet($path, hive_partitioning = false)"
        present = self._connection.execute(f"DESCRIBE {reader}", {"path": literal_path}).fetchall()
        columns = {name: f"NULL::{sql_type}" for name, sql_type in self._field_types.items()}
        columns |= {name: f'"{name}"' for name, *_ in present if name in columns}
        return f"SELECT {_format_aliases(columns | {'source': _PARQUET_SOURCE})} {reader}"


def _derive_field_types(*, has_details: bool) -> dict[str, str]:
    """Return the SQL types of a candidate's fields, without those that no column needs."""
    unused_names = {"hypothesis", "text", "pair_kind"}
    if not has_details:
        unused_names |= {"premise", "context", "object_phrase", "probability"}

    def derive_types(fields: Iterable[pa.Field]) -> dict[str, str]:
        return {
            field.name: derive_type(field.type)
            for field in fields
            if field.name not in unused_names
        }

    def derive_type(arrow_type: pa.DataType) -> str:
        if pa.types.is_list(arrow_type):
            return f"{derive_type(arrow_type.value_type)}[]"
        if pa.types.is_struct(arrow_type):
            members = (f'"{name}" {member}' for name, member in derive_types(arrow_type).items())
            return f"STRUCT({', '.join(members)})"
        return _SCALAR_TYPES[str(arrow_type)]

    return derive_types(CANDIDATE_SCHEMA) | {"source": "MAP(VARCHAR, VARCHAR)"}


def _encode_records(candidates: Sequence[Candidate]) -> str:
    return msgspec.json.Encoder(enc_hook=str).encode_lines(candidates).decode().rstrip("\n")


def _format_aliases(columns: Mapping[str, str]) -> str:
    return ", ".join(f'{expression} AS "{name}"' for name, expression in columns.items())
