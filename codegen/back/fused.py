"""The C++ of an elementwise or rowwise op."""

from __future__ import annotations

import itertools

from ..ir.model import TENSOR, Base, Entry, Op, Registry
from ..ir.terms import ZERO, Kind, Term, make, walk
from ..middle.fusion import Gradient, Variant, operands, plan_variants
from ..middle.lower import is_reduction, is_rowwise, is_tensor, tensor_args
from . import cpp
from .functor import Functor, bits, make_functor
from .grad_node import NodeCode, Rule, VariantCode, attribute_members, connections, edge_of, saves
from .row_kernel import RowKernel, make_row_kernel
from .unfused import UnfusedPrinter


def _grad(variant: Variant, output: int) -> str:
    if not variant.varying[output]:
        return f"grads.output({output})"
    return f"{'undivided' if variant.is_surrogate else 'element'}_grad(grads, {output})"


def _source(entry: Entry, variant: Variant, leaf: Term, *, in_node: bool) -> str:
    text = UnfusedPrinter(entry.registry, in_node).text(leaf)
    if not is_tensor(leaf):
        return text if leaf.type.base is Base.SCALAR else f"Scalar({text})"
    if not in_node:
        return text
    if leaf.kind is Kind.PARAM:
        return f"input_source({edge_of(entry, leaf.name, {})})"
    return _grad(variant, leaf.index) if leaf.kind is Kind.GRAD else f"output_source({leaf.index})"


def _leaf_value(op: Op, variant: Variant, leaf: Term) -> str:
    if leaf.kind is Kind.GRAD:
        return f"widen({_grad(variant, leaf.index)})"
    if leaf.kind is Kind.OUT:
        return f"output_value({leaf.index})"
    getter = "input_condition" if leaf.name in op.conditions else "input_value"
    return f"{getter}({edge_of(op.entry, leaf.name, {})})"


def _unfused_call(variant: Variant, node: Term, printer: UnfusedPrinter) -> str:
    assert node.callee is not None
    lowering = variant.lowering
    args = [printer.text(arg) for arg in node.args]
    values = [
        position
        for position, (param, arg) in enumerate(zip(node.callee.params, node.args, strict=True))
        if param.type.base is Base.TENSOR
        and arg.type.base is not Base.NONE
        and not lowering.is_condition(arg)
    ]
    # Numbers alone would be computed in the default dtype.
    if values and not any(node.args[position] in printer.known for position in values):
        args[values[0]] = f"widen({args[values[0]]})"
    # A term that varies along the row, such as a weight, may still lack the other axes.
    for position, arg in enumerate(node.args):
        if is_rowwise(node) and lowering.varies(arg) and arg.kind is not Kind.BROADCAST:
            args[position] = f"expand_to_rows({args[position]})"
    return printer.call(node, args)


def _unfused_rule(op: Op, variant: Variant, gradient: Gradient) -> Rule:
    """The code that computes one gradient op by op, so that it can be differentiated again."""
    known: dict[Term, str] = {}
    printer = UnfusedPrinter(op.entry.registry, in_node=True, known=known)
    lines = []
    temporaries = (f"t{number}" for number in itertools.count(1))
    for node in (n for n in walk([gradient.unfused], tensor_args) if n is not ZERO):
        if node.kind is Kind.BROADCAST:
            name, value = next(temporaries), f"expand_to_rows({printer.text(node.args[0])})"
        elif node.callee is None:
            name, value = cpp.identifier(node.name), _leaf_value(op, variant, node)
        else:
            name, value = next(temporaries), _unfused_call(variant, node, printer)
        lines.append(f"const Tensor {name} = {value};")
        known[node] = name
    edge = edge_of(op.entry, gradient.input, {})
    if variant.lowering.axis is None:
        result = known.get(gradient.unfused, "zeros_for(outputs()[0])")
    else:
        result = f"expand_to_rows({printer.text(gradient.unfused)})"
    return Rule(f"grads.wants({edge})", (*lines, f"grads.give({edge}, {result});"))


def _computed(variant: Variant) -> list[Gradient]:
    """The gradients that the backward kernel computes.

    An elementwise op hands an unchanged gradient on without it. A rowwise op's kernel takes those
    too, because it sums a bias's gradient over the rows.
    """
    return [g for g in variant.gradients if variant.lowering.axis or not g.passes_through]


