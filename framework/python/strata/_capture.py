"""`strata.capture`: records a PyTorch model's layers."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ._arrays import (
    FEATURE_ROLES,
    TOKENS,
    Layers,
    encode_layouts,
    parse_layout,
    parse_layouts_by_rank,
)
from ._batches import Batch, create_batch
from ._engine import PathLike, whole_number
from ._errors import Error, warn
from ._layer_plans import BatchAxis, LayerPlan, find_batch_axis, plan_layer
from ._loaders import iterate_items
from ._modules import (
    INPUT_SUFFIX,
    Call,
    Selection,
    collect_tensors,
    disable_fast_path,
    enter_eager_evaluation,
    find_packed_sequence,
    name_call,
    observe_calls,
    select_modules,
    unwrap_module,
)
from ._padding import (
    EXPLICIT_MASK,
    TOKEN_MASK,
    SequenceMask,
    convert_explicit_mask,
    crop_mask,
    find_mask_arguments,
    find_masked_input,
    select_mask,
    vary_lengths,
)
from ._patterns import assign_by_pattern
from ._probe_pass import ProbePass
from ._recordings import Recording, pad_to_shape, recording_to

# What a model raises for a batch size that it does not support.
_BATCH_SIZE_ERRORS = (RuntimeError, ValueError, AssertionError, IndexError)


@dataclass(frozen=True)
class _Options:
    selection: Selection | None  # None for the default layers.
    layout: Any
    mask: Tensor | None
    masks_by_pattern: Mapping[str, Tensor | None]
    batch_first: bool


class _Observation(NamedTuple):
    call: Call
    tensor: Tensor
    lengths: Tensor | None  # Of a packed sequence, which `tensor` has as inputs × tokens.


def _run_probe(model: nn.Module, item: Batch, batch_size: int) -> tuple[ProbePass, bool]:
    """Also returns whether `item` can be split into batches.

    A probe of another size than the first batch shows which dimensions follow the inputs. A model
    that rejects it either has a fixed batch size, or needs all inputs at once, as on a graph.
    """
    first = next(item.split(batch_size)) if item.is_divisible else item
    conventions = find_mask_arguments(item)
    attempts = []
    if item.is_divisible:
        rows = [index % item.size for index in range(3 if first.size == 2 else 2)]
        attempts.append(vary_lengths(item.select_rows(rows), conventions))
    if first.size < item.size:
        attempts.append(first)
    for batch in attempts:
        with suppress(*_BATCH_SIZE_ERRORS):
            probe = ProbePass(model, batch, conventions)
            probe.run()
            return probe, True
    probe = ProbePass(model, item, conventions)
    probe.run()
    return probe, item.is_divisible and not attempts[1:]


class _Recorder:
    """Runs batches, and adds their layers to a recording with the inputs first."""

    def __init__(self, probe: ProbePass, options: _Options, recording: Recording) -> None:
        self.probe, self.options, self.recording = probe, options, recording
        self.default_calls: set[Call] | None = None
        if options.selection is None:
            self.selection, self.default_calls = probe.select_default_layers()
        else:
            self.selection = options.selection
        self.plans: dict[str, LayerPlan] = {}
        self.explicit_masks: dict[str, Tensor | None] = {}
        self.mask_parts: dict[str, list[Tensor | None]] = {}  # By layer, for each batch.
        self.input_count = 0

    def _run_model(self, batch: Batch) -> tuple[dict[str, _Observation], dict[int, list[Tensor]]]:
        """Returns the layers by name, and the derived masks by the index of their argument."""
        observations: list[_Observation] = []
        derived_masks: dict[int, list[Tensor]] = {}
        derivations = self.probe.derived_masks.values()

        def observe(call: Call, value: Any) -> None:
            tensors = list(collect_tensors(value))
            for x in derivations:
                if x.call == call and x.tensor_index < len(tensors):
                    if (mask := tensors[x.tensor_index]).ndim > 1 and len(mask) == batch.size:
                        derived_masks.setdefault(x.source, []).append(x.convention.decode(mask))
            is_default = self.default_calls is None or call in self.default_calls
            if not (tensors and is_default and call[:2] in self.selection):
                return
            if packed := find_packed_sequence(value):
                padded, lengths = nn.utils.rnn.pad_packed_sequence(packed, batch_first=True)
                observations.append(_Observation(call, padded.cpu(), lengths))
            else:
                # A copy, since the next module may work in place.
                dense = tensors[0].detach().to_dense()
                copy = dense.to("cpu", copy=True, memory_format=torch.contiguous_format)
                observations.append(_Observation(call, copy, None))

        model = self.probe.model
        sides = list(dict.fromkeys([*self.selection, *(x.call[:2] for x in derivations)]))
        with observe_calls(sides, observe) as counts, disable_fast_path(model):
            batch.copy_to_model(model).call_model(model)
        layers = {
            name_call(x.call, self.selection[x.call[:2]], counts[x.call[:2]]): x
            for x in observations
        }
        return layers, derived_masks

    def _plan_layers(self, layers: dict[str, _Observation], size: int) -> None:
        layouts = _assign_layouts(self.options.layout, layers)
        for name, (call, tensor, lengths) in layers.items():
            if lengths is not None:
                self.plans[name] = LayerPlan(BatchAxis(0), TOKENS, {})
                continue
            trace, probe = self.probe.traces.get(call), self.probe
            batch_first = self.options.batch_first
            axis = find_batch_axis(tensor.shape, size, trace, probe.batch.size, batch_first)
            if axis is not None or self.default_calls is None or name in layouts:
                layout = layouts.get(name)
                self.plans[name] = plan_layer(name, tensor, size, axis, layout, trace, probe)
                continue
            self.default_calls.discard(call)
            if call.module is not probe.model and (trace is None or trace.inputs):
                warn(
                    f"The layer '{name}' is left out: it gives {tuple(tensor.shape)} for a batch "
                    f"of {size}, so it has no row for each input."
                )
        if not self.plans:
            raise Error("None of the chosen layers ran and gave a row for each input.")
        self.explicit_masks = assign_by_pattern("mask", self.options.masks_by_pattern, self.plans)

    def _slice_explicit_mask(self, mask: Tensor, size: int) -> Tensor:
        if len(mask) < self.input_count + size:
            raise Error(f"The mask has {len(mask)} rows, and there are more inputs.")
        return mask[self.input_count : self.input_count + size]

    def _collect_masks(
        self, batch: Batch, derived_masks: Mapping[int, list[Tensor]]
    ) -> dict[int, SequenceMask]:
        masks = {}
        for index, convention in self.probe.conventions.items():
            name, value = f"`{batch.names[index]}`", batch.values[index]
            variants = (
                [convention.decode(value), *derived_masks.get(index, [])] if convention else []
            )
            masks[index] = SequenceMask(name, value.shape[-1], variants)
        if self.options.mask is not None:
            mask = self._slice_explicit_mask(self.options.mask, batch.size)
            if find_masked_input(batch, TOKEN_MASK, mask.shape[1]) is None:
                mask = crop_mask(mask, batch.count_tokens())
            if self.input_count == 0:
                self.probe.link_explicit_mask(mask.shape[1])
            masks[EXPLICIT_MASK] = SequenceMask("`mask`", mask.shape[1], [mask])
        return masks

    def _find_layer_mask(
        self, name: str, tensor: Tensor, masks: Mapping[int, SequenceMask]
    ) -> Tensor | None:
        """Inputs × the layer's position dimensions."""
        links = self.plans[name].links
        shape = (len(tensor), *(tensor.shape[dimension] for dimension in links))
        if name in self.explicit_masks:
            if (mask := self.explicit_masks[name]) is None or not links:
                return None
            mask = crop_mask(self._slice_explicit_mask(mask, len(tensor)), shape[1])
            if mask.shape != shape:
                raise Error(
                    f"The `mask` of the layer '{name}' is {tuple(mask.shape[1:])} for each input, "
                    f"and the layer has {shape[1:]} positions."
                )
            return mask
        result = None
        for index, (length, axis_links) in enumerate(zip(shape[1:], links.values()), 1):
            if length > 1 and (mask := select_mask(name, length, axis_links, masks)) is not None:
                sizes = [size if i in (0, index) else 1 for i, size in enumerate(shape)]
                mask = mask.reshape(sizes).expand(shape)
                result = mask if result is None else result & mask
        return result

    def add_batch(self, batch: Batch) -> None:
        layers, derived_masks = self._run_model(batch)
        masks = self._collect_masks(batch, derived_masks)
        if self.input_count == 0:
            self._plan_layers(layers, batch.size)
        elif differing := layers.keys() ^ self.plans.keys():
            raise Error(f"Only some of the batches have {sorted(differing)}.")
        for name, plan in self.plans.items():
            _, tensor, lengths = layers.pop(name)
            tensor = plan.batch_axis.move_to_front(name, tensor, batch.size)
            tensor = torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
            self._check_feature_sizes(name, tensor)
            if lengths is None:
                mask = self._find_layer_mask(name, tensor, masks)
            else:
                mask = torch.arange(tensor.shape[1]) < lengths[:, None]
            self.mask_parts.setdefault(name, []).append(mask)
            self.recording.add({name: tensor})
        if self.input_count == 0 and EXPLICIT_MASK in masks:
            self._require_masked_layer(masks[EXPLICIT_MASK].length)
        self.input_count += batch.size

    def _require_masked_layer(self, length: int) -> None:
        has_positions = any(plan.links for plan in self.plans.values())
        if has_positions and all(parts[0] is None for parts in self.mask_parts.values()):
            raise Error(f"`mask` has {length} tokens for each input, and no layer has as many.")

    def _check_feature_sizes(self, name: str, tensor: Tensor) -> None:
        expected = self.recording.shapes.get(name, [tensor.shape])[0]
        roles = self.plans[name].layout
        if tensor.ndim != len(expected) or any(
            role in FEATURE_ROLES and size != expected_size
            for role, size, expected_size in zip(roles, tensor.shape, expected)
        ):
            raise Error(f"The layer '{name}' has other sizes in some batches than in others.")

    def _join_masks(self, name: str) -> Tensor | None:
        """The padding that joins batches of different lengths is masked too."""
        roles = self.plans[name].layout
        shapes = [
            [size for size, role in zip(shape, roles) if role not in FEATURE_ROLES]
            for shape in self.recording.shapes[name]
        ]
        parts = self.mask_parts.pop(name)
        if all(part is None and shape[1:] == shapes[0][1:] for part, shape in zip(parts, shapes)):
            return None
        largest = list(map(max, zip(*shapes)))
        masks = (
            torch.ones(shape, dtype=torch.bool) if part is None else part
            for part, shape in zip(parts, shapes)
        )
        return torch.cat([pad_to_shape(mask, largest) for mask in masks])

    def finish(self) -> Layers:
        for mask in (self.options.mask, *self.explicit_masks.values()):
            if mask is not None and len(mask) != self.input_count:
                raise Error(
                    f"The mask has {len(mask)} rows, and there are {self.input_count} inputs."
                )
        layouts = {
            name: plan.layout
            for name, plan in self.plans.items()
            if len(plan.layout) > 2 or plan.links
        }
        masks = {name: self._join_masks(name) for name in layouts}
        arrays = encode_layouts(layouts, masks, self.plans)
        self.recording.add({name: torch.as_tensor(array) for name, array in arrays.items()})
        return Layers(self.recording.finish())


