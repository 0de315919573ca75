"""Identifying a file's format from its signature, its extension and the start of its text."""

import re

from aspectual.corpus.fields import find_text_field_by_name
from aspectual.corpus.formats.coca import is_coca
from aspectual.corpus.formats.subtitles import CUE_TIMING
from aspectual.corpus.formats.tagged import detect_tagging
from aspectual.corpus.formats.vertical_layout import is_vertical
from aspectual.corpus.options import ReadOptions
from aspectual.io.streams import ParseError, Stream
from aspectual.io.tables import detect_table_format

_FORMATS_BY_EXTENSION = {
    **dict.fromkeys(("csv", "tsv", "tab"), "csv"),
    **dict.fromkeys(("html", "htm", "xhtml"), "html"),
    **dict.fromkeys(("xml", "tei", "sgml", "sgm"), "xml"),
    **dict.fromkeys(("md", "markdown", "mdx", "rmd"), "markdown"),
    **dict.fromkeys(("conllu", "conllup", "conll", "cupt", "vrt", "vert"), "vertical"),
    "cha": "chat",
}
# Source code and markup that have no reader. As prose, their syntax would count as words.
_CODE_EXTENSIONS = frozenset(
    """
    adoc asciidoc bat bib c cc cfg cls cpp cs css eaf eml go h hpp ini ipynb java js jsx kt latex
    ltx lua mbox mediawiki mjs org php pl praat ps1 py qmd r rb rnw rs rst scala scss sh sql sty
    svg swift tex texi textgrid textile toml ts tsx typ wiki xsd xsl xslt yaml yml
    """.split()  # noqa: SIM905
)
_CODE_HINT = 'convert it to plain text, or pass `format="text"` to read it as it is'
_UNSUPPORTED_SIGNATURES = {
    re.compile(r"\{\\rtf"): "this is RTF; save it as docx or as plain text",
    re.compile(r"(?:<\?xml[^>]*>\s*)?<mediawiki"): (
        "this is a MediaWiki dump, whose text is full of templates; run WikiExtractor on it first"
    ),
    re.compile("version https://git-lfs"): "this is a Git LFS pointer; run git lfs pull",
    re.compile(r"(?:\s*%[^\n]*+)*+\s*\\documentclass"): f"this is LaTeX; {_CODE_HINT}",
    re.compile(r"\s*window\.YTD\."): (
        'this is a Twitter archive; delete everything before its first "[", and save it as .json'
    ),
}
_SIGNATURES = {
    re.compile(r"\s*WARC/\d"): "wet",
    re.compile(r"\s*@(?:UTF8|Begin)\s*\n"): "chat",
    re.compile(r"#\s*global\.columns\s*="): "vertical",
}
_HTML = re.compile(r"(?is)\s*(?:<[?!][^>]*>\s*)*<(?:!doctype html|html|head|body|div|h1|meta)\b")
_XML = re.compile(
    r"(?i)\s*<(?:\?xml|!--|!doctype|(?:bncdoc|corpus|doc|document|tei|text|article|p|s)[\s>])"
)
# A first tag with an attribute, or with another tag after it, that is no inline formatting.
_OTHER_XML = re.compile(
    r"""\s*<(?!(?:a|b|i|u|em|font|span|strong)\b)[\w:.-]+(?:\s+[\w:-]+=["']|>\s*<\w)"""
)
_TREE = re.compile(r"(?:\s|\*x\*.*)*\(\s*\(?[A-Z][\w=-]*\s[^)]{0,40}\([A-Z]")
_NUMBERED_SENTENCES = re.compile(r"(?:\d+\t[^\t\n]*\n){3}")
_HEADER = re.compile(r"""["']?[\w .:-]{0,30}["']?(?:[,;\t|]["']?\w[\w .:-]{0,30}["']?)+\r?\n""")


def detect_format(stream: Stream, options: ReadOptions) -> str:
    """Return the format of `stream`. A binary signature overrides `options.format`.

    Raises:
        ParseError: The file is in a format that has no reader.
    """
    table_format = detect_table_format(stream)
    if stream.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    if stream.head[257:262] == b"ustar":
        return "tar"
    if stream.head.startswith(b"%PDF-"):
        return "pdf"
    if table_format in ("parquet", "arrow"):
        return table_format
    if stream.head.startswith(b"\xd0\xcf\x11\xe0"):
        raise ParseError("this is an old or encrypted Office file; save it as docx or xlsx")
    if stream.is_binary:
        raise ParseError("this is a binary file of no known format; convert or remove it")
    if options.format:
        return options.format
    _reject_unsupported_text(stream)
    for signature, format in _SIGNATURES.items():
        if signature.match(stream.sample):
            return format
    extension_format = _FORMATS_BY_EXTENSION.get(stream.extension)
    if extension_format in ("html", "markdown", "vertical", "chat"):
        return extension_format
    return table_format or _detect_text_format(stream.sample, extension_format, options)


def _reject_unsupported_text(stream: Stream) -> None:
    for signature, reason in _UNSUPPORTED_SIGNATURES.items():
        if signature.match(stream.sample):
            raise ParseError(reason)
    if stream.extension in _CODE_EXTENSIONS:
        raise ParseError(f"a .{stream.extension} file is source code or markup; {_CODE_HINT}")


def _detect_text_format(sample: str, extension_format: str | None, options: ReadOptions) -> str:
    """Identify the corpus formats that are distributed as .txt or with no extension."""
    has_field_name = bool(options.text_field and not options.text_field.isdecimal())
    if not (extension_format == "csv" and has_field_name) and is_vertical(sample):
        return "vertical"
    if extension_format == "csv":
        return "csv"
    if _HTML.match(sample):
        return "html"
    if is_coca(sample):
        return "coca"
    if ("-->" in sample or "Dialogue:" in sample) and CUE_TIMING.search(sample):
        return "subtitles"
    if detect_tagging(sample):
        return "tagged"
    if extension_format == "xml" or _XML.match(sample) or _OTHER_XML.match(sample):
        return "xml"
    if _TREE.match(sample):
        return "trees"
    return "csv" if _is_table(sample, options) else "text"


def _is_table(sample: str, options: ReadOptions) -> bool:
    """Return whether a header names the text column, or lines are a number, a tab and a text."""
    if header := _HEADER.match(sample):
        names = [name.strip("\"'\r\n") for name in re.split(r"[,;\t|]", header[0])]
        return bool(find_text_field_by_name(names, options))
    return bool(_NUMBERED_SENTENCES.match(sample))
