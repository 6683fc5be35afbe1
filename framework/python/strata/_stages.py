"""`@strata.stage`: a function that makes activations or tables."""

import glob
import inspect
import math
import re
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePosixPath
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from ._arrays import Buffer, Layers, named_arrays, to_buffer, to_numbers
from ._errors import Error
from ._plugins import Function, Plugin, full_name, hint_of, register, to_parameter
from ._recorder import Recorder
from ._results import RawTable, to_frame
from ._settings import plain

Shapes = Mapping[str, Any] | Callable[..., Any]

_EPSILONS = {"bfloat16": 2.0**-7, "float16": 2.0**-10, "float64": 2.0**-52}
_SINGLE_EPSILON = 2.0**-23


@dataclass
class Output:
    """All that a stage makes. A parameter with this annotation takes another stage's.

    `tables` are DataFrames by name, and `files` bytes by name, which go to the results folder.
    `axes` is set in an input, and tells apart those that `over` gathers.
    """

    layers: Any = None
    tables: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    score: float | None = None
    verdicts: Sequence[str] = ()
    axes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Input:
    name: str
    is_required: bool
    is_gathered: bool


@dataclass(frozen=True)
class LayerOutline:
    name: str
    shape: tuple[int, ...]
    roles: list[str]
    epsilon: float
    item_bytes: int
    given_mask: Any

    @property
    def mask(self) -> Buffer | None:
        return None if self.given_mask is None else to_buffer("mask", self.given_mask)

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.item_bytes


@dataclass(frozen=True)
class Outline:
    tables: list[RawTable]
    layers: list[LayerOutline]


@dataclass(frozen=True)
class Content:
    tables: list[RawTable]
    arrays: list[NDArray[Any]]
    files: dict[str, bytes]
    score: float | None
    verdicts: list[str]
    trace: str


def _outline_layers(declared: Any) -> list[LayerOutline]:
    examples = Layers(declared)
    shapes = examples.copy()
    shapes.update({name: tuple(getattr(x, "shape", x)) for name, x in examples.items()})
    layouts, masks = shapes.layouts, shapes.masks
    outlines = []
    for name, shape in shapes.items():
        roles = layouts.get(name, ["points", "neurons"][: max(len(shape), 1)])
        if len(roles) != len(shape) or not all(isinstance(x, int) and x > 0 for x in shape):
            raise Error(f"The layer '{name}' cannot have the shape {shape}. Is a `layout` missing?")
        kind = str(getattr(examples[name], "dtype", "")).removeprefix("torch.")
        epsilon, item_bytes = _EPSILONS.get(kind, _SINGLE_EPSILON), 8 if kind == "float64" else 4
        mask = masks.get(name) if "tokens" in roles or shapes.has_own_annotations else None
        outlines.append(LayerOutline(name, shape, roles, epsilon, item_bytes, mask))
    return outlines


def _require_declared_annotations(layers: Layers, outline: Outline) -> None:
    layouts, masks = layers.layouts if layers.has_own_annotations else {}, layers.masks
    for layer in outline.layers:
        roles = layouts.get(layer.name, layer.roles)
        if any(a != b and {a, b} != {"channels", "neurons"} for a, b in zip(roles, layer.roles)):
            raise Error(
                f"The layer '{layer.name}' has the layout {roles}, and {layer.roles} is declared. "
                "Declare the layers by an example capture, or as "
                "`layers=strata.Layers(shapes, layout=layout)`."
            )
        if not _is_declared(masks.get(layer.name), layer.given_mask):
            raise Error(
                "The layers have a mask that is not the declared one. Declare them as "
                "`layers=strata.Layers(shapes, mask=mask)`."
            )


def _is_declared(mask: Any, declared: Any) -> bool:
    """Layers that bring no mask get the declared one."""
    if mask is None:
        return True
    kept = to_numbers("mask", mask) != 0
    if declared is None:
        return bool(kept.all())
    return np.array_equal(kept, to_numbers("mask", declared) != 0)


