import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aspectual.text.word_count import count_words_before, encode_single_byte


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("“Don't,” said the well-known Dvořák--twice.", 5),
        ("it cost 3.5 , or 1,000 @-@ ( so ) .", 6),
        ("Wałęsa met Толстой in 東京 at a.m.,", 7),
        ("2\xa0× 3\u2009÷ 4", 3),
        ("😀 — … ???", 0),
        ("-" * 200 + "a " + "-" * 200, 1),
        ("", 0),
    ],
)
def test_word_is_run_between_white_space_with_letter_or_digit(text, expected):
    assert count_words_before(encode_single_byte(text), [len(text)]) == [expected]


@given(st.text("aZ7éЖ'-“.×? \n\xa0\u3000\xad😀\udc81", max_size=300), st.data())
def test_word_counts_match_definition(text, data):
    offsets = data.draw(st.lists(st.integers(0, len(text)), max_size=5))
    starts = [word.start() for word in re.finditer(r"\w\S*", text)]
    expected = [sum(start < offset for start in starts) for offset in offsets]
    assert count_words_before(encode_single_byte(text), offsets) == expected
