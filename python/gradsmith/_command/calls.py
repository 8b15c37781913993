"""The calls on which `gradsmith test` checks one op."""

from __future__ import annotations

import itertools
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .._codegen.back import cases
from .._codegen.ir.model import Op
from .._codegen.ir.sizes import batch_of
from .._nesting import leaves_of
from .._testing.behaviour import is_regular
from .._testing.probes import probes
from .._testing.references import Reference, reference_of
from .._testing.rounding import Rounding
from .._testing.samples import REFUSALS, Arguments, Case, Input, arguments, listed, mapped
from .._testing.values import Subject
from .loaded import Loaded, runnable

# A user's formula may cancel digits, as the library's are written not to.
_SLACK = 64
# If no one range suits all inputs, as for `log(x - y)`, each is tried in each of these.
_RANGES = ((-2, 2), (0.1, 0.9), (1.1, 3), (-0.9, -0.1), (4, 9), (-9, -4))
_MOST_COMBINATIONS = 300

Call = tuple[Case, Arguments]


def _size(call: Call) -> float:
    """Orders calls from small to large, with the empty ones last: they show the least."""
    sizes = [leaf.size for leaf in leaves_of(call[1]) if isinstance(leaf, np.ndarray)]
    return sum(sizes) if all(sizes) else np.inf


def _with_guesses(case: Case, ranges: tuple[tuple[float, float], ...]) -> Case:
    rest = iter(ranges)

    def guessed(sample: Input) -> Input:
        return replace(sample, guess=next(rest)) if _is_open(sample) else sample

    return replace(case, args=mapped(guessed, Input, case.args))


def _is_open(sample: Input) -> bool:
    return not (sample.bounds or sample.values or sample.guess)


def _reference(op: Op, loaded: Loaded, made: list[cases.Case]) -> Reference | None:
    """The op's reference. A written one need not cope with empty inputs, or a made-up text."""
    written = reference_of(op, loaded.registry)
    if not (written and op.entry.reference):
        return written
    derived = reference_of(replace(op, entry=replace(op.entry, reference=None)), loaded.registry)
    chosen = _for_sampled_batches(op, made, written, derived) if op.entry.shapes else written

    def reference(*args: Any) -> Any:
        if not any(isinstance(arg, str) and arg == cases.OTHER_TEXT for arg in args):
            try:
                return chosen(*args)
            except Exception:  # A reference may raise anything.
                if all(leaf.size for leaf in leaves_of(args) if isinstance(leaf, np.ndarray)):
                    raise
        return derived(*args) if derived else None

    return reference


def _for_sampled_batches(
    op: Op, made: list[cases.Case], written: Reference, derived: Reference | None
) -> Reference:
    """With `shapes`, a written reference need only cope with the samples' batches.

    The formula takes its place for batches of another rank or that broadcast, and on any call but
    a sample for which it fails or gives other shapes.
    """

    def shapes_in(values: Any) -> list[tuple[int, ...]]:
        return [each.shape for each in listed(values) if isinstance(each, Input | np.ndarray)]

    sampled = [shapes_in(runnable(op, case).args) for case in made if case.is_sample]

    def batches_in(args: Any) -> set[tuple[int, ...]]:
        patterns = [op.entry.shapes.get(param.name) for param in op.entry.params]
        return {
            batch_of(pattern, arg.shape)
            for pattern, arg in zip(patterns, args, strict=True)
            if pattern and pattern.has_batch and isinstance(arg, Input | np.ndarray)
        }

    samples = [runnable(op, case).args for case in made if case.is_sample]
    ranks = {max(map(len, batches_in(args)), default=0) for args in samples}

    def reference(*args: Any) -> Any:
        if derived is None or shapes_in(args) in sampled:
            return written(*args)
        expected = derived(*args)
        if len(batches := batches_in(args)) > 1 or not set(map(len, batches)) <= ranks:
            return expected
        with suppress(Exception):  # A reference may raise anything.
            results = written(*args)
            if list(map(np.shape, listed(results))) == list(map(np.shape, listed(expected))):
                return results
        return expected

    return reference


