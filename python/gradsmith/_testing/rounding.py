"""Estimates how much of a result is rounding error, to tell a wrong op from a sensitive formula.

The formula runs several times op by op, with each input and each inexact intermediate value moved
by about one unit in its last place. How far the results then scatter is the estimate. For
`log(1 - sigmoid(x))` in float64, that is 1e-16 at 0, but 1e-3 at 30, where the subtraction cancels.
It is also large where rounding can tip a comparison or a `round`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _C
from .._C import Tensor
from .._codegen.ir import language
from .._codegen.ir.model import Op
from .._codegen.ir.terms import Kind, Term
from .._settings import seed
from .._tensors import to_tensor
from .samples import REFUSALS, Arguments, Array, float_limits, is_float, listed, mapped
from .unfused import Inlining, Ops, Run, has_steps, run_unfused, run_with_rules, start, tensors_in

Forward = Callable[[Arguments], list[Tensor]]

_RUNS = 12
# The error that is allowed, as a multiple of the largest that the runs show.
_SAFETY = 8


def _is_step(op: Op) -> bool:
    """Whether the op is constant between jumps, as `floor` is."""
    rules = [rule.result for rule in op.backward.values()]
    return bool(rules) and all(rule.kind is Kind.CONST for rule in rules)


class _Jitter(Inlining):
    def __init__(self, number: int) -> None:
        self.random = np.random.default_rng(number)

    def moved(self, tensor: Tensor) -> Tensor:
        if not is_float(tensor.dtype):
            return tensor
        limits = float_limits(tensor.dtype.name)
        values = tensor.numpy().astype(float)
        # Below the least normal number, the spacing no longer shrinks.
        unit = float(limits.eps) * np.maximum(np.abs(values), float(limits.tiny) * (values != 0))
        step = np.where(np.isfinite(unit), unit, 0) * self.random.choice((-1, 1), values.shape)
        return tensor + to_tensor(step, tensor.dtype, tensor.place)

    def call(self, run: Run, node: Term, function: Callable[..., Any], args: list[Any]) -> Any:
        results, callee = function(*args), run.ops.registry.callee(node)
        if node.name != callee.entry.name or _is_step(callee):
            return results
        # A selection is exact, and `x == row_max(x)` relies on that. `1 + tiny` only looks so.
        numbers = [[arg] for arg in args if isinstance(arg, int | float)]
        arrays = [each.numpy().astype(float).ravel() for each in tensors_in(args)]
        given = np.abs(np.concatenate([[0], *numbers, *arrays]))
        is_sum = node.name in (language.ADD, language.SUBTRACT, language.ROW_SUM)

        def rounded(result: Tensor) -> Tensor:
            is_exact = not is_sum and np.isin(np.abs(result.numpy().astype(float)), given).all()
            return result if is_exact else self.moved(result)

        return mapped(rounded, Tensor, results)


class _Precision(Inlining):
    def __init__(self) -> None:
        self.eps = 0.0

    def call(self, run: Run, node: Term, function: Callable[..., Any], args: list[Any]) -> Any:
        results = function(*args)
        for each in tensors_in(results):
            if is_float(each.dtype) and not each.stop_gradient:
                self.eps = max(self.eps, float(float_limits(each.dtype.name).eps))
        return results


def _scatter(outcome: Callable[[_Jitter | None], list[Array]]) -> list[Array]:
    """Infinite for an element that is not always finite, or where a moved input is refused."""
    with np.errstate(all="ignore"):
        plain = [each.astype(float) for each in outcome(None)]
        worst = [np.zeros(each.shape) for each in plain]
        for number in range(_RUNS):
            try:
                runs = zip(worst, plain, outcome(_Jitter(number)), strict=True)
                worst = [np.maximum(w, np.abs(b.astype(float) - a)) for w, a, b in runs]
            except REFUSALS:
                continue
        return [np.where(np.isnan(each), np.inf, _SAFETY * each) for each in worst]


@dataclass(frozen=True)
class Rounding:
    ops: Ops
    op: Op

    def of(self, outcome: Callable[[Forward], list[Array]], *, widen: bool = True) -> list[Array]:
        """The errors to allow in what `outcome` computes from the function that it is given.

        Without `widen`, a fused op too is taken to round each value to the dtype of its inputs.
        """

        def jittered(jitter: _Jitter | None) -> list[Array]:
            def forward(args: Arguments) -> list[Tensor]:
                if jitter and widen and self.op.entry.body.is_fused:
                    args = mapped(_widened, Tensor, args)
                args = mapped(jitter.moved, Tensor, args) if jitter else args
                seed(7)
                if has_steps(self.op):
                    run = start(self.ops, self.op, args, jitter or Inlining(), widen=widen)
                    return listed(run.results())
                results = listed(self.ops.function(self.op.entry)(*args))
                return [jitter.moved(each) for each in results] if jitter else results

            return outcome(forward)

        return _scatter(jittered)

    def unfused_results(self, args: Arguments) -> list[Array]:
        seed(7)
        tensors = mapped(to_tensor, np.ndarray, args)
        return [
            each.numpy() for each in listed(run_unfused(self.ops, self.op, tensors, Inlining()))
        ]

    def coarsest(self, tensors: Arguments) -> float:
        """The `eps` of the narrowest dtype that a gradient passes through, as behind a `cast`."""
        run_unfused(self.ops, self.op, tensors, watcher := _Precision())
        return watcher.eps

    def of_results(self, args: Arguments) -> list[Array]:
        tensors = mapped(to_tensor, np.ndarray, args)
        errors = self.of(lambda forward: [each.numpy() for each in forward(tensors)])
        if not self.op.entry.dtypes.by_result:
            return errors
        # Close to a tie, the rounding to a result's own dtype turns a tiny error into a step.
        results = listed(self.ops.function(self.op.entry)(*tensors))
        steps = self.of(
            lambda forward: [
                a.to(b).numpy() for a, b in zip(forward(tensors), results, strict=True)
            ]
        )
        return [a + b / _SAFETY for a, b in zip(errors, steps, strict=True)]

    def of_rules(self, args: Arguments) -> float:
        """The largest error to allow in a value of the written `backward` formulas."""

        def values(jitter: _Jitter | None) -> list[Array]:
            tensors = mapped(to_tensor, np.ndarray, args)
            tensors = mapped(jitter.moved, Tensor, tensors) if jitter else tensors
            seed(7)
            _, found = run_with_rules(self.ops, self.op, tensors, jitter or Inlining(), widen=False)
            return [np.nan_to_num(each.numpy().astype(float), True, 0, 0, 0) for each in found]

        errors = _scatter(values) if self.op.backward else []
        return max((float(each.max(initial=0)) for each in errors), default=0)


def _widened(tensor: Tensor) -> Tensor:
    is_narrow = is_float(tensor.dtype) and tensor.dtype != "float64"
    return _C.cast(tensor, "float32") if is_narrow else tensor
