"""Text with a tag on each word: `word/TAG`, `word_TAG`, and the Penn Treebank's trees."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from more_itertools import split_before

from aspectual.corpus.chunks import Chunk, build_chunks, build_source
from aspectual.corpus.detokenization import detokenize
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.passages import Document
from aspectual.io.blocks import iter_lines
from aspectual.io.streams import ParseError, Stream

_SAMPLE_LENGTH = 3_000
_MAX_SENTENCE_WORDS = 2_000
_COMMONEST_WORDS = {".", ",", "the", "a"}
_STOPS = {".", "?", "!"}
_CLOSING_MARKS = {"''", '"', "'", "”", "’", ")"}
# Chunk brackets, the Treebank's rules and copyright lines, and tags such as <s>.
_NOT_A_TOKEN = re.compile(r"[\[\]^]|=+|\*x\*.*|</?\w+>")
# Empty elements and ids with what they hold, labels, closing brackets, and bare traces.
_NOT_A_WORD = re.compile(
    r"\((?:-NONE-|CODE|ID) [^()]*\)|\([^\s()]*|\)|(?<= )\*[^\s()]*|(?<=SBAR )0 "
)


class Tagging(NamedTuple):
    """How words are tagged."""

    separator: str
    tag_count: int
    """Two, where a lemma follows the tag."""

    def parse_words(self, line: str) -> list[str]:
        """Return a line's words, without untagged tokens such as a speaker's number."""
        tokens = (token for token in line.split() if self.separator in token[1:])
        return [token.rsplit(self.separator, self.tag_count)[0] for token in tokens]


def detect_tagging(sample: str) -> Tagging | None:
    """Return the separator that nearly every token has, if the tokens look like tagged words."""
    start = sample[:_SAMPLE_LENGTH]
    if "/" not in start and "_" not in start:  # A fast exit for prose
        return None
    if start.count("/") + start.count("_") < start.count(" ") / 4:
        return None
    tokens = [token for token in start.split() if not _NOT_A_TOKEN.fullmatch(token)]
    for separator in "/_":
        counts = Counter(token.count(separator) for token in tokens)
        if tokens and counts.pop(0, 0) <= 0.2 * len(tokens):
            tagging = Tagging(separator, counts.most_common(1)[0][0])
            if _COMMONEST_WORDS.intersection(tagging.parse_words(" ".join(tokens))):
                return tagging
    return None


def read_tagged(stream: Stream, options: ReadOptions) -> Iterator[Chunk]:
    """Read tagged words, with a sentence on each line or wrapped over several."""
    return build_chunks(_iter_tagged_documents(stream, options), "tagged", options)


def read_trees(stream: Stream, options: ReadOptions) -> Iterator[Chunk]:
    """Read the words of bracketed trees, each of which starts at the start of a line."""
    return build_chunks(_iter_tree_documents(stream, options), "trees", options)


def _iter_tagged_documents(stream: Stream, options: ReadOptions) -> Iterator[Document]:
    tagging = detect_tagging(stream.sample)
    if tagging is None:
        raise ParseError("its words are not tagged as word/TAG or word_TAG; omit `format=`")
    sample_lines = list(filter(None, map(tagging.parse_words, stream.sample.split("\n"))))
    is_wrapped = sum(map(_is_finished, sample_lines)) < len(sample_lines) / 2
    words: list[str] = []
    first_line = 1
    for number, line in iter_lines(stream):
        first_line = first_line if words else number
        words += tagging.parse_words(line)
        is_complete = not is_wrapped or not line.strip() or _is_finished(words)
        if words and (is_complete or len(words) > _MAX_SENTENCE_WORDS):
            yield _build_document(words, build_source(stream.name, first_line, {}, options))
            words = []
    if words:
        yield _build_document(words, build_source(stream.name, first_line, {}, options))


def _is_finished(words: list[str]) -> bool:
    return next((word for word in reversed(words) if word not in _CLOSING_MARKS), "") in _STOPS


def _build_document(words: list[str], source: dict[str, object]) -> Document:
    # The Brown corpus writes these marks twice.
    text = re.sub(r"([;?!]) ?\1", r"\1", detokenize(words))
    is_one_sentence = "." not in words[:-3]
    return Document(text, source, is_sentence_per_line=is_one_sentence)


def _iter_tree_documents(stream: Stream, options: ReadOptions) -> Iterator[Document]:
    for lines in split_before(iter_lines(stream), lambda line: line[1].startswith("(")):
        tree = " ".join(line for _, line in lines)
        if tree.startswith("(") and (words := _NOT_A_WORD.sub(" ", tree).split()):
            source = build_source(stream.name, lines[0][0], {}, options)
            yield Document(detokenize(words), source, is_sentence_per_line=True)
