"""Finds the padding masks among a model's arguments, and the one that belongs to each layer."""

import dataclasses
import enum
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ._batches import Batch
from ._errors import Error

TOKEN_MASK = "attention_mask"
# The key of `capture`'s own `mask` among those of the arguments, which are their indices.
EXPLICIT_MASK = -1
# Libraries disagree on whether these are true at tokens or at padding.
_GENERIC_MASK_NAME = re.compile(r"((src|tgt|source|target|input|token|seq|pad|attn)_)?masks?")
_MAX_ADDITIVE_MASK = -1e3


class Convention(enum.Enum):
    """The values that a mask has at real tokens."""

    NONZERO = enum.auto()
    ZERO = enum.auto()
    FINITE = enum.auto()  # It is added to attention scores, and is hugely negative at padding.

    def decode(self, mask: Tensor) -> Tensor:
        """Inputs × tokens. In a mask of queries × keys, a real token is a key of some query."""
        if self is Convention.FINITE:
            is_real = mask > _MAX_ADDITIVE_MASK
        else:
            is_real = mask != 0 if self is Convention.NONZERO else mask == 0
        return (is_real.flatten(1, -2).any(1) if mask.ndim > 2 else is_real).cpu()


def looks_like_padding_mask(value: Any) -> bool:
    """Whether it is 0 or 1, and each row is one run of ones at its start or its end."""
    if not isinstance(value, Tensor) or value.ndim != 2 or value.shape[1] < 2:
        return False
    is_real = value == 1
    change_counts = (is_real[:, 1:] != is_real[:, :-1]).sum(1)
    is_binary = (is_real | (value == 0)).all()
    return bool(is_binary and is_real.any(1).all() and (change_counts <= 1).all())


def find_mask_arguments(batch: Batch) -> dict[int, Convention | None]:
    """By index in `batch.values`. None stands for a mask whose convention is not known."""
    masks: dict[int, Convention | None] = {}
    for index, (name, value) in enumerate(zip(batch.names, batch.values)):
        if batch.batch_axes[index] != 0 or value.ndim < 2:
            continue
        if name.endswith(TOKEN_MASK) and not name.startswith("global"):
            is_additive = value.is_floating_point() and value.ndim == 4
            masks[index] = Convention.FINITE if is_additive else Convention.NONZERO
        elif name.endswith("padding_mask") and value.ndim == 2:
            masks[index] = Convention.ZERO
        elif _GENERIC_MASK_NAME.fullmatch(name) and (value.ndim == 2 or value.shape[-2] == 1):
            # An input without padding settles it, since the other convention would hide all of it.
            conventions = [
                convention
                for convention in (Convention.NONZERO, Convention.ZERO)
                if looks_like_padding_mask(convention.decode(value))
            ]
            if conventions:
                masks[index] = conventions[0] if len(conventions) == 1 else None
    return masks


