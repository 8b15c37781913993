"""Making a tensor from data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeGuard

# Importing these gives Tensor its members that are written in Python.
from . import _members, _numpy_functions, _pickling, _printing, _size  # noqa: F401
from ._C import Tensor, _get_device, _share_array
from ._place import Place, device_of, from_device

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._C import _DTypeLike


def to_tensor(
    data: object,
    dtype: _DTypeLike | None = None,
    place: Place | str | None = None,
    stop_gradient: bool = True,
    *,
    device: Place | str | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """Copies data into a new tensor, which has no autograd history.

    A list of tensors that need a gradient raises `RuntimeError`, since the copy would drop that
    gradient. Join them with `stack`, or `detach` them.

    Args:
        data: A number, a NumPy array, a tensor, or nested lists of these. An object that converts
            to an array, such as a pandas Series or a PIL image, counts as one.
        dtype: The dtype of the result. By default, arrays and tensors keep theirs, Python's floats
            take the default dtype, and its ints int64.
        place: The device, as a place or a name such as "gpu:0". By default it is that of
            `set_device`.
        stop_gradient: False makes the result a leaf that needs a gradient.
        device: PyTorch's name for `place`.
        requires_grad: PyTorch's name for the opposite of `stop_gradient`.

    Returns:
        A tensor with the shape of the data.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.to_tensor([[1, 2], [3, 4]], dtype="float32", stop_gradient=False)
        >>> x.shape, x.dtype, x.requires_grad
        ([2, 2], gradsmith.float32, True)
    """
    if device is not None:
        if place is not None:
            raise TypeError("to_tensor: give 'place' or 'device', not both")
        place = from_device(device_of("to_tensor", device))
    if requires_grad is not None:
        if not isinstance(requires_grad, bool):
            raise TypeError(f"to_tensor: 'requires_grad' must be a bool, got {requires_grad!r}")
        if not (stop_gradient or requires_grad):
            raise ValueError("to_tensor: stop_gradient=False contradicts requires_grad=False")
        stop_gradient = not requires_grad
    if place is None and isinstance(data, Tensor):
        place = from_device(_get_device())
    return Tensor(data, dtype, stop_gradient, place=place)


def tensor(
    data: object,
    dtype: _DTypeLike | None = None,
    *,
    device: Place | str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Copies data into a new tensor. This is `to_tensor` with PyTorch's name and arguments.

    Args:
        data: A number, a NumPy array, a tensor, or nested lists of these.
        dtype: The dtype of the result. By default it follows from the data.
        device: A place, or a name such as "cuda:0". By default the copy of a tensor stays on its
            device, and other data go to that of `set_device`.
        requires_grad: Whether the result is a leaf that needs a gradient.

    Returns:
        A tensor with the shape of the data, and no autograd history.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.tensor([1.0, 2.0], requires_grad=True)
        >>> (x * x).sum().backward()
        >>> x.grad.tolist()
        [2.0, 4.0]
    """
    if device is None and isinstance(data, Tensor):
        device = data.place
    return to_tensor(data, dtype, device=device, requires_grad=requires_grad)


def as_tensor(
    data: object, dtype: _DTypeLike | None = None, device: Place | str | None = None
) -> Tensor:
    """Converts data to a tensor, without a copy where that is possible, as in PyTorch.

    Args:
        data: A tensor, which keeps its autograd history, or a NumPy array, whose memory is shared
            as by `from_numpy`. Numbers and lists are copied.
        dtype: The dtype of the result. By default it follows from the data.
        device: A place, or a name such as "cuda:0". By default a tensor stays on its device, and
            other data go to that of `set_device`.

    Returns:
        A tensor, which is a copy only if `dtype`, `device` or the kind of data requires one.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.as_tensor([1, 2])
        >>> gs.as_tensor(x) is x
        True
    """
    import numpy

    if isinstance(data, Tensor):
        return data.to(device=device, dtype=dtype)
    if isinstance(data, numpy.ndarray):
        target = from_device(_get_device()) if device is None else device
        return from_numpy(data).to(device=target, dtype=dtype)
    return to_tensor(data, dtype, device=device)


def from_numpy(ndarray: NDArray[Any]) -> Tensor:
    """Makes a CPU tensor that shares the memory of a NumPy array.

    A write through either one changes both. `backward` raises an error if NumPy has changed
    elements that an op saved.

    Args:
        ndarray: The array, in the machine's byte order. If it is read-only, so is the tensor.

    Returns:
        A tensor with the array's shape, strides and dtype.

    Examples:
        >>> import numpy as np
        >>> import gradsmith as gs
        >>> array = np.zeros(2)
        >>> x = gs.from_numpy(array)
        >>> array[0] = 5
        >>> x.tolist()
        [5.0, 0.0]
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
    """Returns the array or buffer that owns this array's memory, by following `base`."""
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
    """Tests whether an object is a tensor, which includes parameters.

    Args:
        x: Any object.

    Returns:
        True for an instance of `Tensor` or of a subclass.

    Examples:
        >>> import gradsmith as gs
        >>> gs.is_tensor(gs.zeros([2])), gs.is_tensor([0, 0])
        (True, False)
    """
    return isinstance(x, Tensor)
