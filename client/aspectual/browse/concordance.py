"""The queries behind the pages, and the changes that one rater makes through them."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from aspectual.browse.rows import Row, RowDetails
from aspectual.browse.views import SORT_KEYS, View
from aspectual.candidates.correction_references import save_reference
from aspectual.candidates.correction_store import (
    CORRECTABLE_FIELDS,
    REDO,
    UNDO,
    CorrectionStore,
    LogEntry,
)
from aspectual.candidates.corrections import get_rater_labels
from aspectual.candidates.database import SAMPLE_ORDER, CandidateDatabase, CandidateFile
from aspectual.errors import AspectualError, InputError
from aspectual.schema.candidate import Task

log = logging.getLogger("aspectual")

PAGE_SIZE = 100

_FACET_FIELDS = (
    *("anchor", "use", "class", "object", "event", "subject"),
    *("task", "verb", "flag", "corrected", "disputed"),
)


class Page(NamedTuple):
    """A page of a view, and the views of the pages on either side."""

    rows: list[Row]
    offset: int
    previous: View | None
    next: View | None


class Facet(NamedTuple):
    """A field's most frequent values in a view, with their counts."""

    counts: list[tuple[str, int]]
    distinct_count: int


class SampleProgress(NamedTuple):
    """A rater's progress through the random sample."""

    next_row: RowDetails | None
    checked_count: int
    total_count: int


class _StoredAction(NamedTuple):
    store: CorrectionStore
    entry: LogEntry


