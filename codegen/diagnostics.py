"""Mistakes in a registry, reported as a compiler reports them."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass(frozen=True, order=True)
class Location:
    """A place in a file. Lines and columns count from 1."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Mistake(Exception):
    """One thing wrong with an entry."""

    def __init__(self, location: Location, cause: str) -> None:
        super().__init__(cause)
        self.location = location
        self.cause = cause


class RegistryError(Exception):
    """All the mistakes in a registry, one to a line."""


@dataclass
class Report:
    """Collects mistakes, so that one run shows all of them."""

    found: list[tuple[Location, str]] = field(default_factory=list)

    def add(self, location: Location, op: str, cause: str) -> None:
        self.found.append((location, f"op '{op}': {cause}" if op else cause))

    @contextmanager
    def catching(self, op: str, location: Location) -> Iterator[None]:
        """Notes a mistake made inside the block, and carries on after it."""
        try:
            yield
        except Mistake as mistake:
            self.add(mistake.location, op, mistake.cause)
        except RecursionError:
            self.add(location, op, "this is nested too deeply")

    def raise_if_any(self) -> None:
        if self.found:
            lines = [f"{location}: error: {text}" for location, text in sorted(set(self.found))]
            raise RegistryError("\n".join(lines))


def unknown(what: str, name: str, valid: Iterable[str]) -> str:
    """Says that a name is unknown, with the nearest valid one, or with all of a few."""
    names = sorted(valid)
    if nearest := difflib.get_close_matches(name, names, n=1):
        return f"unknown {what} '{name}'; did you mean '{nearest[0]}'?"
    if 0 < len(names) <= 20:
        return f"unknown {what} '{name}'; expected one of: {', '.join(names)}"
    return f"unknown {what} '{name}'"
