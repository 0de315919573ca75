"""Reading a file over HTTP, resuming after failures whether or not the server supports ranges."""

import io
import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from http import HTTPStatus
from typing import Any

import httpx2

from aspectual.errors import InputError
from aspectual.io.paths import redact_url

RETRY_DELAYS_SECONDS = (0, 1, 4)
"""The delay before each retry. The sequence restarts whenever bytes arrive."""
MAX_RETRY_AFTER_SECONDS = 600

_TIMEOUT_SECONDS = 60
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)


class Download(io.RawIOBase):
    """A file on a web server. A failure raises `InputError`, since the file is not at fault.

    The URL's user info is sent as basic authentication, and only to the URL's own origin.
    """

    def __init__(self, url: str) -> None:
        self._url, self._position = url, 0
        self._response: httpx2.Response | None = None
        self._chunks: Iterator[bytes] = iter(())
        self._unread = memoryview(b"")
        self._supports_ranges = False
        self.size: int | None = None
        self.version: str | None = None
        """The ETag or the modification time."""
        self.readinto(bytearray())  # Connects, which sets the three attributes above.

    def readable(self) -> bool:
        """Return True."""
        return True

    def seekable(self) -> bool:
        """Return whether the server can start at any offset."""
        return self._supports_ranges and self.size is not None

    def tell(self) -> int:
        """Return the offset of the next read."""
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Set the offset of the next read, which then makes a new request."""
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self.size or 0}
        position = max(0, origins[whence] + offset)
        if position != self._position:
            self._disconnect()
            self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        """Read into `buffer`, with retries, and return the number of bytes."""
        delays = iter(RETRY_DELAYS_SECONDS)
        while self.size is None or self._position < self.size:
            try:
                if self._response is None:
                    self._connect()
                return self._read_response(buffer)
            except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                self._disconnect()
                time.sleep(self._get_retry_delay(error, next(delays, None)))
        return 0

    def close(self) -> None:
        """Close the response."""
        self._disconnect()
        super().close()

    def _connect(self) -> None:
        client = _get_client()
        headers = {"Range": f"bytes={self._position}-"} if self._position else {}
        request = client.build_request("GET", self._url, headers=headers)
        response = self._response = client.send(request, stream=True)
        response.raise_for_status()
        version = response.headers.get("ETag") or response.headers.get("Last-Modified") or ""
        if self.version is None:
            length = response.headers.get("Content-Length")
            self.size, self.version = int(length) if length else None, version
            self._supports_ranges = response.headers.get("Accept-Ranges") == "bytes"
        elif version != self.version:
            raise self._build_error("it changed while it was being read")
        self._chunks = response.iter_raw()
        # A server without ranges starts from the beginning.
        excess = 0 if response.status_code == HTTPStatus.PARTIAL_CONTENT else self._position
        while excess > 0:
            if not (chunk := next(self._chunks, b"")):
                raise httpx2.ReadError("the connection was dropped")
            self._unread, excess = memoryview(chunk)[excess:], excess - len(chunk)

    def _read_response(self, buffer: Any) -> int:
        if len(buffer) and not self._unread:
            self._unread = memoryview(next(self._chunks, b""))
            if not self._unread and self.size is not None:
                raise httpx2.ReadError("the connection was dropped")
        count = min(len(buffer), len(self._unread))
        buffer[:count], self._unread = self._unread[:count], self._unread[count:]
        self._position += count
        return count

    def _get_retry_delay(self, error: Exception, default_seconds: float | None) -> float:
        """Return the seconds to wait after `error`, or raise if it must not be retried."""
        # httpx2's own messages contain the URL's query, so no error is chained to them.
        if not isinstance(error, httpx2.HTTPStatusError):
            if default_seconds is None or not isinstance(error, httpx2.TransportError):
                raise self._build_error(redact_url(str(error))) from None
            return default_seconds
        response = error.response
        status = f"HTTP {response.status_code} {response.reason_phrase}"
        if default_seconds is None or response.status_code not in _TRANSIENT_STATUSES:
            raise self._build_error(status) from None
        requested_seconds = _parse_retry_after(response.headers.get("Retry-After", ""))
        if requested_seconds > MAX_RETRY_AFTER_SECONDS:
            raise self._build_error(f"{status}, retry after {requested_seconds:,.0f} s") from None
        return max(default_seconds, requested_seconds)

    def _build_error(self, cause: str) -> InputError:
        return InputError(
            f"cannot fetch {redact_url(self._url)}: {cause}; check the URL and the network, and"
            " run again"
        )

    def _disconnect(self) -> None:
        if self._response is not None:
            self._response.close()
        self._response, self._unread = None, memoryview(b"")


@cache
def _get_client() -> httpx2.Client:
    # Offsets count stored bytes, so the server must not compress them.
    headers = {"User-Agent": "aspectual", "Accept-Encoding": "identity"}
    return httpx2.Client(headers=headers, timeout=_TIMEOUT_SECONDS, follow_redirects=True)


def _parse_retry_after(value: str) -> float:
    """Return the seconds that a Retry-After header asks for, or 0 if it is absent or invalid."""
    if value.isdecimal():
        return float(value)
    with suppress(ValueError):
        return parsedate_to_datetime(value).timestamp() - time.time()
    return 0
