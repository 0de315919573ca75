"""Errors that a user can act on. Each message names the cause and the fix.

A message names a parameter as a Python keyword argument in backticks: `sheet=`, `force=True` or
`format="text"`. The command line shows these as --sheet, --force and --format text.
"""

from collections.abc import Callable


class AspectualError(Exception):
    """The base of every error that this project raises on purpose."""


class InputError(AspectualError):
    """A file, option or request that cannot be used as given."""


class InvalidParameterError(InputError):
    """A parameter whose value cannot be used. The command line shows `parameter` as its flag."""

    def __init__(self, parameter: str, value: object, expected: str) -> None:
        super().__init__(parameter, value, expected)
        self.parameter, self.value, self.expected = parameter, value, expected

    def __str__(self) -> str:
        return self.format(str)

    def format(self, format_parameter: Callable[[str], str]) -> str:
        """Return the message, with the parameter's name passed through `format_parameter`."""
        return f"{format_parameter(self.parameter)} is {self.value!r}; expected {self.expected}"


class OutputError(AspectualError):
    """An output that cannot be written, or not without losing something."""


class ServerError(AspectualError):
    """A server that cannot be started or reached, or that refused a call."""


class ModelError(AspectualError):
    """A model that cannot be fetched, loaded or trusted."""


class MissingExtraError(AspectualError):
    """A feature whose optional dependencies are not installed."""

    def __init__(self, extra: str, purpose: str) -> None:
        super().__init__(extra, purpose)

    def __str__(self) -> str:
        extra, purpose = self.args
        return (
            f"{purpose} needs the '{extra}' extra: install aspectual again with it, as in"
            f" pip install '.[{extra}]' in a checkout, 'FILE.whl[{extra}]' or"
            f" 'aspectual[{extra}] @ git+URL'"
        )
