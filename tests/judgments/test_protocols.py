import pytest

from aspectual.agreement import analyse, explicit_judgments, iter_item_labels, nli_judgments
from aspectual.errors import InputError
from aspectual.judgments.protocols import ACCEPTABILITY, NLI


def make_nli(*items):
    """Each answer has one letter, or a space, for each question."""
    return nli_judgments(
        {"item": item, "rater": rater, **dict(zip(NLI.questions, answer, strict=True))}
        for item, answers in enumerate(items)
        for rater, answer in enumerate(answers)
    )


def make_explicit(*items):
    return explicit_judgments(
        {"item": item, "rater": rater, **answer}
        for item, answers in enumerate(items)
        for rater, answer in enumerate(answers)
    )


def test_nli_labels_follow_paper():
    judgments = make_nli(["ynn", "yyn", "nnn", "nyn", "n n", "y n"])
    assert judgments.get_values("label") == ["entail", "neutral", *["contradict"] * 3, ""]
    assert "1 incomplete answer" in " ".join(analyse(judgments).notes)


def test_one_ungrammatical_mark_discards_item():
    judgments = make_nli(["ynn", "ynn"], ["nnn", "nnn"], ["yny", "nnn"], ["  y", "ynn"])
    analysis = analyse(judgments)
    assert (analysis.items, analysis.discarded_items, analysis.fleiss_kappa.value) == (2, 2, 1)
    assert analysis.with_discards.items == 4
    assert analysis.with_discards.raw_agreement.value == pytest.approx(2 / 3)
    assert analysis.questions["ungrammatical"].raw_agreement.value == 0.5
    assert [item.discarded for item in iter_item_labels(judgments)] == [False, False, True, True]
    assert judgments.list_discarded_items() == {("control", "2"), ("control", "3")}


def test_kappa_is_undefined_if_all_items_are_discarded():
    analysis = analyse(make_nli(["yny", "nnn"]))
    assert (analysis.items, analysis.fleiss_kappa.value) == (0, None)


def test_nli_answer_must_be_boolean():
    with pytest.raises(InputError, match=r"row 2 answers adds_info with '\?'"):
        make_nli(["ynn", "y?n"])


def test_verbs_agree_in_any_order_and_inflection():
    judgments = make_explicit(
        [{"verbs": "reading", "verbs_2": "writing"}, {"verbs": ["Write", "read"]}],
        [{"verbs": "eating"}, {"verbs": "eat"}],
        [{"no_verb": True}, {"verbs": "none"}],
    )
    analysis = analyse(judgments)
    assert analysis.fleiss_kappa.value == 1
    assert [alpha.value for alpha in analysis.verbs_masi_alpha.values()] == [1, 1]


def test_explicit_kappa_ignores_which_verb():
    analysis = analyse(
        make_explicit([{"verbs": "read"}, {"verbs": "burn"}], [{"no_verb": True}] * 2)
    )
    assert analysis.fleiss_kappa.value == 1
    assert analysis.verbs_masi_alpha["answers with a verb"].value == 0


@pytest.mark.parametrize(
    ("answer", "message"),
    [({"verbs": ""}, "no verb or no answer"), ({"verbs": "eat", "no_verb": True}, "clear one")],
)
def test_unclear_completion_is_rejected(answer, message):
    with pytest.raises(InputError, match=f"row 2 .*{message}"):
        make_explicit([{"verbs": "read"}, answer])


def test_rating_must_be_on_scale():
    assert ACCEPTABILITY.derive_label({"rating": "7.0"}).label == "7"
    with pytest.raises(InputError, match="from 1 to 7"):
        ACCEPTABILITY.derive_label({"rating": "8"})
