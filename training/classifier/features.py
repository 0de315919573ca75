"""The heads' inputs, from the int8 network that the server runs on a CPU, cached on disk."""

import shelve
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from more_itertools import chunked

from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server.models import hub
from aspectual_server.models.conversion import get_conversion
from aspectual_server.models.runtime_onnx import OnnxRuntime
from aspectual_server.parsing import DEFAULT_RANK_MODEL
from aspectual_server.ranking.convert import import_model, save_network
from aspectual_server.ranking.events import LEMMAS_PATH
from aspectual_server.ranking.model import CONVERSION_VERSION, MODEL_FILES
from aspectual_server.ranking.network import FeatureNetwork, Features
from aspectual_server.ranking.prompts import Prompt, PromptBuilder, build_inputs

_BATCH_SIZE = 48


class FeatureExtractor:
    """Runs each distinct prompt once. An interrupted run resumes from `cache_directory`."""

    def __init__(self, cache_directory: Path) -> None:
        model_key = hub.get_conversion_key(DEFAULT_RANK_MODEL, MODEL_FILES)
        directory = get_conversion(
            "ranker-features",
            DEFAULT_RANK_MODEL,
            converter=f"{__name__}:convert_feature_network",
            device="cpu",
            key=[*model_key, LEMMAS_PATH, CONVERSION_VERSION],
        )
        self._prompt_builder = PromptBuilder(directory / "tokenizer.json")
        self._runtime = OnnxRuntime(directory / "network.onnx")
        cache_directory.mkdir(parents=True, exist_ok=True)
        self._cache_path = cache_directory / directory.name

    def compute_window_features(self, premises: Sequence[pb.Premise]) -> Features:
        """Return the features of each premise's window."""
        return self._compute_features(list(map(self._prompt_builder.build_window, premises)))

    def compute_cloze_features(self, premises: Sequence[pb.Premise]) -> Features:
        """Return the features of each premise's cloze prompt in context."""
        build_cloze = self._prompt_builder.build_cloze
        return self._compute_features([build_cloze(p, with_context=True) for p in premises])

    def _compute_features(self, prompts: list[Prompt]) -> Features:
        with shelve.open(self._cache_path) as cache:
            missing = [prompt for prompt in prompts if repr(prompt) not in cache]
            for batch in chunked(missing, _BATCH_SIZE):
                rows = zip(*self._runtime.run(*build_inputs(batch)), strict=True)
                cache.update(zip(map(repr, batch), rows, strict=True))
            columns = zip(*(cache[repr(prompt)] for prompt in prompts), strict=True)
        return Features._make(torch.from_numpy(np.stack(column)) for column in columns)


def convert_feature_network(model: str, target: Path, runtime: str) -> None:
    """Write `model` to `target` as the server does, but without the heads."""
    save_network(FeatureNetwork.from_weights(import_model(model, target)), target, runtime)
