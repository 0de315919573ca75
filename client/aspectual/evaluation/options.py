"""The options of `evaluate`."""

from pathlib import Path

from aspectual.errors import InputError
from aspectual.options import CommaSeparated, Options


class EvaluateOptions(Options, frozen=True, kw_only=True):
    """Which candidates and models to evaluate, and how. See docs/evaluation.md."""

    models: tuple[str, ...] = ()
    """The models to run: names on the Hugging Face hub, or directories."""
    ranker: bool = False
    """Score the output of `rank` too. It is always scored if there is nothing else to score."""
    where: tuple[str, ...] = ()
    corrections: Path | None = None
    sheet: str | None = None
    """The sheet of a workbook of stimuli."""
    preferred: str | None = None
    """The condition, in the syntax of `where`, that the preferred hypothesis of a premise meets."""
    by: CommaSeparated = ()
    """Fields to break every metric down by."""
    events: CommaSeparated = ()
    """The verbs that a language model chooses between. See `prompts.select_events`."""
    context: bool = False
    """Run each model a second time, with the preceding sentences."""
    ask: bool = False
    """Ask a causal model the raters' questions, through its chat template."""
    device: str | None = None
    """A torch device. The default is a GPU if there is one."""
    output: Path | None = None
    """The directory in which each model's predictions are saved. With None, they are not."""
    surprisal: Path | None = None
    """A CSV file for the surprisals of each causal model."""
    force: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("context", "ask", "surprisal"):
            if getattr(self, name) and not self.models:
                raise InputError(f"`{name}=` applies to a model that is run; give `models=`")
