"""Who may open the concordance: a browser that has exchanged a run's token for a cookie.

The cookie outlasts the run, so that URLs hold no secret and bookmarks stay valid.
"""

import os
import secrets
from contextlib import suppress
from urllib.parse import urlencode

from platformdirs import user_state_path
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from aspectual.web.app import matches_secret, redirect_to

_SECRET_BYTES = 16
_COOKIE_SECONDS = 365 * 24 * 60 * 60
_LOGIN_MESSAGE = (
    "This browser is not signed in. Open the link that `aspectual browse` printed, and then this"
    " address again."
)


class AccessControl:
    """The secrets of one run on `port`."""

    def __init__(self, port: int) -> None:
        self.token = secrets.token_hex(_SECRET_BYTES)
        """The value of the query parameter `token` that signs a browser in."""
        # A host's ports share their cookies, and two forwarded ports may be different machines'.
        self._cookie_name = f"aspectual-browse-{port}"
        self._cookie_value = _load_cookie_value()

    def authorize(self, request: Request) -> Response | None:
        """Return None if `request` may proceed, or a redirect that trades its token for a cookie.

        Raises `HTTPException` if it has neither secret, or was posted from another origin.
        """
        query = request.query_params
        cookie = request.cookies.get(self._cookie_name, "")
        has_token = matches_secret(query.get("token", ""), self.token)
        if not (has_token or matches_secret(cookie, self._cookie_value)):
            raise HTTPException(403, _LOGIN_MESSAGE)
        # `SameSite` does not distinguish the ports of a host.
        fetch_site = request.headers.get("sec-fetch-site", "same-origin")
        if request.method == "POST" and fetch_site != "same-origin":
            raise HTTPException(403, "Another site cannot change the corrections.")
        if "token" not in query or not accepts_html(request):  # a script may keep no cookies
            return None
        fields = [(name, value) for name, value in query.multi_items() if name != "token"]
        response = redirect_to(f"/?{urlencode(fields, safe='=!,*')}".removesuffix("?"))
        response.set_cookie(self._cookie_name, self._cookie_value, _COOKIE_SECONDS, httponly=True)
        return response


def accepts_html(request: Request) -> bool:
    """Return whether `request` is a browser's navigation, and not a script's."""
    return "text/html" in request.headers.get("accept", "")


def _load_cookie_value() -> str:
    """Return the user's stored secret. If none can be stored, return one for this run alone."""
    path, new_value = user_state_path("aspectual") / "cookie", secrets.token_hex(_SECRET_BYTES)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+", encoding="utf-8") as file:
            if stored_value := file.read():
                return stored_value
            file.write(new_value)
    return new_value
