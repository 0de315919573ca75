"""The same 24 judgments in every layout, and in files that invite a wrong interpretation."""

import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aspectual.agreement import AmbiguousError, Layout, analyse, read_judgments, render_report
from aspectual.errors import InputError
from tests.judgments.support import (
    format_csv,
    format_jsonl,
    get_results,
    get_suggested_results,
    run_agree,
)

RATERS = {"ann": "ynynyn", "bo": "nnynyn", "cy": "ynynyn", "di": "ynyyyn"}
WORDS = {"y": "yes", "n": "no"}
OPPOSITES = {"yes": "no", "no": "yes"}
NOUNS = ("song", "sky", "map", "cup", "poem", "fog")
SENTENCES = [f"Is it natural to begin a {noun}, or not?" for noun in NOUNS]
ANSWERS = {rater: [WORDS[letter] for letter in letters] for rater, letters in RATERS.items()}
LONG = [(item, rater, ANSWERS[rater][item]) for rater in RATERS for item in range(6)]
BY_ITEM = list(zip(*ANSWERS.values(), strict=True))
BY_RATER = [(rater, *labels) for rater, labels in ANSWERS.items()]
COUNTS = [(labels.count("yes"), labels.count("no")) for labels in BY_ITEM]
KAPPA = 2 / 3
EXPECTED = (6, 24, KAPPA)


def summarize(results):
    return results["items"], results["judgments"], pytest.approx(results["fleiss_kappa"]["value"])


def make_prodigy(**fields):
    return [
        {"_input_hash": item, "_task_hash": -item, "text": SENTENCES[item], "_annotator_id": rater}
        | {name: get_value(label) for name, get_value in fields.items()}
        for item, rater, label in LONG
    ]


def make_label_studio():
    def make_annotation(rater, label, **fields):
        choice = {"from_name": "natural", "type": "choices", "value": {"choices": [label]}}
        span = {"from_name": "cue", "value": {"start": 0, "end": 2, "labels": ["x"]}}
        return {"id": 7, "completed_by": rater, "result": [choice, span], **fields}

    cancelled = make_annotation(9, "no", was_cancelled=True)
    return json.dumps(
        [
            {
                "id": item,
                "data": {"text": SENTENCES[item]},
                "annotations": [*map(make_annotation, range(4), labels), cancelled],
            }
            for item, labels in enumerate(BY_ITEM)
        ]
    )


def make_argilla(**record_fields):
    def make_response(rater, label, status="submitted"):
        return {"user_id": rater, "values": {"natural": {"value": label}}, "status": status}

    unsubmitted = [make_response("ed", "no", "discarded"), make_response("fi", "yes", "draft")]
    return format_jsonl(
        {"id": item, "responses": [*map(make_response, RATERS, labels), *unsubmitted]}
        | record_fields
        for item, labels in enumerate(BY_ITEM)
    )


def make_qualtrics():
    names = ["StartDate", "Status", "Progress", "ResponseId", "Q1", "Q2"]
    names += [*(f"Q3_{number}" for number in range(6)), "Q4_TEXT"]
    wording = ["Start Date", "Response Type", "Progress", "Response ID"]
    wording += ["Do you consent to take part?", "What is your age?", *SENTENCES, "Other"]
    import_ids = [json.dumps({"ImportId": name}) for name in names]
    rows = [
        ["2025-01-02 10:00", "IP Address", 100, f"R_{rater}", "Yes", 30, *labels, "no"]
        for rater, labels in ANSWERS.items()
    ]
    preview = ["2025-01-01 10:00", "Survey Preview", 100, "R_me", "Yes", 1, *["no"] * 7]
    return format_csv(names, [wording, import_ids, preview, *rows])


def make_mturk(format_answer, column="Answer.taskAnswers"):
    rows = [(f"h{item}", rater, format_answer(label == "yes")) for item, rater, label in LONG]
    return format_csv(("HITId", "WorkerId", column), rows)


def add_column(header, get_value):
    """Return the long table with a fourth column, computed from the row's index and its cells."""
    return format_csv(header, [(*row, get_value(index, *row)) for index, row in enumerate(LONG)])


