"""Scanning text for anchor forms."""

import re
import threading
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby
from os.path import commonprefix

import hyperscan

from aspectual.text.normalization import (
    BREAK_IN_WORD,
    LETTER,
    LIGATURES,
    SOFT_HYPHEN,
    normalize_sentence,
    normalize_typography,
)

type Anchors = dict[int, str]
"""The lower-case form that starts at each offset, in ascending order of offset."""

_WORD = re.compile(rf"(?<!{LETTER}){LETTER}+")
_HYPHENATED_WORD = re.compile(rf"{LETTER}*(?:{BREAK_IN_WORD}{LETTER}*)+")
_LETTERS = re.compile(f"{LETTER}*")
_MAX_WORD_LENGTH = 40
# Hyperscan reports a pattern's id and the end of its match. A stem's id is its length.
_HYPHENATION_ID = 0


class AnchorScanner:
    """Finds whole words among `forms`, in any letter case, with ligatures or hyphenation.

    Hyperscan searches for the forms' stems, since it matches a few patterns twice as fast as
    many. The word at each stem is then looked up.
    """

    def __init__(self, forms: tuple[str, ...]) -> None:
        self._forms = frozenset(forms)
        pattern_ids = {
            _build_stem_pattern(stem): len(stem) for stem in _find_stems(_add_ligatures(forms))
        }
        pattern_ids[r"[a-z]-[ \t]{0,8}\r?\n|\xad"] = _HYPHENATION_ID
        self._database = hyperscan.Database()
        self._database.compile(
            expressions=[pattern.encode() for pattern in pattern_ids],
            ids=list(pattern_ids.values()),
            flags=hyperscan.HS_FLAG_CASELESS,
        )
        self._scratch_lock = threading.Lock()

    def find(self, text: str, encoded: bytes | None = None) -> Anchors:
        """Return the forms in `text`. `encoded` is that text at one byte for each character."""
        anchors: Anchors = {}
        hyphenation_ends: list[int] = []
        forms = self._forms

        def handle_match(pattern_id: int, _start: int, end: int, _flags: int, _: object) -> None:
            if pattern_id == _HYPHENATION_ID:
                hyphenation_ends.append(end)
            elif word := _WORD.match(text, end - pattern_id):
                form = word[0].lower()
                if not form.isascii():
                    form = normalize_typography(form)
                if form in forms:
                    anchors[end - pattern_id] = form

        with self._scratch_lock:
            self._database.scan(encoded or text.encode("latin-1", "replace"), handle_match)
        if hyphenation_ends:
            return self._resolve_hyphenated_words(anchors, text, hyphenation_ends)
        return anchors

    def _resolve_hyphenated_words(
        self, anchors: Anchors, text: str, hyphenation_ends: list[int]
    ) -> Anchors:
        """Look up each hyphenated word as a whole: "start-ed" is a form, and "re-start" is not."""
        word_end = 0
        for end in hyphenation_ends:
            if end <= word_end:
                continue
            left = max(word_end, end - _MAX_WORD_LENGTH)
            hyphen = max(text.rfind("-", left, end), text.rfind(SOFT_HYPHEN, left, end))
            head = _LETTERS.match(text[left:hyphen][::-1])
            word = _HYPHENATED_WORD.match(text, hyphen - head.end())  # type: ignore[union-attr]
            if word is None:
                continue
            word_end = word.end()
            form = normalize_sentence(word[0]).lower()
            if "-" in form:
                continue  # A compound's parts are separate words.
            for part in _WORD.finditer(text, word.start(), word_end):
                anchors.pop(part.start(), None)
            if form in self._forms:
                anchors[word.start()] = form
        return dict(sorted(anchors.items()))


@lru_cache(maxsize=64)
def get_scanner(forms: tuple[str, ...]) -> AnchorScanner:
    """Return the scanner for `forms`, which is compiled on first use."""
    return AnchorScanner(forms)


def _add_ligatures(forms: Iterable[str]) -> set[str]:
    spellings = set(forms)
    for ligature, letters in LIGATURES.items():
        spellings |= {spelling.replace(letters, ligature) for spelling in spellings}
    return spellings


def _find_stems(words: set[str]) -> list[str]:
    """Return the common prefix of each group of words that share their first three letters."""
    groups = groupby(sorted(words), key=lambda word: word[:3])
    return [commonprefix(list(group)) for _, group in groups]  # noqa: RUF071


def _build_stem_pattern(stem: str) -> str:
    """Match a non-ASCII letter by any byte that a single-byte encoding may have made of it."""
    return "".join(re.escape(letter) if letter.isascii() else r"[?\x80-\xff]" for letter in stem)
