import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from aspectual.errors import InputError
from aspectual.schema.candidate import EXTENDED_FLAGS, PairKind
from aspectual.schema.minimal_pair import MinimalPair
from aspectual.studies.design import Design, SampleUse, StudyTask
from aspectual.studies.rendering import typeset_pair, typeset_text
from aspectual.studies.selection import check_sample, sample_corpus
from tests.studies.support import make_candidate, make_generated, make_ranked

ANCHORS = ("started", "finished", "continued")


def build_sample(candidates, items, task="nli", uses=(), random_share=0.2, **fields):
    fields |= {"uses": tuple(map(SampleUse, uses)), "random_share": random_share}
    return sample_corpus(
        candidates, Design(task=StudyTask(task), items=items, raters=3, pay=0, **fields)
    )


def draw_items(*arguments, **options):
    return build_sample(*arguments, **options).items


def list_ids(items):
    return [item.candidate.id for item in items]


@given(
    st.lists(
        st.tuples(st.integers(0, 30), st.sampled_from(ANCHORS), st.integers(0, 3)), min_size=1
    ),
    st.booleans(),
    st.booleans(),
    st.data(),
)
def test_sample_is_complete_distinct_and_order_independent(rows, is_ranked, is_paper, data):
    candidates = [
        make_candidate(number, anchor=anchor, id=str(row), source={"path": str(source)})
        for row, (number, anchor, source) in enumerate(rows)
    ]
    if is_ranked:
        candidates = [
            replace(candidate, use="coercion", coercion=0.95, naturalness=0.9)
            for candidate in candidates
        ]
    count = data.draw(st.integers(1, len({candidate.sentence for candidate in candidates})))
    items = draw_items(candidates, count, is_paper=is_paper)
    assert len({item.candidate.sentence for item in items}) == len(items) == count
    assert draw_items(data.draw(st.permutations(candidates)), count, is_paper=is_paper) == items


@pytest.mark.parametrize("is_ranked", [False, True])
def test_sample_is_balanced_over_anchors_and_sources(is_ranked):
    shape = [
        (anchor, source, 200 if (anchor, source) == ("started", "a") else 15)
        for anchor in ANCHORS
        for source in "ab"
    ]
    rows = [(anchor, source) for anchor, source, count in shape for _ in range(count)]
    candidates = [
        (make_ranked if is_ranked else make_candidate)(
            number, anchor=anchor, source={"path": source}
        )
        for number, (anchor, source) in enumerate(rows)
    ]
    chosen = [item.candidate for item in draw_items(candidates, 30)]
    assert set(Counter(candidate.anchor.text for candidate in chosen).values()) == {10}
    assert set(Counter(candidate.source["path"] for candidate in chosen).values()) == {15}


def test_ranked_part_takes_best_and_random_part_covers_all():
    candidates = [make_ranked(number, naturalness=0.5 + number / 250) for number in range(100)]
    random_ids = set()
    for seed in range(100):
        items = draw_items(candidates, 50, uses=["any"], seed=seed)
        parts = {
            selection: {item.candidate.id for item in items if item.selection == selection}
            for selection in ("random", "ranked")
        }
        best = [
            candidate.id
            for candidate in reversed(candidates)
            if candidate.id not in parts["random"]
        ]
        assert parts["ranked"] == set(best[:40])
        random_ids |= parts["random"]
    assert len(random_ids) == 100


def test_paper_mode_takes_every_xcomp_and_ignores_ranking():
    corpus = [make_candidate(number, flags=["no_object"] * (number % 2)) for number in range(20)]
    scored = [
        replace(candidate, naturalness=number / 20) for number, candidate in enumerate(corpus)
    ]
    scored += [
        replace(candidate, id=f"made-{candidate.id}", generated=True) for candidate in scored
    ]
    assert list_ids(draw_items(scored, 12, is_paper=True)) == list_ids(
        draw_items(corpus, 12, is_paper=True)
    )
    assert not any(item.candidate.flags for item in draw_items(corpus, 10))
    with pytest.raises(InputError, match=r"only 10 distinct.*items=10.*paper=True"):
        draw_items(corpus, 11)


def test_paper_mode_excludes_distant_objects():
    flags = [[], ["pronoun_object"], ["distant_object"]]
    candidates = [
        make_candidate(number, "explicit", flags=names) for number, names in enumerate(flags)
    ]
    assert sorted(list_ids(draw_items(candidates, 2, "explicit", is_paper=True))) == [
        "item0",
        "item1",
    ]
    with pytest.raises(InputError, match="only 2 distinct"):
        draw_items(candidates, 3, "explicit", is_paper=True)


def test_sample_check_rejects_mismatched_offsets():
    with pytest.raises(InputError, match="item0"):
        check_sample(build_sample([make_candidate(0, premise="Another sentence.")], 1))


