"""Decoding candidates, as this package, pandas, R or a spreadsheet saved them.

Records of earlier formats are upgraded here, and nowhere else.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from more_itertools import ilen

from aspectual.candidates.flat import is_flat_row, nest_row
from aspectual.errors import InputError
from aspectual.io.paths import StrPath, redact_url
from aspectual.io.records import read_lines
from aspectual.io.streams import open_stream
from aspectual.io.tables import read_records
from aspectual.schema.candidate import FORMAT_VERSION, Candidate

_FIELD_NAMES = frozenset(Candidate.__struct_fields__)
_NULLABLE_REQUIRED_FIELDS = ("premise", "hypothesis", "verb", "object")
# The names under which pandas saves a frame's index.
_INDEX_COLUMN = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
_DECODER = msgspec.json.Decoder(Candidate)
_ENCODER = msgspec.json.Encoder()


class _VersionHeader(msgspec.Struct):
    version: int


def decode_file(path: StrPath, sheet: str | None = None) -> Iterator[Candidate]:
    """Yield the candidates of a file in any supported format."""
    if _is_json_lines(path):
        for line_number, line in read_lines(path):
            yield _decode_line(line, path, line_number)
    else:
        for row_number, record in read_records(path, sheet=sheet):
            yield convert_record(record, f"{path}:{row_number}")


def count_candidates(path: StrPath, sheet: str | None = None) -> int:
    """Return the number of records in a candidate file, without converting them."""
    return ilen(read_lines(path) if _is_json_lines(path) else read_records(path, sheet=sheet))


def convert_record(record: Any, location: str) -> Candidate:
    """Convert a nested or flat record. Fields that `Candidate` lacks go into `extra`.

    Raises `InputError`, which names `location`, if the record is not a candidate.
    """
    try:
        if isinstance(record, Mapping) and is_flat_row(record):
            record = nest_row(record)
        # The version is decoded first, because a later format may change any other field.
        version = msgspec.convert(record, _VersionHeader, strict=False).version
        if version > FORMAT_VERSION:
            raise InputError(
                f"{location} has format version {version}; upgrade aspectual to read it"
            )
        # Not strict, because pandas converts an integer column with nulls to floats.
        candidate = msgspec.convert(_normalize_fields(record), Candidate, strict=False)
    except msgspec.DecodeError as error:
        raise InputError(
            f"{location} is not a candidate ({error}); use the output of `aspectual extract` or"
            " `aspectual.to_frame`, with all its columns"
        ) from error
    return upgrade_candidate(candidate)


def upgrade_candidate(candidate: Candidate) -> Candidate:
    """Return `candidate` in the current format.

    Formats 1 and 2 stored URLs with their secrets. They had no `corrected_fields`, which is
    derived from the values that a correction wrote.
    """
    if candidate.version == FORMAT_VERSION:
        return candidate
    # If no classifier ran, any label is manual.
    is_unclassified = candidate.version == 1 or candidate.naturalness is None
    events = candidate.events
    is_corrected = {
        "use": candidate.use and (candidate.model_use or is_unclassified),
        "object_class": candidate.object_class and (candidate.model_class or is_unclassified),
        "events": events and events[0].probability == 1 and candidate.ambiguity == 0,
    }
    source = candidate.source
    if isinstance(path := source.get("path"), str):
        source = {**source, "path": redact_url(path)}
    return msgspec.structs.replace(
        candidate,
        version=FORMAT_VERSION,
        source=source,
        corrected_fields=tuple(name for name in is_corrected if is_corrected[name]),
    )


def _is_json_lines(path: StrPath) -> bool:
    if not os.path.isfile(path):
        return True  # sampling a pipe would consume its start
    with open_stream(path) as stream:
        first_line = stream.sample.strip().partition("\n")[0].strip()
    is_frame_by_columns = first_line.startswith('{"version":{')  # pandas' default JSON
    is_record = first_line.startswith("{") and first_line != "{" and not is_frame_by_columns
    return is_record or not first_line


def _decode_line(line: str, path: StrPath, line_number: int) -> Candidate:
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        candidate = _DECODER.decode(line)
        # A line that encodes back to itself has no user-defined column, and needs no conversion.
        if candidate.version <= FORMAT_VERSION and _ENCODER.encode(candidate) == line.encode():
            return upgrade_candidate(candidate)
    location = f"{path}:{line_number}"
    try:
        return convert_record(msgspec.json.decode(line), location)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(
            f"{location} is not a candidate, nor valid JSON ({error}); fix or delete the line"
        ) from error


def _normalize_fields(record: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the nulls that a table has for absent fields, and collect user-defined columns."""
    fields: dict[str, Any] = dict.fromkeys(_NULLABLE_REQUIRED_FIELDS)
    extra: dict[str, Any] = {}
    for name, value in record.items():
        if name == "extra" and isinstance(value, dict):
            extra |= value
        elif name in _FIELD_NAMES and name != "extra":
            if value is not None:
                fields[name] = value
        elif not _INDEX_COLUMN.fullmatch(name):
            extra[name] = value
    if fields.get("generated") in (0, 1, "0.0", "1.0"):
        fields["generated"] = bool(float(fields["generated"]))
    if isinstance(fields.get("source"), dict):
        fields["source"] = _normalize_source(fields["source"])
    if extra:
        fields["extra"] = msgspec.to_builtins(extra, enc_hook=str)
    return fields


def _normalize_source(stored: dict[str, Any]) -> dict[str, Any]:
    """Unpack the metadata fields, which Parquet stores as JSON, and restore integer positions."""
    source = dict(stored)
    packed = source.get("kept", False)
    if packed is None or (isinstance(packed, str) and packed.startswith("{")):
        del source["kept"]
        source = {name: value for name, value in source.items() if value is not None}
        source |= msgspec.json.decode(packed or "{}", type=dict)
    for name in ("line", "index"):
        if isinstance(position := source.get(name), float | str):
            with suppress(msgspec.ValidationError):  # a corpus's own `index` may have any type
                source[name] = msgspec.convert(position, int, strict=False)
    normalized: dict[str, Any] = msgspec.to_builtins(source, enc_hook=str)
    return normalized
