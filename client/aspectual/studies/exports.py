"""Exporting a study: files for another platform, the judgments, and the data set."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from aspectual.errors import InvalidParameterError, OutputError
from aspectual.formatting import format_names
from aspectual.io.output import encode_csv, write_atomically
from aspectual.io.paths import StrPath
from aspectual.judgments.study import get_stimulus_column
from aspectual.judgments.table import Round
from aspectual.studies import platforms
from aspectual.studies.database import Study, open_study
from aspectual.studies.dataset import CARD_FILE, CARD_MARKER, iter_dataset_files
from aspectual.studies.judgments import list_judgments, list_replaced_judgments
from aspectual.studies.options import ExportOptions
from aspectual.studies.results import INTERPRETATION, Row, build_rows, list_item_columns

_PUBLIC_ITEM_COLUMNS = ("use", "object_class")
# Each round has its own file, so that no tool mistakes a later round for independent answers.
_FILES_BY_ROUND = {
    Round.FIRST: "judgments.csv",
    Round.REPEAT: "repeats.csv",
    Round.DELIBERATION: "deliberation.csv",
}


def export(
    folder: StrPath,
    output: StrPath,
    options: ExportOptions | None = None,
    *,
    announce: Callable[[str], object] = lambda _: None,
    **keywords: Any,
) -> list[Path]:
    """Write a study's files into the directory `output`, and return their paths.

    Args:
        folder: The study's directory, which is not changed.
        output: Created if necessary.
        options: The options. `keywords` override its fields.
        announce: Receives each line that `study export` prints.

    Raises:
        InputError: A name in `columns` is not a column of the study.
        OutputError: A file would be changed or deleted without `force`, or cannot be written.
    """
    options = ExportOptions.from_keywords(options, **keywords)
    output_directory = Path(output)
    with open_study(folder) as study:
        private_columns = _list_private_columns(study)
        requested = [_resolve_column(name, private_columns) for name in options.columns]
        contents = dict(_iter_files(study, [*_PUBLIC_ITEM_COLUMNS, *requested]))
        written_paths = _write_files(output_directory, contents, force=options.force)

        for path in written_paths:
            announce(f"Wrote {path}")
        if contents[CARD_FILE] and output_directory / CARD_FILE not in written_paths:
            announce(f"Kept your own {CARD_FILE}. For a dataset card, export to another directory.")
        withheld = [name for name in private_columns if name not in requested]
        if not study.fetch_value("SELECT 1 FROM judgments WHERE interpretation != '' LIMIT 1"):
            withheld = [name for name in withheld if name != INTERPRETATION]
        if withheld:
            announce(f"Not published: {format_names(withheld)}. To add one, use `columns=`.")
        announce(f"On another platform, ask for {study.design.raters} assignments a task.")
        if study.stimulus_set_count < study.design.items:
            announce("Another platform will not keep a rater from seeing two versions.")
    return written_paths


def _list_private_columns(study: Study) -> list[str]:
    names = dict.fromkeys([INTERPRETATION, *list_item_columns(study)])
    return [name for name in names if name not in _PUBLIC_ITEM_COLUMNS]


def _resolve_column(name: str, private_columns: list[str]) -> str:
    """Return the column that `name` refers to, by its own name or by its exported one."""
    columns = [*private_columns, *_PUBLIC_ITEM_COLUMNS]
    if name in columns:
        return name
    for column in columns:
        if name.casefold() in (column.casefold(), get_stimulus_column(column).casefold()):
            return column
    raise InvalidParameterError("columns", name, f"one of {format_names(private_columns, 20)}")


def _iter_files(study: Study, columns: Sequence[str]) -> Iterator[tuple[str, bytes | None]]:
    """Yield each file's name and content. The content is None if the file would have no rows."""
    # Turkle would read a byte-order mark as part of the first column's name.
    yield "items.csv", encode_csv(platforms.iter_item_rows(study), bom=False)
    yield "template.html", platforms.render_template(study).encode()

    judgments = list_judgments(study)
    for round_, file_name in _FILES_BY_ROUND.items():
        selected = (judgment for judgment in judgments if judgment.round == round_)
        yield file_name, _encode_rows(build_rows(study, selected, columns))
    replaced_rows = build_rows(study, list_replaced_judgments(study), columns)
    for row in replaced_rows:
        row["round"] = f"replaced {row['round']}"
    yield "replaced.csv", _encode_rows(replaced_rows)
    yield from iter_dataset_files(study, judgments, columns)


def _encode_rows(rows: list[Row]) -> bytes | None:
    header = list(dict.fromkeys(chain.from_iterable(rows)))
    cells = ([row.get(name) for name in header] for row in rows)
    return encode_csv(chain([header], cells)) if rows else None


def _write_files(directory: Path, contents: dict[str, bytes | None], *, force: bool) -> list[Path]:
    contents_by_path = {directory / name: content for name, content in contents.items()}
    card_path = directory / CARD_FILE
    try:
        if card_path.exists() and CARD_MARKER.encode() not in card_path.read_bytes():
            del contents_by_path[card_path]  # the researcher wrote this README
        for path, content in contents_by_path.items():
            if not force and path.exists() and path.read_bytes() != content:
                raise OutputError(f"{path} exists; choose another directory, or pass `force=True`")
        directory.mkdir(parents=True, exist_ok=True)
        for path, content in contents_by_path.items():
            if content is None:  # an earlier export's file may hold answers that were erased
                path.unlink(missing_ok=True)
            else:
                write_atomically(path, content)
    except OSError as error:
        raise OutputError(f"cannot write {directory} ({error}); choose another path") from error
    return [path for path, content in contents_by_path.items() if content is not None]
