"""`extract`: a resumable job from a corpus to a candidate file."""

from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from google.protobuf.json_format import MessageToDict

from aspectual.corpus.discovery import find_files
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.scan import choose_scanner_count
from aspectual.corpus.shards import check_read_options
from aspectual.errors import InputError
from aspectual.io.paths import StrPath
from aspectual.jobs.checkpoint import JobSpec
from aspectual.jobs.output import JobOptions, JobOutput, Progress, read_skips
from aspectual.options import CommaSeparated, PathList, convert_parameter
from aspectual.rpc.connection import Connection
from aspectual.rpc.executor import Executor, LocalExecutor
from aspectual.rpc.ray_cluster import RayExecutor, resolve_ray_address
from aspectual.rpc.results import EncodedResult, EncodedStep
from aspectual.schema.manifest import Counts, InputFile, Manifest
from aspectual.v1 import aspectual_pb2 as pb
from aspectual.v1 import format_model_identity


class ExtractOptions(JobOptions, frozen=True, kw_only=True):
    """The options of `extract`."""

    verbs: CommaSeparated = ()
    """The anchors' lemmas. By default: start, begin, continue and finish."""
    ray: str | None = None
    """The address of a running Ray cluster that does the work."""
    read_options: ReadOptions = ReadOptions()


class ExtractResult(NamedTuple):
    """What `extract` read and wrote."""

    output: Path
    counts: Counts
    skips_path: Path | None
    """The list of skipped input, if any was skipped."""


def extract(
    paths: StrPath | Iterable[StrPath],
    output: StrPath,
    options: ExtractOptions | None = None,
    *,
    on_progress: Callable[[Progress], object] = lambda _: None,
    **keywords: Any,
) -> ExtractResult:
    """Write the candidates of a corpus to `output`, with a manifest. Resume an unfinished run.

    A large corpus is scanned in worker processes, so a script must call this under
    `if __name__ == "__main__"`.

    Args:
        paths: Files, directories, globs or URLs, or "-" for standard input.
        output: A .jsonl, .parquet or .csv file.
        options: The options.
        on_progress: Called when the work starts, and then several times a second.
        **keywords: Any fields of `ExtractOptions` or `ReadOptions`, which override `options`.

    Raises:
        InputError: An option is invalid, or nothing could be read.
        OutputError: `output` exists or cannot be written, or its unfinished run differs.
        ServerError: No server is available. The same call resumes the run.
    """
    options = _merge_options(options, keywords)
    job_output = JobOutput(output, options)
    files = find_files(convert_parameter("paths", paths, PathList), is_output=job_output.contains)
    check_read_options(files, options.read_options)
    with job_output.lock() as directory, closing(_create_executor(options)) as executor:
        info = executor.get_info(options.verbs)
        read_options = msgspec.json.decode(msgspec.json.encode(options.read_options))
        spec = JobSpec(
            inputs=[InputFile(file.name, file.size, file.modified) for file in files],
            options={"verbs": list(info.verbs), **read_options},
            engine=format_model_identity(info),
        )
        checkpoint = directory.resume(spec, restart=options.restart)
        counts, is_resumed = checkpoint.counts, any(checkpoint.position)
        counts.files = len(files)
        assert counts.word_counts is not None
        counts.word_counts.lemmas = dict(sorted(info.lemmas.items()))
        total_bytes = sum(file.size or 0 for file in files) if spec.is_resumable else None

        def report_progress(step: EncodedStep | None = None) -> None:
            shard_bytes = step.shard_bytes_done if isinstance(step, EncodedResult) else 0
            completed = counts.characters if total_bytes is None else counts.bytes + shard_bytes
            on_progress(Progress(completed, total_bytes, counts.candidates, is_resumed))

        report_progress()
        steps = executor.extract_files(files, checkpoint.position, info, options.read_options)
        with closing(steps):
            directory.append_steps(steps, checkpoint, report_progress)
        if counts.skipped and not counts.characters:
            directory.discard()
            raise InputError(f"nothing could be read: {read_skips(directory.skips_path, 1)[0]}")
        manifest = Manifest(
            options=spec.options, server=_describe_server(info), counts=counts, inputs=spec.inputs
        )
        job_output.publish(
            directory, checkpoint, manifest, use_processes=choose_scanner_count(files) > 0
        )
    return ExtractResult(job_output.path, counts, job_output.skips_path if counts.skipped else None)


def _merge_options(options: ExtractOptions | None, keywords: dict[str, Any]) -> ExtractOptions:
    """Apply `keywords` to `options` and to its `read_options`."""
    read_keywords = {
        name: keywords.pop(name) for name in ReadOptions.__struct_fields__ if name in keywords
    }
    options = ExtractOptions.from_keywords(options, **keywords)
    read_options = ReadOptions.from_keywords(options.read_options, **read_keywords)
    return msgspec.structs.replace(options, read_options=read_options)


def _create_executor(options: ExtractOptions) -> Executor:
    if address := resolve_ray_address(options.ray):
        return RayExecutor(address, options)
    return LocalExecutor(Connection(options))


def _describe_server(info: pb.InfoResponse) -> dict[str, Any]:
    """Return the fields of `info` that affect the candidates. The counts hold `lemmas`."""
    description = MessageToDict(info, preserving_proto_field_name=True)
    description["libraries"] = dict(sorted(info.libraries.items()))
    for name in ("window_bytes", "rank_model", "lemmas"):
        description.pop(name, None)
    return description
