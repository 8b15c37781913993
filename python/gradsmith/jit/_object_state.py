"""Takes snapshots of the mutable state of Python objects of any kind, and restores them."""

from __future__ import annotations

import itertools
import operator
import pickle
import random
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import (
    BuiltinMethodType,
    CellType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    MethodWrapperType,
)
from typing import Any

import numpy
from numpy.random import BitGenerator, Generator, RandomState

from .._C import Tensor
from ..nn._containers import _Container
from ..nn._layer import Layer
from ._bytecode import is_user_module

Members = dict[Any, Any]

ABSENT: Any = object()
CONTAINERS = (dict, list, tuple, deque, set)
GENERATORS = (random.Random, RandomState, BitGenerator)
_WITH_ATTRIBUTES = (Layer, FunctionType, threading.local)
# The objects of other modules, such as a lock or a logger, are no part of a model.
_MODEL_MODULES = (
    *("types", "argparse", "collections"),
    *("gradsmith.metric", "gradsmith.nn.", "gradsmith.optimizer.lr"),
)


def _state_of(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return None if isinstance(generator, random.SystemRandom) else generator.getstate()
    return generator.get_state(False) if isinstance(generator, RandomState) else generator.state


def _dict_of(owner: object) -> Members:
    """Returns an object's `__dict__` without calling `__getattr__`, which may raise anything."""
    try:
        found: Members = type(owner).__getattribute__(owner, "__dict__")
    except AttributeError:
        return {}
    return found


def _attributes_of(owner: object) -> Members:
    found = dict(_dict_of(owner))
    for kind in type(owner).__mro__ if hasattr(type(owner), "__slots__") else ():
        for name, slot in vars(kind).items():
            if isinstance(slot, MemberDescriptorType) and kind is not _Container:
                with suppress(AttributeError):
                    found[name] = slot.__get__(owner)
    return found


def _bytes_of(array: numpy.ndarray[Any, Any], earlier: Members | None) -> Members:
    """Returns a snapshot of an array's bytes. It reuses `earlier` if they have not changed."""
    present = array.ravel().view(numpy.uint8)
    if earlier and len(earlier[0]) == len(present) and earlier[0].startswith(present):
        return earlier
    return {0: present.tobytes()}


def members_of(owner: Any, earlier: Members | None = None) -> Members | None:
    """Returns a shallow copy of an object's mutable state, or None if the object is not tracked."""
    kind = type(owner)
    if issubclass(kind, _WITH_ATTRIBUTES):
        return _attributes_of(owner)
    if issubclass(kind, dict):
        return dict.copy(owner)
    if issubclass(kind, CONTAINERS):
        return dict.fromkeys(owner) if issubclass(kind, set) else dict(enumerate(tuple(owner)))
    if issubclass(kind, GENERATORS):
        return {0: pickle.dumps(_state_of(owner))}
    if kind is numpy.ndarray:
        can_change = owner.flags.writeable and not owner.dtype.hasobject
        return _bytes_of(owner, earlier) if can_change else None
    if kind is CellType:
        try:
            return {0: owner.cell_contents}
        except ValueError:
            return {}
    if issubclass(kind, type):
        return dict(vars(owner)) if is_user_module(owner.__module__) else None
    module = str(kind.__module__)
    if issubclass(kind, Tensor) or not (
        is_user_module(module) or module.startswith(_MODEL_MODULES)
    ):
        return None
    return _attributes_of(owner)


def position_of(iterator: object) -> object:
    """Returns a value that changes when the iterator advances, or None if it exposes none."""
    if isinstance(iterator, itertools.count):
        return repr(iterator)
    return operator.length_hint(iterator) if type(iterator).__module__ == "builtins" else None


def has_attributes(owner: object) -> bool:
    """Whether `members_of` gives its attributes, and not its items."""
    items = (*CONTAINERS, *GENERATORS, numpy.ndarray, CellType)
    return issubclass(type(owner), Layer) or not issubclass(type(owner), items)


def is_slot(owner: object, name: str) -> bool:
    return isinstance(getattr(type(owner), name, None), MemberDescriptorType)


def _set_attribute(owner: Any, name: str, value: object) -> None:
    """Sets or deletes an attribute without calling the class's own `__setattr__`."""
    if isinstance(owner, type) or is_slot(owner, name):
        delattr(owner, name) if value is ABSENT else setattr(owner, name, value)
    elif value is ABSENT:
        del vars(owner)[name]
    else:
        vars(owner)[name] = value


def restore_members(owner: Any, members: Members, names: list[Any]) -> None:
    """Restores the members `names` of an object from the snapshot `members`."""
    if has_attributes(owner):
        for name in names:
            _set_attribute(owner, name, members.get(name, ABSENT))
    elif isinstance(owner, dict):
        for name in names:
            owner.__setitem__(name, members[name]) if name in members else owner.pop(name)
    elif isinstance(owner, list | deque | set):
        owner.clear()
        owner.update(members) if isinstance(owner, set) else owner.extend(members.values())
    elif isinstance(owner, numpy.ndarray):
        if owner.flags.writeable and owner.nbytes == len(members[0]):
            owner[...] = numpy.frombuffer(members[0], owner.dtype).reshape(owner.shape)
    elif isinstance(owner, random.Random):
        if (state := pickle.loads(members[0])) is not None:
            owner.setstate(state)
    elif isinstance(owner, RandomState):
        owner.set_state(pickle.loads(members[0]))
    elif isinstance(owner, BitGenerator):
        owner.state = pickle.loads(members[0])
    elif members:
        owner.cell_contents = members[0]


def referents_of(value: Any) -> Iterator[object]:
    """Yields the objects that a value refers to permanently, such as a method's `self`."""
    kind = type(value)
    if issubclass(kind, MethodType | BuiltinMethodType | MethodWrapperType):
        yield value.__self__
    if issubclass(kind, MethodType | staticmethod | classmethod):
        yield value.__func__
    elif issubclass(kind, partial):
        yield from (value.func, value.args, value.keywords)
    elif issubclass(kind, property):
        yield value.fget
    elif issubclass(kind, Generator):
        yield value.bit_generator
    elif kind is FunctionType:
        yield from (value.__defaults__, value.__kwdefaults__)
    elif issubclass(kind, type):
        yield from value.__bases__
    elif is_user_module(kind.__module__):
        yield kind
    if callable(value) and not issubclass(kind, Layer | type):
        yield _dict_of(value).get("__wrapped__")
