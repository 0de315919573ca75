"""Which engine, device and worker pool a server's settings call for."""

import json
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from aspectual.errors import ModelError
from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server.method import PoolSpec
from aspectual_server.models.conversion import get_conversion
from aspectual_server.models.device import choose_device
from aspectual_server.models.runtime import ServerRuntime
from aspectual_server.models.spacy_download import find_model
from aspectual_server.parsing import DEFAULT_MODEL, Engine
from aspectual_server.parsing.confidence import EXIT_WEIGHTS
from aspectual_server.settings import Settings
from aspectual_server.workers import defer_call

# Raise this when `convert` writes something new, so that old conversions are not loaded.
_CONVERSION_VERSION = 4
# Small batches keep every CPU busy until a job ends.
_MAX_BATCH_TOKENS = {"cpu": 1024, "cuda": 32768}
_MAX_SPACY_BATCH_TOKENS = {"cpu": 2048, "cuda": 16384}


class EngineSpec(NamedTuple):
    """An engine that is ready to load."""

    info: pb.InfoResponse
    load: Callable[[], Engine]
    """Runs in each worker."""
    pool: PoolSpec


def choose_engine(settings: Settings) -> EngineSpec:
    """Return the engine for `settings`, downloading and converting its model on first use."""
    device, model = choose_device(settings.device), find_model(settings.model)
    info = describe_model(model)
    info.device = device
    is_transformer = info.model == DEFAULT_MODEL and info.model_version.startswith("3.8.")
    if settings.exact or not is_transformer:
        engine = _plan_spacy_engine(model, info, settings.cpu_count, is_exact=is_transformer)
    elif device == "cpu":
        engine = _plan_cpu_engine(model, info, settings.cpu_count)
    else:
        engine = plan_gpu_engine(model, info, settings.cpu_count)
    max_batch_tokens = settings.batch_tokens or engine.pool.max_batch_tokens
    return engine._replace(pool=replace(engine.pool, max_batch_tokens=max_batch_tokens))


def describe_model(model: Path) -> pb.InfoResponse:
    """Return the name and version of the pipeline in `model`, or raise `ModelError`."""
    try:
        meta = json.loads((model / "meta.json").read_bytes())
        language, name, model_version = meta["lang"], meta["name"], meta["version"]
    except (OSError, ValueError, KeyError) as error:
        raise ModelError(
            f"{model} has no readable meta.json; name a whole spaCy pipeline"
        ) from error
    if language != "en":
        raise ModelError(f"{model} is a pipeline for {language!r}; name an English one")
    libraries = {name: version(name) for name in ("spacy", "lemminflect")}
    return pb.InfoResponse(model=f"en_{name}", model_version=model_version, libraries=libraries)


def get_parser_conversion(model: Path, device: str) -> Path:
    """Return the directory of `model` as converted for `device`."""
    exits = [EXIT_WEIGHTS] if device == "cpu" else []
    return get_conversion(
        "parser",
        model,
        converter="aspectual_server.parsing.convert:convert",
        device=device,
        key=[*sorted(model.glob("*/model")), *exits, _CONVERSION_VERSION],
    )


def _plan_spacy_engine(
    model: Path, info: pb.InfoResponse, cpu_count: int, *, is_exact: bool
) -> EngineSpec:
    info.engine, info.precision = "stock", "fp32"
    pool = PoolSpec(
        model_directory=model,
        process_count=1,
        max_concurrent_batches=1,
        max_batch_tokens=_MAX_SPACY_BATCH_TOKENS[info.device],
        has_small_job_slot=False,
        hidden_modules=(),
    )
    load = defer_call(
        f"{__package__}.engine_spacy:SpacyEngine", model, info.device, cpu_count, is_exact=is_exact
    )
    return EngineSpec(info, load, pool)


def _plan_cpu_engine(model: Path, info: pb.InfoResponse, cpu_count: int) -> EngineSpec:
    info.engine, info.precision = "tuned", "int8"
    info.libraries["onnxruntime"] = version("onnxruntime")
    directory = get_parser_conversion(model, "cpu")
    pool = PoolSpec.for_cpu(directory, cpu_count, _MAX_BATCH_TOKENS["cpu"])
    return EngineSpec(info, defer_call(f"{__package__}.engine_cpu:CpuEngine", directory), pool)


def plan_gpu_engine(model: Path, info: pb.InfoResponse, cpu_count: int) -> EngineSpec:
    """The GPU runs the full encoder for every sentence, since exits would need more workers."""
    info.engine, info.precision = "tuned", "fp16"
    info.libraries["torch"] = version("torch")
    directory = get_parser_conversion(model, "cuda")
    runtimes = {"parser": defer_call(f"{__package__}.weights:load_gpu_runtime", model, directory)}
    pool = PoolSpec.for_gpu(directory, cpu_count, _MAX_BATCH_TOKENS["cuda"], runtimes)
    return EngineSpec(
        info,
        defer_call(f"{__package__}.engine_gpu:GpuEngine", directory, ServerRuntime("parser")),
        pool,
    )
