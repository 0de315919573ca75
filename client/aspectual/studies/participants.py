"""The `raters` table: each rater's identity and stage."""

import hmac
import re
import time
import unicodedata
from enum import StrEnum
from typing import NamedTuple

from aspectual.errors import InputError
from aspectual.formatting import format_names
from aspectual.studies.database import Study, generate_secret

MAX_RATERS = 100_000
MAX_NAME_LENGTH = 100
ANONYMOUS_PREFIX = "anonymous assignment "
"""An imported answer without a worker id has its own row, named by its assignment id."""
IS_IDENTIFIED = f"NOT (platform = 'imported' AND ifnull(name, '') GLOB '{ANONYMOUS_PREFIX}*')"
"""SQL that is true for a row that is known to be a distinct person."""
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_PSEUDONYM = re.compile(r"rater-([0-9]{1,9})", re.IGNORECASE)


class Platform(StrEnum):
    """Where a rater was recruited. Each platform has its own namespace of ids."""

    INVITED = "invited"
    PROLIFIC = "prolific"
    IMPORTED = "imported"


class Stage(StrEnum):
    """A rater's state, which selects their next page."""

    CONSENT = "consent"
    INSTRUCTIONS = "instructions"
    TEST = "test"
    FAILED = "failed"
    QUEUED = "queued"
    """Passed the test, and is waiting for a vacant batch."""
    TRAINING = "training"
    RATING = "rating"
    PAUSED = "paused"
    DELIBERATING = "deliberating"
    """Has read other raters' answers, and so gives no more first answers."""
    IMPORTED = "imported"
    """Answered on another platform."""
    WITHDRAWN = "withdrawn"
    REVOKED = "revoked"
    """Was invited by name, and withdrawn before consenting."""


BATCH_STAGES = (Stage.TRAINING, Stage.RATING, Stage.PAUSED)
"""The stages in which a rater may still work on their batch."""
ERASED_STAGES = (Stage.WITHDRAWN, Stage.REVOKED)


class Rater(NamedTuple):
    """A row of the table."""

    id: int
    platform: str
    name: str | None
    """The id on the platform, or the name on a private invitation."""
    key: str
    """The secret in the rater's cookie and private link."""
    stage: str
    condition: str | None
    prolific_study: str | None
    prolific_session: str | None
    batch: int | None
    joined_at: float | None
    active_at: float | None
    is_replaced: bool

    @property
    def pseudonym(self) -> str:
        """The name under which the rater is published."""
        return format_pseudonym(self.id)

    @property
    def is_erased(self) -> bool:
        """Whether the rater was withdrawn, or their invitation revoked."""
        return self.stage in ERASED_STAGES


def format_pseudonym(rater_id: int) -> str:
    """Return the name under which a rater is published, such as rater-007."""
    return f"rater-{rater_id:03}"


def is_pseudonym(text: str) -> bool:
    """Return whether `text` has the form of a pseudonym."""
    return _PSEUDONYM.fullmatch(text) is not None


def normalize_name(text: str) -> str:
    """Return a name in NFC with single spaces. Raise `InputError` if it is empty or too long."""
    name = unicodedata.normalize("NFC", " ".join(text.split()))
    if not 0 < len(name) <= MAX_NAME_LENGTH or _CONTROL_CHARACTER.search(name):
        raise InputError(f"A name is one line of up to {MAX_NAME_LENGTH} characters.")
    return name


def hash_name(study: Study, name: str) -> str:
    """Return the keyed hash that identifies a withdrawn id if it is presented again."""
    return hmac.new(study.researcher_secret.encode(), name.encode(), "sha256").hexdigest()


def list_raters(study: Study, *stages: Stage) -> list[Rater]:
    """Return the raters in order of arrival: those at `stages`, or all if none is given."""
    where = f"stage IN ({', '.join('?' * len(stages))})" if stages else "true"
    return _select_raters(study, f"{where} ORDER BY id", *stages)


def count_raters(study: Study, *stages: Stage) -> int:
    """Return the number of raters at `stages`, excluding anonymous assignments."""
    query = f"SELECT count(*) FROM raters WHERE stage = ? AND {IS_IDENTIFIED}"
    return sum(study.fetch_value(query, stage) for stage in stages)


