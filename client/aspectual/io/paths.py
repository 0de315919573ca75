"""File identity, and URLs without their secrets."""

import os
import re
from collections.abc import Hashable, Iterable, Sequence

from aspectual.errors import InputError

type StrPath = str | os.PathLike[str]

# A password may contain an unescaped "@", so user info extends to the authority's last one.
_USER_INFO = re.compile(r"(?<=://)[^/?]*@")
# A query ends at the next URL of an fsspec chain, an archive member's name or a numeric fragment.
_QUERY = re.compile(r"\?.*?(?=::\w+://|(?:#\d{1,6})?(?:!/|\Z))", re.DOTALL)


def redact_url(location: str) -> str:
    """Return `location` without the user info and the query of any URL in it.

    Both can hold credentials, so only the result may be stored or shown. A local path is
    returned unchanged.
    """
    scheme, separator, rest = location.partition("://")
    if not separator:
        return location
    return scheme + _QUERY.sub("", _USER_INFO.sub("", separator + rest))


def is_hidden(path: str) -> bool:
    """Return whether a POSIX path is in or is a dot file, or macOS's resource forks."""
    names = (name for name in path.split("/") if name not in (".", ".."))
    return any(name.startswith(".") or name == "__MACOSX" for name in names)


def get_file_identity(path: StrPath) -> Hashable:
    """Return a key that is equal for all paths of one file, symbolic and hard links included."""
    try:
        status = os.stat(path)
    except OSError:
        return os.path.realpath(path)
    # Some network file systems report inode 0 for every file.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def is_same_file(first: StrPath, second: StrPath) -> bool:
    """Return whether two paths lead to one file. Neither needs to exist."""
    return get_file_identity(first) == get_file_identity(second)


def find_duplicate_file[P: StrPath](paths: Iterable[P]) -> tuple[P, P] | None:
    """Return the first two of `paths` that lead to one file, or None."""
    seen: dict[Hashable, P] = {}
    for path in paths:
        identity = get_file_identity(path)
        if identity in seen:
            return seen[identity], path
        seen[identity] = path
    return None


def check_distinct_files(paths: Sequence[StrPath]) -> None:
    """Raise `InputError` if two of `paths` lead to one file, whose rows would count twice."""
    if duplicate := find_duplicate_file(paths):
        first, second = duplicate
        raise InputError(f"{first} and {second} are the same file; name it once")
