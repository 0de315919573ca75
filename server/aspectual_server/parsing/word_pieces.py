"""The encoder's input for spaCy's words."""

from collections.abc import Sequence

import numpy as np
import srsly
from spacy.attrs import ORTH, SPACY
from spacy.strings import StringStore
from spacy.tokens import Doc
from tokenizers import Tokenizer, models, pre_tokenizers

from aspectual_server.models.spans import compute_offsets
from aspectual_server.parsing.batches import Batch, build_batch

_PIECE_TYPE = np.dtype(np.int32)


def build_piece_tokenizer(tables: bytes) -> Tokenizer:
    """Return the byte-level BPE for the pieces and merges that the transformer's file holds."""
    decoded = srsly.msgpack_loads(tables)
    merges = [(left, right) for left, right in decoded["merges"]]
    tokenizer = Tokenizer(models.BPE(decoded["vocab"], merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return tokenizer


class _PieceCache(dict[int, bytes]):
    """Each word's piece ids, by the hash of its text."""

    def __init__(self, tokenizer: Tokenizer, strings: StringStore, prefix: str) -> None:
        self._tokenizer, self._strings, self._prefix = tokenizer, strings, prefix

    def __missing__(self, word_hash: int) -> bytes:
        piece_ids = self._tokenizer.encode(self._prefix + self._strings[word_hash]).ids
        encoded = self[word_hash] = np.array(piece_ids, _PIECE_TYPE).tobytes()
        return encoded


class PieceEncoder:
    """Turns documents whose words are in `strings` into batches. Its cache grows with `strings`."""

    def __init__(self, tokenizer: Tokenizer, strings: StringStore) -> None:
        # A word's pieces include the space before it.
        self._caches = [_PieceCache(tokenizer, strings, prefix) for prefix in ("", " ")]

    def encode(self, docs: Sequence[Doc]) -> Batch:
        """Return the batch for `docs`, none of which may be empty or have a white space token."""
        word_counts = np.fromiter(map(len, docs), np.int64, len(docs))
        hashes, has_space_after = np.concatenate([doc.to_array([ORTH, SPACY]) for doc in docs]).T
        has_space_before = np.roll(has_space_after, 1)
        has_space_before[compute_offsets(word_counts)[:-1]] = 0
        caches = self._caches
        words = [
            caches[has_space][word_hash]
            for word_hash, has_space in zip(hashes.tolist(), has_space_before.tolist(), strict=True)
        ]
        piece_counts = np.fromiter(map(len, words), np.int64, len(words)) // _PIECE_TYPE.itemsize
        piece_ids = np.frombuffer(b"".join(words), _PIECE_TYPE).astype(np.int64)
        return build_batch(piece_ids, piece_counts, word_counts)