def _node(op: Op, variant: Variant, backward: Functor | RowKernel | None) -> NodeCode:
    entry, computed = op.entry, _computed(variant)
    needs = {gradient.input: gradient.saved for gradient in variant.gradients}
    fused_call = ""
    if backward is not None:
        inputs = ", ".join(_source(entry, variant, leaf, in_node=True) for leaf in backward.sources)
        edges = ", ".join(edge_of(entry, gradient.input, {}) for gradient in computed)
        fused_call = f"run(grad_kernel, grads, {{{inputs}}}, {{{edges}}});"
    used = walk(term for gradient in computed for term in (gradient.fused, gradient.unfused))
    return NodeCode(
        inputs=", ".join(map(cpp.identifier, needs)),
        members=tuple(attribute_members(entry, used)),
        connections=connections(entry, needs),
        saved_inputs=saves(entry, needs, Kind.PARAM),
        saved_outputs=saves(entry, needs, Kind.OUT),
        rules=tuple(_unfused_rule(op, variant, gradient) for gradient in computed),
        forwarded_gradients=tuple(
            f"grads.give({edge_of(entry, g.input, {})}, grads.output({g.fused.index}));"
            for g in variant.gradients
            if g not in computed
        ),
        fused_call=fused_call,
    )


def _kernels(
    entry: Entry, variant: Variant, suffix: str
) -> tuple[Functor | RowKernel, Functor | RowKernel | None]:
    lowering, results = variant.lowering, [*variant.results]
    terms = [gradient.fused for gradient in _computed(variant)]
    forward, backward = f"Forward{suffix}", f"Backward{suffix}"
    if lowering.axis is not None:
        return (
            make_row_kernel(forward, entry, lowering, results, variant.varying),
            make_row_kernel(backward, entry, lowering, terms, [True] * len(terms))
            if terms
            else None,
        )
    grad = make(Kind.GRAD, TENSOR, entry.grad_name(0))
    return (
        make_functor(forward, lowering, results, entry.dtypes),
        make_functor(backward, lowering, terms, entry.dtypes, grad, optional=True)
        if terms
        else None,
    )


def _result_form(variant: Variant, index: int, names: list[str]) -> str:
    """A bit for each operand whose shape a rowwise result takes on: those outside reductions."""
    if variant.lowering.axis is None:
        return ""
    nodes = walk([variant.results[index]], lambda n: () if is_reduction(n) else operands(n))
    direct = {node.name for node in nodes if node.kind is Kind.PARAM and is_tensor(node)}
    return bits(variant.varying[index] and (name in direct or not direct) for name in names)


def _variant_code(op: Op, variant: Variant, label: str, namespace: str) -> VariantCode:
    entry, lowering = op.entry, variant.lowering
    forward, backward = _kernels(entry, variant, namespace.capitalize())
    printer = UnfusedPrinter(entry.registry)
    tests = [
        printer.condition(test, outcome=outcome) for test, outcome in lowering.decisions.items()
    ]
    names = [p.name for p in entry.params if p.type.base in (Base.TENSOR, Base.SCALAR)]
    arguments = ["{" + ", ".join(map(cpp.identifier, names)) + "}"]
    arguments += [printer.text(lowering.axis)] if lowering.axis else []
    return VariantCode(
        namespace=namespace,
        key="::".join(filter(None, [label, entry.name, namespace])),
        test=" && ".join(tests),
        call_arguments=", ".join(arguments),
        sources=", ".join(_source(entry, variant, leaf, in_node=False) for leaf in forward.sources),
        result_dtypes=tuple(
            "DType::Bool" if lowering.is_condition(result) else "call.dtype()"
            for result in variant.results
        ),
        result_forms=tuple(_result_form(variant, i, names) for i in range(len(variant.results))),
        forward=forward,
        backward=backward,
        node=_node(op, variant, backward) if variant.gradients else None,
        is_flat=all(gradient.fused is ZERO for gradient in variant.gradients),
    )


def fused_code(op: Op, registry: Registry) -> tuple[list[VariantCode], list[Term]]:
    """The code of the op's variants, and the terms that it computes by calling other ops."""
    variants = plan_variants(op, registry)
    names = [f"variant{index}" for index in range(len(variants))] if len(variants) > 1 else [""]
    code = [
        _variant_code(op, variant, registry.label, name)
        for variant, name in zip(variants, names, strict=True)
    ]
    return code, [gradient.unfused for variant in variants for gradient in variant.gradients]
