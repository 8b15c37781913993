"""The default device, and waiting for GPUs. `device.cuda` describes GPUs and their memory.

A device is also called a place. Write one as `CPUPlace()` or `CUDAPlace(0)`, or as a name such as
"cpu" or "gpu:0". Calling this module, as in PyTorch's `device("cuda:0")`, gives the place.
"""

from __future__ import annotations

import atexit
import os
import sys
from types import ModuleType

from .. import _C, _hints, _place
from .._place import CPUPlace, CUDAPlace, Place
from . import cuda
from .cuda import (
    empty_cache,
    get_cudnn_version,
    max_memory_allocated,
    max_memory_reserved,
    memory_allocated,
    memory_reserved,
    reset_max_memory_allocated,
    reset_max_memory_reserved,
)

__all__ = [
    "cuda",
    "empty_cache",
    "get_cudnn_version",
    "get_device",
    "is_compiled_with_cuda",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "reset_max_memory_allocated",
    "reset_max_memory_reserved",
    "set_device",
    "synchronize",
]


def set_device(device: Place | str) -> CPUPlace | CUDAPlace:
    """Sets the default device, on which creation ops, `to_tensor` and new layers put their tensors.

    The setting applies to all threads, and starts as the CPU. It moves no existing tensor. It
    corresponds to PyTorch's `set_default_device`.

    Args:
        device: A place, or one of the names "cpu", "gpu" and "gpu:N". "cuda" is the same as "gpu".
            A GPU that is not there is an error.

    Returns:
        The device, as a place.

    Examples:
        >>> import gradsmith as gs
        >>> place = gs.set_device("gpu" if gs.device.cuda.device_count() else "cpu")
        >>> gs.zeros([2]).place == place
        True
        >>> gs.set_device("cpu")
        Place(cpu)
    """
    chosen = _place.device_of("set_device", device)
    _C._set_device(chosen)
    return _place.from_device(chosen)


def get_device() -> str:
    """Returns the name of the default device, which `set_device` sets.

    Returns:
        "cpu", or a name such as "gpu:0".

    Examples:
        >>> import gradsmith as gs
        >>> gs.get_device()
        'cpu'
    """
    return _place.name_of(_C._get_device())


def is_compiled_with_cuda() -> bool:
    """Tests whether this build of gradsmith has the CUDA back end.

    It does not look for a GPU. `gs.cuda.is_available()` does.

    Returns:
        True if the back end was built.

    Examples:
        >>> import gradsmith as gs
        >>> has_gpu = gs.is_compiled_with_cuda() and gs.device.cuda.device_count() > 0
        >>> gs.to_tensor([1, 2], place="gpu" if has_gpu else "cpu").tolist()
        [1, 2]
    """
    return _C._has_cuda()


def synchronize(device: Place | str | int | None = None) -> None:
    """Waits until a device has finished the kernels that are queued on it.

    Ops on a GPU are asynchronous, so call this before you read a clock. It also raises any error
    that a kernel has found in the values, such as an index that is out of range.

    Args:
        device: A place, its name, or the index of a GPU. None means every GPU in use. For the CPU
            the call does nothing.

    Examples:
        >>> import time
        >>> import gradsmith as gs
        >>> start = time.perf_counter()
        >>> product = gs.ones([8, 8]) @ gs.ones([8, 8])
        >>> gs.device.synchronize()
        >>> seconds = time.perf_counter() - start
    """
    if device is None:
        return _C._synchronize(None)
    if not isinstance(device, Place | str) or _place.device_of("synchronize", device) != _place.CPU:
        cuda.synchronize(device)


@atexit.register
def _report_last_errors(importer: int = os.getpid()) -> None:
    """Waits for the GPUs at exit, so that a pending error such as a bad index is still reported."""
    if os.getpid() == importer:
        _C._synchronize(None)


class _DeviceModule(ModuleType):
    """The type of this module, which can be called like PyTorch's `device` class."""

    def __call__(self, type: Place | str, index: int | None = None) -> CPUPlace | CUDAPlace:
        name = type if index is None or type == "cpu" else f"{type}:{index}"
        return _place.from_device(_place.device_of("device", name))


sys.modules[__name__].__class__ = _DeviceModule

_hints.explain_module(__name__)
