"""`aspectual browse`."""

import signal
import sys
from typing import Any

import click

from aspectual.browse.api import BrowseOptions, serve_concordance
from aspectual.cli.common import bind_options
from aspectual.cli.selection import where_option

option = bind_options(BrowseOptions)


@click.command()
@click.argument("files", metavar="CANDIDATES...", nargs=-1, required=True)
@where_option
@option("--sort", help="Show the rows in this order.")
@option("--rater", help="Store corrections under this name.  [default: your login name]")
@option(
    "--corrections",
    help="Store corrections in this database.  [default: the one in the candidates' directory]",
)
@option("--port", help="Listen on this port.  [default: the same one whenever these files open]")
@click.option("--no-open", is_flag=True, help="Print the link without opening a browser.")
def browse(files: tuple[str, ...], no_open: bool, **options: Any) -> None:
    """Read, search and correct candidates in a concordance.

    \b
    Examples:
      aspectual browse ranked.jsonl
      aspectual browse novels.jsonl news.parquet --where use=coercion --rater ann
    """  # noqa: D301
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so temporary files are removed
    open_browser = sys.stdout.isatty() and not no_open
    serve_concordance(files, announce=click.echo, open_browser=open_browser, **options)
