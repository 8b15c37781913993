"""Mends the punctuation of the YAML itself, line by line, before it is parsed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from math import inf

from ..keys import FORMULA_KEYS, PROSE_KEYS
from ..source import Edit, Source
from .characters import CURLY_STRING, DASHES, INVISIBLE, LITERAL, SPACES, folded, straight

_CODE_KEYS = (*FORMULA_KEYS, "args", "output", "reference", "body")
_BLANK = f"[ {SPACES}{INVISIBLE}]"
_GAP = f"[ \t{SPACES}{INVISIBLE}]"  # A tab is a blank too, except in the indentation.
_LINE = re.compile(
    rf"""^(?P<indent>{_BLANK}*+)
    (?P<dash>[-{DASHES}•・](?={_GAP}|[{{｛]|op\b|$){_GAP}*+)?
    (?:(?P<key>["']?\w++(?:[,，]\ ?\w++)*+["']?)
    (?P<colon>{_GAP}*+[:：∶](?!:)(?:[\ \t]++|{_GAP}*+)))?
    (?P<value>.*)""",
    re.MULTILINE | re.VERBOSE,
)
_QUOTED = re.compile(r""""(?:\\.|[^"\\])*+"|'(?:''|[^'])*+'""", re.DOTALL)
_NO_VALUE = re.compile(r"(?:&\S+)?\s*(?:[#＃].*)?")
_BLOCK_HEADER = re.compile(rf"[|｜>＞][-+－\d]*{_GAP}*(?=$|#)")
_FLOW_START = tuple("[{［｛【")
_IN_FLOW = re.compile(
    rf"""{LITERAL}|(?<!\S)\#.*|(?P<comment>＃).*|(?P<curly>{CURLY_STRING})
    |(?<=[{{｛,，])\ *+\w++(?P<colon>:)(?=\S)|(?P<mark>[：，、｛｝［］【】{SPACES}{INVISIBLE}])
    |(?P<tuple>[(（][-\d.,，\ ]*+[)）])""",
    re.VERBOSE,
)
# Where a flow mapping holds prose, only the marks round its keys are YAML's.
_ROUND_KEYS = re.compile(rf"([{{｛,，]){_BLANK}*+(\w++){_BLANK}*+[:：]|[}}｝](?= *$)", re.ASCII)
# Code that YAML would take for a list, a block, a tag or a mapping.
_MISREAD = re.compile(r"[\[{|]|!(?!!)|\($|(?!['\"&*>#])(?:(?! #).)*: ")


def _ascii(text: str) -> str:
    return text if text.isascii() else "".join(map(folded, text))


def _flow(text: str, start: int, end: int, section: str) -> Iterator[Edit]:
    if section in ("", "params"):
        is_wide = re.match(rf"｛|{{{_BLANK}*\w+{_BLANK}*：", text[start:end])
        for each in _ROUND_KEYS.finditer(text, start, end) if is_wide else ():
            yield *each.span(), (folded(each[1]), slice(*each.span(2)), ": ") if each[1] else ["}"]
        return
    for each in _IN_FLOW.finditer(text, start, end):
        if kind := each.lastgroup:
            old = each[kind]
            if kind != "tuple":
                mark = {"＃": " #", ":": ": ", "：": ": "}.get(old) or folded(old[0])
                yield *each.span(kind), [straight(old) if kind == "curly" else mark]
            elif section in ("samples", "example"):
                yield *each.span(), [f"[{_ascii(old[1:-1])}]"]


def _value(line: re.Match[str], section: str, is_code: bool, column: int) -> Iterator[Edit]:
    value, (start, end) = line["value"].rstrip(), line.span("value")
    if header := _BLOCK_HEADER.match(value):
        yield start, start + header.end(), [_ascii(header[0])]
    elif is_code and _MISREAD.match(value):
        yield start, start, [">-\n" + " " * (column + 1)]
    elif section in PROSE_KEYS:
        return
    elif not is_code and (value.startswith(_FLOW_START) or section == "samples"):
        yield from _flow(line.string, start, end, section)
    elif section != "params" and re.fullmatch(CURLY_STRING, value):
        yield start, end, [straight(value)]


def _edits(text: str) -> Iterator[Edit]:
    # An ideographic space looks like two, unless an entry's keys are indented by two of them.
    wide = " " if re.search(r"^\W+op\b.*\n\u3000\u3000\w", text, re.MULTILINE) else "  "
    top = inf  # The column of the dash that starts an entry.
    section, section_column = "", inf  # The key of the entry that the line belongs to.
    # A value continues on the lines that are indented further than its key, or that it quotes.
    value_column, is_flow, quoted_until = inf, False, 0
    for line in _LINE.finditer(text):
        dash, key, value = line["dash"], line["key"], line["value"]
        indent = _ascii(line["indent"].replace("\u3000", wide))
        is_indented = len(line[0]) - len(line[0].lstrip(" ")) > value_column
        if line.start() < quoted_until or (is_indented and section in (*PROSE_KEYS, "params", "")):
            continue
        column = len(indent)
        yield *line.span("indent"), [indent]
        if column > value_column or not (dash or key or value.startswith(_FLOW_START)):
            if column <= value_column and re.match(r"＃|```\w*$", value):
                yield line.start("value"), line.start("value") + 1, ["#"]
            elif is_flow:
                yield from _flow(text, line.end("indent"), line.end(), section)
            continue
        if dash:
            if column <= (top := min(top, column)):
                section, section_column = "", inf
            dash = "-" + (_ascii(dash[1:]) or " " * bool(value or key))
            yield *line.span("dash"), [dash]
            column += len(dash) * bool(key)
        elif not key and top == inf:
            return  # The whole file is one flow sequence, as JSON is.
        is_nested = column > section_column
        if key:
            if not is_nested:
                section, section_column = _ascii(key).strip("\"'"), column
            colon = _ascii(line["colon"])
            yield *line.span("colon"), [colon + " " * (colon.endswith(":") and bool(value))]
        is_code = bool(key) and section in _CODE_KEYS and is_nested == (section == "backward")
        is_flow = value.startswith(_FLOW_START) and not is_code and section not in PROSE_KEYS
        is_text = is_code or section in PROSE_KEYS or (is_nested and section == "params")
        value_column = column if is_text or not _NO_VALUE.fullmatch(value) else inf
        if quoted := _QUOTED.match(text, line.start("value")):
            quoted_until = quoted.end()
        elif value and not (is_nested and key and section == "params" and value[0] != "｜"):
            yield from _value(line, section, is_code, column)


def mend_layout(source: Source) -> Source:
    """The file with the dashes, colons, brackets, spaces and quotes that YAML needs."""
    text = source.text
    return source.edited([edit for edit in _edits(text) if edit[2] != [text[edit[0] : edit[1]]]])
