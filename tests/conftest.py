import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# Hypothesis also draws constants from whichever modules are loaded, so its examples would depend
# on which other tests have run.
providers._get_local_constants = lambda: providers._local_constants
os.environ["PATH"] += f"{os.pathsep}{Path(sys.prefix, 'tools', 'bin')}"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for tests that import onnxruntime themselves
# A background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Run the browsers' tests last. Once Playwright has started, `asyncio.run` cannot be used."""
    items.sort(key=lambda test: not {"chromium", "tab"}.isdisjoint(test.fixturenames))


@pytest.fixture(scope="session", autouse=True)
def isolate_user_state(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def chromium():
    from playwright.sync_api import expect, sync_playwright

    from tests.support import find_tool

    expect.set_options(timeout=60_000)  # for a busy machine
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-software-rasterizer"]
        yield playwright.chromium.launch(executable_path=find_tool("chromium"), args=flags)


@pytest.fixture(scope="session")
def server():
    """The default server, with the real transformer, on a loopback port."""
    from tests.support import start_server

    with start_server() as running:
        yield running


@pytest.fixture
def scripted():
    """A server with no model, for tests of the client alone."""
    from tests.rpc.scripted import ScriptedServer

    with ScriptedServer() as running:
        yield running


@pytest.fixture(scope="session")
def slow_server():
    """A server that takes one sentence at a time, for tests that interrupt work under way."""
    from tests.support import start_server

    with start_server("--threads=1", "--batch-tokens=16") as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    import aspectual

    with aspectual.connect(server.address) as connected:
        yield connected


@pytest.fixture(scope="session")
def exact_client():
    import aspectual

    with aspectual.connect(exact=True, device="cpu") as connected:
        yield connected


@pytest.fixture(scope="session")
def model():
    from aspectual_server.models.spacy_download import find_model

    return find_model("en_core_web_trf")
