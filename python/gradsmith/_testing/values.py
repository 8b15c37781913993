"""Holds an op's results to its reference, and its narrow gradients to its float64 ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np

from .. import _C
from .._C import Tensor
from .._registry import OpInfo, op_info
from .._settings import seed
from .._tensors import to_tensor
from ..autograd import backward
from .references import Reference, expected_results
from .samples import REFUSALS, Arguments, Array, Case, arguments, is_float, listed, mapped


@dataclass(frozen=True)
class Subject:
    """An op under test."""

    function: Callable[..., Any]
    reference: Reference | None
    cases: Sequence[Case]
    # How many times the rounding of a short, stable formula is allowed.
    slack: int = 1
    # Whether a result may have any dtype of the expected kind, as that of a user's op may.
    any_dtype: bool = False

    @cached_property
    def info(self) -> OpInfo:
        return op_info(self.function)

    def run(self, args: Arguments) -> list[Tensor]:
        """On tensors or arrays. An op that draws random numbers gets the same ones each time."""
        tensors = mapped(to_tensor, np.ndarray, args)
        seed(7)
        return listed(self.function(*tensors))

    def calls(self, dtype: str) -> Iterator[tuple[Case, Arguments]]:
        """The cases that the op accepts."""
        for case in self.cases:
            if (args := arguments(case, dtype, self.expected)) is None:
                continue
            try:
                self.run(args)
            except REFUSALS:
                if not case.may_refuse:
                    raise
            else:
                yield case, args

    def expected(self, args: Arguments) -> list[Array]:
        """Where no reference gives the results, what the op itself gives."""
        results = expected_results(self.reference, self.info, args) if self.reference else None
        return [result.numpy() for result in self.run(args)] if results is None else results


def _limits(dtype: str) -> Any:
    return ml_dtypes.finfo(np.dtype(dtype))  # type: ignore[no-untyped-call]


def assert_close(
    actual: Array, expected: Array, dtype: str, roundings: int, slack: int = 1
) -> None:
    """Allows some roundings in `dtype`, after arithmetic in float32 or float64."""
    if actual.shape != expected.shape:
        raise AssertionError(f"the shape is {list(actual.shape)}, not {list(expected.shape)}")
    if not is_float(actual.dtype):
        np.testing.assert_array_equal(actual, expected.astype(actual.dtype))
        return
    stored = _limits(dtype)
    noise = 16 * slack * float(np.finfo(np.float64 if dtype == "float64" else np.float32).eps)
    error = roundings * float(stored.eps) / 2
    wanted = expected.astype(float)
    if "float8" in dtype:
        limit = float(stored.max)
        wanted = np.where(np.isfinite(wanted), np.clip(wanted, -limit, limit), wanted)
        wanted = np.where(np.isinf(wanted) & (actual.dtype == "float8_e4m3fn"), np.nan, wanted)
    elif slack > 1:
        with np.errstate(over="ignore"):
            wanted = np.where(np.isinf(rounded := wanted.astype(actual.dtype)), rounded, wanted)
    scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
    # Only a chain of roundings can cancel.
    floor = error * (scale if roundings > 1 else float(stored.tiny))
    np.testing.assert_allclose(actual.astype(float), wanted, rtol=error, atol=floor + noise * scale)


def _allowed_dtypes(info: OpInfo, args: Arguments, dtype: str, expected: Array) -> set[str]:
    """What the promotion rules allow, given the kind of the reference's result."""
    types = list(info["args"].values())
    named = [arg for arg, type_ in zip(args, types, strict=True) if "DType" in type_]
    if any(named):
        # Of several results, it may be for one alone.
        return {*named, dtype} if len(info["outputs"]) > 1 else set(named)
    if expected.dtype in (bool, np.int32) or not any("Tensor" in type_ for type_ in types):
        return {expected.dtype.name}
    if not is_float(expected.dtype):
        return {dtype, "int64"}
    # A private op may hand a narrow float on in float32.
    widens = info["name"].startswith("_") and dtype != "float64"
    return {dtype, "float32"} if widens else {dtype if is_float(dtype) else "float32"}


def gradients(
    subject: Subject, args: Arguments, place: str | None = None
) -> list[tuple[Tensor, Tensor | None]]:
    """Each input with its gradient, for seeds that every dtype holds exactly."""
    leaves = []

    def leaf(array: Array) -> Tensor:
        leaves.append(to_tensor(array, place=place, stop_gradient=not is_float(array.dtype)))
        return leaves[-1]

    if results := [r for r in subject.run(mapped(leaf, np.ndarray, args)) if not r.stop_gradient]:
        backward(results, [(_C.arange(r.size) % 3 - 0.5).reshape(r.shape).to(r) for r in results])
    return [(tensor, tensor.grad) for tensor in leaves]


def _check_gradients(subject: Subject, args: Arguments, dtype: str) -> None:
    """Against the float64 gradients, which are held to finite differences."""
    wide = mapped(lambda a: a.astype(float) if is_float(a.dtype) else a, np.ndarray, args)
    pairs = zip(gradients(subject, args), gradients(subject, wide), strict=True)
    for (leaf, actual), (_, expected) in pairs:
        if actual is None or expected is None:
            if actual is not expected:
                raise AssertionError(
                    "an input has a gradient in only one of this dtype and float64"
                )
        elif (actual.shape, actual.dtype) != (leaf.shape, leaf.dtype):
            raise AssertionError("a gradient has not the shape and dtype of its input")
        elif "float8" not in dtype:  # Two or three bits cannot bound a chain of roundings.
            assert_close(actual.numpy(), expected.numpy(), dtype, 16, subject.slack)


def check_call(subject: Subject, case: Case, args: Arguments, dtype: str) -> None:
    """Where no reference gives the results, checks only that they repeat after the same seed."""
    info, results = subject.info, [result.numpy() for result in subject.run(args)]
    try:
        references = expected_results(subject.reference, info, args) if subject.reference else None
    except REFUSALS:
        if case.may_refuse:  # NumPy has no axis 0 in a 0-d array, and we do.
            return
        raise
    if references is None:
        for result, again in zip(results, subject.run(args), strict=True):
            if result.tobytes() != again.numpy().tobytes():
                raise AssertionError("a second call gives another result")
        return
    if len(references) != len(results):
        raise AssertionError(f"there are {len(results)} results, and {len(references)} references")
    for actual, expected in zip(results, references, strict=True):
        allowed = _allowed_dtypes(info, args, dtype, expected)
        is_of_kind = subject.any_dtype and is_float(actual.dtype) >= is_float(expected.dtype)
        if actual.dtype.name not in allowed and not is_of_kind:
            raise AssertionError(f"the result is {actual.dtype}, not {' or '.join(allowed)}")
        floats = [each for each in (dtype, actual.dtype.name) if is_float(each)]
        coarsest = max(floats, key=lambda f: float(_limits(f).eps), default=dtype)
        roundings = (3 if subject.slack == 1 else 16) if info["body"] == "composite" else 1
        assert_close(actual, expected, coarsest, roundings, subject.slack)
    has_wider = dtype != "float64" and "float64" in info["dtypes"]
    if is_float(dtype) and has_wider and info["differentiable"]:
        _check_gradients(subject, args, dtype)
