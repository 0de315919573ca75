"""What the `extract` and `rank` commands share: options, interruption and summaries."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from aspectual.cli.common import (
    EXISTING_FILE,
    EXIT_INTERRUPTED,
    EXIT_SKIPPED,
    bind_options,
    escape_control_characters,
    format_message,
    pop_options,
)
from aspectual.cli.tables import print_table
from aspectual.credentials import read_token
from aspectual.formatting import format_count
from aspectual.jobs.output import JobOptions, read_skips
from aspectual.reporting.table import ResultTable
from aspectual.rpc.channel import Credentials

_MAX_SKIPS_SHOWN = 10
_option = bind_options(JobOptions)
_JOB_OPTIONS = (
    click.option(
        "-o", "--output", required=True, help="The .jsonl, .parquet or .csv file to write."
    ),
    _option("--force", allow_from_autoenv=False, help="Replace an existing output."),
    _option("--restart", allow_from_autoenv=False, help="Discard an unfinished run."),
    _option("--device", allow_from_autoenv=False, help="Run the local server on this device."),
    _option("--server", help="Call these servers, each HOST:PORT, instead of a local one."),
    _option("--patience", help="Wait this many seconds for an unavailable server."),
    click.option(
        "--token-file",
        type=EXISTING_FILE,
        help="Read the server's token from this file, instead of from ASPECTUAL_TOKEN.",
    ),
    click.option("--tls", is_flag=True, help="Use TLS, with the default certificate authorities."),
    click.option("--tls-ca", type=EXISTING_FILE, help="Use TLS, with this certificate authority."),
    click.option("--tls-cert", type=EXISTING_FILE, help="Use this certificate for mutual TLS."),
    click.option("--tls-key", type=EXISTING_FILE, help="Use this private key for mutual TLS."),
    click.option("--allow-cleartext-token", is_flag=True, help="Send the token without TLS."),
)


def add_job_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for the output and for the server to `command`."""
    for option in reversed(_JOB_OPTIONS):
        command = option(command)
    return command


def pop_credentials(values: dict[str, Any]) -> Credentials:
    """Build the credentials from the command's option `values`, and remove those that it uses."""
    values["token"] = read_token(values.pop("token_file"))
    return pop_options(Credentials, values)


@contextmanager
def handle_interrupt(*, is_resumable: bool = True) -> Iterator[None]:
    """Turn Ctrl-C into a message and an exit status."""
    try:
        yield
    except KeyboardInterrupt:
        hint = " Run the same command to resume." if is_resumable else ""
        click.echo(f"Stopped.{hint}", err=True)
        sys.exit(EXIT_INTERRUPTED)


def print_counts_by_anchor(
    by_anchor: Mapping[str, Mapping[str, int]], columns: Mapping[str, str]
) -> None:
    """Print a row for each anchor, and a total. `columns` maps a count's key to its heading."""
    if not by_anchor:
        return
    total = Counter[str]()
    for counts in by_anchor.values():
        total.update(counts)
    rows: list[tuple[str | int, ...]] = [
        (anchor, *(counts[key] for key in columns))
        for anchor, counts in [*sorted(by_anchor.items()), ("total", total)]
    ]
    print_table(ResultTable("", ("anchor", *columns.values()), rows))


def exit_if_skipped(skips_path: Path | None, skipped_count: int) -> None:
    """If any input was skipped, print the first skips and exit with `EXIT_SKIPPED`."""
    if skips_path:
        parts = format_count(skipped_count, "part")
        click.echo(f"Skipped {parts} of the input, listed in {skips_path}:", err=True)
        for skip in read_skips(skips_path, _MAX_SKIPS_SHOWN):
            click.echo(f"  {escape_control_characters(format_message(str(skip)))}", err=True)
        sys.exit(EXIT_SKIPPED)
