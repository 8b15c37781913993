"""The `vmap` rule of every call.

Where it can, the mapped axis becomes one more leading axis of the op, and one kernel runs the whole
batch. It cannot if a tensor without `...` in its pattern differs between examples, as a weight's
gradient does. The C interface then loops over the examples.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .calls import Call, specs_of
from .entries import Entry, Shape, Spec


def _rows_count_from_the_end(entry: Entry, examples: Sequence[Any]) -> bool:
    """Whether a new leading axis leaves the op's rows as they are."""
    if not entry.has_rows:
        return True
    rank = max(len(each.shape) for each in examples[: entry.seed] if isinstance(each, Spec))
    axes = -1 if entry.axis is None else examples[entry.axis]
    axes = (axes,) if isinstance(axes, int) else axes
    return bool(axes) and all(-rank <= axis < 0 for axis in axes)


def batched(
    call: Call,
    values: Sequence[Any],
    axes: Sequence[int | None],
    size: Any,
    apply: Callable[[Call, list[Any]], Sequence[Any]],
) -> list[Any]:
    """Applies the call to a batch. `axes` has each value's mapped axis, and an output's is 0."""
    entry, framework = call.kernel.entry, call.kernel.binary.framework
    mapped = {i for i, axis in enumerate(axes) if axis is not None}
    values = [
        v if at is None else framework.move_axis(v, at, 0)
        for v, at in zip(values, axes, strict=True)
    ]
    examples = specs_of(call.kernel, values)
    for i in mapped:
        examples[i] = Spec(examples[i].shape[1:], examples[i].dtype)
    shapes = {i: tuple(each.shape) for i, each in enumerate(examples) if isinstance(each, Spec)}
    # This also refuses an example that lacks an axis, for which the batch would be mistaken.
    outputs, _ = call.infer(examples)

    def with_batch(position: int, shape: Shape) -> Any:
        value = values[position]
        if isinstance(value, Spec):
            return Spec((size, *shape), value.dtype)
        if position in mapped:
            return value.reshape((size, *shape))
        return framework.broadcast_to(value, (size, *shape))

    patterns = [entry.patterns[origin] for origin in call.layout.origins]
    varying = mapped.union(
        range(entry.seed + 1, len(patterns)), *(step.values for step in call.steps)
    )
    if (
        call.batch_rank
        or entry.draws
        or not all(patterns[i].has_batch for i in varying)
        or not _rows_count_from_the_end(entry, examples)
    ):
        looped = [with_batch(i, shapes[i]) if i in shapes else v for i, v in enumerate(values)]
        return list(apply(call._replace(batch_rank=call.batch_rank + 1), looped))

    leading = {i: len(shape) - len(patterns[i].dims) for i, shape in shapes.items()}
    most = max(leading.values())
    folded = [
        with_batch(i, (1,) * (most - leading[i]) + shapes[i]) if i in varying else value
        for i, value in enumerate(values)
    ]
    found = zip(apply(call, folded), outputs, strict=True)
    return [output.reshape((size, *shape)) for output, (shape, _) in found]
