"""The command line. Each command is in a module of its name, which is imported on first use."""

import os
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

import click

from aspectual.errors import AspectualError

# Listed here so that `aspectual --help` imports no command.
_SUMMARIES = {
    "extract": "Find candidates in a corpus.",
    "rank": "Classify candidates, and propose their covert events.",
    "browse": "Search and correct candidates in a concordance.",
    "stats": "Count candidates, and estimate their rates.",
    "export": "Write filtered and corrected candidates to a new file.",
    "study": "Create, serve and export a rating study.",
    "agree": "Measure agreement between raters.",
    "evaluate": "Compare a model with human judgments.",
    "serve": "Run the gRPC server.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _SUMMARIES and cmd_name not in self.commands:
            os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # errors are reported as exceptions
            command = getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)
            _install_error_handler(command)
            self.add_command(command)
        return self.commands.get(cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand:  # click would suggest only the commands that are loaded
            raise click.NoSuchCommand(args[0], possibilities=_SUMMARIES, ctx=ctx) from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_SUMMARIES.items()))


def _install_error_handler(command: click.Command) -> None:
    """Make `command` and its subcommands report an `AspectualError` in terms of their flags."""
    if command.callback:
        command.callback = _convert_errors(command.callback)
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            _install_error_handler(subcommand)


def _convert_errors(callback: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(callback)
    def run_callback(*args: Any, **kwargs: Any) -> Any:
        try:
            return callback(*args, **kwargs)
        except AspectualError as error:
            from aspectual.cli.common import format_message

            raise click.ClickException(format_message(error)) from None

    return run_callback


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="aspectual")
def main() -> None:
    """Find complement coercion ("I started a book") in English corpora."""
