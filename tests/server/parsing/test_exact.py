from aspectual_server.parsing.exact import ExactPipeline
from tests.server.parsing.stock_parses import TEXTS, describe_words, read_stock_words


def test_exact_pipeline_matches_stock_spacy_on_every_word(model):
    order = sorted(range(len(TEXTS)), key=lambda index: len(TEXTS[index]))
    docs = ExactPipeline(model, "cpu").pipe([TEXTS[index] for index in order], batch_size=16)
    assert len(TEXTS) >= 300
    assert list(map(describe_words, docs)) == [read_stock_words()[index] for index in order]
