"""Holds an op's other forms to its plain one: recorded, on strided inputs, and in place."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

import numpy as np

from .. import _C
from .._C import Tensor
from .._tensors import to_tensor
from ..autograd._derivatives import generic_seeds, pull_back
from .rounding import Rounding
from .samples import Arguments, Array, Case, Mismatch, is_float, listed, mapped
from .values import Subject, allowing_for, assert_close, result_names


class Call:
    """A call of an op, as a function of the inputs that have a gradient."""

    def __init__(
        self, subject: Subject, case: Case, args: Arguments, constants: Collection[str]
    ) -> None:
        self.subject, self.args = subject, args
        self.is_probe, self.may_overflow = case.is_probe, case.may_overflow
        self.point: list[Array] = []
        self.names: list[str] = []
        for name, arg in zip(subject.info["args"], args, strict=True):
            for index, each in enumerate(listed(arg)):
                if isinstance(each, np.ndarray) and is_float(each.dtype) and name not in constants:
                    self.point.append(each)
                    self.names.append(name if each is arg else f"{name}[{index}]")

    def arguments(self, inputs: Collection[Tensor]) -> Arguments:
        if self.subject.info["body"] == "composite":  # It may write to an input.
            inputs = [each.clone() for each in inputs]
        given = dict(zip(map(id, self.point), inputs, strict=True))
        tensors: Arguments = mapped(
            lambda each: given[id(each)] if id(each) in given else to_tensor(each),
            np.ndarray,
            self.args,
        )
        return tensors

    def outcomes(
        self, run: Callable[[Arguments], list[Tensor]], *, record: bool = False
    ) -> list[Array]:
        """The results, and then the gradients."""
        leaves = [to_tensor(each, stop_gradient=False) for each in self.point]
        results = run(self.arguments(leaves))
        floats = [result for result in results if is_float(result.dtype)]
        found = pull_back(floats, leaves, generic_seeds(floats), record) if leaves else []
        return [each.numpy() for each in (*results, *found)]

    def require_same(self, actual: list[Array], complaint: str) -> None:
        expected, rounding = self.outcomes(self.subject.run), self.subject.rounding
        names = result_names(self.subject.info, len(actual) - len(self.names))
        names += [f"grad_{name}" for name in self.names]

        def compare(margins: Sequence[Array | float]) -> None:
            for a, b, name, margin in zip(actual, expected, names, margins, strict=True):
                assert_close(a, b, a.dtype.name, 4, self.subject.slack, margin, name)

        def margins(rounding: Rounding) -> list[Array]:
            rules = rounding.of_rules(self.args)
            return [each + rules for each in rounding.of(self.outcomes, widen=False)]

        try:
            allowing_for(rounding, margins, compare, len(actual))
        except AssertionError as error:
            raise Mismatch(f"{complaint}: {error}") from None


def is_regular(subject: Subject, args: Arguments) -> bool:
    """Whether the expected results are finite, and in float64 have no jump or kink close by."""

    def values(sign: int) -> Array:
        random = np.random.default_rng(0)

        def moved(x: Array) -> Array:
            return (
                np.asarray(x + sign * random.uniform(1e-6, 2e-6, x.shape))
                if x.dtype == float
                else x
            )

        results = subject.expected(mapped(moved, np.ndarray, args))
        return np.concatenate([each.astype(float).ravel() for each in results])

    before, at, after = map(values, (-1, 0, 1))
    with np.errstate(all="ignore"):
        is_masked = np.isinf(at) & (before == at) & (after == at) & np.isfinite(at).any()
        return bool((is_masked | (np.abs(before - 2 * at + after) < 1e-8 * (1 + abs(at)))).all())


def check_orders_agree(call: Call) -> None:
    outcomes = call.outcomes(call.subject.run, record=True)
    call.require_same(outcomes, "create_graph=True changes the gradient")


def _strided(tensor: Tensor) -> Tensor:
    """The same values and history, backwards in memory and with gaps."""
    axes = list(range(tensor.ndim))
    stored = _C.stack([_C.flip(tensor, axes).clone()] * 2, -1)
    return stored[(*[slice(None, None, -1)] * tensor.ndim, 1)]


def check_layouts(call: Call) -> None:
    outcomes = call.outcomes(lambda args: call.subject.run(mapped(_strided, Tensor, args)))
    call.require_same(outcomes, "inputs that are not contiguous give something else")


def check_in_place(call: Call, in_place: Subject) -> bool:
    """Returns False if the results do not fit the targets."""
    names = list(in_place.info["args"])
    positions = [names.index(name) for name in in_place.info["targets"]]
    results = call.subject.run(call.args)
    forms = sorted((tuple(each.shape), each.dtype.name) for each in results)
    targets = [arg for i in positions if isinstance(arg := call.args[i], np.ndarray)]
    if sorted((each.shape, each.dtype.name) for each in targets) != forms:
        return False

    def run(args: Arguments) -> list[Tensor]:
        args = [arg.clone() if i in positions else arg for i, arg in enumerate(args)]
        written = in_place.run(args)
        if {id(each) for each in written} != {id(args[position]) for position in positions}:
            raise AssertionError("it does not return its target")
        return written

    call.require_same(call.outcomes(run), "the in-place variant gives something else")
    return True
