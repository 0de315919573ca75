"""The `slots` table: one row for each first answer that is still required.

A rater leases one slot at a time. Call the functions that write inside a transaction.
"""

import time

from aspectual.studies.database import Study
from aspectual.studies.participants import Rater

# A rater is eligible for an item that they have not answered, unless they saw another version.
_IS_ELIGIBLE = """
condition = :condition
AND NOT EXISTS (SELECT 1 FROM judgments WHERE rater = :rater AND round = 1 AND item = slots.item)
AND NOT EXISTS (
    SELECT 1 FROM items JOIN impressions USING (stimulus_set)
    WHERE items.id = slots.item AND rater = :rater AND round = 1 AND impressions.item != slots.item
)
"""
_IS_FREE = "(holder IS NULL OR leased_at <= :now - :lease_seconds)"
# Slots are in the order of their items, so a study that stops early has complete items.
_LEASE = f"""
UPDATE slots SET holder = :rater, leased_at = :now WHERE id = coalesce(
    (SELECT id FROM slots WHERE holder = :rater),
    (SELECT id FROM slots WHERE batch IS :batch AND {_IS_FREE} AND {_IS_ELIGIBLE} ORDER BY id),
    (SELECT id FROM slots WHERE {_IS_FREE} AND {_IS_ELIGIBLE} ORDER BY id)
) RETURNING item
"""
_CONSUME = f"""
DELETE FROM slots WHERE id = (
    SELECT id FROM slots INDEXED BY slots_by_item
    WHERE item = :item AND condition = :condition AND (holder = :rater OR {_IS_FREE})
    ORDER BY holder IS :rater DESC, batch IS :batch DESC, holder IS NULL DESC
) RETURNING 1
"""
_CONSUME_ANY = """
DELETE FROM slots WHERE id = (
    SELECT id FROM slots WHERE item = ? AND condition = ? ORDER BY leased_at
) RETURNING 1
"""
_REOPEN = """
INSERT INTO slots (condition, item, batch) SELECT :condition, :item, :batch
WHERE :raters_per_item > (
    SELECT count(*) FROM slots WHERE item = :item AND condition = :condition
) + (
    SELECT count(*) FROM judgments JOIN raters ON raters.id = rater
    WHERE item = :item AND judgments.condition = :condition AND round = 1 AND NOT is_replaced
)
"""


def lease_slot(study: Study, rater: Rater, lease_seconds: float) -> str | None:
    """Lease a slot to `rater` and return its item id, or None if no eligible slot is free.

    The slot is the one that the rater holds, or else one of their batch, or else any other.
    """
    parameters = _build_parameters(rater, now=time.time(), lease_seconds=lease_seconds)
    rows = study.connection.execute(_LEASE, parameters).fetchall()
    return rows[0][0] if rows else None


def consume_slot(study: Study, rater: Rater, item_id: str, lease_seconds: float) -> bool:
    """Delete the rater's slot for an item, or else a free one. Return whether there was one."""
    parameters = _build_parameters(
        rater, item=item_id, now=time.time(), lease_seconds=lease_seconds
    )
    return bool(study.connection.execute(_CONSUME, parameters).fetchall())


def consume_any_slot(study: Study, condition: str, item_id: str) -> bool:
    """Delete a slot of an item, even a leased one. Return whether there was one."""
    return bool(study.fetch_value(_CONSUME_ANY, item_id, condition))


def release_slot(study: Study, rater: Rater) -> None:
    """End the rater's lease, if they have one."""
    query = "UPDATE slots SET holder = NULL, leased_at = NULL WHERE holder = ?"
    study.connection.execute(query, (rater.id,))


def reopen_slot(study: Study, condition: str, item_id: str, batch: int | None) -> bool:
    """Add a slot to `batch` if the item now has too few slots and answers. Return whether it had.

    The answers of replaced raters do not count, since they will probably be withdrawn.
    """
    parameters = {
        "condition": condition,
        "item": item_id,
        "batch": batch,
        "raters_per_item": study.design.raters,
    }
    return study.connection.execute(_REOPEN, parameters).rowcount > 0


def has_eligible_slot(study: Study, rater: Rater) -> bool:
    """Return whether a slot remains that `rater` could lease, now or after its lease expires."""
    query = f"SELECT 1 FROM slots WHERE {_IS_ELIGIBLE} LIMIT 1"
    return bool(study.connection.execute(query, _build_parameters(rater)).fetchall())


def list_open_batches(study: Study) -> list[tuple[str, int | None]]:
    """Return the condition and the number of each batch that still has slots."""
    return study.connection.execute("SELECT DISTINCT condition, batch FROM slots").fetchall()


def count_slots(study: Study) -> int:
    """Return the number of first answers that are still required."""
    return int(study.fetch_value("SELECT count(*) FROM slots"))


def is_study_full(study: Study) -> bool:
    """Return whether no first answer is still required."""
    return not study.fetch_value("SELECT 1 FROM slots LIMIT 1")


def _build_parameters(rater: Rater, **parameters: object) -> dict[str, object]:
    return {"rater": rater.id, "condition": rater.condition, "batch": rater.batch, **parameters}
