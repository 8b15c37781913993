"""Reads and checks the key `backward`.

A rule may give the gradients of several inputs. Each of those inputs gets a formula of its own, and
these formulas have the same steps:

    x, w: |                       x: g = grad * out; g * w
      g = grad * out       ->     w: g = grad * out; g * x
      g * w, g * x

Terms are interned, so a fused kernel computes `g` once. Any other node runs the steps once, and
then the result of each input that is wanted.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from ..diagnostics import Mistake, check_each, unknown
from ..ir.dtypes import FLOATS
from ..ir.formulas import Assignment, Formula, sources_of
from ..ir.model import TENSOR, Base, Body, Entry, tuple_of
from ..ir.source_text import SourceText
from ..ir.terms import Kind, Term, make, walk
from .formulas import assigned_names, check_formula
from .scope import Scope
from .source import Node, Text

_COMMA_IN_BRACES = (
    "between { and }, YAML ends a formula at a comma; put the formula in quotes, or write each "
    "rule on a line of its own"
)


def _rules(node: Node) -> Iterator[tuple[list[Text], Text]]:
    """Each formula with its keys. YAML reads `{x, w: f}` as a key `x` with no value, then `w`."""
    keys: list[Text] = []
    for key, value in node.pairs("'backward', unless it is 'none',"):
        keys.append(key)
        text = value.text("a formula")
        if not key.source.text[key.end : text.start].strip() and not text.value:
            continue
        is_cut = text.value.count("(") + text.value.count("[") > len(
            re.findall(r"[])]", text.value)
        )
        if is_cut and not text.style and text.source.text.startswith(",", text.end):
            raise Mistake(text.at(), _COMMA_IN_BRACES)
        yield keys, text
        keys = []
    if keys:
        raise Mistake(keys[0].at(), f"'{keys[0].value}' has no formula; {_COMMA_IN_BRACES}")


def read_backward(entry: Entry, node: Node) -> Entry:
    if node.is_scalar and node.text("'backward'").value == "none":
        return replace(entry, has_gradient=False)
    if entry.body is Body.VIEW:
        raise Mistake(node.location, "a view's gradient is implied; 'backward' can only be 'none'")
    inputs = {param.name: param for param in entry.inputs}
    texts: dict[str, SourceText | None] = {}

    def add(rule: tuple[list[Text], Text]) -> tuple[str, ...]:
        keys, text = rule
        found = [(m[0], key.at(m.start())) for key in keys for m in _names(key)]
        for name, where in found:
            if name not in inputs:
                raise Mistake(where, unknown("tensor input", name, inputs))
            if name in texts:
                raise Mistake(where, f"duplicate tensor input '{name}'")
            texts[name] = None if text.value == "none" else text
            if len(found) > 1 and texts[name] and inputs[name].type.base is Base.TENSORS:
                raise Mistake(where, f"'{name}' is a list of tensors, and needs a rule of its own")
        return tuple(name for name, _ in found)

    groups = check_each(list(_rules(node)), add)
    return replace(entry, backward=texts, rule_inputs=tuple(groups))


def _names(key: Text) -> list[re.Match[str]]:
    if names := list(re.finditer(r"[^\s,\uff0c()]+", key.value)):
        return names
    raise Mistake(key.at(), "a rule starts with the names of its inputs, as in `x, w:`")


def _reads_grad(formula: Formula) -> bool:
    sources = sources_of(formula.steps)
    # A write in place may carry the gradient into the result, through any view of it.
    calls = [node for node in walk(formula.roots) if node.callee]
    writes = [call for call in calls if call.name.endswith("_")]
    nodes = walk([formula.result, *writes], lambda node: sources.get(node, node.args))
    return any(node.kind is Kind.GRAD for node in nodes)


def _written_item(value: Term, index: int) -> Term | None:
    """An item of a tuple that is written out, perhaps in each branch of a choice."""
    if value.kind is Kind.CONVERT:
        return _written_item(value.args[0], index)
    if value.kind is Kind.TUPLE:
        return value.args[index]
    if value.kind is not Kind.CHOICE:
        return None
    a, b = (_written_item(side, index) for side in value.args[1:])
    if a is None or b is None:
        return None
    type_ = replace(TENSOR, optional=a.type.optional or b.type.optional)
    return make(Kind.CHOICE, type_, "", value.args[0], a, b)


def _split(formula: Formula) -> list[Formula]:
    """One formula for each item of the result."""
    result = formula.result.args[0] if formula.result.kind is Kind.CONVERT else formula.result
    positions = range(result.type.arity)
    if items := [item for index in positions if (item := _written_item(result, index))]:
        return [replace(formula, result=item) for item in items]
    whole = make(Kind.LOCAL, result.type, "rule_results_")
    steps = (*formula.steps, Assignment(whole, result))
    types = [replace(TENSOR, optional=index in result.type.gaps) for index in positions]
    return [
        replace(formula, steps=steps, result=make(Kind.ITEM, type_, "", whole, index=index))
        for index, type_ in enumerate(types)
    ]


def _without_names_of_body(entry: Entry, scope: Scope) -> Scope:
    cause = "belongs to the body, and a composite saves no intermediate value"
    advice = "compute it again in the rule, or make it a result of the op"
    hidden = assigned_names(entry.body_text) - scope.names.keys()
    return scope.without_names({name: f"'{name}' {cause}; {advice}" for name in hidden})


def check_rule(
    entry: Entry, inputs: tuple[str, ...], text: SourceText, body: Scope
) -> dict[str, Formula]:
    """The formula of each of the rule's inputs. `body` has the names that it may use."""
    names = dict(body.names)
    for index, output in enumerate(entry.outputs):
        names[output.name] = make(Kind.OUT, output.type, output.name, index=index)
        grad = entry.grad_name(index)
        names[grad] = make(Kind.GRAD, output.type, grad, index=index)
    declared = {param.name: param.type for param in entry.inputs}
    types = [declared[name] for name in inputs]
    # A rule runs if any of its inputs needs a gradient, so only a lone one is known to be there.
    present = frozenset(inputs if len(inputs) == 1 else ())
    scope = replace(body, text=text, names=names, present=present)
    if entry.hides_body:
        scope = _without_names_of_body(entry, scope)
    if len(inputs) == 1:
        formulas = [check_formula(scope, types[0].required, inputs)[0]]
    else:
        formulas = _split(check_formula(scope, tuple_of(types), inputs)[0])
    for name, formula in zip(inputs, formulas, strict=True):
        parts = formula.result.args if formula.result.kind is Kind.LIST else [formula.result]
        is_zero = all(part.kind is Kind.CONST and part.value == 0 for part in parts)
        if not is_zero and not _reads_grad(formula):
            grads = " or ".join(f"'{entry.grad_name(i)}'" for i in range(len(entry.outputs)))
            raise Mistake(text.at(), f"the gradient of '{name}' must use {grads}")
    return dict(zip(inputs, formulas, strict=True))


def check_rules_complete(entry: Entry) -> None:
    """Requires a rule for each input whose gradient is not derived."""
    is_derived = not (entry.body is Body.KERNEL or entry.is_builtin or entry.hides_body)
    if is_derived or not entry.has_gradient or entry.dtypes.result == "bool":
        return
    for param in entry.inputs:
        takes_floats = any(dtype in FLOATS for dtype in entry.dtypes.of(param.name))
        if takes_floats and param.name not in entry.backward:
            cause = (
                f"'backward' needs a formula for '{param.name}', or 'none' if it has no gradient"
            )
            reason = "; autograd does not follow the body of a composite that has a 'backward'"
            raise Mistake(entry.location, cause + reason * entry.hides_body)
