"""Prints a fused op's gradients as calls of differentiable ops, which run under create_graph.

All the gradients share one list of steps, and each step runs only if a wanted gradient needs it.
The values lie in an array `t`. A place in it is used again once its value has been read for the
last time, which frees that value unless a node has saved it.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from ..ir import language
from ..ir.kernel_terms import TO_VALUE, is_rowwise, is_tensor, tensor_args, whole
from ..ir.model import Base, Body
from ..ir.patterns import BATCH
from ..ir.terms import ZERO, Axes, Kind, Sort, Term, walk
from ..middle.fusion import Gradient
from ..middle.guards import is_known_on_host
from .fused_operands import Operands
from .grad_node import edge_of
from .nest_kernel import axis_bits
from .unfused import UnfusedPrinter

_HOST_LOGIC = {language.AND: "&&", language.OR: "||", language.XOR: "!="}


class _Printer:
    def __init__(self, operands: Operands) -> None:
        self.operands, self.entry = operands, operands.entry
        self.lowering = operands.variant.lowering
        self.known = dict(operands.axis_terms)
        self.printer = UnfusedPrinter(self.entry.registry, in_node=True, known=self.known)

    def is_on_host(self, node: Term) -> bool:
        return is_known_on_host(self.lowering, node)

    def args(self, node: Term) -> list[Term]:
        """The tensors that a step reads."""
        return [arg for arg in tensor_args(node) if arg is not ZERO and not self.is_on_host(arg)]

    def text(self, node: Term) -> str:
        if not self.is_on_host(node):
            return self.printer.text(node)
        if not is_tensor(node.args[0]):
            return self.printer.text(node.args[0])
        args = list(map(self.text, node.args))
        return f"({args[0]} {_HOST_LOGIC[node.name]} {args[1]})" if args[1:] else f"!{args[0]}"

    def expanded(self, text: str, axes: Axes) -> str:
        if self.entry.shapes or axes == {BATCH}:
            return f"expand_along({text}, {axis_bits(self.entry, axes)})"
        return f"expand_to_rows({text})"

    def call(self, node: Term) -> str:
        assert node.callee is not None
        args = list(map(self.text, node.args))
        is_where = self.lowering.is_operator(node, language.WHERE)
        if is_where and self.is_on_host(node.args[0]) and node.args[2] is ZERO and self.args(node):
            return f"only_if({args[0]}, {args[1]})"
        values = [
            position
            for position, (param, arg) in enumerate(zip(node.callee.params, node.args, strict=True))
            if param.type.base is Base.TENSOR
            and arg.type.base is not Base.NONE
            and arg.sort is not Sort.CONDITION
        ]
        # Numbers alone would be computed in the default dtype.
        if values and not any(node.args[position] in self.args(node) for position in values):
            args[values[0]] = f"widen({args[values[0]]})"
        if not is_rowwise(node):
            return self.printer.call(node, args)
        # A term that varies along an axis, such as a weight, may still lack it in this call.
        axes = self.lowering.axes_of_call(node.callee, node.args)
        for position, arg in enumerate(node.args):
            if arg is ZERO:
                args[position] = self.expanded(args[position], axes)
            elif arg.axes & axes and arg.kind is not Kind.BROADCAST:
                args[position] = self.expanded(args[position], arg.axes & axes)
        if node.sort is not Sort.INTEGER:
            return self.printer.call(node, args)
        # Rowwise ops take only floats.
        args[0] = f"retyped({args[0]}, DType::Float64)"
        return f"retyped({self.printer.call(node, args)}, DType::Int64)"

    def value(self, node: Term) -> str:
        if node.callee is not None:
            return self.call(node)
        if node.kind is Kind.BROADCAST:
            text = self.text(node.args[0])
            if self.is_on_host(node.args[0]):
                text = f"retyped({text}, DType::Bool)"
            return self.expanded(text, node.axes - node.args[0].axes)
        if node.kind is Kind.RETYPE:
            text = self.text(node.args[0])
            return f"widen({text})" if node.name == TO_VALUE else f"retyped({text}, DType::Int64)"
        if not self.has_pattern(node):
            return self.operands.value(node)
        return f"{self.parts(whole(node))}[{node.index if node.kind is Kind.COMPONENT else 0}]"

    def has_pattern(self, leaf: Term) -> bool:
        return bool(self.entry.shapes) and whole(leaf).kind in (Kind.PARAM, Kind.GRAD, Kind.OUT)

    def parts(self, tensor: Term) -> str:
        return f"{tensor.kind.name.lower()}{self.operands.index(tensor)}_parts"

    def given(self, gradients: Sequence[Gradient]) -> str:
        """The statement that gives one input the gradient of its components."""
        edge = edge_of(self.entry, gradients[0].input, {})
        texts = [self.text(each.unfused) for each in gradients]
        if self.entry.shapes:
            texts = ["widen(0)" if text == "0" else text for text in texts]
            return f"grads.give({edge}, joined(grads, {edge}, {{{', '.join(texts)}}}));"
        if self.entry.body is Body.ROWWISE or self.operands.is_nest:
            return f"grads.give({edge}, {self.expanded(texts[0], gradients[0].leaf.axes)});"
        is_zero = gradients[0].unfused is ZERO
        return f"grads.give({edge}, {'zeros_for(outputs()[0])' if is_zero else texts[0]});"


def stepwise_gradients(operands: Operands, gradients: Sequence[Gradient]) -> list[str]:
    """The statements of a node's function that gives these gradients with their history."""
    printer = _Printer(operands)
    by_input = {name: list(parts) for name, parts in groupby(gradients, lambda each: each.input)}
    # A step is a term, the tensor whose components some terms are, or the name of an input.
    wanted_by: dict[Term | tuple[Term] | str, list[str]] = {}
    reads: dict[Term | tuple[Term] | str, list[Term]] = {}
    for name, parts in by_input.items():
        reads[name] = [each.unfused for each in parts if each.unfused is not ZERO]
        for node in walk(reads[name], printer.args):
            if printer.has_pattern(node):
                wanted_by.setdefault((whole(node),), []).append(name)
            wanted_by.setdefault(node, []).append(name)
            reads[node] = printer.args(node)
        wanted_by[name] = [name]
    last_reader = {node: step for step in wanted_by for node in reads.get(step, ())}

    free: list[str] = []
    declared, places, statements = [], 0, []
    for step, names in wanted_by.items():
        spent = dict.fromkeys(node for node in reads.get(step, ()) if last_reader[node] is step)
        free += [printer.known[node] for node in spent]
        if isinstance(step, str):
            line = printer.given(by_input[step])
        elif isinstance(step, tuple):
            declared.append(f"TensorList {printer.parts(step[0])};")
            value, index = operands.value(step[0]), operands.index(step[0])
            line = f"{printer.parts(step[0])} = split({value}, {index});"
        else:
            value = printer.value(step)
            if not free:
                free.append(f"t[{places}]")
                places += 1
            printer.known[step] = free.pop()
            line = f"{printer.known[step]} = {value};"
        statements.append((list(dict.fromkeys(names)), line))

    lines = [*[f"std::array<Tensor, {places}> t;"] * bool(places), *declared]
    for names, group in groupby(statements, lambda each: each[0]):
        test = " || ".join(f"grads.wants({edge_of(printer.entry, name, {})})" for name in names)
        lines += [f"if ({test}) {{", *(f"  {line}" for _, line in group), "}"]
    return lines
