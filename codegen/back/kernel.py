"""The C++ of an op with a hand-written kernel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ..ir.model import LIBRARY, Base, Devices, Entry, Op, Param
from . import cpp
from .grad_node import NodeCode, result_names
from .rule_node import rule_node
from .unfused import UnfusedPrinter

_NAMESPACES = {
    Devices.CPU: {"cpu": "cpu"},
    Devices.CUDA: {"cuda": "cuda"},
    Devices.BOTH: {"cpu": "cpu", "cuda": "cuda"},
    Devices.PORTABLE: {"cpu": "portable", "cuda": "portable"},
    Devices.PORTABLE_AND_CPU: {"cpu": "cpu", "cuda": "portable"},
    Devices.PORTABLE_AND_CUDA: {"cpu": "portable", "cuda": "cuda"},
}
_ONLY_DEVICES: Mapping[Devices | None, str] = {
    Devices.CPU: "DeviceKind::Cpu",
    Devices.CUDA: "DeviceKind::Cuda",
}


@dataclass(frozen=True)
class KernelCode:
    name: str
    key: str
    namespaces: Mapping[str, str]  # By device, for those that have the kernel.
    only_device: str  # Empty unless the entry's `devices` leaves one out.
    # The function that the entry implies. The linker holds the hand-written one to it.
    prototype: str
    # Whether it must be in the same binary. A module may otherwise leave symbols to the loader.
    is_hidden: bool
    parameter_types: str
    infer: str
    held: tuple[str, ...]  # Statements that take hold of the inputs.
    held_in_place: tuple[str, ...]
    arguments: str
    node: NodeCode | None


def _kernel_type(param: Param) -> str:
    arrays = {Base.TENSOR: "Array", Base.TENSORS: "ArrayList"}
    return arrays.get(param.type.base) or cpp.value_type(param.type)


def _hold(entry: Entry, param: Param, *, in_place: bool) -> str:
    name = cpp.identifier(param.name)
    value = f"launch.hold({name})"
    if in_place and param.name not in entry.inplace:
        value = f"launch.hold_apart({name}, {{{', '.join(map(cpp.identifier, entry.inplace))}}})"
    return f"const {_kernel_type(param)} {name}_kept = {value};"


def native_call(op: Op, namespace: str, first: str | None = None) -> str:
    """The call in `infer` or `view`, with its first argument replaced if one is given."""
    assert op.formula is not None
    args = [UnfusedPrinter(op.entry.registry).text(arg) for arg in op.formula.result.args]
    args[:1] = [first] if first else args[:1]
    return f"{namespace}::{op.formula.result.name}({', '.join(args)})"


def kernel_code(op: Op, label: str) -> KernelCode:
    entry = op.entry
    arguments = [
        cpp.identifier(param.name) + "_kept" * param.type.holds_tensors for param in entry.params
    ]
    types = {p.name: cpp.passed(_kernel_type(p)) for p in (*entry.params, *entry.outputs)}
    parameters = [f"{type_} {cpp.identifier(name)}" for name, type_ in types.items()]
    return KernelCode(
        name=entry.body_text.value,
        key=f"{label}::{entry.name}",
        namespaces=_NAMESPACES[op.devices],
        only_device=_ONLY_DEVICES.get(entry.devices, ""),
        prototype=f"void {entry.body_text.value}({', '.join(parameters)})",
        is_hidden=entry.registry != LIBRARY,
        parameter_types=", ".join(types.values()),
        infer=native_call(op, "shapes"),
        held=tuple(_hold(entry, param, in_place=False) for param in entry.inputs),
        held_in_place=tuple(_hold(entry, param, in_place=True) for param in entry.inputs),
        arguments=", ".join([*arguments, *(f"launch.hold({r})" for r in result_names(entry))]),
        node=rule_node(op),
    )
