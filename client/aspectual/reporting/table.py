"""A table of results with typed cells.

It renders as text and CSV here, as LaTeX in `latex`, and as HTML in the template `parts.html`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from aspectual.reporting.estimate import DEFAULT_FORMAT, Estimate, NumberFormat

type Cell = str | int | float | Estimate | None
"""None is a value that cannot be computed, and "" a cell that does not apply."""

_CSV_DIGITS = 4


@dataclass(frozen=True)
class ResultTable:
    """Rows of typed cells under a title. Each row has one cell for each of `columns`."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    """How to read the table."""
    number_format: NumberFormat = DEFAULT_FORMAT
    """The format of floats and estimates."""
    column_formats: Mapping[str, NumberFormat] = field(default_factory=dict)
    """Overrides `number_format`, by column name."""
    has_sentences: bool = False
    """Whether cells hold long text, so that a narrow page must stack each row's cells."""

    def get_format(self, column_index: int) -> NumberFormat:
        """Return the format of a column's floats and estimates."""
        return self.column_formats.get(self.columns[column_index], self.number_format)

    def is_numeric(self, column_index: int) -> bool:
        """Return whether a column holds plain numbers, which are aligned to the right."""
        return any(isinstance(row[column_index], int | float) for row in self.rows)

    def has_estimates(self, column_index: int) -> bool:
        """Return whether any cell of a column is an `Estimate`."""
        return any(isinstance(row[column_index], Estimate) for row in self.rows)

    def format_rows(
        self, max_rows: int | None = None, *, template: str = "[{}, {}]"
    ) -> list[list[str]]:
        """Return the first `max_rows` rows as text. `template` takes an interval's bounds."""
        formats = [self.get_format(index) for index in range(len(self.columns))]
        return [
            [format_cell(cell, spec, template) for cell, spec in zip(row, formats, strict=True)]
            for row in self.rows[:max_rows]
        ]

    def drop_blank_columns(self) -> Self:
        """Return the table without the columns whose text is empty in every row."""
        indices = [
            index
            for index in range(len(self.columns))
            if any(format_cell(row[index], self.get_format(index)) for row in self.rows)
        ]
        rows = [[row[index] for index in indices] for row in self.rows]
        return replace(self, columns=[self.columns[index] for index in indices], rows=rows)

    def iter_csv_rows(self) -> Iterator[list[object]]:
        """Yield the header and the rows. A column of estimates gains "low" and "high" columns."""
        has_estimates = [self.has_estimates(index) for index in range(len(self.columns))]
        header: list[object] = []
        for name, is_expanded in zip(self.columns, has_estimates, strict=True):
            header += [name, f"{name} low", f"{name} high"] if is_expanded else [name]
        yield header
        for row in self.rows:
            values: list[object] = []
            for cell, is_expanded in zip(row, has_estimates, strict=True):
                if isinstance(cell, Estimate):
                    values += [cell.value, *(cell.interval or (None, None))]
                else:
                    values += [cell, None, None] if is_expanded else [cell]
            yield [
                round(value, _CSV_DIGITS) if isinstance(value, float) else value for value in values
            ]


def format_cell(cell: Cell, number_format: NumberFormat, template: str = "[{}, {}]") -> str:
    """Return one cell as text. `template` takes an interval's bounds."""
    match cell:
        case None:
            return "n/a"
        case int():
            return f"{cell:,}"
        case float():
            return Estimate(cell).format(number_format)
        case Estimate():
            return cell.format(number_format, template=template)
    return str(cell)
