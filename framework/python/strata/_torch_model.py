"""A saved model's ops in PyTorch. Formulas are parsed, and nothing in a file is run as code."""

import ast
import itertools
import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from ._errors import Error

Node = dict[str, Any]

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": torch.clone,
    "tanh": torch.tanh,
    "sin": torch.sin,
    "sigmoid": torch.sigmoid,
    "silu": F.silu,
    "gelu": F.gelu,
    "softplus": F.softplus,
    "relu": F.relu,
}
_OPERATORS: dict[type, Callable[[Tensor, Tensor], Tensor]] = {
    ast.Add: torch.add,
    ast.Mult: torch.mul,
    ast.Div: torch.div,
}
_NAMES = "abs sqrt exp log sin cos asin acos atan sinh cosh tanh erf atan2 pow"
_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(torch, name) for name in _NAMES.split()},
    "where": lambda test, a, b: torch.where(test != 0, a, b),
}
_POINTS_AT_ONCE = 1024
_FURTHEST_LOCAL = 1.1  # Beyond this, in a piece's own coordinates, it keeps its value.


def _evaluate(tree: ast.expr, columns: Tensor) -> Tensor:
    match tree:
        case ast.Constant(int(number) | float(number)):
            return torch.full_like(columns[:, 0], float(number))
        case ast.Name(name) if name[0] == "v" and name[1:].isdecimal():
            return columns[:, int(name[1:])]
        case ast.UnaryOp(ast.USub(), a):
            return -_evaluate(a, columns)
        case ast.BinOp(a, operator, b) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)](_evaluate(a, columns), _evaluate(b, columns))
        case ast.Compare(a, [ast.Lt()], [b]):  # As numbers, since True + True is True in PyTorch.
            return (_evaluate(a, columns) < _evaluate(b, columns)).to(columns.dtype)
        case ast.Call(ast.Name(name), arguments) if name in _FUNCTIONS:
            return _FUNCTIONS[name](*(_evaluate(a, columns) for a in arguments))
    raise Error(f"This is no formula of strata's: {ast.unparse(tree)}")


class Formulas(nn.Module):
    def __init__(self, texts: list[str], variables: int) -> None:
        super().__init__()
        self.trees = [ast.parse(text, mode="eval").body for text in texts]
        for tree in self.trees:
            _evaluate(tree, torch.zeros(0, variables))  # Any other text is refused now.

    def forward(self, *given: Tensor) -> Tensor:
        columns = torch.cat(given, 1)
        return torch.stack([_evaluate(tree, columns) for tree in self.trees], 1)


class Weighted(nn.Module):
    def __init__(self, node: Node, tensors: dict[str, NDArray[Any]]) -> None:
        super().__init__()
        self.weight, self.bias = (
            nn.Parameter(
                torch.tensor(tensors[f"{node['name']}.{part}"], dtype=torch.float64),
                requires_grad=node.get("trainable", True),
            )
            for part in ("weight", "bias")
        )
        self.activation = _ACTIVATIONS[node.get("activation", "linear")]


class Dense(Weighted):
    def forward(self, x: Tensor) -> Tensor:
        return self.activation(F.linear(x.flatten(1), self.weight, self.bias))


