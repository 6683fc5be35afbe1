"""Reads the items of `capture`'s `inputs`, and checks that a loader gives them in a fixed order."""

import inspect
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree
from torch.utils import data

from ._batches import get_positional_parameters, is_array, is_graph
from ._errors import Error
from ._padding import TOKEN_MASK, looks_like_padding_mask

# A short random order can repeat by chance, so it is drawn until this many items agree.
_MIN_COMPARED_ITEMS = 64


def _has_fixed_sampler(loader: data.DataLoader[Any]) -> bool:
    if loader.num_workers > 1 and not getattr(loader, "in_order", True):
        return False
    if isinstance(loader.dataset, data.IterableDataset):
        return True
    sampler = loader.sampler if loader.batch_sampler is None else loader.batch_sampler

    def draw_indices() -> list[Any]:
        return [item.tolist() if hasattr(item, "tolist") else item for item in sampler]

    first = draw_indices()
    pass_count = 1 + _MIN_COMPARED_ITEMS // max(len(first), 1)
    return all(draw_indices() == first for _ in range(pass_count))


def _collect_arrays(item: Any) -> list[Tensor]:
    leaves = pytree.tree_leaves(dict(item) if isinstance(item, Mapping) or is_graph(item) else item)
    arrays = (x for x in leaves if isinstance(x, np.ndarray) and x.dtype.kind in "biufc")
    tensors = (x.to_dense() for x in leaves if isinstance(x, Tensor) and not x.is_sparse)
    return [*(torch.tensor(x.copy()) for x in arrays), *(x.clone() for x in tensors)]


def _are_arrays_equal(first: list[Tensor], second: list[Tensor]) -> bool:
    return len(first) == len(second) and all(
        a.shape == b.shape and bool(((a == b) | (a.isnan() & b.isnan())).all())
        for a, b in zip(first, second)
    )


def _iterate_in_fixed_order(loader: Iterable[Any]) -> Iterator[Any]:
    """Two passes must start with the same batch. That covers shuffling outside of a sampler."""
    if isinstance(loader, data.DataLoader) and not _has_fixed_sampler(loader):
        raise Error(
            "The DataLoader's order differs between passes, so two captures would not be at the "
            "same inputs. Give it shuffle=False and no random sampler, or capture list(loader) "
            "and reuse that list."
        )
    expected = _collect_arrays(next(iter(loader), None))
    items = iter(loader)
    first = list(itertools.islice(items, 1))
    if not _are_arrays_equal(expected, _collect_arrays(first[0] if first else None)):
        raise Error(
            "The first batch of `inputs` differs between passes, so two captures would not be at "
            "the same inputs. Turn off shuffling and random augmentation, or capture list(loader) "
            "and reuse that list."
        )
    return itertools.chain(first, items)


def _select_arguments(item: list[Any], model: nn.Module) -> Any:
    """From a DataLoader's list: the required arguments and any attention mask, without labels."""
    parameters = get_positional_parameters(model)
    required_count = max(1, sum(x.default is inspect.Parameter.empty for x in parameters))
    arguments, others = item[:required_count], item[required_count:]
    if isinstance(item[0], Mapping):
        return item[0]
    has_mask = (
        bool(others)
        and isinstance(item[0], Tensor)
        and looks_like_padding_mask(others[0])
        and others[0].shape in (item[0].shape[:2], item[0].shape[::2])
    )
    takes_mask = TOKEN_MASK in (x.name for x in parameters[required_count:])
    if has_mask and takes_mask and len(others) <= 2:
        return dict(zip((x.name for x in parameters), arguments)) | {TOKEN_MASK: others[0]}
    if len(others) > 1 and (has_mask or len(parameters) > required_count):
        raise Error(
            f"A batch is a list of {len(item)} values, and it is not known which of them are "
            "arguments, masks or labels. Give `inputs` as tuples of arguments or dicts of "
            "keywords, as in ({'input_ids': x, 'attention_mask': m} for x, m, _ in loader)."
        )
    return tuple(arguments)


def is_single_item(inputs: Any) -> bool:
    return is_array(inputs) or is_graph(inputs) or isinstance(inputs, Mapping | tuple)


def iterate_items(inputs: Any, model: nn.Module) -> Iterable[Any]:
    """Each is an array, a graph, a tuple of arguments or a dict of keywords."""
    if is_single_item(inputs):
        return [inputs]
    if isinstance(inputs, data.Dataset):
        raise Error("A Dataset gives single inputs. Put it in a DataLoader.")
    if not isinstance(inputs, Iterable) or isinstance(inputs, str):
        raise Error(f"`inputs` are tensors or batches, and not a {type(inputs).__name__}.")
    items = inputs if isinstance(inputs, list | Iterator) else _iterate_in_fixed_order(inputs)
    return (_select_arguments(x, model) if isinstance(x, list) and x else x for x in items)
