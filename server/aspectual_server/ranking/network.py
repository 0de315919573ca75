"""The masked language model, and the trained heads that reduce its vectors to a few logits."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectual_server.models.encoder import AttentionLayout, Encoder, EncoderShape
from aspectual_server.models.runtime_torch import TorchRuntime
from aspectual_server.ranking.classifier import CLASSES, LABELS
from aspectual_server.ranking.events import LEMMAS
from aspectual_server.ranking.prompts import INDICATOR_COUNT

MISSING_TOKEN_LOGIT = -1e4
"""The output bias of a verb form that is not a single token."""
USE_HIDDEN_WIDTH, EVENT_HIDDEN_WIDTH = 192, 64
VERB_FEATURE_COUNT = 3

# The layers whose outputs are summed, with 0 for the embeddings. The early ones encode a noun's
# class, and the late ones its relation to the verb. Cross-validation chose them.
_FOCUS_LAYERS = (6, 8, 10, 11, 12)
_OBJECT_LAYERS = (0, 2, 6, 8, 10, 12)
# A form that is not a token takes the other form's log-probability, less this.
_MISSING_FORM_PENALTY = 2.0
_HEAD_WIDTH = 64


class Features(NamedTuple):
    """The heads' inputs, with one row for each span."""

    use_vector: Tensor
    """(spans, 2 * width + indicators): the focus's vector, the object's, and the indicators."""
    mask_vector: Tensor
    """(spans, width): the input of the language model's output layer at the focus."""
    verb_features: Tensor
    """(spans, lemmas, 3): each lemma's log-probability as an "-ing" form at the focus, its
    log-probability as an infinitive, and its highest cosine similarity to a token of the span."""


class FeatureNetwork(nn.Module):
    """The pretrained model, with its output layer restricted to the event lemmas."""

    def __init__(self, shape: EncoderShape) -> None:
        super().__init__()
        self.encoder = Encoder(shape)
        self.transform = nn.Linear(shape.width, shape.width)
        self.norm = nn.LayerNorm(shape.width)
        self.gerunds = nn.Linear(shape.width, len(LEMMAS))
        self.infinitives = nn.Linear(shape.width, len(LEMMAS))
        self.mean_embedding = nn.Buffer(torch.zeros(shape.width))
        self.lemma_directions = nn.Buffer(torch.zeros(shape.width, len(LEMMAS)))

    @classmethod
    def from_weights(cls, weights: Mapping[str, Tensor]) -> Self:
        """Return a network for inference that holds `weights`, whose sizes determine its shape."""
        vocabulary_size, width = weights["encoder.tokens.weight"].shape
        shape = EncoderShape(
            vocabulary_size=vocabulary_size,
            width=width,
            inner_width=4 * width,
            head_count=width // _HEAD_WIDTH,
            layer_count=sum(name.endswith("expand.bias") for name in weights),
        )
        with torch.device("meta"):
            network = cls(shape)
        network.load_state_dict(weights, assign=True)
        return network.eval().requires_grad_(False)

    def forward(
        self, spans: AttentionLayout, token_ids: Tensor, positions: Tensor, indicators: Tensor
    ) -> tuple[Tensor, ...]:
        """Return the `Features` of the prompts that `prompts.build_inputs` encoded."""
        states = [self.encoder.embed(spans, token_ids)]
        for layer in self.encoder.layers:
            states.append(layer(states[-1], spans))
        starts = spans.lengths.cumsum(0) - spans.lengths
        focus, infinitive, object_first, object_last = (positions + starts[:, None]).unbind(1)

        def sum_layers(indexes: Tensor, layers: tuple[int, ...]) -> Tensor:
            first, *rest = (states[min(layer, len(states) - 1)][indexes] for layer in layers)
            return sum(rest, start=first.float())

        first, last = (sum_layers(index, _OBJECT_LAYERS) for index in (object_first, object_last))
        use_parts = sum_layers(focus, _FOCUS_LAYERS), (first + last) / 2, indicators.float()
        mask_vector, infinitive_vector = (
            self.norm(functional.gelu(self.transform(states[-1][indexes].float())))
            for indexes in (focus, infinitive)
        )
        as_gerund = self.gerunds(mask_vector).log_softmax(1)
        as_infinitive = self.infinitives(infinitive_vector).log_softmax(1)
        verb_features = (
            _fill_missing_forms(as_gerund, as_infinitive),
            _fill_missing_forms(as_infinitive, as_gerund),
            self._compute_similarities(spans, token_ids),
        )
        return torch.cat(use_parts, dim=1), mask_vector, torch.stack(verb_features, dim=2)

    def _compute_similarities(self, spans: AttentionLayout, token_ids: Tensor) -> Tensor:
        """Measure how closely each span mentions each lemma, as "translator" does "translate"."""
        embeddings = self.encoder.tokens(token_ids).float() - self.mean_embedding
        similarities = functional.normalize(embeddings, dim=1) @ self.lemma_directions
        span_indexes = (spans.positions == 0).long().cumsum(0) - 1
        maxima = similarities.new_zeros(spans.lengths.shape[0], len(LEMMAS))
        indexes = span_indexes[:, None].expand_as(similarities)
        return maxima.scatter_reduce(0, indexes, similarities, "amax")


