"""Holds an op's derivatives to finite differences, wherever those can be trusted.

A derivative passes if the central difference agrees with it for any of several steps. It fails only
if the differences also settle on another value: they must agree between steps and between the two
sides, by more than the formula's rounding errors explain. So a kink, a jump or a pole close by, and
digits that cancel, leave a derivative unjudged.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from .._C import Tensor
from .._codegen.ir import language
from .._codegen.ir.model import LIBRARY, Op, Registry
from .._codegen.ir.terms import Term, walk
from .._settings import seed
from .._tensors import to_tensor
from ..autograd._derivatives import pull_back
from .behaviour import Call
from .rounding import Forward, Rounding
from .samples import REFUSALS, Arguments, Array, Mismatch, element, float_limits, is_float, listed
from .unfused import Run, Watcher, has_steps, run_unfused
from .values import result_names

# As shares of an element's size. The first suits most derivatives in float64.
_STEPS = (1e-6, 1e-2, 1e-3, 1e-4, 1e-5, 1e-7, 1e-8, 1e-9)
# The absolute and the relative tolerance. A kernel that has no float64 needs wide ones.
_TOLERANCES = {"float64": (1e-6, 1e-4), "float32": (1e-3, 1e-2)}
# Values with rounding errors above this share of their size have no useful differences.
_MOST_NOISE = 1e-3
# The most elements of one input whose derivatives are checked one by one.
_ELEMENTS = 128


class WrongDerivative(Mismatch):
    pass


def _holds_constant(callee: Op, position: int) -> bool:
    entry = callee.entry
    if entry.registry == LIBRARY:
        return entry.name == language.DETACH
    return not entry.has_gradient or entry.backward.get(entry.params[position].name, "") is None


def _is_derived(callee: Op) -> bool:
    entry = callee.entry
    is_users = entry.registry != LIBRARY
    return is_users and has_steps(callee) and entry.has_gradient and not entry.backward


def detaches(op: Op, registry: Registry) -> bool:
    """Whether the op's body stops a gradient on purpose, with `detach` or with a `none`."""
    calls = walk(op.formula.roots) if op.formula and has_steps(op) else []
    return any(
        any(_holds_constant(callee, position) for position in range(len(node.args)))
        or (_is_derived(callee) and detaches(callee, registry))
        for node in calls
        if node.callee and (callee := registry.callee(node))
    )


