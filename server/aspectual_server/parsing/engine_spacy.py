"""The engine that leaves all parsing to spaCy: any English pipeline as it is, and `--exact`."""

from collections.abc import Callable, Iterable
from pathlib import Path

import spacy
import thinc.api
import torch
from spacy.language import Language
from spacy.tokens import Doc

from aspectual.errors import MissingExtraError, ModelError
from aspectual_server.measurements import Measurements
from aspectual_server.models import samples
from aspectual_server.parsing import Sentence
from aspectual_server.parsing.candidates import serialize_candidates
from aspectual_server.parsing.constructions import find_constructions
from aspectual_server.verbs import DEFAULT_VERBS, Verbs

Pipe = Callable[..., Iterable[Doc]]
"""From texts and `batch_size=` to their parses, as `Language.pipe`."""

_BATCH_SIZES = {"cpu": 16, "cuda": 128}


class SpacyEngine:
    """The pipeline in `model`. Only the thread that creates it may use it.

    With `is_exact`, that is `en_core_web_trf`, and this project's encoder replaces its plug-in.
    """

    def __init__(self, model: Path, device: str, thread_count: int, *, is_exact: bool) -> None:
        torch.set_num_threads(thread_count)
        self._model, self._batch_size = model, _BATCH_SIZES[device]
        self._pipe: Pipe
        if is_exact:
            from aspectual_server.parsing.exact import ExactPipeline

            pipeline = ExactPipeline(model, device)
            self._nlp, self._pipe = pipeline.nlp, pipeline.pipe
        else:
            self._nlp = _load_pipeline(model, device)
            self._pipe = self._nlp.pipe

    def parse(self, sentences: list[Sentence], measurements: Measurements) -> list[bytes]:
        """Return each sentence's candidates."""
        # In order of length, which keeps padding low.
        order = sorted(range(len(sentences)), key=lambda index: len(sentences[index].text))
        parses = [b""] * len(sentences)
        # Without a memory zone, the vocabulary would grow with every new word.
        with measurements.time_stage("parse"), self._nlp.memory_zone():
            docs = self._pipe(
                [sentences[index].text for index in order], batch_size=self._batch_size
            )
            for index, doc in zip(order, docs, strict=True):
                parses[index] = extract_candidates(doc, sentences[index].verbs)
        return parses

    def check_health(self) -> None:
        """Raise `ModelError` unless the pipeline both tags and parses."""
        (doc,) = self._pipe(samples.SENTENCES[:1], batch_size=1)
        if not doc.has_annotation("DEP") or not (doc[1].tag_ or doc[1].pos_):
            raise ModelError(
                f"{self._model} does not both tag and parse; name a pipeline that does"
            )
        self.parse([Sentence(doc.text, DEFAULT_VERBS)], Measurements())


def _load_pipeline(model: Path, device: str) -> Language:
    """Load a pipeline without NER for the calling thread, which alone may use it."""
    if device == "cuda":
        if not thinc.util.has_cupy:  # type: ignore[attr-defined]
            raise MissingExtraError(f"cuda{str(torch.version.cuda)[:2]}", "spaCy on a GPU")
        thinc.api.require_gpu()
        # Two memory pools would starve each other. Before `require_gpu`, this call does nothing.
        thinc.api.use_pytorch_for_gpu_memory()
    return spacy.load(model, exclude=["ner"])


def extract_candidates(doc: Doc, verbs: Verbs) -> bytes:
    """Return the candidates of a sentence that spaCy has parsed, encoded."""
    constructions = find_constructions(doc, verbs)
    return serialize_candidates(doc.text, constructions, lambda word: word.lemma_ or word.text)
