"""`aspectual serve`."""

import runpy
import sys

import click


@click.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def serve(arguments: tuple[str, ...]) -> None:
    """Run the gRPC server."""
    # The server runs in this process, so its options are defined once and it receives signals.
    sys.argv[1:] = arguments
    runpy.run_module("aspectual_server", run_name="__main__", alter_sys=True)
