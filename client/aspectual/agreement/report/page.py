"""The report: one self-contained HTML page, and the data behind its plots."""

import re
from typing import NamedTuple

from aspectual.agreement.analysis import Analysis
from aspectual.agreement.coefficients import RAW, Agreement
from aspectual.agreement.report import tables
from aspectual.agreement.report.methods import format_methods
from aspectual.judgments.protocols import EARLIER_NLI_KAPPAS, PLAIN, PROTOCOLS
from aspectual.reporting.html import render_page
from aspectual.reporting.latex import render_latex
from aspectual.reporting.plot import Benchmark, Dot, DotPlot

_MAX_HEATMAP_LABELS = 10
_PARAMETER = re.compile(r"`(\w+)=`")


class _Heatmap(NamedTuple):
    """For each label, the distribution of a second rater's labels."""

    labels: list[str]
    fractions: list[list[float]]
    is_complete: bool


def render_report(analysis: Analysis) -> str:
    """Return an HTML page with plots, tables, a methods paragraph and a LaTeX table."""
    coefficient_plot = _plot_coefficients(analysis)
    return render_page(
        str(__package__),
        "agreement.html",
        analysis=analysis,
        overview=tables.format_overview(analysis),
        notes=[_PARAMETER.sub(_format_flag, note) for note in analysis.notes],
        result_tables=tables.build_result_tables(analysis),
        detail_tables=tables.build_detail_tables(analysis),
        dependent_tables=tables.build_dependent_tables(analysis),
        coefficient_plot=coefficient_plot,
        confusion_plot=_plot_confusions(analysis),
        rater_plot=_plot_raters(analysis),
        methods=format_methods(analysis),
        latex=render_latex(tables.build_paper_table(analysis)),
    )


def _format_flag(parameter: re.Match[str]) -> str:
    return f"--{parameter[1].replace('_', '-')}"


def _plot_coefficients(analysis: Analysis) -> DotPlot:
    """Plot the chance-corrected coefficients, and the primary one in each group."""
    names, primary = tables.get_coefficient_names(analysis), analysis.primary_coefficient
    dots = [_make_dot(title, analysis, name) for name, title in names.items() if name != RAW]
    _, *groups = tables.iter_agreements(analysis)
    prefix = tables.get_short_name(primary)
    dots += [_make_dot(f"{prefix}, {title}", group, primary) for title, group in groups]
    if analysis.scale != "nominal":  # the published kappas are unweighted
        return DotPlot(dots, axis_includes=1)
    benchmarks = [
        Benchmark(f"Elazar et al. (2020), {protocol.name}: {kappa}", kappa, kappa)
        for task, protocol in PROTOCOLS.items()
        if (kappa := protocol.published_kappa) and analysis.task in (task, PLAIN.task)
    ]
    low, high = EARLIER_NLI_KAPPAS
    benchmarks.append(Benchmark(f"earlier NLI work: {low:.2f} to {high:.2f}", low, high))
    return DotPlot(dots, benchmarks, axis_includes=1)


def _make_dot(title: str, agreement: Agreement, coefficient: str) -> Dot:
    estimate = agreement.get_estimate(coefficient)
    is_fixed = estimate.interval and agreement.intervals_for == "these_raters"
    return Dot(f"{title} *" if is_fixed else title, estimate.value, estimate.interval)


def _plot_raters(analysis: Analysis) -> DotPlot:
    """Plot kappa without each rater, in descending order, beside kappa with all raters."""
    kappas = {
        profile.rater: kappa
        for profile in analysis.raters
        if (kappa := profile.kappa_without.value) is not None
    }
    dots = [Dot(rater, kappas[rater]) for rater in sorted(kappas, key=lambda name: -kappas[name])]
    kappa = analysis.fleiss_kappa.value
    benchmarks = [] if kappa is None else [Benchmark(f"all raters: {kappa:z.3f}", kappa, kappa)]
    return DotPlot(dots, benchmarks, axis_includes=1)


def _plot_confusions(analysis: Analysis) -> _Heatmap:
    """Tabulate the most frequent labels against each other."""
    pairs: dict[str, dict[str, int]] = {entry.label: {} for entry in analysis.labels}
    for confusion in analysis.confusions:
        for first, second in (confusion.labels, confusion.labels[::-1]):
            pairs[first][second] = pairs[first].get(second, 0) + confusion.pairs
    totals = {label: sum(row.values()) for label, row in pairs.items() if row}
    most_frequent = sorted(totals, key=lambda label: -totals[label])[:_MAX_HEATMAP_LABELS]
    labels = [label for label in totals if label in most_frequent]
    fractions = [[pairs[row].get(column, 0) / totals[row] for column in labels] for row in labels]
    return _Heatmap(labels, fractions, len(labels) == len(totals))
