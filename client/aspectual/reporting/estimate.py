"""A value with its 95% interval, and its text form."""

from statistics import NormalDist
from typing import NamedTuple

from msgspec import Struct

CONFIDENCE = 0.95
Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


class NumberFormat(NamedTuple):
    """Format specifications, as `format` takes them, for the parts of an estimate."""

    value: str | None = "z.3f"
    """For the value. None omits it."""
    bounds: str | None = "z.3f"
    """For the interval's bounds. None omits the interval."""
    below_one: str | None = None
    """Replaces both specifications if the whole estimate is below 1."""


DEFAULT_FORMAT = NumberFormat()


class Estimate(Struct, frozen=True):
    """A value and its 95% interval. Either can be missing."""

    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None
    """Why the value or the interval is missing, or why the interval is unreliable."""

    @property
    def interval(self) -> tuple[float, float] | None:
        """The bounds, or None if they are missing or unreliable."""
        if self.low is None or self.high is None or self.reason:
            return None
        return self.low, self.high

    def format(
        self,
        number_format: NumberFormat = DEFAULT_FORMAT,
        *,
        template: str = "[{}, {}]",
        show_reason: bool = True,
    ) -> str:
        """Return text such as "0.243 [0.120, 0.360]". An unreliable interval is omitted.

        `template` takes the two bounds. The reason is shown only beside a full estimate: a
        format that omits the value or the interval omits the reason too.
        """
        value_spec, bounds_spec, below_one_spec = number_format
        reason = self.reason if show_reason and value_spec and bounds_spec else None
        if self.value is None:
            return ("undefined" if value_spec else "") + (f" ({reason})" if reason else "")
        if below_one_spec and max(self.value, self.high or 0) < 1:
            value_spec, bounds_spec = value_spec and below_one_spec, bounds_spec and below_one_spec
        parts = [format(self.value, value_spec)] if value_spec else []
        if bounds_spec and self.interval:
            parts.append(template.format(*(format(bound, bounds_spec) for bound in self.interval)))
        if reason:
            parts.append(f"({reason})")
        return " ".join(parts)

    def __str__(self) -> str:
        return self.format()
