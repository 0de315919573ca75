"""How commands take candidates or their manual labels from a file: corrected, then filtered."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from aspectual.candidates.correction_store import LogEntry
from aspectual.candidates.corrections import (
    apply_correction,
    get_rater_labels,
    open_corrections,
    read_corrections,
)
from aspectual.candidates.files import read_candidates
from aspectual.candidates.filters import Sql, parse_conditions
from aspectual.io.paths import StrPath
from aspectual.schema.candidate import Candidate

if TYPE_CHECKING:
    from aspectual.candidates.database import CandidateDatabase

_JUDGMENT_COLUMNS = ("item", "rater", "label", "sentence", "anchor", "sampled")


def select_candidates(
    source: StrPath | Iterable[Candidate],
    where: Iterable[str] = (),
    corrections: StrPath | None = None,
) -> Iterator[Candidate]:
    """Yield the corrected candidates of `source` that meet all the conditions, in order.

    Args:
        source: The path of a candidate file, or candidates.
        where: Conditions such as "anchor=finish" or "coercion>0.5".
        corrections: As for `open_corrections`.
    """
    if conditions := parse_conditions(where):
        from aspectual.candidates.database import CandidateDatabase  # DuckDB is slow to import

        with CandidateDatabase([source], corrections) as database:
            predicate = database.build_filter(conditions, include_generated=True)
            yield from database.iter_candidates(predicate)
        return
    if isinstance(source, str | os.PathLike):
        corrections_by_id = read_corrections(source, corrections)
        source = read_candidates(source)
    else:
        corrections_by_id = read_corrections(None, corrections)
    for candidate in source:
        yield apply_correction(candidate, corrections_by_id.get(candidate.premise_id))


def iter_judgment_rows(
    database: "CandidateDatabase", predicate: Sql, field: str
) -> Iterator[Sequence[str]]:
    """Yield a header, and each rater's label of `field` for the rows that satisfy `predicate`."""
    rows = database.fetch_rows(
        f"""
        SELECT DISTINCT id, sentence, anchor FROM candidates
        WHERE (corrected = 'yes' OR is_disputed) AND {predicate.text} ORDER BY id
        """,
        *predicate.parameters,
    )
    yield _JUDGMENT_COLUMNS
    for candidate_id, sentence, anchor in rows:
        labels = [
            entry for store in database.stores for entry in store.get_active_labels(candidate_id)
        ]
        for rater, label, sampled in _iter_judgments(labels, field):
            yield candidate_id, rater, label, sentence, anchor, sampled


def read_labels(path: StrPath, field: str = "use") -> list[dict[str, str]]:
    """Return each rater's label of `field` in a corrections database, as judgments.

    The keys are item, rater, label and sampled. Raises `InputError` for an invalid database.
    """
    store = open_corrections(None, path)
    return [
        {"item": candidate_id, "rater": rater, "label": label, "sampled": sampled}
        for candidate_id in store.candidate_ids
        for rater, label, sampled in _iter_judgments(store.get_active_labels(candidate_id), field)
    ]


def _iter_judgments(labels: list[LogEntry], field: str) -> Iterator[tuple[str, str, str]]:
    """Yield (rater, label, "yes" if it is blind) for one candidate.

    A rater's blind answer takes priority over their correction, which was made in sight of the
    model's label and of other raters'.
    """
    blind_labels = get_rater_labels((entry for entry in labels if entry.is_check), field)
    for rater, label in sorted((get_rater_labels(labels, field) | blind_labels).items()):
        yield rater, label, "yes" if rater in blind_labels else "no"
