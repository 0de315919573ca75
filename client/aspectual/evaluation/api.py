"""The function behind `aspectual evaluate`."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from aspectual.agreement.api import load_judgments
from aspectual.candidates.corrections import format_correction_count
from aspectual.candidates.files import CandidateSource
from aspectual.errors import InputError
from aspectual.evaluation import references
from aspectual.evaluation.grouping import group_items
from aspectual.evaluation.inputs import (
    PredictionSource,
    find_preferred_ids,
    load_candidates,
    load_predictions,
)
from aspectual.evaluation.options import EvaluateOptions
from aspectual.evaluation.predictions import Predictions, ranker_predictions
from aspectual.evaluation.prompts import is_stimulus
from aspectual.evaluation.references import RaterAnswers, Reference, Target
from aspectual.evaluation.results import Evaluation, score_reference
from aspectual.evaluation.runner import ProgressCallback, run_models
from aspectual.io.paths import StrPath
from aspectual.judgments.protocols import ACCEPTABILITY, GRADED_NLI
from aspectual.judgments.table import Judgments
from aspectual.schema.candidate import Candidate, Flag
from aspectual.schema.labels import is_natural_coercion

RANKER_NAME = "ranker"

_NOTHING_TO_SCORE = (
    "there is nothing to score; rank the candidates, give `models=`, or give `predictions=` with"
    " the same ids and with events, a label or a use"
)

type _AddNote = Callable[[str], None]


def evaluate(
    candidates: CandidateSource,
    predictions: PredictionSource = (),
    judgments: Judgments | StrPath | None = None,
    *,
    options: EvaluateOptions | None = None,
    on_note: Callable[[str], None] | None = None,
    on_progress: ProgressCallback | None = None,
    **keywords: Any,
) -> Evaluation:
    """Score models against deleted verbs, preferred verbs, raters' answers and corrections.

    Args:
        candidates: A candidate file, a table of stimuli, a study directory, or candidates in
            memory. A repeated candidate counts once.
        predictions: Each model's predictions under its name, or the paths of predictions files.
        judgments: Raters' answers whose items are candidate ids, or a file or a study directory
            that has them. The default is those of `candidates`, if that is a study.
        options: The options. `keywords` replace its fields, as in `models=["gpt2"]`.
        on_note: Receives each of the result's `notes` as soon as it is known.
        on_progress: Is called as each of `options.models` runs.

    Raises:
        InputError: An input is invalid, or there is nothing to score.
        ModelError: A model cannot be loaded, or its scores would be meaningless.
        OutputError: An output exists without `force`, or cannot be written.
    """
    options = EvaluateOptions.from_keywords(options, **keywords)
    notes: list[str] = []

    def add_note(note: str) -> None:
        if note not in notes:
            notes.append(note)
            if on_note:
                on_note(note)

    input_paths = [
        Path(path) for path in (candidates, judgments) if isinstance(path, str | os.PathLike)
    ]
    stored, items = load_candidates(candidates, options)
    if judgments is None and input_paths and input_paths[0].is_dir():
        judgments = input_paths[0]
    judgments = _resolve_judgments(judgments, add_note)
    judged_ids = set(judgments.get_values("item")) if judgments else None
    rater_answers = references.collect_rater_answers(judgments) if judgments else RaterAnswers()
    preferred_ids = find_preferred_ids(items, options.preferred)

    models = load_predictions(predictions, [RANKER_NAME, *options.models])
    if options.ranker or not (models or options.models):
        models = {RANKER_NAME: ranker_predictions(stored), **models}
    if options.models:
        items = _select_items_to_run(items, judged_ids, add_note)
        group_items(items, options.by)  # rejects an invalid field before the long run
        models |= run_models(
            items, options, input_paths=input_paths, add_note=add_note, on_progress=on_progress
        )

    verb_references = list(references.iter_verb_references(items, preferred_ids, add_note))
    items = _select_predicted_items(items, models, add_note)
    if judged_ids and judged_ids.isdisjoint(item.id for item in items):
        add_note("No judged item is a candidate with a prediction. Items must be candidate ids.")
    if corrected := [item for item in items if item.corrected_fields]:
        add_note(format_correction_count(corrected))

    grouping = group_items(items, options.by)
    evaluation = Evaluation([], [], notes)
    for reference in _list_references(verb_references, items, models, rater_answers):
        if results := list(score_reference(reference, items, models, grouping, add_note)):
            evaluation.figures.extend(results)
            evaluation.main_measures.extend(
                metric.name for metric in reference.metrics if metric.is_main
            )
    if not evaluation.figures:
        raise InputError(_NOTHING_TO_SCORE)
    return evaluation


def _resolve_judgments(source: Judgments | StrPath | None, add_note: _AddNote) -> Judgments | None:
    """Return the judgments, or None if there are none that a model can be scored against."""
    if source is None:
        return None
    judgments = source if isinstance(source, Judgments) else load_judgments([source])
    if not isinstance(source, Judgments) and os.path.isfile(source) and judgments.origin.read_as:
        add_note(str(judgments.origin.read_as))
    if not judgments:
        add_note("There are no judgments yet.")
        return None
    if judgments.protocol in (GRADED_NLI, ACCEPTABILITY):
        add_note("The judgments are graded ratings, against which no model is scored.")
        return None
    return judgments


def _select_items_to_run(
    candidates: list[Candidate], judged_ids: Collection[str] | None, add_note: _AddNote
) -> list[Candidate]:
    """Return the judged candidates, or without judgments those that have an object."""
    if judged_ids is None:
        requirement = "an object"
        selected = [item for item in candidates if Flag.NO_OBJECT not in item.flags]
    else:
        requirement = "judgments"
        selected = [item for item in candidates if item.id in judged_ids]
    if not selected:
        raise InputError(f"no candidate has {requirement}; check that the files belong together")
    if len(selected) < len(candidates):
        add_note(f"Using the {len(selected):,} of {len(candidates):,} that have {requirement}.")
    corpus_items = [item for item in selected if not is_stimulus(item)]
    if judged_ids is None and sum(map(is_natural_coercion, corpus_items)) < len(corpus_items) / 2:
        add_note(
            "Most candidates are not coercion. To test only coercion, rank them and give"
            ' `where="use=coercion"`.'
        )
    return selected


def _select_predicted_items(
    candidates: list[Candidate], models: Mapping[str, Predictions], add_note: _AddNote
) -> list[Candidate]:
    """Return the candidates that at least one model predicts."""
    items = [item for item in candidates if any(item.id in model for model in models.values())]
    if not items:
        raise InputError(_NOTHING_TO_SCORE)
    for name, predictions in models.items():
        if count := sum(item.id not in predictions for item in candidates):
            add_note(f"{name} has no prediction for {count:,} of {len(candidates):,} items.")
    return items


def _list_references(
    verb_references: Sequence[Reference],
    items: Sequence[Candidate],
    models: Mapping[str, Predictions],
    rater_answers: RaterAnswers,
) -> list[Reference]:
    """Return every reference in the order of the report. Unscored events are described last."""
    result = [
        *verb_references,
        *references.iter_rater_references(rater_answers),
        *references.iter_correction_references(items),
        *references.iter_share_references(items, rater_answers),
    ]
    event_answers = [entry.answers for entry in result if entry.target == Target.EVENT]
    if not any(item.id in answers for answers in event_answers for item in items):
        result.append(references.build_first_event_reference(items, models.values()))
    return result
