import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aspectual.errors import ModelError
from aspectual_server.batcher import Batcher
from aspectual_server.faults import EngineError

HEALTH_CHECK_ITEM = 7


def run_scenario(scenario, run=None, *, concurrency=1):
    """Run `scenario(batcher, batches)`. An item is its own number of tokens."""
    batches = []

    async def record(items):
        batches.append(items)
        await asyncio.sleep(0)
        return await run(items) if run else [-item for item in items]

    async def main():
        batcher = Batcher(
            record,
            count_tokens=int,
            max_batch_tokens=1000,
            max_concurrent_batches=concurrency,
            check_health=lambda: record([HEALTH_CHECK_ITEM]),
        )
        serving = asyncio.create_task(batcher.serve())
        done, _ = await asyncio.wait(
            [serving, asyncio.create_task(scenario(batcher, batches))],
            return_when="FIRST_COMPLETED",
        )
        return done.pop().result()

    return asyncio.run(main()), batches


@given(st.lists(st.lists(st.integers(1, 1500), max_size=12), max_size=6), st.integers(1, 3))
def test_results_keep_their_order_and_batches_their_token_limit(jobs, concurrency):
    async def scenario(batcher, _):
        return await asyncio.gather(
            *(batcher.submit(job, client=n % 3) for n, job in enumerate(jobs))
        )

    results, batches = run_scenario(scenario, concurrency=concurrency)
    assert results == [[-item for item in job] for job in jobs]
    assert all(sum(batch) <= 1000 or len(batch) == 1 for batch in batches)
    assert sum(map(len, batches)) == sum(map(len, jobs))


def test_clients_take_turns():
    async def scenario(batcher, _):
        await asyncio.gather(
            batcher.submit([250] * 8, client="a"), batcher.submit([200] * 2, client="b")
        )

    assert run_scenario(scenario)[1][0] == [250, 200, 250, 200]


def test_small_job_passes_a_corpus_and_cancelled_work_is_dropped():
    release = asyncio.Event()

    async def run(items):
        if items != [5]:
            await release.wait()
        return items

    async def scenario(batcher, _):
        corpus = asyncio.create_task(batcher.submit([1000] * 50, client="corpus"))
        assert await batcher.submit([5], client="small") == [5]
        corpus.cancel()
        await asyncio.sleep(0)
        release.set()
        await batcher.submit([999], client="later")

    assert sorted(run_scenario(scenario, run)[1]) == [[5], [999], [1000]]


def test_batcher_isolates_failing_item():
    async def run(items):
        return [1 / item for item in items]

    results, _ = run_scenario(lambda batcher, _: batcher.submit([1, 0, 2], client="a"), run)
    assert (results[0], type(results[1]), results[2]) == (1, ZeroDivisionError, 0.5)


def submit_failing(fails, error):
    """Submit three items to an engine that raises `error` whenever `fails(items)`."""

    async def run(items):
        if fails(items):
            raise error
        return items

    return run_scenario(lambda batcher, _: batcher.submit([1, 2, 3], client="a"), run)[0]


@given(st.integers(1, 12))
def test_no_item_is_blamed_however_long_the_engine_fails(failures):
    calls = iter(range(100))
    try:
        assert submit_failing(lambda _: next(calls) < failures, ValueError("odd")) == [1, 2, 3]
    except EngineError as error:
        assert failures > 2
        assert "known to work (odd)" in str(error)


def test_batcher_halves_a_batch_that_does_not_fit_in_memory():
    assert submit_failing(lambda items: len(items) > 1, MemoryError()) == [1, 2, 3]


def test_failed_engine_ends_the_batcher():
    async def run(_):
        raise ModelError("gone")

    with pytest.raises(ModelError):
        run_scenario(lambda batcher, _: batcher.submit([1], client="a"), run)
