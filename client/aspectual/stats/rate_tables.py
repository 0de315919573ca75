"""The tables of estimates: rates per million words, and percentages of uses and of classes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from aspectual.candidates.corrections import MIN_CHECKS
from aspectual.reporting.estimate import Estimate, NumberFormat
from aspectual.reporting.table import Cell, ResultTable
from aspectual.schema.candidate import Task, Use
from aspectual.schema.labels import ObjectClass
from aspectual.stats.cells import ALL_ANCHORS, CellKey, FileRows, GroupedRows
from aspectual.stats.corpus_size import CorpusSize, MissingWordCountsError
from aspectual.stats.estimators import Proportions
from aspectual.stats.query import Group, StatsQuery, StatsTable

_NUMBER_FORMAT = NumberFormat(".1f", ".1f", ".2f")
_MILLION, _PERCENT = 1_000_000, 100
_MODEL_LABELLED, _CHECKED, _MANUAL = "model-labelled", "checked", "researcher's"
_USE_COLUMNS = {Use.COERCION: "coercion", Use.EVENT: "event object", Use.OTHER: "other object"}
_UNRANKED_NOTE = "Coercion and classes are missing for unlabelled candidates: run `aspectual rank`."
_RAW_COUNTS = "Columns with n are raw counts, by the current labels."


class _Row(NamedTuple):
    key: CellKey
    cells: Sequence[Cell]
    label_source: str | None
    """Whose labels the figures rest on, or None if there are no labels."""


class RateTables:
    """Builds the tables that share a query's rows. `notes` says what had to be omitted."""

    def __init__(self, query: StatsQuery) -> None:
        self._query = query
        self.notes: list[str] = []
        self.has_checked_rows = False
        """Whether a random sample corrected a row of any table so far."""

    def build_rates(self) -> StatsTable:
        """Return each anchor's constructions and coercions per million words."""
        rows: list[_Row] = []
        unavailable_reason = ""
        for file_rows in self._files:
            try:
                corpus = CorpusSize(self._query, file_rows.file_index)
            except MissingWordCountsError as error:
                unavailable_reason = f"No rates per million words: {error}."
                self.notes.append(unavailable_reason)
                continue
            for grouped in self._iter_groupings(file_rows, corpus.list_groups()):
                rows += _iter_rate_rows(grouped, corpus)
        columns = [
            *("words", "occurrences", "constructions", "direct object", "coercion"),
            *("n", "n objects", "n coercion"),
        ]
        caption = f"Occurrences count the anchor's forms, nouns included. {_RAW_COUNTS}"
        table = self._build_table("Per million words", columns, rows, caption)
        return table if rows else table._replace(unavailable_reason=unavailable_reason)

    def build_shares(self) -> StatsTable:
        """Return each anchor's percentages of verbal complements and of each use."""
        rows = [row for cells in self._groupings for row in _iter_share_rows(cells, self._query)]
        if any(row.label_source is None for row in rows):
            self.notes.append(_UNRANKED_NOTE)
        columns = ["constructions", "verbal complement", *_USE_COLUMNS.values()]
        return self._build_table("What follows each anchor, in percent", columns, rows)

    def build_coercion(self) -> StatsTable:
        """Return coercion as a percentage of each anchor's direct objects."""
        rows = [row for cells in self._groupings for row in _iter_coercion_rows(cells, self._query)]
        columns = ["n objects", *(f"n {use}" for use in Use), "percent"]
        title = "Coercion as a share of direct objects"
        return self._explain_if_unranked(self._build_table(title, columns, rows, _RAW_COUNTS))

    def build_classes(self) -> StatsTable:
        """Return each class's percentage of each anchor's direct objects."""
        rows = [row for cells in self._groupings for row in _iter_class_rows(cells)]
        title, columns = "Classes of direct object, by anchor", ["class", "lines", "percent"]
        return self._explain_if_unranked(self._build_table(title, columns, rows))

    @cached_property
    def _files(self) -> list[FileRows]:
        files = []
        for file_index, file in enumerate(self._query.database.files):
            files.append(FileRows(self._query, file_index))
            if files[-1].document_count == 1:
                self.notes.append(
                    f"The candidates of {file.name} are from one document, so intervals treat them"
                    " as independent. If a field identifies documents, name it with `document=`."
                )
        return files

    @cached_property
    def _groupings(self) -> list[GroupedRows]:
        return [grouped for rows in self._files for grouped in self._iter_groupings(rows)]

    def _iter_groupings(
        self, rows: FileRows, empty_groups: Sequence[Group] = ()
    ) -> Iterator[GroupedRows]:
        """Yield the rows grouped by anchor and, if there are several anchors, all together."""
        anchors = dict.fromkeys(key.anchor for key in rows.cells)
        empty_cells = [CellKey(anchor, group) for anchor in anchors for group in empty_groups]
        yield GroupedRows(rows, is_by_anchor=True, empty_cells=empty_cells)
        if anchors and len({key.anchor for file in self._files for key in file.cells}) > 1:
            empty_cells = [CellKey(ALL_ANCHORS, group) for group in empty_groups]
            yield GroupedRows(rows, is_by_anchor=False, empty_cells=empty_cells)

    def _explain_if_unranked(self, table: StatsTable) -> StatsTable:
        has_objects = any(rows.columns["has_object"].any() for rows in self._files)
        if has_objects and not table.data.rows:
            return table._replace(unavailable_reason=_UNRANKED_NOTE)
        return table

    def _build_table(
        self, title: str, columns: list[str], rows: list[_Row], caption: str = ""
    ) -> StatsTable:
        """Sort an anchor's groups together, and omit the columns that have no value."""
        file_indices = {file.name: index for index, file in enumerate(self._query.database.files)}

        def get_sort_key(row: _Row) -> tuple[object, ...]:
            anchor, group = row.key
            return anchor == ALL_ANCHORS, anchor, [(file_indices.get(v, 0), v) for v in group]

        names = ["anchor", *self._query.group_fields, *columns, "labels"]
        cells = [
            [row.key.anchor, *row.key.group, *row.cells, row.label_source]
            for row in sorted(rows, key=get_sort_key)
        ]
        kept = [
            index
            for index in range(len(names))
            if not cells or any(row[index] is not None for row in cells)
        ]
        label_sources = {row.label_source for row in rows}
        table = ResultTable(
            title,
            [names[index] for index in kept],
            [[row[index] for index in kept] for row in cells],
            " ".join([caption, *self._describe_intervals(rows)]).strip(),
            _NUMBER_FORMAT,
        )
        if len(label_sources) != 1 or None in label_sources:
            return StatsTable(table)
        display = replace(
            table,
            title=f"{title} ({label_sources.pop()})",
            columns=table.columns[:-1],
            rows=[row[:-1] for row in table.rows],
        )
        return StatsTable(table, display)

    def _describe_intervals(self, rows: list[_Row]) -> list[str]:
        """Return the caption's sentences on intervals, and add the matching notes."""
        selected_by_label = [file.is_selected_by_label for file in self._files]
        label_sources = {row.label_source for row in rows}
        sentences = []
        if any(selected_by_label):
            sentences.append(
                "Candidates that are selected by a label have no intervals, since no sample can"
                " correct for the classifier's errors."
            )
        if all(selected_by_label):
            return sentences
        if any(isinstance(cell, Estimate) and cell.interval for row in rows for cell in row.cells):
            sentences.append("Brackets hold 95% intervals that allow for clustering in documents.")
        if _MODEL_LABELLED in label_sources:
            sentences.append(
                "Model-labelled figures have no interval, as the classifier's errors are unknown."
            )
            self.notes.append(
                "To correct model-labelled figures and get their intervals, check a random sample"
                f" in `aspectual browse`. A row needs {MIN_CHECKS} checks, and 100 are better."
            )
        if any(source and source.endswith(_CHECKED) for source in label_sources):
            self.has_checked_rows = True
            sentences.append(
                "Where a random sample was checked, figures and intervals are corrected for the"
                " classifier's errors."
            )
        return sentences


