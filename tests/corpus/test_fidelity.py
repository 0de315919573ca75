"""No reader loses, doubles or corrupts text."""

import pytest

from tests.corpus.support import count_words, read_corpus, read_passages, read_sentences, write_file


def format_cues(*texts):
    return "".join(
        f"{index + 1}\n00:00:{index:02},000 --> 00:00:{index:02},999\n{text}\n\n"
        for index, text in enumerate(texts)
    )


def format_wet_record(record_type, text, url="https://example.org/a"):
    headers = f"WARC-Type: {record_type}\r\nWARC-Target-URI: {url}\r\n"
    return f"WARC/1.0\r\n{headers}Content-Length: {len(text.encode())}\r\n\r\n{text}\r\n\r\n"


@pytest.mark.parametrize(
    "body",
    [
        "<header><p>Menu<p>I began the book.",
        "<div><nav><a>Menu</a></div><p>I began the book.</p>",
        "<nav><nav>Get started</nav><p>I began the book.</p></body>",
        "<header>Get started</header><article><header>I began the book.</header></article>",
        "<p>I began the book<sup>1</sup>.</p><footer><p>Get started</p></footer>",
        '<p>I began the book<a href="notes.xhtml#n1"><sup>12</sup></a>.</p>',
        '<p>I began the book<a epub:type="noteref">a</a>.</p>',
        '<p>I began the book<sup class="reference"><a><span>[</span>1]</a></sup>.</p>',
        '<p>I began the <span epub:type="pagebreak">xii</span>book.</p>',
        '<div class="pagebreak">I began <span class="pagenum">[Pg 3]</span>the book.</div>',
    ],
)
def test_html_reader_keeps_content_and_drops_marks(tmp_path, body):
    path = write_file(tmp_path, "a.html", f"<html><body>{body}")
    assert read_sentences(path) == ["I began the book."]


def test_html_reader_keeps_exponents_and_numeric_links(tmp_path):
    html = '<p>I began 5 m<sup>2</sup> on the 4<sup>th</sup>, in part <a href="#p">3</a>.</p>'
    assert read_sentences(write_file(tmp_path, "a.html", html)) == [
        "I began 5 m2 on the 4th, in part 3."
    ]


def test_text_lost_to_unclosed_element_is_reported(tmp_path):
    html = "<p>I began.</p>\n<noscript>" + "<p>We began the book.</p>" * 20
    sentences, (skip,) = read_corpus(write_file(tmp_path, "a.html", html))
    assert (sentences, skip.source["line"]) == ([("I began.", 1)], 2)
    assert "<noscript> has no end tag" in skip.reason


@pytest.mark.parametrize("ending", ["", "><p>We began.</p>"])
def test_oversized_tag_is_rejected(tmp_path, ending):
    html = "<p>I began.</p>" + "<a " * 100_000 + ending
    sentences, (skip,) = read_corpus(write_file(tmp_path, "a.html", html))
    assert (sentences, "never ends" in skip.reason) == ([("I began.", 1)], True)


def test_long_attribute_value_is_accepted(tmp_path):
    html = f'<img src="data:{"a b " * 100_000}"><p>I began.</p>'
    assert read_sentences(write_file(tmp_path, "a.html", html)) == ["I began."]


@pytest.mark.parametrize(
    ("paragraph", "expected"),
    [
        ("I <choice><orig>beganne</orig><reg>began</reg></choice> it.", "I began it."),
        ("I began <choice>\n<expan>it</expan>\n<abbr>t</abbr>\n</choice>.", "I began it."),
        ("I began <choice><sic>ti</sic><corr>it</corr></choice>.", "I began it."),
        ("I began <choice><unclear>it</unclear><unclear>at</unclear></choice>.", "I began it."),
        ("I began the <sic>puding</sic>.", "I began the puding."),
        ('I be\n<lb break="no"/>\ngan it.', "I began it."),
        ("I began <gap><desc>torn</desc></gap> the door.", "I began […]"),
    ],
)
def test_tei_reader_resolves_editorial_markup(tmp_path, paragraph, expected):
    path = write_file(tmp_path, "a.xml", f"<TEI><text><p>{paragraph}</p></text></TEI>")
    assert read_sentences(path) == [expected]


def test_text_that_starts_with_inline_tag_is_plain(tmp_path):
    path = write_file(tmp_path, "a.txt", "<i>Preface</i>\n\n<Note: he finished the tart.>\n")
    assert read_sentences(path) == ["<Note: he finished the tart.>"]


