"""Rewrites lowered terms with only the primitives that a kernel has."""

from __future__ import annotations

from ..ir import language
from ..ir.kernel_terms import (
    CHECKED_INDEX,
    along,
    builtin_call,
    is_condition,
    is_row_builtin,
    length,
    position,
    retyped,
    tensor_args,
)
from ..ir.terms import Kind, Term, axes_of, const, substitute_all, walk
from .lower import Lowering


class Primitives:
    """Inlines every call but those of builtins, and drops BROADCAST and `detach`.

    A term then has just the axes along which its values differ. With `checks`, the kernel checks
    each index of `row_at`. A gradient's kernel need not, as the forward kernel has.
    """

    def __init__(self, lowering: Lowering, *, checks: bool) -> None:
        self.lowering = lowering
        self.checks = checks
        self.done: dict[Term, Term] = {}

    def of(self, root: Term) -> Term:
        done = self.done
        for node in walk([root], lambda node: () if node in done else tensor_args(node)):
            if node not in done:
                done[node] = self._rewritten(node, [done.get(arg, arg) for arg in node.args])
        return done[root]

    def _rewritten(self, node: Term, args: list[Term]) -> Term:
        lowering = self.lowering
        if node.kind is Kind.BROADCAST or lowering.is_operator(node, language.DETACH):
            return args[0]
        if node.callee is None:
            return node.with_args(args)
        if is_row_builtin(node, language.ROW_AT):
            return self._selection(node, *args[:2])
        if node.callee.is_builtin:
            return builtin_call(node.callee, args, node.sort)
        # This takes the original arguments, since inlining may change along which axes they vary.
        result = lowering.body(lowering.registry.callee(node), node.args)[0][node.index]
        return self.of(result if is_condition(node) else lowering.as_value(result))

    def _selection(self, node: Term, values: Term, index: Term) -> Term:
        """`row_at`, as the sum of the one element whose position is the index."""
        lowering, (axis,) = self.lowering, along(node)
        if self.checks:
            index = retyped(CHECKED_INDEX, index, lowering.as_integer(length(axis)))
        is_chosen = lowering.operator(language.EQUAL, position(axis), index)
        chosen = lowering.operator(language.WHERE, is_chosen, values, const(0))
        return lowering.row_sum(chosen, along(node))


def with_rowless_calls_inlined(lowering: Lowering, roots: list[Term]) -> list[Term]:
    """Inlines each call of a rowwise op whose arguments all lack its axis, as reduced values do.

    Run as an op of its own it would see rows of length 1, and shift or count along those.
    """

    def is_rowless(node: Term) -> bool:
        if node.callee is None or node.callee.is_builtin:
            return False
        axes = lowering.axes_of_call(node.callee, node.args)
        return bool(axes - axes_of(node.args))

    while call := next(filter(is_rowless, walk(roots, tensor_args)), None):
        results, _ = lowering.uncounted().body(lowering.registry.callee(call), call.args)
        roots = substitute_all(roots, {call: results[call.index]})
    return roots
