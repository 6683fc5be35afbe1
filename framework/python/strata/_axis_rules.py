"""For each ATen operator, the axes of its output given those of its arguments."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ._axes import (
    Axes,
    Kind,
    apply_linear_map,
    create_axes,
    create_axis,
    get_size,
    has_kind,
    is_labelled,
    label_axis,
    link_axes,
    reshape_axes,
    resize_axis,
    set_hints,
)


@dataclass(slots=True)
class TensorTrace:
    """What the forward pass has shown about one tensor."""

    axes: Axes
    inputs: frozenset[int] = frozenset()  # The indices of the batch's values that it depends on.
    step: int = 0  # The number of operators that ran before it was computed.
    # The module calls whose outputs reach it without an activation function, and through one.
    direct_sources: frozenset[int] = frozenset()
    activated_sources: frozenset[int] = frozenset()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(get_size, self.axes))


@dataclass(slots=True)
class Operation:
    """One call of an operator, with a `TensorTrace` in place of each tensor."""

    arguments: dict[str, Any]  # By the names in the operator's schema, in its order.
    operands: list[TensorTrace]
    shape: tuple[int, ...]  # Of the output.


Rule = Callable[[Operation], Axes]
_RULES: dict[str, Rule] = {}


def _register_rule(names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names.split(), rule))
        return rule

    return register


def get_operator_name(operator: Any) -> str:
    """The same for an operator and its in-place variant."""
    return str(operator.overloadpacket.__name__).strip("_")


@functools.cache
def find_rule(operator: Any) -> Rule:
    name = get_operator_name(operator)
    if name.startswith("scaled_dot_product"):
        return _trace_attention
    return _RULES.get(name, _trace_pointwise if torch.Tag.pointwise in operator.tags else _inherit)


def _rank_operand(operand: TensorTrace) -> tuple[bool, int, bool, int]:
    """Labels come from the largest operand with one axis of features, or else the oldest.

    The oldest is the skip connection, whose labels no branch can have confused.
    """
    feature_axis_count = sum(has_kind([axis], Kind.FEATURE) for axis in operand.axes)
    return not operand.inputs, -math.prod(operand.shape), feature_axis_count != 1, operand.step


def _broadcast_axes(operands: Sequence[TensorTrace], shape: Sequence[int]) -> Axes:
    if len(operands) > 1:
        operands = sorted(operands, key=_rank_operand)
    result = []
    for index, size in enumerate(shape, -len(shape)):
        aligned = [
            (operand.axes[index], bool(operand.inputs))
            for operand in operands
            if len(operand.axes) >= -index and get_size(operand.axes[index]) == size
        ]
        for axis, depends_on_input in aligned[1:] if size > 1 else ():
            link_axes(aligned[0][0], axis, aligned[0][1] and not depends_on_input)
        # A labelled constant must not give its origin to an unlabelled input.
        candidates = [axis for axis, depends in aligned if depends == aligned[0][1]]
        labelled = next(filter(is_labelled, candidates), None)
        result.append(labelled or (candidates[0] if candidates else create_axis(size)))
    return result


def _trace_pointwise(operation: Operation) -> Axes:
    return _broadcast_axes(operation.operands, operation.shape)


def _inherit(operation: Operation) -> Axes:
    """The default: the axes of the first operand, resized, or without those that are reduced."""
    axes, shape = operation.operands[0].axes, operation.shape
    reduced = operation.arguments.get("dim", 0)
    if len(axes) > len(shape) and reduced is not None:
        indices = {i % len(axes) for i in ([reduced] if isinstance(reduced, int) else reduced)}
        remaining = [axis for i, axis in enumerate(axes) if i not in indices]
        if tuple(map(get_size, remaining)) == shape:
            return remaining
    if len(axes) == len(shape):
        return list(map(resize_axis, axes, shape))
    matches = ([axis for axis in axes if get_size(axis) == size] for size in shape)
    return [
        match[0] if len(match) == 1 and shape.count(size) == 1 else create_axis(size)
        for match, size in zip(matches, shape)
    ]


@_register_rule("new_zeros new_ones new_full new_empty new_empty_strided")
def _trace_allocation(operation: Operation) -> Axes:
    return create_axes(operation.shape)


@_register_rule("view unsafe_view reshape_alias view_copy squeeze unsqueeze")
def _trace_reshape(operation: Operation) -> Axes:
    return reshape_axes(operation.operands[0].axes, operation.shape)


@_register_rule("permute")
def _trace_permute(operation: Operation) -> Axes:
    return [operation.operands[0].axes[index] for index in operation.arguments["dims"]]


@_register_rule("t transpose")
def _trace_transpose(operation: Operation) -> Axes:
    axes = list(operation.operands[0].axes)
    i, j = operation.arguments.get("dim0", 0), operation.arguments.get("dim1", -1)
    axes[i], axes[j] = axes[j], axes[i]
    return axes


@_register_rule("expand repeat")
def _trace_expand(operation: Operation) -> Axes:
    axes = operation.operands[0].axes
    padding = create_axes([1] * (len(operation.shape) - len(axes)))
    return list(map(resize_axis, padding + axes, operation.shape))


@_register_rule("unfold view_as_real view_as_complex")
def _trace_trailing_axis(operation: Operation) -> Axes:
    axes = [*operation.operands[0].axes, create_axis(1)]
    return list(map(resize_axis, axes, operation.shape))


@_register_rule("im2col col2im")
def _trace_patches(operation: Operation) -> Axes:
    if len(operation.shape) + len(operation.operands[0].axes) != 7:  # It has no batch axis.
        return create_axes(operation.shape)
    batch, channels, *positions = operation.operands[0].axes
    sources = [factor for axis in positions for factor in axis]
    spatial = [create_axis(size, Kind.POSITION, sources) for size in operation.shape[2:]]
    if len(spatial) > 1:
        return [batch, create_axis(operation.shape[1], Kind.FEATURE), *spatial]
    offsets = create_axis(operation.shape[1] // get_size(channels), Kind.POSITION, sources)
    return [batch, label_axis(channels, Kind.FEATURE) + offsets, *spatial]


@_register_rule("cat")
def _trace_concatenation(operation: Operation) -> Axes:
    operands = [x for x in operation.operands if len(x.axes) == len(operation.shape)]
    index = operation.arguments.get("dim", 0) % len(operation.shape)
    parts = [factor for operand in operands for factor in operand.axes[index]]
    kinds = {factor.kind for factor in parts}
    kind = next((kind for kind in (Kind.FEATURE, Kind.POSITION) if kind in kinds), None)
    axes = _broadcast_axes(operands, operation.shape)
    axes[index] = create_axis(operation.shape[index], None if Kind.BATCH in kinds else kind, parts)
    return axes


@_register_rule("stack")
def _trace_stack(operation: Operation) -> Axes:
    shape = list(operation.shape)
    index = operation.arguments.get("dim", 0) % len(shape)
    size = shape.pop(index)
    axes = _broadcast_axes(operation.operands, shape)
    return [*axes[:index], create_axis(size), *axes[index:]]


def _look_up_rows(indices: Axes, row_shape: Sequence[int]) -> Axes:
    positions = [label_axis(axis, Kind.POSITION) for axis in indices]
    return positions + [create_axis(size, Kind.FEATURE) for size in row_shape]


@_register_rule("embedding")
def _trace_embedding(operation: Operation) -> Axes:
    return _look_up_rows(operation.arguments["indices"].axes, operation.shape[-1:])


@_register_rule("index unsafe_index")
def _trace_indexing(operation: Operation) -> Axes:
    source, *indices = operation.operands
    indexed = [i for i, index in enumerate(operation.arguments["indices"]) if index is not None]
    first, end = indexed[0], indexed[-1] + 1
    rank = len(operation.shape) - len(source.axes) + len(indexed)
    if end - first != len(indexed) or rank != max(len(index.axes) for index in indices):
        return _inherit(operation)
    shape = operation.shape[first : first + rank]
    if not source.inputs and len(source.axes) == 2 and indexed == [0]:
        return _look_up_rows(_broadcast_axes(indices, shape), operation.shape[-1:])
    if rank == len(indexed) and source.inputs:
        middle = list(map(resize_axis, source.axes[first:end], shape))
    else:
        middle = _broadcast_axes(indices, shape)
    return [*source.axes[:first], *middle, *source.axes[end:]]


def _is_weight(operand: TensorTrace) -> bool:
    """A constant with labelled axes in a batched product is an activation: a learned query."""
    if operand.inputs:
        return False
    return len(operand.axes) == 2 or not has_kind(operand.axes, Kind.FEATURE)


@_register_rule("mm addmm bmm baddbmm addmm_activation int_mm")
def _trace_matrix_product(operation: Operation) -> Axes:
    left, right = operation.operands[-2:]
    is_outer_product_of_constants = left.shape[-1] == 1 and not left.inputs
    if _is_weight(right) and not is_outer_product_of_constants:
        return apply_linear_map(left.axes, -1, operation.shape[-1])
    if _is_weight(left) and right.inputs:
        return apply_linear_map(right.axes, -2, operation.shape[-2])
    if left.inputs and right.inputs and left.shape[-1] > 1:
        link_axes(left.axes[-1], right.axes[-2])
    batches = [TensorTrace(x.axes[:-2], x.inputs, x.step) for x in (left, right)]
    return [*_broadcast_axes(batches, operation.shape[:-2]), left.axes[-2], right.axes[-1]]


@_register_rule("mkldnn_rnn_layer cudnn_rnn miopen_rnn linear linear_dynamic weight_int8pack_mm")
def _trace_fused_linear(operation: Operation) -> Axes:
    source = operation.operands[0]
    if not source.axes or source.shape[:-1] != operation.shape[:-1]:
        return create_axes(operation.shape)
    return apply_linear_map(source.axes, -1, operation.shape[-1], may_mix_tokens=False)


@_register_rule("convolution")
def _trace_convolution(operation: Operation) -> Axes:
    source, weight = operation.operands[:2]
    batch, channels, *spatial = source.axes
    if weight.shape[2:] == (1,) and source.shape[2:] == operation.shape[2:]:
        return apply_linear_map(source.axes, 1, operation.shape[1])
    set_hints(channels, Kind.FEATURE)
    positions = (label_axis(axis, Kind.POSITION) for axis in spatial)
    resized = map(resize_axis, positions, operation.shape[2:])
    return [batch, create_axis(operation.shape[1], Kind.FEATURE), *resized]


@_register_rule("native_layer_norm fused_rms_norm")
def _trace_layer_norm(operation: Operation) -> Axes:
    source = operation.operands[0]
    is_one_axis = len(operation.arguments["normalized_shape"]) == 1
    if is_one_axis and source.inputs and source.shape == operation.shape:
        if len(source.axes) == 3 or not has_kind(source.axes, Kind.FEATURE):
            return apply_linear_map(source.axes, -1, source.shape[-1], may_mix_tokens=False)
    return _inherit(operation)


@_register_rule(
    "native_batch_norm native_batch_norm_legit native_batch_norm_legit_no_training "
    "cudnn_batch_norm native_group_norm"
)
def _trace_channel_norm(operation: Operation) -> Axes:
    for channels in operation.operands[0].axes[1:2]:
        set_hints(channels, Kind.FEATURE, is_weak=True)
    return _inherit(operation)


@_register_rule("max_pool2d_with_indices avg_pool2d adaptive_avg_pool2d adaptive_max_pool2d")
def _trace_pooling(operation: Operation) -> Axes:
    for axis in operation.operands[0].axes[-2:]:
        set_hints(axis, Kind.POSITION, is_weak=True)
    return _inherit(operation)


def _trace_attention(operation: Operation) -> Axes:
    query, key = operation.operands[:2]
    mask = operation.arguments.get("attn_mask") or operation.arguments.get("attn_bias")
    if mask is not None and mask.inputs and mask.shape[-1] == key.shape[-2]:
        link_axes(key.axes[-2], mask.axes[-1])
    set_hints(query.axes[-1], Kind.FEATURE)
    return _inherit(operation)
