"""Plans a fused op: the terms of its results and gradients, and the values that it saves.

A formula can test its attributes, and whether an optional input is given. Each combination of
outcomes is a variant, which gets its own forward and backward kernel.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..diagnostics import Mistake
from ..ir import language
from ..ir.dtypes import ALL_DTYPES, FLOATS, INTEGERS
from ..ir.formulas import Assertion
from ..ir.kernel_terms import (
    broadcast,
    is_source,
    is_tensor,
    operands,
    tensor_args,
    whole,
)
from ..ir.model import BOOL, TENSOR, Base, Body, Entry, Op, Registry
from ..ir.patterns import BATCH, ROW
from ..ir.terms import ZERO, Axes, Kind, Sort, Term, axes_of, builtin, const, make, param_term, walk
from .autodiff import backpropagate, is_surrogate
from .backward_rules import evaluate_rule
from .guards import with_gradient_guards
from .lower import Bindings, Lowering, OnePerRow, Refused, Undecided, component
from .primitives import Primitives, with_rowless_calls_inlined
from .saved_results import saved_tensors, with_saved_results

MAX_VARIANTS = 16
MAX_PARAMS = 24  # Each has a bit in the masks of runtime/dispatch/op.h.


@dataclass(frozen=True)
class Result:
    """One result, or one component of it."""

    output: int
    term: Term  # With only builtins.
    axes: Axes  # Those along which it has values, whether or not they differ.


@dataclass(frozen=True)
class Gradient:
    """The gradient of one input, or of one of its components, in three forms."""

    leaf: Term
    term: Term  # As differentiation gave it.
    fused: Term  # With only builtins, for the backward kernel.
    unfused: Term  # With differentiable ops, which run one by one under create_graph.

    @property
    def input(self) -> str:
        return whole(self.leaf).name

    @property
    def passes_through(self) -> bool:
        """Whether it is the gradient of a result, unchanged, so that it needs no kernel."""
        return self.fused.kind is Kind.GRAD and self.unfused.kind is Kind.GRAD

    @property
    def saved(self) -> list[Term]:
        """The inputs or outputs that a node keeps for this gradient."""
        return saved_tensors([self.fused, self.unfused])


@dataclass(frozen=True)
class Variant:
    """A fused op, for one outcome of each test of its attributes."""

    lowering: Lowering
    results: tuple[Result, ...]
    gradients: tuple[Gradient, ...]
    is_surrogate: bool
    assertions: tuple[Assertion, ...]
    draws: tuple[Term, ...]  # The calls of `rand_like`, in order.
    per_row_inputs: frozenset[str]  # See OnePerRow.
    first_grad: Term  # The leaf for the gradient of the first result.

    def varies(self, output: int) -> bool:
        """Whether a result of an op without `shapes` has a value for each element of a row."""
        return ROW in self.results[output].axes


def sources(roots: Sequence[Term]) -> list[Term]:
    """A kernel's inputs: tensors, and numbers that the caller computes from the attributes."""
    leaves = filter(is_source, walk(roots, operands))
    return sorted(leaves, key=lambda leaf: (leaf.kind is not Kind.GRAD, not is_tensor(leaf)))


def _parts(entry: Entry, tensor: Term, name: str) -> list[Term]:
    """The components of the input or result `name`, or just the tensor if it has none."""
    if not entry.shapes or not entry.shapes[name].components:
        return [tensor]
    return [component(tensor, index) for index in range(entry.shapes[name].component_count)]


def _arguments(op: Op, lowering: Lowering, per_row: frozenset[str]) -> Iterator[Term]:
    entry = op.entry
    for param in entry.params:
        value = param_term(param)
        if not is_tensor(value):
            yield value
        elif lowering.decide(builtin("is_none", BOOL, value)):
            yield const(None)
        else:
            has_row = entry.body is Body.ROWWISE and param.name not in per_row
            axes = entry.shapes[param.name].axes if entry.shapes else {BATCH, *[ROW] * has_row}
            sort = Sort.INTEGER if param.name in entry.dtypes.integer_inputs else Sort.VALUE
            sort = Sort.CONDITION if param.name in op.conditions else sort
            yield make(Kind.PARAM, TENSOR, param.name, sort=sort, axes=frozenset(axes))


