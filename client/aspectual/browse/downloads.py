"""The handlers that turn a view into a candidate file, judgments, or a study.

The concordance's database holds only what its pages show. So the handlers that need whole
candidates open their own, as `export` does, and block no other request meanwhile.
"""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from starlette.background import BackgroundTask
from starlette.responses import FileResponse, Response

from aspectual.browse.context import RequestContext, get_file_version
from aspectual.browse.views import SORT_KEYS
from aspectual.candidates.correction_store import CORRECTABLE_FIELDS
from aspectual.candidates.database import CandidateDatabase
from aspectual.candidates.files import write_candidates
from aspectual.candidates.manifests import derive_manifest, get_manifest_path
from aspectual.candidates.selection import iter_judgment_rows
from aspectual.errors import InputError
from aspectual.io.output import encode_csv
from aspectual.schema.candidate import Candidate
from aspectual.schema.manifest import Manifest

_FORMATS = ("csv", "jsonl", "parquet")
_DIRECTORY_NAME_PATTERN = re.compile(r"\w[\w.-]{0,79}")
_ITEM_COUNT_PATTERN = re.compile(r"[1-9][0-9]{0,6}")


def download_candidates(context: RequestContext) -> Response:
    """Send a zip archive of the view's corrected rows, in its order, and of their manifest."""
    file_format = context.request.path_params["format"]
    if file_format not in _FORMATS:
        raise InputError(f"the format is {file_format!r}; expected one of {', '.join(_FORMATS)}")
    directory = Path(tempfile.mkdtemp(dir=context.concordance.database.temp_directory))
    path, archive_path = directory / f"candidates.{file_format}", directory / "candidates.zip"
    with _open_view(context) as (database, candidates, manifest):
        database.check_same_verbs(context.view.conditions)
        write_candidates(candidates, path, manifest=manifest)
    with zipfile.ZipFile(archive_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for member in (path, get_manifest_path(path)):
            archive.write(member, member.name)
    cleanup = BackgroundTask(shutil.rmtree, directory, ignore_errors=True)
    return FileResponse(archive_path, filename=archive_path.name, background=cleanup)


def download_judgments(context: RequestContext) -> Response:
    """Send each rater's labels for the view's rows, as `aspectual agree` reads them."""
    field, database = context.request.path_params["field"], context.concordance.database
    if field not in CORRECTABLE_FIELDS:
        raise InputError(f"the field is {field!r}; expected one of {', '.join(CORRECTABLE_FIELDS)}")
    rows = iter_judgment_rows(database, database.build_filter(context.view.conditions), field)
    headers = {"Content-Disposition": f'attachment; filename="judgments-{field}.csv"'}
    return Response(encode_csv(rows), media_type="text/csv", headers=headers)


def create_study(context: RequestContext) -> Response:
    """Sample the view's rows into a new study, in the working directory."""
    from aspectual import studies  # here, so that the first page does not wait for it

    name, task, items = (context.form.get(field, "").strip() for field in ("name", "task", "items"))
    if not _DIRECTORY_NAME_PATTERN.fullmatch(name):
        raise InputError(f"{name!r} cannot name a study's directory; use letters, digits, - and _")
    if not _ITEM_COUNT_PATTERN.fullmatch(items):
        raise InputError(f"the number of items is {items!r}; expected a positive integer")
    with _open_view(context) as (_, candidates, manifest):
        plan = studies.create(
            name, candidates, task=task, items=int(items), as_given=True, chosen_by=manifest.where
        )
    return context.render("message", heading=f"The study {name} is ready", message=str(plan))


@contextmanager
def _open_view(
    context: RequestContext,
) -> Iterator[tuple[CandidateDatabase, Iterator[Candidate], Manifest]]:
    """Yield a new database, the view's candidates in its order, and their manifest."""
    session, view = context.session, context.view
    for name, version in session.file_versions.items():
        if version is None or version != get_file_version(name):
            raise InputError(f"{name} has changed since it was opened; run the command again")
    paths = list(session.file_versions)
    with CandidateDatabase(paths, session.corrections, create_corrections=True) as database:
        manifest = derive_manifest(
            [file.manifest for file in database.files],
            [str(condition) for condition in view.conditions if condition.field != "file"],
        )
        predicate = database.build_filter(view.conditions)
        yield database, database.iter_candidates(predicate, SORT_KEYS[view.sort]), manifest
