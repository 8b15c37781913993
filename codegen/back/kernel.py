"""The C++ of an op with a hand-written kernel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ..ir.formulas import Formula
from ..ir.model import LIBRARY, Base, Devices, Entry, Op, Param
from ..ir.terms import Kind, Term
from ..middle.saving import ValuesToSave, values_to_save
from . import cpp
from .grad_node import (
    Member,
    NodeCode,
    Rule,
    attribute_members,
    connections,
    edge_of,
    result_names,
    saves,
)
from .unfused import UnfusedPrinter

_NAMESPACES = {
    Devices.CPU: {"cpu": "cpu"},
    Devices.BOTH: {"cpu": "cpu", "cuda": "cuda"},
    Devices.PORTABLE: {"cpu": "portable", "cuda": "portable"},
}


@dataclass(frozen=True)
class KernelCode:
    name: str
    key: str
    namespaces: Mapping[str, str]  # By device, for those that have the kernel.
    parameter_types: str
    infer: str
    held: tuple[str, ...]  # Statements that take hold of the inputs.
    held_in_place: tuple[str, ...]
    arguments: str
    node: NodeCode | None


def _counts(entry: Entry) -> dict[str, str]:
    return {param.name: cpp.member(param.name, "_count") for param in entry.inputs}


def _restored(entry: Entry, value: Term) -> str:
    is_list = value.type.base is Base.TENSORS
    if value.kind is Kind.GRAD:
        return "grads.outputs()" if is_list else f"grads.output({value.index})"
    if value.kind is Kind.OUT:
        return "saved_outputs()" if is_list else f"saved_output({value.index})"
    edge = edge_of(entry, value.name, _counts(entry))
    if is_list:
        return f"saved_inputs({edge}, {_counts(entry)[value.name]})"
    return f"saved_input({edge})"


def _rule(entry: Entry, param: Param, formula: Formula, needs: ValuesToSave) -> Rule:
    printer = UnfusedPrinter(entry.registry, in_node=True)
    lines = [
        f"const {cpp.value_type(value.type)}& {printer.text(value)} = {_restored(entry, value)};"
        for value in (*needs.grads, *needs.values)
    ]
    if entry.registry != LIBRARY:
        lines.append("const MissingGradientGuard missing_gradient_guard(this->site(), &info);")
    edges = edge_of(entry, param.name, _counts(entry))
    test = f"grads.wants({edges})"
    if param.type.base is Base.TENSORS:
        edges += f", {_counts(entry)[param.name]}"
        test = f"grads.wants_any({edges})"
    result = f"grads.give({edges}, {printer.text(formula.result)});"
    return Rule(test, (*lines, *printer.statements(formula), result))


def _members(entry: Entry, needs: list[ValuesToSave]) -> list[Member]:
    members = attribute_members(entry, (value for each in needs for value in each.attributes))
    for param in entry.inputs:
        name, is_list = cpp.identifier(param.name), param.type.base is Base.TENSORS
        if is_list:
            members.append(Member("size_t", _counts(entry)[param.name], f"{name}.size()"))
        if any(value.name == param.name for each in needs for value in each.metadata):
            type_ = "std::vector<Meta>" if is_list else "Meta"
            members.append(Member(type_, cpp.member(param.name, "_meta"), f"formula::meta({name})"))
        if any(value.name == param.name for each in needs for value in each.presence):
            members.append(Member("bool", cpp.member(param.name, "_given"), f"{name}.defined()"))
    return members


def _node(op: Op) -> NodeCode:
    entry = op.entry
    params = [param for param in entry.inputs if param.name in op.backward]
    needs = {param.name: values_to_save(op.backward[param.name]) for param in params}
    values = {name: each.values for name, each in needs.items()}
    return NodeCode(
        inputs=", ".join(map(cpp.identifier, needs)),
        members=tuple(_members(entry, list(needs.values()))),
        connections=connections(entry, needs),
        saved_inputs=saves(entry, values, Kind.PARAM),
        saved_outputs=saves(entry, values, Kind.OUT),
        rules=tuple(_rule(entry, p, op.backward[p.name], needs[p.name]) for p in params),
    )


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
    return KernelCode(
        name=entry.body_text.value,
        key=f"{label}::{entry.name}",
        namespaces=_NAMESPACES[op.devices],
        parameter_types=", ".join(
            cpp.passed(_kernel_type(param)) for param in (*entry.params, *entry.outputs)
        ),
        infer=native_call(op, "shapes"),
        held=tuple(_hold(entry, param, in_place=False) for param in entry.inputs),
        held_in_place=tuple(_hold(entry, param, in_place=True) for param in entry.inputs),
        arguments=", ".join([*arguments, *(f"launch.hold({r})" for r in result_names(entry))]),
        node=_node(op) if op.backward else None,
    )
