"""Each format gives the sentences that plain text would."""

import csv
import io
import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aspectual.corpus.detokenization import detokenize
from aspectual.errors import InputError
from aspectual.io import records, streams
from tests.corpus.support import (
    get_detected_formats,
    read_corpus,
    read_passages,
    read_sentences,
    write_file,
)

EXPECTED = ["Zoë started reading Al's book (slowly).", "We hadn't finished it, had we?"]
TOKENS = [
    ["Zoë", "started", "reading", "Al", "'s", "book", "(", "slowly", ")", "."],
    ["It", "rained", "."],
    ["We", "had", "n't", "finished", "it", ",", "had", "we", "?"],
]


def format_tokens(template, between="", around="{}\n"):
    """Write every token by `template`, and every sentence by `around`."""
    written = (
        between.join(template.format(word=word, n=n) for n, word in enumerate(words, 1))
        for words in TOKENS
    )
    return "".join(map(around.format, written))


HTML = """<!DOCTYPE html>
<html><head><title>I began a title</title><meta name="Author" content="Ada">
<style>p { content: "I began" }</style><script>if (a<b) began("<p>it</p>")</script>
<body><nav><ul><li>Get started</ul></nav><h1>Notes</h1>
<p>Zo&euml; <b>start</b>ed <a href="x.html">reading</a>
Al&#39;s book (slowly).<p>It rained<br><br>We hadn't <!-- began --> finished it, had we?
<pre><code>job.started()</code></pre>
"""
TEI = """<?xml version="1.0"?>
<!DOCTYPE TEI SYSTEM "lost.dtd">
<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader><title>I began a title</title>
<date when="1961"/><classCode>fiction</classCode></teiHeader><text xml:id="t1"><body>
<head>One</head><p><persName>Zo&euml;</persName> started<note>It began here.</note> read-
<lb break="no"/>ing <unknown>Al's</unknown> book <pb n="2"/>(slowly).</p>
<p>Salt & pepper</p><lg><l>We hadn't finished it,</l>
<l>had we?</l></lg></body></text></TEI>
"""
BNC = """<bncDoc xml:id="A00"><teiHeader><title>I began</title></teiHeader><wtext type="FICTION">
<s n="1"><w c5="NP0">Zoë </w><w>started </w><w>reading </w><w>Al</w><w>'s </w><w>book </w>\
<c>(</c><mw><w>slowly</w></mw><c>)</c><c>.</c></s>
<s n="2"><w>We </w><w>had</w><w>n't </w><pause/><w>finished </w><w>it</w><c>, </c><w>had </w>\
<w>we</w><c>?</c></s></wtext></bncDoc>"""
RECORDS = f"""<posts><post><genre>news</genre><title>Notes</title><body>{EXPECTED[0]}</body></post>
<post><title>More</title><body><![CDATA[{EXPECTED[1]}]]></body></post></posts>"""
WIKI = f"""<doc id="7" title="Notes">\nNotes\n\n{EXPECTED[0]}\n</doc>
<doc id="8" title="More">\nMore\n\nIt rained.\n{EXPECTED[1]}\n</doc>\n"""
MARKDOWN = """---
title: "I began a title"
---
# Notes

Zoë **started** [reading](http://x.org/a.html)
Al's `book` (slowly).[^1]

```
job.started()

began = 1
```
| a | b |
|---|---|
| We hadn't _finished_ it, had we? | ![I began](a.png) |
"""
SRT = """1
00:00:01,000 --> 00:00:03,000
- [music began]
- ANN: <i>Zoë started</i> reading...

2
00:00:03,500 --> 00:00:05,000
...in

3
00:00:20,000 --> 00:00:21,000
{\\an8}We hadn't
finished it,

4
00:00:21,000 --> 00:00:22,000
had we?
""".replace("reading...", "...").replace("...in", "...reading Al's book (slowly).")
VTT = """WEBVTT

NOTE I began this file

intro
00:01.000 --> 00:03.000 align:start
<v Ann>Zoë started reading

00:03.000 --> 00:04.000
Zoë started reading
Al&#39;s book (slowly).

00:04.000 --> 00:05.000
We hadn't finished it, had we?
"""
ASS = """[Script Info]\nTitle: I began\n[Events]
Dialogue: 0,0:00:01.00,0:00:03.00,Default,,0,0,0,,Zoë {\\i1}started\\Nreading Al's book (slowly).
Dialogue: 0,0:00:03.00,0:00:04.00,Default,,0,0,0,,We hadn't finished it, had we?
"""
VERTICAL = format_tokens("{word}\tX\tbegan\n", around="<s id='s'>\n{}</s>\n")
VERTICAL = f'<text id="t1" genre="news" year=1961>\n<p>\n{VERTICAL}</p>\n</text>\n'
CONLL = format_tokens("{n}\t{word}\tbegan\tX\t_\t_\t0\tdep\t_\t_\n")
MULTIWORD = "2-3\thadn't\t_\t_\t_\t_\t_\t_\t_\t_\n2\thad\t"
CONLLU = "# newdoc id = d1\n# meta::genre = news\n" + CONLL.replace("2\thad\t", MULTIWORD)
SENSES = """<corpus>
<instance id="i1"><answer id="a1" sense="text"/><context>I began a line.</context></instance>
<instance id="i2"><answer id="a2" sense="cord"/><context>I finished a line.</context></instance>
</corpus>"""
GAP = "@ " * 10
COCA = f"@@41 <p> {' '.join(TOKENS[0])} He began to {GAP}the door . <p> {' '.join(TOKENS[2])}\n"
TREES = format_tokens("(X {word})", "\n  ", "( (S (NP (-NONE- *)) {}))\n")
TREES = TREES.replace("(X ()", "(X -LRB-)").replace("(X ))", "(X -RRB-)")

