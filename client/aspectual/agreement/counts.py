"""How often each unit received each label.

A unit is an item in one condition. A cluster is a set of units that are resampled together: an
item in all its conditions, with any other versions of its sentence.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from aspectual.agreement.scales import Distances, Floats
from aspectual.judgments.arrays import Integers
from aspectual.judgments.table import Judgments

type Sparse = Any
"""A `scipy.sparse.csr_array`, which has no type annotations."""


@dataclass(frozen=True)
class LabelCounts:
    """One cell for each label that a unit received, sorted by unit and then by label."""

    unit: Integers
    cluster: Integers
    label: Integers
    count: Floats
    unit_size: Floats
    """The number of judgments in the cell's unit."""
    judgment_cells: Integers
    """The cell of each judgment."""
    judgment_raters: Integers
    """The rater of each judgment."""
    label_count: int
    rater_count: int

    @classmethod
    def from_judgments(cls, judgments: Judgments) -> Self:
        """Count judgments, all of which must have a label."""
        return cls.from_codes(
            judgments.get_codes("unit"),
            judgments.get_codes("cluster"),
            judgments.get_codes("rater"),
            judgments.get_codes("label"),
            label_count=len(judgments.labels),
            rater_count=len(judgments.raters),
        )

    @classmethod
    def from_codes(
        cls,
        units: Integers,
        clusters: Integers,
        raters: Integers,
        labels: Integers,
        *,
        label_count: int,
        rater_count: int,
    ) -> Self:
        """Count judgments, given the codes of each one's unit, cluster, rater and label."""
        label_count = max(label_count, 1)
        keys, cells, count = np.unique(
            units * label_count + labels, return_inverse=True, return_counts=True
        )
        unit, label = np.divmod(keys, label_count)
        cluster = np.empty_like(unit)
        cluster[cells] = clusters
        size = sum_by_group(unit, count)[unit]
        return cls(
            unit, cluster, label, count.astype(float), size, cells, raters, label_count, rater_count
        )

    @property
    def other_count(self) -> Floats:
        """The number of other judgments in each cell's unit, or infinity if there are none."""
        return np.where(self.unit_size > 1, self.unit_size - 1, np.inf)

    def iter_cell_pairs(self) -> Iterator[tuple[Integers, Integers]]:
        """Yield, in batches, every pair of distinct cells within a unit."""
        first = np.arange(len(self.unit))
        for offset in range(1, self.label_count):
            first = first[first + offset < len(self.unit)]
            first = first[self.unit[first] == self.unit[first + offset]]
            if not first.size:
                return
            yield first, first + offset

    def sum_distances(self, distances: Distances) -> Floats:
        """Return, for each cell, the total distance from its label to its unit's judgments."""
        if distances.matrix is None:
            return self.unit_size - self.count
        totals = np.zeros(len(self.unit))
        for first, second in self.iter_cell_pairs():
            distance = distances.get_pairwise(self.label[first], self.label[second])
            totals[first] += distance * self.count[second]
            totals[second] += distance * self.count[first]
        return totals

    def sum_by_cluster(self, *amounts: Floats) -> Sparse:
        """Sum per-cell amounts into a row for each cluster and a column for each amount."""
        size = get_code_range(self.cluster)
        columns = [sum_by_group(self.cluster, amount, size) for amount in amounts]
        return sparse.csr_array(np.stack(columns, axis=1))

    def sum_by_cluster_and_label(self, amounts: Floats) -> Sparse:
        """Sum per-cell amounts into a row for each cluster and a column for each label."""
        shape = get_code_range(self.cluster), self.label_count
        return build_sparse(amounts, self.cluster, self.label, shape)

    def sum_by_group_and_label(
        self, groups: Integers, label_weights: Floats, unit_weights: Floats
    ) -> Sparse:
        """Sum the judgments of each group, such as a rater's, into a column for each label.

        A judgment in cell c adds `label_weights[c]` to its own label, and `unit_weights[c]` times
        its unit's counts to all labels.
        """
        size, cells, by_unit = get_code_range(groups), self.judgment_cells, self._by_unit
        units = build_sparse(
            unit_weights[cells], groups, self.unit[cells], (size, by_unit.shape[0])
        )
        shape = size, self.label_count
        return units @ by_unit + build_sparse(
            label_weights[cells], groups, self.label[cells], shape
        )

    @cached_property
    def _by_unit(self) -> Sparse:
        """The counts, with a row for each unit and a column for each label."""
        shape = get_code_range(self.unit), self.label_count
        return build_sparse(self.count, self.unit, self.label, shape)


def build_sparse(
    amounts: Floats, rows: Integers, columns: Integers, shape: tuple[int, int]
) -> Sparse:
    """Return a sparse matrix in which each amount is added at its row and column."""
    return sparse.csr_array((amounts, (rows, columns)), shape=shape)


def sum_by_group(groups: Integers, values: Any, min_size: int = 0) -> Floats:
    """Return the sum of `values` within each group."""
    return np.bincount(groups, values, min_size).astype(float, copy=False)


def get_code_range(codes: Integers) -> int:
    """Return the length of an array that `codes` can index, which is at least 1."""
    return int(codes.max(initial=0)) + 1


def count_distinct(codes: Integers) -> int:
    """Return the number of distinct codes, without that of an unknown rater."""
    return int(np.count_nonzero(np.bincount(codes[codes >= 0])))
