"""Checkpoints, and the directory OUT.partial that holds an unfinished job."""

import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import filelock
import msgspec

from aspectual.corpus.scan import ShardEnd
from aspectual.corpus.shards import Position
from aspectual.errors import OutputError, ServerError
from aspectual.io.output import write_atomically
from aspectual.rpc.results import EncodedStep
from aspectual.schema.candidate import FORMAT_VERSION
from aspectual.schema.manifest import Counts, InputFile, WordCounts

_CHECKPOINT_INTERVAL_SECONDS = 0.5
_MAX_LISTED_CHANGES = 3
# Hidden files are allowed too: those of an interrupted atomic write, or a .DS_Store.
_FILE_NAMES = {"lock", "plan.json", "progress.json", "candidates", "skips", "temp"}
_RESTART_HINT = "discard it with `restart=True`"


class JobSpec(msgspec.Struct):
    """Everything that determines a job's output. A job resumes only with an equal spec."""

    inputs: list[InputFile]
    options: dict[str, Any]
    engine: str

    @property
    def is_resumable(self) -> bool:
        """Whether the inputs can be read again, which a pipe cannot."""
        return all(file.size is not None for file in self.inputs)

    def list_changes(self, previous: "JobSpec") -> list[str]:
        """Describe the first few differences from `previous`."""
        old, new = ({file.path: file for file in spec.inputs} for spec in (previous, self))
        changes = [
            f"`{name}=` was {previous.options.get(name)} and is now {value}"
            for name, value in self.options.items()
            if value != previous.options.get(name)
        ]
        if self.engine != previous.engine:
            changes.append(f"the engine was {previous.engine} and is now {self.engine}")
        changes += [f"{path} is no longer an input" for path in old if path not in new]
        changes += [
            f"{path} {'has changed' if path in old else 'is new'}"
            for path, file in new.items()
            if file != old.get(path)
        ]
        if not changes and self.inputs != previous.inputs:
            changes.append("the inputs are in another order")
        if (unlisted_count := len(changes) - _MAX_LISTED_CHANGES) > 0:
            changes[_MAX_LISTED_CHANGES:] = [f"and {unlisted_count:,} more"]
        return changes


class Checkpoint(msgspec.Struct):
    """How far a job has progressed."""

    version: int = 0
    """The format of its candidates."""
    position: Position = Position()
    counts: Counts = msgspec.field(default_factory=lambda: Counts(word_counts=WordCounts()))
    file_sizes: tuple[int, int] = (0, 0)
    """The bytes of the candidates and of the skips that precede `position`."""
    output_signature: tuple[int, int] | None = None
    """The size and modification time of the output, once the job has begun to publish it."""

    def advance(self, step: EncodedStep) -> None:
        """Move `position` past `step`, and add it to `counts`."""
        counts = self.counts
        if isinstance(step, ShardEnd):
            self.position = step.next_position
            counts.bytes += step.stored_bytes
            counts.characters += step.character_count
            assert counts.word_counts is not None
            counts.word_counts.add(step.word_counts)
            if (name := step.detected_format) and step.character_count:
                by_format = counts.characters_by_format
                by_format[name] = by_format.get(name, 0) + step.character_count
            return
        self.position = self.position._replace(entries=self.position.entries + step.item_count)
        counts.passages += step.passage_count
        counts.sentences += step.sentence_count
        counts.skipped += len(step.skips)
        for (lemma, task), count in step.candidate_counts.items():
            counts.candidates += count
            counts.by_anchor.setdefault(lemma, {"nli": 0, "explicit": 0})[task] += count


