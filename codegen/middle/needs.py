"""Works out what the node of a `kernel` op must keep for one backward formula."""

from __future__ import annotations

from dataclasses import dataclass

from ..ir.expr import Expr, Formula, Kind, walk
from ..ir.language import BUILTINS
from ..ir.model import TENSOR


@dataclass(frozen=True)
class Needs:
    values: tuple[Expr, ...]  # Tensor inputs and outputs whose elements are read.
    metadata: tuple[Expr, ...]  # Tensor inputs of which only shape and dtype are.
    presence: tuple[Expr, ...]  # Optional tensor inputs that are tested for None.
    attributes: tuple[Expr, ...]
    grads: tuple[Expr, ...]


def inspected_input(node: Expr) -> Expr | None:
    """The tensor input whose metadata or presence this node reads, if that is what it does."""
    if node.kind is not Kind.BUILTIN or node.name not in (*BUILTINS, "is_none"):
        return None
    subject = node.args[0].args[0] if node.args[0].kind is Kind.CONVERT else node.args[0]
    return subject if subject.kind is Kind.PARAM and subject.type.holds_tensors else None


def inspected_output(node: Expr) -> Expr | None:
    """The output whose metadata this node reads. Every node has that already."""
    if node.kind is not Kind.BUILTIN or node.name not in BUILTINS:
        return None
    return node.args[0] if node.args[0].kind is Kind.OUT and node.args[0].type == TENSOR else None


def needs_of(formula: Formula) -> Needs:
    nodes = walk(
        formula.roots, lambda n: n.args[1:] if inspected_input(n) or inspected_output(n) else n.args
    )
    inspections = [(n.name, subject) for n in nodes if (subject := inspected_input(n))]
    leaves = [node for node in nodes if node.kind in (Kind.PARAM, Kind.OUT)]
    return Needs(
        values=tuple(leaf for leaf in leaves if leaf.type.holds_tensors),
        metadata=tuple(subject for name, subject in inspections if name != "is_none"),
        presence=tuple(subject for name, subject in inspections if name == "is_none"),
        attributes=tuple(leaf for leaf in leaves if not leaf.type.holds_tensors),
        grads=tuple(node for node in nodes if node.kind is Kind.GRAD),
    )
