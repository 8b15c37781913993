"""Making a tensor from data."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeGuard

from ._C import Tensor
from ._place import CPUPlace, from_text

if TYPE_CHECKING:
    from ._C import _DTypeLike


def to_tensor(
    data: object,
    dtype: _DTypeLike | None = None,
    place: CPUPlace | str | None = None,
    stop_gradient: bool = True,
) -> Tensor:
    """Copies a number, an array, a tensor or nested lists of them into a tensor with no history.

    Arrays and tensors keep their dtype. Python's floats take the default dtype, and its ints int64.
    """
    if isinstance(place, str):
        from_text(place)
    elif place is not None and not isinstance(place, CPUPlace):
        raise TypeError(f"to_tensor: 'place' must be a place or its name, got {place!r}")
    return Tensor(data, dtype, stop_gradient)


def is_tensor(x: object) -> TypeGuard[Tensor]:
    """Whether `x` is a tensor."""
    return isinstance(x, Tensor)
