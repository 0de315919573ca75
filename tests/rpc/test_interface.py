"""What the Python interface accepts and rejects."""

import asyncio
import subprocess
import sys
from itertools import count
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import aspectual
from aspectual import AspectualError, ReadOptions, read_candidates, to_frame
from aspectual.rpc.client import parse_verbs
from aspectual.v1 import aspectual_pb2 as pb
from tests.support import generate_sentences, run_cli

COLUMNS = {
    "url": ["a.org", "b.org", "c.org", None],
    "words": ["I began the book.", "Nothing here.", None, "We finished it."],
    "year": [1999, 2000, 2001, 2002],
}
RECORDS = pa.table(COLUMNS).to_pylist()


@pytest.fixture
def scripted_client(scripted):
    with aspectual.connect(scripted.address) as client:
        yield client


@pytest.mark.parametrize(
    "table",
    [RECORDS, COLUMNS, pd.DataFrame(COLUMNS, index=[9, 9, 7, 6]), pa.table(COLUMNS)],
    ids=["dicts", "dict of lists", "pandas", "arrow"],
)
def test_extract_accepts_every_table_type(scripted_client, table):
    found = scripted_client.extract(table, text_field="words", keep="url,year")
    assert [(candidate.sentence, candidate.source) for candidate in found] == [
        ("I began the book.", {"index": 0, "url": "a.org", "year": 1999}),
        ("We finished it.", {"index": 3, "url": None, "year": 2002}),
    ]


def test_extract_accepts_one_record_or_a_column(scripted_client):
    (found,) = scripted_client.extract(
        {"text": "I began it.", "u": 1}, options=ReadOptions(keep="u")
    )
    assert found.source == {"index": 0, "u": 1}
    assert len(list(scripted_client.extract(pd.Series(["I began it.", "We began it."])))) == 2


class Split(list):
    """A mock of a Hugging Face data set."""

    features = None


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda client: client.extract(None), "got NoneType"),
        (lambda client: client.extract(b"I began it."), "decode them"),
        (lambda client: client.extract(Path("a.txt")), "extract_paths"),
        (lambda client: client.extract({"train": Split(RECORDS)}), "one of them: train"),
        (lambda client: client.extract({"text": ["a"], "url": []}), "differ in length"),
        (lambda client: client.extract(RECORDS, text_field="body"), "no field is named 'body'"),
        (lambda client: client.extract(RECORDS, keep="link"), "cannot keep 'link'"),
        (lambda client: client.extract("I began it.", keep="url"), "strings have no fields"),
        (lambda client: client.extract("", verb="try"), "no option `verb`"),
        (lambda client: client.extract("", verbs=3), "a string, or a list"),
        (lambda client: client.extract("", options={"context": 1}), "an instance of ReadOptions"),
        (lambda client: client.extract("", context="1"), "context is '1'; expected"),
        (lambda client: client.extract("", on_skip=None), "expected a function"),
        (lambda client: client.extract_paths([None]), "one or more paths"),
        (lambda client: client.rank(["I began it."]), "item 0 is not a candidate"),
        (lambda client: client.rank([], contrasts=-1), "at least 0"),
        (lambda _: aspectual.connect(50051), "a string, or a list"),
        (lambda _: aspectual.connect(patience="long"), "patience is 'long'"),
        (lambda _: aspectual.connect(device="gpu"), "one of auto, cpu, cuda"),
        (lambda _: aspectual.connect(token="secret"), "no option `token`"),
        (lambda _: to_frame(["I began it."]), "not a candidate"),
        (lambda _: read_candidates(None), "path"),
        (lambda _: aspectual.write_candidates(["I began it."], "o.jsonl"), "not a candidate"),
    ],
)
def test_invalid_argument_raises_error_with_a_hint(
    scripted_client, invalid_call, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AspectualError, match=message):
        list(invalid_call(scripted_client))


def test_closed_client_raises_error(scripted_client):
    begun, not_begun = (
        scripted_client.extract(f"I began day {n}." for n in count()) for _ in range(2)
    )
    next(begun)
    scripted_client.close()
    scripted_client.close()
    for use in (scripted_client.info, lambda: list(begun), lambda: next(not_begun)):
        with pytest.raises(AspectualError, match="this client is closed"):
            use()


def test_only_commas_separate_verbs():
    for verbs in ("give up,keep  on, try", ["give up", " keep on,try", ""]):
        assert parse_verbs(verbs) == ("give up", "keep on", "try")


