"""The rows that `stats` counts, the groups that it compares, and the form of its tables."""

from collections.abc import Sequence
from typing import NamedTuple

from aspectual.candidates.database import SAMPLE_ORDER, CandidateDatabase
from aspectual.candidates.filters import (
    LABEL_FIELDS,
    FilterCondition,
    Sql,
    normalize_field_name,
    parse_conditions,
)
from aspectual.errors import InputError
from aspectual.reporting.table import ResultTable
from aspectual.schema.candidate import Task

MAX_GROUPS = 10_000

type Group = tuple[str, ...]
"""A value for each of `StatsQuery.group_fields`."""


class StatsTable(NamedTuple):
    """A table of `stats`."""

    data: ResultTable
    """One observation a row."""
    display: ResultTable | None = None
    """The same for a reader, where that differs."""
    unavailable_reason: str = ""
    """Why the table could not be made, if that is why it has no rows."""


class StatsQuery:
    """Creates the table `counted`: the attested candidates that meet `conditions`.

    A row's values for the fields in `by` are in the columns that `format_keys` lists.
    `document_field` identifies a row's document, if that is not the one of the extraction.
    """

    def __init__(
        self,
        database: CandidateDatabase,
        conditions: Sequence[FilterCondition] = (),
        by: Sequence[str] = (),
        document_field: str | None = None,
    ) -> None:
        self.database, self.conditions = database, conditions
        self.document_field = document_field and normalize_field_name(document_field)
        fields = ["file"] * (len(database.files) > 1) + [normalize_field_name(name) for name in by]
        self.group_fields = [field for field in dict.fromkeys(fields) if field != "anchor"]
        """What the tables are split by, apart from the anchor, which they always are."""
        self._keys = [f"key_{index}" for index in range(len(self.group_fields))]
        self._create_table()

    def get_export_conditions(self, file_index: int) -> list[FilterCondition]:
        """Return the conditions that a file was exported under."""
        manifest = self.database.files[file_index].manifest
        return parse_conditions(manifest.where if manifest else ())

    def get_conditions(self, file_index: int) -> list[FilterCondition]:
        """Return all the conditions that a file's counted rows meet."""
        return [*self.get_export_conditions(file_index), *self.conditions]

    def get_selecting_fields(self, file_index: int) -> set[str]:
        """Return the fields that decide whether, and in which group, a file's row is counted."""
        conditions = self.get_conditions(file_index)
        return {*self.group_fields, *(condition.field for condition in conditions)}

    def is_selected_by_label(self, file_index: int) -> bool:
        """Return whether a label decides which rows are counted together.

        A check would then move its own row, so the sample would no longer be random.
        """
        return bool(self.get_selecting_fields(file_index) & LABEL_FIELDS)

    def is_excluded(self, field: str, value: str, file_index: int, group: Group) -> bool:
        """Return whether the filter or `group` admits no row whose `field` is `value`."""
        if field in self.group_fields and group[self.group_fields.index(field)] != value:
            return True
        return any(
            condition.operator == ("!=" if value in condition.values else "=")
            for condition in self.get_conditions(file_index)
            if condition.field == field
        )

    def get_key_column(self, field: str) -> str:
        """Return the column of `counted` for "anchor" or for one of `group_fields`."""
        return field if field == "anchor" else self._keys[self.group_fields.index(field)]

    def format_keys(self, *other_columns: str) -> str:
        """Return the group's columns, followed by `other_columns`, as an SQL list."""
        return ", ".join([*self._keys, *other_columns])

    def _create_table(self) -> None:
        database = self.database
        columns = [database.get_text_column(field) for field in self.group_fields]
        keys = [f"{column.text} AS {key}," for column, key in zip(columns, self._keys, strict=True)]
        # Candidates from Python's `extract` have the index of their text, and no path.
        document, start = Sql("coalesce(source['path'], source['index'], '')"), "document"
        if self.document_field:
            document, start = database.get_text_column(self.document_field), "NULL::BIGINT"
        predicate = database.build_filter(self.conditions)
        database.fetch_rows(
            f"""
            CREATE OR REPLACE TABLE counted AS SELECT {" ".join(keys)}
                {document.text} AS document_name, {start} AS document_start,
                row_index, file_index, anchor, task, object, verb, event, flags,
                "use", model_use, checked_use, is_use_corrected,
                class, model_class, checked_class, is_class_corrected,
                corrected = 'yes' AS is_corrected, is_disputed,
                CASE WHEN task = '{Task.EXPLICIT}' THEN {SAMPLE_ORDER} ELSE 0 END AS sample_order
            FROM candidates WHERE {predicate.text}
            """,
            *(parameter for column in columns for parameter in column.parameters),
            *document.parameters,
            *predicate.parameters,
        )
        groups = f"SELECT DISTINCT {self.format_keys('file_index')} FROM counted"
        ((group_count,),) = database.fetch_rows(f"SELECT count(*) FROM ({groups})")
        if group_count > MAX_GROUPS:
            raise InputError(
                f"`by=` makes {group_count:,} groups, and the limit is {MAX_GROUPS:,}; choose a"
                " coarser field, or fewer candidates with `where=`"
            )
