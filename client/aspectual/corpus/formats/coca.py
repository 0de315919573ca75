"""The text files of COCA and its sister corpora: a tokenized text on each line, with gaps."""

import re
from collections.abc import Iterator
from functools import partial

from aspectual.corpus.chunks import Chunk, build_skip_chunk, build_source
from aspectual.corpus.detokenization import detokenize
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.passages import Document
from aspectual.io.blocks import Block, InvalidRecord, iter_blocks
from aspectual.io.decoding import decode_text
from aspectual.io.streams import Stream

GAP = "@ @ @ @ @"
"""Ten words in every two hundred are replaced by these marks, for copyright reasons."""

_TEXT_ID = re.compile(r"\s*(?:@@|##)(\d+)(?!\S)")
# The start of a paragraph, a heading, or a speaker's turn such as `@!ANN LEE ( host ) :`.
_PARAGRAPH_MARK = re.compile(
    r"(?<!\S)(?:</?[ph]>|#|(?:@@|##)\d+"
    r"|@[!(]\S+(?:(?: [A-Z][A-Z.'-]*| ,| \( [^()]{0,40}\)){0,6} :)?)(?!\S)"
)
_SPACE_AFTER_STOP = re.compile(r"(?<= [.?!]) ")


def is_coca(sample: str) -> bool:
    """Return whether the text is tokenized, and has a gap or starts with a text's number."""
    has_marks = ("@" in sample and f"{GAP} {GAP}" in sample) or _TEXT_ID.match(sample)
    return bool(has_marks and re.search(r"\s\.\s", sample))


def read_coca(stream: Stream, options: ReadOptions) -> Iterator[Chunk]:
    """Read each line as a text, whose `id` can be kept."""
    for block in iter_blocks(stream):
        if isinstance(block, InvalidRecord):
            yield build_skip_chunk(stream.name, *block)
        else:
            yield Chunk(partial(_load_block, stream.name, block, options), "coca")


def extract_complete_sentences(tokenized: str) -> str:
    """Return running text, without the sentences that a gap cuts, whose parse would be wrong."""
    paragraphs: list[str] = []
    for paragraph in _PARAGRAPH_MARK.split(tokenized.replace("\xa0", " ")):
        runs: list[list[str]] = [[]]
        for sentence in _SPACE_AFTER_STOP.split(paragraph) if GAP in paragraph else [paragraph]:
            if GAP in sentence:
                runs.append([])
            else:
                runs[-1].append(sentence.strip())
        paragraphs += map(detokenize, runs)
    return "\n\n".join(filter(None, paragraphs))


def _load_block(path: str, block: Block, options: ReadOptions) -> Iterator[Document]:
    fields: dict[str, str] = {}
    for number, line in enumerate(decode_text(block.data).split("\n"), block.line):
        if text_id := _TEXT_ID.match(line):
            fields = {"id": text_id[1]}
        if text := extract_complete_sentences(line):
            yield Document(text, build_source(path, number, fields, options), first_line=number)
