"""Parses `args` and `output`, and checks the names that reach C++ and Python."""

from __future__ import annotations

import ast
import keyword
import math
import re
import warnings
from collections.abc import Collection
from typing import TypeGuard

from ..diagnostics import Location, Mistake, check_each, unknown
from ..ir.cpp_reserved import CPP_RESERVED
from ..ir.dtypes import ALL_DTYPES
from ..ir.model import INTS, TENSORS, Base, Literal, Param, Type
from .source import Text

MAX_PARAMS = 64

_TYPES = {base.value: base for base in Base if base not in (Base.NONE, Base.TUPLE)}
_NAME = re.compile(r"_?[a-z][a-z0-9]*(_[a-z0-9]+)*", re.ASCII | re.IGNORECASE)
_PARAM = re.compile(
    r"""\s*(?P<type>\w+(?:\[\])?)(?P<optional>\??)\s+(?P<star>\*?)(?P<name>\w+)\s*
    (?:=\s*(?P<default>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\[[^\]]*\]|[^,\s]+)\s*)?(?:,|\Z)""",
    re.VERBOSE,
)


def name_fault(name: str, what: str, *, is_op: bool = False) -> str | None:
    if not _NAME.fullmatch(name) or (name[0] == "_" and not is_op):
        return (
            f"'{name}' is not a valid {what}: use ASCII letters and digits, starting with a "
            "letter, with single underscores between them"
        )
    if keyword.iskeyword(name) or (is_op and name in CPP_RESERVED):
        return f"'{name}' is reserved in Python or C++, so it cannot be the {what}; choose another"
    if is_op and name != name.lower():
        return f"the {what} '{name}' must be in lower case"
    return None


def check_name(name: str, where: Location, what: str, *, is_op: bool = False) -> None:
    if cause := name_fault(name, what, is_op=is_op):
        raise Mistake(where, cause)


def _fits_int64(value: object) -> TypeGuard[int]:
    return type(value) is int and -(2**63) <= value < 2**63


def as_literal(value: object, type_: Type) -> tuple[bool, Literal]:
    """Whether a default or sample value suits a type, and the value in the model's form."""
    base = type_.base
    if value is None:
        return type_.optional, None
    if base is Base.REALS:
        items = value if isinstance(value, list) else [value]
        numbers = [item for item in items if isinstance(item, float) or _fits_int64(item)]
        return len(numbers) == len(items), tuple(map(float, numbers))
    if base is Base.PADDING:
        return (True, value) if value in ("SAME", "VALID") else as_literal(value, INTS)
    if isinstance(value, bool):
        return base in (Base.BOOL, Base.SCALAR), value
    if isinstance(value, int) and _fits_int64(value):
        suits = base in (Base.INT, Base.INTS, Base.SCALAR, Base.FLOAT)
        return suits, float(value) if base is Base.FLOAT else value
    if isinstance(value, float):
        return base in (Base.FLOAT, Base.SCALAR), value
    if isinstance(value, str) and value.isprintable():
        return base is Base.STR or (base is Base.DTYPE and value in ALL_DTYPES), value
    if isinstance(value, list):
        return base is Base.INTS and all(map(_fits_int64, value)), tuple(value)
    return False, None


def _default(text: str, type_: Type, name: str, where: Location) -> Literal:
    value: object
    try:
        with warnings.catch_warnings(action="ignore"):
            value = {"inf": math.inf, "-inf": -math.inf}.get(text) or ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError):
        cause = f"bad default for '{name}': {text} is not a Python literal"
        if text.capitalize() in ("True", "False", "None"):
            cause += f"; did you mean '{text.capitalize()}'?"
        elif type_.base in (Base.STR, Base.DTYPE):
            cause += "; put it in quotes"
        elif type_.is_number:
            cause += "; write it as one number"
        raise Mistake(where, cause) from None
    suits, literal = as_literal(value, type_)
    if not suits and type_.base is Base.DTYPE and isinstance(value, str):
        raise Mistake(where, f"bad default for '{name}': {unknown('dtype', value, ALL_DTYPES)}")
    if not suits:
        hint = f"; declare it as '{type_}?'" if value is None else ""
        raise Mistake(where, f"bad default for '{name}': {text} is not a valid {type_}{hint}")
    return literal


def _param(text: Text, match: re.Match[str], taken: Collection[str]) -> Param:
    name, where = match["name"], text.at(match.start("name"))
    if match["type"] not in _TYPES:
        raise Mistake(text.at(match.start("type")), unknown("type", match["type"], _TYPES))
    type_ = Type(_TYPES[match["type"]], optional=bool(match["optional"]))
    if type_ == Type(Base.TENSORS, optional=True):
        raise Mistake(where, "a Tensor[] cannot be optional; an empty list stands for none")
    check_name(name, where, "argument name")
    if name in taken:
        advice = "every op accepts `name=`, so delete or rename" if name == "name" else "rename"
        raise Mistake(where, f"the name '{name}' already has a meaning in this entry; {advice} it")
    if match["star"] and (type_ != TENSORS or match.end() < len(match.string)):
        raise Mistake(where, "only a Tensor[] that is the last argument can have a '*'")
    if match["default"] is None:
        return Param(name, type_, variadic=bool(match["star"]), location=where)
    default = _default(match["default"], type_, name, text.at(match.start("default")))
    return Param(name, type_, has_default=True, default=default, location=where)


def _split(text: Text, what: str) -> list[re.Match[str]]:
    value = text.value.rstrip()
    position = len(value) - len(value.lstrip()) + 1
    if value[position - 1 : position] != "(" or not value.endswith(")"):
        raise Mistake(text.at(), f"'{what}' must be in parentheses, as in (Tensor x)")
    value = value[:-1].rstrip()
    matches: list[re.Match[str]] = []
    while position < len(value):
        if len(matches) == MAX_PARAMS:
            raise Mistake(text.at(position), f"an op has at most {MAX_PARAMS} arguments")
        if not (match := _PARAM.match(value, position)):
            raise Mistake(text.at(position), "expected 'Type name' or 'Type name = default'")
        matches.append(match)
        position = match.end()
    return matches


def parse_params(text: Text, what: str, taken: tuple[str, ...] = ()) -> tuple[Param, ...]:
    """Reads `(Type name = default, ...)`. The names in `taken` are not available."""
    matches = _split(text, what)

    def read(index: int) -> Param:
        param = _param(text, matches[index], taken)
        where = text.at(matches[index].start("name"))
        if any(param.name == earlier["name"] for earlier in matches[:index]):
            raise Mistake(where, f"duplicate name '{param.name}'")
        if index and matches[index - 1]["default"] and not param.has_default:
            cause = f"'{param.name}' needs a default, as it follows an argument with one"
            raise Mistake(where, cause)
        return param

    return tuple(check_each(range(len(matches)), read))
