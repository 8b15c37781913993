"""Declares the hand-written C++ functions that some ops call.

A shard includes no header of shape functions, views or composites. So a new one of those recompiles
only the shards that call it.
"""

from __future__ import annotations

from collections.abc import Iterable

from ..ir.model import LIBRARY, Body, Registry
from ..ir.terms import Kind
from . import cpp
from .api import OpCode

_ROLES = {Body.KERNEL: "shapes", Body.VIEW: "views"}


def declarations(codes: Iterable[OpCode], registry: Registry) -> dict[str, list[str]]:
    """The statements to write, without their semicolons, by C++ namespace."""
    found: dict[str, list[str]] = {}
    for code in codes:
        entry, formula = code.entry, code.op.formula
        if formula is None or formula.result.kind is not Kind.NATIVE:
            continue
        if entry.body is Body.COMPOSITE:
            declaration = cpp.Signature(entry, entry.name).declaration
            found.setdefault(f"{LIBRARY}::composites", []).append(declaration)
            continue
        role = _ROLES[entry.body]
        library_lines = found.setdefault(f"{LIBRARY}::{role}", [])
        name = f"{role}::{formula.result.name}"
        if own := registry.name != LIBRARY and registry.prototypes.get(f"{registry.name}::{name}"):
            # The registry's own namespace would otherwise hide the library's of the same role.
            using = f"using namespace ::{LIBRARY}::{role}"
            found.setdefault(f"{registry.name}::{role}", [using]).extend(own)
        else:
            library_lines.extend(registry.prototypes.get(f"{LIBRARY}::{name}", ()))
    return {namespace: list(dict.fromkeys(lines)) for namespace, lines in found.items()}
