"""Token, event and word probabilities from a causal language model."""

import inspect
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import torch
from more_itertools import constrained_batches, ilen, longest_common_prefix, partition

from aspectual.errors import ModelError
from aspectual.evaluation.models.loader import LoadedModel
from aspectual.evaluation.models.prefix_tree import PrefixTree, TokenSequence, build_prefix_trees
from aspectual.evaluation.prompts import EventRequests, EventScores

_MAX_CHARACTERS_AFTER = 80  # these are processed again for every event
_MAX_TREE_NODES = 512  # the cost of attention is quadratic in this
_MAX_GPU_BATCH_LOGITS = 2**28
_NORMALIZER_BATCH_SIZE = 32
# A tree's mask would replace a local attention window, so a tree must fit within one.
_WINDOW_SETTINGS = ("sliding_window", "window_size", "attention_chunk_size")
_PROBE_TEXT = "When the rain had stopped, the author began writing the book that she had promised."
_FLOAT32_TOLERANCE, _HALF_PRECISION_TOLERANCE = 0.002, 0.3

type TokenScores = dict[TokenSequence, list[float]]
"""The log-probabilities of each sequence's tokens, from its `start` on."""


class CausalModel:
    """Scores token sequences, and processes a shared prefix once if the architecture allows it."""

    def __init__(self, model: LoadedModel) -> None:
        """Probe `model`. Raise `ModelError` if a token's score depends on later tokens."""
        self._model = model
        bos_token_id = model.tokenizer.bos_token_id
        self._bos_ids = () if bos_token_id is None else (bos_token_id,)
        self._can_select_logits = (
            "logits_to_keep" in inspect.signature(model.network.forward).parameters
        )

        config = model.network.config.get_text_config()
        windows = (getattr(config, setting, None) for setting in _WINDOW_SETTINGS)
        self._max_tree_nodes = min(_MAX_TREE_NODES, model.max_tokens, *filter(None, windows))
        is_on_cpu = model.network.device.type == "cpu"
        self._max_batch_nodes = max(
            _MAX_TREE_NODES, 0 if is_on_cpu else _MAX_GPU_BATCH_LOGITS // config.vocab_size
        )
        self.shares_prefixes = self._probe_network()

    def score_tokens(self, sequences: Iterable[TokenSequence]) -> TokenScores:
        """Return the scores of `sequences`. None may be longer than the model's `max_tokens`."""
        max_length = self._max_tree_nodes if self.shares_prefixes else 0
        long, short = partition(
            lambda sequence: len(sequence.token_ids) <= max_length, dict.fromkeys(sequences)
        )
        return self._run(short, is_packed=True) | self._run(long, is_packed=False)

    def score_events(self, requests: EventRequests) -> EventScores:
        """Score the sentence with each event inserted, since the object follows the event."""
        sequences = {}
        for prompt, lemmas in requests.items():
            truncated = prompt.truncate(_MAX_CHARACTERS_AFTER)
            encoded = self._tokenize([truncated.fill(lemma).hypothesis for lemma in lemmas])
            rows = [(*self._bos_ids, *token_ids) for token_ids in encoded["input_ids"]]
            if max(map(len, rows)) <= self._model.max_tokens:
                start = max(1, ilen(longest_common_prefix(rows)))
                sequences[prompt] = [TokenSequence(row, start) for row in rows]
        scores = self.score_tokens(row for rows in sequences.values() for row in rows)
        return {
            prompt: {
                lemma: sum(scores[row]) for lemma, row in zip(requests[prompt], rows, strict=True)
            }
            for prompt, rows in sequences.items()
        }

    def score_words(self, prefixes: Sequence[tuple[str, str]]) -> list[float | None]:
        """Return the log-probability of each word after its text, for pairs of (text, word).

        The word's tokens include the space before it. The result is None if they are too long.
        """
        sequences: list[TokenSequence | None] = []
        for text, word in prefixes:
            encoded = self._tokenize(text + word, return_offsets_mapping=True)
            token_ids = (*self._bos_ids, *encoded["input_ids"])
            word_length = sum(end > len(text.rstrip()) for _, end in encoded["offset_mapping"])
            is_valid = 0 < word_length < len(token_ids) <= self._model.max_tokens
            start = len(token_ids) - word_length
            sequences.append(TokenSequence(token_ids, start) if is_valid else None)
        scores = self.score_tokens(filter(None, sequences))
        return [sum(scores[sequence]) if sequence else None for sequence in sequences]

    def _tokenize(self, text: str | list[str], **settings: bool) -> Any:
        tokenizer = self._model.tokenizer
        return tokenizer(text, add_special_tokens=False, split_special_tokens=True, **settings)

    def _probe_network(self) -> bool:
        """Return whether packed and separate sequences score alike. Raise if it is not causal."""
        token_ids = (*self._bos_ids, *self._tokenize(_PROBE_TEXT)["input_ids"])
        token_ids = token_ids[: self._max_tree_nodes // 3]  # three variants must fit in one tree
        shared_length = len(token_ids) // 3
        sequences = [
            TokenSequence(token_ids[:length] + token_ids[length:][::-1], start=1)
            for length in (shared_length, 2 * shared_length, len(token_ids))
        ]
        is_float32 = self._model.network.dtype == torch.float32
        tolerance = _FLOAT32_TOLERANCE if is_float32 else _HALF_PRECISION_TOLERANCE

        def stack(scores: TokenScores) -> torch.Tensor:
            return torch.tensor([scores[sequence] for sequence in sequences])

        expected = stack(self._run(sequences, is_packed=False))
        shared_scores = expected[:, : shared_length - 1]
        if not torch.allclose(shared_scores, shared_scores[0], rtol=0, atol=tolerance):
            raise ModelError(
                f"{self._model.name} is not causal: a token's probability depends on the tokens"
                " after it; choose a left-to-right or a masked language model"
            )
        try:
            packed = stack(self._run(sequences, is_packed=True))
        except (RuntimeError, ValueError, TypeError, IndexError, AssertionError):
            return False  # the architecture takes no mask per token pair, or no position ids
        return torch.allclose(packed, expected, rtol=0, atol=tolerance)

    def _run(self, sequences: Iterable[TokenSequence], *, is_packed: bool) -> TokenScores:
        trees = build_prefix_trees(sequences, self._max_tree_nodes if is_packed else 0)
        scores: TokenScores = {}
        for batch in constrained_batches(
            sorted(trees, key=len), self._max_batch_nodes, strict=False
        ):
            scores |= self._run_batch(batch, is_packed=is_packed)
        return scores

    @torch.inference_mode()
    def _run_batch(self, trees: Sequence[PrefixTree], *, is_packed: bool) -> TokenScores:
        sequences, targets = [], []
        for row, tree in enumerate(trees):
            for sequence, nodes in tree.predicting_nodes.items():
                sequences.append(sequence)
                scored_ids = sequence.token_ids[sequence.start :]
                targets += [(row, *target) for target in zip(nodes, scored_ids, strict=True)]
        rows, columns, target_ids = self._model.create_tensor(targets).T

        inputs = self._build_inputs(trees, is_packed=is_packed)
        if self._can_select_logits:
            inputs["logits_to_keep"], columns = columns.unique(return_inverse=True)
        logits = self._model.network(**inputs, use_cache=False).logits
        chunks = logits.flatten(0, 1).split(_NORMALIZER_BATCH_SIZE)
        normalizers = torch.cat([chunk.float().logsumexp(-1) for chunk in chunks])
        log_probabilities = (
            logits[rows, columns, target_ids] - normalizers.view(logits.shape[:2])[rows, columns]
        )
        values = iter(log_probabilities.tolist())
        return {
            sequence: list(islice(values, len(sequence.token_ids) - sequence.start))
            for sequence in sequences
        }

    def _build_inputs(
        self, trees: Sequence[PrefixTree], *, is_packed: bool
    ) -> dict[str, torch.Tensor]:
        width = max(map(len, trees))

        def pad(rows: Iterable[list[int]], value: int) -> torch.Tensor:
            return self._model.create_tensor([row + [value] * (width - len(row)) for row in rows])

        # Padding on the right needs no mask, since no token attends to those after it.
        inputs = {"input_ids": pad((tree.token_ids for tree in trees), 0)}
        if is_packed:
            network = self._model.network
            nodes = torch.arange(width, device=network.device)
            subtree_ends = pad((tree.subtree_ends for tree in trees), width)
            # The shape is (tree, head, query node, key node).
            is_visible = (nodes <= nodes[:, None]) & (nodes[:, None] < subtree_ends[:, None, None])
            mask = torch.where(is_visible, 0, torch.finfo(network.dtype).min)
            inputs["attention_mask"] = mask.to(network.dtype)
            inputs["position_ids"] = pad((tree.depths for tree in trees), 0)
        return inputs
