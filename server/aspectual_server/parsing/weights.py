"""The weights of `en_core_web_trf`, read from its files with neither spaCy nor its plug-in.

Each file is a thinc model in msgpack: parallel lists of nodes, attributes, parameters and shims.
"""

import io
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import srsly
import torch

from aspectual.errors import ModelError
from aspectual_server.models.encoder import rename_weights
from aspectual_server.models.runtime_torch import TorchRuntime
from aspectual_server.parsing.batches import MAX_SPAN_LENGTH, SPAN_STRIDE
from aspectual_server.parsing.network import MoveScorer, ParserNetwork, TreeNetwork

_RENAMES = {
    "curated_encoder.": "encoder.",
    "embeddings.inner.word_embeddings": "tokens",
    "embeddings.inner.position_embeddings": "positions",
    "embeddings.inner.token_type_embeddings": "segments",
    "embeddings.inner.layer_norm": "norm",
    "mha.input": "attention_in",
    "mha.output": "attention_out",
    "attn_output_layernorm": "attention_norm",
    "ffn.intermediate": "expand",
    "ffn.output": "contract",
    "ffn_output_layernorm": "output_norm",
}


class Transformer(NamedTuple):
    """The pipeline's network, and the tables of its word pieces in msgpack."""

    network: ParserNetwork
    piece_tables: bytes


def read_transformer(model: Path) -> Transformer:
    """Return the encoder under the parser's and the tagger's linear heads."""
    nodes = _read_nodes(model / "transformer")
    spans = nodes["with_strided_spans"]["attrs"]
    window, stride = (srsly.msgpack_loads(spans[name]) for name in ("window", "stride"))
    if (window, stride) != (MAX_SPAN_LENGTH, SPAN_STRIDE):
        raise ModelError(
            f"{model} has spans of {window} and a stride of {stride}; expected those of"
            f" en_core_web_trf 3.8, {MAX_SPAN_LENGTH} and {SPAN_STRIDE}"
        )
    state = srsly.msgpack_loads(nodes["pytorch"]["shims"].pop())["state"]
    weights = rename_weights(torch.load(io.BytesIO(state), map_location="cpu"), _RENAMES)
    heads = [_read_nodes(model / "parser")["linear"], _read_nodes(model / "tagger")["softmax"]]
    for name, parameter in (("heads.weight", "W"), ("heads.bias", "b")):
        weights[name] = torch.tensor(np.concatenate([head["params"][parameter] for head in heads]))
    piece_tables = nodes["byte_bpe_encoder"]["attrs"]["byte_bpe_processor"]
    return Transformer(ParserNetwork.from_weights(weights), piece_tables)


def read_move_scorer(model: Path) -> MoveScorer:
    """Return the parser's own layer."""
    parameters = _read_nodes(model / "parser")["precomputable_affine"]["params"]
    weight, bias, absent = (torch.tensor(parameters[name]) for name in ("W", "b", "pad"))
    weight = torch.cat([weight, absent[0, ..., None]], dim=-1)  # (context, moves, 2, width + 1)
    return MoveScorer(weight.permute(0, 3, 2, 1).flatten(2).contiguous(), bias.T.flatten()).eval()


def read_tree_network(model: Path, conversion: Path) -> TreeNetwork:
    """Return the whole parser, with the names of its moves from `conversion`."""
    move_names = json.loads((conversion / "labels.json").read_bytes())["moves"]
    return TreeNetwork(read_transformer(model).network, read_move_scorer(model), move_names)


def load_gpu_runtime(model: Path, conversion: Path) -> TorchRuntime:
    """Return the whole parser on the GPU, in half precision."""
    return TorchRuntime(read_tree_network(model, conversion), device="cuda", precision="fp16")


def _read_nodes(component: Path) -> dict[str, dict[str, Any]]:
    message: Any = srsly.read_msgpack(component / "model")
    return {
        node["name"]: {key: message[key][index] for key in ("attrs", "params", "shims")}
        for index, node in enumerate(message["nodes"])
    }
