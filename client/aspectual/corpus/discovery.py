"""Expanding the paths that a user names into the files of a corpus."""

import glob
import io
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from stat import S_ISREG
from typing import IO, Any, NamedTuple

from aspectual.errors import InputError, MissingExtraError
from aspectual.io.paths import StrPath, get_file_identity, is_hidden, redact_url

STDIN = "-"

_MANIFEST_SUFFIX = ".manifest.json"
_MODIFICATION_KEYS = ("ETag", "etag", "mtime", "LastModified", "updated")


class InputFile(NamedTuple):
    """A file to read, with the attributes that reveal a change to it."""

    path: str
    """It may contain credentials. Store and show `name` instead."""
    size: int | None
    """None for a pipe, which can be read only once."""
    modified: str

    @property
    def name(self) -> str:
        """The path without a URL's user info and query, as text that any output can hold."""
        return redact_url(self.path).encode(errors="backslashreplace").decode()

    @property
    def is_local(self) -> bool:
        """Whether this is a regular file that another process can open."""
        return self.size is not None and "://" not in self.path

    def open(self) -> AbstractContextManager[IO[bytes]]:
        """Open the stored bytes."""
        if self.path == STDIN:
            return nullcontext(sys.stdin.buffer)
        if _is_http_file(self.path):
            from aspectual.corpus.downloads import Download

            return io.BufferedReader(Download(self.path))
        if "://" in self.path:
            import fsspec

            return fsspec.open(self.path, "rb", expand=False)  # type: ignore[no-any-return]
        return open(self.path, "rb")

    def has_changed(self) -> bool:
        """Return whether a local file's size or modification time changed since it was found."""
        return self.is_local and _stat_file(self.path) != self


def find_files(
    paths: Iterable[StrPath], *, is_output: Callable[[str], bool] = lambda _: False
) -> list[InputFile]:
    """Expand directories and globs, in the order of `paths` and then by path.

    A file that is named twice or through a link is returned once. A directory's hidden entries,
    the outputs of earlier runs and the paths that satisfy `is_output` are excluded.

    Raises:
        InputError: A path matches no file, cannot be listed, or satisfies `is_output`.
    """
    files: dict[Hashable, InputFile] = {}
    for path in (os.fspath(path) for path in paths):
        if is_output(path):
            raise InputError(
                f"{path} is both an input and this run's output; choose another output"
            )
        is_url = "://" in path
        matches = _list_remote_files(path) if is_url else _iter_local_files(path)
        included = sorted(file for file in matches if not is_output(file.path))
        if not included:
            problem = "has no files" if os.path.isdir(path) else "does not exist"
            raise InputError(f"{redact_url(path)} {problem}; check the path")
        for file in included:
            files.setdefault(file.path if is_url else get_file_identity(file.path), file)
    return list(_disambiguate_urls(files.values()))


def _disambiguate_urls(files: Iterable[InputFile]) -> Iterator[InputFile]:
    """Append "#2", "#3"... to URLs that differ only in what `InputFile.name` omits."""
    name_counts = Counter[str]()
    for file in files:
        if _is_http_file(file.path):
            name_counts[file.name] += 1
            if (count := name_counts[file.name]) > 1:
                file = file._replace(path=f"{file.path}#{count}")
        yield file


def _iter_local_files(path: str) -> Iterator[InputFile]:
    if path == STDIN:
        yield InputFile(path, None, "")
        return
    for match in [path] if os.path.exists(path) else glob.iglob(path, recursive=True):
        yield from _walk_directory(match, set()) if os.path.isdir(match) else [_stat_file(match)]


def _walk_directory(directory: str, visited: set[str]) -> Iterator[InputFile]:
    """Yield the files under `directory`. Links are followed, to each directory once."""
    if (real_path := os.path.realpath(directory)) in visited:
        return
    visited.add(real_path)
    try:
        names = sorted(name for name in os.listdir(directory) if not name.startswith("."))
    except OSError:
        yield InputFile(directory, 0, "")  # Reading it reports the cause.
        return
    outputs = _find_earlier_outputs(directory, names)
    for path in (os.path.join(directory, name) for name in names if name not in outputs):
        file = _stat_file(path)
        if file.size is not None:  # Reading a pipe that nobody named would hang.
            yield file
        elif os.path.isdir(path):
            yield from _walk_directory(path, visited)


def _find_earlier_outputs(directory: str, names: list[str]) -> set[str]:
    """Return the `names` that belong to a finished or an unfinished run."""
    outputs = set()
    for name in names:
        if not name.endswith((_MANIFEST_SUFFIX, ".partial")):
            continue
        path = os.path.join(directory, name)
        if name.endswith(_MANIFEST_SUFFIX) and os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, "rb") as manifest:
                if b'"aspectual":' in manifest.read(200):
                    output = name.removesuffix(_MANIFEST_SUFFIX)
                    outputs |= {output, name, f"{output}.skipped.jsonl"}
        elif os.path.isfile(os.path.join(path, "progress.json")):
            outputs.add(name)
    return outputs


def _stat_file(path: str) -> InputFile:
    try:
        status = os.stat(path)
    except OSError:
        return InputFile(path, 0, "")  # Reading it reports the cause.
    size = status.st_size if S_ISREG(status.st_mode) else None
    return InputFile(path, size, str(status.st_mtime_ns))


def _is_http_file(url: str) -> bool:
    """Distinguish one file on a web server from an index page or a glob, which fsspec lists."""
    path = url.partition("?")[0]
    is_index = path.endswith("/") and "?" not in url
    return url.startswith(("http://", "https://")) and not is_index and "*" not in path


def _list_remote_files(url: str) -> list[InputFile]:
    if _is_http_file(url):
        from aspectual.corpus.downloads import Download

        with Download(url) as download:
            return [InputFile(url, download.size or 0, download.version or "")]
    import fsspec

    try:
        store, path = fsspec.url_to_fs(url)
        entries = _list_store(store, path, is_http=url.startswith("http"))
    except Exception as error:  # Each store has its own exceptions, and may need a package.
        if isinstance(error, ImportError) and re.search("https?://", url):
            raise MissingExtraError("formats", "listing a web server's files") from error
        raise InputError(f"cannot list {redact_url(url)}: {redact_url(str(error))}") from None
    _, chain_separator, outer_url = url.partition("::")
    return [
        InputFile(
            store.unstrip_protocol(name) + chain_separator + outer_url,
            info.get("size") or 0,
            next((str(info[key]) for key in _MODIFICATION_KEYS if key in info), ""),
        )
        for name, info in entries.items()
        if info["type"] == "file"
    ]


def _list_store(store: Any, path: str, *, is_http: bool) -> dict[str, Any]:
    """Return fsspec's details for each entry that `path` matches, except hidden ones."""
    if not is_http and store.isfile(path):
        return {path: store.info(path)}
    is_glob = glob.has_magic(path)
    root = re.split(r"[*?\[]", path)[0].rpartition("/")[0] if is_glob else path
    return {
        name: info
        for name, info in (store.glob if is_glob else store.find)(path, detail=True).items()
        # An index page links to itself in each sort order, as in "?C=N;O=D".
        if not is_hidden(name.removeprefix(root)) and not (is_http and "/?" in name)
    }
