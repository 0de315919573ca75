"""Synthetic candidates for the tests of filters, corrections, counts and the concordance."""

import re

import msgspec
import pytest

from aspectual.browse.concordance import Concordance
from aspectual.browse.views import View
from aspectual.candidates.database import CandidateDatabase
from aspectual.candidates.files import write_candidates
from aspectual.candidates.loading import Contents
from aspectual.schema.candidate import (
    FORMAT_VERSION,
    Candidate,
    Event,
    Task,
    Use,
    Word,
    compute_candidate_id,
)
from aspectual.schema.manifest import Manifest

LEMMAS = {"began": "begin", "started": "start", "finished": "finish", "reading": "read"}
MARKED_WORD = r"\[\w+\]|\(\w+\)|\{\w+\}|«\w+»"


def make_candidate(marked, use=None, object_class=None, events=(), flags=(), source=None, **fields):
    """Parse "«She» [finished] (reading) the {book}": subject, anchor, verb and object."""
    sentence, words = "", {}
    for segment in re.split(f"({MARKED_WORD})", marked):
        if re.fullmatch(MARKED_WORD, segment):
            text, start = segment[1:-1], len(sentence)
            lemma = LEMMAS.get(text.lower(), text)
            words[segment[0]] = Word(text, lemma, start, start + len(text))
            segment = text
        sentence += segment
    task = Task.NLI if "(" in words else Task.EXPLICIT
    if use:
        fields = {"coercion": 0.9 if use == "coercion" else 0.1, "naturalness": 0.8, **fields}
        fields["events"] = [Event(verb, 0.6 / rank) for rank, verb in enumerate(events, 1)]
    return Candidate(
        version=FORMAT_VERSION,
        id=compute_candidate_id(sentence, task, words["["].start, 0),
        task=task,
        sentence=sentence,
        premise=re.sub(r"\(\w+\) |[][{}«»]", "", marked) if "(" in words else None,
        hypothesis=sentence if "(" in words else None,
        anchor=words["["],
        verb=words.get("("),
        object=words.get("{"),
        subject=words.get("«"),
        flags=list(flags),
        source={"path": "a.txt", "line": 1, **(source or {})},
        use=use and Use(use),
        object_class=object_class,
        **fields,
    )


NEWS = {"path": "b.txt", "genre": "news", "year": 1999}
NOVEL = {"path": "a.txt", "genre": "novel, short", "year": 850}
CANDIDATES = [
    make_candidate(
        "«She» [finished] the {book}.",
        *("coercion", "text", ["reading", "writing"]),
        source=NOVEL,
        context_shift=0.25,
    ),
    make_candidate("🙂 Zoë [began] her {walk}.", "event", "event", source=NOVEL),
    make_candidate("«We» [started] a {company}.", "other", "organisation", source=NEWS),
    make_candidate(
        "Al [began] (reading) a {book} aloud.",
        *("coercion", "text", ["reading"]),
        source=NEWS,
        context_shift=0.75,
    ),
    make_candidate(
        "He [began] to (laugh).", "other", flags=["no_object"], source=NEWS, naturalness=0
    ),
    make_candidate(
        "The {wine} that Bo [finished] wasn’t in the bookshop.",
        *("coercion", "food_and_drink", ["drinking"], ["fronted_object"], NOVEL),
    ),
    make_candidate("I [finished] {it}.", "coercion", "other", ["doing"], ["pronoun_object"]),
]


def write_file(path, candidates=CANDIDATES, word_counts=None, verbs=None):
    """Write a candidate file, with a manifest if `word_counts` or `verbs` is given."""
    fields = {"counts": {"tally": word_counts}, "options": {"verbs": verbs}}
    manifest = msgspec.convert(fields, Manifest) if word_counts or verbs else None
    write_candidates(candidates, path, manifest=manifest)
    return path


def open_database(*paths):
    return CandidateDatabase(paths, contents=Contents.DETAILS)


def check_sample(path, get_labels, count, rater="ann", query=""):
    """Answer the first `count` rows of the random sample, and return their ids."""
    ids = []
    with open_database(path) as database:
        concordance = Concordance(database, rater)
        for _ in range(count):
            row = concordance.fetch_sample_progress(View.parse(query)).next_row
            concordance.add_check(row, get_labels(row.sentence))
            ids.append(row.id)
    return ids


@pytest.fixture(autouse=True)
def isolate_user_state(tmp_path_factory, monkeypatch):
    """Import this into a module whose tests correct identical files in different directories."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
