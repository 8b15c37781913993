"""Signatures in the style of C++, of Python and of Paddle's ops.yaml."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from ...diagnostics import Mistake, check_each
from ...ir import synonyms
from ..source import Part, Text
from ..syntax import MAX_FORMULA_LENGTH
from .characters import LITERAL, check_numbers, in_ascii, substitute
from .vocabulary import dtype_name

# A pattern for a type, once its namespaces and qualifiers are gone, and our name for the type.
_TYPES = {
    r"double|float(16|32|64)|Scalar\((float|double)\)": "float",
    r"u?int(8|16|32|64)(_t)?|(unsigned )?(long )*(int|long)|size_t|SymInt|Scalar\(int\w*\)": "int",
    r"string(_view)?|char\*": "str",
    r"boolean": "bool",
    r"Number": "Scalar",
    r"DataType|ScalarType|[dD]type": "DType",
    r"DenseTensor|ndarray|NDArray|Array": "Tensor",
    r"IntArray(Ref)?|Ints": "int[]",
    r"Floats": "float[]",
    r"TensorList": "Tensor[]",
}
_WRAPPERS = {
    r"(?:vector|ArrayRef|[lL]ist|Sequence|[tT]uple)[<\[](.+?)(?:,\.\.\.)?[>\]]|(.+)\[\d*\]": "[]",
    r"[oO]ptional[<\[](.+)[>\]]|(.+)\|None|None\|(.+)|Union\[(.+),None\]|(.+)\?": "?",
}
_DEFAULT = r"(?:\s*+=\s*+(?P<default>.+))?"
_FORMS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        rf"(?P<star>\*?)(?P<name>\w+)\s*+:(?!:)\s*+(?P<type>[^=]*[^=\s]){_DEFAULT}",
        rf"(?P<type>[^=]*?[^=\s])(?:\s++|(?<=[&>?\]*]))(?P<star>\*?)&?(?P<name>\w++){_DEFAULT}",
    )
]
_PADDLE_RESULT = re.compile(r"(Tensor(?:\[\])?)\s*\(\s*(\w+)\s*\)(?:\s*\{.*\})?")


@dataclass(frozen=True)
class Declared:
    """One argument or result, with the offset in the text of each of its parts."""

    type: str
    name: str
    default: str | None
    offsets: tuple[int, int, int]


def _type(typed: str) -> str:
    typed = re.sub(r"\bconst\b|[&'\"]|\b(?:\w++(?:::|\.))++(?=\w)", "", typed).strip()
    typed = re.sub(r"\s+(?!\w)|(?<!\w)\s+", "", typed)
    for pattern, suffix in _WRAPPERS.items():
        if match := re.fullmatch(pattern, typed):
            return _type(match[match.lastindex or 0]) + suffix
    return next((ours for pattern, ours in _TYPES.items() if re.fullmatch(pattern, typed)), typed)


def literal(typed: str) -> str:
    """Python's spelling of a number, a truth value or None, such as `1e-5f` or `-math.inf`."""
    typed = re.sub(r"(?<![\w.])([\d.]+(?:[eE][-+]?\d+)?)(?:[fF]|[uU]?[lL]{0,2})\b", r"\1", typed)
    typed = re.sub(
        r"""^(-?)(?:float\(["'](.*)["']\)|(?:\w+(?:::|\.))*\.?([A-Za-z]\w*))$""", _word, typed
    )
    return re.sub(r"^([-+])\s+", r"\1", typed)


def _word(match: re.Match[str]) -> str:
    sign, word = match[1], match[2] or match[3] or ""
    if word.startswith(("-", "+")):
        sign, word = "-" * ((sign + word[0]).count("-") % 2), word[1:]
    constants = synonyms.CONSTANTS | (synonyms.MODULE_CONSTANTS if "." in match[0] else {})
    new = constants.get(word)
    return sign + new.replace("pi", repr(math.pi)) if new else match[0]


def _with_default(each: Declared, *, none_is_optional: bool) -> Declared:
    typed, type_ = each.default, each.type
    if typed is None or re.fullmatch(LITERAL, typed):
        is_dtype = typed and type_.startswith("DType") and dtype_name(typed[1:-1])
        return replace(each, default=f'"{is_dtype}"') if is_dtype else each
    default = literal(typed)
    if type_.startswith("DType") and (dtype := dtype_name(typed)):
        default = f'"{dtype}"'
    elif typed.endswith("::UNDEFINED") or (typed == "{}" and type_.endswith("?")):
        default, none_is_optional = "None", True
    elif typed == "{}" and type_ == "int[]" and re.fullmatch("ax[ie]s|dims?", each.name):
        # There an empty list stands for all axes, and here for none.
        default, none_is_optional = "None", True
    elif "[]" in type_ and typed[0] + typed[-1] in ("{}", "()"):
        default = f"[{default[1:-1]}]"
    is_optional = default == "None" and none_is_optional and not type_.endswith("?")
    return replace(each, type=type_ + "?" * is_optional, default=default)


