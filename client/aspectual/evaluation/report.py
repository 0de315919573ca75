"""The tables that present an evaluation."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from aspectual.evaluation.metrics import SHARE_PREFIX
from aspectual.evaluation.results import (
    RATER_BASELINE,
    SAME_MODEL_BASELINE,
    Evaluation,
    MetricResult,
)
from aspectual.reporting.estimate import NumberFormat
from aspectual.reporting.table import Cell, ResultTable

LEGEND = "Brackets are 95% intervals. Differences are paired by item."

_MEAN_FORMAT, _DIFFERENCE_FORMAT = NumberFormat("z.3f", "z.2f"), NumberFormat("+z.3f", "+z.2f")


def iter_tables(evaluation: Evaluation, *, all_breakdowns: bool) -> Iterator[ResultTable]:
    """Yield a table for each metric, with all its models, and then the metric's breakdowns.

    Without `all_breakdowns`, only the main metrics are broken down by anchor and class, and the
    shares of labels and uses come last, in one table. Requested fields are always broken down.
    """
    shares = []
    for name, group in groupby(evaluation.figures, lambda result: result.measure):
        results = list(group)
        if name.startswith(SHARE_PREFIX) and not all_breakdowns:
            shares += results
        else:
            yield _build_comparison_table(name, results)
        breakdowns = {}
        if all_breakdowns or name in evaluation.main_measures:
            breakdowns["verb"] = [result.by_verb for result in results]
            breakdowns["class"] = [result.by_class for result in results]
        requested = {field: [result.by[field] for result in results] for field in results[0].by}
        for field, groups in (*breakdowns.items(), *requested.items()):
            if groups[0]:
                yield _build_breakdown_table(f"{name}, by {field}", groups)
    if shares:
        yield _build_share_table(shares)


def _build_comparison_table(title: str, results: Sequence[MetricResult]) -> ResultTable:
    """Return a row for each model and baseline, and a column for each model's difference."""
    numbers = [f"({number})" for number in range(1, len(results) + 1)]  # model names are long

    def list_differences(name: str, owner: MetricResult | None = None) -> list[Cell]:
        return [
            result.differences.get(name, "") if owner in (None, result) else ""
            for result in results
        ]

    rows: list[list[Cell]] = []
    for number, result in zip(numbers, results, strict=True):
        label, differences = f"{number} {result.model}", list_differences(result.model)
        rows.append([label, result, result.items, _get_coverage(result), *differences])
        if mean := result.baselines.get(SAME_MODEL_BASELINE):
            differences = list_differences(SAME_MODEL_BASELINE, result)
            rows.append([f"{number} given the object alone", mean, mean.items, "", *differences])
    for name, mean in results[0].baselines.items():
        if name != SAME_MODEL_BASELINE:
            rows.append([name, mean, mean.items, "", *list_differences(name)])
    difference_columns = [f"{number} minus this row" for number in numbers]
    return ResultTable(
        title,
        ["", "value", "items", "coverage", *difference_columns],
        rows,
        number_format=_MEAN_FORMAT,
        column_formats=dict.fromkeys(difference_columns, _DIFFERENCE_FORMAT),
    ).drop_blank_columns()


def _build_breakdown_table(title: str, groups: Sequence[Mapping[str, MetricResult]]) -> ResultTable:
    """Return a row for each value. `groups` has one mapping per model, over the same items."""
    columns = ["", "items"]
    for results in groups:
        columns += [next(iter(results.values())).model, "coverage"]
    rows = []
    for value, first_result in groups[0].items():
        row: list[Cell] = [value, first_result.items]
        for results in groups:
            row += [results[value], _get_coverage(results[value])]
        rows.append(row)
    return ResultTable(title, columns, rows, number_format=_MEAN_FORMAT).drop_blank_columns()


def _build_share_table(results: Sequence[MetricResult]) -> ResultTable:
    rows: list[list[Cell]] = [
        [
            result.measure.removeprefix(SHARE_PREFIX),
            result.model,
            result,
            result.items,
            result.baselines.get(SAME_MODEL_BASELINE, ""),
            result.baselines.get(RATER_BASELINE, ""),
        ]
        for result in results
    ]
    columns = ["", "model", "share", "items", "given the object alone", "raters"]
    table = ResultTable("distribution of predictions", columns, rows, number_format=_MEAN_FORMAT)
    return table.drop_blank_columns()


def _get_coverage(result: MetricResult) -> Cell:
    return "" if result.coverage is None else result.coverage
