"""URLs, against a web server on the loopback address."""

import gzip
import io
import sys
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aspectual.corpus import downloads
from aspectual.corpus.discovery import find_files
from aspectual.errors import InputError
from tests.corpus.support import (
    read_passages,
    read_sentences,
)

TEXTS = [f"I began book {n**5}." for n in range(300)]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.requests.append(self.headers)
        if site.interruptions:
            status, headers = site.interruptions.pop(0)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            return self.end_headers()
        data = site.files.get(self.path.partition("?")[0])
        if data is None:
            return self.send_error(404)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if site.has_ranges else 0
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(data) - start))
        self.send_header("Content-Type", "text/html")
        self.send_header("ETag", site.get_version())
        if site.has_ranges:
            self.send_header("Accept-Ranges", "bytes")
        self.end_headers()
        return self.wfile.write(data[start : site.get_last_byte(len(site.requests))])

    def log_message(self, *_):
        pass


@pytest.fixture(params=[True, False], ids=["ranges", "no ranges"])
def site(request, monkeypatch):
    monkeypatch.setattr(downloads, "RETRY_DELAYS_SECONDS", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    pq.write_table(pa.table({"text": TEXTS}), parquet := io.BytesIO())
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {
            "/a.md.gz": gzip.compress("\n\n".join(TEXTS).replace("book", "*book*").encode()),
            "/a.parquet": parquet.getvalue(),
            "/": b'<a href="?C=N;O=D">Name</a><a href="a.parquet">a</a><a href="/?C=M">I began</a>',
        }
        server.interruptions = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.has_ranges, server.requests = request.param, []
        server.get_last_byte, server.get_version = lambda _: None, lambda: "1"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("name", ["a.md.gz?download=true", "a.parquet"])
def test_download_needs_no_optional_package(site, monkeypatch, name):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    assert read_sentences(f"{site.url}/{name}") == TEXTS


def test_index_page_is_read_as_directory(site):
    assert read_sentences(f"{site.url}/") == read_sentences(f"{site.url}/*.parquet") == TEXTS


def test_download_resumes_after_dropped_connections(site):
    site.get_last_byte = lambda requests: 200 * requests
    assert read_sentences(f"{site.url}/a.md.gz") == TEXTS
    assert len(site.requests) > 5


def test_persistent_failure_stops_run(site):
    site.get_last_byte = lambda _: 500
    with pytest.raises(InputError, match=r"cannot fetch .*run again"):
        read_sentences(f"{site.url}/a.md.gz")


def test_changed_file_is_not_spliced(site):
    site.get_last_byte, site.get_version = (
        lambda requests: 300 * requests,
        lambda: str(len(site.requests)),
    )
    with pytest.raises(InputError, match="changed"):
        read_sentences(f"{site.url}/a.md.gz")


def test_password_is_sent_and_not_stored(site):
    url = site.url.replace("://", "://ada:secret@")
    assert read_passages(f"{url}/a.parquet")[0].source["path"] == f"{site.url}/a.parquet"
    assert site.requests[0]["Authorization"] == "Basic YWRhOnNlY3JldA=="
    with pytest.raises(InputError, match=f"cannot fetch {site.url}/absent: .*404"):
        read_sentences(f"{url}/absent")


def test_query_and_token_are_not_stored(site):
    url = site.url.replace("://", "://secret@")
    paths = {
        item.source["path"]
        for item in read_passages(f"{url}/a.md.gz?s=secret", f"{url}/a.md.gz?s=2")
    }
    assert paths == {f"{site.url}/a.md.gz", f"{site.url}/a.md.gz#2"}
    with pytest.raises(InputError) as error:
        find_files([f"{url}/absent?s=secret"])
    assert "secret" not in str(error.value)


def test_redirect_keeps_credentials_only_for_same_origin(site):
    url = site.url.replace("://", "://ada:secret@")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as other_site:
        vars(other_site).update(vars(site) | vars(other_site))
        threading.Thread(target=other_site.handle_request, daemon=True).start()
        other_url = f"http://127.0.0.1:{other_site.server_port}/a.parquet"
        site.interruptions += [(302, {"Location": "/b"}), (302, {"Location": other_url})]
        find_files([f"{url}/a"])
    assert ["Authorization" in headers for headers in site.requests] == [True, True, False]


@pytest.mark.parametrize("is_date", [False, True])
def test_retry_after_is_honored(site, monkeypatch, is_date):
    monkeypatch.setattr(downloads.time, "sleep", (delays := []).append)
    value = formatdate(time.time() + 300, usegmt=True) if is_date else "300"
    site.interruptions.append((429, {"Retry-After": value}))
    assert read_sentences(f"{site.url}/a.md.gz") == TEXTS
    assert delays == [pytest.approx(300, abs=60)]


def test_excessive_retry_after_stops_run(site):
    site.interruptions.append((503, {"Retry-After": "86400"}))
    with pytest.raises(InputError, match="retry after 86,400 s"):
        find_files([f"{site.url}/a.md.gz"])
