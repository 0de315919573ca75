"""A new study's summary, statistical power and cost. Amounts are in US dollars."""

import math
import textwrap
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from aspectual.agreement.power import (
    Assumptions,
    compute_detectable_effect,
    compute_expected_interval,
    compute_rater_count,
    get_assumptions,
    plan_comparison,
)
from aspectual.formatting import format_count
from aspectual.studies.database import MATERIALS_FILE
from aspectual.studies.design import (
    PAPER_SCREENING,
    Condition,
    Design,
    Item,
    Selection,
)
from aspectual.studies.materials import Materials

MIN_HOURLY_PAY = 8.0
MIN_SCREEN_OUT_PAY = 0.14
ACADEMIC_FEE, CORPORATE_FEE = 0.333, 0.428

# These durations and the failure rate are assumptions, which a pilot study should check.
_READING_SECONDS, _EXERCISE_SECONDS, _ITEM_SECONDS = 120, 25, 15
_EXTRA_ITEM_SECONDS = {Condition.READINGS: 5, Condition.CONTEXT: 10, Condition.DELIBERATION: 15}
_SCREEN_OUTS_PER_PLACE = 1 / 3
_EXAMPLE_KAPPA_GAIN = 0.15
_TOPIC_WIDTH = 12


class ProlificQuote(NamedTuple):
    """The values to enter in Prolific's form."""

    places: int
    minutes: int
    reward: float
    screen_out_places: int
    screen_out_reward: float

    @property
    def hourly_pay(self) -> float:
        """The reward per hour."""
        return 60 * self.reward / self.minutes

    def compute_cost(self, fee: float) -> float:
        """Return the total if every place is taken. `fee` is a proportion of the rewards."""
        rewards = self.places * self.reward + self.screen_out_places * self.screen_out_reward
        return rewards * (1 + fee)


def compute_prolific_quote(design: Design, materials: Materials, places: int) -> ProlificQuote:
    """Return the quote for `places` raters, with the duration of the slowest condition."""
    answer_count = design.add_repeats(design.lot_size)
    screening_seconds = _READING_SECONDS + _EXERCISE_SECONDS * len(materials.test)

    def estimate_seconds(condition: Condition) -> float:
        training_count = len(materials.training) if condition == Condition.TRAINING else 0
        item_seconds = _ITEM_SECONDS + _EXTRA_ITEM_SECONDS.get(condition, 0)
        return screening_seconds + _EXERCISE_SECONDS * training_count + item_seconds * answer_count

    minutes = math.ceil(max(map(estimate_seconds, design.conditions)) / 60)
    return ProlificQuote(
        places,
        minutes,
        _round_up_to_cents(max(design.pay * answer_count, MIN_HOURLY_PAY * minutes / 60)),
        math.ceil(places * _SCREEN_OUTS_PER_PLACE),
        _round_up_to_cents(max(MIN_SCREEN_OUT_PAY, MIN_HOURLY_PAY * screening_seconds / 3600)),
    )


def compute_min_rater_count(design: Design) -> int:
    """Return the minimum number of raters in each condition. Only a comparison needs many."""
    if not design.has_interventions:
        return 1
    return compute_rater_count(design.items, **_get_assumptions(design))


