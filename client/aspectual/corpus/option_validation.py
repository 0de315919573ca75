"""Rejecting options that apply to nothing, which a run would otherwise ignore."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence

from more_itertools import interleave_longest, take

from aspectual.corpus.chunks import ATTRIBUTE_NAMES_FIELD, Chunk
from aspectual.corpus.discovery import InputFile
from aspectual.corpus.fields import find_field, format_field_names
from aspectual.corpus.options import ReadOptions
from aspectual.errors import InputError
from aspectual.schema.candidate import Skip

MAX_SAMPLE_FILES = 500
MAX_SAMPLE_BYTES = 32 * 2**20
"""After this many bytes, only the first chunk of each further file is inspected."""

_TABLE_FORMATS = {"jsonl", "json", "csv", "tsv", "xlsx", "parquet", "arrow"}
_FORMATS_BY_OPTION = {
    "text_field": _TABLE_FORMATS | {"vertical"},
    "sheet": {"xlsx"},
    "sentence_per_line": _TABLE_FORMATS | {"text", "conllu", "tagged", "wet"},
}


def sample_files(files: Sequence[InputFile]) -> list[InputFile]:
    """Return up to `MAX_SAMPLE_FILES` of `files`, taking each extension in turn."""
    files_by_extension = defaultdict(list)
    for file in files:
        files_by_extension[os.path.splitext(file.name)[1]].append(file)
    return take(MAX_SAMPLE_FILES, interleave_longest(*files_by_extension.values()))


class OptionValidator:
    """Inspects chunks until every option and every metadata field has applied to one."""

    def __init__(self, options: ReadOptions) -> None:
        self._unused_options = [name for name in _FORMATS_BY_OPTION if getattr(options, name)]
        self._missing_fields = [] if options.allow_missing else list(options.keep)
        self._formats: dict[str, None] = {}
        self._field_names: dict[str, None] = {}
        self._inspected_bytes = 0
        self._first_skip: Skip | None = None

    @property
    def is_satisfied(self) -> bool:
        """Whether everything has applied."""
        return not self._unused_options and not self._missing_fields

    def inspect_file(self, chunks: Iterable[Chunk]) -> None:
        """Consume as many of one file's `chunks` as are needed."""
        if self.is_satisfied:
            return
        for chunk in chunks:
            self._inspect_chunk(chunk)
            self._inspected_bytes += chunk.size
            if self.is_satisfied or self._inspected_bytes > MAX_SAMPLE_BYTES:
                return

    def check(self) -> None:
        """Raise `InputError` for the first option or field that has not applied."""
        if self.is_satisfied or not self._formats:
            return  # If nothing could be read, the run reports why.
        read_as = f"the input is read as {', '.join(self._formats)}"
        if self._first_skip:
            read_as += f" (and {self._first_skip})"
        if self._unused_options:
            raise InputError(
                f"`{self._unused_options[0]}=` applies to nothing, since {read_as}; omit it, or"
                " name the right format with `format=`"
            )
        available = format_field_names(self._field_names) if self._field_names else read_as
        raise InputError(
            f"cannot keep {self._missing_fields[0]!r}: no sampled record has it ({available});"
            " correct the name, or pass `allow_missing=True` if only a few records have it"
        )

    def _inspect_chunk(self, chunk: Chunk) -> None:
        if not chunk.format:
            skips = (item for item in chunk.load() if isinstance(item, Skip))
            self._first_skip = self._first_skip or next(skips, None)
            return
        self._formats[chunk.format] = None
        self._field_names |= dict.fromkeys(chunk.field_names)
        self._unused_options = [
            name for name in self._unused_options if chunk.format not in _FORMATS_BY_OPTION[name]
        ]
        missing = [name for name in self._missing_fields if not find_field(chunk.field_names, name)]
        for document in chunk.load() if missing else ():
            self._field_names |= dict.fromkeys(document.source.get(ATTRIBUTE_NAMES_FIELD) or ())
            missing = [name for name in missing if document.source.get(name) is None]
        self._missing_fields = missing
