"""Arrays of NumPy, PyTorch and JAX, as the engine reads them."""

import json
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import Error
from ._patterns import assign_by_pattern

TOKENS = ["points", "tokens", "neurons"]
IMAGES = ["points", "channels", "height", "width"]
# The array that holds the layouts in a file: the bytes of JSON, which `data.arrays` reads too.
LAYOUTS_ARRAY = "strata_layouts"
FEATURE_ROLES = ("neurons", "channels")
POSITION_ROLES = ("tokens", "depth", "height", "width")


def parse_layout(layout: Any) -> list[str]:
    """From a list of roles, or from roles that are separated by commas."""
    roles = layout.replace(",", " ").split() if isinstance(layout, str) else layout
    valid_roles = ("points", *FEATURE_ROLES, *POSITION_ROLES)
    is_valid = isinstance(roles, list | tuple) and all(role in valid_roles for role in roles)
    if not is_valid or roles.count("points") != 1:
        raise Error(
            f'A `layout` names each dimension, exactly one of them "points", and {layout!r} does '
            f"not. The roles are {', '.join(valid_roles)}."
        )
    return list(roles)


def parse_layouts_by_rank(layout: Any) -> list[list[str]]:
    """From one layout, or from a list of layouts with different numbers of dimensions."""
    is_list = isinstance(layout, list | tuple)
    is_nested = is_list and not any(isinstance(item, str) for item in layout)
    return [parse_layout(item) for item in (layout if is_nested else [layout])]


def are_masks_equal(first: Any, second: Any) -> bool:
    if first is second or first is None or second is None:
        return first is second
    return np.array_equal(to_numbers("mask", first), to_numbers("mask", second))


def encode_layouts(
    layouts: Mapping[str, list[str]], masks: Mapping[str, Any], layer_names: Collection[str]
) -> dict[str, Any]:
    """The arrays that a file holds beside its layers: each distinct mask, and `LAYOUTS_ARRAY`."""
    arrays: dict[str, Any] = {}
    entries: dict[str, dict[str, Any]] = {}
    for name, roles in layouts.items():
        entries[name] = {"layout": roles}
        if (mask := masks.get(name)) is None:
            continue
        mask_name = next((key for key in arrays if are_masks_equal(arrays[key], mask)), None)
        if mask_name is None:
            mask_name = f"mask_{len(arrays) + 1}" if arrays else "mask"
            while mask_name in layer_names:
                mask_name += "_"
            arrays[mask_name] = mask
        entries[name]["mask"] = mask_name
    if entries:
        arrays[LAYOUTS_ARRAY] = np.frombuffer(bytearray(json.dumps(entries).encode()), np.uint8)
    return arrays