def _assign_layouts(layout: Any, layers: Mapping[str, _Observation]) -> dict[str, list[str]]:
    if isinstance(layout, Mapping):
        assigned = assign_by_pattern("layout", layout, layers)
        return {name: parse_layout(roles) for name, roles in assigned.items()}
    by_rank = {len(roles): roles for roles in parse_layouts_by_rank(layout or [])}
    return {name: by_rank[x.tensor.ndim] for name, x in layers.items() if x.tensor.ndim in by_rank}


def _record_items(
    model: nn.Module, items: Iterator[Batch], batch_size: int, options: _Options, to: Recording
) -> Layers:
    first = next(items, None)
    if first is None:
        raise Error("There are no inputs.")
    probe, is_divisible = _run_probe(model, first, batch_size)
    recorder = _Recorder(probe, options, to)
    for item in itertools.chain([first], items):
        if item.names != first.names:
            raise Error(f"One batch has the arguments {first.names}, and another {item.names}.")
        for batch in item.split(batch_size) if is_divisible and item.is_divisible else [item]:
            recorder.add_batch(batch)
    return recorder.finish()


def _parse_patterns(layers: Any) -> list[str]:
    patterns = [layers] if isinstance(layers, str) or not isinstance(layers, Iterable) else layers
    patterns = list(patterns)
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise Error('`layers` takes names or patterns, such as "encoder.layers.*".')
    return patterns


