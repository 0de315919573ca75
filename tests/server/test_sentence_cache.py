from hypothesis import given
from hypothesis import strategies as st

from aspectual_server.sentence_cache import SentenceCache

entries = st.lists(st.tuples(st.text("abc", max_size=2), st.binary(max_size=300)), max_size=40)


@given(entries, st.sampled_from([0, 64, 400, 100_000]))
def test_cache_returns_the_latest_value_or_a_miss(entries, size_bytes):
    cache, stored = SentenceCache(size_bytes), {}
    for text, value in entries:
        key = cache.compute_key(text)
        value = stored.setdefault(key, value)  # a sentence always has the same parse
        cache.put(key, value)
        assert cache.get(key) == value or len(value) + 24 > size_bytes * 7 // 8
        assert all(cache.get(key) in (value, None) for key, value in stored.items())


@given(st.integers(0, 73))
def test_cache_reads_a_corrupt_entry_as_a_miss(offset):
    cache, key = SentenceCache(1000), SentenceCache.compute_key("We began.")
    cache.put(key, b"x" * 50)
    cache._ring[offset] ^= 0xFF
    assert cache.get(key) is None