class Concordance:
    """One rater's session on a database with `Contents.DETAILS`. It is not thread-safe."""

    def __init__(self, database: CandidateDatabase, rater: str) -> None:
        self.database, self.rater = database, rater
        file_fields = ["file"] if len(database.files) > 1 else []
        source_fields = [field for field in database.source_fields if field != "line"]
        self.facet_fields = [*_FACET_FIELDS, *file_fields, *source_fields]
        self.blind_checks: list[_StoredAction] = []
        """The checks since labels were last shown. Only these can be undone and answered anew."""
        self._referenced_files: set[CandidateFile] = set()
        self._save_references()

    def count_rows(self, view: View) -> int:
        """Return the number of rows in a view."""
        return self.database.count_rows(self.database.build_filter(view.conditions))

    def fetch_page(self, view: View) -> Page:
        """Return the rows of a view's page."""
        predicate, keys = self.database.build_filter(view.conditions), SORT_KEYS[view.sort]
        offset = 0
        if view.first_row is not None:
            ((offset,),) = self.database.fetch_rows(
                f"""
                SELECT count(*) FROM candidates WHERE {predicate.text} AND row({keys}, row_index)
                    < (SELECT row({keys}, row_index) FROM candidates WHERE row_index = ?)
                """,
                *predicate.parameters,
                view.first_row,
            )
        # The window also has the previous page, and the first row of the next.
        start = min(offset, PAGE_SIZE)
        end = start + PAGE_SIZE
        window = self.database.fetch_rows(
            f"""
            SELECT row_index FROM candidates WHERE {predicate.text}
            ORDER BY {keys}, row_index LIMIT {end + 1:d} OFFSET {offset - start:d}
            """,
            *predicate.parameters,
        )
        indices = [row_index for (row_index,) in window]
        return Page(
            rows=self._fetch_rows(indices[start:end], Row),
            offset=offset,
            previous=view.start_at(indices[0] if offset > start else None) if offset else None,
            next=view.start_at(indices[end]) if len(indices) > end else None,
        )

    def fetch_details(self, row_index: int, candidate_id: str) -> RowDetails:
        """Return a row. Raise `InputError` if it is not `candidate_id`, as on an outdated page."""
        rows = self._fetch_rows([row_index], RowDetails)
        if not rows or rows[0].id != candidate_id:
            raise InputError("this page shows an earlier version of the file; load it again")
        return rows[0]

    def get_rater_labels(self, row: Row) -> dict[str, dict[str, str]]:
        """Return the manual labels of a row, by field and then by rater."""
        labels = self._get_store(row).get_active_labels(row.id)
        return {field: get_rater_labels(labels, field) for field in CORRECTABLE_FIELDS}

    def count_facet(self, view: View, field: str, limit: int) -> Facet:
        """Count the values of `field` in a view."""
        column = self.database.get_text_column(field)
        predicate = self.database.build_filter(view.conditions)
        rows = self.database.fetch_rows(
            f"""
            SELECT value, count(*) AS n, count(*) OVER ()
            FROM (SELECT {column.text} AS value FROM candidates WHERE {predicate.text})
            GROUP BY value ORDER BY n DESC, value LIMIT {limit:d}
            """,
            *column.parameters,
            *predicate.parameters,
        )
        return Facet([(value, count) for value, count, _ in rows], rows[0][2] if rows else 0)

    def fetch_sample_progress(self, view: View) -> SampleProgress:
        """Return the first direct object, in the sample's order, that the rater has not checked."""
        checked_rows = [
            {"file_index": file_index, "id": entry.candidate_id}
            for file_index, file in enumerate(self.database.files)
            for candidate_id in file.store.candidate_ids
            for entry in file.store.get_active_labels(candidate_id)
            if entry.is_check and entry.rater == self.rater
        ]
        predicate = self.database.build_filter(view.get_sample_view().conditions)
        ((row_index, checked_count, total_count),) = self.database.fetch_rows(
            f"""
            SELECT arg_min(row_index, {SAMPLE_ORDER}) FILTER (is_checked IS NULL),
                count(is_checked), count(*)
            FROM candidates LEFT JOIN (
                SELECT DISTINCT true AS is_checked, checked.file_index, checked.id
                FROM unnest(?::JSON::STRUCT(file_index INTEGER, id VARCHAR)[]) AS checks(checked)
            ) USING (file_index, id)
            WHERE task = '{Task.EXPLICIT}' AND {predicate.text}
            """,
            msgspec.json.encode(checked_rows).decode(),
            *predicate.parameters,
        )
        next_row = None if row_index is None else self._fetch_rows([row_index], RowDetails)[0]
        return SampleProgress(next_row, checked_count, total_count)

    def add_correction(self, row: Row, labels: Mapping[str, str]) -> None:
        """Store the rater's labels for a row, by field."""
        self._get_store(row).add(row.id, labels, self.rater)
        self._apply_change()

    def add_check(self, row: Row, labels: Mapping[str, str | None]) -> None:
        """Store the rater's blind answers for a row of the sample. None is "cannot tell".

        Raises `InputError` if they have checked it before, as from an outdated page.
        """
        store = self._get_store(row)
        if any(entry.is_check for entry in self._get_own_labels(store, row.id)):
            raise InputError("you have already checked this sentence; load the sample again")
        store.add(row.id, labels, self.rater, is_check=True)
        self._apply_change()
        self.blind_checks.append(_StoredAction(store, self._get_own_labels(store, row.id)[-1]))

    def get_overriding_corrections(self) -> dict[str, str]:
        """Return the rater's corrections, by field, that differ from their latest blind check."""
        if not self.blind_checks:
            return {}
        store, check = self.blind_checks[-1]
        labels = self._get_own_labels(store, check.candidate_id)
        return {
            entry.field: label
            for entry in labels
            if entry.action == check.action and entry.value
            if (label := get_rater_labels(labels, entry.field)[self.rater]) != entry.value
        }

    def undo_check(self) -> None:
        """Undo the latest of `blind_checks`, if there is one."""
        if self.blind_checks:
            store, entry = self.blind_checks[-1]
            store.set_undone(entry, is_undone=True)
            self.blind_checks.pop()
            self._apply_change()

    def step_history(self, *, is_undo: bool) -> RowDetails:
        """Undo the rater's latest correction in the open files, or redo the latest undone one.

        Returns its row. Raises `InputError` if there is no such correction.
        """
        row_indices = {
            (file.store, candidate_id): row_index
            for file in self.database.files
            for candidate_id, row_index in file.logged_rows.items()
        }
        actions = [
            _StoredAction(store, entry)
            for store in self.database.stores
            for entry in store.log
            if entry.rater == self.rater and not entry.is_check
            if (store, entry.candidate_id) in row_indices
        ]
        if len(self.database.stores) > 1:
            actions.sort(key=lambda action: action.entry.time)
        undo_stack, redo_stack = _replay_history(actions)
        if not (stack := undo_stack if is_undo else redo_stack):
            raise InputError(f"there is nothing to {UNDO if is_undo else REDO}")
        store, entry = stack[-1]
        store.set_undone(entry, is_undone=is_undo)
        self._apply_change()
        return self.fetch_details(row_indices[store, entry.candidate_id], entry.candidate_id)

    def _get_store(self, row: Row) -> CorrectionStore:
        return self.database.files[row.file_index].store

    def _get_own_labels(self, store: CorrectionStore, candidate_id: str) -> list[LogEntry]:
        labels = store.get_active_labels(candidate_id)
        return [entry for entry in labels if entry.rater == self.rater]

    def _apply_change(self) -> None:
        self.database.refresh_corrections()
        self._save_references()

    def _save_references(self) -> None:
        """Link each file that has corrections to its store, so that a copy cannot lose them."""
        for file in self.database.files:
            if file.depends_on_store and file not in self._referenced_files:
                self._referenced_files.add(file)
                try:
                    save_reference(Path(file.name), file.store, file.store.log[-1])
                except AspectualError as error:  # the correction itself is stored
                    log.warning("A copy of %s may lose its corrections: %s", file.name, error)

    def _fetch_rows[R: Row](self, row_indices: Sequence[int], row_type: type[R]) -> list[R]:
        if not row_indices:
            return []
        names = row_type.__struct_fields__
        records = self.database.fetch_rows(
            f"""
            SELECT {", ".join(f'"{name}"' for name in names)} FROM candidates
            WHERE row_index IN ({", ".join(f"{index:d}" for index in row_indices)})
            """
        )
        rows = {
            values[0]: msgspec.convert(dict(zip(names, values, strict=True)), row_type)
            for values in records
        }
        return [rows[index] for index in row_indices if index in rows]


def _replay_history(
    actions: list[_StoredAction],
) -> tuple[list[_StoredAction], list[_StoredAction]]:
    """Return the undo stack and the redo stack that result from a rater's log entries."""
    done: dict[tuple[CorrectionStore, int], _StoredAction] = {}
    undone: dict[tuple[CorrectionStore, int], _StoredAction] = {}
    for action in actions:
        key = action.store, action.entry.action
        if action.entry.field == UNDO:
            done.pop(key, None)
            undone[key] = action
        elif action.entry.field == REDO:
            undone.pop(key, None)
            done[key] = action
        else:
            undone.clear()
            done[key] = action
    return list(done.values()), list(undone.values())
