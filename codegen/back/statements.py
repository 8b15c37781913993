"""Prints the steps of a formula that is not fused as C++ statements."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ..ir.formulas import (
    Assertion,
    Assignment,
    Branch,
    Formula,
    Loop,
    Merge,
    Release,
    Step,
    all_steps,
    roots_of,
)
from ..ir.model import TENSORS, Base, Type
from ..ir.terms import Kind, Term, walk
from . import cpp


class Expressions(Protocol):
    """What prints the terms within the statements."""

    def text(self, node: Term) -> str: ...

    def typed(self, node: Term, type_: Type) -> str: ...

    def condition(self, test: Term, *, outcome: bool) -> str: ...


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _defined(steps: Iterable[Step]) -> set[Term | None]:
    """The LOCALs that these steps declare, apart from those of their nested blocks."""
    found: set[Term | None] = set()
    for step in steps:
        if isinstance(step, Assignment):
            found.add(step.local)
        elif isinstance(step, Branch | Loop):
            found.update(merge.local for merge in step.merges)
    return found


def _appends(loop: Loop) -> dict[Term | None, Term]:
    """For each step of the body that is the last to read a list and extends it, that list.

    Such a step takes the list over. Copying it would make a loop that appends quadratic.
    """
    owned = _defined(loop.body) | {merge.local for merge in loop.merges}
    found = {}
    for position, step in enumerate(loop.body):
        if isinstance(step, Assignment) and step.value.kind is Kind.BUILTIN:
            first, *others = step.value.args
            if step.value.name == "join" and first.type == TENSORS and first in owned:
                later = [*roots_of(loop.body[position + 1 :]), *(m.second for m in loop.merges)]
                if first not in walk([*others, *later]):
                    found[step.local] = first
    return found


@dataclass(frozen=True)
class _Printer:
    terms: Expressions
    used: set[Term]
    mutable: set[Term | None]
    appends: dict[Term | None, Term]

    def block(self, steps: Sequence[Step]) -> list[str]:
        return [line for step in steps for line in self._step(step)]

    def _step(self, step: Step) -> list[str]:
        text = self.terms.text
        match step:
            case Assertion():
                shown = ", ".join(f'{{"{name}", {text(value)}}}' for name, value in step.shown)
                return [
                    f"if ({self.terms.condition(step.condition, outcome=False)}) {{",
                    f"  formula::fail_assert(info, {cpp.string(step.text)}, {{{shown}}});",
                    "}",
                ]
            case Assignment(local, value) if local is not None and local in self.used:
                code = text(value)
                if source := self.appends.get(local):
                    code = f"formula::join(std::move({text(source)}), {text(value.args[1])})"
                declared = f"{cpp.value_type(local.type)} {text(local)}"
                return [f"{'const ' * (local not in self.mutable)}{declared} = {code};"]
            case Assignment():
                return [f"static_cast<void>({text(step.value)});"]
            case Release(local):
                return [f"{text(local)} = {cpp.value_type(local.type)}();"] * (local in self.used)
            case Branch():
                return self._branch(step)
            case Loop():
                return self._loop(step)

    def _branch(self, step: Branch) -> list[str]:
        merges = [merge for merge in step.merges if merge.local in self.used]

        def path(steps: Sequence[Step], side: Callable[[Merge], Term]) -> list[str]:
            lines = self.block(steps)
            for merge in step.merges:
                value = self.terms.typed(side(merge), merge.local.type)
                if merge in merges:
                    lines.append(f"{self.terms.text(merge.local)} = {value};")
                elif side(merge).kind is not Kind.CONST:
                    lines.append(f"static_cast<void>({value});")
            return _indented(lines)

        lines = []
        for merge in merges:
            type_ = merge.local.type
            start = " = 0" if type_.base in (Base.PADDING, Base.SCALAR) else "{}"
            lines.append(f"{cpp.value_type(type_)} {self.terms.text(merge.local)}{start};")
        lines.append(f"if ({self.terms.text(step.test)}) {{")
        lines += path(step.then, lambda merge: merge.first)
        if otherwise := path(step.otherwise, lambda merge: merge.second):
            lines += ["} else {", *otherwise]
        return [*lines, "}"]

    def _loop(self, step: Loop) -> list[str]:
        text, typed = self.terms.text, self.terms.typed
        lines = []
        for merge in step.merges:
            declared = f"{cpp.value_type(merge.local.type)} {text(merge.local)}"
            lines.append(f"[[maybe_unused]] {declared} = {typed(merge.first, merge.local.type)};")
        changed = [merge for merge in step.merges if merge.second is not merge.local]
        names = [text(merge.local) for merge in changed]
        values = []
        for merge in changed:
            others = walk(each.second for each in changed if each is not merge)
            is_spent = merge.second in self.appends and merge.second not in others
            is_spent &= merge.second in _defined(step.body)
            value = typed(merge.second, merge.local.type)
            values.append(f"std::move({value})" if is_spent else value)
        updates = [f"{name} = {value};" for name, value in zip(names, values, strict=True)]
        if {merge.local for merge in changed}.intersection(walk(m.second for m in changed)):
            # As in `a, b = b, a`, every new value is worked out before any is stored.
            types = ", ".join(cpp.value_type(merge.local.type) for merge in changed)
            updates = [f"std::tie({', '.join(names)}) = std::tuple<{types}>({', '.join(values)});"]
        counter = f"[[maybe_unused]] const int64_t {text(step.counter)}"
        head = f"for ({counter} : formula::Range({text(step.count)})) {{"
        return [*lines, head, *_indented([*self.block(step.body), *updates]), "}"]


def statements(formula: Formula, terms: Expressions) -> list[str]:
    """The statements for a formula's steps, without its result."""
    steps = list(all_steps(formula.steps))
    appends = {k: v for loop in steps if isinstance(loop, Loop) for k, v in _appends(loop).items()}
    mutable = {*appends, *appends.values(), *(s.local for s in steps if isinstance(s, Release))}
    return _Printer(terms, set(walk(formula.roots)), mutable, appends).block(formula.steps)
