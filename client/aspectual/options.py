"""The base of every command's options struct, which validates its fields through msgspec."""

import os
from collections.abc import Iterable
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
from msgspec import inspect

from aspectual.errors import InputError, InvalidParameterError
from aspectual.formatting import format_names

CommaSeparated = Annotated[tuple[str, ...], msgspec.Meta(extra={"separator": ","})]
"""Names, for which "a, b", ["a", "b"] and ["a,b"] are equivalent."""
PathList = Annotated[tuple[str, ...], msgspec.Meta(min_length=1, description="one or more paths")]
"""Paths, globs or URLs, as strings."""

_SCALAR_DESCRIPTIONS: dict[type[inspect.Type], str] = {
    inspect.BoolType: "True or False",
    inspect.IntType: "an integer",
    inspect.FloatType: "a number",
    inspect.StrType: "a string",
    inspect.NoneType: "None",
}
_BOUND_DESCRIPTIONS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


class Options(msgspec.Struct, frozen=True):
    """A struct whose constructor applies `convert_parameter` to every field.

    Declare a subclass with `frozen=True, kw_only=True`. To check several fields together,
    override `__post_init__` and call this one first.
    """

    def __post_init__(self) -> None:
        for name, annotation in _get_annotations(type(self)).items():
            value = convert_parameter(name, getattr(self, name), annotation)
            msgspec.structs.force_setattr(self, name, value)

    @classmethod
    def from_keywords(cls, options: Self | None = None, /, **keywords: Any) -> Self:
        """Return `options`, or the defaults, with the fields in `keywords` replaced.

        Raises `InputError` for a keyword that is not a field.
        """
        if unknown := keywords.keys() - set(cls.__struct_fields__):
            names = format_names(cls.__struct_fields__, len(cls.__struct_fields__))
            raise InputError(f"there is no option `{min(unknown)}`; expected one of {names}")
        if options is None:
            return cls(**keywords)
        if not isinstance(options, cls):
            raise InvalidParameterError("options", options, f"an instance of {cls.__name__}")
        return cls(**(msgspec.structs.asdict(options) | keywords))


def convert_parameter(name: str, value: object, annotation: Any) -> Any:
    """Return `value` converted to `annotation`, or raise `InvalidParameterError` for `name`.

    Bounds come from `msgspec.Meta`, and choices from a `Literal` or an enum. A `Path` also
    accepts a string. A `tuple[X, ...]` also accepts any iterable, or a single element.
    """
    type_info = inspect.type_info(annotation)
    try:
        return msgspec.convert(_normalize(value, type_info), annotation, dec_hook=_convert_path)
    except msgspec.ValidationError:
        raise InvalidParameterError(name, value, _describe_type(type_info)) from None


@cache
def _get_annotations(struct_type: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(struct_type)}


def _normalize(value: object, type_info: inspect.Type) -> object:
    """Convert the Python values that msgspec would reject for their type alone."""
    match type_info:
        case inspect.Metadata(extra={"separator": str(separator)}):
            elements = _list_elements(value)
            if not all(isinstance(element, str) for element in elements):
                return elements
            names = (" ".join(name.split()) for text in elements for name in text.split(separator))
            return tuple(dict.fromkeys(filter(None, names)))
        case inspect.Metadata(type=inner_type):
            return _normalize(value, inner_type)
        case inspect.UnionType(types=(inner_type, inspect.NoneType())) if value is not None:
            return _normalize(value, inner_type)
        case inspect.VarTupleType(item_type=item_type):
            return [_normalize(element, item_type) for element in _list_elements(value)]
        case inspect.StrType() if isinstance(value, os.PathLike):
            return os.fspath(value)
    # NumPy's integers, but not `bool`.
    return int(value) if isinstance(value, Integral) and not isinstance(value, int) else value


def _list_elements(value: object) -> list[Any]:
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return list(value)
    return [] if value is None else [value]


def _convert_path(expected_type: type, value: object) -> object:
    """Convert a path. msgspec checks any other custom type with `isinstance`."""
    is_path = expected_type is Path and isinstance(value, str | os.PathLike)
    return Path(value) if is_path else value  # type: ignore[arg-type]


def _describe_type(type_info: inspect.Type) -> str:
    match type_info:
        case inspect.Metadata(extra_json_schema={"description": str(description)}):
            return description
        case inspect.Metadata(type=inner_type):
            return _describe_type(inner_type)
        case inspect.UnionType(types=types):
            members = [member for member in types if not isinstance(member, inspect.NoneType)]
            return " or ".join(map(_describe_type, members))
        case inspect.LiteralType(values=values):
            return f"one of {', '.join(map(str, values))}"
        case inspect.EnumType(cls=enum_type):
            return f"one of {', '.join(str(member.value) for member in enum_type)}"
        case inspect.CollectionType(item_type=item_type):
            return f"{_describe_type(item_type)}, or a list of them"
        case inspect.CustomType(cls=cls) if cls is Path:
            return "a path"
    if expected_class := getattr(type_info, "cls", None):
        return f"an instance of {expected_class.__name__}"
    bounds = " and ".join(
        f"{description} {bound:,}"
        for attribute, description in _BOUND_DESCRIPTIONS.items()
        if (bound := getattr(type_info, attribute, None)) is not None
    )
    scalar = _SCALAR_DESCRIPTIONS.get(type(type_info), "a value of another type")
    return f"{scalar} that is {bounds}" if bounds else scalar
