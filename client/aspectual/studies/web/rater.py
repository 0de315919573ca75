"""A rater's pages and forms. There is one URL, and the rater's stage selects its page."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from aspectual.errors import InputError
from aspectual.judgments.table import Round
from aspectual.schema.candidate import Candidate
from aspectual.schema.minimal_pair import MinimalPair
from aspectual.studies import deliberation, impressions, qualification, slots
from aspectual.studies.assignment import Assignment, SubmitStatus
from aspectual.studies.design import Condition
from aspectual.studies.judgments import count_answers
from aspectual.studies.participants import (
    BATCH_STAGES,
    Rater,
    Stage,
    record_activity,
    update_rater,
)
from aspectual.studies.questions import IRRESOLVABLE, Answer, parse_answer
from aspectual.studies.rendering import typeset_pair, typeset_text
from aspectual.studies.web import preview
from aspectual.studies.web.context import StudyContext, check_csrf_token, get_context, get_form

type _Form = Mapping[str, str]

_MAX_READINGS = 3
_NOT_AMENDABLE_NOTICE = "That answer can no longer be changed, so it stands as you first gave it."
_SUBMIT_NOTICES = {
    SubmitStatus.STORED: "",
    SubmitStatus.CONFLICT: "You had answered that item already, and that answer stands.",
    SubmitStatus.EXPIRED: "That item is no longer open to you, so your answer was not kept.",
}
_NO_SESSION_MESSAGE = (
    "This browser does not know you. If you have taken part before, open your private link, which"
    " the researcher can send you. Otherwise open your invitation, and allow its cookie."
)
_TRANSITIONS: dict[tuple[str, str], Stage] = {
    (Stage.CONSENT, "agree"): Stage.INSTRUCTIONS,
    (Stage.INSTRUCTIONS, "begin"): Stage.TEST,
    (Stage.RATING, "pause"): Stage.PAUSED,
    (Stage.PAUSED, "resume"): Stage.RATING,
    (Stage.RATING, "deliberate"): Stage.DELIBERATING,
}
_PREVIEW_TRANSITIONS = _TRANSITIONS | {(Stage.TEST, "skip"): Stage.QUEUED}
_ROUNDS_BY_FIELD = {str(round_.value): round_ for round_ in Round}


class _ItemView(NamedTuple):
    """What an item's page shows. It omits an exercise's answer, which therefore cannot leak."""

    hidden_fields: dict[str, str]
    """Identifies the item that the form answers."""
    pair: MinimalPair
    answered_count: int
    total_count: int
    choices: Sequence[str] = ()
    is_retry: bool = False
    preceding_text: str = ""
    readings: Sequence[str] = ()
    needs_interpretation: bool = False
    first_answers: Sequence[Answer] = ()


def show_current_page(request: Request) -> Response:
    """Show the page of the rater's stage."""
    context, rater = get_context(request), _get_session_rater(request)
    if rater.stage in BATCH_STAGES:
        rater = record_activity(context.study, rater)
    return _render_current_page(context, rater)


def show_last_answer(request: Request) -> Response:
    """Show the rater's last item again, with their answer filled in."""
    return _render_amendment_page(get_context(request), _get_session_rater(request))


def handle_form(request: Request) -> Response:
    """Apply a posted form, and show the next page. Posting the same form again changes nothing."""
    context, rater, form = get_context(request), _get_session_rater(request), get_form(request)
    check_csrf_token(request, rater)
    if rater.is_erased:
        return _render_current_page(context, rater)
    rater = record_activity(context.study, rater)
    if "step" in form:
        return _render_current_page(context, _apply_step(context, rater, form["step"]))
    try:
        if form.get("stage") in (Stage.TEST, Stage.TRAINING):
            return _submit_exercise(context, rater, form)
        return _submit_item(context, rater, form)
    except InputError as error:
        render = _render_amendment_page if "amends" in form else _render_current_page
        return render(context, rater, notice=str(error), invalid_form=form)


