"""Reading and writing the manifest beside a candidate file."""

import logging
import os
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import msgspec
from msgspec.structs import replace

from aspectual.candidates.decoding import count_candidates
from aspectual.errors import InputError
from aspectual.io.paths import redact_url
from aspectual.schema.candidate import FORMAT_VERSION
from aspectual.schema.manifest import InputFile, Manifest, Output, TokenCount

log = logging.getLogger("aspectual")


def get_manifest_path(candidates_path: str | os.PathLike[str]) -> Path:
    """Return the path of a candidate file's manifest."""
    return Path(f"{os.fspath(candidates_path)}.manifest.json")


def read_manifest(candidates_path: str | os.PathLike[str]) -> Manifest | None:
    """Return the manifest of a candidate file, or None if it has none.

    A manifest whose file has since been filtered or replaced is ignored with a warning, because
    its counts no longer hold. Raises `InputError` for a corrupt manifest.
    """
    path = get_manifest_path(candidates_path)
    try:
        manifest = msgspec.json.decode(path.read_bytes(), type=Manifest)
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"cannot read {path}: {error}; restore it, or delete it") from error
    if _is_stale(manifest, Path(candidates_path)):
        log.warning("Ignoring %s, since %s now has other candidates.", path, candidates_path)
        return None
    return _upgrade_manifest(manifest) if manifest.version < FORMAT_VERSION else manifest


def derive_manifest(sources: Sequence[Manifest | None], where: Iterable[str] = ()) -> Manifest:
    """Return the manifest for those candidates of the `sources` that meet the conditions `where`.

    Counts carry over from a single source only, because the corpora of several may overlap.
    """
    manifests = [manifest or Manifest() for manifest in sources]
    conditions = [*(text for manifest in manifests for text in manifest.where), *where]
    return replace(
        manifests[0] if len(manifests) == 1 else Manifest(),
        filtered=bool(conditions) or any(manifest.filtered for manifest in manifests),
        where=list(dict.fromkeys(conditions)),
    )


def encode_manifest(manifest: Manifest, candidates_path: Path, candidate_count: int) -> bytes:
    """Return `manifest` as JSON, with the size of the file that it describes in `output`."""
    manifest = replace(
        manifest,
        version=FORMAT_VERSION,
        aspectual=manifest.aspectual or version("aspectual"),
        output=Output(candidates_path.stat().st_size, candidate_count),
    )
    return msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"


def _upgrade_manifest(manifest: Manifest) -> Manifest:
    """Convert format 1 or 2, which lacked `filtered`, and stored URLs with their secrets."""

    def redact(file: InputFile) -> InputFile:
        return replace(file, path=redact_url(file.path))

    if (word_counts := manifest.word_counts) and "path" in word_counts.by_field:
        by_path: dict[str, TokenCount] = {}
        for path, count in word_counts.by_field["path"].items():
            by_path.setdefault(redact_url(path), TokenCount()).add(count)
        word_counts.by_field["path"] = by_path
    ranking = manifest.ranking
    return replace(
        manifest,
        version=FORMAT_VERSION,
        filtered=bool(manifest.where),
        where=[redact_url(condition) for condition in manifest.where],
        inputs=[redact(file) for file in manifest.inputs],
        ranking=ranking and replace(ranking, input=redact(ranking.input)),
    )


def _is_stale(manifest: Manifest, candidates_path: Path) -> bool:
    if manifest.output is None or not candidates_path.is_file():
        return False
    # A file that was saved again with a user-defined column still has every candidate.
    is_unmodified = manifest.output.bytes == candidates_path.stat().st_size
    return not is_unmodified and manifest.output.candidates != count_candidates(candidates_path)
