"""A dot plot: named estimates on one axis. The macro `dot_plot` in `parts.html` draws it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

MAX_DOTS = 100
_MAX_TICK_STEPS = 7


class Dot(NamedTuple):
    """One row of a plot. A value of None is shown as undefined."""

    name: str
    value: float | None
    interval: tuple[float, float] | None = None


class Benchmark(NamedTuple):
    """A value, or a range of values, that is drawn behind the dots for comparison."""

    name: str
    low: float
    high: float


@dataclass(frozen=True)
class DotPlot:
    """Dots on an axis that spans all of them, zero and `axis_includes`."""

    dots: Sequence[Dot]
    benchmarks: Sequence[Benchmark] = ()
    axis_includes: float = 0
    value_format: str = "z.3f"
    tick_format: str = "g"

    @property
    def visible_dots(self) -> Sequence[Dot]:
        """The first `MAX_DOTS` dots. The caption states how many were omitted."""
        return self.dots[:MAX_DOTS]

    @cached_property
    def ticks(self) -> list[float]:
        """The round values that label the axis, including both of its ends."""
        values = [0, self.axis_includes]
        for dot in self.visible_dots:
            values += [dot.value or 0, *(dot.interval or ())]
        for benchmark in self.benchmarks:
            values += [benchmark.low, benchmark.high]
        low, high = min(values), max(values)
        if low == high:
            return [0, 1]
        step = _round_step((high - low) / _MAX_TICK_STEPS)
        first, last = math.floor(round(low / step, 9)), math.ceil(round(high / step, 9))
        return [count * step for count in range(first, last + 1)]

    def format_x(self, value: float) -> str:
        """Return the x coordinate of `value`, as a percentage of the plot's width."""
        start, end = self.ticks[0], self.ticks[-1]
        return f"{(value - start) / (end - start):.2%}"


def _round_step(min_step: float) -> float:
    """Return the smallest of 1, 2 or 5 times a power of ten that is at least `min_step`."""
    power = 10.0 ** math.floor(math.log10(min_step))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= min_step)
