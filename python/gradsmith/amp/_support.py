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
    """Whether ops run in float16 on the device. False for one that is not there."""
    return _is_present("is_float16_supported", device)


def is_bfloat16_supported(device: Place | str | None = None) -> bool:
    """Whether ops run in bfloat16 on the device. False for one that is not there."""
    return _is_present("is_bfloat16_supported", device)