def _fitted(entry: Entry, name: str, value: Term) -> list[Term]:
    """The components of a result, each broadcast to its pattern."""
    parts = value.args if value.kind is Kind.LIST else [value]
    if not entry.shapes:
        return list(parts)
    pattern = entry.shapes[name]
    for part in parts:
        for axis in sorted(part.axes - pattern.axes):
            mend = f'reduce it, as with row_sum(..., "{axis}"), or add {axis} to the pattern'
            raise Refused(f"'{name}' varies along {axis}, which [{pattern}] lacks; {mend}")
    return [broadcast(part, pattern.axes) for part in parts]


def _summed_axes(lowering: Lowering, results: list[Term]) -> Axes:
    """The axes that are reduced, or that a result or a reduced value lacks: see `Lowering.summed`.

    The last keeps the values' axis of attention out of the gradient of the scores' reduction.
    """
    entry = lowering.entry
    if not entry.shapes:
        return frozenset([ROW])
    lacking = [frozenset(entry.named_axes) - result.axes for result in results]
    reduced = [
        axes | frozenset(entry.named_axes) - axes_of(tensor_args(node))
        for node in walk(results, tensor_args)
        if node.callee and not lowering.is_operator(node, language.ROW_SHIFT, language.ROW_SCAN)
        if (axes := lowering.axes_of_call(node.callee, node.args))
    ]
    return frozenset().union(*lacking, *reduced)


def _refuse_rounded_scans(lowering: Lowering, name: str, parts: list[Term]) -> None:
    """An integer result must not come from a scan of an integer input, which runs in floats."""
    if lowering.entry.dtypes.by_result.get(name) not in INTEGERS:
        return
    for node in walk(parts, tensor_args):
        if lowering.is_operator(node, language.ROW_SCAN):
            inputs = [x for x in walk(node.args[1:2], _converted_from) if x.kind is Kind.PARAM]
            if inputs and all(each.sort is Sort.INTEGER for each in inputs):
                cause = f"{language.ROW_SCAN}() computes in floats, and would round '{name}'"
                raise Refused(f"{cause}; for an exact running sum, call cumsum() in a `composite`")


def _converted_from(node: Term) -> list[Term]:
    is_exact = node.sort is Sort.INTEGER or node.kind in (Kind.RETYPE, Kind.BROADCAST)
    return tensor_args(node) if is_exact else []


