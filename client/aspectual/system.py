"""CPUs, addresses, worker processes and ordered concurrency, for the client and the server."""

import ipaddress
import math
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

_CGROUP_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def count_usable_cpus() -> int:
    """Return the number of CPUs that this process's affinity and container quota allow."""
    cpu_count = getattr(os, "process_cpu_count", os.cpu_count)() or 1  # absent in Python 3.12
    if not _CGROUP_QUOTA.exists():
        return cpu_count
    quota, period = _CGROUP_QUOTA.read_text().split()
    return cpu_count if quota == "max" else min(cpu_count, math.ceil(int(quota) / int(period)))


def is_loopback(host: str) -> bool:
    """Return whether traffic to `host` is certain to stay on this machine."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost" or host.startswith("unix:")


def exit_with_parent() -> None:
    """Make the calling worker process ignore SIGINT, and exit when its parent exits."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent is not None

    def wait_for_parent() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=wait_for_parent, daemon=True).start()


class WorkerPool(ProcessPoolExecutor):
    """Spawned processes that leave SIGINT to their parent, and exit when it does."""

    def __init__(self, size: int) -> None:
        with defer_sigint():
            super().__init__(size, multiprocessing.get_context("spawn"), exit_with_parent)

    def submit[**P, T](
        self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Future[T]:
        """Schedule a call, which may start a process."""
        with defer_sigint():
            return super().submit(function, *args, **kwargs)


@contextmanager
def defer_sigint() -> Iterator[None]:
    """Delay SIGINT until the block ends, and block it in the processes that the block starts.

    A terminal signals the whole process group. A new process imports modules before it can
    ignore the signal, but it inherits a blocked one.
    """
    deferred: list[int] = []
    try:
        with ExitStack() as restore:
            # Only the main thread runs handlers, whichever thread receives the signal.
            if threading.current_thread() is threading.main_thread():
                handler = signal.signal(signal.SIGINT, lambda number, _: deferred.append(number))
                restore.callback(signal.signal, signal.SIGINT, handler)
            if sys.platform != "win32":
                mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
                restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            yield
    finally:
        if deferred:
            signal.raise_signal(signal.SIGINT)


def map_ordered[Item, Result](
    submit: Callable[[Item], Future[Result]],
    items: Iterable[Item],
    *,
    max_pending: int | Callable[[], int],
) -> Iterator[Result]:
    """Yield each item's result in order, with at most `max_pending` submitted and not yielded.

    `max_pending` is a function where the limit changes during the work.
    """
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            limit = max_pending() if callable(max_pending) else max_pending
            while pending and (len(pending) >= limit or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
