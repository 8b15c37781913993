"""The methods of `Tensor` that copy it to another device. Their docstrings are in `_C.pyi`."""

from __future__ import annotations

from . import _C, _place
from ._C import Tensor


def check_blocking(caller: str, blocking: object, name: str = "blocking") -> None:
    """Checks the type of `blocking`, which has no effect.

    A copy to a GPU never needs to wait, and a copy from a GPU always does.
    """
    if not isinstance(blocking, bool | None):
        raise TypeError(f"{caller}: '{name}' must be a bool or None, got {blocking!r}")


def _role(argument: object) -> str:
    """Returns the name of the parameter of `to` that a positional argument is meant for."""
    if isinstance(argument, Tensor):
        return "other"
    if isinstance(argument, bool):
        return "blocking"
    is_place = isinstance(argument, _place.Place) or (
        isinstance(argument, str) and _place.is_name(argument)
    )
    return "device" if is_place else "dtype"


def to(
    self: Tensor,
    /,
    *args: object,
    device: object = None,
    dtype: object = None,
    blocking: object = None,
    other: object = None,
    non_blocking: object = None,
) -> Tensor:
    check_blocking("to", non_blocking, "non_blocking")
    named = {"device": device, "dtype": dtype, "blocking": blocking, "other": other}
    given = {name: value for name, value in named.items() if value is not None}
    for argument in (each for each in args if each is not None):
        if (role := _role(argument)) in given:
            raise TypeError(f"to: got '{role}' twice")
        given[role] = argument
    check_blocking("to", given.get("blocking"))
    if (other := given.get("other")) is not None:
        if not isinstance(other, Tensor) or "device" in given or "dtype" in given:
            raise TypeError("to: 'other' must be a tensor, and stands for both device and dtype")
        given |= {"device": other.place, "dtype": other.dtype}
    target = _place.device_of("to", given.get("device", self.place))
    return _C._transfer_tensor(self, target, given.get("dtype"))


def cuda(
    self: Tensor,
    /,
    device_id: int | None = None,
    blocking: bool = True,
    *,
    non_blocking: bool = False,
) -> Tensor:
    check_blocking("cuda", blocking)
    check_blocking("cuda", non_blocking, "non_blocking")
    if device_id is None and self.place.is_gpu_place():
        return self
    index = _place.default_gpu() if device_id is None else device_id
    return _C._transfer_tensor(self, _place.checked_gpu("cuda", index), None)


def cpu(self: Tensor, /) -> Tensor:
    return _C._transfer_tensor(self, _place.CPU, None)
