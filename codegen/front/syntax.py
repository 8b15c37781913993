"""Reads formula text with Python's parser, never evaluating it, and maps positions back."""

from __future__ import annotations

import ast
import keyword
import re
import warnings

from ..diagnostics import Location, Mistake
from ..ir.source_text import SourceText

MAX_FORMULA_LENGTH = 20_000
# The later stages recurse over a formula.
MAX_DEPTH = 100

# What to write, by a pattern in the line that does not parse. The first that matches is given.
_ADVICE = {
    r"\\[A-Za-z]{2}|\$|_\{": "write Python in place of LaTeX, as in `exp(-x) / sqrt(2 * pi)`",
    r"^ *\w+\(.*\) *=(?!=)": "write only the right side, as 'args' names the arguments",
    r"\((?:float|double|T|\w+_t)\) *[\w(]": "leave the cast out",
    r"^ *(?:const +)?(?:int|long|bool|\w+_t|Tensor) +\w+ *=": "leave the type out of an assignment",
    r"\{ *$|^ *\}|\bthen\b": "choose with `where(test, a, b)`, or by attributes `a if test else b`",
    r"(?:^|[-+*/(,=]) *\|[^|]+\|": "write an absolute value as `abs(x)`",
    r"[\w)] +\w|\)\w": "write a product with `*`, and a call with parentheses",
}
_TOKEN = re.compile(r"\w+|\S")
_NO_OPERAND = re.compile(rf"""\b(?:{"|".join(keyword.kwlist[3:])})\b|#.*|"[^"]*"|'[^']*'""")


def _line_start(text: SourceText, line: int) -> int:
    return sum(len(before) + 1 for before in text.value.split("\n")[: line - 1])


def _depth(statements: list[ast.stmt]) -> int:
    """How deeply a formula nests. `a and b and c` and `a < b < c` count as nested pairs."""
    deepest = 0
    pending: list[tuple[ast.AST, int]] = [(statement, 0) for statement in statements]
    while pending:
        node, depth = pending.pop()
        deepest = max(deepest, depth)
        links = len(node.values) if isinstance(node, ast.BoolOp) else 1
        if isinstance(node, ast.Compare):
            links = sum(len(getattr(right, "elts", [right])) for right in node.comparators)
        pending += [(child, depth + links) for child in ast.iter_child_nodes(node)]
    return deepest


def _explain(error: SyntaxError, text: SourceText) -> str:
    # Python guesses at a comma between two operands, and at `==` for a misplaced `=`.
    cause = re.sub(r"\. (?:Perhaps|Maybe) you.*", "", error.msg)
    if text.is_folded:
        return f"{cause}; to keep lines apart, start the formula with `|`"
    line = _NO_OPERAND.sub("~", error.text or "")
    return cause + next((f"; {how}" for seen, how in _ADVICE.items() if re.search(seen, line)), "")


def parse_statements(text: SourceText) -> list[ast.stmt]:
    if len(text.value) > MAX_FORMULA_LENGTH:
        raise Mistake(text.at(), f"a formula has at most {MAX_FORMULA_LENGTH} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(text.value).body
    except SyntaxError as error:
        offset = _line_start(text, error.lineno or 1) + max((error.offset or 1) - 1, 0)
        raise Mistake(text.at(offset), f"bad syntax: {_explain(error, text)}") from None
    except (MemoryError, RecursionError):
        raise Mistake(text.at(), "this is nested too deeply") from None
    if not statements:
        raise Mistake(text.at(), "the formula is empty")
    # Each level but the outermost and the innermost takes a token, so most formulas need no walk.
    if len(_TOKEN.findall(text.value)) + 2 > MAX_DEPTH and _depth(statements) > MAX_DEPTH:
        raise Mistake(text.at(), "this is nested too deeply; give names to some of its parts")
    return statements


def _offset(text: SourceText, line: int, column: int) -> int:
    start = _line_start(text, line)
    # The parser counts columns in bytes.
    return start + len(text.value[start:].encode()[:column].decode())


def locate(text: SourceText, node: ast.expr | ast.stmt | ast.keyword) -> Location:
    return text.at(_offset(text, node.lineno, node.col_offset))


def span(text: SourceText, node: ast.expr) -> slice:
    """The part of the text's value that a node was read from."""
    end = _offset(text, node.end_lineno or 1, node.end_col_offset or 0)
    return slice(_offset(text, node.lineno, node.col_offset), end)


def is_in_parentheses(text: SourceText, node: ast.expr) -> bool:
    part = span(text, node)
    before, after = text.value[: part.start], text.value[part.stop :]
    return before.rstrip().endswith("(") and after.lstrip().startswith(")")
