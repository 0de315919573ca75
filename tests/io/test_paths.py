import pytest

from aspectual.errors import InputError
from aspectual.io.paths import check_distinct_files, redact_url


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("https://example.org/a.txt?X-Amz-Signature=s&b=c@d", "https://example.org/a.txt"),
        ("https://TOKEN@example.org/a@1.txt", "https://example.org/a@1.txt"),
        ("https://ada:p@s#s@example.org:8/a", "https://example.org:8/a"),
        ("https://example.org/a.zip?sig=s!/b/c.txt", "https://example.org/a.zip!/b/c.txt"),
        ("zip://b.txt::https://t@example.org/a.zip?s=1", "zip://b.txt::https://example.org/a.zip"),
        ("https://example.org/get?id=s#2", "https://example.org/get#2"),
        ("notes/ada@home/why?.txt", "notes/ada@home/why?.txt"),
    ],
)
def test_redact_url_removes_user_info_and_query(location, expected):
    assert redact_url(location) == redact_url(expected) == expected


@pytest.mark.parametrize("link_method", ["symlink_to", "hardlink_to"])
def test_check_distinct_files_rejects_link(tmp_path, link_method):
    first, second, link = (tmp_path / name for name in ("first", "second", "link"))
    first.touch()
    second.touch()
    getattr(link, link_method)(first)
    check_distinct_files([first, second])
    with pytest.raises(InputError, match=r"first and .*link are the same file"):
        check_distinct_files([first, second, link])