def _get_session_rater(request: Request) -> Rater:
    if rater := get_context(request).find_session_rater(request):
        return rater
    raise HTTPException(403, _NO_SESSION_MESSAGE)


def _apply_step(context: StudyContext, rater: Rater, step: str) -> Rater:
    transitions = _PREVIEW_TRANSITIONS if context.is_preview else _TRANSITIONS
    stage = transitions.get((rater.stage, step))
    if stage is None or (stage == Stage.DELIBERATING and not _may_deliberate(context, rater)):
        return rater
    slots.release_slot(context.study, rater)
    if rater.stage == Stage.PAUSED:
        impressions.reset_timers(context.study, rater)
    return update_rater(context.study, rater, stage=stage)


def _may_deliberate(context: StudyContext, rater: Rater) -> bool:
    """Return whether items are disputed, and the rater has no independent answer left to give."""
    if not deliberation.list_pending_items(context.study, rater):
        return False
    return context.is_preview or context.scheduler.assign_next_item(rater) is None


def _submit_exercise(context: StudyContext, rater: Rater, form: _Form) -> Response:
    attempt = qualification.find_next_attempt(context.study, context.materials, rater)
    submitted = (form["stage"], form.get("item"), form.get("attempt", "1"))
    # A duplicate submission, or one from a stale tab, must not use up an attempt.
    if attempt is None or submitted != (rater.stage, attempt.exercise.id, str(attempt.number)):
        return _render_current_page(context, rater)
    exercise = attempt.exercise
    fields = exercise.convert_choice(form.get("choice", "")) if exercise.choices else form
    answer = parse_answer(context.study.design.task, fields)
    is_correct = qualification.grade_attempt(context.study, rater, attempt, answer)
    if rater.stage == Stage.TRAINING:
        return context.render_page("feedback", rater, exercise=exercise, is_correct=is_correct)
    return _render_current_page(context, rater)


def _submit_item(context: StudyContext, rater: Rater, form: _Form) -> Response:
    round_ = _ROUNDS_BY_FIELD.get(form.get("round", ""), Round.FIRST)
    if form.get("stage") == Stage.DELIBERATING:
        round_ = Round.DELIBERATION
    assignment = Assignment(round_, form.get("item", ""))
    if round_ == Round.DELIBERATION and form.get(IRRESOLVABLE):
        answer = Answer({}, IRRESOLVABLE)
    else:
        answer = parse_answer(context.study.design.task, form)
    if _needs_interpretation(rater, round_) and not answer.interpretation:
        raise InputError("Please say in a few words how you understood the sentence.")

    if "amends" in form:
        is_amended = context.scheduler.amend_answer(rater, assignment, answer)
        notice = "" if is_amended else _NOT_AMENDABLE_NOTICE
    else:
        notice = _SUBMIT_NOTICES[context.scheduler.submit_answer(rater, assignment, answer)]
        if context.is_preview and not notice and _needs_interpretation(rater, round_):
            preview.simulate_disagreement(context.study, assignment.item, answer)
    return _render_current_page(context, rater, notice=notice)


def _render_current_page(
    context: StudyContext, rater: Rater, *, notice: str = "", invalid_form: _Form | None = None
) -> Response:
    """Render the rater's next step. `invalid_form` is a rejected answer, which is filled in."""
    rater = qualification.advance_stage(context.scheduler, context.materials, rater)
    if view := _build_exercise_view(context, rater) or _build_next_item_view(context, rater):
        is_same_item = invalid_form and invalid_form.get("item") == view.hidden_fields["item"]
        form = invalid_form if is_same_item else {}
        status_code = 422 if invalid_form else 200
        return context.render_page("item", rater, status_code, notice=notice, view=view, form=form)

    if rater.stage not in (Stage.QUEUED, Stage.RATING, Stage.DELIBERATING):
        return context.render_page(rater.stage, rater, notice=notice)
    is_waiting = context.scheduler.has_remaining_items(rater) or (
        rater.stage == Stage.QUEUED and not slots.is_study_full(context.study)
    )
    return context.render_page(
        "done",
        rater,
        notice=notice,
        answer_count=_count_items_answered(context, rater),
        is_waiting=is_waiting,
        disputed_count=len(deliberation.list_pending_items(context.study, rater)),
    )


