"""Updates of only those rows of a table whose gradient is not zero."""

from __future__ import annotations

from collections.abc import Callable

from .. import _C
from .._C import Tensor
from .._modes.auto_cast import auto_cast
from ._slot import Slot


def summed_by_row(indices: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the distinct indices of a sparse gradient, and the sum of the values of each."""
    rows, inverse = _C.unique(indices, return_inverse=True)
    sums = _C.zeros([rows.shape[0], values.shape[1]], values.dtype).to(values.place)
    return rows, sums.index_add_(inverse, 0, values)


def update_rows(
    slot: Slot,
    target: Tensor,
    rows: Tensor | None,
    gradient: Tensor,
    update: Callable[[Tensor, Tensor], None],
) -> None:
    """Calls `update(target, gradient)` on copies of some rows, with the slot's state cut to match.

    `gradient` has the distinct rows `rows` of the whole gradient, or all of them if that is None.
    """
    with auto_cast(enable=False):
        used = gradient.any(1).nonzero().flatten()
        rows = used if rows is None else rows[used]
        whole = slot.state
        parts = [each[rows] for each in (target, *whole)]
        slot.state = parts[1:]
        try:
            update(parts[0], gradient[used])
        finally:
            slot.state = whole
        for each, part in zip((target, *whole), parts, strict=True):
            each[rows] = part
