"""What `extract` and `rank` share: their options, progress reports and output files."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from aspectual.candidates.corrections import DATABASE_NAME
from aspectual.candidates.files import check_output_format, convert_json_lines
from aspectual.candidates.manifests import encode_manifest, get_manifest_path
from aspectual.errors import OutputError
from aspectual.io.output import flush_to_disk
from aspectual.io.paths import StrPath
from aspectual.jobs.checkpoint import Checkpoint, CheckpointDirectory
from aspectual.options import convert_parameter
from aspectual.rpc.connection import ConnectOptions
from aspectual.schema.candidate import Skip
from aspectual.schema.manifest import Manifest


class JobOptions(ConnectOptions, frozen=True, kw_only=True):
    """The options of every resumable job."""

    force: bool = False
    """Replace an existing output."""
    restart: bool = False
    """Discard an unfinished run."""


class Progress(NamedTuple):
    """A job's progress. `extract` counts bytes, and `rank` counts input rows."""

    completed: int
    total: int | None
    """None for a pipe, whose `completed` counts characters."""
    candidate_count: int
    is_resumed: bool
    """Whether the job continues from a checkpoint."""


class JobOutput:
    """A job's output file, and the manifest, skip list and checkpoint directory beside it."""

    def __init__(self, output: StrPath, options: JobOptions) -> None:
        self.path: Path = convert_parameter("output", output, Path)
        self.manifest_path = get_manifest_path(self.path)
        self.skips_path = Path(f"{self.path}.skipped.jsonl")
        self._checkpoint_path = Path(f"{self.path}.partial")
        self._options = options
        paths = (self.path, self.manifest_path, self.skips_path, self._checkpoint_path)
        self._resolved_paths = {path.name: path.resolve() for path in paths}

    def contains(self, path: str) -> bool:
        """Return whether `path` is one of the job's files, or a corrections database."""
        if os.path.basename(path).startswith(DATABASE_NAME):  # with SQLite's journals
            return True
        # Names are compared first, because resolving each of 100,000 paths is slow.
        for file_or_directory in (path, os.path.dirname(path)):
            resolved = self._resolved_paths.get(os.path.basename(file_or_directory))
            if resolved and Path(file_or_directory).resolve() == resolved:
                return True
        return False

    @contextmanager
    def lock(self) -> Iterator[CheckpointDirectory]:
        """Yield the checkpoint directory, which keeps other jobs from writing this output.

        Raises:
            OutputError: The output exists, is locked or cannot be written, now or in the block.
        """
        check_output_format(self.path)
        if self.path.exists() and not self.path.is_file():
            raise OutputError(f"{self.path} is not a regular file; name one, such as out.jsonl")
        try:
            with closing(CheckpointDirectory(self._checkpoint_path)) as directory:
                self._check_overwrite(
                    None if self._options.restart else directory.load_checkpoint()
                )
                yield directory
        except OSError as error:
            hint = "create its directory" if isinstance(error, FileNotFoundError) else "fix that"
            raise OutputError(
                f"cannot write {self.path}: {error.strerror or error}; {hint} and run again"
            ) from error

    def publish(
        self,
        directory: CheckpointDirectory,
        checkpoint: Checkpoint,
        manifest: Manifest,
        *,
        lines: Iterator[bytes] | None = None,
        use_processes: bool = False,
    ) -> None:
        """Move the output, its manifest and its skip list into place, so that they always match.

        All three are written first, so a full disk leaves the old files unchanged. The old output
        is then deleted first and the new one appears last. `lines` replaces the checkpoint
        directory's candidates, for example with a sorted copy. `use_processes` is for
        `convert_json_lines`.
        """
        with directory.create_temp_directory() as temp_directory:
            lines_path = directory.candidates_path
            if lines is not None:
                with (lines_path := temp_directory / "lines").open("wb") as file:
                    file.writelines(lines)
            temp_output = temp_directory / f"output{self.path.suffix}"
            convert_json_lines(lines_path, temp_output, use_processes=use_processes)
            temp_paths = {self.manifest_path: temp_directory / "manifest"}
            temp_paths[self.manifest_path].write_bytes(
                encode_manifest(manifest, temp_output, checkpoint.counts.candidates)
            )
            if checkpoint.counts.skipped:
                temp_paths[self.skips_path] = temp_directory / "skips"
                shutil.copyfile(directory.skips_path, temp_paths[self.skips_path])
            temp_paths[self.path] = temp_output
            for temp_path in temp_paths.values():
                flush_to_disk(temp_path)
            self._check_overwrite(checkpoint)  # another program may have created it since
            checkpoint.output_signature = _get_signature(temp_output)
            directory.save_checkpoint(checkpoint)
            self.path.unlink(missing_ok=True)
            self.skips_path.unlink(missing_ok=True)
            for path, temp_path in temp_paths.items():
                temp_path.replace(path)
        directory.discard()

    def _check_overwrite(self, checkpoint: Checkpoint | None) -> None:
        if self._options.force or not self.path.exists():
            return
        # A job that was stopped after it had published the output may replace its own file.
        if not checkpoint or checkpoint.output_signature != _get_signature(self.path):
            raise OutputError(
                f"{self.path} exists; choose another output, or replace it with `force=True`"
            )


def read_skips(path: Path, max_count: int) -> list[Skip]:
    """Return the first `max_count` entries of a skip list."""
    with path.open("rb") as file:
        return [msgspec.json.decode(line, type=Skip) for line in islice(file, max_count)]


def _get_signature(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
