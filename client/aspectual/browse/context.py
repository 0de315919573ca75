"""What every handler needs: the session, the request, and the templates."""

import os
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from aspectual.browse.concordance import Concordance
from aspectual.browse.views import SORT_KEYS, View
from aspectual.formatting import format_count
from aspectual.reporting.html import load_templates
from aspectual.schema.candidate import Use
from aspectual.schema.labels import ObjectClass

_TEMPLATES = load_templates("aspectual.browse")
_TEMPLATES.globals.update(
    uses=list(Use), classes=list(ObjectClass), sorts=list(SORT_KEYS), format_count=format_count
)


@dataclass(frozen=True)
class Session:
    """One run of `browse`."""

    concordance: Concordance
    corrections: Path | None
    """The option of that name."""
    file_versions: dict[str, tuple[int, int] | None]
    """The result of `get_file_version` for each file, from before it was loaded."""

    def format_command(self, command: str, view: View) -> str:
        """Return the shell command that runs `command` on the same files and `view`."""
        arguments = [*self.file_versions, *view.list_arguments()]
        if self.corrections:
            arguments += ["--corrections", os.fspath(self.corrections)]
        return shlex.join(["aspectual", command, *arguments])


@dataclass
class RequestContext:
    """One request, with the fields of its form."""

    session: Session
    request: Request
    form: dict[str, str]

    @property
    def concordance(self) -> Concordance:
        """The session's concordance."""
        return self.session.concordance

    @cached_property
    def view(self) -> View:
        """The view that the URL names."""
        return View.parse(self.request.url.query)

    def render(self, template: str, **values: object) -> Response:
        """Return the HTML of `template`."""
        files = list(self.session.file_versions)
        return render_template(template, files=files, rater=self.concordance.rater, **values)


def render_template(template: str, status_code: int = 200, /, **values: object) -> Response:
    """Return the HTML of `template`, which gets nothing of the session."""
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render(values), status_code)


def get_file_version(path: str) -> tuple[int, int] | None:
    """Return the size and modification time of a regular file, or None for any other path."""
    if not os.path.isfile(path):
        return None
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns
