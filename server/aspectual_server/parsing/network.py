"""The tensor half of `en_core_web_trf`: the encoder, spaCy's two heads, and the parser's layer."""

from typing import Self

import torch
from torch import Tensor, nn

from aspectual_server.models.encoder import AttentionLayout, Encoder, EncoderShape
from aspectual_server.parsing import PARSER_WIDTH
from aspectual_server.parsing.parser_kernel import ParserKernel


class ParserNetwork(nn.Module):
    """Maps each token to the parser's vector followed by the tagger's scores."""

    def __init__(self, shape: EncoderShape, *, feature_count: int) -> None:
        super().__init__()
        self.encoder = Encoder(shape)
        self.heads = nn.Linear(shape.width, feature_count)

    @classmethod
    def from_weights(cls, weights: dict[str, Tensor]) -> Self:
        """Build a network for inference around `weights`, without copying them."""
        with torch.device("meta"):
            network = cls(EncoderShape(), feature_count=len(weights["heads.bias"]))
        network.load_state_dict(weights, assign=True)
        return network.eval().requires_grad_(False)

    def forward(self, spans: AttentionLayout, token_ids: Tensor) -> tuple[Tensor, ...]:
        """Return (tokens, features). The heads are linear, so pooling into words can follow."""
        return (self.heads(self.encoder(spans, token_ids).float()),)


class MoveScorer(nn.Module):
    """The parser's one layer: from the words in a state's context to a score for each move."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        """weight: (context, width + 1, 2 * moves), whose last row is for an absent word."""
        super().__init__()
        self.weight, self.bias = nn.Buffer(weight), nn.Buffer(bias)

    def forward(self, table: Tensor, context: Tensor) -> Tensor:
        """table: (words + 1, width + 1); context: (states, context) -> (states, moves)."""
        scores = table[context.long()].flatten(1) @ self.weight.flatten(0, 1) + self.bias
        return torch.maximum(*scores.chunk(2, dim=1))


class TreeNetwork(nn.Module):
    """The encoder, the tagger and the transition parser on one device."""

    def __init__(self, network: ParserNetwork, scorer: MoveScorer, move_names: list[str]) -> None:
        super().__init__()
        self.network, self.encoder = network, network.encoder
        self.kernel = ParserKernel(scorer.weight, scorer.bias, move_names)

    def forward(
        self,
        spans: AttentionLayout,
        token_ids: Tensor,
        word_indexes: Tensor,
        weights: Tensor,
        word_offsets: Tensor,
        word_count: int,
    ) -> tuple[Tensor, ...]:
        """Return `pipeline.Trees` for the arguments that `Batch.get_tree_inputs` gives."""
        features = self.compute_features(spans, token_ids, word_indexes, weights, word_count)
        return (self.parse_features(features, word_offsets),)

    def compute_features(
        self,
        spans: AttentionLayout,
        token_ids: Tensor,
        word_indexes: Tensor,
        weights: Tensor,
        word_count: int,
    ) -> Tensor:
        """Return (words, features), pooled on the device."""
        by_token: Tensor = self.network(spans, token_ids)[0]
        features = by_token.new_zeros(word_count, by_token.shape[1])
        return features.index_add_(0, word_indexes, by_token * weights[:, None])

    def parse_features(
        self, features: Tensor, word_offsets: Tensor, trace: Tensor | None = None
    ) -> Tensor:
        """Return the trees of the sentences at `word_offsets`. `trace` is the kernel's."""
        arcs = self.kernel(features[:, :PARSER_WIDTH], word_offsets, trace)
        return torch.cat([arcs, features[None, :, PARSER_WIDTH:].argmax(2).to(arcs.dtype)])
