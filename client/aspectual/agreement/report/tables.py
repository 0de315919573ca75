"""The result tables of an analysis, which the terminal, the page and LaTeX share."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from more_itertools import longest_common_prefix

from aspectual.agreement.analysis import Analysis
from aspectual.agreement.coefficients import AC1, ALPHA, COEFFICIENTS, KAPPA, Agreement
from aspectual.agreement.items import format_unit
from aspectual.formatting import format_count
from aspectual.judgments.protocols import EXPLICIT, PROTOCOLS
from aspectual.reporting.estimate import NumberFormat
from aspectual.reporting.table import Cell, ResultTable

FINDINGS = {
    "stable": "most of the disagreement is stable: raters differ, but repeat their own answers",
    "noise": "most of the disagreement is noise: raters also differ from their own earlier answers",
    "undecided": "the repeats do not show whether most of the disagreement is stable or noise",
}
INTERVAL_SCOPES = {"new_raters": "new raters", "these_raters": "these raters"}

_COEFFICIENT_NAMES = {
    "nominal": ("Fleiss' kappa", "Krippendorff's alpha", "Gwet's AC1", "Raw agreement"),
    "ordinal": ("Linearly weighted kappa", "Ordinal alpha", "Gwet's AC2", "Weighted agreement"),
    "interval": (
        "Quadratically weighted kappa",
        "Interval alpha",
        "Gwet's AC2",
        "Weighted agreement",
    ),
}
_QUESTIONS = {
    "same_event": "Same event?",
    "adds_info": "Adds information?",
    "ungrammatical": "Ungrammatical?",
}
_VALUE_ONLY = NumberFormat(bounds=None)
_INTERVAL_ONLY = NumberFormat(value=None)
_PERCENT = NumberFormat(".1%")
_FIXED_COLUMN = "[95%, these raters]"
_FIXED_CAPTION = "The 95% intervals hold for these raters on new items."
_TOKEN = re.compile(r"\s*\w+|\s*\W")


def get_coefficient_names(analysis: Analysis) -> dict[str, str]:
    """Return each coefficient's name on the analysis's scale, the primary one first."""
    names = dict(zip(COEFFICIENTS, _COEFFICIENT_NAMES[analysis.scale], strict=True))
    return {analysis.primary_coefficient: names[analysis.primary_coefficient], **names}


def get_short_name(coefficient: str) -> str:
    """Return "kappa" or "alpha"."""
    return coefficient.rpartition("_")[2]


def format_raters(analysis: Analysis, rater_count: int, preposition: str) -> str:
    """Return a phrase like " by 12 raters", or "" if the judgments do not show their number."""
    if analysis.unknown_raters or analysis.raters_are_columns:
        return ""
    return f" {preposition} {format_count(rater_count, 'rater')}"


def format_overview(analysis: Analysis) -> str:
    """Return a sentence on the judgments that the overall result describes."""
    task = f" of {PROTOCOLS[analysis.task].name}" if analysis.task in PROTOCOLS else ""
    judgments = format_count(analysis.judgments, "judgment")
    text = f"{judgments}{task} on {format_count(analysis.items, 'item')}"
    if raters := format_raters(analysis, analysis.people, "by"):
        text += f",{raters}"
    if analysis.with_discards:
        discarded = format_count(analysis.discarded_items, "item")
        text += f", after discarding {discarded} as ungrammatical"
    if not (analysis.conditions and analysis.conditions.headline):
        return f"{text}."
    return (
        f"The {analysis.conditions.headline} condition has {text}. Results describe it unless they"
        " name another condition. All conditions together have"
        f" {format_count(analysis.collected.judgments, 'first answer')}"
        f"{format_raters(analysis, analysis.collected.people, 'by')}."
    )


def iter_agreements(analysis: Analysis) -> Iterator[tuple[str, Agreement]]:
    """Yield the overall result, the protocol's other results and the groups, with their names."""
    yield from _iter_protocol_agreements(analysis)
    for column, groups in analysis.breakdowns.items():
        yield from ((f"{column}: {name}", group) for name, group in groups.items())


def build_result_tables(analysis: Analysis) -> list[ResultTable]:
    """Return the non-empty tables of coefficients, the overall result first."""
    verbs = [(f"MASI alpha, {name}", alpha) for name, alpha in analysis.verbs_masi_alpha.items()]
    has_questions = analysis.questions and analysis.judgments
    protocol = dict(_iter_protocol_agreements(analysis)) if has_questions else {}
    return _drop_empty(
        [
            ResultTable("Counts", ("stage", "count"), list(analysis.counts.items())),
            _tabulate_overall(analysis),
            ResultTable("Agreement on the verbs", ("coefficient", f"value {_FIXED_COLUMN}"), verbs),
            _tabulate_groups(analysis, "The protocol", "answers", protocol),
            *(
                _tabulate_groups(analysis, f"By {column}", column, groups)
                for column, groups in analysis.breakdowns.items()
            ),
            _tabulate_differences(analysis),
            _tabulate_self_agreement(analysis),
        ]
    )


