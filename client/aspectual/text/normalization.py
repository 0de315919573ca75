"""Normalization of white space and typography: ligatures, soft hyphens and hyphenated words."""

import re
import unicodedata

from aspectual.text.lexicon import load_known_words

LIGATURES = {ligature: unicodedata.normalize("NFKC", ligature) for ligature in "ﬀﬁﬂﬃﬄﬅﬆ"}
SOFT_HYPHEN = "\xad"
LETTER = r"[^\W\d_]"
LINE_BREAK = r"[ \t]{0,8}\r?\n[ \t]{0,40}"
BREAK_IN_WORD = rf"(?:[-\xad]{LINE_BREAK}|\xad)"

_LIGATURE_EXPANSIONS = str.maketrans(LIGATURES)
_HYPHENATED_WORD = re.compile(
    rf"(?<!{LETTER})({LETTER}++)([-\xad]){LINE_BREAK}(?=({LETTER}+))(\S+)"
)
_TYPOGRAPHY = re.compile(rf"[-\xadﬀ-ﬆ](?:(?<!-)|{LINE_BREAK})")


def normalize_sentence(text: str) -> str:
    """Return `text` with its typography normalized and its white space collapsed."""
    return collapse_whitespace(normalize_typography(text))


def collapse_whitespace(text: str) -> str:
    """Return `text` stripped, with one space in place of each run of white space."""
    return " ".join(text.split())


def normalize_typography(text: str) -> str:
    """Expand ligatures, drop soft hyphens, and join words that are hyphenated at a line break.

    The line break moves to the end of the joined word, so every word starts on its original line.
    """
    may_need_changes = not text.isascii() or ("\n" in text and "-" in text)
    if not (may_need_changes and _TYPOGRAPHY.search(text)):
        return text
    text = _HYPHENATED_WORD.sub(_join_hyphenated_word, text.translate(_LIGATURE_EXPANSIONS))
    return text.replace(SOFT_HYPHEN, "")


def normalize_line_breaks(text: str) -> str:
    """Replace carriage returns with line feeds if `text` has no line feed. No offset changes."""
    return text if "\n" in text else text.replace("\r", "\n")


def count_lines_before_word(text: str, word_index: int) -> int:
    """Count the line feeds in `text` before word `word_index` of `normalize_sentence(text)`."""
    normalized = normalize_typography(text)
    remainder = normalized.split(None, word_index)[-1]
    return normalized.count("\n", 0, len(normalized) - len(remainder))


def _join_hyphenated_word(match: re.Match[str]) -> str:
    """Drop the hyphen of "com-pose", and keep that of "well-known"."""
    head, hyphen, tail, tail_with_punctuation = match.groups()
    words = load_known_words()
    if hyphen == SOFT_HYPHEN or (head + tail).lower() in words:
        return f"{head}{tail_with_punctuation}\n"
    if tail in ("and", "or"):  # "pre- and post-war"
        return match[0]
    follows_hyphen = match.string.endswith("-", 0, match.start())
    precedes_hyphen = re.match(rf"{LETTER}+-{LETTER}", tail_with_punctuation)
    is_two_words = head.lower() in words and tail.lower() in words
    is_compound = follows_hyphen or precedes_hyphen or is_two_words or tail.istitle()
    return f"{head}{'-' if is_compound else ''}{tail_with_punctuation}\n"