def vary_lengths(batch: Batch, conventions: Mapping[int, Convention | None]) -> Batch:
    """The first input gets no padding and the others some, which exposes any derived masks."""
    values = list(batch.values)
    for index, convention in conventions.items():
        if convention is not None and values[index].ndim == 2:
            is_padding = torch.zeros_like(values[index], dtype=torch.bool)
            is_padding[1:, (is_padding.shape[1] + 1) // 2 :] = True
            mask = is_padding if convention is Convention.ZERO else ~is_padding
            if convention is Convention.ZERO and values[index].is_floating_point():
                mask = torch.where(is_padding, -torch.inf, 0.0)
            values[index] = mask.to(values[index].dtype)
    return dataclasses.replace(batch, values=values)


def infer_derived_convention(candidate: Tensor, source: Tensor) -> Convention | None:
    """For a tensor that a model computed from the decoded mask `source`, at another length.

    It is None unless the tensor is a mask too: one that keeps more of the longest input.
    """
    if not 2 <= candidate.ndim <= 4 or len(candidate) != len(source):
        return None
    if candidate.shape[-1] == source.shape[-1] or len(torch.unique(candidate)) > 3:
        return None
    longest, shortest = source.sum(1).argmax(), source.sum(1).argmin()
    for convention in (Convention.FINITE, Convention.NONZERO, Convention.ZERO):
        lengths = convention.decode(candidate).sum(1)
        if lengths[longest] > lengths[shortest] > 0:
            return convention
    return None


def find_masked_input(batch: Batch, name: str, length: int) -> tuple[int, int] | None:
    """The index and the axis of the value that a mask describes, judged by their names.

    `decoder_attention_mask` belongs to `decoder_input_ids`, and `tgt_key_padding_mask` to `tgt`.
    """
    prefix = name.split("_")[0]
    is_for_decoder = prefix in ("decoder", "tgt", "target")
    candidates = [
        (not value_name.startswith(prefix), index, axis)
        for index, (value_name, value) in enumerate(zip(batch.names, batch.values))
        if batch.batch_axes[index] is not None and "mask" not in value_name
        if is_for_decoder == value_name.startswith(("decoder", "tgt", "target"))
        for axis, size in enumerate(value.shape)
        if size == length and axis != batch.batch_axes[index]
    ]
    return min(candidates)[1:] if candidates else None


def convert_explicit_mask(mask: Any) -> Tensor:
    tensor = (mask if isinstance(mask, Tensor) else torch.tensor(np.asarray(mask))).cpu()
    if tensor.ndim < 2:
        raise Error(f"A mask is inputs × tokens, and not {tuple(tensor.shape)}.")
    if not ((tensor == 0) | (tensor == 1)).all():
        raise Error("`mask` must be 1 or True at real tokens, and 0 or False at padding.")
    return tensor != 0


def crop_mask(mask: Tensor, length: int) -> Tensor:
    """For a batch that is shorter than the longest. It removes only columns of padding."""
    return mask if mask.ndim != 2 or mask[:, length:].any() else mask[:, :length]


@dataclass(frozen=True)
class SequenceMask:
    """One sequence's padding in one batch."""

    name: str
    length: int
    # The mask itself, and then those that the model derived. Empty if its convention is unknown.
    variants: Sequence[Tensor]

    @property
    def has_padding(self) -> bool:
        return not self.variants or not self.variants[0].all()

    def find_variant(self, length: int) -> Tensor | None:
        return next((mask for mask in self.variants if mask.shape[1] == length), None)


@dataclass(frozen=True)
class AxisLinks:
    """What the trace shows about one position axis of a layer."""

    mask_keys: frozenset[int]  # The masks of the sequences that it descends from.
    is_traced: bool  # Whether it descends from any axis of the arguments.
    is_constant: bool  # Whether the layer is independent of the arguments.
    accepts_explicit_mask: bool  # If that has the same length.


def select_mask(
    layer_name: str, length: int, links: AxisLinks, masks: Mapping[int, SequenceMask]
) -> Tensor | None:
    """The mask of an axis with `length` positions. It raises an Error if that is not evident."""
    linked = [masks[key] for key in sorted(links.mask_keys)]
    explicit = masks.get(EXPLICIT_MASK)
    if explicit and explicit.length == length and links.accepts_explicit_mask:
        return explicit.variants[0]
    matches = [mask for source in linked if (mask := source.find_variant(length)) is not None]
    if matches and all(torch.equal(mask, matches[0]) for mask in matches):
        return matches[0]
    if links.is_constant:
        return None
    padded = [source for source in linked if source.has_padding]
    if matches:
        cause = f"the masks {' and '.join(source.name for source in linked)} both fit it"
    elif padded and not padded[0].variants:
        cause = f"{padded[0].name} could be true at tokens or at padding"
    elif padded:
        cause = f"it has {length} positions, and {padded[0].name} has {padded[0].length}"
    elif not links.is_traced and (
        padded := [x for x in masks.values() if x.length == length and x.has_padding]
    ):
        cause = f"its {length} positions may or may not be those of {padded[0].name}"
    else:
        return None
    raise Error(
        f"The padding of the layer '{layer_name}' is not known: {cause}. Give `capture` "
        f'mask={{"{layer_name}": m}}, where m is inputs × {length} and true at real tokens, or '
        "is None if the layer has no padding."
    )
