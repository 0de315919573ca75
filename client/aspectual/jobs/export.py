"""`export`: filtered and corrected candidates, or their corrections, to a new file."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from aspectual.candidates.database import CandidateDatabase
from aspectual.candidates.files import check_output_format, write_candidates
from aspectual.candidates.filters import FilterCondition, parse_conditions
from aspectual.candidates.manifests import derive_manifest
from aspectual.candidates.selection import iter_judgment_rows
from aspectual.errors import InputError
from aspectual.io.output import check_outputs, write_csv
from aspectual.io.paths import StrPath
from aspectual.options import Options, PathList, convert_parameter
from aspectual.schema.candidate import Candidate


class ExportOptions(Options, frozen=True, kw_only=True):
    """The options of `export`."""

    where: tuple[str, ...] = ()
    """Conditions that every candidate must meet, such as "use=coercion"."""
    judgments: Literal["use", "class", "event"] | None = None
    """Write each rater's corrections of this field as CSV, instead of candidates."""
    with_pairs: bool = False
    """Include generated contrast pairs."""
    corrections: Path | None = None
    """The corrections database. By default, the one in each input's directory."""
    force: bool = False
    """Replace an existing output."""


class ExportResult(NamedTuple):
    """What `export` wrote."""

    output: Path
    row_count: int
    """The number of candidates, or of judgments."""
    corrected_count: int = 0
    """The attested candidates that have a manual correction."""
    omitted_pair_count: int = 0
    """The generated pairs that met the conditions, and were left out."""


def export(
    paths: StrPath | Iterable[StrPath],
    output: StrPath,
    options: ExportOptions | None = None,
    **keywords: Any,
) -> ExportResult:
    """Write the candidates of `paths` that meet the conditions, with corrections and a manifest.

    Args:
        paths: One or more candidate files.
        output: A .jsonl, .parquet or .csv file.
        options: The options.
        **keywords: Any fields of `ExportOptions`, which override `options`.

    Raises:
        InputError: An option is invalid, or a file cannot be read or is named twice.
        OutputError: `output` exists or cannot be written.
    """
    options = ExportOptions.from_keywords(options, **keywords)
    input_paths = convert_parameter("paths", paths, PathList)
    output_path: Path = convert_parameter("output", output, Path)
    conditions = parse_conditions(options.where)
    if options.judgments and output_path.suffix.lower() != ".csv":
        raise InputError("`judgments=` writes CSV; name a .csv file as the output")
    check_output_format(output_path)
    check_outputs([output_path], list(map(Path, input_paths)), force=options.force)
    with CandidateDatabase(input_paths, options.corrections) as database:
        if options.judgments:
            predicate = database.build_filter(conditions)
            rows = list(iter_judgment_rows(database, predicate, options.judgments))
            write_csv(output_path, rows)
            return ExportResult(output_path, len(rows) - 1)
        return _export_candidates(database, conditions, output_path, options.with_pairs)


def _export_candidates(
    database: CandidateDatabase,
    conditions: Sequence[FilterCondition],
    output: Path,
    with_pairs: bool,
) -> ExportResult:
    database.check_same_verbs(conditions)
    # The manifest records the filter, so that `stats` divides by the words that it selected.
    manifest = derive_manifest(
        [file.manifest for file in database.files],
        [str(condition) for condition in conditions if condition.field != "file"],
    )
    match_count = database.count_rows(database.build_filter(conditions, include_generated=True))
    corrected_count = 0

    def count_corrections(candidate: Candidate) -> Candidate:
        nonlocal corrected_count
        corrected_count += bool(candidate.corrected_fields) and not candidate.generated
        return candidate

    predicate = database.build_filter(conditions, include_generated=with_pairs)
    candidates = map(count_corrections, database.iter_candidates(predicate))
    row_count = write_candidates(candidates, output, manifest=manifest)
    return ExportResult(output, row_count, corrected_count, match_count - row_count)
