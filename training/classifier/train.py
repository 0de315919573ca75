"""Train the heads, write their weights, and print their cross-validated metrics."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import click
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from aspectual import read_candidates
from aspectual_server.models.spans import Floats
from aspectual_server.ranking.classifier import (
    WEIGHTS_PATH,
    Classifier,
    ClozeEvidence,
    get_groups,
    get_terms,
)
from aspectual_server.ranking.events import EventWriter, compute_probabilities
from aspectual_server.ranking.premises import get_anchor_lemma, is_excluded
from training.classifier.examples import (
    WRITTEN_SOURCE,
    Example,
    iter_labelled_examples,
    iter_written_examples,
)
from training.classifier.features import FeatureExtractor
from training.classifier.heads import fit_calibration, train_event_head, train_use_head
from training.classifier.metrics import print_metrics

Weights = dict[str, NDArray[np.generic]]

_FOLD_COUNT = 5
_MIN_HALF_PRECISION_SIZE = 10_000


@click.command()
@click.argument("candidates_path", type=Path)
@click.argument("cache_directory", type=Path)
def main(candidates_path: Path, cache_directory: Path) -> None:
    """Train on CANDIDATES_PATH, from `collect`, keeping features in CACHE_DIRECTORY."""
    examples = load_training_examples(candidates_path)
    premises = [example.premise for example in examples]
    extractor, groups = FeatureExtractor(cache_directory), get_groups(premises)
    is_real = np.array([example.source != WRITTEN_SOURCE for example in examples])
    has_label = np.array([bool(example.label) for example in examples])
    is_calibrated = is_real & has_label
    weights: Weights = {"anchors": np.array(sorted(set(map(get_anchor_lemma, premises))))}

    def select(rows: Sequence[int]) -> list[Example]:
        return [examples[row] for row in rows]

    def calibrate(terms: NDArray[np.float64], rows: NDArray[np.int64]) -> NDArray[np.float64]:
        is_used = is_calibrated[rows]
        return fit_calibration(terms[is_used], groups[rows[is_used]], select(rows[is_used]))

    windows = extractor.compute_window_features(premises)
    window_head, window_logits = cross_validate(train_use_head, [windows.use_vector], examples)
    weights["window_calibration"] = calibrate(get_terms(window_logits), np.arange(len(examples)))

    # The cloze heads are trained on the premises that the server would give them.
    gate = Classifier({**weights, "cloze_calibration": np.empty(0)})
    is_plausible = np.isin(range(len(examples)), gate.find_plausible_rows(groups, window_logits))
    is_passage = [bool(example.events or example.premise.context_before) for example in examples]
    rows = np.flatnonzero(np.where(is_real, is_plausible, is_passage))
    clozes = extractor.compute_cloze_features([premises[row] for row in rows])
    cloze_head, cloze_logits = cross_validate(train_use_head, [clozes.use_vector], select(rows))
    event_inputs = [clozes.mask_vector, clozes.verb_features]
    event_head, event_logits = cross_validate(train_event_head, event_inputs, select(rows))
    distributions = compute_probabilities(event_logits)
    evidence = ClozeEvidence(rows, cloze_logits, distributions)
    weights["cloze_calibration"] = calibrate(get_terms(window_logits, evidence), rows)

    heads = nn.ModuleDict({"window": window_head, "cloze": cloze_head, "event": event_head})
    for name, tensor in heads.state_dict().items():
        is_large = tensor.numel() >= _MIN_HALF_PRECISION_SIZE
        weights[name] = (tensor.half() if is_large else tensor).numpy()
    np.savez_compressed(WEIGHTS_PATH, **weights)

    scores = Classifier(weights).build_scores(groups, window_logits, evidence)
    EventWriter().write_events(
        [scores[row] for row in rows],
        in_context=distributions,
        without_context=distributions,
        has_context=[False] * len(rows),
    )
    # Candidates that were selected for labelling would distort the metrics.
    scored = zip(examples, scores, strict=True)
    print_metrics([(e, score) for e, score in scored if e.source != WRITTEN_SOURCE and e.weight])


def load_training_examples(candidates_path: Path) -> list[Example]:
    """Return the written examples, and the clear cases of the sources that are not held out."""
    labelled = iter_labelled_examples(read_candidates(candidates_path))
    return [
        example
        for example in (*labelled, *iter_written_examples())
        if not (
            example.is_held_out or example.label == "borderline" or is_excluded(example.premise)
        )
    ]


def cross_validate(
    train_head: Callable[..., nn.Module], inputs: Sequence[Tensor], examples: Sequence[Example]
) -> tuple[nn.Module, Floats]:
    """Return a head trained on all `examples`, and outputs from heads that never saw their source.

    `train_head` is called with the rows of `inputs`, and their examples. Written examples are in
    no fold, so their outputs come from the first head.
    """

    def train_on(is_used: Tensor) -> nn.Module:
        used = [examples[row] for row in is_used.nonzero()[:, 0]]
        return train_head(*(tensor[is_used] for tensor in inputs), used)

    head = train_on(torch.ones(len(examples), dtype=torch.bool))
    outputs = head(*inputs)
    for sources in _split_sources(examples):
        is_in_fold = torch.tensor([example.source in sources for example in examples])
        outputs[is_in_fold] = train_on(~is_in_fold)(*(tensor[is_in_fold] for tensor in inputs))
    return head, outputs.numpy()


def _split_sources(examples: Sequence[Example]) -> list[set[str]]:
    """Assign whole sources to folds of about equal size."""
    sizes = Counter(example.source for example in examples if example.source != WRITTEN_SOURCE)
    folds: list[set[str]] = [set() for _ in range(_FOLD_COUNT)]
    for source, _ in sizes.most_common():
        min(folds, key=lambda fold: sum(sizes[name] for name in fold)).add(source)
    return folds


if __name__ == "__main__":
    main()
