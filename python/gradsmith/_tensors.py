"""Making a tensor from data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeGuard

from ._C import Tensor, _share_array
from ._place import CPUPlace, from_text

if TYPE_CHECKING:
    from numpy.typing import NDArray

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


def from_numpy(ndarray: NDArray[Any]) -> Tensor:
    """A tensor on the array's own memory, read-only if the array is.

    Autograd does not see the writes that NumPy makes.
    """
    import numpy

    if not isinstance(ndarray, numpy.ndarray):
        raise TypeError(f"from_numpy: takes an array, got {type(ndarray).__name__}")
    if not ndarray.dtype.isnative:
        raise ValueError("from_numpy: the array's byte order is foreign; to_tensor converts it")
    owner = ndarray
    while isinstance(owner.base, numpy.ndarray):
        owner = owner.base
    try:
        return _share_array(ndarray, owner)
    except (TypeError, ValueError) as error:
        raise type(error)(f"from_numpy: {error}") from None


def is_tensor(x: object) -> TypeGuard[Tensor]:
    """Whether `x` is a tensor."""
    return isinstance(x, Tensor)
