"""From tokens back to running text, which is what the parser was trained on."""

import re
from collections.abc import Iterable

_ESCAPES = {
    "-LRB-": "(",
    "-RRB-": ")",
    "-LSB-": "[",
    "-RSB-": "]",
    "-LCB-": "{",
    "-RCB-": "}",
    "``": "“",
    "''": "”",
    "\\/": "/",
}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))
_SPACE_AT_PUNCTUATION = re.compile(
    r" (?:(?=(?:[.,;:!?%)\]}”’…]+|[nN]['’][tT]|['’](?i:s|m|d|t|ll|re|ve))(?: |$))"
    r"|(?<=[^ ]s )(?='(?: |$))"  # the boys ' room
    r"|(?<=[(\[{“‘] )|(?<=[$£€] )(?=\d))"
)
# Some tokenizers split at every punctuation mark. These splits are unambiguous.
_SPACE_INSIDE_TOKEN = re.compile(
    r" (?:(?=[nN]['’][tT]\b)"  # was n't
    r"|(?<=\d, )(?=0\d\d\b)|(?<=\d: )(?=[0-5]\d\b)"  # 50, 000 and 10: 30
    r"|(?<= [a-z]\. )(?=[a-z]\.))"  # u. s.
)
_QUOTATION = re.compile(r'(?<![^ (])" ([^"]*?) "(?!\w)')


def detokenize(tokens: Iterable[str]) -> str:
    """Join tokens as they would be written: `did n't go .` becomes `didn't go.`."""
    text = _ESCAPE.sub(lambda match: _ESCAPES[match[0]], " ".join(tokens))
    text = _SPACE_INSIDE_TOKEN.sub("", _SPACE_AT_PUNCTUATION.sub("", text))
    return _QUOTATION.sub(r'"\1"', text) if '"' in text else text