def capture(
    model: nn.Module,
    inputs: Any,
    layers: str | Sequence[str] | None = None,
    *,
    mask: Any = None,
    layout: Any = None,
    batch_size: int = 256,
    batch_first: bool = True,
    to: PathLike | None = None,
) -> Layers:
    """A model's layers, in the order in which they run, as tensors on the CPU.

    `inputs` is a tensor, a tuple of arguments, a dict of keywords, or any iterable of such batches.
    `layers` is by default what passes between the modules that the model calls. In its patterns,
    `*` stays within one part of a name, `**` is any number of parts, and `name:input` is a module's
    input. Each layer's layout and mask come from a traced forward pass on two inputs. `layout` and
    `mask` set them, as dicts by pattern; one `mask` by itself is that of the first sequence among
    the inputs. With `to`, the layers go to a .safetensors or .npz file, which the result maps into
    memory. The model runs in evaluation mode, and is left as it was.
    """
    if not isinstance(model, nn.Module):
        raise Error(f"`capture` takes a torch.nn.Module, and not a {type(model).__name__}.")
    if isinstance(model, torch.jit.ScriptModule):
        raise Error("A TorchScript model takes no hooks. Capture the module that it was made from.")
    patterns = [] if layers is None else _parse_patterns(layers)
    masks = mask if isinstance(mask, Mapping) else {}
    options = _Options(
        None if layers is None else select_modules(model, patterns),
        layout,
        None if mask is None or mask is masks else convert_explicit_mask(mask),
        {k: None if v is None else convert_explicit_mask(v) for k, v in masks.items()},
        batch_first,
    )
    if options.mask is not None and options.mask.ndim != 2:
        raise Error(f"A mask is inputs × tokens, and not {tuple(options.mask.shape)}.")
    size = whole_number("batch_size", batch_size, 1, 2**62)
    model = unwrap_module(model)
    with recording_to(to) as recording, enter_eager_evaluation(model):
        items = (create_batch(item, model, batch_first) for item in iterate_items(inputs, model))
        result = _record_items(model, (x for x in items if x.size), size, options, recording)
    for (_, is_input), names in (options.selection or {}).items():
        for name in (name + INPUT_SUFFIX * is_input for name in names):
            if name in patterns and name not in result:
                warn(f"The layer '{name}' did not run, or gave no tensor.")
    return result
