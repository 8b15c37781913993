"""Gives one thread attributes of its own on every layer, while it records a program.

A recording calls `layer.eval()` and runs `self.calls += 1`, and no other thread may notice. A copy
of the model would not do, since hooks, closures and globals still lead to the original. So the
layers keep their identity, and for this thread `vars(layer)` is a copy, made on first use.
The methods that arrange it exist only during a recording, and cost nothing at other times.
"""

from __future__ import annotations

import copy
import dataclasses
import sys
import threading
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from ..nn._layer import AttributeAccess, Layer

_DICTS = (dict, OrderedDict, defaultdict, Counter)
_ABSENT: Any = object()


def _references(holder: Any, key: object) -> int:
    return sys.getrefcount(holder[key])


# The reference count of an item that only a container and its copy hold.
_SOLE_OWNER_REFCOUNT = _references([object()] * 2, 0)


def _is_copied(kind: type) -> bool:
    if dataclasses.is_dataclass(kind):
        return not issubclass(kind, Layer) and not hasattr(kind, "__del__")
    return kind in (*_DICTS, list, deque, set, SimpleNamespace)


def _copy_owned(holder: Any) -> None:
    """In a shallow copy, copies the containers to which nothing else refers, at any depth."""
    is_dict = isinstance(holder, dict)
    kinds = set(filter(_is_copied, set(map(type, holder.values() if is_dict else holder))))
    for key in (list(holder) if is_dict else range(len(holder))) if kinds else ():
        if type(holder[key]) in kinds and _references(holder, key) == _SOLE_OWNER_REFCOUNT:
            made = holder[key] = copy.copy(holder[key])
            if isinstance(made, dict | list | deque):
                _copy_owned(made)
            elif hasattr(made, "__dict__"):
                _copy_owned(vars(made))


class _Copies:
    def __init__(self, on_first_use: Callable[[Layer], None]) -> None:
        self._on_first_use = on_first_use
        self._by_id: dict[int, tuple[Layer, dict[str, Any] | None]] = {}

    def of(self, layer: Any) -> dict[str, Any] | None:
        """Returns this thread's copy of a layer's attributes.

        It is None for a layer under construction, whose assignments must last.
        """
        if id(layer) not in self._by_id:
            self.add(layer, is_new=not object.__getattribute__(layer, "__dict__"))
        return self._by_id[id(layer)][1]

    def add(self, layer: Layer, *, is_new: bool) -> None:
        own = None if is_new else object.__getattribute__(layer, "__dict__").copy()
        self._by_id[id(layer)] = layer, own
        if own is not None:
            _copy_owned(own)
            self._on_first_use(layer)


class _Thread(threading.local):
    copies: _Copies | None = None


_thread = _Thread()
_lock = threading.Lock()
_recordings = 0


def _own(layer: Any, name: str) -> tuple[dict[str, Any] | None, Any]:
    """Returns this thread's attributes of a layer, and the class's member of that name.

    The first is None where the normal lookup applies, as for a property or a slot.
    """
    if _thread.copies is None or (own := _thread.copies.of(layer)) is None:
        return None, _ABSENT
    for kind in type(layer).__mro__ if name != "__dict__" else ():
        if (member := vars(kind).get(name, _ABSENT)) is not _ABSENT:
            return None if hasattr(type(member), "__set__") else own, member
    return own, _ABSENT


def _get(layer: Any, name: str) -> Any:
    own, member = _own(layer, name)
    if own is None:
        return super(AttributeAccess, layer).__getattribute__(name)
    if name == "__dict__":
        return own
    if name in own:
        return own[name]
    if member is _ABSENT:
        raise AttributeError(f"{type(layer).__name__!r} object has no attribute {name!r}")
    bind = getattr(type(member), "__get__", None)
    return member if bind is None else bind(member, layer, type(layer))


def _set(layer: Any, name: str, value: object) -> None:
    if (own := _own(layer, name)[0]) is None:
        super(AttributeAccess, layer).__setattr__(name, value)
    else:
        own[name] = value


def _delete(layer: Any, name: str) -> None:
    if (own := _own(layer, name)[0]) is None:
        super(AttributeAccess, layer).__delattr__(name)
    elif own.pop(name, _ABSENT) is _ABSENT:
        raise AttributeError(name)


_METHODS = {"__getattribute__": _get, "__setattr__": _set, "__delattr__": _delete}


def _count_recordings(change: int) -> None:
    global _recordings
    with _lock:
        before, _recordings = _recordings, _recordings + change
        for name, method in _METHODS.items():
            if not before:
                setattr(AttributeAccess, name, method)
            elif not _recordings:
                delattr(AttributeAccess, name)


@contextmanager
def thread_local_layers(
    known: list[Layer], on_first_use: Callable[[Layer], None]
) -> Iterator[None]:
    """What this thread does to the attributes of layers in the block is dropped at its end."""
    before = _thread.copies
    _count_recordings(1)
    try:
        _thread.copies = copies = _Copies(on_first_use)
        for layer in known:
            if not object.__getattribute__(layer, "__dict__"):
                copies.add(layer, is_new=False)
        yield
    finally:
        _thread.copies = before
        _count_recordings(-1)
