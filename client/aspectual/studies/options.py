"""The options of the study commands, with their defaults and bounds. See docs/studies.md."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from aspectual.options import Options
from aspectual.studies.design import MAX_JUDGMENTS, SampleUse, StudyTask

_ItemCount = Annotated[int, Meta(ge=1, le=MAX_JUDGMENTS)]


class CreateOptions(Options, frozen=True, kw_only=True):
    """The options of `create`. A default of None depends on the task or on the input."""

    task: StudyTask | None = None
    items: _ItemCount | None = None
    sheet: str | None = None
    use: tuple[SampleUse, ...] = ()
    where: tuple[str, ...] = ()
    corrections: Path | None = None
    paper: bool = False
    as_given: bool = False
    """Sample at most `items` at random, ignoring flags and ranking: the caller has selected."""
    chosen_by: tuple[str, ...] = ()
    """The filter conditions by which the caller selected them, for the report."""
    random_share: Annotated[float, Meta(ge=0, le=1)] = 0.2
    remedies: tuple[Literal["training", "readings", "deliberation", "context"], ...] = ()
    raters: Annotated[int, Meta(ge=2, le=100)] | None = None
    items_per_rater: _ItemCount | None = None
    repeat_share: Annotated[float, Meta(ge=0, le=0.5)] = 0.0
    pay: Annotated[float, Meta(ge=0, le=1_000)] | None = None
    seed: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] = 0


class ServeOptions(Options, frozen=True, kw_only=True):
    """The options of `serve`."""

    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65_535)] = 8000
    url: str | None = None
    allow_cleartext: bool = False
    hold_minutes: Annotated[float, Meta(gt=0, le=1_000_000)] = 15.0
    items_per_rater: _ItemCount | None = None
    preview: bool = False
    """Serve an in-memory copy that has its own links and no raters."""


class ExportOptions(Options, frozen=True, kw_only=True):
    """The options of `export`."""

    columns: tuple[str, ...] = ()
    """Private columns to publish: metadata fields, stimulus columns or "interpretation"."""
    force: bool = False
