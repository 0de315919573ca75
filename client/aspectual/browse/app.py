"""The concordance's ASGI application."""

import threading
from collections.abc import Callable

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from aspectual.browse import downloads, pages
from aspectual.browse.access import AccessControl, accepts_html
from aspectual.browse.context import RequestContext, Session, render_template
from aspectual.web.app import create_app, read_form

type _Handler = Callable[[RequestContext], Response]

_ROUTES = (
    ("GET", "/", pages.show_concordance),
    ("GET", "/count", pages.show_count),
    ("GET", "/facets/{index:int}", pages.show_facet),
    ("GET", "/rows/{row}", pages.show_row),
    ("POST", "/rows/{row}", pages.correct_row),
    ("POST", "/undo", pages.undo_correction),
    ("POST", "/redo", pages.redo_correction),
    ("GET", "/check", pages.show_check),
    ("POST", "/check", pages.submit_check),
    ("GET", "/judgments-{field}.csv", downloads.download_judgments),
)
# These open a database of their own.
_UNLOCKED_ROUTES = (
    ("GET", "/candidates-{format}.zip", downloads.download_candidates),
    ("POST", "/study", downloads.create_study),
)


def create_browse_app(session: Session, access: AccessControl) -> Starlette:
    """Return the application that serves `session` to the browsers that `access` admits."""
    database_lock = threading.Lock()

    def add_lock(handler: _Handler) -> _Handler:
        def handle_locked(context: RequestContext) -> Response:
            with database_lock:
                session.concordance.database.refresh_corrections()  # other raters share the store
                return handler(context)

        return handle_locked

    def create_route(method: str, path: str, handler: _Handler) -> Route:
        async def handle_request(request: Request) -> Response:
            if redirect := access.authorize(request):
                return redirect
            context = RequestContext(session, request, await read_form(request))
            return await run_in_threadpool(handler, context)

        return Route(path, handle_request, methods=[method])

    routes = [create_route(method, path, add_lock(handler)) for method, path, handler in _ROUTES]
    routes += [create_route(*route) for route in _UNLOCKED_ROUTES]
    return create_app(routes, "aspectual.browse", _render_error)


def _render_error(request: Request, status_code: int, message: str) -> Response:
    """Return a page for a navigation, and plain text for the page's script."""
    if not accepts_html(request):
        return PlainTextResponse(message, status_code)
    heading = "That did not work"
    return render_template("message", status_code, files=[], heading=heading, message=message)
