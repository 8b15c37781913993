"""Mistakes in a registry, reported as a compiler reports them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice, takewhile
from operator import eq
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each mistake costs a search for the nearest valid name, so one check reports at most this many.
MAX_MISTAKES_AT_ONCE = 50

# Words that people use for one thing. Where only one of a group is valid, it is suggested.
_SYNONYMS = [
    set(group.split())
    for group in (
        *("axis axes dim dims", "keepdim keepdims keep_dims", "eps epsilon", "lambd lam lamda"),
        *("grad gradient dout", "out output result", "sin sine", "cos cosine", "tan tangent"),
        *("min a_min", "max a_max", "shape size", "range bounds", "values data"),
        *("bool boolean", "floats floating", "integers ints", "all any", "fp32 float32"),
        *("op name api", "args inputs arguments signature", "doc description docstring"),
        *("backward grad grads gradient gradients vjp", "samples tests", "reference ref"),
    )
]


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


def _shared(a: str, b: str) -> int:
    """The length of the start that two words have in common."""
    return len([*takewhile(bool, map(eq, a, b))])


def _is_slip(typed: str, meant: str, *, is_strict: bool) -> bool:
    """Whether one slip of the fingers turns `meant` into `typed`.

    With `is_strict`, short names and digits must match: `ln` is not `len`, nor `exp2` `exp`.
    """
    typed, meant = (re.sub(r"(?<=.)[-_ ](?=.)", "", each.lower()) for each in (typed, meant))
    head = _shared(typed, meant)
    tail = _shared(typed[head:][::-1], meant[head:][::-1])
    added, lost = typed[head : len(typed) - tail], meant[head : len(meant) - tail]
    if added == lost[::-1] and len(added) <= 2:
        return True
    if len(added) > 1 or len(lost) > 1 or not head:
        return False
    if not (added + lost).isalpha():
        return not is_strict and len(added) == len(lost) and len(meant) >= 5
    is_doubled = not lost and added == typed[head - 1]
    return is_doubled or len(meant) >= (5 if is_strict or (added and lost) else 3 if lost else 2)


def nearest(name: str, valid: Iterable[str], *, is_strict: bool = False) -> str | None:
    """The one valid name of which `name` is a known synonym or a typo, if there is just one."""
    names = {each for each in valid if each != name}
    tests: tuple[Callable[[str], bool], ...] = (
        lambda each: each.lower() == name.lower(),
        lambda each: any({name, each} <= group for group in _SYNONYMS),
        lambda each: _is_slip(name, each, is_strict=is_strict),
    )
    found = next((matches for test in tests if (matches := [*filter(test, names)])), [])
    return found[0] if len(found) == 1 else None


def unknown(what: str, name: str, valid: Iterable[str]) -> str:
    """The message for an unknown name. It suggests a valid one, or lists them if they are few."""
    names = {each for each in valid if name.startswith("_") or not re.match("_[^_]", each)}
    cause = f"unknown {what} '{name}'"
    # In a formula, nearly any wrong suggestion would compile.
    meant = nearest(name, names, is_strict=what in ("op", "name"))
    for first in sorted(names) if what == "name" else ():
        if name.startswith(first) and (second := name[len(first) :]) in names - {first}:
            return f"{cause}; for a product, write `{first} * {second}`"
    if meant:
        return f"{cause}; did you mean '{meant}'?"
    if 0 < len(names) <= 50:
        return f"{cause}; expected one of: {', '.join(sorted(names))}"
    return cause
