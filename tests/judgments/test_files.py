"""Files as people save them: encodings, spellings, missing values and errors."""

import json

import openpyxl
import pytest

from aspectual.agreement import Layout, read_judgments
from aspectual.errors import InputError
from aspectual.judgments.readers.mturk import read_rejected, read_results
from tests.judgments.support import format_csv, format_jsonl, get_results, get_suggested_results

HEADER = ("item", "rater", "label")
LONG = "item,rater,label\n1,ann,yes\n1,bo,none\n2,ann,café\n2,bo,yes\n3,ann,yes\n3,bo,\n"
EXPECTED = [
    ("1", "ann", "yes"),
    ("1", "bo", "none"),
    ("2", "ann", "café"),
    ("2", "bo", "yes"),
    ("3", "ann", "yes"),
]


def read_rows(path, **layout):
    judgments = read_judgments(path, Layout(**layout))
    return sorted(zip(*map(judgments.get_values, HEADER), strict=True))


@pytest.mark.parametrize(
    "content",
    [
        LONG,
        LONG.replace(",", ";"),
        LONG.replace(",", "\t"),
        LONG.replace("\n", "\r\n"),
        LONG.replace("\n", "\r"),
        LONG.replace(",", " , "),
        LONG.replace("1,ann,yes", "1,ann,YES"),
        LONG.replace("1,ann,yes", "１,Ann,ｙｅｓ."),
        LONG.replace("\n2", "\n\n,,\n2"),
        "Pilot study\n\n" + LONG,
        "Pilot, round 1;;\n" + LONG.replace(",", ";"),
        LONG + LONG.partition("\n")[2],
        LONG.encode("utf-8-sig"),
        LONG.encode("utf-16"),
        LONG.encode("cp1252"),
        LONG.replace("item,rater,label", "Task,Worker ID,Annotation"),
        "item,ann,bo\n1,yes,None\n2,café,yes\n3,yes,\n",
        ",ann,bo\n1,yes,None\n2,café,yes\n3,yes,\n",
        "nr,sentence2,ann,bo,gold\n1,A.,yes,None,yes\n2,B.,café,yes,yes\n3,C.,yes,,yes\n",
    ],
    ids=lambda content: ascii(content[:32]),
)
def test_saved_variants_give_same_rows(write_file, content):
    assert read_rows(write_file(content)) == EXPECTED


def test_json_lines_give_same_rows(write_file):
    content = format_jsonl(dict(zip(HEADER, row, strict=True)) for row in EXPECTED)
    assert read_rows(write_file(content, "judgments.jsonl")) == EXPECTED


def test_options_name_columns(write_file):
    path = write_file(LONG.replace("item,rater,label", "what,who,outcome"))
    assert read_rows(path, item="what", rater="Who", label="outcome") == EXPECTED


def test_row_number_is_not_item(write_file):
    path = write_file("id,sentence,coder,code\n1,A,x,p\n2,A,y,q\n3,B,x,p\n")
    assert read_rows(path) == [("A", "x", "p"), ("A", "y", "q"), ("B", "x", "p")]


def test_number_formats_and_total_row_are_normalized(write_file):
    path = write_file("item,a,b\nx,1,1.0\ny,2.00E+00,\nTotal,3,1\n")
    assert {label for *_, label in read_rows(path)} == {"1", "2"}


def test_labels_merged_by_case_are_reported(write_file):
    notes = read_judgments(write_file(LONG.replace("1,ann,yes", "1,ann,YES"))).origin.notes
    assert notes == ("Merged labels that differ only in letter case: 'YES', 'yes'.",)
    assert read_judgments(write_file(LONG.replace("yes", "YES"))).origin.notes == ()


def test_not_applicable_is_label_until_declared_missing(write_file):
    path = write_file(LONG.replace("none", "n/a"))
    assert "use --missing" in get_results(path)["notes"][0]
    assert len(read_rows(path, missing=["N/A"])) == 4


def test_missing_applies_to_protocol_answers(write_file):
    path = write_file("item,rater,same_event,adds_info\n1,ann,no,skip\n")
    assert read_rows(path, missing=["skip"]) == [("1", "ann", "contradict")]


def test_na_among_words_is_ambiguous(write_file):
    path = write_file("item,ann,bo,cy\na,yes,yes,NA\nb,NA,no,no\nc,no,NA,no\n")
    assert [results["judgments"] for results in get_suggested_results(path)] == [6, 9]


@pytest.mark.parametrize(("label", "marker"), [("4.5", "NA"), ("yes", "NaN"), ("yes", "#N/A")])
def test_unambiguous_marker_is_missing(write_file, label, marker):
    path = write_file(f"item,rater,label\na,ann,{label}\na,bo,{marker}\n")
    assert read_rows(path) == [("a", "ann", label)]
    assert "as no answer" in read_judgments(path).origin.notes[0]
    assert len(read_rows(path, not_missing=[marker])) == 2


def test_na_is_missing_in_protocols(write_file):
    path = write_file("item,rater,same_event,adds_info,ungrammatical\na,ann,no,NA,NA\n")
    assert read_rows(path) == [("a", "ann", "contradict")]
    path = write_file("item,rater,verbs,verbs_2,no_verb\na,ann,read,NA,NA\na,bo,NA,NA,yes\n")
    assert read_judgments(path).get_values("verbs") == ["read", "(none)"]


def test_stray_row_is_reported(write_file):
    rows = [("(id)", "(text)", "(text)"), *((item, "x", "x") for item in range(10))]
    notes = get_results(write_file(format_csv(("item", "a", "b"), rows)))["notes"]
    assert any("stray row: '(text)'" in note for note in notes)


