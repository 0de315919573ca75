import json
import subprocess
import sys

import msgspec
import pytest

from aspectual.agreement import explicit_judgments, label_judgments
from aspectual.candidates.corrections import Correction, apply_correction, open_corrections
from aspectual.candidates.files import write_candidates
from aspectual.errors import InputError
from aspectual.evaluation import Prediction, evaluate
from aspectual.schema.candidate import PairKind, Use
from tests.evaluation.support import make_candidate, make_judgment_rows, run_evaluate

TOP_1, PAIRWISE = "deleted verb in the top 1", "pairwise accuracy"
MAJORITY, ALL_LABELS = "NLI accuracy against the majority", "NLI accuracy against all the labels"
RANKED = {"naturalness": 0.9, "coercion": 0.1}
STIMULI = """item,condition,premise,hypothesis
1,{0},The author began the book.,The author began writing the book.
1,{1},The author began the book.,The author began reading the book.
2,{0},The chef finished the soup.,The chef finished cooking the soup.
2,{1},The chef finished the soup.,The chef finished eating the soup.
"""


def compute_results(candidates, predictions=None, *arguments, **options):
    """Return the results of `predictions`, or else of the ranker, by metric name."""
    models = () if predictions is None else {"model": iter(predictions)}
    figures = evaluate(candidates, models, *arguments, **options).figures
    return {result.measure: result for result in figures}


def get_value_and_count(mean):
    return pytest.approx(mean.value), mean.items


def write_stimuli(directory, conditions=("preferred", "dispreferred")):
    (path := directory / "stimuli.csv").write_text(STIMULI.format(*conditions))
    return path


def predict_stimuli(first_events, second_events):
    return [
        Prediction(f"{item}.{version}", events)
        for item, events in ((1, first_events), (2, second_events))
        for version in (1, 2)
    ]


def test_recovery_counts_each_attested_pair_once():
    events = {"writing": 0.6, "reading": 0.3}
    results = compute_results(
        [
            make_candidate("a", "A *began* [reading] it.", events),
            make_candidate("a", "A *began* [reading] it.", events),
            make_candidate("b", "B *began* [writing] it.", events),
            make_candidate("c", "C *began* [burning] it.", events),
            make_candidate("generated", "C *began* [writing] it.", events, generated=True),
            make_candidate("no events", "D *began* [laughing]."),
        ]
    )
    assert get_value_and_count(results[TOP_1]) == (1 / 3, 3)
    assert get_value_and_count(results["deleted verb in the top 5"]) == (2 / 3, 3)


def test_generated_pairs_change_no_attested_result():
    fields = {"events": {"reading": 0.9}, "use": Use.COERCION, **RANKED}
    correction = Correction(Use.COERCION)
    attested = [
        apply_correction(make_candidate("a", **fields), correction),
        make_candidate("b", "B *began* the walk.", use=Use.EVENT, **RANKED),
    ]
    generated = [
        apply_correction(
            make_candidate(verb, f"She *began* [{verb}] the book.", generated=True, **fields),
            correction,
        )
        for verb in ("burning", "selling")
    ]
    expected, results = compute_results(attested), compute_results(attested + generated)
    assert get_value_and_count(results["share with the use coercion"]) == (1 / 2, 2)
    assert {name: results[name] for name in expected} == expected
    assert get_value_and_count(results["share of generated pairs labelled contradict"]) == (1, 2)


def test_labels_are_scored_beside_raters():
    rows = make_judgment_rows(a="entail entail neutral", tie="entail neutral contradict")
    predictions = [
        Prediction("a", label="Entailment"),
        Prediction("tie", probabilities={"entail": 2, "neutral": 1, "contradict": 1}),
    ]
    candidates = [make_candidate("a"), make_candidate("tie")]
    results = compute_results(candidates, predictions, label_judgments(rows))
    assert get_value_and_count(results[MAJORITY]) == (1, 1)
    assert get_value_and_count(results[ALL_LABELS]) == ((2 / 3 + 1 / 3) / 2, 2)
    variation = results["total variation from the label distribution"]
    assert get_value_and_count(variation) == ((1 / 3 + 1 / 6) / 2, 2)
    # One pair of raters in six agrees.
    assert get_value_and_count(results[ALL_LABELS].baselines["raters"]) == (1 / 6, 2)
    assert get_value_and_count(results[ALL_LABELS].differences["raters"]) == (1 / 2 - 1 / 6, 2)
    assert get_value_and_count(results[MAJORITY].baselines["raters"]) == (1 / 3, 1)
    assert "raters" not in results[MAJORITY].differences


