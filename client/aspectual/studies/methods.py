"""A study's sampling and data collection, for the report. Each sentence is derived from data."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from aspectual.formatting import format_count
from aspectual.judgments.table import Origin, Round
from aspectual.studies.database import Study
from aspectual.studies.design import Condition, Selection
from aspectual.studies.judgments import Judgment
from aspectual.studies.participants import Stage, count_raters, list_raters
from aspectual.studies.questions import RATING_SCALES, UNGRAMMATICAL
from aspectual.studies.slots import count_slots


def describe_study(study: Study, judgments: Sequence[Judgment]) -> Origin:
    """Return the counts, notes and methods sentences of a study with these current judgments."""
    first_answers = [judgment for judgment in judgments if judgment.round == Round.FIRST]
    return Origin(
        title=study.directory.resolve().name,
        counts=study.filter_counts | _count_answered_items(study, first_answers),
        notes=tuple(_iter_notes(study, first_answers)),
        procedure=(*_describe_sampling(study), *_describe_collection(study, first_answers)),
    )


def group_kept_answers(first_answers: Iterable[Judgment]) -> dict[tuple[str, str], list[Judgment]]:
    """Group first answers by condition and item id, omitting the groups that are discarded."""
    groups: dict[tuple[str, str], list[Judgment]] = {}
    for judgment in first_answers:
        groups.setdefault((judgment.condition, judgment.item), []).append(judgment)
    return {
        key: group
        for key, group in groups.items()
        if all(judgment.answer.label != UNGRAMMATICAL for judgment in group)
    }


def _count_answered_items(study: Study, first_answers: list[Judgment]) -> dict[str, int]:
    kept_counts = Counter(condition for condition, _ in group_kept_answers(first_answers))
    counts = {"answered": len({judgment.item for judgment in first_answers})}
    for condition in study.design.conditions:
        step = f"kept in {condition}" if study.design.has_interventions else "kept"
        counts[step] = kept_counts[condition]
    return counts


def _describe_sampling(study: Study) -> Iterator[str]:
    design, items = study.design, study.items.values()
    sentences = format_count(len(items), "sentence")
    if all(item.selection == Selection.USER_DEFINED for item in items):
        yield f"The items were {sentences} of our own."
    else:
        paths = {item.candidate.source.get("path") for item in items}
        sources = "" if None in paths else f" from {format_count(len(paths), 'source file')}"
        method = " uniformly" if design.is_paper else ""
        yield f"We sampled {sentences}{method}{sources} (seed {design.seed})."
        anchors = _format_frequencies(f"“{item.candidate.anchor.lemma}”" for item in items)
        yield f"By anchor verb, the counts were: {anchors}."
    if design.where:
        yield f"Candidates had to pass the filter {' and '.join(design.where)}."
    if ranked_count := sum(item.selection == Selection.RANKED for item in items):
        criterion = " and ".join(use.description for use in design.uses) or "the most natural"
        yield f"A language model chose {ranked_count:,} of the items as {criterion}."
    if corrected_count := sum(bool(item.candidate.corrected_fields) for item in items):
        yield f"We had corrected the labels of {format_count(corrected_count, 'item')} manually."
    if generated := [item.candidate for item in items if item.candidate.generated]:
        kinds = _format_frequencies(pair.pair_kind for pair in generated if pair.pair_kind)
        yield (
            f"In {format_count(len(generated), 'pair')}, a language model proposed the added verb"
            f"{f' ({kinds})' if kinds else ''}."
        )


def _describe_collection(study: Study, first_answers: list[Judgment]) -> Iterator[str]:
    design = study.design
    imported_ids = {rater.id for rater in list_raters(study, Stage.IMPORTED)}
    local_answers = [judgment for judgment in first_answers if judgment.rater not in imported_ids]
    imported_count = len(first_answers) - len(local_answers)
    if local_answers and (scale := RATING_SCALES.get(design.task)):
        points = ", ".join(f"{point} = {label}" for point, label in scale.point_labels.items())
        yield f"Raters answered “{scale.question}” on a seven-point scale ({points})."
    if local_answers and design.task.has_pairs:
        yield "The question on grammaticality was asked about either sentence."
    if local_answers and design.has_interventions:
        subject = "Raters on the study's own site" if imported_count else "Raters"
        yield f"{subject} were assigned at random to conditions ({', '.join(design.conditions)})."
    context_lengths = [
        len(study.items[judgment.item].context_before)
        for judgment in local_answers
        if judgment.condition == Condition.CONTEXT
    ]
    if context_lengths:
        is_corpus = next(iter(study.items.values())).selection != Selection.USER_DEFINED
        extent = f"up to {format_count(max(context_lengths), 'sentence')} of " if is_corpus else ""
        yield f"In the context condition, raters first read {extent}the text before each item."
    if imported_count:
        subject = f"{imported_count:,} of the answers" if local_answers else "All the answers"
        placement = " and put in the control condition" if design.has_interventions else ""
        yield f"{subject} were imported from another platform{placement}."
    if withdrawn_count := count_raters(study, Stage.WITHDRAWN):
        yield f"We erased the data of {format_count(withdrawn_count, 'withdrawn rater')}."
    if slot_count := count_slots(study):
        yield f"The study was unfinished, with {format_count(slot_count, 'answer')} remaining."


def _iter_notes(study: Study, first_answers: list[Judgment]) -> Iterator[str]:
    if slot_count := count_slots(study):
        collected = format_count(len(first_answers), "first answer")
        yield f"The study is unfinished: {collected} collected, {slot_count:,} remaining."
    answered_conditions = {judgment.condition for judgment in first_answers}
    empty_conditions = [name for name in study.design.conditions if name not in answered_conditions]
    if answered_conditions and empty_conditions:
        yield f"Conditions with no answers yet: {', '.join(empty_conditions)}."
    for stage, description in (
        (Stage.FAILED, "Raters who failed the validation test, and so saw no item"),
        (Stage.WITHDRAWN, "Raters who withdrew or were withdrawn, with their data erased"),
        (Stage.IMPORTED, "Raters from another platform, who did not take this study's test"),
    ):
        if rater_count := count_raters(study, stage):
            yield f"{description}: {rater_count:,}."
    if any(item.selection == Selection.RANKED for item in study.items.values()):
        yield "Items marked ranked were chosen by a model, and are not a random sample."


def _format_frequencies(values: Iterable[str]) -> str:
    """Return text such as "likely 3, possible 2", in descending order of frequency."""
    counts = Counter(sorted(values))
    return ", ".join(f"{value} {count:,}" for value, count in counts.most_common())
