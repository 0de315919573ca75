"""Runs of the requested models, and the files that they write."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from more_itertools import all_unique

from aspectual.errors import InputError, OutputError
from aspectual.evaluation.models import create_predictor
from aspectual.evaluation.options import EvaluateOptions
from aspectual.evaluation.predictions import Prediction, Predictions
from aspectual.evaluation.prompts import format_context, select_events
from aspectual.evaluation.surprisal import SurprisalRow, has_surprisal_row, iter_surprisal_rows
from aspectual.formatting import format_count
from aspectual.io.output import check_outputs, replace_atomically, write_csv
from aspectual.schema.candidate import Candidate

if TYPE_CHECKING:
    from aspectual.evaluation.models.predictor import Predictor

type ProgressCallback = Callable[[str, int, int], None]
"""Receives a run's name, the number of candidates that are done, and their total."""


class _Run(NamedTuple):
    """One pass of a model over the candidates."""

    name: str
    use_context: bool
    path: Path | None


def run_models(
    candidates: Sequence[Candidate],
    options: EvaluateOptions,
    *,
    input_paths: Sequence[Path],
    add_note: Callable[[str], None],
    on_progress: ProgressCallback | None,
) -> dict[str, Predictions]:
    """Run `options.models` in turn, and return the predictions of each run by its name.

    The options, the models' configurations and the outputs are checked before any model loads.
    """
    events = select_events(options.events, candidates)
    if options.context and not any(map(format_context, candidates)):
        raise InputError(
            "no candidate has preceding sentences for `context=True`; extract them with the"
            " candidates, or add a column `context` to the stimuli"
        )
    if options.surprisal and not any(map(has_surprisal_row, candidates)):
        raise InputError(
            "`surprisal=` found no candidate with an object after its anchor; rank a table of"
            " stimuli first, which finds its objects"
        )
    predictors = [
        create_predictor(name, device=options.device, ask=options.ask)
        for name in dict.fromkeys(options.models)
    ]
    if options.surprisal and not any(predictor.supports_surprisal for predictor in predictors):
        raise InputError("`surprisal=` requires a causal language model, without `ask=True`")
    runs = {predictor.name: _plan_runs(predictor, options) for predictor in predictors}
    _prepare_outputs([run for group in runs.values() for run in group], options, input_paths)

    models: dict[str, Predictions] = {}
    surprisal_rows: list[SurprisalRow] = []
    while predictors:
        predictor = predictors.pop(0)  # releases the previous model before this one loads
        predictor.load()
        for run in runs[predictor.name]:
            predictions = predictor.predict(candidates, events, use_context=run.use_context)
            if on_progress:
                predictions = _report_progress(predictions, run, len(candidates), on_progress)
            models[run.name] = _save_predictions(predictions, run)
            if run.path:
                add_note(
                    f"Wrote {format_count(len(models[run.name]), 'prediction')} to {run.path}."
                )
            if options.surprisal and predictor.supports_surprisal:
                rows = iter_surprisal_rows(predictor, candidates, use_context=run.use_context)
                surprisal_rows += (row | {"model": run.name} for row in rows)
    if options.surprisal:
        _write_surprisals(surprisal_rows, options.surprisal)
        add_note(f"Wrote {format_count(len(surprisal_rows), 'row')} to {options.surprisal}.")
    return models


def _plan_runs(predictor: "Predictor", options: EvaluateOptions) -> list[_Run]:
    """Name the runs and their files: "org/model+context" is saved as org--model--context.jsonl."""
    name = predictor.name
    stem = Path(name).resolve().name if os.path.isdir(name) else name
    runs = []
    for use_context in (False, True) if options.context else (False,):
        suffix = "+ask" * predictor.is_asked + "+context" * use_context
        file_name = re.sub(r"[^\w.-]+", "--", stem + suffix) + ".jsonl"
        runs.append(_Run(name + suffix, use_context, options.output and options.output / file_name))
    return runs


def _prepare_outputs(
    runs: Iterable[_Run], options: EvaluateOptions, input_paths: Sequence[Path]
) -> None:
    paths = [run.path for run in runs if run.path]
    if not all_unique(paths):
        raise InputError("two models would be saved under one name; run them one at a time")
    for path in paths:
        if path.exists() and not options.force:
            raise OutputError(
                f"{path} exists; score it with `predictions=`, choose another directory with"
                " `output=`, or pass `force=True`"
            )
    try:
        if options.output:
            options.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"cannot create {options.output} ({error}); choose another") from error
    check_outputs([*paths, *filter(None, [options.surprisal])], input_paths, force=options.force)


def _report_progress(
    predictions: Iterable[Prediction], run: _Run, total: int, on_progress: ProgressCallback
) -> Iterator[Prediction]:
    on_progress(run.name, 0, total)
    for count, prediction in enumerate(predictions, 1):
        yield prediction
        on_progress(run.name, count, total)


def _save_predictions(predictions: Iterable[Prediction], run: _Run) -> Predictions:
    """Return the non-empty predictions by id, and write them to the run's file, if it has one.

    A new file is written line by line, so an interrupted run can be scored. An existing file is
    replaced only by a complete run.
    """
    saved = {}
    path = run.path or Path(os.devnull)
    try:
        with (
            replace_atomically(path) if path.exists() else nullcontext(path) as write_path,
            write_path.open("wb", buffering=0) as file,
        ):
            for prediction in predictions:
                if not prediction.is_empty:
                    file.write(msgspec.json.encode(prediction) + b"\n")
                    saved[prediction.id] = prediction
            if not saved:
                raise InputError(
                    f"{run.name} applies to no candidate: an NLI classifier needs nli pairs, and a"
                    " language model needs an anchor that a verb can follow"
                )
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if path.is_file() and not path.stat().st_size:
            path.unlink()
    return saved


def _write_surprisals(rows: Sequence[SurprisalRow], path: Path) -> None:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    write_csv(path, [columns, *(map(row.get, columns) for row in rows)])
