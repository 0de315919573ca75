"""The researcher's page. The secret in its URL also prevents cross-site requests."""

from datetime import UTC, datetime
from typing import NamedTuple

from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from aspectual.errors import InputError
from aspectual.studies import participants
from aspectual.studies.deliberation import list_pending_items
from aspectual.studies.judgments import count_answers
from aspectual.studies.participants import Platform, Rater, Stage
from aspectual.studies.progress import build_progress_tables
from aspectual.studies.web.context import StudyContext, check_path_secret, get_context, get_form
from aspectual.studies.withdrawal import erase_raters, purge_erased_data
from aspectual.web.app import redirect_to


class _RaterRow(NamedTuple):
    """A row of the table of raters."""

    rater: Rater
    status: str
    answer_count: int
    pending_count: int
    joined_at: str
    active_at: str


def show_overview(request: Request) -> Response:
    """Show the progress, the raters, and the private link that was just requested."""
    context, query = _authorize(request), request.query_params
    study = context.study
    return context.render_page(
        "researcher",
        tables=build_progress_tables(study),
        rows=[_build_row(context, rater) for rater in participants.list_raters(study)],
        linked_rater=participants.find_by_pseudonym(study, query.get("rater", "")),
        is_new_rater="new" in query,
    )


def invite_rater(request: Request) -> Response:
    """Show the private link for a name, an id or a pseudonym. An unknown name adds a rater."""
    study = _authorize(request).study
    name = participants.normalize_name(get_form(request).get("name", ""))
    rater = participants.search_rater(study, name)
    if rater is None:
        if participants.is_pseudonym(name):
            raise InputError(f"No rater is called {name}. To invite a person, type their name.")
        rater = participants.add_rater(study, Platform.INVITED, name, Stage.CONSENT)
        return redirect_to(f"{request.url.path}?rater={rater.pseudonym}&new=yes")
    if rater.is_erased or rater.platform == Platform.IMPORTED:
        raise InputError(f"{name} is {rater.pseudonym}, who was {rater.stage} and has no link.")
    return redirect_to(f"{request.url.path}?rater={rater.pseudonym}")


def confirm_withdrawal(request: Request) -> Response:
    """Show what a withdrawal would erase."""
    context = _authorize(request)
    return context.render_page("withdraw", row=_build_row(context, _get_rater(context, request)))


def withdraw_rater(request: Request) -> Response:
    """Erase a rater's data."""
    context = _authorize(request)
    erase_raters(context.study, [_get_rater(context, request)])
    response = redirect_to(f"/researcher/{context.study.researcher_secret}")
    response.background = BackgroundTask(purge_erased_data, context.study)
    return response


def _authorize(request: Request) -> StudyContext:
    context = get_context(request)
    check_path_secret(request, context.study.researcher_secret)
    return context


def _get_rater(context: StudyContext, request: Request) -> Rater:
    if rater := participants.find_by_pseudonym(context.study, request.path_params["pseudonym"]):
        return rater
    raise HTTPException(404)


def _build_row(context: StudyContext, rater: Rater) -> _RaterRow:
    pending_count = len(list_pending_items(context.study, rater))
    has_started = rater.stage in (Stage.RATING, Stage.PAUSED, Stage.DELIBERATING)
    if rater.is_replaced:
        status = "left"
    elif has_started and not pending_count and not context.scheduler.has_remaining_items(rater):
        status = "finished"
    else:
        status = rater.stage
    return _RaterRow(
        rater,
        status,
        count_answers(context.study, rater.id),
        pending_count,
        _format_time(rater.joined_at),
        _format_time(rater.active_at),
    )


def _format_time(timestamp: float | None) -> str:
    return "" if timestamp is None else f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M}"
