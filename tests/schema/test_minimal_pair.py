from hypothesis import given, settings
from hypothesis import strategies as st

from aspectual.schema.candidate import Word
from aspectual.schema.minimal_pair import MinimalPair


@settings(derandomize=True, max_examples=50)
@given(st.text(), st.text(), st.text())
def test_split_inverts_concatenation(before, added, after):
    pair = MinimalPair(before, "began", added, after)
    anchor = Word("began", "begin", len(before), len(before) + 5)
    assert MinimalPair.split(pair.premise, anchor, pair.hypothesis) == pair


def test_split_rejects_other_differences():
    anchor = Word("began", "begin", 2, 7)
    assert MinimalPair.split("I began a book.", anchor, "I began reading the book.") is None


def test_parse_reads_markup():
    assert MinimalPair.parse("I *began* [to read] it.") == ("I ", "began", " to read", " it.")
    assert MinimalPair.parse("I began it.") is None


def test_truncate_keeps_whole_words():
    pair = MinimalPair("Then the author ", "began", " writing", " the long book.")
    assert pair.truncate(9, 11).hypothesis == "author began writing the long"