def get_published_names(study: Study) -> dict[int, str | None]:
    """Return each rater's pseudonym by id. An anonymous assignment has None."""
    rows = study.connection.execute(f"SELECT id, {IS_IDENTIFIED} FROM raters")
    return {
        rater_id: format_pseudonym(rater_id) if is_identified else None
        for rater_id, is_identified in rows
    }


def find_by_key(study: Study, key: str) -> Rater | None:
    """Return the owner of a cookie or a private link."""
    return _select_rater(study, "key = ? AND platform != ?", key, Platform.IMPORTED)


def find_by_platform_id(study: Study, platform: Platform, name: str) -> Rater | None:
    """Return the rater with exactly this id on `platform`, even if they were withdrawn."""
    where = "platform = ? AND name IN (?, ?)"
    return _select_rater(study, where, platform, name, hash_name(study, name))


def find_by_pseudonym(study: Study, pseudonym: str) -> Rater | None:
    """Return the rater with a pseudonym such as rater-007."""
    match = _PSEUDONYM.fullmatch(pseudonym)
    return _select_rater(study, "id = ?", int(match[1])) if match else None


def search_rater(study: Study, text: str) -> Rater | None:
    """Return the rater whose pseudonym or id, on any platform, a researcher typed.

    Letter case is ignored unless there is an exact match. Raise `InputError` if several match.
    """
    name = normalize_name(text)
    exact_matches = [find_by_platform_id(study, platform, name) for platform in Platform]
    matches = {rater for rater in (find_by_pseudonym(study, name), *exact_matches) if rater}
    if not matches:
        folded_names = (name.casefold(), hash_name(study, name.casefold()))
        matches = {
            rater for rater in list_raters(study) if (rater.name or "").casefold() in folded_names
        }
    if len(matches) > 1:
        pseudonyms = format_names(sorted(rater.pseudonym for rater in matches))
        raise InputError(f"{name!r} could be any of {pseudonyms}; use the researcher's page")
    return next(iter(matches), None)


def add_rater(
    study: Study,
    platform: Platform,
    name: str | None,
    stage: Stage,
    *,
    key: str | None = None,
    condition: str | None = None,
    prolific_study: str | None = None,
    prolific_session: str | None = None,
) -> Rater:
    """Insert and return a rater. Raise `InputError` if the study has `MAX_RATERS` already."""
    if (study.fetch_value("SELECT max(id) FROM raters") or 0) >= MAX_RATERS:
        raise InputError(f"This study has reached its limit of {MAX_RATERS:,} raters.")
    key = key or generate_secret()
    [row] = study.connection.execute(
        "INSERT INTO raters (platform, name, key, stage, condition, prolific_study,"
        " prolific_session) VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING *",
        (platform, name, key, stage, condition, prolific_study, prolific_session),
    )
    return Rater(*row)


def update_rater(study: Study, rater: Rater, **values: object) -> Rater:
    """Set the columns in `values`, and return the updated row."""
    assignments = ", ".join(f"{column} = :{column}" for column in values)
    query = f"UPDATE raters SET {assignments} WHERE id = :id RETURNING *"
    [row] = study.connection.execute(query, {**values, "id": rater.id})
    return Rater(*row)


def record_activity(study: Study, rater: Rater) -> Rater:
    """Set the rater's time of last activity, which renews the lease on their batch."""
    now = time.time()
    # A rater migrated from version 1 has no times, and joined at an unknown one.
    is_new = rater.active_at is None and rater.stage in (Stage.CONSENT, Stage.INSTRUCTIONS)
    joined_at = now if is_new else rater.joined_at
    return update_rater(study, rater, joined_at=joined_at, active_at=now, is_replaced=False)


def _select_rater(study: Study, where: str, *parameters: object) -> Rater | None:
    return next(iter(_select_raters(study, where, *parameters)), None)


def _select_raters(study: Study, where: str, *parameters: object) -> list[Rater]:
    rows = study.connection.execute(f"SELECT * FROM raters WHERE {where}", parameters)
    return [Rater(*row) for row in rows]
