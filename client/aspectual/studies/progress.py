"""A study's progress."""

from aspectual.io.paths import StrPath
from aspectual.judgments.table import Round
from aspectual.reporting.table import ResultTable
from aspectual.studies.database import Study, open_study
from aspectual.studies.deliberation import list_pending_items
from aspectual.studies.design import Condition
from aspectual.studies.participants import (
    BATCH_STAGES,
    IS_IDENTIFIED,
    Stage,
    count_raters,
    list_raters,
)

_STAGE_GROUPS = {
    "not yet tested": (Stage.CONSENT, Stage.INSTRUCTIONS, Stage.TEST),
    "failed the test": (Stage.FAILED,),
    "qualified": (Stage.QUEUED, *BATCH_STAGES, Stage.DELIBERATING),
    "imported": (Stage.IMPORTED,),
    "withdrawn": (Stage.WITHDRAWN,),
}


def status(folder: StrPath) -> list[ResultTable]:
    """Return the tables of a study's progress, each with a `title`, `columns` and `rows`."""
    with open_study(folder) as study:
        return build_progress_tables(study)


def build_progress_tables(study: Study) -> list[ResultTable]:
    """Return the tables that `study status` and the researcher's page show."""
    rater_counts = tuple(count_raters(study, *stages) for stages in _STAGE_GROUPS.values())
    tables = [
        ResultTable(
            "First answers",
            ("condition", "raters", "answers", "remaining", "items complete", "items"),
            [_build_condition_row(study, condition) for condition in study.design.conditions],
        ),
        ResultTable("Raters", tuple(_STAGE_GROUPS), [rater_counts]),
    ]
    if Condition.DELIBERATION in study.design.conditions:
        query = "SELECT count(*) FROM judgments WHERE round = ?"
        answer_count = study.fetch_value(query, Round.DELIBERATION)
        pending_counts = [len(list_pending_items(study, rater)) for rater in list_raters(study)]
        columns = ("second answers", "remaining", "raters to call back")
        row = (answer_count, sum(pending_counts), sum(map(bool, pending_counts)))
        tables.append(ResultTable("Deliberation", columns, [row]))
    return tables


def _build_condition_row(study: Study, condition: Condition) -> tuple[str | int, ...]:
    [(rater_count, answer_count)] = study.connection.execute(
        f"SELECT count(DISTINCT rater) FILTER (WHERE {IS_IDENTIFIED}), count(*) FROM judgments"
        " JOIN raters ON raters.id = rater WHERE judgments.condition = ? AND round = ?",
        (condition, Round.FIRST),
    )
    [(slot_count, incomplete_count)] = study.connection.execute(
        "SELECT count(*), count(DISTINCT item) FROM slots WHERE condition = ?", (condition,)
    )
    complete_count = study.design.items - incomplete_count
    return condition, rater_count, answer_count, slot_count, complete_count, study.design.items
