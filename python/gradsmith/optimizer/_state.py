"""An optimizer's `state_dict`.

The keys are Paddle's, which hold the parameters' names. A name may count the layers that were made
earlier, so the dict also lists the names in order, by which a model built anew is matched.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _C
from .._argument_checks import checked_number
from .._C import Tensor
from .._tensors import checked_state
from ..nn._state_dict.keys import check_numbering, refuse_unmatched, warn_of_keys
from ._names import NAMES, own_names, stored_names
from ._precision import wide_dtype
from ._slot import Slot
from .lr import LRScheduler

if TYPE_CHECKING:
    from ._base import Optimizer

_MASTERS = "master_weights"
_SCHEDULE = "LR_Scheduler"
_RATE = "learning_rate"
_WITH_GRADIENT = "parameters_with_gradient"
# A state has these only at times, so that of a new optimizer does not tell what to load.
OPTIONAL_KEYS = (_RATE, _WITH_GRADIENT)


def _key(name: str, kind: str) -> str:
    return f"{name}_{kind}_0"


def _has_state(slot: Slot) -> bool:
    """Whether the slot needs state. A parameter that has always been frozen has none."""
    return bool(slot.state) or not slot.parameter.stop_gradient


def _has_master(optimizer: Optimizer, slot: Slot) -> bool:
    return optimizer._keeps_master(slot) and (slot.master is not None or _has_state(slot))


def rate_state(optimizer: Optimizer) -> dict[str, Any]:
    if isinstance(rate := optimizer._learning_rate, LRScheduler):
        return {_SCHEDULE: rate.state_dict()}
    return {_RATE: rate} if optimizer._rate_was_set else {}


def rate_keys(optimizer: Optimizer, state: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """The keys that `load_rate` takes from the state, and those that it misses."""
    if isinstance(optimizer._learning_rate, LRScheduler):
        return ([_SCHEDULE], []) if _SCHEDULE in state else ([], [_SCHEDULE])
    return [_RATE] if _RATE in state else [], []


def load_rate(optimizer: Optimizer, state: Mapping[str, Any]) -> None:
    """Loads the learning rate or its schedule.

    It can raise, so it must precede all other writes.
    """
    if isinstance(optimizer._learning_rate, LRScheduler):
        if _SCHEDULE in state:
            optimizer._learning_rate.set_state_dict(state[_SCHEDULE])
    elif _RATE in state:
        optimizer.set_lr(checked_number("set_state_dict", _RATE, state[_RATE]))


def _trained(slots: list[Slot]) -> list[Slot]:
    """Returns the trainable slots, or none in a program, where gradients do not outlast a step."""
    return [] if _C._recording_style() else [s for s in slots if not s.parameter.stop_gradient]


def gather(optimizer: Optimizer) -> dict[str, Any]:
    names = own_names(optimizer._slots)
    state: dict[str, Any] = {}
    masters = {}
    for name, slot in zip(names, optimizer._slots, strict=True):
        if _has_state(slot):
            slot.ensure_state(kinds := optimizer._initial_state(slot))
            tensors = dict(zip(kinds, slot.state, strict=True)) | optimizer._counters(slot)
            state |= {_key(name, kind): tensor for kind, tensor in tensors.items()}
        if _has_master(optimizer, slot) and (master := optimizer._master_of(slot)):
            masters[name] = master.values
    if masters:
        state[_MASTERS] = masters
    if held := [s.index for s in _trained(optimizer._slots) if s.parameter.grad is not None]:
        state[_WITH_GRADIENT] = held
    return state | rate_state(optimizer) | {NAMES: names}


def _names_with_gradient(state: Mapping[str, Any]) -> set[str]:
    positions, names = state.get(_WITH_GRADIENT, []), state[NAMES]
    if not isinstance(positions, list) or not all(
        isinstance(each, int) and 0 <= each < len(names) for each in positions
    ):
        raise ValueError(
            f"set_state_dict: {_WITH_GRADIENT!r} must list positions in {NAMES!r}, "
            f"got {positions!r:.80}"
        )
    return {names[each] for each in positions}


def _restore_cleared_gradient(parameter: Tensor, had_one: bool) -> None:
    """Restores whether a cleared gradient was zeros or None.

    If no backward pass reaches a parameter, a step updates it in the first case and skips it in the
    second.
    """
    if had_one and parameter.grad is None:
        parameter.grad = _C.zeros_like(parameter)
        parameter.clear_grad()
    elif not had_one and parameter.grad is not None and not parameter.grad.any():
        parameter.clear_grad(False)


class _Load(NamedTuple):
    """The checked values for one slot."""

    tensors: dict[str, Tensor]
    steps: int | None
    master: Tensor | None


class _Reader:
    """Takes values out of a state dict, and notes which it did not find."""

    def __init__(self, state: Mapping[str, Any]) -> None:
        self.left = {
            key: value for key, value in state.items() if key not in (NAMES, _WITH_GRADIENT)
        }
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
        slot.ensure_state(kinds := optimizer._initial_state(slot))
        for kind, tensor in zip(kinds, slot.state, strict=True):
            if kind in load.tensors:
                tensor.set_value(load.tensors[kind])
        if load.steps is not None:
            slot.sync_step_count()
            slot.steps = load.steps
        optimizer._counters(slot)
    if load.master is not None and (master := optimizer._master_of(slot)):
        master.restore(load.master)


def _check_rule_keys(optimizer: Optimizer, state: Mapping[str, Any]) -> None:
    """Checks the numbering of layers in a state that has no list of names, as Paddle's has none."""
    slots = optimizer._slots
    own = {
        _key(name, kind)
        for name, slot in zip(own_names(slots), slots, strict=True)
        for kind in optimizer._initial_state(slot)
        if _has_state(slot)
    }
    ends = tuple({_key("", kind) for slot in slots for kind in optimizer._initial_state(slot)})
    check_numbering(own, [key for key in state if str(key).endswith(ends)])


def load(optimizer: Optimizer, state: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    if not isinstance(state, Mapping):
        raise TypeError(f"set_state_dict: takes a dict, got {type(state).__name__}")
    slots, reader = optimizer._slots, _Reader(state)
    names = stored_names(slots, state)
    if NAMES in state:
        with_gradient = _names_with_gradient(state)
    else:
        _check_rule_keys(optimizer, state)
    loads = [reader.read(optimizer, slot, name) for slot, name in zip(slots, names, strict=True)]
    taken, missed = rate_keys(optimizer, state)
    missing, unexpected = reader.missing + missed, [key for key in reader.left if key not in taken]
    if not any(each.tensors for each in loads):
        # A schedule that fits does not make up for moments of which none does.
        is_foreign = reader.missing and unexpected
        is_empty = not taken and all(each.master is None and each.steps is None for each in loads)
        # SGD has nothing but its rate, which a fine-tuning may take from elsewhere.
        is_own = NAMES in state and not reader.missing and set(unexpected) <= {_SCHEDULE, _RATE}
        if is_foreign or (is_empty and not is_own and (missing or unexpected)):
            refuse_unmatched(missing, unexpected)
    warn_of_keys(missing, unexpected)
    load_rate(optimizer, state)
    for slot, values in zip(slots, loads, strict=True):
        _write(optimizer, slot, values)
    for slot in _trained(slots) if NAMES in state else ():
        _restore_cleared_gradient(slot.parameter, names[slot.index] in with_gradient)
    return missing, unexpected
