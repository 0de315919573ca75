"""The functions behind `aspectual agree`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from aspectual.agreement import power
from aspectual.agreement.analysis import MAX_RESAMPLES, Analysis, Seed, analyse
from aspectual.agreement.bootstrap import Bootstrap
from aspectual.agreement.items import iter_crowd_kit_rows, iter_majority_rows
from aspectual.agreement.report.page import render_report
from aspectual.candidates.correction_store import is_corrections_database
from aspectual.candidates.selection import read_labels
from aspectual.errors import InputError, InvalidParameterError
from aspectual.io.output import check_outputs, write_atomically, write_csv
from aspectual.io.paths import StrPath
from aspectual.judgments.options import Layout
from aspectual.judgments.protocols import Scale
from aspectual.judgments.readers import convert_records, read_judgments
from aspectual.judgments.records import Records
from aspectual.judgments.table import Judgments
from aspectual.options import Options, convert_parameter

_STUDY_FIELDS = ("condition", "by")


class AgreeOptions(Layout, frozen=True, kw_only=True):
    """How to read the judgments (see `Layout`), analyse them (see `analyse`), and what to write."""

    baseline: str | None = None
    scale: Scale | None = None
    order: tuple[str, ...] = ()
    seed: Seed = Bootstrap.seed
    resamples: Annotated[int, Meta(ge=200, le=MAX_RESAMPLES)] = Bootstrap.resamples
    report: Path | None = None
    """Where to write a self-contained HTML page."""
    majority: Path | None = None
    """Where to write each item's label counts and majority, as CSV."""
    crowd_kit: Path | None = None
    """Where to write task, worker and label, as CSV."""
    force: bool = False
    """Whether existing outputs are replaced."""

    @property
    def outputs(self) -> list[Path]:
        """The paths that will be written."""
        return [path for path in (self.report, self.majority, self.crowd_kit) if path]


class PlanOptions(Options, frozen=True, kw_only=True):
    """The target of a planned study, which is `width` or `gain`, and its assumptions."""

    width: float | None = None
    """The width of kappa's interval."""
    gain: float | None = None
    """The difference in kappa between two conditions that is to be detected."""
    task: Literal["nli", "explicit"] = "nli"
    raters_per_item: Annotated[int, Meta(ge=2, le=power.MAX_RATERS_PER_ITEM)] | None = None
    kappa: float | None = None


class SampleSize(NamedTuple):
    """The size of a planned study."""

    values: dict[str, object]
    """The results and the assumptions, under the keys of `aspectual agree --json`."""
    summary: str


def agree(
    sources: StrPath | Sequence[StrPath], options: AgreeOptions | None = None, **keywords: Any
) -> Analysis:
    """Read judgments, analyse their agreement, and write the requested outputs atomically.

    Args:
        sources: Files of judgments, one study's directory, or one corrections database.
        options: The options. `keywords` override its fields.

    Raises:
        AmbiguousError: The files have several interpretations; `choices` lists them.
        InputError: A source or an option is invalid.
        OutputError: An output exists and `force` is false, or it cannot be written.
    """
    options = AgreeOptions.from_keywords(options, **keywords)
    paths = convert_parameter("sources", sources, tuple[str, ...])
    check_outputs(options.outputs, list(map(Path, paths)), force=options.force)
    judgments = load_judgments(paths, options)
    analysis = analyse(
        judgments,
        by=options.by,
        baseline=options.baseline,
        scale=options.scale,
        order=options.order,
        seed=options.seed,
        resamples=options.resamples,
    )
    if options.report:
        write_atomically(options.report, render_report(analysis))
    if options.majority:
        write_csv(options.majority, iter_majority_rows(judgments))
    if options.crowd_kit:
        write_csv(options.crowd_kit, iter_crowd_kit_rows(judgments), bom=False)
    return analysis


def load_judgments(sources: Sequence[StrPath], layout: Layout | None = None) -> Judgments:
    """Read files of judgments, one study's directory, or one corrections database.

    Raises as `read_judgments` does.
    """
    layout = layout or Layout()
    if not any(os.path.isdir(source) or is_corrections_database(source) for source in sources):
        return read_judgments(sources, layout)
    if len(sources) > 1:
        raise InputError("pass one study's directory, one corrections database, or only files")
    path = Path(sources[0])
    return _load_study(path, layout) if path.is_dir() else _load_corrections(path, layout)


def plan_sample_size(options: PlanOptions | None = None, **keywords: Any) -> SampleSize:
    """Return the items for an interval's `width`, or the items and people to detect a `gain`.

    Raises `InputError` unless exactly one of the two is given.
    """
    options = PlanOptions.from_keywords(options, **keywords)
    assumptions = power.get_assumptions(options.task, options.raters_per_item, options.kappa)
    raters, kappa = assumptions["raters"], assumptions["kappa"]
    values: dict[str, object]
    if options.width is not None and options.gain is None:
        items = power.compute_item_count(options.width, **assumptions)
        interval = power.compute_expected_interval(items, **assumptions)
        values = {"items": items, "low": interval.low, "high": interval.high}
        summary = (
            f"{items:,} items with {raters} raters each give a kappa of {kappa} a 95% interval of"
            f" about {interval.low:z.2f} to {interval.high:z.2f}, for those raters."
        )
    elif options.gain is not None and options.width is None:
        items, people = power.plan_comparison(options.gain, **assumptions)
        values = {"items": items, "people": people, "gain": options.gain}
        summary = (
            f"Each condition needs {items:,} items with {raters} raters each, shared among"
            f" {people:,} people of its own. A gain in kappa from {kappa} to"
            f" {kappa + options.gain:g} is then detected in {power.POWER:.0%} of studies."
        )
    else:
        raise InputError("specify exactly one of `width=` and `gain=`")
    caveat = (
        f"This assumes {assumptions['labels']} equally frequent labels: rare labels and discards"
        " require more items."
    )
    return SampleSize({**values, **assumptions}, f"{summary}\n{caveat}")


def _load_study(directory: Path, layout: Layout) -> Judgments:
    from aspectual.studies.results import read_study_judgments  # which imports this package

    for field in msgspec.structs.fields(Layout):
        if (value := getattr(layout, field.name)) and field.name not in _STUDY_FIELDS:
            raise InvalidParameterError(field.name, value, "none, since the source is a study")
    return read_study_judgments(directory, layout.condition)


def _load_corrections(path: Path, layout: Layout) -> Judgments:
    """Read each person's labels of the field that `layout.label` names, by default `use`."""
    field = convert_parameter("label", layout.label or "use", Literal["use", "class", "event"])
    rows = [{**row, field: row["label"]} for row in read_labels(path, field)]
    if not rows:
        raise InputError(f"{path} has no labels of {field!r}; label some in `aspectual browse`")
    judgments = convert_records(
        Records.from_rows(rows), msgspec.structs.replace(layout, label=field)
    )
    origin = replace(judgments.origin, title=path.name)
    if sighted_count := judgments.records.list_cells("sampled").count("no"):
        warning = (
            f"Of the labels, {sighted_count:,} were given in sight of the model's or of another"
            " person's, and so are not independent."
        )
        note = f"{warning} To exclude them, use `where=` with sampled=yes."
        origin = replace(origin, procedure=(warning,), notes=(*origin.notes, note))
    return replace(judgments, origin=origin)
