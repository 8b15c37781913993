"""Applies the `backward` rule of an op."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..ir.model import TENSOR, Op
from ..ir.terms import ZERO, Kind, Term, make
from .lower import Bindings, Lowering


def is_zero(term: Term) -> bool:
    return term is ZERO or (term.kind is Kind.CONST and term.value == 0)


def evaluate_rule(
    lowering: Lowering,
    op: Op,
    name: str,
    body: Bindings,
    results: Sequence[Term],
    grads: Sequence[Term],
) -> list[Term]:
    """The gradient of each component of the input `name`, given the names in the op's body."""
    entry, bindings = op.entry, dict(body)
    for index, output in enumerate(entry.outputs):
        bindings[make(Kind.OUT, TENSOR, output.name, index=index)] = results[index]
        bindings[make(Kind.GRAD, TENSOR, entry.grad_name(index), index=index)] = grads[index]
    value = replace(lowering, in_rule=True, draws=None).formula(op.backward[name], bindings)
    count = entry.shapes[name].component_count if entry.shapes else 1
    parts = value.args if value.kind is Kind.LIST else [value] * count
    return [ZERO if is_zero(part) else lowering.as_value(part) for part in parts]


def apply_backward_rule(lowering: Lowering, call: Term, position: int, grad: Term) -> Term | None:
    """The gradient of a call's argument by the callee's rule, or None if it has no rule.

    `grad` is the gradient of the result that `call` stands for. Those of the others are zero.
    """
    op = lowering.registry.callee(call)
    entry = op.entry
    if (name := entry.params[position].name) not in op.backward:
        return None
    results = [call] if len(entry.outputs) == 1 else lowering.results_of(entry, call.args)
    grads = [grad if index == call.index else ZERO for index in range(len(results))]
    _, body = replace(lowering, in_rule=True).body(op, call.args)
    return evaluate_rule(replace(lowering, in_callee=True), op, name, body, results, grads)[0]
