"""A study's labelled items as a data set, with a card that `datasets.load_dataset` reads."""

import io
import json
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from aspectual.agreement.analysis import Analysis, analyse
from aspectual.agreement.report.methods import format_methods
from aspectual.formatting import format_count
from aspectual.judgments.protocols import PROTOCOLS
from aspectual.judgments.table import Round
from aspectual.studies.database import Study
from aspectual.studies.design import Condition, Item, StudyTask
from aspectual.studies.judgments import Judgment
from aspectual.studies.methods import group_kept_answers
from aspectual.studies.questions import Answer, collect_lemmas
from aspectual.studies.results import build_judgments

CARD_FILE = "README.md"
CARD_MARKER = "# Written by aspectual study export."
"""Distinguishes a generated card from a README that the researcher wrote."""

_NO_MAJORITY = "-"  # as in SNLI
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|&#~$]")
_FIELD_DESCRIPTIONS = {
    "pairID": "The item's id",
    "sentence1": "The sentence, which may leave an event unsaid",
    "sentence2": "The same sentence with an event inserted",
    "context_before": "The sentences before it in its source",
    "context_after": "The sentences after it, which no rater saw",
    "annotator_verbs": "For each rater, a list of lemmas for each meaning that they saw",
    "gold_label": f"The label that more than half of the raters gave, or `{_NO_MAJORITY}`",
    "mean_rating": "The mean of `annotator_labels`, from 1 to 7",
    "annotator_labels": "Each rater's first, independent label",
    "labels_after_deliberation": "Their labels after reading the others', so not independent",
    "anchor": "The aspectual verb, with its offsets in `sentence1`, in code points",
    "selection": "`random`, `ranked` (chosen by a model) or `own` (supplied by the researcher)",
    "generated": "Whether a program inserted the event, and not the sentence's author",
    "pair_kind": "`attested`, or whether a model rated the inserted event `likely`, `possible` or"
    " `implausible`",
    "source": "The name of the file that the sentence came from",
    "columns": "`use` and `object_class`, which are a model's labels unless the researcher"
    " corrected or supplied them, and any columns that the researcher chose to publish",
}

type _Example = dict[str, Any]
type _ExamplesByCondition = dict[str, list[_Example]]


def iter_dataset_files(
    study: Study, judgments: list[Judgment], columns: Sequence[str]
) -> Iterator[tuple[str, bytes | None]]:
    """Yield each file's name and content, which is None if there are no answers for it.

    `columns` names the item columns to publish.
    """
    examples_by_condition = _build_examples(study, judgments, columns)
    for condition, examples in examples_by_condition.items():
        lines = msgspec.json.Encoder().encode_lines(examples)
        yield f"{_get_file_stem(condition)}.jsonl", lines if judgments else None
        yield f"{_get_file_stem(condition)}.parquet", _encode_parquet(examples)
    non_empty = {name: examples for name, examples in examples_by_condition.items() if examples}
    if non_empty:
        yield CARD_FILE, _render_card(study, non_empty, analyse(build_judgments(study, judgments)))
    else:
        yield CARD_FILE, None


def _get_file_stem(condition: str) -> str:
    return "dataset" if condition == Condition.CONTROL else f"dataset-{condition}"


def _encode_parquet(examples: list[_Example]) -> bytes | None:
    """Return the file that `datasets` reads. From JSON, it would parse "2020-01-02" as a time."""
    if not examples:
        return None
    table = pa.Table.from_pylist(msgspec.to_builtins(examples))
    if not any(example["columns"] for example in examples):
        table = table.drop_columns("columns")  # Parquet cannot store a struct without fields
    buffer = io.BytesIO()
    pq.write_table(table, buffer, compression="none")
    return buffer.getvalue()


def _build_examples(
    study: Study, judgments: list[Judgment], columns: Sequence[str]
) -> _ExamplesByCondition:
    """Return each condition's items that have all their answers and were not discarded."""
    design, items = study.design, study.items.values()
    has_context = any(item.candidate.context for item in items)
    has_generated_pairs = any(item.candidate.generated for item in items)
    second_answers = {
        (judgment.rater, judgment.item): judgment.answer
        for judgment in judgments
        if judgment.round == Round.DELIBERATION
    }
    examples: _ExamplesByCondition = {condition: [] for condition in design.conditions}
    groups = group_kept_answers(judgment for judgment in judgments if judgment.round == Round.FIRST)
    for (condition, item_id), group in groups.items():
        if len(group) < design.raters:
            continue
        item = study.items[item_id]
        example = _build_example(design.task, item, [judgment.answer for judgment in group])
        example["columns"] = {name: item.columns[name] for name in item.columns if name in columns}
        if has_generated_pairs:
            example["pair_kind"] = item.pair_kind
        if has_context:
            example |= {"context_before": item.context_before, "context_after": item.context_after}
        if condition == Condition.DELIBERATION:
            example["labels_after_deliberation"] = [
                second_answers.get((judgment.rater, item_id), judgment.answer).label
                for judgment in group
            ]
        examples[condition].append(example)
    return examples


