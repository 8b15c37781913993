"""Holds an op to its reference on calls that its samples do not make.

The calls come from a random walk. It starts at the samples, changes a few arguments of a call that
the op has accepted, and goes on from the new call too if the op accepts that.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass, replace
from random import Random

import numpy as np

from .._codegen.ir.model import Entry, Op, Registry
from .drawing import Drawer
from .references import expected_results
from .samples import REFUSALS, Arguments, Array, Case, are_finite, arguments, spelt
from .values import Subject, check_call

# An op may refuse most draws. This is the most that are made for each call that is wanted.
_DRAWS_PER_CALL = 10
# The most draws that an attribute gets in addition, if those did not vary it.
_FURTHER_DRAWS = 2000


@dataclass(frozen=True)
class Uses:
    """The names that a written reference uses, by what it does with them."""

    computed: frozenset[str]  # They take part in the result.
    asserted: frozenset[str]  # An `assert` reads them: they decide whether a call is valid.
    deleted: frozenset[str]  # A `del` says that they have no effect on the result.

    @staticmethod
    def of(entry: Entry) -> Uses:
        computed: set[str] = set()
        asserted: set[str] = set()
        deleted: set[str] = set()
        rebound: set[str] = set()
        for statement in ast.parse(entry.reference or "").body:
            names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
            read = {node.id for node in names if isinstance(node.ctx, ast.Load)}
            if isinstance(statement, ast.AugAssign):
                read = {node.id for node in names}
            (asserted if isinstance(statement, ast.Assert) else computed).update(read - rebound)
            deleted.update(node.id for node in names if isinstance(node.ctx, ast.Del))
            if isinstance(statement, ast.Assign):
                targets = {node.id for node in names if isinstance(node.ctx, ast.Store)}
                rebound |= targets - read
        return Uses(frozenset(computed), frozenset(asserted), frozenset(deleted))


def ignored_arguments(entry: Entry) -> list[str]:
    """Those that a written reference neither reads nor deletes."""
    uses = Uses.of(entry)
    used = uses.computed | uses.asserted | uses.deleted
    return [param.name for param in entry.params if entry.reference and param.name not in used]


def _with(args: Arguments, position: int, value: object) -> Arguments:
    return [*args[:position], value, *args[position + 1 :]]


def _are_same(first: list[Array] | None, second: list[Array] | None) -> bool:
    if first is None or second is None:
        return first is second
    return len(first) == len(second) and all(
        a.dtype == b.dtype and np.array_equal(a, b, equal_nan=a.dtype.kind == "f")
        for a, b in zip(first, second, strict=True)
    )


class _Walk:
    def __init__(
        self, op: Op, registry: Registry, subject: Subject, random: Random, finite_only: bool
    ) -> None:
        entry = op.entry
        self.subject, self.random, self.finite_only = subject, random, finite_only
        self.params, self.uses = entry.params, Uses.of(entry)
        samples = [case.args for case in subject.cases]
        self.drawer = Drawer(op, registry, samples, random)
        accepted = entry.dtypes.accepted if entry.inputs else ("float32",)
        self.dtypes = [accepted[-1]] * 2 + ["int64"] * ("int64" in accepted)
        self.accepted = list(samples)
        self.tried: set[str] = set()
        self.first = arguments(subject.cases[0], accepted[-1], subject.expected) or samples[0]
        only_asserted = self.uses.asserted - self.uses.computed
        self.unvaried = {
            position
            for position, param in enumerate(entry.params)
            if param.type.optional or not param.type.holds_tensors
            if param.name not in only_asserted
        }

    def step(self, position: int) -> None:
        drawn = self.drawer.changed(self.random.choice(self.accepted), position)
        if self.drawer.is_small(drawn):
            self.visit(drawn, self.random.choice(self.dtypes))

    def visit(self, drawn: Arguments, dtype: str) -> None:
        if self._check(drawn, dtype):
            self.accepted.append(drawn)

    def _check(self, drawn: Arguments, dtype: str) -> bool:
        """Returns False if the op refuses the call, or if the call was made before."""
        if (key := f"{dtype}{drawn}") in self.tried:
            return False
        self.tried.add(key)
        guess = Case(drawn, may_refuse=True)
        try:
            # The op goes first, because it refuses a call much faster than the reference fails.
            if (args := arguments(guess, dtype, lambda _: [])) is None:
                return False
            self.subject.run(args)
            [(_, args)] = replace(self.subject, cases=[guess]).calls(dtype)
        except (*REFUSALS, ZeroDivisionError):
            return False
        try:
            if self.finite_only and not are_finite(self.subject.expected(args)):
                return False
            check_call(self.subject, Case(drawn), args, dtype)
        except Exception as error:  # A reference may raise anything.
            # Python raises this for attributes where the op gives an infinity.
            if self.finite_only and isinstance(error, ArithmeticError):
                return False
            kind = "" if isinstance(error, AssertionError) else f"the reference raises {error!r}"
            where = spelt(self.subject.info, args)
            raise AssertionError(f"with {where}\n{kind or error}") from error
        self.unvaried -= {each for each in self.unvaried if self._is_varied(each, args)}
        return True

    def _is_varied(self, position: int, args: Arguments) -> bool:
        """Whether this call would expose a reference that had the first sample's value built in."""
        value, usual = args[position], self.first[position]
        if self.params[position].type.holds_tensors:
            differs = (value is None) != (usual is None)
        else:
            differs = value != usual
        reference, info = self.subject.reference, self.subject.info
        if not differs or reference is None or self.params[position].name not in self.uses.computed:
            return differs
        try:
            fixed = expected_results(reference, info, _with(args, position, usual))
        except Exception:  # The other arguments do not fit the first sample's value.
            return True
        return not _are_same(fixed, expected_results(reference, info, args))


def check_attributes(
    op: Op,
    registry: Registry,
    subject: Subject,
    calls: int,
    seed: int = 0,
    *,
    finite_only: bool = False,
) -> None:
    """Tries each choice of each attribute, and then `calls` accepted calls for each argument.

    `subject.cases` are the op's samples. Raises AssertionError if the op and its reference
    disagree on a call, or if no call varied some attribute or optional tensor. With `finite_only`,
    a call whose expected result is not finite counts as lying outside the op's domain.
    """
    walk = _Walk(op, registry, subject, Random(f"{op.entry.name}:{seed}"), finite_only)
    for case in subject.cases:
        walk.visit(case.args, walk.dtypes[0])
        for position in range(len(case.args)):
            for value in walk.drawer.choices(position):
                walk.visit(_with(case.args, position, value), walk.dtypes[0])
    count = len(op.entry.params)
    wanted = len(walk.accepted) + calls * count
    for draw in range(_DRAWS_PER_CALL * calls * count):
        if len(walk.accepted) < wanted:
            walk.step(draw % count)
    for _ in range(_FURTHER_DRAWS):
        for position in sorted(walk.unvaried):
            walk.step(position)
    if walk.unvaried:
        names = ", ".join(f"'{op.entry.params[each].name}'" for each in sorted(walk.unvaried))
        raise AssertionError(
            f"no call that the op accepts showed an effect of {names}; add a sample that does, "
            "or write `del NAME` in the reference for an argument that has none"
        )
