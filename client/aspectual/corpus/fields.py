"""Finding the text and the metadata fields in records."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
import numpy as np

from aspectual.corpus.detokenization import detokenize
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.passages import Document
from aspectual.errors import InputError
from aspectual.io.streams import ParseError
from aspectual.schema.candidate import Skip

_TEXT_SYNONYMS = {
    "content",
    "contents",
    "raw_content",
    "body",
    "sentence",
    "document",
    "passage",
    "paragraph",
    "article",
}
_MISSING = object()


class RecordReader:
    """Converts in-memory records to documents. The first record determines the text field."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._text_field: str | None = None
        self._field_names: list[str] = []
        self._missing_fields = [] if options.allow_missing else list(options.keep)

    def read_record(self, record: Mapping[str, Any], source: dict[str, Any]) -> Document | Skip:
        """Return `build_document`'s result, or raise `InputError` if no field is the text."""
        if self._text_field is None:
            self._field_names = list(record)
            try:
                self._text_field = detect_text_field(self._field_names, [record], self._options)
            except ParseError as error:
                raise InputError(str(error)) from None
        self._missing_fields = [
            name for name in self._missing_fields if _get_value(record, name) is _MISSING
        ]
        return build_document(record, self._text_field, source, self._options)

    def check_kept_fields(self) -> None:
        """Raise `InputError` if a field in `options.keep` was in none of the records."""
        if self._text_field and self._missing_fields:
            raise InputError(
                f"cannot keep {self._missing_fields[0]!r}: no record has it"
                f" ({format_field_names(self._field_names)}); correct the name"
            )


def build_document(
    record: Mapping[str, Any], text_field: str, source: dict[str, Any], options: ReadOptions
) -> Document | Skip:
    """Return `record` as a document, with the fields in `options.keep` added to `source`."""
    text = record.get(text_field)
    if not isinstance(text, str):
        text = _convert_to_text(_get_value(record, text_field))
        if text is None:
            reason = f"this record has no text in {text_field!r}; fix it, or pass `text_field=`"
            return Skip(source, reason)
    for name in options.keep:
        value = _get_value(record, name)
        source[name] = None if value is _MISSING else _convert_to_json(value)
    return Document(text, source, first_line=source.get("line"))


def detect_text_field(
    names: Iterable[str], records: Iterable[Mapping[str, Any]], options: ReadOptions
) -> str:
    """Return the text field: the one that its name identifies, or else the only one with prose.

    Raises:
        ParseError: No field or several fields qualify.
    """
    values = defaultdict(list)
    for record in records:
        for path, text in _iter_leaves(record):
            values[path].append(text)
    # A synonym of "text" may hold something else: `paragraph` a number, or `article` an object.
    texts = {
        path: list(filter(None, field_values))
        for path, field_values in values.items()
        if any(text is not None for text in field_values)
    }
    field = find_text_field_by_name(names, options)
    if field and (options.text_field or not values or find_field(texts, field)):
        return field
    problem = f"no field is named {options.text_field!r}"
    if not options.text_field:
        nested = [path for path in texts if path.rpartition(".")[2].lower() == "text"]
        with_prose = [path for path in texts if any(map(is_prose, texts[path]))]
        sole = [path for path in texts if len(texts) == 1 and " " in "".join(texts[path])]
        for choices in (nested, with_prose, sole):
            if len(choices) == 1:
                return choices[0]
        problem = "no field is clearly the text"
    available = format_field_names([*values, *names])
    raise ParseError(f"{problem}; name one with `text_field=` ({available})")


def find_text_field_by_name(names: Iterable[str], options: ReadOptions) -> str | None:
    """Return `options.text_field` if present, or else "text" or its only synonym in `names`."""
    names = list(names)
    if requested := options.text_field:
        is_nested = find_outer_field(names, requested)
        return find_field(names, requested) or (requested if is_nested else None)
    synonyms = [name for name in names if str(name).strip().lower() in _TEXT_SYNONYMS]
    return find_field(names, "text") or (synonyms[0] if len(synonyms) == 1 else None)


def find_field(names: Iterable[str], requested: str) -> str | None:
    """Return the one of `names` that equals `requested`, ignoring letter case and outer spaces."""
    names = list(names)
    if requested in names:
        return requested
    requested = requested.strip().lower()
    return next((name for name in names if str(name).strip().lower() == requested), None)


def find_outer_field(names: Iterable[str], path: str) -> str | None:
    """Return the field that `path` names, or for "a.b" the field that contains it."""
    names = list(names)
    return find_field(names, path) or find_field(names, path.partition(".")[0])


def format_field_names(names: Iterable[str]) -> str:
    """Return the first distinct `names`, for an error message."""
    return "found: " + ", ".join(str(name)[:40] for name in list(dict.fromkeys(names))[:30])


def is_prose(text: str) -> bool:
    """Distinguish a sentence from an id, a name, a date or a label."""
    words = [word for word in text[:500].split() if word.strip("\"'“”.,!?").isalpha()]
    return len(words) >= 5 or (len(words) >= 2 and text.rstrip(" \"'”").endswith((".", "!", "?")))


def _get_value(value: Any, path: str) -> Any:
    """Follow "a.b" into objects, and into each object of a list. Return `_MISSING` on failure."""
    if isinstance(value, list):
        found = [inner for item in value if (inner := _get_value(item, path)) is not _MISSING]
        return found if found or not value else _MISSING
    if not isinstance(value, dict | Mapping):  # The test for `dict` is faster.
        return _MISSING
    if path in value:
        return value[path]
    if (name := find_field(value, path)) is not None:
        return value[name]
    outer_name, is_nested, inner_path = path.partition(".")
    return _get_value(_get_value(value, outer_name), inner_path) if is_nested else _MISSING


def _iter_leaves(value: Any, path: str = "") -> Iterator[tuple[str, str | None]]:
    """Yield the dotted name of each field that is not an object, and its text if it has any."""
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _iter_leaves(inner, f"{path}.{name}" if path else str(name))
    elif isinstance(value, list) and value and isinstance(value[0], Mapping):
        for inner_path in dict(_iter_leaves(value[0])):
            yield f"{path}.{inner_path}", _convert_to_text(_get_value(value, inner_path))
    else:
        yield path, _convert_to_text(value)


def _convert_to_text(value: Any) -> str | None:
    """Join tokens into a text, and texts into paragraphs. A null is empty. A number is None."""
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if isinstance(value, np.ndarray):  # pandas' form of a list
        value = value.tolist()
    if not isinstance(value, list | tuple):
        return None
    texts = [text for item in value if (text := _convert_to_text(item)) is not None]
    if len(texts) < len(value):
        return None
    phrase_count = sum(" " in text.strip() for text in texts)
    are_tokens = phrase_count < len(texts) / 5
    return detokenize(filter(str.strip, texts)) if are_tokens else "\n\n".join(texts)


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, str):
        # A lone surrogate could not be written.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, list):
        return list(map(_convert_to_json, value))
    if isinstance(value, dict):
        return {name: _convert_to_json(inner) for name, inner in value.items()}
    if isinstance(value, float) and value != value:
        return None
    return msgspec.to_builtins(value, enc_hook=_convert_to_builtin)


def _convert_to_builtin(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
