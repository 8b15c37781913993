"""Prints terms in the formula language, for people to read."""

from __future__ import annotations

import ast
import itertools
from collections import Counter

from ..ir import language
from ..ir.kernel_terms import TO_INTEGER, is_integer_number, is_reduction, is_tensor
from ..ir.model import Op
from ..ir.terms import Kind, Term, walk
from ..middle.lower import Lowering
from . import python

_SYMBOLS = {name: symbol for symbol, name in language.BINARY.values()}
_PREFIXES = {language.NEGATE: "-", language.NOT: "~", "negative": "-", "not": "not "}
_LONGEST_INLINE = 60


class FormulaText:
    """Prints terms. A subterm that is long or is used twice gets a name, in `assignments`."""

    def __init__(self, op: Op, lowering: Lowering, roots: list[Term]) -> None:
        self.lowering = lowering
        self.assignments: list[str] = []
        self._texts: dict[Term, str] = {}
        nodes = walk(roots)
        uses = Counter(arg for node in nodes for arg in node.args) + Counter(roots)
        taken = {param.name for param in (*op.entry.params, *op.entry.outputs)}
        names = (name for number in itertools.count(1) if (name := f"t{number}") not in taken)
        for node in nodes:
            text = self.of(node)
            is_worth_a_name = uses[node] > 1 or (len(text) > _LONGEST_INLINE and node not in roots)
            if is_tensor(node) and node.callee and is_worth_a_name:
                self._texts[node] = next(names)
                self.assignments.append(f"{self._texts[node]} = {text}")

    def of(self, node: Term) -> str:
        if node not in self._texts:
            # Python knows which of the parentheses are needed.
            self._texts[node] = ast.unparse(ast.parse(self._spelt(node)))
        return self._texts[node]

    def test(self, test: Term, outcome: bool) -> str:
        if test.kind is Kind.BUILTIN and test.name == "is_none":
            return f"{self.of(test.args[0])} is {'None' if outcome else 'not None'}"
        return self.of(test) if outcome else f"not {self.of(test)}"

    def _spelt(self, node: Term) -> str:
        hides_axis = is_reduction(node) and not self.lowering.entry.shapes
        args = [f"({self.of(arg)})" for arg in (node.args[:-1] if hides_axis else node.args)]
        is_operator = node.kind is Kind.BUILTIN or self.lowering.is_operator(node, node.name)
        match node.kind:
            case Kind.CONST:
                return python.literal(node.value).replace("1e999", "inf")
            case Kind.ZERO:
                return "0"
            case Kind.LENGTH | Kind.POSITION:
                name = language.ROW_LENGTH if node.kind is Kind.LENGTH else language.ROW_INDEX
                return f"{name}({repr(node.name) if self.lowering.entry.shapes else ''})"
            case Kind.AXIS:
                return repr(node.name)
            case Kind.RANDOM:
                return f"draw({node.index})"
            case Kind.COMPONENT:
                return f"{args[0]}[{node.index}]"
            case Kind.RETYPE:
                is_cut = node.name == TO_INTEGER and not is_integer_number(node)
                return f"int{args[0]}" if is_cut else args[0]
            case Kind.HAS_GRAD:
                return f"is_used({node.name})"
            case Kind.CONVERT:
                return args[0]
            case Kind.BROADCAST:
                return f"each_element{args[0]}"
            case Kind.LIST:
                return f"[{', '.join(args)}]"
            case Kind.BUILTIN | Kind.CALL if is_operator and node.name in _PREFIXES:
                return _PREFIXES[node.name] + args[0]
            case Kind.BUILTIN if node.name == "is_none":
                return f"{args[0]} is None"
            case Kind.BUILTIN:
                return f" {node.name.replace('join', '+')} ".join(args)
            case Kind.CALL if is_operator and node.name in _SYMBOLS:
                return f" {_SYMBOLS[node.name]} ".join(args)
            case Kind.CALL:
                has_several = node.callee is not None and len(node.callee.outputs) > 1
                return f"{node.name}({', '.join(args)})" + f"[{node.index}]" * has_several
        return node.name
