"""A model's arguments for some inputs, and which dimension of each indexes those inputs."""

import dataclasses
import inspect
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from ._errors import Error

# Tokens × tokens, whatever the number of inputs is.
_SHARED_MASKS = ("mask", "src_mask", "tgt_mask", "memory_mask", "attn_mask")


def is_array(value: Any) -> bool:
    return hasattr(value, "__array__") and not isinstance(value, np.generic)


def is_graph(value: Any) -> bool:
    """Whether it is a container of a whole graph, such as PyTorch Geometric's `Data`."""
    return hasattr(value, "num_nodes") and hasattr(value, "clone") and hasattr(value, "to")


def get_positional_parameters(model: nn.Module) -> list[inspect.Parameter]:
    parameters = inspect.signature(model.forward).parameters.values()
    return [x for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]


def _find_first_weight(model: nn.Module) -> Tensor | None:
    return next(itertools.chain(model.parameters(), model.buffers()), None)


@dataclass(frozen=True)
class Batch:
    """The arguments are flattened into `values`, so that tensors within tuples are sliced too."""

    values: list[Any]
    names: list[str]  # Of each value's argument.
    batch_axes: list[int | None]  # None for a value that every batch gets whole.
    structure: Any  # Of the arguments by name.
    positional_count: int
    size: int
    is_divisible: bool  # False if the inputs are the vertices of one graph.

    def select_rows(self, rows: range | list[int]) -> "Batch":
        index = slice(rows.start, rows.stop) if isinstance(rows, range) else rows
        values = [
            value if axis is None else value[(*[slice(None)] * axis, index)]
            for value, axis in zip(self.values, self.batch_axes)
        ]
        return dataclasses.replace(self, values=values, size=len(rows))

    def split(self, max_size: int) -> Iterator["Batch"]:
        for start in range(0, self.size, max_size):
            yield self.select_rows(range(start, min(start + max_size, self.size)))

    def count_tokens(self) -> int:
        """The length of the first argument's first dimension other than the batch's, or else 0."""
        for value, axis in zip(self.values, self.batch_axes):
            if axis is not None and value.ndim > 1:
                return int(value.shape[1 - axis])
        return 0

    def copy_to_model(self, model: nn.Module) -> "Batch":
        """On the model's device. A copy, since a model may work in place on its input."""
        weight = _find_first_weight(model)

        def copy_value(value: Any) -> Any:
            if isinstance(value, Tensor):
                return value.to(value.device if weight is None else weight.device, copy=True)
            if is_graph(value):
                return value.clone() if weight is None else value.clone().to(weight.device)
            return value

        return dataclasses.replace(self, values=list(map(copy_value, self.values)))

    def call_model(self, model: nn.Module) -> Any:
        arguments = list(pytree.tree_unflatten(self.values, self.structure).items())
        positional = [value for _, value in arguments[: self.positional_count]]
        return model(*positional, **dict(arguments[self.positional_count :]))


def _convert_array(value: Any, model: nn.Module) -> Any:
    """NumPy's usual float64 is seldom meant, so its floats get the model's precision."""
    if isinstance(value, Tensor) or not is_array(value):
        return value
    tensor, weight = torch.from_numpy(np.array(value, order="C")), _find_first_weight(model)
    if weight is None or not (weight.is_floating_point() or weight.is_complex()):
        return tensor
    if tensor.is_complex():
        return tensor.to(weight.dtype.to_complex())
    return tensor.to(weight.dtype.to_real()) if tensor.is_floating_point() else tensor


def _name_arguments(item: Any, model: nn.Module) -> tuple[dict[str, Any], int]:
    """The arguments by name in the order of the signature, and how many are positional."""
    signature = inspect.signature(model.forward).parameters
    if isinstance(item, Mapping) and not is_graph(item):
        return {name: item[name] for name in signature if name in item} | dict(item), 0
    values = item if isinstance(item, tuple) else (item,)
    names = [parameter.name for parameter in get_positional_parameters(model)]
    is_variadic = any(x.kind == x.VAR_POSITIONAL for x in signature.values())
    if len(names) == 1 and len(values) > 1 and not is_variadic:
        values = (values,)
    names += [f"argument {index}" for index in range(len(names), len(values))]
    return dict(zip(names, values)), len(values)


def _describes_edges(name: str, value: Any) -> bool:
    """Whether it is a sparse matrix, or is named as edges or an adjacency matrix are."""
    if not isinstance(value, Tensor):
        return is_graph(value)
    is_named = name.startswith(("edge", "adj")) and value.ndim <= 2
    return is_named or value.layout != torch.strided


def _find_batch_axis(name: str, value: Any, size: int, batch_first: bool) -> int | None:
    if not isinstance(value, Tensor) or value.ndim == 0 or _describes_edges(name, value):
        return None
    if name in _SHARED_MASKS and value.ndim == 2 and value.shape[0] == value.shape[1]:
        return None
    axes = [0] if batch_first or value.ndim == 1 or name.endswith("mask") else [1]
    if value.ndim == 3:  # A recurrent state is layers × inputs × features.
        axes.append(1)
    return next((axis for axis in axes if value.shape[axis] == size), None)


def _is_edge_list(value: Any, vertex_count: int) -> bool:
    if not isinstance(value, Tensor) or value.ndim != 2 or len(value) != 2 or not value.numel():
        return False
    return value.dtype in (torch.int32, torch.int64) and int(value.max()) < vertex_count


def create_batch(item: Any, model: nn.Module, batch_first: bool) -> Batch:
    """From an array, a graph, a tuple of arguments or a dict of keywords."""
    arguments, positional_count = _name_arguments(item, model)
    names = [name for name, value in arguments.items() for _ in pytree.tree_leaves(value)]
    leaves, structure = pytree.tree_flatten(arguments)
    values = [_convert_array(leaf, model) for leaf in leaves]
    candidates = [
        (name, value)
        for name, value in zip(names, values)
        if is_graph(value) or (isinstance(value, Tensor) and value.ndim > 0)
    ]
    if not candidates:
        raise Error(f"A batch must hold a tensor, and this {type(item).__name__} has none.")
    _, primary = min(candidates, key=lambda x: x[0].endswith("mask") or _describes_edges(*x))
    if is_graph(primary):
        size = primary.num_nodes
    else:
        size = primary.shape[0 if batch_first or primary.ndim == 1 else 1]
    batch_axes = [_find_batch_axis(*x, size, batch_first) for x in zip(names, values)]
    has_edges = any(
        _describes_edges(name, value) or (axis is None and _is_edge_list(value, size))
        for name, value, axis in zip(names, values, batch_axes)
    )
    return Batch(values, names, batch_axes, structure, positional_count, size, not has_edges)
