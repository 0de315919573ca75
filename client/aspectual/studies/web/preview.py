"""What only a preview does, so that one person can reach every page."""

from aspectual.judgments.protocols import NO_VERB
from aspectual.judgments.table import Round
from aspectual.studies import participants, slots
from aspectual.studies.database import Study
from aspectual.studies.design import Condition, StudyTask
from aspectual.studies.judgments import Judgment, insert_judgment
from aspectual.studies.participants import Platform, Rater, Stage
from aspectual.studies.questions import Answer, parse_answer
from aspectual.studies.withdrawal import erase_raters

_SIMULATED_INTERPRETATION = "A simulated answer, which only the preview shows."


def reset_session(study: Study, rater: Rater) -> None:
    """Erase `rater` and the simulated raters, so that a new visit finds their items open."""
    erase_raters(study, [rater, *participants.list_raters(study, Stage.IMPORTED)])


def simulate_disagreement(study: Study, item_id: str, answer: Answer) -> None:
    """Fill an item's deliberation slots with simulated raters who disagree with `answer`."""
    form = _build_opposite_form(study.design.task, answer)
    opposite = parse_answer(study.design.task, form | {"interpretation": _SIMULATED_INTERPRETATION})
    while slots.consume_any_slot(study, Condition.DELIBERATION, item_id):
        rater = participants.add_rater(study, Platform.IMPORTED, None, Stage.IMPORTED)
        judgment = Judgment(rater.id, Round.FIRST, item_id, Condition.DELIBERATION, opposite)
        insert_judgment(study, judgment)


def _build_opposite_form(task: StudyTask, answer: Answer) -> dict[str, str]:
    if task.is_graded:
        return {"rating": "1" if int(answer.fields["rating"]) > 4 else "7", "ungrammatical": "no"}
    if task == StudyTask.EXPLICIT:
        return {"verbs": "making"} if answer.label == NO_VERB else {"no_verb": "yes"}
    same_event = "no" if answer.fields["same_event"] == "yes" else "yes"
    return {"same_event": same_event, "adds_info": "yes", "ungrammatical": "no"}
