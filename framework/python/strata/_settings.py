"""Python's values as a pipeline's."""

import os
import re
from collections.abc import Mapping
from typing import Any

from . import _native
from ._errors import Error


def plain(value: Any) -> Any:
    """As None, bool, int, float, str, list and dict alone. A dict loses its None values."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple | range):
        if any(item is None for item in value):
            raise Error(f"A pipeline's list cannot hold None, as {value!r} does.")
        return [plain(item) for item in value]
    return value


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _native.to_toml(name)


def _lines(table: Mapping[str, Any]) -> list[str]:
    return [f"{_key(key)} = {_native.to_toml(value)}" for key, value in table.items()]


def pipeline_text(pipeline: Mapping[str, Any]) -> str:
    """TOML with a line for each key of a stage, so that a fault's line shows just that key."""
    document = plain(pipeline)
    tables = {key: value for key, value in document.items() if isinstance(value, dict)}
    lines = _lines({key: value for key, value in document.items() if key not in tables})
    for name, table in tables.items():
        lines.append(f"[{_key(name)}]")
        for key, value in table.items():
            if name == "stage" and isinstance(value, dict) and value:
                lines += [f"{_key(key)}.{line}" for line in _lines(value)]
            else:
                lines += _lines({key: value})
    return "\n".join(lines) + "\n"


def assignments(settings: Mapping[str, Any]) -> list[str]:
    """As `--set` takes them."""
    for key, value in settings.items():
        if value is None:
            raise Error(f"`set` gives None for {key}. A pipeline has no such value.")
    return [f"{key}={_native.to_toml(plain(value))}" for key, value in settings.items()]
