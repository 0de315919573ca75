"""A researcher's table of sentences, or of premises and hypotheses. See docs/stimuli.md."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from aspectual.errors import InputError
from aspectual.formatting import format_names
from aspectual.io.records import format_cell
from aspectual.io.tables import UNNAMED_PREFIX, read_records, read_table
from aspectual.schema.candidate import FORMAT_VERSION, Candidate, Context, Skip, Task, Word
from aspectual.schema.minimal_pair import MinimalPair
from aspectual.text.morphology import is_verb_form, lemmatize_verb

STIMULUS_SET_KEY = "stimulus_set"
"""The key of `source` whose value the versions of a stimulus share. Corpus candidates lack it."""
MAX_ROWS = 100_000
MAX_SENTENCE_CHARACTERS = 1_000

_CANDIDATE_COLUMNS = {"version", "task", "flags"}
_SET_COLUMNS = ("set", "item", "item_id", "item_number")
_TEXT_COLUMNS = ("sentence", "premise", "hypothesis")
_ASPECTUAL_LEMMAS = {"begin", "continue", "finish", "start"}
_WORD_PATTERN = re.compile(r"[^\W\d_]+")
_STARRED_PATTERN = re.compile(r"\*([^\W\d_]+)\*")
_DETERMINER_PATTERN = re.compile(r"\b(?:an?|the|my|your|his|its|our|their) $", re.IGNORECASE)

type _Cells = dict[str, str]


class Stimuli(NamedTuple):
    """The valid rows of a table as candidates, and the reason why each other row is invalid."""

    candidates: list[Candidate]
    problems: list[Skip]


class _InvalidRowError(Exception):
    pass


def is_stimulus_table(path: str | os.PathLike[str], *, sheet: str | None = None) -> bool:
    """Return whether `path` is a readable table that lacks the columns of a candidate file.

    Raises `InputError` only if `sheet` is given and cannot be read.
    """
    if not os.path.isfile(path):
        return False  # inspecting a pipe would consume its first rows
    try:
        first_record = next(read_records(path, sheet=sheet), None)
        if first_record is not None:
            return has_stimulus_columns(first_record[1])
        return has_stimulus_columns(read_table(path, sheet=sheet).column_names[:-1])
    except InputError:
        if sheet is not None:
            raise
        return False  # the reader of candidate files reports the error


def has_stimulus_columns(column_names: Iterable[str]) -> bool:
    """Return whether there are columns, and they are not those of a candidate file."""
    names = {_normalize_column_name(str(name)) for name in column_names}
    return bool(names) and not names >= _CANDIDATE_COLUMNS


def read_stimuli(path: str | os.PathLike[str], *, sheet: str | None = None) -> Stimuli:
    """Read a table with a column `sentence`, or with the columns `premise` and `hypothesis`.

    Rows that share a value of `item` or `set` are versions of one stimulus. Every column other
    than `id`, `anchor` and the sentences is kept in `source`; `context` also becomes the preceding
    text. The sentences are not parsed, so no candidate has an `object`.

    Raises:
        InputError: The table is unreadable, has no rows or too many, or lacks those columns.
    """
    return _parse_records(read_records(path, sheet=sheet), os.fspath(path))


def build_stimuli(rows: Iterable[Mapping[str, Any]]) -> Stimuli:
    """Convert rows in memory, as `read_stimuli` does. Each `source` has the row's `index`."""
    return _parse_records(enumerate(rows), None)


