"""The optimized engine: `en_core_web_trf` taken apart, as `convert` left it in a directory.

A worker tokenizes, runs the network and applies the rules. The two devices differ only in how
they get from tokens to trees.
"""

import gc
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from spacy.attrs import LOWER
from spacy.tokens import Doc

from aspectual_server.measurements import Measurements
from aspectual_server.parsing import Sentence
from aspectual_server.parsing.batches import Batch
from aspectual_server.parsing.candidates import serialize_candidates
from aspectual_server.parsing.constructions import Construction, list_constructions
from aspectual_server.parsing.pipeline import HeadlessPipeline

# Reloading the pipeline at this size bounds memory. A memory zone would too, but it turns off the
# tokenizer's cache and rebuilds every word's entry in each batch.
_MAX_VOCABULARY_SIZE = 200_000
# A batch makes many short-lived objects and few cycles, so the collector can run seldom.
_GC_THRESHOLD = 50_000


class TokenizedSentence(NamedTuple):
    """A sentence that has an anchor form among its words."""

    batch_index: int
    sentence: Sentence
    doc: Doc
    anchors: list[int]

    def list_constructions(self) -> list[list[Construction]]:
        """Return each anchor's constructions, once `doc` is parsed."""
        return [
            list_constructions(self.doc[anchor], self.sentence.verbs) for anchor in self.anchors
        ]

    def may_have_phrase(self) -> bool:
        """Return whether an anchor form starts a phrase such as "give up"."""
        get_lemmas = self.sentence.verbs.get_lemmas
        return any(" " in get_lemmas(self.doc[anchor].lower_)[0] for anchor in self.anchors)


Parse = tuple[TokenizedSentence, list[list[Construction]]]


class OptimizedEngine(ABC):
    """What the engine does on every device. Any number of threads may call it."""

    def __init__(self, directory: Path) -> None:
        gc.set_threshold(_GC_THRESHOLD)
        self._directory, self._pipeline = directory, HeadlessPipeline(directory)

    def parse(self, sentences: list[Sentence], measurements: Measurements) -> list[bytes]:
        """Return each sentence's candidates."""
        pipeline, parses = self.get_pipeline(), [b""] * len(sentences)
        with measurements.time_stage("tokenize"):
            tokenized = tokenize_sentences(pipeline, sentences)
            if not tokenized:
                return parses
            batch = pipeline.piece_encoder.encode([sentence.doc for sentence in tokenized])
        for parsed, constructions in self._parse_batch(pipeline, tokenized, batch, measurements):
            parses[parsed.batch_index] = serialize_candidates(
                parsed.sentence.text, chain.from_iterable(constructions), pipeline.lemmatize
            )
        return parses

    def get_pipeline(self) -> HeadlessPipeline:
        """Return the pipeline, replacing it if its vocabulary has grown too large."""
        if len(self._pipeline.vocab.strings) > _MAX_VOCABULARY_SIZE:
            self._pipeline = HeadlessPipeline(self._directory)
            gc.collect()  # the old one is held by cycles
        return self._pipeline

    @abstractmethod
    def _parse_batch(
        self,
        pipeline: HeadlessPipeline,
        sentences: list[TokenizedSentence],
        batch: Batch,
        measurements: Measurements,
    ) -> Iterator[Parse]:
        """Yield the constructions of each of `sentences`, in any order."""


def tokenize_sentences(
    pipeline: HeadlessPipeline, sentences: list[Sentence]
) -> list[TokenizedSentence]:
    """Return those of `sentences` in which a whole word is an anchor form."""
    tokenized = []
    hashes_by_lemmas: dict[tuple[str, ...], set[int]] = {}
    for index, sentence in enumerate(sentences):
        lemmas, forms = sentence.verbs
        if lemmas not in hashes_by_lemmas:
            hashes_by_lemmas[lemmas] = set(map(pipeline.vocab.strings.add, forms))
        doc, hashes = pipeline.tokenize(sentence.text), hashes_by_lemmas[lemmas]
        words = doc.to_array(LOWER).tolist()
        if anchors := [position for position, word in enumerate(words) if word in hashes]:
            tokenized.append(TokenizedSentence(index, sentence, doc, anchors))
    return tokenized