def _iter_rate_rows(grouped: GroupedRows, corpus: CorpusSize) -> Iterator[_Row]:
    texts = [corpus.get_count(key.group) for key in grouped.cells]
    word_counts = [text.words for text in texts]
    per_word = grouped.build_word_denominator(word_counts, corpus.count_document_words())
    masks = (grouped.all_rows, grouped.has_object)
    coercion = grouped.estimate_label("use", Use.COERCION, per_word)
    proportions = [*(grouped.estimate_parsed(mask, per_word) for mask in masks), coercion]
    row_counts, object_counts = map(grouped.count_rows, masks)
    coercion_counts = grouped.count_label("use", Use.COERCION)
    label_sources = _list_label_sources(grouped, "use", coercion)
    anchors = {key.anchor for key in grouped.rows.cells}
    for index, (key, text) in enumerate(zip(grouped.cells, texts, strict=True)):
        if not text.words:
            continue
        occurrences = corpus.count_occurrences(text)
        cells = [
            text.words,
            sum(occurrences[anchor] for anchor in anchors if key.anchor in (anchor, ALL_ANCHORS)),
            *(column.get_estimate(index, _MILLION) for column in proportions),
            int(row_counts[index]),
            int(object_counts[index]),
            int(coercion_counts[index]) if label_sources[index] else None,
        ]
        yield _Row(key, cells, label_sources[index])


