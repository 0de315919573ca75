"""The `judgments` table: raters' answers to the study's items."""

from typing import NamedTuple

import msgspec

from aspectual.judgments.table import Round
from aspectual.studies.database import Study, encode_json
from aspectual.studies.questions import Answer


class Judgment(NamedTuple):
    """One rater's answer to one item in one round."""

    rater: int
    round: Round
    item: str
    condition: str
    answer: Answer
    seconds: float | None = None


def insert_judgment(study: Study, judgment: Judgment) -> None:
    """Store a new judgment."""
    rater_id, round_, item_id, condition, answer, seconds = judgment
    study.connection.execute(
        "INSERT INTO judgments VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (rater_id, round_, item_id, condition, *_encode_answer(answer), seconds),
    )


def update_answer(study: Study, judgment: Judgment, answer: Answer) -> None:
    """Replace the answer of a stored judgment. A trigger archives the old one."""
    study.connection.execute(
        "UPDATE judgments SET answer = ?, label = ?, interpretation = ?"
        " WHERE rater = ? AND round = ? AND item = ?",
        (*_encode_answer(answer), judgment.rater, judgment.round, judgment.item),
    )


def list_judgments(study: Study, **column_values: object) -> list[Judgment]:
    """Return the current judgments whose columns equal `column_values`, oldest first."""
    where = " AND ".join(["true", *(f"{column} = :{column}" for column in column_values)])
    return _select_judgments(study, f"judgments WHERE {where} ORDER BY rowid", column_values)


def list_replaced_judgments(study: Study) -> list[Judgment]:
    """Return the answers that were amended or invalidated, oldest first."""
    return _select_judgments(study, "replaced_judgments ORDER BY rowid", {})


def find_last_judgment(study: Study, rater_id: int) -> Judgment | None:
    """Return a rater's most recent judgment."""
    source = "judgments WHERE rater = :rater ORDER BY rowid DESC LIMIT 1"
    return next(iter(_select_judgments(study, source, {"rater": rater_id})), None)


def list_answered_items(study: Study, rater_id: int, round_: Round = Round.FIRST) -> list[str]:
    """Return the ids of the items that a rater answered in a round, oldest first."""
    query = "SELECT item FROM judgments WHERE rater = ? AND round = ? ORDER BY rowid"
    return [item_id for (item_id,) in study.connection.execute(query, (rater_id, round_))]


def count_answers(study: Study, rater_id: int, round_: Round = Round.FIRST) -> int:
    """Return the number of a rater's answers in a round."""
    query = "SELECT count(*) FROM judgments WHERE rater = ? AND round = ?"
    return int(study.fetch_value(query, rater_id, round_))


def _encode_answer(answer: Answer) -> tuple[str, str, str]:
    return encode_json(answer.fields), answer.label, answer.interpretation


def _select_judgments(study: Study, source: str, parameters: dict[str, object]) -> list[Judgment]:
    judgments = []
    for row in study.connection.execute(f"SELECT * FROM {source}", parameters):
        rater_id, round_, item_id, condition, fields, label, interpretation, seconds = row
        answer = Answer(msgspec.json.decode(fields), label, interpretation)
        judgments.append(Judgment(rater_id, Round(round_), item_id, condition, answer, seconds))
    return judgments
