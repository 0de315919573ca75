"""Batches, versions and repeats."""

import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aspectual import studies
from aspectual.schema.candidate import Context
from aspectual.studies import participants, slots
from aspectual.studies.assignment import AssignmentScheduler, SubmitStatus
from aspectual.studies.database import open_empty_copy, open_study
from aspectual.studies.design import StudyTask
from aspectual.studies.judgments import list_judgments
from aspectual.studies.participants import Platform, Stage
from aspectual.studies.qualification import advance_stage
from aspectual.studies.questions import parse_answer
from aspectual.studies.withdrawal import erase_raters
from tests.studies.support import (
    advance_clock,
    build_form,
    invoke_cli,
    make_candidate,
    read_csv_rows,
    run_agree,
)

ANSWER = parse_answer(StudyTask.NLI, build_form("entail"))
LEASE_SECONDS = 900


def make_stimuli(version_counts):
    set_names = [name for name, count in enumerate(version_counts) for _ in range(count)]
    return [
        make_candidate(number, source={"stimulus_set": name}, context=Context(["Before."], []))
        for number, name in enumerate(set_names)
    ]


def simulate_recruitment(study, platform, place_count, dropout_rate, rng):
    """Keep `place_count` places occupied until each is completed, and return the dropouts.

    Raters work at different speeds. A dropout frees their place at once, as on Prolific.
    """
    scheduler, materials = AssignmentScheduler(study, LEASE_SECONDS), study.read_materials()
    speeds, dropouts, completed_count = {}, [], 0
    while completed_count < place_count:
        if len(speeds) + completed_count < place_count and (not speeds or rng.random() < 0.5):
            rater = participants.add_rater(study, platform, None, Stage.QUEUED)
            speeds[rater.key] = rng.random() ** 2 + 0.05
        [key] = rng.choices(list(speeds), list(speeds.values()))
        rater = participants.record_activity(study, participants.find_by_key(study, key))
        rater = advance_stage(scheduler, materials, rater)
        if rater.stage == Stage.QUEUED:
            # Time passes. Only the raters who are still present renew their leases.
            assert dropouts
            advance_clock(study, rng.choice([100, 1000]))
            for present_key in speeds:
                participants.record_activity(study, participants.find_by_key(study, present_key))
        elif (assignment := scheduler.assign_next_item(rater)) is None:
            assert not scheduler.has_remaining_items(rater)
            completed_count += 1
            del speeds[key]
        elif rng.random() < dropout_rate:
            dropouts.append(key)
            del speeds[key]
        else:
            assert scheduler.submit_answer(rater, assignment, ANSWER) == SubmitStatus.STORED
    return [participants.find_by_key(study, key) for key in dropouts]


@settings(max_examples=40)
@given(
    version_counts=st.lists(st.integers(1, 3), min_size=1, max_size=9),
    raters_per_item=st.integers(2, 3),
    max_items=st.integers(1, 9),
    remedies=st.sampled_from([(), "context"]),
    recruitment=st.sampled_from(
        [(Platform.INVITED, 0), *((Platform.PROLIFIC, rate) for rate in (0, 0.05, 0.2))]
    ),
    seed=st.integers(0, 1000),
)
def test_planned_places_fill_study_for_any_speeds_and_dropouts(
    tmp_path_factory, version_counts, raters_per_item, max_items, remedies, recruitment, seed
):
    plan = studies.create(
        tmp_path_factory.mktemp("study"),
        make_stimuli(version_counts),
        raters=raters_per_item,
        items_per_rater=max_items,
        remedies=remedies,
    )
    platform, dropout_rate = recruitment
    with open_study(plan.folder) as original, open_empty_copy(original) as study:
        rng = random.Random(seed)
        dropouts = simulate_recruitment(study, platform, plan.prolific.places, dropout_rate, rng)
        assert slots.is_study_full(study)
        assert erase_raters(study, dropouts).reopened == 0
        judgments, items = list_judgments(study), study.items
    assert len(judgments) == plan.design.judgment_count
    item_counts = Counter((judgment.condition, judgment.item) for judgment in judgments)
    assert set(item_counts.values()) == {raters_per_item}
    seen_sets = {(judgment.rater, items[judgment.item].stimulus_set) for judgment in judgments}
    assert len(seen_sets) == len(judgments)
    assert max(Counter(rater_id for rater_id, _ in seen_sets).values()) <= max_items


