"""JSON Lines, JSON arrays of any size, and tables that are stored as one JSON object."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from typing import Any, NamedTuple, TypedDict

import msgspec
from more_itertools import spy

from aspectual.io.blocks import Block, InvalidRecord, iter_blocks
from aspectual.io.decoding import decode_text
from aspectual.io.json_splitting import MAX_ELEMENT_COUNT, find_exceeded_limit, split_json
from aspectual.io.records import UNNAMED_PREFIX, Record, Table, batch_records
from aspectual.io.streams import ParseError, Stream

type _Records = list[Record | InvalidRecord]

VALUE_FIELD = "value"
"""The one field of a record that is not an object, such as a string in an array."""

_NAME_SAMPLE_SIZE = 100
_LINE_EXTENSIONS = ("jsonl", "ndjson")
# A first line that leaves an object open, and an array that is not one of several lines.
_OPEN_OBJECT = re.compile(r"\s*\{(?:[^\n]*[,\[{])?[^\S\n]*\n(?!\{\s*\")")
_ARRAY = re.compile(r"\s*\[(?![^\n]*\][^\S\n]*\n\s*\[)")

_Scalar = str | int | float | bool | None
# A value of this type is shallow, so a line that decodes to it needs no check of its depth.
_ShallowValue = _Scalar | list[_Scalar] | dict[str, _Scalar]


def read_json(stream: Stream) -> Table:
    """Read JSON Lines, an array, objects that follow one another, or one object of records."""
    is_array = bool(_ARRAY.match(stream.sample))
    if is_array or _OPEN_OBJECT.match(stream.sample) or _is_single_line(stream):
        records = _iter_values(stream, is_array=is_array)
        head, batches = spy(batch_records(records if is_array else _unpack_sole_object(records)))
        return Table("json", _collect_names(head[0].load() if head else []), batches)
    leading_batches, names = [], []
    line_batches = map(_LineBatch, iter_blocks(stream))
    for batch in line_batches:
        leading_batches.append(batch)
        if isinstance(batch.block, Block) and batch.block.data.strip():
            lines = batch.block.data.lstrip().split(b"\n", _NAME_SAMPLE_SIZE)[:_NAME_SAMPLE_SIZE]
            names = _collect_names(_LineBatch(Block(b"\n".join(lines), 1)).load())
            break
    return Table("jsonl", names, chain(leading_batches, line_batches))


class _LineBatch(NamedTuple):
    """A `RecordBatch` of JSON Lines."""

    block: Block | InvalidRecord

    def load(self, fields: tuple[str, ...] = ()) -> _Records:
        if isinstance(self.block, InvalidRecord):
            return [self.block]
        data, first_line = self.block
        decode = _get_shallow_decoder(fields)
        if len(data) <= MAX_ELEMENT_COUNT:
            with suppress(ValueError, RecursionError):
                return list(enumerate(map(decode, data.rstrip().split(b"\n")), first_line))
        records: _Records = []
        for number, line in enumerate(_normalize_encoding(data).split(b"\n"), first_line):
            if len(line) <= MAX_ELEMENT_COUNT:
                with suppress(ValueError, RecursionError):
                    records.append((number, decode(line)))
                    continue
            # Concatenated files repeat the byte-order mark.
            if line := line.removeprefix("\ufeff".encode()).strip():
                records.append(_parse_record(number, line))
        return records


@cache
def _get_shallow_decoder(fields: tuple[str, ...]) -> Callable[[bytes], Any]:
    """Return a decoder that skips all but `fields`, since records such as Reddit's have dozens."""
    selected = TypedDict("selected", dict.fromkeys(fields, _ShallowValue))  # type: ignore[misc]
    return msgspec.json.Decoder(selected if fields else dict[str, _ShallowValue]).decode


def _normalize_encoding(data: bytes) -> bytes:
    return data if data.isascii() else decode_text(data).encode(errors="surrogatepass")


def _parse_record(number: int, data: bytes) -> Record | InvalidRecord:
    if reason := find_exceeded_limit(data):
        return InvalidRecord(number, reason)
    try:
        value = msgspec.json.decode(data)
    except ValueError:
        # Python writes NaN, Infinity and lone surrogates, which are not valid JSON.
        try:
            value = json.loads(decode_text(data), strict=False)
        except ValueError as error:
            cause = getattr(error, "msg", error)
            return InvalidRecord(
                number, f"this record is not valid JSON ({cause}); fix or remove it"
            )
    return number, _wrap_value(value)


def _wrap_value(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {VALUE_FIELD: value}


def _is_single_line(stream: Stream) -> bool:
    """Return whether the file may be one object on one line, as pandas writes by default."""
    return stream.extension not in _LINE_EXTENSIONS and b"\n" not in stream.head.rstrip(b"\r\n\0")


def _collect_names(records: _Records) -> list[str]:
    names: dict[str, Any] = {}
    for record in islice(records, _NAME_SAMPLE_SIZE):
        if not isinstance(record, InvalidRecord):
            names |= record[1]
    return list(names)


def _iter_values(stream: Stream, *, is_array: bool) -> Iterator[Record]:
    """Yield the numbered values. A syntax error is fatal, since it hides the boundaries."""
    for number, data in enumerate(split_json(stream.iter_utf8_chunks(), is_array=is_array), 1):
        record = _parse_record(number, data)
        if isinstance(record, InvalidRecord):
            raise ParseError(f"cannot read from record {number:,} on: {record.reason}", number)
        yield record


def _unpack_sole_object(records: Iterator[Record]) -> Iterator[Record]:
    """Yield `records`, or if there is only one, the records that it contains."""
    if (first := next(records, None)) is None:
        return
    try:
        second = next(records, None)
    except ParseError:
        yield first
        raise
    if second is None:
        yield from enumerate(_unpack_object(first[1]) or [first[1]], 1)
    else:
        yield from chain([first, second], records)


def _unpack_object(members: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Return the records of pandas' `to_json` or of an object keyed by id, or else None."""
    values = list(members.values())
    columns, rows = members.get("columns"), members.get("data")
    if isinstance(columns, list) and isinstance(rows, list):  # orient="split"
        is_table = all(isinstance(row, list) and len(row) == len(columns) for row in rows)
        return (
            [dict(zip(map(str, columns), row, strict=True)) for row in rows] if is_table else None
        )
    are_objects = bool(values) and all(isinstance(value, dict) and value for value in values)
    if are_objects and len(values) == 1 and _are_instances(values[0].values(), dict):
        return _unpack_object(values[0])  # {"tweets": {"101": {...}}}
    if are_objects and all(value.keys() == values[0].keys() for value in values):
        row_keys = list(values[0])
        if all(map(str.isdecimal, row_keys)):  # orient="columns", the default
            return [
                {f"{UNNAMED_PREFIX}0": key} | {name: members[name][key] for name in members}
                for key in row_keys
            ]
    have_common_field = are_objects and len(values) > 1 and set(values[0]).intersection(*values)
    if have_common_field or all(re.search(r"\d", key) for key in members):
        records = list(map(_wrap_value, values))
        key_field = "key" if any("id" in record for record in records) else "id"
        return [{key_field: key} | record for key, record in zip(members, records, strict=True)]
    return None


def _are_instances(values: Iterable[object], expected_type: type) -> bool:
    return all(isinstance(value, expected_type) for value in values)
