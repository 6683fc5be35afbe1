"""Infers from a probe pass where a layer has its inputs, its features and its positions."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ._arrays import FEATURE_ROLES, POSITION_ROLES
from ._axes import Axes, Axis, Kind, create_axes, get_size, has_kind
from ._axis_rules import TensorTrace
from ._errors import Error
from ._padding import AxisLinks
from ._probe_pass import ProbePass

_ROLES_BY_POSITION_COUNT = [[], ["tokens"], ["height", "width"], ["depth", "height", "width"]]


@dataclass(frozen=True)
class BatchAxis:
    """The dimension of a module's tensor that indexes the inputs."""

    index: int
    # If the model merged the inputs with windows or frames: 0 if the inputs vary slowest, else 1.
    folded_index: int | None = None

    def move_to_front(self, name: str, tensor: Tensor, size: int) -> Tensor:
        length = tensor.shape[self.index] if tensor.ndim > self.index else -1
        if self.folded_index is not None and length > 0 and length % size == 0:
            sizes = (-1, size) if self.folded_index else (size, -1)
            unfolded = torch.unflatten(tensor, self.index, sizes)
            return unfolded.movedim(self.index + self.folded_index, 0)
        if length not in (1, size):
            raise create_missing_rows_error(name, tensor, size)
        moved = tensor.movedim(self.index, 0)
        return moved.expand(size, *moved.shape[1:])

    def remove_from(self, axes: Axes) -> Axes:
        remainder = tuple(x for x in axes[self.index] if x.kind is not Kind.BATCH)
        folded = [] if self.folded_index is None else [remainder]
        return [*axes[: self.index], *folded, *axes[self.index + 1 :]]


@dataclass(frozen=True)
class LayerPlan:
    batch_axis: BatchAxis
    layout: list[str]  # Of the recorded tensor, which has the inputs first.
    links: dict[int, AxisLinks]  # By position dimension of the recorded tensor.


def create_missing_rows_error(name: str, tensor: Tensor, size: int) -> Error:
    return Error(
        f"The layer '{name}' gives {tuple(tensor.shape)} for a batch of {size}, so it has no row "
        "for each input. Leave it out of `layers`."
    )


def _find_folded_batch_axis(index: int, axis: Axis) -> BatchAxis | None:
    is_batch = [factor.kind is Kind.BATCH for factor in axis]
    if sum(is_batch) != 1 or len(axis) == 1 or not (is_batch[0] or is_batch[-1]):
        return None
    return BatchAxis(index, 0 if is_batch[0] else 1)


def find_batch_axis(
    shape: Sequence[int], size: int, trace: TensorTrace | None, probe_size: int, batch_first: bool
) -> BatchAxis | None:
    """The dimension whose length follows the batch's `size`, or one that is broadcast along it."""
    axes = trace.axes if trace and len(trace.axes) == len(shape) else None
    preferred = [0, 1][:: 1 if batch_first else -1] if len(shape) == 3 else [0][: len(shape)]
    if axes is not None and probe_size != size:
        lengths = enumerate(zip(shape, map(get_size, axes)))
        scaled = [i for i, (real, probed) in lengths if real * probe_size == probed * size]
        if len(scaled) > 1:  # It relates the inputs of a batch to each other.
            return None
        for index in scaled:
            is_folded = shape[index] != size
            return _find_folded_batch_axis(index, axes[index]) if is_folded else BatchAxis(index)
    else:
        labelled = [i for i, axis in enumerate(axes or []) if has_kind([axis], Kind.BATCH)]
        for index in (*labelled, *preferred):
            if shape[index] == size:
                return BatchAxis(index)
    return next((BatchAxis(i) for i in preferred if shape[i] == 1 and len(shape) > 1), None)


