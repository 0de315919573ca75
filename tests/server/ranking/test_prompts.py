import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server.parsing import DEFAULT_RANK_MODEL
from aspectual_server.ranking.model import get_ranker_conversion
from aspectual_server.ranking.premises import find_error, is_excluded
from tests.server.ranking.support import make_premise

MASK_ID, MAX_PROMPT_TOKENS = 50264, 144


@pytest.fixture(scope="module")
def tokenizer():
    path = get_ranker_conversion(DEFAULT_RANK_MODEL, "cpu") / "tokenizer.json"
    return Tokenizer.from_file(str(path))


@pytest.mark.parametrize(
    ("premise", "expected"),
    [
        (
            make_premise(
                "She began a new book.",
                "began",
                "book",
                subject="She",
                object_phrase="a new book",
                context_before=["It rained.", "She was bored."],
                context_after=["It was long."],
            ),
            " It rained. She was bored. She began<mask> a new book. It was long."
            " It took her a while to<mask> the new book.",
        ),
        (
            make_premise(
                "The novel was begun.",
                "begun",
                "novel",
                object_phrase="The novel",
                flags=["passive"],
            ),
            " The novel was begun. They had finished<mask> the novel."
            " It took a while to<mask> the novel.",
        ),
        (
            make_premise(
                "The goat finished off the hat.",
                "finished",
                "hat",
                subject="goat",
                flags=["particle"],
            ),
            " The goat finished<mask> the hat. It took the goat a while to<mask> the hat.",
        ),
        (
            make_premise(
                "A book I began fell.", "began", "book", object_phrase="A book I began reading"
            ),
            " A book I began<mask> fell. It took a while to<mask> the book.",
        ),
    ],
)
def test_cloze_prompt_equals_tokenized_text(prompt_builder, tokenizer, premise, expected):
    prompt = prompt_builder.build_cloze(premise, with_context=True)
    assert prompt.token_ids == tokenizer.encode(expected).ids


def test_window_omits_tokens_far_from_anchor_and_object(prompt_builder, tokenizer):
    text = f"{'so ' * 20}the book {'far ' * 30}that I began{' again' * 20}"
    token_ids, positions, _ = prompt_builder.build_window(make_premise(text, "began", "book"))
    expected = f"{' so' * 6} the book{' far' * 11} that I began{' again' * 6}"
    assert tokenizer.decode(token_ids) == expected
    words = [token_ids[positions.focus], token_ids[positions.object_first]]
    assert tokenizer.decode(words) == " began book"


@given(
    parts=st.lists(st.text(max_size=300), min_size=9, max_size=9),
    is_fronted=st.booleans(),
    flags=st.lists(st.sampled_from(["passive", "particle"])),
)
def test_valid_premise_gives_bounded_prompts(prompt_builder, parts, is_fronted, flags):
    def make_word(index):
        start = len("".join(parts[:index]))
        return pb.Word(text=parts[index], start=start, end=start + len(parts[index]))

    anchor, head = map(make_word, (3, 1) if is_fronted else (1, 3))
    premise = pb.Premise(
        text="".join(parts[:5]),
        anchor=anchor,
        object=head,
        flags=flags,
        subject=parts[5],
        object_phrase=parts[6],
        context_before=parts[7:8],
        context_after=parts[8:],
    )
    if find_error(premise):
        return
    window = prompt_builder.build_window(premise)
    cloze = prompt_builder.build_cloze(premise, with_context=True)
    for token_ids, positions, _ in (window, cloze):
        assert max(positions) < len(token_ids) <= MAX_PROMPT_TOKENS
    mask_indexes = [index for index, token_id in enumerate(cloze.token_ids) if token_id == MASK_ID]
    assert mask_indexes == [cloze.positions.focus, cloze.positions.infinitive]


@pytest.mark.parametrize(
    ("text", "anchor", "expected"),
    [
        ("NARRATIVE CONTINUED BY THE DOCTOR:", "CONTINUED", True),
        ("Narrative Continued by the Doctor: How the Ship Was Abandoned", "Continued", True),
        ("The story continued by the cook", "continued", True),
        ("THE BRIDGE WAS FINISHED IN MAY", "FINISHED", False),
        ("The palace, begun in 1514, is the finest.", "begun", False),
        ("Begun in 1514, the palace is the finest.", "Begun", False),
    ],
)
def test_heading_is_excluded(text, anchor, expected):
    premise = make_premise(text, anchor, flags=["passive"], task=pb.TASK_EXPLICIT)
    assert is_excluded(premise) == expected
