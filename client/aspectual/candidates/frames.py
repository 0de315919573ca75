"""Candidates as a pandas data frame."""

from typing import TYPE_CHECKING

from msgspec import inspect

from aspectual.candidates.files import CandidateSource, iter_candidates
from aspectual.candidates.flat import COLUMN_TYPES, flatten_candidate, list_columns
from aspectual.errors import MissingExtraError

if TYPE_CHECKING:
    import pandas

# Otherwise pandas infers floats for integers with nulls, and objects for empty columns.
_DTYPES = {inspect.IntType: "Int64", inspect.FloatType: "float64"}


def to_frame(candidates: CandidateSource) -> "pandas.DataFrame":
    """Return one flat row for each candidate of an iterable or of a candidate file.

    The columns are those of the CSV format, such as `anchor_lemma` and `source_line`, but `events`
    holds lists of dicts. Saved as CSV, Parquet or JSON, the frame is a candidate file.
    """
    try:
        import pandas
    except ModuleNotFoundError as error:
        raise MissingExtraError("pandas", "a data frame") from error
    records = list(iter_candidates(candidates))
    frame = pandas.DataFrame(map(flatten_candidate, records), columns=list_columns(records))
    dtypes = {
        name: _DTYPES[column_type]
        for name, column_type in COLUMN_TYPES.items()
        if column_type in _DTYPES and name in frame
    }
    if any(not isinstance(record.source.get("index", 0), int) for record in records):
        del dtypes["source_index"]  # a corpus's own `index` may have any type
    return frame.astype(dtypes)
