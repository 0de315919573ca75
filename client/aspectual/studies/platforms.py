"""Export to and import from Turkle and other platforms that use Mechanical Turk's formats."""

import html
import re
from collections.abc import Iterator
from importlib.resources import files
from typing import NamedTuple

from aspectual.errors import InputError
from aspectual.io.paths import StrPath
from aspectual.judgments.readers.mturk import Assignment, read_rejected, read_results
from aspectual.judgments.table import Round
from aspectual.schema.minimal_pair import MinimalPair
from aspectual.studies import participants, slots
from aspectual.studies.database import Study, open_study
from aspectual.studies.design import Condition
from aspectual.studies.judgments import Judgment, insert_judgment, list_judgments
from aspectual.studies.participants import ANONYMOUS_PREFIX, Platform, Rater, Stage
from aspectual.studies.questions import parse_answer
from aspectual.studies.rendering import TEMPLATES, typeset_text

# A platform inserts each cell into the page unescaped, and then looks for the next ${column}.
# The other patterns are the start of a formula, and characters that MySQL's utf8 cannot store.
_UNSAFE_CHARACTER = re.compile(r"\$(?=\{)|^[\s=+@-]|[\U00010000-\U0010ffff]")
_PLACEHOLDER_MARKER = "\0"


class Imported(NamedTuple):
    """Row counts of an import. As a string, it is what `study import` prints."""

    added: int
    known: int
    rejected: int
    withdrawn: int
    """Rows that were skipped because their raters are withdrawn."""
    surplus: int
    """Added rows whose items already had enough answers."""

    def __str__(self) -> str:
        lines = [
            f"Answers added: {self.added:,}. Already imported: {self.known:,}."
            f" Rejected, and skipped: {self.rejected:,}."
        ]
        if self.withdrawn:
            lines.append(f"Skipped, since their raters are withdrawn: {self.withdrawn:,}.")
        if self.surplus:
            lines.append(f"Added to items that had enough answers already: {self.surplus:,}.")
        return "\n".join(lines)


def iter_item_rows(study: Study) -> Iterator[list[str]]:
    """Yield the header and the rows of items.csv. Each cell is HTML."""
    columns = _get_columns(study)
    yield list(columns)
    for item_id, item in study.items.items():
        texts = [typeset_text(getattr(item.candidate, name)) for name in columns[1:]]
        cells = [html.escape(cell, quote=False) for cell in (item_id, *texts)]
        yield [_UNSAFE_CHARACTER.sub(lambda match: f"&#{ord(match[0])};", cell) for cell in cells]


def render_template(study: Study) -> str:
    """Return the self-contained template.html."""
    anchor_pattern, anchor_indices = _locate_anchors(study)
    page = TEMPLATES.get_template("platform.html").render(
        task=study.design.task,
        materials=study.read_materials(),
        columns=_get_columns(study),
        placeholder_marker=_PLACEHOLDER_MARKER,
        empty_pair=MinimalPair("", "", "", ""),
        style=_read_static_file("study.css"),
        script=_read_static_file("platform.js") + _read_static_file("study.js"),
        anchor_pattern=anchor_pattern,
        anchor_indices=anchor_indices,
    )
    # The instructions may contain "${", which must not become a placeholder.
    return page.replace("${", "&#36;{").replace(_PLACEHOLDER_MARKER, "$")


