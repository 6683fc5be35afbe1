"""Chooses a model's modules by name, and runs the model so that hooks see every call."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ._errors import Error
from ._patterns import match_pattern

INPUT_SUFFIX = ":input"
_MAX_LISTED_MODULES = 200


class Call(NamedTuple):
    """The output or the input of one call of a module in a forward pass."""

    module: nn.Module
    is_input: bool
    number: int  # Of the earlier calls of that module.


# By module and by whether it is the input: the names, of which a shared module has several.
Selection = dict[tuple[nn.Module, bool], list[str]]


def _find_wrapped_name(module: nn.Module) -> str | None:
    """The attribute that holds the module, in a wrapper that compiles or replicates it."""
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return "module"
    return "_orig_mod" if "_orig_mod" in module._modules else None


def unwrap_module(module: nn.Module) -> nn.Module:
    while name := _find_wrapped_name(module):
        module = module.get_submodule(name)
    return module


def list_modules(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module]]:
    """Like `named_modules`, with each name of a shared module, and without wrappers."""
    for name, child in unwrap_module(module)._modules.items():
        if child is not None and child is not module:
            yield prefix + name, unwrap_module(child)
            yield from list_modules(child, f"{prefix}{name}.")


def _expand_container(name: str, module: nn.Module) -> Iterator[tuple[str, nn.Module]]:
    """A list of modules never runs, so it stands for its members."""
    if not isinstance(module, nn.ModuleList | nn.ModuleDict):
        yield name, module
        return
    for key, member in module._modules.items():
        if member is not None:
            yield from _expand_container(f"{name}.{key}", unwrap_module(member))


def _match_modules(model: nn.Module, pattern: str) -> dict[str, nn.Module]:
    """Names may omit the wrappers, or have them as `named_modules` does."""
    modules = dict(list_modules(model))
    if not modules and pattern == "*":
        return {"output": unwrap_module(model)}
    qualified = {k: unwrap_module(v) for k, v in model.named_modules(remove_duplicate=False) if k}
    for candidates in (modules, qualified):
        if matches := {k: v for k, v in candidates.items() if match_pattern(pattern, k)}:
            return dict(x for match in matches.items() for x in _expand_container(*match))
    listed = set(sorted(modules, key=lambda name: name.count("."))[:_MAX_LISTED_MODULES])
    lines = [f"  {name} ({type(modules[name]).__name__})" for name in modules if name in listed]
    lines += [f"  and {len(modules) - len(listed)} deeper ones"] * (len(modules) > len(listed))
    raise Error(f"No layer matches '{pattern}'. The model has:\n" + "\n".join(lines))


def select_modules(model: nn.Module, patterns: Sequence[str]) -> Selection:
    selection: Selection = {}
    for pattern in patterns:
        for name, module in _match_modules(model, pattern.removesuffix(INPUT_SUFFIX)).items():
            if isinstance(module, torch.jit.ScriptModule):
                raise Error(f"The layer '{name}' is TorchScript, which takes no hooks.")
            selection.setdefault((module, pattern.endswith(INPUT_SUFFIX)), []).append(name)
    order = {name: index for index, (name, _) in enumerate(list_modules(model))}
    return {
        key: sorted(dict.fromkeys(names), key=lambda name: order.get(name, 0))
        for key, names in selection.items()
    }


def name_call(call: Call, names: Sequence[str], call_count: int) -> str:
    """A module that runs once for each of its `names` gives each call the next name."""
    if call_count == len(names):
        name = names[call.number]
    else:
        name = f"{names[0]}#{call.number + 1}" if call.number else names[0]
    return name + INPUT_SUFFIX * call.is_input


def collect_tensors(value: Any) -> Iterator[Tensor]:
    """Those within tuples, lists and dicts, in order."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from collect_tensors(item)


def find_packed_sequence(value: Any) -> nn.utils.rnn.PackedSequence | None:
    """The value itself, or the first item of nested tuples, if it is a packed sequence."""
    while type(value) is tuple and value:
        value = value[0]
    return value if isinstance(value, nn.utils.rnn.PackedSequence) else None


@contextmanager
def observe_calls(
    sides: Sequence[tuple[nn.Module, bool]], observe: Callable[[Call, Any], None]
) -> Iterator[Counter[tuple[nn.Module, bool]]]:
    """For one forward pass. `observe` gets an output, or the arguments and the keywords."""
    counts: Counter[tuple[nn.Module, bool]] = Counter()

    def notify(module: nn.Module, is_input: bool, value: Any) -> None:
        counts[module, is_input] += 1
        observe(Call(module, is_input, counts[module, is_input] - 1), value)

    with ExitStack() as stack:
        for module, is_input in sides:
            if is_input:
                handle = module.register_forward_pre_hook(
                    lambda module, args, kwargs: notify(module, True, (args, kwargs)),
                    with_kwargs=True,
                )
            else:
                handle = module.register_forward_hook(
                    lambda module, _, output: notify(module, False, output)
                )
            stack.callback(handle.remove)
        yield counts


class _NoFastPath(torch.overrides.TorchFunctionMode):
    """Fused transformer kernels skip hooks and pack sequences. They give way to any mode."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return func(*args, **(kwargs or {}))


def disable_fast_path(model: nn.Module) -> Any:
    has_fast_path = any(isinstance(module, nn.MultiheadAttention) for module in model.modules())
    return _NoFastPath() if has_fast_path else ExitStack()


@contextmanager
def enter_eager_evaluation(model: nn.Module) -> Iterator[None]:
    """Compiled code ignores new hooks, and replicas run them in threads, so both are turned off."""
    with ExitStack() as stack:
        for module in model.modules():
            stack.callback(partial(setattr, module, "training", module.training))
            module.training = False  # A model's own `eval` may also change its weights.
            if isinstance(module, nn.DataParallel):
                stack.callback(partial(setattr, module, "device_ids", module.device_ids))
                module.device_ids = []
        if "torch._dynamo" in sys.modules:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        stack.enter_context(torch.no_grad())
        yield
