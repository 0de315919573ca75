"""The optimized engine on a GPU, which returns trees."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from spacy.tokens import Doc

from aspectual.errors import ModelError
from aspectual_server import faults
from aspectual_server.measurements import Measurements
from aspectual_server.models import samples
from aspectual_server.models.runtime import Runtime
from aspectual_server.parsing.batches import Batch
from aspectual_server.parsing.engine_optimized import OptimizedEngine, Parse, TokenizedSentence
from aspectual_server.parsing.pipeline import HeadlessPipeline

# Half precision may turn a near tie in a few words of the sample.
_MAX_TREE_ERROR = 0.03


class GpuEngine(OptimizedEngine):
    """Runs the whole encoder and the parser in `runtime`, whose network is a `TreeNetwork`."""

    def __init__(self, directory: Path, runtime: Runtime) -> None:
        super().__init__(directory)
        self._runtime = runtime

    def check_health(self) -> None:
        """Raise `ModelError` unless the sample's trees are those of spaCy's parser in fp32."""
        pipeline = self._pipeline
        docs = list(map(pipeline.tokenize, samples.SENTENCES))
        (trees,) = self._runtime.run(*pipeline.piece_encoder.encode(docs).get_tree_inputs())
        pipeline.set_trees(docs, trees)
        expected = json.loads((self._directory / "reference.json").read_bytes())
        error = np.mean(
            [word != other for word, other in zip(format_trees(docs), expected, strict=True)]
        )
        if error > _MAX_TREE_ERROR:
            raise ModelError(
                f"the GPU's trees differ from the fp32 reference in {error:.0%} of the words; run"
                f" `{faults.GPU_CHECK_COMMAND}`, and if the GPU passes, delete {self._directory}"
            )

    def _parse_batch(
        self,
        pipeline: HeadlessPipeline,
        sentences: list[TokenizedSentence],
        batch: Batch,
        measurements: Measurements,
    ) -> Iterator[Parse]:
        measurements.add("PIECES", len(batch.token_ids), "text")
        with measurements.time_stage("encode"):
            (trees,) = self._runtime.run(*batch.get_tree_inputs())
        with measurements.time_stage("parse"):
            pipeline.set_trees([sentence.doc for sentence in sentences], trees)
            yield from ((sentence, sentence.list_constructions()) for sentence in sentences)


def format_trees(docs: Sequence[Doc]) -> list[str]:
    """Return the head, label and tag of each word of `docs`."""
    return [f"{word.head.i} {word.dep_} {word.tag_}" for doc in docs for word in doc]
