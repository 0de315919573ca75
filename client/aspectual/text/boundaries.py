"""The rules that decide whether a stop (".", "!", "?", "…") or a line break ends a sentence."""

import re
from itertools import pairwise

# Pre-tokenized text puts a space before its closing quotes and brackets.
REST_OF_STOP = r"""(?:[.!?…]| \.)*(?:["'”’»)\]_*]| (?:''|[”»)\]])| ["'](?=[^\S\n]*(?:\n|$)))*"""
# "[7][8]", "[citation needed]", "¹²", and superscript digits that lost their formatting.
FOOTNOTE_MARKS = (
    r"(?: ?\[(?:\d[\d,– -]{0,15}|[a-z]|(?:note|nb) \d+|[a-z ]{1,20}(?: needed|\?))\]){1,20}"
    r"|[⁰¹²³⁴-⁹†‡]{1,6}"
    r"""|(?:(?<=[a-z]{3}\.)|(?<=\.["”’)]|[)%]\.))\d{1,3}(?:[,–-]\d{1,3}){0,9}"""
)


def _build_word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Abbreviations, by what may follow them inside a sentence.
_BEFORE_ANYTHING = _build_word_set(
    "adm approx capt cf cmdr col cpl dr fig gen gov hon lieut lt maj messrs mlle mme mr mrs ms mt"
    " mx pp pres prof pvt rep rev sen sgt supt viz vol vs e.g i.e"
)
_BEFORE_NAMES = _build_word_set(
    "apt assn ave blvd bros co corp dept eq eqn eqs esq figs ft inc jr ltd rd sq sr st ste univ"
)
_BEFORE_LOWER_CASE = _build_word_set(
    "al apr aug ca ch dec est etc feb hr hrs jan jul jun lb lbs mar min nos nov oct oz sec sep sept"
)
_BEFORE_NUMBERS = _build_word_set(
    "art chap ed ext no op para pg pt ref refs rm rs sect tab tel ver vols"
)
_ABBREVIATIONS = _BEFORE_ANYTHING | _BEFORE_NAMES | _BEFORE_LOWER_CASE | _BEFORE_NUMBERS
# Words that have a capital only because they open a sentence.
_SENTENCE_OPENERS = _build_word_set(
    "A After Also Although An And As At Because Before But By During Each For From He Her Here His"
    " How However I If In It Its Later Many Meanwhile Most My Now On Once Our She Since So Some"
    " That The Their Then There These They This Those Though To Today We What When Where While Who"
    " Why With Yet You Your"
)
_DOMAINS_AND_FILE_TYPES = _build_word_set(
    "Com Org Net Edu Gov Co Io Js Exe Txt Html Pdf Doc Php Py"
)

_WORD = re.compile(r"[^\W_]+(?:[.'’][^\W_]+)*")
_DOTTED = re.compile(r"(?:\w{1,2}\.)+\w")
# A letter with a stop after it is an initial, and the stop is kept to tell "A." from "A".
_NEXT_WORD = re.compile(r"""[\s"'“‘«`(\[_*—–-]{0,200}([^\W\d_]\.|[^\W\d_]{1,20}|.?)""")
_CAPITALIZED_WORD = re.compile(r"""[A-Z][a-z]*(?=[\s,'’])""")
_ADDRESS = re.compile(r"(?:[/@\\=]|www\.)\S*$")
_FINAL_STOP = re.compile(f"(?P<stop>[.!?…]{REST_OF_STOP})(?:{FOOTNOTE_MARKS})?$")
_CLOSING_MARKS = frozenset("\"'”’»)]_*")
_CASE_WINDOW_SIZE = 80
_MAX_WRAP_WIDTH = 200
_MIN_TYPICAL_WRAP_WIDTH = 55
_WINDOW_LINE_COUNT = 6
_MIN_FULL_LINE_FRACTION = 0.75


