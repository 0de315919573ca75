"""Markdown."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from aspectual.corpus.chunks import Chunk, build_chunks, build_source
from aspectual.corpus.formats.dialects import HTML
from aspectual.corpus.formats.markup import MarkupParser
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.passages import Document
from aspectual.io.blocks import InvalidRecord, iter_blocks
from aspectual.io.decoding import decode_text
from aspectual.io.streams import ParseError, Stream

_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)\s*\n(?=[\w-]+ ?[:=])(.*?)\n\1\s*\n", re.DOTALL)
_FIELD = re.compile(r"""^([\w-]+) ?[:=] *["']?(.*?)["']?\s*$""", re.MULTILINE)
_FENCE_OR_BLANK_LINE = re.compile(rb"(?m)^(?:(?P<fence> {0,3}(?:```|~~~))|\r?\n(?=\S))")
_FOOTNOTE_MARK = re.compile(r"\[\^[^\]\s]{1,40}\]:?")


def read_markdown(stream: Stream, options: ReadOptions) -> Iterator[Chunk]:
    """Read the prose, without code blocks. Fields to keep come from the front matter."""
    return build_chunks(_iter_documents(stream, options), "markdown", options)


def _iter_documents(stream: Stream, options: ReadOptions) -> Iterator[Document]:
    fields: dict[str, str] = {}
    for block in iter_blocks(stream, _find_last_block_end):
        if isinstance(block, InvalidRecord):
            raise ParseError(f'{block.reason}, or pass `format="text"`', block.line)
        markdown, first_line = decode_text(block.data), block.line
        if first_line == 1 and (front_matter := _FRONT_MATTER.match(markdown)):
            fields = {name.lower(): value for name, value in _FIELD.findall(front_matter[2])}
            markdown, first_line = markdown[front_matter.end() :], 1 + front_matter[0].count("\n")
        line = first_line
        for token in _MARKDOWN.parse(markdown):
            line = first_line + token.map[0] if token.map else line
            for text in _iter_texts(token, line):
                yield Document(text, build_source(stream.name, line, fields, options))


def _iter_texts(token: Token, line: int) -> Iterator[str]:
    if token.type == "html_block":
        parser = MarkupParser(HTML, "", ReadOptions())
        yield from (document.text for document in parser.parse(token.content) + parser.finish())
        if parser.has_failed:
            raise ParseError("an HTML tag here never ends; close it", line)
    elif token.children:
        yield _FOOTNOTE_MARK.sub("", "".join(map(_get_inline_text, token.children)))


def _get_inline_text(token: Token) -> str:
    if token.type in ("text", "code_inline"):
        return token.content
    if token.type == "hardbreak" or token.content.lower().startswith("<br"):
        return "\n"
    return " " if token.type == "softbreak" else ""


def _find_last_block_end(buffer: bytes) -> int:
    """Return the end of the last blank line that is outside any list item and any fenced code."""
    cut, is_fenced = 0, False
    for match in _FENCE_OR_BLANK_LINE.finditer(buffer):
        if match["fence"]:
            is_fenced = not is_fenced
        elif not is_fenced:
            cut = match.end()
    return cut
