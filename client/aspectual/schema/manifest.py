"""The manifest: how a candidate file was made, and the size of its corpus.

See docs/candidates.md. A field's `name=` is its key in the file.
"""

from collections.abc import Mapping
from typing import Any

import msgspec

from aspectual.schema.candidate import FORMAT_VERSION

MAX_FIELD_VALUES = 10_000
"""A field with more distinct values than this, such as a URL, is not counted by value."""


class TokenCount(msgspec.Struct):
    """The number of words in some text, and of each anchor form among them."""

    words: int = 0
    forms: dict[str, int] = {}

    def add(self, other: "TokenCount") -> None:
        """Add the counts of `other` to these."""
        self.words += other.words
        for form, count in other.forms.items():
            self.forms[form] = self.forms.get(form, 0) + count


class WordCounts(msgspec.Struct):
    """The size of a corpus or of a part of one, in total and by the values of its fields."""

    total: TokenCount = msgspec.field(default_factory=TokenCount)
    by_field: dict[str, dict[str, TokenCount]] = {}
    """For "path" and each metadata field, the counts by `format_value_key` of its value."""
    high_cardinality_fields: list[str] = msgspec.field(default_factory=list, name="uncounted")
    """The fields that were dropped from `by_field` for exceeding `MAX_FIELD_VALUES`."""
    lemmas: dict[str, str] = {}
    """The lemma of each anchor form."""

    def add_text(self, value_keys: Mapping[str, str], count: TokenCount) -> None:
        """Add the `count` of one text. `value_keys` maps each of its fields to a value's key."""
        self.total.add(count)
        for field, value_key in value_keys.items():
            self._add_value(field, value_key, count)

    def add(self, other: "WordCounts") -> None:
        """Add the counts of another part of the corpus."""
        self.total.add(other.total)
        for field in other.high_cardinality_fields:
            self._drop_field(field)
        for field, counts in other.by_field.items():
            for value_key, count in counts.items():
                self._add_value(field, value_key, count)

    def _add_value(self, field: str, value_key: str, count: TokenCount) -> None:
        if field in self.high_cardinality_fields:
            return
        counts = self.by_field.setdefault(field, {})
        if value_key not in counts:
            counts[value_key] = TokenCount()
        counts[value_key].add(count)
        if len(counts) > MAX_FIELD_VALUES:
            self._drop_field(field)

    def _drop_field(self, field: str) -> None:
        self.by_field.pop(field, None)
        self.high_cardinality_fields = sorted({*self.high_cardinality_fields, field})


class Counts(msgspec.Struct):
    """The counts of an extraction, from corpus to candidates."""

    files: int = 0
    bytes: int = 0
    characters: int = 0
    passages: int = 0
    sentences: int = 0
    """The sentences that have an anchor form."""
    candidates: int = 0
    by_anchor: dict[str, dict[str, int]] = {}
    """The candidates by anchor lemma, then by task."""
    skipped: int = 0
    characters_by_format: dict[str, int] = msgspec.field(default_factory=dict, name="readings")
    word_counts: WordCounts | None = msgspec.field(default=None, name="tally")
    """None in a manifest of format 1."""


class InputFile(msgspec.Struct, frozen=True):
    """An input, with the attributes that reveal a change to it."""

    path: str
    size: int | None
    """None for a pipe."""
    modified: str


class Ranking(msgspec.Struct, frozen=True, kw_only=True):
    """How `rank` made the file."""

    model: str
    input: InputFile
    contrasts: int = 0
    corrections: str | None = None
    """A digest of the corrections that were applied, if there were any."""


class Output(msgspec.Struct, frozen=True):
    """The size of the file that a manifest describes."""

    bytes: int
    candidates: int


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """The contents of OUT.manifest.json. A part is None where it is unknown."""

    version: int = FORMAT_VERSION
    aspectual: str | None = None
    """The package version. It comes early, since corpus discovery looks for this key."""
    filtered: bool = False
    """The file has only some of the extraction's candidates."""
    where: list[str] = []
    """The conditions of the filter, in the syntax of `--where`."""
    options: dict[str, Any] | None = None
    """The options of `extract`: `verbs`, and the fields of `ReadOptions`."""
    server: dict[str, Any] | None = None
    counts: Counts | None = None
    inputs: list[InputFile] = []
    ranking: Ranking | None = None
    output: Output | None = None

    @property
    def verbs(self) -> list[str] | None:
        """The anchor lemmas that were extracted."""
        return (self.options or {}).get("verbs")

    @property
    def word_counts(self) -> WordCounts | None:
        """The size of the corpus."""
        return self.counts.word_counts if self.counts else None


def format_value_key(value: object) -> str:
    """Return a field value's key in `by_field`: a string itself, "" for None, otherwise JSON."""
    if isinstance(value, str):
        return value
    return "" if value is None else msgspec.json.encode(value).decode()
