"""Checks a `for` statement, which is either unrolled or left to run time."""

from __future__ import annotations

import ast
from collections.abc import Callable

from ...ir.formulas import Assignment, Branch, Loop, Merge, Release
from ...ir.model import INT, NONE, TENSOR, Base
from ...ir.terms import Kind, Term, const, make, walk
from ..expressions import evaluate
from ..scope import Scope
from .branches import common_form, conformed
from .iterables import Iterable, iterable
from .targets import assign
from .unused import live_before
from .values import Value, describe, leaves, map_leaves
from .variables import assigned

CheckBlock = Callable[[list[ast.stmt], Scope], Scope]

# A variable's type can only widen, as from None or [] to a list, or from int to float.
_MAX_WIDENINGS = 8


def _release_dead(first: int, node: ast.For, scope: Scope) -> None:
    """Frees the tensors that the steps from `first` on have made, if no name still has them."""
    assert scope.steps is not None
    live = set(walk(leaf for value in scope.names.values() for leaf in leaves(value)))
    made: dict[Term, None] = {}
    for step in scope.steps[first:]:
        if isinstance(step, Assignment) and step.local is not None:
            made[step.local] = None
        elif isinstance(step, Branch | Loop):
            made |= dict.fromkeys(merge.local for merge in step.merges)
        elif isinstance(step, Release):
            del made[step.local]
    for local in made:
        if local not in live and (local.type.holds_tensors or local.type.base is Base.TUPLE):
            scope.emit(Release(local), node)


def _form_of(value: Value) -> Value:
    return map_leaves(value, lambda leaf: make(Kind.LOCAL, leaf.type))


def _widened(name: str, before: Value, after: Value, node: ast.For, scope: Scope) -> Value:
    if (form := common_form(before, after, scope)) is None:
        cause = f"'{name}' is {describe(before)} before this loop and {describe(after)} in it"
        is_sum = isinstance(after, Term) and after.type == TENSOR
        advice = "start it as a tensor, as with zeros_like()" if is_sum else "give it one type"
        scope.fail(node, f"{cause}; the loop's length is known only at run time, so {advice}")
    return form


def _can_carry(name: str, before: Value, after: Scope) -> bool:
    return name in after.names and common_form(before, after.value_of(name), after) is not None


def _at_run_time(node: ast.For, source: Iterable, check_block: CheckBlock, scope: Scope) -> Scope:
    """Checks the body again until the types of the variables that it carries stop widening."""
    draft = scope.draft
    changed = assigned([node])
    is_plain = source.is_range and isinstance(node.target, ast.Name)
    own = assigned([ast.Assign([node.target], node.iter)])
    initial = {n: scope.value_of(n) for n in changed if n in scope.names and n not in own}
    forms = {name: _form_of(value) for name, value in initial.items()}
    taken, read = set(draft.taken), live_before(node.body, set(), set(), set())

    def variables(name: str) -> Value:
        return map_leaves(
            forms[name], lambda v: const(None) if v.type == NONE else draft.new_local(name, v.type)
        )

    for _ in range(_MAX_WIDENINGS):
        draft.taken = set(taken)
        counter = draft.new_local(ast.unparse(node.target) if is_plain else "i", INT)
        draft.sources[counter] = (source.count,)
        carried = {name: variables(name) for name in forms}
        for name, value in carried.items():
            draft.sources |= dict.fromkeys(leaves(value), tuple(leaves(initial[name])))
        inner = scope.with_names(carried).nested()
        inner = check_block(
            node.body, assign(node.target, (source.at(counter), node.iter), evaluate, inner)
        )
        # The body does not read the earlier value of these, so they matter only after the loop.
        unfit = {n for n in forms.keys() - read if not _can_carry(n, carried[n], inner)}
        forms = {name: form for name, form in forms.items() if name not in unfit}
        carried = {name: carried[name] for name in forms}
        final = {n: inner.variable(ast.copy_location(ast.Name(n), node)) for n in forms}
        wider = {n: _widened(n, carried[n], final[n], node, scope) for n in forms}
        if all(list(leaves(wider[name])) == list(leaves(forms[name])) for name in forms):
            break
        forms = wider
    else:
        scope.fail(node, "the types of this loop's variables keep changing; give each one type")
    merges = [
        Merge(*terms)
        for name, form in forms.items()
        for terms in zip(
            leaves(carried[name]),
            conformed(initial[name], form, node.iter, scope),
            conformed(final[name], form, node.iter, scope),
            strict=True,
        )
        if terms[0].type != NONE
    ]
    scope.emit(Loop(counter, source.count, tuple(inner.steps or ()), tuple(merges)), node)
    cause = "gets its value in a loop that may not run; assign it before the loop too"
    reasons = {name: f"'{name}' {cause}" for name in changed if name not in carried}
    cause = "has one type before a loop that may not run, and another in it; give it one type"
    reasons |= {name: f"'{name}' {cause}" for name in initial if name not in carried}
    reasons |= {name: f"'{name}' belongs to a loop that has ended" for name in own}
    return scope.with_names(carried).without_names(reasons)


def check_loop(node: ast.For, check_block: CheckBlock, scope: Scope) -> Scope:
    if node.orelse:
        scope.fail(node.orelse[0], "a `for` cannot have an `else`; put these lines after the loop")
    source = iterable(node.iter, evaluate, scope)
    if (values := source.unrolled(node.iter, scope)) is None:
        return _at_run_time(node, source, check_block, scope)
    first = len(scope.steps or ())
    for value in values:
        scope.count_expression(node)
        scope = check_block(node.body, assign(node.target, (value, node.iter), evaluate, scope))
        if not scope.fused and scope.steps is not None:
            _release_dead(first, node, scope)
    return scope
