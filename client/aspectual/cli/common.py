"""What all commands share: options derived from a struct, and text that is safe to print."""

import re
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec import inspect

from aspectual.errors import AspectualError, InvalidParameterError

type CommandDecorator = Callable[[Callable[..., Any]], Callable[..., Any]]

EXIT_SKIPPED, EXIT_INTERRUPTED = 3, 130
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_KEYWORD_ARGUMENT = re.compile(r"""`(\w+)=(|True|\d+|"[^"`]*")`""")
_CLICK_TYPES: dict[type[inspect.Type], type] = {inspect.IntType: int, inspect.FloatType: float}


def bind_options(struct_type: type[msgspec.Struct]) -> Callable[..., CommandDecorator]:
    """Return a version of `click.option` that takes its settings from a field of `struct_type`.

    The field with the option's name supplies the default, the type, the choices, and whether the
    option is a flag or may be repeated. Explicit settings take priority.
    """
    struct_info = inspect.type_info(struct_type)
    assert isinstance(struct_info, inspect.StructType)
    fields = {field.name: field for field in struct_info.fields}

    def create_option(*declarations: str, **settings: Any) -> CommandDecorator:
        field = fields[str(click.Option(declarations).name)]
        derived = _derive_settings(field.type)
        default = field.default.value if isinstance(field.default, Enum) else field.default
        if default not in (msgspec.NODEFAULT, None):
            derived |= {"default": default, "show_default": default not in ("", ())}
        return click.option(*declarations, **(derived | settings))

    return create_option


def pop_options[T: msgspec.Struct](struct_type: type[T], values: dict[str, Any]) -> T:
    """Build `struct_type` from the entries of `values` that are its fields, and remove them."""
    names = [name for name in struct_type.__struct_fields__ if name in values]
    return struct_type(**{name: values.pop(name) for name in names})


def escape_control_characters(text: str) -> str:
    """Replace control characters, so that a user's text cannot send commands to the terminal."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


def format_message(message: str | AspectualError, command: click.Command | None = None) -> str:
    """Return `message` with each parameter that it names shown as a flag of `command`.

    `command` defaults to the running one. See `aspectual.errors` for how parameters are named.
    """
    command = command or click.get_current_context().command
    flags = {
        parameter.name: max(parameter.opts, key=len)
        for parameter in command.params
        if isinstance(parameter, click.Option)
    }

    def format_flag(match: re.Match[str]) -> str:
        name, value = match[1], match[2].removeprefix("True").strip('"')
        return f"{flags[name]} {value}".rstrip() if name in flags else match[0]

    if isinstance(message, InvalidParameterError):
        message = message.format(lambda name: flags.get(name, name))
    return _KEYWORD_ARGUMENT.sub(format_flag, str(message))


def _derive_settings(type_info: inspect.Type) -> dict[str, Any]:
    match type_info:
        case inspect.Metadata(type=inner_type) | inspect.UnionType(types=(inner_type, *_)):
            return _derive_settings(inner_type)
        case inspect.VarTupleType(item_type=item_type):
            return {**_derive_settings(item_type), "multiple": True}
        case inspect.BoolType():
            return {"is_flag": True}
        case inspect.LiteralType(values=values):
            return {"type": click.Choice(values)}
        case inspect.EnumType(cls=enum_type):
            return {"type": click.Choice([member.value for member in enum_type])}
        case inspect.CustomType(cls=cls) if cls is Path:
            return {"type": click.Path(path_type=Path)}
    return {"type": _CLICK_TYPES.get(type(type_info), str)}