FILES = {
    "subjects are raters": format_csv(("story", "subject", "response"), LONG),
    "subjects are items": format_csv(("subject", "coder", "code"), LONG),
    "id is the rater": format_csv(("sentence", "ID", "rating"), LONG),
    "qualified rater id": format_csv(("stimulus", "Participant Private ID", "Response"), LONG),
    "unnamed item": format_csv(("noun", "rater", "label"), LONG),
    "unnamed label": format_csv(("item", "rater", "natural"), LONG),
    "item category": add_column(
        ("item", "rater", "score", "category"), lambda _, item, *rest: item % 2
    ),
    "coarser id": add_column(
        ("sentence", "rater", "label", "doc_id"), lambda _, item, *rest: item // 3
    ),
    "trial order": add_column(("item", "rater", "natural", "trial"), lambda index, *_: index % 5),
    "unrelated status": add_column(
        ("item", "rater", "label", "Status"), lambda index, *_: ("open", "returned")[index % 2]
    ),
    "consent before numbered response": format_csv(
        ("stimulus", "workerid", "response_0", "response"),
        [*((*row, "") for row in LONG), *(("consent", rater, "", 1) for rater in RATERS)],
    ),
    "Google Forms": format_csv(
        ("Zeitstempel", "Are you a native speaker?", *SENTENCES, "Anything else to tell us?"),
        [("01.03.2025 10:10:00", "Yes", *labels, f"Bye from {name}") for name, *labels in BY_RATER],
    ),
    "row for each participant": format_csv(("participant", *"abcdef"), BY_RATER),
    "numbered items": format_csv(("id", *(f"item{number}" for number in range(6))), BY_RATER),
    "Qualtrics": make_qualtrics(),
    "nested lists": format_jsonl({"meta": {"votes": labels}} for labels in BY_ITEM),
    "lists with an author": format_jsonl(
        {"uid": item, "annotator": "a1", "nli_labels": labels}
        for item, labels in enumerate(BY_ITEM)
    ),
    "pandas lists": format_csv(("text", "labels"), zip(SENTENCES, map(list, BY_ITEM), strict=True)),
    "lists with raters": format_jsonl(
        {"tags": labels, "worker_ids": list(RATERS)} for labels in BY_ITEM
    ),
    "comma-separated lists keyed by id": json.dumps(
        {
            f"k{item}": {"annotations": ",".join(labels), "annotators": ",".join(RATERS)}
            for item, labels in enumerate(BY_ITEM)
        }
    ),
    "lists of objects": format_jsonl(
        {"annotations": [{"worker": rater, "label": ANSWERS[rater][item]} for rater in RATERS]}
        for item in range(6)
    ),
    "binary ratings with their sum": format_csv(
        (*RATERS, "total"),
        [(*(int(label == "yes") for label in labels), labels.count("yes")) for labels in BY_ITEM],
    ),
    "counts": format_csv(("yes", "no"), COUNTS),
    "counts with a total and a majority": format_csv(
        ("count", "yes", "no", "class"), [(4, yes, no, int(yes > no)) for yes, no in COUNTS]
    ),
    "counts with unnamed summaries": format_csv(
        ("voters", "yes", "no", "winner"), [(4, yes, no, int(yes > no)) for yes, no in COUNTS]
    ),
    "nested counts beside label sets": format_jsonl(
        {
            "label_set": sorted(set(labels)),
            "label_count_1": {word: labels.count(word) for word in labels},
        }
        | {"label_set_2": ["no", "yes"]}
        for labels in BY_ITEM
    ),
    "Label Studio": make_label_studio(),
    "Argilla": make_argilla(),
    "Argilla with a record status": make_argilla(status="completed"),
    "Appen": format_csv(
        ("_unit_id", "_worker_id", "natural", "_tainted"),
        [*((*row, "false") for row in LONG), (0, "ed", "no", "true")],
    ),
    "Prodigy choices": format_jsonl(
        [
            *make_prodigy(accept=lambda label: [label], answer=lambda _: "accept"),
            {"_input_hash": 0, "_task_hash": 0, "_annotator_id": "ed", "answer": "ignore"},
        ]
    ),
    "Prodigy buttons": format_jsonl(
        make_prodigy(label=lambda _: "NATURAL", answer={"yes": "accept", "no": "reject"}.get)
    ),
    "Toloka": format_csv(
        ("INPUT:text", "ASSIGNMENT:worker_id", "OUTPUT:natural", "ASSIGNMENT:status"),
        [
            *((SENTENCES[item], rater, label, "APPROVED") for item, rater, label in LONG),
            (SENTENCES[0], "ed", "no", "REJECTED"),
        ],
        "\t",
    ),
    "Python booleans": make_mturk(lambda yes: f'[{{"ok":{{"yes":{yes},"no":{not yes}}}}}]'),
    "unchecked boxes": make_mturk(lambda yes: json.dumps([{"ok": {"fine": yes, "odd": False}}])),
    "single HTML checkbox": make_mturk(lambda yes: "on" if yes else "", "Answer.ok"),
}


