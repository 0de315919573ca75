import pytest

from aspectual.text.anchors import get_scanner
from aspectual.text.normalization import count_lines_before_word, normalize_sentence

FORMS = ("finish", "finished", "start", "started", "try", "tried")


def test_scanner_finds_whole_words_in_any_case():
    text = "é STARTED restarted _start_ startled éstart žstart trip Tried 😀start"
    assert get_scanner(FORMS).find(text) == {
        2: "started",
        text.index("_start") + 1: "start",
        text.index("Tried"): "tried",
        len(text) - 5: "start",
    }


@pytest.mark.parametrize(
    ("typeset", "normalized", "forms"),
    [
        ("ﬁnished the waﬄe", "finished the waffle", ["finished"]),
        ("ﬆarted", "started", ["started"]),
        ("fin\xadish\xaded it", "finished it", ["finished"]),
        ("fin\xad\nished it", "finished it", ["finished"]),
        ("ﬁn-\r\n  ished, and start-\ned", "finished, and started", ["finished", "started"]),
        ("re-\nstarted start-\nling", "restarted startling", []),
        ("a half-\nfinished zor-\nblat", "a half-finished zorblat", ["finished"]),
        ("my brother-\nin-law, an anti-\nNazi", "my brother-in-law, an anti-Nazi", []),
        ("pre-\nand post-war dem-\nand", "pre- and post-war demand", []),
        ("we start--\nthen start -\nor not", "we start-- then start - or not", ["start", "start"]),
    ],
)
def test_scanner_finds_typeset_words(typeset, normalized, forms):
    assert normalize_sentence(typeset) == normalized
    assert list(get_scanner(FORMS).find(f"So {typeset}.").values()) == forms


def test_joined_word_keeps_its_first_line():
    text = "They com-\nposed it and\nstart-\ned again"
    assert [count_lines_before_word(text, number) for number in range(6)] == [0, 0, 1, 1, 2, 3]