class Layers(dict[str, Any]):
    """A network's layers by name, in order, at the same inputs, from a dict or a list of arrays.

    `mask` is inputs × tokens, and true where a token is no padding. `layout` names the dimensions
    of the layers that have more than two, with a list for each number of dimensions. Either may
    also be a dict by pattern of layer names. The arrays of a file that `capture` wrote bring both.
    """

    def __init__(self, layers: Any = None, *, mask: Any = None, layout: Any = None) -> None:
        super().__init__({} if layers is None else named_arrays(layers))
        # A layer's own entry takes precedence over the default.
        self._default_mask: Any = None
        self._default_layouts = [TOKENS, IMAGES]
        self._own_masks: dict[str, Any] = {}
        self._own_layouts: dict[str, list[str]] = {}
        if isinstance(layers, Layers):
            self._copy_annotations(layers)
        elif LAYOUTS_ARRAY in self:
            self._decode_layouts()
        if layout is not None:
            self.layout = layout
        if mask is not None:
            self.mask = mask

    def _copy_annotations(self, source: "Layers") -> None:
        self._default_mask, self._default_layouts = source._default_mask, source._default_layouts
        self._own_masks, self._own_layouts = dict(source._own_masks), dict(source._own_layouts)

    def _decode_layouts(self) -> None:
        entries = json.loads(to_numbers(LAYOUTS_ARRAY, self.pop(LAYOUTS_ARRAY)).tobytes())
        mask_names = {entry["mask"] for entry in entries.values() if "mask" in entry}
        if missing := mask_names - self.keys():
            raise Error(
                f"'{LAYOUTS_ARRAY}' names the masks {sorted(missing)}, which are missing.",
                code="corrupt_file",
            )
        masks = {name: self.pop(name) for name in mask_names}
        self._own_layouts = {name: entry["layout"] for name, entry in entries.items()}
        self._own_masks = {name: masks.get(entry.get("mask")) for name, entry in entries.items()}
        if len(masks) == 1 and all(mask is not None for mask in self.masks.values()):
            (self.mask,) = masks.values()

    @property
    def layouts(self) -> dict[str, list[str]]:
        """The layout of each layer that has more than two dimensions."""
        by_rank = {len(roles): roles for roles in self._default_layouts}
        layouts = {}
        for name, layer in self.items():
            rank = len(layer) if isinstance(layer, tuple) else np.ndim(layer)  # A declared shape.
            own = self._own_layouts.get(name, [])
            if len(own) == rank or rank in by_rank:
                layouts[name] = own if len(own) == rank else by_rank[rank]
        return layouts

    @property
    def masks(self) -> dict[str, Any]:
        """The mask of each layer that has tokens or positions, or None if it has no padding."""
        return {
            name: self._own_masks.get(name, self._default_mask)
            for name, roles in self.layouts.items()
            if any(role in POSITION_ROLES for role in roles)
        }

    @property
    def layout(self) -> list[list[str]]:
        """One layout for each number of dimensions. It raises an Error if the layers' differ."""
        by_rank: dict[int, list[str]] = {}
        for name, roles in self.layouts.items():
            if by_rank.setdefault(len(roles), roles) != roles:
                raise Error(
                    f"The layer '{name}' has another layout than an earlier one with "
                    f"{len(roles)} dimensions. Use `.layouts`, or select layers with one layout."
                )
        return list(({len(roles): roles for roles in self._default_layouts} | by_rank).values())

    @layout.setter
    def layout(self, layout: Any) -> None:
        if isinstance(layout, Mapping):
            for name, roles in assign_by_pattern("layout", layout, self).items():
                self._own_layouts[name] = parse_layout(roles)
                if self.layouts.get(name) != self._own_layouts[name]:
                    raise Error(
                        f"The `layout` {roles!r} does not fit the rank of '{name}'.",
                        code="shape_mismatch",
                    )
            return
        self._default_layouts = parse_layouts_by_rank(layout)
        ranks = {len(roles) for roles in self._default_layouts}
        self._own_layouts = {k: v for k, v in self._own_layouts.items() if len(v) not in ranks}

    @property
    def mask(self) -> Any:
        """The mask that all layers share. It raises an Error if theirs differ."""
        masks = self.masks
        first = next(iter(masks.values()), self._default_mask)
        for name, mask in masks.items():
            if not are_masks_equal(first, mask):
                raise Error(
                    f"The layers '{next(iter(masks))}' and '{name}' have different masks. "
                    "Use `.masks`, or select layers with one mask."
                )
        return first

    @mask.setter
    def mask(self, mask: Any) -> None:
        if isinstance(mask, Mapping):
            self._own_masks.update(assign_by_pattern("mask", mask, self))
        else:
            self._default_mask, self._own_masks = mask, {}

    @property
    def has_own_annotations(self) -> bool:
        """Whether any layer has its own layout or mask, besides those by rank and for all."""
        return bool(self._own_layouts or self._own_masks)

    def to_arrays(self) -> dict[str, Any]:
        """The layers with their masks and layouts, to save with `numpy.savez` or safetensors."""
        return {**self, **encode_layouts(self.layouts, self.masks, self)}

    def _with(self, layers: Mapping[str, Any]) -> "Layers":
        result = Layers(layers)
        result._copy_annotations(self)
        return result

    def __getitem__(self, name: str | list[str]) -> Any:
        """A list of names gives those layers, with their masks and layouts."""
        if isinstance(name, list):
            return self._with({each: self[each] for each in name})
        return super().__getitem__(name)

    def copy(self) -> "Layers":
        return Layers(self)

    def __or__(self, other: Mapping[str, Any]) -> "Layers":  # type: ignore[override]
        result = self._with({**self, **other})
        if isinstance(other, Layers) and other.has_own_annotations:
            result._own_layouts.update(other.layouts)
            result._own_masks.update(other.masks)
        return result

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name!r}: {tuple(np.shape(layer))}" for name, layer in self.items())
        is_masked = any(mask is not None for mask in self.masks.values())
        return f"Layers({{{shapes}}}{', masked' if is_masked else ''})"


