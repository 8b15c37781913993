"""A registry file as YAML nodes that remember where they stand."""

from __future__ import annotations

import re
import textwrap
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import yaml

from ..diagnostics import Location, Mistake, check_each, unknown

# All that YAML's folding can add to a scalar or take from it.
_BLANKS = " \t\n\x85\u2028\u2029"
_ANCHOR_AND_TAG = re.compile(r"(?:[&!]\S*\s*)*")
# What spells one character of a scalar, by the scalar's style.
_SPELLINGS = {
    '"': re.compile(r"\\(?:x..|u.{4}|U.{8}|.)|.", re.DOTALL),
    "'": re.compile(r"''|.", re.DOTALL),
}
_VERBATIM = re.compile(r".", re.DOTALL)


def _is_blank(spelling: str) -> bool:
    if len(spelling) > 2:
        return chr(int(spelling[2:], 16)) in _BLANKS
    return spelling[-1] in _BLANKS + ("tnNLP" if spelling.startswith("\\") else "")


@dataclass(frozen=True)
class Source:
    file: str
    text: str

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(each.end() for each in re.finditer("\n", self.text))]

    def location(self, offset: int) -> Location:
        line = bisect_right(self._line_starts, offset)
        return Location(self.file, line, offset - self._line_starts[line - 1] + 1)


@dataclass(frozen=True)
class Text:
    """A YAML scalar."""

    value: str
    source: Source
    start: int
    end: int
    style: str  # The quote or block indicator, if it has one.

    @cached_property
    def _places(self) -> list[int]:
        """Where each character of the value that is no blank stands in the file."""
        text = self.source.text
        properties = _ANCHOR_AND_TAG.match(text, self.start, self.end)
        first, last = properties.end() if properties else self.start, self.end
        if self.style in _SPELLINGS:
            first, last = first + 1, last - 1
        elif self.style:
            first += len(text[first:last].partition("\n")[0])
        spellings = _SPELLINGS.get(self.style, _VERBATIM).finditer(text, first, last)
        return [each.start() for each in spellings if not _is_blank(each[0])] or [self.start]

    def at(self, offset: int = 0) -> Location:
        """Where a character of the value stands, whatever quoting and folding surround it."""
        head = self.value[:offset]
        before = len(head) - sum(map(head.count, _BLANKS))
        return self.source.location(self._places[min(before, len(self._places) - 1)])

    @property
    def is_folded(self) -> bool:
        """Whether YAML has joined several lines of the file into one."""
        lines = self.source.text[self.start : self.end].strip().count("\n")
        return self.style != "|" and lines > (self.style == ">")


@dataclass(frozen=True)
class Node:
    """Any YAML value. The accessors raise a Mistake if it is of another kind."""

    raw: yaml.Node
    source: Source

    @property
    def location(self) -> Location:
        return self.source.location(self.raw.start_mark.index)

    @property
    def is_scalar(self) -> bool:
        return isinstance(self.raw, yaml.ScalarNode)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.raw, yaml.MappingNode)

    def text(self, what: str) -> Text:
        if not isinstance(self.raw, yaml.ScalarNode):
            raise Mistake(self.location, f"{what} must be text; quote it if it starts with [ or {{")
        start, end = self.raw.start_mark.index, self.raw.end_mark.index
        text = Text(self.raw.value, self.source, start, end, self.raw.style or "")
        if self.raw.tag.startswith("!") or self.source.text.startswith("! ", start):
            cause = "YAML would drop this '!' and the word that it starts; quote the text"
            raise Mistake(self.location, f"{cause}, and in a formula write `~` for 'not'")
        for offset, character in enumerate(text.value):
            is_control = unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
            if is_control and character not in "\t\n":
                raise Mistake(text.at(offset), f"{what} holds the character {character!r}")
        return text

    def items(self, what: str) -> list[Node]:
        if not isinstance(self.raw, yaml.SequenceNode):
            raise Mistake(self.location, f"{what} must be a list")
        return [Node(item, self.source) for item in self.raw.value]

    def one_or_more(self, what: str) -> list[Text]:
        return [item.text(what) for item in ([self] if self.is_scalar else self.items(what))]

    def pairs(self, what: str) -> list[tuple[Text, Node]]:
        if not self.is_mapping:
            raise Mistake(self.location, f"{what} must be a mapping (`key: value`)")
        return [
            (Node(key, self.source).text("a key"), Node(value, self.source))
            for key, value in self.raw.value
        ]

    def mapping(self, what: str, keys: Iterable[str], key_kind: str = "key") -> dict[str, Node]:
        found: dict[str, Node] = {}

        def add(pair: tuple[Text, Node]) -> None:
            check_key(pair[0], keys, found, key_kind)
            found[pair[0].value] = pair[1]

        check_each(self.pairs(what), add)
        return found

    def as_written(self) -> str:
        """The lines of a top-level item, without the comments that follow it."""
        text, end = self.source.text, self.raw.end_mark.index
        first = text.rfind("\n", 0, self.raw.start_mark.index) + 1
        lines = text[first:end].split("\n")
        last = self.raw.value[-1][1]
        # In a block scalar, a line that starts with # is content.
        content = text[first : last.end_mark.index if isinstance(last, yaml.ScalarNode) else first]
        while len(lines) > content.rstrip().count("\n") + 1 and lines[-1].strip()[:1] in ("", "#"):
            lines.pop()
        return textwrap.dedent("\n".join(line.rstrip() for line in lines)) + "\n"


def check_key(key: Text, valid: Iterable[str], seen: Iterable[str], kind: str = "key") -> None:
    if key.value not in valid:
        raise Mistake(key.at(), unknown(kind, key.value, valid))
    if key.value in seen:
        raise Mistake(key.at(), f"duplicate {kind} '{key.value}'")