def _to_table(name: str, given: Any) -> RawTable:
    import pandas

    if not re.fullmatch(r"[\w-]+", name):
        raise Error(f"'{name}' cannot be a table's name. Use letters, digits, '_' and '-'.")
    if isinstance(given, Mapping) and all(np.ndim(value) == 0 for value in given.values()):
        given = [given]
    frame = pandas.DataFrame(given)
    has_labels = len(frame) > 0 and not pandas.api.types.is_integer_dtype(frame.index)
    if has_labels or any(frame.index.names):
        frame = frame.reset_index()
    cells = np.where(frame.notna(), frame.astype(object), np.array(None))
    rows = [[plain(cell) for cell in row] for row in cells]
    return name, [str(column) for column in frame.columns], rows


def _to_input(parts: Any) -> Output:
    axes, given, tables, files, verdicts = parts
    layers, masks = Layers(), {}
    for name, values, (features, height, width), has_tokens, kept in given:
        if has_tokens:
            layers[name] = values.reshape(-1, features, height).transpose(0, 2, 1)
        else:
            layers[name] = (
                values.reshape(-1, features, height, width) if height * width > 1 else values
            )
        if kept:
            masks[name] = np.zeros((len(kept), height * width), bool)
            for row, positions in zip(masks[name], kept):
                row[positions] = True
            masks[name] = masks[name] if has_tokens else masks[name].reshape(-1, height, width)
    layers.mask = {glob.escape(name): mask for name, mask in masks.items()}
    frames = {table[0]: to_frame(table) for table in tables}
    return Output(layers, frames, files, verdicts=verdicts, axes=axes)


@dataclass(kw_only=True)
class Stage(Plugin):
    inputs: list[Input]
    layers: Shapes | None
    tables: Mapping[str, Sequence[str]]
    seconds: float
    solved_over: float | None
    solved_under: float | None

    @property
    def makes(self) -> str:
        return "findings" if self.layers is None else "activations"

    def _declared_layers(self, given: dict[str, Any], recorder: Recorder | None) -> Any:
        if not callable(self.layers):
            return self.layers
        arguments = inspect.signature(self.function).bind_partial(**self.keywords(dict(given)))
        arguments.apply_defaults()
        wanted = inspect.signature(self.layers).parameters
        keywords = {k: v for k, v in arguments.arguments.items() if k in wanted}
        # While planning too, since the function may store what it reads for the tasks.
        recorder = recorder or self.create_recorder(given)
        return self.call_recorded(recorder, partial(self.layers, **keywords))

    def outline(self, given: dict[str, Any], recorder: Recorder | None = None) -> Outline:
        tables: list[RawTable] = [(name, list(each), []) for name, each in self.tables.items()]
        declared = self._declared_layers(given, recorder)
        if declared is None:
            return Outline(tables, [])
        layers = _outline_layers(declared)
        if len({layer.shape[layer.roles.index("points")] for layer in layers}) != 1:
            raise Error("`layers` must declare at least one layer, and all with the same points.")
        return Outline(tables, layers)

    def _to_output(self, returned: Any) -> Output:
        if isinstance(returned, Output):
            return returned
        if self.layers is not None:
            return Output(layers=returned)
        if returned is None:
            raise Error("The function returns nothing. Return a DataFrame or a strata.Output.")
        values = list(returned.values()) if isinstance(returned, Mapping) else [returned]
        if (
            values
            and all(hasattr(value, "columns") for value in values)
            and values[0] is not returned
        ):
            return Output(tables=returned)
        if any(np.ndim(value) > 1 and not hasattr(value, "columns") for value in values):
            return Output(layers=returned)
        return Output(tables={next(iter(self.tables), "table"): returned})

    def _arrays(self, made: Any, outline: Outline) -> list[NDArray[Any]]:
        if made is None and self.layers is None:
            return []
        arrays = {name: to_numbers(name, each) for name, each in named_arrays(made).items()}
        shapes = {name: array.shape for name, array in arrays.items()}
        if shapes != {layer.name: layer.shape for layer in outline.layers}:
            raise Error(
                "A pipeline is planned before it runs, so a stage declares its layers. This one "
                f"makes @strata.stage(layers={shapes}), and declares "
                f"{ {layer.name: layer.shape for layer in outline.layers} or 'none' }."
            )
        if isinstance(made, Layers):
            _require_declared_annotations(made, outline)
        flat = []
        for layer in outline.layers:
            if not np.isfinite(arrays[layer.name]).all():
                raise Error(f"The layer '{layer.name}' holds NaN or infinity.")
            flat.append(np.ascontiguousarray(arrays[layer.name], f"f{layer.item_bytes}").ravel())
        return flat

    def _tables(self, made: Mapping[str, Any]) -> list[RawTable]:
        tables = {name: _to_table(name, table) for name, table in made.items()}
        for name, columns in self.tables.items():
            if name not in tables or tables[name][1] != list(columns):
                found = {name: table[1] for name, table in tables.items()}
                raise Error(f"The stage declares the table '{name}' {columns}, and makes {found}.")
        return list(tables.values())

    def _score(self, output: Output) -> float | None:
        has_limit = self.solved_over is not None or self.solved_under is not None
        if has_limit != (output.score is not None):
            raise Error("A `score` in the output and `solved_over` or `solved_under` go together.")
        if has_limit and "summary" in output.tables:
            raise Error("The table 'summary' is for the score. Give yours another name.")
        return None if output.score is None else float(output.score)

    def run(self, given: dict[str, Any], inputs: dict[str, list[Any]]) -> Content:
        recorder = self.create_recorder(given)
        outline = self.outline(given, recorder)
        keywords = self.keywords(given)
        for each in self.inputs:
            items = [_to_input(parts) for parts in inputs[each.name]]
            if not each.is_gathered and len(items) > 1:
                raise Error(f"`over` gathers `{each.name}`. Annotate it as list[strata.Output].")
            if items:
                keywords[each.name] = items if each.is_gathered else items[0]
        output = self._to_output(self.call(recorder, partial(self.function, **keywords)))
        for name, data in output.files.items():
            path = PurePosixPath(name)
            if not isinstance(data, bytes) or path.is_absolute() or ".." in path.parts:
                raise Error(f"A file is bytes under a relative name, and '{name}' is not.")
        verdicts = [output.verdicts] if isinstance(output.verdicts, str) else output.verdicts
        return Content(
            tables=self._tables(output.tables),
            arrays=self._arrays(output.layers, outline),
            files=dict(output.files),
            score=self._score(output),
            verdicts=[str(verdict) for verdict in verdicts],
            trace=recorder.get_trace() if recorder else "",
        )


