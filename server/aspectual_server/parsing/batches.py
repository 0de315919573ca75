"""Sentences as the encoder's spans, and its output pooled back into words."""

from typing import NamedTuple

import numpy as np

from aspectual_server.models.spans import (
    END_ID,
    START_ID,
    Floats,
    Ints,
    compute_offsets,
    compute_positions,
)

# The model was trained on overlapping spans of long texts, averaged where they overlap.
MAX_SPAN_LENGTH, SPAN_STRIDE = 144, 104


class Batch(NamedTuple):
    """Sentences as flat arrays. A token is a word piece, or the marker at either end."""

    word_counts: Ints
    """(sentences,)"""
    span_counts: Ints
    """(sentences,)"""
    span_lengths: Ints
    """(spans,)"""
    token_ids: Ints
    """(tokens,)"""
    word_indexes: Ints
    """(tokens,): the word that each token is pooled into. A marker has its neighbour's."""
    weights: Floats
    """(tokens,): each token's fraction of its word, which is 0 for a marker."""

    def get_tree_inputs(self) -> tuple[np.ndarray, ...]:
        """Return the arguments of `Runtime.run` for a `TreeNetwork`."""
        offsets = compute_offsets(self.word_counts).astype(np.int32)
        pooling = self.word_indexes, self.weights, offsets, np.array(offsets[-1])
        return self.span_lengths, self.token_ids, *pooling

    def get_token_mask(self, is_selected: np.ndarray) -> np.ndarray:
        """Return which tokens belong to the sentences that `is_selected` marks."""
        return is_selected.repeat(self.span_counts).repeat(self.span_lengths)

    def select_sentences(self, is_selected: np.ndarray) -> "Batch":
        """Return the batch of the sentences that `is_selected` marks."""
        tokens = self.get_token_mask(is_selected)
        new_word_indexes = np.cumsum(is_selected.repeat(self.word_counts)) - 1
        return Batch(
            self.word_counts[is_selected],
            self.span_counts[is_selected],
            self.span_lengths[is_selected.repeat(self.span_counts)],
            self.token_ids[tokens],
            new_word_indexes[self.word_indexes[tokens]],
            self.weights[tokens],
        )

    def pool_words(self, by_token: Floats) -> Floats:
        """Average each word's tokens: (tokens, width) -> (words, width)."""
        order = np.argsort(self.word_indexes, kind="stable")
        indexes, weighted = self.word_indexes[order], (by_token * self.weights[:, None])[order]
        ranks = compute_positions(np.bincount(indexes))
        pooled: Floats = weighted[ranks == 0]
        for rank in range(1, ranks.max() + 1):  # in a fixed order, so the batch cannot matter
            has_rank = ranks == rank
            pooled[indexes[has_rank]] += weighted[has_rank]
        return pooled


def build_batch(piece_ids: Ints, piece_counts: Ints, word_counts: Ints) -> Batch:
    """Add the markers to each sentence, and cut the long ones into overlapping spans.

    `piece_counts` has each word's number of `piece_ids`, and `word_counts` each sentence's words.
    """
    word_offsets = compute_offsets(word_counts)
    piece_offsets = compute_offsets(piece_counts)[word_offsets]
    marker_indexes = np.column_stack([piece_offsets[:-1], piece_offsets[1:]]).ravel()
    marker_words = np.column_stack([word_offsets[:-1], word_offsets[1:] - 1]).ravel()
    token_ids = np.insert(piece_ids, marker_indexes, np.tile([START_ID, END_ID], len(word_counts)))
    word_indexes = np.arange(len(piece_counts)).repeat(piece_counts)
    word_indexes = np.insert(word_indexes, marker_indexes, marker_words)
    weights = np.insert((1 / piece_counts).repeat(piece_counts), marker_indexes, 0)

    lengths = np.diff(piece_offsets) + 2
    span_counts = -(-lengths // SPAN_STRIDE)
    starts_in_sentence = compute_positions(span_counts) * SPAN_STRIDE
    span_lengths = np.minimum(lengths.repeat(span_counts) - starts_in_sentence, MAX_SPAN_LENGTH)
    starts = compute_offsets(lengths)[:-1].repeat(span_counts) + starts_in_sentence
    sources = starts.repeat(span_lengths) + compute_positions(span_lengths)
    return Batch(
        word_counts,
        span_counts,
        span_lengths,
        token_ids[sources],
        word_indexes[sources],
        (weights / np.bincount(sources))[sources].astype(np.float32),
    )
