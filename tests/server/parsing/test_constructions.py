import tomllib
from pathlib import Path

import pytest
from spacy.attrs import LOWER
from spacy.tokens import Doc
from spacy.vocab import Vocab

from aspectual.errors import AspectualError
from aspectual_server.parsing.constructions import find_constructions
from aspectual_server.verbs import DEFAULT_VERBS

VOCAB = Vocab(lex_attr_getters={LOWER: str.lower})
PAPER_EXAMPLES = tomllib.loads(Path(__file__).with_name("paper.toml").read_text("utf-8"))["example"]


@pytest.fixture(params=["client", "exact_client"])
def either_engine(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(("tag", "dep"), [("VB", "xcomp"), ("NN", "dobj")])
def test_stray_mark_is_no_verb_or_object(tag, dep):
    doc = Doc(VOCAB, words=["began", "<"], tags=["VBD", tag], deps=["ROOT", dep], heads=[0, 0])
    assert list(find_constructions(doc, DEFAULT_VERBS)) == []


def test_anchor_parsed_as_an_auxiliary():
    doc = Doc(
        VOCAB,
        words=["He", "finished", "pleading", "his", "case"],
        tags=["PRP", "VBD", "VBG", "PRP$", "NN"],
        deps=["nsubj", "aux", "ROOT", "poss", "dobj"],
        heads=[2, 2, 2, 4, 2],
    )
    (found,) = find_constructions(doc, DEFAULT_VERBS)
    assert (found.verb, found.object.head, found.find_subject()) == (doc[2], doc[4], doc[0])
    assert found.flags == []


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("She began to read the letter.", [("She began the letter.", [])]),
        ("SHE FINISHED THE BOOK.", [("BOOK", [])]),
        ("She began to laugh.", [("She began.", ["no_object"])]),
        (
            "He finished taking off his shoes.",
            [("He finished off his shoes.", ["distant_object", "particle"])],
        ),
        (
            "She began reading and marking the essays.",
            [("She began and marking the essays.", ["coordination", "no_object"])],
        ),
        ("I began not to like it.", [("I began it.", ["deleted_negation", "pronoun_object"])]),
        ("He began to slowly open the box.", [("He began the box.", ["deleted_adverbial"])]),
        ("Sleep began to be induced.", [("Sleep began.", ["deleted_auxiliary", "no_object"])]),
        (
            "She began to give Gerald her views.",
            [("She began Gerald her views.", ["complement", "distant_object"])],
        ),
        ("He started up the engine.", [("engine", ["distant_object", "particle"])]),
        (
            "When she finished the soup, he started washing the pots.",
            [("soup", []), ("When she finished the soup, he started the pots.", [])],
        ),
        ("It was the start of the race.", []),
        ("He restarted the engine.", []),
        ("He kick-started the engine.", []),
        ("He kick @-@ started the engine .", []),
    ],
)
def test_constructions_and_flags(either_engine, sentence, expected):
    found = [(c.premise or c.object.text, c.flags) for c in either_engine.extract(sentence)]
    assert found == expected


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("The book I started is dull.", [("started", "The book", ["fronted_object"])]),
        ("Which book did you finish?", [("finish", "Which book", ["fronted_object"])]),
        ("She has a thesis to finish.", [("finish", "a thesis", ["fronted_object"])]),
        ("I lost the book she started reading.", [("started", "the book", ["fronted_object"])]),
        ("We saw the mural that he had begun.", [("begun", "the mural", ["fronted_object"])]),
        ("The novel was begun in 1869.", [("begun", "The novel", ["passive"])]),
        ("The bridge, finished last year, is long.", [("finished", "The bridge", ["passive"])]),
        (
            "The barn was built and finished in June.",
            [("finished", "The barn", ["passive"])],
        ),
        ("Have you finished with the paper?", [("finished", "the paper", ["prepositional"])]),
        ("The guests started on the soup.", [("started", "the soup", ["prepositional"])]),
        (
            "He finished the soup and the bread.",
            [("finished", "the soup", []), ("finished", "the bread", ["conjunct"])],
        ),
        (
            "She began and finished the letter.",
            [("began", "the letter", ["conjunct"]), ("finished", "the letter", [])],
        ),
        ("She finished Of Mice and Men.", [("finished", "Of Mice and Men", [])]),
        ("I just finished On the Road.", [("finished", "On the Road", [])]),
        ("We started To Kill a Mockingbird.", [("started", "To Kill a Mockingbird", [])]),
        ("I began War and Peace in the winter.", [("began", "War and Peace", [])]),
        ("He finished Moby Dick.", [("finished", "Moby Dick", [])]),
        ("I finished two of the books you lent me.", [("finished", "two of the books", [])]),
        ("That bottle, we finished long ago", [("finished", "That bottle", ["fronted_object"])]),
        (
            "Those letters, I have not started yet.",
            [("started", "Those letters", ["fronted_object"])],
        ),
        ("The dog started on the second bone", [("started", "the second bone", ["prepositional"])]),
        ("The cows have finished with the hay.", [("finished", "the hay", ["prepositional"])]),
        ("She finished her omega-3’s.", [("finished", "her omega-3’s", [])]),
        ("That night, we finished early.", []),
        ("My dear friend, we finished long ago.", []),
        ("Our horses, they started at the noise.", []),
        ("The story begins on the farm.", []),
        ("She started on Monday.", []),
        ("The fire started on the roof.", []),
        ("He finished with a sigh.", []),
        ("I remember the day I started.", []),
        ("This is a good place to start.", []),
        ("She was the first to finish.", []),
        ("They had little money to start with.", []),
        ("She finished and left the room.", []),
        ("Then we got started.", []),
        ("It is a finished product.", []),
    ],
)
def test_objects_in_other_positions_and_their_negatives(either_engine, sentence, expected):
    found = either_engine.extract(sentence)
    assert [(c.anchor.text, c.object_phrase.text, c.flags) for c in found] == expected