def _build_negative_lookbehind(words: frozenset[str]) -> str:
    """Return a pattern that fails just after a stop whose word ends as one of `words` does.

    Python looks behind by fixed widths only, so there is one test for each width.
    """
    pattern = ""
    for width in (2, 3, 4):
        endings = {word[-4:] for word in words if len(word[-4:]) == width and word.isalpha()}
        # Branches that each open with a plain letter are the fastest to rule out.
        spellings = sorted(endings | {ending.title() for ending in endings})
        start_of_word = "(?<![a-zA-Z])" if width < 4 else ""
        pattern += rf"(?<!{start_of_word}(?:{'|'.join(spellings)})\.)"
    return pattern


# These match just after a stop, where `is_sentence_end` is certain to be true, and false.
CERTAIN_STOP = (
    # Pre-tokenized: `the end . then`
    r"(?:(?<=[^\s.!?…] \.)(?=\s++[\w<=])"
    # After an ordinary word and before a capital: `the end." Then`
    rf"|(?<=[a-z\d][a-z\d)][.!?]){_build_negative_lookbehind(_ABBREVIATIONS)}"
    r"""["'”’]?(?=\s++["'“‘]?[A-Z]))"""
)
CERTAIN_TITLE = r"(?:(?<=\sMr\.)|(?<=\sMrs\.))\s++[A-Z]"
CERTAIN_WRAP = (
    # After a line of ordinary width
    rf"(?:(?<=\S\n)|(?<=\S\r\n))(?<![^\n]{{{_MAX_WRAP_WIDTH + 1}}}\n)"
    r"(?=[a-z](?:[^A-Z\n]*+\n(?=\S)){0,3}+[^A-Z\n]{0,200}+[A-Z])"  # lower case, with capitals near
)
"""Matches just after the commonest line breaks for which `is_hard_wrap` is true."""


def is_sentence_end(text: str, start: int, end: int, next_start: int) -> bool:
    """Return whether the stop at `text[start:end]` ends a sentence, given the adjacent words.

    The text continues at `next_start`, which is past any footnote marks.
    """
    stop, word = text[start:end], _get_word_before(text, start)
    following = _NEXT_WORD.match(text, next_start)[1]  # type: ignore[index]
    if following in (",", ";", ":"):
        return False
    if text[end:next_start][:1].isdigit() and (
        word.lower() in _ABBREVIATIONS or following.islower()
    ):
        return False  # "Fig.3" and "python.3 runs" have no footnotes
    if stop == "." and _is_abbreviation(word, following):
        return False
    if text[next_start : next_start + 1].isalpha():
        return _is_stop_without_space(text, start, word, next_start)
    if not following[:1].islower():
        return True
    if ".." in stop or ". ." in stop or "…" in stop:
        return False
    if stop[0] == ".":
        return not (word.istitle() and len(word) <= 5)  # an unlisted "Calif."
    # Cased text runs on in "Oh! how late", and any text in "'Why?' he said".
    is_lower_case = text[max(0, start - _CASE_WINDOW_SIZE) : end + _CASE_WINDOW_SIZE].islower()
    return is_lower_case and stop[-1] not in _CLOSING_MARKS


def _has_final_stop(line: str) -> bool:
    """Return whether `line`, which has no trailing white space, ends as a sentence does."""
    if line[-1].isalpha() or line[-1] in ",;:":
        return False
    stop = _FINAL_STOP.search(line, max(0, len(line) - 24))
    return stop is not None and is_sentence_end(line, stop.start(), stop.end("stop"), len(line))


def _get_word_before(text: str, position: int) -> str:
    reversed_word = _WORD.match(text[max(0, position - 12) : position][::-1])
    return reversed_word[0][::-1] if reversed_word else ""


