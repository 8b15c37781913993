"""NVIDIA GPUs and their memory, like `torch.cuda`.

A function that takes a `device` raises `RuntimeError` if there is no usable GPU, so test
`device_count()` first.
"""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from .. import _C, _hints, _place
from ._libraries import (
    get_cudnn_version,
    is_cudnn_enabled,
    is_tf32_enabled,
    set_cudnn_enabled,
    set_tf32_enabled,
)

__all__ = [
    "DeviceProperties",
    "device_count",
    "empty_cache",
    "get_cudnn_version",
    "get_device_capability",
    "get_device_name",
    "get_device_properties",
    "is_cudnn_enabled",
    "is_tf32_enabled",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "reset_max_memory_allocated",
    "reset_max_memory_reserved",
    "set_cudnn_enabled",
    "set_tf32_enabled",
    "synchronize",
]

_Device: TypeAlias = _place.Place | str | int | None


class DeviceProperties(NamedTuple):
    """The named tuple with which `get_device_properties` describes a GPU.

    Args:
        name: The name of the GPU's model.
        major: The major number of its compute capability.
        minor: The minor number of its compute capability.
        total_memory: The size of its memory, in bytes.
        multi_processor_count: The number of its streaming multiprocessors (SMs).

    Examples:
        >>> from gradsmith.device import cuda
        >>> gpus = [cuda.get_device_properties(i) for i in range(cuda.device_count())]
        >>> all(isinstance(each, cuda.DeviceProperties) for each in gpus)
        True
        >>> gibibytes = sum(each.total_memory for each in gpus) / 2**30
    """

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
    """Counts the GPUs that gradsmith can use.

    Returns:
        The number, which is 0 if the CUDA back end, the driver or a GPU is missing. `CUDAPlace(0)`
        then raises an error that says which.

    Examples:
        >>> import gradsmith as gs
        >>> place = "gpu" if gs.device.cuda.device_count() > 0 else "cpu"
        >>> gs.to_tensor([1, 2], place=place).sum().item()
        3
    """
    return _C._count_gpus()


def get_device_properties(device: _Device = None) -> DeviceProperties:
    """Describes a GPU.

    Args:
        device: A GPU, as a place, a name or an index. None means the default device if that is a
            GPU, and otherwise the first GPU.

    Returns:
        A `DeviceProperties`, with the GPU's name, compute capability and size.

    Examples:
        >>> from gradsmith.device import cuda
        >>> batch_size = 32
        >>> if cuda.device_count() and cuda.get_device_properties().total_memory > 16 * 2**30:
        ...     batch_size = 256
    """
    return DeviceProperties(*_C._gpu_properties(_gpu("get_device_properties", device)))


def get_device_name(device: _Device = None) -> str:
    """Returns the name of a GPU's model.

    Args:
        device: A GPU, as a place, a name or an index. None means the default device if that is a
            GPU, and otherwise the first GPU.

    Returns:
        The name that the driver reports.

    Examples:
        >>> from gradsmith.device import cuda
        >>> names = [cuda.get_device_name(i) for i in range(cuda.device_count())]
        >>> len(names) == cuda.device_count()
        True
    """
    return get_device_properties(_gpu("get_device_name", device)).name


def get_device_capability(device: _Device = None) -> tuple[int, int]:
    """Returns the compute capability of a GPU.

    Args:
        device: A GPU, as a place, a name or an index. None means the default device if that is a
            GPU, and otherwise the first GPU.

    Returns:
        The pair (major, minor), such as (8, 0) for an A100.

    Examples:
        >>> from gradsmith.device import cuda
        >>> is_recent = cuda.device_count() > 0 and cuda.get_device_capability() >= (8, 0)
        >>> amp_dtype = "bfloat16" if is_recent else "float16"
    """
    found = get_device_properties(_gpu("get_device_capability", device))
    return found.major, found.minor


def synchronize(device: _Device = None) -> None:
    """Waits until one GPU has finished the kernels that are queued on it.

    It also raises any error that a kernel has found in the values, such as an index that is out of
    range. `device.synchronize()` waits for all GPUs, and works without any.

    Args:
        device: A GPU, as a place, a name or an index. None means the default device if that is a
            GPU, and otherwise the first GPU.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith.device import cuda
        >>> if cuda.device_count():
        ...     y = gs.ones([8]).cuda().exp()  # This only queues the kernel.
        ...     cuda.synchronize()
    """
    _C._synchronize(_gpu("synchronize", device))


