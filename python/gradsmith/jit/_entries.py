"""Whether two entries of a registry compute the same. The reader of programs asks here."""

from __future__ import annotations

import ast
import re
import warnings
from typing import Any

import yaml

# These keys concern the documentation, the tests, Python's names and distributed tensors.
_OF_NO_EFFECT = frozenset(
    ["doc", "reference", "samples", "surrogate", "python", "aliases", "shard"]
)
_TOKEN = re.compile(r""""[^"]*"|'[^']*'|[\w.]+|\S""")


class _Loader(yaml.BaseLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        """An alias stays a name, since its anchor may be in another entry."""
        if self.check_event(yaml.AliasEvent):
            return yaml.ScalarNode("", f"*{self.get_event().anchor}")  # type: ignore[no-untyped-call]
        return super().compose_node(parent, index)


def _meaning(value: Any) -> object:
    """Without comments, spacing, quotes and needless parentheses."""
    if isinstance(value, dict):
        return {key: _meaning(each) for key, each in value.items()}
    if isinstance(value, list):
        return _meaning(value[0]) if len(value) == 1 else list(map(_meaning, value))
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.dump(ast.parse(value.strip()))
    except SyntaxError:
        return _TOKEN.findall(value)


def _facts(text: str) -> dict[str, object]:
    loaded = yaml.load(text.rstrip().removesuffix(","), _Loader)
    (entry,) = loaded if isinstance(loaded, list) else [loaded]
    return {key: _meaning(value) for key, value in entry.items() if key not in _OF_NO_EFFECT}


def compute_the_same(stored: str, loaded: str) -> bool:
    try:
        old, new = _facts(stored), _facts(loaded)
    except (AttributeError, MemoryError, RecursionError, ValueError, yaml.YAMLError):
        return False
    if ("inplace" in old) != ("inplace" in new):  # That only adds an op, with a name of its own.
        old["inplace"] = new["inplace"] = None
    return old == new
