"""A token on each line: the vertical files of CWB and Sketch Engine, and every kind of CoNLL."""

import html
import re
from collections.abc import Iterator
from itertools import islice

from aspectual.corpus.chunks import Chunk, build_chunks, build_source
from aspectual.corpus.detokenization import detokenize
from aspectual.corpus.formats.coca import GAP, extract_complete_sentences
from aspectual.corpus.formats.vertical_layout import (
    TAG,
    ColumnLayout,
    convert_csv_to_tabs,
    detect_column_layout,
    detect_csv_delimiter,
    has_header,
)
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.passages import Document
from aspectual.io.blocks import iter_lines
from aspectual.io.streams import Stream

_ATTRIBUTE = re.compile(r"""([\w:.-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))""")
_COMMENT = re.compile(r"#\s*(?:meta::)?([^=\t]*?)\s*(?:=\s*(.*?)\s*)?")
_TEXT_COMMENT = re.compile(r"(?im)^#\s*text\s*=")
_DOCUMENTS = {"doc", "document", "text", "file", "article"}
_SENTENCES = {"s", "sentence"}
_BLOCKS = {"p", "head", "u", *_SENTENCES, *_DOCUMENTS}
_MAX_RUN_LENGTH = 2_000
_NO_SPACE = "\0"


def read_vertical(stream: Stream, options: ReadOptions) -> Iterator[Chunk]:
    """Read the words' column, or a sentence's `# text =` comment where it has one."""
    sample, lines = stream.sample, iter_lines(stream)
    if delimiter := detect_csv_delimiter(sample):
        sample = convert_csv_to_tabs(sample, delimiter)
        lines = ((number, convert_csv_to_tabs(line, delimiter)) for number, line in lines)
    if has_header(sample):
        sample, lines = sample.partition("\n")[2], islice(lines, 1, None)
    layout = detect_column_layout(sample)
    format = "conllu" if layout.id_index is not None or _TEXT_COMMENT.search(sample) else "vertical"
    if format == "vertical" and options.text_field and options.text_field.isdecimal():
        layout = layout._replace(word_index=int(options.text_field) - 1)
    parser = _VerticalParser(stream.name, layout, options, has_tags="\n<" in sample)
    for chunk in build_chunks(parser.iter_documents(lines), format, options):
        yield chunk._replace(text_field=str(layout.word_index + 1) if format == "vertical" else "")


