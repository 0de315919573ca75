"""The candidates, judgments and saved predictions that `evaluate` reads."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from aspectual.candidates.corrections import apply_correction, read_corrections
from aspectual.candidates.files import CandidateSource, iter_candidates
from aspectual.candidates.selection import select_candidates
from aspectual.candidates.stimuli import is_stimulus_table, read_stimuli
from aspectual.errors import InputError, InvalidParameterError
from aspectual.evaluation.options import EvaluateOptions
from aspectual.evaluation.predictions import Prediction, Predictions, read_predictions
from aspectual.evaluation.prompts import is_stimulus
from aspectual.formatting import format_count
from aspectual.io.paths import StrPath
from aspectual.judgments.protocols import normalize_label
from aspectual.options import convert_parameter
from aspectual.schema.candidate import Candidate
from aspectual.studies.results import read_study_candidates

type PredictionSource = (
    Mapping[str, Predictions | Iterable[Prediction]] | StrPath | Iterable[StrPath]
)

_PREFERRED, _DISPREFERRED = "preferred", "dispreferred"


class Selection(NamedTuple):
    """The distinct candidates that meet `where`, in order."""

    stored: list[Candidate]
    """As their source has them, so that the ranker's events are intact."""
    corrected: list[Candidate]


def load_candidates(source: CandidateSource, options: EvaluateOptions) -> Selection:
    """Read a candidate file, a table of stimuli, a study directory or candidates in memory.

    Raises:
        InputError: The source is invalid, or no candidate meets `options.where`.
    """
    path = source if isinstance(source, str | os.PathLike) else None
    filter_source = None  # a candidate file is filtered faster than candidates in memory
    candidates: Iterable[Candidate]
    if path and os.path.isdir(path):
        candidates = read_study_candidates(Path(path))
    elif path and is_stimulus_table(path, sheet=options.sheet):
        candidates, problems = read_stimuli(path, sheet=options.sheet)
        if problems:
            raise InputError(f"{problems[0]} ({format_count(len(problems), 'invalid row')} in all)")
    else:
        candidates, filter_source = iter_candidates(source), path
    stored = {candidate.id: candidate for candidate in candidates}

    corrections = read_corrections(path, options.corrections)
    corrected = [
        apply_correction(item, corrections.get(item.premise_id)) for item in stored.values()
    ]
    if options.where:
        matches = select_candidates(filter_source or corrected, options.where, options.corrections)
        matching_ids = {candidate.id for candidate in matches}
        if not (corrected := [item for item in corrected if item.id in matching_ids]):
            raise InputError("no candidate meets the conditions; loosen `where=`")
    return Selection([stored[item.id] for item in corrected], corrected)


def find_preferred_ids(candidates: Sequence[Candidate], condition: str | None) -> set[str] | None:
    """Return the ids of the candidates that meet `condition`.

    Without a condition, these are the stimuli that have "preferred" in the one column that holds
    "preferred" or "dispreferred". The result is None unless there is exactly one such column.
    """
    if condition is not None:
        if not (ids := {candidate.id for candidate in select_candidates(candidates, [condition])}):
            raise InvalidParameterError("preferred", condition, "a condition that some row meets")
        return ids
    ids_by_column: dict[str, set[str]] = {}
    for stimulus in filter(is_stimulus, candidates):
        for column, cell in stimulus.source.items():
            if (value := normalize_label(str(cell))) in (_PREFERRED, _DISPREFERRED):
                ids = ids_by_column.setdefault(column, set())
                ids.update([stimulus.id] if value == _PREFERRED else [])
    return ids_by_column.popitem()[1] if len(ids_by_column) == 1 else None


def load_predictions(
    source: PredictionSource, reserved_names: Iterable[str]
) -> dict[str, Predictions]:
    """Return each model's predictions by name. A file is named by its stem, if that is free."""
    if isinstance(source, Mapping):
        return {
            name: predictions
            if isinstance(predictions, Mapping)
            else {prediction.id: prediction for prediction in predictions}
            for name, predictions in source.items()
        }
    models: dict[str, Predictions] = {}
    for path in convert_parameter("predictions", source, tuple[Path, ...]):
        name = str(path) if path.stem in (*models, *reserved_names) else path.stem
        models[name] = read_predictions(path)
    return models
