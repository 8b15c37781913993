"""Tensors that a `PyLayer` keeps inside other objects, such as a dataclass or a closure.

Such an object may hold much that `backward` never reads, so a write to one of its tensors is no
error by itself. The core refuses the op of `backward` that reads it.
"""

from __future__ import annotations

import gc
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType, FunctionType, ModuleType
from typing import Any

from .. import _C
from .._C import Tensor

# The search is limited, because an object may lead to a whole data set.
_MAX_OBJECTS = 1024
# Checksums are limited too: a larger tensor gets one only if it is an argument.
_MAX_ELEMENTS = 1 << 20
# By id, the tensors that some `backward` has written to. They are its state, and no saved values.
_written_by_backward: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()
# For types of which only some attributes are to be searched. `nn` adds an entry for `Layer`.
PARTS_BY_TYPE: dict[type, Callable[[Any], Iterable[object]]] = {}


def _parts(value: object) -> Iterable[object]:
    for kind, parts_of in PARTS_BY_TYPE.items():
        if isinstance(value, kind):
            return parts_of(value)
    if isinstance(value, FunctionType):
        return value.__closure__ or ()
    if isinstance(value, Tensor | type | ModuleType | FrameType):
        return ()
    if isinstance(value, list | tuple | dict | set) and len(value) > _MAX_OBJECTS:
        return ()
    return gc.get_referents(value)


class HiddenTensors:
    """Finds the tensors that some objects lead to, and records their current versions."""

    def __init__(self, objects: list[object], arguments: set[int]) -> None:
        """`arguments` holds the ids of the `PyLayer`'s arguments, which always get a checksum."""
        found = {id(each): each for each in objects}
        pending = list(found.values())
        for value in pending:
            if len(pending) > _MAX_OBJECTS:
                break
            for part in _parts(value):
                if id(part) not in found and (gc.is_tracked(part) or isinstance(part, Tensor)):
                    found[id(part)] = part
                    pending.append(part)
        tensors = [each for each in pending if isinstance(each, Tensor)]
        self._versions = [(weakref.ref(each), each.inplace_version) for each in tensors]
        self._checksums = {
            id(each): _C._watch_memory(each)
            for each in tensors
            if id(each) in arguments or each.size <= _MAX_ELEMENTS
        }

    def _alive(self) -> list[tuple[Tensor, int]]:
        return [(each, version) for ref, version in self._versions if (each := ref()) is not None]

    def overwritten(self) -> list[Tensor]:
        for each, version in self._alive():
            if each.inplace_version == version:
                _C._check_memory(each, self._checksums.get(id(each)))
        return [
            each
            for each, version in self._alive()
            if each.inplace_version != version and id(each) not in _written_by_backward
        ]

    @contextmanager
    def tracking_writes(self) -> Iterator[None]:
        """Wraps `backward`, and exempts the tensors that it writes from later checks."""
        before = [(each, each.inplace_version) for each, _ in self._alive()]
        yield
        _written_by_backward.update(
            {id(each): each for each, was in before if each.inplace_version != was}
        )
