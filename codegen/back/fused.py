"""The C++ of an elementwise or rowwise op.

Its kernels are of one of three kinds. The elementwise and the rowwise loops are the quickest to
start, and serve every formula that they can. The rest become loop nests.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..diagnostics import Mistake
from ..ir.kernel_terms import is_scan, is_shift
from ..ir.model import Body, Op, Registry
from ..ir.patterns import BATCH
from ..ir.terms import ZERO, Kind, Sort, Term, walk
from ..middle.fusion import Gradient, Variant, plan_variants, sources
from ..middle.linearity import has_linear_gradients
from ..middle.nest_schedule import Target
from . import cpp
from .functor import MAX_RESULTS, MAX_SOURCES, Functor, make_functor
from .fused_call import call_statements, result_dtype, result_form
from .fused_operands import Operands
from .grad_node import (
    FusedKernel,
    NodeCode,
    VariantCode,
    attribute_members,
    connections,
    edge_of,
    saves,
)
from .nest_kernel import NestKernel, make_nest_kernel
from .row_kernel import make_row_kernel
from .stepwise import stepwise_gradients

Kernels = tuple[FusedKernel, FusedKernel | None]


def _computed(variant: Variant) -> list[Gradient]:
    """The gradients that the backward kernel computes.

    An elementwise op hands an unchanged gradient on without it. A kernel that has several results
    anyway takes those too, so that it can sum the gradient of a bias.
    """
    entry = variant.lowering.entry
    changed = [each for each in variant.gradients if not each.passes_through]
    hands_on = entry.body is Body.ELEMENTWISE and not entry.shapes and len(changed) < 2
    return changed if hands_on else list(variant.gradients)


def _needs_nest(variant: Variant) -> bool:
    entry = variant.lowering.entry
    if entry.shapes or entry.dtypes.by_result or entry.dtypes.integer_inputs or variant.draws:
        return True
    terms = [*(each.term for each in variant.results), *(each.fused for each in variant.gradients)]
    return any(node.sort is Sort.INTEGER or is_shift(node) or is_scan(node) for node in walk(terms))


def _plain_kernels(variant: Variant, names: tuple[str, str]) -> Kernels | None:
    """Elementwise or rowwise kernels. None if they would have too many operands."""
    lowering = variant.lowering
    results, terms = [each.term for each in variant.results], [g.fused for g in _computed(variant)]
    if any(
        len(sources(each)) >= MAX_SOURCES or len(each) > MAX_RESULTS for each in (results, terms)
    ):
        return None
    if lowering.entry.body is Body.ELEMENTWISE:
        forward = make_functor(names[0], lowering, results)
        if not terms:
            return forward, None
        inputs = dict.fromkeys([variant.first_grad, *sources(terms)])
        return forward, make_functor(names[1], lowering, terms, [*inputs], optional=True)
    varying = list(map(variant.varies, range(len(results))))
    rows = make_row_kernel(names[0], lowering, results, varying)
    backward = make_row_kernel(names[1], lowering, terms, [True] * len(terms)) if terms else None
    return (rows, backward) if rows and (backward or not terms) else None


def nest_targets(variant: Variant, computed: Sequence[Gradient]) -> tuple[list[Target], ...]:
    """What the forward kernel writes, and what the backward kernel does."""
    # A gradient of zero must not make a stage of its own, which would stop tiles from being cut.
    shared = frozenset([BATCH, *variant.lowering.entry.named_axes]) - variant.lowering.summed
    gradients = [
        Target(each.fused, each.leaf.axes, True, shared if each.term is ZERO else each.term.axes)
        for each in computed
    ]
    return [Target(each.term, each.axes) for each in variant.results], gradients


def _nest_kernels(variant: Variant, names: tuple[str, str]) -> Kernels:
    lowering, entry = variant.lowering, variant.lowering.entry
    if entry.dtypes.computes_integers:
        cause = "an op that computes in integers has no 'shapes', no integers or dtypes apart, no "
        cause += f"random numbers, and reads fewer than {MAX_SOURCES} values"
        remedy = "accept only floats, add `-> float` to 'dtypes', or name the integer tensors "
        remedy += "there, as in {x: integers, out: int64}"
        raise Mistake(entry.location, f"{cause}; {remedy}")
    results, gradients = nest_targets(variant, _computed(variant))
    forward = make_nest_kernel(names[0], lowering, results)
    return forward, make_nest_kernel(names[1], lowering, gradients) if gradients else None


def _node(operands: Operands, backward: FusedKernel | None) -> NodeCode:
    entry, variant = operands.entry, operands.variant
    computed = _computed(variant)
    needs: dict[str, dict[Term, None]] = {}
    for gradient in variant.gradients:
        needs.setdefault(gradient.input, {}).update(dict.fromkeys(gradient.saved))
    if isinstance(backward, NestKernel) and backward.may_fail:
        # A value that was not saved reads as zero, which must not become a divisor.
        needs = {name: {value: None for each in needs.values() for value in each} for name in needs}
    fused_call = ""
    if backward is not None:
        inputs = ", ".join(map(operands.source, backward.sources))
        edges = ", ".join(dict.fromkeys(edge_of(entry, each.input, {}) for each in computed))
        unchanged = ", ".join(
            f"{{{edge_of(entry, each.input, {})}, {each.fused.index}}}"
            for each in computed
            if each.passes_through and isinstance(backward, Functor)
        )
        lists = [inputs, edges, *filter(None, [unchanged])]
        fused_call = f"run(grad_kernel, grads, {', '.join('{' + each + '}' for each in lists)});"
    used = walk(term for gradient in computed for term in (gradient.fused, gradient.unfused))
    return NodeCode(
        inputs=", ".join(map(cpp.identifier, needs)),
        members=tuple(attribute_members(entry, used)),
        connections=connections(entry, needs),
        saved_inputs=saves(entry, needs, Kind.PARAM),
        saved_outputs=saves(entry, needs, Kind.OUT),
        forwarded_gradients=tuple(
            f"grads.give({edge_of(entry, g.input, {})}, grads.output({g.fused.index}));"
            for g in variant.gradients
            if g not in computed
        ),
        fused_call=fused_call,
        stepwise=tuple(stepwise_gradients(operands, computed)),
    )


def _variant_code(variant: Variant, label: str, namespace: str) -> VariantCode:
    entry = variant.lowering.entry
    names = f"Forward{namespace.capitalize()}", f"Backward{namespace.capitalize()}"
    plain = None if _needs_nest(variant) else _plain_kernels(variant, names)
    forward, backward = plain or _nest_kernels(variant, names)
    operands = Operands(variant, is_nest=plain is None, in_node=False)
    decisions = variant.lowering.decisions.items()
    outputs = range(len(entry.outputs))
    return VariantCode(
        namespace=namespace,
        key="::".join(filter(None, [label, entry.name, namespace])),
        test=" && ".join(operands.printer().condition(t, outcome=each) for t, each in decisions),
        loop=entry.body.value.capitalize() if plain else "Nest",
        call_statements=tuple(call_statements(operands)),
        exported_call_statements=tuple(call_statements(operands, exported=True)),
        sources=", ".join(map(operands.source, forward.sources)),
        result_dtypes=tuple(result_dtype(operands, output) for output in outputs),
        result_forms=tuple(result_form(operands, output) for output in outputs),
        forward=forward,
        backward=backward,
        node=_node(Operands(variant, plain is None, True), backward) if variant.gradients else None,
        is_flat=all(gradient.fused is ZERO for gradient in variant.gradients),
        is_linear=has_linear_gradients(variant),
        draws=len(variant.draws),
    )


def fused_code(op: Op, registry: Registry) -> tuple[list[VariantCode], list[Term]]:
    """The code of the op's variants, and the terms that it computes by calling other ops."""
    variants = plan_variants(op, registry)
    names = [f"variant{index}" for index in range(len(variants))] if len(variants) > 1 else [""]
    code = [
        _variant_code(variant, registry.label, name)
        for variant, name in zip(variants, names, strict=True)
    ]
    return code, [gradient.unfused for variant in variants for gradient in variant.gradients]
