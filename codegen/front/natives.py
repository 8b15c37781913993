"""Finds the hand-written C++ functions that entries may name, so a typo is no compiler error."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

_NAMESPACE = re.compile(r"^namespace ([\w:]+) \{$", re.MULTILINE)
_ANONYMOUS = re.compile(r"^namespace \{$.*?^\}  // namespace$", re.MULTILINE | re.DOTALL)
_FUNCTION = re.compile(r"^(?!template|static_assert)\w[\w:<>, ]* (\w+)\(", re.MULTILINE)


@dataclass(frozen=True)
class Natives:
    """Function names by role. None where no source was given, which turns the check off."""

    shapes: frozenset[str] | None = None
    views: frozenset[str] | None = None
    kernels: frozenset[str] | None = None
    primitives: frozenset[str] | None = None


def scan_natives(paths: Iterable[Path]) -> Natives:
    """Reads sources in the project's format, each by the namespace that it opens first."""
    found: dict[str, set[str]] = {}
    for path in paths:
        text = path.read_text(encoding="utf-8")
        if namespace := _NAMESPACE.search(text):
            role = namespace[1].rpartition("::")[2]
            text = re.sub(r"^template <[^>]*> ", "", _ANONYMOUS.sub("", text), flags=re.MULTILINE)
            found.setdefault(role, set()).update(_FUNCTION.findall(text))
    roles = ("shapes", "views", "kernels", "math")
    return Natives(*(frozenset(found[role]) if role in found else None for role in roles))
