"""Find complement coercion in English corpora.

>>> with aspectual.connect() as client:
...     for candidate in client.extract(["I started reading a book."]):
...         print(candidate.premise)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aspectual.agreement.api import AgreeOptions, agree
    from aspectual.browse.api import BrowseOptions, serve_concordance
    from aspectual.candidates.files import read_candidates, write_candidates
    from aspectual.candidates.frames import to_frame
    from aspectual.candidates.manifests import read_manifest
    from aspectual.corpus.options import ReadOptions
    from aspectual.errors import (
        AspectualError,
        InputError,
        InvalidParameterError,
        MissingExtraError,
        ModelError,
        OutputError,
        ServerError,
    )
    from aspectual.evaluation import EvaluateOptions, evaluate
    from aspectual.jobs.export import ExportOptions, export
    from aspectual.jobs.extract import ExtractOptions, extract
    from aspectual.jobs.rank import RankOptions, rank
    from aspectual.rpc.async_client import AsyncClient, connect_async
    from aspectual.rpc.channel import Credentials
    from aspectual.rpc.client import Client, connect
    from aspectual.schema.candidate import Candidate, Flag, Skip, Task, Word
    from aspectual.schema.manifest import Manifest
    from aspectual.stats.api import StatsOptions, compute_stats

__all__ = [
    "AgreeOptions",
    "AspectualError",
    "AsyncClient",
    "BrowseOptions",
    "Candidate",
    "Client",
    "Credentials",
    "EvaluateOptions",
    "ExportOptions",
    "ExtractOptions",
    "Flag",
    "InputError",
    "InvalidParameterError",
    "Manifest",
    "MissingExtraError",
    "ModelError",
    "OutputError",
    "RankOptions",
    "ReadOptions",
    "ServerError",
    "Skip",
    "StatsOptions",
    "Task",
    "Word",
    "agree",
    "compute_stats",
    "connect",
    "connect_async",
    "evaluate",
    "export",
    "extract",
    "rank",
    "read_candidates",
    "read_manifest",
    "serve_concordance",
    "to_frame",
    "write_candidates",
]

# A module is imported when one of its names is first used, so that `aspectual --help` is fast.
_NAMES_BY_MODULE = {
    "agreement.api": ["AgreeOptions", "agree"],
    "browse.api": ["BrowseOptions", "serve_concordance"],
    "candidates.files": ["read_candidates", "write_candidates"],
    "candidates.frames": ["to_frame"],
    "candidates.manifests": ["read_manifest"],
    "corpus.options": ["ReadOptions"],
    "errors": [
        "AspectualError",
        "InputError",
        "InvalidParameterError",
        "MissingExtraError",
        "ModelError",
        "OutputError",
        "ServerError",
    ],
    "evaluation": ["EvaluateOptions", "evaluate"],
    "jobs.export": ["ExportOptions", "export"],
    "jobs.extract": ["ExtractOptions", "extract"],
    "jobs.rank": ["RankOptions", "rank"],
    "rpc.async_client": ["AsyncClient", "connect_async"],
    "rpc.channel": ["Credentials"],
    "rpc.client": ["Client", "connect"],
    "schema.candidate": ["Candidate", "Flag", "Skip", "Task", "Word"],
    "schema.manifest": ["Manifest"],
    "stats.api": ["StatsOptions", "compute_stats"],
}
_SUBPACKAGES = ("agreement", "evaluation", "studies")


def __getattr__(name: str) -> object:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    for module_name, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module_name}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
