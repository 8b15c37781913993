"""Holds an op's gradients to finite differences, and its other forms to its plain one."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from .. import _C
from .._C import Tensor
from .._tensors import to_tensor
from ..autograd import gradcheck
from ..autograd._derivatives import generic_seeds, pull_back
from .samples import Arguments, Array, are_finite, is_float, listed, mapped
from .values import Subject, assert_close

# A kernel that has no float64 needs a long step, and so a wide tolerance.
_IN_FLOAT32 = {"eps": 1e-2, "atol": 1e-2, "rtol": 2e-2}


class Call:
    """A call of an op, as a function of the inputs that have a gradient."""

    def __init__(self, subject: Subject, args: Arguments, constants: Collection[str]) -> None:
        self.subject, self.args = subject, args
        self.point: list[Array] = []
        self.names: list[str] = []
        for name, arg in zip(subject.info["args"], args, strict=True):
            for each in listed(arg):
                if isinstance(each, np.ndarray) and is_float(each.dtype) and name not in constants:
                    self.point.append(each)
                    self.names.append(name)

    def arguments(self, inputs: Collection[Tensor]) -> Arguments:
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
        for found, expected in zip(actual, self.outcomes(self.subject.run), strict=True):
            try:
                assert_close(found, expected, found.dtype.name, 4, self.subject.slack)
            except AssertionError as error:
                raise AssertionError(f"{complaint}: {error}") from None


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
        return bool((np.abs(before - 2 * at + after) < 1e-8 * (1 + np.abs(at))).all())


def check_orders_agree(call: Call) -> None:
    outcomes = call.outcomes(call.subject.run, record=True)
    call.require_same(outcomes, "create_graph=True changes the gradient")


def check_derivatives(call: Call) -> None:
    """At two orders."""

    def function(*inputs: Tensor) -> list[Tensor]:
        cast = [x.astype(a.dtype.name) for x, a in zip(inputs, call.point, strict=True)]
        results = call.subject.run(call.arguments(cast))
        return [each.astype("float64") for each in results if is_float(each.dtype)]

    leaves = [to_tensor(each, "float64", stop_gradient=False) for each in call.point]
    if not any(leaf.size for leaf in leaves) or not any(y.size for y in function(*leaves)):
        return
    settings: dict[str, Any] = {} if all(a.dtype == float for a in call.point) else _IN_FLOAT32
    try:
        gradcheck(function, leaves, order=2, **settings)
    except RuntimeError as error:
        message = str(error).removeprefix("gradcheck: ")
        for position, name in reversed(list(enumerate(call.names))):
            message = message.replace(f"input {position}", f"'{name}'")
        if not are_finite([each.numpy() for each in function(*leaves)]):
            message = "the result is not finite; give the entry `samples`, each with a `range`"
        raise AssertionError(message) from None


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
    forms = {(tuple(each.shape), each.dtype.name) for each in results}
    targets = [call.args[position] for position in positions]
    if not all(isinstance(t, np.ndarray) and {(t.shape, t.dtype.name)} == forms for t in targets):
        return False

    def run(args: Arguments) -> list[Tensor]:
        args = [arg.clone() if i in positions else arg for i, arg in enumerate(args)]
        written = in_place.run(args)
        if {id(each) for each in written} != {id(args[position]) for position in positions}:
            raise AssertionError("it does not return its target")
        return written

    call.require_same(call.outcomes(run), "the in-place variant gives something else")
    return True