def _pieces(value: str, start: int, end: int) -> Iterator[tuple[int, str]]:
    """Splits at the commas that no bracket or quote encloses."""
    depth = 0
    for mark in re.compile(rf"{LITERAL}|[][(){{}}<>,]|\Z").finditer(value, start, end):
        depth += (mark[0] in [*"([{<"]) - (mark[0] in [*")]}>"])
        if (mark[0] == "," and depth == 0) or not mark[0]:
            piece = value[start : mark.start()]
            if piece.strip() not in ("*", "/") and (piece.strip() or mark[0]):
                yield start + len(piece) - len(piece.lstrip()), piece.strip()
            start = mark.end()


def _declared(text: Text, start: int, piece: str, *, is_result: bool) -> Declared:
    if is_result and (paddle := _PADDLE_RESULT.fullmatch(piece)):
        return Declared(paddle[1], paddle[2], None, (start, start + paddle.start(2), start))
    if is_result and _type(piece) in ("Tensor", "Tensor[]"):
        return Declared(_type(piece), "out", None, (start,) * 3)
    if is_result and piece.isidentifier() and _type(piece) not in (*_TYPES.values(), "None"):
        return Declared("Tensor", piece, None, (start,) * 3)
    if not (match := _FORMS[0].fullmatch(piece) or _FORMS[1].fullmatch(piece)):
        example = f"Tensor {piece}" if piece.isidentifier() else "float eps = 1e-5"
        cause = f"expected 'Type name' or 'Type name = default', as in `{example}`"
        raise Mistake(text.at(start), cause)
    type_, is_python = _type(match["type"]), match.re is _FORMS[0]
    if type_.endswith("*") or (match["star"] and type_ == "float"):
        raise Mistake(text.at(start), f"an op takes no pointer; write `Tensor {match['name']}`")
    if not re.fullmatch(r"\w+(\[\])?\??", type_):
        cause = f"'{match['type']}' is no type; each argument is `Type name`, with commas between"
        raise Mistake(text.at(start + match.start("type")), cause)
    type_ += "[]" * (is_python and bool(match["star"]))
    offsets = [start + max(match.start(part), 0) for part in ("type", "name", "default")]
    each = Declared(
        type_, match["star"] + match["name"], match["default"], (offsets[0], offsets[1], offsets[2])
    )
    return _with_default(each, none_is_optional=is_python)


def read_signature(text: Text, *, is_result: bool) -> tuple[Text, list[Declared]]:
    """What a signature declares, and the text that their offsets count in."""
    if len(text.value) > MAX_FORMULA_LENGTH:
        raise Mistake(text.at(), f"a signature has at most {MAX_FORMULA_LENGTH} characters")
    comment = r"(?://|#).*|/\*.*?\*/"
    check_numbers(substitute(text, comment, ""))
    text = substitute(in_ascii(text), comment, "")
    start, end = 0, len(text.value)
    outer = r"\s*(?:(?:def )?(?!Tensor)\w+\s*(?=\())?[(\[{](.*?)[)\]}](?:\s*->\s*(.*?))?[\s:;]*"
    if match := re.fullmatch(outer, text.value, re.DOTALL):
        start, end = match.span(1)
        if match[2] is not None and _type(match[2]) != "Tensor":
            cause = "results have a key of their own, as in `output: (Tensor a, Tensor b)`"
            raise Mistake(text.at(match.start(2)), cause)
    elif text.value.count("(") != text.value.count(")"):
        raise Mistake(
            text.at(), "these parentheses do not match; if there is a comma, quote it all"
        )
    pieces = [*_pieces(text.value, start, end)]
    found = check_each(pieces, lambda piece: _declared(text, *piece, is_result=is_result))
    if is_result and len(found) > 1 and all(each.name == "out" for each in found):
        raise Mistake(text.at(), "give each result a name, as in (Tensor a, Tensor b)")
    return text, found


def made_optional(
    declared: list[Declared], names: Collection[str], *, is_result: bool
) -> list[Declared]:
    """Applies Paddle's key `optional`. Such an argument may be left out, if those after it may."""
    done: list[Declared] = []
    for each in reversed(declared):
        if each.name in names:
            is_last = not is_result and all(later.default for later in done)
            default = each.default or ("None" if is_last else None)
            each = replace(each, type=each.type.removesuffix("?") + "?", default=default)
        done.append(each)
    return done[::-1]


def write_signature(typed: Text, text: Text, declared: list[Declared]) -> Text:
    """The signature in our own form. One that was typed in that form stays as it is."""
    parts: list[Part] = ["("]
    for each in declared:
        at_type, at_name, at_default = each.offsets
        parts += [", " * (len(parts) > 1), (each.type, at_type), " ", (each.name, at_name)]
        parts += [" = ", (each.default, at_default)] if each.default else []
    new = text.edited([(0, len(text.value), [*parts, ")"])])
    dense = [
        re.sub(r",? ?(\))| ?([(,=]) ?", r"\1\2", " ".join(t.value.split())) for t in (typed, new)
    ]
    return typed if dense[0] == dense[1] else new
