"""Follows axes and dependencies through one forward pass, operator by operator."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from torch import Tensor
from torch.nn.parameter import is_lazy
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

from ._axes import Axis, Kind, create_axes, create_axis, get_size, has_kind, resize_axis
from ._axis_rules import Operation, TensorTrace, find_rule, get_operator_name

_ACTIVATIONS = frozenset(
    """abs asinh atan celu clamp clamp_min cos elu erf exp gelu glu hardshrink hardsigmoid hardswish
    hardtanh leaky_relu log1p log_sigmoid_forward log_softmax maximum mish pow prelu_kernel relu
    rrelu_with_noise sigmoid silu sin sinc softmax softplus softshrink tanh threshold""".split()
)
# The source of an activation function that is applied to the model's inputs themselves.
_MODEL_INPUT = -1


@functools.cache
def _describe_operator(operator: Any) -> tuple[str, list[str]]:
    """Its name, and the names of its arguments."""
    return get_operator_name(operator), [argument.name for argument in operator._schema.arguments]


def _trace_sources(name: str, operands: Sequence[TensorTrace], result: TensorTrace) -> None:
    direct = frozenset[int]().union(*(operand.direct_sources for operand in operands))
    activated = frozenset[int]().union(*(operand.activated_sources for operand in operands))
    if name in _ACTIVATIONS and result.inputs | direct:
        activated = activated | direct or frozenset([_MODEL_INPUT])
    elif name in ("mul", "div") and len(operands) == 2:  # As in x * sigmoid(x), or x * x.
        activated |= operands[0].direct_sources & operands[1].direct_sources
    result.direct_sources, result.activated_sources = direct - activated, activated


class Tracer(TorchDispatchMode):
    """While it is active, it keeps a `TensorTrace` for each tensor that an operator returns."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.traces: Any = WeakIdKeyDictionary()
        self.step = 0
        self.module_depth = 0  # Sources are followed only between the outermost module calls.
        # By size, the last axis that a loop indexed. Stacking as many tensors restores it.
        self.iterated_axes: dict[int, Axis] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Nothing is compiled during a capture, and importing Dynamo takes seconds.

    def add_input(self, tensor: Tensor, index: int, batch_axis: int | None) -> TensorTrace:
        trace = self.traces[tensor] = TensorTrace(create_axes(tensor.shape), frozenset([index]))
        if batch_axis is not None:
            trace.axes[batch_axis] = create_axis(tensor.shape[batch_axis], Kind.BATCH)
        return trace

    def get_trace(self, tensor: Tensor) -> TensorTrace:
        """A parameter gets new axes at each use, so that it links none of its consumers."""
        trace: TensorTrace | None = self.traces.get(tensor)
        shape = () if is_lazy(tensor) or tensor.is_nested else tensor.shape
        if trace is None or trace.shape != shape:
            return TensorTrace(create_axes(shape), trace.inputs if trace else frozenset())
        return trace

    def set_source(self, tensor: Tensor, source: int) -> None:
        self.traces[tensor] = dataclasses.replace(
            self.get_trace(tensor),
            direct_sources=frozenset([source]),
            activated_sources=frozenset(),
        )

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, argument_names = _describe_operator(func)
        operands: list[TensorTrace] = []

        def substitute_trace(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return [substitute_trace(item) for item in value]
            if not isinstance(value, Tensor):
                return value
            operands.append(self.get_trace(value))
            return operands[-1]

        named = dict(zip(argument_names, args)) | (kwargs or {})
        arguments = {key: substitute_trace(value) for key, value in named.items() if key != "out"}
        result = func(*args, **(kwargs or {}))
        self.step += 1
        for output in result if isinstance(result, list | tuple) else [result]:
            if isinstance(output, Tensor) and not (is_lazy(output) or output.is_nested):
                operation = Operation(arguments, operands, tuple(output.shape))
                trace = self.traces[output] = self._trace_output(func, name, operation)
                if args and output is args[0] and output._base is not None:
                    self._trace_write_to_view(output._base, trace, operands[-1])
        return result

    def _trace_output(self, operator: Any, name: str, operation: Operation) -> TensorTrace:
        operands = operation.operands
        has_rule = operation.shape and any(operand.axes for operand in operands)
        axes = find_rule(operator)(operation) if has_rule else []
        if tuple(map(get_size, axes)) != operation.shape:
            axes = create_axes(operation.shape)
        trace = TensorTrace(axes, step=self.step)
        if name.startswith("new_") or name.endswith("_like"):
            return trace
        trace.inputs = frozenset[int]().union(*(operand.inputs for operand in operands))
        if self.module_depth == 0:
            _trace_sources(name, operands, trace)
        dimension = operation.arguments.get("dim", 0)
        if name in ("select", "unbind") and trace.inputs and has_rule:
            axis = operands[0].axes[dimension]
            if not has_kind([axis], Kind.FEATURE):
                self.iterated_axes[get_size(axis)] = axis
        elif name == "stack" and trace.inputs:
            axes[dimension] = self.iterated_axes.get(len(operands), axes[dimension])
        return trace

    def _trace_write_to_view(self, base: Tensor, view: TensorTrace, written: TensorTrace) -> None:
        """After `base[...] = written`. An uninitialised base takes the labels of what it gets."""
        trace = self.get_trace(base)
        axes = trace.axes
        if not trace.inputs and len(written.axes) == len(axes):
            axes = [
                axis
                if get_size(axis) == size
                else create_axis(size, resize_axis(axis, size)[0].kind)
                for axis, size in zip(written.axes, base.shape)
            ]
        self.traces[base] = TensorTrace(
            axes,
            trace.inputs | view.inputs,
            self.step,
            trace.direct_sources | view.direct_sources,
            trace.activated_sources | view.activated_sources,
        )
