import pytest

from aspectual_server.parsing.engines import get_parser_conversion
from aspectual_server.parsing.pipeline import HeadlessPipeline


@pytest.fixture(scope="session")
def gpu_conversion(model):
    return get_parser_conversion(model, "cuda")


@pytest.fixture(scope="session")
def cpu_conversion(model):
    return get_parser_conversion(model, "cpu")


@pytest.fixture(scope="session")
def pipeline(cpu_conversion):
    return HeadlessPipeline(cpu_conversion)
