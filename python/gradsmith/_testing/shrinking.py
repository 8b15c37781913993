"""Cuts a failing call of a fused op down to a smaller one that fails in the same way."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from .._codegen.ir.model import Body, Entry
from .samples import Arguments, Array, Mismatch

_TRIES_PER_AXIS = 64


def _smaller(entry: Entry, args: Arguments) -> Iterator[Arguments]:
    """The call on each slice of its first axis, if the op treats those slices apart."""
    names = [param.name for param in entry.params]
    # How many axes at the end of each array are not of that kind.
    kept = [len(entry.shapes[name].dims) if name in entry.shapes else 0 for name in names]
    if entry.body is Body.ROWWISE and not entry.shapes:
        if entry.axis and args[names.index(entry.axis)] not in (-1, [-1]):
            return
        kept = [1] * len(args)
    shapes = [
        a.shape[: max(a.ndim - n, 0)]
        for a, n in zip(args, kept, strict=True)
        if isinstance(a, np.ndarray)
    ]
    if not (batch := np.broadcast_shapes(*shapes)):
        return

    def sliced(arg: Array, trailing: int, index: int) -> Array:
        has_axis = isinstance(arg, np.ndarray) and arg.ndim - trailing == len(batch)
        return np.array(arg[min(index, len(arg) - 1)]) if has_axis else arg

    for index in range(min(batch[0], _TRIES_PER_AXIS)):
        yield [sliced(arg, trailing, index) for arg, trailing in zip(args, kept, strict=True)]


def shrunk(
    entry: Entry, args: Arguments, error: Mismatch, check: Callable[[Arguments], object]
) -> tuple[Arguments, Mismatch]:
    for smaller in _smaller(entry, args) if entry.body.is_fused else ():
        try:
            check(smaller)
        except Mismatch as found:
            return shrunk(entry, smaller, found, check)
        except Exception:  # A reference may raise anything.
            continue
    return args, error
