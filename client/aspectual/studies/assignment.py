"""Assigning conditions, batches and items to qualified raters, and accepting their answers."""

import random
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from aspectual.judgments.table import Round
from aspectual.studies import deliberation, impressions, slots
from aspectual.studies.batches import count_batch_sizes
from aspectual.studies.database import Study
from aspectual.studies.design import Condition
from aspectual.studies.judgments import (
    Judgment,
    count_answers,
    find_last_judgment,
    insert_judgment,
    list_answered_items,
    list_judgments,
    update_answer,
)
from aspectual.studies.participants import (
    BATCH_STAGES,
    Platform,
    Rater,
    Stage,
    list_raters,
    update_rater,
)
from aspectual.studies.questions import Answer

MIN_REPEAT_GAP = 5
"""The minimum number of other items between an answer and its repeat."""

_OPEN_ROUNDS: dict[str, tuple[Round, ...]] = {
    Stage.RATING: (Round.FIRST, Round.REPEAT),
    Stage.PAUSED: (Round.FIRST, Round.REPEAT),  # from a tab that was left open
    Stage.DELIBERATING: (Round.DELIBERATION,),
}


class Assignment(NamedTuple):
    """An item that a rater is to answer in a round."""

    round: Round
    item: str


class SubmitStatus(Enum):
    """The outcome of submitting an answer."""

    STORED = auto()
    """Stored now, or when the same form was first submitted."""
    CONFLICT = auto()
    """The rater had already given a different answer."""
    EXPIRED = auto()


class _Vacancy(NamedTuple):
    """A batch that has slots and no active rater."""

    condition: str
    batch: int | None
    inactive_raters: list[Rater]

    @property
    def last_active_at(self) -> float:
        return max((rater.active_at or 0 for rater in self.inactive_raters), default=0)


