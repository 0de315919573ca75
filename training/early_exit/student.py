"""The exits with their confidence head, and their losses against the teacher."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectual_server.models.quantization import quantize_rows
from aspectual_server.models.runtime_torch import attend_rows
from aspectual_server.parsing import PARSER_WIDTH
from aspectual_server.parsing.confidence import LABELS, MAX_ANCHOR_DISTANCE, PAIR_WIDTH
from aspectual_server.parsing.early_exit import (
    FIRST_LAYERS,
    MAX_TOKEN_DISTANCE,
    Exits,
    build_distance_indexes,
)
from aspectual_server.parsing.network import MoveScorer, TreeNetwork
from training.early_exit.targets import DEFAULT_ANCHOR_WEIGHT, ROW_LENGTH

Batch = dict[str, Tensor]
"""Rows from `targets`, with the teacher's `features` and dense `labels`."""

LOSS_WEIGHTS = {"vectors": 0.05, "tags": 1.0, "moves": 2.0, "labels": 1.5}
DROPOUT = 0.05
# A parser state counts this much more if an aspectual verb is next in the buffer or on the stack.
ANCHOR_STATE_WEIGHT = 4.0
_NEAREST_CONTEXT_SLOTS = [0, 2, 3]
_MASKED = -1e4


class PackedLayout:
    """An `AttentionLayout` for rows that each hold several spans."""

    def __init__(self, positions: Tensor) -> None:
        self.positions = positions.long()
        spans = (positions == 0).cumsum(1)
        self._mask = torch.where(spans[:, None, :, None] == spans[:, None, None, :], 0.0, _MASKED)

    def attend(self, projections: Tensor, head_count: int, bias: Tensor | None) -> Tensor:
        """(rows, length, 3 * width) -> (rows, length, width)."""
        mask = self._mask if bias is None else self._mask + bias
        return attend_rows(projections, head_count, mask.to(projections.dtype))


class TrainableConfidenceHead(nn.Module):
    """`confidence.ConfidenceHead` in torch."""

    def __init__(self) -> None:
        super().__init__()
        self.distances = nn.Embedding(2 * MAX_ANCHOR_DISTANCE + 1, PAIR_WIDTH)
        self.labels = nn.Linear(PAIR_WIDTH, len(LABELS))
        nn.init.normal_(self.distances.weight, std=0.3)
        nn.init.constant_(self.labels.bias, -6)  # nearly every label is false

    def forward(self, as_anchor: Tensor, as_word: Tensor, anchors: Tensor) -> Tensor:
        """Return logits, (rows, anchors, words, labels), from two (rows, words, width) vectors."""
        distances = torch.arange(ROW_LENGTH, device=anchors.device) - anchors[..., None]
        distances = distances.clamp(-MAX_ANCHOR_DISTANCE, MAX_ANCHOR_DISTANCE) + MAX_ANCHOR_DISTANCE
        # Products with indicators have a far quicker gradient than lookups of so few rows.
        distance_vectors = one_hot(distances, len(self.distances.weight)) @ self.distances.weight
        anchor_vectors = one_hot(anchors, ROW_LENGTH) @ as_anchor
        return self.labels(
            (anchor_vectors[:, :, None] + as_word[:, None] + distance_vectors).relu()
        )