def _is_abbreviation(word: str, following: str) -> bool:
    """Return whether the stop between the two words is part of the first."""
    lower, first_letter = word.lower(), following[:1]
    if lower in _BEFORE_ANYTHING:
        return True
    if len(word) == 1 and word.isalpha() and lower != "i":  # "J. Smith", but "plan B. We"
        return word.islower() or following not in _SENTENCE_OPENERS
    if _DOTTED.fullmatch(word):
        return following not in _SENTENCE_OPENERS if word.isupper() else not first_letter.isupper()
    if lower in _BEFORE_NAMES and not word.islower():  # "Figs. A and B", but "ate figs. Ann"
        return bool(following) and following not in _SENTENCE_OPENERS
    if lower in _BEFORE_NUMBERS:
        return first_letter.isdigit()
    is_listed = lower in _BEFORE_LOWER_CASE or lower in _BEFORE_NAMES
    return is_listed and bool(following) and not first_letter.isupper()


def _is_stop_without_space(text: str, stop: int, word: str, next_start: int) -> bool:
    """Distinguish "broken.We" from "Amazon.Com", "Yahoo!Mail" and "java.util.List"."""
    following = _CAPITALIZED_WORD.match(text, next_start)
    if not word or not following or _ADDRESS.search(text, max(0, stop - _CASE_WINDOW_SIZE), stop):
        return False
    if following[0] in _SENTENCE_OPENERS:
        return len(word) > 1
    is_ordinary_word = len(word) > 2 and word.isalpha() and word.islower()
    return (
        is_ordinary_word and len(following[0]) > 1 and following[0] not in _DOMAINS_AND_FILE_TYPES
    )


def is_hard_wrap(text: str, position: int) -> bool:
    """Return whether the line break at `position`, after no final stop, is inside a sentence."""
    window_size = _WINDOW_LINE_COUNT * _MAX_WRAP_WIDTH
    above = _take_paragraph_lines(
        text[max(0, position - window_size) : position].rsplit("\n", _WINDOW_LINE_COUNT)[::-1]
    )
    if not above or len(above[0]) > _MAX_WRAP_WIDTH:
        return False
    continues_in_lower_case = text[position + 1 : position + 2].islower()
    if continues_in_lower_case and not all(map(str.islower, above)):
        return True  # as below, without the cost of the lines that follow
    below = _take_paragraph_lines(
        text[position + 1 : position + window_size].split("\n", _WINDOW_LINE_COUNT)
    )
    if not below:
        return False
    lines = above[::-1] + below
    if below[0].lstrip()[0].islower():
        splits_word = above[0].endswith(("-", "\xad")) and above[0][-2:-1].isalpha()
        if splits_word or not all(map(str.islower, lines)):
            return True
    width = max(map(len, lines))
    if width > _MAX_WRAP_WIDTH or not _is_full_line(above[0], below[0], width):
        return False
    # Wrapping cuts full lines in mid-sentence; separate lines end where their sentences do.
    full_lines = [
        line for line, following in pairwise(lines) if _is_full_line(line, following, width)
    ]
    if sum(map(_has_final_stop, full_lines)) > len(full_lines) / 2:
        return False
    if lines[0].islower() and sum(map(_has_final_stop, lines[:-1])) > max(1, len(lines) * 0.6):
        return False
    return width >= _MIN_TYPICAL_WRAP_WIDTH or any(line.lstrip()[0].islower() for line in lines)


def _take_paragraph_lines(lines: list[str]) -> list[str]:
    """Return the first `_WINDOW_LINE_COUNT` of `lines`, up to a blank one."""
    nearby = list(map(str.rstrip, lines[:_WINDOW_LINE_COUNT]))
    return nearby[: nearby.index("")] if "" in nearby else nearby


def _is_full_line(line: str, following: str, width: int) -> bool:
    """Return whether the first word of `following` would have brought `line` near `width`."""
    missing_width = _MIN_FULL_LINE_FRACTION * width - len(line) - 1
    return missing_width <= 0 or len(following.split(None, 1)[0]) >= missing_width
