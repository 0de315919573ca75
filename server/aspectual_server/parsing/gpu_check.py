"""Checks of the GPU's runtime and kernel. Each returns what it saw, or raises `CheckError`."""

import copy
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import torch

from aspectual_server.models.encoder import EncoderShape
from aspectual_server.models.runtime import MAX_RELATIVE_ERRORS, compute_relative_error
from aspectual_server.models.runtime_torch import PaddedLayout, TorchRuntime
from aspectual_server.models.spans import END_ID, Floats, compute_offsets
from aspectual_server.parsing import CONTEXT_SIZE, PARSER_WIDTH
from aspectual_server.parsing.batches import Batch, build_batch
from aspectual_server.parsing.network import MoveScorer, ParserNetwork, TreeNetwork
from aspectual_server.parsing.parser_kernel import MOVE_TYPES

_SMALL_SHAPE = EncoderShape(
    vocabulary_size=500, width=64, inner_width=256, head_count=1, layer_count=1
)
_TAG_COUNT, _MOVE_COUNT = 49, 106
_WEIGHT_DEVIATION = 0.02  # RoBERTa's own at the start of training
_THREAD_COUNT = 16
_FULL_BATCH_SENTENCES = 800
_TIMED_SECONDS = {"cuda": 3.0, "cpu": 0.1}
# Seeded weights give many near ties, which half precision may turn.
_MIN_TAG_AGREEMENT = 0.95


class CheckError(Exception):
    """The runtime did not do what was asked."""


class SeededParser:
    """The parser's network with seeded weights, in the runtimes that serve it on `device`."""

    def __init__(self, device: str) -> None:
        torch.manual_seed(0)
        self._rng = np.random.default_rng(0)
        self._shape = EncoderShape() if device == "cuda" else _SMALL_SHAPE
        network = ParserNetwork(self._shape, feature_count=PARSER_WIDTH + _TAG_COUNT)
        for name, weight in network.eval().requires_grad_(False).named_parameters():
            is_norm_scale = weight.ndim == 1 and name.endswith("weight")
            weight.normal_(1 if is_norm_scale else 0, _WEIGHT_DEVIATION)
        move_weights = torch.randn(CONTEXT_SIZE, PARSER_WIDTH + 1, 2 * _MOVE_COUNT)
        scorer = MoveScorer(move_weights, torch.zeros(2 * _MOVE_COUNT))
        move_names = [MOVE_TYPES[index % len(MOVE_TYPES)] for index in range(_MOVE_COUNT)]
        precision = "fp16" if device == "cuda" else "fp32"
        self.reference = TorchRuntime(copy.deepcopy(network), device=device, precision="fp32")
        self.features = TorchRuntime(network, device=device, precision=precision)
        tree_network = TreeNetwork(network, scorer, move_names)
        self.trees = TorchRuntime(tree_network, device=device, precision=precision)

    def generate_batch(self, sentence_count: int) -> Batch:
        """Return random sentences of about a novel's lengths."""
        word_counts = self._rng.gamma(2.5, 13, sentence_count).astype(np.int64) + 1
        piece_counts = 1 + (self._rng.random(word_counts.sum()) < 0.1)
        piece_ids = self._rng.integers(END_ID + 1, self._shape.vocabulary_size, piece_counts.sum())
        return build_batch(piece_ids, piece_counts, word_counts)

    def compute_features(self, batch: Batch) -> Floats:
        """Return (tokens, features) in the serving precision."""
        return self.features.run(batch.span_lengths, batch.token_ids)[0]


def check_parity(parser: SeededParser) -> str:
    """Run batches of several sizes."""
    batches = [parser.generate_batch(size) for size in (1, 3, 37, _FULL_BATCH_SENTENCES)]
    agreement = _compare(parser, batches, list(map(parser.compute_features, batches)))
    return f"{agreement}, with {parser.features.layout_type.__name__}"


def check_padded_attention(parser: SeededParser) -> str:
    """Run the attention that a GPU with no variable-length kernel uses."""
    layout_type, parser.features.layout_type = parser.features.layout_type, PaddedLayout
    try:
        return check_parity(parser)
    finally:
        parser.features.layout_type = layout_type


