import bz2
import csv
import gzip
import io
import json
import lzma
import re

import fsspec
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from compression import zstd
from hypothesis import given, settings
from hypothesis import strategies as st

from aspectual.corpus.discovery import find_files
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.passages import Passage
from aspectual.corpus.shards import Position, iter_shards
from aspectual.errors import InputError
from aspectual.io import blocks, streams
from tests.corpus.support import (
    get_detected_formats,
    read_corpus,
    read_passages,
    read_sentences,
    scan_items,
    write_file,
)

TEXTS = [
    "It rained. Zoë started the café’s book, slowly.",
    "Nothing here.",
    'He began; she said "go".',
]
EXPECTED = ["Zoë started the café’s book, slowly.", 'He began; she said "go".']
PLAIN = "\n\n".join(TEXTS) + "\n"
JSONL = "".join(json.dumps({"id": n, "text": text}) + "\n" for n, text in enumerate(TEXTS))


def format_table(separator, header=("id", "text")):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([header, *enumerate(TEXTS)])
    return file.getvalue()


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text_reader_detects_encoding_and_line_ends(tmp_path, encoding, end):
    data = PLAIN.replace("\n", end).replace("the ", "the\xa0").encode(encoding)
    assert read_corpus(write_file(tmp_path, "a.txt", data)) == (
        list(zip(EXPECTED, [1, 5], strict=True)),
        [],
    )