class _Frozen(Watcher):
    """Keeps each detached value as it was in the first run, which is how autograd sees it."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self.count = 0

    def enters(self, callee: Op) -> bool:
        return _is_derived(callee)

    def call(self, run: Run, node: Term, function: Callable[..., Any], args: list[Any]) -> Any:
        callee, args = run.ops.registry.callee(node), list(args)
        for position, arg in enumerate(args):
            if isinstance(arg, Tensor) and _holds_constant(callee, position):
                if self.count == len(self.values):
                    self.values.append(arg.detach().clone())
                args[position] = self.values[self.count]
                self.count += 1
        return function(*args)


def _frozen(rounding: Rounding) -> Forward:
    watcher = _Frozen()

    def forward(args: Arguments) -> list[Tensor]:
        watcher.count = 0
        seed(7)
        return listed(run_unfused(rounding.ops, rounding.op, args, watcher))

    return forward


def _weights(values: list[Array], number: int) -> list[Array]:
    """Of both signs, exact in every float dtype, and 0 for a value that is not finite."""
    random = np.random.default_rng(number)
    choices = (0.5, 0.625, 0.75, 0.875, 1.25, 1.5, -0.5, -0.625, -0.75, -0.875, -1.25, -1.5)
    return [np.where(np.isfinite(each), random.choice(choices, each.shape), 0) for each in values]


def _arrays(tensors: list[Tensor]) -> list[Array]:
    return [each.numpy().astype(float) for each in tensors]


def _flat(arrays: list[Array]) -> Array:
    return np.concatenate([np.zeros(0), *(each.ravel() for each in arrays)])


class _Check:
    """The function to differentiate is the op at order 1, and its backward pass at order 2."""

    def __init__(self, call: Call, order: int) -> None:
        self.call, self.order = call, order
        self.op: Forward = call.subject.run
        assert call.subject.rounding is not None
        self.rounding = call.subject.rounding
        results = self.op(call.args)
        self.floats = [i for i, each in enumerate(results) if is_float(each.dtype)]
        self.results = _arrays([results[i] for i in self.floats])
        self.dtype = "float64" if all(a.dtype == float for a in call.point) else "float32"
        self.is_narrowed = any(results[i].dtype != self.dtype for i in self.floats)
        names = result_names(call.subject.info, len(results))
        self.point, self.inputs = list(call.point), list(call.names)
        self.outputs = [names[i] for i in self.floats]
        if order == 2:
            seeds = _weights(self.results, 0)
            self.point += [each.astype(self.dtype) for each in seeds]
            self.inputs += [f"grad_{name}" if len(names) > 1 else "grad" for name in self.outputs]
            self.outputs = [f"grad_{name}" for name in call.names]
        self.values = self.values_at(self.op, self.point)
        self.weights = _weights(self.values, order)
        self.actual = self.derivatives(self.op, self.weights)

    def _graph(self, forward: Forward, point: list[Array]) -> tuple[list[Tensor], list[Tensor]]:
        leaves = [to_tensor(each, stop_gradient=False) for each in point]
        inputs, seeds = leaves[: len(self.call.point)], leaves[len(self.call.point) :]
        results = forward(self.call.arguments(inputs))
        results = [results[i] for i in self.floats]
        if self.order == 1:
            return leaves, results
        seeds = [each.astype(y.dtype) for each, y in zip(seeds, results, strict=True)]
        return leaves, pull_back(results, inputs, seeds, record=True)

    def values_at(self, forward: Forward, point: list[Array]) -> list[Array]:
        return _arrays(self._graph(forward, point)[1])

    def derivatives(self, forward: Forward, weights: list[Array]) -> list[Array]:
        """Those of the weighted sum of the function's values, by autograd."""
        leaves, values = self._graph(forward, self.point)
        seeds = [to_tensor(w, y.dtype, y.place) for w, y in zip(weights, values, strict=True)]
        return _arrays(pull_back(values, leaves, seeds, record=False))

    @cached_property
    def scales(self) -> list[Array]:
        """What a step is a share of: the element's size, or that of its tensor up to 1."""
        sizes = [np.where(np.isfinite(x), np.abs(x.astype(float)), 0) for x in self.point]
        return [np.maximum(each, min(each.max(initial=0) or 1, 1)) for each in sizes]

    @cached_property
    def magnitude(self) -> float:
        """The absolute tolerance's factor, which is below 1 for an op whose values are all tiny."""
        sizes = np.abs(_flat([*self.results, *self.values, *self.actual]))
        largest = float(sizes[np.isfinite(sizes)].max(initial=0))
        return 1.0 if self.call.is_probe else min(largest or 1.0, 1.0)

    def _sides(self, model: Forward, moves: list[Array]) -> tuple[Array, Array]:
        """The function's values before and after the point. They are NaN outside its domain."""

        def at(sign: int) -> Array:
            pairs = zip(self.point, moves, strict=True)
            try:
                found = _flat(
                    self.values_at(model, [np.asarray(x + sign * m, x.dtype) for x, m in pairs])
                )
            except REFUSALS:
                found = np.zeros(0)
            return found if found.size == self.flat_weights.size else self.flat_weights * np.nan

        return at(-1), at(1)

    @cached_property
    def flat_weights(self) -> Array:
        return _flat(self.weights)

    def agrees_in_one_direction(self, model: Forward) -> bool:
        """A quick and strict test of all elements at once. Most right derivatives pass it."""
        random = np.random.default_rng(0)
        signs = [
            random.uniform(0.5, 1, x.shape) * random.choice((-1, 1), x.shape) for x in self.point
        ]
        moves = [_STEPS[0] * a * b for a, b in zip(signs, self.scales, strict=True)]
        before, after = self._sides(model, moves)
        terms = _flat(moves) * _flat(self.actual)
        change = np.where(self.flat_weights == 0, 0, after - before) @ self.flat_weights / 2
        least = _STEPS[0] * self.magnitude
        return bool(abs(change - terms.sum()) <= 1e-7 * (np.abs(terms).sum() + least) < np.inf)

    @cached_property
    def eps(self) -> float:
        leaves = [to_tensor(each, stop_gradient=False) for each in self.call.point]
        coarsest = self.rounding.coarsest(self.call.arguments(leaves))
        return max(coarsest, float(float_limits(self.dtype).eps))

    @cached_property
    def noise(self) -> Array:
        """The rounding errors of the function's values."""
        found = self.rounding.of(lambda forward: self.values_at(forward, self.point))
        least = 4 * self.eps * np.abs(_flat(self.values))
        return _flat(found) + least + (self.rules_noise if self.order == 2 else 0)

    @cached_property
    def rules_noise(self) -> float:
        return self.rounding.of_rules(self.call.args)

    @cached_property
    def own_noise(self) -> list[Array]:
        """The rounding errors of the derivatives. Where only the formula's are NaN, none count."""
        found = self.rounding.of(lambda forward: self.derivatives(forward, self.weights))
        found = [a + 4 * self.eps * np.abs(b) for a, b in zip(found, self.actual, strict=True)]
        return [np.where(np.isfinite(each), each, 0) + self.rules_noise for each in found]

    def _slopes(
        self, model: Forward, which: int, index: int
    ) -> Iterator[tuple[float, Array, Array]]:
        """For each step: its length, and the slopes of each value before and after the point."""
        centre = _flat(self.values if model is self.op else self.values_at(model, self.point))
        for share in _STEPS if self.dtype == "float64" else _STEPS[1:4]:
            moves = [np.zeros(each.shape) for each in self.point]
            moves[which].flat[index] = step = share * self.scales[which].flat[index]
            before, after = self._sides(model, moves)
            is_used = self.flat_weights != 0
            slopes = [
                np.where(is_used, each / step, 0) for each in (centre - before, after - centre)
            ]
            yield step, slopes[0], slopes[1]

    def _tolerance(self, value: float) -> float:
        absolute, relative = _TOLERANCES[self.dtype]
        return absolute * self.magnitude + relative * abs(value)

    def _disagreement(self, model: Forward, which: int, index: int) -> Array | None:
        """The true derivative of each value by this element, if autograd's is surely wrong."""
        actual, weights = self.actual[which].flat[index], self.flat_weights
        found = []
        for step, left, right in self._slopes(model, which, index):
            value = (left + right) @ weights / 2
            if abs(value - actual) <= self._tolerance(value) < np.inf:
                return None
            found.append((step, value, left, right))
        found.sort(key=lambda each: -each[0])
        noise = np.where(weights == 0, 0, self.noise) @ np.abs(weights)
        if not noise <= _MOST_NOISE * (
            1 + np.abs(np.where(weights == 0, 0, _flat(self.values))).sum()
        ):
            return None
        errors = [
            abs(value - finer[1]) + np.abs(right - left) @ np.abs(weights) + noise / step
            for (step, value, left, right), finer in itertools.pairwise(found)
        ]
        best = int(np.argmin(np.nan_to_num(errors, nan=np.inf, posinf=np.inf)))
        step, value, left, right = found[best]
        if not errors[best] <= abs(value) / 20 + 2 * noise / step + 10 * self._tolerance(0):
            return None
        allowed = 2 * errors[best] + self._tolerance(value) + self.own_noise[which].flat[index]
        # A long step may pass over a feature that a short one meets.
        is_settled = all(
            abs(other - value) <= abs(value - actual) / 4 + noise / step
            for step, other, _, _ in found[best:]
        )
        if np.isfinite(actual):
            is_wrong = is_settled and abs(value - actual) > allowed
        else:
            is_wrong = allowed < 100 * self._tolerance(value) and not self.call.may_overflow
        return (left + right) / 2 if is_wrong else None

    def _described(self, which: int, index: int, slopes: Array) -> str:
        """Names a value whose derivative is wrong, or else the weighted sum of them all."""
        by = element(self.inputs[which], self.point[which], index)
        expected, actual = slopes @ self.flat_weights, self.actual[which].flat[index]
        of, gap = f"a weighted sum of {' and '.join(self.outputs)}", 0.0
        values = [(i, k) for i, each in enumerate(self.values) for k in range(each.size)]
        for position in np.argsort(-np.abs(slopes), kind="stable")[:_ELEMENTS]:
            (i, k), weight = values[position], self.flat_weights[position]
            weights = [np.zeros(each.shape) for each in self.values]
            weights[i].flat[k] = weight
            found = self.derivatives(self.op, weights)[which].flat[index] / weight
            error = np.nan_to_num(abs(found - slopes[position]), nan=np.inf)
            if weight and error > max(gap, self._tolerance(slopes[position])):
                of, gap = element(self.outputs[i], self.values[i], k), error
                expected, actual = slopes[position], found
        prefix = "at order 2, " if self.order == 2 else ""
        return (
            f"{prefix}the derivative of {of} by {by} is {actual + 0.0:.7g} from autograd, "
            f"but {expected + 0.0:.7g} from central differences"
        )

    def mismatch(self, model: Forward) -> str | None:
        """Compares the op's derivatives with the differences of `model`."""
        self.values_at(model, self.point)
        if self.dtype == "float64" and self.agrees_in_one_direction(model):
            return None
        # The gradient of a narrow result is rounded to its dtype, so it has no small steps.
        for which, x in enumerate(self.call.point if self.is_narrowed else self.point):
            chosen = np.random.default_rng(0).permutation(np.arange(1, x.size))[: _ELEMENTS - 1]
            for index in [0, *sorted(chosen)] if x.size else ():
                if not np.isfinite(x.flat[index]):
                    continue
                if (slopes := self._disagreement(model, which, index)) is not None:
                    return self._described(which, index, slopes)
        return None


def check_derivatives(call: Call, order: int) -> None:
    if order == 2 and call.may_overflow:  # It has the squares of values that are already extreme.
        return
    results = [each.numpy() for each in call.subject.run(call.args)]
    floats = [each.astype(float) for each in results if is_float(each.dtype)]
    if not any(x.size for x in call.point) or not any(y.size for y in floats):
        return
    values = _flat(floats)
    if np.isnan(values).any() or not np.isfinite(values).any():
        if call.is_probe or not all(np.isfinite(x).all() for x in call.point):
            return
        raise AssertionError(
            "the result is not finite; give the entry `samples`, each with a `range`"
        )
    with np.errstate(all="ignore"):
        check = _Check(call, order)
        op, registry = check.rounding.op, check.rounding.ops.registry
        # Op by op, a fused op's results are not yet rounded to dtypes of their own.
        is_wider_unfused = check.is_narrowed and op.entry.body.is_fused
        models = [] if is_wider_unfused else [check.op]
        if is_wider_unfused or detaches(op, registry):
            models.insert(0, _frozen(check.rounding))
        found = []
        for model in models:
            if (text := check.mismatch(model)) is None:
                return
            found.append(text)
    raise WrongDerivative(found[0])
