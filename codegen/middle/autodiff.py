"""Reverse-mode differentiation of lowered terms.

Each call is differentiated by its op's `backward` rule, or through its body if it has none.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..ir import language
from ..ir.kernel_terms import broadcast, local
from ..ir.model import Op, Registry
from ..ir.terms import ZERO, Axes, Kind, Term, substitute
from .backward_rules import apply_backward_rule
from .guards import Guard, differentiable_positions, gradient_order, selecting_edges
from .lower import Lowering, derived_through


def is_surrogate(op: Op, registry: Registry) -> bool:
    """Whether the op's gradient is a surrogate, by its own entry or by that of an op it calls."""
    return any(each.entry.surrogate for each in derived_through(op, registry))


def _through_call(lowering: Lowering, call: Term, position: int, grad: Term) -> tuple[Term, Axes]:
    """The gradient of a call's argument, and the axes at whose every position it holds."""
    if call.kind is Kind.BROADCAST or grad is ZERO:
        return grad, call.axes
    op = lowering.registry.callee(call)
    entry = op.entry
    own = lowering.axes_of_call(entry, call.args)
    grad = broadcast(grad, own & call.axes)
    if written := apply_backward_rule(lowering, call, position, grad):
        return written, call.axes
    # A stand-in tells this argument from others that happen to be the same term. It must not gain
    # an axis that the callee works along, or a reduction of it would no longer change nothing.
    argument = call.args[position]
    name = f"{entry.registry}.{entry.name}.{entry.params[position].name}"
    stand_in = local(name, (call.axes - own) | argument.axes)
    args = [*call.args[:position], stand_in, *call.args[position + 1 :]]
    result = lowering.body(op, args)[0][call.index]
    gradient = backpropagate(lowering, [(result, grad)], [stand_in]).get(stand_in, ZERO)
    return substitute(gradient, {stand_in: argument}), stand_in.axes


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

    # A value that is used at every position along some axes gets the sum of their gradients. The
    # uses that share those axes are added first, so that they take one reduction between them.
    pending: dict[Term, dict[Axes, Term]] = {}

    def add(node: Term, gradient: Term, axes: Axes) -> None:
        terms = pending.setdefault(node, {})
        earlier = terms.get(axes, ZERO)
        terms[axes] = lowering.operator(language.ADD, earlier, gradient)

    def total(node: Term) -> Term:
        gradient = ZERO
        for axes, term in pending[node].items():
            gradient = lowering.operator(language.ADD, gradient, lowering.row_sum(term, axes))
        return gradient

    for result, seed in seeds:
        if result in active:
            add(result, seed, frozenset())
    selecting = selecting_edges(lowering, roots, guards)
    for node in reversed(order):
        positions = [p for p in differentiable_positions(lowering, node) if node.args[p] in active]
        grad = total(node) if positions else ZERO
        for position in positions:
            argument = node.args[position]
            gradient, axes = _through_call(lowering, node, position, grad)
            if test := selecting.get((node, position)):
                gradient = lowering.operator(language.WHERE, test, gradient, ZERO)
            add(argument, gradient, (axes - argument.axes) & lowering.summed)
    return {node: total(node) for node in inputs if node in pending}
