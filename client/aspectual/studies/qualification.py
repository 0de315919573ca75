"""The qualification test, and the training that one condition gets after it."""

from typing import NamedTuple

from aspectual.studies.assignment import AssignmentScheduler
from aspectual.studies.database import Study
from aspectual.studies.design import Condition
from aspectual.studies.materials import Exercise, Materials
from aspectual.studies.participants import Rater, Stage, update_rater
from aspectual.studies.questions import Answer


class Attempt(NamedTuple):
    """A rater's attempt at an exercise."""

    exercise: Exercise
    number: int
    """1 for the first attempt."""
    exercise_index: int
    exercise_count: int


def find_next_attempt(study: Study, materials: Materials, rater: Rater) -> Attempt | None:
    """Return the first unsolved exercise of the rater's stage that has an attempt left."""
    match rater.stage:
        case Stage.TEST:
            exercises, max_attempts = materials.test, materials.tries
        case Stage.TRAINING:
            exercises, max_attempts = materials.training, 1
        case _:
            return None
    rows = study.connection.execute(
        "SELECT exercise, is_correct, attempt_count FROM exercise_results"
        " WHERE rater = ? AND stage = ?",
        (rater.id, rater.stage),
    )
    results = {exercise_id: result for exercise_id, *result in rows}
    for index, exercise in enumerate(exercises):
        is_correct, attempt_count = results.get(exercise.id, (False, 0))
        if not is_correct and attempt_count < max_attempts:
            return Attempt(exercise, attempt_count + 1, index, len(exercises))
    return None


def grade_attempt(study: Study, rater: Rater, attempt: Attempt, answer: Answer) -> bool:
    """Store and return whether `answer` is correct."""
    is_correct = attempt.exercise.accepts_answer(answer)
    row = (rater.id, rater.stage, attempt.exercise.id, is_correct, attempt.number)
    study.connection.execute("INSERT OR REPLACE INTO exercise_results VALUES (?, ?, ?, ?, ?)", row)
    return is_correct


def advance_stage(scheduler: AssignmentScheduler, materials: Materials, rater: Rater) -> Rater:
    """Move `rater` past the test, the queue and the training, as far as each is finished."""
    study = scheduler.study
    if rater.stage == Stage.TEST:
        is_finished = find_next_attempt(study, materials, rater) is None
        # A single-attempt test runs to its end, so that it does not reveal the wrong answer.
        if (is_finished or materials.tries > 1) and _has_failed_test(study, materials, rater):
            return update_rater(study, rater, stage=Stage.FAILED)
        if is_finished:
            rater = update_rater(study, rater, stage=Stage.QUEUED)
    # The condition is drawn after the test, so that the same test selects the raters of each.
    if rater.stage == Stage.QUEUED and (allocated := scheduler.allocate_batch(rater)):
        stage = Stage.TRAINING if allocated.condition == Condition.TRAINING else Stage.RATING
        rater = update_rater(study, allocated, stage=stage)
    if rater.stage == Stage.TRAINING and find_next_attempt(study, materials, rater) is None:
        rater = update_rater(study, rater, stage=Stage.RATING)
    return rater


def _has_failed_test(study: Study, materials: Materials, rater: Rater) -> bool:
    query = (
        "SELECT 1 FROM exercise_results"
        " WHERE rater = ? AND stage = ? AND NOT is_correct AND attempt_count >= ?"
    )
    return bool(study.fetch_value(query, rater.id, Stage.TEST, materials.tries))
