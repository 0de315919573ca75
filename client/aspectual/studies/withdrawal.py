"""Erasing a rater's data."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import NamedTuple

from more_itertools import always_iterable

from aspectual.errors import InputError
from aspectual.formatting import format_names
from aspectual.io.paths import StrPath
from aspectual.io.records import format_cell
from aspectual.io.tables import read_records
from aspectual.judgments.columns import normalize_name
from aspectual.judgments.table import Round
from aspectual.studies import deliberation, participants, slots
from aspectual.studies.database import DATABASE_FILE, Study, connect_database, open_study
from aspectual.studies.design import Condition
from aspectual.studies.judgments import list_judgments
from aspectual.studies.migration import erase_from_backups, vacuum_database
from aspectual.studies.participants import ERASED_STAGES, Platform, Rater, Stage

_UNPAID_STATUSES = {"returned", "rejected"}
_PERSONAL_COLUMNS = (
    "condition",
    "prolific_study",
    "prolific_session",
    "batch",
    "joined_at",
    "active_at",
)


class Withdrawal(NamedTuple):
    """The result of a withdrawal. As a string, it is what `study withdraw` prints."""

    raters: list[str]
    """The pseudonyms of the withdrawn raters."""
    answers: int
    """The number of answers erased."""
    reopened: int
    """The number of first answers that are required again."""

    def __str__(self) -> str:
        summary = (
            f"Raters withdrawn: {len(self.raters):,}. Answers erased: {self.answers:,}."
            f" Slots reopened: {self.reopened:,}."
        )
        reminder = "\nEarlier exports, reports and your own backups still hold those answers."
        return summary + reminder if self.answers else summary


def withdraw(
    folder: StrPath,
    raters: str | Iterable[str] = (),
    *,
    submissions: StrPath | None = None,
    confirm: Callable[[list[str]], bool] = lambda _: True,
) -> Withdrawal:
    """Permanently erase raters' data, and reopen their slots.

    Args:
        folder: The study's directory.
        raters: Pseudonyms or platform ids.
        submissions: Prolific's list of submissions. Raters whose submissions were all returned or
            rejected are withdrawn too.
        confirm: Receives the pseudonyms, and cancels the withdrawal by returning False.

    Raises:
        InputError: A name matches no rater or several, or `submissions` is not such a list.
    """
    with open_study(folder) as study:
        selected = [_get_rater(study, name) for name in always_iterable(raters)]
        if submissions:
            selected += _find_unpaid_raters(study, submissions)
    rater_ids = {rater.id for rater in selected if not rater.is_erased}
    if not rater_ids or not confirm(list(map(participants.format_pseudonym, sorted(rater_ids)))):
        return Withdrawal([], 0, 0)
    with open_study(folder, writable=True) as study:
        with study.transaction():
            # The rows are read again, since the raters may have continued during `confirm`.
            current = [rater for rater in participants.list_raters(study) if rater.id in rater_ids]
            result = erase_raters(study, current)
        purge_erased_data(study)
    return result


def erase_raters(study: Study, raters: Iterable[Rater]) -> Withdrawal:
    """Delete all data of `raters`, and reopen their slots. Call it inside a transaction.

    An anonymous row remains for each, so that the report can count them. Call `purge_erased_data`
    after the commit.
    """
    pseudonyms, answer_count, reopened_count = [], 0, 0
    for rater in raters:
        if rater.is_erased:
            continue
        judgments = list_judgments(study, rater=rater.id)
        _delete_rows(study, rater)
        pseudonyms.append(rater.pseudonym)
        answer_count += len(judgments)
        for _, round_, item_id, condition, *_ in judgments:
            if round_ == Round.FIRST:
                reopened_count += slots.reopen_slot(study, condition, item_id, rater.batch)
                if condition == Condition.DELIBERATION:
                    deliberation.invalidate_second_answers(study, item_id)
    return Withdrawal(pseudonyms, answer_count, reopened_count)


def purge_erased_data(study: Study) -> None:
    """Remove deleted rows from the database file, and erased raters from migration backups.

    It opens its own connection, so it may run in another thread than the study's.
    """
    path = study.directory / DATABASE_FILE
    with closing(connect_database(path)) as connection:
        vacuum_database(connection)
        query = "SELECT id, name FROM raters WHERE stage IN (?, ?)"
        erase_from_backups(path, dict(connection.execute(query, ERASED_STAGES)))


def _delete_rows(study: Study, rater: Rater) -> None:
    # Without the hash, the next import of the same results would restore the answers.
    keeps_hash = rater.name and rater.platform != Platform.INVITED
    participants.update_rater(
        study,
        rater,
        stage=Stage.REVOKED if rater.stage == Stage.CONSENT else Stage.WITHDRAWN,
        name=participants.hash_name(study, str(rater.name)) if keeps_hash else None,
        **dict.fromkeys(_PERSONAL_COLUMNS),
    )
    slots.release_slot(study, rater)
    # Deleting from `judgments` can add rows to `replaced_judgments`, so it comes first.
    for table in ("judgments", "replaced_judgments", "impressions", "exercise_results"):
        study.connection.execute(f"DELETE FROM {table} WHERE rater = ?", (rater.id,))


def _get_rater(study: Study, name: str) -> Rater:
    if rater := participants.search_rater(study, name):
        return rater
    raise InputError(f"no rater is called {name!r}; the researcher's page lists them")


def _find_unpaid_raters(study: Study, path: StrPath) -> list[Rater]:
    """Return the raters whose submissions in Prolific's list are all returned or rejected."""
    statuses_by_id = defaultdict(set)
    for _, fields in read_records(path):
        cells = {normalize_name(name): format_cell(value).strip() for name, value in fields.items()}
        if "participantid" not in cells or "status" not in cells:
            raise InputError(
                f"{path} needs the columns 'Participant id' and 'Status', and has"
                f" {format_names(fields)}; download the demographic data from Prolific's"
                " submissions page"
            )
        statuses_by_id[cells["participantid"]].add(cells["status"].casefold())
    raters_by_id = {
        name: rater
        for name in statuses_by_id
        if (rater := participants.find_by_platform_id(study, Platform.PROLIFIC, name))
    }
    if not raters_by_id:
        raise InputError(f"nobody in {path} took part in this study; check the file")
    return [
        rater for name, rater in raters_by_id.items() if statuses_by_id[name] <= _UNPAID_STATUSES
    ]
