"""Models from the hub or a directory. Only this package imports torch, and only on first use."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from aspectual.errors import MissingExtraError, ModelError
from aspectual.evaluation.predictions import Prediction
from aspectual.evaluation.prompts import select_events
from aspectual.evaluation.surprisal import SurprisalRow, iter_surprisal_rows
from aspectual.options import CommaSeparated, convert_parameter
from aspectual.schema.candidate import Candidate

if TYPE_CHECKING:
    from aspectual.evaluation.models.predictor import Predictor


def predict(
    name: str,
    candidates: Iterable[Candidate],
    *,
    events: Iterable[str] = (),
    device: str | None = None,
    context: bool = False,
    ask: bool = False,
) -> Iterator[Prediction]:
    """Load a model, and return an iterator over its predictions, in the order of `candidates`.

    A candidate that the model cannot score gets a prediction with only its id. With `context`,
    the model also sees the preceding sentences. For the other parameters, see `EvaluateOptions`.

    Raises:
        ModelError: The model cannot be loaded, or its scores would be meaningless.
    """
    candidates = list(candidates)
    lemmas = select_events(convert_parameter("events", events, CommaSeparated), candidates)
    predictor = create_predictor(name, device=device, ask=ask)
    predictor.load()
    return predictor.predict(candidates, lemmas, use_context=context)


def compute_surprisal(
    name: str, candidates: Iterable[Candidate], *, device: str | None = None, context: bool = False
) -> list[SurprisalRow]:
    """Return a causal model's surprisals for each candidate whose object follows its anchor.

    Each row is a dictionary with the columns in docs/evaluation.md. With `context`, the model also
    sees the preceding sentences.

    Raises:
        ModelError: The model cannot be loaded, or is not a causal language model.
    """
    predictor = create_predictor(name, device=device)
    if not predictor.supports_surprisal:
        raise ModelError(f"{name} is not a causal language model, which surprisal requires")
    predictor.load()
    return list(iter_surprisal_rows(predictor, candidates, use_context=context))


def create_predictor(name: str, *, device: str | None = None, ask: bool = False) -> "Predictor":
    """Return a predictor after checking the model's configuration. No weights are fetched."""
    try:
        from aspectual.evaluation.models.predictor import Predictor
    except ModuleNotFoundError as error:
        raise MissingExtraError("models", "Running a model") from error
    return Predictor(name, device=device, ask=ask)
