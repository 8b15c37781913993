"""Reverse-mode differentiation of lowered terms.

Each call is differentiated by its op's `backward` rule, or through its body if it has none.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..ir import language
from ..ir.model import Op, Registry
from ..ir.terms import ZERO, Kind, Term, substitute
from .backward_rules import apply_backward_rule
from .guards import Guard, differentiable_positions, gradient_order, selecting_edges
from .lower import Lowering, derived_through, is_rowwise, local


def is_surrogate(op: Op, registry: Registry) -> bool:
    """Whether the op's gradient is a surrogate, by its own entry or by that of an op it calls."""
    return any(each.entry.surrogate for each in derived_through(op, registry))


def _through_call(lowering: Lowering, call: Term, position: int, grad: Term) -> Term:
    """The gradient of a call's argument, given the gradient `grad` of the call's result."""
    if call.kind is Kind.BROADCAST:
        return grad
    if is_rowwise(call) and lowering.varies(call):
        grad = lowering.broadcast(grad)
    if written := apply_backward_rule(lowering, call, position, grad):
        return written
    op = lowering.registry.callee(call)
    entry = op.entry
    name = entry.params[position].name
    # A stand-in tells this argument from others that happen to be the same term.
    varies = lowering.varies(call) or lowering.varies(call.args[position])
    stand_in = local(f"{entry.registry}.{entry.name}.{name}", varies=varies)
    args = [*call.args[:position], stand_in, *call.args[position + 1 :]]
    result = lowering.body(op, args)[0][call.index]
    gradient = backpropagate(lowering, [(result, grad)], [stand_in]).get(stand_in, ZERO)
    return substitute(gradient, {stand_in: call.args[position]})


def backpropagate(
    lowering: Lowering,
    seeds: Sequence[tuple[Term, Term]],
    inputs: Collection[Term],
    guards: Sequence[Guard] = (),
) -> dict[Term, Term]:
    """Returns the gradient of each of the inputs on which a result depends.

    `seeds` pairs each result with its gradient. `guards`, if given, has for each result the
    condition under which it is used at all: see guards.py.
    """
    roots = [result for result, _ in seeds]
    order = gradient_order(lowering, roots)
    active = set(inputs)
    for node in order:
        if any(node.args[p] in active for p in differentiable_positions(lowering, node)):
            active.add(node)

    gradients: dict[Term, Term] = {}

    def add(node: Term, gradient: Term) -> None:
        gradients[node] = lowering.operator(language.ADD, gradients.get(node, ZERO), gradient)

    for result, seed in seeds:
        if result in active:
            add(result, seed)
    selecting = selecting_edges(lowering, roots, guards)
    for node in reversed(order):
        for position in differentiable_positions(lowering, node):
            if node.args[position] not in active:
                continue
            gradient = gradients[node]
            if gradient is not ZERO:
                gradient = _through_call(lowering, node, position, gradient)
            if test := selecting.get((node, position)):
                gradient = lowering.operator(language.WHERE, test, gradient, ZERO)
            # A per-row value that is used at every element gets the sum of their gradients.
            if lowering.varies(node) and not lowering.varies(node.args[position]):
                gradient = lowering.row_sum(gradient)
            add(node.args[position], gradient)
    return {node: gradients[node] for node in inputs if node in gradients}
