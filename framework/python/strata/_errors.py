"""strata's exceptions, and the text of a plugin's."""

import inspect
import traceback
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

_PACKAGE = Path(__file__).parent


class Diagnostic(NamedTuple):
    """One error in a pipeline. Members that do not apply are None."""

    code: str
    message: str
    fields: dict[str, str]
    stage: str | None = None
    key: str | None = None  # The path within `stage`, or without a stage the path from the root.
    file: str | None = None
    line: int | None = None
    column: int | None = None


class Error(Exception):
    """An error that the user can correct. The message is the command line's.

    `code` is its class, such as "unknown_name", and `fields` has the values that it is about.
    """

    __module__ = "strata"

    def __init__(
        self, *args: object, code: str = "invalid_input", fields: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(*args)
        self.code = code
        self.fields = dict(fields or {})


class PipelineError(Error):
    """All the errors that were found in a pipeline before any work, as `diagnostics`.

    Its own `code` and `fields` are those of the first.
    """

    __module__ = "strata"

    def __init__(
        self,
        *args: object,
        code: str = "invalid_input",
        fields: Mapping[str, str] | None = None,
        diagnostics: Sequence[Diagnostic] = (),
    ) -> None:
        super().__init__(*args, code=code, fields=fields)
        self.diagnostics = list(diagnostics)


def replace_in_error(error: Error, old: str, new: str) -> None:
    """Replaces the text `old` by `new` in the message, fields and diagnostics of `error`."""

    def replace_in_fields(fields: dict[str, str]) -> dict[str, str]:
        return {name: value.replace(old, new) for name, value in fields.items()}

    error.args = (str(error).replace(old, new),)
    error.fields = replace_in_fields(error.fields)
    if isinstance(error, PipelineError):
        error.diagnostics = [
            diagnostic._replace(
                message=diagnostic.message.replace(old, new),
                fields=replace_in_fields(diagnostic.fields),
            )
            for diagnostic in error.diagnostics
        ]


def serialize_exception(exception: BaseException) -> tuple[str, str, dict[str, str]]:
    """Returns the code, the message and the fields with which the engine reports `exception`."""

    def to_utf8_text(value: object) -> str:
        return str(value).encode(errors="replace").decode()

    error = exception if isinstance(exception, Error) else Error()
    fields = {to_utf8_text(name): to_utf8_text(value) for name, value in error.fields.items()}
    return to_utf8_text(error.code), to_utf8_text(_format_exception(exception)), fields


def _format_exception(error: BaseException) -> str:
    """Returns the traceback from the plugin's code on, or the message of strata's own error."""
    frames = error.__traceback__
    while frames and Path(frames.tb_frame.f_code.co_filename).parent == _PACKAGE:
        frames = frames.tb_next
    if frames is None and isinstance(error, Error):
        return str(error)
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()


def warn(text: str) -> None:
    """At the line that called strata."""
    level, frame = 1, inspect.currentframe()
    while frame and Path(frame.f_code.co_filename).parent == _PACKAGE:
        level, frame = level + 1, frame.f_back
    warnings.warn(text, stacklevel=level)