def check_trees(parser: SeededParser) -> str:
    """Parse on the device: each sentence must get a forest, and the tags of fp32."""
    batch = parser.generate_batch(100)
    ((heads, _, tags),) = parser.trees.run(*batch.get_tree_inputs())
    for sentence_heads in np.split(heads, compute_offsets(batch.word_counts)[1:-1]):
        ancestors = sentence_heads
        if not ((ancestors >= -1) & (ancestors < len(ancestors))).all():
            raise CheckError("a head lies outside its sentence")
        for _ in sentence_heads:
            ancestors = np.where(ancestors < 0, -1, sentence_heads[ancestors])
        if (ancestors >= 0).any():
            raise CheckError("a parse has a cycle")
    (reference,) = parser.reference.run(batch.span_lengths, batch.token_ids)
    agreement = np.mean(batch.pool_words(reference)[:, PARSER_WIDTH:].argmax(1) == tags)
    if agreement < _MIN_TAG_AGREEMENT:
        raise CheckError(f"only {agreement:.1%} of the tags are those of fp32")
    return f"{agreement:.1%} of the tags are those of fp32"


def check_threads(parser: SeededParser) -> str:
    """Run different batches at once, so that any buffer that two calls share shows."""
    batches = [parser.generate_batch(size) for size in (5, 20, 70) * _THREAD_COUNT]
    with ThreadPoolExecutor(_THREAD_COUNT) as threads:
        outputs = list(threads.map(parser.compute_features, batches))
    return f"{_compare(parser, batches, outputs)}, from {_THREAD_COUNT} threads"


def check_out_of_memory(parser: SeededParser) -> str:
    """Run a batch that does not fit, and then a small one, which must still be right."""
    if parser.features.device == "cpu":
        return "not run, since torch cannot limit the host's memory"
    try:
        with _limit_gpu_memory():
            parser.compute_features(parser.generate_batch(4 * _FULL_BATCH_SENTENCES))
    except MemoryError:
        batch = parser.generate_batch(4)
        return f"{_compare(parser, [batch], [parser.compute_features(batch)])} afterwards"
    raise CheckError("memory never ran out, so nothing was checked")


def measure_speed(parser: SeededParser) -> str:
    """Time the encoder and the parser together, with full batches from many threads."""
    batch = parser.generate_batch(_FULL_BATCH_SENTENCES)
    inputs, started = batch.get_tree_inputs(), time.perf_counter()

    def count_runs(deadline: float) -> int:
        run_count = 0
        while time.perf_counter() < deadline:
            parser.trees.run(*inputs)
            run_count += 1
        return run_count

    thread_count = _THREAD_COUNT if parser.trees.device == "cuda" else 1
    deadline = started + _TIMED_SECONDS[parser.trees.device]
    with ThreadPoolExecutor(thread_count) as threads:
        run_count = sum(threads.map(count_runs, [deadline] * thread_count))
    return f"{run_count * len(batch.token_ids) / (time.perf_counter() - started):,.0f} pieces/s"


CHECKS = {
    "parity": check_parity,
    "padded": check_padded_attention,
    "trees": check_trees,
    "many threads": check_threads,
    "out of memory": check_out_of_memory,
    "speed": measure_speed,
}


def _compare(parser: SeededParser, batches: Sequence[Batch], outputs: Sequence[Floats]) -> str:
    """Compare each span with fp32 by itself, so that right spans cannot hide a wrong one."""
    errors: list[float] = []
    for batch, output in zip(batches, outputs, strict=True):
        (reference,) = parser.reference.run(batch.span_lengths, batch.token_ids)
        bounds = compute_offsets(batch.span_lengths)[1:-1]
        errors += map(compute_relative_error, np.split(output, bounds), np.split(reference, bounds))
    max_error = np.max(errors)
    if not max_error <= MAX_RELATIVE_ERRORS[parser.features.precision]:  # true for NaN too
        raise CheckError(f"a span differs from fp32 by {max_error:.2%}")
    return f"within {max_error:.2%} of fp32"


@contextmanager
def _limit_gpu_memory() -> Iterator[None]:
    """Leave this process 100 MB beyond what it holds."""
    torch.cuda.empty_cache()
    _, total_bytes = torch.cuda.mem_get_info()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 1e8) / total_bytes)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
