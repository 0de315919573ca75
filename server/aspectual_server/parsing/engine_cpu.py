"""The optimized engine on a CPU, where most sentences stop at an early exit."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from pathlib import Path

import numpy as np

from aspectual_server.measurements import Measurements
from aspectual_server.models import samples
from aspectual_server.models.runtime import Runtime, check_parity, compute_relative_error
from aspectual_server.models.runtime_onnx import OnnxRuntime
from aspectual_server.models.spans import Floats, compute_offsets
from aspectual_server.parsing import confidence
from aspectual_server.parsing.batches import Batch
from aspectual_server.parsing.engine_optimized import OptimizedEngine, Parse, TokenizedSentence
from aspectual_server.parsing.pipeline import HeadlessPipeline

CHECKED_SENTENCE_COUNT = 3
"""How many of the sample sentences the health check runs."""


class CpuEngine(OptimizedEngine):
    """Runs the stages in turn. A sentence stops at the first exit that is certain enough of it."""

    def __init__(self, directory: Path) -> None:
        with ThreadPoolExecutor() as threads:  # ONNX Runtime loads while Python reads the rest
            stages = threads.map(OnnxRuntime, sorted(directory.glob("stage-*.onnx")))
            super().__init__(directory)
            self.stages = list(stages)
        with np.load(confidence.EXIT_WEIGHTS) as weights:
            self._confidence_head = confidence.ConfidenceHead(weights)

    def check_health(self) -> None:
        """Raise `ModelError` unless each stage's features are near those of fp32."""
        docs = list(map(self._pipeline.tokenize, samples.SENTENCES[:CHECKED_SENTENCE_COUNT]))
        outputs = run_stages(self.stages, self._pipeline.piece_encoder.encode(docs))
        with np.load(self._directory / "reference.npz") as references:
            errors = map(compute_relative_error, outputs, references.values())
            check_parity(np.max([*errors]), precision="int8", model_directory=self._directory)
        self._pipeline.parse_features(docs, outputs[-1])

    def _parse_batch(
        self,
        pipeline: HeadlessPipeline,
        sentences: list[TokenizedSentence],
        batch: Batch,
        measurements: Measurements,
    ) -> Iterator[Parse]:
        state: list[Floats] = []

        def run_stage(stage: Runtime) -> Floats:
            measurements.add("PIECES", len(batch.token_ids), "text")
            with measurements.time_stage("encode"):
                by_token, *state[:] = stage.run(batch.span_lengths, batch.token_ids, *state)
                return batch.pool_words(by_token)

        *exits, last_stage = self.stages
        for stage, threshold in zip(exits, confidence.UNCERTAINTY_THRESHOLDS, strict=False):
            output = run_stage(stage)
            with measurements.time_stage("parse"):
                accepted = list(self.accept_parses(pipeline, sentences, output, threshold))
                yield from accepted
            done = {sentence.batch_index for sentence, _ in accepted}
            is_pending = np.array([sentence.batch_index not in done for sentence in sentences])
            if not is_pending.any():
                return
            state[:] = [array[batch.get_token_mask(is_pending)] for array in state]
            batch = batch.select_sentences(is_pending)
            sentences = list(compress(sentences, is_pending))
        measurements.add("FALLBACKS", len(sentences) if exits else 0)
        features = run_stage(last_stage)
        with measurements.time_stage("parse"):
            yield from parse_features(pipeline, sentences, features)

    def accept_parses(
        self,
        pipeline: HeadlessPipeline,
        sentences: list[TokenizedSentence],
        output: Floats,
        threshold: float,
    ) -> Iterator[Parse]:
        """Yield the parses from an exit's `output` whose uncertainty is within `threshold`."""
        features, vectors = np.hsplit(output, [-2 * confidence.PAIR_WIDTH])
        word_counts = np.array([len(sentence.doc) for sentence in sentences])
        predictions: dict[int, list[Floats]] = {}
        for sentence, start in zip(sentences, compute_offsets(word_counts), strict=False):
            own_vectors = vectors[start : start + len(sentence.doc)]
            by_anchor = [
                self._confidence_head.predict_labels(own_vectors, anchor)
                for anchor in sentence.anchors
            ]
            # The exits were trained on single verbs. Nor is a parse made that could not pass.
            min_uncertainty = max(map(confidence.compute_min_uncertainty, by_anchor))
            if min_uncertainty <= threshold and not sentence.may_have_phrase():
                predictions[sentence.batch_index] = by_anchor
        is_parsed = np.array([sentence.batch_index in predictions for sentence in sentences])
        parsed = list(compress(sentences, is_parsed))
        parses = parse_features(pipeline, parsed, features[is_parsed.repeat(word_counts)])
        for sentence, constructions in parses:
            uncertainties = map(
                confidence.compute_uncertainty, predictions[sentence.batch_index], constructions
            )
            if max(uncertainties) <= threshold:
                yield sentence, constructions


def parse_features(
    pipeline: HeadlessPipeline, sentences: list[TokenizedSentence], features: Floats
) -> list[Parse]:
    """Parse `sentences` on the CPU, replacing any parse from an earlier stage."""
    sentences = [
        sentence._replace(doc=pipeline.tokenize(sentence.sentence.text))
        if sentence.doc.has_annotation("DEP")
        else sentence
        for sentence in sentences
    ]
    pipeline.parse_features([sentence.doc for sentence in sentences], features)
    return [(sentence, sentence.list_constructions()) for sentence in sentences]


def run_stages(stages: Sequence[Runtime], batch: Batch) -> list[Floats]:
    """Run all of `batch` through every stage, and return each one's (words, features)."""
    outputs = []
    state: list[Floats] = []
    for stage in stages:
        by_token, *state = stage.run(batch.span_lengths, batch.token_ids, *state)
        outputs.append(batch.pool_words(by_token))
    return outputs
