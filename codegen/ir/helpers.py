"""A helper: a formula with a name, which is inlined into the formulas that call it."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from ..diagnostics import Location
from .model import Literal, Type
from .source_text import SourceText


@dataclass(frozen=True)
class HelperParam:
    name: str
    type: Type | None  # None if it takes anything.
    has_default: bool = False
    default: Literal = None


@dataclass(frozen=True, eq=False)
class Helper:
    name: str
    registry: str
    location: Location
    yaml: str
    params: tuple[HelperParam, ...]
    text: SourceText
    statements: list[ast.stmt]
    calls: tuple[str, ...]  # The names of the functions and methods that it calls.