@pytest.mark.parametrize("fields", [{"use": Use.COERCION}, {"has_implicit_verb": True}])
def test_explicit_judgments_score_events_and_detection(fields):
    judgments = explicit_judgments(make_judgment_rows(a="ate none", b="none none"))
    predictions = [Prediction(item, ["cooked", "Eating"], **fields) for item in "ab"]
    candidates = [make_candidate(item, "I *began* it.") for item in "ab"]
    results = compute_results(candidates, predictions, judgments)
    assert get_value_and_count(results["a rater's verb in the top 1"]) == (0, 1)
    assert get_value_and_count(results["a rater's verb in the top 3"]) == (1, 1)
    detection = results["coercion as an unsaid verb, against all the labels"]
    assert get_value_and_count(detection) == (1 / 4, 2)


def test_baselines_and_default_breakdowns():
    endings = [*["reading] the book"] * 3, *["drinking] the wine"] * 2, "sewing] the shawl"]
    candidates = [
        make_candidate(
            str(index),
            f"{index} *{'began' if index else 'finished'}* [{ending}.",
            object_class=ending[-4:],
        )
        for index, ending in enumerate(endings)
    ]
    baseline = Prediction(events=["drink"])
    predictions = [
        Prediction(pair.id, [pair.verb.text], object_alone=baseline) for pair in candidates
    ]
    result = compute_results(candidates, predictions)[TOP_1]
    assert {name: get_value_and_count(mean) for name, mean in result.baselines.items()} == {
        "commonest answer": (3 / 6, 6),
        "object alone, by counts": (5 / 6, 6),  # the shawl's own answer is left out
        "object alone, same model": (2 / 6, 6),
    }
    assert get_value_and_count(result.differences["object alone, same model"]) == (4 / 6, 6)
    assert {verb: group.items for verb, group in result.by_verb.items()} == {
        "begin": 5,
        "finish": 1,
    }
    assert get_value_and_count(result.by_class["wine"].baselines["commonest answer"]) == (0, 2)


def test_by_breaks_down_by_any_field():
    candidates = [
        make_candidate("a", source={"Genre": "news"}),
        make_candidate("b", generated=True, pair_kind=PairKind.LIKELY, source={"Genre": "news"}),
    ]
    predictions = [Prediction(item, label="entail") for item in "ab"]
    judgments = label_judgments(make_judgment_rows(a="entail", b="neutral"))
    result = compute_results(candidates, predictions, judgments, by="pair_kind,Genre")[MAJORITY]
    assert {
        field: {value: group.value for value, group in groups.items()}
        for field, groups in result.by.items()
    } == {"pair_kind": {"attested": 1, "likely": 0}, "Genre": {"news": 0.5}}
    with pytest.raises(InputError, match="by is 'genus'; expected one of 'Genre'"):
        compute_results(candidates, predictions, by="genus")


def test_coverage_is_the_proportion_of_verbs_in_the_event_set():
    candidates = [make_candidate("a"), make_candidate("b", "B *finished* [burning] it.")]
    predictions = [Prediction(item, ["read"], event_set=["reading", "eat"]) for item in "ab"]
    result = compute_results(candidates, predictions)[TOP_1]
    assert (result.coverage, result.by_verb["finish"].coverage) == (0.5, 0)


def test_dispreferred_verb_is_not_a_reference_answer(tmp_path):
    predictions = predict_stimuli(["write", "read"], ["cook"])
    results = compute_results(write_stimuli(tmp_path), predictions)
    assert get_value_and_count(results[TOP_1]) == (1, 2)
    assert get_value_and_count(results[PAIRWISE]) == (1, 2)


def test_pairwise_accuracy_splits_ties_and_states_coverage(tmp_path):
    predictions = predict_stimuli(["burn", "read", "write"], ["spill"])
    result = compute_results(write_stimuli(tmp_path), predictions)[PAIRWISE]
    assert (result.value, result.coverage) == ((0 + 0.5) / 2, 0.5)


def test_pairwise_accuracy_never_compares_different_fields(tmp_path):
    predictions = predict_stimuli(["write", "read"], ["cook", "eat"])
    predictions[0].hypothesis_score = -5.0
    assert compute_results(write_stimuli(tmp_path), predictions)[PAIRWISE].value == 1


def test_other_condition_names_need_the_preferred_option(tmp_path):
    path = write_stimuli(tmp_path, ("typical", "atypical"))
    scores = {"1.1": -1.0, "1.2": -2.0, "2.1": -9.0, "2.2": -3.0}
    predictions = [Prediction(item, ["write"], hypothesis_score=scores[item]) for item in scores]
    evaluation = evaluate(path, {"model": predictions})
    assert {TOP_1, PAIRWISE}.isdisjoint(result.measure for result in evaluation.figures)
    assert any("share a premise" in note for note in evaluation.notes)

    results = compute_results(path, predictions, preferred="condition=typical", by="item")
    assert {item: group.value for item, group in results[PAIRWISE].by["item"].items()} == {
        "1": 1,
        "2": 0,
    }


