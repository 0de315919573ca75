"""What a worker counted and timed during one call, for the server's process to publish."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Measurements:
    """Values for the metrics, which are named by their constants in `metrics`."""

    def __init__(self) -> None:
        self.values: list[tuple[str, str | None, float]] = []

    def add(self, metric: str, value: float, label: str | None = None) -> None:
        """Increase a counter by `value`, or observe it in a histogram."""
        self.values.append((metric, label, value))

    @contextmanager
    def time_stage(self, stage: str) -> Iterator[None]:
        """Observe how long the block takes."""
        started = time.perf_counter()
        yield
        self.add("STAGE_DURATION", time.perf_counter() - started, stage)
