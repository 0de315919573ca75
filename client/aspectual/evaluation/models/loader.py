"""Model type detection and loading. Code that comes with a model is never run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from typing import Any, NamedTuple

import torch
import transformers
from transformers.models.auto import modeling_auto

from aspectual.errors import InvalidParameterError, ModelError
from aspectual.evaluation.predictions import normalize_nli_label
from aspectual.formatting import format_names
from aspectual.judgments.protocols import NLI

_DEFAULT_MAX_TOKENS = 512
_RESERVED_POSITIONS = 2  # RoBERTa numbers its positions from 2


class ModelType(Enum):
    """The supported types of model. Each value names the class that loads it."""

    NLI = "AutoModelForSequenceClassification"
    CAUSAL = "AutoModelForCausalLM"
    MASKED = "AutoModelForMaskedLM"
    ENCODER_DECODER = "AutoModelForSeq2SeqLM"


_ARCHITECTURES = {
    ModelType.ENCODER_DECODER: modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
    ModelType.CAUSAL: modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    ModelType.MASKED: modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES,
}


class LoadedModel(NamedTuple):
    """A network and its tokenizer."""

    name: str
    network: Any
    tokenizer: Any

    @property
    def max_tokens(self) -> int:
        """The length of the longest input that the network accepts."""
        positions = getattr(self.network.config, "max_position_embeddings", None) or 0
        usable = positions - _RESERVED_POSITIONS if positions > 0 else _DEFAULT_MAX_TOKENS
        return int(min(usable, self.tokenizer.model_max_length))

    def create_tensor(self, values: Any) -> torch.Tensor:
        """Return `values` as a tensor on the network's device."""
        return torch.tensor(values, device=self.network.device)


def read_model_type(name: str) -> ModelType:
    """Return the type that a model's configuration states. Raise `ModelError` if unsupported."""
    with _translate_load_errors(name):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    architecture = (config.architectures or ["model of no stated architecture"])[0]
    if architecture.endswith("ForSequenceClassification"):
        read_nli_labels(name, config)
        return ModelType.NLI
    is_encoder_decoder = getattr(config, "is_encoder_decoder", False)
    for model_type, architectures in _ARCHITECTURES.items():
        has_matching_stack = is_encoder_decoder == (model_type == ModelType.ENCODER_DECODER)
        if has_matching_stack and architecture in architectures.values():
            return model_type
    raise ModelError(
        f"{name} is a {architecture}; expected an NLI classifier, or a causal, masked or"
        " encoder-decoder language model"
    )


def read_nli_labels(name: str, config: Any) -> list[str]:
    """Return the NLI label of each output of a classifier. The order differs between models."""
    stated = [str(label) for _, label in sorted(config.id2label.items())]
    labels = [normalize_nli_label(label) for label in stated]
    if sorted(labels) != sorted(NLI.labels):
        raise ModelError(
            f"{name} has the labels {format_names(stated)}; expected entailment, neutral and"
            " contradiction. If it is an NLI classifier, set id2label in a copy of its directory"
        )
    return labels


def select_device(device_name: str | None) -> torch.device:
    """Return the named device, or else a GPU if there is one, or else the CPU."""
    try:
        return torch.device(
            device_name or torch.accelerator.current_accelerator(check_available=True) or "cpu"
        )
    except RuntimeError as error:
        raise InvalidParameterError(
            "device", device_name, "a name such as cpu or cuda:0"
        ) from error


def load_model(name: str, model_type: ModelType, device: torch.device) -> LoadedModel:
    """Load a model on `device`. Raise `ModelError` if it lacks weights or a vocabulary."""
    with _translate_load_errors(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        network, loading_info = getattr(transformers, model_type.value).from_pretrained(
            name,
            trust_remote_code=False,
            weights_only=True,  # any other pickle could run code
            dtype=torch.float32 if device.type == "cpu" else "auto",
            output_loading_info=True,
        )
    if missing_keys := loading_info["missing_keys"]:
        raise ModelError(
            f"{name} lacks the weights {format_names(sorted(missing_keys), 3)}, so its output"
            " would be random; choose a model that was trained for this task"
        )
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ModelError(f"{name} has no vocabulary; save its tokenizer in the same directory")
    try:
        return LoadedModel(name, network.to(device).eval(), tokenizer)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ModelError(
            f'cannot move {name} to {device} ({_get_first_line(error)}); try `device="cpu"`'
        ) from error


@contextmanager
def _translate_load_errors(name: str) -> Iterator[None]:
    """Raise `ModelError` for any failure, and suppress transformers' reports on unused weights."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity(logging.ERROR)
    try:
        yield
    except Exception as error:  # the hub, safetensors, pickle and tokenizers share no base class
        if "trust_remote_code" in str(error):
            raise ModelError(
                f"{name} requires custom code, which is never run here; run the model yourself,"
                " and score its output with `predictions=`"
            ) from error
        raise ModelError(
            f"cannot load {name} ({_get_first_line(error)}); check the name or the directory, and"
            " that the hub is reachable"
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)


def _get_first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
