"""A converted language model on a runtime, and the cache of conversions. It imports no torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aspectual_server.models import hub
from aspectual_server.models.conversion import get_conversion
from aspectual_server.models.runtime import Runtime, check_parity, compute_relative_error
from aspectual_server.models.spans import Floats
from aspectual_server.parsing import DEFAULT_RANK_MODEL
from aspectual_server.ranking.classifier import WEIGHTS_PATH
from aspectual_server.ranking.events import LEMMAS_PATH
from aspectual_server.ranking.prompts import Prompt, PromptBuilder, build_inputs

MODEL_FILES = ("config.json", "tokenizer.json", "model.safetensors")
TRAINED_MARKER = "is-roberta-base"
"""A file in the conversion of the model whose vectors the heads were trained on."""
CONVERSION_VERSION = 5
"""Increment this when the network or the sample changes, so that old conversions are not loaded."""


class Logits(NamedTuple):
    """The outputs of `RankingNetwork`, with one row for each prompt."""

    window: Floats
    cloze: Floats
    events: NDArray[np.float16]


class RankingModel:
    """The conversion in `directory`, loaded in `runtime`."""

    def __init__(self, directory: Path, runtime: Runtime) -> None:
        self._directory, self._runtime = directory, runtime
        self.prompt_builder = PromptBuilder(directory / "tokenizer.json")

    def run(self, prompts: Sequence[Prompt]) -> Logits:
        """Return the logits of at least one prompt."""
        return Logits(*self._runtime.run(*build_inputs(prompts)))

    def check_health(self, precision: str) -> None:
        """Raise `ModelError` unless the outputs on the sample are near those of fp32."""
        outputs = self._runtime.run(*self.prompt_builder.build_sample_inputs())
        with np.load(self._directory / "reference.npz") as references:
            reference = np.hstack(list(references.values()), dtype=np.float32)
        error = compute_relative_error(np.hstack(outputs, dtype=np.float32), reference)
        check_parity(error, precision=precision, model_directory=self._directory)


def get_ranker_conversion(model: str, device: str) -> Path:
    """Return the directory of `model` as converted for `device`, converting it on first use."""
    model_key = hub.get_conversion_key(model, MODEL_FILES)
    return get_conversion(
        "ranker",
        model,
        converter="aspectual_server.ranking.convert:convert_model",
        device=device,
        key=[*model_key, WEIGHTS_PATH, LEMMAS_PATH, CONVERSION_VERSION],
    )


def list_conversions(model: str, device: str) -> list[Path]:
    """Return the conversion of `model`, and then the default model's if the classifier needs it."""
    directory = get_ranker_conversion(model, device)
    if (directory / TRAINED_MARKER).exists():
        return [directory]
    return [directory, get_ranker_conversion(DEFAULT_RANK_MODEL, device)]