class CheckpointDirectory:
    """Append-only result files, and a checkpoint that says how much of them is valid.

    It is locked from construction until `close`. However a job stops, the next one truncates the
    files to the checkpoint and continues from there.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.candidates_path, self.skips_path = path / "candidates", path / "skips"
        self._spec_path, self._checkpoint_path = path / "plan.json", path / "progress.json"
        path.mkdir(exist_ok=True)
        if not self._checkpoint_path.exists() and any(
            name not in _FILE_NAMES and not name.startswith(".") for name in os.listdir(path)
        ):
            raise OutputError(f"{path} holds unrelated files; move it, or choose another output")
        self._lock = filelock.FileLock(path / "lock")
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            raise OutputError(f"another run is writing {path}; wait for it or stop it") from None

    def load_checkpoint(self) -> Checkpoint | None:
        """Return the last checkpoint, if there is one."""
        if not self._checkpoint_path.exists():
            return None
        return self._read_json(self._checkpoint_path, Checkpoint)

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Replace the last checkpoint."""
        write_atomically(self._checkpoint_path, msgspec.json.encode(checkpoint))

    def resume(self, spec: JobSpec, *, restart: bool) -> Checkpoint:
        """Return the checkpoint to continue from: the last one, or else an empty one.

        Raises `OutputError` if that would discard or mix in a job with another spec.
        """
        checkpoint = None if restart else self.load_checkpoint()
        if checkpoint and checkpoint.version != FORMAT_VERSION:
            raise OutputError(
                f"{self.path} is an unfinished run of another version of aspectual;"
                f" finish it with that version, or {_RESTART_HINT}"
            )
        if checkpoint and (previous := self._read_json(self._spec_path, JobSpec)).is_resumable:
            if changes := spec.list_changes(previous):
                raise OutputError(
                    f"cannot resume {self.path}: {'; '.join(changes)}."
                    f" Undo that, or {_RESTART_HINT}"
                )
            return checkpoint
        self.discard()
        self.candidates_path.unlink(missing_ok=True)  # it may be a hard link to an output
        write_atomically(self._spec_path, msgspec.json.encode(spec))
        return Checkpoint(version=FORMAT_VERSION)

    def append_steps(
        self,
        steps: Iterable[EncodedStep],
        checkpoint: Checkpoint,
        on_step: Callable[[EncodedStep], object],
    ) -> None:
        """Write every step and advance `checkpoint`, which is saved periodically and at the end."""
        encoder, save_time = msgspec.json.Encoder(), time.monotonic()
        with (
            self._open_truncated(self.candidates_path, checkpoint.file_sizes[0]) as candidates_file,
            self._open_truncated(self.skips_path, checkpoint.file_sizes[1]) as skips_file,
        ):

            def save() -> None:
                for file in (candidates_file, skips_file):
                    file.flush()
                    os.fsync(file)
                checkpoint.file_sizes = (candidates_file.tell(), skips_file.tell())
                self.save_checkpoint(checkpoint)

            try:
                for step in steps:
                    if not isinstance(step, ShardEnd):
                        candidates_file.write(step.candidate_lines)
                        skips_file.write(encoder.encode_lines(step.skips))
                    checkpoint.advance(step)
                    on_step(step)
                    if time.monotonic() - save_time > _CHECKPOINT_INTERVAL_SECONDS:
                        save()
                        save_time = time.monotonic()
            except ServerError:  # it is raised between steps, so all written data is valid
                if any(checkpoint.position):
                    save()
                raise
            save()

    @contextmanager
    def create_temp_directory(self) -> Iterator[Path]:
        """Yield an empty directory on the output's file system, and delete it afterwards."""
        directory = self.path / "temp"
        shutil.rmtree(directory, ignore_errors=True)  # left by a job that was killed
        directory.mkdir()
        try:
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)

    def discard(self) -> None:
        """Delete the checkpoint, so that `close` deletes the directory."""
        self._checkpoint_path.unlink(missing_ok=True)

    def close(self) -> None:
        """Release the lock, and delete the directory unless it has a checkpoint."""
        if self._checkpoint_path.exists():
            self._lock.release()
            return
        shutil.rmtree(self.path, ignore_errors=True)
        self._lock.release()
        with suppress(OSError):  # on Windows, the lock file is deleted only on release
            self.path.rmdir()

    @contextmanager
    def _open_truncated(self, path: Path, size: int) -> Iterator[BinaryIO]:
        with path.open("ab") as file:
            if file.tell() < size:
                raise OutputError(f"{path} is shorter than its checkpoint; {_RESTART_HINT}")
            if file.tell() > size:
                file.truncate(size)
                file.seek(size)
            yield file

    def _read_json[T](self, path: Path, struct_type: type[T]) -> T:
        try:
            return msgspec.json.decode(path.read_bytes(), type=struct_type)
        except (msgspec.DecodeError, FileNotFoundError) as error:
            raise OutputError(f"{path} is corrupt ({error}); {_RESTART_HINT}") from error
