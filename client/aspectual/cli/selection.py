"""The options that filter and correct candidates. They mean the same in every command."""

from pathlib import Path

import click

where_option = click.option(
    "--where",
    multiple=True,
    metavar="CONDITION",
    help="Keep the candidates that meet this condition, such as anchor=begin,start or"
    " flag!=passive or 'coercion>0.5'. May be repeated.",
)

corrections_option = click.option(
    "--corrections",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Use this corrections database, or 'none' to ignore it.  [default: the one in the"
    " candidates' directory]",
)
