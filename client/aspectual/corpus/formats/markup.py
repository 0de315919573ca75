"""The paragraphs and sentences of HTML and XML.

Corpora are seldom well-formed: they have several roots, bare ampersands and entities that only a
missing DTD defines. So all are read by Python's HTML tokenizer, which also fetches nothing.
"""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from html.parser import HTMLParser

from aspectual.corpus.chunks import Chunk, build_chunks, build_source
from aspectual.corpus.detokenization import detokenize
from aspectual.corpus.formats.dialects import HTML, LINE_BREAK, XML, Dialect
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.passages import Document
from aspectual.io.blocks import MAX_RECORD_BYTES, RECORD_TOO_LONG, InvalidRecord, iter_blocks
from aspectual.io.decoding import decode_text
from aspectual.io.streams import CHUNK_BYTES, ParseError, Stream, report_corruption
from aspectual.text.normalization import collapse_whitespace
from aspectual.text.sentences import find_sentence_start

type _Attributes = list[tuple[str, str | None]]

MAX_TAG_LENGTH = 65_536
"""Not counting quoted values. The tokenizer needs 200 bytes for each byte of attributes."""

_MAX_DEPTH = 200
_MAX_FIELD_LENGTH = 500
_MAX_UNPARSED_LENGTH = 2_000
_MAX_UNREPORTED_LENGTH = 200
_MAX_BOILERPLATE_PARAGRAPHS = 5_000
_DECLARED_ENCODING = re.compile(
    r"""<(?:\?xml|meta)\b[^>]*(?:encoding|charset)=["']?([\w-]+)""", re.IGNORECASE
)
_START_TAG = re.compile("<[a-zA-Z]")
_QUOTED_VALUE = re.compile(r"""=\s*(?:"[^"]*"?|'[^']*'?)""")
_WORD_TAG = re.compile(r"<(?:w|wf|tok)[ >]")
_TOKEN_START = re.compile(r"<(?:w|wf|tok|c|pc|punc)(?: [^<>\n]*)?>")
_TOKEN_END = re.compile(r"</(?:w|wf|tok|c|pc|punc)>")
_WORD_JOINER = re.compile(r"(?<=\w)_(?=\w)")
_NOTE_MARK = re.compile(r"[\[(]?(?:\d{1,3}(?:[,–-] ?\d{1,3})*|[*†‡§]+)[\])]?")
# What precedes a number that is no note mark: white space, a digit, a variable or a unit.
_NOT_BEFORE_NOTE_MARK = re.compile(r"(?:[\s\d(\[]|(?<![^\W\d]|')(?:[a-z]|[ckm]m|ft|mi))\Z")


def read_html(stream: Stream, options: ReadOptions) -> Iterator[Chunk]:
    """Read a web page."""
    return build_chunks(iter_markup_documents(stream, HTML, options), "html", options)


def read_xml(stream: Stream, options: ReadOptions) -> Iterator[Chunk]:
    """Read TEI, the BNC, or any XML or SGML whose text is between its tags."""
    return build_chunks(iter_markup_documents(stream, XML, options), "xml", options)


def iter_markup_documents(
    stream: Stream, dialect: Dialect, options: ReadOptions
) -> Iterator[Document]:
    """Yield each paragraph, or each marked sentence. Then raise `ParseError` if text was lost."""
    stream.encoding = stream.encoding or _find_declared_encoding(stream.sample)
    parser = MarkupParser(dialect, stream.name, options)
    with report_corruption("markup", lambda: parser.getpos()[0]):
        for block in iter_blocks(stream, _find_last_tag):
            if isinstance(block, InvalidRecord) or len(parser.rawdata) > MAX_RECORD_BYTES:
                raise ParseError(RECORD_TOO_LONG, parser.getpos()[0])
            yield from parser.parse(decode_text(block.data))
            if parser.has_failed:
                break
        yield from parser.finish()
    if parser.error:
        raise parser.error


def _find_declared_encoding(sample: str) -> str | None:
    """Return the declared encoding, unless it is one that is detected, and often misdeclared."""
    if declared := _DECLARED_ENCODING.search(sample):
        with suppress(LookupError):
            name = codecs.lookup(declared[1]).name
            if "<".encode(name) == b"<" and name not in ("utf-8", "ascii", "iso8859-1", "cp1252"):
                return name
    return None


