"""Joining samples into a batch, and converting the arrays in it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import _C
from .._C import Tensor
from .._place import Place
from ._worker_info import get_worker_info


def _check_reachable(tensor: Tensor) -> None:
    if get_worker_info() is not None and tensor.place.is_gpu_place():
        raise RuntimeError(
            f"DataLoader: a worker can't use a GPU, and a sample has a tensor on {tensor.place}; "
            "keep the data set on the CPU, or set num_workers=0"
        )


def _check_alike(what: str, where: str, facts: Sequence[object]) -> None:
    for index, fact in enumerate(facts):
        if fact != facts[0]:
            raise ValueError(
                f"default_collate_fn: sample{where} has {what} {facts[0]} in sample 0 of the "
                f"batch, and {fact} in sample {index}; give the loader a 'collate_fn'"
            )


def _collate(column: Sequence[Any], where: str) -> Any:
    import numpy

    first = column[0]
    if isinstance(first, str | bytes):
        return list(column)
    if isinstance(first, Tensor | numpy.ndarray | numpy.generic | int | float):
        return _stack(column, where)
    if isinstance(first, Mapping):
        keys = [set(each) if isinstance(each, Mapping) else None for each in column]
        _check_alike("the keys", where, keys)
        return {key: _collate([x[key] for x in column], f"{where}[{key!r}]") for key in first}
    if isinstance(first, Sequence):
        lengths = [len(each) if hasattr(each, "__len__") else None for each in column]
        _check_alike("length", where, lengths)
        fields = enumerate(zip(*column, strict=True))
        return [_collate(field, f"{where}[{index}]") for index, field in fields]
    raise TypeError(
        f"default_collate_fn: sample{where} is a {type(first).__name__}, and not a tensor, array, "
        "number, string, dict or list; give the loader a 'collate_fn'"
    )


def _stack(column: Sequence[Any], where: str) -> Any:
    import numpy

    kinds = set(map(type, column))
    if kinds <= {bool, int, float}:
        return Tensor(list(column), place="cpu").numpy()
    for kind in kinds:
        if not issubclass(kind, Tensor | numpy.ndarray | numpy.generic | int | float):
            raise TypeError(f"default_collate_fn: sample{where} mixes numbers with {kind.__name__}")
    _check_alike("shape", where, [list(getattr(each, "shape", ())) for each in column])
    if not all(issubclass(kind, Tensor) for kind in kinds):
        return numpy.stack([as_arrays(x) if isinstance(x, Tensor) else x for x in column])
    if get_worker_info() is not None:
        for each in column:
            _check_reachable(each)
    return _C.stack(list(column))


def default_collate_fn(batch: Sequence[Any]) -> Any:
    """Stacks a list of samples along a new first axis, field by field.

    Tensors give a tensor, and arrays or numbers an array. Dicts give a dict, lists and tuples a
    list, and strings stay a list.
    """
    from ..amp import auto_cast

    if len(batch) == 0:
        raise ValueError("default_collate_fn: the batch is empty")
    with auto_cast(enable=False):
        return _collate(batch, "")


def _map_leaves(function: Callable[[Any], Any], batch: Any) -> Any:
    if isinstance(batch, Mapping):
        return {key: _map_leaves(function, value) for key, value in batch.items()}
    if isinstance(batch, list | tuple):
        fields = [_map_leaves(function, each) for each in batch]
        return batch._make(fields) if hasattr(batch, "_make") else fields
    return function(batch)


def as_arrays(batch: Any) -> Any:
    def convert(leaf: object) -> object:
        if not isinstance(leaf, Tensor):
            return leaf
        _check_reachable(leaf)
        return leaf.numpy()

    return _map_leaves(convert, batch)


def as_tensors(batch: Any, place: Place) -> Any:
    """Always copies, so that a write to a batch does not reach the data set."""
    import numpy

    def convert(leaf: object) -> object:
        numeric = isinstance(leaf, numpy.ndarray | numpy.generic) and leaf.dtype.kind not in "OSUT"
        return Tensor(leaf, place=place) if numeric or isinstance(leaf, Tensor) else leaf

    return _map_leaves(convert, batch)
