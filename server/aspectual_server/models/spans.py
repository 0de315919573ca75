"""The flat batch that every network takes: spans of token ids, concatenated with no padding."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]

START_ID, PADDING_ID, END_ID = 0, 1, 2


def compute_offsets(lengths: Ints) -> Ints:
    """Return the start of each run of `lengths`, followed by their total."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def compute_positions(lengths: Ints) -> Ints:
    """Return each element's index within its run: [2, 3] gives [0, 1, 0, 1, 2]."""
    offsets = compute_offsets(lengths)
    return np.arange(offsets[-1]) - offsets[:-1].repeat(lengths)


def iter_span_groups(span_lengths: Ints, max_tokens: int) -> Iterator[tuple[slice, slice]]:
    """Yield (spans, tokens) slices of about equal size, each within a span of `max_tokens`."""
    offsets = compute_offsets(span_lengths)
    group_count = -(-int(offsets[-1]) // max_tokens)
    limits = np.linspace(0, offsets[-1], group_count + 1)
    bounds = np.unique(np.searchsorted(offsets, limits)).tolist()
    for start, stop in pairwise(bounds):
        yield slice(start, stop), slice(offsets[start], offsets[stop])
