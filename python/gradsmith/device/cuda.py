"""NVIDIA GPUs and their memory.

A `device` is a place, its name or its index. None is the default place, or else the first GPU.
"""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from .. import _C, _place
from .._foreign_names import explain_attributes

__all__ = [
    "DeviceProperties",
    "device_count",
    "empty_cache",
    "get_device_capability",
    "get_device_name",
    "get_device_properties",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "reset_max_memory_allocated",
    "reset_max_memory_reserved",
    "synchronize",
]

_Device: TypeAlias = _place.Place | str | int | None


class DeviceProperties(NamedTuple):
    name: str
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int


def _gpu(caller: str, device: _Device) -> int:
    if not isinstance(device, _place.Place | str):
        return _place.checked_gpu(caller, _place.default_gpu() if device is None else device)
    if (index := _place.device_of(caller, device)) == _place.CPU:
        raise ValueError(f"{caller}: 'device' must be a GPU, got {device!r}")
    return index


def device_count() -> int:
    """Zero without the back end, a driver or a GPU. `CUDAPlace(0)` then raises the cause."""
    return _C._count_gpus()


def get_device_properties(device: _Device = None) -> DeviceProperties:
    return DeviceProperties(*_C._gpu_properties(_gpu("get_device_properties", device)))


def get_device_name(device: _Device = None) -> str:
    return get_device_properties(_gpu("get_device_name", device)).name


def get_device_capability(device: _Device = None) -> tuple[int, int]:
    found = get_device_properties(_gpu("get_device_capability", device))
    return found.major, found.minor


def synchronize(device: _Device = None) -> None:
    """Waits for one GPU, and raises what its kernels have found wrong."""
    _C._synchronize(_gpu("synchronize", device))


def memory_allocated(device: _Device = None) -> int:
    """The bytes that tensors hold."""
    return _C._memory_stats(_gpu("memory_allocated", device))[0]


def max_memory_allocated(device: _Device = None) -> int:
    """The most that `memory_allocated` has been, the scratch memory of kernels included."""
    return _C._memory_stats(_gpu("max_memory_allocated", device))[1]


def memory_reserved(device: _Device = None) -> int:
    """The bytes that tensors hold or that are kept for later ones."""
    return _C._memory_stats(_gpu("memory_reserved", device))[2]


def max_memory_reserved(device: _Device = None) -> int:
    return _C._memory_stats(_gpu("max_memory_reserved", device))[3]


def reset_max_memory_allocated(device: _Device = None) -> None:
    """Starts the maximum again from the present value."""
    _C._reset_peak(_gpu("reset_max_memory_allocated", device), False)


def reset_max_memory_reserved(device: _Device = None) -> None:
    """Starts the maximum again from the present value."""
    _C._reset_peak(_gpu("reset_max_memory_reserved", device), True)


def empty_cache() -> None:
    """Waits for every GPU in use, and returns to the system the memory that no tensor holds."""
    _C._empty_cache()


explain_attributes(
    __name__,
    is_available="write device_count() > 0",
    set_device="write gradsmith.set_device('gpu:0')",
    current_device="gradsmith.get_device() returns the name of the default device",
    manual_seed="gradsmith.seed seeds all devices",
    manual_seed_all="gradsmith.seed seeds all devices",
    reset_peak_memory_stats="call reset_max_memory_allocated() and reset_max_memory_reserved()",
    amp="auto_cast and GradScaler are in gradsmith.amp",
)
