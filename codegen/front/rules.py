"""Reads and checks the key `backward`."""

from __future__ import annotations

from dataclasses import replace

from ..diagnostics import Mistake
from ..ir.dtypes import FLOATS
from ..ir.formulas import Formula, sources_of
from ..ir.model import Body, Entry
from ..ir.source_text import SourceText
from ..ir.terms import Kind, make, walk
from .formulas import check_formula
from .scope import Scope
from .source import Node


def read_backward(entry: Entry, node: Node) -> Entry:
    if entry.body is Body.COMPOSITE:
        raise Mistake(node.location, "a composite has no 'backward': autograd follows its body")
    if node.is_scalar and node.text("'backward'").value == "none":
        return replace(entry, has_gradient=False)
    if entry.body is Body.VIEW:
        raise Mistake(node.location, "a view's gradient is implied; 'backward' can only be 'none'")
    inputs = [param.name for param in entry.inputs]
    rules = node.mapping("'backward', unless it is 'none',", inputs, "tensor input")
    texts = {name: rule.text("a formula") for name, rule in rules.items()}
    return replace(entry, backward={k: None if t.value == "none" else t for k, t in texts.items()})


def _reads_grad(formula: Formula) -> bool:
    sources = sources_of(formula.steps)
    nodes = walk([formula.result], lambda node: sources.get(node, node.args))
    return any(node.kind is Kind.GRAD for node in nodes)


def check_rule(entry: Entry, name: str, text: SourceText, body: Scope) -> Formula:
    names = dict(body.names)
    for index, output in enumerate(entry.outputs):
        names[output.name] = make(Kind.OUT, output.type, output.name, index=index)
        grad = entry.grad_name(index)
        names[grad] = make(Kind.GRAD, output.type, grad, index=index)
    scope = replace(body, text=text, names=names, present=frozenset([name]))
    (type_,) = (param.type.required for param in entry.params if param.name == name)
    formula, _ = check_formula(scope, type_, [name])
    parts = formula.result.args if formula.result.kind is Kind.LIST else [formula.result]
    is_zero = all(part.kind is Kind.CONST and part.value == 0 for part in parts)
    if not is_zero and not _reads_grad(formula):
        grads = " or ".join(f"'{entry.grad_name(i)}'" for i in range(len(entry.outputs)))
        raise Mistake(text.at(), f"the gradient of '{name}' must use {grads}")
    return formula


def check_rules_complete(entry: Entry) -> None:
    """Requires a rule for each input of a kernel or a builtin, whose gradient is not derived."""
    if not entry.has_gradient or entry.dtypes.result == "bool":
        return
    for param in entry.inputs:
        takes_floats = any(dtype in FLOATS for dtype in entry.dtypes.of(param.name))
        if takes_floats and param.name not in entry.backward:
            cause = (
                f"'backward' needs a formula for '{param.name}', or 'none' if it has no gradient"
            )
            raise Mistake(entry.location, cause)
