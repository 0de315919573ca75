"""Label probabilities from an NLI classifier."""

from collections.abc import Iterable

import torch
from more_itertools import chunked

from aspectual.evaluation.models.loader import LoadedModel, read_nli_labels
from aspectual.evaluation.prompts import NliPrompt

_BATCH_SIZE = 16


@torch.inference_mode()
def classify_pairs(
    model: LoadedModel, prompts: Iterable[NliPrompt]
) -> dict[NliPrompt, dict[str, float]]:
    """Return the probability of each label for each prompt. The context precedes the premise."""
    labels = read_nli_labels(model.name, model.network.config)
    can_pad = None not in (model.tokenizer.pad_token_id, model.network.config.pad_token_id)
    by_length = sorted(prompts, key=lambda prompt: len(prompt.hypothesis))  # to minimise padding
    distributions = {}
    for batch in chunked(by_length, _BATCH_SIZE if can_pad else 1):
        inputs = model.tokenizer(
            [prompt.context + prompt.premise for prompt in batch],
            [prompt.hypothesis for prompt in batch],
            padding=can_pad,
            truncation=True,
            max_length=model.max_tokens,
            split_special_tokens=True,  # "</s>" in a corpus is text
            return_tensors="pt",
        )
        logits = model.network(**inputs.to(model.network.device)).logits
        for prompt, row in zip(batch, logits.float().softmax(-1).tolist(), strict=True):
            distributions[prompt] = dict(zip(labels, row, strict=True))
    return distributions
