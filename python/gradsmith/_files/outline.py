"""The outline of a file: the stored object, with lazy placeholders for its tensors.

`load` reads the outline first and selects the requested keys from it, so that it reads only the
tensors that the caller asks for.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from .. import _C, _dtype
from .._C import Tensor
from .._nesting import map_leaves
from .._place import Place
from .._tensors import from_numpy
from ..nn._parameter import Parameter
from .array_types import BITS, array_on

MAX_DEPTH = 100
# Arrays may have these dtypes too. Their bits travel in a tensor of the signed one.
UNSIGNED = {"uint16": "int16", "uint32": "int32", "uint64": "int64"}


def item_size(dtype: str) -> int:
    if dtype in BITS:
        return BITS[dtype] // 8
    return 1 if dtype == "bool" or "8" in dtype else int(dtype[-2:]) // 8


def cast_dtype(dtype: str, as_fp16: bool) -> str:
    return "float16" if as_fp16 and "float" in dtype else dtype


@dataclass(eq=False)
class LazyTensor:
    """A tensor or an array that has not been read yet. It is read once, however often it occurs."""

    label: str
    dtype: str
    shape: list[int]
    # The order of the data in the file, in which a stream that cannot seek has to be read.
    position: int
    # Reads the values into a contiguous tensor of that shape, converting them to its dtype. For a
    # dtype of `array_types`, the tensor is a vector of uint8 that receives the bytes.
    fill: Callable[[Tensor], None]
    is_array: bool = False
    name: str | None = None
    stop_gradient: bool = True
    is_parameter: bool = False


@dataclass(eq=False)
class LazyObject:
    """An object that is stored as text and has not been parsed yet."""

    parse: Callable[[], object]


@dataclass(eq=False)
class Unreadable:
    """A stored value that `load` cannot rebuild. It raises only if the caller asks for it."""

    reason: str

    def error(self, file_name: str) -> ValueError:
        return ValueError(
            f"load: {file_name} {self.reason}; keys= reads the entries that are plain data"
        )


@dataclass(frozen=True)
class LoadOptions:
    place: Place
    as_numpy: bool
    as_fp16: bool


def _read_array(lazy: LazyTensor, dtype: str) -> object:
    import numpy

    carrier = _dtype.dtype(UNSIGNED.get(dtype, dtype))._numpy()
    array = numpy.empty(lazy.shape, dtype if dtype in UNSIGNED else carrier)
    lazy.fill(from_numpy(array.view(carrier)))
    return array


def _read_from_bytes(lazy: LazyTensor, dtype: str) -> object:
    import numpy

    data = numpy.empty(math.prod(lazy.shape) * BITS[lazy.dtype] // 8, "uint8")
    lazy.fill(from_numpy(data))
    with numpy.errstate(over="ignore"):
        return array_on(data, lazy.shape, lazy.dtype).astype(dtype, copy=False)


def _read(lazy: LazyTensor, options: LoadOptions, file_name: str) -> object:
    stored, dtype = lazy.dtype, cast_dtype(lazy.dtype, options.as_fp16)
    is_known = stored in _dtype.BY_NAME or stored in UNSIGNED or stored in BITS
    if is_known and (lazy.is_array or options.as_numpy):
        return (_read_from_bytes if stored in BITS else _read_array)(lazy, dtype)
    if stored not in _dtype.BY_NAME:
        remedy = "return_numpy=True reads it" if is_known else "keys= can leave it out"
        raise TypeError(
            f"load: {file_name}: {lazy.label} is {stored}, which tensors cannot be; {remedy}"
        )
    cls = Parameter if lazy.is_parameter else Tensor
    tensor = _C._allocate_tensor(cls, lazy.shape, dtype, options.place)
    lazy.fill(tensor)
    if not lazy.stop_gradient:
        tensor.stop_gradient = False
    if lazy.name is not None:
        tensor.name = lazy.name
    if isinstance(tensor, Parameter):
        tensor.optimize_attr = {"learning_rate": 1.0}
    return tensor


def materialize(outline: object, options: LoadOptions, file_name: str) -> Any:
    """Returns the outline with the value of each placeholder, read in the order of the file."""
    values: dict[LazyTensor | LazyObject, object] = {}

    def note(leaf: object) -> object:
        if isinstance(leaf, Unreadable):
            raise leaf.error(file_name)
        if isinstance(leaf, LazyTensor | LazyObject):
            values[leaf] = None
        return leaf

    def value_of(leaf: object) -> object:
        return values[leaf] if isinstance(leaf, LazyTensor | LazyObject) else leaf

    # A pickle may share its containers, so that a walk without a memo takes exponential time.
    map_leaves(note, outline, memo={})
    for leaf in sorted(values, key=lambda leaf: getattr(leaf, "position", 0)):
        try:
            if isinstance(leaf, LazyObject):
                values[leaf] = leaf.parse()
            else:
                values[leaf] = _read(leaf, options, file_name)
        except MemoryError as error:
            raise MemoryError(f"load: {file_name}: {error}") from None
    return map_leaves(value_of, outline, memo={})


def _child(value: object, step: str) -> Iterator[object]:
    if isinstance(value, Unreadable):
        yield value
    if isinstance(value, dict) and step in value:
        yield value[step]
    if isinstance(value, dict | list | tuple) and re.fullmatch(r"-?[0-9]{1,19}", step):
        indices = value if isinstance(value, dict) else range(len(value))
        if int(step) in indices:
            yield value[int(step)]


def _found_at(value: object, path: str) -> Iterator[object]:
    """Yields the values at a dotted path. A key may contain dots, so every split is tried."""
    yield from _child(value, path)
    for end in (index for index, letter in enumerate(path) if letter == "."):
        for child in _child(value, path[:end]):
            yield from _found_at(child, path[end + 1 :])


def select(outline: object, keys: list[object], file_name: str) -> dict[object, object]:
    absent = object()

    def find(key: object) -> object:
        if isinstance(outline, dict) and key in outline:
            return outline[key]
        return next(_found_at(outline, key), absent) if isinstance(key, str) else absent

    found = {key: find(key) for key in keys}
    if missing := [key for key, value in found.items() if value is absent]:
        raise KeyError(f"load: {file_name} has no {', '.join(map(repr, missing))}")
    return found
