"""The rows of one or more files as columns of strings, before any column has a role."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from aspectual.errors import InputError
from aspectual.formatting import format_names
from aspectual.io.paths import StrPath, check_distinct_files
from aspectual.io.tables import ROW_NUMBER, build_table, read_table
from aspectual.judgments import arrays
from aspectual.judgments.arrays import NULL_CODE, ArrowTable, Column, Integers
from aspectual.judgments.columns import normalize_name

FILE = "#file"
"""The column of file names, which exists if several files were read."""

_MAX_NAMES_LISTED = 20


@dataclass(frozen=True)
class Records:
    """Columns of strings, in which a blank is null, with each row's location."""

    table: ArrowTable
    descriptions: Mapping[str, str] = field(default_factory=dict)
    """The wording of questions whose column names are only codes."""
    _codes: dict[str, Integers] = field(default_factory=dict, init=False, compare=False, repr=False)

    @classmethod
    def read(
        cls, paths: Sequence[StrPath], sheet: str | None = None, encoding: str | None = None
    ) -> Self:
        """Read and concatenate files. Column names that differ only in case are one column.

        Raises `InputError` if a file is empty, unreadable or named twice.
        """
        check_distinct_files(paths)
        tables, spellings = [], dict[str, str]()
        for path, file_name in zip(paths, _shorten_paths(paths), strict=True):
            table = read_table(path, sheet=sheet, encoding=encoding)
            if not len(table):
                raise InputError(f"{path}: it has no rows; check that it is the right file")
            if len(paths) > 1:
                names = [spellings.get(name.casefold(), name) for name in table.column_names]
                spellings |= {name.casefold(): name for name in names}
                table = table.rename_columns(names)
                table = table.append_column(FILE, pa.repeat(file_name, len(table)))
            tables.append(table)
        return cls(pa.concat_tables(tables, promote_options="default"))

    @classmethod
    def from_rows(cls, rows: Iterable[Mapping[str, object]]) -> Self:
        """Convert rows in memory, which are numbered from 1."""
        return cls(build_table(rows))

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, name: str | None) -> Column:
        """Return a column, which is all null if there is none of that name."""
        if name is None or self.table.schema.get_field_index(name) < 0:
            return pa.nulls(len(self), pa.string())
        return self.table[name]

    @property
    def names(self) -> list[str]:
        """The names of the files' own columns."""
        return [name for name in self.table.column_names if name not in (ROW_NUMBER, FILE)]

    @property
    def has_several_files(self) -> bool:
        """Whether the column `FILE` exists."""
        return FILE in self.table.column_names

    def find_name(self, requested: str) -> str | None:
        """Return the column that a user means by `requested`, or None.

        Case and punctuation are ignored, and `anchor` also matches a candidate's `anchor.lemma`.
        """
        if requested in self.names or (requested == FILE and self.has_several_files):
            return requested
        by_case = {name.casefold(): name for name in self.names}
        by_normalized = {normalize_name(name): name for name in self.names}
        return (
            by_case.get(requested.casefold())
            or by_normalized.get(normalize_name(requested))
            or by_normalized.get(normalize_name(f"{requested}.lemma"))
        )

    def resolve_name(self, requested: str) -> str:
        """Return `find_name(requested)`, or raise an `InputError` that lists the columns."""
        if name := self.find_name(requested):
            return name
        choices = format_names(self.names, _MAX_NAMES_LISTED)
        raise InputError(f"there is no column {requested!r}; expected one of {choices}")

    def list_cells(self, name: str | None) -> list[str]:
        """Return a column as a list, in which null is the empty string."""
        return list(self[name].fill_null("").to_pylist())

    def list_values(self, name: str) -> list[str]:
        """Return a column's distinct non-null values, sorted."""
        return arrays.list_values(self[name])

    def get_codes(self, name: str) -> Integers:
        """Return each cell's index in `list_values(name)`, or `NULL_CODE`."""
        if name not in self._codes:
            self._codes[name] = arrays.encode_values(self[name])
        return self._codes[name]

    def join_columns(self, names: Sequence[str]) -> Column:
        """Return the cells of `names` joined by bars, or null where all of them are null."""
        if len(names) == 1:
            return self[names[0]]
        columns = [self[name] for name in names]
        joined = pc.binary_join_element_wise(*columns, " | ", null_handling="replace")
        return pc.if_else(pc.coalesce(*columns).is_valid(), joined, None)

    def count_filled(self, name: str) -> int:
        """Return the number of non-null cells in a column."""
        return len(self) - int(self[name].null_count)

    def count_distinct(self, *names: str) -> int:
        """Return the number of distinct combinations of cells in some columns."""
        return arrays.count_combinations(*map(self.get_codes, names))

    def has_duplicates(self, *names: str) -> bool:
        """Return whether two rows are equal in all of `names`."""
        return self.count_distinct(*names) < len(self)

    def determines(self, keys: Sequence[str], name: str) -> bool:
        """Return whether rows that are equal in `keys` have one value in `name`, null aside."""
        is_filled = self.get_codes(name) != NULL_CODE
        *key_codes, codes = (self.get_codes(column)[is_filled] for column in (*keys, name))
        return arrays.count_combinations(*key_codes) == arrays.count_combinations(*key_codes, codes)

    def format_location(self, index: int) -> str:
        """Return where a user finds a row, such as "row 3 of ann.csv"."""
        return str(self.take([index]).format_locations()[0])

    def format_locations(self) -> Column:
        """Return every row's location, which serves as its id in a table without ids."""
        parts = ["row", self[ROW_NUMBER].cast(pa.string())]
        if self.has_several_files:
            parts += ["of", self[FILE]]
        return pc.binary_join_element_wise(*parts, " ")

    def take(self, indices: Integers | Sequence[int]) -> Self:
        """Return the rows at `indices`, which may repeat."""
        return replace(self, table=self.table.take(indices))

    def drop_rows(self, mask: Column) -> Self:
        """Return the rows for which `mask` is false or null."""
        return replace(self, table=self.table.filter(pc.invert(mask.fill_null(False))))

    def drop_columns(self, names: Iterable[str]) -> Self:
        """Return the records without the columns `names`."""
        return replace(self, table=self.table.drop_columns(list(dict.fromkeys(names))))

    def set_columns(self, columns: Mapping[str, Column]) -> Self:
        """Return the records with `columns` added or replaced."""
        return replace(self, table=arrays.set_columns(self.table, columns))


def _shorten_paths(paths: Sequence[StrPath]) -> list[str]:
    """Return the file names if they are distinct, and otherwise the paths, as valid Unicode."""
    names = [PurePath(path).name for path in paths]
    if len(set(names)) < len(names):
        names = [os.fspath(path) for path in paths]
    return [name.encode(errors="replace").decode() for name in names]
