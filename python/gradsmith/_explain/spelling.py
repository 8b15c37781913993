"""Prints the terms of a body or a rule as their author could have written them."""

from __future__ import annotations

import ast
from collections.abc import Mapping

import numpy as np

from .._codegen.back import python
from .._codegen.ir import language
from .._codegen.ir.model import LIBRARY, Entry
from .._codegen.ir.terms import Kind, Term, const

_SYMBOLS = {name: symbol for symbol, name in language.BINARY.values()}
_SYMBOLS |= {bitwise: _SYMBOLS.get(logical, "") for logical, bitwise in language.BITWISE.items()}
_PREFIXES = {language.NEGATE: "-", language.NOT: "~", "bitwise_not": "~"}
_BUILTINS = {
    **{
        name: f"{{}} {name} {{}}"
        for name in (*language.ARITHMETIC, *language.COMPARISONS, "and", "or")
    },
    "not": "not {}",
    "negative": "-{}",
    "is_none": "{} is None",
    "join": "{} + {}",
    "item": "{}[{}]",
}


def call_text(callee: Entry, name: str, args: list[str]) -> str:
    if callee.registry == LIBRARY and name in _PREFIXES:
        return _PREFIXES[name] + args[0]
    if callee.registry == LIBRARY and name in _SYMBOLS and len(args) == 2:
        return f" {_SYMBOLS[name]} ".join(args)
    return f"{name}({', '.join(args)})"


def _is_default(callee: Entry, position: int, arg: Term) -> bool:
    while arg.kind is Kind.CONVERT:
        arg = arg.args[0]
    param = callee.params[position]
    return param.has_default and arg is const(param.default)


def _spelt(node: Term, entry: Entry, sources: Mapping[Term, Term]) -> str:
    node = sources.get(node, node)
    args = [f"({_spelt(arg, entry, sources)})" for arg in node.args]
    match node.kind:
        case Kind.CONST:
            return python.literal(node.value).replace("1e999", "inf")
        case Kind.CALL if node.callee:
            while args and _is_default(node.callee, len(args) - 1, node.args[len(args) - 1]):
                args.pop()
            return call_text(node.callee, node.name, args)
        case Kind.BUILTIN:
            return _BUILTINS.get(node.name, f"{node.name}({', '.join(['{}'] * len(args))})").format(
                *args
            )
        case Kind.AXIS:
            return repr(node.name)
        case Kind.LENGTH | Kind.POSITION:
            name = language.ROW_LENGTH if node.kind is Kind.LENGTH else language.ROW_INDEX
            return f"{name}({', '.join(args[1:] + args[: bool(entry.shapes)])})"
        case Kind.RANDOM:
            return language.RAND_LIKE + args[0]
        case Kind.RETYPE:
            return node.name + args[0]
        case Kind.COMPONENT:
            whole = next(each for each in (node.args[0], *node.args[0].args) if each.name)
            name = entry.outputs[whole.index].name if whole.kind is Kind.GRAD else whole.name
            index = np.unravel_index(node.index, entry.shapes[name].components)
            return args[0] + "".join(f"[{each}]" for each in index)
        case Kind.CONVERT:
            return args[0]
        case Kind.CHOICE:
            return f"{args[1]} if {args[0]} else {args[2]}"
        case Kind.LIST:
            return f"[{', '.join(args)}]"
        case Kind.TUPLE:
            return ", ".join(args)
        case Kind.EACH:
            return f"[{args[1]} for {node.name} in range{args[0]}]"
        case Kind.ITEM:
            return f"{args[0]}[{node.index}]"
    return node.name


def term_text(node: Term, entry: Entry, sources: Mapping[Term, Term]) -> str:
    """`sources` has, for a variable that a branch or a loop gives a value, the term of that."""
    # Python knows which of the parentheses are needed.
    return ast.unparse(ast.parse(_spelt(node, entry, sources)))