def _find_last_tag(buffer: bytes) -> int:
    return max(buffer.rfind(b"<"), 0) or buffer.rfind(b" ") + 1


def _build_attribute_fields(element_name: str, attributes: _Attributes) -> dict[str, str]:
    """Return each attribute under its own name and as `element.name`."""
    fields = {}
    for prefixed_name, value in attributes:
        name = prefixed_name.rpartition(":")[2]
        fields[name] = fields[f"{element_name}.{name}"] = value or ""
    return fields


@dataclass(slots=True)
class _Element:
    """An open element. Its children inherit the flags that start with `is_in`."""

    name: str
    is_in_excluded: bool = False
    is_in_paragraph: bool = False
    is_in_sentence: bool = False
    is_in_article: bool = False
    is_in_reference: bool = False
    """It is in a superscript or a link to a fragment, where a number may be a note mark."""
    document_line: int | None = None
    has_text: bool = False
    is_block: bool = False
    has_alternative: bool = False
    """It is a `choice`, one of whose children has been read."""
    boilerplate_index: int | None = None
    """The index of its first paragraph, if its end tag will discard them."""
    excluded_start: tuple[int, int] | None = None
    """Its line and the parser's excluded length so far, if it is the outermost excluded one."""
    text: str = ""
    fields: dict[str, str] = field(default_factory=dict)
    """Its attributes and the text of its short children, if any field is to be kept."""
    marker_fields: dict[str, str] = field(default_factory=dict)
    """The attributes of its empty children so far, such as `<answer sense="cord"/>`."""