@pytest.mark.parametrize("is_paper", [False, True])
@pytest.mark.parametrize("task", ["nli", "explicit"])
def test_sample_excludes_extended_constructions(task, is_paper):
    beyond = [
        make_candidate(number, task, flags=[flag]) for number, flag in enumerate(EXTENDED_FLAGS)
    ]
    with pytest.raises(InputError, match="only 1 distinct"):
        draw_items([*beyond, make_candidate(9, task)], 2, task, is_paper=is_paper)


def make_mixed_corpus(task, coercion):
    """Only "finished", in one book, is ever coercion. Most premises are broken."""
    good = [make_ranked(number, task=task, anchor="finished") for number in range(coercion)]
    fields = {"task": task, "anchor": "continued", "source": {"path": "b"}}
    events = [make_ranked(number, "event", 0.02, **fields) for number in range(100, 150)]
    broken = [make_ranked(number, "other", 0.01, 0.05, **fields) for number in range(200, 400)]
    return good + events + broken


def count_ranked_uses(items):
    return Counter(item.candidate.use for item in items if item.selection == "ranked")


@pytest.mark.parametrize(
    ("task", "uses", "expected"),
    [
        ("nli", (), {"coercion": 40}),
        ("explicit", (), {"coercion": 20, "event": 20}),
        ("explicit", ("coercion",), {"coercion": 40}),
        ("nli", ("event",), {"event": 40}),
    ],
)
def test_use_takes_priority_over_balance(task, uses, expected):
    assert (
        count_ranked_uses(draw_items(make_mixed_corpus(task, 60), 50, task, uses=uses)) == expected
    )


def test_shortage_error_gives_working_hints():
    with pytest.raises(InputError, match=r"need 61 sentences.*have 20 ") as error:
        draw_items(make_mixed_corpus("nli", 20), 76)
    times, items = re.search(r"([\d.]+) times as much.*items=(\d+)", str(error.value)).groups()
    assert list(count_ranked_uses(draw_items(make_mixed_corpus("nli", 20), int(items)))) == [
        "coercion"
    ]
    assert len(draw_items(make_mixed_corpus("nli", round(20 * float(times))), 76)) == 76


@given(st.lists(st.floats(0.5, 1), min_size=1, max_size=30), st.integers(1, 30))
def test_sample_keeps_minimum_mean_coercion(probabilities, count):
    candidates = [
        make_ranked(number, coercion=probability, anchor=ANCHORS[number % 3])
        for number, probability in enumerate(probabilities)
    ]
    try:
        items = draw_items(candidates, count, random_share=0)
    except InputError:
        assert (
            sum(sorted(min(probability, 0.9) for probability in probabilities)[-count:])
            < 0.85 * count + 1e-9
        )
    else:
        assert sum(item.candidate.coercion for item in items) >= 0.85 * count - 1e-9


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("I _couldn't_ say--no", "I couldn't say—no"),
        ('"_Really_," he said', '"Really," he said'),
        ("snake_case, ____ and a well-made one", "snake_case, ____ and a well-made one"),
    ],
)
def test_typesetting_converts_plain_text_conventions(typed, shown):
    assert typeset_text(typed) == shown


def test_typesetting_handles_emphasis_across_anchor():
    assert (
        typeset_pair(MinimalPair("He _", "began", " reading", " it_.")).hypothesis
        == "He began reading it."
    )


def count_pair_kinds(items):
    return Counter(item.pair_kind for item in items)


@pytest.mark.parametrize("kinds_per_premise", [1, 3])
def test_generated_pairs_fill_shortfall_and_are_balanced_over_kinds(kinds_per_premise):
    attested = [make_ranked(number) for number in range(20)]
    kinds = [PairKind.LIKELY, PairKind.IMPLAUSIBLE, *[PairKind.POSSIBLE] * 4]
    generated = [
        make_generated(number, kind)
        for number in range(120)
        for kind in (PairKind if kinds_per_premise == 3 else [kinds[number % 6]])
    ]
    assert count_pair_kinds(draw_items(attested + generated, 20)) == {"attested": 20}
    items = draw_items(attested + generated, 50)
    assert count_pair_kinds(items) == {"attested": 20, **dict.fromkeys(PairKind, 10)}
    assert len({item.candidate.sentence for item in items}) == 50


def test_rare_kind_is_used_wherever_it_exists():
    generated = [
        make_generated(number, kind)
        for number in range(30)
        for kind in PairKind
        if kind != PairKind.LIKELY or number < 10
    ]
    items = draw_items(generated, 30, random_share=0)
    assert count_pair_kinds(items) == dict.fromkeys(PairKind, 10)


def test_random_part_has_no_generated_pair_while_attested_ones_remain():
    broken = [make_ranked(number, "other", 0.01, 0.05) for number in range(100, 110)]
    generated = [make_generated(number, kind) for number in range(60) for kind in PairKind]
    items = draw_items(broken + generated, 50)
    assert {(item.selection, item.candidate.generated) for item in items} == {
        ("random", False),
        ("ranked", True),
    }
