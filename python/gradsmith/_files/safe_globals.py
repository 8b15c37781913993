"""The few globals that a pickle may name, and the safe replacement of each.

NumPy's own reconstructors trust their arguments, so one flipped bit could crash them.
"""

from __future__ import annotations

import codecs
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from .outline import Unreadable
from .streams import LazyBytes
from .unpickler import InvalidPickle, LazyText, SafeConstructor, Stateful, checked_key

DTYPES = {
    "b1": "bool",
    "i1": "int8",
    "i2": "int16",
    "i4": "int32",
    "i8": "int64",
    "u1": "uint8",
    "u2": "uint16",
    "u4": "uint32",
    "u8": "uint64",
    "f2": "float16",
    "f4": "float32",
    "f8": "float64",
}
READ_DTYPES = DTYPES | {"c8": "complex64", "c16": "complex128"}


@dataclass(frozen=True)
class Latin1(LazyBytes):
    """Bytes that protocol 2 stored as text. `size` counts the UTF-8, so it may be up to double."""


class PickledDType(Stateful):
    def __init__(self, code: str) -> None:
        self.code = code
        self.is_big_endian = False

    def set_state(self, state: object) -> None:
        match state:
            case (3, "<" | "|" | ">" as order, None, None, None, *_):
                self.is_big_endian = order == ">"
            case _:
                raise InvalidPickle("an array's dtype is invalid")


def _dtype(code: object, align: object = False, copy: object = True) -> PickledDType | Unreadable:
    if not isinstance(code, str):
        raise TypeError
    if code not in READ_DTYPES:
        return Unreadable(f"has an array of NumPy's type {code!r:.20}, which is not supported")
    return PickledDType(code)


class PickledArray(Stateful):
    dtype: PickledDType
    shape: tuple[object, ...]
    is_column_major: bool
    # If given, the array is that of `shape`, with its axes transposed to this order.
    axes: tuple[int, ...] | None = None
    data: LazyBytes | None = None
    unreadable: Unreadable | None = None

    def set_state(self, state: object) -> None:
        match state:
            case (
                1,
                tuple(shape),
                PickledDType() as dtype,
                bool(order),
                bytes() | LazyBytes() as data,
            ):
                self.shape, self.dtype, self.is_column_major = shape, dtype, order
                self.axes = None
                self.data = LazyBytes.of(data) if isinstance(data, bytes) else data
            case (1, tuple(), Unreadable() as dtype, bool(), _):
                self.unreadable = dtype
            case _:
                raise InvalidPickle("an array's state is invalid")


def _reconstruct(cls: object, shape: object, code: object) -> PickledArray:
    return PickledArray()


def _from_buffer(
    data: object, dtype: object, shape: object, order: object, axes: object = None
) -> PickledArray:
    if order not in (("C", "F") if axes is None else ("K",)):
        raise TypeError
    array = PickledArray()
    array.set_state((1, shape, dtype, order == "F", data))
    if axes is not None:
        if not isinstance(axes, tuple) or any(type(axis) is not int for axis in axes):
            raise TypeError
        if sorted(axes) != list(range(len(array.shape))):
            raise InvalidPickle("the order of an array's axes is invalid")
        array.axes = axes
    return array


def _scalar(dtype: object, data: object) -> object:
    import numpy

    if not (isinstance(dtype, PickledDType) and isinstance(data, bytes)):
        raise TypeError
    if len(data) != int(dtype.code[1:]):
        raise InvalidPickle("a number has the wrong size")
    return numpy.frombuffer(data, (">" if dtype.is_big_endian else "<") + dtype.code)[0]


def _encode(text: object, encoding: object) -> bytes | Latin1:
    if encoding != "latin1" or not isinstance(text, str | LazyText):
        raise TypeError
    if isinstance(text, str):
        return text.encode("latin1")

    def pieces() -> Iterator[bytes]:
        return (part.encode("latin1") for part in codecs.iterdecode(text.utf8.pieces(), "utf-8"))

    return Latin1(text.utf8.size, pieces)


def _collection(
    kind: Callable[[Any], object], check: Callable[[object], object]
) -> SafeConstructor:
    def make(items: object = ()) -> object:
        if not isinstance(items, list | tuple):
            raise TypeError
        return kind(map(check, items))

    return SafeConstructor(make)


def _complex(real: object, imaginary: object) -> complex:
    if not (isinstance(real, float) and isinstance(imaginary, float)):
        raise TypeError
    return complex(real, imaginary)


def _never_called() -> None:
    raise TypeError


_SAFE_CONSTRUCTORS = {
    "numpy.ndarray": SafeConstructor(_never_called),
    "numpy.dtype": SafeConstructor(_dtype),
    "numpy.core.multiarray._reconstruct": SafeConstructor(_reconstruct),
    "numpy.core.multiarray.scalar": SafeConstructor(_scalar),
    "numpy.core.numeric._frombuffer": SafeConstructor(_from_buffer),
    "collections.OrderedDict": SafeConstructor(lambda: OrderedDict()),
    "_codecs.encode": SafeConstructor(_encode),
    "builtins.bytes": SafeConstructor(lambda: b""),
    "builtins.complex": SafeConstructor(_complex),
    "builtins.tuple": _collection(tuple, lambda item: item),
    "builtins.set": _collection(set, checked_key),
    "builtins.frozenset": _collection(frozenset, checked_key),
}


def look_up(module: str, name: str) -> SafeConstructor | Unreadable:
    current = module.replace("numpy._core", "numpy.core").replace("__builtin__", "builtins")
    if (constructor := _SAFE_CONSTRUCTORS.get(f"{current}.{name}")) is None:
        named = f"{module}.{name}"
        return Unreadable(
            f"is a pickle that names {named!r:.120}, and load runs no code from a file"
        )
    return constructor
