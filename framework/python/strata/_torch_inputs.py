"""What a saved model does around its ops, in PyTorch: it scales raw inputs, and has a domain."""

import math
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from ._preprocessing import Preprocessing
from ._torch_model import Node, TorchModel

_RELATIVE_TOLERANCE = 1e-4  # docs/models.md has the rules.


def _compute_polygon_depth(vertices: list[list[float]], points: Tensor) -> Tensor:
    """The distance from the polygon's outline, which is negative outside."""
    distance = torch.full_like(points[:, 0], math.inf)
    is_inside = torch.zeros_like(distance, dtype=torch.bool)
    for start, end in zip(vertices, [*vertices[1:], vertices[0]]):
        if start == end:
            continue
        a, b = (points.new_tensor(vertex) - points[:, :2] for vertex in (start, end))
        fraction = ((a * (a - b)).sum(1) / math.dist(start, end) ** 2).clamp(0, 1)
        distance = distance.minimum((a + fraction[:, None] * (b - a)).norm(dim=1))
        cross = a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]
        is_inside ^= ((a[:, 1] > 0) != (b[:, 1] > 0)) & ((cross > 0) == (b[:, 1] > 0))
    return torch.where(is_inside, distance, -distance)


def _find_excluded_points(part: Node, points: Tensor, first_range: float) -> Tensor:
    """Whether each point lies in `part`, if that is a hole, or else outside it."""
    if vertices := part.get("vertices"):
        depth = _compute_polygon_depth(vertices, points)
        size = min(filter(None, map(math.dist, vertices, [*vertices[1:], vertices[0]])))
    else:
        centre = points.new_tensor(part["centre"])
        size = part["radius"]
        depth = size - (points[:, : len(centre)] - centre).norm(dim=1)
    tolerance = min(_RELATIVE_TOLERANCE * first_range, 0.01 * size)
    excluded: Tensor = (depth if part["is_hole"] else -depth) > tolerance
    return excluded


class DomainModel(TorchModel):
    """Wraps periodic coordinates, and returns NaN outside the domain."""

    def __init__(self, network: Node, tensors: dict[str, NDArray[Any]]) -> None:
        super().__init__(network, tensors)
        self.ranges = [(axis["low"], axis["high"]) for axis in network["coordinates"]]
        self.periodic = network["domain"]["periodic"]
        self.parts = network["domain"]["parts"]

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.to(next(self.parameters()).dtype)
        is_outside = torch.zeros_like(inputs[:, 0], dtype=torch.bool)
        columns = []
        for column, (low, high), is_periodic in zip(inputs.detach().T, self.ranges, self.periodic):
            length = high - low
            if is_periodic:
                is_beyond = (column < low) | (column > high)
                columns.append(torch.where(is_beyond, low + (column - low) % length, column))
                continue
            below, above = (
                _RELATIVE_TOLERANCE * min(length, abs(bound) + 1e-3 * length)
                for bound in (low, high)
            )
            is_outside |= (column < low - below) | (column > high + above)
            columns.append(column.clamp(low, high))
        points = torch.stack(columns, 1)
        for part in self.parts:
            is_outside |= _find_excluded_points(part, points, self.ranges[0][1] - self.ranges[0][0])
        # The second term is 0, and carries the derivatives along the coordinates.
        outputs = super().forward(points + (inputs - inputs.detach()))
        return outputs.masked_fill(is_outside[:, None], math.nan)


class DataSetModel(TorchModel):
    """Takes raw features or pixels."""

    offsets: Tensor
    factors: Tensor

    def __init__(self, network: Node, tensors: dict[str, NDArray[Any]]) -> None:
        super().__init__(network, tensors)
        self.preprocessing = Preprocessing(network["input"])
        self.has_image_ops = any(
            node["type"] in ("convolution", "max_pool") for node in network["nodes"]
        )
        for name in ("offsets", "factors"):
            values = torch.tensor(getattr(self.preprocessing, name))
            self.register_buffer(name, values, persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        rows = self.preprocessing.arrange(inputs).to(self.offsets.dtype)
        rows = self.preprocessing.standardize(rows, self.offsets, self.factors)
        if self.has_image_ops:
            rows = rows.reshape(len(rows), *self.preprocessing.shape)
        return super().forward(rows)


def build_module(network: Node, tensors: dict[str, NDArray[Any]]) -> TorchModel:
    """The module of a saved model. The parameters of its frozen nodes require no gradient."""
    module: TorchModel
    if "input" in network:
        module = DataSetModel(network, tensors)
    elif "domain" in network:
        module = DomainModel(network, tensors)
    else:
        module = TorchModel(network, tensors)
    for node in network["nodes"]:
        if node.get("frozen"):
            module.get_submodule(node["name"]).requires_grad_(False)
    return module
