"""The shapes with which an op that has `shapes` is tested. Its patterns give them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from ..ir.model import Entry, SampleValue, TensorSample
from ..ir.sizes import batch_of, size_of, solve_sizes, trailing_shape

Shape = tuple[int, ...]

# Distinct, so that a formula or a reference that confuses two axes is caught.
_SIZES = (3, 4, 5, 2, 6)
# Longer than the widest vector, and no multiple of any.
_LONG = 37


@dataclass(frozen=True)
class Extent:
    """The size of each named axis, and the leading axes of each input that has `...`."""

    sizes: Mapping[str, int]
    batches: Mapping[str, Shape]

    def shape(self, entry: Entry, name: str) -> Shape:
        return (*self.batches.get(name, ()), *trailing_shape(entry.shapes[name], self.sizes))

    def with_batch(self, batch: Shape) -> Extent:
        return replace(self, batches=dict.fromkeys(self.batches, batch))

    def with_sizes(self, sizes: Mapping[str, int]) -> Extent:
        return replace(self, sizes={**self.sizes, **sizes})


def extent_of(entry: Entry, sample: Mapping[str, SampleValue], least: Mapping[str, int]) -> Extent:
    """Completes what a sample and the defaults say. `least` has minimum sizes for some names."""
    given = {
        name: value.shape
        for name, value in sample.items()
        if isinstance(value, TensorSample) and value.shape is not None
    }
    tensors = [(entry.shapes[name], shape) for name, shape in given.items()]
    attributes = {p.name: sample.get(p.name, p.default) for p in entry.params}
    stated = {name: attributes.get(name) for name in entry.named_axes}
    sizes = solve_sizes(tensors, {k: v for k, v in stated.items() if isinstance(v, int)})
    dims = [pair for p, shape in tensors for pair in zip(p.dims[::-1], shape[::-1], strict=False)]
    # The arguments come first, since the other sizes of a split axis follow from theirs.
    for name in sorted(entry.named_axes, key=lambda name: name not in attributes):
        if name in sizes:
            continue
        wholes = [
            size
            // max(
                math.prod(size_of(f, sizes) for f in dim if not isinstance(f, str) or f in sizes), 1
            )
            for dim, size in dims
            if name in dim
        ]
        fitting = [size for size in _SIZES if all(whole % size == 0 for whole in wholes)] or [1]
        unused = [size for size in fitting if size not in sizes.values()] or [min(fitting)]
        sizes = solve_sizes(tensors, {**sizes, name: max(unused[0], least.get(name, 1))})
    own = {name: batch_of(entry.shapes[name], shape) for name, shape in given.items()}
    batched = [param.name for param in entry.inputs if entry.shapes[param.name].has_batch]
    common = max((own[name] for name in batched if name in own), key=len, default=(2,))
    return Extent(sizes, {name: own.get(name, common) for name in batched})


def variations(first: Extent, kept: set[str], stated: set[str]) -> Iterator[Extent]:
    """Other batches, and long, single and empty axes.

    The axes in `kept` must not get shorter. Those in `stated` take their size from an argument.
    """
    short = {name: min(size, 3) for name, size in first.sizes.items() if name not in kept}
    # An argument's default, such as a block of 128, would make every variation large.
    small = first.with_sizes({name: min(first.sizes[name], 6) for name in stated - kept})
    if first.batches:
        yield from (small.with_batch(batch) for batch in ((), (2,), (2, 3), (0,)))
        yield small.with_sizes(short).with_batch((_LONG,))
    if len(first.batches) > 1:
        for turn in range(3):
            shapes = itertools.islice(itertools.cycle([(2, 1), (3,), ()]), turn, None)
            yield replace(small, batches=dict(zip(first.batches, shapes, strict=False)))
    for name, size in first.sizes.items():
        yield small.with_sizes({**short, name: max(size, _LONG)}).with_batch(())
        if name not in kept:
            yield small.with_sizes({name: 1})
        if name not in stated:
            yield small.with_sizes({name: 0})
