"""The templates and the typography shared by the study's pages and the exported template."""

import re
from functools import lru_cache
from operator import call

from aspectual.formatting import format_count
from aspectual.reporting.html import load_templates
from aspectual.schema.minimal_pair import MinimalPair
from aspectual.studies import questions

_EMPHASIS_UNDERSCORE = re.compile(r"(?<!\w)_(?=[^\s_])|(?<=[^\s_])_(?!\w)")
_TYPED_DASH = re.compile(r"---?")

TEMPLATES = load_templates("aspectual.studies")
TEMPLATES.globals.update(
    questions=questions,
    format_count=format_count,
    # Rendering is most of a request's time, and most of a page is the same for every item.
    call_cached=lru_cache(maxsize=32)(call),
)


def typeset_text(text: str) -> str:
    """Convert plain-text conventions: `_couldn't_` loses its underscores, and `--` is a dash."""
    return _TYPED_DASH.sub("—", _EMPHASIS_UNDERSCORE.sub("", text))


def typeset_pair(pair: MinimalPair) -> MinimalPair:
    """Apply `typeset_text` to a pair as one text, since emphasis may span its parts."""
    joined = "\0".join(part.replace("\0", "") for part in pair)
    return MinimalPair(*typeset_text(joined).split("\0"))
