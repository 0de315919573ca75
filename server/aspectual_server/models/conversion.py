"""Models as the runtimes load them: converted once, and then found in the cache."""

import hashlib
import json
import pkgutil
import sys
from collections.abc import Iterable
from pathlib import Path

from aspectual.errors import AspectualError, ModelError
from aspectual_server.faults import get_first_line
from aspectual_server.models import hub
from aspectual_server.models.cache import compute_digest, get_or_build_directory
from aspectual_server.workers import WorkerCrashError, run_in_subprocess


def get_conversion(
    name: str, model: Path | str, *, converter: str, device: str, key: Iterable[Path | str | int]
) -> Path:
    """Return the directory of `model` as converted for `device`, converting it on first use.

    `name` is "parser" or "ranker". `converter` names a function as "module:function", so that
    only the converting process imports it and torch. It is called as
    `convert(model, target, runtime=...)`, with "onnx" for the CPU and "torch" for a GPU, and
    fills the directory `target`.

    `key` is all that the result depends on, such as weights and the converter's version. A file
    counts by its contents and not by its path or time, so a copied cache is used as it is.
    """
    runtime = "onnx" if device == "cpu" else "torch"
    parts = [compute_digest(part) if isinstance(part, Path) else part for part in key]
    fingerprint = hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]

    def build(target: Path) -> None:
        print(f"Converting the {name}'s model, once (about a minute)", file=sys.stderr, flush=True)
        try:
            run_in_subprocess(_convert, converter, model, target, runtime)
        except (WorkerCrashError, MemoryError) as error:
            raise ModelError(
                f"the conversion of {model} ended early; it needs 3 GB of memory, so free some,"
                " or copy the model cache from another machine"
            ) from error

    return get_or_build_directory(f"{name}-{runtime}-{fingerprint}", build)


def _convert(converter: str, model: Path | str, target: Path, runtime: str) -> None:
    try:
        pkgutil.resolve_name(converter)(model, target, runtime=runtime)
    except (AspectualError, MemoryError):
        raise
    except Exception as error:  # each reader of weights has errors of its own
        raise ModelError(
            f"cannot convert the model in {hub.get_local_directory(str(model))}"
            f" ({get_first_line(error)});"
            " check that the disk has 1 GB free, and if the model's files are corrupt,"
            " delete that directory and fetch it again"
        ) from error
