"""Finds the calls at which a formula changes its behaviour, and some that are far from zero.

From a sample, the search moves along lines: it sets the first element of one input to `t`, or it
scales inputs by `t`. At each of a ladder of values of `t` it runs the body and the rules op by op,
and notes the margin of each switch, such as `a - b` for `a < b` or `maximum(a, b)`. Where a margin
changes its sign, it finds the root, and makes a probe just before it and one just after. So for
`clip(x / step, -8, 7)`, two of the probes have an `x` of 6.99 and of 7.01 times the step.
"""

from __future__ import annotations

import ast
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._codegen.ir import language
from .._codegen.ir.model import LIBRARY, Body, Op, Registry
from .._codegen.ir.terms import Term, walk
from .._nesting import leaves_of
from .._settings import seed
from .._tensors import to_tensor
from ..autograd import no_grad
from .samples import REFUSALS, Arguments, Array, Case, Input, is_float, mapped
from .unfused import Ops, Run, Watcher, run_with_rules, tensors_in

_COMPARISONS = {name for symbol, name in language.BINARY.values() if symbol in language.COMPARISONS}
_SWITCHES = {*_COMPARISONS, *language.PAIRWISE.values(), "abs"}
# The values of `t` that are probes in any case, and those that only help to find roots.
_FAR = (4.3, 13.0, 37.0, 110.0, 1100.0)
_BRACKETS = (0.011, 0.31, 1.0, 1.1e6)
# How far a probe lies from its threshold, as a share of that.
_OFFSET = 1e-3
_MOST_CONSTANTS = 12
_ROOTS_PER_SWITCH = 3
_ROOT_STEPS = 16
# The most calls of ops that the search for roots may make from one sample.
_BUDGET = 60_000
_EXTREME = 1e60

Margins = dict[int, Array]  # By the position of the switch among the calls of a run.


def _calls_and_constants(op: Op, registry: Registry, seen: set[Op]) -> Iterator[Term]:
    """The terms of the op's formulas, and of those of the user's ops that they call."""
    seen.add(op)
    formulas = filter(None, [op.formula, *op.backward.values()])
    for node in walk(root for formula in formulas for root in formula.roots):
        yield node
        if node.callee and node.callee.registry != LIBRARY and registry.callee(node) not in seen:
            yield from _calls_and_constants(registry.callee(node), registry, seen)


def constants_of(op: Op, registry: Registry, args: Arguments) -> list[float]:
    """The sizes of the numbers in the attributes, the reference and the formulas.

    If there are many, it keeps those that are furthest from 1, where the samples lie anyway.
    """
    attributes = [arg for arg in leaves_of(args) if not isinstance(arg, np.ndarray)]
    written = [
        n.value
        for n in ast.walk(ast.parse(op.entry.reference or ""))
        if isinstance(n, ast.Constant)
    ]
    terms = [node.value for node in _calls_and_constants(op, registry, set())]
    numbers = [x for x in (*attributes, *written, *terms) if isinstance(x, int | float)]
    sizes = {abs(float(each)) for each in numbers if 1e-3 <= abs(each) <= 1e9}
    return sorted(sizes, key=lambda size: (-abs(math.log(size)), size))[:_MOST_CONSTANTS]