TABLE = "item,condition,frequency,premise,hypothesis\n" + "".join(
    f"{number},{verb},{number % 2},She began book {number}.,She began {verb} book {number}.\n"
    for number in range(4)
    for verb in ("reading", "writing")
)


def test_stimulus_ids_and_columns_reach_export_and_analysis(serve_study, tmp_path):
    (table := tmp_path / "stimuli.csv").write_text(TABLE)
    directory, out = tmp_path / "mine", tmp_path / "out"
    assert "in 4 sets" in invoke_cli("study", "create", directory, "--from", table, "--raters=2")
    _, open_session = serve_study(directory)
    for _ in range(4):
        open_session().pass_test().answer_all(
            lambda item: "entail" if item.endswith(".1") else "neutral"
        )
    assert "two versions" in invoke_cli(
        "study", "export", directory, "-o", out, "--column=Frequency", "--column=stimulus_condition"
    )
    rows = read_csv_rows(out / "judgments.csv")
    assert {(row["item"], row["stimulus_condition"]) for row in rows} >= {("3.2", "writing")}
    assert set(Counter((row["rater"], row["stimulus_condition"]) for row in rows).values()) == {2}
    assert '"frequency":"1"' in (out / "dataset.jsonl").read_text()
    assert sorted(studies.analyse(directory, by="frequency").breakdowns["frequency"]) == ["0", "1"]
    assert len(studies.answers(directory)) == 16


def test_create_lists_all_invalid_rows(tmp_path):
    (table := tmp_path / "stimuli.csv").write_text(TABLE + "8,a,0,,\n9,a,0,She ran.,He sat.\n")
    output = invoke_cli("study", "create", tmp_path / "mine", "--from", table, fails=True)
    assert "stimuli.csv:10: its premise is empty" in output
    assert "stimuli.csv:11: the hypothesis must" in output
    assert not (tmp_path / "mine").exists()


@pytest.mark.parametrize("header", ["id", "item"])
def test_pairs_with_same_premise_are_versions(tmp_path, header):
    rows = [f"{verb},I began it.,I began {verb} it." for verb in ("reading", "writing")]
    (table := tmp_path / "t.csv").write_text("\n".join([f"{header},premise,hypothesis", *rows]))
    assert len({item.stimulus_set for item in studies.create(tmp_path / "s", table).items}) == 1


def test_impression_excludes_other_versions(serve_study, tmp_path):
    studies.create(tmp_path / "s", make_stimuli([2]), raters=2)
    context, open_session = serve_study(tmp_path / "s", lease_seconds=0)
    late = open_session().pass_test()
    for _ in range(2):
        assert slots.consume_any_slot(context.study, "control", late.item)
    assert "there are none for you" in late.get().page


def test_repeats_are_distant_and_excluded_from_agreement(create_study, serve_study, tmp_path):
    context, open_session = serve_study(create_study("--repeat-share=0.25", "--raters=2", items=16))
    directory, rng = context.study.directory, random.Random(0)
    people = [open_session().pass_test() for _ in range(2)]
    for _ in range(16):
        for person in people:
            person.submit_answer(rng.choice(["entail", "neutral"]))
    before = run_agree(directory)
    for person in people:
        assert "Item 17 of up to 20" in person.page
        assert "You have answered 20 items" in person.answer_all("ungrammatical").page

    order = [judgment.item for judgment in list_judgments(context.study, rater=1)]
    assert len(set(order[16:])) == 4
    assert all(order.index(item) < 8 for item in order[16:])
    after = run_agree(directory)
    for name in ("items", "judgments", "fleiss_kappa"):
        assert after[name] == before[name]
    studies.export(directory, out := tmp_path / "out")
    assert [len(read_csv_rows(out / name)) for name in ("judgments.csv", "repeats.csv")] == [32, 8]