class _VerticalParser:
    """Collects tokens up to a blank line or a tag that ends their sentence."""

    def __init__(
        self, path: str, layout: ColumnLayout, options: ReadOptions, *, has_tags: bool
    ) -> None:
        self._path, self._layout, self._options = path, layout, options
        self._has_tags = has_tags
        self._words: list[str] = []
        self._line = 0
        """The line on which the words start, or 0 if there are none."""
        self._range_end = 0
        self._is_in_sentence = False
        self._comments: dict[str, str] = {}
        self._elements: dict[str, dict[str, str]] = {}
        """The attributes of each open element. A CoNLL-U document is one too."""
        self._document_line: int | None = None

    def iter_documents(self, lines: Iterator[tuple[int, str]]) -> Iterator[Document]:
        """Yield each sentence, or runs of tokens where sentences are not marked."""
        delimiter, column, id_index = self._layout
        is_conllu = id_index is not None
        for number, line in lines:
            if not line or line.isspace():
                if not self._is_in_sentence:
                    is_marked = not self._has_tags and "." not in self._words[:-3]
                    yield from self._flush_words(is_sentence=is_conllu or is_marked)
            elif line[0] == "<" and (tag := TAG.fullmatch(line)):
                yield from self._handle_tag(tag, number)
            elif line[0] == "#" and (column > 0 or "=" in line) and line[1:2] != "\t":
                yield from self._handle_comment(line, number)
            elif line.startswith("-DOCSTART-"):
                self._document_line = number
            elif "text" not in self._comments and len(cells := line.split(delimiter)) > column:
                if word := (self._get_conllu_word(cells) if is_conllu else cells[column].strip()):
                    self._line = self._line or number
                    self._words.append(word)
                if len(self._words) > _MAX_RUN_LENGTH and self._is_at_run_end():
                    yield from self._flush_words(is_sentence=False)
        yield from self._flush_words(is_sentence=is_conllu)

    def _get_conllu_word(self, cells: list[str]) -> str:
        """Return "" for an empty node (`1.1`), and for a word inside a multiword token (`1-2`)."""
        _, word_index, id_index = self._layout
        first, _, last = "".join(cells[id_index:][:1]).partition("-")
        if not first.isdecimal() or 0 < int(first) <= self._range_end:
            return ""
        self._range_end = int(last) if last.isdecimal() else 0
        return cells[word_index] + (_NO_SPACE if "SpaceAfter=No" in "".join(cells) else "")

    def _is_at_run_end(self) -> bool:
        """Return whether to end a long run of tokens in which nothing marks sentences."""
        return self._words[-1] == "." or len(self._words) > 2 * _MAX_RUN_LENGTH

    def _handle_tag(self, tag: re.Match[str], number: int) -> Iterator[Document]:
        """Open or close an element, which may end the words so far."""
        mark, name, attributes, is_empty = tag.groups()
        name = name.lower()
        if name == "g" and self._words:
            self._words[-1] += _NO_SPACE
        is_after_stop = not self._is_in_sentence and self._words[-1:] in (["."], ["?"], ["!"])
        if name in _BLOCKS or is_after_stop:
            yield from self._flush_words(is_sentence=self._is_in_sentence)
            self._is_in_sentence = name in _SENTENCES and not mark and not is_empty
        if mark:
            self._elements.pop(name, None)
        elif not is_empty and attributes and self._options.keep:
            found = _ATTRIBUTE.findall(attributes)
            fields = {key.lower(): html.unescape("".join(value)) for key, *value in found}
            self._elements[name] = fields | {f"{name}.{key}": fields[key] for key in fields}
        if name in _DOCUMENTS and not mark:
            self._document_line = number

    def _handle_comment(self, line: str, number: int) -> Iterator[Document]:
        """Record `# name = value` for the sentence that follows."""
        comment = _COMMENT.fullmatch(line.rstrip())
        name, value = (comment[1].lower(), comment[2] or "") if comment else ("", "")
        if self._words or (name == "text" and name in self._comments):
            yield from self._flush_words(is_sentence=True)
        if name.startswith("newdoc"):
            self._document_line = number
            self._elements = {"doc": {"id": value, "newdoc_id": value}}
        self._comments[name] = value
        if name == "text":
            self._line = number

    def _flush_words(self, *, is_sentence: bool) -> Iterator[Document]:
        """Yield the collected words as a document, if there are any."""
        if not self._line:
            return
        if "text" in self._comments:
            text, is_sentence = self._comments["text"], True
        else:
            text = self._join_words()
        source = build_source(self._path, self._line, self._collect_fields(), self._options)
        is_sentence = is_sentence and len(self._words) < _MAX_RUN_LENGTH // 10
        self._words, self._line, self._comments, self._range_end = [], 0, {}, 0
        yield Document(
            text, source, is_sentence_per_line=is_sentence, first_line=self._document_line
        )

    def _join_words(self) -> str:
        text = " ".join(self._words).replace(f"{_NO_SPACE} ", "").replace(_NO_SPACE, "")
        if GAP in text or "<p>" in text:
            return extract_complete_sentences(text)
        return detokenize([html.unescape(text) if self._has_tags else text])

    def _collect_fields(self) -> dict[str, str]:
        if not self._options.keep:
            return {}
        if any(name.startswith("newdoc") for name in self._comments):
            # The comments at a document's start apply to all of it.
            self._elements["doc"] |= self._comments
        fields: dict[str, str] = {}
        for name in sorted(self._elements, key=_DOCUMENTS.__contains__):
            fields |= self._elements[name]
        return fields | self._comments