def build_detail_tables(analysis: Analysis) -> list[ResultTable]:
    """Return the non-empty tables of labels, raters and items."""
    confusions = [
        (*confusion.labels, confusion.pairs)
        for confusion in analysis.confusions
        if confusion.labels[0] != confusion.labels[1]
    ]
    return _drop_empty(
        [
            _tabulate_labels(analysis),
            ResultTable("Confusions", ("label", "with", "pairs"), confusions),
            _tabulate_raters(analysis),
            _tabulate_rater_pairs(analysis),
            _tabulate_disputed_items(analysis),
        ]
    )


def build_dependent_tables(analysis: Analysis) -> list[ResultTable]:
    """Return a table for each set of judgments that is not independent."""
    warning = "These results do not measure reliability, and enter no other."
    tables = []
    for entry in analysis.not_independent:
        title = f"Not independent: {entry.title}"
        table = _tabulate_groups(analysis, title, "answers", {"all": entry.agreement})
        tables.append(replace(table, caption=f"{entry.explanation} {warning}"))
    return _drop_empty(tables)


def build_paper_table(analysis: Analysis) -> ResultTable:
    """Return the independent results as one table, whose caption covers only its own intervals."""
    names = dict(list(get_coefficient_names(analysis).items())[:-1])
    agreements = list(iter_agreements(analysis))
    scopes = {_get_scope(agreement) for _, agreement in agreements} - {""}
    rows: list[list[Cell]] = [
        [
            title,
            agreement.items,
            *map(agreement.get_estimate, names),
            _get_scope(agreement) if len(scopes) > 1 else "",
        ]
        for title, agreement in agreements
    ]
    caption = []
    if analysis.conditions and (condition := analysis.conditions.headline):
        caption.append(f"Rows describe the {condition} condition unless they name another.")
    if "new raters" in scopes:
        caption.append("95% intervals for new raters are from a jackknife over raters and items.")
    if "these raters" in scopes:
        caption.append("95% intervals for these raters are from a bootstrap over items.")
    columns = ("", "Items", *names.values(), "Intervals for")
    table = ResultTable("Agreement", columns, rows, " ".join(caption), NumberFormat("z.2f", "z.2f"))
    return table.drop_blank_columns()


def _drop_empty(tables: Iterable[ResultTable]) -> list[ResultTable]:
    return [table.drop_blank_columns() for table in tables if table.rows]


def _get_scope(agreement: Agreement) -> str:
    """Return whom the intervals hold for, or "" if there are none."""
    has_interval = any(agreement.get_estimate(name).interval for name in (KAPPA, ALPHA, AC1))
    return INTERVAL_SCOPES[agreement.intervals_for] if has_interval else ""


def _iter_protocol_agreements(analysis: Analysis) -> Iterator[tuple[str, Agreement]]:
    if analysis.with_discards:
        yield "Label, kept items", analysis
        yield "Label, with the discards", analysis.with_discards
    else:
        yield "Verb or no verb" if analysis.task == EXPLICIT.task else "All items", analysis
    yield from ((_QUESTIONS[name], agreement) for name, agreement in analysis.questions.items())


def _tabulate_overall(analysis: Analysis) -> ResultTable:
    has_random = analysis.intervals_for == "new_raters"
    rows: list[list[Cell]] = [
        [title, analysis.get_estimate(name), analysis.these_raters[name] if has_random else ""]
        for name, title in get_coefficient_names(analysis).items()
    ]
    caption = ""
    if has_random:
        caption = (
            "Quote the interval beside the value: it holds for new raters of the same population,"
            " on new items. The other holds only for these raters."
        )
    elif _get_scope(analysis):
        caption = (
            "The interval holds only for these raters, on new items. There is none for new raters"
            f" ({analysis.new_raters[KAPPA].reason})."
        )
    columns = (
        "coefficient",
        f"value [95%, {INTERVAL_SCOPES[analysis.intervals_for]}]",
        _FIXED_COLUMN,
    )
    formats = {_FIXED_COLUMN: _INTERVAL_ONLY}
    return ResultTable("Agreement", columns, rows, caption, column_formats=formats)


def _tabulate_groups(
    analysis: Analysis, title: str, key_name: str, groups: Mapping[str, Agreement]
) -> ResultTable:
    primary, secondary, *_ = get_coefficient_names(analysis)
    rows: list[list[Cell]] = [
        [
            name,
            group.items,
            group.get_estimate(primary),
            _get_scope(group),
            group.get_estimate(secondary),
            group.gwet_ac1,
        ]
        for name, group in groups.items()
    ]
    primary_column = f"{get_short_name(primary)} [95%]"
    gwet_column = "AC1" if analysis.scale == "nominal" else "AC2"
    columns = (
        key_name,
        "items",
        primary_column,
        "interval for",
        get_short_name(secondary),
        gwet_column,
    )
    formats = {primary_column: NumberFormat("z.3f", "z.2f")}
    return ResultTable(title, columns, rows, number_format=_VALUE_ONLY, column_formats=formats)


