"""zip and tar archives, which are read as directories."""

import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self
from zipfile import ZipFile, ZipInfo

from aspectual.io.paths import is_hidden
from aspectual.io.streams import ParseError, Stream, report_corruption

_ENCRYPTED_FLAG = 1


def format_member_name(archive_name: str, member_name: str) -> str:
    """Return the path of a file in an archive, such as `brown.zip!/brown/ca01`."""
    printable_name = member_name.removeprefix("./").encode(errors="backslashreplace").decode()
    return f"{archive_name}!/{printable_name}"


def list_zip_members(archive: ZipFile) -> list[ZipInfo]:
    """Return the visible files in order of path. Of several with one name, each distinct one."""
    members = {
        (member.filename, member.CRC): member
        for member in archive.infolist()
        if not member.is_dir() and not is_hidden(member.filename)
    }
    return sorted(members.values(), key=lambda member: member.filename)


@contextmanager
def open_zip_member(
    archive: ZipFile, member: ZipInfo | str, name: str, encoding: str | None = None
) -> Iterator[Stream]:
    """Open a file in a zip archive as a stream called `name`, or raise `ParseError`."""
    with report_corruption("archive"):
        member = archive.getinfo(member) if isinstance(member, str) else member
        if member.flag_bits & _ENCRYPTED_FLAG:
            raise ParseError("this file has a password; unpack the archive first")
        try:
            file = archive.open(member)
        except NotImplementedError:
            raise ParseError("its compression is not supported; unpack the archive first") from None
    with file:
        yield Stream(file, name, encoding, is_member=True)


def iter_tar_members(stream: Stream) -> Iterator[Stream]:
    """Yield the visible files in the archive's order. Each must be read before the next.

    Reading continues past a damaged header, and into a concatenated archive.

    Raises:
        ParseError: After the last readable file, if a header is damaged or the end is missing.
    """
    with (
        report_corruption("archive"),
        _TarReader.open(fileobj=stream.open_file(), mode="r|", ignore_zeros=True) as archive,
    ):
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # It would keep them all.
            if member.isfile() and not is_hidden(member.name):
                name = format_member_name(stream.name, member.name)
                if file := archive.extractfile(member):
                    yield Stream(file, name, stream.encoding, is_member=True)
    if archive.damaged_offset is not None:
        raise ParseError(
            f"a header at byte {archive.damaged_offset:,} is damaged, so at least one file was not"
            " read; fetch it again"
        )
    if not archive.is_at_end_marker:
        raise ParseError("this archive is truncated, so files may be missing; fetch it again")


class _CheckedTarInfo(tarfile.TarInfo):
    """Records the invalid headers that `tarfile` skips or takes for the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: "_TarReader") -> Self:  # type: ignore[override]
        try:
            member = super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            archive.is_at_end_marker = True
            raise
        except tarfile.InvalidHeaderError:  # type: ignore[attr-defined]
            if archive.damaged_offset is None:
                archive.damaged_offset = archive.offset
            raise
        archive.is_at_end_marker = False
        return member


class _TarReader(tarfile.TarFile):
    tarinfo = _CheckedTarInfo
    damaged_offset: int | None = None
    is_at_end_marker = False
