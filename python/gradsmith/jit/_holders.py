"""Reading and writing what Python objects hold, in one form for all kinds of them."""

from __future__ import annotations

import pickle
import random
from collections import deque
from collections.abc import Iterator
from functools import partial
from types import BuiltinMethodType, CellType, FunctionType, MemberDescriptorType, MethodType
from typing import Any

import numpy
from numpy.random import BitGenerator, Generator, RandomState

from .._C import Tensor
from ..nn._layer import Layer
from ._code import is_users

Members = dict[Any, Any]

ABSENT: Any = object()
CONTAINERS = (dict, list, tuple, deque, set)
GENERATORS = (random.Random, RandomState, BitGenerator)
# The objects of other modules, such as a lock or a logger, are no part of a model.
_OF_MODELS = (
    *("types", "argparse", "collections"),
    *("gradsmith.metric", "gradsmith.nn.", "gradsmith.optimizer.lr"),
)
# A change to a larger array shows only where it changes the program.
_MOST_BYTES = 1 << 24


def _state_of(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return None if isinstance(generator, random.SystemRandom) else generator.getstate()
    return generator.get_state(False) if isinstance(generator, RandomState) else generator.state


def _attributes_of(owner: object) -> Members:
    found = dict(getattr(owner, "__dict__", {}))
    for kind in type(owner).__mro__ if hasattr(type(owner), "__slots__") else ():
        for name, slot in vars(kind).items():
            if isinstance(slot, MemberDescriptorType) and hasattr(owner, name):
                found[name] = getattr(owner, name)
    return found


def members_of(owner: Any) -> Members | None:
    """A shallow copy of what can change in it, or None for an object that is not looked into."""
    kind = type(owner)
    if issubclass(kind, Layer | FunctionType):
        return _attributes_of(owner)
    if issubclass(kind, dict):
        return dict.copy(owner)
    if issubclass(kind, CONTAINERS):
        return dict.fromkeys(owner) if issubclass(kind, set) else dict(enumerate(tuple(owner)))
    if issubclass(kind, GENERATORS):
        return {0: pickle.dumps(_state_of(owner))}
    if kind is numpy.ndarray:
        return None if owner.nbytes > _MOST_BYTES or owner.dtype.hasobject else {0: owner.tobytes()}
    if kind is CellType:
        try:
            return {0: owner.cell_contents}
        except ValueError:
            return {}
    if issubclass(kind, type):
        return dict(vars(owner)) if is_users(owner.__module__) else None
    module = str(kind.__module__)
    if issubclass(kind, Tensor) or not (is_users(module) or module.startswith(_OF_MODELS)):
        return None
    return _attributes_of(owner)


def has_attributes(owner: object) -> bool:
    """Whether `members_of` gives its attributes, and not its items."""
    items = (*CONTAINERS, *GENERATORS, numpy.ndarray, CellType)
    return issubclass(type(owner), Layer) or not issubclass(type(owner), items)


def is_slot(owner: object, name: str) -> bool:
    return isinstance(getattr(type(owner), name, None), MemberDescriptorType)


def _set_attribute(owner: Any, name: str, value: object) -> None:
    """Past the class's own `__setattr__`, as it was read."""
    if isinstance(owner, type) or is_slot(owner, name):
        delattr(owner, name) if value is ABSENT else setattr(owner, name, value)
    elif value is ABSENT:
        del vars(owner)[name]
    else:
        vars(owner)[name] = value


def put_back(owner: Any, members: Members, names: list[Any]) -> None:
    """Makes those of its members what they were."""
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


def parts_of(value: Any) -> Iterator[object]:
    """What it leads to for good, as a method does to its object."""
    kind = type(value)
    if issubclass(kind, MethodType | BuiltinMethodType):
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
    elif is_users(kind.__module__):
        yield kind
    if callable(value) and not issubclass(kind, Layer):
        yield getattr(value, "__dict__", {}).get("__wrapped__")
