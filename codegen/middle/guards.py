"""Keeps a NaN out of a gradient if it arises in an unused result, or in a value with no effect.

Take `where(x > 0, sqrt(x), 0)` at x = -1. The true gradient is 0, but the chain rule gives `0 *
(0.5 / sqrt(-1))`, which is NaN.

A node's guard is the condition under which its value affects the result: see dependence.py. Here
the guard of `sqrt(x)` is `x > 0`, and that of `x` always holds. Wherever a gradient flows from a
node into an argument whose guard is wider, that edge selects by the guard, as in `where(x > 0,
gradient, 0)`.

A per-row value affects the result if it does so at any of the row's elements.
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
    """The positions of the node's arguments into which a gradient flows."""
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
    """The guard as a single term."""
    # Per-row tests come first, so that their conjunction is a per-row value too.
    tests = sorted(guard, key=lowering.varies)
    return reduce(partial(lowering.uncounted().operator, language.AND), tests)


def _disjunction(lowering: Lowering, guards: list[Guard]) -> Guard:
    """A guard that holds where any of these does. `a & b | a & ~b` is simplified to `a`."""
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
    """A per-row guard that holds if this one does at any element of the row."""
    varying = tuple(filter(lowering.varies, guard))
    if not varying:
        return guard
    somewhere = lowering.as_condition(lowering.row_sum(_condition(lowering, varying)))
    return (*(test for test in guard if test not in varying), somewhere)


def selecting_edges(
    lowering: Lowering, roots: list[Term], wanted: Sequence[Guard] = ()
) -> dict[Edge, Term]:
    """The edges whose gradient must be zeroed where a condition is false, each with its condition.

    `wanted` has a guard for each root. If it is empty, every root is always used.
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
    """The same value, written so that autograd guards its gradient when it runs op by op.

    A guarded argument `a` becomes `where(guard, a, detach(a))`.
    """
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
