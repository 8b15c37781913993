"""How the C++ of a fused op spells its operands: as a kernel's sources, and as tensors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ..ir.kernel_terms import is_integer_number, is_tensor, length, whole
from ..ir.model import INT, INTS, Base, Entry
from ..ir.terms import Kind, Sort, Term, walk
from ..middle.fusion import Variant
from .grad_node import edge_of
from .nest_kernel import axis_bits, axis_number
from .unfused import UnfusedPrinter


@dataclass(frozen=True)
class Operands:
    variant: Variant
    is_nest: bool
    in_node: bool

    @property
    def entry(self) -> Entry:
        return self.variant.lowering.entry

    @cached_property
    def axis_terms(self) -> dict[Term, str]:
        """The C++ for each axis's size, and for its number in a tensor that `split` has made."""
        names = self.entry.named_axes
        loops = "nest()" if self.in_node else "call.loops()"
        known = {length(axis): f"{loops}.length({axis_number(self.entry, axis)})" for axis in names}
        for node in walk(each.unfused for each in self.variant.gradients if names):
            if node.kind is Kind.AXIS and node.type in (INT, INTS):
                numbers = [str(names.index(axis) - len(names)) for axis in node.name.split()]
                known[node] = f"Ints{{{', '.join(numbers)}}}" if numbers[1:] else numbers[0]
        return known

    def printer(self) -> UnfusedPrinter:
        return UnfusedPrinter(self.entry.registry, self.in_node, self.axis_terms)

    def index(self, tensor: Term) -> int:
        """A tensor's place among the op's inputs and then its results."""
        if tensor.kind is Kind.PARAM:
            return int(edge_of(self.entry, tensor.name, {}))
        return len(self.entry.inputs) + tensor.index

    def _grad(self, output: int) -> str:
        if self.entry.shapes or not self.variant.varies(output):
            return f"grads.output({output})"
        return f"{'undivided' if self.variant.is_surrogate else 'element'}_grad(grads, {output})"

    def _tensor_source(self, tensor: Term) -> str:
        if not self.in_node:
            return self.printer().text(tensor)
        if tensor.kind is Kind.PARAM:
            return f"input_source({self.index(tensor)})"
        is_grad = tensor.kind is Kind.GRAD
        return self._grad(tensor.index) if is_grad else f"output_source({tensor.index})"

    def source(self, leaf: Term) -> str:
        nest = "nest()" if self.in_node else "nest"
        leaf = leaf.args[0] if is_integer_number(leaf) else leaf
        if not is_tensor(leaf):
            text = self.printer().text(leaf)
            return text if leaf.type.base is Base.SCALAR else f"Scalar({text})"
        if leaf.kind is Kind.POSITION:
            return f"NestSource::positions({axis_bits(self.entry, leaf.axes)})"
        if leaf.kind is Kind.RANDOM:
            return f"{nest}.draw({leaf.index})"
        text = self._tensor_source(whole(leaf))
        component = f", {leaf.index}" * (leaf.kind is Kind.COMPONENT)
        return (
            f"{nest}.part({text}, {self.index(whole(leaf))}{component})" if self.is_nest else text
        )

    def value(self, tensor: Term) -> str:
        """A leaf as a tensor with its history, for a gradient that runs op by op."""
        match tensor.kind:
            case Kind.GRAD:
                return f"widen({self._grad(tensor.index)})"
            case Kind.OUT:
                return f"output_value({tensor.index})"
            case Kind.POSITION:
                return f"positions({axis_number(self.entry, tensor.name)})"
            case Kind.RANDOM:
                return f"drawn_again({tensor.index})"
        getters = {Sort.VALUE: "value", Sort.CONDITION: "condition", Sort.INTEGER: "integers"}
        return f"input_{getters[tensor.sort]}({self.index(tensor)})"
