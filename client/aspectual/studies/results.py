"""A study's answers, as typed judgments for `agreement` and as rows for export."""

from collections.abc import Iterable, Sequence

from more_itertools import always_iterable

from aspectual.agreement import analysis
from aspectual.io.paths import StrPath
from aspectual.judgments import study as typed
from aspectual.judgments.protocols import PROTOCOLS
from aspectual.judgments.table import Judgments, Round
from aspectual.schema.candidate import Candidate
from aspectual.studies.database import Study, open_study
from aspectual.studies.judgments import Judgment, list_judgments
from aspectual.studies.methods import describe_study
from aspectual.studies.participants import get_published_names
from aspectual.studies.questions import IRRESOLVABLE

INTERPRETATION = "interpretation"

type Row = dict[str, object]


def answers(folder: StrPath) -> list[Row]:
    """Return a row for each current answer, with every column that judgments.csv can have.

    Only the answers whose `round` is "first" are independent.
    """
    with open_study(folder) as study:
        columns = [INTERPRETATION, *list_item_columns(study)]
        return build_rows(study, list_judgments(study), columns)


def analyse(
    folder: StrPath, *, by: str | Iterable[str] = (), compare: str | None = None
) -> analysis.Analysis:
    """Return the result of `aspectual agree` for a study.

    `by` names columns to break agreement down by. `compare` names a column whose values divide the
    control's answers into groups to compare.
    """
    return analysis.analyse(read_study_judgments(folder, compare), by=tuple(always_iterable(by)))


def read_study_judgments(directory: StrPath, compare: str | None = None) -> Judgments:
    """Return the current answers of the study in `directory`. See `analyse` for `compare`."""
    with open_study(directory) as study:
        return build_judgments(study, list_judgments(study), compare)


def read_study_candidates(directory: StrPath) -> list[Candidate]:
    """Return the candidates that are the items of the study in `directory`."""
    with open_study(directory) as study:
        return [item.candidate for item in study.items.values()]


def build_judgments(
    study: Study, judgments: Sequence[Judgment], compare: str | None = None
) -> Judgments:
    """Convert stored judgments to the table that `agreement` analyses."""
    protocol, names = PROTOCOLS[study.design.task], get_published_names(study)
    item_columns = _select_item_columns(study, list_item_columns(study))
    attributes = {
        item_id: values | item_columns[item_id]
        for item_id, values in _build_item_attributes(study).items()
    }
    rows = (
        typed.Judgment(
            item=judgment.item,
            rater=names[judgment.rater],
            derived=protocol.derive_label(judgment.answer.fields),
            condition=judgment.condition,
            round=judgment.round,
            is_irresolvable=judgment.answer.label == IRRESOLVABLE,
            seconds=judgment.seconds,
            attributes=attributes[judgment.item],
        )
        for judgment in judgments
    )
    origin = describe_study(study, judgments)
    return typed.build_study_judgments(rows, protocol, compare=compare, origin=origin)


def list_item_columns(study: Study) -> list[str]:
    """Return the keys of the items' `columns`, in order of first occurrence."""
    return list(dict.fromkeys(name for item in study.items.values() for name in item.columns))


def build_rows(study: Study, judgments: Iterable[Judgment], columns: Sequence[str]) -> list[Row]:
    """Return a row for each judgment, with the standard columns and the optional `columns`."""
    questions, names = PROTOCOLS[study.design.task].questions, get_published_names(study)
    attributes, item_columns = _build_item_attributes(study), _select_item_columns(study, columns)
    has_context = any(item.candidate.context for item in study.items.values())
    rows = []
    for rater_id, round_, item_id, condition, answer, seconds in judgments:
        row: Row = {"item": item_id, "rater": names[rater_id], "condition": condition}
        row |= {name: answer.fields.get(name, "") for name in questions}
        if INTERPRETATION in columns:
            row[INTERPRETATION] = answer.interpretation
        row |= {"seconds": seconds, **attributes[item_id]}
        if round_ == Round.DELIBERATION:
            row[IRRESOLVABLE] = answer.label == IRRESOLVABLE
        row |= {"round": round_.name.lower(), **item_columns[item_id]}
        if has_context:
            item = study.items[item_id]
            row["context_before"] = " ".join(item.context_before)
            row["context_after"] = " ".join(item.context_after)
        rows.append(row)
    return rows


def _build_item_attributes(study: Study) -> dict[str, Row]:
    """Return the standard columns that depend only on the item, by item id."""
    text_fields = ("premise", "hypothesis") if study.design.task.has_pairs else ("sentence",)
    has_generated_pairs = any(item.candidate.generated for item in study.items.values())
    has_versions = study.stimulus_set_count < len(study.items)
    return {
        item_id: {
            "anchor": item.candidate.anchor.lemma,
            "selection": item.selection,
            "generated": "yes" if item.candidate.generated else "no",
            **({"pair_kind": item.pair_kind} if has_generated_pairs else {}),
            **({"stimulus_set": item.stimulus_set} if has_versions else {}),
            **{name: getattr(item.candidate, name) for name in text_fields},
        }
        for item_id, item in study.items.items()
    }


def _select_item_columns(study: Study, columns: Sequence[str]) -> dict[str, Row]:
    """Return those of the items' `columns` that are named, under their output names, by item id."""
    output_names = {
        name: typed.get_stimulus_column(name)
        for name in list_item_columns(study)
        if name in columns
    }
    return {
        item_id: {output_names[name]: item.columns.get(name) for name in output_names}
        for item_id, item in study.items.items()
    }