def get_file_name(content):
    return "my export.json" if content.startswith(("[", "{")) else "my export.txt"


@pytest.mark.parametrize("name", FILES)
def test_every_layout_gives_same_results(write_file, name):
    path = write_file(FILES[name], get_file_name(FILES[name]))
    analysis = analyse(read_judgments(path), resamples=0)
    assert (analysis.items, analysis.judgments) == (6, 24)
    assert analysis.fleiss_kappa.value == pytest.approx(KAPPA)


SINGLE_CHOICE_FILES = {
    "gold label under a label's name": add_column(
        ("item", "rater", "natural", "label"), lambda _, item, *rest: item % 2
    ),
    "gold label under a generic name": format_csv(
        ("unit_id", "!amt_worker_ids", "!hypothesis", "hypothesis", "value"),
        [(*row, SENTENCES[row[0]], row[0] % 2) for row in LONG],
    ),
    "event rows among answers": format_csv(
        ("stimulus", "participant", "Response", "Zone Type"),
        [
            *((item, rater, "AUDIO STARTED", "audio") for item, rater, _ in LONG[::2]),
            *((*row, "button, large") for row in LONG),
        ],
    ),
    "column that is no rater": format_csv(
        ("item", *RATERS, "mood"), [(item, *labels, "calm") for item, labels in enumerate(BY_ITEM)]
    ),
    "item numbers that restart": format_csv(
        ("list", "item", "rater", "label", "content"),
        [(item // 3, item % 3, rater, label, SENTENCES[item]) for item, rater, label in LONG],
    ),
    "item numbers that restart with other raters": format_csv(
        ("list", "item", "rater", "label", "sentence"),
        [
            (item // 3, item % 3, f"{rater}{item // 3}", label, SENTENCES[item])
            for item, rater, label in LONG
        ],
    ),
}


@pytest.mark.parametrize("name", SINGLE_CHOICE_FILES)
def test_suggestions_omit_commands_that_data_contradicts(write_file, name):
    results = get_suggested_results(write_file(SINGLE_CHOICE_FILES[name], "my export.csv"))
    assert list(map(summarize, results)) == [EXPECTED]


AMBIGUOUS_FILES = {
    "subject and an unnamed column": format_csv(("foo", "subject", "response"), LONG),
    "two answers": add_column(
        ("item", "rater", "answer", "rating"), lambda index, *_: "ab"[index % 5 % 2]
    ),
    "subjects in rows": format_csv(("subject", *"abcdef"), BY_RATER),
    "two types of question": format_csv(
        ("participant", *SENTENCES, "How sure, at first?", "How sure, at last?"),
        [(*row, 1, 2) for row in BY_RATER],
    ),
    "two lists": format_jsonl({"old": labels, "new": labels[:2]} for labels in BY_ITEM),
    "list of counts": format_jsonl({"label_count": counts} for counts in COUNTS),
    "two sets of counts": format_jsonl(
        {"counts_1": {"yes": yes, "no": no}, "counts_2": {"yes": 1, "no": no}} for yes, no in COUNTS
    ),
    "two questions": add_column(("HITId", "WorkerId", "Answer.p", "Answer.q"), lambda *_: "x"),
    "second answer": format_csv(
        ("item", "rater", "label", "day"),
        [*((*row, "Monday") for row in LONG), (0, "ann", "no", "Friday")],
    ),
}


@pytest.mark.parametrize("name", AMBIGUOUS_FILES)
def test_ambiguous_file_suggests_working_commands(write_file, name):
    path = write_file(AMBIGUOUS_FILES[name], get_file_name(AMBIGUOUS_FILES[name]))
    results = get_suggested_results(path, "--scale=nominal")
    assert len(results) >= 2
    assert EXPECTED in map(summarize, results)


def test_ambiguous_error_names_keyword_arguments(write_file):
    path = write_file(SINGLE_CHOICE_FILES["item numbers that restart"])
    with pytest.raises(AmbiguousError, match=r"item=\['list', 'item'\]") as raised:
        read_judgments(path, Layout(repeats=True))
    [choice] = pickle.loads(pickle.dumps(raised.value)).choices
    assert len(read_judgments(path, Layout(**choice.options))) == 24


@pytest.mark.parametrize("arguments", [["--item", "list", "--item", "item"], ["--item=list,item"]])
def test_item_takes_several_columns(write_file, arguments):
    path = write_file(SINGLE_CHOICE_FILES["item numbers that restart"])
    assert summarize(get_results(path, *arguments)) == EXPECTED


@pytest.mark.parametrize("text", ["phase=test", "Phase = TEST,other", "phase!=practice,"])
def test_where_excludes_and_counts_rows(write_file, text):
    rows = [*((*row, "test") for row in LONG), (0, "ann", "no", "practice"), ("", "bo", "x", "")]
    path = write_file(format_csv(("item", "rater", "label", "phase"), rows))
    results = get_results(path, "--where", text, "--where", "item!=")
    assert summarize(results) == EXPECTED
    assert any(note.startswith("Excluded 2 rows by the filter") for note in results["notes"])


@pytest.mark.parametrize(
    ("text", "message"),
    [("label", "--where is 'label'"), ("label=yse", "holds 'no', 'yes'"), ("a=b", "no column 'a'")],
)
def test_invalid_filter_is_explained(write_file, text, message):
    path = write_file(format_csv(("item", "rater", "label"), LONG))
    assert message in run_agree(path, "--where", text, exit_code=1)


def test_where_keeps_qualtrics_wording(write_file):
    assert summarize(get_results(write_file(make_qualtrics()), "--where", "Q1=yes")) == EXPECTED


def test_gold_label_beside_free_answers_is_rejected(write_file):
    content = add_column(("item", "rater", "label", "natural"), lambda index, *_: index % 23)
    path = write_file(content.replace(",no,", ",yes,"))
    assert "as a gold label is" in run_agree(path, exit_code=1)


def test_status_outside_known_export_is_reported(write_file):
    [note] = read_judgments(write_file(FILES["unrelated status"])).origin.notes
    assert "'Status' is 'returned' count" in note


def test_label_sets_are_not_raters_labels(write_file):
    path = write_file(FILES["nested counts beside label sets"], "sets.jsonl")
    assert "sets of labels" in run_agree(path, "--label", "label_set_2", exit_code=1)


def test_counts_must_sum_to_their_total(write_file):
    path = write_file(format_csv(("total", "yes", "no"), [(9, *counts) for counts in COUNTS]))
    assert "do not sum to 'total'" in run_agree(path, "--shape", "counts", exit_code=1)


def test_results_state_which_columns_were_read(write_file, tmp_path):
    path, report = write_file(FILES["subjects are raters"]), tmp_path / "report.html"
    assert get_results(path)["read_as"] == {
        "layout": "a long table",
        "item": "'story'",
        "rater": "'subject'",
        "label": "'response'",
    }
    output = run_agree(path, "--report", report)
    assert "Item: 'story'. Rater: 'subject'. Label: 'response'." in output
    assert "Rater: &#39;subject&#39;" in report.read_text("utf-8")


@pytest.mark.parametrize("header", [("item", "label"), ("Sentence", "natural")])
def test_each_file_can_be_one_rater(write_file, header):
    paths = [
        write_file(format_csv(header, enumerate(labels)), f"{rater}.csv")
        for rater, labels in ANSWERS.items()
    ]
    results = get_results(*paths)
    assert summarize(results) == EXPECTED
    assert [profile["rater"] for profile in results["raters"]] == [path.name for path in paths]


def test_files_with_one_rater_name_suggest_file_as_rater(write_file):
    header = ("item", "rater", "label")
    paths = [
        write_file(
            format_csv(header, [(item, "me", label) for item, label in enumerate(labels)]),
            f"{rater}.csv",
        )
        for rater, labels in ANSWERS.items()
    ]
    assert EXPECTED in map(summarize, get_suggested_results(*paths))


def test_batches_of_same_raters_are_pooled(write_file):
    header = ("item", "rater", "label")
    first = write_file(format_csv(header, LONG[:9]), "a.csv")
    results = get_results(first, write_file(format_csv(map(str.upper, header), LONG[9:]), "b.csv"))
    assert (summarize(results), results["people"]) == (EXPECTED, 4)


@pytest.mark.parametrize("alias_type", ["relative", "symlink", "hardlink"])
def test_file_named_twice_is_rejected(write_file, monkeypatch, alias_type):
    path = write_file(format_csv(("item", "label"), enumerate(ANSWERS["ann"])))
    monkeypatch.chdir(path.parent)
    alias = path.name if alias_type == "relative" else path.with_name("copy.csv")
    if alias_type != "relative":
        getattr(alias, f"{alias_type}_to")(path)
    assert "the same file" in run_agree(path, alias, exit_code=1)


def test_mismatched_files_are_rejected(write_file):
    first = write_file("id,rater,label,text\n1,ann,yes,A.\n2,ann,no,B.\n", "a.csv")
    second = write_file("id,rater,label,text\n1,bo,no,B.\n2,bo,no,C.\n", "b.csv")
    with pytest.raises(AmbiguousError, match="has a different 'text'"):
        read_judgments([first, second], Layout(item="id"))
    second.write_text("id,rater,notes,text\n1,bo,no,A.\n")
    with pytest.raises(InputError, match=r"b\.csv has no answers"):
        read_judgments([first, second], Layout(label="label"))


def test_conditions_of_one_item_are_not_pooled(write_file):
    rows = [(*row, "a") for row in LONG]
    rows += [(item, f"{rater}2", OPPOSITES[label], "b") for item, rater, label in LONG]
    path = write_file(format_csv(("item", "rater", "label", "Condition"), rows))
    assert summarize(get_results(path)) == (12, 48, KAPPA)
    assert get_results(path, "--ignore", "condition")["fleiss_kappa"]["value"] < 0


def test_study_export_without_round_column(write_file):
    header = "item,rater,condition,verbs,verbs_2,no_verb,interpretation,selection,generated"
    keys_by_answer = {
        "read,,no": ("1,a,control", "1,b,control", "1,c,deliberation", "2,c,deliberation"),
        ",,yes": ("2,a,control", "2,b,control", "1,d,deliberation", "2,d,deliberation"),
    }
    rows = [f"{key},{answer},,random,no" for answer, keys in keys_by_answer.items() for key in keys]
    second_round = [
        f"{header},irresolvable",
        "1,d,deliberation,read,,no,,random,no,False",
        "2,d,deliberation,,,,,random,no,True",
    ]
    results = get_results(
        write_file("\n".join([header, *rows])), write_file("\n".join(second_round), "second.csv")
    )
    assert summarize(results) == (2, 4, 1)
    assert results["not_independent"][0]["agreement"]["raw_agreement"]["value"] == 0.5
    assert results["awaiting_deliberation"] == 2


def test_spans_are_not_labels(write_file):
    spans = make_prodigy(answer=lambda _: "accept", _view_id=lambda _: "ner_manual")
    with pytest.raises(InputError, match="spans"):
        read_judgments(write_file(format_jsonl(spans), "spans.jsonl"))


def test_counts_over_limit_are_rejected_before_expansion(write_file):
    with pytest.raises(InputError, match="limit is 10,000,000"):
        read_judgments(write_file("item,n_yes,n_no\na,999999999,5\n"))


COMMON_NAMES = (
    "item rater label subject id condition round r1 r2 Q1 Q2 n_a n_b total text premise status"
    " verbs annotations annotators seconds"
)
PLATFORM_NAMES = (
    "HITId Answer.q Answer.q.a INPUT:a OUTPUT:b ResponseId Progress data.x result answer"
)
CELLS = ["", "a", "b", "1", "2", "a,a", "true", "repeat", "[]", '["a", "b"]', '[{"label": 1}]']


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.data())
def test_any_table_gives_report_or_input_error(tmp_path_factory, data):
    names = st.sampled_from(COMMON_NAMES.split() * 2 + PLATFORM_NAMES.split())
    header = data.draw(st.lists(names, min_size=1, max_size=5, unique=True))
    row = st.lists(st.sampled_from(CELLS), min_size=len(header), max_size=len(header))
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(format_csv(header, data.draw(st.lists(row, min_size=1, max_size=6))), "utf-8")
    layout = Layout(
        shape=data.draw(st.sampled_from([None, None, "long", "wide", "survey", "counts"]))
    )
    try:
        page = render_report(analyse(read_judgments(path, layout), scale="nominal", resamples=20))
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert "Read as" in page
