import pytest

from aspectual.errors import InputError
from aspectual.evaluation import ranker_predictions, read_predictions
from aspectual.schema.candidate import Use
from tests.evaluation.support import make_candidate


@pytest.mark.parametrize(
    ("verb", "expected"), [("reading", "entail"), ("writing", "neutral"), ("burning", "contradict")]
)
def test_ranker_label_follows_event_probability(verb, expected):
    ranked = make_candidate("a", f"I *began* [{verb}] it.", {"reading": 0.7, "writing": 0.2})
    assert ranker_predictions([ranked])["a"].label == expected


def test_certain_ranker_event_is_not_a_correction():
    ranked = make_candidate("a", events={"reading": 1.0}, ambiguity=0.0)
    assert ranker_predictions([ranked])["a"].list_lemmas() == ["read"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('{"id": "a", "label": "entail"}\n{"id": "a", "label": "neutral"}', ":2 is a second"),
        ('{"label": "entail"}', ":1 is not a prediction .it has no id"),
        ('{"id": "a", "label": "maybe"}', "expected one of entail"),
        ('{"id": "a", "probabilities": {"entail": -1}}', "expected one of entail"),
    ],
)
def test_read_predictions_rejects_invalid_row(tmp_path, lines, message):
    (path := tmp_path / "predictions.jsonl").write_text(lines)
    with pytest.raises(InputError, match=message):
        read_predictions(path)


def test_read_predictions_accepts_spreadsheet(tmp_path):
    (path := tmp_path / "predictions.csv").write_text(
        "ID;Events;Use;Entailment;Neutral;Label;Hypothesis score\n"
        "7;reading, wrote;Coercion;0,75;0,25;;-1,5\n"
    )
    prediction = read_predictions(path)["7"]
    assert (prediction.list_lemmas(), prediction.use) == (["read", "write"], Use.COERCION)
    assert prediction.get_label_distribution() == {"entail": 0.75, "neutral": 0.25, "contradict": 0}
    assert prediction.hypothesis_score == -1.5