def test_models_are_compared_on_shared_items():
    candidates = [make_candidate(item, f"{item} *began* [reading] it.") for item in "abc"]
    models = {
        "one": {item: Prediction(item, ["read"]) for item in "abc"},
        "other": {"a": Prediction("a", ["read"]), "b": Prediction("b", ["eat"])},
    }
    evaluation = evaluate(candidates, models)
    first, second = (result for result in evaluation.figures if result.measure == TOP_1)
    assert (get_value_and_count(first), get_value_and_count(second)) == ((1, 2), (1 / 2, 2))
    assert (first.differences["other"].value, second.differences["one"].value) == (0.5, -0.5)
    assert "other has no prediction for 1 of 3 items." in evaluation.notes


@pytest.mark.parametrize("is_applied_in_file", [False, True])
def test_correction_is_never_scored_as_ranker_output(tmp_path, is_applied_in_file):
    ranked = [
        make_candidate(item, events={"eating": 0.9}, use=Use.OTHER, **RANKED) for item in "abc"
    ]
    if is_applied_in_file:
        ranked[0] = apply_correction(ranked[0], Correction(Use.COERCION, event="reading"))
    write_candidates(ranked, path := tmp_path / "ranked.jsonl")
    store = open_corrections(path)
    store.add("a", {"use": "coercion"}, "me", is_check=True)
    store.add("a", {"event": "reading"}, "me")
    store.add("b", {"use": "other"}, "me", is_check=True)
    store.add("c", {"use": "event"}, "me")

    results = compute_results(path)
    assert get_value_and_count(results["use is right, in your random checks"]) == (1 / 2, 2)
    assert get_value_and_count(results["coercion is found, in your random checks"]) == (0, 1)
    assert get_value_and_count(results["use is right, in the lines you chose to correct"]) == (0, 1)
    assert not any(
        result.value for name, result in results.items() if name.startswith("your event")
    )
    assert ("your event in the top 1" in results) != is_applied_in_file


def test_model_is_described_without_references():
    labels = {"a": "entail", "b": "entail", "c": "neutral"}
    predictions = [Prediction(item, ["read"], label) for item, label in labels.items()]
    results = compute_results(
        [make_candidate(item, "I *began* it.") for item in labels], predictions
    )
    assert {name: result.value for name, result in results.items()} == {
        "share labelled entail": 2 / 3,
        "share labelled neutral": 1 / 3,
        "share labelled contradict": 0,
        "share with the first event read": 1,
    }


def test_evaluate_rejects_predictions_for_other_ids():
    with pytest.raises(InputError, match="nothing to score"):
        compute_results([make_candidate("a")], [Prediction("other", label="entail")])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--context"], "--context applies to a model that is run; give --model"),
        (["--model=unused", "--context"], "no candidate has preceding sentences"),
        (["--model=unused", "--surprisal=s.csv"], "rank a table of stimuli first"),
        (["--model=unused", "--by=genre"], "--by is 'genre'"),
        (["--model=unused", "--preferred=condition=typical"], "a condition that some row meets"),
    ],
)
def test_command_rejects_options_before_loading_a_model(tmp_path, options, message):
    assert message in run_evaluate(write_stimuli(tmp_path), *options, exit_code=1).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_command_reads_files(tmp_path, monkeypatch, encoding):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.jsonl").write_text(msgspec.json.encode(make_candidate("a")).decode(), encoding)
    prediction = '{"id": "a", "events": ["read"], "label": "entail"}\r\n\r\n'
    (tmp_path / "p.jsonl").write_text(prediction, encoding)
    (tmp_path / "j.csv").write_text("item,rater,label\na,x,entail\na,y,entail")
    output = run_evaluate("c.jsonl", "--predictions=p.jsonl", "--judgments=j.csv", "--json").stdout
    assert [result["value"] for result in json.loads(output)] == [1, 1, 1, 1, 1, 1, 0, 1, 0, 0]


def test_command_prints_tables_and_names_flags(tmp_path):
    path = write_stimuli(tmp_path, ("typical", "atypical"))
    lines = map(msgspec.json.encode, predict_stimuli(["write"], ["eat"]))
    (predictions := tmp_path / "mine.jsonl").write_bytes(b"\n".join(lines))
    assert (
        "--preferred condition=typical" in run_evaluate(path, "--predictions", predictions).stderr
    )
    options = ["--preferred=condition=typical", "--by=item"]
    output = run_evaluate(path, "--predictions", predictions, *options).stdout
    assert "pairwise accuracy, by item" in output
    assert "coverage" in output


def test_command_applies_corrections_without_importing_torch(tmp_path):
    write_candidates([make_candidate("a", use=Use.EVENT, **RANKED)], path := tmp_path / "c.jsonl")
    open_corrections(path).add("a", {"use": "coercion"}, "me")
    code = (
        "import sys; from aspectual.cli import main; main(sys.argv[1:], standalone_mode=False);"
        " assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", code, "evaluate", path, "--where=use=coercion"]
    output = subprocess.check_output(command, text=True, stderr=subprocess.STDOUT)
    assert "use is right, in the lines you chose to correct, by verb" in output
    assert "with the use event" in output
    assert "corrections were applied to 1 candidate" in output
