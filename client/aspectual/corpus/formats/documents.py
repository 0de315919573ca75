"""Word documents and EPUB books, which are zip archives of markup."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote
from zipfile import ZipFile

from defusedxml import ElementTree

from aspectual.corpus.chunks import Chunk, build_chunks, build_skip_chunk, build_source
from aspectual.corpus.formats.archives import format_member_name, open_zip_member
from aspectual.corpus.formats.dialects import DOCX, HTML
from aspectual.corpus.formats.markup import iter_markup_documents
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.passages import Document
from aspectual.io.streams import ParseError, report_corruption

EPUB_CONTAINER = "META-INF/container.xml"

_DOCX_BODY = re.compile(r"word/document\d*\.xml")  # Word Online writes document2.xml.
_DOCX_NOTES = ("word/footnotes.xml", "word/endnotes.xml")
_DOCX_PROPERTIES = "docProps/core.xml"
_EPUB_ENCRYPTION = "META-INF/encryption.xml"
_MAX_INDEX_BYTES = 32 * 2**20


def find_docx_body(archive: ZipFile) -> str | None:
    """Return the name of a Word document's main part, or None if `archive` is not one."""
    return next(filter(_DOCX_BODY.fullmatch, archive.namelist()), None)


def read_docx(archive: ZipFile, path: str, options: ReadOptions) -> Iterator[Chunk]:
    """Read the body and then the notes. A paragraph's number is its line."""
    return build_chunks(_iter_docx_documents(archive, path, options), "docx", options)


def read_epub(archive: ZipFile, path: str, options: ReadOptions) -> Iterator[Chunk]:
    """Read the chapters in order, each under its own path."""
    with report_corruption("book"):
        package_name = _parse_index(archive, EPUB_CONTAINER).find(".//{*}rootfile").get("full-path")
        package = _parse_index(archive, package_name)
        fields = _parse_metadata(package.find("{*}metadata"))
        chapters = _list_chapters(package, posixpath.dirname(package_name))
        if _EPUB_ENCRYPTION in archive.namelist():  # It may list only fonts.
            encrypted = _parse_index(archive, _EPUB_ENCRYPTION).findall(".//{*}CipherReference")
            if any(unquote(item.get("URI", "")) in chapters for item in encrypted):
                raise ParseError("this book is locked by DRM; use a copy that is not")
    for chapter in chapters:
        name = format_member_name(path, chapter)
        try:
            documents = _iter_chapter_documents(archive, name, chapter, fields, options)
            yield from build_chunks(documents, "epub", options)
        except ParseError as error:
            yield build_skip_chunk(name, error.line, str(error))


def _iter_docx_documents(archive: ZipFile, path: str, options: ReadOptions) -> Iterator[Document]:
    names = archive.namelist()
    fields = {}
    if _DOCX_PROPERTIES in names:
        with report_corruption("document"):
            fields = _parse_metadata(_parse_index(archive, _DOCX_PROPERTIES))
    number = 0
    for name in filter(names.__contains__, (find_docx_body(archive) or "", *_DOCX_NOTES)):
        with open_zip_member(archive, name, path) as stream:
            for document in iter_markup_documents(stream, DOCX, ReadOptions()):
                number += 1
                document.source = build_source(path, number, fields, options)
                yield document


def _iter_chapter_documents(
    archive: ZipFile, name: str, chapter: str, fields: dict[str, str], options: ReadOptions
) -> Iterator[Document]:
    with open_zip_member(archive, chapter, name) as stream:
        for document in iter_markup_documents(stream, HTML, ReadOptions()):
            document.source = build_source(name, document.source["line"], fields, options)
            yield document


def _list_chapters(package: Any, directory: str) -> list[str]:
    """Return the files of the spine, except a table of contents."""
    items = {item.get("id"): item for item in package.findall(".//{*}item")}
    chapters = []
    for reference in package.findall(".//{*}itemref"):
        item = items[reference.get("idref")]
        if "html" in item.get("media-type", "") and "nav" not in item.get("properties", ""):
            path = posixpath.join(directory, unquote(item.get("href")))
            chapters.append(posixpath.normpath(path))
    return chapters


def _parse_index(archive: ZipFile, name: str) -> Any:
    """Parse one of the small files that describe the others."""
    with archive.open(name) as file:
        return ElementTree.fromstring(file.read(_MAX_INDEX_BYTES))


def _parse_metadata(metadata: Any) -> dict[str, str]:
    """Return the first title, creator, date and so on."""
    fields: dict[str, str] = {}
    for element in metadata if metadata is not None else ():
        if element.text:
            fields.setdefault(element.tag.rpartition("}")[2].lower(), element.text.strip())
    return fields