@dataclass(frozen=True)
class Buffer:
    """An array's own memory, where that is in one piece, or else a copy."""

    memory: NDArray[np.uint8]
    shape: tuple[int, ...]
    kind: str  # As NumPy has it, with "V" for bfloat16.
    item_bytes: int
    is_big_endian: bool
    is_column_major: bool


def _from_torch(tensor: Any) -> tuple[NDArray[Any], bool]:
    torch = sys.modules["torch"]
    tensor = tensor.detach().cpu().resolve_conj().resolve_neg()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy(), True
    if tensor.is_floating_point() and tensor.element_size() == 1:
        tensor = tensor.float()
    # This also keeps PyTorch from resizing the memory while it is shared.
    return tensor.numpy(), False


def _to_numpy(name: str, given: Any) -> tuple[NDArray[Any], bool]:
    """Also tells whether it holds the bits of bfloat16, which NumPy lacks."""
    try:
        if "torch" in sys.modules and isinstance(given, sys.modules["torch"].Tensor):
            array, is_bfloat = _from_torch(given)
        elif isinstance(given, np.ma.MaskedArray) and np.ma.is_masked(given):
            raise ValueError("it has masked entries. Give padding as `mask`.")
        else:
            array = np.asarray(given)
            is_bfloat = array.dtype.name == "bfloat16"
    except (TypeError, ValueError, RuntimeError) as error:
        raise Error(f"The array '{name}' cannot be read: {error}") from error
    if is_bfloat:
        return array.view(np.uint16), True
    if array.dtype.name.startswith("float8") or array.dtype == np.longdouble:
        return array.astype(np.float64), False
    if array.dtype.kind not in "fiub":
        odd = (each for each in array.flat if not isinstance(each, int | float | np.number))
        what = type(next(odd, object())).__name__ if array.dtype == object else array.dtype.name
        raise Error(
            f"'{name}' must be an array of real numbers, and holds the type {what}.",
            code="type_mismatch",
        )
    return array, False


def to_buffer(name: str, given: Any) -> Buffer:
    array, is_bfloat = _to_numpy(name, given)
    is_column_major = array.flags.f_contiguous and not array.flags.c_contiguous
    return Buffer(
        memory=array.ravel("F" if is_column_major else "C").view(np.uint8),
        shape=array.shape,
        kind="V" if is_bfloat else array.dtype.kind,
        item_bytes=array.itemsize,
        is_big_endian=array.dtype.byteorder == ">",
        is_column_major=is_column_major,
    )


def to_numbers(name: str, given: Any) -> NDArray[Any]:
    """As NumPy's own types, with bfloat16 as float32."""
    array, is_bfloat = _to_numpy(name, given)
    return (array.astype(np.uint32) << 16).view(np.float32) if is_bfloat else array


def numbered(labels: Any) -> Any:
    """Names, such as those of classes or groups, as their places in sorted order."""
    if not isinstance(labels, list | tuple | np.ndarray) and not hasattr(labels, "to_numpy"):
        return labels
    array = np.array(labels, object) if isinstance(labels, list | tuple) else np.asarray(labels)
    if array.dtype.kind not in "OU" or not any(isinstance(each, str) for each in array.flat):
        return labels
    for place, label in enumerate(array.flat, 1):
        if not isinstance(label, str):
            raise Error(f"Entry {place} (counting from 1) is {label!r}, where others are names.")
    return np.unique(array, return_inverse=True)[1].reshape(array.shape)


def named_arrays(given: Any) -> dict[str, Any]:
    """One array, a dict of them, or a list of them, which are then layers 1, 2 and so on."""
    if isinstance(given, Mapping):
        named = {str(name): array for name, array in given.items()}
        if len(named) < len(given):
            raise Error(
                f"Two layers have the same name, among {list(given)}.", code="duplicate_name"
            )
        return named
    if isinstance(given, list | tuple) and given and all(np.ndim(each) > 1 for each in given):
        return {str(number): array for number, array in enumerate(given, 1)}
    return {"1": given}
