"""PyTorch's `cuda` module, as far as it has the same meaning here. See also `device.cuda`."""

from . import _hints
from .device.cuda import (
    device_count,
    empty_cache,
    get_device_capability,
    get_device_name,
    max_memory_allocated,
    max_memory_reserved,
    memory_allocated,
    memory_reserved,
    synchronize,
)

__all__ = [
    "device_count",
    "empty_cache",
    "get_device_capability",
    "get_device_name",
    "is_available",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "synchronize",
]


def is_available() -> bool:
    """Tests whether there is a GPU that gradsmith can use.

    Returns:
        True if this build has the CUDA back end, and the machine has a driver and a GPU.

    Examples:
        >>> import gradsmith as gs
        >>> device = gs.device("cuda" if gs.cuda.is_available() else "cpu")
        >>> gs.ones(2, device=device).tolist()
        [1.0, 1.0]
    """
    return device_count() > 0


_hints.explain_module(__name__)
