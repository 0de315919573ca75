"""Optimization of each head, and of the logistic regressions that calibrate them."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import optimize, special
from torch import Tensor
from torch.nn import functional

from aspectual_server.models.spans import Ints
from aspectual_server.ranking.classifier import CLASSES, GROUPS, LABELS
from aspectual_server.ranking.events import LEMMAS
from aspectual_server.ranking.network import (
    EVENT_HIDDEN_WIDTH,
    USE_HIDDEN_WIDTH,
    EventHead,
    UseHead,
)
from aspectual_server.ranking.prompts import INDICATOR_COUNT
from training.classifier.examples import WRITTEN_SOURCE, Example

_STEP_COUNT, _BATCH_SIZE = 450, 128
_LEARNING_RATE, _WEIGHT_DECAY = 2e-3, 0.5
_INPUT_DROPOUT, _HIDDEN_DROPOUT = 0.6, 0.3
_LABEL_SMOOTHING = 0.03
_WRITTEN_WEIGHT = _CLASS_LOSS_WEIGHT = 0.5
# The few indicators are scaled up, since they stand beside 1,536 standardized inputs.
_INDICATOR_SCALE = 3
_IGNORED_TARGET = -100  # the default `ignore_index` of torch

_LBFGS_ITERATIONS = 40
_BIAS_PENALTY, _CORRECTION_PENALTY = 0.5, 0.3
# A writer often spells a verb out because it is not the default event.
_DELETED_VERB_WEIGHT = 0.1
_CALIBRATION_PENALTY = 0.05


def train_use_head(use_vectors: Tensor, examples: Sequence[Example]) -> UseHead:
    """Return a head that predicts the label and the object class of `examples`."""
    torch.manual_seed(0)
    vector_width = use_vectors.shape[1] - INDICATOR_COUNT
    head = UseHead(vector_width // 2)
    head.mean[:vector_width] = use_vectors[:, :vector_width].mean(dim=0)
    head.scale[:vector_width] = 1 / use_vectors[:, :vector_width].std(dim=0)
    head.scale[vector_width:] = _INDICATOR_SCALE
    inputs = (use_vectors - head.mean) * head.scale

    labels = torch.tensor([LABELS.index(e.label) if e.label else _IGNORED_TARGET for e in examples])
    class_indexes = {name: index for index, name in enumerate(CLASSES)}
    classes = torch.tensor([class_indexes.get(e.object_class, _IGNORED_TARGET) for e in examples])
    is_written = torch.tensor([example.source == WRITTEN_SOURCE for example in examples])
    weights = torch.where(is_written, _WRITTEN_WEIGHT, 1.0)
    # This offset absorbs the written examples' higher rate of coercion, and is then discarded.
    written_offset = torch.zeros(USE_HIDDEN_WIDTH, requires_grad=True)

    parameters = [*head.parameters(), written_offset]
    optimizer = torch.optim.AdamW(parameters, weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, _STEP_COUNT)
    for rows in torch.randint(len(inputs), (_STEP_COUNT, _BATCH_SIZE)):
        batch = inputs[rows]
        batch[:, :vector_width] = functional.dropout(batch[:, :vector_width], _INPUT_DROPOUT)
        offsets = _INDICATOR_SCALE * is_written[rows, None] * written_offset
        hidden = functional.dropout((head.hidden(batch) + offsets).relu(), _HIDDEN_DROPOUT)
        label_logits, class_logits = head.output(hidden).split([len(LABELS), len(CLASSES)], dim=1)
        label_losses = functional.cross_entropy(
            label_logits, labels[rows], reduction="none", label_smoothing=_LABEL_SMOOTHING
        )
        class_loss = functional.cross_entropy(class_logits, classes[rows])
        optimizer.zero_grad()
        ((label_losses * weights[rows]).mean() + _CLASS_LOSS_WEIGHT * class_loss).backward()
        optimizer.step()
        schedule.step()
    return head.requires_grad_(False)


def train_event_head(
    mask_vectors: Tensor, verb_features: Tensor, examples: Sequence[Example]
) -> EventHead:
    """Return a head that maximizes the total probability of each example's acceptable events.

    An `nli` coercion without event labels counts with its deleted verb, at a lower weight.
    """
    head = EventHead(mask_vectors.shape[1]).requires_grad_(False)
    # The projection is fixed: the mask vectors' principal components, at a mean norm below 1.
    mean = mask_vectors.mean(dim=0)
    centered = mask_vectors - mean
    components = torch.linalg.eigh(centered.T @ centered).eigenvectors[:, -EVENT_HIDDEN_WIDTH:]
    head.projection.weight.copy_(components.T / centered.norm(dim=1).mean())
    head.projection.bias.copy_(-head.projection.weight @ mean)

    targets = [
        e.events or {e.deleted_verb} if e.label in ("coercion", "") else () for e in examples
    ]
    is_acceptable = torch.tensor([[lemma in target for lemma in LEMMAS] for target in targets])
    rows = is_acceptable.any(dim=1)
    weights = torch.tensor([1 if e.events else _DELETED_VERB_WEIGHT for e in examples])[rows]
    inputs, is_wrong = (mask_vectors[rows], verb_features[rows]), ~is_acceptable[rows]

    parameters = [head.feature_weights, head.output.weight, head.output.bias]
    for parameter in parameters:
        parameter.zero_().requires_grad_()
    optimizer = torch.optim.LBFGS(
        parameters, max_iter=_LBFGS_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        loss = -weights @ head(*inputs).masked_fill(is_wrong, -torch.inf).logsumexp(dim=1)
        loss += _BIAS_PENALTY * head.output.bias.square().sum()
        loss += _CORRECTION_PENALTY * head.output.weight.square().sum()
        loss.backward()
        return loss.detach()

    optimizer.step(compute_loss)
    return head.requires_grad_(False)


def fit_calibration(
    terms: NDArray[np.float64], groups: Ints, examples: Sequence[Example]
) -> NDArray[np.float64]:
    """Return each group's regression weights for `terms`: (groups, terms).

    The first term is the intercept. No other may count against coercion.
    """
    signs = np.array([1 if example.label == "coercion" else -1 for example in examples])
    weights = np.array([example.weight for example in examples])

    def compute_loss(coefficients: NDArray[np.float64], group: int) -> float:
        log_likelihoods = special.log_expit(signs * (terms @ coefficients))
        penalty = _CALIBRATION_PENALTY * coefficients[1:] @ coefficients[1:]
        return penalty - (weights * (groups == group)) @ log_likelihoods

    start, bounds = np.zeros(terms.shape[1]), [(None, None)] + [(0, None)] * (terms.shape[1] - 1)
    return np.array(
        [optimize.minimize(compute_loss, start, (g,), bounds=bounds).x for g in range(len(GROUPS))]
    )
