"""The members of `Tensor` that are written in terms of its other members.

Their docstrings are in `_C.pyi`, from which `_C._add_member` takes them.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import _C, _hints, _transfer
from ._C import Tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray

# These are called with a variable of static mode before it gets an automatic name.
# The package `static` registers one.
variable_name_hooks: list[Callable[[Tensor], None]] = []


@_C._provide
def item_at(tensor: Tensor, index: tuple[Any, ...]) -> Any:
    """Implements `tensor.item(*index)` for an index that is not empty."""
    if any(isinstance(each, bool) or not hasattr(each, "__index__") for each in index):
        raise TypeError(f"item: takes ints, got {index!r}")
    positions = [operator.index(each) for each in index]
    sizes = [tensor.size] if len(positions) == 1 else tensor.shape
    if len(positions) != len(sizes):
        raise ValueError(
            f"item: takes one int, or one for each axis of {tensor.shape}, got {len(positions)}"
        )
    if not all(-size <= each < size for each, size in zip(positions, sizes, strict=True)):
        shown = ", ".join(map(str, positions))
        raise IndexError(f"item: index {shown} is out of range for shape {tensor.shape}")
    if len(positions) == 1:
        rest = positions.pop() % tensor.size
        for size in reversed(tensor.shape):
            rest, position = divmod(rest, size)
            positions.insert(0, position)
    return tensor.detach()[tuple(positions)].item()


def element_size(self: Tensor) -> int:
    return self.dtype._numpy().itemsize


def ndimension(self: Tensor) -> int:
    return self.ndim


def stride(self: Tensor, dim: int | None = None) -> list[int] | int:
    if dim is None:
        return self.strides
    if not -self.ndim <= operator.index(dim) < self.ndim:
        raise IndexError(f"stride: axis {dim} is out of range for shape {self.shape}")
    return self.strides[dim]


def is_floating_point(self: Tensor) -> bool:
    return "float" in self.dtype.name


def is_integer(self: Tensor) -> bool:
    return "int" in self.dtype.name


def type_as(self: Tensor, other: Tensor) -> Tensor:
    if not isinstance(other, Tensor):
        raise TypeError(f"type_as: 'other' must be a tensor, got {type(other).__name__}")
    return self.to(other.dtype)


def pin_memory(self: Tensor, blocking: bool = True) -> Tensor:
    _transfer.check_blocking("pin_memory", blocking)
    return self.cpu()


def gradient(self: Tensor) -> NDArray[Any] | None:
    grad = self.grad
    return None if grad is None else grad.numpy()


def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    self.requires_grad = requires_grad
    return self


def detach_(self: Tensor) -> Tensor:
    if is_floating_point(self):
        # Setting `stop_gradient` only hides a history, so clear it to see whether there is one.
        self.stop_gradient = False
        if not self.is_leaf:
            self.set_tensor(self)
    self.stop_gradient = True
    return self


def is_dist(self: Tensor) -> bool:
    return _C._get_layout(self) is not None


def local_value(self: Tensor) -> Tensor:
    if not is_dist(self):
        raise TypeError("local_value: the tensor is not distributed")
    return _C._call_locally(lambda: self[...])


def _placements(self: Tensor) -> object:
    return None if (layout := _C._get_layout(self)) is None else layout.placements


def _process_mesh(self: Tensor) -> object:
    return None if (layout := _C._get_layout(self)) is None else layout.mesh


def _is_cuda(self: Tensor) -> bool:
    return self.place.is_gpu_place()


def _matrices_transposed(self: Tensor) -> Tensor:
    if self.ndim < 2:
        raise ValueError(f"mT: needs at least 2 axes, got shape {self.shape}")
    return self.transpose([*range(self.ndim - 2), self.ndim - 1, self.ndim - 2])


def _dir(self: Tensor) -> list[str]:
    """Lists the attributes of a tensor, without those that exist only to give a hint."""
    missing = _hints.ATTRIBUTES["Tensor"]
    return [name for name in object.__dir__(self) if name not in missing or hasattr(self, name)]


def _conversion(name: str, dtype: str) -> Callable[[Tensor], Tensor]:
    def convert(self: Tensor) -> Tensor:
        return self.to(dtype)

    convert.__name__ = convert.__qualname__ = name
    return convert


class _Name:
    """`Tensor.name`. It has no `__set__`, so an assigned name goes to the tensor's own dict."""

    _numbers = itertools.count()

    def __get__(self, tensor: Tensor | None, owner: type | None = None) -> Any:
        if tensor is None:
            return self
        if _C._is_variable(tensor):
            for hook in variable_name_hooks:
                hook(tensor)
        return vars(tensor).setdefault("name", f"generated_tensor_{next(self._numbers)}")


class _Device:
    """`Tensor.device`. It has no `__set__`, so a program may keep an attribute of that name."""

    def __get__(self, tensor: Tensor | None, owner: type | None = None) -> Any:
        return self if tensor is None else tensor.place


class _Persistable:
    """`Tensor.persistable`, which reads as False until it is assigned."""

    def __get__(self, tensor: Tensor | None, owner: type | None = None) -> Any:
        return self if tensor is None else False


_METHODS: list[Callable[..., object]] = [
    _transfer.to,
    _transfer.cuda,
    _transfer.cpu,
    element_size,
    ndimension,
    stride,
    is_floating_point,
    is_integer,
    type_as,
    pin_memory,
    gradient,
    requires_grad_,
    detach_,
    is_dist,
    local_value,
    _conversion("bool", "bool"),
    _conversion("int", "int32"),
    _conversion("long", "int64"),
    _conversion("half", "float16"),
    _conversion("bfloat16", "bfloat16"),
    _conversion("float", "float32"),
    _conversion("double", "float64"),
]
for _method in _METHODS:
    _C._add_member(_method.__name__, _method)
_C._add_member("itemsize", property(element_size))
_C._add_member("is_cuda", property(_is_cuda))
_C._add_member("_local_value", local_value)
_C._add_member("placements", property(_placements))
_C._add_member("process_mesh", property(_process_mesh))
_C._add_member("mT", property(_matrices_transposed))
_C._add_member("device", _Device())
_C._add_member("name", _Name())
_C._add_member("persistable", _Persistable())
_C._add_member("__dir__", _dir)
for _name, _hint in _hints.ATTRIBUTES["Tensor"].items():
    _C._add_missing_member(_name, _hints.MissingAttribute(_name, _hint))
