"""`serve_concordance`, the function behind `aspectual browse`."""

import getpass
import html
import os
import socket
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any
from zlib import crc32

import click
from msgspec import Meta

from aspectual.browse.concordance import Concordance
from aspectual.browse.views import SortName, View
from aspectual.candidates.database import CandidateDatabase
from aspectual.candidates.filters import parse_conditions
from aspectual.candidates.loading import Contents
from aspectual.errors import InputError, InvalidParameterError, MissingExtraError
from aspectual.io.paths import StrPath
from aspectual.options import Options, convert_parameter

_HOST = "127.0.0.1"
_DEFAULT_PORTS = range(20_000, 30_000)  # below the ephemeral ports, and above the well-known ones


class BrowseOptions(Options, frozen=True, kw_only=True):
    """The options of `serve_concordance`. See docs/corpus-study.md."""

    where: tuple[str, ...] = ()
    """The conditions of the first view."""
    sort: SortName = "file"
    """The order of the first view."""
    rater: str | None = None
    """Whose corrections these are. The default is the login name."""
    corrections: Path | None = None
    """The corrections database, which is created if needed. The default is beside each file."""
    port: Annotated[int, Meta(ge=0, le=65535)] | None = None
    """0 is any free port. The default is the same for each run with these files and this rater."""
    open_browser: bool = False
    """Whether to open the link in the default browser."""


def serve_concordance(
    files: StrPath | Iterable[StrPath],
    options: BrowseOptions | None = None,
    /,
    *,
    announce: Callable[[str], object] = print,
    **keywords: Any,
) -> None:
    """Serve a concordance of `files` on loopback until interrupted.

    `keywords` are fields of `BrowseOptions`, and override those of `options`. `announce` gets a
    message with the link. Raises `InputError` if a file or an option is invalid.
    """
    try:
        from aspectual.browse.access import AccessControl
        from aspectual.browse.app import create_browse_app
        from aspectual.browse.context import Session, get_file_version
        from aspectual.web.server import get_origin, run_server
    except ModuleNotFoundError as error:
        raise MissingExtraError("study", "The concordance") from error

    options = BrowseOptions.from_keywords(options, **keywords)
    paths: tuple[str, ...] = convert_parameter("files", files, tuple[str, ...])
    view = View(tuple(parse_conditions(options.where)), options.sort)
    rater = (options.rater or "").strip() or _get_login_name()
    file_versions = {path: get_file_version(path) for path in paths}
    with (
        _bind_port(options.port, paths, rater) as listener,
        CandidateDatabase(
            paths, options.corrections, contents=Contents.DETAILS, create_corrections=True
        ) as database,
    ):
        session = Session(Concordance(database, rater), options.corrections, file_versions)
        session.concordance.count_rows(view)  # to report an invalid filter here, not on the page
        access = AccessControl(listener.getsockname()[1])
        query = f"{view.format_query()}&token={access.token}".replace("?&", "?", 1)
        link = f"{get_origin(listener)}/{query}"
        stores = ", ".join(str(store.path) for store in database.stores if store.path)
        storage = f"saved at once, as {rater}'s, in {stores}" if stores else "turned off"
        announce(
            f"The concordance, for you alone:\n  {link}\n"
            f"Corrections are {storage}\nStop with Ctrl-C."
        )
        if options.open_browser:
            _open_browser(link, database.temp_directory / "open.html")
        with suppress(KeyboardInterrupt):
            run_server(create_browse_app(session, access), listener)


def _bind_port(port: int | None, paths: Sequence[str], rater: str) -> socket.socket:
    """Listen on `port`, or else on one that depends only on `paths` and `rater` if it is free."""
    from aspectual.web.server import open_listener

    if port is not None:
        return open_listener(_HOST, port)
    identity = repr((sorted(map(os.path.realpath, paths)), rater)).encode()
    try:
        return open_listener(_HOST, _DEFAULT_PORTS[crc32(identity) % len(_DEFAULT_PORTS)])
    except InvalidParameterError:
        return open_listener(_HOST, 0)


def _get_login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError, ImportError):  # as in a container; the type varies by platform
        raise InputError("this account has no login name; give one with `rater=`") from None


def _open_browser(link: str, private_path: Path) -> None:
    """Open `link` through a file, since other users can read a browser's command line."""
    private_path.write_text(f'<meta http-equiv="refresh" content="0; url={html.escape(link)}">')
    click.launch(str(private_path))
