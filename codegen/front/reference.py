"""Parses the `reference` key. One faulty reference must not break the tests of every op."""

from __future__ import annotations

import ast
import builtins
import warnings

from ..diagnostics import Mistake, check_each, unknown
from ..ir.model import Entry
from ..reference import NAMES
from .source import Text
from .syntax import locate, parse_statements


def _bound_names(nodes: list[ast.AST]) -> set[str]:
    names = set()
    for node in nodes:
        match node:
            case (
                ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name) | ast.FunctionDef(name=name)
            ):
                names.add(name)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
    return names


def parse_reference(text: Text, entry: Entry) -> str:
    """The body of a Python function of the op's arguments. Empty for `none`."""
    if text.value == "none":
        return ""
    *steps, last = statements = parse_statements(text)
    if not isinstance(last, ast.Expr):
        raise Mistake(locate(text, last), "the last line of 'reference' must be an expression")
    params = [param.name for param in entry.params]
    nodes = [node for statement in statements for node in ast.walk(statement)]
    known = {*params, *NAMES, *_bound_names(nodes)}

    def check(node: ast.AST) -> None:
        if isinstance(node, ast.Name) and node.id not in known and not hasattr(builtins, node.id):
            raise Mistake(locate(text, node), unknown("name", node.id, known))

    check_each(nodes, check)
    body = ast.unparse(ast.Module([*steps, ast.Return(last.value)], []))
    function = "\n ".join([f"def reference({', '.join(params)}):", *body.split("\n")])
    try:
        # Compiling finds what parsing lets through, such as a stray `break`. Nothing runs.
        with warnings.catch_warnings(action="error"):
            compile(function, "reference", "exec")
    except SyntaxError as error:
        raise Mistake(text.at(), f"bad syntax: {error.msg}") from None
    return body
