"""The base of the writers of both formats, with the limits on what `save` accepts."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .. import _dtype
from .._C import Tensor
from .._tensors import from_numpy
from .outline import MAX_DEPTH, UNSIGNED

# Lists that each hold the next one twice take little memory, but 60 of them expand to 2**60 values.
MAX_VALUES = 5_000_000


def is_array(value: object) -> bool:
    """Whether it is a plain NumPy array. A subclass such as a masked array would lose data."""
    numpy = sys.modules.get("numpy")
    return numpy is not None and type(value) in (numpy.ndarray, numpy.memmap)


def is_numpy_scalar(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.generic)


class SaveVisitor:
    """The base of both writers. It tracks the path within the saved object, for error messages."""

    def __init__(self) -> None:
        self.path: list[object] = []
        self._count = 0

    def where(self) -> str:
        return "obj" + "".join(f"[{step!r}]" for step in self.path)

    @contextmanager
    def inside(self, size: int) -> Iterator[None]:
        """Enters a container. The caller keeps the last step of `path` current."""
        self._count += size
        if self._count > MAX_VALUES:
            raise ValueError(f"save: there are more than {MAX_VALUES} values; use tensors for them")
        if len(self.path) == MAX_DEPTH:
            del self.path[3:]
            raise ValueError(
                f"save: {self.where()} contains itself, or is nested more than {MAX_DEPTH} deep"
            )
        self.path.append(None)
        yield
        self.path.pop()

    def unsupported_type_error(self, value: object) -> TypeError:
        hint = "; save its state_dict()" if hasattr(value, "state_dict") else ""
        kind = type(value).__name__
        return TypeError(f"save: {self.where()} is of type {kind}, which cannot be stored{hint}")

    def check_key(self, key: object, depth: int = 0) -> None:
        """Refuses a tensor or a program as a key, since a file cannot keep its identity."""
        if isinstance(key, tuple | frozenset) and depth < MAX_DEPTH:
            for part in key:
                self.check_key(part, depth + 1)
        elif isinstance(key, Tensor) or hasattr(key, "_stored_text"):
            kind = type(key).__name__
            raise TypeError(f"save: {self.where()}: a {kind} cannot be a key, or be in a set")

    def dtype_of(self, value: Any) -> str:
        name: str = value.dtype.name
        if name not in _dtype.BY_NAME and name not in UNSIGNED:
            raise TypeError(f"save: {self.where()} has dtype {name}, which cannot be stored")
        return name

    def as_tensor(self, value: Any) -> Tensor:
        """Returns a tensor for a tensor or an array.

        It shares an array's memory, unless the elements are unaligned or in a foreign byte order.
        """
        if isinstance(value, Tensor):
            if any(each.is_shard() for each in value.placements or ()):
                raise TypeError(
                    f"save: {self.where()} is sharded; use distributed.save_state_dict, or "
                    "unshard_dtensor on every rank first"
                )
            return value
        import numpy

        array = numpy.asarray(value)
        if not (array.dtype.isnative and array.flags.aligned):
            array = array.astype(array.dtype.newbyteorder("="))
        if carrier := UNSIGNED.get(self.dtype_of(array)):
            array = array.view(carrier)
        try:
            return from_numpy(array)
        except ValueError as error:
            raise ValueError(f"save: {self.where()}: {error}") from None