def _parse_records(records: Iterable[tuple[int, Mapping[str, Any]]], path: str | None) -> Stimuli:
    table_name = path or "the table"
    rows = _normalize_rows(records, table_name)
    task = _select_task(rows.values(), table_name)
    set_column = next(
        (name for name in _SET_COLUMNS if any(cells.get(name) for cells in rows.values())), None
    )
    set_sizes = Counter(cells.get(set_column or "id") for cells in rows.values())

    stimuli, row_numbers_by_id, version_counts = Stimuli([], []), dict[str, int](), Counter[str]()
    for ordinal, (row_number, cells) in enumerate(rows.items(), 1):
        set_name = cells.get(set_column or "id") or f"s{ordinal}"
        version_counts[set_name] += 1
        version_suffix = f".{version_counts[set_name]}" if set_sizes[set_name] > 1 else ""
        stimulus_id = cells.get("id") or set_name + version_suffix
        location = {"path": path, "line": row_number} if path else {"index": row_number}
        try:
            if set_column and not cells.get(set_column):
                # A merged cell is saved as CSV with empty cells below it, but so is a filler.
                raise _InvalidRowError(
                    f"its {set_column} is empty; repeat the value for each version of a sentence,"
                    " and give any other row a unique value"
                )
            if row_numbers_by_id.setdefault(stimulus_id, row_number) != row_number:
                raise _InvalidRowError(
                    f"row {row_numbers_by_id[stimulus_id]} has the id {stimulus_id!r} too; if the"
                    " two are versions of one sentence, name this column `item`"
                )
            source = {**location, STIMULUS_SET_KEY: set_name, **_select_metadata(cells)}
            stimuli.candidates.append(_build_candidate(stimulus_id, task, cells, source))
        except _InvalidRowError as error:
            stimuli.problems.append(Skip(dict(location), str(error)))
    return stimuli


def _normalize_rows(
    records: Iterable[tuple[int, Mapping[str, Any]]], table_name: str
) -> dict[int, _Cells]:
    """Return the non-empty rows by number, with white space and column names normalised."""
    rows = {}
    for row_number, fields in records:
        cells = {}
        for name, value in fields.items():
            column, text = _normalize_column_name(name), " ".join(format_cell(value).split())
            if text or not name.startswith(UNNAMED_PREFIX):
                # An item number typed in full-width digits is the same item.
                cells[column] = unicodedata.normalize(
                    "NFKC" if column in _SET_COLUMNS else "NFC", text
                )
        if any(cells.values()):
            rows[row_number] = cells
        if len(rows) > MAX_ROWS:
            raise InputError(
                f"{table_name} has over {MAX_ROWS:,} stimuli; use `extract` for a corpus"
            )
    if not rows:
        raise InputError(f"{table_name} has no rows; add one stimulus per row below the header")
    return rows


def _normalize_column_name(name: str) -> str:
    return "_".join(name.casefold().split())


def _select_task(rows: Iterable[_Cells], table_name: str) -> Task:
    column_names = dict.fromkeys(name for cells in rows for name in cells)
    if "premise" in column_names and "hypothesis" in column_names:
        return Task.NLI
    if "sentence" in column_names:
        return Task.EXPLICIT
    raise InputError(
        f"{table_name} does not hold candidates, and as a table of stimuli it needs a column"
        f" `sentence`, or `premise` and `hypothesis`; its columns are {format_names(column_names)}"
    )


def _select_metadata(cells: _Cells) -> _Cells:
    """Return the user-defined columns, renaming those that clash with the row's location."""
    return {
        f"stimulus_{name}" if name in ("path", "line") else name: value
        for name, value in cells.items()
        if name not in ("id", "anchor", *_TEXT_COLUMNS)
    }


def _build_candidate(
    stimulus_id: str, task: Task, cells: _Cells, source: dict[str, Any]
) -> Candidate:
    is_pair = task == Task.NLI
    markup = _get_sentence(cells, "premise" if is_pair else "sentence")
    premise = _remove_stars(markup)
    hypothesis = _remove_stars(_get_sentence(cells, "hypothesis")) if is_pair else None
    anchor = _find_anchor(markup, cells.get("anchor", "").casefold(), hypothesis)
    return Candidate(
        version=FORMAT_VERSION,
        id=stimulus_id,
        task=task,
        sentence=hypothesis or premise,
        premise=premise if is_pair else None,
        hypothesis=hypothesis,
        anchor=anchor,
        verb=_find_added_verb(premise, hypothesis, anchor) if hypothesis else None,
        object=None,
        flags=[],
        source=source,
        context=Context([_get_sentence(cells, "context")], []) if cells.get("context") else None,
    )


