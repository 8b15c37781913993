"""Joining samples into a batch, and converting the arrays in it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from functools import partial
from typing import Any

from .. import _C
from .._C import Tensor
from .._modes.auto_cast import auto_cast
from .._nesting import is_list_tuple_or_mapping, map_leaves, rebuild_with_plain_dicts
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
        for each in column:
            # These would give their characters or their keys, or have no order.
            if isinstance(each, str | bytes | Mapping | Set):
                raise TypeError(
                    f"default_collate_fn: sample{where} mixes lists with {type(each).__name__}"
                )
        lengths = [len(each) if hasattr(each, "__len__") else None for each in column]
        _check_alike("length", where, lengths)
        if hasattr(first, "_fields"):
            _check_alike(
                "the fields", where, [getattr(x, "_fields", first._fields) for x in column]
            )
        fields = enumerate(zip(*column, strict=True))
        return [_collate(field, f"{where}[{index}]") for index, field in fields]
    raise TypeError(
        f"default_collate_fn: sample{where} is a {type(first).__name__}, and not a tensor, array, "
        "number, string, dict or list; give the loader a 'collate_fn'"
    )


def _check_unmasked(array: object) -> None:
    import numpy

    # The first test spares the import of `numpy.ma`.
    if hasattr(array, "mask") and numpy.ma.is_masked(array):
        raise ValueError(
            "DataLoader: a sample is an array with masked elements, and a tensor has no mask; "
            "use its filled()"
        )


def _common_dtype(arrays: Sequence[Any], where: str) -> Any:
    """Returns the dtype to which NumPy promotes the arrays, and raises if that changes a value."""
    import numpy

    dtypes = {each.dtype for each in arrays}
    if len(dtypes) == 1:
        return dtypes.pop()
    shown = " and ".join(sorted({each.name for each in dtypes}))
    prefix = f"default_collate_fn: sample{where} mixes {shown}"
    if len({each.kind in "SUT" for each in dtypes}) > 1:
        raise TypeError(f"{prefix}; give the loader a 'collate_fn'")
    # NumPy would round an int8 to a float8, and has no dtype for bfloat16 with float16.
    common = numpy.result_type(
        *("float32" if each.name.startswith(("bfloat", "float8")) else each for each in dtypes)
    )
    for each in arrays if common.kind == "f" else ():
        # Python compares an int with a float exactly.
        if each.dtype.kind in "iu" and each.astype(common).tolist() != each.tolist():
            raise ValueError(
                f"{prefix}, and {common.name} would round one of the integers; give the samples "
                "one dtype"
            )
    return common


def _as_array(value: Any, where: str) -> Any:
    import numpy

    if isinstance(value, Tensor):
        return as_arrays(value)
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise ValueError(
            f"default_collate_fn: sample{where} is an int that does not fit in int64; give the "
            "loader a 'collate_fn'"
        )
    _check_unmasked(value)
    return numpy.asarray(value)


def _stack(column: Sequence[Any], where: str) -> Any:
    import numpy

    kinds = set(map(type, column))
    if kinds in ({float}, {bool}, {int}):
        # Integers beyond int64 give another dtype, and are refused below.
        numbers = numpy.array(column)
        if int not in kinds or numbers.dtype == "int64":
            return numbers
    for kind in kinds:
        if not issubclass(kind, Tensor | numpy.ndarray | numpy.generic | int | float):
            raise TypeError(f"default_collate_fn: sample{where} mixes numbers with {kind.__name__}")
    _check_alike("shape", where, [list(getattr(each, "shape", ())) for each in column])
    if not all(issubclass(kind, Tensor) for kind in kinds):
        arrays = [_as_array(each, where) for each in column]
        return numpy.stack(arrays, dtype=_common_dtype(arrays, where), casting="unsafe")
    if get_worker_info() is not None:
        for each in column:
            _check_reachable(each)
    if len({each.dtype for each in column}) > 1:
        dtype = _common_dtype([each.numpy() for each in column], where).name
        column = [each.astype(dtype) for each in column]
    return _C.stack(list(column))


def default_collate_fn(batch: Sequence[Any]) -> Any:
    """Combines a list of samples into a batch, by stacking each field along a new first axis.

    A `DataLoader` calls it unless you pass a `collate_fn`, and then converts the arrays in the
    result to tensors. PyTorch's `default_collate` does both steps.

    Args:
        batch: The samples, at least one. Each is a tensor, an array, a number or a string, or a
            list, tuple or dict of such fields. All must have the same structure and shapes.

    Returns:
        A tensor for tensors, a NumPy array for arrays or numbers, and a list for strings. Dicts
        give a dict, and lists or tuples give a list, in which each field is collated separately. No
        value is rounded, so Python floats give float64.

    Examples:
        >>> import gradsmith as gs
        >>> samples = [{"x": gs.zeros([3]), "y": 0.5}, {"x": gs.ones([3]), "y": 1.5}]
        >>> batch = gs.io.default_collate_fn(samples)
        >>> batch["x"].shape, batch["y"]
        ([2, 3], array([0.5, 1.5]))
    """
    if len(batch) == 0:
        raise ValueError("default_collate_fn: the batch is empty")
    with auto_cast(enable=False):
        return _collate(batch, "")


def _rebuild_batch(container: object, fields: list[Any]) -> Any:
    """A batch consists of dicts, named tuples and lists: any other tuple becomes a list."""
    if isinstance(container, Mapping) or hasattr(container, "_make"):
        return rebuild_with_plain_dicts(container, fields)
    return fields


_map_batch = partial(map_leaves, is_container=is_list_tuple_or_mapping, rebuild=_rebuild_batch)


def as_arrays(batch: Any) -> Any:
    def convert(leaf: object) -> object:
        if not isinstance(leaf, Tensor):
            return leaf
        _check_reachable(leaf)
        return leaf.numpy()

    return _map_batch(convert, batch)


def as_tensors(batch: Any, place: Place) -> Any:
    """Copies a batch's arrays and tensors to `place`, so that no write reaches the data set."""
    import numpy

    def convert(leaf: object) -> object:
        numeric = isinstance(leaf, numpy.ndarray | numpy.generic) and leaf.dtype.kind not in "OSUT"
        if numeric:
            _check_unmasked(leaf)
        return Tensor(leaf, place=place) if numeric or isinstance(leaf, Tensor) else leaf

    return _map_batch(convert, batch)
