import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aspectual.text import boundaries, sentences
from aspectual.text.normalization import collapse_whitespace, normalize_sentence
from aspectual.text.sentences import find_context_sentences, find_sentence_spans
from tests.support import EXAMPLE, read_shared_lines

PIECES = (
    *("go", "Go", "The", "A", "ended", "Mr", "Mrs", "inc", "Capt", "no", "U.S", "12", "é", "="),
    *(" ", " ", " ", " ", ". ", ". ", " . ", ".", "!", "? ", ",", "…", "-", "[7]"),
    *('"', "'", "“", "”", ")", "\n", "\n", "\r\n", "\n\n", "and so it went on " * 4),
)
messy_text = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)
seeded = settings(derandomize=True, deadline=None, max_examples=300)


def find_word_starts(text):
    return [match.start() for match in re.finditer(r"(?<![\w\[])[^\W\d]+", text)]


def split_sentences(text):
    return [
        normalize_sentence(text[start:end])
        for start, end in find_sentence_spans(text, find_word_starts(text))
    ]


@pytest.mark.parametrize(
    "expected",
    [
        ["I started.", "She finished!", "Did he?", "No."],
        ['"I began it.', 'Then I stopped," he said.', '"Why?" she asked.'],
        ["“Begin now.”", "He did."],
        ["Mr. Lee met Dr. J. R. Wu at 5 p.m. on Friday.", "They began."],
        ["It cost 3.5 dollars in the U.S. Army's shop, see No. 4.", "I said no.", "She left."],
        ["Oh! how late it began.", "Well... perhaps not."],
        ["i started a book.", "then mrs. cox came!", "did she stay?", "no."],
        ["`` begin it . ''", "he did ."],
        ['He said , " We began . "', 'The " Times " agreed .'],
        ["Orla Corp. Asia hired Sam Roe Jr. Esq. in May.", "It sued Bix Inc.", "The case began."],
        ["We rent Apt. 4 and Ste. B on Elm St. North.", "Use Eq. (3), Eqs. 4 and Ref. 9 here."],
        ["They moved to the U.S.", "She chose plan B.", "We met J. A. Cole on Main St.", "He ran."],
        ["Bring pens, ink etc.", "Doctors like figs.", "Ann is apt.", "Tom began."],
    ],
)
def test_splitter_finds_boundaries_on_one_line(expected):
    assert split_sentences(" ".join(expected)) == expected


@pytest.mark.parametrize(
    "marks", ["[3]", "[3][14]", "[2, 5]", " [3]", "[b]", "[citation needed]", "4", "4,7-9", "¹²"]
)
@pytest.mark.parametrize("stop", [".", ".”"])
@pytest.mark.parametrize("gap", [" ", "\n", "\n\n"])
def test_splitter_excludes_footnote_marks(marks, stop, gap):
    expected = [f"The mill closed{stop}", f"Farmers began a new one{stop}"]
    assert split_sentences(gap.join(sentence + marks for sentence in expected)) == expected


@pytest.mark.parametrize(
    "expected",
    [
        ["The bus was late.", "We began walking.", "Rain fell!", "It was 1990.", "The end."],
        ["Was it cold?", "She said “yes.”", "Then she began."],
    ],
)
def test_splitter_accepts_stop_without_space(expected):
    assert split_sentences("".join(expected)) == expected


@pytest.mark.parametrize(
    "middle",
    [
        *("Amazon.Com", "shop.Com", "ASP.NET", "java.util.List", "Yahoo!Mail", "Mr.Lee", "Ph.D"),
        *("www.site.It", "a/notes.The", "St.Louis", "Fig.3 B", "no.1 Spot", "v2.10 Beta", "a[1]"),
    ],
)
def test_splitter_ignores_stops_in_names_and_numbers(middle):
    assert split_sentences(f"We began {middle} today.") == [f"We began {middle} today."]


@pytest.mark.parametrize(
    "lines",
    [
        [
            "he began to run .",
            "chapter two",
            "she started the car .",
            "it was cold .",
            "they left .",
        ],
        ["Getting started", "Open the box and begin the setup."],
        ["Start Your Free Trial Today", "Continue Reading Below", "Finish Your Order"],
        ["= History =", "Work began in 1902 and " + "went on and " * 20 + "ended ."],
    ],
)
def test_splitter_separates_unwrapped_lines(lines):
    assert split_sentences("\n".join(lines)) == lines


@given(width=st.integers(30, 120), end=st.sampled_from(["\n", "\r\n"]), lower=st.booleans())
@settings(seeded, max_examples=60)
def test_hard_wrapping_does_not_change_sentences(width, end, lower):
    text = EXAMPLE.read_text()
    paragraphs = [
        collapse_whitespace(part) for part in (text.lower() if lower else text).split("\n\n")
    ]
    wrapped = (end * 2).join(end.join(textwrap.wrap(part, width)) for part in paragraphs)
    assert split_sentences(wrapped) == split_sentences("\n\n".join(paragraphs))


@given(messy_text)
@seeded
def test_sentence_span_is_independent_of_other_offsets(text):
    spans = find_sentence_spans(text, find_word_starts(text))
    edges = [edge for span in spans for edge in span]
    assert edges == sorted(edges)
    for position in find_word_starts(text):
        ((start, end),) = find_sentence_spans(text, [position])
        assert start <= position < end
        assert (start, end) in spans


@given(messy_text)
@seeded
def test_certain_patterns_agree_with_rules(text):
    pattern = sentences._BREAK.pattern
    for certain_pattern in (
        boundaries.CERTAIN_STOP,
        boundaries.CERTAIN_TITLE,
        boundaries.CERTAIN_WRAP,
    ):
        assert certain_pattern in pattern
        pattern = pattern.replace(certain_pattern, "(?!)")
    expected = split_sentences(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sentences, "_BREAK", re.compile(pattern))
        assert split_sentences(text) == expected


def test_splitter_matches_treebank():
    gold = [row["text"] for row in read_shared_lines("gold/treebank.jsonl")]
    gold = [text for text in gold if text[0].isupper() and text.endswith((".", "!", "?"))]
    assert len(set(gold) & set(split_sentences(" ".join(gold)))) >= 0.98 * len(set(gold))


def test_context_crosses_paragraphs_and_stops_at_ends():
    text = "\n\nOne came.[1] Two came.\n\nThree began.[2] Four\ncame.\n"
    start = text.index("Three")
    assert find_context_sentences(text, start, start + 12, 3) == (
        ["One came.", "Two came."],
        ["Four came."],
    )


@given(messy_text)
@seeded
def test_context_is_adjacent_sentences(text):
    spans = find_sentence_spans(text, find_word_starts(text))
    all_sentences = split_sentences(text)
    for index, span in enumerate(spans):
        before, after = find_context_sentences(text, *span, 100)
        assert list(filter(find_word_starts, before)) == all_sentences[:index]
        assert list(filter(find_word_starts, after)) == all_sentences[index + 1 :]


def test_context_stops_before_overlong_sentence():
    text = "One came. " + "Word " * 500 + "end. Two came. Three began."
    start = text.index("Three")
    assert find_context_sentences(text, start, len(text), 3) == (["Two came."], [])