def test_workbook_with_two_sheets_needs_sheet(tmp_path):
    workbook, path = openpyxl.Workbook(), tmp_path / "judgments.xlsx"
    for row in [["Pilot"], [], HEADER, *([int(item), *rest] for item, *rest in EXPECTED)]:
        workbook.active.append(row)
    workbook.create_sheet("Empty")
    workbook.save(path)
    assert read_rows(path) == EXPECTED
    workbook.create_sheet("Other").append(["item", "a"])
    workbook.save(path)
    with pytest.raises(InputError, match="sheet"):
        read_rows(path)
    assert read_rows(path, sheet="Sheet") == EXPECTED


def test_each_row_of_label_lists_is_one_item(write_file):
    record = {"pairID": 7, "annotator_labels": ["a", "b", ""], "anchor": {"lemma": "start"}}
    results = get_results(write_file(format_jsonl([record] * 2), "snli.jsonl"), "--by", "anchor")
    assert (results["items"], results["judgments"], results["raters"]) == (2, 4, [])
    assert results["breakdowns"]["anchor"]["start"]["items"] == 2


def test_selected_options_are_one_label(write_file):
    rows = [(1, "ann", ["a", "b"]), (1, "bo", ["B", "a"]), (2, "ann", []), (2, "bo", ["a", "c"])]
    path = write_file(format_jsonl(dict(zip(HEADER, row, strict=True)) for row in rows), "a.jsonl")
    assert [label for *_, label in read_rows(path)] == ["a, b", "a, b", "(none)", "a, c"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LONG + "1,ann,no\n", "'ann' labels item '1' twice, as 'yes' in row 2 and 'no' in row 8"),
        (LONG + ",ann,no\n", "row 8 has an answer but no item"),
        ("what,who,outcome\n1,ann,a\n1,bo,b\n", "cannot determine the layout"),
        ("item,rater,first,second\n1,ann,a,b\n", "`label=`"),
        ("item,a,b,mood\n1,x,x,calm\n2,y,x,calm\n", "`raters=`"),
        ("1,x,y\n2,x,x\n3,y,y\n", "add a header"),
        ("subject,story,response\n1,,a\n1,,b\n", "'story' is blank"),
        ("item,rater,label\n", "no rows"),
        ("annotator_labels\na\n", "row 2 needs a list"),
        (format_csv(HEADER, [(1, number, number) for number in range(1001)]), "limit is 1,000"),
    ],
    ids=lambda value: value[:24],
)
def test_invalid_file_error_names_cause(write_file, content, message):
    with pytest.raises(InputError, match=f"(?s)judgments.csv:.*{message}"):
        read_judgments(write_file(content))


MTURK_FORMATS = {
    "flat": (["Answer.q"], lambda answer: [answer]),
    "booleans": (
        ["Answer.q.yes", "Answer.q.no"],
        lambda answer: [answer == "yes", str(answer == "no").lower()],
    ),
    "checkbox": (["Answer.q.on"], lambda answer: [answer == "yes"]),
    "packed": (
        ["Answer.taskAnswers"],
        lambda answer: [json.dumps([{"q": {"yes": answer == "yes", "no": answer == "no"}}])],
    ),
    "classifier": (["Answer.taskAnswers"], lambda answer: [json.dumps([{"q": {"label": answer}}])]),
}


@pytest.mark.parametrize("name", MTURK_FORMATS)
def test_mturk_answer_formats(write_file, name):
    columns, format_answer = MTURK_FORMATS[name]
    work = [
        ("ann", "Approved", "yes", ""),
        ("bo", "Submitted", "no", ""),
        ("cy", "Rejected", "no", ""),
        ("di", "Submitted", "no", "too fast"),
    ]
    header = ["HITId", "WorkerId", "AssignmentStatus", "Input.text", *columns, "Reject"]
    rows = [
        ["H", worker, status, "A.", *format_answer(answer), reason]
        for worker, status, answer, reason in work
    ]
    path = write_file(format_csv(header, rows))
    assert read_rows(path) == [("H", "ann", "yes"), ("H", "bo", "no")]
    assert read_judgments(path).origin.notes == ("Excluded 2 rows of rejected work.",)
    results = read_results(path)
    assert (results.rejected, results.assignments[0].inputs) == (2, {"text": "A."})
    assert [assignment.rater for assignment in read_rejected(path)] == ["cy", "di"]


def test_mturk_headers_can_be_retyped(write_file):
    header = "HIT Id,Worker Id,Assignment Status,Answer.q"
    path = write_file(f"{header}\nH,ann,Approved,x\nH,bo,Rejected,y\n")
    assert read_rows(path) == [("H", "ann", "x")]


def test_mturk_with_several_questions_needs_label(write_file):
    path = write_file("HITId,WorkerId,Input.label,Answer.p,Answer.q\nH,ann,gold,x,y\n")
    with pytest.raises(InputError, match=r"label='Answer\.p'"):
        read_rows(path)
    assert read_rows(path, label="Answer.q") == [("H", "ann", "y")]


def test_mturk_reused_input_id_does_not_merge_tasks(write_file):
    path = write_file("HITId,WorkerId,Input.id,Input.text,Answer.q\nH,ann,1,A,x\nI,bo,1,B,x\n")
    assert [item for item, *_ in read_rows(path)] == ["H", "I"]


@pytest.mark.parametrize("label", [None, "Status"])
def test_status_can_be_label(write_file, label):
    rows = [("p1", "ann", "accepted"), ("p1", "bo", "rejected"), ("p2", "ann", "rejected")]
    path = write_file(format_csv(("item", "reviewer", "status"), rows))
    assert read_rows(path, label=label) == rows
    assert read_judgments(path).origin.notes == ()