def _find_feature_axes(axes: Axes) -> list[int] | None:
    """The indices of the axes that are features, if the labels show them."""
    kinds = [{factor.resolve_kind() for factor in axis} for axis in axes]
    pure = [i for i, kind in enumerate(kinds) if kind == {Kind.FEATURE}]
    mixed = [i for i, kind in enumerate(kinds) if Kind.FEATURE in kind and len(kind) > 1]
    if len(pure) == len(axes):  # A vector that is reshaped: its consumer may show an image in it.
        return [i for i in pure if axes[i][0].origin.find_root().hint is not Kind.POSITION] or pure
    if pure:
        return None if mixed and len(pure) > 1 else pure
    if mixed:  # Such as neighbouring patches that are stacked along the channels.
        return mixed if len(mixed) == 1 else None
    unknown = [i for i, kind in enumerate(kinds) if Kind.POSITION not in kind]
    nontrivial = [i for i in unknown if get_size(axes[i]) > 1]
    if len(nontrivial) == 1:
        others = (i for i in range(len(axes)) if i not in nontrivial and get_size(axes[i]) > 1)
        return nontrivial if all(Kind.POSITION in kinds[i] for i in others) else None
    return unknown[:1] if unknown and not nontrivial else None


def _infer_layout(axes: Axes, is_constant: bool) -> list[str] | None:
    """`axes` are all but the batch's."""
    if len(axes) < 2:
        return ["points", "neurons"][: 1 + len(axes)]
    features = _find_feature_axes(axes)
    if features is None and is_constant:  # No layout makes it vary between inputs.
        features = [len(axes) - 1]
    if features is None:
        return None
    positions = [i for i in range(len(axes)) if i not in features]
    if len(positions) >= len(_ROLES_BY_POSITION_COUNT):
        positions = [i for i in positions if get_size(axes[i]) > 1]
    if len(positions) >= len(_ROLES_BY_POSITION_COUNT):
        return None
    roles = dict(zip(positions, _ROLES_BY_POSITION_COUNT[len(positions)]))
    is_channels = len(positions) > 1 or (len(positions) == 1 and positions[0] == len(axes) - 1)
    return ["points", *(roles.get(i, FEATURE_ROLES[is_channels]) for i in range(len(axes)))]


def _create_layout_error(name: str, tensor: Tensor, batch_axis: BatchAxis) -> Error:
    rank = tensor.ndim + (batch_axis.folded_index is not None)
    positions = _ROLES_BY_POSITION_COUNT[min(rank - 2, 3)]
    example = [*positions, *["neurons"] * (rank - 1 - len(positions))]
    example.insert(batch_axis.index if batch_axis.folded_index is None else 0, "points")
    return Error(
        f"The layer '{name}' gives {tuple(tensor.shape)}, and the forward pass does not show which "
        f"dimension has its features. Give `capture` a `layout` that names each dimension, as in "
        f'layout={{"{name}": "{",".join(example)}"}}.'
    )


def plan_layer(
    name: str,
    tensor: Tensor,
    size: int,
    batch_axis: BatchAxis | None,
    layout: list[str] | None,
    trace: TensorTrace | None,
    probe: ProbePass,
) -> LayerPlan:
    """`tensor` is the module's for a batch of `size`. `layout` is the user's, if there is one."""
    is_folded = batch_axis is not None and batch_axis.folded_index is not None
    if layout is not None and not is_folded and len(layout) == tensor.ndim:
        batch_axis = BatchAxis(layout.index("points"))
    if batch_axis is None:
        raise create_missing_rows_error(name, tensor, size)
    if layout is not None and len(layout) != tensor.ndim + is_folded:
        raise Error(f"The `layout` {layout} does not fit '{name}', which is {tuple(tensor.shape)}.")
    is_traced = trace is not None and len(trace.axes) == tensor.ndim
    axes = batch_axis.remove_from(trace.axes if trace and is_traced else create_axes(tensor.shape))
    is_constant = trace is not None and not trace.inputs
    if layout is None:
        layout = _infer_layout(axes, is_constant)
    if layout is None:
        raise _create_layout_error(name, tensor, batch_axis)
    roles = [role for role in layout if role != "points"]
    links = {
        dimension: probe.find_links(axis, is_constant)
        for dimension, (axis, role) in enumerate(zip(axes, roles), 1)
        if role in POSITION_ROLES
    }
    return LayerPlan(batch_axis, ["points", *roles, *["neurons"] * tensor.is_complex()], links)