class Calls:
    def __init__(self, op: Op, loaded: Loaded) -> None:
        self._op, self._loaded = op, loaded
        entry, made = op.entry, cases.cases(op)
        self._widest = entry.dtypes.accepted[-1] if entry.inputs else "float32"
        self._bare = Subject(
            loaded.function(entry),
            _reference(op, loaded, made),
            [],
            _SLACK,
            any_dtype=True,
            result_dtypes=entry.dtypes.by_result,
            rounds_midway=entry.rounds_midway,
            rounding=Rounding(loaded, op),
        )
        self.samples = [self._in_domain(runnable(op, each)) for each in made if each.is_sample]
        variations = self._suitable([each for each in made if not each.is_sample])
        guesses = self._suitable(cases.attribute_guesses(op))
        self._probed = [*self.samples, *guesses]
        self.subject = replace(self._bare, cases=[*self.samples, *variations, *guesses])
        self._made: dict[str, list[Call]] = {}
        self._probes: list[Call] | None = None

    def _has_no_nan(self, case: Case) -> bool:
        try:
            args = arguments(case, self._widest, self._bare.expected)
            results = [each.astype(float) for each in self._bare.expected(args)] if args else []
        except Exception:  # The checks will meet it too, and report it.
            return False
        return args is not None and not any(np.isnan(each).any() for each in results)

    def _in_domain(self, case: Case) -> Case:
        """Gives each input a range of its own, if the results are NaN with one for all."""
        if self._has_no_nan(case):
            return case
        count = sum(isinstance(leaf, Input) and _is_open(leaf) for leaf in leaves_of(case.args))
        combinations = itertools.product(_RANGES, repeat=count)
        tried = map(_with_guesses, itertools.repeat(case), combinations)
        return next(filter(self._has_no_nan, itertools.islice(tried, _MOST_COMBINATIONS)), case)

    def _suitable(self, made: list[cases.Case]) -> list[Case]:
        """A call that we made up counts only if it lies within the formula's domain."""
        like = self.samples[0].args

        def guessed(case: Case) -> Case:
            args = [
                replace(arg, guess=arg.guess or first.guess)
                if isinstance(arg, Input) and isinstance(first, Input)
                else arg
                for arg, first in zip(case.args, like, strict=True)
            ]
            return replace(case, args=args)

        def suits(case: Case) -> bool:
            try:
                calls = list(replace(self._bare, cases=[case]).calls(self._widest))
                return bool(calls) and all(
                    is_regular(self._bare, args) and not self._is_flattened(case, args)
                    for _, args in calls
                )
            except Exception as error:  # The checks will meet it too, and report it.
                return not (case.may_refuse and isinstance(error, (*REFUSALS, ArithmeticError)))

        return list(filter(suits, (guessed(runnable(self._op, each)) for each in made)))

    def _is_flattened(self, case: Case, args: Arguments) -> bool:
        """Whether the reference gives a 0-d guess an axis, as `np.cumsum` does."""
        pairs = (
            zip(self._bare.run(args), self._bare.expected(args), strict=False)
            if case.may_refuse
            else ()
        )
        return any(result.shape == [] and expected.shape == (1,) for result, expected in pairs)

    def in_dtype(self, dtype: str) -> list[Call]:
        if dtype not in self._made:
            self._made[dtype] = sorted(self.subject.calls(dtype), key=_size)
        return self._made[dtype]

    def probes(self, dtype: str) -> list[Call]:
        """The samples, and the guesses for their attributes, with extreme and critical values."""
        if self._probes is None:
            calls = replace(self.subject, cases=self._probed).calls(dtype)
            self._probes = [
                each for call in calls for each in probes(self._loaded, self._op, *call)
            ]
        return self._probes
