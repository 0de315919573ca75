"""The bearer token, which comes from a file or the environment and never from a command line."""

import os
from pathlib import Path

from aspectual.errors import InputError


def read_token(file: Path | None) -> str | None:
    """Return the token in `file`, or else in ASPECTUAL_TOKEN, or None if neither is given."""
    text = file.read_text("utf-8-sig", "replace") if file else os.environ.get("ASPECTUAL_TOKEN")
    if not file and not text:
        return None
    token = (text or "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise InputError(f"{file or 'ASPECTUAL_TOKEN'} must hold a token: one line of ASCII")
    return token
