"""Manual corrections: where a file's are stored, which label applies, and what it changes."""

from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path
from statistics import multimode
from typing import Any, NamedTuple

import msgspec

from aspectual.candidates.correction_references import check_references
from aspectual.candidates.correction_store import CorrectionStore, LogEntry
from aspectual.errors import InvalidParameterError
from aspectual.formatting import format_count
from aspectual.io.paths import StrPath
from aspectual.schema.candidate import Candidate, Event, Use
from aspectual.schema.labels import is_well_formed

DATABASE_NAME = "aspectual-corrections.sqlite"
NO_CORRECTIONS = "none"
"""The value of `corrections` that ignores every corrections database."""
UNKNOWN_LABEL = "unknown"
"""The value of `checked_use` or `checked_class` for the answer "cannot tell"."""
MIN_CHECKS = 10
"""The smallest random sample that corrects a figure for the classifier's errors."""


class Correction(NamedTuple):
    """The manual labels that apply to a candidate. See `resolve_correction`."""

    use: Use | None = None
    object_class: str | None = None
    event: str | None = None
    checked_use: str | None = None
    checked_class: str | None = None
    """The blind answers, if the candidate was checked in the random sample."""
    is_disputed: bool = False
    """Raters differ on at least one field."""


def open_corrections(
    candidates_path: StrPath | None, corrections: StrPath | None = None, *, create: bool = False
) -> CorrectionStore:
    """Return the corrections database of a candidate file, with its log loaded.

    Args:
        candidates_path: The file, or None for candidates in memory, which have no default database.
        corrections: The database's path, or "none". The default is in the file's directory.
        create: Allow `corrections` to name a database that does not exist yet.

    Raises:
        InputError: `corrections` does not exist, or it is not given and the file has been
            separated from its database.
    """
    if corrections is None and candidates_path is not None:
        store = CorrectionStore(Path(candidates_path).absolute().parent.resolve() / DATABASE_NAME)
        store.refresh()
        check_references(Path(candidates_path), store)
        return store
    if corrections is None or str(corrections) == NO_CORRECTIONS:
        return CorrectionStore(None)
    if not (create or Path(corrections).is_file()):
        expected = f"an existing corrections database, or {NO_CORRECTIONS!r}"
        raise InvalidParameterError("corrections", str(corrections), expected)
    store = CorrectionStore(Path(corrections).resolve())
    store.refresh()
    return store


def read_corrections(
    candidates_path: StrPath | None, corrections: StrPath | None = None
) -> dict[str, Correction]:
    """Return the corrections by candidate id. See `open_corrections` for parameters and errors."""
    store = open_corrections(candidates_path, corrections)
    return {
        candidate_id: resolve_correction(labels)
        for candidate_id in store.candidate_ids
        if (labels := store.get_active_labels(candidate_id))
    }


def get_rater_labels(labels: Iterable[LogEntry], field: str) -> dict[str, str]:
    """Return each rater's label for `field`: their latest correction, or else their check."""
    by_priority = sorted(labels, key=lambda entry: not entry.is_check)
    return {
        entry.rater: entry.value for entry in by_priority if entry.field == field and entry.value
    }


def resolve_correction(labels: list[LogEntry]) -> Correction:
    """Combine the active `labels` of one candidate, whatever the order of their raters.

    For each field, the label that most raters gave applies. After a tie, none does.
    """
    values: dict[str, str] = {}
    is_disputed = False
    for field in {entry.field for entry in labels}:
        rater_labels = get_rater_labels(labels, field).values()
        is_disputed |= len(set(rater_labels)) > 1
        if len(modes := multimode(rater_labels)) == 1:
            values[field] = modes[0]
    return Correction(
        use=Use(values["use"]) if "use" in values else None,
        object_class=values.get("class"),
        event=values.get("event"),
        checked_use=_resolve_checks(labels, "use"),
        checked_class=_resolve_checks(labels, "class"),
        is_disputed=is_disputed,
    )


def apply_correction(candidate: Candidate, correction: Correction | None) -> Candidate:
    """Return `candidate` with the labels of `correction`, which `corrected_fields` then lists.

    The model's `use` and class move to `model_use` and `model_class`, since its errors are
    measured against them. A corrected event comes first, and the model's others follow at 0.
    """
    if correction is None:
        return candidate
    changes: dict[str, Any] = {}
    if correction.use:
        changes["use"] = correction.use
        changes["coercion"] = float(correction.use == Use.COERCION)
        if "use" not in candidate.corrected_fields:
            changes["model_use"] = candidate.use
        is_ill_formed = candidate.naturalness is not None and not is_well_formed(candidate)
        if is_ill_formed and correction.use != Use.OTHER:  # an ill-formed premise is `other`
            changes["naturalness"] = 1.0
    if correction.object_class:
        changes["object_class"] = correction.object_class
        if "object_class" not in candidate.corrected_fields:
            changes["model_class"] = candidate.object_class
    if correction.event:
        others = [event.verb for event in candidate.events or () if event.verb != correction.event]
        changes["events"] = [Event(correction.event, 1.0), *(Event(verb, 0.0) for verb in others)]
        changes["ambiguity"] = 0.0
    corrected_fields = tuple(
        field
        for field in ("use", "object_class", "events")
        if field in changes or field in candidate.corrected_fields
    )
    return msgspec.structs.replace(
        candidate,
        corrected_fields=corrected_fields,
        checked_use=correction.checked_use or candidate.checked_use,
        checked_class=correction.checked_class or candidate.checked_class,
        **changes,
    )


def restore_corrections(rescored: Candidate, original: Candidate) -> Candidate:
    """Return `rescored`, which has only a model's labels, with the manual ones of `original`."""
    fields, events = original.corrected_fields, original.events
    correction = Correction(
        use=original.use if "use" in fields else None,
        object_class=original.object_class if "object_class" in fields else None,
        event=events[0].verb if "events" in fields and events else None,
        checked_use=original.checked_use,
        checked_class=original.checked_class,
    )
    return apply_correction(rescored, correction)


def format_correction_count(corrected: int | Iterable[Candidate]) -> str:
    """Return a table's sentence on its corrections, given its candidates or the corrected count."""
    if not isinstance(corrected, int):
        corrected = sum(bool(candidate.corrected_fields) for candidate in corrected)
    return f"Manual corrections were applied to {format_count(corrected, 'candidate')}."


def _resolve_checks(labels: list[LogEntry], field: str) -> str | None:
    """Return the blind answer for `field`, or None if the candidate was not checked.

    A tie is broken pseudorandomly, because a sample without its disputed rows would be biased.
    """
    checks = [entry for entry in labels if entry.is_check]
    if not checks:
        return None
    modes = multimode(get_rater_labels(checks, field).values())
    return min(
        modes,
        key=lambda label: blake2b(f"{checks[0].candidate_id} {label}".encode()).digest(),
        default=UNKNOWN_LABEL,
    )
