import subprocess
import sys

import pytest

from aspectual.errors import InputError
from aspectual.text.morphology import (
    inflect_gerund,
    lemmatize_verb,
    parse_event,
    parse_verb_lemmas,
    requires_infinitive,
    takes_gerund,
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Reading, to write", {"read", "write"}),
        ("{building; singing} or ate/dying", {"build", "sing", "eat", "die"}),
        ("working on", {"work on"}),
        ("founding, found", {"found"}),
        ("None", set()),
        ("N/A", set()),
        ("φ", set()),
    ],
)
def test_parse_verb_lemmas_splits_and_lemmatizes(text, expected):
    assert parse_verb_lemmas(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("drink", "drinking"),
        ("Drank", "drinking"),
        ("sing", "singing"),
        ("to put  up", "putting up"),
        ("writing", "writing"),
        ("travelling", "travelling"),
        ("sawing", "sawing"),
        ("feed", "feeding"),
        ("blorp", "blorp"),
    ],
)
def test_parse_event_returns_gerund(text, expected):
    assert parse_event(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("saw", "'seeing' or 'sawing'"), ("Found out", "'finding' or 'founding'")],
)
def test_parse_event_rejects_homograph(text, expected):
    with pytest.raises(InputError, match=expected):
        parse_event(text)


@pytest.mark.parametrize(
    ("lemma", "expected"),
    [
        ("control", "controlling"),
        ("refer", "referring"),
        ("tie", "tying"),
        ("singe", "singeing"),
        ("sting", "stinging"),
        ("proofread", "proofreading"),
        ("put up", "putting up"),
    ],
)
def test_inflect_gerund_uses_standard_spelling(lemma, expected):
    assert inflect_gerund(lemma) == expected
    assert lemmatize_verb(expected) == lemma


@pytest.mark.parametrize(
    ("text", "lemma", "expected"),
    [
        ("began", "begin", (True, False)),
        ("BEGINNING", "begin", (False, True)),
        ("attempted", "attempt", (False, True)),
        ("finishing", "finish", (False, False)),
        ("dropped", "drop", (False, False)),
    ],
)
def test_complement_depends_on_anchor_form(text, lemma, expected):
    assert (takes_gerund(text, lemma), requires_infinitive(text, lemma)) == expected


def test_morphology_imports_no_heavy_library():
    code = (
        "import sys; from aspectual.text.morphology import parse_event; parse_event('read');"
        "print({'spacy', 'torch', 'lemminflect', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
