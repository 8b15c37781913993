"""A registry file as YAML nodes that remember where they stand."""

from __future__ import annotations

import codecs
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import yaml

from ..diagnostics import Location, Mistake, Report, unknown

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


@dataclass(frozen=True)
class Source:
    file: str
    text: str

    def location(self, offset: int) -> Location:
        line_start = self.text.rfind("\n", 0, offset) + 1
        return Location(self.file, self.text.count("\n", 0, offset) + 1, offset - line_start + 1)


@dataclass(frozen=True)
class Text:
    """A YAML scalar."""

    value: str
    source: Source
    start: int
    end: int

    def at(self, offset: int = 0) -> Location:
        """Where a character of the value stands, whatever quoting and folding surround it."""
        text, position = self.source.text, self.start
        if text[position : position + 1] in ("|", ">"):
            position = text.find("\n", position) + 1
        found = self.start
        for character in self.value[:offset] + self.value[offset:].lstrip()[:1]:
            if not character.isspace() and (at := text.find(character, position, self.end)) >= 0:
                found, position = at, at + 1
        return self.source.location(found)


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
        if not self.is_scalar:
            raise Mistake(self.location, f"{what} must be text; quote it if it starts with [ or {{")
        text = Text(self.raw.value, self.source, self.raw.start_mark.index, self.raw.end_mark.index)
        for offset, character in enumerate(text.value):
            if (character < " " and character not in "\t\n") or "\ud800" <= character <= "\udfff":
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
        for key, value in self.pairs(what):
            check_key(key, keys, found, key_kind)
            found[key.value] = value
        return found

    def as_written(self) -> str:
        """The lines of a top-level item, without the comments that follow it."""
        text, end = self.source.text, self.raw.end_mark.index
        first = text.rfind("\n", 0, self.raw.start_mark.index) + 1
        lines = text[first:end].split("\n")
        while len(lines) > 1 and lines[-1].strip()[:1] in ("", "#"):
            lines.pop()
        return textwrap.dedent("\n".join(line.rstrip() for line in lines)) + "\n"


def check_key(key: Text, valid: Iterable[str], seen: Iterable[str], kind: str = "key") -> None:
    if key.value not in valid:
        raise Mistake(key.at(), unknown(kind, key.value, valid))
    if key.value in seen:
        raise Mistake(key.at(), f"duplicate {kind} '{key.value}'")


def _decode(data: bytes, file: str) -> str:
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS if data.startswith(mark)), "utf-8")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(encoding, errors="replace")
        where = Source(file, before).location(len(before))
        raise Mistake(
            where, f"the file is not valid {encoding.upper()}; save it as UTF-8"
        ) from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _compose(source: Source) -> yaml.Node | None:
    try:
        root: yaml.Node | None = yaml.compose(source.text, yaml.SafeLoader)
    except yaml.reader.ReaderError as error:
        cause = f"bad YAML: the character U+{error.character:04X} is not allowed"
        raise Mistake(source.location(error.position), cause) from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = f"bad YAML: {error.problem}"
        if error.context and error.context_mark:
            cause += f" ({error.context} from line {error.context_mark.line + 1})"
        raise Mistake(source.location(mark.index if mark else 0), cause) from None
    return root


def read_items(path: Path, report: Report) -> list[Node]:
    """The items of the file's top-level list, or none if it cannot be read."""
    start = Location(str(path), 1, 1)
    with report.catching("", start):
        try:
            data = path.read_bytes()
        except OSError as error:
            raise Mistake(start, f"cannot read the file: {error.strerror}") from None
        source = Source(str(path), _decode(data, str(path)))
        root = _compose(source)
        return [] if root is None else Node(root, source).items("a registry (`- op: NAME`, ...)")
    return []
