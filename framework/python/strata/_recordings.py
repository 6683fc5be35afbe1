"""Joins batches of layers, in memory or in a file."""

import json
import os
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from torch import Tensor

from ._engine import PathLike
from ._errors import Error

_SAFETENSORS_TYPES = {
    "float64": "F64", "float32": "F32", "float16": "F16", "bfloat16": "BF16", "int64": "I64",
    "int32": "I32", "int16": "I16", "int8": "I8", "uint8": "U8", "bool": "BOOL",
}  # fmt: skip


def _bytes_of(tensor: Tensor) -> Any:
    return tensor.contiguous().reshape(-1).view(torch.uint8).numpy()


def pad_to_shape(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    """With zeros at the end of each dimension but the first."""
    if tensor.shape[1:] == tuple(shape[1:]):
        return tensor
    result = tensor.new_zeros(len(tensor), *shape[1:])
    result[tuple(map(slice, tensor.shape))] = tensor
    return result


class Recording:
    """In memory. Batches of shorter sequences are padded to the longest."""

    def __init__(self) -> None:
        self.parts: dict[str, list[Any]] = {}
        self.shapes: dict[str, list[torch.Size]] = {}
        self.types: dict[str, torch.dtype] = {}

    def store(self, tensor: Tensor) -> Any:
        return tensor

    def fetch(self, part: Any, shape: torch.Size, kind: torch.dtype) -> Tensor:
        return part  # type: ignore[no-any-return]

    def add(self, layers: dict[str, Tensor]) -> None:
        for name, tensor in layers.items():
            kind = self.types.setdefault(name, tensor.dtype)
            self.parts.setdefault(name, []).append(self.store(tensor.to(kind)))
            self.shapes.setdefault(name, []).append(tensor.shape)

    def shape(self, name: str) -> tuple[int, ...]:
        shapes = self.shapes[name]
        first, *others = zip(*shapes)
        return (sum(first), *map(max, others))

    def padded(self, name: str) -> Iterator[Tensor]:
        """It lets go of each part as it gives it."""
        whole, parts = self.shape(name), self.parts[name]
        for index, shape in enumerate(self.shapes[name]):
            part, parts[index] = self.fetch(parts[index], shape, self.types[name]), None
            yield pad_to_shape(part, whole)

    def finish(self) -> dict[str, Tensor]:
        return {name: torch.cat(list(self.padded(name))) for name in self.parts}


class FileRecording(Recording):
    """Batches wait in a nameless file, since the real one has each layer in one piece."""

    def __init__(self, path: Path, spool: IO[bytes]) -> None:
        super().__init__()
        self.path, self.spool = path, spool

    def store(self, tensor: Tensor) -> int:
        offset = self.spool.tell()
        self.spool.write(_bytes_of(tensor))
        return offset

    def fetch(self, part: int, shape: torch.Size, kind: torch.dtype) -> Tensor:
        tensor = torch.empty(shape, dtype=kind)
        self.spool.seek(part)
        self.spool.readinto(_bytes_of(tensor))  # type: ignore[attr-defined]
        return tensor

    def size(self, name: str) -> int:
        item = torch.empty(0, dtype=self.types[name]).element_size()
        return torch.Size(self.shape(name)).numel() * item

    def write_safetensors(self, file: IO[bytes]) -> dict[str, int]:
        header: dict[str, Any] = {"__metadata__": {"strata_order": json.dumps([*self.parts])}}
        end = 0
        for name in self.parts:
            kind = str(self.types[name]).removeprefix("torch.")
            if kind not in _SAFETENSORS_TYPES:
                raise Error(f"The layer '{name}' is of the type {kind}, which strata cannot read.")
            start, end = end, end + self.size(name)
            entry = {"dtype": _SAFETENSORS_TYPES[kind], "shape": self.shape(name)}
            header[name] = entry | {"data_offsets": [start, end]}
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % 8)
        file.write(len(text).to_bytes(8, "little") + text)
        offsets = {}
        for name in self.parts:
            offsets[name] = file.tell()
            file.writelines(map(_bytes_of, self.padded(name)))
        return offsets

    def write_npz(self, file: IO[bytes]) -> dict[str, int]:
        offsets = {}
        with zipfile.ZipFile(file, "w") as archive:
            for name in self.parts:
                kind = torch.float32 if self.types[name] == torch.bfloat16 else self.types[name]
                header = {
                    "descr": torch.empty(0, dtype=kind).numpy().dtype.str,
                    "fortran_order": False,
                    "shape": self.shape(name),
                }
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array_header_1_0(member, header)
                    offsets[name] = file.tell()
                    member.writelines(_bytes_of(part.to(kind)) for part in self.padded(name))
                self.types[name] = kind
        return offsets

    def finish(self) -> dict[str, Tensor]:
        write = self.write_npz if self.path.suffix == ".npz" else self.write_safetensors
        # The file appears whole, and whoever has mapped an earlier one keeps that.
        with tempfile.TemporaryDirectory(dir=self.path.parent, prefix=".strata-") as folder:
            with open(Path(folder, "layers"), "wb") as file:
                offsets = write(file)
            os.replace(file.name, self.path)
        return {
            name: torch.from_numpy(np.memmap(self.path, np.uint8, "c", offset, self.size(name)))
            .view(self.types[name])
            .reshape(self.shape(name))
            for name, offset in offsets.items()
        }


@contextmanager
def recording_to(path: PathLike | None) -> Iterator[Recording]:
    if path is None:
        yield Recording()
        return
    path = Path(path)
    if path.suffix not in (".safetensors", ".npz"):
        raise Error(f"`to` is a .safetensors or an .npz file, and not {path}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        yield FileRecording(path, spool)
