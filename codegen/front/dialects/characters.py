"""Characters from a paper, a word processor or an input method, in text that is code."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Callable
from typing import NoReturn

from ...diagnostics import Mistake
from ..source import Text

INVISIBLE = "\xad\u200b\u200c\u200d\u200e\u200f\u202a\u202c\u2060\u2061\ufe0f\ufeff"
SPACES = "\xa0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000"
DASHES = "‐‑‒–—―−－ー"
SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᵅᵝᵞ"
SUBSCRIPT_DIGITS = "₀-₉"
FRACTIONS = "¼-¾⅐-⅞"
# Unicode's NFKC form covers the rest: full-width forms, ligatures and mathematical italics.
_FOLDS = {
    **dict.fromkeys(INVISIBLE, ""),
    **dict.fromkeys(DASHES, "-"),
    **dict.fromkeys("÷∕⁄", "/"),
    **dict.fromkeys("≤≦⩽", "<="),
    **dict.fromkeys("≥≧⩾", ">="),
    **dict.fromkeys("∗⊙\u2062", "*"),
    **dict(zip("【】《》。、∶〜∣≔", "[]<>.,:~|=", strict=True)),
    **{"≠": "!=", "→": "->", "⇒": "->", "∞": "inf", "∧": "&&", "∨": "||", "¬": "!"},
    "λ": "lambd",  # As in PyTorch, since `lambda` is reserved.
}

# The bound on a string's length keeps the search linear in a line that is full of quotes.
LITERAL = r"""(?:"(?:\\.|[^"\\\n]){0,2000}+"|'(?:\\.|[^'\\\n]){0,2000}+')"""
CURLY_STRING = r"""(?:[“”„＂][^“”„＂\n]*+[“”＂]|[‘’＇][^‘’＇\n]*+[‘’＇]|「[^「」\n]*+」)"""


def folded(character: str) -> str:
    """The ASCII for a character, such as `alpha` for a Greek letter, or else the character."""
    plain = ""
    for each in character if character in _FOLDS else unicodedata.normalize("NFKC", character):
        name = unicodedata.name(each, "")
        if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", name):
            name = greek[2].lower() if greek[1] == "SMALL" else greek[2].title()
        plain += _FOLDS.get(each, name if greek else each)
    # As plain signs, these would join what stands beside them: `x / ½` is not `x / 1/2`.
    if unicodedata.decomposition(character).startswith("<fraction>"):
        return f"({plain})"
    return plain if plain.isascii() and character not in "ᵀº₊₋₌₍₎" else character


def straight(curly_string: str) -> str:
    return json.dumps(curly_string[1:-1], ensure_ascii=False)


def substitute(text: Text, pattern: str, new: str | Callable[[re.Match[str]], str]) -> Text:
    """Like `re.sub`, but it leaves strings and comments alone."""
    skipped = f"{LITERAL}|{CURLY_STRING}|[#＃].*"
    matches = re.finditer(f"(?:{pattern})|(?P<skipped>{skipped})", text.value, re.MULTILINE)
    found = [each for each in matches if not each["skipped"]]
    changes = [(each, each.expand(new) if isinstance(new, str) else new(each)) for each in found]
    return text.edited([(*each.span(), [to]) for each, to in changes if to != each[0]])


def check_numbers(text: Text, *, has_arithmetic: bool = False) -> None:
    """Refuses the numbers that `folded` would change, as it would turn `10⁴` into `104`."""

    def refuse(match: re.Match[str]) -> NoReturn:
        typed = match[0]
        if power := re.fullmatch(r"(?:(.+?) *[×·⋅*] *)?10([⁺⁻]?[⁰¹²³⁴-⁹]+)", typed):
            advice = f"`{power[1] or 1}e{''.join(map(folded, power[2]))}`"
        elif mixed := re.fullmatch(rf"(\d{{0,15}})([{FRACTIONS}])", typed):
            advice = f"`{int(mixed[1] or 0) + unicodedata.numeric(mixed[2])}`"
        else:
            advice = "its value in plain digits"
        raise Mistake(text.at(match.start()), f"cannot read '{typed}' as a number; write {advice}")

    if not text.value.isascii():
        small = SUBSCRIPT_DIGITS + FRACTIONS + "⁰¹²³⁴-⁹⁺⁻" * (not has_arithmetic)
        digits = r"[\d.]++(?:[eE][-+]?\d++)?"
        before = digits if has_arithmetic else f"(?:{digits} *[×·⋅*] *(?=10))?(?:{digits})?"
        substitute(text, rf"(?<![\w.⁺⁻]){before}[{small}]+", refuse)


def in_ascii(text: Text) -> Text:
    """The text with ASCII for each character that stands for some."""
    if text.value.isascii():
        return text
    text = substitute(text, CURLY_STRING, lambda each: straight(each[0]))
    text = substitute(text, "＃(.*)", r"#\1")
    return substitute(text, r"[^\0-\x7f]", lambda each: folded(each[0]))
