"""Labels of a tensor's axes, and how reshaping, broadcasting and learned maps transform them."""

import enum
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Kind(enum.Enum):
    BATCH = enum.auto()
    FEATURE = enum.auto()
    POSITION = enum.auto()


class Origin:
    """The identity of an axis across tensors: a union-find node with links to its ancestors.

    `hint` is the kind that a consumer of the axis implies. A weak hint comes from a
    normalisation, and a learned map overrides it.
    """

    __slots__ = ("ancestors", "hint", "is_hint_weak", "parent")

    def __init__(self, ancestors: Iterable["Origin"] = ()) -> None:
        self.parent: Origin | None = None
        self.ancestors = list(ancestors)
        self.hint: Kind | None = None
        self.is_hint_weak = True

    def find_root(self) -> "Origin":
        root = self
        while root.parent is not None:
            root.parent = root.parent.parent or root.parent
            root = root.parent
        return root

    def set_hint(self, kind: Kind, is_weak: bool = False) -> None:
        root = self.find_root()
        if root.hint is None or (root.is_hint_weak and not is_weak):
            root.hint, root.is_hint_weak = kind, is_weak

    def merge(self, other: "Origin") -> None:
        root, other_root = self.find_root(), other.find_root()
        if root is not other_root:
            other_root.parent = root
            root.ancestors += other_root.ancestors
            if other_root.hint is not None:
                root.set_hint(other_root.hint, other_root.is_hint_weak)


class Factor(NamedTuple):
    """An axis is a product of factors, slowest first, since a reshape can merge several axes."""

    size: int
    kind: Kind | None
    origin: Origin

    def resolve_kind(self) -> Kind | None:
        return self.kind or self.origin.find_root().hint


Axis = tuple[Factor, ...]
Axes = list[Axis]


def create_axis(size: int, kind: Kind | None = None, sources: Iterable[Factor] = ()) -> Axis:
    return (Factor(size, kind, Origin(factor.origin for factor in sources)),)


def create_axes(shape: Iterable[int]) -> Axes:
    return [create_axis(size) for size in shape]


def get_size(axis: Axis) -> int:
    return axis[0].size if len(axis) == 1 else math.prod(factor.size for factor in axis)


def has_kind(axes: Iterable[Axis], kind: Kind) -> bool:
    return any(factor.kind is kind for axis in axes for factor in axis)


def is_labelled(axis: Axis) -> bool:
    return all(factor.kind is not None for factor in axis)


def collect_origins(axis: Axis) -> set[Origin]:
    """The roots of the axis's origins, and of all their ancestors."""
    roots: set[Origin] = set()
    pending = [factor.origin for factor in axis]
    while pending:
        root = pending.pop().find_root()
        if root not in roots:
            roots.add(root)
            pending += root.ancestors
    return roots


def set_hints(axis: Axis, kind: Kind, is_weak: bool = False) -> None:
    for factor in axis:
        if factor.kind is None:
            factor.origin.set_hint(kind, is_weak)


def label_axis(axis: Axis, kind: Kind) -> Axis:
    """Gives `kind` to all factors but the batch's."""
    for factor in axis:
        factor.origin.set_hint(kind)
    return tuple(
        factor if factor.kind in (Kind.BATCH, kind) else Factor(factor.size, kind, factor.origin)
        for factor in axis
    )


def resize_axis(axis: Axis, size: int) -> Axis:
    """For slicing, padding, pooling and expanding."""
    if get_size(axis) == size:
        return axis
    kinds = {factor.kind for factor in axis}
    if get_size(axis) == 1 or Kind.BATCH in kinds:
        return create_axis(size)
    if len(axis) == 1:
        return (Factor(size, axis[0].kind, axis[0].origin),)
    if Kind.FEATURE in kinds:
        return create_axis(size, Kind.FEATURE)
    return create_axis(size, Kind.POSITION if Kind.POSITION in kinds else None, axis)


def reshape_axes(axes: Axes, shape: Sequence[int]) -> Axes:
    """Regroups the factors in row-major order, and splits those that span two new axes."""
    if 0 in shape or math.prod(map(get_size, axes)) != math.prod(shape):
        return create_axes(shape)
    pending = [factor for axis in axes for factor in axis if factor.size > 1][::-1]
    result = []
    for size in shape:
        axis: Axis = ()
        while size > 1:
            factor = pending.pop()
            if size % factor.size == 0:
                axis += (factor,)
                size //= factor.size
            elif factor.size % size == 0:
                axis += create_axis(size, factor.kind, [factor])
                pending += create_axis(factor.size // size, factor.kind, [factor])
                size = 1
            else:
                following = pending.pop()
                kind = factor.kind if factor.kind is following.kind else None
                pending += create_axis(factor.size * following.size, kind, [factor, following])
        result.append(axis or create_axis(1))
    return result


def link_axes(axis: Axis, other: Axis, is_other_shared: bool = False) -> None:
    """Records that two axes of equal size index the same thing.

    A shared tensor, such as a table of position embeddings, may serve several sequences. It
    becomes a descendant of each, so that it does not join them to each other.
    """
    if len(axis) != 1 or len(other) != 1:
        return
    factor, other_factor = axis[0], other[0]
    if factor.kind is not None:
        set_hints(other, factor.kind)
    if other_factor.kind is not None:
        set_hints(axis, other_factor.kind)
    if {factor.kind, other_factor.kind} <= {None, Kind.POSITION}:
        if is_other_shared:
            other_factor.origin.find_root().ancestors.append(factor.origin)
        else:
            factor.origin.merge(other_factor.origin)


def apply_linear_map(axes: Axes, index: int, size: int, may_mix_tokens: bool = True) -> Axes:
    """The axes after a learned map takes the axis `index` to `size` entries.

    Its outputs are features, unless it mixes positions beside existing features, as the token
    mixing of an MLP-Mixer does.
    """
    index %= len(axes)
    kinds = {factor.kind for factor in axes[index]}
    mixes_tokens = may_mix_tokens and kinds == {Kind.POSITION} and has_kind(axes, Kind.FEATURE)
    if mixes_tokens or Kind.BATCH in kinds:
        return [*axes[:index], resize_axis(axes[index], size), *axes[index + 1 :]]
    set_hints(axes[index], Kind.FEATURE)
    return [
        create_axis(size, Kind.FEATURE) if i == index else label_axis(axis, Kind.POSITION)
        for i, axis in enumerate(axes)
    ]