@overload
def stage(function: Function, /) -> Function: ...
@overload
def stage(
    *,
    name: str | None = None,
    layers: Shapes | None = None,
    tables: Mapping[str, Sequence[str]] | None = None,
    solved_over: float | None = None,
    solved_under: float | None = None,
    seconds: float = 10,
) -> Callable[[Function], Function]: ...
def stage(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    layers: Shapes | None = None,
    tables: Mapping[str, Sequence[str]] | None = None,
    solved_over: float | None = None,
    solved_under: float | None = None,
    seconds: float = 10,
) -> Function | Callable[[Function], Function]:
    """Makes a function the stage `python.NAME`, whose keys are its parameters.

    It returns layers, a table or an Output. A stage that makes layers declares their shapes in
    `layers`: as a dict, or as a function of any of its parameters that returns the shapes or
    examples. `tables` declares columns, for stages that check them, such as `analysis.plot`.
    `seconds` is about how long a task takes.
    """
    if solved_over is not None and solved_under is not None:
        raise Error("Give `solved_over` or `solved_under`, not both.")
    if not 0 <= seconds < math.inf:
        raise Error(f"`seconds` is how long a task takes, not {seconds}.")

    def decorate(function: Function) -> Function:
        plugin_name = full_name("python", name, function)
        inputs, parameters = [], []
        for given in inspect.signature(function).parameters.values():
            hint = hint_of(function, given)
            if hint is Output or typing.get_args(hint) == (Output,):
                inputs.append(Input(given.name, given.default is given.empty, hint is not Output))
            else:
                parameters.append(to_parameter(function, given))
        register(
            Stage(
                name=plugin_name,
                function=function,
                parameters=parameters,
                inputs=inputs,
                layers=layers,
                tables=tables or {},
                seconds=float(seconds),
                solved_over=None if solved_over is None else float(solved_over),
                solved_under=None if solved_under is None else float(solved_under),
            )
        )
        return function

    return decorate if function is None else decorate(function)
