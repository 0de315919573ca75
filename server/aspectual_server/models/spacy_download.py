"""Finding a spaCy pipeline, and downloading it if need be."""

import asyncio
import hashlib
import importlib.util
import shutil
from pathlib import Path
from types import SimpleNamespace

from aspectual.errors import ModelError
from aspectual_server.faults import get_first_line
from aspectual_server.models.cache import get_or_build_directory

_DOWNLOADABLE_MODELS = ("en_core_web_trf", "en_core_web_sm", "en_core_web_md", "en_core_web_lg")
_VERSION = "3.8.0"


def find_model(model: str) -> Path:
    """Return the directory of a spaCy pipeline: the one named, an installed one, or a download."""
    if Path(model).is_dir():
        directory = Path(model)
    elif model.isidentifier() and (spec := importlib.util.find_spec(model)) and spec.origin:
        directory = Path(spec.origin).parent
    elif model in _DOWNLOADABLE_MODELS:
        directory = get_or_build_directory(
            f"{model}-{_VERSION}", lambda target: _install_model(model, target)
        )
    else:
        raise ModelError(
            f"the model {model!r} is not a directory or an installed package;"
            f" install it, or choose one of {', '.join(_DOWNLOADABLE_MODELS)}"
        )
    configs = [*directory.glob("config.cfg"), *directory.glob("*/config.cfg")]
    if not configs:
        raise ModelError(f"{directory} holds no spaCy pipeline; name a directory with a config.cfg")
    return configs[0].parent.resolve()


def _install_model(model: str, target: Path) -> None:
    from rattler.package_streaming import extract

    archive, unpacked = target / "model.conda", target / "unpacked"
    try:
        checksum = asyncio.run(_download_package(model, archive))
    except OSError:
        raise
    except Exception as error:  # rattler's errors share no base class
        raise ModelError(
            f"cannot download {model} from conda-forge ({get_first_line(error)});"
            " check the connection, or give --model a directory that holds it"
        ) from error
    with archive.open("rb") as file:
        if hashlib.file_digest(file, "sha256").digest() != checksum:
            raise ModelError(f"the download of {model} does not match its checksum; run again")
    extract(archive, unpacked)
    next(unpacked.rglob("config.cfg")).parent.rename(target / model)
    shutil.rmtree(unpacked)
    archive.unlink()


async def _download_package(model: str, archive: Path) -> bytes | None:
    """Download the model's package, and return the checksum that its channel states."""
    import rattler
    from rattler.package_streaming import download_to_writer
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    requirement = f"spacy-model-{model} =={_VERSION}"
    ((record, *_),) = await rattler.Gateway().query(
        ["conda-forge"], ["noarch"], [requirement], recursive=False
    )
    columns = (*Progress.get_default_columns(), DownloadColumn())
    with archive.open("wb") as file, Progress(*columns, console=Console(stderr=True)) as bar:
        task = bar.add_task(f"Downloading {model}", total=record.size)
        writer = SimpleNamespace(write=lambda chunk: bar.advance(task, file.write(chunk)))
        await download_to_writer(rattler.Client(), record.url, writer)
    return record.sha256
