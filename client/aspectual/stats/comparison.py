"""The differences between two groups, from the tables of estimates."""

from collections.abc import Iterator, Mapping

from aspectual.candidates.filters import FilterCondition, parse_conditions
from aspectual.errors import InputError, InvalidParameterError
from aspectual.reporting.estimate import Estimate, NumberFormat
from aspectual.reporting.table import Cell, ResultTable
from aspectual.stats.estimators import estimate_difference
from aspectual.stats.query import StatsQuery, StatsTable

MEASURE_NAMES = {
    "rates": "{} per million words",
    "shares": "{}, % of constructions",
    "coercion": "coercion, % of direct objects",
}
"""The tables that are compared, with a template that names a measure after its column."""


def parse_comparison(text: str) -> FilterCondition:
    """Parse "FIELD=FIRST,SECOND". Raise `InvalidParameterError` for any other text."""
    if "=" in text:
        (condition,) = parse_conditions([text])
        if condition.operator == "=" and len(condition.values) == len(set(condition.values)) == 2:
            return condition
    raise InvalidParameterError("compare", text, "a field and two values, like genre=news,fiction")


def build_comparison(
    query: StatsQuery, comparison: FilterCondition, tables: Mapping[str, ResultTable]
) -> StatsTable:
    """Return the first group's estimates in `tables`, the second's, and their differences.

    Raises `InputError` if the groups have no row in common.
    """
    query.database.get_value_hints([comparison])
    key_fields = ["anchor", *query.group_fields]
    field_index = key_fields.index(comparison.field)
    are_independent = not _have_common_documents(query, comparison)
    rows: list[list[Cell]] = []
    for name, table in tables.items():
        pairs = _pair_rows(table, len(key_fields), field_index, comparison.values)
        for key, first_row, second_row in pairs:
            for column, first, second in zip(table.columns, first_row, second_row, strict=True):
                if isinstance(first, Estimate) and isinstance(second, Estimate):
                    difference = estimate_difference(first, second, are_independent=are_independent)
                    measure = MEASURE_NAMES[name].format(column)
                    rows.append([*key, measure, first, second, difference])
    if not rows:
        raise InputError(
            f"`compare=` found no anchor with candidates in both groups of {comparison}; choose"
            " two values that the filter keeps"
        )
    first_name, second_name = (value or "(none)" for value in comparison.values)
    del key_fields[field_index]
    caption = "A difference has a 95% interval if both of its figures have one."
    if not are_independent:
        caption += " The groups share documents, so the interval allows for any correlation."
    return StatsTable(
        ResultTable(
            f"Difference in {comparison.field}: {first_name} minus {second_name}",
            [*key_fields, "measure", first_name, second_name, "difference"],
            rows,
            caption,
            NumberFormat("z.1f", "z.1f"),
        )
    )


def _pair_rows(
    table: ResultTable, key_length: int, field_index: int, values: tuple[str, ...]
) -> Iterator[tuple[list[Cell], list[Cell], list[Cell]]]:
    """Yield (shared key, first row, second row) for rows whose keys differ only in `values`."""
    rows_by_key = {tuple(row[:key_length]): list(row) for row in table.rows}
    for key, first_row in rows_by_key.items():
        before, after = key[:field_index], key[field_index + 1 :]
        second_row = rows_by_key.get((*before, values[1], *after))
        if key[field_index] == values[0] and second_row:
            yield [*before, *after], first_row, second_row


def _have_common_documents(query: StatsQuery, comparison: FilterCondition) -> bool:
    column = query.get_key_column(comparison.field)
    return bool(
        query.database.fetch_rows(
            f"""
            SELECT 1 FROM counted WHERE {column} IN (?, ?)
            GROUP BY file_index, document_name, document_start
            HAVING count(DISTINCT {column}) > 1 LIMIT 1
            """,
            *comparison.values,
        )
    )