class _Planner:
    def __init__(self, op: Op, lowering: Lowering, per_row: frozenset[str]) -> None:
        self.op, self.entry, self.per_row = op, op.entry, per_row
        self.args = list(_arguments(op, lowering, per_row))
        self.draws: list[Term] = []
        values = self.lower_body(lowering)
        named = zip(self.entry.outputs, values, strict=True)
        self.results = [_fitted(self.entry, output.name, value) for output, value in named]
        for output, parts in zip(self.entry.outputs, self.results, strict=True):
            _refuse_rounded_scans(lowering, output.name, parts)
        flat = [part for parts in self.results for part in parts]
        self.lowering = replace(lowering, summed=_summed_axes(lowering, flat))
        self.outs = [self.leaf(Kind.OUT, i, each.name) for i, each in enumerate(self.entry.outputs)]
        self.grads = [self.leaf(Kind.GRAD, i, self.entry.grad_name(i)) for i in range(len(values))]

    def lower_body(self, lowering: Lowering) -> list[Term]:
        if self.entry.is_builtin:
            return lowering.call(self.entry, self.args)
        return replace(lowering, draws=self.draws).body(self.op, self.args)[0]

    def leaf(self, kind: Kind, output: int, name: str) -> Term:
        axes = self.results[output][0].axes | ({BATCH} if not self.entry.shapes else set())
        return make(kind, TENSOR, name, index=output, axes=axes)

    def parts(self, leaves: list[Term], output: int) -> list[Term]:
        return _parts(self.entry, leaves[output], self.entry.outputs[output].name)

    def has_gradient(self, output: int) -> bool:
        dtype = self.entry.dtypes.by_result.get(self.entry.outputs[output].name)
        is_float = dtype in FLOATS if dtype in ALL_DTYPES else self.entry.dtypes.result != "bool"
        return is_float and any(part.sort is Sort.VALUE for part in self.results[output])

    def is_used(self, output: int) -> tuple[Term, ...]:
        """The guard of a result: whether the backward pass has a gradient for it."""
        name = self.entry.outputs[output].name
        flag = make(Kind.HAS_GRAD, BOOL, name, index=output)
        return (self.lowering.as_condition(flag),) if len(self.results) > 1 else ()

    def derived(self, leaves: list[Term]) -> dict[Term, Term]:
        outputs = list(filter(self.has_gradient, range(len(self.results))))
        seeds = [
            pair
            for i in outputs
            for pair in zip(self.results[i], self.parts(self.grads, i), strict=True)
        ]
        guards = [self.is_used(i) for i in outputs for _ in self.results[i]]
        return backpropagate(self.lowering, seeds, leaves, guards) if leaves else {}

    def by_rule(self, tensor: Term, body: Bindings) -> dict[Term, Term]:
        """Applies the op's own rule once for each result, with zeros for the others' gradients."""
        lowering, leaves = self.lowering, _parts(self.entry, tensor, tensor.name)
        totals = dict.fromkeys(leaves, ZERO)
        for output in filter(self.has_gradient, range(len(self.results))):
            grads = [grad if grad.index == output else ZERO for grad in self.grads]
            terms = evaluate_rule(lowering, self.op, tensor.name, body, self.rule_results(), grads)
            for leaf, term in zip(leaves, terms, strict=True):
                for test in self.is_used(output):
                    term = lowering.operator(language.WHERE, test, term, ZERO)
                if self.entry.shapes and len(self.results) > 1:
                    term = lowering.row_sum(term, (term.axes - leaf.axes) & lowering.summed)
                elif tensor.name in self.per_row:
                    term = lowering.row_sum(term, lowering.summed)
                totals[leaf] = lowering.operator(language.ADD, totals[leaf], term)
        return totals

    def rule_results(self) -> list[Term]:
        """What `out` means in a rule. Where it can be, that is a call with these rules too."""
        if self.entry.is_builtin:
            return [parts[0] for parts in self.results]
        if not (self.entry.shapes or self.entry.dtypes.by_result or self.draws):
            return self.lowering.results_of(self.entry, self.args)
        return [
            make(Kind.LIST, TENSOR, "", *parts)
            if self.parts(self.outs, i) != [self.outs[i]]
            else parts[0]
            for i, parts in enumerate(self.results)
        ]

    def gradients(self) -> dict[Term, Term]:
        entry = self.entry
        if not (entry.has_gradient and entry.dtypes.computes_floats):
            return {}
        inputs = [arg for arg in self.args if is_tensor(arg) and arg.sort is Sort.VALUE]
        inputs = [each for each in inputs if entry.backward.get(each.name, True) is not None]
        if not any(map(self.has_gradient, range(len(self.results)))):
            return {}
        free = [each for each in inputs if each.name not in self.op.backward]
        found = self.derived([leaf for each in free for leaf in _parts(entry, each, each.name)])
        if self.op.backward:
            in_rule = replace(self.lowering, in_rule=True, draws=[])
            _, body = in_rule.body(self.op, self.args)
            for each in inputs:
                found |= self.by_rule(each, body) if each not in free else {}
        return {
            leaf: found.get(leaf, ZERO)
            for each in inputs
            for leaves in [_parts(entry, each, each.name)]
            if entry.backward or any(leaf in found for leaf in leaves)
            for leaf in leaves
        }

    def outputs(self, *, surrogate: bool) -> dict[Term, Term]:
        """The terms that equal a result, each with the leaf that reads that result."""
        found: dict[Term, Term] = {}
        for index, output in enumerate(self.entry.outputs):
            terms = [self.results[index]] * (
                not (surrogate and self.op.backward) or self.entry.is_builtin
            )
            if self.op.backward and not self.entry.shapes:
                terms.append([self.rule_results()[index]])
            for parts in terms if output.name not in self.entry.dtypes.by_result else ():
                found |= dict(zip(parts, self.parts(self.outs, index), strict=True))
        return {
            t: leaf for t, leaf in found.items() if t.kind is Kind.CALL and t.sort is Sort.VALUE
        }

    def variant(self) -> Variant:
        lowering, assertions = self.lowering, tuple(self.lowering.assertions)
        surrogate = is_surrogate(self.op, lowering.registry)
        gradients = self.gradients()
        terms = with_saved_results(
            self.entry, [*gradients.values()], self.outputs(surrogate=surrogate)
        )
        forward, backward = Primitives(lowering, checks=True), Primitives(lowering, checks=False)
        unfused = with_gradient_guards(lowering, with_rowless_calls_inlined(lowering, terms))
        forms = (terms, map(backward.of, terms), unfused)
        return Variant(
            lowering,
            tuple(
                Result(index, forward.of(part), self.outs[index].axes)
                for index, parts in enumerate(self.results)
                for part in parts
            ),
            tuple(map(Gradient, gradients, *forms)),
            surrogate,
            assertions,
            tuple(self.draws),
            self.per_row,
            self.grads[0],
        )


