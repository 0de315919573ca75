import csv
import stat
import sys

import pytest

from aspectual.errors import OutputError
from aspectual.io.output import check_outputs, encode_csv, write_atomically, write_csv


def test_csv_escapes_formulas_but_not_numbers():
    text = encode_csv([["=1+1", " @a", "-1+1", "-1", "+2.5", "-1e3", -1]], bom=False).decode()
    assert next(csv.reader([text])) == ["'=1+1", "' @a", "'-1+1", "-1", "+2.5", "-1e3", "-1"]


def test_failed_write_keeps_old_file(tmp_path):
    def iter_rows():
        yield ["new"]
        raise OSError(28, "No space left on device")

    write_csv(path := tmp_path / "a.csv", [["old"]])
    with pytest.raises(OutputError, match="No space left"):
        write_csv(path, iter_rows())
    assert path.read_bytes() == b'\xef\xbb\xbf"old"\r\n'
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX permissions")
def test_atomic_write_keeps_link_and_permissions(tmp_path):
    (target := tmp_path / "target").touch(mode=0o600)
    (link := tmp_path / "link").symlink_to(target)
    write_atomically(link, "é")
    assert link.is_symlink()
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == ("é".encode(), 0o600)


@pytest.mark.parametrize(
    ("names", "force", "message"),
    [
        (["new", "./new"], True, "same path"),
        (["link"], True, "is the input"),
        (["old"], False, "exists"),
        (["absent/new"], True, "no directory"),
    ],
)
def test_check_outputs_rejects_unsafe_paths(tmp_path, names, force, message):
    (tmp_path / "old").touch()
    (input_path := tmp_path / "input").touch()
    (tmp_path / "link").hardlink_to(input_path)
    with pytest.raises(OutputError, match=message):
        check_outputs([tmp_path / name for name in names], [input_path], force=force)
