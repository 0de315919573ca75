"""A study's design and items, which are fixed at creation and stored as JSON."""

from enum import StrEnum

import msgspec

from aspectual.schema.candidate import Candidate, Task

MAX_JUDGMENTS = 1_000_000
DEFAULT_BATCH_SIZE = 50
PAPER_SCREENING = "99% approval, 5,000 completed tasks, English-speaking countries"


class StudyTask(StrEnum):
    """What raters are asked about each item."""

    NLI = "nli"
    EXPLICIT = "explicit"
    GRADED_NLI = "graded-nli"
    ACCEPTABILITY = "acceptability"

    @property
    def has_pairs(self) -> bool:
        """Whether an item is a premise and a hypothesis, as opposed to one sentence."""
        return self in (StudyTask.NLI, StudyTask.GRADED_NLI)

    @property
    def is_graded(self) -> bool:
        """Whether the answer is a rating on a seven-point scale."""
        return self in (StudyTask.GRADED_NLI, StudyTask.ACCEPTABILITY)

    @property
    def candidate_task(self) -> Task:
        """The `task` of the candidates that can be items."""
        return Task.NLI if self.has_pairs else Task.EXPLICIT


class Condition(StrEnum):
    """The paper's procedure (the control), and the interventions that are compared with it."""

    CONTROL = "control"
    TRAINING = "training"
    READINGS = "readings"
    DELIBERATION = "deliberation"
    CONTEXT = "context"


class SampleUse(StrEnum):
    """A category of well-formed candidates from which the ranked part is drawn."""

    COERCION = "coercion"
    NON_COERCION = "look-alike"
    EVENT = "event"
    OTHER = "other"
    ANY = "any"

    @property
    def description(self) -> str:
        """The category as a noun phrase, for messages and the methods paragraph."""
        return {
            SampleUse.COERCION: "natural coercion",
            SampleUse.NON_COERCION: "well-formed non-coercion",
            SampleUse.EVENT: "well-formed event objects",
            SampleUse.OTHER: "other well-formed senses",
            SampleUse.ANY: "well-formed premises",
        }[self]


class Selection(StrEnum):
    """How an item entered the sample."""

    RANKED = "ranked"
    RANDOM = "random"
    USER_DEFINED = "own"
    """A row of the researcher's table of stimuli."""


class Item(msgspec.Struct, frozen=True):
    """A candidate in a study."""

    candidate: Candidate
    selection: Selection
    columns: dict[str, str] = {}
    """The candidate's `use` and `object_class`, and its metadata fields or stimulus columns."""
    version_of: str | None = None
    """The id of the first item in its set of versions."""

    @property
    def stimulus_set(self) -> str:
        """The key shared by versions of one sentence, of which a rater sees at most one."""
        return self.version_of or self.candidate.id

    @property
    def context_before(self) -> list[str]:
        """The sentences that precede the item in its source."""
        return self.candidate.context.before if self.candidate.context else []

    @property
    def context_after(self) -> list[str]:
        """The sentences that follow the item in its source."""
        return self.candidate.context.after if self.candidate.context else []

    @property
    def pair_kind(self) -> str | None:
        """Either "attested" or a generated pair's kind. None for a sentence or a stimulus."""
        if self.candidate.generated:
            return self.candidate.pair_kind or "generated"
        is_corpus_pair = self.candidate.hypothesis and self.selection != Selection.USER_DEFINED
        return "attested" if is_corpus_pair else None


class Design(msgspec.Struct, frozen=True, kw_only=True):
    """The resolved options of `create`. The field names are stored in the database."""

    task: StudyTask
    items: int
    raters: int
    """The number of raters for each item, in each condition."""
    pay: float
    conditions: tuple[Condition, ...] = (Condition.CONTROL,)
    seed: int = 0
    is_paper: bool = False
    random_share: float = 1
    where: tuple[str, ...] = ()
    """The filter conditions that the candidates met."""
    takes_flagged: bool = False
    uses: tuple[SampleUse, ...] = ()
    """The categories of the ranked part, in equal proportions."""
    repeat_share: float = 0
    lot_size: int = DEFAULT_BATCH_SIZE
    """The maximum number of items in one rater's batch."""
    limits_everyone: bool = False
    """Whether invited raters are limited to `lot_size` items, as Prolific raters are."""

    @property
    def judgment_count(self) -> int:
        """The number of first answers that complete the study."""
        return self.items * self.raters * len(self.conditions)

    @property
    def has_interventions(self) -> bool:
        """Whether there is a condition to compare with the control."""
        return len(self.conditions) > 1

    def add_repeats(self, item_count: int) -> int:
        """Return the number of answers to `item_count` items, including repeats."""
        return item_count + round(item_count * self.repeat_share)
