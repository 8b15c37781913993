"""Which devices have the dtypes of mixed precision."""

from __future__ import annotations

from .._place import Place, device_of


def _is_present(caller: str, device: object) -> bool:
    """Whether the device exists. Every device has the 16-bit floats, as kernels widen them."""
    try:
        device_of(caller, "cpu" if device is None else device)
    except (RuntimeError, ValueError):
        return False
    return True


def is_float16_supported(device: Place | str | None = None) -> bool:
    """Returns whether ops can run in float16 on a device.

    Every device that exists supports it. The CPU computes in float32, so it gains no speed.

    Args:
        device: A place, or a name such as "cpu" or "gpu:0". None means the CPU.

    Returns:
        True, or False if there is no such device.

    Examples:
        >>> import gradsmith as gs
        >>> gs.amp.is_float16_supported("cpu")
        True
    """
    return _is_present("is_float16_supported", device)


def is_bfloat16_supported(device: Place | str | None = None) -> bool:
    """Returns whether ops can run in bfloat16 on a device.

    Every device that exists supports it. The CPU computes in float32, so it gains no speed.

    Args:
        device: A place, or a name such as "cpu" or "gpu:0". None means the CPU.

    Returns:
        True, or False if there is no such device.

    Examples:
        >>> import gradsmith as gs
        >>> gs.amp.is_bfloat16_supported("cpu")
        True
    """
    return _is_present("is_bfloat16_supported", device)
