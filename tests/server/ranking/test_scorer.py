"""The contract of Rank, through the real server."""

import asyncio

import grpc
import pytest

import aspectual
from aspectual.errors import ServerError
from aspectual.v1 import aspectual_pb2 as pb
from aspectual.v1.aspectual_pb2_grpc import AspectualServiceStub
from tests.server.ranking.support import make_premise, rank_text
from tests.support import EXAMPLE, get_metric, start_server


def call_rank(server, *premises):
    with grpc.insecure_channel(server.address) as channel:
        (response,) = AspectualServiceStub(channel).Rank(iter([pb.RankRequest(premises=premises)]))
    return response.scores


def test_rank_does_not_see_deleted_verb(client):
    reading = rank_text(client, "It was raining. We began reading the book.")
    burning = rank_text(client, "It was raining. We began to burn the book.")
    assert (reading.coercion, reading.naturalness) == (burning.coercion, burning.naturalness)
    assert reading.events == burning.events


def test_excluded_pair_skips_network(server, client):
    scored_count = get_metric(server, "premises_total", outcome="scored")
    candidate = rank_text(client, "She began to laugh.")
    assert (candidate.use, candidate.coercion, candidate.object_class) == ("other", 0, None)
    assert (candidate.naturalness, candidate.events, candidate.ambiguity) == (0, [], None)
    assert get_metric(server, "premises_total", outcome="scored") == scored_count


def test_untrained_anchor_gets_no_score(client):
    candidate = rank_text(client, "She dropped the book.", verbs="drop")
    assert (candidate.use, candidate.coercion, candidate.naturalness) == (None, None, None)
    assert not candidate.events


def test_mask_token_in_corpus_is_plain_text(client):
    candidate = rank_text(client, "A <mask> fell. With <pad> gone, I finished the library book.")
    assert candidate.events[0].verb == "reading"


def test_scores_do_not_depend_on_batch_or_order(client):
    candidates = list(client.extract_paths(EXAMPLE))
    expected = [next(client.rank([candidate])) for candidate in candidates]
    assert any(candidate.context_shift for candidate in expected)
    assert list(client.rank(candidates * 3)) == expected * 3
    assert list(client.rank(candidates[::-1])) == expected[::-1]


def test_premise_needs_only_text_and_anchor(server):
    book, hand, bare = call_rank(
        server,
        make_premise("I started a new book about owls.", "started"),
        make_premise("He began his hand in the air.", "began"),
        make_premise("She finished.", "finished"),
    )
    assert (book.use, book.object_class) == (pb.USE_COERCION, "text")
    assert book.naturalness > 0.5 > hand.naturalness
    assert book.events[0].verb in ("reading", "writing")
    assert (hand.use, bare.use, bare.error) == (pb.USE_OTHER, pb.USE_OTHER, "")


def test_invalid_premise_fails_alone(server):
    invalid, valid = (make_premise("I finished the wine.", "finished", "wine") for _ in range(2))
    invalid.object.start -= 1
    error, score = call_rank(server, invalid, valid)
    assert "the object's offsets" in error.error
    assert (error.failed, score.use) == (False, pb.USE_COERCION)


def test_blank_context_equals_no_context(server):
    fields = [{}, {"context_before": [" "], "context_after": [""]}]
    expected, actual = call_rank(
        server, *(make_premise("I finished the wine.", "finished", "wine", **f) for f in fields)
    )
    assert actual == expected
    assert not expected.HasField("context_shift")


def test_async_client_returns_same_scores(server, client):
    candidates = list(client.extract("I finished the book."))

    async def rank_async():
        async with aspectual.connect_async(server.address) as async_client:
            return [candidate async for candidate in async_client.rank(candidates)]

    assert asyncio.run(rank_async()) == list(client.rank(candidates))


def test_invalid_rank_model_fails_only_rank(tmp_path):
    with (
        start_server(f"--rank-model={tmp_path}") as server,
        aspectual.connect(server.address) as client,
    ):
        with pytest.raises(ServerError, match="is not a RoBERTa model"):
            rank_text(client, "I began the book.")
        (candidate,) = client.extract("I began the song.")
        assert candidate.object.text == "song"