@pytest.mark.parametrize("name", ["o.jsonl", "o.parquet", "o.csv"])
def test_rank_keeps_user_defined_columns(scripted, scripted_client, tmp_path, name):
    frame = to_frame(scripted_client.extract(generate_sentences(3, "own"))).assign(
        mine=[1.5, None, 3.5]
    )
    frame.to_parquet(tmp_path / "in.parquet")
    result = run_cli("rank", "in.parquet", "-o", name, "--server", scripted.address, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    for ranked in (to_frame(tmp_path / name), to_frame(scripted_client.rank(frame))):
        assert ranked.mine.astype(float).equals(frame.mine)
        assert ranked.naturalness.tolist() == [0.5] * 3


def test_async_client_yields_results_while_source_waits(scripted):
    program = f"""
import asyncio, aspectual

async def iter_source():
    for day in range(40):
        yield f"I began day {{day}}."
    await asyncio.Event().wait()

async def main():
    async with aspectual.connect_async("{scripted.address}") as client:
        async for candidate in client.rank(client.extract(iter_source())):
            print(candidate.source["index"], candidate.naturalness)
            if candidate.source["index"] == 39:
                break

asyncio.run(main())
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, b"")
    assert result.stdout.decode().splitlines() == [f"{day} 0.5" for day in range(40)]


def test_async_client_numbers_across_batches_and_raises_source_error_last(scripted):
    found = []

    async def iter_source():
        for record in RECORDS:
            yield record
            await asyncio.sleep(0.02)
        raise KeyError("the source's own")

    async def main():
        async with aspectual.connect_async(scripted.address) as client:
            async for candidate in client.extract(iter_source(), text_field="words", keep="year"):
                found.append(candidate.source)

    with pytest.raises(KeyError, match="source's own"):
        asyncio.run(main())
    assert found == [{"index": 0, "year": 1999}, {"index": 3, "year": 2002}]


def test_async_client_bounds_its_read_ahead(scripted):
    numbers = count()

    async def iter_source():
        for number in numbers:
            yield f"I began day {number}."

    async def main():
        async with aspectual.connect_async(scripted.address) as client:
            return await anext(client.extract(iter_source()))

    assert asyncio.run(main()).source["index"] == 0
    assert next(numbers) < 20_000


def test_dir_lists_the_public_names_and_each_resolves():
    assert {"connect", "extract", "rank", "export", "Candidate", "studies"} <= set(dir(aspectual))
    assert all(getattr(aspectual, name) for name in dir(aspectual))


def test_credentials_repr_hides_the_token():
    assert "hunter2" not in repr(aspectual.Credentials(token="hunter2"))


def test_rank_sends_context_by_default_and_stores_its_shift(scripted, scripted_client):
    scripted.score.context_shift = 0.25
    scripted.score.events.add(verb="drinking", lemma="drink", probability=0.5)
    text = "It was late. Rain fell. He poured some wine. He finished it. He left. We slept. Dawn."
    (ranked,) = scripted_client.rank(scripted_client.extract(text))
    (premise,) = scripted.premises
    assert list(premise.context_before) == ["Rain fell.", "He poured some wine."]
    assert list(premise.context_after) == ["He left.", "We slept."]
    assert ranked.context_shift == 0.25
    assert to_frame([ranked]).events[0] == [{"verb": "drinking", "probability": 0.5}]


def test_rank_stores_no_scores_for_an_unclassified_anchor(scripted, scripted_client):
    scripted.score = pb.Score()
    (ranked,) = scripted_client.rank(scripted_client.extract("He finished it.", context=0))
    assert (ranked.use, ranked.coercion, ranked.naturalness, ranked.context_shift) == (None,) * 4


@pytest.mark.parametrize("source_type", ["frame", "dicts", "file"])
def test_rank_accepts_stimuli(scripted_client, tmp_path, source_type):
    frame = pd.DataFrame({"id": ["a", "b"], "sentence": ["Al began the book.", "Nothing is here."]})
    frame.to_csv(tmp_path / "stimuli.csv", index=False)
    sources = {"frame": frame, "dicts": frame.to_dict("records"), "file": tmp_path / "stimuli.csv"}
    skips = []
    (ranked,) = scripted_client.rank(sources[source_type], on_skip=skips.append)
    assert (ranked.id, ranked.anchor.lemma, ranked.use) == ("a", "begin", "coercion")
    assert ["anchor" in skip.reason for skip in skips] == [True]
