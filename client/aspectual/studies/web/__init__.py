"""Serving a study to raters. The submodules require the `study` extra."""

from collections.abc import Callable
from typing import Any

from aspectual.errors import MissingExtraError
from aspectual.io.paths import StrPath
from aspectual.studies.options import ServeOptions


def serve(
    folder: StrPath,
    options: ServeOptions | None = None,
    *,
    announce: Callable[[str], object] = print,
    **keywords: Any,
) -> None:
    """Serve a study until interrupted.

    Args:
        folder: The study's directory.
        options: The options. `keywords` override its fields.
        announce: Receives the text with the study's links, once the port is bound.

    Raises:
        InputError: The study or its materials are invalid, the port cannot be bound, or other
            machines would be served without TLS.
        MissingExtraError: The `study` extra is not installed.
    """
    options = ServeOptions.from_keywords(options, **keywords)
    try:
        from aspectual.studies.web.app import run_study
    except ModuleNotFoundError as error:
        raise MissingExtraError("study", "Serving a study") from error
    run_study(folder, options, announce)