class MarkupParser(HTMLParser):
    """Converts markup, a piece at a time, into documents."""

    def __init__(self, dialect: Dialect, path: str, options: ReadOptions) -> None:
        super().__init__()
        if dialect is not HTML:  # <title> and <script> are then ordinary elements.
            self.CDATA_CONTENT_ELEMENTS = self.RCDATA_CONTENT_ELEMENTS = ()  # type: ignore[misc,assignment]
        self.error: ParseError | None = None
        """Describes text that was lost to an unclosed construct."""
        self.has_failed = False
        """Whether no more markup can be parsed."""
        self._dialect, self._path, self._options = dialect, path, options
        self._stack = [_Element("", is_in_paragraph=not dialect.infers_blocks)]
        self._is_tokenized = False
        self._is_inside_word = False
        self._excluded_length = 0
        self._finished_documents: list[Document] = []
        self._document: Document | None = None
        self._texts: list[str] = []

    def parse(self, markup: str) -> list[Document]:
        """Consume the next piece of markup, and return the documents that are complete."""
        if self._dialect is XML and _WORD_TAG.search(markup):
            # Removing the tags around words in bulk is far faster than parsing them.
            # The BNC's words contain their own spaces.
            space = "" if " </w>" in markup else " "
            markup = _TOKEN_END.sub(space, _TOKEN_START.sub("", markup))
            self._is_tokenized = True
        self._feed_until_oversized_tag(markup)
        if sum(map(len, self._texts)) > CHUNK_BYTES:
            self._split_at_last_sentence()
        starts = (element.boilerplate_index for element in self._stack)
        start = next((index for index in starts if index is not None), None)
        if (
            start is not None
            and len(self._finished_documents) - start < _MAX_BOILERPLATE_PARAGRAPHS
        ):
            return []
        for element in self._stack:
            element.boilerplate_index = None
        documents, self._finished_documents = self._finished_documents, []
        return documents

    def finish(self) -> list[Document]:
        """Return the remaining documents."""
        if not self.has_failed:
            # `HTMLParser` buffers new input until it is as long as what is still unparsed.
            self.feed(" " * len(self.rawdata))
        if self.has_failed or len(self.rawdata.rstrip()) > _MAX_UNPARSED_LENGTH:
            reason = "a tag, comment or script here never ends; close it"
            self.error = ParseError(reason, self.getpos()[0])
        else:
            self.close()
            self._close_implicitly(0)
        self._end_paragraph()
        return self._finished_documents

    def handle_starttag(self, tag: str, attrs: _Attributes) -> None:
        """Open an element, which may start a paragraph."""
        dialect, parent = self._dialect, self._stack[-1]
        name = tag.rpartition(":")[2]
        element = _Element(
            name,
            parent.is_in_excluded or self._is_excluded(name, attrs, parent),
            name != "pre" and (parent.is_in_paragraph or name in dialect.paragraphs),
            parent.is_in_sentence or name == dialect.sentence,
            parent.is_in_article or name in dialect.articles,
            parent.is_in_reference or name == "sup" or (name == "a" and _has_fragment(attrs)),
            self.getpos()[0] if name in dialect.documents else parent.document_line,
            parent.has_text,
        )
        if name in dialect.replacements:
            self._insert_replacement(name, attrs)
        elif not parent.is_in_excluded and not parent.is_in_sentence:
            is_known_block = name in dialect.paragraphs or name in dialect.documents
            is_in_text = parent.is_in_paragraph or parent.has_text
            if is_known_block or (not is_in_text and name not in dialect.inline):
                self._end_paragraph()
                element.is_block, element.has_text = True, False
        if element.is_in_excluded and not parent.is_in_excluded:
            element.excluded_start = self.getpos()[0], self._excluded_length
        elif name in dialect.boilerplate and not (name == "header" and parent.is_in_article):
            element.boilerplate_index = len(self._finished_documents)
        if self._options.keep:
            self._record_attributes(element, attrs)
        if name not in dialect.void:
            self._stack.append(element)
        if len(self._stack) > _MAX_DEPTH:  # These tags are never closed.
            del self._stack[_MAX_DEPTH // 2]

    def handle_startendtag(self, tag: str, attrs: _Attributes) -> None:
        """Open and close an empty element, whose attributes apply to the text after it."""
        if self._options.keep:
            self._stack[-1].marker_fields |= _build_attribute_fields(tag.rpartition(":")[2], attrs)
        super().handle_startendtag(tag, attrs)

    def handle_endtag(self, tag: str) -> None:
        """Close an element, and any that are still open inside it."""
        name = tag.rpartition(":")[2]
        for depth in range(len(self._stack) - 1, 0, -1):
            if self._stack[depth].name == name:
                break
        else:
            return
        if depth + 1 < len(self._stack):
            self._close_implicitly(depth)
        element = self._stack.pop()
        if element.text.strip():
            self._record_field(element, name, collapse_whitespace(element.text))
        # After an unknown element, only what follows shows whether it was inline.
        if element.is_block and (element.is_in_paragraph or name in self._dialect.headings):
            self._end_paragraph()
            self._stack[-1].has_text = False
        if element.boilerplate_index is not None:
            del self._finished_documents[element.boilerplate_index :]

    def handle_data(self, data: str) -> None:
        """Add text to the current paragraph."""
        element = self._stack[-1]
        if self._options.keep and len(element.text) < _MAX_FIELD_LENGTH:
            element.text += data[:_MAX_FIELD_LENGTH]
        if element.is_in_excluded:
            self._excluded_length += len(data.strip())
            return
        if element.is_in_reference and self._is_note_mark(data):
            return
        if text := data.lstrip():
            element.has_text = True
            if self._document is None:
                line = self.getpos()[0] + data.count("\n", 0, len(data) - len(text))
                self._document, data = self._start_document(element, line), text
            self._texts.append(text if self._is_inside_word else data)
            self._is_inside_word = False
        elif self._document and not self._is_inside_word and element.name != "choice":
            self._texts.append(data)

    def unknown_decl(self, data: str) -> None:
        """Read a CDATA section as text."""
        if data.startswith("CDATA[") and self._dialect is XML:
            self.handle_data(data.removeprefix("CDATA["))

    def _feed_until_oversized_tag(self, markup: str) -> None:
        for start in range(0, len(markup), MAX_TAG_LENGTH):
            self.feed(markup[start : start + MAX_TAG_LENGTH])
            unparsed = self.rawdata
            if (
                len(unparsed) > MAX_TAG_LENGTH
                and not self.cdata_elem
                and _START_TAG.match(unparsed)
            ):
                self.has_failed = len(_QUOTED_VALUE.sub("=", unparsed)) > MAX_TAG_LENGTH
                if self.has_failed:
                    return

    def _is_excluded(self, name: str, attributes: _Attributes, parent: _Element) -> bool:
        dialect = self._dialect
        if parent.name == "choice":
            if parent.has_alternative or name in dialect.original_forms:
                return True
            parent.has_alternative = True
        if name in dialect.excluded or (name == "code" and parent.name == "pre"):
            return True
        if name in dialect.asides:
            return parent.is_in_paragraph or parent.has_text
        return any(
            token in dialect.mark_classes or f"{name}.{token}" in dialect.mark_classes
            for key, value in attributes
            if value and key in ("class", "role", "epub:type")
            for token in value.split()
        )

    def _is_note_mark(self, data: str) -> bool:
        """Distinguish "book¹" from "m²" and from a link whose text is a number."""
        if not self._texts or not _NOTE_MARK.fullmatch(data):
            return False
        return not _NOT_BEFORE_NOTE_MARK.search("".join(self._texts[-3:])[-4:])

    def _insert_replacement(self, name: str, attributes: _Attributes) -> None:
        if ("break", "no") not in attributes:
            if self._document:
                self.handle_data(self._dialect.replacements[name])
        elif self._texts and not self._stack[-1].is_in_excluded:  # A line ends inside a word.
            while len(self._texts) > 1 and self._texts[-1].isspace():
                self._texts.pop()
            self._texts[-1] = self._texts[-1].rstrip().removesuffix("-")
            self._is_inside_word = True

    def _close_implicitly(self, depth: int) -> None:
        """Close the elements below `depth`, and report one that excluded much text."""
        for element in self._stack[depth + 1 :]:
            if element.excluded_start and not self.error:
                line, length = element.excluded_start
                if self._excluded_length - length > _MAX_UNREPORTED_LENGTH:
                    reason = f"this <{element.name}> has no end tag, so the text after it was left"
                    self.error = ParseError(f"{reason} out; close it", line)
        del self._stack[depth + 1 :]

    def _start_document(self, element: _Element, line: int) -> Document:
        fields: dict[str, str] = {}
        if self._options.keep:
            for ancestor in self._stack:
                fields |= ancestor.marker_fields
            documents = self._dialect.documents
            # Of two attributes with one name, a document's wins, and otherwise the inner one.
            for ancestor in sorted(self._stack, key=lambda other: other.name in documents):
                fields |= ancestor.fields
        return Document(
            "",
            build_source(self._path, line, fields, self._options),
            counts_lines=not element.is_in_paragraph and not self._is_tokenized,
            is_sentence_per_line=element.is_in_sentence,
            first_line=element.document_line,
        )

    def _end_paragraph(self) -> None:
        if (document := self._document) is None:
            return
        text = "".join(self._texts)
        is_one_line = document.is_sentence_per_line or document.counts_lines
        if is_one_line:
            text = text.replace(LINE_BREAK, " ")
        if self._is_tokenized:
            text = detokenize(_WORD_JOINER.sub(" ", text).split())
        elif not document.counts_lines:
            text = collapse_whitespace(text)
        document.text = text.replace(LINE_BREAK, "\n").rstrip()
        self._finished_documents.append(document)
        self._document, self._texts = None, []

    def _split_at_last_sentence(self) -> None:
        """Bound the memory that an element with a whole book needs."""
        text = "".join(self._texts)
        cut = find_sentence_start(text, len(text) - 2000) or len(text)
        self._texts = [text[:cut]]
        line = self._document.source["line"] if self._document else 1
        self._end_paragraph()
        self._document = self._start_document(self._stack[-1], line + text.count("\n", 0, cut))
        self._texts = [text[cut:]]

    def _record_attributes(self, element: _Element, attributes: _Attributes) -> None:
        fields = element.fields = _build_attribute_fields(element.name, attributes)
        if element.name == "meta" and "content" in fields:
            name = fields.get("name") or fields.get("property", "")
            self._record_field(element, name.lower(), fields["content"])
        for name, value in fields.items():
            if element.is_in_excluded and name.startswith(f"{element.name}."):
                self._record_field(element, name, value)

    def _record_field(self, element: _Element, name: str, value: str) -> None:
        """Set a field of the parent of `element`, or of the parent of the header that it is in."""
        holder = next(other for other in reversed(self._stack) if not other.is_in_excluded)
        if not element.is_in_excluded or name not in holder.fields:
            holder.fields[name] = value


def _has_fragment(attributes: _Attributes) -> bool:
    return any(name == "href" and value and "#" in value for name, value in attributes)
