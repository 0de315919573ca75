import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aspectual_server.models.spans import END_ID, START_ID, iter_span_groups
from aspectual_server.parsing.batches import MAX_SPAN_LENGTH, build_batch

piece_counts_by_sentence = st.lists(
    st.lists(st.integers(1, 5), min_size=1, max_size=120), min_size=1, max_size=4
)


def build_numbered_batch(sentences):
    """Return a batch whose pieces are numbered from 3, and each word's mean number."""
    piece_counts = np.concatenate(sentences)
    piece_ids = 3 + np.arange(piece_counts.sum())
    means = [word.mean() for word in np.split(piece_ids, piece_counts.cumsum()[:-1])]
    return build_batch(piece_ids, piece_counts, np.array(list(map(len, sentences)))), np.array(
        means
    )


def pool_token_ids(batch):
    return batch.pool_words(batch.token_ids[:, None].astype(np.float32))[:, 0]


def test_build_batch_marks_both_ends_of_each_sentence():
    batch, _ = build_numbered_batch([[1, 2], [1]])
    assert batch.token_ids.tolist() == [START_ID, 3, 4, 5, END_ID, START_ID, 6, END_ID]


@given(piece_counts_by_sentence)
def test_pool_words_averages_each_words_pieces_across_spans(sentences):
    batch, means = build_numbered_batch(sentences)
    assert batch.span_lengths.max() <= MAX_SPAN_LENGTH
    np.testing.assert_allclose(pool_token_ids(batch), means, rtol=1e-5)


@given(piece_counts_by_sentence, st.randoms())
def test_select_sentences_keeps_their_own_words(sentences, rng):
    batch, means = build_numbered_batch(sentences)
    is_selected = np.array([rng.random() < 0.5 for _ in sentences])
    is_selected[rng.randrange(len(sentences))] = True
    expected = means[is_selected.repeat(batch.word_counts)]
    np.testing.assert_allclose(
        pool_token_ids(batch.select_sentences(is_selected)), expected, rtol=1e-5
    )


@given(st.lists(st.integers(1, 144), min_size=1, max_size=40), st.integers(1, 700))
def test_iter_span_groups_covers_every_span_once(lengths, max_tokens):
    lengths = np.array(lengths)
    groups = list(iter_span_groups(lengths, max_tokens))
    assert np.concatenate([lengths[spans] for spans, _ in groups]).tolist() == lengths.tolist()
    for spans, tokens in groups:
        assert lengths[spans].sum() == tokens.stop - tokens.start <= max_tokens + lengths.max()
