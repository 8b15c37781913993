"""Makes the large call with which `gradsmith bench` times an op, from the op's first sample."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from .._codegen.back import cases, patterned
from .._codegen.ir.model import Op, SampleValue, TensorSample
from .._codegen.ir.patterns import BATCH
from .._nesting import leaves_of
from .._testing.samples import REFUSALS, Case, Input, mapped
from .loaded import runnable

Shape = tuple[int, ...]
Key = TypeVar("Key")
# Runs a call, and returns the number of elements in its largest input or result.
Trial = Callable[[Case], int]

_ROW = 1024
# A call that takes this long grows no further, however few elements it has.
_MOST_SECONDS = 0.1


def _with_shape(sample: Input, shape: Shape) -> Input:
    values = sample.values and tuple(np.resize(sample.values, math.prod(shape)))
    return replace(sample, shape=shape, values=values)


def _in_rows(case: Case, size: int) -> Case:
    """Grows the first and last axes of inputs that broadcast, to give about `size` elements.

    An input that was broadcast along one of those axes remains so.
    """
    shape = np.broadcast_shapes(*(arg.shape for arg in case.args if isinstance(arg, Input)))
    last = min(size, _ROW) if len(shape) > 1 else size
    first = max(size // (last * max(math.prod(shape[1:-1]), 1)), 1)
    large = (first, *shape[1:-1], last) if len(shape) > 1 else (last,)

    def enlarged(sample: Input) -> Input:
        sizes = zip(sample.shape[::-1], shape[::-1], large[::-1], strict=False)
        grown = tuple(new if own == old else own for own, old, new in sizes)[::-1]
        return _with_shape(sample, grown if shape else large)

    return Case(mapped(enlarged, Input, case.args))


def _doubled(
    sizes: dict[Key, int],
    make: Callable[[dict[Key, int]], Case],
    trial: Trial,
    size: int,
    volume: Callable[[dict[Key, int]], int],
) -> Case:
    """Takes each size in turn to the next power of two, for as long as the op accepts that."""
    growing, elements = list(sizes), trial(make(sizes))
    while growing and max(elements, volume(sizes)) * 1.5 < size:
        key = min(growing, key=sizes.__getitem__)
        larger = {**sizes, key: 1 << sizes[key].bit_length()}
        try:
            start, elements, sizes = time.perf_counter(), trial(make(larger)), larger
        except REFUSALS:
            growing.remove(key)
            continue
        if time.perf_counter() - start > _MOST_SECONDS and not volume(sizes):
            break
    return make(sizes)


def _by_equal_sizes(case: Case, trial: Trial, size: int) -> Case:
    """Grows the axes of the largest input, and the first axis of each other.

    Axes that have one size in the sample keep one size.
    """
    shapes = [leaf.shape for leaf in leaves_of(case.args) if isinstance(leaf, Input)]
    largest = max(shapes, key=math.prod, default=())
    growing = [
        *reversed(largest),
        *(n for s in shapes for n in s[:1]),
    ]

    def make(sizes: dict[int, int]) -> Case:
        return Case(
            mapped(
                lambda x: _with_shape(x, tuple(sizes.get(n, n) for n in x.shape)), Input, case.args
            )
        )

    return _doubled({n: n for n in growing if n > 1}, make, trial, size, lambda _: 0)


def _by_patterns(
    op: Op, first: cases.Case, stated: Mapping[str, Shape], trial: Trial, size: int
) -> Case:
    """Grows the leading axes and the named ones, until the kernel's loops have `size` steps."""
    entry = op.entry
    usual = patterned.extent_of(entry, first.arguments, {})
    attributes: dict[str, SampleValue] = {
        k: v for k, v in first.arguments.items() if k in usual.sizes
    }
    tensors = {name: TensorSample(shape) for name, shape in stated.items()}
    start = patterned.extent_of(entry, attributes | tensors, {})
    fixed = {*attributes, *(axis for name in stated for axis in entry.shapes[name].axes)}
    start = start.with_sizes({name: n for name, n in usual.sizes.items() if name not in fixed})
    free = {name: n for name, n in reversed([*start.sizes.items()]) if name not in fixed}
    free |= {BATCH: 1} if start.batches and BATCH not in fixed else {}

    def extent(sizes: dict[str, int]) -> patterned.Extent:
        named = start.with_sizes({name: n for name, n in sizes.items() if name != BATCH})
        return named.with_batch((sizes[BATCH],)) if BATCH in sizes else named

    def make(sizes: dict[str, int]) -> Case:
        case = runnable(
            op, replace(first, arguments=cases.with_extent(op, first.arguments, extent(sizes)))
        )
        return _with_stated(op, case, stated)

    def volume(sizes: dict[str, int]) -> int:
        batch = max(map(math.prod, extent(sizes).batches.values()), default=1)
        return batch * math.prod(extent(sizes).sizes.values())

    return make({}) if stated else _doubled(free, make, trial, size, volume)


def _with_stated(op: Op, case: Case, stated: Mapping[str, Shape]) -> Case:
    def changed(name: str, arg: object) -> object:
        if name not in stated:
            return arg
        return _with_shape(arg, stated[name]) if isinstance(arg, Input) else Input(stated[name])

    return Case(
        list(
            itertools.starmap(
                changed, zip((p.name for p in op.entry.params), case.args, strict=True)
            )
        )
    )


def _like_the_stated(op: Op, case: Case, stated: Mapping[str, Shape]) -> Case:
    """The other inputs follow, on each axis that is as long as a stated one in the sample."""
    sampled = {p.name: arg for p, arg in zip(op.entry.params, case.args, strict=True)}
    sizes = {
        old: new
        for name, shape in stated.items()
        if isinstance(arg := sampled[name], Input)
        for old, new in zip(arg.shape[::-1], shape[::-1], strict=False)
        if old > 1
    }
    like = {
        sampled[name].shape: shape
        for name, shape in stated.items()
        if isinstance(sampled[name], Input)
    }

    def followed(x: Input) -> Input:
        return _with_shape(x, like.get(x.shape, tuple(sizes.get(n, n) for n in x.shape)))

    return _with_stated(op, Case(mapped(followed, Input, case.args)), stated)


def enlarged(op: Op, size: int, shapes: Mapping[str, Sequence[int]], trial: Trial) -> Case:
    """`shapes` has those that the user states, also for the inputs of other ops."""
    first = cases.cases(op)[0]
    stated = {p.name: tuple(shapes[p.name]) for p in op.entry.inputs if p.name in shapes}
    if op.entry.shapes:
        return _by_patterns(op, first, stated, trial, size)
    if stated:
        return _like_the_stated(op, runnable(op, first), stated)
    if op.entry.body.is_fused:
        return _in_rows(runnable(op, first), size)
    return _by_equal_sizes(runnable(op, first), trial, size)