class _Switches(Watcher):
    def __init__(self) -> None:
        self.margins: Margins = {}
        self.calls = 0
        self.is_extreme = False
        self.integers: set[int] = set()  # The numbers that a tensor of integers is compared with.

    def enters(self, callee: Op) -> bool:
        return callee.entry.registry != LIBRARY or callee.entry.body is Body.ELEMENTWISE

    def call(self, run: Run, node: Term, function: Callable[..., Any], args: list[Any]) -> Any:
        results = function(*args)
        self.calls += 1
        assert node.callee is not None
        if node.callee.registry == LIBRARY and node.name in _SWITCHES:
            sides = [each.numpy() if tensors_in(each) else each for each in args]
            if any(is_float(each.dtype) for each in tensors_in(args)):
                left, right = (*sides, 0)[:2]
                self.margins[self.calls] = np.subtract(left, right, dtype=float).ravel()
            else:
                self.integers.update(each for each in sides if type(each) is int)
        # An infinity that is only passed on is a mask, or else it has been noted already.
        is_masked = any(np.isinf(x.numpy()).any() for x in tensors_in(args) if is_float(x.dtype))
        is_masked |= any(isinstance(arg, float) and math.isinf(arg) for arg in args)
        may_vanish = node.callee.overflows and not is_masked  # As `exp` does, by underflow.
        for each in tensors_in(results) if not self.is_extreme else ():
            sizes = np.abs(each.numpy()) if is_float(each.dtype) else np.zeros(0)
            is_tiny = (sizes < np.float64(1 / _EXTREME)) & ((sizes > 0) | may_vanish)
            is_huge = (sizes > np.float64(_EXTREME)) & (np.isfinite(sizes) | (not is_masked))
            self.is_extreme |= bool((is_tiny | is_huge).any())
        return results


@dataclass(frozen=True)
class _Line:
    moved: tuple[int, ...]  # The positions of the inputs among the call's arrays.
    scales: bool


