"""`compute_stats`, the function behind `aspectual stats`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from more_itertools import all_equal
from msgspec import Meta

from aspectual.candidates.corrections import format_correction_count
from aspectual.candidates.database import CandidateDatabase
from aspectual.candidates.filters import FilterCondition, parse_conditions
from aspectual.candidates.loading import Contents
from aspectual.errors import InputError
from aspectual.formatting import format_count
from aspectual.io.output import check_outputs, write_atomically
from aspectual.io.paths import StrPath
from aspectual.options import CommaSeparated, Options, convert_parameter
from aspectual.reporting.table import Cell, ResultTable
from aspectual.stats import count_tables
from aspectual.stats.comparison import MEASURE_NAMES, build_comparison, parse_comparison
from aspectual.stats.query import StatsQuery, StatsTable
from aspectual.stats.rate_tables import RateTables

TableName = Literal[
    "anchors",
    "flags",
    "objects",
    "verbs",
    "rates",
    "shares",
    "coercion",
    "classes",
    "events",
    "class-events",
    "comparison",
]

_DEFAULT_TOP = 10
_COUNT_TABLES = {
    "anchors": count_tables.count_anchors,
    "flags": count_tables.count_flags,
    "objects": count_tables.count_objects,
    "verbs": count_tables.count_verbs,
    "events": count_tables.count_object_events,
    "class-events": count_tables.count_class_events,
}
_RATE_TABLES = {
    "rates": RateTables.build_rates,
    "shares": RateTables.build_shares,
    "coercion": RateTables.build_coercion,
    "classes": RateTables.build_classes,
}


class StatsOptions(Options, frozen=True, kw_only=True):
    """The options of `compute_stats`. See docs/corpus-study.md."""

    where: tuple[str, ...] = ()
    """Conditions that every counted candidate meets."""
    by: CommaSeparated = ()
    """Fields that split every table."""
    compare: str | None = None
    """Two groups to subtract, as "FIELD=FIRST,SECOND"."""
    metadata: Path | None = None
    """A table with a row for each corpus file, whose columns become fields."""
    sheet: str | None = None
    """The sheet of `metadata`, if that is a workbook with several."""
    document: str | None = None
    """The field that identifies a candidate's document."""
    table: TableName | None = None
    """The only table to compute."""
    top: Annotated[int, Meta(ge=1, le=2**31)] | None = None
    """The length of each list of words. The default is 10, or no limit with `table`."""
    report: Path | None = None
    """Where to write an HTML page with all the tables."""
    force: bool = False
    """Whether `report` may replace a file."""
    corrections: Path | None = None
    """The corrections database, or "none". The default is in each file's directory."""


@dataclass(frozen=True)
class Stats:
    """The result of `compute_stats`."""

    tables: dict[str, ResultTable]
    """The tables by name, with one observation a row."""
    display_tables: dict[str, ResultTable]
    """The tables that have rows, in a more compact form for a reader."""
    selection: str
    """Which candidates were counted, and how many were corrected. Each caption ends with it."""
    notes: list[str]
    """What the tables had to omit, and why."""
    has_checked_rows: bool
    """Whether a random sample corrected any row."""


def compute_stats(
    files: StrPath | Iterable[StrPath], options: StatsOptions | None = None, /, **keywords: Any
) -> Stats:
    """Count the candidates in `files`, and write the report if one is requested.

    `keywords` are fields of `StatsOptions`, and override those of `options`.

    Raises:
        InputError: A file or an option is invalid, or the files cannot give `table`.
        OutputError: The report exists, or cannot be written.
    """
    options = StatsOptions.from_keywords(options, **keywords)
    paths: tuple[str, ...] = convert_parameter("files", files, tuple[str, ...])
    conditions = parse_conditions(options.where)
    comparison = None if options.compare is None else parse_comparison(options.compare)
    if options.table == "comparison" and not comparison:
        raise InputError("the table comparison needs `compare=`")
    if options.sheet and not options.metadata:
        raise InputError("`sheet=` selects a sheet of `metadata=`, which is not given")
    if options.report:
        inputs = [Path(path) for path in (*paths, options.metadata) if path]
        check_outputs([options.report], inputs, force=options.force)

    with CandidateDatabase(paths, options.corrections, contents=Contents.FIELDS) as database:
        notes = []
        if options.metadata:
            from aspectual.stats.metadata import join_metadata  # the table readers load slowly

            notes = join_metadata(database, options.metadata, options.sheet)
        database.check_same_verbs(conditions)
        by = (*options.by, comparison.field) if comparison else options.by
        query = StatsQuery(database, conditions, by, options.document)
        if options.report or not options.table:
            stats = _build_stats(query, None, options.top or _DEFAULT_TOP, comparison, notes)
        if options.report:
            from aspectual.stats.report import render_report  # Jinja loads slowly

            write_atomically(options.report, render_report(query, stats))
        if options.table:
            stats = _build_stats(query, options.table, options.top, comparison, notes)
        return stats


