"""The C++ of an elementwise op."""

from __future__ import annotations

import itertools

from ..expr import ZERO, Expr, Kind, make, walk
from ..middle.fusion import Gradient, Variant, plan_variants
from ..middle.lower import is_tensor, tensor_args
from ..model import TENSOR, Base, Entry, Op, Registry
from . import cpp
from .functor import Functor, make_functor
from .host import Printer
from .steps import NodeCode, Rule, VariantCode, attribute_members, connections, edge_of, saves


def _source(entry: Entry, leaf: Expr, *, in_node: bool) -> str:
    text = Printer(entry.registry, in_node).text(leaf)
    if not is_tensor(leaf):
        return text if leaf.type.base is Base.SCALAR else f"Scalar({text})"
    if not in_node:
        return text
    if leaf.kind is Kind.PARAM:
        return f"input_source({edge_of(entry, leaf.name, {})})"
    return (
        f"grads.output({leaf.index})" if leaf.kind is Kind.GRAD else f"output_source({leaf.index})"
    )


def _leaf_value(op: Op, leaf: Expr) -> str:
    if leaf.kind is Kind.GRAD:
        return f"widen(grads.output({leaf.index}))"
    if leaf.kind is Kind.OUT:
        return f"output_value({leaf.index})"
    getter = "input_condition" if leaf.name in op.conditions else "input_value"
    return f"{getter}({edge_of(op.entry, leaf.name, {})})"


def _stepwise_rule(op: Op, variant: Variant, gradient: Gradient) -> Rule:
    known: dict[Expr, str] = {}
    printer = Printer(op.entry.registry, in_node=True, known=known)
    lines = []
    temporaries = (f"t{number}" for number in itertools.count(1))
    for node in (n for n in walk([gradient.stepwise], tensor_args) if n is not ZERO):
        if node.callee is None:
            name, value = cpp.identifier(node.name), _leaf_value(op, node)
        else:
            args = [printer.text(arg) for arg in node.args]
            operands = [
                position
                for position, (param, arg) in enumerate(
                    zip(node.callee.params, node.args, strict=True)
                )
                if param.type.base is Base.TENSOR
                and arg.type.base is not Base.NONE
                and not variant.lowering.is_condition(arg)
            ]
            # Numbers alone would be computed in the default dtype.
            if operands and not any(node.args[position] in known for position in operands):
                args[operands[0]] = f"widen({args[operands[0]]})"
            name, value = next(temporaries), printer.call(node, args)
        lines.append(f"const Tensor {name} = {value};")
        known[node] = name
    edge = edge_of(op.entry, gradient.input, {})
    result = known.get(gradient.stepwise, "zeros_for(outputs()[0])")
    return Rule(f"grads.wants({edge})", (*lines, f"grads.give({edge}, {result});"))


def _node(op: Op, variant: Variant, backward: Functor | None) -> NodeCode:
    entry = op.entry
    computed = [gradient for gradient in variant.gradients if not gradient.passes_through]
    needs = {gradient.input: gradient.saved for gradient in variant.gradients}
    fused_call = ""
    if backward is not None:
        inputs = ", ".join(_source(entry, leaf, in_node=True) for leaf in backward.sources)
        edges = ", ".join(edge_of(entry, gradient.input, {}) for gradient in computed)
        fused_call = f"run(grad_kernel, grads, {{{inputs}}}, {{{edges}}});"
    used = walk(term for gradient in computed for term in (gradient.fused, gradient.stepwise))
    return NodeCode(
        inputs=", ".join(map(cpp.identifier, needs)),
        members=tuple(attribute_members(entry, used)),
        connections=connections(entry, needs),
        saved_inputs=saves(entry, needs, Kind.PARAM),
        saved_outputs=saves(entry, needs, Kind.OUT),
        rules=tuple(_stepwise_rule(op, variant, gradient) for gradient in computed),
        passed_on=tuple(
            f"grads.give({edge_of(entry, g.input, {})}, grads.output({g.fused.index}));"
            for g in variant.gradients
            if g.passes_through
        ),
        fused_call=fused_call,
    )


def _variant_code(op: Op, variant: Variant, namespace: str) -> VariantCode:
    entry, lowering = op.entry, variant.lowering
    key = "::".join(filter(None, [entry.registry, entry.name, namespace]))
    suffix = namespace.capitalize()
    forward = make_functor(f"Forward{suffix}", key, lowering, [*variant.results], entry.dtypes)
    backward = None
    if terms := [gradient.fused for gradient in variant.gradients if not gradient.passes_through]:
        grad = make(Kind.GRAD, TENSOR, entry.grad_name(0))
        name = f"Backward{suffix}"
        backward = make_functor(name, f"{key}::grad", lowering, terms, entry.dtypes, grad)
    printer = Printer(entry.registry)
    tests = [
        printer.condition(test, outcome=outcome) for test, outcome in lowering.decisions.items()
    ]
    operands = [p.name for p in entry.params if p.type.base in (Base.TENSOR, Base.SCALAR)]
    return VariantCode(
        namespace=namespace,
        test=" && ".join(tests),
        operands=", ".join(map(cpp.identifier, operands)),
        sources=", ".join(_source(entry, leaf, in_node=False) for leaf in forward.sources),
        result_dtypes=tuple(
            "DType::Bool" if lowering.is_condition(result) else "call.dtype()"
            for result in variant.results
        ),
        forward=forward,
        backward=backward,
        node=_node(op, variant, backward) if variant.gradients else None,
        is_flat=all(gradient.fused is ZERO for gradient in variant.gradients),
    )


def elementwise_code(op: Op, registry: Registry) -> tuple[list[VariantCode], list[Expr]]:
    """The op's variants, and the terms that its host code computes with other ops."""
    variants = plan_variants(op, registry)
    names = [f"variant{index}" for index in range(len(variants))] if len(variants) > 1 else [""]
    code = [_variant_code(op, variant, name) for variant, name in zip(variants, names, strict=True)]
    return code, [gradient.stepwise for variant in variants for gradient in variant.gradients]
