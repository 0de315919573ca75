"""Spawned worker processes that are replaced when they exit or hang.

A process has one thread and one pipe for each of its *slots*, so it can run several calls at
once: one thread waits for the network while another runs Python.
"""

import asyncio
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import Any, Concatenate, NamedTuple

from aspectual.errors import AspectualError
from aspectual.system import exit_with_parent
from aspectual_server import faults

Services = Mapping[str, Callable[..., Any]]
"""Functions of the server's process that a worker may run with `call_server`, by name."""

# A thread that returns from the network must not wait the default 5 ms for the interpreter.
_SWITCH_INTERVAL_SECONDS = 0.0005
_EXIT_TIMEOUT_SECONDS = 5
_current = threading.local()


class WorkerCrashError(Exception):
    """A call ended a process in which it ran alone, so its input may be the cause."""


class _Reply(NamedTuple):
    value: Any = None
    error: Exception | None = None

    def unwrap(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


class _Process:
    """One spawned process, as the server sees it."""

    def __init__(self, slot_count: int, *arguments: object) -> None:
        context = multiprocessing.get_context("spawn")
        pipes = [context.Pipe() for _ in range(slot_count)]
        self._connections, child_ends = zip(*pipes, strict=True)
        self._process = context.Process(target=_serve, args=(child_ends, *arguments), daemon=True)
        self._process.start()
        self.pid = self._process.pid
        for connection in child_ends:
            connection.close()

    def call(
        self, slot: int, call: Callable[[Any], Any], services: Services, timeout: float | None
    ) -> Any:
        """Return `call(state)` from the process, or raise `WorkerCrashError`."""
        connection, message = self._connections[slot], call
        try:
            while True:
                connection.send(message)
                if not connection.poll(timeout):
                    raise WorkerCrashError(f"no answer in {timeout} s")
                answer = connection.recv()
                if isinstance(answer, _Reply):
                    break
                name, arguments = answer
                message = _capture(services[name], *arguments)  # type: ignore[assignment]
        except (EOFError, OSError) as error:
            raise WorkerCrashError("the process exited") from error
        return answer.unwrap()

    def stop(self) -> None:
        """Let an idle process run its exit handlers."""
        self._connections[0].close()
        self._process.join(_EXIT_TIMEOUT_SECONDS)

    def kill(self) -> None:
        self._process.kill()
        self._process.join()


class Workers[State]:
    """A pool of `process_count` processes that run `slot_count` calls at once between them.

    `create_state` runs once in each process. `hidden_modules` names packages that libraries
    would import there, at the cost of seconds and memory, merely because they are installed.
    `on_restart` gets the id of each process that is replaced.
    """

    def __init__(
        self,
        create_state: Callable[[], State],
        *,
        process_count: int,
        slot_count: int,
        services: Services | None = None,
        hidden_modules: tuple[str, ...] = (),
        timeout_seconds: float = 300,
        on_restart: Callable[[int | None], object] = lambda pid: None,
    ) -> None:
        self._setup = (create_state, hidden_modules)
        self._services = {} if services is None else services  # the caller may fill it later
        self._timeout_seconds = timeout_seconds
        self._on_restart = on_restart
        self._slot_counts = [
            len(range(index, slot_count, process_count)) for index in range(process_count)
        ]
        self._processes: list[_Process] = []
        self._live_processes: set[_Process] = set()
        self._is_closed = False
        self._recovery_lock = threading.Lock()
        self._threads = ThreadPoolExecutor(slot_count)
        self._idle_slots = asyncio.Queue[tuple[int, int]]()
        for index in range(slot_count):
            self._idle_slots.put_nowait((index % process_count, index // process_count))

    async def start(self) -> None:
        """Start every process and wait until it is ready, or raise `AspectualError`."""
        starts = [self._threads.submit(self._spawn, count) for count in self._slot_counts]
        self._processes = await asyncio.gather(*map(asyncio.wrap_future, starts))

    async def call[**P, T](
        self, function: Callable[Concatenate[State, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Return `function(state, ...)` from the next idle slot. It must be picklable."""
        slot = await self._idle_slots.get()
        call = partial(_call_with_state, function, args, kwargs)
        future: Future[T] = self._threads.submit(self._call_with_retry, *slot, call)
        result = asyncio.wrap_future(future)

        def release_slot(done: asyncio.Future[T]) -> None:
            self._idle_slots.put_nowait(slot)
            if not done.cancelled():
                done.exception()  # a cancelled caller never retrieves it

        result.add_done_callback(release_slot)
        await asyncio.wait([result])  # which leaves the slot busy if the caller is cancelled
        return result.result()

    def close(self) -> None:
        """Kill every process."""
        self._is_closed = True
        for process in list(self._live_processes):
            self._kill(process)
        self._threads.shutdown(wait=False)

    def _call_with_retry(self, index: int, slot: int, call: Callable[[Any], Any]) -> Any:
        process = self._processes[index]
        with suppress(WorkerCrashError):
            return process.call(slot, call, self._services, self._timeout_seconds)
        with self._recovery_lock:
            if self._processes[index] is process and not self._is_closed:
                self._kill(process)
                self._on_restart(process.pid)
                self._processes[index] = self._spawn(self._slot_counts[index])
            # Any call that shared the process may have ended it, so this one is retried alone.
            isolated = self._spawn(1)
            try:
                return isolated.call(0, call, self._services, self._timeout_seconds)
            finally:
                self._kill(isolated)

    def _spawn(self, slot_count: int) -> _Process:
        if self._is_closed:
            raise faults.EngineError("the server's workers have stopped")
        process = _Process(slot_count, *self._setup)
        self._live_processes.add(process)
        try:
            process.call(0, _do_nothing, self._services, None)
        except Exception as error:
            self._kill(process)
            if isinstance(error, AspectualError):
                raise
            raise faults.WorkerStartError(f"a worker process could not start: {error}") from error
        return process

    def _kill(self, process: _Process) -> None:
        process.kill()
        self._live_processes.discard(process)


def call_server(service: str, *arguments: object) -> Any:
    """From inside a worker's call, run one of the pool's `services` in the server's process."""
    _current.connection.send((service, arguments))
    return _current.connection.recv().unwrap()


def defer_call(name: str, *args: object, **kwargs: object) -> Callable[[], Any]:
    """Bind a call of "module:function", whose module only the process that makes it imports."""
    return partial(_call_by_name, name, *args, **kwargs)


def call_without_state[T](_state: object, function: Callable[..., T], *arguments: object) -> T:
    """Adapt a function that needs no worker's state for `Workers.call`."""
    return function(*arguments)


def run_in_subprocess[**P, T](function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call a picklable function in a new process, so that the server never holds its memory.

    Raises `WorkerCrashError` if that process exits.
    """
    process = _Process(1, partial(function, *args, **kwargs), ())
    try:
        result: T = process.call(0, _get_state, {}, None)
        process.stop()
        return result
    finally:
        process.kill()


def _serve(
    connections: tuple[Connection, ...],
    create_state: Callable[[], object],
    hidden_modules: tuple[str, ...],
) -> None:
    exit_with_parent()
    # A service manager signals the whole group, and the server needs its workers while it drains.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    _hide_modules(hidden_modules)
    first, *others = connections
    # Slot 0 runs on the thread that creates the state, as a spaCy pipeline on a GPU requires.
    _current.connection, first_call = first, first.recv()
    state = _capture(create_state)
    first.send(state if state.error else _capture(first_call, state.value))
    for connection in others:
        threading.Thread(target=_serve_slot, args=(connection, state.value), daemon=True).start()
    _serve_slot(first, state.value)


def _serve_slot(connection: Connection, state: object) -> None:
    _current.connection = connection
    try:
        while True:
            connection.send(_capture(connection.recv(), state))
    except EOFError:
        return
    except BaseException:
        os._exit(1)  # the server must not wait for a slot whose thread has ended


def _hide_modules(names: tuple[str, ...]) -> None:
    def reject_import(name: str, *_: object) -> None:
        if name in names:
            raise ModuleNotFoundError(f"{name} is hidden from this worker", name=name)

    sys.meta_path.insert(0, SimpleNamespace(find_spec=reject_import))


def _capture(function: Callable[..., Any], *arguments: object) -> _Reply:
    """Run `function`, and replace a GPU's error with one that is picklable without torch."""
    try:
        return _Reply(function(*arguments))
    except Exception as error:
        if faults.is_gpu_error(error):
            return _Reply(error=faults.build_gpu_failure(error))
        if faults.is_out_of_memory(error):
            return _Reply(error=MemoryError())
        return _Reply(error=error.with_traceback(None))


def _call_with_state(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], state: object
) -> Any:
    return function(state, *args, **kwargs)


def _call_by_name(name: str, *args: object, **kwargs: object) -> Any:
    return resolve_name(name)(*args, **kwargs)


def _get_state(state: object) -> object:
    return state


def _do_nothing(state: object) -> None:
    pass
