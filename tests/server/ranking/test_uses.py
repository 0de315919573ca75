"""The accuracy of `use`, on sentences that are in none of the training data."""

from pathlib import Path
from statistics import fmean

import pytest

from aspectual.schema.labels import is_natural_coercion, is_well_formed
from tests.server.ranking.support import rank_text

VERBS = "start,begin,continue,finish,enjoy,attempt,try"


@pytest.fixture(scope="module")
def labelled(client):
    """Return (label, object class, ranked candidate) for each line of uses.txt."""
    lines = Path(__file__).with_name("uses.txt").read_text().splitlines()
    rows = [line.split(" ", 2) for line in lines]
    candidates = client.extract([sentence for *_, sentence in rows], verbs=VERBS)
    ranked = {candidate.source["index"]: candidate for candidate in client.rank(candidates)}
    assert len(ranked) >= len(rows) - 1
    return [(*rows[index][:2], candidate) for index, candidate in ranked.items()]


def test_coercion_f1(labelled):
    expected = {candidate.id for label, _, candidate in labelled if label == "coercion"}
    actual = {candidate.id for *_, candidate in labelled if is_natural_coercion(candidate)}
    assert 2 * len(expected & actual) / (len(expected) + len(actual)) >= 0.92


def test_use_class_and_well_formedness_accuracy(labelled):
    assert fmean(c.use == label.replace("broken", "other") for label, _, c in labelled) >= 0.9
    assert fmean(c.object_class == name for _, name, c in labelled if name != "-") >= 0.85
    assert fmean(is_well_formed(c) == (label != "broken") for label, _, c in labelled) >= 0.94


def test_coercion_implies_events_and_well_formedness(labelled):
    for *_, candidate in labelled:
        assert 0 <= candidate.coercion <= candidate.naturalness <= 1
        assert candidate.events or candidate.use != "coercion"


# Examples 1, 2 and 7 to 9 of Elazar et al. (2020).
@pytest.mark.parametrize(
    ("sentence", "is_coercion"),
    [
        ("I started a new book.", True),
        ("I started a book I bought last week.", True),
        ("I started a new company.", False),
        ("His name started the list.", False),
        ("Her wedding dress started a new tradition among brides.", False),
    ],
)
def test_paper_examples(client, sentence, is_coercion):
    candidate = rank_text(client, sentence)
    assert is_well_formed(candidate)
    assert (candidate.use == "coercion") == is_coercion


@pytest.mark.parametrize(
    ("sentence", "event"),
    [
        ("She finished off the cake.", "eating"),
        ("The worker began the memo to the district managers.", "writing"),
        ("The book I started was dull.", "reading"),
        ("The novel was begun in 1869.", "writing"),
        ("They started on the soup.", "eating"),
        ("I just finished On the Road.", "reading"),
    ],
)
def test_coercion_is_found_in_every_construction(client, sentence, event):
    candidate = rank_text(client, sentence)
    assert is_natural_coercion(candidate)
    assert candidate.coercion > 0.8
    assert event in [predicted.verb for predicted in candidate.events[:5]]


def test_heading_is_not_coercion(client):
    heading = "Narrative Continued by the Doctor: How the Ship Was Abandoned"
    assert rank_text(client, heading).use == "other"


def test_control_verb_is_not_coercion(client):
    candidate = rank_text(client, "The clerk typed the notice.", verbs="type")
    assert (candidate.use, candidate.object_class) == ("other", "text")
