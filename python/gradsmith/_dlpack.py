"""Sharing memory with other libraries through DLPack."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, NoReturn

from . import _C, _place
from ._C import Tensor
from ._tensors import from_numpy

if TYPE_CHECKING:
    from numpy.typing import NDArray

_VERSION = (1, 1)
# DLPack's numbers for the kinds of device.
_CPU, _CUDA, _PINNED = 1, 2, 3
# A consumer that gives this stream orders the work itself. DLPack's other numbers are CUDA's.
_NO_STREAM = -1


def to_dlpack(x: Tensor) -> object:
    """Exports a tensor as a DLPack capsule, through which another library shares its memory.

    Most libraries also take the tensor itself, as in `numpy.from_dlpack(x)`, so a capsule is needed
    only for one that does not. No gradient passes between the libraries.

    Args:
        x: The tensor to share. If it is on a GPU, later work on any stream of that GPU waits for
            the work that gradsmith has queued.

    Returns:
        A capsule, which can be consumed only once.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.zeros([2])
        >>> shared = gs.from_dlpack(gs.to_dlpack(x))
        >>> x[0] = 5
        >>> shared.tolist()
        [5.0, 0.0]
    """
    if not isinstance(x, Tensor):
        raise TypeError(f"to_dlpack: 'x' must be a tensor, got {type(x).__name__}")
    _check_legacy_strides("to_dlpack", x)
    return _export("to_dlpack", x, versioned=False, copied=False, stream=None)


def from_dlpack(
    dlpack: object, *, device: _place.Place | str | None = None, copy: bool | None = None
) -> Tensor:
    """Makes a tensor that shares the memory of another library's array, through DLPack.

    Each side sees the other's writes, and no gradient passes between them. If the other library
    overwrites values that an op has saved for its gradient, `backward` raises an error.

    Args:
        dlpack: An object with a `__dlpack__` method, such as an array of NumPy or JAX or a tensor
            of PyTorch, or else a DLPack capsule.
        device: The device of the result. By default it is that of the data.
        copy: True always copies. None copies only if `device` is another device, or if an array's
            elements are unaligned or byte-swapped. False raises an error in those cases.

    Returns:
        A tensor with the shape and dtype of the data.

    Examples:
        >>> import numpy as np
        >>> import gradsmith as gs
        >>> array = np.zeros(2, "float32")
        >>> x = gs.from_dlpack(array)
        >>> array[0] = 5
        >>> x.tolist()
        [5.0, 0.0]
    """
    _check_copy("from_dlpack", copy)
    wanted = None if device is None else _place.device_of("from_dlpack", device)
    required = wanted if copy is False else None
    capsule, is_immutable, stream = dlpack, False, None
    if hasattr(dlpack, "__dlpack__") and not _is_array(dlpack):
        stream = _stream_for(dlpack, wanted)
        capsule, is_immutable = _ask_for_capsule(dlpack, wanted, copy, stream)
    elif not _is_array(dlpack):
        copy = bool(copy)  # A capsule's only purpose is to share, so none is copied unasked.
    try:
        if _is_array(dlpack):
            made = _from_array(dlpack, required, copy)
        else:
            made = _C._from_capsule(capsule, required, copy, is_immutable, stream is not None)
    except (TypeError, ValueError, BufferError, RuntimeError) as error:
        reason = str(error).removeprefix("from_numpy: ").removeprefix("to_tensor: ")
        raise type(error)(f"from_dlpack: {reason}") from None
    place = made.place if wanted is None else _place.from_device(wanted)
    return made if place == made.place else Tensor(made, place=place)


@_C._provide
def shared_array(tensor: Tensor, dtype: Any) -> NDArray[Any]:
    """Implements `numpy.asarray(tensor, copy=False)`."""
    import numpy

    own = tensor.dtype._numpy()
    if not tensor.place.is_cpu_place():
        raise ValueError(f"__array__: a tensor on {tensor.place} becomes an array only by a copy")
    if dtype is not None and numpy.dtype(dtype) != own:
        raise ValueError(f"__array__: {own} becomes {numpy.dtype(dtype)} only by a copy")
    if not tensor.stop_gradient:
        raise ValueError(
            "__array__: a tensor that needs a gradient becomes an array only by a copy; "
            "detach() it to share its memory"
        )
    return numpy.from_dlpack(_Bits(tensor)).view(own)


class _Bits:
    """Offers a tensor's elements as unsigned integers: NumPy cannot import bfloat16 or float8."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    def __dlpack__(self, **options: object) -> Any:
        return _C._to_capsule(self._tensor, True, False, True)


def _check_copy(caller: str, copy: object) -> None:
    if not isinstance(copy, bool | None):
        raise TypeError(f"{caller}: 'copy' must be a bool or None, got {copy!r}")


def _pair(argument: str, value: object) -> tuple[int, int]:
    match value:
        case (int(first), int(second)):
            return first, second
    raise TypeError(f"__dlpack__: '{argument}' must be a pair of ints or None, got {value!r}")


def _is_array(value: object) -> bool:
    return "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].ndarray)


def _dl_device_for(source: Any, device: int | None) -> tuple[int, int] | None:
    """Chooses the `dl_device` to request from a producer.

    Every producer can deliver to the CPU, but many have no GPU support. For those it returns None,
    and the caller uploads the data.
    """
    if device is None:
        return None
    if device == _place.CPU:
        return _CPU, 0
    kind = source.__dlpack_device__()[0] if hasattr(source, "__dlpack_device__") else _CPU
    return None if kind in (_CPU, _CUDA, _PINNED) else (_CUDA, device)


