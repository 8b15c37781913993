"""The notation of mathematics and of C in a formula, as far as it can be read without parsing."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Collection
from typing import NoReturn

from ...diagnostics import Mistake
from ...ir.language import CONSTANTS
from ..source import Text
from .characters import SUPERSCRIPTS, check_numbers, folded, in_ascii, substitute

NUMBER = r"(?<![\w.])(?>(?:\d[\d_]*\.?[\d_]*|\.\d+)(?:[eE][-+]?\d+)?)"
FLOAT_TYPE = r"(?:float|double|half|auto|M?T|MPType|(?:acc)?scalar_t|opmath_t)"
_GREEK = r"[α-ωΑ-Ωϵϑϕ]"

# A multiple of a power of ten looks like one number, but these operators would take only its start.
_SCIENTIFIC_OPERAND = (
    rf"(?:[/÷∕⁄／%^]|\*\*) *[-−+]?(?P<number>(?P<digits>{NUMBER}) *[·⋅∙•×] *10"
    r"(?P<power>[⁺⁻]?[⁰¹²³⁴-⁹]+|\*\*-?\d+))"
)

# Characters that have no one meaning, or none here.
_REFUSED = {
    r"[、・]": "an input method gives this for two keys; write `,` or `/`",
    r"[—―]{2}": "write `-` for a minus sign, or `_` for an underscore",
    r"…{2}": "an input method gives this for `^`; a power is written **",
    r"[±∓]": "write `+` or `-`",
    r"[∑Σ](?! *=)(?= *[(_\w])": "write a sum as `row_sum(x)` under `rowwise`, or as `sum(x, axis)`",
    r"[‖∥]": "write a norm as `sqrt(row_sum(x * x))` under `rowwise`, or as `norm(x)`",
    r"[⌊⌈]": "write `floor(x)` or `ceil(x)`",
    r"[ᵀ⊤]": "write a transpose as `t(x)`, in a composite",
    rf"[{SUPERSCRIPTS}]++(?= *(?:[(（^]|\*\*))": "write `f(x) ** n`, `x ** n * (y)` or `asin(x)`",
    r"√(?![(（]|[\w.]++ *(?:[),）]|$))": "the end of this root is unclear; write `sqrt(...)`",
    rf"√(?=\d+[^\W\d]|\w*[{SUPERSCRIPTS}])": "the end of this root is unclear; write `sqrt(...)`",
}

# C's `!`, `&&`, `||` and `?:` mean one thing on tensors and another on attributes. They become
# Python of the same precedence, with a mark by which calls.py knows them: `~+a`, `a and ... and b`,
# and `a if (..., b) else c`.
_FROM_C = {
    rf"(?:^|(?<=;))( *)(?:const +)?{FLOAT_TYPE} +(?=\w+ *=)": r"\1",
    rf"static_cast *< *{FLOAT_TYPE} *>": "float",
    r"std::numeric_limits<\w+>::infinity\(\)": "inf",
    r"\b(?:std|thrust)::": "cmath.",
    r"\b(?:at|torch)::": "torch.",
    r"\b(?:paddle(?:::experimental)?|gs)::": "gs.",
    r"!(?!=) *": "~+",
    r"&&": " and ... and ",
    r"\|\|": " or ... or ",
    r"(?<=\w ):(?== )": "",
}


def _refuse(text: Text, pattern: str, advice: str) -> None:
    def refuse(match: re.Match[str]) -> NoReturn:
        raise Mistake(text.at(match.start()), f"cannot read '{match[0]}'; {advice}")

    substitute(text, pattern, refuse)


def _refuse_scientific(text: Text, match: re.Match[str]) -> NoReturn:
    power = "".join(map(folded, match["power"])).lstrip("*")
    cause = f"here '{match['number']}' has two readings; write `{match['digits']}e{power}`"
    advice = f"for one number, or `{match['digits']} * 1e{power}` to multiply afterwards"
    raise Mistake(text.at(match.start("number")), f"{cause} {advice}")


def from_mathematics(text: Text, *, may_be_matrices: bool = False) -> Text:
    if text.value.isascii():
        return text
    for pattern, advice in _REFUSED.items():
        _refuse(text, pattern, advice)
    check_numbers(text, has_arithmetic=True)
    substitute(text, _SCIENTIFIC_OPERAND, lambda match: _refuse_scientific(text, match))
    if may_be_matrices:
        advice = "write `*` to multiply elements, or `@` for a matrix product"
        _refuse(text, r"(?<!\d)(?<!\d )[·⋅∙•×](?! ?\d)", advice)
    for name in re.findall(rf"^ *({_GREEK}) *=", text.value, re.MULTILINE):
        plain = folded(name)
        _refuse(text, rf"\b{plain}\b(?! *[(=])", f"'{name}' is read as this name too; rename one")
    text = substitute(text, r"[·⋅∙•×]", "*")
    text = substitute(text, r"√([\w.]*)", lambda each: f"sqrt({each[1]})" if each[1] else "sqrt")
    power = rf"[{SUPERSCRIPTS}]+"
    text = substitute(text, power, lambda each: f"**({unicodedata.normalize('NFKC', each[0])})")
    return in_ascii(text)


def _comments(text: Text, names: Collection[str]) -> Text:
    """Turns `//` into `#` where it cannot be a floor division."""

    def comment(match: re.Match[str]) -> str:
        before = text.value[: match.start()].rstrip(" ")
        is_nested = before.count("(") + before.count("[") > before.count(")") + before.count("]")
        word, following = match["word"] or "0", match["following"]
        has_no_left = not before or before[-1] in ";；,(+-*/=" + "\n" * (not is_nested)
        is_prose = following and not keyword.iskeyword(following)
        is_unknown = word.isascii() and word.isalpha() and word.islower() and not match["rest"]
        is_unknown &= word not in (*names, *CONSTANTS) and not re.search(rf"\b{word}\b", before)
        if not text.is_folded and (has_no_left or is_prose or not folded(word[0]).isascii()):
            return "#"
        if is_unknown:
            cause = f"`//` divides by '{word}', which is not defined; a comment starts with `#`"
            raise Mistake(text.at(match.start()), cause)
        return "//"

    if "/" not in text.value:
        return text
    text = substitute(text, r"/\*[^\n]*?\*/ *", "")
    pattern = r"//(?= *(?:(?P<word>\w+)(?: +(?P<following>\w+))?)?(?P<rest>.*))"
    return substitute(text, pattern, comment)


def _factors(word: str, names: Collection[str]) -> str:
    """`pi * x` for `pix`, if the word is nothing but names."""
    known = sorted({*names, *CONSTANTS}, key=len, reverse=True)
    factors = re.findall("|".join(map(re.escape, known)), word)
    return " * ".join(factors) if "".join(factors) == word else word


def _numbers(text: Text, names: Collection[str]) -> Text:
    """Drops the suffix of `1e-5f` or `10L`, and refuses `2x`, since `1 / 2x` has two readings."""

    def number(match: re.Match[str]) -> str:
        digits, suffix = match["digits"], match["suffix"]
        is_c = re.fullmatch("(?i)u?l{0,2}" if digits.isdigit() else "(?i)[fl]", suffix)
        if keyword.iskeyword(suffix) or re.fullmatch(r"(?i)0(x[\da-f_]+|[bo][\d_]+)", match[0]):
            return match[0]
        if suffix in names or not (is_c or suffix == "f"):
            product = f"{digits} * " + ("(...)" if suffix == "(" else _factors(suffix, names))
            raise Mistake(text.at(match.start()), f"a product needs `*`; write `{product}`")
        return digits + ".0" * (not is_c)

    return substitute(text, rf"(?P<digits>{NUMBER})(?P<suffix>[A-Za-z]\w*|\()", number)


def _choices(text: Text) -> Text:
    """Pairs each `?` with its `:`."""
    depth, waiting = 0, list[int]()

    def mark(match: re.Match[str]) -> str:
        nonlocal depth
        depth += (match[0] in "([") - (match[0] in ")]")
        if match[0] == "?":
            waiting.append(depth)
            return " if (..., "
        if match[0] == ":" and waiting[-1:] == [depth]:
            waiting.pop()
            return ") else "
        return match[0]

    marked = substitute(text, r"[?:()\[\]]", mark) if "?" in text.value else text
    if waiting:
        _refuse(text, r"\?", "write `where(test, a, b)`")
    return marked


def as_python(text: Text, names: Collection[str], *, may_be_matrices: bool) -> Text:
    """The formula in Python's syntax. `names` has the variables that the entry defines."""
    text = from_mathematics(_comments(text, names), may_be_matrices=may_be_matrices)
    for pattern, new in _FROM_C.items():
        text = substitute(text, pattern, new)
    _refuse(text, r"\^(?=\{)", "a power is written **, with parentheses in place of braces")
    text = _choices(_numbers(text, names))
    return text.edited([(0, len(text.value) - len(text.value.lstrip(" ")), ())])
