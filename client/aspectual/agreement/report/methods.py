"""A methods paragraph for a paper, in which every sentence is derived from the analysis."""

from collections.abc import Iterator

from aspectual.agreement.analysis import Analysis, Conditions
from aspectual.agreement.coefficients import Agreement
from aspectual.agreement.report.tables import (
    FINDINGS,
    format_raters,
    get_coefficient_names,
    get_short_name,
)
from aspectual.agreement.rounds import format_pending
from aspectual.formatting import format_count
from aspectual.judgments.protocols import EXPLICIT, NLI, PROTOCOLS
from aspectual.reporting.estimate import Estimate, NumberFormat

_VALUE = NumberFormat("z.2f", None)
_INTERVAL = NumberFormat(None, "z.2f")
_PAIR_KIND = "pair_kind"


def format_methods(analysis: Analysis) -> str:
    """Return a paragraph that describes the data, the analysis and the results."""
    if not analysis.collected.judgments:
        return "There were no judgments to analyse."
    return " ".join(_Paragraph(analysis).iter_sentences())


class _Paragraph:
    """Generates the sentences, and records which types of interval they contain."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._coefficient = get_short_name(analysis.primary_coefficient)
        self._scopes: set[str] = set()

    def iter_sentences(self) -> Iterator[str]:
        analysis = self._analysis
        yield from analysis.procedure
        yield from self._describe_protocol()
        if analysis.raters_are_columns:
            yield "Each column of the table was treated as one rater."
        if analysis.unknown_raters:
            yield "Rater ids were missing, so the number of raters is unknown."
        if analysis.conditions:
            yield from self._describe_conditions(analysis.conditions)
        yield from self._describe_overall()
        yield from self._describe_differences()
        yield from self._describe_repeats()
        if analysis.awaiting_deliberation:
            yield format_pending(analysis.awaiting_deliberation)
        yield from self._describe_intervals()

    def _describe_protocol(self) -> Iterator[str]:
        analysis, protocol = self._analysis, PROTOCOLS.get(self._analysis.task)
        if protocol is NLI:
            yield (
                "Following Elazar et al. (2020), a pair was labelled contradict if its sentences"
                " were judged not to describe the same event, and otherwise neutral or entail"
                " according to whether new information was added."
            )
        elif protocol is EXPLICIT:
            yield "Following Elazar et al. (2020), answers were coded as verb or no verb."
        elif protocol:
            yield f"Each answer was a rating from {protocol.labels[0]} to {protocol.labels[-1]}."
        if analysis.conditions and any(analysis.conditions.discarded_items.values()):
            yield "Items that a rater marked as ungrammatical were discarded from that condition."
        elif analysis.discarded_items:
            yield (
                "Items that any rater marked as ungrammatical were discarded"
                f" ({analysis.discarded_items:,} in all)."
            )
        elif (question := analysis.questions.get("ungrammatical")) and question.judgments:
            yield "No item was marked as ungrammatical."
        if analysis.scale != "nominal":
            yield f"The labels were treated as points on an {analysis.scale} scale."

    def _describe_conditions(self, conditions: Conditions) -> Iterator[str]:
        collected = self._analysis.collected
        yield (
            f"In all, we collected {format_count(collected.judgments, 'judgment')}"
            f"{format_raters(self._analysis, collected.people, 'from')} on"
            f" {format_count(collected.items, 'item')}."
        )
        groups = self._analysis.breakdowns[conditions.column]
        for name, discarded_count in conditions.discarded_items.items():
            if name not in groups:
                yield f"In the condition “{name}”, no judgment was left."
                continue
            discards = f", after discarding {discarded_count:,}" if discarded_count else ""
            yield (
                f"In the condition “{name}” ({self._format_size(groups[name])}{discards}),"
                f" {self._coefficient} was {self._format_coefficient(groups[name])}."
            )

    def _describe_overall(self) -> Iterator[str]:
        analysis = self._analysis
        condition = analysis.conditions.headline if analysis.conditions else None
        subject = f"The {condition} condition" if condition else "Pooled, the conditions"
        if not analysis.judgments:
            yield f"{subject if condition else 'We'} had no judgments left to analyse."
            return
        min_size, max_size = analysis.raters_per_item
        sizes = f"{max_size:,}" if min_size == max_size else f"{min_size:,} to {max_size:,}"
        yield (
            f"{f'{subject} had' if analysis.conditions else 'We analysed'}"
            f" {self._format_size(analysis)} ({sizes} per item), in which"
            f" {format_count(len(analysis.labels), 'label')} occurred."
        )
        if min_size != max_size:
            yield "Kappa was computed in Gwet's form for unequal numbers of raters."
        names = get_coefficient_names(analysis)
        first, second, gwet, raw = names.values()
        values = [self._format_coefficient(analysis, name) for name in names]
        yield (
            f"{first} was {values[0]}. {second} was {values[1]}, {gwet} {values[2]} and"
            f" {raw.lower()} {values[3]}."
        )
        if analysis.with_discards and analysis.discarded_items:
            value = self._format_coefficient(analysis.with_discards)
            yield f"With the discarded items, {self._coefficient} was {value}."
        for answers, estimate in analysis.verbs_masi_alpha.items():
            yield (
                f"On the lemmatised sets of verbs, over {answers}, alpha with the MASI distance was"
                f" {self._format_estimate(estimate)}."
            )
        for kind, group in analysis.breakdowns.get(_PAIR_KIND, {}).items():
            yield (
                f"On pairs of the kind “{kind}” ({format_count(group.items, 'item')}),"
                f" {self._coefficient} was {self._format_coefficient(group)}."
            )

    def _describe_differences(self) -> Iterator[str]:
        for difference in self._analysis.differences:
            estimate = getattr(difference, self._analysis.primary_coefficient)
            yield (
                f"{self._coefficient.capitalize()} in “{difference.condition}” minus that in"
                f" “{difference.baseline}” was {self._format_estimate(estimate, 'new_raters')}."
            )
            if difference.these_raters and difference.these_raters.interval:
                value = self._format_estimate(difference.these_raters)
                yield f"The same raters judged both, and the difference in kappa was {value}."

    def _describe_repeats(self) -> Iterator[str]:
        for name, result in self._analysis.self_agreement.items():
            condition = f" in “{name}”" if self._analysis.conditions else ""
            yield (
                f"On {format_count(result.repeats, 'repeated answer')}{condition}, which entered no"
                f" other result, kappa with oneself was {self._format_estimate(result.with_self)}"
                f" and with the other raters {self._format_estimate(result.with_others)}, so"
                f" {FINDINGS[result.finding]}."
            )

    def _describe_intervals(self) -> Iterator[str]:
        analysis, collected = self._analysis, self._analysis.collected
        if "new_raters" in self._scopes:
            exception = (
                "Unless marked otherwise, intervals" if len(self._scopes) > 1 else "Intervals"
            )
            yield (
                f"{exception} hold for new raters and new items. They come from a jackknife over"
                " both, with Student's t on Satterthwaite's degrees of freedom."
            )
            if analysis.unknown_raters:
                yield "They treat each response without an id as a different rater's."
        if "these_raters" in self._scopes:
            yield (
                "Intervals for these raters hold for new items only. They are bias-corrected and"
                f" accelerated, from {analysis.resamples:,} bootstrap resamples of the items (seed"
                f" {analysis.seed})."
            )
        if self._scopes and collected.clusters < collected.items:
            sets = format_count(collected.clusters, "set")
            yield f"Versions of one sentence were resampled together ({sets})."

    def _format_size(self, agreement: Agreement) -> str:
        raters = format_raters(self._analysis, agreement.people, "from")
        judgments = format_count(agreement.judgments, "judgment")
        return f"{judgments}{raters} on {format_count(agreement.items, 'item')}"

    def _format_coefficient(self, agreement: Agreement, name: str | None = None) -> str:
        estimate = agreement.get_estimate(name or self._analysis.primary_coefficient)
        return self._format_estimate(estimate, agreement.intervals_for)

    def _format_estimate(self, estimate: Estimate, scope: str = "these_raters") -> str:
        value = estimate.format(_VALUE)
        if not estimate.interval:
            return f"{value} ({estimate.reason})" if estimate.reason else value
        self._scopes.add(scope)
        name = "95% CI" if scope == "new_raters" else "95% CI for these raters"
        return f"{value} ({name} {estimate.format(_INTERVAL, template='{} to {}')})"