class _Search:
    def __init__(self, ops: Ops, op: Op, case: Case, args: Arguments) -> None:
        self.ops, self.op, self.args = ops, op, args
        self.inputs = [leaf for leaf in leaves_of(case.args) if isinstance(leaf, Input)]
        self.arrays = [leaf for leaf in leaves_of(args) if isinstance(leaf, np.ndarray)]
        self.free = [
            i for i, each in enumerate(self.inputs) if each.values is None and 0 not in each.shape
        ]
        self.constants = constants_of(op, ops.registry, args)
        self.roots: Counter[tuple[int, bool]] = Counter()
        self.budget = _BUDGET
        self.runs: dict[tuple[_Line, float], _Switches | None] = {}

    def lines(self) -> Iterator[_Line]:
        floats = tuple(i for i in self.free if is_float(self.arrays[i].dtype))
        yield from (_Line((i,), False) for i in floats)
        yield from (_Line((i,), True) for i in floats if self.arrays[i].size > 1)
        if len(floats) > 1:
            yield _Line(floats, True)

    def _moved(self, position: int, line: _Line, t: float) -> Array:
        array, bounds = self.arrays[position].copy(), self.inputs[position].bounds
        if not line.scales:
            array.flat[0] = t
        elif bounds is None:
            array *= t
        elif t < 0 or t > 1:
            # Each element approaches the nearer end of the range, or for a negative t the other.
            low, high = bounds
            end = np.where((array - low < high - array) == (t > 0), low, high)
            array[...] = end + (array - end) / min(abs(t) + (t < 0), max(_FAR))
        return array

    def at(self, line: _Line, t: float) -> Arguments:
        arrays = iter(
            [self._moved(i, line, t) if i in line.moved else a for i, a in enumerate(self.arrays)]
        )
        args: Arguments = mapped(lambda _: next(arrays), np.ndarray, self.args)
        return args

    def run(self, line: _Line, t: float) -> _Switches | None:
        """None if the op refuses the call."""
        if (line, t) not in self.runs:
            watcher = _Switches()
            try:
                seed(7)
                tensors = mapped(to_tensor, np.ndarray, self.at(line, t))
                run_with_rules(self.ops, self.op, tensors, watcher)
                self.runs[line, t] = watcher
            except REFUSALS:
                self.runs[line, t] = None
            self.budget -= watcher.calls
        return self.runs[line, t]

    def margins(self, line: _Line, t: float) -> Margins:
        return found.margins if (found := self.run(line, t)) else {}

    def within_range(self, line: _Line, values: Sequence[float]) -> list[float]:
        bounds = None if line.scales else self.inputs[line.moved[0]].bounds
        return sorted({t for t in values if bounds is None or bounds[0] <= t <= bounds[1]})

    def fixed_points(self, line: _Line) -> list[float]:
        sizes = list(_FAR)
        if not line.scales:
            sizes += [size * (1 + side * _OFFSET) for size in self.constants for side in (-1, 1)]
        found = [sign * size for size in sizes for sign in (1, -1)]
        if not line.scales and (bounds := self.inputs[line.moved[0]].bounds):
            found += [
                bounds[0] + share * (bounds[1] - bounds[0]) for share in (_OFFSET, 1 - _OFFSET)
            ]
        return self.within_range(line, found)

    def _root(self, line: _Line, switch: int, index: int, low: float, high: float) -> list[float]:
        """The two sides of the root. The steps alternate between a secant and a halving."""

        def margin(t: float) -> float:
            found = self.margins(line, t).get(switch, np.zeros(0))
            return float(found[index]) if index < found.size else math.nan

        for step in range(2 * _ROOT_STEPS):
            a, b = margin(low), margin(high)
            guess = low + (high - low) * a / (a - b)
            if step % 2 or not low <= guess <= high:
                guess = math.sinh((math.asinh(low) + math.asinh(high)) / 2)
            offset = _OFFSET * max(abs(guess), 1e-2)
            if abs(found := margin(guess)) < 1e-9 * min(abs(a), abs(b)) or high - low < offset:
                return [guess - offset, guess + offset]
            if math.isnan(found):
                break
            low, high = (guess, high) if (found > 0) == (a > 0) else (low, guess)
        return []

    def thresholds(self, line: _Line) -> list[float]:
        if not self.margins(line, 1.0) and not self.inputs[line.moved[0]].bounds:
            return []
        brackets = [sign * size for size in _BRACKETS for sign in (1, -1)]
        ladder, found = self.within_range(line, self.fixed_points(line) + brackets), list[float]()
        # The second round finds a switch that changes back soon, as `abs(x / s - 5) < 0.1` does.
        for _ in range(2):
            pairs = sorted(itertools.pairwise(ladder), key=lambda pair: abs(pair[0] + pair[1]))
            for low, high in pairs:
                if self.budget < 0:
                    break
                after = self.margins(line, high)
                for switch, a in self.margins(line, low).items():
                    b = after.get(switch, np.zeros(0))
                    if a.size != b.size or not (crossing := a * b < 0).any():
                        continue
                    index = int(np.argmax(crossing))
                    if self.roots[key := (switch, bool(a[index] > 0))] < _ROOTS_PER_SWITCH:
                        self.roots[key] += 1
                        found += self._root(line, switch, index, low, high)
            ladder = self.within_range(line, ladder + found)
        return self.within_range(line, [float(f"{t:.5g}") for t in found])

    def integer_points(self) -> Iterator[tuple[_Line, float]]:
        """An integer input takes each value that integers are compared with, as `ignore_index`.

        Where integers are the op's operands, and no indices, it also goes round the constants.
        """
        for position in self.free:
            line, array = _Line((position,), False), self.arrays[position]
            if array.dtype.kind in "iu" and (found := self.run(line, int(array.flat[0]))):
                limits = np.iinfo(array.dtype)
                numbers = set(found.integers)
                if self.op.entry.body.is_fused and not self.op.entry.dtypes.integer_inputs:
                    near = (
                        int(size) + step for size in (*self.constants, *_FAR) for step in (-1, 0, 1)
                    )
                    numbers |= {sign * size for size in near for sign in (1, -1)}
                values = [n for n in numbers if limits.min <= n <= limits.max]
                yield from ((line, t) for t in self.within_range(line, values))


def probes(ops: Ops, op: Op, case: Case, args: Arguments) -> list[tuple[Case, Arguments]]:
    """Variations on the values of one call, the mildest first. They keep to the sample's ranges."""
    search = _Search(ops, op, case, args)
    with no_grad(), np.errstate(all="ignore"):
        points = [
            (line, t)
            for line in search.lines()
            for t in {*search.thresholds(line), *search.fixed_points(line)}
        ]
        points.sort(key=lambda point: (point[0].scales, abs(point[1]), -point[1]))
        return [
            (Case(case.args, True, True, found.is_extreme), search.at(line, t))
            for line, t in (*search.integer_points(), *points)
            if (found := search.run(line, t))
        ]
