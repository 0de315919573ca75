"""The options that control how a corpus is read."""

from typing import Annotated, Literal

from msgspec import Meta

from aspectual.errors import InputError, InvalidParameterError
from aspectual.options import CommaSeparated, Options

# fmt: off
Format = Literal[
    "text", "html", "xml", "markdown", "subtitles", "chat", "wet",
    "vertical", "conllu", "tagged", "trees", "coca",
    "jsonl", "json", "csv", "tsv", "xlsx", "parquet", "arrow",
]
# fmt: on
DEFAULT_CONTEXT = 2
MAX_CONTEXT = 20


class ReadOptions(Options, frozen=True, kw_only=True):
    """The reading options of `aspectual extract`, under the same names."""

    format: Format | None = None
    """The format of text files, or None to detect it."""
    encoding: str | None = None
    """The encoding of text files, or None to detect it."""
    text_field: str | None = None
    """The field or column that holds the text, or None to detect it."""
    sheet: str | None = None
    """The worksheet to read, in a workbook that has several."""
    keep: CommaSeparated = ()
    """The metadata fields to copy into each candidate's `source`."""
    allow_missing: bool = False
    """Accept a field in `keep` that none of the first records has."""
    sentence_per_line: bool = False
    """Treat each line as exactly one sentence."""
    context: Annotated[int, Meta(ge=0, le=MAX_CONTEXT)] = DEFAULT_CONTEXT
    """The number of sentences to store from before and from after each candidate's."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if reserved := {"path", "line"} & set(self.keep):
            raise InputError(
                f"cannot keep {reserved.pop()!r}: `source` has its own; rename the field"
            )
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            expected = "the name of an encoding, such as utf-8 or cp1252"
            raise InvalidParameterError("encoding", self.encoding, expected) from None
