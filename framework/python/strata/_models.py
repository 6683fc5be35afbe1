"""Saved models."""

import json
import math
import os
import tempfile
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import to_numbers
from ._engine import PathLike
from ._errors import Error, replace_in_error
from ._preprocessing import Preprocessing

if TYPE_CHECKING:
    import torch

_LOADER = "data.model"
_TYPES = {"F32": "<f4", "F64": "<f8"}


class Model:
    """A trained network. `axes` tells which of its stage's it is."""

    def __init__(
        self, read: Callable[[], bytes], path: Path, axes: Mapping[str, Any] | None = None
    ) -> None:
        self.path = path
        self.axes = dict(axes or {})
        self._read = read
        self._predictors: dict[tuple[int, ...], _native.Predictor] = {}

    def __repr__(self) -> str:
        return f"<Model {self.path}>"

    @cached_property
    def _contents(self) -> tuple[dict[str, Any], dict[str, Any], dict[str, NDArray[Any]]]:
        data = self._read()
        start = 8 + int.from_bytes(data[:8], "little")
        try:
            header = json.loads(data[8:start])
            metadata = header.pop("__metadata__", {})
            if "strata_network" not in metadata:
                raise Error(
                    f"strata did not write {self.path}. Load it with `data.model`.",
                    code="unsupported_format",
                )
            tensors = {
                name: np.frombuffer(
                    data[start:][slice(*entry["data_offsets"])], _TYPES[entry["dtype"]]
                ).reshape(entry["shape"])
                for name, entry in header.items()
            }
            return metadata, json.loads(metadata["strata_network"]), tensors
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Error(
                f"{self.path} is damaged, or is no safetensors file: {error}", code="corrupt_file"
            ) from error

    @property
    def coordinates(self) -> list[str]:
        """The names of its inputs. A model of a data set has none."""
        return [coordinate["name"] for coordinate in self._contents[1]["coordinates"]]

    @cached_property
    def _preprocessing(self) -> Preprocessing | None:
        """Only a data set's model has one, from format 3 on."""
        entry = self._contents[1].get("input")
        try:
            return None if entry is None else Preprocessing(entry)
        except (LookupError, TypeError, ValueError) as error:
            raise Error(
                f"The description in {self.path} is damaged: {error!r}", code="corrupt_file"
            ) from error

    @property
    def features(self) -> list[str]:
        """The names of a table's columns, in the order in which `predict` takes an array."""
        return list(self._preprocessing.features) if self._preprocessing else []

    @property
    def outputs(self) -> list[str]:
        return list(self._contents[1]["outputs"])

    @property
    def status(self) -> str | None:
        """Whether it is "solved", "unsolved" or "unverified", if its file says."""
        status: str | None = self._contents[0].get("strata_status")
        return status

    def _load(self, shape: tuple[int, ...]) -> _native.Predictor:
        data_set: dict[str, Any] = {}
        if not self.coordinates:
            sides = (1, *shape) if len(shape) == 2 else (*shape, 1, 1)[:3]
            data_set = {"shape": sides, "outputs": self.outputs}
            data_set |= _convolutions(self._contents[1]["nodes"], self._contents[2])
        with tempfile.NamedTemporaryFile(suffix=".safetensors") as file:
            file.write(self._read())
            file.flush()
            try:
                return _native.Predictor(_LOADER, file.name, data_set)
            except Error as error:
                replace_in_error(error, file.name, str(self.path))
                raise

    def _stack_columns(self, inputs: Any) -> NDArray[Any]:
        """`inputs` as an array, with the columns of a DataFrame or a dict selected by name."""
        names = self.coordinates or self.features
        if names and hasattr(inputs, "keys"):
            if missing := [name for name in names if name not in inputs]:
                kind = "coordinates" if self.coordinates else "features"
                raise Error(
                    f"The inputs lack {missing}, of the model's {kind} {names}.",
                    code="shape_mismatch",
                )
            columns = [to_numbers(name, inputs[name]) for name in names]
            inputs = np.column_stack(np.broadcast_arrays(*columns))
        values = to_numbers("inputs", inputs)
        return values[:, None] if values.ndim == 1 and len(names) == 1 else values

    def predict(self, inputs: Any) -> NDArray[np.float64]:
        """The outputs, points × outputs, in float64. They are NaN outside the model's domain.

        `inputs` is points × coordinates or points × raw features, a DataFrame or a dict with a
        column for each, or raw images. A data set's model of format 1 or 2 holds no
        standardisation, and takes its inputs as the network got them.
        """
        values = self._stack_columns(inputs)
        size = self._contents[1]["nodes"][0]["size"]
        shape = values.shape[1:]
        preprocessing = self._preprocessing
        if values.ndim < 2 or math.prod(shape) != size or (values.ndim > 4 and not preprocessing):
            raise Error(
                f"The model takes points × {size}, and is given the shape {values.shape}.",
                code="shape_mismatch",
            )
        if not np.isfinite(values).all():
            raise Error("The inputs hold NaN or infinity.", code="not_finite")
        if preprocessing:
            shape = preprocessing.shape
        if shape not in self._predictors:
            self._predictors[shape] = self._load(shape)
        if preprocessing:
            preprocessing.require_raw_pixels(values)
            values = preprocessing.standardize(
                preprocessing.arrange(values), preprocessing.offsets, preprocessing.factors
            )
        rows = np.ascontiguousarray(values.reshape(len(values), size).T, np.float64)
        return self._predictors[shape].predict(rows)

    __call__ = predict

    def to_torch(self) -> "torch.nn.Module":
        """The same function as a PyTorch module in float64, with the weights as its parameters."""
        from ._torch_inputs import build_module

        try:
            return build_module(*self._contents[1:])
        except (LookupError, TypeError, SyntaxError, RecursionError) as error:
            raise Error(
                f"The description in {self.path} is damaged: {error!r}", code="corrupt_file"
            ) from error


def _convolutions(nodes: list[Any], tensors: dict[str, NDArray[Any]]) -> dict[str, Any]:
    """The plugin that has a convolutional network's ops, with the keys that make this one."""
    keys: dict[str, Any] = {"layers": [], "dense": []}
    for node in nodes[1:-1]:
        match node["type"]:
            case "convolution":
                channels, side = tensors[f"{node['name']}.weight"].shape[:2]
                keys["layers"].append(channels)
                keys |= {"kernel": side, "padding": node["padding"]}
            case "max_pool":
                keys["layers"].append("pool")
            case "add":
                keys["residual"] = True
            case "dense":
                keys["dense"].append(node["size"])
    return {"plugin": "network.conv", "parameters": keys} if keys["layers"] else {}


def load_model(path: PathLike) -> Model:
    """Opens a model that strata saved."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise Error(
            f"{os.fspath(path)} cannot be read: {error.strerror}.", code="unreadable_file"
        ) from error
    model = Model(lambda: data, Path(path))
    model._contents  # noqa: B018 (A damaged file is refused now.)
    return model
