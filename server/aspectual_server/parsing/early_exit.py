"""Early exits: small networks that predict what the encoder's last layer would give.

On a CPU the network is cut into three stages. Each returns its features by token, and all but
the last also return a state, which the next stage takes.
"""

import numpy as np
import torch
from torch import Tensor, nn

from aspectual_server.models.encoder import AttentionLayout, EncoderShape, Layer
from aspectual_server.parsing.batches import MAX_SPAN_LENGTH
from aspectual_server.parsing.confidence import EXIT_WEIGHTS, PAIR_WIDTH
from aspectual_server.parsing.network import ParserNetwork

EXIT_SHAPE = EncoderShape(width=256, inner_width=512, head_count=8)
FIRST_LAYERS = slice(3)
"""The encoder's layers that run before the second exit."""
MAX_TOKEN_DISTANCE = 24
"""Tokens that are further apart count as equally far."""

_ENCODER_WIDTH = EncoderShape().width


class Standardizer(nn.Module):
    """Centres and scales each channel, since a few of the encoder's are far larger than most."""

    def __init__(self) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(_ENCODER_WIDTH))
        self.deviation = nn.Buffer(torch.ones(_ENCODER_WIDTH))

    def forward(self, hidden: Tensor) -> Tensor:
        """(..., encoder width) in and out."""
        return (hidden - self.mean) / self.deviation


class Exit(nn.Module):
    """A few narrow layers."""

    def __init__(self, *, layer_count: int, feature_count: int) -> None:
        super().__init__()
        self.standardizer, self.projection = (
            Standardizer(),
            nn.Linear(_ENCODER_WIDTH, EXIT_SHAPE.width),
        )
        self.norm = nn.LayerNorm(EXIT_SHAPE.width)
        self.layers = nn.ModuleList(Layer(EXIT_SHAPE) for _ in range(layer_count))
        # How much each head attends to a token for its distance alone.
        self.distance_biases = nn.Parameter(
            torch.zeros(layer_count, EXIT_SHAPE.head_count, 2 * MAX_TOKEN_DISTANCE + 1)
        )
        self.heads = nn.Linear(EXIT_SHAPE.width, feature_count + 2 * PAIR_WIDTH)

    def project(self, hidden: Tensor) -> Tensor:
        """(..., encoder width) -> (..., exit width)."""
        return self.projection(self.standardizer(hidden))  # type: ignore[no-any-return]

    def forward(
        self, state: Tensor, spans: AttentionLayout, biases: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return each token's features followed by its confidence vectors, and the last state.

        `biases` is `distance_biases` for each pair of positions: (layers, heads, length, length).
        """
        state = self.norm(state)
        for layer, bias in zip(self.layers, biases, strict=True):
            state = layer(state, spans, bias)
        return self.heads(state), state


class Exits(nn.Module):
    """The exit on the token embeddings, and the one after the encoder's first layers."""

    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.first = Exit(layer_count=4, feature_count=feature_count)
        self.second = Exit(layer_count=2, feature_count=feature_count)


def load_exits(feature_count: int) -> Exits:
    """Return the trained exits, whose matrices are stored as scaled integers."""
    exits, weights = Exits(feature_count), {}
    with np.load(EXIT_WEIGHTS) as stored:
        for name in exits.state_dict():
            scales = stored.get(f"exits.{name}.scales", 1)
            weights[name] = torch.tensor(stored[f"exits.{name}"] * scales)
    exits.load_state_dict(weights)
    return exits.eval().requires_grad_(False)


def build_distance_indexes(length: int) -> Tensor:
    """Return the index into `Exit.distance_biases` of each pair of positions: (length, length)."""
    positions = torch.arange(length)
    distances = positions[None, :] - positions[:, None]
    return distances.clamp(-MAX_TOKEN_DISTANCE, MAX_TOKEN_DISTANCE) + MAX_TOKEN_DISTANCE


class _ExitStage(nn.Module):
    def __init__(self, network: ParserNetwork, exit_: Exit) -> None:
        super().__init__()
        self.encoder, self.exit = network.encoder, exit_
        self.biases = nn.Buffer(exit_.distance_biases[..., build_distance_indexes(MAX_SPAN_LENGTH)])


class _FirstStage(_ExitStage):
    def forward(self, spans: AttentionLayout, token_ids: Tensor) -> tuple[Tensor, ...]:
        state = self.exit.project(self.encoder.embed(spans, token_ids))
        return self.exit(state, spans, self.biases)  # type: ignore[no-any-return]


class _SecondStage(_ExitStage):
    def forward(
        self, spans: AttentionLayout, token_ids: Tensor, state: Tensor
    ) -> tuple[Tensor, ...]:
        hidden = self.encoder.run_layers(self.encoder.embed(spans, token_ids), spans, FIRST_LAYERS)
        features, _ = self.exit(self.exit.project(hidden) + state, spans, self.biases)
        return features, hidden


class _LastStage(nn.Module):
    def __init__(self, network: ParserNetwork) -> None:
        super().__init__()
        self.encoder, self.heads = network.encoder, network.heads

    def forward(self, spans: AttentionLayout, _: Tensor, hidden: Tensor) -> tuple[Tensor, ...]:
        last_layers = slice(FIRST_LAYERS.stop, None)
        return (self.heads(self.encoder.run_layers(hidden, spans, last_layers)),)


def build_stages(network: ParserNetwork) -> list[nn.Module]:
    """Return `network` cut at the trained exits."""
    exits = load_exits(network.heads.out_features)
    first, second = _FirstStage(network, exits.first), _SecondStage(network, exits.second)
    return [first, second, _LastStage(network)]
