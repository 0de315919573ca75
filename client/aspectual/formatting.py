"""Formatting of names and counts in messages."""

from collections.abc import Iterable

_MAX_NAME_LENGTH = 40


def format_names(names: Iterable[str], max_count: int = 8) -> str:
    """Return the first `max_count` of `names`, quoted and truncated for a one-line message."""
    names = list(names)
    quoted = ", ".join(repr(name[:_MAX_NAME_LENGTH]) for name in names[:max_count])
    return f"{quoted}, ..." if len(names) > max_count else quoted


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun` in the singular or the plural: "1 item", "1,200 items"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