def _stream_for(source: Any, device: int | None) -> int | None:
    """Returns the stream on which the data of `source` will be used, if it stays on a GPU."""
    if device == _place.CPU or not hasattr(source, "__dlpack_device__"):
        return None
    kind, index = source.__dlpack_device__()
    return _C._stream_for_producer(index) if kind == _CUDA and index < _C._count_gpus() else None


def _ask_for_capsule(
    source: Any, device: int | None, copy: bool | None, stream: int | None
) -> tuple[object, bool]:
    """Returns the capsule of `source`, and whether to treat it as read-only if it is unversioned.

    JAX knows the versioned kind and gives the old one, which cannot say that it is immutable.
    """
    dl_device = _dl_device_for(source, device)
    try:
        capsule = source.__dlpack__(
            stream=stream, max_version=_VERSION, dl_device=dl_device, copy=copy
        )
    except TypeError:  # It is from before DLPack 1.0, and knows none of the last three arguments.
        return source.__dlpack__() if stream is None else source.__dlpack__(stream=stream), False
    return capsule, True


def _from_array(array: Any, device: int | None, copy: bool | None) -> Tensor:
    """Imports a NumPy array without a capsule, so that tensors on one array share a version."""
    if device not in (None, _place.CPU):
        raise ValueError("the memory is on Place(cpu), and copy=False forbids moving it")
    can_share = array.flags.aligned and array.dtype.isnative
    if copy is False or (copy is None and can_share):
        return from_numpy(array)
    return Tensor(array, place="cpu")


def _is_reversed(tensor: Tensor) -> bool:
    steps = zip(tensor.shape, tensor.strides, strict=True)
    return tensor.size > 0 and any(size > 1 and stride < 0 for size, stride in steps)


def _refuse_reversed(caller: str) -> NoReturn:
    raise BufferError(
        f"{caller}: the tensor has negative strides, on which PyTorch aborts the process; clone it"
    )


def _check_legacy_strides(caller: str, tensor: Tensor) -> None:
    """Refuses to export negative strides in an unversioned capsule if PyTorch is loaded.

    Any library may consume such a capsule, and it has no flag to say that it holds a copy.
    """
    if "torch" in sys.modules and _is_reversed(tensor):
        _refuse_reversed(caller)


def _export(
    caller: str, tensor: Tensor, versioned: bool, copied: bool, stream: int | None
) -> object:
    """Makes the capsule. `stream` is the consumer's, or None if that may use any."""
    if stream != _NO_STREAM and tensor.place.is_gpu_place():
        _C._order_before_consumer(tensor.place._device, stream)
    try:
        return _C._to_capsule(tensor, versioned, copied, False)
    except BufferError as error:
        raise BufferError(f"{caller}: {error}") from None


def _target_of(tensor: Tensor, dl_device: object) -> _place.Place:
    if dl_device is None:
        return tensor.place
    kind, index = _pair("dl_device", dl_device)
    if kind == _CPU:
        return _place.CPUPlace()
    if kind == _CUDA and 0 <= index < _C._count_gpus():
        return _place.CUDAPlace(index)
    raise BufferError(f"__dlpack__: cannot put a tensor on DLPack's device {(kind, index)}")


def _dlpack(self: Tensor, **options: Any) -> object:
    """A DLPack capsule, as the array API standard describes. It takes `stream`, `max_version`,
    `dl_device` and `copy`. On a GPU it makes `stream` wait for the tensor's data, or with None
    every stream, or with -1 none. The host does not wait."""
    # The protocol has no way to ask whether a consumer takes negative strides. NumPy and
    # `from_dlpack` do, and pass the options that are None, which PyTorch leaves out.
    takes_reversed = any(value is None for value in options.values())
    return _capsule_of(self, takes_reversed, **options)


def _capsule_of(
    self: Tensor,
    takes_reversed: bool,
    /,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    _check_copy("__dlpack__", copy)
    versioned = max_version is not None and _pair("max_version", max_version)[0] >= _VERSION[0]
    place = _target_of(self, dl_device)
    if not isinstance(stream, int | None):
        raise TypeError(f"__dlpack__: 'stream' must be an int or None, got {stream!r}")
    if stream not in (None, _NO_STREAM) and place.is_cpu_place():
        raise ValueError(f"__dlpack__: the CPU has no streams, got stream={stream}")
    if stream is not None and not _NO_STREAM <= stream < 2**63:
        raise ValueError(f"__dlpack__: {stream} is the number of no stream")
    if not self.stop_gradient:
        raise BufferError(
            "__dlpack__: the tensor needs a gradient, which cannot pass to another library; "
            "detach() it"
        )
    if place != self.place and copy is False:
        raise BufferError(
            f"__dlpack__: the tensor is on {self.place}, and copy=False forbids moving it"
        )
    copied = bool(copy) or place != self.place
    if not (copied or takes_reversed):
        if not versioned:
            _check_legacy_strides("__dlpack__", self)
        elif (copied := _is_reversed(self)) and copy is False:
            _refuse_reversed("__dlpack__")
    tensor = Tensor(self, place=place) if copied else self
    return _export("__dlpack__", tensor, versioned, copied, stream)


def _dlpack_device(self: Tensor) -> tuple[int, int]:
    """DLPack's number for the kind of device, and the device's index."""
    return (_CPU, 0) if self.place.is_cpu_place() else (_CUDA, self.place._device)


_C._add_member("__dlpack__", _dlpack)
_C._add_member("__dlpack_device__", _dlpack_device)
