"""The links that start, resume and end a rater's session. A GET request changes no rater."""

import re

from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from aspectual.studies import participants, slots
from aspectual.studies.database import generate_secret
from aspectual.studies.judgments import count_answers
from aspectual.studies.participants import Platform, Rater, Stage
from aspectual.studies.web import preview
from aspectual.studies.web.context import (
    StudyContext,
    check_csrf_token,
    check_path_secret,
    compute_csrf_token,
    get_context,
    get_form,
)
from aspectual.studies.withdrawal import erase_raters, purge_erased_data
from aspectual.web.app import matches_secret, redirect_to

_PROLIFIC_ID_PATTERN = re.compile(r"[\w .@+-]{1,100}")
_MISSING_ID_MESSAGE = "This link lacks your Prolific id. Open the study from Prolific's own page."
_ID_IN_USE_MESSAGE = (
    "You have joined this study before. Continue in the browser that you used then, or open your"
    " private link, which the researcher can send you."
)
_NO_COOKIE_MESSAGE = (
    "This study needs a cookie to remember your progress. Allow it, and open your link again."
)


def is_from_prolific(request: Request) -> bool:
    """Return whether the URL is the one that Prolific sends participants to."""
    return "PROLIFIC_PID" in request.query_params


def show_invitation(request: Request) -> Response:
    """Show the consent form, unless the browser or the Prolific id belongs to a rater already."""
    context = get_context(request)
    check_path_secret(request, context.study.invitation_secret)
    key = context.get_session_key(request)
    if context.is_preview and (session_rater := context.find_session_rater(request)):
        preview.reset_session(context.study, session_rater)
        key = None
    elif response := _check_eligibility(context, request):
        return response
    page = context.render_page("consent", is_from_prolific=is_from_prolific(request))
    return context.set_session_key(page, key or generate_secret())


def enroll_rater(request: Request) -> Response:
    """Add a rater who has consented. Only this claims their Prolific id."""
    context, query = get_context(request), request.query_params
    check_path_secret(request, context.study.invitation_secret)
    if response := _check_eligibility(context, request):
        return response
    if not (key := context.get_session_key(request)):
        raise HTTPException(403, _NO_COOKIE_MESSAGE)
    condition = query.get("condition") if context.is_preview else None
    rater = participants.add_rater(
        context.study,
        Platform.PROLIFIC if is_from_prolific(request) else Platform.INVITED,
        query.get("PROLIFIC_PID"),
        Stage.INSTRUCTIONS,
        key=key,
        condition=condition if condition in context.study.design.conditions else None,
        prolific_study=_get_prolific_parameter(request, "STUDY_ID"),
        prolific_session=_get_prolific_parameter(request, "SESSION_ID"),
    )
    participants.record_activity(context.study, rater)
    return redirect_to("/")


def sign_out(request: Request) -> Response:
    """End the browser's session, so that another person can take part in it."""
    context = get_context(request)
    if session_rater := context.find_session_rater(request):
        check_csrf_token(request, session_rater)
        slots.release_slot(context.study, session_rater)
    # The invitation link is a secret, so it is followed only if the visitor came with it.
    invitation_path = f"/join/{context.study.invitation_secret}"
    if matches_secret(get_form(request).get("next_path", ""), invitation_path):
        response = redirect_to(f"{invitation_path}?{request.url.query}".removesuffix("?"))
    else:
        response = context.render_page("signed_out")
    # Without a session there is no token, so the request may come from another site.
    return context.set_session_key(response, generate_secret()) if session_rater else response


def show_private_link(request: Request) -> Response:
    """Name the owner of a private link, and ask before switching the session to them."""
    context, owner = get_context(request), _get_link_owner(request)
    if owner.is_erased:
        return _render_withdrawn(context, owner)
    session_rater = context.find_session_rater(request)
    if session_rater == owner:
        return redirect_to("/")
    return context.render_page(
        "private_link",
        owner=owner,
        session_rater=session_rater,
        token=session_rater and compute_csrf_token(session_rater),
        duplicate_answer_count=_count_duplicate_answers(context, session_rater, owner),
    )


def resume_session(request: Request) -> Response:
    """Switch the session to the owner of a private link."""
    context, owner = get_context(request), _get_link_owner(request)
    if owner.is_erased:
        return _render_withdrawn(context, owner)
    response = context.set_session_key(redirect_to("/"), owner.key)
    session_rater = context.find_session_rater(request)
    if session_rater is None or session_rater == owner:
        return response
    check_csrf_token(request, session_rater)
    slots.release_slot(context.study, session_rater)
    is_same_person = get_form(request).get("same_person")
    if is_same_person and _count_duplicate_answers(context, session_rater, owner):
        erase_raters(context.study, [session_rater])
        if not context.is_preview:
            response.background = BackgroundTask(purge_erased_data, context.study)
    return response


def _check_eligibility(context: StudyContext, request: Request) -> Response | None:
    """Return None for a new participant if the study has open slots, or else their response."""
    prolific_id = _get_prolific_parameter(request, "PROLIFIC_PID")
    if is_from_prolific(request) and prolific_id is None:
        raise HTTPException(403, _MISSING_ID_MESSAGE)
    owner = None
    if prolific_id:
        owner = participants.find_by_platform_id(context.study, Platform.PROLIFIC, prolific_id)

    if session_rater := context.find_session_rater(request):
        is_resubmission = request.method == "POST" and not prolific_id
        if session_rater == owner or is_resubmission:
            return redirect_to("/")
        return context.render_page(
            "identity",
            status_code=403 if prolific_id else 200,
            session_rater=session_rater,
            token=compute_csrf_token(session_rater),
            url=request.url,
            is_from_prolific=bool(prolific_id),
        )
    if owner:
        return _render_ending(context, request, owner)
    if slots.is_study_full(context.study):
        return context.render_page("full", None, 410, is_from_prolific=bool(prolific_id))
    return None


def _render_ending(context: StudyContext, request: Request, owner: Rater) -> Response:
    """Show a Prolific rater without a cookie their code, but not their session or private link."""
    if owner.is_erased:
        return _render_withdrawn(context, owner)
    session_id = _get_prolific_parameter(request, "SESSION_ID") or ""
    if matches_secret(session_id, owner.prolific_session or ""):
        if owner.stage == Stage.FAILED:
            return context.render_page("failed", is_from_prolific=True)
        is_finished = not context.scheduler.has_remaining_items(owner)
        if is_finished and count_answers(context.study, owner.id):
            return context.render_page("finished")
    raise HTTPException(403, _ID_IN_USE_MESSAGE)


def _render_withdrawn(context: StudyContext, rater: Rater) -> Response:
    has_submission = rater.platform == Platform.PROLIFIC
    return context.render_page(rater.stage, None, 403, is_from_prolific=has_submission)


def _get_prolific_parameter(request: Request, name: str) -> str | None:
    value = request.query_params.get(name, "")
    return value if _PROLIFIC_ID_PATTERN.fullmatch(value) else None


def _get_link_owner(request: Request) -> Rater:
    if owner := participants.find_by_key(get_context(request).study, request.path_params["secret"]):
        return owner
    raise HTTPException(404)


def _count_duplicate_answers(
    context: StudyContext, session_rater: Rater | None, owner: Rater
) -> int:
    """Return the number of answers to erase if `owner` lost their cookie and joined again.

    It is 0 unless the session's rater is anonymous, and `owner` has answers to keep instead.
    """
    if session_rater is None or session_rater.name or not count_answers(context.study, owner.id):
        return 0
    return count_answers(context.study, session_rater.id)
