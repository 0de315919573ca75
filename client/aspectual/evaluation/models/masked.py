"""Event scores from a masked language model."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from more_itertools import chunked

from aspectual.evaluation.models.loader import LoadedModel
from aspectual.evaluation.prompts import ClozePrompt, EventRequests, EventScores

_BATCH_SIZE = 32

type _Query = tuple[tuple[int, ...], int]
"""Token ids that include masks, and the position to predict."""


@torch.inference_mode()
def score_masked_events(model: LoadedModel, requests: EventRequests) -> EventScores:
    """Score each event under masks. An event of several tokens is unmasked from left to right."""
    scores = {}
    for prompt, lemmas in requests.items():
        if queries := _build_queries(model, prompt.truncate(), lemmas):
            scores[prompt] = _run_queries(model, queries)
    return scores


def _build_queries(
    model: LoadedModel, prompt: ClozePrompt, lemmas: Sequence[str]
) -> dict[_Query, list[tuple[str, int]]]:
    """Return the lemmas and target tokens of each query. Events of one token share a query."""
    pairs = [prompt.fill(lemma) for lemma in lemmas]
    encoded = model.tokenizer(
        [pair.hypothesis for pair in pairs], return_offsets_mapping=True, split_special_tokens=True
    )
    if max(map(len, encoded["input_ids"])) > model.max_tokens:
        return {}

    queries = defaultdict(list)
    for lemma, pair, token_ids, offsets in zip(
        lemmas, pairs, encoded["input_ids"], encoded["offset_mapping"], strict=True
    ):
        start = len(pair.before + pair.anchor + (" to " if prompt.is_infinitive else " "))
        end = len(pair.before + pair.anchor + pair.added)
        positions = [i for i, (left, right) in enumerate(offsets) if left < end and right > start]
        for position in positions:
            masks = [model.tokenizer.mask_token_id] * (positions[-1] + 1 - position)
            masked_ids = (*token_ids[:position], *masks, *token_ids[positions[-1] + 1 :])
            queries[masked_ids, position].append((lemma, token_ids[position]))
    return queries


def _run_queries(
    model: LoadedModel, queries: dict[_Query, list[tuple[str, int]]]
) -> dict[str, float]:
    scores: dict[str, float] = defaultdict(float)
    for batch in chunked(queries, _BATCH_SIZE):
        rows = [list(masked_ids) for masked_ids, _ in batch]
        inputs = model.tokenizer.pad({"input_ids": rows}, padding_side="right", return_tensors="pt")
        logits = model.network(**inputs.to(model.network.device)).logits
        for (masked_ids, position), row_logits in zip(batch, logits, strict=True):
            log_probabilities = row_logits[position].float().log_softmax(-1).cpu()
            for lemma, token_id in queries[masked_ids, position]:
                scores[lemma] += float(log_probabilities[token_id])
    return dict(scores)
