"""Bytes to text. A byte that is no character becomes a lone surrogate, for callers to report."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import islice

# The 8-bit encodings of English text, with a weight for each one's confidence. On one or two
# accented letters they score almost alike, and cp1252 is by far the commonest.
_LEGACY_ENCODING_WEIGHTS = {"cp1252": 1.15, "cp1250": 1.0, "iso8859-2": 1.0}
_UNDEFINED_IN_CP1252 = b"\x81\x8d\x8f\x90\x9d"
_ESCAPED_BYTES = re.compile("[\udc80-\udcff]+")
_VALID_NON_ASCII = re.compile("[^\0-\x7f\udc80-\udcff]")
_MAX_EXCERPT_COUNT = 200
_EXCERPT_MARGIN = 40
_WIDE_SAMPLE_BYTES = 4_096


def decode_text(data: bytes) -> str:
    """Decode UTF-8. Invalid bytes are decoded in the 8-bit encoding that chardet finds for them.

    Valid UTF-8 sequences always stay UTF-8, so a file may mix it with another encoding.
    """
    try:
        return data.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        text = data.decode(errors="surrogateescape")
    encoding = _detect_legacy_encoding(text)
    return _ESCAPED_BYTES.sub(
        lambda match: match[0].encode(errors="surrogateescape").decode(encoding, "surrogateescape"),
        text,
    )


def decode_file(data: bytes) -> str:
    """Decode the content of a whole file, which may also be UTF-16 or have a byte-order mark."""
    return decode_text(b"".join(transcode_to_utf8([data], detect_wide_encoding(data))))


def detect_wide_encoding(head: bytes) -> str | None:
    """Return the name of the UTF-16 or UTF-32 encoding of a file's first bytes, or None."""
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" not in head[:_WIDE_SAMPLE_BYTES]:
        return None
    import chardet

    encoding = chardet.detect(head[:_WIDE_SAMPLE_BYTES], compat_names=False)["encoding"]
    return encoding if encoding and _is_wide(encoding) else None


def transcode_to_utf8(chunks: Iterable[bytes], encoding: str | None) -> Iterator[bytes]:
    """Yield at least one chunk for `decode_text`, without a byte-order mark.

    With no `encoding` the bytes are unchanged. Raises `UnicodeError` for data that cannot be
    represented even with lone surrogates, such as half of a UTF-16 code unit.
    """
    if encoding:
        errors = "surrogatepass" if _is_wide(encoding) else "surrogateescape"
        texts = codecs.iterdecode(chunks, encoding, errors)
        chunks = (text.encode(errors="surrogatepass") for text in texts)
    chunks = iter(chunks)
    yield next(chunks, b"").removeprefix(codecs.BOM_UTF8)
    yield from chunks


def _is_wide(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))


def _detect_legacy_encoding(text: str) -> str:
    """Return the encoding of the escaped bytes in `text`, judged with the words around them."""
    import chardet

    excerpts = (
        text[max(0, match.start() - _EXCERPT_MARGIN) : match.end() + _EXCERPT_MARGIN]
        for match in islice(_ESCAPED_BYTES.finditer(text), _MAX_EXCERPT_COUNT)
    )
    sample = _VALID_NON_ASCII.sub("", "\n".join(excerpts)).encode(errors="surrogateescape")
    results = chardet.detect_all(
        sample.translate(None, _UNDEFINED_IN_CP1252),
        ignore_threshold=True,
        include_encodings=_LEGACY_ENCODING_WEIGHTS,
        compat_names=False,
    )
    confidences = {result["encoding"]: result["confidence"] for result in results}
    weights = _LEGACY_ENCODING_WEIGHTS
    return max(weights, key=lambda name: weights[name] * confidences.get(name, 0))