@dataclass(frozen=True)
class AssignmentScheduler:
    """Assigns a study's work. Call its methods inside a transaction."""

    study: Study
    lease_seconds: float
    """How long a rater keeps a slot and a batch after their last activity."""
    items_per_rater: int | None = None
    """Overrides the design's limit."""

    def get_quota(self, rater: Rater) -> int:
        """Return the maximum number of first answers for `rater`."""
        design, max_quota = self.study.design, self.study.stimulus_set_count
        if self.items_per_rater:
            return min(max_quota, self.items_per_rater)
        if rater.platform == Platform.PROLIFIC and rater.batch is not None:
            # A migrated study may have batch numbers beyond the planned ones.
            return self._batch_sizes.get(rater.batch, min(max_quota, design.lot_size))
        is_limited = design.limits_everyone or rater.platform == Platform.PROLIFIC
        return min(max_quota, design.lot_size) if is_limited else max_quota

    def allocate_batch(self, rater: Rater) -> Rater | None:
        """Give a qualified rater a condition and a batch, and return the updated rater.

        An unused batch is preferred, in a random condition among those with the fewest raters
        (block randomisation). Otherwise the rater takes over the batch that has been inactive for
        longest. If no batch is vacant, return None for a Prolific rater: each paid place must
        complete a batch. Any other rater then works on the remaining slots of all batches.
        """
        conditions = [rater.condition] if rater.condition else list(self.study.design.conditions)
        open_batches = [key for key in slots.list_open_batches(self.study) if key[0] in conditions]
        vacancies = self._find_vacancies(open_batches)
        if not vacancies:
            if rater.platform == Platform.PROLIFIC:
                return None
            open_conditions = {condition for condition, _ in open_batches} or conditions
            vacancies = [_Vacancy(condition, None, []) for condition in open_conditions]

        query = "SELECT condition, count(*) FROM raters WHERE NOT is_replaced GROUP BY condition"
        rater_counts = dict(self.study.connection.execute(query))
        rng = random.Random(f"{self.study.design.seed} {rater.id}")
        ranks = {name: (rater_counts.get(name, 0), rng.random()) for name in conditions}
        vacancy = min(
            vacancies,
            key=lambda vacancy: (
                vacancy.last_active_at,
                ranks[vacancy.condition],
                vacancy.batch or 0,
            ),
        )
        for inactive_rater in vacancy.inactive_raters:
            if inactive_rater.platform == Platform.PROLIFIC:
                self._replace_rater(inactive_rater, vacancy)
        return update_rater(
            self.study,
            rater,
            condition=vacancy.condition,
            batch=vacancy.batch,
            active_at=time.time(),
        )

    def assign_next_item(self, rater: Rater) -> Assignment | None:
        """Return the rater's next assignment and record its impression, or None if none is free."""
        assignment = self._choose_assignment(rater)
        if assignment:
            impressions.record_impression(self.study, rater, *assignment)
        return assignment

    def has_remaining_items(self, rater: Rater) -> bool:
        """Return whether an item remains for `rater`, even one that another rater has leased."""
        if Round.FIRST not in _OPEN_ROUNDS.get(rater.stage, ()):
            return False
        has_slot = self._is_under_quota(rater) and slots.has_eligible_slot(self.study, rater)
        return has_slot or self._choose_repeat(rater) is not None

    def submit_answer(self, rater: Rater, assignment: Assignment, answer: Answer) -> SubmitStatus:
        """Store the answer to an assignment that `rater` was shown. Resubmitting is idempotent."""
        study, (round_, item_id) = self.study, assignment
        if stored := list_judgments(study, rater=rater.id, round=round_, item=item_id):
            return SubmitStatus.STORED if stored[0].answer == answer else SubmitStatus.CONFLICT
        is_open = round_ in _OPEN_ROUNDS.get(rater.stage, ())
        if not is_open or not impressions.was_shown(study, rater, round_, item_id):
            return SubmitStatus.EXPIRED
        needs_slot = round_ == Round.FIRST
        if needs_slot and not slots.consume_slot(study, rater, item_id, self.lease_seconds):
            return SubmitStatus.EXPIRED
        seconds = impressions.get_elapsed_seconds(study, rater, round_, item_id)
        condition = str(rater.condition)
        insert_judgment(study, Judgment(rater.id, round_, item_id, condition, answer, seconds))
        return SubmitStatus.STORED

    def find_amendable_judgment(self, rater: Rater) -> Judgment | None:
        """Return the rater's last judgment, unless another rater has been shown it."""
        last = find_last_judgment(self.study, rater.id)
        if last is None or last.round not in _OPEN_ROUNDS.get(rater.stage, ()):
            return None
        is_shared = (last.condition, last.round) == (Condition.DELIBERATION, Round.FIRST)
        return None if is_shared and deliberation.has_started(self.study, last.item) else last

    def amend_answer(self, rater: Rater, assignment: Assignment, answer: Answer) -> bool:
        """Replace the rater's answer to `assignment`. Return False if it is not amendable."""
        last = self.find_amendable_judgment(rater)
        if last is None or (last.round, last.item) != assignment:
            return False
        if answer != last.answer:
            update_answer(self.study, last, answer)
        impressions.reset_timers(self.study, rater)
        return True

    @cached_property
    def _batch_sizes(self) -> Counter[int]:
        return count_batch_sizes(list(self.study.items.values()), self.study.design)

    def _find_vacancies(self, open_batches: list[tuple[str, int | None]]) -> list[_Vacancy]:
        raters_by_batch = defaultdict[tuple[str | None, int | None], list[Rater]](list)
        for rater in list_raters(self.study, *BATCH_STAGES):
            if rater.batch is not None:  # slots without a batch are open to any number of raters
                raters_by_batch[rater.condition, rater.batch].append(rater)
        batches = (
            _Vacancy(*key, list(filter(self._is_under_quota, raters_by_batch[key])))
            for key in open_batches
        )
        expiry_time = max(time.time() - self.lease_seconds, 0)
        return [batch for batch in batches if batch.last_active_at <= expiry_time]

    def _replace_rater(self, rater: Rater, vacancy: _Vacancy) -> None:
        """Restore the batch of a Prolific rater who left: unpaid answers are later withdrawn."""
        update_rater(self.study, rater, is_replaced=True)
        slots.release_slot(self.study, rater)
        for item_id in list_answered_items(self.study, rater.id):
            slots.reopen_slot(self.study, vacancy.condition, item_id, vacancy.batch)

    def _choose_assignment(self, rater: Rater) -> Assignment | None:
        if rater.stage == Stage.DELIBERATING:
            pending_items = deliberation.list_pending_items(self.study, rater)
            return Assignment(Round.DELIBERATION, pending_items[0]) if pending_items else None
        if not self._is_under_quota(rater):
            slots.release_slot(self.study, rater)  # a late answer can fill the quota mid-lease
        elif item_id := slots.lease_slot(self.study, rater, self.lease_seconds):
            return Assignment(Round.FIRST, item_id)
        repeat = self._choose_repeat(rater)
        return Assignment(Round.REPEAT, repeat) if repeat else None

    def _choose_repeat(self, rater: Rater) -> str | None:
        """Return an item from the first half of the rater's, until `repeat_share` is reached."""
        design = self.study.design
        if not design.repeat_share:
            return None
        answered = list_answered_items(self.study, rater.id)
        repeated = list_answered_items(self.study, rater.id, Round.REPEAT)
        if len(answered) + len(repeated) >= design.add_repeats(len(answered)):
            return None
        gap = max(len(answered) // 2, MIN_REPEAT_GAP)
        eligible = sorted(set(answered[:-gap]).difference(repeated))
        rng = random.Random(f"{design.seed} {rater.id} {len(repeated)}")
        return rng.choice(eligible) if eligible else None

    def _is_under_quota(self, rater: Rater) -> bool:
        return count_answers(self.study, rater.id) < self.get_quota(rater)
