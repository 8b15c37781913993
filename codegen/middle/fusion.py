"""Plans a fused op: the terms of its results and gradients, and the values that it saves.

A formula can test its attributes, and whether an optional input is given. Each combination of
outcomes is a variant, which gets its own forward and backward kernel.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ..diagnostics import Mistake
from ..ir.model import BOOL, TENSOR, Base, Op, Registry
from ..ir.terms import Kind, Term, builtin, const, make, param_term, row_axis, substitute, walk
from .autodiff import backpropagate, is_surrogate
from .guards import with_gradient_guards
from .lower import Lowering, Undecided, is_reduction, is_tensor, tensor_args

MAX_VARIANTS = 16
# As in runtime/dispatch/elementwise.h.
MAX_SOURCES = 24
MAX_RESULTS = 12


@dataclass(frozen=True)
class Gradient:
    """The gradient of one input, in three forms."""

    input: str
    term: Term  # As differentiation gave it.
    fused: Term  # With only builtins, for the backward kernel.
    unfused: Term  # With differentiable ops, which run one by one under create_graph.

    @property
    def passes_through(self) -> bool:
        """Whether it is the gradient of a result, unchanged, so that it needs no kernel."""
        return self.fused.kind is Kind.GRAD and self.unfused.kind is Kind.GRAD

    @property
    def saved(self) -> list[Term]:
        """The inputs or outputs that a node keeps for this gradient."""
        leaves = walk([self.fused, self.unfused], tensor_args)
        return [leaf for leaf in leaves if is_tensor(leaf) and leaf.kind in (Kind.PARAM, Kind.OUT)]


@dataclass(frozen=True)
class Variant:
    """A fused op, for one outcome of each test of its attributes."""

    lowering: Lowering
    results: tuple[Term, ...]  # With only builtins.
    gradients: tuple[Gradient, ...]
    varying: tuple[bool, ...]  # Whether each result has a value for each element of a row.
    is_surrogate: bool


def operands(term: Term) -> tuple[Term, ...]:
    """The terms from which a kernel computes this one. A source or a constant has none."""
    if term.kind is not Kind.CALL:
        return ()
    return term.args[:1] if is_reduction(term) else term.args


def sources(roots: list[Term]) -> list[Term]:
    """A kernel's inputs: tensors, and numbers that the caller computes from the attributes."""
    nodes = walk(roots, operands)
    leaves = [node for node in nodes if node.kind not in (Kind.CALL, Kind.CONST, Kind.ZERO)]
    return sorted(leaves, key=lambda leaf: (leaf.kind is not Kind.GRAD, not is_tensor(leaf)))


def _from_outputs(gradient: Term, results: list[Term], op: Op, lowering: Lowering) -> Term:
    """Rewrites a gradient in terms of the op's results, if it then needs none of the inputs.

    The gradient of `exp(x)` becomes `grad * out`, for example, and the node need not save `x`.
    """
    outputs = {
        result: make(Kind.OUT, TENSOR, op.entry.outputs[index].name, index=index)
        for index, result in enumerate(results)
        if result.kind is Kind.CALL and not lowering.is_condition(result)
    }
    rewritten = substitute(gradient, outputs)
    needs_input = any(is_tensor(n) and n.kind is Kind.PARAM for n in walk([rewritten], tensor_args))
    return gradient if needs_input else rewritten


def _variant(op: Op, lowering: Lowering) -> Variant:
    entry = op.entry
    args = []
    for param in entry.params:
        value = param_term(param)
        if is_tensor(value):
            absent = lowering.decide(builtin("is_none", BOOL, value))
            value = const(None) if absent else make(Kind.PARAM, TENSOR, param.name)
        args.append(value)
    results = lowering.call(entry, args)
    seeds = [
        (result, make(Kind.GRAD, TENSOR, entry.grad_name(index), index=index))
        for index, result in enumerate(results)
    ]
    varying = tuple(map(lowering.varies, results))
    for index, output in enumerate(entry.outputs):
        for leaf in (seeds[index][1], make(Kind.OUT, TENSOR, output.name, index=index)):
            lowering.varying[leaf] = varying[index]
    inputs = [arg for arg in args if is_tensor(arg) and not lowering.is_condition(arg)]
    used = [make(Kind.HAS_GRAD, BOOL, each.name, index=i) for i, each in enumerate(entry.outputs)]
    guards = [(lowering.as_condition(each),) for each in used] if len(used) > 1 else []
    gradients = []
    if entry.dtypes.computes_floats:
        for node, term in backpropagate(lowering, seeds, inputs, guards).items():
            gradient = _from_outputs(term, results, op, lowering)
            fused = lowering.to_primitives(gradient)
            gradients.append(
                Gradient(node.name, gradient, fused, with_gradient_guards(lowering, gradient))
            )
    primitives = tuple(map(lowering.to_primitives, results))
    surrogate = is_surrogate(op, lowering.registry)
    return Variant(lowering, primitives, tuple(gradients), varying, surrogate)


def _check_dtypes(op: Op, variant: Variant) -> None:
    dtypes, where = op.entry.dtypes, op.entry.body_text.at()
    advice = "accept only floats, or add `-> float` to 'dtypes'"
    for node in walk(variant.results, lambda node: node.args if node.callee else ()):
        if not dtypes.computes_integers:
            break
        if node.callee and not node.callee.dtypes.computes_integers:
            raise Mistake(where, f"'{node.name}' cannot compute in integers; {advice}")
        value = node.args[0] if node.kind is Kind.CONVERT else node
        if Base.FLOAT in (node.type.base, value.type.base):
            raise Mistake(where, f"a float in the formula would be cut to an integer; {advice}")
    for node in walk([*variant.results, *(gradient.fused for gradient in variant.gradients)]):
        if dtypes.computes_floats and node.callee and not node.callee.dtypes.computes_floats:
            raise Mistake(where, f"'{node.name}' cannot compute in floats; narrow 'dtypes'")


def _check_size(op: Op, variant: Variant) -> None:
    for roots in (list(variant.results), [gradient.fused for gradient in variant.gradients]):
        count = max(len(sources(roots)) + 1, len(op.entry.params))
        if count > MAX_SOURCES or len(roots) > MAX_RESULTS:
            raise Mistake(
                op.entry.location,
                f"a fused kernel reads fewer than {MAX_SOURCES} values and writes at most "
                f"{MAX_RESULTS}, forward or backward",
            )


def plan_variants(op: Op, registry: Registry) -> list[Variant]:
    """One variant for each path through the tests of the attributes, in the order to try them."""
    variants: list[Variant] = []
    pending: list[Mapping[Term, bool]] = [{}]
    while pending:
        decisions = pending.pop()
        try:
            variant = _variant(op, Lowering(registry, decisions, op.conditions, row_axis(op.entry)))
        except Undecided as undecided:
            if any(node.kind is Kind.LENGTH for node in walk([undecided.test])):
                cause = "`if` cannot test row_length(); choose with where()"
                raise Mistake(op.entry.body_text.at(), cause) from None
            pending += [{**decisions, undecided.test: outcome} for outcome in (False, True)]
        else:
            _check_dtypes(op, variant)
            _check_size(op, variant)
            variants.append(variant)
        if len(variants) + len(pending) > MAX_VARIANTS:
            cause = f"its optional inputs and tests of attributes need over {MAX_VARIANTS} kernels"
            raise Mistake(op.entry.location, cause)
    return variants
