"""The entry point of `aspectual` and `python -m aspectual`."""

import _thread
import io
import os
import signal
import sys
import time

EXIT_INTERRUPTED = 130
_CLEANUP_TIMEOUT_SECONDS = 10


def main() -> None:
    """Run a command. After SIGINT the exit status is 130, whatever the command was doing.

    Libraries convert `KeyboardInterrupt` to other errors or swallow it, so the signal itself is
    recorded. Everything that the commands store survives an immediate exit.
    """
    is_interrupted = False

    def handle_sigint(*_: object) -> None:
        nonlocal is_interrupted
        if is_interrupted:
            os._exit(EXIT_INTERRUPTED)
        is_interrupted = True
        # Not `threading`, whose locks the interrupted code may hold.
        _thread.start_new_thread(_exit_after_timeout, ())
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # a background job ignores it
        signal.signal(signal.SIGINT, handle_sigint)
    try:
        if sys.platform == "win32" and isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # redirected, it uses a legacy code page
        from aspectual import cli  # after the handler is installed, since importing takes time

        cli.main(prog_name="aspectual")
    finally:
        # From here on there is no cleanup to do, and no caller to catch an exception.
        signal.signal(signal.SIGINT, lambda *_: os._exit(EXIT_INTERRUPTED))
        if is_interrupted:
            sys.exit(EXIT_INTERRUPTED)


def _exit_after_timeout() -> None:
    time.sleep(_CLEANUP_TIMEOUT_SECONDS)
    os._exit(EXIT_INTERRUPTED)


if __name__ == "__main__":
    main()
