import csv

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aspectual.candidates.files import write_candidates
from aspectual.candidates.stimuli import build_stimuli, is_stimulus_table, read_stimuli
from aspectual.errors import InputError

PAIRS = """Item,Condition,Premise,Hypothesis
1,likely,The author began the book.,The author began writing the book.
1,unlikely,The author began the book.,The author began to read the book.
2,likely,Zoë enjoyed  the soup.,Zoë enjoyed slowly eating the soup.
"""


def write_table(directory, text, encoding="utf-8"):
    path = directory / "stimuli.csv"
    path.write_text(text, encoding)
    return path


def test_read_stimuli_keeps_columns_and_finds_verbs(tmp_path):
    candidates, problems = read_stimuli(write_table(tmp_path, PAIRS))
    assert problems == []
    assert [(pair.id, pair.anchor.lemma, pair.verb.text) for pair in candidates] == [
        ("1.1", "begin", "writing"),
        ("1.2", "begin", "read"),
        ("2", "enjoy", "eating"),
    ]
    assert [pair.source["stimulus_set"] for pair in candidates] == ["1", "1", "2"]
    assert candidates[1].source["condition"] == "unlikely"


def test_read_stimuli_accepts_excel_csv(tmp_path):
    expected = read_stimuli(write_table(tmp_path, PAIRS))
    excel_text = PAIRS.replace(",", ";") + ";;;\n"
    assert read_stimuli(write_table(tmp_path, excel_text, "cp1252")) == expected


def test_read_stimuli_selects_sheet_and_fills_merged_cells(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on the design"])
    sheet = workbook.create_sheet("Pairs")
    for row in csv.reader(PAIRS.splitlines()):
        sheet.append(row)
    sheet.merge_cells("A2:A3")
    workbook.save(path := tmp_path / "stimuli.xlsx")
    assert is_stimulus_table(path, sheet="Pairs")
    with pytest.raises(InputError, match="'Pairs'"):
        is_stimulus_table(path, sheet="Pears")
    assert [pair.id for pair in read_stimuli(path, sheet="Pairs").candidates] == ["1.1", "1.2", "2"]


def test_build_stimuli_accepts_rows_in_memory():
    (candidate,), (problem,) = build_stimuli(
        [{"Item": 7, "Sentence": "He began it."}, {"Item": 8, "Sentence": None}]
    )
    assert (candidate.id, candidate.source["index"], problem.source) == ("7", 0, {"index": 1})


@pytest.mark.parametrize(
    ("sentence", "anchor_cell", "expected"),
    [
        ("She finished the wine.", "", "finished the wine."),
        ("She started a row and *finished* the wine.", "", "finished the wine."),
        ("She drank the wine.", "drink", "drank the wine."),
        ("She *drank* the wine.", "", "drank the wine."),
        ("She started a row and *drank* it.", "drink", "drank it."),
        ("She *blorped* it.", "Blorped", "blorped it."),
    ],
)
def test_stars_or_column_select_anchor(sentence, anchor_cell, expected):
    (candidate,), _ = build_stimuli([{"sentence": sentence, "anchor": anchor_cell}])
    assert candidate.sentence[candidate.anchor.start :] == expected


@pytest.mark.parametrize(
    ("sentence", "reason"),
    [
        ("She began a *very* long book.", "'very' as the anchor, but it is not a known verb"),
        ("She wrote the *book*.", "'book' as the anchor, but it is not a known verb"),
        ("She began a long *book*.", "but 'began' could be the anchor too"),
        ("*She* began it.", "'She' as the anchor"),
    ],
)
def test_emphasis_is_not_taken_for_anchor(sentence, reason):
    [], [problem] = build_stimuli([{"sentence": sentence}])
    assert reason in problem.reason


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("id,sentence\na,He began it.\nb,She drank it.", "no word is the anchor"),
        ("id,sentence\na,He began it.\nb,She began and finished it.", "could each be"),
        ("id,sentence\na,He began it.\nb,", "sentence is empty"),
        ("id,sentence\na,He began it.\na,She began it.", "row 2 has the id 'a' too"),
        ("item,sentence\n1,He began it.\n,He finished it.", "its item is empty"),
        (
            "premise,hypothesis\nI began.,I began to go.\nI began a book.,I began a new book.",
            "directly after its verb",
        ),
    ],
)
def test_read_stimuli_reports_invalid_row(tmp_path, text, reason):
    [_], [problem] = read_stimuli(write_table(tmp_path, text))
    assert problem.source["line"] == 3
    assert reason in problem.reason


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,text\na,He began it.", r"needs a column `sentence`.*'text'"),
        ("id,sentence,condition\n", "has no rows"),
    ],
)
def test_read_stimuli_rejects_table_without_sentences(tmp_path, text, message):
    path = write_table(tmp_path, text)
    assert is_stimulus_table(path)
    with pytest.raises(InputError, match=message):
        read_stimuli(path)


def test_is_stimulus_table_excludes_candidate_files(tmp_path):
    candidates, _ = read_stimuli(write_table(tmp_path, "version,sentence\na,He began it."))
    assert is_stimulus_table(tmp_path / "stimuli.csv")
    assert not is_stimulus_table(tmp_path / "missing.csv")
    for name, records in {"one.jsonl": candidates, "empty.jsonl": [], "empty.csv": []}.items():
        write_candidates(records, tmp_path / name)
        assert not is_stimulus_table(tmp_path / name)


word_lists = st.lists(st.sampled_from(["began", "*read*", "it", ",", "é", "*", '"']), max_size=5)


@settings(derandomize=True)
@given(st.lists(st.tuples(word_lists, word_lists), min_size=1, max_size=6))
def test_every_row_is_a_candidate_or_a_problem(rows):
    candidates, problems = build_stimuli(
        {"id": index, "premise": " ".join(words), "hypothesis": " ".join(words + added)}
        for index, (words, added) in enumerate(rows)
    )
    assert len(candidates) + len(problems) == len(rows)
    for pair in candidates:
        assert pair.premise[pair.anchor.start : pair.anchor.end] == pair.anchor.text
        assert pair.hypothesis[pair.verb.start : pair.verb.end] == pair.verb.text
