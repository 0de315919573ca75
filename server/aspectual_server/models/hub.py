"""Models that are named as a directory, or as NAME or NAME@REVISION on the Hugging Face hub."""

from collections.abc import Sequence
from pathlib import Path

from aspectual.errors import ModelError

# What was trained on a model's vectors holds only for the very weights that it saw.
_REVISIONS = {"FacebookAI/roberta-base": "e2da8e2f811d1448a5b465c236feacd80ffbac7b"}


def get_conversion_key(model: str, files: Sequence[str]) -> list[Path | str]:
    """Return a model's part of a conversion's key, with no use of the network.

    That is the `files` of a directory, or else the name and the revision on the hub.
    """
    if Path(model).is_dir():
        paths = [Path(model, name) for name in files]
        return [path for path in paths if path.is_file()]
    return list(_parse_name(model))


def download_model(model: str, files: Sequence[str]) -> Path:
    """Return a model's directory, downloading its `files` if it is on the hub."""
    from huggingface_hub import snapshot_download

    if Path(model).is_dir():
        return Path(model)
    name, revision = _parse_name(model)
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=list(files)))
    except Exception as error:  # the hub's errors, and those of its HTTP library
        raise ModelError(
            f"cannot download {model} ({type(error).__name__}); check the name, the connection and"
            " the disk's free space, or give the server's --rank-model a directory"
        ) from error


def get_local_directory(model: str) -> Path:
    """Return the directory that holds a model. For a name on the hub, it is in the hub's cache."""
    from huggingface_hub.constants import HF_HUB_CACHE

    if Path(model).exists():
        return Path(model)
    name, _ = _parse_name(model)
    return Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}")


def _parse_name(model: str) -> tuple[str, str]:
    name, _, revision = model.partition("@")
    return name, revision or _REVISIONS.get(name, "main")
