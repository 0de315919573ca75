"""`rank`: a resumable job from candidates or stimuli to a sorted file of scored candidates."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any
from zlib import crc32

import msgspec
import numpy as np
from more_itertools import spy

from aspectual.candidates.corrections import Correction, read_corrections
from aspectual.candidates.decoding import count_candidates
from aspectual.candidates.manifests import read_manifest
from aspectual.candidates.stimuli import Stimuli
from aspectual.corpus.discovery import find_files
from aspectual.errors import InputError
from aspectual.io.paths import StrPath
from aspectual.jobs.checkpoint import JobSpec
from aspectual.jobs.output import JobOptions, JobOutput, Progress
from aspectual.options import convert_parameter
from aspectual.rpc.connection import Connection
from aspectual.rpc.ranking import ContrastCount, RankInput, open_rank_input, rank_items
from aspectual.rpc.results import encode_step
from aspectual.schema.candidate import Candidate
from aspectual.schema.labels import get_rank_sort_key, is_natural_coercion
from aspectual.schema.manifest import InputFile, Manifest, Ranking

NATURAL_COERCION, UNCLASSIFIED = "natural coercion", "unclassified"

_DECODER = msgspec.json.Decoder(Candidate)


class RankOptions(JobOptions, frozen=True, kw_only=True):
    """The options of `rank`."""

    contrasts: ContrastCount = 0
    """The maximum number of pairs to generate from each natural coercion."""
    corrections: Path | None = None
    """The corrections database. By default, the one in the input's directory."""
    sheet: str | None = None
    """The worksheet to read, if the input is a workbook with several."""


class RankResult(msgspec.Struct):
    """What `rank` wrote."""

    output: Path
    skips_path: Path | None
    """The list of rows that could not be scored, if there were any."""
    skipped_count: int
    candidate_count: int
    generated_count: int = 0
    corrected_count: int = 0
    """The attested candidates that have a manual correction."""
    by_anchor: dict[str, Counter[str]] = msgspec.field(default_factory=lambda: defaultdict(Counter))
    """Attested candidates by anchor lemma, then by use, `NATURAL_COERCION` or `UNCLASSIFIED`."""

    def add_candidate(self, candidate: Candidate) -> None:
        """Count one candidate of the output."""
        if candidate.generated:
            self.generated_count += 1
            return
        self.corrected_count += bool(candidate.corrected_fields)
        counts = self.by_anchor[candidate.anchor.lemma]
        counts[candidate.use or UNCLASSIFIED] += 1
        counts[NATURAL_COERCION] += is_natural_coercion(candidate)


def rank(
    path: StrPath,
    output: StrPath,
    options: RankOptions | None = None,
    *,
    on_progress: Callable[[Progress], object] = lambda _: None,
    **keywords: Any,
) -> RankResult:
    """Write scored candidates to `output`, natural coercion first. Resume an unfinished run.

    Args:
        path: A candidate file, or a table of stimuli.
        output: A .jsonl, .parquet or .csv file.
        options: The options.
        on_progress: Called when the work starts, and then several times a second.
        **keywords: Any fields of `RankOptions`, which override `options`.

    Raises:
        InputError: An option is invalid, or `path` cannot be read.
        OutputError: `output` exists or cannot be written, or its unfinished run differs.
        ServerError: No server is available. The same call resumes the run.
    """
    options = RankOptions.from_keywords(options, **keywords)
    input_path: Path = convert_parameter("path", path, Path)
    job_output = JobOutput(output, options)
    items, item_count = _open_input(input_path, options.sheet)
    file = find_files([input_path], is_output=job_output.contains)[0]
    input_file = InputFile(file.name, file.size, file.modified)
    input_manifest = read_manifest(input_path) or Manifest()
    corrections = read_corrections(input_path, options.corrections)
    with job_output.lock() as directory, closing(Connection(options)) as connection:
        info = connection.get_info()
        ranking = Ranking(
            model=f"{info.rank_model} ({info.device}, aspectual {info.version})",
            input=input_file,
            contrasts=options.contrasts,
            corrections=_compute_digest(corrections),
        )
        spec_options = {
            "contrasts": options.contrasts,
            "corrections": ranking.corrections,
            "sheet": options.sheet,
        }
        spec = JobSpec([input_file], spec_options, ranking.model)
        checkpoint = directory.resume(spec, restart=options.restart)
        counts, start = checkpoint.counts, checkpoint.position.entries

        def report_progress(_: object = None) -> None:
            completed = checkpoint.position.entries
            on_progress(Progress(completed, item_count, counts.candidates, is_resumed=start > 0))

        report_progress()
        steps = rank_items(
            connection,
            items,
            contrast_count=options.contrasts,
            corrections=corrections,
            start=start,
        )
        directory.append_steps(map(encode_step, steps), checkpoint, report_progress)
        skips_path = job_output.skips_path if counts.skipped else None
        result = RankResult(job_output.path, skips_path, counts.skipped, counts.candidates)
        lines = _sort_lines(directory.candidates_path, result.add_candidate)
        manifest = msgspec.structs.replace(input_manifest, ranking=ranking)
        job_output.publish(directory, checkpoint, manifest, lines=lines)
    return result


def _open_input(path: Path, sheet: str | None) -> tuple[RankInput, int]:
    """Return the items of `path` and their number. An invalid first row raises at once."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file; name a candidate file")
    items = open_rank_input(path, sheet)
    if isinstance(items, Stimuli):
        return items, len(items.candidates) + len(items.problems)
    _, candidates = spy(items)
    return candidates, count_candidates(path, sheet)


def _compute_digest(corrections: Mapping[str, Correction]) -> str | None:
    """Return a checksum that keeps a resumed run from mixing two states of the corrections."""
    return f"{crc32(msgspec.json.encode(corrections, order='sorted')):08x}" if corrections else None


def _sort_lines(path: Path, on_candidate: Callable[[Candidate], None]) -> Iterator[bytes]:
    """Yield the lines of `path`, stably sorted by `get_rank_sort_key`. Only keys stay in memory."""
    keys, offsets = array("d"), array("q", [0])
    with path.open("rb") as file:
        for line in file:
            on_candidate(candidate := _DECODER.decode(line))
            keys.extend(get_rank_sort_key(candidate))
            offsets.append(offsets[-1] + len(line))
    if not keys:
        return
    key_columns = np.frombuffer(keys).reshape(len(offsets) - 1, -1).T
    with path.open("rb", buffering=0) as file:
        for index in np.lexsort(key_columns[::-1]):
            file.seek(offsets[index])
            yield file.read(offsets[index + 1] - offsets[index])
