"""The second round, in which the raters of a disputed item read each other and answer again."""

from aspectual.judgments.table import Round
from aspectual.studies.database import Study
from aspectual.studies.design import Condition
from aspectual.studies.judgments import list_judgments
from aspectual.studies.participants import Rater
from aspectual.studies.questions import UNGRAMMATICAL, Answer

MIN_DISPUTED_RATING_RANGE = 2
"""Ratings on the seven-point scale are disputed if two differ by at least this much."""

# An item that any rater marked ungrammatical is discarded, so it is never disputed.
_PENDING_ITEMS = f"""
SELECT own.item FROM judgments AS own
JOIN judgments AS first_answers USING (item, condition, round)
WHERE own.rater = :rater AND round = 1
    AND NOT EXISTS (SELECT 1 FROM judgments WHERE rater = :rater AND round = 2 AND item = own.item)
    AND NOT EXISTS (SELECT 1 FROM slots WHERE item = own.item AND condition = own.condition)
GROUP BY own.item
HAVING NOT max(first_answers.label = '{UNGRAMMATICAL}') AND CASE
    WHEN :is_graded
    THEN max(first_answers.label) - min(first_answers.label) >= {MIN_DISPUTED_RATING_RANGE}
    ELSE count(DISTINCT first_answers.label) > 1
END
ORDER BY own.item
"""


def list_pending_items(study: Study, rater: Rater) -> list[str]:
    """Return the ids of the complete, disputed items that need a second answer from `rater`."""
    if rater.condition != Condition.DELIBERATION:
        return []
    parameters = {"rater": rater.id, "is_graded": study.design.task.is_graded}
    return [item_id for (item_id,) in study.connection.execute(_PENDING_ITEMS, parameters)]


def list_first_answers(study: Study, rater: Rater, item_id: str) -> list[Answer]:
    """Return the first answers to an item, starting with the rater's own."""
    judgments = list_judgments(
        study, item=item_id, condition=Condition.DELIBERATION, round=Round.FIRST
    )
    judgments.sort(key=lambda judgment: judgment.rater != rater.id)
    return [judgment.answer for judgment in judgments]


def has_started(study: Study, item_id: str) -> bool:
    """Return whether any rater was shown the first answers to an item."""
    query = "SELECT 1 FROM impressions WHERE item = ? AND round = ? LIMIT 1"
    return bool(study.fetch_value(query, item_id, Round.DELIBERATION))


def invalidate_second_answers(study: Study, item_id: str) -> None:
    """Discard the second round of an item, after a first answer that it responded to was erased.

    A trigger archives the answers. The raters are asked again if the item becomes disputed again.
    """
    for table in ("judgments", "impressions"):
        query = f"DELETE FROM {table} WHERE item = ? AND round = ?"
        study.connection.execute(query, (item_id, Round.DELIBERATION))
