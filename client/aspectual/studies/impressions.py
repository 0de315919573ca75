"""The `impressions` table: which items each rater was shown, and the timer of each."""

import time

from aspectual.judgments.table import Round
from aspectual.studies.database import Study
from aspectual.studies.participants import Rater

_RECORD = """
INSERT INTO impressions SELECT ?, ?, stimulus_set, id, ? FROM items WHERE id = ?
ON CONFLICT DO UPDATE SET shown_at = excluded.shown_at WHERE shown_at IS NULL
"""
_FROM_IMPRESSION = "FROM impressions WHERE item = ? AND round = ? AND rater = ?"


def record_impression(study: Study, rater: Rater, round_: Round, item_id: str) -> None:
    """Record that `rater` is shown an item, and start its timer unless that is running."""
    study.connection.execute(_RECORD, (rater.id, round_, time.time(), item_id))


def was_shown(study: Study, rater: Rater, round_: Round, item_id: str) -> bool:
    """Return whether `rater` was shown an item in a round."""
    return bool(study.fetch_value(f"SELECT 1 {_FROM_IMPRESSION}", item_id, round_, rater.id))


def get_elapsed_seconds(study: Study, rater: Rater, round_: Round, item_id: str) -> float | None:
    """Return the time on an item's timer, or None if it is not running."""
    shown_at = study.fetch_value(f"SELECT shown_at {_FROM_IMPRESSION}", item_id, round_, rater.id)
    return None if shown_at is None else round(time.time() - shown_at, 3)


def reset_timers(study: Study, rater: Rater) -> None:
    """Stop the rater's timers. Each starts from zero when its item is next shown."""
    query = "UPDATE impressions SET shown_at = NULL WHERE rater = ? AND shown_at IS NOT NULL"
    study.connection.execute(query, (rater.id,))
