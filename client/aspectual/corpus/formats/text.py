"""Plain text, in blocks that end at a sentence boundary."""

from collections.abc import Iterator
from functools import partial

from aspectual.corpus.chunks import Chunk, build_skip_chunk, iter_with_neighbors
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.passages import Document
from aspectual.io.blocks import Block, InvalidRecord, find_last_line_end, iter_blocks
from aspectual.io.decoding import decode_text
from aspectual.io.streams import Stream
from aspectual.text.normalization import normalize_line_breaks
from aspectual.text.sentences import MAX_CONTEXT_SENTENCE_LENGTH, find_sentence_start

# No boundary rule looks further than this, even if each character takes four bytes.
_BOUNDARY_MARGIN_BYTES = 8_192
_TAIL_BYTES = 32_768
_LOOKAHEAD_LENGTH = 2_000


def read_text(stream: Stream, options: ReadOptions) -> Iterator[Chunk]:
    """Read plain text. Each block includes a margin from the blocks before and after it."""
    find_end = find_last_line_end if options.sentence_per_line else _find_last_sentence_end
    margin = _BOUNDARY_MARGIN_BYTES + 2 * options.context * MAX_CONTEXT_SENTENCE_LENGTH
    for previous, block, following in iter_with_neighbors(iter_blocks(stream, find_end)):
        if isinstance(block, InvalidRecord):
            yield build_skip_chunk(stream.name, *block)
            continue
        # Cutting a margin at a space keeps its characters whole.
        before = after = b""
        if isinstance(previous, Block):
            before = previous.data[-margin:].partition(b" ")[2]
        if isinstance(following, Block):
            after = following.data[:margin].rpartition(b" ")[0]
        yield Chunk(partial(_load_block, stream.name, block, before, after), "text")


def _load_block(path: str, block: Block, before: bytes, after: bytes) -> list[Document]:
    document = Document(
        decode_text(block.data),
        {"path": path, "line": block.line},
        counts_lines=True,
        before=decode_text(before),
        after=decode_text(after),
    )
    return [document]


def _find_last_sentence_end(buffer: bytes) -> int:
    """Return a sentence boundary near the end of `buffer`, with enough after it to be certain."""
    start = max(0, len(buffer) - _TAIL_BYTES)
    tail = buffer[start:].decode(errors="surrogateescape")
    boundary = find_sentence_start(
        normalize_line_breaks(tail), max(0, len(tail) - _LOOKAHEAD_LENGTH)
    )
    if tail[:boundary].strip() or not start:
        return start + len(tail[:boundary].encode(errors="surrogateescape"))
    # With no boundary in the whole tail, the sentence exceeds the limit wherever it is cut.
    return buffer.rfind(b" ", 0, start + _TAIL_BYTES // 2) + 1
