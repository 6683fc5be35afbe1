"""What the engine is asked."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypedDict

from .__main__ import PROGRAM
from ._display import Display
from ._errors import Error
from ._plugins import Plugin

PathLike = str | os.PathLike[str]


@dataclass
class Request:
    """All that a run takes besides its pipeline."""

    display: Display
    plugins: list[Plugin]
    out: str | None
    jobs: int | None
    is_in_memory: bool = False  # It reads arrays that may change, and so uses no cache.
    cache: str = ""
    memory: str | None = None
    keep_going: bool = False
    slurm: dict[str, Any] | None = None
    program: list[str] = field(default_factory=PROGRAM.copy)
    # Called while `out` is still locked, with the names of its stages that have other overrides.
    on_committed: Callable[[list[str]], None] | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None:
            self.jobs = whole_number("jobs", self.jobs, 1, 4096)


class Failure(TypedDict):
    """A failed task, as the engine returns it."""

    task: str  # "'trained' (train.adam) at seed=1"
    stage: str
    plugin: str
    code: str
    message: str
    fields: dict[str, str]


def format_failure(failure: Failure) -> str:
    return f"{failure['task']} failed. {failure['message']}"


def make_failure_error(failures: list[Failure]) -> Error:
    """Returns an Error that lists all `failures`, and has the code and the fields of the first."""
    message = "\n".join(map(format_failure, failures))
    return Error(message, code=failures[0]["code"], fields=failures[0]["fields"])


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not least <= value <= most:
        raise Error(
            f"`{name}` takes a whole number from {least} to {most}, not {value!r}.",
            code="out_of_range",
            fields={"name": name, "value": repr(value)},
        )
    return int(value)
