"""Functions as plugins: what all have in common, and `@strata.measure`."""

import inspect
import math
import os
import re
import sys
import types
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, overload

from ._dependencies import SharedState, StateReader
from ._errors import Error, warn
from ._fingerprint import Fingerprint, compute_fingerprint
from ._recorder import Recorder
from ._settings import plain

Function = TypeVar("Function", bound=Callable[..., Any])
Invariance = Literal["none", "permutation", "rotation", "mixing"]

_RESERVED = {"use", "over", "only", "like"}


@dataclass(frozen=True)
class Parameter:
    name: str
    doc: str
    type: str  # "bool", "int", "float", "str", "file" or "any".
    is_list: bool
    is_required: bool
    default: Any
    choices: list[str]


@dataclass(kw_only=True)
class Plugin:
    """A function, as the engine is told of it."""

    name: str
    function: Callable[..., Any]
    parameters: list[Parameter]
    path: str = ""  # Of its script, if a pipeline names that.
    # Both are None in a run without a cache.
    fingerprint: Fingerprint | None = None
    shared_state: SharedState | None = None

    @property
    def code(self) -> str:
        return self.fingerprint.digest if self.fingerprint else ""

    @property
    def makes(self) -> str:
        raise NotImplementedError

    @property
    def summary(self) -> str:
        return self._documentation()[0] or "A Python function."

    @property
    def details(self) -> str:
        return self._documentation()[2]

    def _documentation(self) -> tuple[str, str, str]:
        return (inspect.getdoc(self.function) or "").partition("\n\n")

    def renamed(self, name: str) -> Self:
        return replace(self, name=name)

    def described(self, shared_state: SharedState, path: str = "", context: str = "") -> Self:
        """For one run, with the fingerprint of its code as that is now."""
        fingerprint = compute_fingerprint(vars(self), context)
        if fingerprint.error:
            warn(
                f"What {self.name} depends on cannot be followed ({fingerprint.error!r}), so it "
                "will always run again."
            )
        return replace(self, path=path, fingerprint=fingerprint, shared_state=shared_state)

    def _list_texts(self, given: dict[str, Any], parameter_type: str) -> list[str]:
        """The strings among the arguments and defaults of the parameters of `parameter_type`."""
        values = [
            given.get(each.name, each.default)
            for each in self.parameters
            if each.type == parameter_type
        ]
        items = [item for each in values for item in (each if isinstance(each, list) else [each])]
        return [item for item in items if isinstance(item, str)]

    def _create_state_reader(self, given: dict[str, Any]) -> StateReader | None:
        if self.fingerprint is None or self.shared_state is None:
            return None
        declared_paths = [path for path in self._list_texts(given, "file") if os.path.isabs(path)]
        return StateReader(self.fingerprint, self.shared_state, self.name, declared_paths)

    def create_recorder(self, given: dict[str, Any]) -> Recorder | None:
        reader = self._create_state_reader(given)
        texts = self._list_texts(given, "str") + self._list_texts(given, "any")
        return Recorder(reader, texts) if reader else None

    def is_trace_current(self, trace: str, given: dict[str, Any]) -> bool:
        reader = self._create_state_reader(given)
        with self.beside_its_script():
            return reader is not None and reader.is_trace_current(trace)

    def call_recorded(self, recorder: Recorder | None, function: partial[Any]) -> Any:
        """Calls `function`, which runs the user's code."""
        with self.beside_its_script():
            return recorder.call(function) if recorder else function()

    def call(self, recorder: Recorder | None, function: partial[Any]) -> Any:
        """As `call_recorded`, and raises Error if an array in the fingerprint has changed."""
        returned = self.call_recorded(recorder, function)
        for array in self.fingerprint.arrays if self.fingerprint else ():
            array.require_unchanged()
        return returned

    @contextmanager
    def beside_its_script(self) -> Iterator[None]:
        with importing_from(os.path.dirname(self.path)):
            yield

    def keywords(self, given: dict[str, Any]) -> dict[str, Any]:
        for parameter in self.parameters:
            if parameter.type == "file" and parameter.name in given:
                value = given[parameter.name]
                given[parameter.name] = list(map(Path, value)) if parameter.is_list else Path(value)
        return given


