from contextlib import ExitStack

import httpx2
import pytest
from starlette.testclient import TestClient

from aspectual.schema.candidate import Context
from aspectual.studies.assignment import AssignmentScheduler
from aspectual.studies.database import open_empty_copy, open_study
from aspectual.studies.web.app import build_app
from aspectual.studies.web.context import StudyContext
from aspectual.web.server import get_origin, open_listener
from tests.studies.support import (
    EVENTS,
    RaterSession,
    invoke_cli,
    make_candidate,
    write_candidates,
)


@pytest.fixture
def create_study(tmp_path):
    def create_study(*options, task="nli", items=4, candidates=None):
        candidates = candidates or [
            make_candidate(
                number,
                task,
                events=EVENTS,
                context=Context([f"She went to library {number}."], ["It was late."]),
            )
            for number in range(items)
        ]
        source, directory = write_candidates(tmp_path / "c.jsonl", candidates), tmp_path / "pilot"
        if any(option.startswith("--remedy") for option in options):  # few raters then fill it
            options = (f"--items-per-rater={items}", *options)
        arguments = ("--from", source, "--task", task, "--items", items, *options)
        invoke_cli("study", "create", directory, *arguments)
        return directory

    return create_study


@pytest.fixture
def serve_study():
    """Serve a study in process. Returns its context, and a function that opens a new session."""
    with ExitStack() as stack:

        def serve_study(directory, lease_seconds=900, items_per_rater=None):
            study = stack.enter_context(open_study(directory, writable=True))
            scheduler = AssignmentScheduler(study, lease_seconds, items_per_rater)
            context = StudyContext(scheduler, study.read_materials(), "http://testserver")
            app = build_app(context)

            def open_session(link=context.invitation_link):
                client = stack.enter_context(TestClient(app))
                return RaterSession(client, context.materials, link)

            return context, open_session

        yield serve_study


@pytest.fixture
def serve_on_port():
    """Serve a study on a loopback port, for a real browser.

    Returns its context, a second connection to the study, and a function that opens a session.
    """
    from tests.studies.browsers import serve_in_thread

    with ExitStack() as stack:

        def serve_on_port(directory, is_preview=False):
            listener = stack.enter_context(open_listener("127.0.0.1", 0))
            served, study = (
                stack.enter_context(open_study(directory, writable=True)) for _ in range(2)
            )
            if is_preview:
                served = stack.enter_context(open_empty_copy(served))
            scheduler, origin = AssignmentScheduler(served, 900), get_origin(listener)
            context = StudyContext(scheduler, study.read_materials(), origin, is_preview)
            stack.enter_context(serve_in_thread(build_app(context), listener))

            def open_session(link=context.invitation_link):
                client = httpx2.Client(base_url=origin, follow_redirects=True, trust_env=False)
                return RaterSession(stack.enter_context(client), context.materials, link)

            return context, study, open_session

        yield serve_on_port


@pytest.fixture(scope="module")
def chromium_tab(chromium):
    from tests.studies.browsers import ChromiumTab

    with chromium.new_context() as browser_context:
        yield ChromiumTab(browser_context.new_page())


@pytest.fixture(scope="session")
def firefox_tab():
    from tests.studies.browsers import FirefoxTab, start_firefox

    with start_firefox() as driver:
        yield FirefoxTab(driver)


@pytest.fixture(params=["chromium", "firefox"])
def tab(request):
    """A tab of each browser. Each study has its own cookie, so a test starts without a session."""
    return request.getfixturevalue(f"{request.param}_tab")
