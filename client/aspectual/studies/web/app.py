"""The application's routes and error pages, and running it."""

import logging
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from aspectual.errors import InputError
from aspectual.io.paths import StrPath
from aspectual.studies.assignment import AssignmentScheduler
from aspectual.studies.database import MATERIALS_FILE, open_empty_copy, open_study
from aspectual.studies.design import PAPER_SCREENING, Condition
from aspectual.studies.options import ServeOptions
from aspectual.studies.web import enrollment, rater, researcher
from aspectual.studies.web.context import StudyContext, get_context, get_form
from aspectual.studies.web.group_commit import GroupCommitter
from aspectual.system import is_loopback
from aspectual.web.app import create_app
from aspectual.web.server import get_origin, open_listener, parse_origin, run_server

_ROUTES = (
    ("GET", "/", rater.show_current_page),
    ("POST", "/", rater.handle_form),
    ("GET", "/last", rater.show_last_answer),
    ("POST", "/sign-out", enrollment.sign_out),
    ("GET", "/join/{secret}", enrollment.show_invitation),
    ("POST", "/join/{secret}", enrollment.enroll_rater),
    ("GET", "/return/{secret}", enrollment.show_private_link),
    ("POST", "/return/{secret}", enrollment.resume_session),
    ("GET", "/researcher/{secret}", researcher.show_overview),
    ("POST", "/researcher/{secret}", researcher.invite_rater),
    ("GET", "/researcher/{secret}/withdraw/{pseudonym}", researcher.confirm_withdrawal),
    ("POST", "/researcher/{secret}/withdraw/{pseudonym}", researcher.withdraw_rater),
)


def run_study(directory: StrPath, options: ServeOptions, announce: Callable[[str], object]) -> None:
    """Pass the links to `announce`, and serve the study in `directory` until interrupted."""
    if not options.allow_cleartext:
        check_transport_security(options.host, options.url)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        listener = stack.enter_context(open_listener(options.host, options.port))
        study = stack.enter_context(open_study(directory, writable=not options.preview))
        materials = study.read_materials()
        if Condition.TRAINING in study.design.conditions and not materials.training:
            raise InputError(
                f"{study.directory / MATERIALS_FILE} has no [[training]] items, so the training"
                " condition would equal the control; add some"
            )
        if options.preview:
            study = stack.enter_context(open_empty_copy(study))
        scheduler = AssignmentScheduler(study, 60 * options.hold_minutes, options.items_per_rater)
        origin = get_origin(listener, options.url)
        context = StudyContext(scheduler, materials, origin, is_preview=options.preview)
        announce(_format_links(context))
        run_server(build_app(context), listener)


def build_app(context: StudyContext) -> Starlette:
    """Return the ASGI application."""
    committer = GroupCommitter(context.study)
    routes = [
        Route(path, committer.wrap_handler(handler), methods=[method])
        for method, path, handler in _ROUTES
    ]
    app = create_app(routes, "aspectual.studies", _render_error)
    app.add_exception_handler(sqlite3.DatabaseError, _handle_database_error)
    app.state.context = context
    return app


def check_transport_security(host: str, url: str | None) -> None:
    """Raise `InputError` if links and answers would cross a network unencrypted."""
    if url and parse_origin(url).startswith("https:"):
        return
    host_names = [host or "every address"]
    if url:
        host_names.append(urlsplit(url).hostname or url)
    for host_name in host_names:
        if not is_loopback(host_name):
            raise InputError(
                f"{host_name} is reachable from other machines, and links and answers would be"
                ' unencrypted; put a TLS proxy in front and name it with `url="https://..."`, or,'
                " on a network that you trust, pass `allow_cleartext=True`"
            )


def _render_error(request: Request, status_code: int, message: str) -> Response:
    return get_context(request).render_page(
        "error",
        status_code=status_code,
        message=message,
        is_from_prolific=enrollment.is_from_prolific(request),
    )


async def _handle_database_error(request: Request, error: Exception) -> Response:
    """Log the cause, and return a page from which the rater can resubmit the same form."""
    context = get_context(request)
    logging.getLogger(__name__).error(
        "Cannot write to %s (%s). Close any program that has it open, and check the disk.",
        context.study.directory,
        error,
    )
    return context.render_page("busy", status_code=503, form=get_form(request))


def _format_links(context: StudyContext) -> str:
    if context.is_preview:
        return (
            f"Preview, which stores nothing:\n  {context.invitation_link}\n"
            "Stop with Ctrl-C. Start it again to see edits to the instructions."
        )
    return (
        f"Invitation link, for raters:\n  {context.invitation_link}\n"
        f"On Prolific:\n  study URL: {context.prolific_link}\n"
        f"  completion code: {context.materials.completion_code}\n"
        f"  screen-out code: {context.materials.screen_out_code or 'none'}\n"
        f"  the paper's screening, to set there: {PAPER_SCREENING}\n"
        f"Researcher's page, for you alone:\n  {context.researcher_link}\n"
        "Stop with Ctrl-C. The links stay the same next time."
    )
