"""Python's `sum`, `min`, `max` and their kin, on a list or on numbers in place of a tensor."""

from __future__ import annotations

import ast

from ...ir import language
from ...ir.model import BOOL, FLOAT, INT, INTS, REALS, TENSORS
from ...ir.terms import Kind, Term, builtin, const, convert, make
from ..scope import Scope, converts
from .indexing import run_time_list
from .operators import binary, is_list, operator
from .values import ITEM_TYPES, Items, Operand, Value, constant_int

# A long sum is stored every so many items, because the later stages recurse over a term.
_LONGEST_CHAIN = 16


def on_numbers(node: ast.Call, name: str, operands: list[Operand], scope: Scope) -> Term | None:
    """`min`, `max` or `abs` of numbers alone, as a number. Returns None for any other call.

    In a fused formula they must be constant ints, since a choice would double its kernels.
    """
    numbers = [v for v, _ in operands if isinstance(v, Term) and converts(v, FLOAT)]
    suits = len(numbers) == 1 if name == language.ABS else len(numbers) > 1
    if not suits or name not in (language.ABS, *language.PAIRWISE):
        return None
    if node.keywords or len(numbers) < len(operands):
        return None
    if scope.fused and None in map(constant_int, numbers):
        return None
    type_ = INT if all(converts(each, INT) for each in numbers) else FLOAT
    best, *others = (scope.shared(convert(each, type_), name, node) for each in numbers)
    for other in others or [builtin("negative", type_, best)]:
        best = scope.shared(best, name, node)
        wins = builtin("<" if name == "min" else ">", BOOL, other, best)
        if wins.kind is Kind.CONST:
            best = other if wins.value else best
        else:
            best = make(Kind.CHOICE, type_, "", wins, other, best)
    return best


def _at_run_time(node: ast.Call, name: str, items: Term, scope: Scope) -> Term:
    if items.type == TENSORS and name == "sum":
        return operator(language.ADD_N, [(items, node)], node, scope)
    if items.type in (INTS, REALS) and name not in language.PAIRWISE:
        return builtin("product" if name == "prod" else "total", ITEM_TYPES[items.type], items)
    scope.fail(node, f"{name}() needs a list whose length is known before the op runs; use a loop")


def fold(
    node: ast.Call, name: str, operands: list[Operand], scope: Scope, *, is_method: bool
) -> Value:
    """Combines the items of a list, from left to right, as Python's `sum` does."""
    (value, where), *start = operands
    # Python would add the -1 of `sum(x, -1)`, which is meant as an axis.
    may_be_axis = is_method or any(constant_int(first) for first, _ in start)
    if node.keywords or len(start) > (name == "sum" and not may_be_axis):
        cause = f"given a list, {name}() combines its items, and takes no axis or other argument"
        scope.fail(node, f"{cause}; write `{name}({ast.unparse(where)})`")
    if isinstance(value, Term):
        items = run_time_list(value, where, "combine the items of", scope)
        value = Items((_at_run_time(node, name, items, scope),))
    parts = [*(first for first, _ in start), *value.items]
    if any(map(is_list, parts)):
        cause = f"{name}() takes tensors or numbers, and these items are lists"
        scope.fail(where, f"{cause}; write `[{name}(v) for v in zip(*{ast.unparse(where)})]`")
    combine = language.LIST_FOLDS[name]
    if not parts and isinstance(combine, str):
        scope.fail(where, f"{name}() needs at least one item")
    total = parts[0] if parts else const(int(name == "prod"))
    for count, part in enumerate(parts[1:], 1):
        if count % _LONGEST_CHAIN == 0:
            total = scope.shared_items(total, "partial", node)
        pair = [(total, where), (part, where)]
        if isinstance(combine, str):
            total = on_numbers(node, name, pair, scope) or operator(combine, pair, node, scope)
        else:
            total = binary(combine, pair[0], pair[1], node, scope)
    return total
