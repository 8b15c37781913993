"""Pickles and copies of tensors. Stored pickles name this module, so it must keep its name."""

from __future__ import annotations

import math
from typing import Any

from . import _C, _dtype, _place
from ._C import Tensor


# Stored pickles call this. A new format needs a new function, beside this one.
def _rebuild_tensor_v1(
    cls: type[Tensor],
    dtype: str,
    shape: tuple[int, ...],
    data: bytes,
    place: str,
    stop_gradient: bool,
) -> Tensor:
    """Unpickles a tensor. `data` holds the elements in row-major order, little-endian."""
    import numpy

    element = _dtype.dtype(dtype)._numpy()
    if any(size < 0 for size in shape) or len(data) != math.prod(shape) * element.itemsize:
        raise ValueError(
            f"unpickling a tensor: {len(data)} bytes do not make {dtype} {list(shape)}"
        )
    device = _place.from_device(_place.device_of("unpickling a tensor", place))
    array = numpy.frombuffer(data, element).reshape(shape)
    return Tensor.__new__(cls, array, None, stop_gradient, place=device)


def _stop_gradient_of_copy(caller: str, tensor: Tensor) -> bool:
    if tensor.is_leaf:
        return tensor.stop_gradient
    if _C._is_grad_enabled():
        raise RuntimeError(
            f"{caller}: the tensor ({tensor.dtype.name} {tensor.shape}) is the result of an op, "
            "and a copy would lose its history; use detach() or no_grad() for the values alone, "
            "or clone() for a copy that passes its gradient on"
        )
    return True


def _with_same_values(caller: str, tensor: Tensor) -> Tensor:
    return Tensor.__new__(type(tensor), tensor, None, _stop_gradient_of_copy(caller, tensor))


def _set_state(tensor: Tensor, state: Any) -> None:
    """Does what `pickle` does with the result of `__getstate__`."""
    if state is None:
        return
    if (own_setter := getattr(tensor, "__setstate__", None)) is not None:
        own_setter(state)
        return
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    vars(tensor).update(attributes or {})
    for name, value in slots.items():
        setattr(tensor, name, value)


def _reduce(self: Tensor) -> tuple[object, ...]:
    stop_gradient = _stop_gradient_of_copy("pickle", self)
    place = _place.name_of(self.place._device)
    values = (self.dtype.name, tuple(self.shape), self.numpy().tobytes())
    return _rebuild_tensor_v1, (type(self), *values, place, stop_gradient), self.__getstate__()


def _copy(self: Tensor) -> Tensor:
    made = _with_same_values("copy", self)
    _set_state(made, self.__getstate__())
    return made


def _deepcopy(self: Tensor, memo: dict[int, Any]) -> Tensor:
    import copy

    # Entered first, since an attribute may lead back to the tensor.
    made = memo[id(self)] = _with_same_values("deepcopy", self)
    _set_state(made, copy.deepcopy(self.__getstate__(), memo))
    return made


_C._add_member("__reduce__", _reduce)
_C._add_member("__copy__", _copy)
_C._add_member("__deepcopy__", _deepcopy)