def _build_example(task: StudyTask, item: Item, answers: list[Answer]) -> _Example:
    candidate, labels = item.candidate, [answer.label for answer in answers]
    example: _Example = {"pairID": candidate.id}
    if task.has_pairs:
        example |= {"sentence1": candidate.premise, "sentence2": candidate.hypothesis}
    else:
        example["sentence1"] = candidate.sentence
    if task == StudyTask.EXPLICIT:
        example["annotator_verbs"] = [
            [sorted(collect_lemmas([text])) for text in answer.verb_lists] for answer in answers
        ]
    if task.is_graded:
        example["mean_rating"] = round(statistics.fmean(map(int, labels)), 4)
    else:
        [(modal_label, count)] = Counter(labels).most_common(1)
        example["gold_label"] = modal_label if 2 * count > len(labels) else _NO_MAJORITY
    return example | {
        "annotator_labels": labels,
        "anchor": candidate.anchor,
        "selection": item.selection,
        "generated": candidate.generated,
        "source": PurePath(str(candidate.source.get("path") or "")).name,  # directories are private
    }


def _render_card(study: Study, examples: _ExamplesByCondition, analysis: Analysis) -> bytes:
    # `configs` tells `datasets` which file has which condition, so it ignores the other files.
    configs = [
        {
            "config_name": condition,
            "data_files": [{"split": "test", "path": f"{_get_file_stem(condition)}.parquet"}],
            "default": condition == Condition.CONTROL or len(examples) == 1,
        }
        for condition in examples
    ]
    metadata = {"language": ["en"], "task_categories": ["text-classification"], "configs": configs}
    header = [f"{key}: {json.dumps(value)}" for key, value in metadata.items()]
    lines = ["---", CARD_MARKER, *header, "---", *_iter_card_lines(study, examples, analysis), ""]
    return "\n".join(lines).encode()


def _iter_card_lines(
    study: Study, examples: _ExamplesByCondition, analysis: Analysis
) -> Iterator[str]:
    design, protocol = study.design, PROTOCOLS[study.design.task]
    yield f"# {_escape_markdown(analysis.title)}\n"
    if design.task.is_graded:
        yield f"Ratings of English sentences on a seven-point scale, for {protocol.name}.\n"
    else:
        yield (
            'Judgments on complement coercion, the unsaid event of "I started a book", in the'
            f" {protocol.name} task of Elazar et al. (2020).\n"
        )
    yield "```python"
    yield f'datasets.load_dataset("THIS_DIRECTORY", "{next(iter(examples))}", split="test")'
    yield "```\n"

    yield "## Contents\n"
    yield (
        f"The study has {format_count(design.items, 'item')}. A condition has those that were not"
        f" discarded in it, and that have at least {format_count(design.raters, 'answer')} there."
        f" The other columns count {'ratings' if design.task.is_graded else '`gold_label`'}.\n"
    )
    labels = [*protocol.labels] if design.task.is_graded else [*protocol.labels, _NO_MAJORITY]
    titles = ["no majority" if label == _NO_MAJORITY else label for label in labels]
    yield _format_row(["Condition", "Items", *titles])
    yield _format_row(["---", *["--:"] * (1 + len(labels))])
    for condition, rows in examples.items():
        if design.task.is_graded:
            counts = Counter(label for row in rows for label in row["annotator_labels"])
        else:
            counts = Counter(row["gold_label"] for row in rows)
        yield _format_row([condition, len(rows), *(counts[label] for label in labels)])

    yield "\n## Fields\n"
    yield _format_row(["Field", "Content"])
    yield _format_row(["---", "---"])
    field_names = {name for rows in examples.values() for name in rows[0]}
    for name, description in _FIELD_DESCRIPTIONS.items():
        if name in field_names:
            yield _format_row([f"`{name}`", description])

    yield "\n## Collection and agreement\n"
    yield "These figures are for the whole study, including items that still lack answers.\n"
    yield f"{_escape_markdown(format_methods(analysis))}\n"
    for note in analysis.notes:
        yield f"- {_escape_markdown(note)}"

    yield "\n## Rights\n"
    yield "No licence is stated. The sentences are under the terms of the texts they came from."


def _format_row(cells: Iterable[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def _escape_markdown(text: str) -> str:
    """Return `text` on one line, with the characters of Markdown syntax escaped."""
    line = " ".join(text.encode(errors="replace").decode().split())
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", line)
