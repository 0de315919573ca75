"""The RoBERTa encoder, written once for every device and runtime. It knows nothing of spaCy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor, nn
from torch.nn import functional

from aspectual_server.models.spans import PADDING_ID


@dataclass(frozen=True, kw_only=True)
class EncoderShape:
    """The sizes of an encoder. The defaults are those of roberta-base."""

    vocabulary_size: int = 50265
    position_count: int = 514
    width: int = 768
    inner_width: int = 3072
    head_count: int = 12
    layer_count: int = 12


class AttentionLayout(Protocol):
    """The spans of a flat batch. Each runtime supplies the attention that suits its device."""

    lengths: Tensor
    """(spans,)"""
    positions: Tensor
    """(tokens,): each token's index within its span."""

    def attend(self, projections: Tensor, head_count: int, bias: Tensor | None) -> Tensor:
        """Run self-attention within each span: (tokens, 3 * width) -> (tokens, width).

        `bias` is added to the scores: (heads, length, length), for the longest allowed span.
        """


class Layer(nn.Module):
    """Self-attention and a feed-forward block, each followed by its layer norm."""

    def __init__(self, shape: EncoderShape) -> None:
        super().__init__()
        self.head_count = shape.head_count
        self.attention_in = nn.Linear(shape.width, 3 * shape.width)
        self.attention_out = nn.Linear(shape.width, shape.width)
        self.attention_norm = nn.LayerNorm(shape.width)
        self.expand = nn.Linear(shape.width, shape.inner_width)
        self.contract = nn.Linear(shape.inner_width, shape.width)
        self.output_norm = nn.LayerNorm(shape.width)

    def forward(self, hidden: Tensor, spans: AttentionLayout, bias: Tensor | None = None) -> Tensor:
        """Transform `hidden`: (tokens, width). `bias` is passed to `spans.attend`."""
        attended = spans.attend(self.attention_in(hidden), self.head_count, bias)
        hidden = self.attention_norm(hidden + self.attention_out(attended))
        inner = functional.gelu(self.expand(hidden))
        return self.output_norm(hidden + self.contract(inner))  # type: ignore[no-any-return]


class Encoder(nn.Module):
    """Maps token ids to one contextual vector a token."""

    def __init__(self, shape: EncoderShape) -> None:
        super().__init__()
        self.shape = shape
        self.tokens = nn.Embedding(shape.vocabulary_size, shape.width)
        self.positions = nn.Embedding(shape.position_count, shape.width)
        self.norm = nn.LayerNorm(shape.width)
        self.layers = nn.ModuleList(Layer(shape) for _ in range(shape.layer_count))

    def forward(self, spans: AttentionLayout, token_ids: Tensor) -> Tensor:
        """Run every layer: (tokens,) -> (tokens, width)."""
        return self.run_layers(self.embed(spans, token_ids), spans, slice(None))

    def embed(self, spans: AttentionLayout, token_ids: Tensor) -> Tensor:
        """Return the first layer's input: (tokens, width)."""
        positions = self.positions(spans.positions + PADDING_ID + 1)
        return self.norm(self.tokens(token_ids) + positions)  # type: ignore[no-any-return]

    def run_layers(self, hidden: Tensor, spans: AttentionLayout, layers: slice) -> Tensor:
        """Pass `hidden` through a range of the layers."""
        for layer in list(self.layers)[layers]:
            hidden = layer(hidden, spans)
        return hidden


def rename_weights(weights: Mapping[str, Tensor], renames: Mapping[str, str]) -> dict[str, Tensor]:
    """Return another library's RoBERTa weights under the names of a network's `encoder`.

    `renames` are applied in order to each name. They must name the segment embeddings
    `encoder.segments`, which are added to the positions' because there is only one segment.
    """
    renamed = {}
    for name, tensor in weights.items():
        for old, new in renames.items():
            name = name.replace(old, new)
        renamed[name] = tensor
    segment = renamed.pop("encoder.segments.weight")[0]
    renamed["encoder.positions.weight"] = renamed["encoder.positions.weight"] + segment
    return renamed
