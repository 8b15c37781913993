"""Mistakes in a registry, reported as a compiler reports them."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each mistake costs a search for the nearest valid name, so one check reports at most this many.
MAX_MISTAKES_AT_ONCE = 50


@dataclass(frozen=True, order=True)
class Location:
    """A place in a file. Lines and columns count from 1."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Mistake(Exception):
    """One thing wrong with an entry, and any others that were found along with it."""

    def __init__(self, location: Location, cause: str) -> None:
        super().__init__(cause)
        self.causes = {location: cause}

    def along_with(self, others: Iterable[Mistake]) -> Mistake:
        for other in islice(others, MAX_MISTAKES_AT_ONCE):
            self.causes = other.causes | self.causes
        return self


class AlreadyReported(Exception):
    """Stops work that depends on something whose own mistake has already been reported."""


class RegistryError(Exception):
    """All the mistakes in a registry, one to a line."""


def check_each(items: Iterable[Item], check: Callable[[Item], Result]) -> list[Result]:
    """Checks every item before it raises, so that one mistake does not hide the next."""
    results, mistakes = [], []
    for item in items:
        try:
            results.append(check(item))
        except Mistake as mistake:
            mistakes.append(mistake)
            if len(mistakes) == MAX_MISTAKES_AT_ONCE:
                break
    if mistakes:
        raise mistakes[0].along_with(mistakes[1:])
    return results


@dataclass
class Report:
    """Collects mistakes, so that one run shows all of them."""

    found: list[tuple[Location, str]] = field(default_factory=list)
    # The ops that have a mistake. Later stages skip them.
    faulty: set[str] = field(default_factory=set)

    def add(self, location: Location, op: str, cause: str) -> None:
        text = f"op '{op}': {cause}" if op else cause
        # Causes quote the registry, and each must stay on one line.
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
        self.found.append((location, text))
        self.faulty.add(op)

    @contextmanager
    def catching(self, op: str, location: Location) -> Iterator[None]:
        """Notes a mistake made inside the block, and carries on after it."""
        try:
            yield
        except Mistake as mistake:
            for where, cause in mistake.causes.items():
                self.add(where, op, cause)
        except AlreadyReported:
            self.faulty.add(op)
        except RecursionError:
            self.add(location, op, "this is nested too deeply")

    def raise_if_any(self) -> None:
        if self.found:
            lines = [f"{location}: error: {text}" for location, text in sorted(set(self.found))]
            raise RegistryError("\n".join(lines))


def nearest(name: str, valid: Iterable[str]) -> str | None:
    by_lower_case = {each.lower(): each for each in sorted(valid)}
    matches = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None


def unknown(what: str, name: str, valid: Iterable[str]) -> str:
    """The message for an unknown name. It suggests a valid one, or lists them if they are few."""
    names = sorted(valid)
    if meant := nearest(name, names):
        return f"unknown {what} '{name}'; did you mean '{meant}'?"
    if 0 < len(names) <= 40:
        return f"unknown {what} '{name}'; expected one of: {', '.join(names)}"
    return f"unknown {what} '{name}'"
