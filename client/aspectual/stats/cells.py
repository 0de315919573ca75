"""One file's counted rows as arrays, grouped into the cells of a table for the estimators."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aspectual.schema.candidate import Task, Use
from aspectual.schema.labels import ObjectClass
from aspectual.stats.estimators import (
    Denominator,
    Floats,
    Integers,
    Mask,
    Proportions,
    RowLabels,
    count_sample_copies,
    estimate_proportions,
)
from aspectual.stats.query import Group, StatsQuery

ALL_ANCHORS = "(all)"
_LABELS: dict[str, list[str]] = {"use": list(Use), "class": list(ObjectClass)}


class CellKey(NamedTuple):
    """A row of a result table: one anchor, or `ALL_ANCHORS`, in one group."""

    anchor: str
    group: Group


class FileRows:
    """One file's counted rows. A label is stored as its index in `_LABELS`, or -1 if missing."""

    def __init__(self, query: StatsQuery, file_index: int) -> None:
        self._database, self.file_index = query.database, file_index
        self.is_selected_by_label = query.is_selected_by_label(file_index)
        keys = query.format_keys("anchor")
        from_clause = f"FROM counted WHERE file_index = {file_index:d}"
        rows = query.database.fetch_rows(f"SELECT DISTINCT {keys} {from_clause} ORDER BY {keys}")
        self.cells = [CellKey(anchor, tuple(group)) for *group, anchor in rows]
        """`columns["cell"]` holds indices into these."""
        label_columns = [
            f"coalesce(list_position({list(map(str, labels))}, {name}::VARCHAR) - 1, -1)::TINYINT"
            f" AS {name}"
            for field, labels in _LABELS.items()
            for name in (f'"{field}"', f"model_{field}", f"checked_{field}")
        ]
        self.columns = query.database.fetch_arrays(
            f"""
            SELECT dense_rank() OVER (ORDER BY {keys}) - 1 AS cell, {", ".join(label_columns)},
                hash(document_name, document_start) AS document,
                task = '{Task.EXPLICIT}' AS has_object,
                counted.checked_use IS NOT NULL AND NOT {self.is_selected_by_label} AS is_checked,
                is_use_corrected, is_class_corrected, sample_order
            {from_clause}
            """
        )
        hashes, self.document_indices = np.unique(self.columns["document"], return_inverse=True)
        self.document_count = len(hashes)

    def get_document_sizes(self, word_counts: dict[str, int]) -> Floats | None:
        """Return each document's number of words, if `word_counts` has them all by name."""
        if self.document_count > len(word_counts):
            return None
        rows = self._database.fetch_rows(
            """
            SELECT DISTINCT hash(document_name, document_start), document_name, document_start
            FROM counted WHERE file_index = ? ORDER BY 1
            """,
            self.file_index,
        )
        if not rows or any(start is not None or name not in word_counts for _, name, start in rows):
            return None
        return np.array([word_counts[name] for _, name, _ in rows], float)


