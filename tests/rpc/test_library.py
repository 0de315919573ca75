import asyncio
import subprocess
import sys
from itertools import count, islice

import psutil
import pytest

import aspectual
from aspectual.errors import InputError, ServerError
from aspectual.rpc.local_server import LocalServer
from tests.support import EXAMPLE, find_free_port, wait_until


def test_candidate_has_all_fields(client):
    (found,) = client.extract(["Nothing.", "Hello.\n\n😀 I\n  started\treading a book."])
    assert (found.sentence, found.premise) == (
        "😀 I started reading a book.",
        "😀 I started a book.",
    )
    assert (found.version, found.task, found.hypothesis) == (3, "nli", found.sentence)
    assert found.anchor == aspectual.Word("started", "start", 4, 11)
    assert found.verb == aspectual.Word("reading", "read", 12, 19)
    assert found.object == aspectual.Word("book", "book", 22, 26)
    assert found.source == {"index": 1, "line": 4}


def test_source_line_is_the_line_of_the_anchor(client):
    found, lines = list(client.extract_paths(EXAMPLE)), EXAMPLE.read_text().splitlines()
    assert [candidate.source["line"] for candidate in found] == [3, 4, 5, 5, 9, 9, 10, 13, 14]
    assert all(candidate.anchor.text in lines[candidate.source["line"] - 1] for candidate in found)


def test_infinite_source_is_read_lazily(client):
    texts = (f"I finished chapter {n}." for n in count())
    assert [candidate.source["index"] for candidate in islice(client.extract(texts), 3)] == [
        0,
        1,
        2,
    ]


def test_invalid_texts_are_skipped_with_warnings(client):
    texts = ["I began \ud800 it.", None, "start " * 200_000, "I began the book."]
    with pytest.warns(UserWarning, match="skipped text") as warned:
        assert [candidate.source["index"] for candidate in client.extract(texts)] == [3]
    assert len(warned) == 3


def test_extract_with_custom_verbs(client):
    texts = ["She enjoyed the book.", "He tries to open it.", "I began the book."]
    assert [candidate.anchor.lemma for candidate in client.extract(texts, verbs="Enjoy, try")] == [
        "enjoy",
        "try",
    ]
    assert list(client.info(["try"]).forms) == ["tried", "tries", "try", "trying"]
    for verbs, message in (("enjoyed", "its lemma, 'enjoy'"), ("a|b", "not a verb")):
        with pytest.raises(InputError, match=message):
            client.extract(texts, verbs=verbs)


def test_async_client_matches_sync_client(server, client):
    async def iter_texts():
        yield EXAMPLE.read_text()

    async def main():
        async with aspectual.connect_async(server.address) as connected:
            assert (await connected.info()).precision == "int8"
            return [candidate.id async for candidate in connected.extract(iter_texts())], [
                candidate async for candidate in connected.extract_paths(EXAMPLE)
            ]

    expected = list(client.extract_paths(EXAMPLE))
    assert asyncio.run(main()) == ([candidate.id for candidate in expected], expected)


def test_unreachable_server_raises_error():
    with pytest.raises(ServerError, match="cannot reach a server"):
        aspectual.connect(f"127.0.0.1:{find_free_port()}", patience=0)


def test_local_server_exits_when_parent_is_killed():
    program = "import aspectual; c = aspectual.connect(); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", program], stdin=-1, stdout=-1) as parent:
        parent.stdout.readline()
        descendants = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()

    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert len(descendants) >= 3
    wait_until(lambda: all(map(has_ended, descendants)))


def test_local_server_is_private_and_exits_silently(capfd):
    with LocalServer() as server:
        process = psutil.Process(server.process.pid)
        listening = [entry for entry in process.net_connections() if entry.status == "LISTEN"]
        assert [entry.laddr.ip.removeprefix("::ffff:") for entry in listening] == ["127.0.0.1"]
        assert server.token not in " ".join(process.cmdline())
        with pytest.raises(ServerError, match="needs its token"):
            aspectual.connect(server.address)
    assert (server.process.returncode, capfd.readouterr().err) == (0, "")
