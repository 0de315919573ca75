"""What every handler needs: the study, its links, the session cookie, and page rendering."""

import hashlib
import re
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from aspectual.studies.assignment import AssignmentScheduler
from aspectual.studies.database import Study
from aspectual.studies.materials import Materials
from aspectual.studies.participants import Platform, Rater, find_by_key
from aspectual.studies.rendering import TEMPLATES
from aspectual.web.app import matches_secret

_COOKIE_MAX_AGE_SECONDS = 180 * 24 * 3600
_KEY_PATTERN = re.compile("[0-9a-f]{32}")


@dataclass(frozen=True)
class StudyContext:
    """A study that is being served."""

    scheduler: AssignmentScheduler
    materials: Materials
    origin: str
    """The scheme, host and port that raters see."""
    is_preview: bool = False

    @property
    def study(self) -> Study:
        """The open study."""
        return self.scheduler.study

    @property
    def invitation_link(self) -> str:
        """The link that enrolls any number of raters."""
        return f"{self.origin}/join/{self.study.invitation_secret}"

    @property
    def prolific_link(self) -> str:
        """The invitation link, with the placeholders that Prolific fills in."""
        names = ("PROLIFIC_PID", "STUDY_ID", "SESSION_ID")
        return self.invitation_link + "?" + "&".join(f"{name}={{{{%{name}%}}}}" for name in names)

    @property
    def researcher_link(self) -> str:
        """The link to the progress, the raters' ids and their private links."""
        return f"{self.origin}/researcher/{self.study.researcher_secret}"

    def get_private_link(self, rater: Rater) -> str:
        """Return the link that lets `rater` continue in any browser."""
        return f"{self.origin}/return/{rater.key}"

    def get_session_key(self, request: Request) -> str | None:
        """Return the key in the session cookie. It becomes a rater's key when they consent."""
        key = request.cookies.get(self._cookie_name, "")
        return key if _KEY_PATTERN.fullmatch(key) else None

    def find_session_rater(self, request: Request) -> Rater | None:
        """Return the rater whose key is in the session cookie."""
        key = self.get_session_key(request)
        return find_by_key(self.study, key) if key else None

    def set_session_key(self, response: Response, key: str) -> Response:
        """Add the session cookie to `response`, and return it."""
        response.set_cookie(
            self._cookie_name,
            key,
            max_age=_COOKIE_MAX_AGE_SECONDS,
            httponly=True,
            secure=self.origin.startswith("https:"),
        )
        return response

    def render_page(
        self, template: str, rater: Rater | None = None, status_code: int = 200, **values: object
    ) -> Response:
        """Render a template. With `rater`, the page shows their pseudonym and private link."""
        defaults = {
            "context": self,
            "task": self.study.design.task,
            "rater": rater,
            "token": rater and compute_csrf_token(rater),
            "is_from_prolific": rater and rater.platform == Platform.PROLIFIC,
            "notice": "",
        }
        page = TEMPLATES.get_template(f"{template}.html").render(defaults | values)
        return HTMLResponse(page, status_code)

    @property
    def _cookie_name(self) -> str:
        """A name that is unique to the study, since all ports of a host share their cookies."""
        return f"study-{hashlib.sha256(self.study.invitation_secret.encode()).hexdigest()[:8]}"


def get_context(request: Request) -> StudyContext:
    """Return the context of the application that received `request`."""
    context: StudyContext = request.app.state.context
    return context


def get_form(request: Request) -> dict[str, str]:
    """Return the fields that were posted."""
    form: dict[str, str] = request.state.form
    return form


def compute_csrf_token(rater: Rater) -> str:
    """Return the token that proves that a form came from one of the rater's pages."""
    return hashlib.blake2s(b"form", key=rater.key.encode()).hexdigest()


def check_csrf_token(request: Request, rater: Rater) -> None:
    """Raise a 403 error unless the form has the rater's token."""
    if not matches_secret(get_form(request).get("token", ""), compute_csrf_token(rater)):
        raise HTTPException(403, "This form did not come from your page. Go back and reload it.")


def check_path_secret(request: Request, secret: str) -> None:
    """Raise a 404 error unless the URL's path has `secret`."""
    if not matches_secret(request.path_params["secret"], secret):
        raise HTTPException(404)
