"""A registry file as YAML nodes that remember where they stand."""

from __future__ import annotations

import re
import textwrap
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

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


# New text, a slice of the old text, or new text with the old offset that it stands for.
Part = str | slice | tuple[str, int]
# A start, an end, and what replaces the text between them.
Edit = tuple[int, int, Sequence[Part]]


def _edited(text: str, edits: Iterable[Edit]) -> tuple[str, list[int]]:
    """The new text, and the old offset of each of its characters and of its end.

    The edits come in order. One that overlaps an earlier one is left out.
    """
    pieces: list[str] = []
    origins: list[int] = []
    done = 0
    for start, end, parts in (*edits, (len(text), len(text), ())):
        if start >= done:
            for part in (slice(done, start), *parts):
                if isinstance(part, slice):
                    pieces.append(text[part])
                    origins += range(len(text))[part]
                else:
                    new, origin = (part, start) if isinstance(part, str) else part
                    pieces.append(new)
                    origins += [origin] * len(new)
            done = end
    return "".join(pieces), [*origins, len(text)]


@dataclass(frozen=True)
class Source:
    file: str
    text: str
    # After `edited`, the file as it was, and the offset there of each character.
    before: tuple[Source, list[int]] | None = field(default=None, compare=False)

    def edited(self, edits: Sequence[Edit]) -> Source:
        if not edits:
            return self
        text, origins = _edited(self.text, edits)
        return Source(self.file, text, (self, origins))

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(each.end() for each in re.finditer("\n", self.text))]

    def location(self, offset: int) -> Location:
        if self.before:
            return self.before[0].location(self.before[1][min(offset, len(self.text))])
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
    # After `edited`, the text as it was, and the offset there of each character.
    before: tuple[Text, list[int]] | None = field(default=None, compare=False)

    def edited(self, edits: Sequence[Edit]) -> Text:
        """A changed text, whose characters still know where they were typed."""
        if not edits:
            return self
        value, origins = _edited(self.value, edits)
        return self if value == self.value else replace(self, value=value, before=(self, origins))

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
        if self.before:
            return self.before[0].at(self.before[1][min(offset, len(self.value))])
        head = self.value[:offset]
        before = len(head) - sum(map(head.count, _BLANKS))
        return self.source.location(self._places[min(before, len(self._places) - 1)])

    @property
    def is_folded(self) -> bool:
        """Whether YAML has joined several lines of the file into one."""
        lines = self.source.text[self.start : self.end].strip().count("\n")
        return self.style != "|" and lines > (self.style == ">")


class EditedScalar(yaml.ScalarNode):
    """Stands in the place of a scalar whose text has been changed."""

    def __init__(self, raw: yaml.Node, text: Text) -> None:
        style = "|" if "\n" in text.value else ""
        # With the tag that YAML would give it, a number is written back without quotes.
        tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, text.value, (True, False))
        super().__init__(tag, text.value, raw.start_mark, raw.end_mark, style)
        self.text = text


class EditedMapping(yaml.MappingNode):
    """Stands in the place of a mapping in which something has been changed."""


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

    def with_text(self, text: Text) -> Node:
        is_same = self.is_scalar and text.value == self.raw.value
        return self if is_same else Node(EditedScalar(self.raw, text), self.source)

    def with_items(self, items: Sequence[Node]) -> Node:
        raw, value = self.raw, [item.raw for item in items]
        if value == raw.value:
            return self
        new = yaml.SequenceNode("tag:yaml.org,2002:seq", value, raw.start_mark, raw.end_mark, True)
        return Node(new, self.source)

    def with_pairs(self, pairs: Iterable[tuple[Node, Node]]) -> Node:
        raw, value = self.raw, [(key.raw, each.raw) for key, each in pairs]
        if value == raw.value:
            return self
        return Node(EditedMapping(raw.tag, value, raw.start_mark, raw.end_mark), self.source)

    def text(self, what: str) -> Text:
        if isinstance(self.raw, EditedScalar):
            return self.raw.text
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

    def node_pairs(self, what: str) -> list[tuple[Node, Node]]:
        if not self.is_mapping:
            raise Mistake(self.location, f"{what} must be a mapping (`key: value`)")
        pairs = [(Node(key, self.source), Node(each, self.source)) for key, each in self.raw.value]
        for (name, value), (key, following) in pairwise(pairs):
            # In `{x: f(a, b)}`, YAML sees the value `f(a`, and a key `b)` with an empty value.
            is_cut = following.raw.value == "" and value.is_scalar and key.is_scalar
            if is_cut and value.raw.value.count("(") > value.raw.value.count(")"):
                kind = "text" if name.raw.value in ("args", "output", "doc") else "formula"
                cause = "between { and }, YAML ends a value at its first comma"
                raise Mistake(value.location, f"{cause}; put the {kind} in quotes")
        return pairs

    def pairs(self, what: str) -> list[tuple[Text, Node]]:
        return [(key.text("a key"), value) for key, value in self.node_pairs(what)]

    def mapping(self, what: str, keys: Iterable[str], key_kind: str = "key") -> dict[str, Node]:
        found: dict[str, Node] = {}

        def add(pair: tuple[Text, Node]) -> None:
            check_key(pair[0], keys, found, key_kind)
            found[pair[0].value] = pair[1]

        check_each(self.pairs(what), add)
        return found

    def as_written(self) -> str:
        """The lines of a top-level item, without the comments that follow it.

        Saved programs compare this text, so an item that has been edited is written anew.
        """
        if isinstance(self.raw, EditedMapping):
            alone = yaml.SequenceNode("tag:yaml.org,2002:seq", [self.raw])
            return str(yaml.serialize(alone, allow_unicode=True, width=1 << 20))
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
