"""Creating a study."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from more_itertools import peekable
from msgspec.structs import replace

from aspectual.candidates.manifests import read_manifest
from aspectual.candidates.selection import select_candidates
from aspectual.candidates.stimuli import STIMULUS_SET_KEY, is_stimulus_table, read_stimuli
from aspectual.errors import InputError, InvalidParameterError
from aspectual.formatting import format_count
from aspectual.io.paths import StrPath, redact_url
from aspectual.judgments.protocols import PROTOCOLS
from aspectual.schema.candidate import Candidate
from aspectual.schema.manifest import Manifest
from aspectual.studies.assignment import MIN_REPEAT_GAP
from aspectual.studies.batches import choose_batch_size, count_batch_sizes
from aspectual.studies.database import MATERIALS_FILE, check_directory_is_empty, write_study
from aspectual.studies.design import (
    DEFAULT_BATCH_SIZE,
    MAX_JUDGMENTS,
    Condition,
    Design,
    Item,
    SampleUse,
    StudyTask,
)
from aspectual.studies.materials import read_materials
from aspectual.studies.options import CreateOptions
from aspectual.studies.plan import StudyPlan, compute_min_rater_count, compute_prolific_quote
from aspectual.studies.selection import check_sample, sample_corpus, select_stimuli

_DEFAULT_PAIR_PAY, _DEFAULT_SENTENCE_PAY = 0.08, 0.04  # the paper's, in dollars an answer


def create(
    folder: StrPath,
    candidates: StrPath | Iterable[Candidate],
    options: CreateOptions | None = None,
    **keywords: Any,
) -> StudyPlan:
    """Create a study, and return its plan.

    Args:
        folder: A new or empty directory.
        candidates: The path of a candidate file or of a table of stimuli, or candidates in memory.
            A corpus's candidates are sampled, which requires `task` and `items`.
        options: The options. `keywords` override its fields.

    Raises:
        InputError: An option or the input is invalid, or there are too few candidates.
        OutputError: `folder` is not empty or not writable.
    """
    options = CreateOptions.from_keywords(options, **keywords)
    directory = Path(folder)
    check_directory_is_empty(directory)
    selected = peekable(_read_candidates(candidates, options))
    if not selected:
        hint = "loosen `where=`" if options.where else "extract some"
        raise InputError(f"there are no candidates; {hint}")
    has_stimuli = STIMULUS_SET_KEY in selected.peek().source
    if not has_stimuli and not (options.task and options.items):
        raise InputError("sampling a corpus's candidates requires `task=` and `items=`")

    manifest = Manifest()
    if isinstance(candidates, str | os.PathLike):
        manifest = read_manifest(candidates) or manifest
    design = _build_design(options, options.task or StudyTask(selected.peek().task), manifest)
    _check_size(design)
    if has_stimuli:
        sample = select_stimuli(selected, replace(design, items=0) if options.as_given else design)
        _check_size(sample.design)  # the number of stimuli is known only now
    else:
        sample = sample_corpus(selected, design, allow_fewer=options.as_given)
    check_sample(sample)
    design = _set_batch_size(sample.design, sample.items, options.items_per_rater)

    corpus_counts = {} if has_stimuli else _get_corpus_counts(manifest)
    write_study(directory, design, sample.items, corpus_counts | sample.filter_counts)
    batch_count = len(count_batch_sizes(sample.items, design))
    materials = read_materials(directory / MATERIALS_FILE, design.task)
    quote = compute_prolific_quote(design, materials, batch_count * len(design.conditions))
    return StudyPlan(directory, design, sample.items, batch_count, quote)


def _read_candidates(
    source: StrPath | Iterable[Candidate], options: CreateOptions
) -> Iterator[Candidate]:
    """Return the candidates that meet `options.where`, with corrections applied."""
    if isinstance(source, str | os.PathLike) and is_stimulus_table(source, sheet=options.sheet):
        source, problems = read_stimuli(source, sheet=options.sheet)
        if problems:
            details = "".join(f"\n  {problem}" for problem in problems)
            row_count = format_count(len(problems), "row")
            raise InputError(f"{row_count} cannot be used; fix or remove:{details}")
    elif options.sheet is not None:
        expected = "a sheet of a workbook with stimuli"
        raise InvalidParameterError("sheet", options.sheet, expected)
    return select_candidates(source, options.where, options.corrections)


def _build_design(options: CreateOptions, task: StudyTask, manifest: Manifest) -> Design:
    default_pay = _DEFAULT_PAIR_PAY if task.has_pairs else _DEFAULT_SENTENCE_PAY
    conditions = (Condition.CONTROL, *options.remedies)
    return Design(
        task=task,
        items=options.items or 0,
        raters=options.raters or PROTOCOLS[task].raters_per_item,
        pay=default_pay if options.pay is None else options.pay,
        conditions=tuple(condition for condition in Condition if condition in conditions),
        seed=options.seed,
        is_paper=options.paper,
        random_share=1 if options.as_given else options.random_share,
        where=tuple(map(redact_url, (*manifest.where, *options.chosen_by, *options.where))),
        takes_flagged=options.as_given,
        uses=tuple(use for use in SampleUse if use in options.use),
        repeat_share=options.repeat_share,
    )


def _get_corpus_counts(manifest: Manifest) -> dict[str, int]:
    if (counts := manifest.counts) is None:
        return {}
    size = {"characters": counts.characters}
    if counts.word_counts:
        size = {"words": counts.word_counts.total.words}
    corpus_counts = {
        "corpus files": counts.files,
        **size,
        "sentences with an anchor form": counts.sentences,
        "candidates": counts.candidates,
    }
    return {name: count for name, count in corpus_counts.items() if count}


def _check_size(design: Design) -> None:
    if design.judgment_count > MAX_JUDGMENTS:
        raise InputError(
            f"the study would have {design.judgment_count:,} judgments, and the limit is"
            f" {MAX_JUDGMENTS:,}; lower `items=` or `raters=`"
        )


def _set_batch_size(design: Design, items: list[Item], items_per_rater: int | None) -> Design:
    size = choose_batch_size(
        items,
        design.raters,
        max_size=items_per_rater or DEFAULT_BATCH_SIZE,
        min_batch_count=1 if items_per_rater else compute_min_rater_count(design),
    )
    if design.repeat_share and (size <= MIN_REPEAT_GAP or design.add_repeats(size) == size):
        raise InputError(
            f"with {size:,} items for each rater, none could be repeated after {MIN_REPEAT_GAP}"
            " others; raise `repeat_share=` or `items_per_rater=`, or add items"
        )
    is_limited = bool(items_per_rater) or design.has_interventions
    return replace(design, lot_size=size, limits_everyone=is_limited)
