"""Chunks: what the reader of any format yields."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from aspectual.corpus.options import ReadOptions
from aspectual.corpus.passages import Document
from aspectual.io.records import batch_by_size
from aspectual.io.streams import ParseError
from aspectual.schema.candidate import Skip

type Loader = Callable[[], Iterable[Document | Skip]]
"""Returns about a megabyte of one file's documents. It can be pickled and called elsewhere."""

ATTRIBUTE_NAMES_FIELD = "#names"
"""A pseudo-field for `ReadOptions.keep`, whose value lists a document's attribute names."""


class Chunk(NamedTuple):
    """A loader, and how its file was read."""

    load: Loader
    format: str = ""
    text_field: str = ""
    field_names: tuple[str, ...] = ()
    """The fields that the file is known to have."""
    size: int = 0
    """Its approximate bytes, by which small chunks are grouped for a worker."""

    @property
    def detected_format(self) -> str:
        """The format and any text field, for the run's summary."""
        return f"{self.format}, field {self.text_field}" if self.text_field else self.format


def build_skip_chunk(path: str, line: int, reason: str) -> Chunk:
    """Return the chunk that reports unreadable input."""
    return Chunk(partial(list, [Skip({"path": path, "line": line}, reason)]))


def build_chunks(
    documents: Iterable[Document], format: str, options: ReadOptions
) -> Iterator[Chunk]:
    """Group the paragraphs or sentences of a format that can only be parsed sequentially.

    A chunk's first and last documents get the text of their neighbors in the adjacent chunks.
    """
    # A blank one, such as a table cell with only an image, would count as a neighbor.
    documents = (document for document in documents if document.text.strip())
    batches = batch_by_size(documents, lambda document: len(document.text))
    for previous, batch, following in iter_with_neighbors(batches):
        batch = batch.copy()  # Its neighbors must see the documents without these additions.
        if previous and options.context:
            before = join_text_before(batch[0], previous[-options.context :])
            batch[0] = replace(batch[0], before=before)
        if following and options.context:
            after = join_text_after(batch[-1], following[: options.context])
            batch[-1] = replace(batch[-1], after=after)
        yield Chunk(partial(list, batch), format)


def join_text_before(document: Document, neighbors: Iterable[Document]) -> str:
    """Return the text of the preceding `neighbors` that are in the same record as `document`."""
    return "".join(
        f"{neighbor.before}{neighbor.text}\n\n"
        for neighbor in neighbors
        if neighbor.first_line == document.first_line
    )


def join_text_after(document: Document, neighbors: Iterable[Document]) -> str:
    """Return the text of the following `neighbors` that are in the same record as `document`."""
    return "".join(
        f"\n\n{neighbor.text}{neighbor.after}"
        for neighbor in neighbors
        if neighbor.first_line == document.first_line
    )


def iter_with_neighbors[T](items: Iterable[T]) -> Iterator[tuple[T | None, T, T | None]]:
    """Yield (previous, item, next). A `ParseError` is raised after the last valid item."""
    previous, current = None, None
    try:
        for following in items:
            if current is not None:
                yield previous, current, following
            previous, current = current, following
    except ParseError:
        if current is not None:
            yield previous, current, None
        raise
    if current is not None:
        yield previous, current, None


def build_source(
    path: str, line: int, attributes: Mapping[str, str], options: ReadOptions
) -> dict[str, Any]:
    """Return a document's source, with `options.keep` from `attributes` (in lower case)."""
    source: dict[str, Any] = {"path": path, "line": line}
    for name in options.keep:
        is_listing = name == ATTRIBUTE_NAMES_FIELD
        source[name] = list(attributes) if is_listing else attributes.get(name.lower())
    return source
