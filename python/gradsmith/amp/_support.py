"""Which devices have the dtypes of mixed precision."""

from __future__ import annotations

from .._place import CPUPlace, from_text


def _is_present(caller: str, device: object) -> bool:
    """Kernels compute narrow floats in float32, so every device of this build has them."""
    if isinstance(device, CPUPlace | None):
        return True
    if not isinstance(device, str):
        raise TypeError(f"{caller}: 'device' must be a place or its name, got {device!r}")
    try:
        from_text(device)
    except ValueError:
        return False
    return True


def is_float16_supported(device: CPUPlace | str | None = None) -> bool:
    """Whether ops run in float16 on the device. False for one that this build lacks."""
    return _is_present("is_float16_supported", device)


def is_bfloat16_supported(device: CPUPlace | str | None = None) -> bool:
    """Whether ops run in bfloat16 on the device. False for one that this build lacks."""
    return _is_present("is_bfloat16_supported", device)