class Convolution(Weighted):
    def __init__(self, node: Node, tensors: dict[str, NDArray[Any]]) -> None:
        super().__init__(node, tensors)
        self.mode = "circular" if node["padding"] == "circular" else "constant"

    def forward(self, x: Tensor) -> Tensor:
        images = x[:, None] if x.ndim == 3 else x
        padded = F.pad(images, [self.weight.shape[1] // 2] * 4, self.mode)
        return self.activation(F.conv2d(padded, self.weight.permute(0, 3, 1, 2), self.bias))


class Add(nn.Module):
    def __init__(self, weights: list[float]) -> None:
        super().__init__()
        self.weights = weights

    def forward(self, *given: Tensor) -> Tensor:
        return torch.stack([weight * x for weight, x in zip(self.weights, given)]).sum(0)


class Multiply(nn.Module):
    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        return a * b


class Concatenate(nn.Module):
    def forward(self, *given: Tensor) -> Tensor:
        return torch.cat(given, 1)


class Pieces(nn.Module):
    """docs/models.md has the rules."""

    low: Tensor
    high: Tensor
    sides: Tensor
    omega: Tensor

    def __init__(self, node: Node, tensors: dict[str, NDArray[Any]], box: list[Node]) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.tensor(tensors[f"{node['name']}.weight"]))
        frequencies = node["frequencies"]
        places = itertools.product(range(len(frequencies)), repeat=len(box))
        omega = [[frequencies[i] for i in each] for each in places if sum(each) < len(frequencies)]
        self.register_buffer("omega", torch.tensor(omega, dtype=torch.float64))
        for key, kind in (("low", torch.float64), ("high", torch.float64), ("sides", torch.int64)):
            values = [piece[key] for piece in node["pieces"]]
            self.register_buffer(key, torch.tensor(values, dtype=kind))
        self.borders = Formulas(node["borders"], len(box)) if node["borders"] else None
        self.periods = [
            (axis["low"], axis["high"] - axis["low"]) if is_periodic else None
            for axis, is_periodic in zip(box, node["periodic"])
        ]

    def locate(self, x: Tensor) -> Tensor:
        """The nearest piece, and among those that hold the point, the first on its side."""
        outside = x[:, None] - x[:, None].clamp(self.low, self.high)
        distance = (outside / (self.high.amax(0) - self.low.amin(0))).square().sum(2)
        rank = (distance > distance.amin(1, keepdim=True)) * 2
        if self.borders is not None:
            holds = (self.borders(x) != 0).long()
            sides = (holds << torch.arange(holds.shape[1], device=x.device)).sum(1)
            rank += sides[:, None] != self.sides
        return rank.argmin(1)

    def forward(self, x: Tensor) -> Tensor:
        columns = [
            column if period is None else period[0] + (column - period[0]) % period[1]
            for column, period in zip(x.T, self.periods)
        ]
        parts = torch.split(torch.stack(columns, 1), _POINTS_AT_ONCE)
        return torch.cat([self.evaluate(part) for part in parts])

    def evaluate(self, x: Tensor) -> Tensor:
        piece = self.locate(x.detach())
        low, high = self.low[piece], self.high[piece]
        local = ((2 * x - low - high) / (high - low)).clamp(-_FURTHEST_LOCAL, _FURTHEST_LOCAL)
        neurons = torch.sin(local @ self.omega.T + math.pi / 4)
        return (self.weight[piece] * neurons[:, None]).sum(2)


def _chebyshev(unit: Tensor, degree: int) -> Tensor:
    values = [torch.ones_like(unit), unit]
    while len(values) <= degree:
        values.append(2 * unit * values[-1] - values[-2])
    return torch.stack(values, 1)


def _waves(unit: Tensor, degree: int) -> Tensor:
    values = [
        (torch.sin if n % 2 else torch.cos)(math.pi * math.ceil(n / 2) * unit)
        for n in range(degree + 1)
    ]
    return torch.stack(values, 1)


def _degrees(axes: int, most: int, weights: int) -> list[list[int]]:
    """Of each term along each axis, in the order of the weights."""
    terms = [[0] * axes]
    for axis in range(axes):
        for term in terms:  # It reaches the new ones too.
            if len(terms) > weights:
                raise Error("The model is damaged: what it fits has more terms than weights.")
            if sum(term) < most:
                terms.append([*term[:axis], term[axis] + 1, *term[axis + 1 :]])
    return terms


class Series(nn.Module):
    """Fitted constants and fields. docs/models.md has the rules."""

    def __init__(self, node: Node, tensors: dict[str, NDArray[Any]], box: list[Node]) -> None:
        super().__init__()
        weight = tensors[f"{node['name']}.weight"]
        self.weight = nn.Parameter(torch.tensor(weight, dtype=torch.float64))
        self.box = [(axis["low"], axis["high"]) for axis in box]
        self.bases = [_waves if is_periodic else _chebyshev for is_periodic in node["periodic"]]
        self.sums = [
            (each["axes"], _degrees(len(each["axes"]), each["degree"], len(weight)))
            for each in node["sums"]
        ]

    def terms(self, x: Tensor, axes: list[int], degrees: list[list[int]]) -> Tensor:
        values = x.new_tensor([(1 + sum(term)) ** -2 for term in degrees]).expand(len(x), -1)
        for axis, along in zip(axes, zip(*degrees)):
            low, high = self.box[axis]
            unit = (2 * x[:, axis] - low - high) / (high - low)
            values = values * self.bases[axis](unit, max(along))[:, list(along)]
        return values

    def forward(self, x: Tensor) -> Tensor:
        weights = torch.split(self.weight, [len(degrees) for _, degrees in self.sums])
        return torch.stack([self.terms(x, *each) @ w for each, w in zip(self.sums, weights)], 1)


def _op(node: Node, network: Node, tensors: dict[str, NDArray[Any]]) -> nn.Module:
    match node["type"]:
        case "dense":
            return Dense(node, tensors)
        case "convolution":
            return Convolution(node, tensors)
        case "max_pool":
            return nn.MaxPool2d(2)
        case "add":
            return Add(node["weights"])
        case "multiply":
            return Multiply()
        case "concatenate":
            return Concatenate()
        case "formula":
            sizes = (network["nodes"][i]["size"] for i in node["inputs"])
            return Formulas(node["formulas"], sum(sizes))
        case "pieces":
            return Pieces(node, tensors, network["coordinates"])
        case "series":
            return Series(node, tensors, network["coordinates"])
    raise Error(
        f"The model has an op '{node['type']}', which has no form in PyTorch. "
        "Use the model's `predict`, or `sample.predict` in a pipeline."
    )


class TorchModel(nn.Module):
    """Its modules are named as the file's tensors are: `layer1`, .., `output`."""

    def __init__(self, network: Node, tensors: dict[str, NDArray[Any]]) -> None:
        super().__init__()
        self.steps: list[tuple[str, list[int]]] = []
        for index, node in enumerate(network["nodes"][1:], 1):
            op = _op(node, network, tensors)
            name = node.get("name", f"{node['type']}{index}")
            self.add_module(name, op)
            self.steps.append((name, node["inputs"]))

    def forward(self, inputs: Tensor) -> Tensor:
        values = [inputs.to(next(self.parameters()).dtype)]
        for name, given in self.steps:
            values.append(self.get_submodule(name)(*(values[i] for i in given)))
        return values[-1]
