"""The small members of `Tensor` that are written in terms of its others."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import _C, _transfer
from ._C import Tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Each is called with a variable of static mode whose automatic name is read. `static` adds one.
variable_name_hooks: list[Callable[[Tensor], None]] = []


@_C._provide
def item_at(tensor: Tensor, index: tuple[Any, ...]) -> Any:
    """What `item` gives when it has arguments."""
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
    """The number of bytes in one element."""
    return self.dtype._numpy().itemsize


def ndimension(self: Tensor) -> int:
    """The same as `ndim`."""
    return self.ndim


def stride(self: Tensor, dim: int | None = None) -> list[int] | int:
    """`strides`, or that of one axis."""
    if dim is None:
        return self.strides
    if not -self.ndim <= operator.index(dim) < self.ndim:
        raise IndexError(f"stride: axis {dim} is out of range for shape {self.shape}")
    return self.strides[dim]


def is_floating_point(self: Tensor) -> bool:
    """Whether its dtype is a float."""
    return "float" in self.dtype.name


def is_integer(self: Tensor) -> bool:
    """Whether its dtype is an integer, which bool is not."""
    return "int" in self.dtype.name


def type_as(self: Tensor, other: Tensor) -> Tensor:
    """`to` the dtype of another tensor."""
    if not isinstance(other, Tensor):
        raise TypeError(f"type_as: 'other' must be a tensor, got {type(other).__name__}")
    return self.to(other.dtype)


def pin_memory(self: Tensor, blocking: bool = True) -> Tensor:
    """The same as `cpu`: every upload goes through pinned memory anyway."""
    _transfer.check_blocking("pin_memory", blocking)
    return self.cpu()


def gradient(self: Tensor) -> NDArray[Any] | None:
    """A copy of `grad` as a NumPy array, or None."""
    grad = self.grad
    return None if grad is None else grad.numpy()


def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    """Sets `requires_grad`, and returns this tensor."""
    self.requires_grad = requires_grad
    return self


def detach_(self: Tensor) -> Tensor:
    """Drops its history for good, sets `stop_gradient`, and returns this tensor.

    The result of an op moves to new memory, so that its older views keep their history.
    """
    if is_floating_point(self):
        self.stop_gradient = False  # Brings back a history that had only been put aside.
        if not self.is_leaf:
            self.set_tensor(self)
    self.stop_gradient = True
    return self


def is_dist(self: Tensor) -> bool:
    """Whether it is a distributed tensor."""
    return _C._get_layout(self) is not None


def local_value(self: Tensor) -> Tensor:
    """This rank's part of a distributed tensor, as a plain view."""
    if not is_dist(self):
        raise TypeError("local_value: the tensor is not distributed")
    return _C._call_locally(lambda: self[...])


def _placements(self: Tensor) -> object:
    """How a distributed tensor is spread over its mesh. None for any other."""
    return None if (layout := _C._get_layout(self)) is None else layout.placements


def _process_mesh(self: Tensor) -> object:
    """The ranks that hold a distributed tensor. None for any other."""
    return None if (layout := _C._get_layout(self)) is None else layout.mesh


def _is_cuda(self: Tensor) -> bool:
    """Whether it is on a GPU."""
    return self.place.is_gpu_place()


def _matrices_transposed(self: Tensor) -> Tensor:
    """A view with the last two axes swapped."""
    if self.ndim < 2:
        raise ValueError(f"mT: needs at least 2 axes, got shape {self.shape}")
    return self.transpose([*range(self.ndim - 2), self.ndim - 1, self.ndim - 2])


def _conversion(name: str, dtype: str) -> Callable[[Tensor], Tensor]:
    def convert(self: Tensor) -> Tensor:
        return self.to(dtype)

    convert.__name__ = convert.__qualname__ = name
    convert.__doc__ = f"The same as `to('{dtype}')`."
    return convert


class _Name:
    """A label that you may set. A tensor without one gets the next number when it is asked."""

    _numbers = itertools.count()

    def __get__(self, tensor: Tensor | None, owner: type | None = None) -> Any:
        if tensor is None:
            return self
        if _C._is_variable(tensor):
            for hook in variable_name_hooks:
                hook(tensor)
        return vars(tensor).setdefault("name", f"generated_tensor_{next(self._numbers)}")


class _Persistable:
    """Whether a program of static mode keeps its values in a scope, as it does a parameter's."""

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
_C._add_member("name", _Name())
_C._add_member("persistable", _Persistable())