def _render_amendment_page(
    context: StudyContext, rater: Rater, *, notice: str = "", invalid_form: _Form | None = None
) -> Response:
    judgment = context.scheduler.find_amendable_judgment(rater)
    if judgment is None:
        return _render_current_page(context, rater, notice=_NOT_AMENDABLE_NOTICE)
    view = _build_item_view(context, rater, Assignment(judgment.round, judgment.item))
    view.hidden_fields["amends"] = "yes"
    stored_form = judgment.answer.fields | {"interpretation": judgment.answer.interpretation}
    form, status_code = (invalid_form, 422) if invalid_form else (stored_form, 200)
    return context.render_page("item", rater, status_code, notice=notice, view=view, form=form)


def _build_exercise_view(context: StudyContext, rater: Rater) -> _ItemView | None:
    attempt = qualification.find_next_attempt(context.study, context.materials, rater)
    return attempt and _ItemView(
        {"item": attempt.exercise.id, "attempt": str(attempt.number)},
        attempt.exercise.pair,
        attempt.exercise_index,
        attempt.exercise_count,
        choices=attempt.exercise.choices,
        is_retry=attempt.number > 1,
    )


def _build_next_item_view(context: StudyContext, rater: Rater) -> _ItemView | None:
    if rater.stage not in (Stage.RATING, Stage.DELIBERATING):
        return None
    assignment = context.scheduler.assign_next_item(rater)
    return assignment and _build_item_view(context, rater, assignment)


def _build_item_view(context: StudyContext, rater: Rater, assignment: Assignment) -> _ItemView:
    study, item = context.study, context.study.items[assignment.item]
    hidden_fields = {"item": assignment.item, "round": str(assignment.round.value)}
    pair = MinimalPair.from_candidate(item.candidate)
    assert pair is not None  # checked when the study was created
    pair = typeset_pair(pair)
    if assignment.round == Round.DELIBERATION:
        answered_count = count_answers(study, rater.id, Round.DELIBERATION)
        return _ItemView(
            hidden_fields,
            pair,
            answered_count,
            answered_count + len(deliberation.list_pending_items(study, rater)),
            first_answers=deliberation.list_first_answers(study, rater, assignment.item),
        )
    preceding_sentences = item.context_before if rater.condition == Condition.CONTEXT else []
    return _ItemView(
        hidden_fields,
        pair,
        _count_items_answered(context, rater),
        study.design.add_repeats(context.scheduler.get_quota(rater)),
        preceding_text=typeset_text(" ".join(preceding_sentences)),
        readings=_list_readings(item.candidate) if rater.condition == Condition.READINGS else [],
        needs_interpretation=_needs_interpretation(rater, assignment.round),
    )


def _list_readings(candidate: Candidate) -> list[str]:
    """Return the most probable covert events, in alphabetical order to conceal their ranks."""
    events = sorted(candidate.events or (), key=lambda event: -event.probability)
    return sorted(event.verb for event in events[:_MAX_READINGS])


def _needs_interpretation(rater: Rater, round_: Round) -> bool:
    """Return whether the answer needs an explanation. A repeat does, so that it looks the same."""
    return rater.condition == Condition.DELIBERATION and round_ != Round.DELIBERATION


def _count_items_answered(context: StudyContext, rater: Rater) -> int:
    """Return the count that the rater sees, in which a repeat is another item."""
    rounds = (Round.FIRST, Round.REPEAT)
    return sum(count_answers(context.study, rater.id, round_) for round_ in rounds)