class Student(nn.Module):
    """What is trained. `teacher` and `scorer` stay frozen, outside of its parameters."""

    def __init__(self, teacher: TreeNetwork, scorer: MoveScorer) -> None:
        super().__init__()
        self.exits = Exits(teacher.network.heads.out_features)
        self.confidence = TrainableConfidenceHead()
        self._frozen = teacher.encoder, scorer, teacher.kernel.move_types
        self.distance_indexes = nn.Buffer(build_distance_indexes(ROW_LENGTH), persistent=False)

    @torch.no_grad()
    def initialize(self, batch: Batch) -> None:
        """Measure the exits' inputs, and start each attention head on a neighbour of its own."""
        distances = torch.arange(-MAX_TOKEN_DISTANCE, MAX_TOKEN_DISTANCE + 1)
        preferred = torch.tensor([-1, 1, -2, 2, -3, 3, -1, 1])[:, None]
        slopes = torch.tensor([2, 2, 0.8, 0.8, 0.3, 0.3, 0.1, 0.1])[:, None]
        inputs = self.compute_inputs(batch, PackedLayout(batch["positions"]))
        for exit_, hidden in zip(self.exits.children(), inputs, strict=True):
            hidden = hidden[batch["token_words"] >= 0]
            exit_.standardizer.mean.copy_(hidden.mean(0))
            exit_.standardizer.deviation.copy_(hidden.std(0))
            exit_.distance_biases.copy_((-slopes * (distances - preferred).abs()).clamp(min=-8))

    @torch.no_grad()
    def compute_inputs(self, batch: Batch, spans: PackedLayout) -> tuple[Tensor, Tensor]:
        """Return what each exit reads of the encoder."""
        encoder, token_ids = self._frozen[0], batch["token_ids"]
        embeddings = encoder.embed(spans, token_ids)
        return embeddings.float(), encoder.run_layers(embeddings, spans, FIRST_LAYERS).float()

    def forward(self, batch: Batch) -> Tensor:
        """Return the losses: (exits, `LOSS_WEIGHTS`)."""
        spans, device = PackedLayout(batch["positions"]), batch["positions"].device.type
        pooling = one_hot(batch["token_words"], ROW_LENGTH).mT * batch["token_weights"][:, None]
        expected_moves = self.score_moves(batch["features"], batch)
        state, losses = 0, []
        for exit_, hidden in zip(
            self.exits.children(), self.compute_inputs(batch, spans), strict=True
        ):
            biases = exit_.distance_biases[..., self.distance_indexes]
            with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
                projected = exit_.project(functional.dropout(hidden, DROPOUT, self.training))
                _, state = exit_(projected + state, spans, biases)
            output = exit_.heads(pooling @ state.float())  # again, in fp32
            losses.append(self.compute_losses(output, expected_moves, batch))
        return torch.stack(losses)

    def compute_losses(self, output: Tensor, expected_moves: Tensor, batch: Batch) -> Tensor:
        """Compare one exit's (rows, words, width) `output` with the teacher."""
        expected, anchors = batch["features"], batch["anchors"].long()
        features, *vectors = output.split([expected.shape[2], PAIR_WIDTH, PAIR_WIDTH], -1)
        sentences, anchor_weights = batch["word_sentences"], batch["anchor_weights"].float()
        is_word = (sentences >= 0).float()
        extra_weights = (anchor_weights[:, None] - 1).clamp(min=0) @ one_hot(anchors, ROW_LENGTH)
        extra_weights = extra_weights[:, 0]

        nearest = batch["contexts"][..., _NEAREST_CONTEXT_SLOTS].long()
        emphasis = extra_weights.gather(1, nearest.flatten(1).clamp(min=0)).view_as(nearest)
        emphasis = (emphasis * (nearest >= 0)).amax(-1) / (DEFAULT_ANCHOR_WEIGHT - 1)
        state_weights = (batch["valid_types"] != 0) * (1 + (ANCHOR_STATE_WEIGHT - 1) * emphasis)

        label_losses = functional.binary_cross_entropy_with_logits(
            self.confidence(*vectors, anchors), batch["labels"].float(), reduction="none"
        )
        is_in_sentence = sentences.gather(1, anchors)[..., None] == sentences[:, None]
        tags, expected_tags = features[..., PARSER_WIDTH:], expected[..., PARSER_WIDTH:]
        weighted_losses = [
            ((features - expected)[..., :PARSER_WIDTH].square().mean(-1), is_word),
            (compute_divergence(tags, expected_tags), is_word + extra_weights),
            (compute_divergence(self.score_moves(features, batch), expected_moves), state_weights),
            ((label_losses.sum(-1) * is_in_sentence).sum(-1), anchor_weights),
        ]
        return torch.stack(
            [(loss * weight).sum() / weight.sum() for loss, weight in weighted_losses]
        )

    def score_moves(self, features: Tensor, batch: Batch) -> Tensor:
        """Score the valid moves in the states that the teacher's parse went through."""
        _, scorer, move_types = self._frozen
        # As in `GreedyParser`, a last word stands for no word, and a last column says so.
        table = functional.pad(features[..., :PARSER_WIDTH], (0, 1, 0, 1))
        table[:, -1, -1] = 1
        row_starts = torch.arange(len(table), device=table.device) * table.shape[1]
        contexts = batch["contexts"].long() % table.shape[1] + row_starts[:, None, None]
        scores = scorer(table.flatten(0, 1), contexts.flatten(0, 1)).unflatten(0, (len(table), -1))
        is_valid = (batch["valid_types"].int()[..., None] >> move_types) & 1 == 1
        return scores.masked_fill(~is_valid, _MASKED)

    def save(self, path: Path) -> None:
        """Write the weights, with the layers' matrices quantized as the CPU will run them."""
        arrays = {}
        for name, weight in self.state_dict().items():
            if weight.ndim == 2 and (".layers." in name or ".projection." in name):
                weight, arrays[f"{name}.scales"] = quantize_rows(weight)
            arrays[name] = weight
        np.savez_compressed(path, **{name: array.cpu().numpy() for name, array in arrays.items()})


def one_hot(indexes: Tensor, size: int) -> Tensor:
    """Return indicator vectors in fp32, which are all zeros for an index out of range."""
    return (indexes[..., None] == torch.arange(size, device=indexes.device)).float()


def compute_divergence(scores: Tensor, expected_scores: Tensor) -> Tensor:
    """Return the Kullback-Leibler divergence along the last axis."""
    expected = expected_scores.log_softmax(-1)
    return (expected.exp() * (expected - scores.log_softmax(-1))).sum(-1)
