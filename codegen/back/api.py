"""Everything that the templates need to know of one op."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..ir.dtypes import ALL_DTYPES
from ..ir.model import LIBRARY, Base, Body, Entry, Op, Param, Registry
from ..ir.terms import Term, walk
from . import cpp
from .composite import CompositeCode, composite_code
from .fused import fused_code
from .fused_call import pattern_definitions
from .grad_node import FusedKernel, NodeCode, VariantCode, result_names
from .kernel import KernelCode, kernel_code, native_call
from .rule_node import rule_node

_ARG_TYPES = {Base.TENSORS: "TensorList", Base.REALS: "Floats", Base.DTYPE: "DType"}


@dataclass(frozen=True)
class OpCode:
    op: Op
    callees: tuple[cpp.Signature, ...] = ()  # The other ops that its code calls.
    variants: tuple[VariantCode, ...] = ()
    kernel: KernelCode | None = None
    composite: CompositeCode | None = None
    node: NodeCode | None = None  # Of a composite that has a `backward`.
    geometry: str = ""  # Of a view.
    example_results: tuple[object, ...] = ()  # NumPy arrays, once the example is evaluated.
    version: str = ""  # Set if the op is compiled as pieces: see codegen/pieces.py.
    is_exported: bool = False  # The C interface can call it: see codegen/exporting.py.

    @property
    def entry(self) -> Entry:
        return self.op.entry

    @property
    def namespace(self) -> str:
        name = "op_" + self.entry.name if self.entry.is_public else "private" + self.entry.name
        return f"{name}_{self.version}" if self.version else name

    @property
    def signatures(self) -> list[cpp.Signature]:
        return cpp.signatures(self.entry)

    @property
    def results(self) -> list[str]:
        return result_names(self.entry)

    @property
    def targets(self) -> list[str]:
        return [cpp.identifier(name) for name in self.entry.inplace]

    @property
    def fused_kernels(self) -> list[tuple[str, FusedKernel]]:
        return [kernel for variant in self.variants for kernel in variant.kernels]

    @property
    def loops(self) -> set[str]:
        """The kinds of its fused kernels."""
        return {variant.loop for variant in self.variants}

    @property
    def pattern_definitions(self) -> list[str]:
        return pattern_definitions(self.entry)

    @property
    def draws(self) -> int:
        """The most calls of `rand_like` in any variant."""
        return max((variant.draws for variant in self.variants), default=0)

    @property
    def is_pointwise(self) -> bool:
        is_local = self.entry.body is Body.ELEMENTWISE and not self.entry.shapes
        return is_local and not self.draws

    @property
    def is_differentiable(self) -> bool:
        if self.variants:
            return any(variant.node for variant in self.variants)
        if self.kernel:
            return self.kernel.node is not None
        if self.entry.hides_body:
            return self.node is not None
        return self.entry.has_gradient and bool(self.entry.inputs)

    @property
    def is_flat(self) -> bool:
        return (
            self.is_differentiable and bool(self.variants) and all(v.is_flat for v in self.variants)
        )

    @property
    def missing_gradient_bits(self) -> str:
        """The inputs whose gradient a user's entry declares `none`. Empty if there are no such."""
        entry = self.entry
        if entry.registry == LIBRARY or entry.body is Body.VIEW:
            return ""
        declared = {name for name, rule in entry.backward.items() if rule is None}
        lacking = [p for p in entry.inputs if not entry.has_gradient or p.name in declared]
        return bin(sum(1 << entry.params.index(p) for p in lacking)) if lacking else ""

    @property
    def integer_inputs(self) -> frozenset[str]:
        return self.entry.dtypes.integer_inputs if self.entry.body.is_fused else frozenset()

    def operand_bits(self, names: frozenset[str]) -> str:
        operands = [p for p in self.entry.params if p.type.base in (Base.TENSOR, Base.SCALAR)]
        return bin(sum(1 << i for i, p in enumerate(operands) if p.name in names))

    @property
    def checked_inputs(self) -> list[tuple[int, str]]:
        params = enumerate(self.entry.params)
        return [(i, cpp.identifier(p.name)) for i, p in params if p.type.holds_tensors]

    def arg_info(self, param: Param) -> str:
        type_ = _ARG_TYPES.get(param.type.base, param.type.base.name.capitalize())
        fields = [f'.name = "{param.name}"', f".type = ArgType::{type_}"]
        if param.type.optional:
            fields.append(".optional = true")
        if param.variadic:
            fields.append(".variadic = true")
        if param.name == self.entry.training_flag:
            fields.append(".is_training_flag = true")
        if param in self.entry.inputs:
            dtypes = ("bool",) if param.name in self.op.conditions else ALL_DTYPES
            if not self.entry.body.is_fused or param.name in self.integer_inputs:
                dtypes = self.entry.dtypes.of(param.name)
            if dtypes != ALL_DTYPES:
                fields.append(f".dtypes = {cpp.dtype_set(dtypes)}")
        if param.has_default:
            fields.append(".has_default = true")
        if param.default is not None:
            fields.append(f".default_value = &kDefault{self.entry.params.index(param)}")
        return "{" + ", ".join(fields) + "}"

    def target_bits(self, signature: cpp.Signature) -> str:
        return bin(sum(1 << i for i, p in enumerate(self.entry.params) if signature.is_target(p)))

    @property
    def protected_arguments(self) -> str:
        """A composite's arguments, each tensor kept safe from the write that follows."""
        assert self.composite is not None
        exposed = self.entry.inplace if self.composite.in_place_callee else ()
        return ", ".join(
            f"{self.targets[0]}_write.protect({name}, recording)"
            if p.type.holds_tensors and p.name not in exposed
            else name
            for p in self.entry.params
            for name in [cpp.identifier(p.name)]
        )


def _callees(roots: list[Term]) -> tuple[cpp.Signature, ...]:
    return tuple(cpp.Signature(node.callee, node.name) for node in walk(roots) if node.callee)


def op_code(op: Op, registry: Registry) -> OpCode:
    if op.entry.body.is_fused:
        variants, terms = fused_code(op, registry)
        return OpCode(op, _callees(terms), variants=tuple(variants))
    assert op.formula is not None
    roots = [root for formula in (op.formula, *op.backward.values()) for root in formula.roots]
    code = OpCode(op, _callees(roots))
    if op.entry.body is Body.KERNEL:
        return replace(code, kernel=kernel_code(op, registry.label))
    if op.entry.body is Body.VIEW:
        return replace(code, geometry=native_call(op, "views", "geometry"))
    composite = composite_code(op.entry, op.formula)
    if op.entry.hides_body:
        # The last op's in-place variant would give the target a history that skips the rules.
        composite = replace(composite, in_place_callee=None)
        return replace(code, composite=composite, node=rule_node(op))
    written = (composite.in_place_callee,) if composite.in_place_callee else ()
    return replace(code, composite=composite, callees=code.callees + written)