@dataclass(frozen=True)
class StudyPlan:
    """A study as it was created. As a string, it is what `study create` prints."""

    folder: Path
    design: Design
    items: list[Item]
    people: int
    """The number of raters in each condition, if each answers one batch."""
    prolific: ProlificQuote

    def __str__(self) -> str:
        candidates = [item.candidate for item in self.items]
        has_generated_pairs = any(candidate.generated for candidate in candidates)
        pair_kinds = [item.pair_kind for item in self.items] if has_generated_pairs else []
        corrected_count = sum(bool(candidate.corrected_fields) for candidate in candidates)
        topics = {
            "Anchors": _format_counts(candidate.anchor.lemma for candidate in candidates),
            "Selection": self._format_selection(),
            "Pairs": _format_counts(pair_kinds),
            "Uses": _format_counts(candidate.use for candidate in candidates),
            "Corrected": format_count(corrected_count, "item") if corrected_count else "",
            "Conditions": self._format_conditions(),
            "Cost": self._format_cost(),
            "Interval": self._format_interval(),
            "Comparison": self._format_comparison(),
            "Prolific": self._format_quote(),
            "Screening": f"the paper's was {PAPER_SCREENING}",
        }
        lines = [f"Created {self.folder}, with {self.design.items:,} {self.design.task} items."]
        for topic, text in topics.items():
            if text:
                indented = textwrap.indent(text, " " * (_TOPIC_WIDTH + 2)).lstrip()
                lines.append(f"  {topic + ':':<{_TOPIC_WIDTH}}{indented}")
        lines += [
            f"Put your contact details in {self.folder / MATERIALS_FILE}, then run:",
            f"  aspectual study preview {self.folder}",
            f"  aspectual study serve {self.folder}",
        ]
        return "\n".join(lines)

    def _format_selection(self) -> str:
        if self.items[0].selection == Selection.USER_DEFINED:
            set_count = len({item.stimulus_set for item in self.items})
            if set_count == len(self.items):
                return "all your stimuli"
            sets = format_count(set_count, "set")
            return f"all your stimuli, in {sets}; a rater sees one version of each"
        text = _format_counts(item.selection for item in self.items)
        if self.design.uses:
            return f"{text}\nthe ranked part is for --use {' and '.join(self.design.uses)}"
        if self.design.is_paper or any(item.candidate.is_ranked for item in self.items):
            return text
        return (
            f"{text}\nthe candidates are not ranked, so most items will not be coercion."
            "\nRun `aspectual rank` first to select those that are."
        )

    def _format_conditions(self) -> str:
        design = self.design
        lines = [f"{', '.join(design.conditions)}; {design.raters} raters an item in each"]
        if design.limits_everyone:
            batch_size = format_count(design.lot_size, "item")
            lines.append(f"{self.people:,} people in each, with up to {batch_size}")
        if design.repeat_share:
            lines.append(f"{design.repeat_share:.0%} of a rater's items are repeated")
        return "\n".join(lines)

    def _format_cost(self) -> str:
        design = self.design
        answer_count = design.add_repeats(design.judgment_count)
        second_round = ", deliberation" if Condition.DELIBERATION in design.conditions else ""
        return (
            f"${answer_count * design.pay:,.2f} for {answer_count:,} answers at ${design.pay:g},"
            f" before the test{second_round} and fees"
        )

    def _format_interval(self) -> str:
        if self.design.task.is_graded:  # the power calculation is for kappa
            return ""
        estimate = compute_expected_interval(self.design.items, **_get_assumptions(self.design))
        low, high = estimate.low or 0, estimate.high or 0
        discards = ", and wider if items are discarded" if self.design.task.has_pairs else ""
        return f"width {high - low:.2f} ({low:.2f} to {high:.2f}) at the paper's kappa{discards}"

    def _format_comparison(self) -> str:
        if self.design.task.is_graded or not self.design.has_interventions:
            return ""
        assumptions = _get_assumptions(self.design)
        power = "is too small to detect any gain in kappa"
        if gain := compute_detectable_effect(self.design.items, self.people, **assumptions):
            power = f"detects a gain in kappa of {gain:.2f} with 80% power"
        item_count, rater_count = plan_comparison(_EXAMPLE_KAPPA_GAIN, **assumptions)
        return (
            f"this study {power}\na gain of {_EXAMPLE_KAPPA_GAIN} needs {item_count:,} items, and"
            f" {rater_count:,} people in each condition"
        )

    def _format_quote(self) -> str:
        quote = self.prolific
        return (
            f"{format_count(quote.places, 'place')}, {quote.minutes} minutes (an estimate),"
            f" reward ${quote.reward:.2f} (${quote.hourly_pay:.2f} an hour)\n"
            f"{format_count(quote.screen_out_places, 'screen-out place')} at"
            f" ${quote.screen_out_reward:.2f}\n"
            f"${quote.compute_cost(ACADEMIC_FEE):,.2f} with the academic fee,"
            f" ${quote.compute_cost(CORPORATE_FEE):,.2f} with the corporate one, before tax"
        )


def _get_assumptions(design: Design) -> Assumptions:
    return get_assumptions(design.task, raters=design.raters)


def _format_counts(values: Iterable[str | None]) -> str:
    counts = Counter(filter(None, values))
    return ", ".join(f"{value} {count:,}" for value, count in sorted(counts.items()))


def _round_up_to_cents(dollars: float) -> float:
    return math.ceil(round(100 * dollars, 6)) / 100  # `round` removes floating-point error
