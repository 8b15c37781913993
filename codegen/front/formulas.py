"""Type-checks a whole formula: its statements, and that its result is the one that it must give."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..diagnostics import AlreadyReported, Mistake
from ..ir.formulas import Formula, Step
from ..ir.model import TENSOR, TENSORS, Base, Entry, Type, tuple_of
from ..ir.source_text import SourceText
from ..ir.terms import Kind, Term, make, param_term, row_axis
from .formula.calls import is_function
from .formula.indexing import with_known_length
from .formula.inlining import HelperMistake
from .formula.statements import check_result, run
from .formula.values import Items, Value, describe, leaves
from .formula.variables import assigned
from .scope import Callees, Draft, Scope
from .syntax import parse_statements


def body_scope(entry: Entry, callees: Callees) -> Scope:
    """The scope in which an entry's body starts."""
    names = {param.name: param_term(param) for param in entry.params}
    components = {name: each.components for name, each in entry.shapes.items() if each.components}
    for index, output in enumerate(entry.outputs):
        if output.name in components:
            components[entry.grad_name(index)] = components[output.name]
    return Scope(
        entry.body_text,
        callees,
        entry.body.is_fused,
        names,
        Draft(run, tuple(names.values()), taken=set(names)),
        row_axis(entry),
        entry.named_axes if entry.shapes else None,
        components,
        entry=entry,
    )


def _element(value: Value, node: ast.expr, what: str, scope: Scope) -> Term:
    if isinstance(value, Term) and value.type.is_number and not value.type.optional:
        return value
    if isinstance(value, Items) and not value.is_tuple:
        advice = f"to give components, end its pattern under 'shapes' in {len(value.items)}"
        scope.fail(node, f"{what} must be Tensor, not {describe(value)}; {advice}")
    return scope.coerce(value, TENSOR, node, what)


def _components(
    value: Value, lengths: tuple[int, ...], node: ast.expr, what: str, scope: Scope
) -> Value:
    """Checks that a value has these nested lengths."""
    if not lengths:
        return _element(value, node, what, scope)
    if lengths[0] == 1 and not (isinstance(value, Items) and len(value.items) == 1):
        value = Items((value,))
    if not isinstance(value, Items) or len(value.items) != lengths[0]:
        wanted = "a list of " + " lists of ".join(map(str, lengths))
        scope.fail(node, f"by its pattern in 'shapes', {what} is {wanted}, not {describe(value)}")
    part = f"each item of {what}"
    return Items(tuple(_components(item, lengths[1:], node, part, scope) for item in value.items))


def _fused_results(value: Value, names: Sequence[str], node: ast.expr, scope: Scope) -> Items:
    """One value for each result, which is a nested list if the result has components."""
    parts: Sequence[Value] = [value]
    if len(names) > 1:
        value = with_known_length(value, node, scope)
        if not isinstance(value, Items) or len(value.items) != len(names):
            wanted = tuple_of([TENSOR] * len(names))
            scope.fail(node, f"the result must be {wanted}, not {describe(value)}")
        parts = value.items
    results = []
    for name, part in zip(names, parts, strict=True):
        lengths = scope.components.get(name, ())
        if scope.draft.is_rule and isinstance(part, Term) and part.value == 0:
            for length in reversed(lengths):
                part = Items((part,) * length)
        what = f"the result '{name}'" if len(names) > 1 and name else "the result"
        results.append(_components(part, lengths, node, what, scope))
    return Items(tuple(results))


def _as_result(results: Value) -> Term:
    """The flat LIST for each result that has components, in a TUPLE if there are several."""
    assert isinstance(results, Items)
    terms = [
        part if isinstance(part, Term) else make(Kind.LIST, TENSORS, "", *leaves(part))
        for part in results.items
    ]
    if len(terms) == 1:
        return terms[0]
    return make(Kind.TUPLE, tuple_of([TENSOR] * len(terms)), "", *terms)


def _check(
    lines: list[ast.stmt], scope: Scope, result_type: Type, names: Sequence[str]
) -> tuple[Formula, Scope]:
    def finish(value: Value, node: ast.expr, inner: Scope) -> Value:
        if scope.fused:
            return _fused_results(value, names, node, inner)
        return inner.coerce(value, result_type, node, "the result")

    steps: list[Step] = []
    value, after = check_result(lines, finish, lines[-1], replace(scope, steps=steps))
    if after.has_raised:
        scope.fail(lines[-1], "every path through this formula raises an error")
    result = _as_result(value) if scope.fused else value
    assert isinstance(result, Term)
    return Formula(tuple(steps), result, tuple(scope.draft.logic)), after


def unknown_names(node: ast.AST, scope: Scope) -> Iterator[Mistake]:
    """Finds unknown variables and ops, which takes no types."""
    children = list(ast.iter_child_nodes(node))
    try:
        match node:
            case ast.Attribute() | ast.Lambda() | ast.Raise() | ast.FunctionDef() | ast.AnnAssign():
                children = []
            case ast.ListComp() | ast.GeneratorExp():
                own = assigned(ast.Assign([head.target], head.iter) for head in node.generators)
                scope = replace(scope, broken=scope.broken.union(own))
            case ast.Name(ctx=ast.Load()):
                scope.variable(node)
            case ast.Call(func=ast.Name(id=name)):
                children.remove(node.func)
                if not is_function(name, scope):
                    scope.op(node, name)
    except Mistake as mistake:
        yield mistake
    except AlreadyReported:
        pass
    for child in children:
        yield from unknown_names(child, scope)


def assigned_names(text: SourceText) -> frozenset[str]:
    """The names that a formula assigns, found by pattern so that it need not parse."""
    pattern = r"(?:^|[:;])([\w, ()\[\]*]+)[-+/]?=(?!=)|\bfor\b([\w, ()]+?)\bin\b"
    targets = re.findall(pattern, text.value, re.MULTILINE)
    return frozenset(re.findall(r"\w+", " ".join(map(" ".join, targets))))


def check_formula(
    scope: Scope, result_type: Type, results: Sequence[str] = ()
) -> tuple[Formula, Scope]:
    """Type-checks a formula. Also returns the scope for a rule, with the body's last values.

    `results` names the tensors under `shapes` whose components the formula's results must have.
    """
    lines = parse_statements(scope.text)
    arguments = scope.draft.arguments
    draft = Draft(
        run,
        arguments,
        is_rule=any(isinstance(v, Term) and v.kind is Kind.GRAD for v in scope.names.values()),
        taken={*scope.draft.taken, *scope.names},
    )
    count = result_type.arity if result_type.base is Base.TUPLE else 1

    def typos() -> Iterator[Mistake]:
        lenient = replace(scope, broken=scope.broken.union(assigned(lines)))
        return (each for line in lines for each in unknown_names(line, lenient))

    try:
        formula, after = _check(
            lines, replace(scope, draft=draft), result_type, results or [""] * count
        )
    except HelperMistake:
        raise
    except Mistake as mistake:
        mistake.along_with(typos())
        raise
    if draft.has_skipped and (first := next(found := typos(), None)):
        raise first.along_with(found)
    return formula, after.with_names({each.name: each for each in arguments})