CASES = [
    ("a.html", HTML, "html", [5, 6]),
    ("page", HTML, "html", [5, 6]),
    ("a.xml", TEI, "xml", [5, 7]),
    ("A00", BNC, "xml", [2, 3]),
    ("b.xml", format_tokens("<w>{word}</w>", around="<s>{}</s>\n"), "xml", [1, 3]),
    ("c.xml", RECORDS, "xml", [1, 2]),
    ("wiki_00", WIKI, "xml", [4, 10]),
    ("a.md", MARKDOWN, "markdown", [6, 16]),
    ("a.srt", SRT, "subtitles", [4, 12]),
    ("a.vtt", VTT, "subtitles", [7, 14]),
    ("a.ass", ASS, "subtitles", [4, 5]),
    ("a.vrt", VERTICAL, "vertical, field 1", [4, 21]),
    ("b.txt", VERTICAL, "vertical, field 1", [4, 21]),
    ("train", format_tokens("{word} X O\n"), "vertical, field 1", [1, 16]),
    ("a.gold", format_tokens("doc 0 {n} {word} X\n"), "vertical, field 4", [1, 16]),
    ("wlp.txt", format_tokens("41\t{word}\tx\n", around="{}"), "vertical, field 2", [1, 1]),
    ("a.tsv", CONLL, "conllu", [1, 16]),
    ("a.conllu", CONLLU, "conllu", [3, 18]),
    ("ca01", format_tokens("{word}/nn-tl", " ", "\t{}\n\n"), "tagged", [1, 5]),
    ("c.txt", format_tokens("{word}_NN_x", " "), "tagged", [1, 3]),
    ("a.pos", format_tokens("[ {word}/NN ]", "\n"), "tagged", [1, 14]),
    ("a.mrg", TREES, "trees", [1, 14]),
    ("w_fic.txt", COCA, "coca", [1, 1]),
]


@pytest.mark.parametrize(
    ("name", "data", "detected_format", "lines"), CASES, ids=[c[0] for c in CASES]
)
@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("utf-16", "\r\n"), ("cp1252", "\r")]
)
def test_reader_yields_sentences_and_lines(
    tmp_path, name, data, detected_format, lines, encoding, end
):
    path = write_file(tmp_path, name, data.replace("\n", end).encode(encoding))
    assert read_corpus(path) == (list(zip(EXPECTED, lines, strict=True)), [])
    assert get_detected_formats(path) == {detected_format}