def _check_dtypes(op: Op, variant: Variant) -> None:
    dtypes, where = op.entry.dtypes, op.entry.body_text.at()
    advice = "accept only floats, or add `-> float` to 'dtypes'"
    results = [result.term for result in variant.results]
    for node in walk(results, lambda node: node.args if node.callee else ()):
        if not dtypes.computes_integers:
            break
        if node.callee and not node.callee.dtypes.computes_integers:
            raise Mistake(where, f"'{node.name}' cannot compute in integers; {advice}")
        value = node.args[0] if node.kind is Kind.CONVERT else node
        if Base.FLOAT in (node.type.base, value.type.base):
            raise Mistake(where, f"a float in the formula would be cut to an integer; {advice}")
    for node in walk([*results, *(gradient.fused for gradient in variant.gradients)]):
        in_floats = dtypes.computes_floats and node.sort is not Sort.INTEGER
        if in_floats and node.callee and not node.callee.dtypes.computes_floats:
            raise Mistake(where, f"'{node.name}' cannot compute in floats; narrow 'dtypes'")


def plan_variants(op: Op, registry: Registry) -> list[Variant]:
    """One variant for each path through the tests of the attributes, in the order to try them."""
    if len(op.entry.params) > MAX_PARAMS:
        raise Mistake(op.entry.location, f"a fused op has at most {MAX_PARAMS} arguments")
    variants: list[Variant] = []
    pending: list[tuple[Mapping[Term, bool], frozenset[str]]] = [({}, frozenset())]
    while pending:
        decisions, per_row = pending.pop()
        try:
            variant = _Planner(op, Lowering(registry, op.entry, decisions), per_row).variant()
        except OnePerRow as inputs:
            pending.append((decisions, per_row | inputs.names))
        except Undecided as undecided:
            if any(node.kind is Kind.LENGTH for node in walk([undecided.test])):
                cause = "`if` cannot test row_length(); choose with where()"
                raise Mistake(op.entry.body_text.at(), cause) from None
            pending += [({**decisions, undecided.test: each}, per_row) for each in (False, True)]
        else:
            _check_dtypes(op, variant)
            variants.append(variant)
        if len(variants) + len(pending) > MAX_VARIANTS:
            cause = f"its optional inputs and tests of attributes need over {MAX_VARIANTS} kernels"
            raise Mistake(op.entry.location, cause)
    return variants
