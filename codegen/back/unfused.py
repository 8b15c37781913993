"""Prints terms as unfused C++: scalar code for attributes, and a call for each op on tensors.

This is the code of composites, of hand-written kernels' gradients, and of fused gradients under
create_graph. functor.py prints the fused form.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..ir.formulas import Formula
from ..ir.language import COMPARISONS
from ..ir.model import INT, NONE, Base, Type
from ..ir.terms import Kind, Term
from ..middle.saving import inspected_input, inspected_output
from . import cpp
from .statements import statements

_INFIX = {"and": "&&", "or": "||", **{s: s for s in ("+", "-", "*", "/", *COMPARISONS)}}
_FUNCTIONS = {
    "//": "math::floor_divide",
    "%": "math::remainder",
    "**": "std::pow",
    "int": "formula::truncated",
    "least": "std::min",
}
# These take the type of the list that they make as a template argument.
_LIST_MAKERS = ("strided", "replaced")


@dataclass(frozen=True)
class UnfusedPrinter:
    registry: str
    # Set for the code of a grad node, which has the op's attributes and metadata as members.
    in_node: bool = False
    known: Mapping[Term, str] = field(default_factory=dict)

    def statements(self, formula: Formula) -> list[str]:
        """The statements for a formula's steps, without its result."""
        return statements(formula, self)

    def text(self, node: Term) -> str:
        if node in self.known:
            return self.known[node]
        match node.kind:
            case Kind.CONST if isinstance(node.value, float) and math.isnan(node.value):
                return "double(NAN)"  # The macro is a float, which would pick other overloads.
            case Kind.CONST:
                return cpp.literal(node.value, node.type)
            case Kind.ZERO:
                return "0"
            case Kind.HAS_GRAD:
                return f"grads.has_output({node.index})"
            case Kind.LENGTH:
                return "rows().length()" if self.in_node else "call.rows().length()"
            case Kind.PARAM if self.in_node and not node.type.holds_tensors:
                return cpp.member(node.name)
            case Kind.CALL:
                return self.call(node, [self.text(arg) for arg in node.args])
            case Kind.BUILTIN:
                return self._builtin(node)
            case Kind.CONVERT:
                return self._conversion(node.args[0], node.type)
            case Kind.CHOICE:
                a, b = (self.typed(side, node.type) for side in node.args[1:])
                return f"{self._operand(node.args[0])} ? {a} : {b}"
            case Kind.LIST | Kind.TUPLE:
                return f"{cpp.value_type(node.type)}{{{', '.join(map(self.text, node.args))}}}"
            case Kind.EACH:
                count, item = map(self.text, node.args)
                body = f"[&](int64_t {cpp.identifier(node.name)}) {{ return {item}; }}"
                return f"formula::each<{cpp.value_type(node.type)}>({count}, {body})"
            case Kind.NATIVE:
                return f"composites::{node.name}({', '.join(map(self.text, node.args))})"
            case Kind.ITEM:
                return f"{self.text(node.args[0])}[{node.index}]"
        return cpp.identifier(node.name)

    def call(self, node: Term, args: list[str]) -> str:
        callee = node.callee
        assert callee is not None
        for position, param in enumerate(callee.params):
            if node.args[position].type == NONE:
                args[position] = cpp.literal(None, param.type)
        own = callee.registry == self.registry
        namespace = "ops" if own else "::" + cpp.ops_namespace(callee.registry)
        one_of_several = len(callee.outputs) > 1 and node.type.base is Base.TENSOR
        return f"{namespace}::{node.name}({', '.join(args)})" + f"[{node.index}]" * one_of_several

    def condition(self, test: Term, *, outcome: bool) -> str:
        """C++ that is true if the test has this outcome, and needs no parentheses beside `&&`."""
        if test.kind is Kind.BUILTIN and test.name == "is_none":
            return self.text(test) if outcome else self.text(test).removeprefix("!")
        return self._operand(test) if outcome else "!" + self._operand(test)

    def _operand(self, node: Term) -> str:
        """The term's C++, in parentheses if an operator beside it needs them."""
        compound = node.kind is Kind.CHOICE or (
            node.kind is Kind.BUILTIN and node.name in (*_INFIX, "negative", "not", "is_none")
        )
        return f"({self.text(node)})" if compound else self.text(node)

    def typed(self, node: Term, type_: Type) -> str:
        """The expression with exactly this C++ type, as overloads and `?:` need."""
        if node.type == NONE:
            return f"{cpp.value_type(type_)}()"
        loose = node.kind is Kind.CONST or (node.kind is Kind.BUILTIN and node.name == "shape")
        if loose and type_.base in (Base.INT, Base.STR, Base.INTS):
            return f"{cpp.value_type(type_)}({self.text(node)})"
        return self._operand(node)

    def _conversion(self, value: Term, target: Type) -> str:
        if target.base is Base.TENSOR:
            return "Tensor()" if value.type == NONE else self.text(value)
        if value.type.optional:
            text = self.text(value) if target.optional else f"{self._operand(value)}.value()"
            return text if value.type.base is target.base else f"{cpp.value_type(target)}({text})"
        if target.base is Base.DTYPE and value.kind is Kind.CONST:
            text = cpp.literal(value.value, target)
        elif value.type.base is Base.SCALAR and target.base is Base.FLOAT:
            text = f"{self._operand(value)}.real()"
        elif value.type.base is target.base:
            text = self.text(value)
        else:
            text = f"{cpp.value_type(target.required)}({self.text(value)})"
        return f"{cpp.value_type(target)}({text})" if target.optional else text

    def _builtin(self, node: Term) -> str:
        name, first = node.name, node.args[0]
        subject = inspected_input(node) if self.in_node else None
        if name == "is_none":
            if subject is not None:
                return "!" + cpp.member(subject.name, "_given")
            test = "defined" if first.type.base is Base.TENSOR else "has_value"
            return f"!{self._operand(first)}.{test}()"
        if name == "not" and first.kind is Kind.BUILTIN and first.name == "is_none":
            return self.condition(first, outcome=False)
        if name in ("not", "negative"):
            return ("!" if name == "not" else "-") + self._operand(first)
        if name in _INFIX:
            both_constant = all(arg.kind is Kind.CONST for arg in node.args)
            left = self.typed(first, first.type) if both_constant else self._operand(first)
            return f"{left} {_INFIX[name]} {self._operand(node.args[1])}"
        args = [self.typed(a, INT) if a.type == INT else self.text(a) for a in node.args]
        if subject is not None:
            args[0] = cpp.member(subject.name, "_meta")
        elif inspected_output(node):
            args[0] = f"outputs()[{first.index}]"
        function = _FUNCTIONS.get(name, f"formula::{name}")
        function += f"<{cpp.value_type(node.type)}>" * (name in _LIST_MAKERS)
        return f"{function}({', '.join(args)})"
