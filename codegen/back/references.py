"""NumPy versions of ops for the generated tests.

An elementwise entry with no `reference` gets its formula over the references of its callees.
"""

from __future__ import annotations

from dataclasses import dataclass

from ..expr import Assignment, Expr, Kind, walk
from ..model import Body, Entry, Op, Registry
from . import python


@dataclass(frozen=True)
class Reference:
    name: str
    parameters: str
    lines: tuple[str, ...]


def reference_name(entry: Entry) -> str:
    return f"_{entry.registry}_{entry.name}"


def _text(node: Expr) -> str:
    args = [_text(arg) for arg in node.args]
    if node.callee is not None:
        return f"{reference_name(node.callee)}({', '.join(args)})"
    spellings = {
        Kind.CONST: python.literal(node.value),
        Kind.CONVERT: "{0}",
        Kind.CHOICE: "({1} if {0} else {2})",
        Kind.ITEM: f"{{0}}[{node.index}]",
        Kind.TUPLE: f"({', '.join(f'{{{i}}}' for i in range(len(args)))})",
        Kind.LIST: f"[{', '.join(f'{{{i}}}' for i in range(len(args)))}]",
        Kind.BUILTIN: {"is_none": "({0} is None)", "not": "(not {0})", "negative": "(-{0})"}.get(
            node.name, f"({{0}} {node.name} {{1}})"
        ),
    }
    spelling = spellings.get(node.kind, node.name)
    return spelling.format(*args) if args else spelling


def _callees(op: Op, registry: Registry) -> list[Op]:
    if op.entry.reference is not None or op.formula is None:
        return []
    return [registry.callee(node) for node in walk(op.formula.roots) if node.callee]


def has_reference(op: Op, registry: Registry) -> bool:
    if op.entry.reference is not None:
        return bool(op.entry.reference)
    derivable = op.entry.body is Body.ELEMENTWISE and op.formula is not None
    return derivable and all(has_reference(callee, registry) for callee in _callees(op, registry))


def references(registry: Registry) -> list[Reference]:
    found: dict[Op, Reference] = {}
    pending = [op for op in registry.ops.values() if has_reference(op, registry)]
    for op in pending:
        if op in found:
            continue
        pending += _callees(op, registry)
        if op.entry.reference:
            lines = op.entry.reference.splitlines()
        else:
            assert op.formula is not None
            steps = [step for step in op.formula.steps if isinstance(step, Assignment)]
            lines = [f"{step.local.name} = {_text(step.value)}" for step in steps if step.local]
            lines.append(f"return {_text(op.formula.result)}")
        parameters = ", ".join(param.name for param in op.entry.params)
        found[op] = Reference(reference_name(op.entry), parameters, tuple(lines))
    return list(found.values())
