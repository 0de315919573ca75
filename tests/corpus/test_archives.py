"""zip and tar, and the documents that are binary: docx, EPUB and PDF."""

import gzip
import io
import sys
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aspectual.corpus.scan import ShardEnd
from tests.corpus.support import (
    build_zip,
    read_corpus,
    read_passages,
    read_sentences,
    scan_items,
    write_file,
)


def build_tar(files, mode="w:gz"):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode=mode) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


def build_members():
    pq.write_table(pa.table({"text": ["I began four."]}), parquet := io.BytesIO())
    return {
        "c/.git/log": b"I began hiding.",
        "__MACOSX/a.txt": b"I began hiding.",
        "c/1.txt": b"I began one.",
        "c/2.md.gz": gzip.compress(b"I *began* two."),
        "c/3.zip": build_zip({"a.jsonl": '{"text": "I began three."}'}),
        "c/4.parquet": parquet.getvalue(),
        "c/5.png": bytes(50),
        "c/6.txt": b"I began five.",
    }


@pytest.mark.parametrize("build_archive", [build_zip, build_tar])
def test_archive_is_read_as_directory(tmp_path, build_archive):
    path = write_file(tmp_path, "corpus", build_archive(build_members()))
    found, (skip,) = read_corpus(path)
    assert [text[8:-1] for text, _ in found] == ["one", "two", "three", "four", "five"]
    assert skip.source["path"] == f"{path}!/c/5.png"
    assert read_passages(path)[2].source["path"] == f"{path}!/c/3.zip!/a.jsonl"


@pytest.mark.parametrize("build_archive", [build_zip, build_tar])
def test_reading_resumes_from_any_shard(tmp_path, build_archive):
    path = write_file(tmp_path, "corpus", build_archive(build_members()))
    items = scan_items(path)
    ends = [index for index, item in enumerate(items) if isinstance(item, ShardEnd)]
    assert sum(items[index].stored_bytes for index in ends) == path.stat().st_size
    for index in ends:
        assert scan_items(path, start=items[index].next_position) == items[index + 1 :]


def test_damaged_zip_member_is_skipped_alone(tmp_path):
    data = build_zip({"a.txt": "I began one.", "b.txt": "I began two."}).replace(b"one", b"ten")
    found, (skip,) = read_corpus(write_file(tmp_path, "a.zip", data))
    assert (found, "damaged" in skip.reason) == ([("I began two.", 1)], True)


