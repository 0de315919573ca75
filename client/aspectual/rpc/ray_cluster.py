"""Extraction on a running Ray cluster, which schedules and retries the work.

Reader actors open and decompress the files, and put batches of shards in Ray's object store.
Extraction tasks take them from there. The driver handles only references and results.

This module never starts a cluster: a head node queries the clouds' metadata services even with
usage statistics disabled, and Ray has no option that prevents it.
"""

import logging
import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, count, islice
from typing import Any

from more_itertools import constrained_batches
from msgspec.structs import replace

from aspectual.corpus.discovery import InputFile
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.shards import Position
from aspectual.errors import (
    AspectualError,
    InputError,
    InvalidParameterError,
    MissingExtraError,
    ServerError,
)
from aspectual.io.streams import CHUNK_BYTES
from aspectual.rpc import ray_tasks
from aspectual.rpc.channel import Credentials
from aspectual.rpc.connection import ConnectOptions
from aspectual.rpc.ray_tasks import FileGroup
from aspectual.rpc.results import EncodedStep
from aspectual.v1 import aspectual_pb2 as pb

_MAX_RETRIES = 5
_MAX_BATCH_BYTES = 16 * CHUNK_BYTES
_MIN_TASKS_PER_WORKER = 16
_FILE_GROUP_BYTES = 32 * CHUNK_BYTES
_FILE_OVERHEAD_BYTES = 16_384
_MAX_READERS = 16
_READ_AHEAD_BATCHES = 4
_MAX_BUFFERED_BYTES = 2048 * CHUNK_BYTES
"""The text whose results one file group may hold while earlier groups are unfinished."""
_MAX_CAUSE_CHARACTERS = 500
_UV_HOOK_VARIABLE = "RAY_ENABLE_UV_RUN_RUNTIME_ENV"
# A distinct environment gives readers their own processes. Otherwise a reader could take the
# process that holds a node's engine, and the next task would start a second engine.
_READER_ENVIRONMENT = {"env_vars": {"ASPECTUAL_RAY_ROLE": "reader"}}


def resolve_ray_address(address: str | None) -> str | None:
    """Return the address of the cluster to join, or None if the work is for this machine."""
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    return None if address in ("", "local") else address


class _ReadTask:
    """The progress of one file group."""

    def __init__(self, batches: Iterator[tuple[Any, Any]], release: Callable[[], None]) -> None:
        self._batches, self.release = batches, release
        self.is_exhausted = False
        self.results: deque[Any] = deque()
        self.requested = deque(islice(batches, _READ_AHEAD_BATCHES))
        """For each batch that was read ahead, references to whether it exists and to its shards."""

    def pop_batch(self) -> tuple[Any, Any]:
        """Return the oldest entry of `requested`, and request one more batch."""
        self.requested.extend(islice(self._batches, 1))
        return self.requested.popleft()