# Those that this session has defined, by name. A script's are its pipeline's alone.
defined: dict[str, Plugin] = {}
_collectors: list[dict[str, Plugin]] = [defined]


class Chosen:
    """The plugins of one call. All but the latest function of a name get numbers."""

    def __init__(self, plugins: Mapping[str, Plugin]) -> None:
        self._by_name = dict(plugins)

    def name_of(self, plugin: Plugin) -> str:
        name, number = plugin.name, 1
        while (
            defined.get(name, plugin) is not plugin
            or self._by_name.setdefault(name, plugin) is not plugin
        ):
            number += 1
            name = f"{plugin.name}_{number}"
        return name

    def with_names(self, value: Any) -> Any:
        """A pipeline, or a part of one, with names in place of its functions."""
        if hasattr(value, "strata_plugin"):
            return self.name_of(value.strata_plugin)
        if isinstance(value, Mapping):
            return {key: self.with_names(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.with_names(item) for item in value]
        return value

    def described(self, with_code: bool = True) -> list[Plugin]:
        plugins = [plugin.renamed(name) for name, plugin in self._by_name.items()]
        shared_state = SharedState()
        return [plugin.described(shared_state) for plugin in plugins] if with_code else plugins


@contextmanager
def collecting() -> Iterator[dict[str, Plugin]]:
    _collectors.append({})
    try:
        yield _collectors[-1]
    finally:
        _collectors.pop()


@contextmanager
def importing_from(folder: str) -> Iterator[None]:
    """Without bytecode files, which miss an edit within the second that they were made in."""
    if not folder:
        yield
        return
    kept, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, folder)
    try:
        yield
    finally:
        sys.dont_write_bytecode = kept
        sys.path.remove(folder)


def register(plugin: Plugin) -> None:
    if not re.fullmatch(r"[a-z0-9_]+\.[a-z0-9_]+", plugin.name):
        raise Error(
            f"'{plugin.name}' cannot be a plugin's name. Give a `name` of small letters, digits "
            "and '_'."
        )
    plugin.function.strata_plugin = plugin  # type: ignore[attr-defined]
    _collectors[-1][plugin.name] = plugin


def full_name(kind: str, name: str | None, function: Callable[..., Any]) -> str:
    if not callable(function) or not hasattr(function, "__dict__") or inspect.ismethod(function):
        raise Error(f"A plugin is made of a function, and not of {function!r}.")
    name = name or getattr(function, "__name__", "").lower()
    return name if "." in name else f"{kind}.{name}"


