"""Causal scores against the plain forward pass, for tiny seeded models of many architectures."""

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers

from aspectual.errors import ModelError
from aspectual.evaluation.models.causal import CausalModel
from aspectual.evaluation.models.loader import LoadedModel
from aspectual.evaluation.models.prefix_tree import TokenSequence, build_prefix_trees

VOCABULARY_SIZE = 128
COMMON_SETTINGS = {"vocab_size": VOCABULARY_SIZE, "initializer_range": 0.3, "pad_token_id": 0}
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
DECODER_SIZES = SIZES | {"intermediate_size": 16, "num_key_value_heads": 2}
JAMBA_SETTINGS = {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 2}

sequence_lists = st.lists(
    st.lists(st.integers(1, 3), min_size=2, max_size=12).flatmap(
        lambda ids: st.builds(TokenSequence, st.just(tuple(ids)), st.integers(1, len(ids) - 1))
    ),
    min_size=1,
    max_size=20,
)


def create_model(model_type, **config_settings):
    """Return a model with random weights, whose tokens are ASCII characters."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, **COMMON_SETTINGS | config_settings)
    tokenizer = Tokenizer(models.WordLevel({chr(code): code for code in range(VOCABULARY_SIZE)}))
    tokenizer.pre_tokenizer = pre_tokenizers.Split("", "isolated")
    return LoadedModel(
        model_type,
        transformers.AutoModelForCausalLM.from_config(config).eval(),
        transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer),
    )


@torch.inference_mode()
def score_separately(model, sequence):
    token_ids = torch.tensor(sequence.token_ids)
    logits = model.network(input_ids=token_ids[None], use_cache=False).logits[0, :-1]
    return logits.log_softmax(-1).gather(1, token_ids[1:, None])[sequence.start - 1 :, 0].tolist()


@pytest.mark.parametrize(
    ("model_type", "config_settings", "shares_prefixes"),
    [
        ("gpt2", SIZES, True),
        ("llama", DECODER_SIZES, True),
        ("gpt_neox", SIZES | {"intermediate_size": 16}, True),
        ("mistral", DECODER_SIZES | {"sliding_window": 24}, True),
        ("bloom", SIZES, False),
        ("mamba", {"hidden_size": 16, "num_hidden_layers": 2}, False),
        ("jamba", DECODER_SIZES | JAMBA_SETTINGS | {"use_mamba_kernels": False}, False),
    ],
)
def test_scores_equal_those_of_separate_sequences(model_type, config_settings, shares_prefixes):
    model = create_model(model_type, **config_settings)
    sequences = [
        TokenSequence(tuple(f"{prefix} {verb} it.".encode()), start=len(prefix))
        for prefix in ("I began", "When the rain had stopped at last, I began")
        for verb in ("reading", "riding", "to eat")
    ]
    causal_model = CausalModel(model)
    scores = causal_model.score_tokens(sequences)
    assert causal_model.shares_prefixes == shares_prefixes
    for sequence in sequences:
        assert scores[sequence] == pytest.approx(score_separately(model, sequence), abs=1e-3)


@pytest.mark.parametrize(
    ("model_type", "config_settings"),
    [
        ("xlnet", {"d_model": 16, "n_layer": 2, "n_head": 2, "d_inner": 16}),
        ("bert", SIZES | {"intermediate_size": 16}),
    ],
)
def test_bidirectional_model_is_rejected(model_type, config_settings):
    with pytest.raises(ModelError, match="is not causal"):
        CausalModel(create_model(model_type, **config_settings))


@settings(derandomize=True, deadline=None)
@given(sequence_lists, st.integers(0, 30))
def test_tree_nodes_see_exactly_their_prefix(sequences, max_nodes):
    trees = list(build_prefix_trees(sequences, max_nodes))
    assert {sequence for tree in trees for sequence in tree.predicting_nodes} == set(sequences)
    for tree in trees:
        for sequence, nodes in tree.predicting_nodes.items():
            for length, node in zip(
                range(sequence.start, len(sequence.token_ids)), nodes, strict=True
            ):
                visible = [key for key in range(node + 1) if node < tree.subtree_ends[key]]
                assert tuple(tree.token_ids[key] for key in visible) == sequence.token_ids[:length]
                assert tree.depths[node] == length - 1
