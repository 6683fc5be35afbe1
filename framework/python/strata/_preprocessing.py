"""The `input` entry of a saved model: how raw examples become the network's inputs."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import Error

# For each role of a dimension: the entry of `shape` that it is a part of, and its order within it.
_ROLE_RANKS = {
    "neurons": (0, 0),
    "channels": (0, 0),
    "depth": (1, 0),
    "height": (1, 1),
    "tokens": (1, 1),
    "width": (2, 0),
}


def _squeeze(shape: tuple[int, ...]) -> list[int]:
    return [length for length in shape if length != 1]


class Preprocessing:
    """`arrange` and `standardize` take NumPy arrays and PyTorch tensors alike."""

    def __init__(self, entry: dict[str, Any]) -> None:
        self.shape: tuple[int, ...] = tuple(entry["shape"])
        self.features: list[str] = list(entry["features"])
        self.offsets = np.array(entry["offsets"] or [0], np.float64)
        self.factors = np.array(entry["factors"] or [1], np.float64)
        self._normalizes_rows = bool(entry["normalizes_rows"])
        self._roles: list[str] = [role for role in entry["layout"] if role != "points"]
        self._ranks = [_ROLE_RANKS[role] for role in self._roles]

    def _fold_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The channels, height and width of an image of `shape` in the training layout."""
        return tuple(
            math.prod(length for length, rank in zip(shape, self._ranks) if rank[0] == axis)
            for axis in range(3)
        )

    def arrange(self, values: Any) -> Any:
        """Returns points × inputs, from images in the training layout or with channels first."""
        shape = tuple(values.shape[1:])
        size = math.prod(self.shape)
        order = sorted(range(len(self._ranks)), key=self._ranks.__getitem__)
        if len(shape) == len(order) and self._fold_shape(shape) == self.shape:
            permute = values.transpose if isinstance(values, np.ndarray) else values.permute
            values = permute([0, *(axis + 1 for axis in order)])
        elif _squeeze(shape) != _squeeze(self.shape):
            can_be_flat = order == sorted(order) and (not order or len(shape) == 1)
            if not can_be_flat or math.prod(shape) != size:
                expected = " × ".join(self._roles) or size
                sizes = f", with (channels, height, width) = {self.shape}" if order else ""
                raise Error(
                    f"The model takes points × {expected}{sizes}, "
                    f"and is given the shape {tuple(values.shape)}."
                )
        return values.reshape(len(values), size)

    def standardize(self, rows: Any, offsets: Any, factors: Any) -> Any:
        """`offsets` and `factors` are this object's, as the same kind of array as `rows`."""
        if self._normalizes_rows:
            sums = abs(rows).sum(1)[:, None]
            rows = rows / (sums + (sums == 0))
        return (rows - offsets) * factors

    def require_raw_pixels(self, values: NDArray[Any]) -> None:
        """Refuses images that are already scaled to [0, 1], if the model scales bytes itself."""
        scales_bytes = bool(self._roles) and self.factors[0] != 1
        if scales_bytes and values.size and values.max() <= 1 and (values % 1 != 0).any():
            raise Error(
                "The model takes raw pixels from 0 to 255 and scales them itself, but the inputs "
                "are fractions of at most 1. Pass them without dividing by 255."
            )
