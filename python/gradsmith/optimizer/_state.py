"""An optimizer's `state_dict`.

The keys are Paddle's, which hold the parameters' names. A name may count the layers that were made
earlier, so the dict also lists the names in order, and a model built anew matches by position.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from .._C import Tensor
from .._tensors import checked_state
from ._precision import wide_dtype
from ._slot import Slot
from .lr import LRScheduler

if TYPE_CHECKING:
    from ._base import Optimizer

_NAMES = "parameter_names"
_MASTERS = "master_weights"
_SCHEDULE = "LR_Scheduler"


def _key(name: str, kind: str) -> str:
    return f"{name}_{kind}_0"


def _names(slots: list[Slot]) -> list[str]:
    """A plain tensor has no name until one is asked for, and a copied layer may repeat some."""
    names: dict[str, None] = {}
    for slot in slots:
        name = vars(slot.parameter).get("name") or f"param_{slot.index}"
        while name in names:
            name += f"_{slot.index}"
        names[name] = None
    return list(names)


def _has_state(slot: Slot) -> bool:
    """A parameter that has been frozen all along takes no memory."""
    return bool(slot.state) or not slot.parameter.stop_gradient


def _has_master(optimizer: Optimizer, slot: Slot) -> bool:
    return optimizer._keeps_master(slot) and (slot.master is not None or _has_state(slot))


def gather(optimizer: Optimizer) -> dict[str, Any]:
    names = _names(optimizer._slots)
    state: dict[str, Any] = {}
    masters = {}
    for name, slot in zip(names, optimizer._slots, strict=True):
        if _has_state(slot):
            slot.fit(kinds := optimizer._initial_state(slot))
            tensors = dict(zip(kinds, slot.state, strict=True)) | optimizer._counters(slot)
            state |= {_key(name, kind): tensor for kind, tensor in tensors.items()}
        if _has_master(optimizer, slot) and (master := optimizer._master_of(slot)):
            masters[name] = master.values
    if masters:
        state[_MASTERS] = masters
    if isinstance(optimizer._learning_rate, LRScheduler):
        state[_SCHEDULE] = optimizer._learning_rate.state_dict()
    return state | {_NAMES: names}


def _stored_names(slots: list[Slot], state: Mapping[str, Any]) -> list[str]:
    """The name under which to look for each slot."""
    own = _names(slots)
    stored = state.get(_NAMES, own)
    if not isinstance(stored, list | tuple) or not all(isinstance(each, str) for each in stored):
        raise TypeError(f"set_state_dict: {_NAMES!r} must be a list of names, got {stored!r}")
    if len(stored) != len(own):
        raise ValueError(
            f"set_state_dict: the optimizer has {len(own)} parameters, and {_NAMES!r} lists "
            f"{len(stored)}; remove that key to match them by name"
        )
    return own if set(stored) == set(own) else list(stored)


class _Load(NamedTuple):
    """The checked values for one slot."""

    tensors: dict[str, Tensor]
    steps: int | None
    master: Tensor | None


class _Reader:
    """Takes values out of a state dict, and notes which it did not find."""

    def __init__(self, state: Mapping[str, Any]) -> None:
        self.left = {key: value for key, value in state.items() if key != _NAMES}
        masters = self.left.pop(_MASTERS, {})
        if not isinstance(masters, Mapping):
            given = type(masters).__name__
            raise TypeError(f"set_state_dict: {_MASTERS!r} must be a dict, got {given}")
        self.left |= {f"{_MASTERS}.{name}": value for name, value in masters.items()}
        self.missing: list[str] = []

    def take(self, key: str, like: Tensor, dtype: str | None, needed: bool) -> Tensor | None:
        if key in self.left:
            return checked_state(key, self.left.pop(key), like, dtype)
        if needed:
            self.missing.append(key)
        return None

    def read(self, optimizer: Optimizer, slot: Slot, name: str) -> _Load:
        parameter, needed = slot.parameter, _has_state(slot)
        tensors, counters, master = {}, {}, None
        for kind in optimizer._initial_state(slot):
            value = self.take(_key(name, kind), parameter, wide_dtype(parameter), needed)
            if value is not None:
                tensors[kind] = value
        # Any one of them tells the count, and Paddle does not write them all.
        own = optimizer._counters(slot)
        for kind, like in own.items():
            if (value := self.take(_key(name, kind), like, None, False)) is not None:
                counters[kind] = value
        if needed and not counters:
            self.missing += [_key(name, kind) for kind in own]
        if optimizer._keeps_master(slot):
            needed = _has_master(optimizer, slot)
            master = self.take(f"{_MASTERS}.{name}", parameter, "float32", needed)
        return _Load(tensors, optimizer._steps_of(slot, counters) if counters else None, master)


def _write(optimizer: Optimizer, slot: Slot, load: _Load) -> None:
    if load.tensors or load.steps is not None:
        slot.fit(kinds := optimizer._initial_state(slot))
        for kind, tensor in zip(kinds, slot.state, strict=True):
            if kind in load.tensors:
                tensor.set_value(load.tensors[kind])
        if load.steps is not None:
            slot.catch_up()
            slot.steps = load.steps
        optimizer._counters(slot)
    if load.master is not None and (master := optimizer._master_of(slot)):
        master.restore(load.master)


def load(optimizer: Optimizer, state: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    if not isinstance(state, Mapping):
        raise TypeError(f"set_state_dict: takes a dict, got {type(state).__name__}")
    slots, schedule = optimizer._slots, optimizer._learning_rate
    reader = _Reader(state)
    names = _stored_names(slots, state)
    loads = [reader.read(optimizer, slot, name) for slot, name in zip(slots, names, strict=True)]
    if isinstance(schedule, LRScheduler):
        if _SCHEDULE not in state:
            reader.missing.append(_SCHEDULE)
        reader.left.pop(_SCHEDULE, None)
    missing, unexpected = reader.missing, list(reader.left)
    if missing or unexpected:
        # Before the writes, since a filter may turn the warning into an error.
        kinds = {"missing": missing, "unexpected": unexpected}
        listed = "; ".join(f"{kind} keys {keys}" for kind, keys in kinds.items() if keys)
        warnings.warn(f"set_state_dict: {listed}", stacklevel=3)
    # The first of the writes, because it alone may still refuse.
    if isinstance(schedule, LRScheduler) and _SCHEDULE in state:
        schedule.set_state_dict(state[_SCHEDULE])
    for slot, values in zip(slots, loads, strict=True):
        _write(optimizer, slot, values)
    return missing, unexpected
