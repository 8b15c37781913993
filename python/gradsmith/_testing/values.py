"""Holds an op's results to its reference, and its narrow gradients to its float64 ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from .. import _C
from .._C import Tensor
from .._registry import OpInfo, op_info
from .._settings import seed
from .._tensors import to_tensor
from ..autograd import backward
from .references import Reference, expected_results, reference_errors
from .rounding import Forward, Rounding
from .samples import (
    REFUSALS,
    Arguments,
    Array,
    Case,
    Mismatch,
    arguments,
    element,
    float_limits,
    is_float,
    listed,
    mapped,
)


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
    # For each result that has a dtype of its own: that dtype, or the argument that gives it.
    result_dtypes: Mapping[str, str] = field(default_factory=dict)
    # If given, it widens the tolerance where the formula itself is sensitive to rounding.
    rounding: Rounding | None = None
    # Whether it is a kernel that rounds several times, as a composite does.
    rounds_midway: bool = False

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
                # A GPU reports a bad index only when a result is read.
                for result in self.run(args):
                    result.cpu()
            except REFUSALS:
                if not case.may_refuse:
                    raise
            else:
                yield case, args

    def expected(self, args: Arguments) -> list[Array]:
        """Where no reference gives the results, what the op itself gives."""
        results = expected_results(self.reference, self.info, args) if self.reference else None
        return [result.numpy() for result in self.run(args)] if results is None else results


def result_names(info: OpInfo, count: int) -> list[str]:
    names = list(info["outputs"])
    if info["outputs"][names[0]] == "Tensor[]":
        return [f"{names[0]}[{index}]" for index in range(count)]
    return names[:count]


def allowing_for(
    rounding: Rounding | None,
    margins: Callable[[Rounding], Sequence[Array]],
    compare: Callable[[Sequence[Array | float]], None],
    count: int,
) -> None:
    """Compares with no margins. Only if that fails does it take the time to estimate some."""
    try:
        compare([0.0] * count)
    except Mismatch:
        if rounding is None:
            raise
        compare(margins(rounding))


def _fitted(values: Array | float, result: Array) -> Array:
    """A rowwise formula that is run op by op may repeat a row's one value along the row."""
    array = np.asarray(values)
    return array[tuple(map(slice, result.shape))] if array.ndim == result.ndim > 0 else array


def require_within(
    actual: Array, expected: Array, tolerance: Array | float, margin: Array | float, name: str
) -> None:
    """An infinite margin excuses even a value that is not finite."""
    margin = _fitted(margin, actual)
    with np.errstate(all="ignore"):
        gap = np.abs(actual.astype(float) - expected.astype(float))
    is_same = (actual == expected) | ((actual != actual) & (expected != expected))
    is_near = np.isfinite(gap) & (gap < np.nextafter(tolerance + margin, np.inf))
    if not is_float(actual.dtype):  # A float64 cannot tell all large integers apart.
        is_near &= margin > 0
    if (wrong := ~(is_same | is_near | (margin == np.inf))).any():
        index = int(np.argmax(np.where(wrong, np.nan_to_num(gap, nan=np.inf), -1)))
        found, wanted = (each.ravel()[index : index + 1].tolist()[0] for each in (actual, expected))
        count = f" ({wrong.sum()} of {wrong.size} elements differ)" * (wrong.size > 1)
        raise Mismatch(f"{element(name, actual, index)} is {found}, but should be {wanted}{count}")


def assert_close(
    actual: Array,
    expected: Array,
    dtype: str,
    roundings: int,
    slack: int = 1,
    margin: Array | float = 0.0,
    name: str = "the result",
) -> None:
    """Allows some roundings in `dtype`, after arithmetic in float32 or float64."""
    if actual.shape != expected.shape:
        raise AssertionError(f"the shape is {list(actual.shape)}, not {list(expected.shape)}")
    if not is_float(actual.dtype):
        require_within(actual, expected.astype(actual.dtype), 0, margin, name)
        return
    stored = float_limits(dtype)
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
    tolerance = error * np.abs(np.where(np.isfinite(wanted), wanted, 0)) + floor + noise * scale
    require_within(actual.astype(float), wanted, tolerance, margin, name)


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
    # A loss that `auto_cast` runs in half precision must be wide enough for a `GradScaler`.
    if info["amp"] == "low" and "reduction" in info["args"] and dtype != "float64":
        return {"float32"}
    # A private op may hand a narrow float on in float32.
    widens = info["name"].startswith("_") and dtype != "float64"
    return {dtype, "float32"} if widens else {dtype if is_float(dtype) else "float32"}


def gradients(
    subject: Subject, args: Arguments, place: str | None = None, forward: Forward | None = None
) -> list[tuple[Tensor, Tensor | None]]:
    """Each input with its gradient, for seeds that every dtype holds exactly."""
    leaves = []

    def leaf(array: Array) -> Tensor:
        leaves.append(to_tensor(array, place=place, stop_gradient=not is_float(array.dtype)))
        return leaves[-1]

    results = (forward or subject.run)(mapped(leaf, np.ndarray, args))
    if results := [each for each in results if not each.stop_gradient]:
        backward(results, [(_C.arange(r.size) % 3 - 0.5).reshape(r.shape).to(r) for r in results])
    return [(tensor, tensor.grad) for tensor in leaves]