@pytest.mark.parametrize(
    ("name", "data", "lines"),
    [
        ("a.txt.gz", gzip.compress(PLAIN.encode()), [1, 5]),
        ("a.BZ2", bz2.compress(PLAIN.encode("utf-16")), [1, 5]),
        ("a.jsonl.xz", lzma.compress(JSONL.encode()), [1, 3]),
        ("a.json.zst", zstd.compress(JSONL.encode()), [1, 3]),
        ("a.jsonl", "\n" + JSONL.replace('"text"', '"Content"'), [2, 4]),
        ("a.csv", format_table(","), [2, 4]),
        ("a.csv", "My corpus;\n\n" + format_table(";", ("ID", " Text ")) + ";\n", [4, 6]),
        ("a.tsv", format_table("\t"), [2, 4]),
        ("b.tsv", "".join(f"{n}\t{text}\n" for n, text in enumerate(TEXTS)), [1, 3]),
        ("b.txt", "".join(f"{n}\t{text}\n" for n, text in enumerate(TEXTS)), [1, 3]),
        ("c.txt", format_table("\t"), [2, 4]),
        ("c.csv", "\n".join(TEXTS), [1, 3]),
        ("d.csv", "Some notes of mine.\ntext\n" + "\n".join(TEXTS), [3, 5]),
        ("e.csv", format_table(",").split("\n", 1)[1].replace("1,", "article,"), [1, 3]),
        ("wiki_00", JSONL, [1, 3]),
        ("RC.zst", zstd.compress(JSONL.encode()), [1, 3]),
        ("download", gzip.compress(format_table(",").encode()), [2, 4]),
        ("b.jsonl", JSONL.replace('"id": 0', '"id": NaN').replace("2,", '"\\ud83d",'), [1, 3]),
        ("a.json", json.dumps(TEXTS, indent=1), [1, 3]),
        ("b.json", json.dumps([{"id": "x", "review": text} for text in TEXTS]), [1, 3]),
        ("c.json", json.dumps({"data": [{"text": text} for text in TEXTS]}, indent=1), [1, 1]),
        ("d.json", "\n".join(json.dumps({"text": text}, indent=2) for text in TEXTS), [1, 3]),
        ("a.csv", "text\n" + "\n".join(TEXTS), [2, 4]),
        ("a.conllu", "".join(f"# id = 1\n# text = {s}\n1\tbegan\t_\n\n" for s in EXPECTED), [2, 6]),
        ("b.conllu", "".join(f"#\xa0text\xa0= {s}\n\n" for s in EXPECTED), [1, 3]),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_reader_detects_format(tmp_path, name, data, lines):
    assert read_corpus(write_file(tmp_path, name, data)) == (
        list(zip(EXPECTED, lines, strict=True)),
        [],
    )


def test_parquet_reader_keeps_nested_fields(tmp_path):
    rows = [{"body": text, "meta": {"url": f"u{n}"}} for n, text in enumerate(TEXTS)]
    pq.write_table(pa.Table.from_pylist(rows), path := tmp_path / "a.parquet")
    sources = [e.source for e in scan_items(path, keep=("meta.url",)) if isinstance(e, Passage)]
    assert [(s["line"], s["meta.url"]) for s in sources] == [(1, "u0"), (3, "u2")]


def test_fsspec_url_is_read():
    fsspec.filesystem("memory").pipe("/corpus/a.jsonl.gz", gzip.compress(JSONL.encode()))
    for url in ("memory://corpus", "memory://corpus/*.gz"):
        assert [text for text, _ in read_corpus(url)[0]] == EXPECTED


def test_late_legacy_byte_is_decoded(tmp_path):
    data = ("Nothing here at all.\n\n" * 120_000 + PLAIN).encode("cp1252")
    assert read_corpus(write_file(tmp_path, "a.txt", data))[0] == [
        (EXPECTED[0], 240_001),
        (EXPECTED[1], 240_005),
    ]


def test_encoding_option_overrides_detection(tmp_path):
    path = write_file(tmp_path, "a.txt", "He began Łódź.".encode("cp1250"))
    assert read_corpus(path, encoding="cp1250")[0] == [("He began Łódź.", 1)]


@settings(max_examples=15)
@given(
    size=st.integers(5000, 12_000),
    gap=st.sampled_from([" ", "\n", "\n\n"]),
    context=st.integers(0, 2),
)
def test_block_size_does_not_change_sentences_or_context(tmp_path_factory, size, gap, context):
    text = gap.join(f"Café {n} opened. Mr. Lee began\nthe “{n}th” song." for n in range(800))
    path = write_file(tmp_path_factory.mktemp("cut"), "a.txt", text)

    def read_with_context():
        contexts = [e.context for e in scan_items(path, context=context) if isinstance(e, Passage)]
        return read_corpus(path, context=context), [item for item in contexts if item]

    expected = read_with_context()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "CHUNK_BYTES", size)
        assert read_with_context() == expected
    assert len(expected[0][0]) == 800


def test_scanner_processes_yield_same_items(tmp_path):
    write_file(tmp_path, "a.txt", PLAIN * 30 + "Nothing.\n\n" * 110_000 + PLAIN)
    write_file(tmp_path, "b.jsonl", JSONL)
    assert scan_items(tmp_path, scanner_count=2) == scan_items(tmp_path)


@pytest.mark.parametrize(
    ("name", "data", "line", "reason", "read_count"),
    [
        ("a.jsonl", JSONL.replace("Nothing", 'a"b'), 2, "not valid JSON", 2),
        ("a.jsonl", JSONL.replace('"Nothing here."', "7"), 2, "no text", 2),
        ("a.jsonl", '{"a": "began", "b": "x"}', 1, "`text_field=`", 0),
        ("a.png", bytes(range(256)) * 4, 1, "binary", 0),
        ("a.csv", format_table(",").replace("Nothing", '"Nothing'), 3, "quotation mark", 2),
        ("a.csv", format_table(",").replace("Nothing", "No,thing"), 3, "expected 2 cells", 2),
        ("a.csv", format_table(",").replace("1,Nothing", "Nothing"), 3, "expected 2 cells", 2),
        ("a.parquet", "PAR1 and no more", 1, "damaged", 0),
        ("a.gz", b"\x1f\x8b and no more", 1, "damaged", 0),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 15 else "",
)
def test_invalid_record_is_skipped_and_rest_is_read(tmp_path, name, data, line, reason, read_count):
    found, (skip,) = read_corpus(write_file(tmp_path, name, data))
    assert (skip.source["line"], [text for text, _ in found]) == (line, EXPECTED[:read_count])
    assert reason in skip.reason


def test_stray_byte_does_not_affect_other_lines(tmp_path):
    data = PLAIN.encode().replace(b"Nothing", b"Caf\xe9")
    assert [text for text, _ in read_corpus(write_file(tmp_path, "a.txt", data))[0]] == EXPECTED


@pytest.mark.parametrize("suffix", [".gz", ".xz", ".zst"])
def test_truncated_compressed_file_yields_its_start(tmp_path, suffix):
    compress = {".gz": gzip, ".xz": lzma, ".zst": zstd}[suffix].compress
    data = compress("".join(f'{{"text": "I began {n**3}."}}\n' for n in range(30_000)).encode())
    found, (skip,) = read_corpus(write_file(tmp_path, f"a.jsonl{suffix}", data[: len(data) // 2]))
    assert found == [(f"I began {n**3}.", n + 1) for n in range(skip.source["line"] - 1)]
    assert len(found) > 5000


def test_find_files_orders_and_deduplicates(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    paths = [str(write_file(tmp_path, name, "x")) for name in ("b[1].txt", "sub/a.txt", ".hidden")]
    named = [paths[1], tmp_path, paths[0], f"{tmp_path}/*.txt"]
    assert [file.path for file in find_files(named)] == [paths[1], paths[0]]
    with pytest.raises(InputError, match="does not exist"):
        find_files([tmp_path / "absent"])


def test_mixed_encodings_are_both_decoded(tmp_path):
    data = "Dvořák began it for €5.\n\n".encode() + "He began a café.".encode("cp1252")
    assert read_sentences(write_file(tmp_path, "a.txt", data)) == [
        "Dvořák began it for €5.",
        "He began a café.",
    ]


@pytest.mark.parametrize(
    ("data", "encoding"),
    [
        (b"I began \x81 it.", None),
        (b"I began \xe9 it.", "utf-8"),
        ("I began \ud800 it.".encode("utf-16", "surrogatepass"), None),
    ],
)
def test_undecodable_byte_becomes_surrogate(tmp_path, data, encoding):
    (passage,) = read_passages(write_file(tmp_path, "a.txt", data), encoding=encoding)
    assert re.fullmatch("I began [\ud800-\udfff] it.", passage.text)


def test_zstd_long_window_is_read(tmp_path):
    compressor = zstd.ZstdCompressor()
    frame = bytearray(compressor.compress(JSONL.encode()) + compressor.flush())
    frame[5] = (31 - 10) << 3  # the window's size, as `zstd --long=31` declares it
    with pytest.raises(zstd.ZstdError):
        zstd.decompress(frame)
    assert read_sentences(write_file(tmp_path, "a.zst", bytes(frame))) == EXPECTED


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_oversized_record_is_skipped_alone(tmp_path, monkeypatch, name):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 1000)
    monkeypatch.setattr(blocks, "MAX_RECORD_BYTES", 3000)
    data = JSONL if name == "a.jsonl" else format_table(",").split("\n", 1)[1]
    found, (skip,) = read_corpus(
        write_file(tmp_path, name, data.replace("Nothing", "long " * 2000))
    )
    assert found == list(zip(EXPECTED, [1, 3], strict=True))
    assert (skip.source["line"], "limit" in skip.reason) == (2, True)


@pytest.mark.parametrize(
    ("record", "field"),
    [
        ({"id": "a1", "tokens": ["I", "began", "Al", "'s", "."]}, "tokens"),
        ({"id": "a1", "sentences": [["Hi", "."], ["I", "began", "Al", "'s", "."]]}, "sentences"),
        (
            {"tokens": [{"file_type": w} for w in ["I", "began", "Al", "'s", "."]]},
            "tokens.file_type",
        ),
        ({"id": "a1", "turns": ["Say more", "I began Al's."]}, "turns"),
        ({"id": "a", "chat": [{"role": "user", "content": "I began Al's."}]}, "chat.content"),
        ({"paragraph": 3, "said": "I began Al's."}, "said"),
    ],
)
def test_text_field_may_be_list_or_nested(tmp_path, record, field):
    path = write_file(tmp_path, "a.jsonl", json.dumps(record))
    assert read_sentences(path) == ["I began Al's."]
    assert get_detected_formats(path) == {f"jsonl, field {field}"}


def test_unquoted_tsv_keeps_quotation_marks(tmp_path):
    texts = ['"I began it.', "She started.", 'We began too."', '"He began."', '"Go," I began.']
    rows = "".join(f"{n}\t{text}\tnews\n" for n, text in enumerate(texts))
    assert read_sentences(write_file(tmp_path, "a.tsv", "id\ttext\tgenre\n" + rows)) == texts


@pytest.mark.parametrize("file_type", ["parquet", "file", "stream"])
def test_columnar_reader_keeps_nanoseconds(tmp_path, file_type):
    times = pa.array([1_700_000_000_123_456_789] * 3, pa.timestamp("ns"))
    rows, path = pa.table({"text": TEXTS, "at": times}), tmp_path / "data"
    if file_type == "parquet":
        pq.write_table(rows, path)
    else:
        with getattr(pa.ipc, f"new_{file_type}")(path, rows.schema) as writer:
            writer.write(rows)
    assert read_sentences(path) == EXPECTED
    assert read_passages(path, keep="at")[0].source["at"] == "2023-11-14 22:13:20.123456789"


def test_parquet_reader_bounds_memory(tmp_path):
    pq.write_table(pa.table({"text": ["word " * 200_000] * 60}), path := tmp_path / "a.parquet")
    before = pa.total_allocated_bytes()
    shards = iter_shards(find_files([path]), ReadOptions(), Position())
    assert max(pa.total_allocated_bytes() - before for _ in shards) < 15_000_000


def test_workbook_reader_needs_sheet_option(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    for row in [["My corpus"], [], ["id", "Sentence"], *enumerate(TEXTS)]:
        book.active.append(row)
    book.create_sheet("Notes").append(["I began these notes."])
    book.save(path)
    assert "`sheet=`" in read_corpus(path)[1][0].reason
    assert read_corpus(path, sheet="Sheet") == (list(zip(EXPECTED, [4, 6], strict=True)), [])


def test_pipe_format_is_detected_from_content(monkeypatch):
    def read_pipe(data, **options):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        return read_sentences("-", **options)

    assert (
        read_pipe(JSONL.encode(), keep="id") == read_pipe(gzip.compress(PLAIN.encode())) == EXPECTED
    )
    with pytest.raises(InputError, match="cannot keep 'url'"):
        read_pipe(JSONL.encode(), keep="url")


@pytest.mark.parametrize(
    ("name", "data", "options", "message"),
    [
        ("a.txt", PLAIN, {"text_field": "body"}, "`text_field=` applies to nothing.*read as text"),
        ("a.txt", PLAIN, {"keep": "url"}, "cannot keep 'url'"),
        ("a.jsonl", JSONL, {"keep": "id,ulr"}, "cannot keep 'ulr'.*found: id, text"),
        ("a.csv", format_table(","), {"sheet": "One"}, "`sheet=` applies to nothing"),
        ("a.html", PLAIN, {"sentence_per_line": True}, "`sentence_per_line=` applies to nothing"),
    ],
    ids=range(5),
)
def test_inapplicable_option_is_rejected(tmp_path, name, data, options, message):
    with pytest.raises(InputError, match=message):
        read_corpus(write_file(tmp_path, name, data), **options)


def test_option_may_apply_to_part_of_corpus(tmp_path):
    write_file(tmp_path, "README", "Notes.")
    write_file(tmp_path, "a.jsonl", JSONL * 200 + '{"text": "I began.", "url": "u"}')
    assert read_passages(tmp_path, text_field="text", keep="url")[-1].source["url"] == "u"
    assert read_passages(tmp_path, keep="year", allow_missing=True)[0].source["year"] is None


def test_earlier_output_is_not_read(tmp_path):
    candidate = {"version": 1, "id": "a", "task": "nli", "sentence": "I began.", "anchor": {}}
    write_file(tmp_path, "a.txt", PLAIN)
    write_file(tmp_path, "out.jsonl", json.dumps(candidate))
    manifest = write_file(
        tmp_path, "out.jsonl.manifest.json", '{"version": 1, "aspectual": "0.1.0"}'
    )
    assert read_sentences(tmp_path) == EXPECTED
    manifest.unlink()
    found, (skip,) = read_corpus(tmp_path)
    assert (len(found), "earlier output" in skip.reason) == (2, True)
    assert read_sentences(tmp_path / "out.jsonl", text_field="sentence") == ["I began."]
