"""Keeps a NaN out of a gradient if it arises in an unused result, or in a value with no effect.

Take `where(x > 0, sqrt(x), 0)` at x = -1. The true gradient is 0, but the chain rule gives `0 *
(0.5 / sqrt(-1))`, which is NaN.

A node's guard is the condition under which its value affects the result: see dependence.py. Here
the guard of `sqrt(x)` is `x > 0`, and that of `x` always holds. Wherever a gradient flows from a
node into an argument whose guard is wider, that edge selects by the guard, as in `where(x > 0,
gradient, 0)`.

A value that lacks an axis affects the result if it does so at any position along that axis.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce

from ..ir import language
from ..ir.kernel_terms import along, broadcast, is_scan, is_shift, is_tensor, tensor_args
from ..ir.model import INT
from ..ir.terms import Axes, Kind, Sort, Term, axes_of, builtin, const, walk
from .dependence import Dependence
from .lower import Lowering

Guard = tuple[Term, ...]  # A conjunction. The empty one always holds.
Edge = tuple[Term, int]  # A call, and the position of one of its arguments.


def differentiable_positions(lowering: Lowering, node: Term) -> list[int]:
    """The positions of the node's arguments into which a gradient flows."""
    callee = node.callee
    if node.kind is Kind.BROADCAST:
        return [0] if is_tensor(node.args[0]) and node.sort is Sort.VALUE else []
    if callee is None or not callee.has_gradient or node.sort is not Sort.VALUE:
        return []
    if callee.is_builtin and not callee.dtypes.computes_floats:
        return []
    return [
        position
        for position, (param, arg) in enumerate(zip(callee.params, node.args, strict=True))
        if is_tensor(arg)
        and arg.sort is Sort.VALUE
        and callee.backward.get(param.name, True) is not None
    ]


def gradient_order(lowering: Lowering, roots: Iterable[Term]) -> list[Term]:
    """The nodes that a gradient can reach, arguments first."""
    return walk(roots, lambda n: [n.args[p] for p in differentiable_positions(lowering, n)])


def _condition(lowering: Lowering, guard: Guard) -> Term:
    """The guard as a single term."""
    # Tests with fewer axes come first, so that their conjunction has few too.
    tests = sorted(guard, key=lambda test: len(test.axes))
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


def _anywhere_along(lowering: Lowering, guard: Guard, axes: Axes) -> Guard:
    """A guard that lacks the axes, and holds if this one does at any position along them."""
    varying = tuple(test for test in guard if test.axes & axes)
    if not varying:
        return guard
    count = lowering.row_sum(_condition(lowering, varying), axes_of(varying) & axes)
    return (*(test for test in guard if test not in varying), lowering.as_condition(count))


def _reached(lowering: Lowering, call: Term, guard: Guard) -> Term | None:
    """The condition under which a shift or a scan takes its argument to where the guard holds."""
    varying = tuple(test for test in guard if test.axes & along(call))
    if not varying and (is_scan(call) or call.args[-1].value == "wrap"):
        return None
    holds = broadcast(_condition(lowering, varying) if varying else const(1), along(call))
    _, second, axis, option = call.args
    if is_scan(call):
        moved = (const(1), holds, axis, const(not option.value))
    else:
        moved = (holds, builtin("negative", INT, second), axis, option)
    return lowering.as_condition(lowering.operator(call.name, *moved))


def is_known_on_host(lowering: Lowering, test: Term) -> bool:
    """Whether a condition only says which results have a gradient."""
    if lowering.is_operator(test, *language.LOGIC):
        return all(is_known_on_host(lowering, arg) for arg in test.args)
    return lowering.is_operator(test, language.NOT_EQUAL) and test.args[0].kind is Kind.HAS_GRAD


def selecting_edges(
    lowering: Lowering, roots: list[Term], wanted: Sequence[Guard] = ()
) -> dict[Edge, Term]:
    """The edges whose gradient must be zeroed where a condition is false, each with its condition.

    `wanted` has a guard for each root. If it is empty, every root is always used.
    """
    lowering = lowering.uncounted()
    dependence = Dependence(lowering)
    uses: dict[Term, list[tuple[Guard, Edge | None]]] = {}
    for root, own in zip(roots, wanted or [()] * len(roots), strict=True):
        uses.setdefault(root, []).append((own, None))
    guards: dict[Term, Guard] = {}
    selecting: dict[Edge, Term] = {}
    for node in reversed(gradient_order(lowering, roots)):
        is_leaf = node.kind not in (Kind.CALL, Kind.BROADCAST)
        guard = () if is_leaf else _disjunction(lowering, [g for g, _ in uses[node]])
        guard = of_result = _anywhere_along(lowering, guard, lowering.summed - node.axes)
        moves = is_shift(node) or is_scan(node)
        if moves:
            guard = tuple(test for test in guard if not test.axes & along(node))
        elif node.callee is not None:
            guard = _anywhere_along(lowering, guard, lowering.axes_of_call(node.callee, node.args))
        guards[node] = guard
        for use, edge in uses[node]:
            if edge is not None and use != guard and guards[edge[0]]:
                selecting[edge] = _condition(lowering, guards[edge[0]])
        for position in differentiable_positions(lowering, node):
            argument, test = node.args[position], None
            if moves and not dependence.has_fixed_slope(argument):
                test = _reached(lowering, node, of_result)
            elif tensor_args(argument):
                test = dependence.condition(node, position)
            # Under create_graph such a `where` leaves the other branch out of the graph.
            if test is not None and not wanted and is_known_on_host(lowering, test):
                test = None
            use = guard if test is None or test in guard else (*guard, test)
            uses.setdefault(argument, []).append((use, (node, position)))
    return selecting


def with_gradient_guards(lowering: Lowering, roots: list[Term]) -> list[Term]:
    """The same values, written so that autograd guards their gradients when it runs op by op.

    A guarded argument `a` becomes `where(guard, a, detach(a))`. The roots are rewritten together,
    so that they go on sharing their subterms.
    """
    # A guard must not give a value an axis that it lacks.
    lowering = replace(
        lowering.uncounted(), summed=lowering.summed.union(lowering.entry.named_axes)
    )
    selecting = selecting_edges(lowering, roots)
    done: dict[Term, Term] = {}
    for node in gradient_order(lowering, roots):
        args = list(node.args)
        for position in differentiable_positions(lowering, node):
            value = args[position] = done[args[position]]
            if test := selecting.get((node, position)):
                constant = lowering.operator(language.DETACH, value)
                args[position] = lowering.operator(language.WHERE, test, value, constant)
        done[node] = node.with_args(args)
    return [done[root] for root in roots]