def hint_of(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    """Its annotation, less any `| None`. Without one, the type of its default."""
    hint = parameter.annotation
    if isinstance(hint, str):
        holder = types.SimpleNamespace(__annotations__={"hint": hint})
        try:
            names = inspect.unwrap(function).__globals__
            hint = typing.get_type_hints(holder, names, None, include_extras=True)
        except (NameError, AttributeError):
            return Any
        hint = hint["hint"]
    if hint is parameter.empty:
        return type(parameter.default) if isinstance(parameter.default, _SCALARS) else Any
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        kinds = [kind for kind in typing.get_args(hint) if kind is not types.NoneType]
        return kinds[0] if len(kinds) == 1 else Any
    return hint


_SCALARS = (bool, int, float, str, os.PathLike)


def to_parameter(function: Callable[..., Any], given: inspect.Parameter) -> Parameter:
    if given.kind not in (given.POSITIONAL_OR_KEYWORD, given.KEYWORD_ONLY):
        raise Error(f"A pipeline gives parameters by name, so a plugin cannot have `{given}`.")
    if given.name in _RESERVED:
        raise Error(f"Every stage has a key `{given.name}`. Give the parameter another name.")
    hint, doc = hint_of(function, given), f"The function's `{given.name}`."
    if typing.get_origin(hint) is typing.Annotated:
        hint, doc = hint.__origin__, str(hint.__metadata__[0])
    is_list = typing.get_origin(hint) in (list, Sequence)
    if is_list:
        hint = (typing.get_args(hint) or [Any])[0]
    choices = list(typing.get_args(hint)) if typing.get_origin(hint) is Literal else []
    if choices and all(isinstance(choice, str) for choice in choices):
        kind = "str"
    elif isinstance(hint, type) and issubclass(hint, os.PathLike):
        kind = "file"
    else:
        kind, choices = hint.__name__ if hint in (bool, int, float, str) else "any", []
    is_required = given.default is given.empty
    default = None if is_required or kind == "any" else plain(given.default)
    return Parameter(given.name, doc, kind, is_list, is_required, default, choices)


@dataclass(frozen=True)
class Traits:
    method: str
    symmetric: bool
    range: tuple[float, float]
    invariance: str
    ignores_scale: bool
    ignores_shift: bool
    is_distance: bool
    most_points: int | None


@dataclass(kw_only=True)
class Measure(Plugin):
    traits: Traits
    # By arguments. The calls of concurrent tasks interleave, so those with equal ones share it.
    recorders: dict[str, Recorder | None] = field(default_factory=dict, init=False)

    @property
    def makes(self) -> str:
        return "pairs"

    def renamed(self, name: str) -> Self:
        return replace(self, name=name, traits=replace(self.traits, method=name.partition(".")[2]))

    def _get_recorder(self, given: dict[str, Any]) -> Recorder | None:
        key = repr(given)
        if key not in self.recorders:
            self.recorders[key] = self.create_recorder(given)
        return self.recorders[key]

    def get_trace(self, given: dict[str, Any]) -> str:
        recorder = self._get_recorder(given)
        return recorder.get_trace() if recorder else ""

    def compare(self, a: Any, b: Any, given: dict[str, Any]) -> float:
        recorder = self._get_recorder(given)
        value = self.call(recorder, partial(self.function, a, b, **self.keywords(given)))
        if (
            isinstance(value, str)
            or not hasattr(value, "__float__")
            or getattr(value, "shape", None)
        ):
            shape = f" of the shape {tuple(value.shape)}" if hasattr(value, "shape") else ""
            raise Error(f"A measure returns one number, and not a {type(value).__name__}{shape}.")
        if "complex" in str(getattr(value, "dtype", "")):
            raise Error(f"A measure returns a real number, and not {value}.")
        return float(value)


@overload
def measure(function: Function, /) -> Function: ...
@overload
def measure(
    *,
    name: str | None = None,
    symmetric: bool = False,
    range: tuple[float, float] = ...,
    invariance: Invariance = "none",
    ignores_scale: bool = False,
    ignores_shift: bool = False,
    is_distance: bool = False,
    most_points: int | None = None,
) -> Callable[[Function], Function]: ...
def measure(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    symmetric: bool = False,
    range: tuple[float, float] = (-math.inf, math.inf),
    invariance: Invariance = "none",
    ignores_scale: bool = False,
    ignores_shift: bool = False,
    is_distance: bool = False,
    most_points: int | None = None,
) -> Function | Callable[[Function], Function]:
    """Makes a function of two arrays, points × neurons, the measure `similarity.NAME`.

    Its further parameters become the measure's keys. The keywords here are its promises, which
    `strata test` checks.
    """
    if invariance not in typing.get_args(Invariance):
        raise Error(f"`invariance` is one of {typing.get_args(Invariance)}, not {invariance!r}.")
    if len(range) != 2 or not range[0] < range[1]:
        raise Error(f"`range` is the least value and the greatest, not {range!r}.")
    if most_points is not None and not (isinstance(most_points, int) and most_points > 1):
        raise Error(f"`most_points` is a whole number over 1, not {most_points!r}.")

    def decorate(function: Function) -> Function:
        plugin_name = full_name("similarity", name, function)
        given = list(inspect.signature(function).parameters.values())
        if len(given) < 2:
            raise Error(f"A measure takes two arrays, and {plugin_name} does not.")
        traits = Traits(
            method=plugin_name.partition(".")[2],
            symmetric=bool(symmetric),
            range=(float(range[0]), float(range[1])),
            invariance=invariance,
            ignores_scale=bool(ignores_scale),
            ignores_shift=bool(ignores_shift),
            is_distance=bool(is_distance),
            most_points=most_points,
        )
        parameters = [to_parameter(function, each) for each in given[2:]]
        register(Measure(name=plugin_name, function=function, parameters=parameters, traits=traits))
        return function

    return decorate if function is None else decorate(function)
