import pytest

from aspectual_server.parsing import DEFAULT_RANK_MODEL
from aspectual_server.ranking.model import get_ranker_conversion
from aspectual_server.ranking.prompts import PromptBuilder


@pytest.fixture(scope="session")
def prompt_builder():
    return PromptBuilder(get_ranker_conversion(DEFAULT_RANK_MODEL, "cpu") / "tokenizer.json")
