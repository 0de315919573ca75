"""Group commit: one disk write for all the requests that arrive together."""

import asyncio
import sqlite3
import time
from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import Response

from aspectual.studies.database import Study
from aspectual.web.app import read_form

LOCK_TIMEOUT_SECONDS = 5
"""How long a request waits while another process has locked the database."""
_RETRY_INTERVAL_SECONDS = 0.01


class GroupCommitter:
    """Runs handlers one at a time in a shared transaction, committed once per loop iteration."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._pending_commit: asyncio.Task[None] | None = None
        study.connection.execute("PRAGMA busy_timeout = 0")  # SQLite's wait would block the loop

    def wrap_handler(
        self, handler: Callable[[Request], Response]
    ) -> Callable[[Request], Awaitable[Response]]:
        """Return an endpoint that responds only after the data that `handler` saw is durable."""

        async def handle_request(request: Request) -> Response:
            request.state.form = await read_form(request)
            commit = await self._join_transaction()
            with self._study.transaction():
                response = handler(request)
            await asyncio.shield(commit)
            return response

        return handle_request

    async def _join_transaction(self) -> asyncio.Task[None]:
        """Return the task that will commit the open transaction, beginning one if necessary."""
        deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
        while self._pending_commit is None:
            try:
                self._study.connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                is_locked = error.sqlite_errorname.startswith("SQLITE_BUSY")
                if not is_locked or time.monotonic() > deadline:
                    raise
                await asyncio.sleep(_RETRY_INTERVAL_SECONDS)
            else:
                self._pending_commit = asyncio.create_task(self._commit_transaction())
        return self._pending_commit

    async def _commit_transaction(self) -> None:
        self._pending_commit = None
        try:
            self._study.connection.execute("COMMIT")  # also fails if SQLite has rolled back
        except sqlite3.Error:
            self._study.connection.rollback()
            raise
