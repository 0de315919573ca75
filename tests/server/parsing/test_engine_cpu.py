import random
import shutil

import numpy as np
import onnx
import pytest

import aspectual
from aspectual.errors import ModelError
from aspectual_server.measurements import Measurements
from aspectual_server.parsing import Sentence, confidence, convert, engine_optimized
from aspectual_server.parsing.constructions import find_constructions
from aspectual_server.parsing.engine_cpu import CpuEngine, parse_features, run_stages
from aspectual_server.parsing.weights import read_transformer
from aspectual_server.verbs import DEFAULT_VERBS
from tests.server.parsing.comparison import compute_agreement, index_candidates, index_parses
from tests.server.parsing.stock_parses import TEXTS, WRITTEN, read_stock_candidates
from tests.support import get_metric, read_shared_lines, start_server

BY_LINE = aspectual.ReadOptions(sentence_per_line=True)


@pytest.fixture(scope="module")
def engine(cpu_conversion):
    return CpuEngine(cpu_conversion)


def compute_features(engine, texts):
    pipeline = engine.get_pipeline()
    return run_stages(
        engine.stages, pipeline.piece_encoder.encode([*map(pipeline.tokenize, texts)])
    )


def test_int8_features_do_not_depend_on_the_batch_by_a_single_bit(engine):
    alone = [np.hstack(compute_features(engine, [text])) for text in TEXTS[:25]]
    assert len(engine.stages) == 3
    assert np.array_equal(np.hstack(compute_features(engine, TEXTS[:25])), np.concatenate(alone))


def test_no_pair_of_weights_can_overflow_sixteen_bits(cpu_conversion):
    for path in cpu_conversion.glob("stage-*.onnx"):
        tensors = onnx.load(path).graph.initializer
        weights = [onnx.numpy_helper.to_array(t) for t in tensors if t.data_type == t.INT8]
        pair_sums = [weight[0::2].astype(int) + weight[1::2] for weight in weights]
        assert max(np.abs(sums).max() for sums in pair_sums) in (127, 128)


def test_default_engine_matches_stock_spacy_mostly_from_its_exits(client):
    actual = index_candidates(client.extract(TEXTS, options=BY_LINE))
    expected = index_parses(read_stock_candidates())
    assert len(expected) > 250
    assert compute_agreement(actual, expected)["F1"] >= 0.98

    shuffled = random.Random(0).sample(TEXTS, len(TEXTS))
    with (
        start_server("--threads=1", "--batch-tokens=300") as other_server,
        aspectual.connect(other_server.address) as other_client,
    ):
        assert index_candidates(other_client.extract(shuffled, options=BY_LINE)) == actual
        assert 0 < get_metric(other_server, "fallbacks_total") < len(TEXTS) / 4


def test_default_engine_matches_exact_on_treebank_text(client, exact_client):
    texts = [" ".join(row["text"].split()) for row in read_shared_lines("gold/treebank.jsonl")]
    actual, expected = (
        index_candidates(side.extract(texts, options=BY_LINE)) for side in (client, exact_client)
    )
    assert len(expected) > 150
    assert compute_agreement(actual, expected)["F1"] >= 0.99


def test_later_stage_replaces_a_rejected_parse(engine):
    pipeline, sentence = engine.get_pipeline(), Sentence(WRITTEN[0], DEFAULT_VERBS)
    features = compute_features(engine, [sentence.text])[-1]
    fresh, rejected = (engine_optimized.tokenize_sentences(pipeline, [sentence]) for _ in range(2))
    parse_features(pipeline, rejected, np.ascontiguousarray(features[::-1]))
    trees = [
        [(word.head.i, word.dep_, word.tag_) for word in parsed.doc]
        for sentences in (fresh, rejected)
        for parsed, _ in parse_features(pipeline, sentences, features)
    ]
    assert trees[0] == trees[1]


@pytest.mark.parametrize("stage", range(3))
def test_health_check_rejects_any_stage_that_differs_from_fp32(
    engine, stage, tmp_path, monkeypatch
):
    engine.check_health()
    shutil.copy(engine._directory / "reference.npz", tmp_path)
    with np.load(tmp_path / "reference.npz") as stored:
        references = list(stored.values())
    references[stage] *= 1.5
    np.savez(tmp_path / "reference.npz", *references)
    monkeypatch.setattr(engine, "_directory", tmp_path)
    with pytest.raises(ModelError, match="differs from the fp32 reference"):
        engine.check_health()


def test_further_trained_model_gets_no_exits(model, tmp_path):
    for component in ("transformer", "tagger", "parser"):
        (tmp_path / component).mkdir()
        (tmp_path / component / "model").write_bytes(b"other weights")
    network = read_transformer(model).network
    assert convert.choose_stages(network, tmp_path) == [network]


def test_uncertainty_is_that_of_the_least_likely_label(engine):
    pipeline, text = engine.get_pipeline(), "She finished the soup."
    doc = pipeline.tokenize(text)
    pipeline.parse_features([doc], compute_features(engine, [text])[-1])
    constructions = list(find_constructions(doc, DEFAULT_VERBS))
    probabilities = np.zeros((len(doc), len(confidence.LABELS)), np.float32)
    probabilities.flat[confidence.list_label_indexes(constructions)] = 1
    probabilities[3, confidence.LABELS.index("object")] = 0.75
    probabilities[4, confidence.LABELS.index("verb")] = 0.125
    assert confidence.compute_uncertainty(probabilities, constructions) == 0.25
    assert confidence.compute_min_uncertainty(probabilities) == 0.25
    assert confidence.compute_uncertainty(probabilities, []) == 0.75


def test_vocabulary_is_bounded(engine, monkeypatch):
    monkeypatch.setattr(engine_optimized, "_MAX_VOCABULARY_SIZE", 6000)
    for batch in range(8):
        words = " ".join(f"new{batch}x{index}" for index in range(2000))
        engine.parse([Sentence(words, DEFAULT_VERBS)], Measurements())
        assert len(engine._pipeline.vocab.strings) < 8100
