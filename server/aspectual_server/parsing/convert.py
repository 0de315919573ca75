"""Taking `en_core_web_trf` apart, once, into what the optimized engine loads."""

import json
import shutil
from pathlib import Path

import numpy as np
import torch
from torch import nn

from aspectual_server.models import samples
from aspectual_server.models.cache import compute_digest
from aspectual_server.models.runtime import Arrays
from aspectual_server.models.runtime_torch import TorchRuntime
from aspectual_server.parsing import CONTEXT_SIZE, PARSER_WIDTH
from aspectual_server.parsing.batches import Batch
from aspectual_server.parsing.early_exit import build_stages
from aspectual_server.parsing.engine_gpu import format_trees
from aspectual_server.parsing.exact import ExactPipeline
from aspectual_server.parsing.network import ParserNetwork
from aspectual_server.parsing.pipeline import HeadlessPipeline
from aspectual_server.parsing.weights import read_move_scorer, read_transformer

# How the digests start of the weights that the exits were trained on.
_TEACHER_DIGESTS = {
    "transformer": "2b7061c623f4",
    "tagger": "a489a41d998a",
    "parser": "aab8d7722a0c",
}


def convert(model: Path, target: Path, *, runtime: str) -> None:
    """Fill `target` for the runtime "onnx" or "torch". The latter reads its weights in `model`."""
    transformer = read_transformer(model)
    exact = ExactPipeline(model, "cpu", transformer)
    _save_pipeline(exact, model, target)
    if runtime == "torch":
        trees = format_trees(list(exact.pipe(samples.SENTENCES, batch_size=16)))
        (target / "reference.json").write_text(json.dumps(trees))
    else:
        _save_onnx(model, nn.ModuleList(choose_stages(transformer.network, model)), target)


def choose_stages(network: ParserNetwork, model: Path) -> list[nn.Module]:
    """Cut `network` at the exits, unless `model` has other weights than they were trained on."""
    is_teacher = all(
        compute_digest(model / component / "model").startswith(prefix)
        for component, prefix in _TEACHER_DIGESTS.items()
    )
    return build_stages(network) if is_teacher else [network]


def _save_pipeline(exact: ExactPipeline, model: Path, target: Path) -> None:
    for component in ("attribute_ruler", "lemmatizer"):
        shutil.copytree(model / component, target / component, copy_function=shutil.copyfile)
    shutil.copyfile(model / "tokenizer", target / "tokenizer")
    shutil.copyfile(model / "parser" / "moves", target / "moves")
    exact.piece_tokenizer.save(str(target / "word_pieces.json"), pretty=False)
    moves = exact.nlp.get_pipe("parser").moves  # type: ignore[attr-defined]
    labels = {
        "tags": exact.nlp.pipe_labels["tagger"],
        "moves": [moves.get_class_name(index) for index in range(moves.n_moves)],
    }
    (target / "labels.json").write_text(json.dumps(labels))


def _save_onnx(model: Path, stages: nn.ModuleList, target: Path) -> None:
    from aspectual_server.models.onnx_export import export_module, export_network
    from aspectual_server.models.quantization import quantize_layers
    from aspectual_server.parsing.engine_cpu import CHECKED_SENTENCE_COUNT, run_stages

    example = torch.zeros(5, PARSER_WIDTH + 1), torch.zeros(3, CONTEXT_SIZE, dtype=torch.int32)
    export_module(read_move_scorer(model), example, target / "scorer.onnx")

    pipeline = HeadlessPipeline(target)
    docs = list(map(pipeline.tokenize, samples.SENTENCES))
    runtimes = [TorchRuntime(stage, device="cpu", precision="fp32") for stage in stages]
    checked = pipeline.piece_encoder.encode(docs[:CHECKED_SENTENCE_COUNT])
    np.savez(target / "reference.npz", *run_stages(runtimes, checked))

    batch = pipeline.piece_encoder.encode(docs)
    examples = _list_stage_inputs(runtimes, batch)
    quantize_layers(stages, lambda: run_stages(runtimes, batch))
    for index, (stage, inputs) in enumerate(zip(stages, examples, strict=True)):
        export_network(stage, inputs, target / f"stage-{index}.onnx")


def _list_stage_inputs(runtimes: list[TorchRuntime], batch: Batch) -> list[Arrays]:
    inputs: list[Arrays] = [(batch.span_lengths, batch.token_ids)]
    for runtime in runtimes[:-1]:
        _, state = runtime.run(*inputs[-1])
        inputs.append((*inputs[0], state))
    return inputs
