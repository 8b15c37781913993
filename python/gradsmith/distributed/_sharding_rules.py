"""The rules that an entry's `shard` may name. Each gives every axis of an op a label.

An op stays sharded along a label: the inputs that have it are cut there, the others are whole on
every rank, and the result is cut there too, or is a sum over the ranks if it lacks the label.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

# A position from the end among the axes that broadcast, or a letter.
Label = int | str
Shape = tuple[int, ...]


class Labels(NamedTuple):
    inputs: list[list[Label]]
    result: list[Label]
    # The order in which the inputs have a say, if they are sharded along different labels.
    priority: Sequence[int]
    # An input that is added to the sum, and so must not be added on each rank.
    addend: int | None = None


def _from_end(rank: int) -> list[Label]:
    return list(range(-rank, 0))


def _elementwise(shapes: list[Shape], flags: Mapping[str, object]) -> Labels | None:
    inputs = [_from_end(len(shape)) for shape in shapes]
    return Labels(inputs, max(inputs, key=len), range(len(shapes)))


def _factor(shape: Shape, last: list[Label], is_transposed: object) -> list[Label]:
    if len(shape) == 1:
        return ["inner"]
    return _from_end(len(shape) - 2) + (last[::-1] if is_transposed else last)


def _matmul(shapes: list[Shape], flags: Mapping[str, object]) -> Labels | None:
    if not shapes[0] or not shapes[1]:
        return None
    left = _factor(shapes[0], ["row", "inner"], flags.get("transpose_x"))
    right = _factor(shapes[1], ["inner", "column"], flags.get("transpose_y"))
    result = _from_end(max(len(left), len(right), 2) - 2)
    result += [label for label in ("row", "column") if label in left + right]
    if len(shapes) == 2:
        # The right one is usually the weight, which no rank should have to hold whole.
        return Labels([left, right], result, (1, 0))
    if len(shapes[2]) > min(len(result), 1):
        return None
    return Labels([left, right, result[len(result) - len(shapes[2]) :]], result, (1, 0), 2)


RULES: dict[str, Callable[[list[Shape], Mapping[str, object]], Labels | None]] = {
    "elementwise": _elementwise,
    "matmul": _matmul,
}


def sizes_of(labels: Labels, shapes: list[Shape]) -> dict[Label, int] | None:
    """Returns the size of each label, or None if the shapes conflict, which the op then reports."""
    sizes: dict[Label, int] = {}
    for position, (own, shape) in enumerate(zip(labels.inputs, shapes, strict=True)):
        for label, size in zip(own, shape, strict=True):
            known = sizes.setdefault(label, size)
            stretches = isinstance(label, int) and position != labels.addend
            if stretches and known == 1:
                sizes[label] = size
            elif size != known and not (size == 1 and (stretches or position == labels.addend)):
                return None
    return sizes