class RayExecutor:
    """The `Executor` that joins the cluster at `address`. Each worker connects with `options`."""

    def __init__(self, address: str, options: ConnectOptions) -> None:
        if resolve_ray_address(address) is None:  # Ray would start a cluster
            raise InvalidParameterError("ray", address, "the address of a running cluster")
        self._ray = ray = _import_ray()
        self._owns_session = not ray.is_initialized()
        if self._owns_session:
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            except Exception as error:  # Ray raises many types, including `Exception` itself
                raise ServerError(
                    f"cannot join Ray at {address} ({_format_cause(error)}); check `ray status`"
                ) from error
        resources = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        nodes = [node for node in resources if "CPU" in node]
        self._task_resources = {"num_cpus": 1.0} if options.server else get_engine_resources(nodes)
        task_cpus = self._task_resources["num_cpus"]
        self._worker_count = max(1, int(sum(node["CPU"] for node in nodes) / task_cpus))
        if options.server:
            credentials = (options.credentials or Credentials()).add_default_token()
            self._connect_options = replace(options, credentials=credentials)
        else:
            self._connect_options = replace(options, threads=int(task_cpus))
        self._reader_class = ray.remote(
            num_cpus=0,
            max_restarts=_MAX_RETRIES,
            max_task_retries=_MAX_RETRIES,
            runtime_env=_READER_ENVIRONMENT,
        )(ray_tasks.FileReader)
        # Each scheduling strategy, in the order in which they are tried, with its idle readers.
        self._reader_pools: list[tuple[object, list[Any]]] = []
        if not address.startswith("ray://"):  # that driver is outside the cluster
            driver_node = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(
                ray.get_runtime_context().get_node_id(), soft=True
            )
            self._reader_pools = [("SPREAD", []), (driver_node, [])]

    def get_info(self, verbs: Sequence[str]) -> pb.InfoResponse:
        """Return the description of a worker's engine, with the forms of `verbs`."""
        with self._convert_errors():
            encoded_info = self._ray.get(self._create_task(ray_tasks.get_encoded_info)(verbs))
        return pb.InfoResponse.FromString(encoded_info)

    def extract_files(
        self,
        files: Sequence[InputFile],
        start: Position,
        info: pb.InfoResponse,
        options: ReadOptions,
    ) -> Generator[EncodedStep]:
        """Yield the steps of `files` from `start` on, in order."""
        batch_bytes = self._choose_batch_bytes(sum(file.size or 0 for file in files))
        tasks = (
            self._start_read_task(group, options, batch_bytes)
            for group in split_into_file_groups(files, start)
        )
        extract = partial(
            self._create_task(ray_tasks.extract_shards), info.SerializeToString(), options
        )
        with self._convert_errors():
            for result in self._iter_results(tasks, extract, _MAX_BUFFERED_BYTES // batch_bytes):
                yield from self._ray.get(result)

    def close(self) -> None:
        """Leave the cluster, which ends this job's workers and their engines."""
        if self._owns_session:
            self._ray.shutdown()

    def _create_task(self, function: Callable[..., object]) -> Callable[..., Any]:
        """Return a function that submits `function`, with the connection options first."""
        # max_calls=0 keeps the worker process, and so its engine, between tasks.
        task = self._ray.remote(
            max_retries=_MAX_RETRIES,
            retry_exceptions=[ServerError],
            max_calls=0,
            **self._task_resources,
        )(function)
        return partial(task.remote, self._connect_options)

    def _choose_batch_bytes(self, corpus_bytes: int) -> int:
        """Return a size that is large, to save the driver's time, but leaves each worker many."""
        if "num_gpus" in self._task_resources:
            return _MAX_BATCH_BYTES
        batch_bytes = corpus_bytes // (self._worker_count * _MIN_TASKS_PER_WORKER)
        return max(CHUNK_BYTES, min(batch_bytes, _MAX_BATCH_BYTES))

    def _start_read_task(
        self, group: FileGroup, options: ReadOptions, batch_bytes: int
    ) -> _ReadTask:
        """Read `group` on any node that has it, else on the driver's node, else in the driver."""
        ray = self._ray
        if all(file.size is not None for file in group.files):  # only the driver can read a pipe
            group_ref = ray.put(group)
            for strategy, idle_readers in self._reader_pools:
                if not idle_readers:
                    reader_class = self._reader_class.options(scheduling_strategy=strategy)
                    idle_readers.append(reader_class.remote())
                if ray.get(idle_readers[-1].can_read.remote(group_ref)):
                    reader = idle_readers.pop()
                    method = reader.read_batch.options(num_returns=2)
                    read_batch = partial(method.remote, group_ref, options, batch_bytes)
                    return _ReadTask(map(read_batch, count()), partial(idle_readers.append, reader))
        batches = chain(group.iter_batches(options, batch_bytes), [()])
        return _ReadTask(((ray.put(bool(batch)), batch) for batch in batches), lambda: None)

    def _iter_results(
        self, tasks: Iterator[_ReadTask], extract: Callable[[Any], Any], max_buffered: int
    ) -> Iterator[Any]:
        """Yield a reference to each batch's finished result in order, reading several groups.

        The earliest group with a batch ready has priority. Later groups get workers only if one
        reader cannot keep them all busy, so an interrupted job loses little work.
        """
        active = deque(islice(tasks, min(1 + self._worker_count // 2, _MAX_READERS)))
        running: set[Any] = set()
        while active:
            first = active[0]
            if first.results and first.results[0] not in running:
                yield first.results.popleft()
            elif first.is_exhausted and not first.results:
                active.popleft().release()
                active.extend(islice(tasks, 1))
            else:
                has_capacity = len(running) < 2 * self._worker_count
                eligible = [
                    task
                    for task in active
                    if has_capacity and not task.is_exhausted and len(task.results) < max_buffered
                ]
                if task := self._wait_for_event(eligible, running):
                    exists_ref, batch = task.pop_batch()
                    task.is_exhausted = not self._ray.get(exists_ref)
                    if not task.is_exhausted:
                        task.results.append(result := extract(batch))
                        running.add(result)

    def _wait_for_event(self, tasks: list[_ReadTask], running: set[Any]) -> _ReadTask | None:
        """Remove finished results from `running`, or return a task that has a batch ready."""
        wait = partial(self._ray.wait, fetch_local=False)
        if running and (finished := wait(list(running), num_returns=len(running), timeout=0)[0]):
            running.difference_update(finished)
            return None
        exists_refs = [task.requested[0][0] for task in tasks]
        for task, exists_ref in zip(tasks, exists_refs, strict=True):
            if wait([exists_ref], timeout=0)[0]:
                return task
        wait([*exists_refs, *running])
        return None

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        try:
            yield
        except self._ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None) or error
            if isinstance(cause, AspectualError):
                raise cause from None
            raise ServerError(
                f"a Ray task failed ({_format_cause(cause)}); fix the cause and run again"
            ) from error


def get_engine_resources(nodes: list[dict[str, float]]) -> dict[str, float]:
    """Return one engine's resources: a whole node, or a GPU with its share of a node's CPUs."""
    if gpu_nodes := [node for node in nodes if node.get("GPU")]:
        cpus_per_gpu = min(node["CPU"] // node["GPU"] for node in gpu_nodes)
        return {"num_gpus": 1, "num_cpus": max(1, cpus_per_gpu)}
    return {"num_cpus": min((node["CPU"] for node in nodes), default=1)}


def split_into_file_groups(files: Sequence[InputFile], start: Position) -> Iterator[FileGroup]:
    """Partition the corpus from `start` on. A large file is a group by itself."""

    def get_weight(file: InputFile) -> int:
        return _FILE_GROUP_BYTES if file.size is None else file.size + _FILE_OVERHEAD_BYTES

    remaining = files[start.file :]
    # The finished items may belong to the next file that is not empty. See `Position`.
    joined_count = 0
    if start.entries:
        non_empty = (index for index in range(1, len(remaining)) if remaining[index].size)
        joined_count = next(non_empty, len(remaining)) + 1
    groups = constrained_batches(
        remaining[joined_count:], _FILE_GROUP_BYTES, get_len=get_weight, strict=False
    )
    for group in filter(None, chain([remaining[:joined_count]], groups)):
        yield FileGroup(group, start, os.getcwd())
        start = Position(start.file + len(group))


def _import_ray() -> Any:
    """Import Ray with usage statistics off, and without its upload of the working directory."""
    # Under `uv run`, Ray would upload it. Ray reads this variable when it is first imported.
    is_under_uv = "UV_RUN_RECURSION_DEPTH" in os.environ
    ray = sys.modules.get("ray")
    if is_under_uv and ray and not ray.is_initialized() and _UV_HOOK_VARIABLE not in os.environ:
        raise InputError(
            f"Ray would upload the working directory; set {_UV_HOOK_VARIABLE}=0 before importing it"
        )
    os.environ.setdefault(_UV_HOOK_VARIABLE, "0")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ModuleNotFoundError as error:
        raise MissingExtraError("ray", "`ray=`") from error
    return ray


def _format_cause(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:_MAX_CAUSE_CHARACTERS]
