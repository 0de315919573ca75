import shutil

import numpy as np
import pytest
import torch
from transformers import AutoModelForMaskedLM, RobertaConfig

from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server.models.runtime_onnx import OnnxRuntime
from aspectual_server.models.runtime_torch import TorchRuntime
from aspectual_server.parsing import DEFAULT_RANK_MODEL
from aspectual_server.ranking.convert import import_model
from aspectual_server.ranking.events import LEMMAS
from aspectual_server.ranking.model import get_ranker_conversion, list_conversions
from aspectual_server.ranking.network import FeatureNetwork, Features, load_network
from aspectual_server.ranking.prompts import build_inputs
from aspectual_server.ranking.scorer import Scorer
from tests.server.ranking.support import make_premise

PREMISES = [
    make_premise("I started a book.", "started", "book", context_before=["It was raining."]),
    make_premise("She finished the novel.", "finished", "novel", task=pb.TASK_EXPLICIT),
    make_premise("He continued his walk.", "continued", "walk", task=pb.TASK_EXPLICIT),
]
READING_ID, WRITING_ID = 2600, 2410


def load_onnx_runtime(directory):
    return OnnxRuntime(directory / "network.onnx")


def test_features_match_transformers_library(prompt_builder, tmp_path):
    prompts = [prompt_builder.build_cloze(premise, with_context=True) for premise in PREMISES]
    network = FeatureNetwork.from_weights(import_model(DEFAULT_RANK_MODEL, tmp_path))
    runtime = TorchRuntime(network, device="cpu", precision="fp32")
    features = Features(*runtime.run(*build_inputs(prompts)))

    model = AutoModelForMaskedLM.from_pretrained(DEFAULT_RANK_MODEL)
    for row, (token_ids, positions, _) in enumerate(prompts):
        with torch.inference_mode():
            expected = model(torch.tensor([token_ids]), output_hidden_states=True)
        states = sum(expected.hidden_states[layer][0] for layer in (0, 2, 6, 8, 10, 12))
        object_vector = features.use_vector[row, 768:1536]
        np.testing.assert_allclose(object_vector, states[positions.object_first], atol=1e-3)
        logits = expected.logits[0, positions.focus].numpy()
        as_gerund = features.verb_features[row, :, 0]
        log_odds = as_gerund[LEMMAS.index("read")] - as_gerund[LEMMAS.index("write")]
        assert log_odds == pytest.approx(logits[READING_ID] - logits[WRITING_ID], abs=1e-3)


def test_gpu_network_agrees_with_int8():
    """The GPU's conversion runs here on the CPU, with its encoder in half precision."""

    def load_half_runtime(directory):
        return TorchRuntime(load_network(directory), device="cpu", precision="fp16")

    half_scorer = Scorer(list_conversions(DEFAULT_RANK_MODEL, "cuda"), load_half_runtime)
    int8_scorer = Scorer(list_conversions(DEFAULT_RANK_MODEL, "cpu"), load_onnx_runtime)
    scores = (scorer.score_premises(PREMISES) for scorer in (half_scorer, int8_scorer))
    for half, int8 in zip(*scores, strict=True):
        assert (half.use, half.object_class) == (int8.use, int8.object_class)
        assert half.coercion == pytest.approx(int8.coercion, abs=0.1)
        assert {event.verb for event in half.events[:2]} == {e.verb for e in int8.events[:2]}


def test_other_model_predicts_events_but_not_use(tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 128, "intermediate_size": 512, "num_attention_heads": 2}
    config = RobertaConfig(
        num_hidden_layers=2, max_position_embeddings=514, type_vocab_size=1, **sizes
    )
    AutoModelForMaskedLM.from_config(config).save_pretrained(tmp_path)
    shutil.copy(get_ranker_conversion(DEFAULT_RANK_MODEL, "cpu") / "tokenizer.json", tmp_path)
    custom, default = (
        Scorer(list_conversions(model, "cpu"), load_onnx_runtime).score_premises(PREMISES)[0]
        for model in (str(tmp_path), DEFAULT_RANK_MODEL)
    )
    assert (custom.coercion, custom.object_class) == (default.coercion, default.object_class)
    assert custom.events[0].probability < 0.1 < default.events[0].probability
