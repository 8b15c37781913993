"""Reads formula text with Python's parser, never evaluating it, and maps positions back."""

from __future__ import annotations

import ast
import warnings

from ..diagnostics import Location, Mistake
from .source import Text

MAX_FORMULA_LENGTH = 20_000


def _line_start(text: Text, line: int) -> int:
    return sum(len(before) + 1 for before in text.value.split("\n")[: line - 1])


def parse_statements(text: Text) -> list[ast.stmt]:
    if len(text.value) > MAX_FORMULA_LENGTH:
        raise Mistake(text.at(), f"a formula has at most {MAX_FORMULA_LENGTH} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(text.value).body
    except SyntaxError as error:
        offset = _line_start(text, error.lineno or 1) + max((error.offset or 1) - 1, 0)
        raise Mistake(text.at(offset), f"bad syntax: {error.msg}") from None
    except MemoryError:
        raise Mistake(text.at(), "this is nested too deeply") from None
    if not statements:
        raise Mistake(text.at(), "the formula is empty")
    return statements


def locate(text: Text, node: ast.expr | ast.stmt | ast.keyword) -> Location:
    start = _line_start(text, node.lineno)
    # The parser counts columns in bytes.
    column = len(text.value[start:].encode()[: node.col_offset].decode())
    return text.at(start + column)
