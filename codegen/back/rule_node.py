"""The grad node of an op whose rules run as calls of other ops: a kernel's, or a composite's."""

from __future__ import annotations

from dataclasses import replace

from ..ir.formulas import Formula
from ..ir.model import LIBRARY, Base, Entry, Op, Param, tuple_of
from ..ir.terms import Kind, Term, make
from ..middle.saving import ValuesToSave, values_to_save
from . import cpp
from .grad_node import Member, NodeCode, Rule, attribute_members, connections, edge_of, saves
from .unfused import UnfusedPrinter


def _counts(entry: Entry) -> dict[str, str]:
    return {param.name: cpp.member(param.name, "_count") for param in entry.inputs}


def _edges(entry: Entry, param: Param) -> str:
    """The arguments that name an input's edges: the first one, and for a list also their count."""
    first = edge_of(entry, param.name, _counts(entry))
    return f"{first}, {_counts(entry)[param.name]}" if param.type.base is Base.TENSORS else first


def _restored(entry: Entry, value: Term) -> str:
    is_list = value.type.base is Base.TENSORS
    if value.kind is Kind.GRAD and value.type.optional:
        return f"this->optional_gradient(grads, {value.index})"
    if value.kind is Kind.GRAD:
        return "grads.outputs()" if is_list else f"grads.output({value.index})"
    if value.kind is Kind.OUT:
        return "saved_outputs()" if is_list else f"saved_output({value.index})"
    edges = _edges(entry, Param(value.name, value.type))
    return f"saved_inputs({edges})" if is_list else f"saved_input({edges})"


def _rule(entry: Entry, formulas: dict[Param, Formula]) -> Rule:
    """The code of one rule. The formulas of its inputs differ only in their results."""
    results = [formula.result for formula in formulas.values()]
    together = make(Kind.TUPLE, tuple_of([each.type for each in results]), "", *results)
    whole = replace(next(iter(formulas.values())), result=together)
    printer, needs = UnfusedPrinter(entry.registry, in_node=True), values_to_save(whole)
    # A value that only an unwanted gradient reads was not saved, and comes back undefined.
    lines = [
        f"const {cpp.value_type(value.type)}& {printer.text(value)} = {_restored(entry, value)};"
        for value in (*needs.grads, *needs.values)
    ]
    if entry.registry != LIBRARY:
        lines.append("const MissingGradientGuard missing_gradient_guard(this->site(), &info);")
    if entry.hides_body:
        lines.append("const RuleScope rule_scope(*this, grads);")
    lines += printer.statements(whole)
    tests = []
    for param, formula in formulas.items():
        edges, value = _edges(entry, param), printer.text(formula.result)
        tests.append(f"grads.wants{'_any' * (param.type.base is Base.TENSORS)}({edges})")
        if formula.result.type.optional:
            value = f'::gs::required_gradient({value}, "{param.name}")'
        give = f"{'rule_scope' if entry.hides_body else 'grads'}.give({edges}, {value});"
        lines.append(f"if ({tests[-1]}) {give}" if len(formulas) > 1 else give)
    return Rule(" || ".join(tests), tuple(lines))


def _refusals(entry: Entry, needs: list[ValuesToSave]) -> list[Rule]:
    """Errors for the gradients of a composite's results that no rule reads.

    A result may be there only so that a rule can read it. A second derivative then goes through
    that result, and would silently lose a term.
    """
    read = {grad.index for each in needs for grad in each.grads}
    refusals = []
    for index, output in enumerate(entry.outputs):
        if entry.hides_body and index not in read:
            grad = entry.grad_name(index)
            text = (
                f"a gradient has reached its result '{output.name}', but no rule reads '{grad}'; "
                f"add its term, or the line `_ = {grad}` if that term is zero"
            )
            throw = f"throw RuntimeError({' '.join(cpp.string_lines(text))});"
            refusals.append(Rule(f"grads.has_output({index})", (throw,)))
    return refusals


def _members(entry: Entry, needs: list[ValuesToSave]) -> list[Member]:
    members = attribute_members(entry, (value for each in needs for value in each.attributes))
    for param in entry.inputs:
        name, is_list = cpp.identifier(param.name), param.type.base is Base.TENSORS
        if is_list:
            members.append(Member("size_t", _counts(entry)[param.name], f"{name}.size()"))
        if any(value.name == param.name for each in needs for value in each.metadata):
            type_ = "std::vector<Meta>" if is_list else "Meta"
            members.append(Member(type_, cpp.member(param.name, "_meta"), f"formula::meta({name})"))
        if any(value.name == param.name for each in needs for value in each.presence):
            members.append(Member("bool", cpp.member(param.name, "_given"), f"{name}.defined()"))
    return members


def rule_node(op: Op) -> NodeCode | None:
    """None if no input has a gradient."""
    if not op.backward:
        return None
    entry = op.entry
    params = {param.name: param for param in entry.inputs if param.name in op.backward}
    needs = {name: values_to_save(op.backward[name]) for name in params}
    values = {name: each.values for name, each in needs.items()}
    groups = [names for name in params for names in entry.rule_inputs if names[0] == name]
    rules = [_rule(entry, {params[name]: op.backward[name] for name in names}) for names in groups]
    return NodeCode(
        inputs=", ".join(map(cpp.identifier, needs)),
        members=tuple(_members(entry, list(needs.values()))),
        connections=connections(entry, needs),
        saved_inputs=saves(entry, values, Kind.PARAM),
        saved_outputs=saves(entry, values, Kind.OUT),
        rules=(*_refusals(entry, list(needs.values())), *rules),
    )
