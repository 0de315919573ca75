"""A result table in the terminal."""

import textwrap

import click
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from aspectual.cli.common import escape_control_characters
from aspectual.reporting.table import ResultTable

_COLUMN_MARGIN = 3
_CAPTION_WIDTH = 76
_UNBROKEN_INTERVAL = "[{},{}]"  # without a space, so that line wrapping cannot split it


def print_table(table: ResultTable, max_rows: int | None = None) -> None:
    """Print a table's title, its first `max_rows` rows and its caption.

    No word is split: a table that cannot wrap to the terminal's width overflows it.
    """
    rows = table.format_rows(max_rows, template=_UNBROKEN_INTERVAL)
    header, *rows = [list(map(escape_control_characters, row)) for row in (table.columns, *rows)]
    title = table.title
    if len(rows) < len(table.rows):
        title += f" ({len(rows):,} of {len(table.rows):,} shown)"

    grid = Table(box=box.SIMPLE_HEAD)
    min_table_width = 1
    for index, texts in enumerate(zip(header, *rows, strict=True)):
        min_width = max(cell_len(word) for text in texts for word in text.split(" "))
        is_numeric = table.is_numeric(index)
        grid.add_column(
            Text(texts[0]), justify="right" if is_numeric else "left", min_width=min_width
        )
        min_table_width += min_width + _COLUMN_MARGIN
    for row in rows:
        grid.add_row(*map(Text, row))

    click.secho(escape_control_characters(title), bold=True)
    console = Console()
    console.width = max(console.width, min_table_width)
    console.print(grid, crop=False)
    if table.caption:
        caption = textwrap.fill(escape_control_characters(table.caption), _CAPTION_WIDTH)
        click.echo(textwrap.indent(caption, "  ") + "\n")
