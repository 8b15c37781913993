"""Joins the two paths of an `if`, whether that is a statement or an expression.

A fused formula has no branches. Each step of a path becomes a choice between its value and a
placeholder that nothing reads, so that a variant which takes the other path does not evaluate it:

    if w is not None:          x_2 = x * w if w is not None else False
        x = x * w        ->    x_3 = x_2 if w is not None else x
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ...ir.formulas import Assertion, Assignment, Branch, Merge, Step
from ...ir.model import BOOL, NONE, TENSOR, TENSORS, Base, Type
from ...ir.terms import Kind, Term, builtin, const, convert, make
from ..scope import Scope, converts
from .values import Items, Value, as_one_term, describe, leaves

_PLACEHOLDER = const(False)


def _common_type(a: Term, b: Term, scope: Scope) -> Type | None:
    optional = any(side.type.optional or side.type == NONE for side in (a, b))
    if a.type == b.type == NONE:
        return NONE
    if scope.has_components(a) or scope.has_components(b):
        return None
    if scope.fused and TENSOR in (a.type, b.type) and not optional:
        return (
            TENSOR if all(side.type == TENSOR or side.type.is_number for side in (a, b)) else None
        )
    # A Scalar keeps the kind of either side, which a float would lose.
    for side in sorted((a, b), key=lambda side: side.type.base is not Base.SCALAR):
        common = replace(side.type, optional=optional)
        if optional and side.type.base in (Base.TUPLE, Base.TENSORS):
            break
        if side.type != NONE and converts(a, common) and converts(b, common):
            return common
    return None


def common_form(a: Value, b: Value, scope: Scope, *, whole: bool = False) -> Value | None:
    """A form that can hold either value: nested lists, whose leaves say only what type they have.

    Two lists of one length are matched item by item, unless `whole` asks for one term and their
    items are all tensors or all ints.
    """
    if isinstance(a, Items) and isinstance(b, Items) and len(a.items) == len(b.items):
        bases = {leaf.type.base for side in (a, b) for leaf in leaves(side)}
        if whole and bases in ({Base.INT}, {Base.TENSOR}) and (form := _common_term(a, b, scope)):
            return form
        forms = [common_form(x, y, scope) for x, y in zip(a.items, b.items, strict=True)]
        items = tuple(form for form in forms if form is not None)
        return Items(items, a.is_tuple) if len(items) == len(forms) else None
    return _common_term(a, b, scope)


def _common_term(a: Value, b: Value, scope: Scope) -> Term | None:
    for target in (side.type for side in map(as_one_term, (a, b)) if side):
        first, second = as_one_term(a, target), as_one_term(b, target)
        type_ = _common_type(first, second, scope) if first and second else None
        if type_ and not (scope.fused and type_ == TENSORS):
            return make(Kind.LOCAL, type_)
    return None


def conformed(value: Value, form: Value, node: ast.expr, scope: Scope) -> Iterator[Term]:
    """The value's term for each leaf of a form that can hold it."""
    if isinstance(form, Items):
        assert isinstance(value, Items)
        for item, each in zip(value.items, form.items, strict=True):
            yield from conformed(item, each, node, scope)
    else:
        term = scope.term(value, node, form.type)
        is_operand = form.type == TENSOR and term.type.is_number
        yield term if is_operand else convert(term, form.type)


def filled(form: Value, terms: Iterator[Term]) -> Value:
    if isinstance(form, Term):
        return next(terms)
    return Items(tuple(filled(item, terms) for item in form.items), form.is_tuple)


def _guarded(step: Step, test: Term, outcome: bool) -> Step:
    if isinstance(step, Assertion):
        is_skipped = builtin("not", BOOL, test) if outcome else test
        return replace(step, condition=builtin("or", BOOL, is_skipped, step.condition))
    assert isinstance(step, Assignment)
    sides = (step.value, _PLACEHOLDER) if outcome else (_PLACEHOLDER, step.value)
    return replace(step, value=make(Kind.CHOICE, step.value.type, "", test, *sides))


@dataclass
class Fork:
    """Two paths that have been checked, each in a nested scope. Call `close` after `merged`."""

    test: Term
    node: ast.expr
    scope: Scope
    then: Scope
    otherwise: Scope
    merges: list[Merge] = field(default_factory=list)

    @property
    def survivor(self) -> Scope | None:
        """If a path always raises an error, the other one. What follows belongs to it."""
        if self.then.has_raised:
            return self.otherwise
        return self.then if self.otherwise.has_raised else None

    @property
    def _has_steps(self) -> bool:
        return bool(self.then.steps or self.otherwise.steps)

    def either(self, type_: Type, a: Term, b: Term, name: str) -> Term:
        if a is b:
            return a
        if self.scope.fused or not self._has_steps:
            return make(Kind.CHOICE, type_, "", self.test, a, b)
        self.merges.append(Merge(self.scope.draft.new_local(name, type_), a, b))
        return self.merges[-1].local

    def merged(self, a: Value, b: Value, name: str, *, whole: bool = False) -> Value | None:
        """The value that is `a` after the first path and `b` after the second, if one can be."""
        if (form := common_form(a, b, self.scope, whole=whole)) is None:
            return None
        firsts, seconds = (conformed(side, form, self.node, self.scope) for side in (a, b))
        sides = zip(leaves(form), firsts, seconds, strict=True)
        return filled(form, (self.either(leaf.type, x, y, name) for leaf, x, y in sides))

    def close(self) -> None:
        """Adds the steps of both paths to the enclosing block."""
        survivor = self.survivor
        then, otherwise = (
            () if path is survivor else tuple(path.steps or ())
            for path in (self.then, self.otherwise)
        )
        steps: list[Step] = []
        if self.scope.fused:
            steps += [_guarded(step, self.test, True) for step in then]
            steps += [_guarded(step, self.test, False) for step in otherwise]
        elif then or otherwise:
            steps.append(Branch(self.test, then, otherwise, tuple(self.merges)))
        for step in (*steps, *((survivor and survivor.steps) or ())):
            self.scope.emit(step, self.node)

    def joined(self) -> Scope:
        """Closes the fork, and gives the scope that follows it, with the names of both paths."""
        outer, then, otherwise = self.scope, self.then, self.otherwise
        if survivor := self.survivor:
            self.close()
            return replace(survivor, steps=outer.steps, is_conditional=outer.is_conditional)
        values: dict[str, Value] = {}
        reasons = {**then.unusable, **otherwise.unusable}
        for name in {**then.names, **otherwise.names}:
            if name not in then.names or name not in otherwise.names:
                cause = f"'{name}' gets a value in only one branch of an `if`"
                reasons.setdefault(name, f"{cause}; assign it in the other too, or before the `if`")
                continue
            reasons.pop(name, None)
            if then.names[name] is otherwise.names[name] is outer.names.get(name):
                continue
            a, b = then.value_of(name), otherwise.value_of(name)
            if (value := self.merged(a, b, name)) is None:
                cause = f"'{name}' is {describe(a)} in one branch of an `if`"
                reasons[name] = f"{cause}, and {describe(b)} in the other; make them alike"
            else:
                values[name] = value
        self.close()
        values = {name: outer.shared_items(v, name, self.node) for name, v in values.items()}
        after = replace(outer, present=then.present & otherwise.present)
        return after.with_names(values).without_names(reasons)
