"""The checks that `gradsmith test --framework` adds.

By then the op has been held to its reference and to finite differences in gradsmith, so in the
other framework it only has to give the same numbers.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ..._codegen.back.api import OpCode
from ..._testing.samples import Arguments, Array, Mismatch, float_limits, is_float
from .driver import Check, Driver, Task

# How many rounding errors, of the largest element, two orders of summation may be apart.
_SLACK = 256


def _task(code: OpCode, driver: Driver, args: Arguments) -> Task:
    """The call with random gradients for its results, and random directions."""
    random = np.random.default_rng(0)

    def like(array: Array) -> Array:
        return np.asarray(random.uniform(-1, 1, array.shape)).astype(array.dtype)

    results = enumerate(driver.run(Task(code, args, {})))
    seeds = {
        k: like(each) for k, each in results if is_float(each.dtype) and code.is_differentiable
    }
    task = Task(code, args, seeds)
    return replace(task, directions=[like(args[each]) for each in task.leaves])


def _names(task: Task) -> list[str]:
    entry = task.code.entry
    leaves = [entry.params[each].name for each in task.leaves]
    orders = (f"the {order} derivative by '{x}'" for order in ("first", "second") for x in leaves)
    return [*(f"'{each.name}'" for each in entry.outputs), *orders]


def _assert_close(name: str, found: Array, expected: Array, where: str, error: float) -> None:
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        theirs, ours = (f"{each.dtype}{list(each.shape)}" for each in (found, expected))
        raise AssertionError(f"{name} is {theirs}, and {where} is {ours}")
    if is_float(found.dtype):
        found, expected = found.astype(float), expected.astype(float)
    scale = np.abs(expected[np.isfinite(expected)].astype(float)).max(initial=1)
    is_same = np.isclose(found, expected, 0, error * scale, True) if error else found == expected
    for index in np.flatnonzero(~is_same)[:1]:
        raise Mismatch(f"{name} has {found.flat[index]}, and {where} has {expected.flat[index]}")


def _same_numbers(code: OpCode, driver: Driver, own: Driver, args: Arguments) -> None:
    task = _task(code, own, args)
    for name, found, expected in zip(_names(task), driver.run(task), own.run(task), strict=True):
        error = _SLACK * float(float_limits(found.dtype.name).eps) if is_float(found.dtype) else 0
        _assert_close(name, found, expected, "in gradsmith it", min(error, 0.02))


def _same_draws(code: OpCode, driver: Driver, args: Arguments) -> None:
    """Each framework has its own random numbers, so the gradient is held to finite differences."""
    task, step = _task(code, driver, args), 1e-6
    if not task.leaves or any(args[each].dtype != np.float64 for each in task.leaves):
        return

    def moved(by: float) -> float:
        at = {
            i: np.asarray(args[i] + by * d)
            for i, d in zip(task.leaves, task.directions, strict=True)
        }
        results = driver.run(Task(code, [at.get(i, each) for i, each in enumerate(args)], {}))
        return sum(float((results[k] * seed).sum()) for k, seed in task.seeds.items())

    gradients = driver.run(task)[len(code.entry.outputs) :]
    slope = sum(float((g * d).sum()) for g, d in zip(gradients, task.directions, strict=False))
    estimate = (moved(step) - moved(-step)) / (2 * step)
    _assert_close("the slope", np.array(slope), np.array(estimate), "the estimate", 1e-5)


def checks_of(
    code: OpCode, driver: Driver, own: Driver, *, is_derivative: bool
) -> Iterator[tuple[str, Check]]:
    """`is_derivative` says that the op's gradient is neither a surrogate nor cut anywhere."""
    if not code.draws:
        orders = " and gradients at two orders" * code.is_differentiable
        yield f"values{orders}", partial(_same_numbers, code, driver, own)
    elif is_derivative and code.is_differentiable and "float64" in code.entry.dtypes.accepted:
        yield "gradients, with the same random numbers", partial(_same_draws, code, driver)
    yield from driver.checks(code)
