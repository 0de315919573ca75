"""A study's judgments: the typed rows, and the columns that its export shares with them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from aspectual.judgments import arrays
from aspectual.judgments.columns import normalize_name
from aspectual.judgments.protocols import PROTOCOLS, DerivedLabel, Protocol
from aspectual.judgments.records import Records
from aspectual.judgments.table import (
    CONTROL,
    Grouping,
    Judgments,
    Origin,
    ReadAs,
    Round,
    tabulate_labels,
)

STUDY_LAYOUT = "a study's answers"
RESERVED_COLUMNS = {
    normalize_name(name): name
    for name in (
        *("item", "rater", "condition", "round", "irresolvable", "seconds", "interpretation"),
        *("anchor", "selection", "generated", "pair_kind", "stimulus_set"),
        *("sentence", "premise", "hypothesis", "context_before", "context_after"),
        *(question for protocol in PROTOCOLS.values() for question in protocol.questions),
    )
}
"""The columns of an export that a study fills itself, by normalized name."""

_BREAKDOWN_COLUMNS = ("anchor", "selection", "generated", "pair_kind", "use")
# Exports without `stimulus_set` have the researcher's own column for versions instead.
_CLUSTER_COLUMNS = (
    *("stimulusset", "premise", "sentence"),
    *("stimulusitem", "set", "itemid", "itemnumber"),
)


class Judgment(NamedTuple):
    """One rater's answer to one item in one round."""

    item: str
    rater: str | None
    """None if the answer was imported without a rater id."""
    derived: DerivedLabel
    condition: str = CONTROL
    round: Round = Round.FIRST
    is_irresolvable: bool = False
    seconds: float | None = None
    attributes: Mapping[str, object] = MappingProxyType({})
    """The item's text and the columns to group by, under their names in an export."""


def get_stimulus_column(name: str) -> str:
    """Return the exported name of a researcher's column, which has a prefix if it is reserved."""
    return f"stimulus_{name}" if normalize_name(name) in RESERVED_COLUMNS else name


def build_study_judgments(
    rows: Iterable[Judgment],
    protocol: Protocol,
    *,
    compare: str | None = None,
    origin: Origin | None = None,
) -> Judgments:
    """Return a study's answers as a table, grouped as its export would be.

    Args:
        rows: The answers, with at most one for each item, rater and round.
        protocol: The protocol that derived their labels.
        compare: An attribute whose values are compared within the control condition.
        origin: What a report states about the study.
    """
    rows = list(rows)
    columns = {
        "item": arrays.build_text_column(row.item for row in rows),
        "rater": arrays.build_text_column(row.rater for row in rows),
        "round": pa.array([row.round for row in rows], pa.int8()),
        "irresolvable": pa.array([row.is_irresolvable for row in rows], pa.bool_()),
        "seconds": pa.array([row.seconds for row in rows], pa.float64()),
        "record": np.arange(len(rows)),
    }
    answers = arrays.set_columns(tabulate_labels([row.derived for row in rows], protocol), columns)
    records = Records.from_rows({**row.attributes, "condition": row.condition} for row in rows)
    records = records.set_columns({name: columns[name] for name in ("item", "rater")})
    records, grouping = group_study_records(records, compare)
    questions = ", ".join(map(repr, protocol.questions))
    read_as = ReadAs(STUDY_LAYOUT, "'item'", "'rater'", questions)
    origin = replace(origin or Origin(), read_as=read_as)
    return Judgments.from_answers(answers, records, protocol, grouping, origin)


def group_study_records(records: Records, compare: str | None) -> tuple[Records, Grouping]:
    """Return a study's records and their grouping.

    With interventions, the overall result describes the control condition. Without them,
    `condition` refers to the researcher's own column of that name, if there is one.
    """
    has_interventions = bool(set(records.list_values("condition")) - {CONTROL})
    stimulus_condition = get_stimulus_column("condition")
    if not has_interventions and stimulus_condition in records.names:
        records = records.set_columns({"condition": records[stimulus_condition]})
    condition_column = "condition" if has_interventions else None
    compared_column = records.resolve_name(compare) if compare and len(records) else None
    return records, Grouping(
        condition_column=condition_column,
        overall_condition=CONTROL if has_interventions else None,
        compared_column=None if compared_column == condition_column else compared_column,
        breakdown_columns=tuple(
            name for name in _BREAKDOWN_COLUMNS if len(records.list_values(name)) > 1
        ),
        cluster_keys=tuple(
            (name,) for name in records.names if normalize_name(name) in _CLUSTER_COLUMNS
        ),
    )
