"""Conversion of a RoBERTa masked language model, from the hub or a directory, for a runtime."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from aspectual.errors import ModelError
from aspectual.text.morphology import inflect_gerund
from aspectual_server.models import hub
from aspectual_server.models.encoder import rename_weights
from aspectual_server.models.quantization import quantize_layers
from aspectual_server.models.runtime_torch import TorchRuntime
from aspectual_server.ranking.classifier import WEIGHTS_PATH
from aspectual_server.ranking.events import LEMMAS
from aspectual_server.ranking.model import MODEL_FILES, TRAINED_MARKER
from aspectual_server.ranking.network import (
    MISSING_TOKEN_LOGIT,
    FeatureNetwork,
    Heads,
    RankingNetwork,
)
from aspectual_server.ranking.prompts import PromptBuilder

# The start of the SHA-256 of roberta-base's last matrix. Any fine-tuning changes that matrix.
_TRAINED_MODEL_DIGEST = "4569ed0d2a322b1b"
# The weights of the heads that do not depend on the language model's vectors.
_MODEL_INDEPENDENT_WEIGHTS = ("event.feature_weights", "event.output.bias")
_RENAMES = {
    "roberta.embeddings.word_embeddings": "encoder.tokens",
    "roberta.embeddings.position_embeddings": "encoder.positions",
    "roberta.embeddings.token_type_embeddings": "encoder.segments",
    "roberta.embeddings.LayerNorm": "encoder.norm",
    "roberta.encoder.layer.": "encoder.layers.",
    "attention.output.dense": "attention_out",
    "attention.output.LayerNorm": "attention_norm",
    "intermediate.dense": "expand",
    "output.dense": "contract",
    "output.LayerNorm": "output_norm",
    "lm_head.dense": "transform",
    "lm_head.layer_norm": "norm",
    "lm_head.bias": "token_biases",
}


def convert_model(model: str, target: Path, runtime: str) -> None:
    """Write the `RankingNetwork` of `model` to `target`, for the runtime "onnx" or "torch"."""
    weights = import_model(model, target)
    is_trained = _is_trained_model(weights)
    if is_trained:
        (target / TRAINED_MARKER).write_text(_TRAINED_MODEL_DIGEST)
    weights |= _load_head_weights(len(weights["norm.bias"]), is_trained=is_trained)
    save_network(RankingNetwork.from_weights(weights), target, runtime)


def import_model(model: str, target: Path) -> dict[str, Tensor]:
    """Copy the tokenizer of `model` to `target`, and return its weights for `FeatureNetwork`.

    Raise `ModelError` if `model` is not a RoBERTa model.
    """
    directory = _download_model(model)
    shutil.copyfile(directory / "tokenizer.json", target / "tokenizer.json")
    weights = _load_pretrained_weights(directory)
    tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
    token_biases = weights.pop("token_biases")
    return weights | _build_verb_weights(weights["encoder.tokens.weight"], token_biases, tokenizer)


def save_network(network: FeatureNetwork, target: Path, runtime: str) -> None:
    """Write `network` for `runtime`, with its fp32 outputs on the sample as a reference."""
    sample = PromptBuilder(target / "tokenizer.json").build_sample_inputs()
    reference = TorchRuntime(network, device="cpu", precision="fp32")
    np.savez(target / "reference.npz", *reference.run(*sample))
    if runtime == "torch":
        torch.save(network.state_dict(), target / "network.pt")
        return
    from aspectual_server.models.onnx_export import export_network  # a GPU host may lack ONNX

    quantize_layers(network, lambda: reference.run(*sample))
    export_network(network, sample, target / "network.onnx")


def _download_model(model: str) -> Path:
    directory = hub.download_model(model, MODEL_FILES)
    has_files = all((directory / name).exists() for name in MODEL_FILES)
    config = json.loads((directory / "config.json").read_bytes()) if has_files else {}
    if config.get("model_type") != "roberta":
        raise ModelError(
            f"{model} is not a RoBERTa model with {', '.join(MODEL_FILES)}; name one that is"
        )
    return directory


def _load_pretrained_weights(directory: Path) -> dict[str, Tensor]:
    weights = rename_weights(load_file(directory / "model.safetensors"), _RENAMES)
    for name in [name for name in weights if ".self.query." in name]:
        parts = [weights.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        weights[name.replace("attention.self.query", "attention_in")] = torch.cat(parts)
    # A tensor that keeps its old name is unused, such as the pooler, or tied to the embeddings.
    return {
        name: tensor.float()
        for name, tensor in weights.items()
        if not name.startswith(("roberta.", "lm_head."))
    }


def _build_verb_weights(
    embeddings: Tensor, token_biases: Tensor, tokenizer: Tokenizer
) -> dict[str, Tensor]:
    """Return the event lemmas' rows of the output layer, which is tied to `embeddings`."""
    mean_embedding = embeddings.mean(dim=0)
    weights, directions = {"mean_embedding": mean_embedding}, []
    for name, forms in (("gerunds", map(inflect_gerund, LEMMAS)), ("infinitives", LEMMAS)):
        token_ids = torch.tensor([tokenizer.token_to_id(f"Ġ{form}") or 0 for form in forms])
        is_token, rows = token_ids > 0, embeddings[token_ids]
        weights[f"{name}.weight"] = rows
        weights[f"{name}.bias"] = token_biases[token_ids].where(is_token, MISSING_TOKEN_LOGIT)
        directions.append(functional.normalize(rows - mean_embedding) * is_token[:, None])
    weights["lemma_directions"] = functional.normalize(torch.add(*directions)).T.contiguous()
    return weights


def _is_trained_model(weights: dict[str, Tensor]) -> bool:
    last_matrix = weights.get("encoder.layers.11.contract.weight", torch.empty(0))
    digest = hashlib.sha256(last_matrix.numpy().tobytes()).hexdigest()
    return digest.startswith(_TRAINED_MODEL_DIGEST)


def _load_head_weights(width: int, *, is_trained: bool) -> dict[str, Tensor]:
    """Return the heads' weights. For another model, those that read its vectors are zero."""
    with np.load(WEIGHTS_PATH) as stored:
        return {
            f"heads.{name}": torch.from_numpy(stored[name]).float()
            if is_trained or name in _MODEL_INDEPENDENT_WEIGHTS
            else torch.zeros_like(tensor)
            for name, tensor in Heads(width).state_dict().items()
        }
