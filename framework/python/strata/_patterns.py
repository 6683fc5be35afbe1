"""Patterns of layer names: `*` matches within one part of a name, and `**` any number of parts."""

import fnmatch
import re
from collections.abc import Collection, Mapping
from typing import TypeVar

from ._errors import Error

Value = TypeVar("Value")


def _match_parts(pattern: list[str], name: list[str]) -> bool:
    if not pattern or not name:
        return pattern == name
    if pattern[0] == "**":
        return any(_match_parts(pattern[1:], name[i:]) for i in range(len(name) + 1))
    return fnmatch.fnmatchcase(name[0], pattern[0]) and _match_parts(pattern[1:], name[1:])


def match_pattern(pattern: str, name: str) -> bool:
    return _match_parts(pattern.split("."), name.split("."))


def assign_by_pattern(
    keyword: str, values: Mapping[str, Value], names: Collection[str]
) -> dict[str, Value]:
    """For each of `names`, the value of the first pattern that matches it, with or without `#2`."""
    assigned: dict[str, Value] = {}
    for pattern, value in values.items():
        matches = [
            name
            for name in names
            if any(match_pattern(str(pattern), x) for x in (name, re.sub(r"#\d+", "", name)))
        ]
        if not matches:
            raise Error(
                f"The pattern '{pattern}' of `{keyword}` matches no layer. "
                f"The layers are {', '.join(names)}."
            )
        assigned = dict.fromkeys(matches, value) | assigned
    return assigned
