"""Batch sizing, against a simulated server with a simulated clock."""

from collections import deque

from hypothesis import given
from hypothesis import strategies as st

from aspectual.rpc.batching import BatchSizer, map_batches

MAX_PENDING = 8
CPU_WINDOW_BYTES, GPU_WINDOW_BYTES = 2**19, 2**23


def simulate_server(sizer, bytes_per_second, seconds):
    """Serve batches in arrival order. Return the bytes that are in flight at the end."""
    now, pending = 0, deque()
    while now < seconds:
        while len(pending) < MAX_PENDING:
            size = int(sizer.batch_bytes)
            pending.append((size, sizer.start_batch(size), now))
        bytes_in_flight = sum(size for size, _, _ in pending)
        size, queued_bytes, start = pending.popleft()
        now += size / bytes_per_second
        sizer.finish_batch(size, queued_bytes, now - start, MAX_PENDING)
    for size, queued_bytes, _ in pending:
        sizer.finish_batch(size, queued_bytes, 0, MAX_PENDING)
    return bytes_in_flight


@given(st.integers(5_000, 400_000), st.integers(5_000, 50_000_000))
def test_work_in_flight_converges_to_the_target_latency_after_any_speed(speed, previous_speed):
    sizer = BatchSizer(CPU_WINDOW_BYTES)
    simulate_server(sizer, previous_speed, 0.5)
    seconds = 10 + MAX_PENDING * sizer.batch_bytes / speed
    assert 1.4 < simulate_server(sizer, speed, seconds) / speed < 1.6


def test_fast_server_has_its_window_filled_within_half_a_second():
    assert simulate_server(BatchSizer(GPU_WINDOW_BYTES), 6_000_000, 0.5) >= GPU_WINDOW_BYTES


def test_work_in_flight_is_limited_to_two_windows():
    assert simulate_server(BatchSizer(CPU_WINDOW_BYTES), 10**9, 0.1) == 2 * CPU_WINDOW_BYTES


@given(st.lists(st.integers(0, 2000), max_size=300))
def test_map_batches_keeps_every_item_in_order(sizes):
    batches = map_batches(list, sizes, get_size=int, window_bytes=8192, count_servers=lambda: 1)
    assert [size for batch in batches for size in batch] == sizes