@pytest.mark.parametrize("build_archive", [build_zip, build_tar])
def test_truncated_archive_is_reported(tmp_path, build_archive):
    data = build_archive({f"{n}.txt": str(7 ** (n + 4000)).encode() for n in range(9)})
    _, skips = read_corpus(write_file(tmp_path, "corpus", data[: len(data) // 2]))
    assert skips and all("fetch it again" in skip.reason for skip in skips)


def build_numbered_tar(numbers):
    """Return an uncompressed tar archive in which each file takes 1,024 bytes."""
    return build_tar({f"{number}.txt": b"I began %d." % number for number in numbers}, "w")


def test_tar_reader_continues_past_damaged_header(tmp_path):
    data = bytearray(build_numbered_tar(range(4)))
    data[1024 + 5] ^= 1
    sentences, (skip,) = read_corpus(write_file(tmp_path, "a.tar", bytes(data)))
    assert [text for text, _ in sentences] == ["I began 0.", "I began 2.", "I began 3."]
    assert "header at byte 1,024 is damaged" in skip.reason


@pytest.mark.parametrize("length", [2048, 2100])
def test_tar_truncated_between_members_is_reported(tmp_path, length):
    data = build_numbered_tar(range(4))[:length]
    sentences, (skip,) = read_corpus(write_file(tmp_path, "a.tar", data))
    assert (len(sentences), "truncated" in skip.reason) == (2, True)


def test_concatenated_tars_are_both_read(tmp_path):
    path = write_file(tmp_path, "a.tar", build_numbered_tar([1]) + build_numbered_tar([2]))
    assert read_sentences(path) == ["I began 1.", "I began 2."]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_zip_members_with_one_name_are_each_read_once(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        for text in ("I began one.", "I began two.", "I began one."):
            archive.writestr("a.txt", text)
    assert read_sentences(path) == ["I began one.", "I began two."]


def test_archive_depth_is_limited(tmp_path):
    data = b"I began."
    for _ in range(5):
        data = build_zip({"a": data})
    assert "inside 4 others" in read_corpus(write_file(tmp_path, "a.zip", data))[1][0].reason


def test_url_listing_excludes_hidden_directories(tmp_path):
    (tmp_path / ".home" / "c" / ".git").mkdir(parents=True)
    directory, files = (
        tmp_path / ".home" / "c",
        {"a.txt": "I began.", ".git/b.txt": "I began hiding."},
    )
    for name, text in files.items():
        write_file(directory, name, text)
    archive = write_file(tmp_path, "a.zip", build_zip(files))
    for url in (
        directory.as_uri(),
        f"{directory.as_uri()}/**/*.txt",
        f"zip://**::{archive.as_uri()}",
    ):
        assert read_sentences(url) == ["I began."]


@pytest.mark.parametrize("body_name", ["word/document.xml", "word/document2.xml"])
def test_docx_reader_yields_body_text(tmp_path, body_name):
    body = """<w:document xmlns:w="w"><w:body><w:p><w:r><w:t>Notes</w:t></w:r></w:p>\
<w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr><w:r><w:t>I be</w:t></w:r><w:r><w:t>gan</w:t><w:tab/>\
</w:r><w:del><w:r><w:delText>no </w:delText></w:r></w:del><w:instrText>REF a</w:instrText>\
<w:r><w:t>a well</w:t><w:noBreakHyphen/><w:t>made &amp; long book.</w:t></w:r></w:p>\
</w:body></w:document>"""
    properties = '<p xmlns:dc="dc"><dc:creator>Ada</dc:creator></p>'
    files = {body_name: body, "docProps/core.xml": properties}
    path = write_file(tmp_path, "a.docx", build_zip(files))
    assert read_corpus(path) == ([("I began a well-made & long book.", 2)], [])
    assert read_passages(path, keep="creator")[0].source["creator"] == "Ada"


def test_epub_reader_follows_spine(tmp_path):
    items = "".join(
        f'<item id="{name}" href="{name}%201.xhtml" media-type="application/xhtml+xml"/>'
        for name in "ab"
    )
    files = {
        "META-INF/container.xml": '<c xmlns="c"><rootfile full-path="O/book.opf"/></c>',
        "O/book.opf": f'<package xmlns="p"><metadata><date>1901</date></metadata>{items}'
        '<spine><itemref idref="b"/><itemref idref="a"/></spine></package>',
        "O/a 1.xhtml": "<html><title/><p>I \ufb01nished it.</p></html>",
        "O/b 1.xhtml": "<html><p>I be&#173;gan it.</p></html>",
    }
    path = write_file(tmp_path, "a.epub", build_zip(files))
    assert read_sentences(path) == ["I began it.", "I finished it."]
    source = {"path": f"{path}!/O/b 1.xhtml", "line": 1, "date": "1901"}
    assert read_passages(path, keep="date")[0].source == source
    damaged = write_file(tmp_path, "c.epub", build_zip(files).replace(b"be&#173;", b"be&#174;"))
    sentences, (skip,) = read_corpus(damaged)
    assert (sentences, skip.source["path"]) == ([("I finished it.", 1)], f"{damaged}!/O/b 1.xhtml")
    files["META-INF/encryption.xml"] = '<e><CipherReference URI="O/a%201.xhtml"/></e>'
    assert "DRM" in read_corpus(write_file(tmp_path, "b.epub", build_zip(files)))[1][0].reason


def build_pdf(*pages):
    """Write a PDF with some lines on item page. A reader rebuilds the index that it lacks."""
    kids = " ".join(f"{10 + 2 * n} 0 R" for n in range(len(pages)))
    objects = {
        1: "<</Type/Catalog/Pages 2 0 R>>",
        2: f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]/MediaBox[0 0 600 800]>>",
        3: "<</Type/Font/Subtype/Type1/BaseFont/Times-Roman>>",
    }
    for n, lines in enumerate(pages):
        text = "BT /F 12 Tf 14 TL 50 750 Td " + "".join(f"({line})'" for line in lines) + " ET"
        resources = "/Resources<</Font<</F 3 0 R>>>>"
        objects[10 + 2 * n] = f"<</Type/Page/Parent 2 0 R{resources}/Contents {11 + 2 * n} 0 R>>"
        objects[11 + 2 * n] = f"<</Length {len(text)}>>stream\n{text}\nendstream"
    body = "".join(f"{number} 0 obj\n{item}\nendobj\n" for number, item in objects.items())
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF"


def test_pdf_reader_drops_running_heads(tmp_path):
    first = [
        "A Long Week",
        "It had rained for a week when I start-",
        "ed a book. We \\256nished",
        "1",
    ]
    second = ["A Long Week", "the soup on the next day.", "2"]
    assert read_corpus(write_file(tmp_path, "a.pdf", build_pdf(first, second))) == (
        [
            ("It had rained for a week when I started a book.", 1),
            ("We finished the soup on the next day.", 2),
        ],
        [],
    )


def test_unreadable_pdf_reports_cause(tmp_path, monkeypatch):
    def get_reason(data):
        return read_corpus(write_file(tmp_path, "a.pdf", data))[1][0].reason

    assert "OCR" in get_reason(build_pdf([]))
    assert "damaged" in get_reason("%PDF-1.4 and no more")
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    assert "'formats' extra" in get_reason(build_pdf(["I began."]))