@pytest.mark.parametrize(
    ("subtitles", "expected"),
    [
        (
            format_cues("Hi.", "Hi.\nWe began", "Hi.\nWe began\nit.", "We began\nit.\nI started."),
            ["We began it.", "I started."],
        ),
        (
            format_cues("<v Al>I began", "<v Al>it", "<v Bo>the end <v Cy>we started"),
            ["I began it", "we started"],
        ),
        (format_cues("It began in\n1984", "or so."), ["It began in 1984 or so."]),
        (format_cues("It began", "late.").replace("\n\n", "\n"), ["It began late."]),
    ],
    ids=["roll-up", "voices", "digits", "no blank lines"],
)
def test_subtitle_reader_yields_each_utterance_once(tmp_path, subtitles, expected):
    assert read_sentences(write_file(tmp_path, "a.srt", subtitles)) == expected


@pytest.mark.parametrize("header", ["# global.columns = ID FORM UPOS\n", ""])
def test_conllu_plus_multiword_token_is_read_once(tmp_path, header):
    rows = ["1\tI", "2-3\thadn't", "2\thad", "3\tnot", "4\tstarted", "4.1\twent", "5\t."]
    path = write_file(tmp_path, "a.conllup", header + "".join(f"{row}\tX\n" for row in rows))
    assert read_sentences(path) == ["I hadn't started."]


@pytest.mark.parametrize("speaker", ["@!LEE", "@!LEE :", "@!ANN LEE ( host ) :", "@(Voiceover) :"])
def test_coca_reader_drops_speaker_labels(tmp_path, speaker):
    path = write_file(tmp_path, "a.txt", f"@@41 Hello . {speaker} I began the book .\n")
    assert read_sentences(path) == ["I began the book."]


def test_chat_reader_yields_main_tiers_without_annotations(tmp_path):
    transcript = (
        "@UTF8\n@Begin\n*MOT:\t<I began> [/] I &-um began\n\tthe ice+cream +...\n"
        "%com:\tthe dog started\n*CHI:\t0 .\n*CHI:\twe finished it ! \x151_2\x15\n@End\n"
    )
    path = write_file(tmp_path, "a.cha", transcript)
    assert read_corpus(path) == ([("I began the ice cream.", 3), ("we finished it!", 7)], [])
    assert [item.source["speaker"] for item in read_passages(path, keep="speaker")] == [
        "MOT",
        "CHI",
    ]
    assert count_words(path).total.words == 8


def test_wet_reader_yields_pages_without_headers(tmp_path):
    wet = format_wet_record("warcinfo", "software: I began") + "".join(
        format_wet_record("conversion", text, url)
        for url, text in [("a", "Café."), ("b", "I began.")]
    )
    (passage,) = read_passages(path := write_file(tmp_path, "a.wet", wet), keep="url")
    assert (passage.text, passage.source["line"], passage.source["url"]) == ("I began.", 2, "b")
    assert count_words(path).total.words == 3
    _, (skip,) = read_corpus(write_file(tmp_path, "b.wet", wet[:-8]))
    assert "truncated" in skip.reason


@pytest.mark.parametrize(
    ("name", "text", "hint"),
    [
        ("a.tex", "% I began it.\n", '`format="text"`'),
        ("a.txt", "% I began it.\n\\documentclass{book}", '`format="text"`'),
        ("a.py.gz", "# I began it.\n", '`format="text"`'),
        ("tweets.js", 'window.YTD.tweets.part0 = [{"full_text": "I began it."}]', ".json"),
        ("a.warc", format_wet_record("response", "I began it."), "use its WET file"),
    ],
    ids=range(5),
)
def test_source_code_is_skipped_unless_format_is_text(tmp_path, name, text, hint):
    sentences, (skip,) = read_corpus(path := write_file(tmp_path, name, text))
    assert (sentences, hint in skip.reason) == ([], True)
    assert "I began it." in read_sentences(path, format="text")[0]


def test_deeply_nested_record_is_skipped_alone(tmp_path):
    lines = [
        '{"text": "I began."}',
        '{"text": ' + "[" * 600 + "]" * 600 + "}",
        '{"text": "We began."}',
    ]
    sentences, (skip,) = read_corpus(write_file(tmp_path, "a.jsonl", "\n".join(lines)))
    assert (sentences, "nested" in skip.reason) == ([("I began.", 1), ("We began.", 3)], True)


def test_json_keyed_by_id_keeps_its_keys(tmp_path):
    text = '{"posts": {"11": {"full_text": "I began it."}, "12": {"full_text": "We began it."}}}'
    passages = read_passages(write_file(tmp_path, "a.json", text), keep="id")
    assert [passage.source["id"] for passage in passages] == ["11", "12"]