def _check_gradients(subject: Subject, args: Arguments, dtype: str) -> None:
    """Against the float64 gradients, which are held to finite differences."""
    wide = mapped(lambda a: a.astype(float) if is_float(a.dtype) else a, np.ndarray, args)
    pairs = zip(gradients(subject, args), gradients(subject, wide), strict=True)
    compared = {}
    for position, ((leaf, actual), (_, expected)) in enumerate(pairs):
        if actual is None or expected is None:
            if actual is not expected:
                raise AssertionError(
                    "an input has a gradient in only one of this dtype and float64"
                )
        elif (actual.shape, actual.dtype) != (leaf.shape, leaf.dtype):
            raise AssertionError("a gradient has not the shape and dtype of its input")
        elif "float8" not in dtype:  # Two or three bits cannot bound a chain of roundings.
            compared[position] = actual.numpy(), expected.numpy()
    given = zip(subject.info["args"], args, strict=True)
    names = [name for name, arg in given for x in listed(arg) if isinstance(x, np.ndarray)]

    def compare(margins: Sequence[Array | float]) -> None:
        for i, (actual, expected) in compared.items():
            assert_close(actual, expected, dtype, 16, subject.slack, margins[i], f"grad_{names[i]}")

    def outcome(forward: Forward) -> list[Array]:
        found = gradients(subject, args, forward=forward)
        return [(_C.zeros_like(x) if g is None else g).numpy() for x, g in found]

    def margins(rounding: Rounding) -> list[Array]:
        rules = rounding.of_rules(args)
        return [each + rules for each in rounding.of(outcome, widen=False)]

    allowing_for(subject.rounding, margins, compare, len(names))


def _own_dtype(subject: Subject, args: Arguments, name: str) -> str | None:
    stated = subject.result_dtypes.get(name)
    given = dict(zip(subject.info["args"], args, strict=True)).get(stated or "", stated)
    return (
        given.dtype.name
        if isinstance(given, np.ndarray)
        else given
        if isinstance(given, str)
        else None
    )


def _compare_results(
    subject: Subject,
    args: Arguments,
    dtype: str,
    results: list[Array],
    references: list[Array],
    margins: Sequence[Array | float],
) -> None:
    info = subject.info
    names = result_names(info, len(results))
    for actual, expected, name, margin in zip(results, references, names, margins, strict=True):
        own = _own_dtype(subject, args, name)
        allowed = {own} if own else _allowed_dtypes(info, args, dtype, expected)
        is_of_kind = subject.any_dtype and is_float(actual.dtype) >= is_float(expected.dtype)
        if actual.dtype.name not in allowed and (own or not is_of_kind):
            raise AssertionError(f"{name} is {actual.dtype}, not {' or '.join(allowed)}")
        floats = [each for each in (dtype, actual.dtype.name) if is_float(each)]
        coarsest = max(floats, key=lambda f: float(float_limits(f).eps), default=dtype)
        is_chain = info["body"] == "composite" or subject.rounds_midway
        roundings = (3 if subject.slack == 1 else 16) if is_chain else 1
        if own and is_float(own):
            # It is computed in 32 or 64 bits and rounded once, whatever the inputs' dtype.
            is_wide = own == "float64" and dtype != "float64"
            coarsest = "float32" if is_wide else own
        assert_close(actual, expected, coarsest, roundings, subject.slack, margin, name)


def _margins(
    reference: Reference | None, args: Arguments, expected: list[Array], rounding: Rounding
) -> list[Array]:
    """The rounding errors of the op's formula, and those of the reference that gave `expected`."""
    own = [_fitted(*pair) for pair in zip(rounding.of_results(args), expected, strict=True)]
    if reference is None:
        return own
    errors = reference_errors(reference, args, expected)
    return [a + 4 * b if a.shape == b.shape else a for a, b in zip(own, errors, strict=True)]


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
    compare = partial(_compare_results, subject, args, dtype, results, references)
    allowing_for(
        subject.rounding,
        partial(_margins, subject.reference, args, references),
        compare,
        len(results),
    )
    has_wider = dtype != "float64" and "float64" in info["dtypes"]
    if is_float(dtype) and has_wider and info["differentiable"]:
        _check_gradients(subject, args, dtype)


def check_probe(subject: Subject, case: Case, args: Arguments) -> None:
    """Compares the results at a probe with the written reference, or else with the op's formula.

    A probe may lie outside the op's domain, so only finite expected values count. The tolerance
    lets an op switch to an approximation that is good to about six digits, as `softplus` does.
    """
    rounding, reference = subject.rounding, subject.reference
    assert rounding is not None
    is_written = bool(rounding.op.entry.reference)
    results = [each.numpy() for each in subject.run(args)]
    try:
        if reference and is_written:
            expected = expected_results(reference, subject.info, args)
        else:
            expected = rounding.unfused_results(args) if rounding.op.entry.body.is_fused else None
    except Exception:  # A reference may raise anything.
        return
    if expected is None or len(expected) != len(results):
        return
    wanted = [_fitted(e, a) for a, e in zip(results, expected, strict=True)]
    names = result_names(subject.info, len(results))

    def compare(margins: Sequence[Array | float]) -> None:
        for actual, values, name, margin in zip(results, wanted, names, margins, strict=True):
            sizes = np.abs(values.astype(float))
            largest = float_limits(actual.dtype.name).max if is_float(actual.dtype) else 2**31
            counts = (sizes <= float(largest)) & (np.isfinite(actual) | (not case.may_overflow))
            allowed = _fitted(margin, actual) + 1e-7 + 1e-6 * sizes * is_float(actual.dtype)
            allowed = np.where(counts, allowed, np.inf)
            assert_close(actual, values, actual.dtype.name, 1, subject.slack, allowed, name)

    margins = partial(_margins, reference if is_written else None, args, wanted)
    if all(a.shape == b.shape for a, b in zip(results, wanted, strict=True)):
        with np.errstate(all="ignore"):
            allowing_for(rounding, margins, compare, len(results))