class UseHead(nn.Module):
    """Maps `Features.use_vector` to one logit for each of `LABELS`, then for each of `CLASSES`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        input_width = 2 * width + INDICATOR_COUNT
        self.mean = nn.Buffer(torch.zeros(input_width))
        self.scale = nn.Buffer(torch.ones(input_width))
        self.hidden = nn.Linear(input_width, USE_HIDDEN_WIDTH)
        self.output = nn.Linear(USE_HIDDEN_WIDTH, len(LABELS) + len(CLASSES))

    def forward(self, use_vector: Tensor) -> Tensor:
        """Return (spans, labels + classes)."""
        hidden = self.hidden((use_vector - self.mean) * self.scale).relu()
        return self.output(hidden)  # type: ignore[no-any-return]


class EventHead(nn.Module):
    """A log-linear model of the event: the verb features, a bias, and a low-rank correction."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.feature_weights = nn.Parameter(torch.zeros(VERB_FEATURE_COUNT))
        self.projection = nn.Linear(width, EVENT_HIDDEN_WIDTH)
        self.output = nn.Linear(EVENT_HIDDEN_WIDTH, len(LEMMAS))

    def forward(self, mask_vector: Tensor, verb_features: Tensor) -> Tensor:
        """Return log-probabilities: (spans, lemmas)."""
        correction: Tensor = self.output(self.projection(mask_vector))
        return ((verb_features * self.feature_weights).sum(2) + correction).log_softmax(1)


class Heads(nn.Module):
    """All that is trained for ranking. `training.classifier` writes their weights."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.window, self.cloze, self.event = UseHead(width), UseHead(width), EventHead(width)


class RankingNetwork(FeatureNetwork):
    """The pretrained model with its heads, so that only logits leave the device."""

    def __init__(self, shape: EncoderShape) -> None:
        super().__init__(shape)
        self.heads = Heads(shape.width)

    def forward(
        self, spans: AttentionLayout, token_ids: Tensor, positions: Tensor, indicators: Tensor
    ) -> tuple[Tensor, ...]:
        """Return the outputs of the window head, the cloze head and the event head.

        The first applies to premise windows, and the others to cloze prompts. The last is the
        largest, so it is returned in half precision.
        """
        features = Features(*super().forward(spans, token_ids, positions, indicators))
        return (
            self.heads.window(features.use_vector),
            self.heads.cloze(features.use_vector),
            self.heads.event(features.mask_vector, features.verb_features).half(),
        )


def load_network(directory: Path) -> RankingNetwork:
    """Return the network that was converted for torch in `directory`."""
    return RankingNetwork.from_weights(torch.load(directory / "network.pt", weights_only=True))


def load_gpu_runtime(directory: Path) -> TorchRuntime:
    """Return the conversion in `directory` on the GPU."""
    return TorchRuntime(load_network(directory), device="cuda", precision="fp16")


def _fill_missing_forms(log_probabilities: Tensor, other_form: Tensor) -> Tensor:
    is_missing = log_probabilities < MISSING_TOKEN_LOGIT / 2
    return torch.where(is_missing, other_form - _MISSING_FORM_PENALTY, log_probabilities)