def _tabulate_differences(analysis: Analysis) -> ResultTable:
    is_nominal = analysis.scale == "nominal"
    rows: list[list[Cell]] = [
        [
            f"{difference.condition} - {difference.baseline}",
            "" if is_nominal else difference.krippendorff_alpha,
            difference.fleiss_kappa,
            difference.these_raters or "",
        ]
        for difference in analysis.differences
    ]
    columns = ("conditions", "alpha [95%, new raters]", "kappa [95%, new raters]", _FIXED_COLUMN)
    caption = "An interval for new raters allows for who happened to be in each condition."
    formats = {_FIXED_COLUMN: _INTERVAL_ONLY}
    return ResultTable("Differences", columns, rows, caption, column_formats=formats)


def _tabulate_self_agreement(analysis: Analysis) -> ResultTable:
    rows = [
        (name, result.repeats, result.with_self, result.with_others, result.stable_share)
        for name, result in analysis.self_agreement.items()
    ]
    sentences = ["On the items that a rater answered twice.", _FIXED_CAPTION]
    for name, result in analysis.self_agreement.items():
        opening = f"In {name}" if analysis.conditions else "Here"
        sentences.append(f"{opening}, {FINDINGS[result.finding]}.")
    sentences.append("A rater who remembers their answer, or never varies it, appears stable.")
    columns = ("raters", "repeats", "kappa with self", "with others", "stable share")
    return ResultTable("Ambiguity or noise", columns, rows, " ".join(sentences))


def _tabulate_labels(analysis: Analysis) -> ResultTable:
    rows = [
        (entry.label, entry.judgments, entry.prevalence, entry.specific_agreement, entry.kappa)
        for entry in analysis.labels
    ]
    has_intervals = any(entry.kappa.interval for entry in analysis.labels)
    return ResultTable(
        "Labels",
        ("label", "judgments", "prevalence", "agreement", "kappa"),
        rows,
        "Each label against all the others." + (f" {_FIXED_CAPTION}" if has_intervals else ""),
        column_formats={"prevalence": _PERCENT, "agreement": _PERCENT},
    )


def _tabulate_raters(analysis: Analysis) -> ResultTable:
    rows: list[list[Cell]] = [
        [
            profile.rater,
            profile.judgments,
            "" if profile.median_seconds is None else profile.median_seconds,
            profile.raw_agreement,
            f"{profile.favours} {profile.bias:+.0%}" if profile.favours else "",
            profile.kappa_without,
        ]
        for profile in analysis.raters
    ]
    columns = ("rater", "load", "seconds", "agreement", "bias", "kappa without")
    formats = {"seconds": NumberFormat(",.1f"), "agreement": _PERCENT}
    return ResultTable("Raters", columns, rows, column_formats=formats)


def _tabulate_rater_pairs(analysis: Analysis) -> ResultTable:
    rows = [(*pair.raters, pair.items, pair.cohen_kappa) for pair in analysis.rater_pairs]
    kappa_column = "Cohen's kappa" if analysis.scale == "nominal" else "Cohen's weighted kappa"
    has_intervals = any(pair.cohen_kappa.interval for pair in analysis.rater_pairs)
    caption = _FIXED_CAPTION if has_intervals else ""
    return ResultTable("Pairs of raters", ("rater", "with", "items", kappa_column), rows, caption)


def _tabulate_disputed_items(analysis: Analysis) -> ResultTable:
    rows = [
        (
            _format_texts(item.text),
            ", ".join(f"{label} ({count})" for label, count in item.counts.items()),
            "tie" if len(item.majority) > 1 else item.majority[0],
            format_unit(item.item, item.condition),
        )
        for item in analysis.most_disputed
    ]
    title = f"Disputed items: {analysis.disputed_items:,} of {analysis.items:,}, the worst first"
    return ResultTable(title, ("text", "labels", "majority", "item"), rows, has_sentences=True)


def _format_texts(texts: list[str]) -> str:
    """Return an item's texts. A minimal pair appears once, with the added words in brackets."""
    if len(texts) == 2:
        first, second = map(_TOKEN.findall, texts)
        start = len(list(longest_common_prefix([first, second])))
        end = start + len(second) - len(first)
        if start < end and first[start:] == second[end:]:
            added = "".join(second[start:end])
            marked = added.replace(added.strip(), f"[{added.strip()}]")
            return "".join([*second[:start], marked, *second[end:]])
    return " → ".join(texts)
