"""Applies the `backward` rule of an op that a term calls."""

from __future__ import annotations

from dataclasses import replace

from ..ir.model import TENSOR
from ..ir.terms import ZERO, Kind, Term, make
from .lower import Lowering


def _results_of(call: Term) -> list[Term]:
    """The terms for all results of the call that gives this one."""
    assert call.callee is not None
    return [
        make(Kind.CALL, TENSOR, call.name, *call.args, index=index, callee=call.callee)
        for index in range(len(call.callee.outputs))
    ]


def is_zero(term: Term) -> bool:
    return term is ZERO or (term.kind is Kind.CONST and term.value == 0)


def apply_backward_rule(lowering: Lowering, call: Term, position: int, grad: Term) -> Term | None:
    """The gradient of a call's argument by the callee's rule, or None if it has no rule.

    `grad` is the gradient of the result that `call` stands for. Those of the others are zero.
    """
    op = lowering.registry.callee(call)
    entry = op.entry
    if (rule := op.backward.get(entry.params[position].name)) is None:
        return None
    results = _results_of(call)
    in_rule = replace(lowering, in_rule=True)
    _, bindings = in_rule.body(op, call.args)
    for index, output in enumerate(entry.outputs):
        bindings[make(Kind.OUT, TENSOR, output.name, index=index)] = results[index]
        seed = make(Kind.GRAD, TENSOR, entry.grad_name(index), index=index)
        bindings[seed] = grad if index == call.index else ZERO
    gradient = lowering.as_value(in_rule.formula(rule, bindings))
    return ZERO if is_zero(gradient) else gradient
