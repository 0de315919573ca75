"""The Starlette application, security headers and error handler of both web interfaces."""

import hmac
from collections.abc import Callable, Iterable
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from aspectual.errors import AspectualError, InputError

type ErrorRenderer = Callable[[Request, int, str], Response]
"""Build the response for a request, an HTTP status code and an error message."""

MAX_FORM_BYTES = 32_768
_STATIC_PATH = "/static"
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self';"
        " img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Referrer-Policy": "no-referrer",  # URLs contain secrets
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_STATIC_HEADERS = _SECURITY_HEADERS | {"Cache-Control": "max-age=600"}
_NOT_FOUND_MESSAGE = "There is no such page. Check that you copied the whole link."


def create_app(routes: Iterable[BaseRoute], package: str, render_error: ErrorRenderer) -> Starlette:
    """Return an application that serves `routes`, and `package`'s static files at /static.

    Responses get the security headers, and request bodies are limited to `MAX_FORM_BYTES`.
    `render_error` builds the response to an `HTTPException` (with its status code), an
    `InputError` (400) and any other `AspectualError` (500).
    """

    async def handle_error(request: Request, error: Exception) -> Response:
        match error:
            case ClientDisconnect():
                return Response(status_code=400)
            case HTTPException(status_code=404, detail="Not Found"):
                status_code, message = 404, _NOT_FOUND_MESSAGE
            case HTTPException():
                status_code, message = error.status_code, error.detail
            case _:
                status_code, message = 400 if isinstance(error, InputError) else 500, str(error)
        return render_error(request, status_code, message)

    handled_errors = (HTTPException, AspectualError, ClientDisconnect)
    return Starlette(
        routes=[Mount(_STATIC_PATH, StaticFiles(packages=[(package, "static")])), *routes],
        middleware=[Middleware(_SecurityHeadersMiddleware)],
        exception_handlers=dict.fromkeys(handled_errors, handle_error),
        max_body_size=MAX_FORM_BYTES,
    )


async def read_form(request: Request) -> dict[str, str]:
    """Return the non-empty fields of the request's URL-encoded body."""
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


def redirect_to(path: str) -> Response:
    """Return a response that makes the browser GET `path`."""
    return RedirectResponse(path, 303)


def matches_secret(value: str, secret: str) -> bool:
    """Return whether `value` equals `secret`, comparing in constant time."""
    return hmac.compare_digest(value.encode(), secret.encode())


class _SecurityHeadersMiddleware:
    """Adds each security header that a response does not set itself."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_static = scope.get("path", "").startswith(f"{_STATIC_PATH}/")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in (_STATIC_HEADERS if is_static else _SECURITY_HEADERS).items():
                    headers.setdefault(name, value)
            await send(message)

        await self._app(scope, receive, send_with_headers)