def _build_stats(
    query: StatsQuery,
    only_table: str | None,
    top: int | None,
    comparison: FilterCondition | None,
    notes: list[str],
) -> Stats:
    rate_tables = RateTables(query)

    @cache
    def build_table(name: str) -> StatsTable:
        if name in _COUNT_TABLES:
            return _COUNT_TABLES[name](query, top)
        if name in _RATE_TABLES:
            return _RATE_TABLES[name](rate_tables)
        assert comparison
        sources = {source: build_table(source).data for source in MEASURE_NAMES}
        return build_comparison(query, comparison, sources)

    if only_table and (reason := build_table(only_table).unavailable_reason):
        raise InputError(reason)
    names = [name for name in get_args(TableName) if comparison or name != "comparison"]
    selection = " ".join(_describe_selection(query))

    def add_selection(table: ResultTable) -> ResultTable:
        return replace(table, caption=f"{table.caption} {selection}".lstrip())

    tables, display_tables = {}, {}
    for name in [only_table] if only_table else names:
        data, display, _ = build_table(name)
        tables[name] = add_selection(data)
        if data.rows:
            display_tables[name] = add_selection(_shorten_groups(display or data, query))
    all_notes = list(dict.fromkeys([*notes, *rate_tables.notes]))
    return Stats(tables, display_tables, selection, all_notes, rate_tables.has_checked_rows)


def _describe_selection(query: StatsQuery) -> Iterator[str]:
    for file_index, file in enumerate(query.database.files):
        if conditions := query.get_export_conditions(file_index):
            yield f"{file.name} holds only the candidates with {_format_conditions(conditions)}."
        elif file.manifest is None:
            yield f"{file.name} has no manifest, so it may be a selection from its corpus."
    if query.conditions:
        yield f"Only candidates with {_format_conditions(query.conditions)} are counted."
    ((corrected_count, disputed_count),) = query.database.fetch_rows(
        """
        SELECT count(DISTINCT row_index) FILTER (is_corrected),
            count(DISTINCT row_index) FILTER (is_disputed)
        FROM counted
        """
    )
    yield format_correction_count(corrected_count)
    if disputed_count:
        yield f"Raters differ on {format_count(disputed_count, 'candidate')}."


def _format_conditions(conditions: Sequence[FilterCondition]) -> str:
    return " and ".join(map(str, conditions))


def _shorten_groups(table: ResultTable, query: StatsQuery) -> ResultTable:
    """Show an empty group value as "(none)", and paths without the directory that all share."""
    rows: list[list[Cell]] = [list(row) for row in table.rows]
    for field in set(query.group_fields) & set(table.columns):
        index = table.columns.index(field)
        values = [str(row[index]) for row in rows]
        prefix = _find_common_directory(values) if field == "path" else ""
        for row, value in zip(rows, values, strict=True):
            row[index] = value.removeprefix(prefix) or "(none)"
    return replace(table, rows=rows)


def _find_common_directory(paths: list[str]) -> str:
    """Return the prefix, up to a slash, that all `paths` share. They may be URLs."""
    components = zip(*(path.split("/")[:-1] for path in paths), strict=False)
    return "".join(f"{names[0]}/" for names in takewhile(all_equal, components))