def memory_allocated(device: _Device = None) -> int:
    """Returns how much of a GPU's memory is held by tensors.

    Args:
        device: A GPU, as a place, a name or an index. None means the default device if that is a
            GPU, and otherwise the first GPU.

    Returns:
        The size in bytes. It leaves out the freed memory that is cached for later tensors.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith.device import cuda
        >>> if cuda.device_count():
        ...     x = gs.zeros([1024], "float32").cuda()
        ...     assert cuda.memory_allocated() >= 4096
    """
    return _C._memory_stats(_gpu("memory_allocated", device))[0]


def max_memory_allocated(device: _Device = None) -> int:
    """Returns the peak of `memory_allocated`, including the scratch memory of kernels.

    Args:
        device: A GPU, as a place, a name or an index. None means the default device if that is a
            GPU, and otherwise the first GPU.

    Returns:
        The largest size in bytes, since the process started or since `reset_max_memory_allocated`.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith.device import cuda
        >>> if cuda.device_count():
        ...     total = gs.zeros([1024], "float32").cuda().sum()  # The zeros are freed again.
        ...     assert cuda.max_memory_allocated() >= 4096
    """
    return _C._memory_stats(_gpu("max_memory_allocated", device))[1]


def memory_reserved(device: _Device = None) -> int:
    """Returns how much of a GPU's memory is held by tensors, or is cached for later ones.

    Args:
        device: A GPU, as a place, a name or an index. None means the default device if that is a
            GPU, and otherwise the first GPU.

    Returns:
        The size in bytes. `empty_cache` releases the cached part.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith.device import cuda
        >>> if cuda.device_count():
        ...     x = gs.zeros([1024]).cuda()
        ...     assert cuda.memory_reserved() >= cuda.memory_allocated()
    """
    return _C._memory_stats(_gpu("memory_reserved", device))[2]


def max_memory_reserved(device: _Device = None) -> int:
    """Returns the peak of `memory_reserved`.

    Args:
        device: A GPU, as a place, a name or an index. None means the default device if that is a
            GPU, and otherwise the first GPU.

    Returns:
        The largest size in bytes, since the process started or since `reset_max_memory_reserved`.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith.device import cuda
        >>> if cuda.device_count():
        ...     x = gs.zeros([1024]).cuda()
        ...     assert cuda.max_memory_reserved() >= cuda.memory_reserved()
    """
    return _C._memory_stats(_gpu("max_memory_reserved", device))[3]


def reset_max_memory_allocated(device: _Device = None) -> None:
    """Sets `max_memory_allocated` back to the present value of `memory_allocated`.

    Call it before a piece of code, to measure the peak of that code alone.

    Args:
        device: A GPU, as a place, a name or an index. None means the default device if that is a
            GPU, and otherwise the first GPU.

    Examples:
        >>> from gradsmith.device import cuda
        >>> if cuda.device_count():
        ...     cuda.reset_max_memory_allocated()
        ...     assert cuda.max_memory_allocated() == cuda.memory_allocated()
    """
    _C._reset_peak(_gpu("reset_max_memory_allocated", device), False)


def reset_max_memory_reserved(device: _Device = None) -> None:
    """Sets `max_memory_reserved` back to the present value of `memory_reserved`.

    Args:
        device: A GPU, as a place, a name or an index. None means the default device if that is a
            GPU, and otherwise the first GPU.

    Examples:
        >>> from gradsmith.device import cuda
        >>> if cuda.device_count():
        ...     cuda.reset_max_memory_reserved()
        ...     assert cuda.max_memory_reserved() == cuda.memory_reserved()
    """
    _C._reset_peak(_gpu("reset_max_memory_reserved", device), True)


def empty_cache() -> None:
    """Releases the cached memory that no tensor holds, so that other programs can use it.

    It first waits for every GPU in use. You may call it on a machine that has no GPU.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith.device import cuda
        >>> x = gs.zeros([1024]).to("gpu" if cuda.device_count() else "cpu")
        >>> del x
        >>> cuda.empty_cache()
    """
    _C._empty_cache()


_hints.explain_module(__name__)
