"""Keeps a NaN out of the gradient if it lies in an unused result, or in a value that has no effect.

A node's guard is the condition under which its value reaches the result: see dependence.py. Where
the guard is false the node's gradient should be zero, but the chain rule may give 0 * NaN or 0 *
inf. So wherever a guarded node feeds its gradient into one that is used more widely, that edge must
select by the guard.
What a whole row shares reaches the result if it does so at any of the row's elements.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial, reduce

from ..ir import language
from ..ir.terms import Kind, Term, walk
from .dependence import dependence_condition
from .lower import Lowering, is_rowwise, is_tensor

Guard = tuple[Term, ...]  # A conjunction. The empty one always holds.
Edge = tuple[Term, int]  # A call, and the position of one of its arguments.


def differentiable_positions(lowering: Lowering, node: Term) -> list[int]:
    callee = node.callee
    if node.kind is Kind.BROADCAST:
        return [0] if is_tensor(node.args[0]) and not lowering.is_condition(node) else []
    if callee is None or not callee.has_gradient or lowering.is_condition(node):
        return []
    if callee.is_builtin and not callee.dtypes.computes_floats:
        return []
    return [
        position
        for position, (param, arg) in enumerate(zip(callee.params, node.args, strict=True))
        if is_tensor(arg)
        and not lowering.is_condition(arg)
        and callee.backward.get(param.name, True) is not None
    ]


def gradient_order(lowering: Lowering, roots: Iterable[Term]) -> list[Term]:
    """The nodes that a gradient can reach, arguments first."""
    return walk(roots, lambda n: [n.args[p] for p in differentiable_positions(lowering, n)])


def _condition(lowering: Lowering, guard: Guard) -> Term:
    # A row's own tests come first, so that a kernel keeps them as one value.
    tests = sorted(guard, key=lowering.varies)
    return reduce(partial(lowering.uncounted().operator, language.AND), tests)


def _disjunction(lowering: Lowering, guards: list[Guard]) -> Guard:
    guards = list(dict.fromkeys(guards))
    guards = [g for g in guards if not any(g[:n] in guards for n in range(len(g)))]
    for guard in guards:
        if guard and (*guard[:-1], lowering.operator(language.NOT, guard[-1])) in guards:
            return _disjunction(lowering, [*guards, guard[:-1]])
    if len(guards) == 1:
        return guards[0]
    conditions = [_condition(lowering, guard) for guard in guards]
    return (reduce(partial(lowering.operator, language.OR), conditions),)


def _any_in_row(lowering: Lowering, guard: Guard) -> Guard:
    varying = tuple(filter(lowering.varies, guard))
    if not varying:
        return guard
    somewhere = lowering.as_condition(lowering.row_sum(_condition(lowering, varying)))
    return (*(test for test in guard if test not in varying), somewhere)


def selecting_edges(
    lowering: Lowering, roots: list[Term], wanted: Sequence[Guard] = ()
) -> dict[Edge, Term]:
    """The edges whose gradient must be zeroed where a condition is false, with that condition.

    `wanted` has the guard of each root, unless they all always count.
    """
    uses: dict[Term, list[tuple[Guard, Edge | None]]] = {}
    for root, own in zip(roots, wanted or [()] * len(roots), strict=True):
        uses.setdefault(root, []).append((own, None))
    guards: dict[Term, Guard] = {}
    selecting: dict[Edge, Term] = {}
    for node in reversed(gradient_order(lowering, roots)):
        is_leaf = node.kind not in (Kind.CALL, Kind.BROADCAST)
        guard = () if is_leaf else _disjunction(lowering, [g for g, _ in uses[node]])
        if is_rowwise(node) or not lowering.varies(node):
            guard = _any_in_row(lowering, guard)
        guards[node] = guard
        for use, edge in uses[node]:
            if edge is not None and use != guard and guards[edge[0]]:
                selecting[edge] = _condition(lowering, guards[edge[0]])
        for position in differentiable_positions(lowering, node):
            argument = node.args[position]
            test = dependence_condition(lowering, node, position) if argument.args else None
            use = guard if test is None or test in guard else (*guard, test)
            uses.setdefault(argument, []).append((use, (node, position)))
    return selecting


def with_gradient_guards(lowering: Lowering, root: Term) -> Term:
    """The same value, written so that autograd through its separate ops selects as we do."""
    selecting = selecting_edges(lowering, [root])
    done: dict[Term, Term] = {}
    for node in gradient_order(lowering, [root]):
        args = list(node.args)
        for position in differentiable_positions(lowering, node):
            value = args[position] = done[args[position]]
            if test := selecting.get((node, position)):
                constant = lowering.operator(language.DETACH, value)
                args[position] = lowering.operator(language.WHERE, test, value, constant)
        done[node] = node.with_args(args)
    return done[root]
