import pytest

from aspectual.candidates.stimuli import build_stimuli
from aspectual.errors import InputError
from aspectual.evaluation.prompts import (
    DEFAULT_EVENTS,
    MAX_CONTEXT_CHARACTERS,
    build_object_prompt,
    build_prompt,
    format_context,
    select_events,
)
from aspectual.schema.candidate import Context
from tests.evaluation.support import make_candidate


def test_prompts_omit_the_hypothesis_verb():
    context = Context(["It rained."], ["He posted it."])
    candidate = make_candidate("a", "Al was *beginning* [writing] the letter.", context=context)
    assert build_prompt(candidate).fill("read").hypothesis == "Al was beginning to read the letter."
    assert build_prompt(candidate, use_context=True).fill("read").hypothesis == (
        "It rained. Al was beginning to read the letter."
    )
    assert build_object_prompt(candidate).fill("knit").hypothesis == (
        "They will begin knitting the letter."
    )


def test_context_is_truncated_at_a_word_boundary():
    text = format_context(make_candidate("a", context=Context(["abcdef " * 200 + "end."], [])))
    assert len(text) <= MAX_CONTEXT_CHARACTERS
    assert set(text.split()) == {"abcdef", "end."}


def test_default_events_include_the_verbs_of_stimuli_only():
    row = {"premise": "I began it.", "hypothesis": "I began icing it.", "context": "I baked."}
    (stimulus,), _ = build_stimuli([row])
    attested = make_candidate("a", "I *began* [burning] it.")
    assert set(select_events((), [stimulus, attested])) == {*DEFAULT_EVENTS, "ice"}
    assert select_events(["Reading", "ate"], [stimulus]) == ["eat", "read"]
    assert format_context(stimulus) == "I baked. "


@pytest.mark.parametrize(
    ("names", "message"), [(["read"], "from 2 to"), (["read", "saw"], "seeing")]
)
def test_select_events_rejects_invalid_names(names, message):
    with pytest.raises(InputError, match=message):
        select_events(names, [])
