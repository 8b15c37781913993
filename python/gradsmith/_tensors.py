"""Making a tensor from data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeGuard

# Importing these gives Tensor its members that are written in Python.
from . import _members, _numpy_functions, _pickling, _printing, _size  # noqa: F401
from ._C import Tensor, _get_device, _share_array
from ._place import Place, from_device

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._C import _DTypeLike


def to_tensor(
    data: object,
    dtype: _DTypeLike | None = None,
    place: Place | str | None = None,
    stop_gradient: bool = True,
) -> Tensor:
    """Copies a number, an array, a tensor or nested lists of them into a tensor with no history.

    Arrays and tensors keep their dtype. Python's floats take the default dtype, and its ints int64.
    A pandas Series, a PIL image and the like count as arrays. With no place, it goes to that of
    `set_device`. A list of tensors that need a gradient is refused: `stack` or `detach` them.
    """
    if place is None and isinstance(data, Tensor):
        place = from_device(_get_device())
    return Tensor(data, dtype, stop_gradient, place=place)


def from_numpy(ndarray: NDArray[Any]) -> Tensor:
    """A CPU tensor on the array's own memory, read-only if the array is.

    Backward raises if NumPy has written to elements that an op saved.
    """
    import numpy

    if not isinstance(ndarray, numpy.ndarray):
        raise TypeError(f"from_numpy: takes an array, got {type(ndarray).__name__}")
    if not ndarray.dtype.isnative:
        raise ValueError("from_numpy: the array's byte order is foreign; to_tensor converts it")
    try:
        return _share_array(ndarray, _owner_of(ndarray))
    except (TypeError, ValueError) as error:
        raise type(error)(f"from_numpy: {error}") from None


def _owner_of(array: NDArray[Any]) -> object:
    """The last array or buffer in the chain of objects through which the array has its memory."""
    import mmap

    import numpy

    owner: Any = array
    link: Any = array
    for _ in range(64):  # Any object can have a `base`, so the chain may be a loop.
        link = link.obj if isinstance(link, memoryview) else getattr(link, "base", None)
        if link is None:
            break
        if isinstance(link, numpy.ndarray | bytes | bytearray | mmap.mmap):
            owner = link
    return owner


def checked_state(key: str, value: object, like: Tensor, dtype: str | None) -> Tensor:
    """Copies a value of a state dict to the device of `like`, after checking its shape and dtype.

    With `dtype=None`, any dtype passes.

    It is a copy, because the value may be on the memory of a tensor that is written before it.
    """
    import numpy

    prefix = f"set_state_dict: {key!r}"
    if not isinstance(value, Tensor | numpy.ndarray | numpy.generic):
        raise TypeError(f"{prefix} must be a tensor or an array, got {type(value).__name__}")
    if list(value.shape) != like.shape:
        raise ValueError(f"{prefix} has shape {like.shape}, got {list(value.shape)}")
    if dtype not in (None, value.dtype.name):
        raise TypeError(f"{prefix} is {dtype}, got {value.dtype.name}")
    return Tensor(value, dtype, place=like.place)


def is_tensor(x: object) -> TypeGuard[Tensor]:
    """Whether `x` is a tensor."""
    return isinstance(x, Tensor)
