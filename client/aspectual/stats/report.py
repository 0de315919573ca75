"""The tables as one HTML page, with plots, a methods paragraph and LaTeX."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from typing import TYPE_CHECKING

from aspectual.formatting import format_count
from aspectual.reporting.estimate import Estimate
from aspectual.reporting.html import render_page
from aspectual.reporting.latex import render_latex
from aspectual.reporting.plot import Dot, DotPlot
from aspectual.reporting.table import ResultTable
from aspectual.stats.cells import ALL_ANCHORS
from aspectual.stats.query import StatsQuery

if TYPE_CHECKING:
    from aspectual.stats.api import Stats

_FIRST_TABLES = ("comparison", "rates", "coercion", "shares", "classes", "class-events", "events")
# A table's plot shows the first of these columns that holds estimates.
_PLOTTED_COLUMNS = ("coercion", "percent", "verbal complement", "constructions")
_MAX_DOTS = 40


def render_report(query: StatsQuery, stats: "Stats") -> str:
    """Return the page. It has every row of every table, with the totals first."""
    sections = []
    for name in dict.fromkeys([*_FIRST_TABLES, *stats.display_tables]):
        if table := stats.display_tables.get(name):
            rows = sorted(table.rows, key=lambda row: row[0] != ALL_ANCHORS)
            table = replace(table, rows=rows)
            key_length = len(query.group_fields) + (2 if name == "classes" else 1)
            plot = None if name == "comparison" else _build_plot(table, key_length)
            sections.append((name, table, plot, render_latex(table)))
    return render_page(
        "aspectual.stats",
        "stats.html",
        files=[file.name for file in query.database.files],
        methods=" ".join(_describe_methods(query, stats)),
        notes=[note.replace("`", "") for note in stats.notes],
        sections=sections,
    )


def _build_plot(table: ResultTable, key_length: int) -> tuple[DotPlot, str] | None:
    """Return a plot of the main column, and its caption. The first columns name each dot.

    Of a long table only the totals are plotted, and nothing if there are too many of those.
    """
    indices = {name: i for i, name in enumerate(table.columns) if table.has_estimates(i)}
    column = next((name for name in _PLOTTED_COLUMNS if name in indices), None)
    if column is None:
        return None
    caption, rows = f"The column “{column}”", table.rows
    if len(rows) > _MAX_DOTS:
        caption += ", for all anchors together"
        rows = [row for row in rows if row[0] == ALL_ANCHORS]
    dots = [
        Dot(" · ".join(map(str, row[:key_length])), estimate.value, estimate.interval)
        for row in rows
        if isinstance(estimate := row[indices[column]], Estimate)
    ]
    if not 0 < len(dots) <= _MAX_DOTS:
        return None
    if any(dot.interval for dot in dots):
        caption += ", with 95% intervals"
    return DotPlot(dots, value_format=".1f"), f"{caption}."


def _describe_methods(query: StatsQuery, stats: "Stats") -> Iterator[str]:
    """Yield the sentences of the methods paragraph. Each depends on what the tables hold."""
    ((row_count, document_count, has_model_labels),) = query.database.fetch_rows(
        """
        SELECT count(DISTINCT row_index),
            count(DISTINCT (file_index, document_name, document_start)),
            bool_or(model_use != '' AND NOT is_use_corrected)
        FROM counted
        """
    )
    yield (
        f"We counted {format_count(row_count, 'construction')} in"
        f" {format_count(document_count, 'document')}, with aspectual {version('aspectual')}."
    )
    if has_model_labels:
        yield "Their uses, classes and covert events were model-labelled."
    yield stats.selection
    cells = (cell for table in stats.tables.values() for row in table.rows for cell in row)
    if any(isinstance(cell, Estimate) and cell.interval for cell in cells):
        yield (
            "Intervals are Wilson's, at the effective sample size after clustering in documents;"
            " within a single document, constructions are treated as independent."
        )
    if stats.has_checked_rows:
        yield (
            "Rows marked as checked were corrected by a random sample that was labelled with the"
            " model's labels hidden, and post-stratified by them; their intervals include that"
            " sample's uncertainty."
        )
    if "comparison" in stats.tables:
        yield stats.tables["comparison"].caption.removesuffix(stats.selection).strip()
