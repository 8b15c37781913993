"""One row of the sweep, as data that a worker of either library turns into a case."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..agreement import Result, Results
from ..definition import Case, Random
from ..libraries import Library


class Role(StrEnum):
    DATA = "data"  # It has the row's dtype and layout, and may get a gradient.
    CONSTANT = "constant"  # It has the row's dtype, and gets no gradient.
    SIGNS = "signs"  # A constant of 1 and -1
    SORTED = "sorted"  # A constant that is sorted along its last axis
    INDEX = "index"  # Random int64 values
    PERMUTATION = "permutation"  # Distinct int64 values along the last axis
    MASK = "mask"


class Check(StrEnum):
    """What the libraries must agree on."""

    VALUES = "values"
    TIES = "ties"  # They may give the gradient to different ones of equal elements.
    WIDE = "wide"  # PyTorch accumulates in bfloat16, so its float32 gives the expected values.
    MOMENTS = "moments"  # Each draws its own random numbers.
    SHAPE = "shape"  # The values are not defined.


@dataclass(frozen=True)
class Input:
    shape: tuple[int, ...]
    low: float = -2
    high: float = 2
    role: Role = Role.DATA


@dataclass(frozen=True)
class Call:
    ours: str
    theirs: str
    """Expressions of the inputs, `lib`, `F`, the dtype `dtype` and the axis `a`."""
    inputs: Mapping[str, Input]
    dtype: str
    transposed: bool
    """A matrix is stored column by column, and a batch of images with its channels last."""
    axis: int | None
    backward: bool
    check: Check


def case_of(library: Library, call: Call, *, widened: bool = False) -> Case:
    """A backward row times the forward pass too, since libraries split work differently."""
    lib = library.module
    names: dict[str, Any] = {"lib": lib, "F": lib.nn.functional, "a": call.axis}
    names["dtype"] = getattr(lib, call.dtype)
    leaves = []
    for seed, (name, spec) in enumerate(call.inputs.items()):
        order = _stored_order(spec) if call.transposed else None
        stored = _tensor(library, spec, call.dtype, seed, order)
        if widened:
            stored = stored.float()
        if call.backward and spec.role is Role.DATA:
            leaves.append(stored.requires_grad_(True))
        names[name] = stored.permute(np.argsort(order).tolist()) if order else stored
    forward = call.theirs if library.column.is_torch else call.ours

    def results(evaluate: Callable[[], Any]) -> Results:
        if call.check is Check.WIDE and call.dtype == "bfloat16" and library.column.is_torch:
            wide = case_of(library, call, widened=True)
            return _results(library, call, eval(wide.expression, dict(wide.names)))
        return _results(library, call, evaluate())

    if not call.backward:
        return Case(forward, names, results)

    values = _listed(eval(forward, dict(names)))
    outputs = [each for each in values if getattr(each, "requires_grad", False)]
    if not outputs:
        raise NotImplementedError("the result has no gradient")
    # Gradients of one sign do not cancel in a sum, where bfloat16 would leave only rounding.
    seeds = [_tensor(library, Input(tuple(y.shape), 0.5, 1.5), call.dtype, 9) for y in outputs]

    def gradients(value: Any) -> list[Any]:
        for leaf in leaves:
            leaf.grad = None
        lib.autograd.backward(_listed(value)[: len(seeds)], seeds, retain_graph=True)
        return [leaf.grad for leaf in leaves]

    return Case(f"gradients({forward})", names | {"gradients": gradients}, results)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, tuple | list) else [value]


def _stored_order(spec: Input) -> tuple[int, ...] | None:
    axes = len(spec.shape)
    if spec.role not in (Role.DATA, Role.MASK) or axes < 2:
        return None
    return (0, *range(2, axes), 1) if axes > 2 else (1, 0)


def _tensor(
    library: Library, spec: Input, dtype: str, seed: int, order: tuple[int, ...] | None = None
) -> Any:
    if spec.role in (Role.INDEX, Role.PERMUTATION, Role.MASK):
        dtype = "bool" if spec.role is Role.MASK else "int64"
    tensor = library.tensor(_values(spec, dtype, seed, order))
    return tensor.to(library.module.bfloat16) if dtype == "bfloat16" else tensor


@lru_cache(maxsize=64)
def _values(spec: Input, dtype: str, seed: int, order: tuple[int, ...] | None) -> NDArray[Any]:
    if order:
        return np.ascontiguousarray(_values(spec, dtype, seed, None).transpose(order))
    unit = np.asarray(Random(seed).random_sample(spec.shape))
    values: NDArray[Any] = spec.low + (spec.high - spec.low) * unit
    if spec.role is Role.PERMUTATION:
        values = np.argsort(unit)
    elif spec.role is Role.SIGNS:
        values = np.where(unit < 0.5, -1, 1)
    elif dtype == "bool":
        values = unit < 0.5
    elif "int" in dtype and spec.role is not Role.INDEX:
        # A range that was left at its default is widened, or there would be only four values.
        wide = (spec.low, spec.high) == (Input.low, Input.high)
        values = np.floor(1 + 99 * unit) if wide else np.ceil(values)
    values = np.asarray(values).astype("float32" if dtype == "bfloat16" else dtype)
    return np.sort(values) if spec.role is Role.SORTED else values


def _results(library: Library, call: Call, value: Any) -> Results:
    tolerance = 3e-2 if call.dtype == "bfloat16" else 2e-4
    found = {}
    for position, each in enumerate(_listed(value)[:8]):
        values = (
            np.array(each, np.float32) if isinstance(each, bool) else library.array(each.float())
        )
        # Outside an op's domain, as for the integers of `asin`, both must give the same NaN.
        if not np.isfinite(values).all():
            values = np.nan_to_num(values, nan=3, posinf=5, neginf=-5)
        if call.check is Check.SHAPE:
            result = Result(np.array([1, *values.shape]))
        elif call.check is Check.MOMENTS:
            result = Result(np.array([values.mean(dtype="f8"), values.std(dtype="f8")]), 0.1)
        elif call.check is Check.TIES and call.backward:
            result = Result(np.array([values.sum(dtype="f8"), *values.shape]), tolerance)
        else:
            result = Result(values, tolerance)
        found[f"result {position}"] = result
    return found
