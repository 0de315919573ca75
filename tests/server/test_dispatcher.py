"""Requests through real workers with a mock engine: splitting, the cache, and whose fault it is."""

import asyncio
import os
from functools import partial

import pytest

from aspectual.errors import InputError
from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server.dispatcher import Dispatcher
from aspectual_server.extraction import EXTRACT, Extractor
from aspectual_server.faults import EngineError
from aspectual_server.sentence_cache import SentenceCache
from aspectual_server.workers import Workers


class MockEngine:
    """Gives each sentence a candidate with the worker's id, and fails on any that has `word`."""

    def __init__(self, word="curse", error=ValueError):
        self.word, self.error = word, error

    def parse(self, sentences, measurements):
        if any(self.word in sentence.text for sentence in sentences):
            raise self.error()
        return [
            pb.Sentence(
                candidates=[pb.Candidate(id=str(os.getpid()), premise=text)]
            ).SerializeToString()
            for text, _ in sentences
        ]

    def check_health(self):
        if not self.word:
            raise self.error()


def exit_process(*_):
    os._exit(1)


def encode_request(*texts):
    return pb.ExtractRequest(passages=[pb.Passage(text=text) for text in texts]).SerializeToString()


def dispatch(*rounds, engine=MockEngine, method=EXTRACT, max_batch_tokens=1000, process_count=1):
    """Send each round's requests at once, and return all results or errors in order."""

    async def run_rounds():
        create_extractor = partial(Extractor, engine, SentenceCache(100_000))
        workers = Workers(create_extractor, process_count=process_count, slot_count=2)
        splitters = Workers(object, process_count=1, slot_count=1)
        dispatcher = Dispatcher(
            method, workers, splitters, max_batch_tokens=max_batch_tokens, max_concurrent_batches=1
        )
        try:
            await asyncio.gather(workers.start(), splitters.start())
            async with asyncio.TaskGroup() as tasks:
                serving, results = tasks.create_task(dispatcher.batcher.serve()), []
                for requests in rounds:
                    answers = [dispatcher.answer(request, client=1) for request in requests]
                    results += await asyncio.gather(*answers, return_exceptions=True)
                serving.cancel()
            return results
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            workers.close()
            splitters.close()

    return [
        pb.ExtractResponse.FromString(result).results if isinstance(result, bytes) else result
        for result in asyncio.run(run_rounds())
    ]


@pytest.mark.parametrize("error", [ValueError, exit_process], ids=["raises", "crashes"])
@pytest.mark.parametrize("max_batch_tokens", [12, 10_000])
def test_only_the_failing_sentence_is_skipped_as_failed(error, max_batch_tokens):
    request = encode_request("I began a book. I began a curse.", "I began " + "a" * 6000)
    engine = partial(MockEngine, error=error)
    (mixed, long), (other,) = dispatch(
        [request, encode_request("We began.")], engine=engine, max_batch_tokens=max_batch_tokens
    )
    assert [sentence.text for sentence in mixed.sentences] == ["I began a book."]
    skips = [(skip.start, skip.failed) for skip in (*mixed.skips, *long.skips)]
    assert skips == [(16, True), (0, False)]
    assert [sentence.text for sentence in other.sentences] == ["We began."]


def test_split_request_gets_the_same_response_as_a_whole_one():
    texts = [
        f"It rained. We  began\nbook {index}. So it began." * (index % 3) for index in range(40)
    ]
    responses = [
        dispatch([encode_request(*texts)], max_batch_tokens=size)[0] for size in (50, 5000)
    ]
    for results in responses:
        for sentence in (sentence for result in results for sentence in result.sentences):
            assert sentence.candidates[0].premise == sentence.text
            sentence.candidates[0].ClearField("id")
    assert responses[0] == responses[1]
    assert len(responses[0][1].sentences) == 2


def test_workers_share_the_cache():
    rounds = [[encode_request(f"We began {name}.")] for name in ("Emma", "Emma", "Kim", "Ulysses")]
    pids = [
        results[0].sentences[0].candidates[0].id for results in dispatch(*rounds, process_count=2)
    ]
    assert pids[0] == pids[1] == pids[2] != pids[3]  # the workers take turns


def test_invalid_request_fails_alone():
    inflected = pb.ExtractRequest(verbs=["began"]).SerializeToString()
    *errors, results = dispatch([b"\xff\xff", inflected, encode_request("We began.")])
    assert list(map(type, errors)) == [InputError] * 2
    assert len(results[0].sentences) == 1


def test_broken_engine_is_no_skip():
    with pytest.raises(EngineError):
        dispatch([encode_request("I began a song.")], engine=partial(MockEngine, ""))


def test_lack_of_memory_is_no_skip():
    engine = partial(MockEngine, "song", MemoryError)
    (error,) = dispatch([encode_request("I began a book. I began a song.")], engine=engine)
    assert isinstance(error, MemoryError)


def test_splitters_that_keep_crashing_are_no_skip():
    method = EXTRACT._replace(split=exit_process)
    (error,) = dispatch([encode_request("I began a song. " * 400)], method=method)
    assert isinstance(error, MemoryError)
