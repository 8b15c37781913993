"""Parses `args` and `output`, and checks the names that reach C++ and Python."""

from __future__ import annotations

import ast
import keyword
import math
import re

from ..diagnostics import Location, Mistake, unknown
from ..model import ALL_DTYPES, Base, Literal, Param, Type
from .source import Text

MAX_PARAMS = 64

_TYPES = {base.value: base for base in Base if base not in (Base.NONE, Base.TUPLE)}
_NAME = re.compile(r"_?[a-z][a-z0-9]*(_[a-z0-9]+)*", re.ASCII | re.IGNORECASE)
_PARAM = re.compile(
    r"""\s*(?P<type>\w+(?:\[\])?)(?P<optional>\??)\s+(?P<name>\w+)\s*
    (?:=\s*(?P<default>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\[[^\]]*\]|[^,\s]+)\s*)?(?:,|\Z)""",
    re.VERBOSE,
)

# Keywords, and the lower-case macros of the C library.
CPP_RESERVED = frozenset(
    """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue decltype default delete do double dynamic_cast else enum explicit export
    extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public register reinterpret_cast requires return
    short signed sizeof static static_assert static_cast struct switch template this thread_local
    throw true try typedef typeid typename union unsigned using virtual void volatile wchar_t while
    xor xor_eq alloca assert errno linux offsetof stderr stdin stdout unix int64_t size_t""".split()  # noqa: SIM905
)


def check_name(name: str, where: Location, what: str, *, is_op: bool = False) -> None:
    if not _NAME.fullmatch(name) or (name[0] == "_" and not is_op):
        raise Mistake(
            where,
            f"'{name}' is not a valid {what}: use ASCII letters and digits, starting with a "
            "letter, with single underscores between them",
        )
    if keyword.iskeyword(name) or (is_op and name in CPP_RESERVED):
        raise Mistake(where, f"'{name}' is reserved in Python or C++, so it cannot be the {what}")
    if is_op and name != name.lower():
        raise Mistake(where, f"the {what} '{name}' must be in lower case")


def _fits_int64(value: object) -> bool:
    return type(value) is int and -(2**63) <= value < 2**63


def as_literal(value: object, type_: Type) -> tuple[bool, Literal]:
    """Whether a default or sample value suits a type, and the value in the model's form."""
    base = type_.base
    if value is None:
        return type_.optional, None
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
        value = {"inf": math.inf, "-inf": -math.inf}.get(text) or ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError):
        raise Mistake(where, f"bad default for '{name}': {text} is not a Python literal") from None
    suits, literal = as_literal(value, type_)
    if not suits:
        hint = f"; declare it as '{type_}?'" if value is None else ""
        raise Mistake(where, f"bad default for '{name}': {text} is not a valid {type_}{hint}")
    return literal


def parse_params(text: Text, what: str, taken: tuple[str, ...] = ()) -> tuple[Param, ...]:
    """Reads `(Type name = default, ...)`. The names in `taken` are not available."""
    value = text.value.rstrip()
    position = len(value) - len(value.lstrip()) + 1
    if value[position - 1 : position] != "(" or not value.endswith(")"):
        raise Mistake(text.at(), f"'{what}' must be in parentheses, as in (Tensor x)")
    value = value[:-1].rstrip()
    params: list[Param] = []
    while position < len(value):
        match = _PARAM.match(value, position)
        if not match:
            raise Mistake(text.at(position), "expected 'Type name' or 'Type name = default'")
        position = match.end()
        name, where = match["name"], text.at(match.start("name"))
        if match["type"] not in _TYPES:
            raise Mistake(text.at(match.start("type")), unknown("type", match["type"], _TYPES))
        type_ = Type(_TYPES[match["type"]], optional=bool(match["optional"]))
        if type_ == Type(Base.TENSORS, optional=True):
            raise Mistake(where, "a Tensor[] cannot be optional; an empty list stands for none")
        if len(params) == MAX_PARAMS:
            raise Mistake(where, f"an op has at most {MAX_PARAMS} arguments")
        check_name(name, where, "argument name")
        if any(name == param.name for param in params):
            raise Mistake(where, f"duplicate name '{name}'")
        if name in taken:
            raise Mistake(where, f"the name '{name}' already has a meaning in this entry")
        if match["default"] is not None:
            default = _default(match["default"], type_, name, text.at(match.start("default")))
            params.append(Param(name, type_, has_default=True, default=default))
        elif params and params[-1].has_default:
            raise Mistake(where, f"'{name}' needs a default, as it follows an argument with one")
        else:
            params.append(Param(name, type_))
    return tuple(params)
