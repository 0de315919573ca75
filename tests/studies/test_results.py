from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import msgspec
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from aspectual import studies
from aspectual.agreement import Layout, analyse, read_judgments
from aspectual.agreement.report.methods import format_methods
from aspectual.judgments.table import Round
from aspectual.schema.candidate import PairKind
from aspectual.studies import participants, slots
from aspectual.studies.database import open_study, write_study
from aspectual.studies.design import Condition, Design, Item, Selection, StudyTask
from aspectual.studies.judgments import Judgment, insert_judgment
from aspectual.studies.participants import Platform, Stage
from aspectual.studies.questions import IRRESOLVABLE, Answer, parse_answer
from aspectual.studies.results import read_study_judgments
from tests.studies.support import (
    build_form,
    invoke_cli,
    make_candidate,
    make_generated,
    make_ranked,
    run_agree,
)

STIMULUS_COLUMNS = ("condition", "label", "Round", "status", "same_event", "verbs")
ANSWERS = {
    "nli": [*["entail", "neutral", "contradict"] * 4, "ungrammatical"],
    "explicit": ["no verb", ["reading"], ["-read, write"], ["eat"]],
    "graded-nli": [1, 2, 4, 6, 7],
}


@pytest.fixture
def answered_study(create_study, serve_study):
    """Two raters agree on the four items with "began", and on no other."""
    candidates = [
        make_candidate(number, anchor="began" if number < 4 else "started") for number in range(8)
    ]
    context, open_session = serve_study(create_study("--raters=2", items=8, candidates=candidates))
    open_session().pass_test().answer_all(lambda item: ("entail", "neutral")[int(item[-1]) % 2])
    open_session().pass_test().answer_all(
        lambda item: ("entail", "neutral")[(int(item[-1]) * 5 // 4) % 2]
    )
    return context.study.directory


def test_by_adds_to_default_breakdowns(answered_study):
    assert list(run_agree(answered_study)["breakdowns"]) == ["anchor"]
    report = run_agree(answered_study, "--by", "premise", "--by", "Premise")
    assert list(report["breakdowns"]) == ["premise", "anchor"]
    assert len(report["breakdowns"]["premise"]) == 8
    kappas = [group["fleiss_kappa"]["value"] for group in report["breakdowns"]["anchor"].values()]
    assert sorted(kappas) == pytest.approx([-1, 1])


def test_compare_divides_control(answered_study):
    [difference] = run_agree(answered_study, "--compare", "anchor")["differences"]
    assert abs(difference["fleiss_kappa"]["value"]) == pytest.approx(2)


def test_agree_rejects_file_options_for_study(answered_study, tmp_path):
    assert "'genre'" in invoke_cli("agree", answered_study, "--by", "genre", fails=True)
    assert "the source is a study" in invoke_cli(
        "agree", answered_study, "--label", "verbs", fails=True
    )
    assert "is not a study" in invoke_cli("agree", tmp_path, fails=True)


def test_report_describes_sampling(create_study, serve_study, tmp_path):
    candidates = [
        *map(make_ranked, range(3)),
        make_generated(3, PairKind.LIKELY),
        make_generated(4, PairKind.POSSIBLE),
    ]
    context, open_session = serve_study(create_study("--raters=2", items=5, candidates=candidates))
    open_session().pass_test().answer_all(
        lambda item: "ungrammatical" if item == "item0" else "entail"
    )
    open_session().pass_test().answer_all("neutral")
    report = run_agree(
        context.study.directory, "--report", tmp_path / "report.html", "--resamples=200"
    )
    assert report["counts"] == {
        "nli candidates": 3,
        **dict.fromkeys(("with generated pairs", "unflagged", "distinct sentences"), 5),
        "sampled": 5,
        "answered": 5,
        "kept": 4,
    }
    page = (tmp_path / "report.html").read_text()
    assert "chose 4 of the items as natural coercion. In 2 pairs, a language model proposed" in page
    assert "the added verb (likely 1, possible 1)" in page
    assert sorted(report["breakdowns"]["pair_kind"]) == ["attested", "likely", "possible"]
    assert "She started [reading] book 1." in page


def add_simulated_answers(
    directory, rng, *, proportion=1.0, platform=Platform.INVITED, conditions=None
):
    """Store simulated answers of every round, in a proportion of the slots."""
    with open_study(directory, writable=True) as study, study.transaction():
        task = study.design.task
        for condition in conditions or study.design.conditions:
            stage = Stage.IMPORTED if platform == Platform.IMPORTED else Stage.RATING
            people = [
                participants.add_rater(
                    study, platform, f"{condition}{number}", stage, condition=condition
                ).id
                for number in range(4)
            ]
            later = [Round.REPEAT, *([Round.DELIBERATION] * (condition == "deliberation"))]
            for item in study.items:
                for rater in rng.sample(people, study.design.raters):
                    if rng.random() >= proportion:
                        continue
                    slots.consume_any_slot(study, condition, item)
                    for round_ in (Round.FIRST, *(name for name in later if rng.random() < 0.4)):
                        form = build_form(rng.choice(ANSWERS[task]))
                        answer = parse_answer(task, form)
                        if round_ == Round.DELIBERATION and rng.random() < 0.2:
                            answer = Answer({}, IRRESOLVABLE)
                        insert_judgment(
                            study, Judgment(rater, round_, item, condition, answer, 2.5)
                        )
    return directory


def write_stimulus_study(directory, task, remedies, items=12):
    """Make a study whose ids and columns invite a misreading."""
    chosen = [
        Item(
            make_candidate(
                number,
                task,
                anchor=("began", "started")[number % 2],
                id=f"{'=a'[number % 2]}{number}",
            ),
            Selection.USER_DEFINED,
            dict.fromkeys(STIMULUS_COLUMNS[: 1 + number % 7], ("rejected", "-x")[number % 2]),
        )
        for number in range(items)
    ]
    conditions = tuple(map(Condition, ("control", *remedies)))
    design = Design(task=StudyTask(task), items=items, raters=3, pay=0, conditions=conditions)
    write_study(directory, design, chosen, {"stimuli": items})
    return directory


@settings(derandomize=True, max_examples=10, deadline=None)
@given(
    task=st.sampled_from(list(ANSWERS)),
    remedies=st.lists(st.sampled_from(["deliberation", "training", "readings"]), unique=True),
    proportion=st.sampled_from([1, 0.6, 0.1]),
    compare=st.sampled_from([None, "condition", "anchor"]),
    seed=st.integers(0, 100),
)
@example(task="nli", remedies=["deliberation"], proportion=0.9, compare=None, seed=0)
def test_study_and_export_give_same_analysis(task, remedies, proportion, compare, seed):
    with TemporaryDirectory() as temp_directory:
        directory = add_simulated_answers(
            write_stimulus_study(Path(temp_directory, "pilot"), task, remedies),
            Random(seed),
            proportion=proportion,
        )
        written = studies.export(directory, Path(temp_directory, "out"), columns=STIMULUS_COLUMNS)
        stored = read_study_judgments(directory, compare)
        rounds = [path for path in written if path.stem in ("judgments", "repeats", "deliberation")]
        assume(rounds)
        exported = read_judgments(rounds, Layout(condition=compare))
    one, other = (
        msgspec.structs.replace(
            analyse(table, by=["label"], resamples=50), title="", counts={}, notes=[], procedure=[]
        )
        for table in (stored, exported)
    )
    assert one == other


def analyse_with_methods(directory):
    analysis = analyse(read_study_judgments(directory), resamples=200)
    return analysis, format_methods(analysis)


def test_methods_give_totals_and_each_condition(tmp_path):
    directory = add_simulated_answers(
        write_stimulus_study(tmp_path / "pilot", "explicit", ["deliberation"]), Random(0)
    )
    analysis, text = analyse_with_methods(directory)
    assert "Raters were assigned at random" in text
    assert "In all, we collected 72 judgments from 8 raters on 12 items" in text
    for name, result in analysis.breakdowns["condition"].items():
        size = "36 judgments from 4 raters on 12 items"
        assert f"“{name}” ({size}), kappa was {result.fleiss_kappa.value:z.2f}" in text
    assert "Deliberation is unfinished" in text


def test_methods_claim_no_randomisation_for_imports(tmp_path):
    directory = write_stimulus_study(tmp_path / "pilot", "nli", ["training"])
    _, text = analyse_with_methods(
        add_simulated_answers(
            directory, Random(0), platform=Platform.IMPORTED, conditions=["control"]
        )
    )
    assert "at random" not in text
    assert "All the answers were imported" in text
    assert "The study was unfinished, with 36 answers remaining" in text


def test_intervention_is_reported_with_empty_control(tmp_path):
    directory = write_stimulus_study(tmp_path / "pilot", "explicit", ["training"])
    analysis, text = analyse_with_methods(
        add_simulated_answers(directory, Random(0), conditions=["training"])
    )
    kappa = analysis.breakdowns["condition"]["training"].fleiss_kappa.value
    assert (analysis.fleiss_kappa.value, analysis.differences) == (None, [])
    assert f"kappa was {kappa:z.2f}" in text
    assert "The control condition had no judgments" in text
    assert f"{kappa:z.3f}" in invoke_cli("agree", directory)


def test_condition_names_stimulus_column_without_interventions(tmp_path):
    directory = add_simulated_answers(
        write_stimulus_study(tmp_path / "pilot", "explicit", []), Random(0)
    )
    assert list(run_agree(directory, "--by", "condition")["breakdowns"]["condition"]) == [
        "-x",
        "rejected",
    ]


def test_methods_give_anchor_counts_and_claim_no_balance(tmp_path):
    anchors = ["finished"] * 10 + ["started"]
    candidates = [make_candidate(number, anchor=anchor) for number, anchor in enumerate(anchors)]
    studies.create(tmp_path / "s", candidates, task="nli", items=11)
    studies.export(add_simulated_answers(tmp_path / "s", Random(0)), tmp_path / "out")
    card = (tmp_path / "out" / "README.md").read_text("utf-8")
    assert "11 sentences from 1 source file" in card
    assert "“finish” 10, “start” 1" in card
    assert "balanced" not in card
