"""The default place, and waiting for GPUs. `device.cuda` has the rest about them."""

from __future__ import annotations

import atexit
import os
import sys
from types import ModuleType
from typing import NoReturn

from .. import _C, _place
from .._foreign_names import explain_attributes
from .._place import CPUPlace, CUDAPlace, Place
from . import cuda
from .cuda import (
    empty_cache,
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
    """Sets, for all threads, where creation ops, `to_tensor` and new layers put their tensors."""
    chosen = _place.device_of("set_device", device)
    _C._set_device(chosen)
    return _place.from_device(chosen)


def get_device() -> str:
    """The name of the default place: "cpu" unless it was changed."""
    return _place.name_of(_C._get_device())


def is_compiled_with_cuda() -> bool:
    """Whether this build has the CUDA back end. `cuda.device_count` tells if there is a GPU."""
    return _C._has_cuda()


def synchronize(device: Place | str | int | None = None) -> None:
    """Waits for a device, or for every GPU in use, and raises what its kernels have found wrong."""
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
    """The type of this module, which explains a call that is meant for PyTorch's `device` class."""

    def __call__(self, *args: object, **keywords: object) -> NoReturn:
        raise TypeError(
            "gradsmith.device is a module; for a device, write its name, such as 'cpu' or 'gpu:0', "
            "or CPUPlace() or CUDAPlace(0)"
        )


sys.modules[__name__].__class__ = _DeviceModule

explain_attributes(
    __name__,
    is_available="write device.cuda.device_count() > 0",
    device_count="write device.cuda.device_count()",
)