@pytest.mark.parametrize(
    ("sentence", "subject"),
    [
        ("The old man finished the soup.", "man"),
        ("Ana wanted to start the book.", "Ana"),
        ("She told him to finish the soup.", "him"),
        ("I met the woman who began the mural.", "woman"),
        ("The mural was begun by a student.", "student"),
        ("Finish your soup!", None),
    ],
)
def test_subject(either_engine, sentence, subject):
    (found,) = either_engine.extract(sentence)
    assert (found.subject and found.subject.text) == subject


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("She kept on reading the book.", [("kept on", "keep on", "She kept on the book.", [])]),
        ("He gave up the cigars.", [("gave up", "give up", "cigars", [])]),
        ("He gave the cigars up.", [("gave", "give up", "cigars", [])]),
        ("He gave her the cigars and kept the box.", []),
    ],
)
def test_phrase_is_one_verb(either_engine, sentence, expected):
    found = either_engine.extract(sentence, verbs=["keep on", "Give  up"])
    assert [
        (c.anchor.text, c.anchor.lemma, c.premise or c.object.text, c.flags) for c in found
    ] == expected


def test_verbs_without_commas_are_rejected(client):
    with pytest.raises(AspectualError, match="put commas between verbs"):
        client.info(["enjoy try"])


@pytest.mark.parametrize(
    ("sentence", "dependent"),
    [
        ("Team A started the project.", "project"),
        ("Patient A began taking the medication.", "taking"),
        ("She began, I think, to read the letter.", "read"),
        ("He began by degrees to understand the plan.", "understand"),
        ("Then I started... reading the book.", "reading"),
    ],
)
def test_no_neighbour_of_an_anchor_hides_its_construction(either_engine, sentence, dependent):
    (found,) = either_engine.extract(sentence)
    assert (found.verb or found.object).text == dependent


@pytest.mark.parametrize("example", PAPER_EXAMPLES, ids=lambda example: example["sentence"][:30])
def test_papers_examples(either_engine, example):
    found = either_engine.extract(example["sentence"])
    assert example["gives"] in [c.premise or c.object.text for c in found]
