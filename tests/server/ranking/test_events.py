"""Covert events, on passages that are in none of the training data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from aspectual.text.morphology import inflect_gerund
from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server.ranking.classifier import WEIGHTS_PATH
from aspectual_server.ranking.events import LEMMAS, EventWriter, compute_probabilities
from tests.server.ranking.support import rank_text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ada is a novelist, and her publisher is impatient. Today she began a book.", "writing"),
        ("Ada came back from the library with a full bag. Today she began a book.", "reading"),
        ("The nurse left a glass of juice by the bed. Later he finished it.", "drinking"),
        ("The town hired two hundred masons. The tower was finished in 1410.", "building"),
        ("The poet finished the book.", "writing"),
        ("The pony finished the hay.", "eating"),
        ("The lawyer paused, and then finished his sentence.", "saying"),
    ],
)
def test_first_event_follows_context(client, text, expected):
    candidate = rank_text(client, text)
    assert (candidate.use, candidate.events[0].verb) == ("coercion", expected)


def test_pronoun_takes_use_and_class_from_antecedent(client):
    soup = rank_text(client, "She heated a bowl of soup. She finished it quickly.")
    novel = rank_text(client, "She opened a short novel. She finished it quickly.")
    race = rank_text(client, "She entered a long race. She finished it quickly.")
    assert (soup.use, soup.object_class) == ("coercion", "food_and_drink")
    assert (novel.use, novel.object_class) == ("coercion", "text")
    assert (race.use, race.object_class) == ("event", "event")


def test_context_shift_is_large_where_context_decides(client):
    resolved = rank_text(client, "He poured a glass of wine. An hour later he finished it.")
    unaffected = rank_text(client, "It was Tuesday. An hour later he finished the wine.")
    assert resolved.context_shift > 0.5 > unaffected.context_shift
    assert rank_text(client, "An hour later he finished the wine.").context_shift is None


def test_modifier_lowers_ambiguity(client):
    new = rank_text(client, "I started a new book.")
    bought = rank_text(client, "I started a book I bought last week.")
    assert {event.verb for event in new.events[:2]} == {"reading", "writing"}
    assert bought.events[0].verb == "reading"
    assert new.ambiguity > bought.ambiguity


def test_lemmas_exclude_adjectives_and_aspectual_verbs():
    gerunds = set(map(inflect_gerund, LEMMAS))
    assert len(gerunds) == len(LEMMAS)
    assert gerunds.isdisjoint({"stunning", "amazing", "boring", "interesting", "evening", "doing"})
    assert gerunds.isdisjoint({"starting", "beginning", "finishing", "completing", "enjoying"})


def test_weights_have_one_row_for_each_lemma():
    with np.load(WEIGHTS_PATH) as weights:
        assert len(weights["event.output.bias"]) == len(LEMMAS)


@given(seed=st.integers(0, 2**32), scale=st.sampled_from([0, 1, 10, 1000]))
def test_event_writer_matches_definitions(seed, scale):
    logits = np.random.default_rng(seed).normal(scale=scale, size=(2, 3, len(LEMMAS)))
    in_context, without_context = map(compute_probabilities, logits)
    scores = [pb.Score() for _ in in_context]
    EventWriter().write_events(
        scores, in_context=in_context, without_context=without_context, has_context=[True] * 3
    )
    for score, with_, without in zip(scores, in_context, without_context, strict=True):
        sent = [*score.events, *score.alternatives]
        indexes = [LEMMAS.index(event.lemma) for event in sent]
        top = np.sort(with_)[::-1][:10]
        assert len(set(indexes)) == len(sent) <= 30
        assert with_[indexes[:10]].tolist() == top.tolist()
        assert without.argmax() in indexes
        assert [event.probability for event in sent] == pytest.approx(with_[indexes], abs=1e-4)
        assert [event.probability_without_context for event in sent] == pytest.approx(
            without[indexes], abs=1e-4
        )
        assert score.ambiguity == pytest.approx(stats.entropy(top, base=10), abs=1e-4)
        assert score.context_shift == pytest.approx(1 - np.minimum(with_, without).sum(), abs=1e-4)
