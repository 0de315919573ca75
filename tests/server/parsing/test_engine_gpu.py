"""The GPU engine's own code on the CPU, with its kernel compiled as C++."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc

import aspectual
from aspectual.errors import ModelError
from aspectual_server.measurements import Measurements
from aspectual_server.models.runtime_torch import TorchRuntime
from aspectual_server.models.spans import compute_offsets
from aspectual_server.parsing import PARSER_WIDTH, Sentence
from aspectual_server.parsing.engine_gpu import GpuEngine, format_trees
from aspectual_server.parsing.parser_kernel import KERNEL_SOURCE
from aspectual_server.parsing.weights import read_tree_network
from aspectual_server.verbs import DEFAULT_VERBS
from loadtest.sustained import run_server
from tests.server.parsing.comparison import index_candidates, index_parses
from tests.server.parsing.stock_parses import TEXTS, read_stock_candidates, read_stock_words


@pytest.fixture(scope="module")
def runtime(model, gpu_conversion):
    return TorchRuntime(read_tree_network(model, gpu_conversion), device="cpu", precision="fp32")


def test_kernel_gives_stock_spacys_trees_on_real_sentences(runtime, pipeline):
    docs = list(map(pipeline.tokenize, TEXTS[:135]))
    pipeline.set_trees(docs, runtime.run(*pipeline.piece_encoder.encode(docs).get_tree_inputs())[0])
    expected = [word for words in read_stock_words()[:135] for word in words]
    assert format_trees(docs) == [f"{head} {dep} {tag}" for _, tag, head, dep, _ in expected]


def test_engine_gives_stock_spacys_candidates(runtime, gpu_conversion):
    sentences = [Sentence(text, DEFAULT_VERBS) for text in TEXTS[135:175]]
    engine = GpuEngine(gpu_conversion, runtime)
    engine.check_health()
    assert engine.parse(sentences, Measurements()) == read_stock_candidates()[135:175]


def test_server_relays_its_workers_batches_to_the_runtime():
    with (
        run_server("loadtest.replay_server", "--threads=5") as (address, _),
        aspectual.connect(address) as client,
    ):
        options = aspectual.ReadOptions(sentence_per_line=True)
        actual = index_candidates(client.extract(TEXTS[15:35], options=options))
    assert actual == index_parses(read_stock_candidates()[15:35])


@given(
    st.lists(st.integers(1, 60), min_size=1, max_size=6),
    st.sampled_from([0.3, 3, 30]),
    st.integers(0, 2**32),
)
def test_kernel_matches_spacys_transitions_on_random_scores(runtime, pipeline, sizes, scale, seed):
    shape = sum(sizes), runtime.network.network.heads.out_features
    features = np.random.default_rng(seed).normal(0, scale, shape).astype(np.float32)
    offsets = torch.tensor(compute_offsets(np.array(sizes)), dtype=torch.int32)
    actual, expected = ([Doc(pipeline.vocab, ["word"] * size) for size in sizes] for _ in range(2))
    pipeline.set_trees(
        actual, runtime.network.parse_features(torch.tensor(features), offsets).numpy()
    )
    pipeline.parse_features(expected, features)
    assert format_trees(actual) == format_trees(expected)


def test_kernel_ends_on_scores_of_nan(runtime):
    vectors, offsets = torch.full((40, PARSER_WIDTH), torch.nan), torch.tensor([0, 40]).int()
    heads, _ = runtime.network.kernel(vectors, offsets)
    assert heads.min() >= -1 and heads.max() < 40


def test_kernel_compiles_with_nvrtc():
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    _, program = nvrtc.nvrtcCreateProgram(KERNEL_SOURCE.encode(), b"arc_eager.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, 2, [b"--std=c++17", b"-arch=sm_90"])
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS
    assert nvrtc.nvrtcGetCUBINSize(program)[1] > 0


def test_health_check_rejects_wrong_trees(runtime, gpu_conversion, tmp_path):
    engine = GpuEngine(gpu_conversion, runtime)
    reference = json.loads((gpu_conversion / "reference.json").read_text())
    (tmp_path / "reference.json").write_text(json.dumps(reference[:-20] + reference[:20]))
    engine._directory = tmp_path
    with pytest.raises(ModelError, match="trees differ from the fp32 reference"):
        engine.check_health()


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_an_error():
    with pytest.raises(aspectual.AspectualError, match="--device cuda cannot run"):
        aspectual.connect(device="cuda")
