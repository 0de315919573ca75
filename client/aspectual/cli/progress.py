"""The progress bar of a resumable job."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
import rich.progress
from rich.console import Console

from aspectual.formatting import format_count
from aspectual.jobs.output import Progress


@contextmanager
def show_progress(*columns: rich.progress.ProgressColumn) -> Iterator[Callable[[Progress], None]]:
    """Yield an `on_progress` callback that draws a bar with `columns`, if stderr is a terminal."""
    console = Console(stderr=True)
    with rich.progress.Progress(
        rich.progress.BarColumn(bar_width=24),
        *columns,
        rich.progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:

        def update_bar(progress: Progress) -> None:
            description = format_count(progress.candidate_count, "candidate")
            if not bar.task_ids:
                if progress.is_resumed:
                    click.echo(f"Resuming after {description}.", err=True)
                bar.add_task(description, total=progress.total, completed=progress.completed)
            bar.update(bar.task_ids[0], description=description, completed=progress.completed)

        yield update_bar
