import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aspectual.candidates.contrasts import generate_contrast_pairs
from aspectual.schema.candidate import (
    FORMAT_VERSION,
    Candidate,
    Event,
    PairKind,
    Phrase,
    Task,
    Use,
    Word,
)
from aspectual.text.morphology import inflect_gerund
from aspectual.v1 import aspectual_pb2 as pb


def make_score(**probabilities):
    """Each value holds a lemma's probabilities with and without the context."""
    events = [
        pb.Event(
            verb=inflect_gerund(lemma),
            lemma=lemma,
            probability=with_context,
            probability_without_context=without_context,
        )
        for lemma, (with_context, without_context) in probabilities.items()
    ]
    return pb.Score(events=events[:2], alternatives=events[2:])


SCORE = make_score(write=(0.9, 0.2), edit=(0.005, 0.002), read=(0.002, 0.7), burn=(0.001, 0.001))


def make_candidate(sentence="Ann began a book.", anchor=("began", "begin"), verb=None, **fields):
    def find_word(text, lemma):
        return Word(text, lemma, sentence.index(text), sentence.index(text) + len(text))

    book = find_word("book", "book")
    defaults = {"id": "one", "flags": [], "use": Use.COERCION, "naturalness": 1.0, "coercion": 1.0}
    return Candidate(
        version=FORMAT_VERSION,
        task=Task.NLI if verb else Task.EXPLICIT,
        sentence=sentence,
        premise=sentence.replace(f" to {verb}", "") if verb else None,
        hypothesis=sentence if verb else None,
        anchor=find_word(*anchor),
        verb=find_word(verb, verb) if verb else None,
        object=book,
        object_phrase=Phrase("a book", book.start - 2, book.end),
        subject=find_word("Ann", "Ann"),
        source={},
        **defaults | fields,
    )


def generate_kinds(origin, count=3):
    pairs = generate_contrast_pairs(origin, SCORE, count)
    return {pair.hypothesis: pair.pair_kind for pair in pairs}


def test_kinds_follow_probabilities_with_and_without_context():
    assert generate_kinds(make_candidate()) == {
        "Ann began writing a book.": PairKind.LIKELY,
        "Ann began reading a book.": PairKind.POSSIBLE,
        "Ann began burning a book.": PairKind.IMPLAUSIBLE,
    }


def test_single_pairs_cover_all_kinds():
    origins = [make_candidate(id=str(index)) for index in range(30)]
    kinds = {kind for origin in origins for kind in generate_kinds(origin, 1).values()}
    assert kinds == set(PairKind)


def test_corrected_event_is_the_only_likely_one():
    origin = make_candidate(events=[Event("editing", 1)], corrected_fields=("events",))
    kinds = generate_kinds(origin, 9)
    assert kinds["Ann began editing a book."] == PairKind.LIKELY
    assert kinds["Ann began writing a book."] == PairKind.POSSIBLE


def test_attested_verb_is_excluded():
    origin = make_candidate("Ann began to read a book.", verb="read")
    assert generate_kinds(origin).keys() == {
        "Ann began writing a book.",
        "Ann began burning a book.",
    }


def test_ing_anchor_takes_infinitive_or_nothing():
    origin = make_candidate("Ann is beginning a book.", ("beginning", "begin"))
    assert "Ann is beginning to read a book." in generate_kinds(origin)
    assert not generate_kinds(make_candidate("Ann is finishing a book.", ("finishing", "finish")))


@pytest.mark.parametrize(
    "fields",
    [
        {"use": Use.EVENT},
        {"naturalness": 0.45},
        *({"flags": [flag]} for flag in ("passive", "prepositional", "particle", "conjunct")),
    ],
)
def test_pairs_require_natural_coercion_and_a_verb_position(fields):
    assert not generate_kinds(make_candidate(**fields))


probabilities = st.sampled_from([0.001, 0.1, 0.5])


@settings(derandomize=True)
@given(
    sentence=st.sampled_from(
        ["Ann began a book.", "Ann began to burn a book.", "It is a book Ann began to burn."]
    ),
    events=st.dictionaries(
        st.sampled_from(["see", "sip", "hum", "make", "study"]),
        st.tuples(probabilities, probabilities),
        min_size=1,
    ),
    count=st.integers(1, 9),
    candidate_id=st.text(max_size=4),
)
def test_pairs_are_distinct_and_have_valid_offsets(sentence, events, count, candidate_id):
    origin = make_candidate(sentence, verb="burn" if "burn" in sentence else None, id=candidate_id)
    pairs = generate_contrast_pairs(origin, make_score(**events), count)
    assert 1 <= len({pair.id for pair in pairs}) == len(pairs) <= count
    for pair in pairs:
        assert pair.verb.lemma in events
        for span in (pair.anchor, pair.verb, pair.object, pair.object_phrase, pair.subject):
            assert pair.hypothesis[span.start : span.end] == span.text
