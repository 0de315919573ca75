import pytest
from hypothesis import given
from hypothesis import strategies as st

from aspectual.io.decoding import decode_file, decode_text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("She began the café’s “crêpe” for £5.", "cp1252"),
        ("He was naïve.", "cp1252"),
        ("They finished the crêpe à la mode.", "latin-1"),
        ("Antonín Dvořák began the symphony.", "iso8859-2"),
        ("Lech Wałęsa started the strike in Łódź.", "iso8859-2"),
        ("Leoš Janáček finished the “opera”.", "cp1250"),
        *(
            ("Zoë began 😀.", encoding)
            for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")
        ),
    ],
)
def test_decode_file_detects_encoding(text, encoding):
    assert decode_file(text.encode(encoding)) == text


@given(st.text())
def test_legacy_line_does_not_change_utf8_text(text):
    legacy_line = "\nShe said that she had begun the café’s “long” book for €5."
    assert decode_text(text.encode() + legacy_line.encode("cp1252")) == text + legacy_line
