"""`minimize` in static mode: an optimizer's own step, recorded with its counts in tensors."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .. import _C
from .._C import Tensor
from .._unique_names import numbered
from ..optimizer import Optimizer
from ..optimizer._slot import NO_VERSION, Slot
from ._building import default_main_program, holds_state, program_guard
from ._declarations import current_recorder
from ._executor import STAYS_ON_CPU
from ._program import Program


def _names(variables: Iterable[Tensor | str] | None) -> set[str]:
    return {each if isinstance(each, str) else each.name for each in variables or ()}


def _chosen_slots(
    optimizer: Optimizer, program: Program, wanted: set[str], unwanted: set[str]
) -> list[Slot]:
    if optimizer._open_group is not None:
        held = set(map(id, optimizer._parameters))
        optimizer._add_parameters(
            [each for each in program.all_parameters() if id(each) not in held]
        )
    for slot in optimizer._slots:
        if not holds_state(slot.parameter):
            raise TypeError(f"minimize: parameter {slot.index} must be a Parameter in static mode")
    if missing := wanted - {slot.parameter.name for slot in optimizer._slots}:
        raise ValueError(f"minimize: {sorted(missing)} are not this optimizer's parameters")
    return [
        slot
        for slot in optimizer._slots
        if slot.parameter.name in (wanted or {slot.parameter.name}) - unwanted
        and not slot.parameter.stop_gradient
    ]


def _persist(tensor: Tensor, name: str, *, on_cpu: bool = False) -> Tensor:
    tensor.name, tensor.persistable = name, True
    if on_cpu:
        setattr(tensor, STAYS_ON_CPU, True)
    return tensor


def _prepare(optimizer: Optimizer, slot: Slot) -> None:
    """Makes the tensors that the first eager step would, under the keys of `state_dict`."""
    name = slot.parameter.name
    slot.ensure_state(kinds := optimizer._initial_state(slot))
    for kind, tensor in zip(kinds, slot.state, strict=True):
        _persist(tensor, f"{name}_{kind}_0")
    for kind, tensor in optimizer._counters(slot).items():
        _persist(tensor, f"{name}_{kind}_0", on_cpu=True)
    if master := optimizer._master_of(slot):
        master.restore(_persist(master.values, f"{name}_fp32_master_0"))
    slot.version = NO_VERSION


def _record_update(optimizer: Optimizer, slots: list[Slot], program: Program) -> None:
    for slot in slots:
        _C._unrecorded(lambda: _prepare(optimizer, slot))  # noqa: B023
    rate = _C._unrecorded(lambda: Tensor([optimizer.get_lr()], "float64", place="cpu"))
    _persist(rate, numbered("learning_rate"), on_cpu=True)
    counts = [slot.steps for slot in slots]
    try:
        optimizer._recorded_rate = _C._follow_item(rate)
        for slot in slots:
            if slot.counters:
                slot.steps = _C._follow_item(slot.counters["step"])
        optimizer._step(slots)
    finally:
        optimizer._recorded_rate = None
        for slot, count in zip(slots, counts, strict=True):
            slot.steps, slot.version = count, NO_VERSION
    program._optimizers_by_rate[rate.name] = optimizer


def minimize(
    optimizer: Optimizer,
    loss: Tensor,
    startup_program: Program | None,
    parameters: Iterable[Tensor | str] | None,
    no_grad_set: Iterable[Tensor | str] | None,
) -> list[tuple[Tensor, Tensor]]:
    """Adds the backward pass and the update to the main program."""
    program, recorder = default_main_program(), current_recorder("minimize")
    if _C._slot_of(recorder, loss, False) is None:
        raise ValueError(
            "minimize: 'loss' is no variable of the main program; use its program_guard"
        )
    slots = _chosen_slots(optimizer, program, _names(parameters), _names(no_grad_set))
    used = set(map(id, program._contents().own.values()))
    slots = [slot for slot in slots if id(slot.parameter) in used]
    pairs: list[tuple[Tensor, Any]] = []
    _C._set_trains(recorder, True)
    try:
        with program_guard(program, startup_program):
            for slot in slots:
                slot.parameter.clear_grad(False)
            # Another loss may share a part of the graph.
            loss.backward(retain_graph=True)
            pairs = [(slot.parameter, slot.parameter.grad) for slot in slots]
            slots = [slot for slot, pair in zip(slots, pairs, strict=True) if pair[1] is not None]
            if not slots:
                raise ValueError("minimize: the loss depends on none of the parameters")
            _record_update(optimizer, slots, program)
    finally:
        _C._set_trains(recorder, False)
    pairs = [pair for pair in pairs if pair[1] is not None]
    for parameter, gradient in pairs:
        gradient.name = f"{parameter.name}@GRAD"
        program._named_variables.append(gradient)
    return pairs


Optimizer._minimize_in_static_mode = minimize