def import_results(folder: StrPath, results: StrPath) -> Imported:
    """Add the answers in a results file to a study's control condition, in one transaction.

    An answer from an earlier import is deleted if its assignment has since been rejected. Raise
    `InputError`, and import nothing, if any row is invalid or changes an earlier answer.
    """
    assignments, rejected_count = read_results(results)
    added_count = known_count = withdrawn_count = surplus_count = 0
    with open_study(folder, writable=True) as study, study.transaction():
        if rejected_count:
            accepted_keys = set(map(_get_key, assignments))
            for worker_id, item_id in set(map(_get_key, read_rejected(results))) - accepted_keys:
                _delete_answer(study, worker_id, item_id)
        for assignment in assignments:
            try:
                rater = _find_or_add_rater(study, assignment)
                if rater.is_erased:
                    withdrawn_count += 1
                    continue
                judgment = _parse_judgment(study, rater, assignment)
                if _is_already_imported(study, judgment):
                    known_count += 1
                    continue
            except InputError as error:
                raise InputError(
                    f"{results}, row {assignment.row}: {error} Nothing was imported; correct or"
                    " remove the row."
                ) from error
            insert_judgment(study, judgment)
            added_count += 1
            surplus_count += not slots.consume_any_slot(study, judgment.condition, judgment.item)
    return Imported(added_count, known_count, rejected_count, withdrawn_count, surplus_count)


def _get_columns(study: Study) -> tuple[str, ...]:
    return ("id", "premise", "hypothesis") if study.design.task.has_pairs else ("id", "sentence")


def _read_static_file(name: str) -> str:
    return files(__package__).joinpath("static", name).read_text(encoding="utf-8")


def _locate_anchors(study: Study) -> tuple[str, dict[str, int]]:
    """Return a pattern for the anchors, and each item's match index where that is not 0.

    The template needs them because items.csv has no column for offsets.
    """
    candidates = [item.candidate for item in study.items.values()]
    forms = {candidate.anchor.text for candidate in candidates}
    pattern = "|".join(map(re.escape, sorted(forms, key=lambda form: (-len(form), form))))
    indices = {
        candidate.id: len(
            re.findall(pattern, (candidate.premise or candidate.sentence)[: candidate.anchor.start])
        )
        for candidate in candidates
    }
    return pattern, {item_id: index for item_id, index in indices.items() if index}


def _get_key(assignment: Assignment) -> tuple[str, str]:
    """Return the worker id and the item id."""
    worker_id = assignment.rater or ANONYMOUS_PREFIX + assignment.id
    return worker_id, html.unescape(assignment.inputs.get("id", ""))


def _delete_answer(study: Study, worker_id: str, item_id: str) -> None:
    if rater := participants.find_by_platform_id(study, Platform.IMPORTED, worker_id):
        query = "DELETE FROM judgments WHERE rater = ? AND item = ? RETURNING 1"
        if study.fetch_value(query, rater.id, item_id):
            slots.reopen_slot(study, Condition.CONTROL, item_id, batch=None)


def _find_or_add_rater(study: Study, assignment: Assignment) -> Rater:
    if not assignment.rater and not assignment.id:
        raise InputError("It has neither a WorkerId nor an AssignmentId.")
    worker_id, _ = _get_key(assignment)
    rater = participants.find_by_platform_id(study, Platform.IMPORTED, worker_id)
    return rater or participants.add_rater(study, Platform.IMPORTED, worker_id, Stage.IMPORTED)


def _parse_judgment(study: Study, rater: Rater, assignment: Assignment) -> Judgment:
    _, item_id = _get_key(assignment)
    if item_id not in study.items:
        raise InputError(f"Input.id is {item_id!r}, which is not an item of this study.")
    form = {re.sub(r"\W", "_", field): value for field, value in assignment.answers.items()}
    answer = parse_answer(study.design.task, form, is_imported=True)
    has_seconds = re.fullmatch(r"\d+(\.\d+)?", assignment.seconds)
    seconds = float(assignment.seconds) if has_seconds else None
    return Judgment(rater.id, Round.FIRST, item_id, Condition.CONTROL, answer, seconds)


def _is_already_imported(study: Study, judgment: Judgment) -> bool:
    stored = list_judgments(study, rater=judgment.rater, round=Round.FIRST, item=judgment.item)
    if stored and stored[0].answer != judgment.answer:
        raise InputError("This worker has already given this item another answer.")
    return bool(stored)
