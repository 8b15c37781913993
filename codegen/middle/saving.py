"""Works out what the node of a `kernel` op must keep for one backward formula."""

from __future__ import annotations

from dataclasses import dataclass

from ..ir.formulas import Formula
from ..ir.language import BUILTINS
from ..ir.model import TENSOR
from ..ir.terms import Kind, Term, walk


@dataclass(frozen=True)
class ValuesToSave:
    """What one backward formula reads, and its op's node must therefore keep."""

    values: tuple[Term, ...]  # Tensor inputs and outputs whose elements are read.
    metadata: tuple[Term, ...]  # Tensor inputs whose shape or dtype is read.
    presence: tuple[Term, ...]  # Optional tensor inputs that are tested for None.
    attributes: tuple[Term, ...]
    grads: tuple[Term, ...]


def inspected_input(node: Term) -> Term | None:
    """The tensor input whose metadata or presence this term reads, if any."""
    if node.kind is not Kind.BUILTIN or node.name not in (*BUILTINS, "is_none"):
        return None
    subject = node.args[0].args[0] if node.args[0].kind is Kind.CONVERT else node.args[0]
    return subject if subject.kind is Kind.PARAM and subject.type.holds_tensors else None


def inspected_output(node: Term) -> Term | None:
    """The result whose metadata this term reads, if any. Every grad node has that already."""
    if node.kind is not Kind.BUILTIN or node.name not in BUILTINS:
        return None
    return node.args[0] if node.args[0].kind is Kind.OUT and node.args[0].type == TENSOR else None


def values_to_save(formula: Formula) -> ValuesToSave:
    nodes = walk(
        formula.roots, lambda n: n.args[1:] if inspected_input(n) or inspected_output(n) else n.args
    )
    inspections = [(n.name, subject) for n in nodes if (subject := inspected_input(n))]
    leaves = [node for node in nodes if node.kind in (Kind.PARAM, Kind.OUT)]
    return ValuesToSave(
        values=tuple(leaf for leaf in leaves if leaf.type.holds_tensors),
        metadata=tuple(subject for name, subject in inspections if name != "is_none"),
        presence=tuple(subject for name, subject in inspections if name == "is_none"),
        attributes=tuple(leaf for leaf in leaves if not leaf.type.holds_tensors),
        grads=tuple(node for node in nodes if node.kind is Kind.GRAD),
    )
