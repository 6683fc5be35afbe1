"""One traced forward pass on a few inputs: the evidence for layers, layouts and masks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from ._axes import Axis, Origin, collect_origins, link_axes
from ._axis_rules import TensorTrace
from ._batches import Batch
from ._errors import warn
from ._modules import (
    Call,
    Selection,
    collect_tensors,
    disable_fast_path,
    list_modules,
    observe_calls,
)
from ._padding import (
    EXPLICIT_MASK,
    TOKEN_MASK,
    AxisLinks,
    Convention,
    find_masked_input,
    infer_derived_convention,
)
from ._tracer import Tracer


@dataclass(frozen=True)
class DerivedMask:
    """A mask at another length, which the model computes and passes to one of its modules."""

    call: Call
    tensor_index: int  # Among the tensors in the call's arguments.
    source: int  # The index of the mask argument that it is computed from.
    convention: Convention


@dataclass
class _OutermostCall:
    """A call of a module by the model's own `forward`."""

    input: Call
    argument: TensorTrace | None = None  # Its first tensor, if that is no module's output.
    output: Call | None = None
    is_identity: bool = False


@dataclass
class ProbePass:
    model: nn.Module
    batch: Batch
    conventions: Mapping[int, Convention | None]
    traces: dict[Call, TensorTrace] = field(default_factory=dict)
    derived_masks: dict[tuple[int, int], DerivedMask] = field(default_factory=dict)
    _tracer: Tracer = field(default_factory=Tracer)
    _inputs: dict[int, TensorTrace] = field(default_factory=dict)
    _masks: dict[int, Tensor] = field(default_factory=dict)
    _mask_origins: dict[int, Origin | None] = field(default_factory=dict)
    # A source of `TensorTrace` is twice an index in this list for an argument, and 1 more for an
    # output.
    _outermost_calls: list[_OutermostCall] = field(default_factory=list)
    _directly_used_sources: set[int] = field(default_factory=set)

    def run(self) -> None:
        modules = dict.fromkeys(module for _, module in list_modules(self.model))
        sides = [
            (module, is_input)
            for module in modules
            if not isinstance(module, torch.jit.ScriptModule)
            for is_input in (True, False)
        ]
        # Inference mode would hide the operators that a composite one consists of.
        with torch.inference_mode(False), torch.no_grad(), torch.random.fork_rng(devices=[]):
            batch = self.batch.copy_to_model(self.model)
            for index, value in enumerate(batch.values):
                if isinstance(value, Tensor):
                    axis = batch.batch_axes[index]
                    self._inputs[index] = self._tracer.add_input(value, index, axis)
                if convention := self.conventions.get(index):
                    self._masks[index] = convention.decode(value)
            with observe_calls(sides, self._observe), disable_fast_path(self.model), self._tracer:
                output = next(collect_tensors(batch.call_model(self.model)), None)
        if output is not None:
            trace = self.traces[Call(self.model, False, 0)] = self._tracer.get_trace(output)
            self._directly_used_sources |= trace.direct_sources
        for index in self.conventions:
            self._link_mask(index, self.batch.names[index], self._inputs[index].axes[-1])

    def _observe(self, call: Call, value: Any) -> None:
        tensors = list(collect_tensors(value))
        traces = [self._tracer.get_trace(tensor) for tensor in tensors]
        if traces:
            self.traces[call] = traces[0]
        if call.is_input:
            if self._tracer.module_depth == 0:
                self._enter_outermost_call(call, tensors, traces)
            self._tracer.module_depth += 1
            self._find_derived_masks(call, tensors, traces)
            return
        self._tracer.module_depth -= 1
        if self._tracer.module_depth == 0 and traces:
            outermost = self._outermost_calls[-1]
            outermost.output = call
            argument = outermost.argument
            outermost.is_identity = argument is not None and argument.axes is traces[0].axes
            for tensor in tensors:
                self._tracer.set_source(tensor, 2 * len(self._outermost_calls) - 1)

    def _enter_outermost_call(
        self, call: Call, tensors: list[Tensor], traces: list[TensorTrace]
    ) -> None:
        self._outermost_calls.append(_OutermostCall(call))
        for trace in traces:
            self._directly_used_sources |= trace.direct_sources
        if not tensors or not (tensors[0].is_floating_point() or tensors[0].is_complex()):
            return
        if traces[0].activated_sources or len(traces[0].direct_sources) > 1:
            self._outermost_calls[-1].argument = traces[0]
            self._tracer.set_source(tensors[0], 2 * len(self._outermost_calls) - 2)

    def _find_derived_masks(
        self, call: Call, tensors: list[Tensor], traces: list[TensorTrace]
    ) -> None:
        for tensor_index, (tensor, trace) in enumerate(zip(tensors, traces)):
            if len(trace.inputs) != 1 or tensor.ndim < 2:
                continue
            (source,) = trace.inputs
            key = (source, tensor.shape[-1])
            if source in self._masks and key not in self.derived_masks:
                if convention := infer_derived_convention(tensor, self._masks[source]):
                    self.derived_masks[key] = DerivedMask(call, tensor_index, source, convention)

    def _collect_input_origins(self) -> set[Origin]:
        """Of the axes of all arguments but the masks."""
        return {
            factor.origin.find_root()
            for index, trace in self._inputs.items()
            if index not in self.conventions
            for axis in trace.axes
            for factor in axis
        }

    def _link_mask(self, key: int, name: str, axis: Axis) -> None:
        """If the model's use of a mask does not show its sequence, their names do."""
        if axis[0].origin.find_root() not in self._collect_input_origins():
            if location := find_masked_input(self.batch, name, axis[0].size):
                link_axes(self._inputs[location[0]].axes[location[1]], axis)
        self._mask_origins[key] = axis[0].origin

    def link_explicit_mask(self, length: int) -> None:
        """It belongs to the first argument with `length` tokens, or else to any such layer."""
        location = find_masked_input(self.batch, TOKEN_MASK, length)
        origin = self._inputs[location[0]].axes[location[1]][0].origin if location else None
        self._mask_origins[EXPLICIT_MASK] = origin

    def find_links(self, axis: Axis, is_constant: bool) -> AxisLinks:
        origins = collect_origins(axis)
        keys = frozenset(
            key
            for key, origin in self._mask_origins.items()
            if origin is not None and origin.find_root() in origins
        )
        is_traced = bool(keys or origins & self._collect_input_origins())
        accepts_explicit_mask = (
            EXPLICIT_MASK in keys or not is_traced or not self._mask_origins.get(EXPLICIT_MASK)
        )
        return AxisLinks(keys, is_traced, is_constant, accepts_explicit_mask)

    def select_default_layers(self) -> tuple[Selection, set[Call]]:
        """What passes between the modules that the model calls: their names, and the calls."""
        activated_sources = {
            source
            for outermost in self._outermost_calls
            if outermost.argument is not None
            for source in outermost.argument.activated_sources
        }
        calls = set()
        for index, outermost in enumerate(self._outermost_calls):
            if outermost.argument is not None and not outermost.is_identity:
                calls.add(outermost.input)
            is_preactivation = (
                2 * index + 1 in activated_sources - self._directly_used_sources
                and next(outermost.input.module.children(), None) is None
            )
            if outermost.output is not None and not is_preactivation:
                calls.add(outermost.output)
        names: dict[nn.Module, list[str]] = {}
        for name, module in list_modules(self.model):
            names.setdefault(module, []).append(name)
            if isinstance(module, torch.jit.ScriptModule) and "." not in name:
                warn(f"The layer '{name}' is left out: it is TorchScript, which takes no hooks.")
        selection: Selection = {}
        for module, is_input, _ in calls:
            depth = min(name.count(".") for name in names[module])
            selection[module, is_input] = [x for x in names[module] if x.count(".") == depth]
        result = Call(self.model, False, 0)
        if not calls or (result in self.traces and self.traces[result].activated_sources):
            calls.add(result)
            selection[self.model, False] = ["model:output" if selection else "output"]
        return selection, calls
