"""`en_core_web_trf` in fp32: this project's encoder under spaCy's own tagger and parser."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import spacy
from more_itertools import chunked
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import registry
from thinc.api import Model, deserialize_attr
from torch import Tensor, nn

from aspectual_server.models.encoder import AttentionLayout, Encoder
from aspectual_server.models.runtime_torch import TorchRuntime
from aspectual_server.models.spans import compute_offsets, iter_span_groups
from aspectual_server.parsing.weights import Transformer, read_transformer
from aspectual_server.parsing.word_pieces import PieceEncoder, build_piece_tokenizer

_TENSOR_READER = "aspectual.TensorReader.v1"
_MAX_CALL_TOKENS = 4096


class _IgnoredAttribute:
    """A stored attribute of the plug-in's listener that has no use here."""


@deserialize_attr.register(_IgnoredAttribute)
def _ignore_attribute(default: _IgnoredAttribute, *_: object) -> _IgnoredAttribute:
    return default


@registry.architectures(_TENSOR_READER)  # type: ignore[untyped-decorator]
def _build_tensor_reader(
    width: int, upstream: str, pooling: Model[Any, Any], grad_factor: float
) -> Model[Any, Any]:
    """Replace the plug-in's listener. Its stored form loads only into the same three nodes."""
    return Model(
        "tensor_reader",
        lambda model, docs, is_train: ([doc.tensor for doc in docs], None),
        dims={"nO": width},
        attrs={"_state": _IgnoredAttribute()},
        layers=[Model("pooling", lambda *_: (None, None), layers=[pooling])],
        refs={"pooling": pooling},
    )


class _EncoderOutput(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, spans: AttentionLayout, token_ids: Tensor) -> tuple[Tensor, ...]:
        return (self.encoder(spans, token_ids),)


class ExactPipeline:
    """The pipeline in `model`, with the encoder on `device`."""

    def __init__(self, model: Path, device: str, transformer: Transformer | None = None) -> None:
        overrides = {
            f"components.{name}.model.tok2vec.@architectures": _TENSOR_READER
            for name in ("tagger", "parser")
        }
        self.nlp: Language = spacy.load(model, exclude=["transformer", "ner"], config=overrides)
        network, piece_tables = transformer or read_transformer(model)
        self.piece_tokenizer = build_piece_tokenizer(piece_tables)
        encoder = _EncoderOutput(network.encoder)
        self._runtime = TorchRuntime(encoder, device=device, precision="fp32")

    def pipe(self, texts: Iterable[str], *, batch_size: int) -> Iterator[Doc]:
        """Yield the parse of each text, whose white space is collapsed."""
        for docs in chunked(map(self.nlp.make_doc, texts), batch_size):
            batch = PieceEncoder(self.piece_tokenizer, self.nlp.vocab.strings).encode(docs)
            groups = iter_span_groups(batch.span_lengths, _MAX_CALL_TOKENS)
            outputs = [
                self._runtime.run(batch.span_lengths[spans], batch.token_ids[tokens])[0]
                for spans, tokens in groups
            ]
            vectors = batch.pool_words(np.concatenate(outputs))
            for doc, start in zip(docs, compute_offsets(batch.word_counts), strict=False):
                doc.tensor = vectors[start : start + len(doc)]  # type: ignore[assignment]
            yield from self.nlp.pipe(docs)
