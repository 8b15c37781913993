"""Reads the items of a registry file. Bad YAML in one item does not hide the other items."""

from __future__ import annotations

import io
import json
import re
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path

import yaml

from ..diagnostics import Location, Mistake, Report
from .dialects.layout import mend_layout
from .helpers import checking_helper
from .source import Node, Source

MAX_FILE_BYTES = 4 << 20
# This counts aliases as written out, since a few lines of them can stand for billions of values.
MAX_ENTRY_LENGTH = 100_000
MAX_NESTING = 20

_ITEM = re.compile(r"^( *)-(?=\s)", re.MULTILINE)
_NAME = re.compile(r"""^[ \t{-]*(op|helper) *:\s*["']?(\w+)""", re.MULTILINE)
_REGISTRY = "a registry (`- op: NAME`, ...)"
# The advice to add to PyYAML's message, by a part of that message.
_ADVICE = {
    "'\\t'": "indent with spaces, not tabs",
    "undefined alias": "quote text that starts with `*`; in 'shapes', leading axes are `...`",
    "cannot start any token": "put the text in quotes",
    "found '?'": "indent an entry's keys alike, so that each stands under the word `op`",
    "mapping values": "check the indentation, and quote text that holds ': '",
}


class _Loader(yaml.SafeLoader):
    """Takes a tab for a space unless it indents, as YAML does and PyYAML does not.

    The scanner decides by `peek` and copies from its buffer, so a value keeps its tabs.
    """

    def __init__(self, text: str) -> None:
        super().__init__(text)
        indentation_or_tab = re.compile(r"(^[ \t]++(?=[^#\n]))|\t", re.MULTILINE)
        self._spaced = indentation_or_tab.sub(lambda each: each[1] or " ", text) + "\0"

    def peek(self, index: int = 0) -> str:
        return self._spaced[self.pointer + index]


def _decode(data: bytes) -> str:
    """Decodes UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, and any line ending."""
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()


def _read(path: Path) -> Source:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        cause = f"cannot read the file: {error.strerror}"
        raise Mistake(Location(str(path), 1, 1), cause) from None
    if len(data) > MAX_FILE_BYTES:
        cause = f"a registry has at most {MAX_FILE_BYTES >> 20} MiB; split it"
        raise Mistake(Location(str(path), 1, 1), cause)
    try:
        return Source(str(path), _decode(data))
    except UnicodeDecodeError as error:
        before = _decode(error.object[: error.start])
        cause = f"the file is not valid {error.encoding.upper()}; save it as UTF-8"
        raise Mistake(Source(str(path), before).location(len(before)), cause) from None


def _bad_yaml(error: yaml.MarkedYAMLError, source: Source) -> Mistake:
    mark = error.problem_mark or error.context_mark
    cause = f"bad YAML: {error.problem}"
    if error.context and error.context_mark:
        cause += f" ({error.context} from line {source.location(error.context_mark.index).line})"
        if "quoted scalar" in error.context and "end of stream" in cause:
            mark, cause = error.context_mark, "bad YAML: this quote is never closed"
    cause += next((f"; {advice}" for part, advice in _ADVICE.items() if part in cause), "")
    return Mistake(source.location(mark.index if mark else 0), cause)


def _compose(source: Source, start: int, end: int, anchors: dict[str, yaml.Node]) -> Node | None:
    """The YAML of one stretch of the file, with positions that count from the file's start."""
    try:
        loader = _Loader(source.text[start:end])
    except yaml.reader.ReaderError as error:
        cause = f"bad YAML: the character U+{error.character:04X} is not allowed"
        raise Mistake(source.location(start + error.position), cause) from None
    loader.index, loader.anchors = start, anchors
    try:
        root = loader.get_single_node()
    except yaml.MarkedYAMLError as error:
        raise _bad_yaml(error, source) from None
    except (ValueError, OverflowError):
        cause = "bad YAML: this number is out of range"
        raise Mistake(source.location(loader.index), cause) from None
    return None if root is None else Node(root, source)


def _read_items_separately(source: Source, report: Report) -> list[Node]:
    """Reads each item by itself, so that bad YAML in one hides no mistake in the others."""
    dashes = list(_ITEM.finditer(source.text))
    starts = [0, *(dash.start() for dash in dashes[1:] if dash[1] == dashes[0][1])]
    items: list[Node] = []
    anchors: dict[str, yaml.Node] = {}
    for start, end in zip(starts, [*starts[1:], len(source.text)], strict=True):
        found = _NAME.search(source.text, start, end)
        kind, name = found.groups() if found else ("", "")
        as_helper = checking_helper(name, report) if kind == "helper" else nullcontext()
        with report.catching(name, source.location(start)), as_helper:
            if root := _compose(source, start, end, anchors):
                items += root.items(_REGISTRY)
    return items


def _length(node: Node, depth: int, known: dict[tuple[yaml.Node, int], int]) -> int:
    """The node's size with its aliases written out: its characters, plus one for each value."""
    if node.is_scalar:
        return 1 + len(node.raw.value)
    if depth == MAX_NESTING:
        raise Mistake(node.location, f"this is nested more than {MAX_NESTING} deep")
    if (node.raw, depth) not in known:
        parts = chain.from_iterable(node.raw.value) if node.is_mapping else node.raw.value
        lengths = (_length(Node(part, node.source), depth + 1, known) for part in parts)
        known[node.raw, depth] = 1 + sum(lengths)
    return known[node.raw, depth]


def _within_limits(items: list[Node], report: Report) -> list[Node]:
    kept = []
    known: dict[tuple[yaml.Node, int], int] = {}
    for item in items:
        with report.catching("", item.location):
            if _length(item, 0, known) > MAX_ENTRY_LENGTH:
                cause = f"an entry has at most {MAX_ENTRY_LENGTH} characters, aliases written out"
                raise Mistake(item.location, cause)
            kept.append(item)
    return kept


def read_items(path: Path, report: Report) -> list[Node]:
    """The items of the file's top-level list that can be read."""
    items: list[Node] = []
    start = Location(str(path), 1, 1)
    with report.catching("", start):
        source = mend_layout(_read(path))
        try:
            root = _compose(source, 0, len(source.text), {})
        except Mistake:
            items = _read_items_separately(source, report)
            if not report.found:
                raise
        else:
            if root and root.is_mapping:
                cause = "must be a list; start each entry with `- `, and indent its other lines"
                raise Mistake(root.location, f"{_REGISTRY} {cause}")
            items = root.items(_REGISTRY) if root else []
            if not items:
                raise Mistake(start, "the registry is empty; an entry starts with `- op: NAME`")
    return _within_limits(items, report)


def read_library_items(path: Path, report: Report) -> list[Node]:
    """The same for the library's registry, which every build of a user's ops reads as its base.

    libyaml parses it ten times as fast, but explains a mistake less well.
    """
    with suppress(Mistake, yaml.YAMLError):
        source = _read(path)
        if yaml.__with_libyaml__ and (root := yaml.compose(source.text, yaml.CSafeLoader)):
            return Node(root, source).items(_REGISTRY)
    return read_items(path, report)
