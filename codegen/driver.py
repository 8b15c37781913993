"""Runs the generator's stages in order, from a registry file to the code of each op."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from .back.api import OpCode, op_code
from .diagnostics import Mistake, Report
from .front.check import check_registry
from .front.dialects.items import translate_items
from .front.natives import Natives
from .front.reader import read_items, read_library_items
from .ir.model import LIBRARY, Registry
from .middle.lower import Refused


@dataclass(frozen=True)
class Compiled:
    registry: Registry
    codes: tuple[OpCode, ...]  # In the file's order.


def load_library(path: Path, *, is_sound: bool = False) -> Registry:
    """Reads the library's registry, as the base of a user's. Raises RegistryError.

    The installed one is sound, since the library was built from it, and so needs less checking.
    """
    report = Report()
    items = read_library_items(path, report)
    registry = check_registry(path, items, LIBRARY, None, Natives(), report, is_sound=is_sound)
    report.raise_if_any()
    return registry


def compile_registry(
    path: Path, name: str, base: Registry | None, natives: Natives, label: str | None = None
) -> Compiled:
    """Checks a registry file, and prepares the code of each of its ops.

    Raises RegistryError with all of the file's mistakes, including those that only inlining shows.
    """
    report = Report()
    items = read_items(path, report)
    if base:
        items = translate_items(items, [*base.entries.values()], report)
    registry = replace(
        check_registry(path, items, name, base, natives, report), label=label or name
    )
    codes = []
    for op in registry.ops.values():
        with report.catching(op.entry.name, op.entry.location):
            try:
                codes.append(op_code(op, registry))
            except Refused as error:
                raise Mistake(op.entry.body_text.at(), str(error)) from None
    report.raise_if_any()
    return Compiled(registry, tuple(codes))
