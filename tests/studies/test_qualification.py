import pytest

from aspectual.errors import InputError
from aspectual.studies.database import open_study
from aspectual.studies.design import StudyTask
from aspectual.studies.materials import Exercise
from aspectual.studies.questions import parse_answer
from tests.studies.support import edit_materials

for_each_task = pytest.mark.parametrize("task", ["nli", "explicit"])


def answer_wrongly(rater, **fields):
    """Get the first test item of either task wrong."""
    return rater.submit_answer("contradict", choice="painting", **fields)


@for_each_task
def test_second_attempt_passes_and_resubmission_is_free(create_study, serve_study, task):
    context, open_session = serve_study(create_study(task=task))
    rater = open_session().start_test()
    assert 'type="text"' not in rater.page
    first_try = rater.form
    answer_wrongly(answer_wrongly(rater), **first_try)
    assert "another try" in rater.page
    assert "<details open>" in rater.page
    for exercise in context.materials.test:
        rater.solve_exercise(exercise)
    assert "Item 1 of" in rater.page


@for_each_task
def test_two_wrong_attempts_fail_immediately(create_study, serve_study, task):
    _, open_session = serve_study(create_study(task=task))
    rater = answer_wrongly(answer_wrongly(open_session().start_test()))
    assert "The study ends here" in rater.page
    assert "The study ends here" in rater.get().page


@for_each_task
def test_paper_mode_allows_one_attempt_without_feedback(create_study, serve_study, task):
    context, open_session = serve_study(create_study("--paper", task=task))
    right, wrong = open_session().start_test(), open_session().start_test()
    first, *rest = context.materials.test
    stale = wrong.form
    assert (
        answer_wrongly(wrong).page.split("<form")[0]
        == right.solve_exercise(first).page.split("<form")[0]
    )
    wrong.solve_exercise(first, **stale)  # the back button gives no second try
    for exercise in rest:
        wrong.solve_exercise(exercise)
    assert "The study ends here" in wrong.page
    assert context.study.fetch_value("SELECT count(holder) FROM slots") == 0


def test_exercise_page_is_independent_of_answer(create_study, serve_study):
    directory = create_study()
    rater = serve_study(directory)[1]().start_test()
    edit_materials(directory, '"entail"', '"contradict"')
    again = serve_study(directory)[1]("/")
    again.client.cookies.update(rater.client.cookies)
    assert again.get().page == rater.page


@pytest.mark.parametrize("label", ["contradict", "ungrammatical"])
def test_exercise_accepts_any_listed_label(create_study, serve_study, label):
    context, open_session = serve_study(create_study())
    rater = open_session().start_test()
    for exercise in context.materials.test[:2]:
        rater.solve_exercise(exercise)
    assert "erasing" in rater.page
    assert "Test item 4" in rater.submit_answer(label).page


@pytest.mark.parametrize(
    ("typed", "is_correct"), [("eating up", True), ("to eat it", True), ("heating up", False)]
)
def test_exercise_accepts_verb_with_particle(typed, is_correct):
    exercise = Exercise("He *finished* his sandwich.", ["eating"])
    assert exercise.accepts_answer(parse_answer(StudyTask.EXPLICIT, {"verbs": typed})) == is_correct


def test_materials_reject_answer_outside_choices(create_study):
    directory = create_study(task="explicit")
    edit_materials(directory, 'answer = ["eating"]', 'answer = ["munching"]')
    with (
        open_study(directory) as study,
        pytest.raises(InputError, match=r"item 1: .* must be 'hiding'"),
    ):
        study.read_materials()
