"""Running a generator in another process."""

import atexit
import multiprocessing
import traceback
from collections.abc import Callable, Generator
from concurrent.futures import BrokenExecutor
from contextlib import closing, suppress
from multiprocessing.connection import Connection

from aspectual.system import defer_sigint, exit_with_parent


def iterate_in_subprocess(generate: Callable[[], Generator[bytes]]) -> Generator[bytes]:
    """Yield the items of `generate()`, which runs in a new process, about one item ahead.

    Its exceptions are raised here, and closing this generator closes that one.

    Raises:
        BrokenExecutor: The process was killed.
    """
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_send_items, args=(generate, sender))
    # The interpreter joins the process before it finalizes an abandoned generator.
    atexit.register(receiver.close)
    try:
        with defer_sigint(), sender:
            process.start()
        while isinstance(message := _receive_message(receiver.recv), bytes):
            yield message
        if message is not None:
            raise message
    finally:
        atexit.unregister(receiver.close)
        receiver.close()
        if process.pid:
            process.join()


def _receive_message(receive: Callable[[], bytes | Exception | None]) -> bytes | Exception | None:
    try:
        return receive()
    except (EOFError, OSError) as error:
        raise BrokenExecutor from error


def _send_items(generate: Callable[[], Generator[bytes]], sender: Connection) -> None:
    """Send each item, and then None or the exception that ended them."""
    exit_with_parent()
    with suppress(BrokenPipeError), closing(generate()) as items:
        try:
            for item in items:
                sender.send(item)
        except Exception as error:
            error.add_note(traceback.format_exc())
            sender.send(error)
        else:
            sender.send(None)