class GroupedRows:
    """A file's rows in cells: by anchor, or with all anchors together. `empty_cells` have none."""

    def __init__(
        self, rows: FileRows, *, is_by_anchor: bool, empty_cells: Iterable[CellKey] = ()
    ) -> None:
        self.rows = rows
        keys = [key if is_by_anchor else key._replace(anchor=ALL_ANCHORS) for key in rows.cells]
        self.cells = list(dict.fromkeys([*keys, *empty_cells]))
        indices = {key: index for index, key in enumerate(self.cells)}
        self._row_cells = np.array([indices[key] for key in keys], np.intp)[rows.columns["cell"]]
        document_count = max(rows.document_count, 1)
        clusters, self._row_clusters = np.unique(
            self._row_cells * document_count + rows.document_indices, return_inverse=True
        )
        self._cluster_cells, self._cluster_documents = np.divmod(clusters, document_count)
        self.has_object: Mask = rows.columns["has_object"]
        self.all_rows = np.ones_like(self.has_object)

    def count_rows(self, mask: Mask) -> Integers:
        """Return each cell's number of rows in `mask`."""
        return np.bincount(self._row_cells[mask], minlength=len(self.cells))

    def count_label(self, field: str, label: str) -> Integers:
        """Return each cell's number of direct objects whose current `field` is `label`."""
        has_label = self.rows.columns[field] == _LABELS[field].index(label)
        return self.count_rows(self.has_object & has_label)

    def build_row_denominator(self, mask: Mask) -> Denominator:
        """Return the denominator that is each cell's number of rows in `mask`."""
        sizes = np.bincount(self._row_clusters[mask], minlength=len(self._cluster_cells))
        totals = self.count_rows(mask)
        return Denominator(totals.astype(float), self._cluster_cells, sizes.astype(float))

    def build_word_denominator(
        self, cell_words: Sequence[int], document_words: dict[str, int]
    ) -> Denominator:
        """Return the denominator `cell_words`. Documents of unknown size widen the interval."""
        totals, sizes = np.array(cell_words, float), self.rows.get_document_sizes(document_words)
        if sizes is None:
            return Denominator(totals, self._cluster_cells, np.zeros(len(self._cluster_cells)))
        denominator = Denominator(totals, self._cluster_cells, sizes[self._cluster_documents])
        # The remaining words are in documents without a row, assumed to be of the typical size.
        remaining = np.maximum(totals - denominator.sum_by_cell(denominator.cluster_sizes), 0)
        all_sizes = np.array(list(document_words.values()), float)
        typical_size = (all_sizes**2).sum() / all_sizes.sum()
        squares = remaining * np.minimum(remaining, typical_size)
        return denominator._replace(empty_size_squares=squares)

    def estimate_parsed(self, mask: Mask, denominator: Denominator) -> Proportions:
        """Estimate the frequency of the rows in `mask`, which the parse alone identifies."""
        clusters = self._row_clusters[mask]
        ones, zeros = np.ones(len(clusters), bool), np.zeros(len(clusters), np.intp)
        labels = RowLabels(clusters, ones, ones, zeros, zeros, ones)
        return self._estimate(labels, denominator)

    def estimate_label(self, field: str, label: str, denominator: Denominator) -> Proportions:
        """Estimate the frequency of direct objects with `label`. It is NaN without labels."""
        names = (field, f"model_{field}", f"checked_{field}", f"is_{field}_corrected")
        current, model, blind, is_manual = (self.rows.columns[n][self.has_object] for n in names)
        label_index = _LABELS[field].index(label)
        if field == "use":  # the same strata for each use, so that the proportions add up to 1
            strata = (model.astype(np.intp) - label_index) % len(Use)
        else:  # a stratum for each class would hold too few checks
            strata = (model != label_index).astype(np.intp)
        labels = RowLabels(
            clusters=self._row_clusters[self.has_object],
            is_positive=current == label_index,
            is_manual=is_manual,
            strata=np.where(model < 0, len(Use), strata),  # unranked rows have their own
            sample_copies=self._sample_copies * (blind >= 0),
            is_positive_in_sample=blind == label_index,
        )
        proportions = self._estimate(labels, denominator)
        has_label = self.rows.columns[field] >= 0
        lacks_labels = (self.count_rows(self.has_object & ~has_label) > 0) | ~has_label.any()
        proportions.value[lacks_labels & (proportions.check_count == 0)] = np.nan
        # Without a direct object there is nothing to check, so the cell stays model-labelled.
        has_no_object = self.count_rows(self.has_object) == 0
        proportions.low[has_no_object] = proportions.high[has_no_object] = np.nan
        return proportions

    def _estimate(self, labels: RowLabels, denominator: Denominator) -> Proportions:
        proportions = estimate_proportions(labels, denominator)
        if self.rows.is_selected_by_label:  # the classifier's errors then affect every count
            proportions.low[:] = proportions.high[:] = np.nan
        return proportions

    @cached_property
    def _sample_copies(self) -> Integers:
        order, is_checked = self.rows.columns["sample_order"], self.rows.columns["is_checked"]
        mask = self.has_object
        return count_sample_copies(self._row_cells[mask], order[mask], is_checked[mask])
