"""Whole servers on a real GPU."""

import pytest
import torch

import aspectual
from tests.server.parsing.comparison import compute_agreement, index_candidates, index_parses
from tests.server.parsing.stock_parses import TEXTS, read_stock_candidates

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
BY_LINE = aspectual.ReadOptions(sentence_per_line=True)


@pytest.mark.parametrize(
    ("exact", "precision", "min_f1"), [(False, "fp16", 0.99), (True, "fp32", 1)]
)
def test_auto_chooses_the_gpu_and_matches_stock_spacy(exact, precision, min_f1):
    with aspectual.connect(exact=exact) as client:
        assert (client.info().device, client.info().precision) == ("cuda", precision)
        actual = index_candidates(client.extract(TEXTS, options=BY_LINE))
    assert compute_agreement(actual, index_parses(read_stock_candidates()))["F1"] >= min_f1


def test_ranker_agrees_with_the_cpus(client):
    candidates = list(client.extract(TEXTS[:25], options=BY_LINE))
    with aspectual.connect(device="cuda") as gpu_client:
        actual = [candidate.naturalness for candidate in gpu_client.rank(candidates)]
    expected = [candidate.naturalness for candidate in client.rank(candidates)]
    assert actual == pytest.approx(expected, abs=0.2)
