"""spaCy's own tokenizer, parser and lemmatizer, for a network that runs elsewhere.

They are built directly because a `Language` would import every plug-in, and with them torch.
"""

import json
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray
from spacy.attrs import DEP, HEAD, LOWER, NORM, TAG
from spacy.lang.en.lemmatizer import EnglishLemmatizer
from spacy.pipeline import AttributeRuler
from spacy.pipeline._parser_internals.nonproj import DELIMITER, deprojectivize
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc, Token
from spacy.vocab import Vocab

from aspectual_server.models.spans import Floats, compute_offsets, compute_positions
from aspectual_server.parsing.transitions import GreedyParser
from aspectual_server.parsing.word_pieces import PieceEncoder

Trees = NDArray[np.int16]
"""(3, words): the head's index in the sentence, the move that attached the word, and the tag.

A root has -1 for both its head and its move.
"""

_CACHE_SIZE = 100_000
# The attribute ruler gives these a lemma that depends on a neighbour, as in "let's" and "gonna".
_CONTRACTION_PARTS = frozenset({"'s", "ai", "c'm", "gon", "na", "ta", "y", "y'"})


class HeadlessPipeline:
    """Everything in `en_core_web_trf` but the network, as `convert` left it in `directory`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.vocab = Vocab(lex_attr_getters={LOWER: str.lower, NORM: str.lower})
        self.tokenize = Tokenizer(self.vocab, max_cache_size=_CACHE_SIZE)  # type: ignore[call-arg]
        self.tokenize.from_disk(directory / "tokenizer", exclude=["vocab"])
        piece_tokenizer = tokenizers.Tokenizer.from_file(str(directory / "word_pieces.json"))
        self.piece_encoder = PieceEncoder(piece_tokenizer, self.vocab.strings)

        names = json.loads((directory / "labels.json").read_bytes())
        labels = [move.partition("-")[2] for move in names["moves"]] + ["ROOT"]
        self._tag_hashes = np.array(list(map(self.vocab.strings.add, names["tags"])), np.uint64)
        self._label_hashes = np.array(list(map(self.vocab.strings.add, labels)), np.uint64)
        self._is_nonprojective = np.array([DELIMITER in label for label in labels])

        self._ruler = AttributeRuler(self.vocab)
        self._ruler.from_disk(directory / "attribute_ruler", exclude=["vocab"])
        self._lemmatizer = EnglishLemmatizer(self.vocab, None, mode="rule")
        self._lemmatizer.from_disk(directory / "lemmatizer", exclude=["vocab"])
        index = self._lemmatizer.lookups.get_table("lemma_index")
        for part_of_speech, lemmas in list(index.items()):
            index[part_of_speech] = frozenset(lemmas)  # stored as lists, which are slow to search
        self._lemmatize_cached = lru_cache(_CACHE_SIZE)(self._lemmatize_word)

    @cached_property
    def _parser(self) -> GreedyParser:
        return GreedyParser(self.vocab, self._directory)

    def parse_features(self, docs: list[Doc], features: Floats) -> None:
        """Tag and parse `docs` on the CPU, from the network's (words, features)."""
        vectors, tag_scores = np.hsplit(features, [-len(self._tag_hashes)])
        tags: Any = self._tag_hashes[tag_scores.argmax(axis=1)]
        start = 0
        for doc in docs:
            doc.from_array([TAG], tags[start : start + len(doc)])
            start += len(doc)
        self._parser.annotate(docs, vectors)

    def set_trees(self, docs: Sequence[Doc], trees: Trees) -> None:
        """Give `docs` the heads, labels and tags that the GPU found."""
        heads, moves, tags = trees.astype(np.int64)
        word_counts = np.fromiter(map(len, docs), np.int64, len(docs))
        offsets = compute_offsets(word_counts)
        head_offsets = np.where(heads < 0, 0, heads - compute_positions(word_counts))
        columns: Any = np.column_stack(
            [self._tag_hashes[tags], head_offsets.astype(np.uint64), self._label_hashes[moves]]
        )
        is_nonprojective = np.logical_or.reduceat(self._is_nonprojective[moves], offsets[:-1])
        for index, doc in enumerate(docs):
            doc.from_array([TAG, HEAD, DEP], columns[offsets[index] : offsets[index + 1]])
            if is_nonprojective[index]:
                deprojectivize(doc)

    def lemmatize(self, token: Token) -> str:
        """Return the lemma of a parsed word. The rules need so few that the rest are skipped."""
        if token.lower_ not in _CONTRACTION_PARTS:
            return self._lemmatize_cached(((token.text, token.tag_, token.dep_),), 0)
        window = token.doc[max(0, token.i - 1) : token.i + 2]
        words = tuple((word.text, word.tag_, word.dep_) for word in window)
        return self._lemmatize_cached(words, token.i - window.start)

    def _lemmatize_word(self, words: tuple[tuple[str, str, str], ...], index: int) -> str:
        texts, tags, deps = map(list, zip(*words, strict=True))
        doc = Doc(self.vocab, words=texts, tags=tags, deps=deps, heads=[0] * len(words))
        return self._lemmatizer(self._ruler(doc))[index].lemma_