def _get_sentence(cells: _Cells, column: str) -> str:
    text = cells.get(column, "")
    if not text:
        raise _InvalidRowError(f"its {column} is empty")
    if len(text) > MAX_SENTENCE_CHARACTERS:
        raise _InvalidRowError(f"its {column} has over {MAX_SENTENCE_CHARACTERS:,} characters")
    return text


def _remove_stars(markup: str) -> str:
    return _STARRED_PATTERN.sub(r"\1", markup)


def _find_anchor(markup: str, anchor_cell: str, hypothesis: str | None) -> Word:
    """Return the one word that is consistent with the stars, `anchor_cell` and `hypothesis`."""
    premise = _remove_stars(markup)
    all_words = words = [_build_word(match) for match in _WORD_PATTERN.finditer(premise)]
    stars = _STARRED_PATTERN.finditer(markup)
    if starred_offsets := {star.start() - 2 * index for index, star in enumerate(stars)}:
        words = [word for word in words if word.start in starred_offsets]
    if anchor_cell:
        words = [word for word in words if anchor_cell in (word.text.casefold(), word.lemma)]
    elif starred_offsets:
        for word in words:
            # A hypothesis shows which verb is the anchor.
            _check_starred_word(word, premise, other_words=[] if hypothesis else all_words)
    elif hypothesis:
        words = list(filter(_may_be_anchor, words))
    else:
        words = [word for word in words if word.lemma in _ASPECTUAL_LEMMAS]

    if hypothesis:
        words = [word for word in words if _find_added_verb(premise, hypothesis, word)]
        if not words:
            raise _InvalidRowError(
                "the hypothesis must be the premise with words added directly after its verb, as"
                ' in "I began a book." and "I began reading a book."'
            )
    if len(words) != 1:
        names = format_names(word.text for word in words)
        subject = f"{names} could each be" if words else "no word is"
        raise _InvalidRowError(f"{subject} the anchor; put stars around one verb, as in *began*")
    return words[0]


def _check_starred_word(word: Word, premise: str, other_words: list[Word]) -> None:
    """Raise if the stars around `word` may be emphasis, and not the mark of the anchor."""
    if word.lemma in _ASPECTUAL_LEMMAS:
        return
    if not is_verb_form(word.text) or _DETERMINER_PATTERN.search(premise, 0, word.start):
        cause = "it is not a known verb here"
    elif aspectual_verbs := [other for other in other_words if other.lemma in _ASPECTUAL_LEMMAS]:
        cause = f"{aspectual_verbs[0].text!r} could be the anchor too"
    else:
        return
    raise _InvalidRowError(
        f"stars mark {word.text!r} as the anchor, but {cause}; remove stars that are emphasis, or"
        " confirm the word in a column `anchor`"
    )


def _may_be_anchor(word: Word) -> bool:
    """Return whether `word` is an aspectual verb, or an inflected form of any verb."""
    return word.lemma in _ASPECTUAL_LEMMAS or word.lemma != word.text.casefold()


def _find_added_verb(premise: str, hypothesis: str, anchor: Word) -> Word | None:
    """Return the first "-ing" form added after `anchor`, or else the last word, as in "to read"."""
    pair = MinimalPair.split(premise, anchor, hypothesis)
    if pair is None or not pair.added.startswith(" "):
        return None
    matches = list(_WORD_PATTERN.finditer(hypothesis, anchor.end, anchor.end + len(pair.added)))
    verbs = [match for match in matches if match[0].endswith("ing")] or matches[-1:]
    return _build_word(verbs[0]) if verbs else None


def _build_word(match: re.Match[str]) -> Word:
    return Word(match[0], lemmatize_verb(match[0]), match.start(), match.end())
