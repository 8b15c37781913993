"""The parts of the C++ of a grad node, which fused ops and hand-written kernels share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..ir.model import Base, Entry, Param
from ..ir.terms import Kind, Term
from . import cpp
from .functor import Functor
from .nest_kernel import NestKernel
from .row_kernel import RowKernel

FusedKernel = Functor | RowKernel | NestKernel


@dataclass(frozen=True)
class Member:
    """A data member of a grad node."""

    type: str
    name: str
    initial: str  # In terms of the forward function's parameters.


@dataclass(frozen=True)
class Rule:
    """The code that gives one input its gradient."""

    test: str
    lines: tuple[str, ...]


@dataclass(frozen=True)
class NodeCode:
    inputs: str  # The differentiable inputs, as a C++ argument list.
    members: tuple[Member, ...]
    connections: tuple[str, ...]
    saved_inputs: tuple[str, ...]
    saved_outputs: tuple[str, ...]
    rules: tuple[Rule, ...] = ()
    forwarded_gradients: tuple[str, ...] = ()  # Statements for gradients that need no kernel.
    fused_call: str = ""
    stepwise: tuple[str, ...] = ()  # What a fused op's node does under create_graph.


@dataclass(frozen=True)
class VariantCode:
    namespace: str
    key: str  # The forward kernel's key in each device's table of kernels.
    test: str
    loop: str  # The kind of its kernels: "Elementwise", "Rowwise" or "Nest".
    call_statements: tuple[str, ...]
    exported_call_statements: tuple[str, ...]  # The same, for the C interface.
    sources: str
    result_dtypes: tuple[str, ...]
    # What `shape` and `allocate` take for each result, beside its dtype.
    result_forms: tuple[str, ...]
    forward: FusedKernel
    backward: FusedKernel | None
    node: NodeCode | None
    is_flat: bool  # Every gradient is zero.
    is_linear: bool  # The gradients are linear in those of the results.
    draws: int  # Its calls of `rand_like`.

    @property
    def in_place_arguments(self) -> str:
        """What `run_in_place` takes after its outputs."""
        if not isinstance(self.forward, NestKernel):
            return ""
        writes = "InStep" if self.forward.is_in_step else "Anywhere"
        return f", Nest::Writes::{'MayFail' if self.forward.may_fail else writes}"

    @property
    def kernels(self) -> list[tuple[str, FusedKernel]]:
        """The forward kernel, and the backward kernel if there is one, each with its key."""
        backward = [(f"{self.key}::grad", self.backward)] if self.backward else []
        return [(self.key, self.forward), *backward]


def edge_of(entry: Entry, name: str, counts: Mapping[str, str]) -> str:
    """The C++ for the index of an input's first edge. `counts` has that for each list's size."""
    before = entry.inputs[: [param.name for param in entry.inputs].index(name)]
    fixed = sum(param.type.base is Base.TENSOR for param in before)
    lists = [counts[param.name] for param in before if param.type.base is Base.TENSORS]
    return " + ".join([str(fixed)] * (fixed > 0 or not lists) + lists)


def _list_counts(entry: Entry) -> dict[str, str]:
    return {param.name: f"{cpp.identifier(param.name)}.size()" for param in entry.inputs}


def connections(entry: Entry, differentiable: Iterable[str]) -> tuple[str, ...]:
    """The statements that add a node's edges: one for each input tensor, in order."""

    def connect(param: Param) -> str:
        if param.name in differentiable:
            return f"node->connect({cpp.identifier(param.name)});"
        is_list = param.type.base is Base.TENSORS
        return f"node->skip({_list_counts(entry)[param.name] if is_list else ''});"

    return tuple(map(connect, entry.inputs))


def saves(entry: Entry, needs: Mapping[str, Iterable[Term]], kind: Kind) -> tuple[str, ...]:
    """The statements that save inputs or results, each only if a wanted gradient reads it."""
    counts = _list_counts(entry)
    types = {param.name: param.type.base for param in entry.inputs}
    readers: dict[Term, list[str]] = {}
    for name, values in needs.items():
        edge = edge_of(entry, name, counts)
        test = f"node->needs_grad({edge})"
        if types[name] is Base.TENSORS:
            test = f"node->needs_any_grad({edge}, {counts[name]})"
        for value in values:
            if value.kind is kind:
                readers.setdefault(value, []).append(test)
    lines = []
    for value, tests in readers.items():
        plural = "s" * (value.type.base is Base.TENSORS)
        if kind is Kind.PARAM:
            position = edge_of(entry, value.name, counts)
            call = f"node->save_input{plural}({position}, {cpp.identifier(value.name)});"
        elif plural:
            call = "node->save_outputs(result);"
        else:
            call = f"node->save_output({value.index}, {result_names(entry)[value.index]});"
        lines.append(call if len(tests) == len(needs) else f"if ({' || '.join(tests)}) {call}")
    return tuple(lines)


def result_names(entry: Entry) -> list[str]:
    count = len(entry.outputs)
    return ["result"] if count == 1 else [f"result[{index}]" for index in range(count)]


def attribute_members(entry: Entry, used: Iterable[Term]) -> list[Member]:
    names = {node.name for node in used if node.kind is Kind.PARAM}
    members = []
    for param in entry.params:
        if param.name in names and not param.type.holds_tensors:
            type_, initial = cpp.owned_type(param.type), cpp.identifier(param.name)
            if param.type.base is Base.STR:
                initial = f"{type_}({initial})"
            members.append(Member(type_, cpp.member(param.name), initial))
    return members