@pytest.mark.parametrize("name", ["a.csv", "a.txt", "a.vrt"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("separator", "\t,;|")
@pytest.mark.parametrize(
    "data",
    [
        VERTICAL,
        CONLLU,
        format_tokens("{word}\n"),
        "No\tWord\tPOS\n" + format_tokens("\t{word}\tX\n"),
    ],
    ids=["tags", "conllu", "one column", "header"],
)
def test_vertical_reader_accepts_csv(tmp_path, name, quoting, separator, data):
    saved = io.StringIO()
    rows = (line.split("\t") for line in data.splitlines())
    csv.writer(saved, delimiter=separator, quoting=quoting).writerows(rows)
    assert read_sentences(write_file(tmp_path, name, saved.getvalue())) == EXPECTED


@pytest.mark.parametrize(("data", "found"), [(SENSES, "answer.sense"), (VERTICAL, "genre")])
def test_unknown_attribute_error_lists_available_ones(tmp_path, data, found):
    with pytest.raises(InputError, match=f"cannot keep 'kind'.*found: .*{found}"):
        read_corpus(write_file(tmp_path, "a", data), keep="kind")


def test_vertical_reader_skips_header(tmp_path):
    data = "Word\tPOS\n" + format_tokens("{word}\tX\n")
    assert read_sentences(write_file(tmp_path, "a.tsv", data)) == EXPECTED


@pytest.mark.parametrize(
    ("name", "data", "metadata"),
    [
        ("a.html", HTML, {"title": "I began a title", "author": "Ada"}),
        ("a.xml", TEI, {"date.when": "1961", "classCode": "fiction", "id": "t1"}),
        ("a.xml", BNC, {"id": "A00", "type": "FICTION", "s.n": "2"}),
        ("a.xml", RECORDS, {"genre": None, "title": "More"}),
        ("wiki_00", WIKI, {"id": "8"}),
        ("a.md", MARKDOWN, {"title": "I began a title"}),
        ("a.srt", SRT, {"start": "00:00:20,000", "end": "00:00:22,000"}),
        ("a.vrt", VERTICAL, {"genre": "news", "year": "1961", "id": "t1", "s.id": "s"}),
        ("b.vrt", "<a x=1>\nHi\n.\n</a>\n<a x=2>\nI\nbegan\n.\n</a>\n", {"x": "2"}),
        ("d.xml", SENSES, {"sense": "cord", "answer.id": "a2", "id": "i2"}),
        ("a.conllu", CONLLU, {"genre": "news", "id": "d1"}),
        ("a.txt", COCA, {"id": "41"}),
    ],
    ids=range(12),
)
def test_keep_reads_document_attributes(tmp_path, name, data, metadata):
    source = read_passages(write_file(tmp_path, name, data), keep=list(metadata))[-1].source
    assert {name: source[name] for name in metadata} == metadata


@pytest.mark.parametrize(
    "data",
    [
        "<x><s>I began. It went on</s><s>and on.</s></x>",
        "<s>\nI\tx\nbegan\tx\n.\tx\n\nIt\tx\nwent\tx\non\tx\n</s>\n<s>\nand\tx\n</s>\n",
        "I/x began./x It/x went/x on/x\nand/x on/x ./x\nThe/x end/x ./x\n",
    ],
)
def test_marked_sentences_are_not_split(tmp_path, data):
    assert read_sentences(write_file(tmp_path, "a", data)) == ["I began. It went on"]


@pytest.mark.parametrize(
    "text",
    [
        "<ann> I began it.\n<bo> Good.\n",
        "I began and/or ended it.\n",
        "I began it .\nWe had it .\nSo it goes .\n",
        "[1] I began it.\n",
        "{Note} I began it.\n",
        "## 1 I began it.\n",
        "(I began it (at last).)\n",
        "Title, Author\nI began it.\n",
        "1. I began it.\n2. We went on.\n",
    ],
)
def test_detection_keeps_plain_text(tmp_path, text):
    assert get_detected_formats(write_file(tmp_path, "a.txt", text)) == {"text"}


@pytest.mark.parametrize(
    ("data", "hint"),
    [
        (r"{\rtf1 I began it.}", "save it as docx"),
        ('<mediawiki xmlns="x"><text>I began [[it]].</text>', "WikiExtractor"),
        ('<posts><row Body="I began it."/></posts>', "export its text"),
        ("<html><!-- " + "<a I began it." * 500, "never ends"),
        (b"\xd0\xcf\x11\xe0" + bytes(50), "save it as docx or xlsx"),
    ],
    ids=range(5),
)
def test_unsupported_file_is_skipped_with_hint(tmp_path, data, hint):
    found, (skip,) = read_corpus(write_file(tmp_path, "a", data))
    assert (found, hint in skip.reason) == ([], True)


def test_xml_reader_uses_declared_encoding(tmp_path):
    xml = '<?xml version="1.0" encoding="ISO-8859-2"?><p>I began in Łódź.</p>'
    assert read_sentences(write_file(tmp_path, "a.xml", xml.encode("iso8859-2"))) == [
        "I began in Łódź."
    ]


def test_context_stays_inside_document(tmp_path):
    first, second = read_passages(write_file(tmp_path, "wiki_00", WIKI), context=1)
    assert (first.context.after, second.context.before) == ([], ["It rained."])
    assert (first.document, second.document) == (1, 6)


@settings(max_examples=15)
@given(case=st.sampled_from(CASES), size=st.integers(1500, 4000))
def test_block_size_does_not_change_passages(tmp_path_factory, case, size):
    name, data, *_ = case
    body = re.sub(r"(?s)^---.*?---\n", "", data)
    path = write_file(tmp_path_factory.mktemp("cut"), name, f"{body}\n\n" * 30)
    expected = read_passages(path, context=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "CHUNK_BYTES", size)
        patch.setattr(records, "CHUNK_BYTES", size)
        assert read_passages(path, context=1) == expected
    assert len(expected) >= 60


@given(st.sampled_from(CASES), st.data())
def test_corrupt_file_never_raises(tmp_path_factory, case, draws):
    name, data, *_ = case
    start = draws.draw(st.integers(0, len(data)))
    noise = draws.draw(st.text("<>/[]!&#\t\n\"'=-:1 ", max_size=6))
    damaged = data[:start] + noise + data[start + draws.draw(st.integers(0, 40)) :]
    found, _ = read_corpus(write_file(tmp_path_factory.mktemp("damage"), name, damaged))
    assert all(1 <= line <= damaged.count("\n") + 1 for _, line in found)


@pytest.mark.parametrize(
    ("tokens", "text"),
    [
        ("`` I ca n't , '' he said .", "“I can't,” he said."),
        ('She said " go on " twice .', 'She said "go on" twice.'),
        ("The boys ' $ 5 -LRB- 10 % -RRB- ...", "The boys' $5 (10%)..."),
        ("A .45 gun", "A .45 gun"),
        ("it was n 't 50 , 000 by 10 : 30 , he said", "it wasn't 50,000 by 10:30, he said"),
        ("in the u . s . on May 5 , 100 came", "in the u.s. on May 5, 100 came"),
    ],
)
def test_detokenize_restores_spacing(tokens, text):
    assert detokenize(tokens.split()) == text


@pytest.mark.parametrize("orient", ["columns", "split", "index", "records"])
@pytest.mark.parametrize("indent", [None, 1])
def test_table_reader_accepts_pandas_json(tmp_path, orient, indent):
    frame, path = pd.DataFrame({"id": [7, 8], "text": EXPECTED}), tmp_path / "a.json"
    frame.to_json(path, orient=orient, indent=indent)
    assert read_sentences(path) == EXPECTED
    assert [passage.source["id"] for passage in read_passages(path, keep="id")] == [7, 8]