def _iter_share_rows(grouped: GroupedRows, query: StatsQuery) -> Iterator[_Row]:
    per_row = grouped.build_row_denominator(grouped.all_rows)
    columns: dict[tuple[str, str], Proportions] = {
        ("task", Task.NLI): grouped.estimate_parsed(~grouped.has_object, per_row),
        **{("use", use): grouped.estimate_label("use", use, per_row) for use in _USE_COLUMNS},
    }
    label_sources = _list_label_sources(grouped, "use", columns["use", Use.COERCION])
    for index, key in enumerate(grouped.cells):
        cells: list[Cell] = [int(per_row.totals[index])]
        for (field, value), proportions in columns.items():
            # Such a share is 0 by construction, and must not pass for a finding.
            is_excluded = query.is_excluded(field, value, grouped.rows.file_index, key.group)
            cells.append(None if is_excluded else proportions.get_estimate(index, _PERCENT))
        yield _Row(key, cells, label_sources[index])


def _iter_coercion_rows(grouped: GroupedRows, query: StatsQuery) -> Iterator[_Row]:
    per_object = grouped.build_row_denominator(grouped.has_object)
    proportions = grouped.estimate_label("use", Use.COERCION, per_object)
    counts = [per_object.totals, *(grouped.count_label("use", use) for use in Use)]
    label_sources = _list_label_sources(grouped, "use", proportions)
    # The share among candidates that were selected by their use says nothing about the corpus.
    is_circular = query.get_selecting_fields(grouped.rows.file_index) & {"use", "coercion"}
    for index, key in enumerate(grouped.cells):
        if per_object.totals[index] and label_sources[index]:
            percent = None if is_circular else proportions.get_estimate(index, _PERCENT)
            cells = [*(int(column[index]) for column in counts), percent]
            yield _Row(key, cells, label_sources[index])


def _iter_class_rows(grouped: GroupedRows) -> Iterator[_Row]:
    per_object = grouped.build_row_denominator(grouped.has_object)
    for object_class in map(str, ObjectClass):
        proportions = grouped.estimate_label("class", object_class, per_object)
        counts = grouped.count_label("class", object_class)
        label_sources = _list_label_sources(grouped, "class", proportions)
        for index, key in enumerate(grouped.cells):
            if proportions.value[index] > 0:
                percent = proportions.get_estimate(index, _PERCENT)
                yield _Row(key, [object_class, int(counts[index]), percent], label_sources[index])


def _list_label_sources(
    grouped: GroupedRows, field: str, proportions: Proportions
) -> list[str | None]:
    """Return `_Row.label_source` for each cell."""
    is_manual = grouped.rows.columns[f"is_{field}_corrected"]
    object_counts = grouped.count_rows(grouped.has_object)
    manual_counts = grouped.count_rows(grouped.has_object & is_manual)
    sources: list[str | None] = []
    for index, check_count in enumerate(proportions.check_count):
        if math.isnan(proportions.value[index]):
            sources.append(None)
        elif 0 < manual_counts[index] == object_counts[index]:
            sources.append(_MANUAL)
        else:
            sources.append(f"{check_count} {_CHECKED}" if check_count else _MODEL_LABELLED)
    return sources
