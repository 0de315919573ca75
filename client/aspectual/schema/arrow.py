"""The Arrow schema of a candidate, derived from its struct."""

import pyarrow as pa
from msgspec import inspect

from aspectual.schema.candidate import FIELD_TYPES

_SCALAR_TYPES: dict[type[inspect.Type], pa.DataType] = {
    inspect.BoolType: pa.bool_(),
    inspect.IntType: pa.int64(),
    inspect.FloatType: pa.float64(),
    inspect.StrType: pa.string(),
    inspect.EnumType: pa.string(),
}
# Metadata fields are JSON in `kept`, because their types can change from one record to the next.
_SOURCE_TYPE = pa.struct({"path": pa.string(), "line": pa.int64(), "kept": pa.string()})


def _derive_type(type_info: inspect.Type) -> pa.DataType:
    match type_info:
        case inspect.CollectionType(item_type=item_type):
            return pa.list_(_derive_type(item_type))
        case inspect.StructType(fields=fields):
            return pa.struct((field.name, _derive_type(field.type)) for field in fields)
    return _SCALAR_TYPES[type(type_info)]


CANDIDATE_SCHEMA = pa.schema(
    (name, _SOURCE_TYPE if name == "source" else _derive_type(type_info))
    for name, type_info in FIELD_TYPES.items()
    if name != "extra"
)
"""The columns of a Parquet candidate file. User-defined columns follow them."""
