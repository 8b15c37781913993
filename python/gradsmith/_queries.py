"""Questions about tensors, shapes and dtypes, in the form of functions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _dtype
from ._C import Tensor

if TYPE_CHECKING:
    from ._C import _DTypeLike


def _checked(function: str, x: object) -> Tensor:
    if not isinstance(x, Tensor):
        raise TypeError(f"{function}: takes a tensor, got {type(x).__name__}")
    return x


def shape(input: Tensor) -> Tensor:
    """Returns the shape of a tensor as a tensor. The list `input.shape` is cheaper.

    Args:
        input: Any tensor.

    Returns:
        An int64 tensor with one size for each axis, on the device of `input`.

    Examples:
        >>> import gradsmith as gs
        >>> gs.shape(gs.zeros([2, 3])).tolist()
        [2, 3]
    """
    return Tensor(_checked("shape", input).shape, "int64", place=input.place)


def rank(input: Tensor) -> Tensor:
    """Returns the number of a tensor's axes as a tensor. The int `input.ndim` is cheaper.

    Args:
        input: Any tensor.

    Returns:
        An int32 tensor of shape [], on the device of `input`.

    Examples:
        >>> import gradsmith as gs
        >>> gs.rank(gs.zeros([4, 5, 6])).item()
        3
    """
    return Tensor(_checked("rank", input).ndim, "int32", place=input.place)


def numel(x: Tensor, name: str | None = None) -> Tensor:
    """Returns the number of a tensor's elements as a tensor.

    PyTorch's `numel` returns an int. For that, write `x.numel()` or `x.size`.

    Args:
        x: Any tensor.
        name: Has no effect. It is accepted as in Paddle.

    Returns:
        An int64 tensor of shape [], on the device of `x`.

    Examples:
        >>> import gradsmith as gs
        >>> gs.numel(gs.zeros([2, 3])).item()
        6
    """
    return Tensor(_checked("numel", x).size, "int64", place=x.place)


def is_empty(x: Tensor, name: str | None = None) -> Tensor:
    """Tests whether a tensor has no elements.

    Args:
        x: Any tensor.
        name: Has no effect. It is accepted as in Paddle.

    Returns:
        A bool tensor of shape [], on the device of `x`.

    Examples:
        >>> import gradsmith as gs
        >>> gs.is_empty(gs.zeros([0, 3])).item(), gs.is_empty(gs.zeros([2, 3])).item()
        (True, False)
    """
    return Tensor(_checked("is_empty", x).size == 0, "bool", place=x.place)


def is_floating_point(x: Tensor) -> bool:
    """Tests whether a tensor has a float dtype.

    Args:
        x: Any tensor.

    Returns:
        True for float64, float32, float16, bfloat16 and the two float8 types.

    Examples:
        >>> import gradsmith as gs
        >>> gs.is_floating_point(gs.to_tensor([1.0])), gs.is_floating_point(gs.to_tensor([1]))
        (True, False)
    """
    return _checked("is_floating_point", x).is_floating_point()


def is_integer(x: Tensor) -> bool:
    """Tests whether a tensor has an integer dtype.

    Args:
        x: Any tensor.

    Returns:
        True for int8, uint8, int16, int32 and int64. It is False for bool.

    Examples:
        >>> import gradsmith as gs
        >>> gs.is_integer(gs.to_tensor([1])), gs.is_integer(gs.to_tensor([True]))
        (True, False)
    """
    return _checked("is_integer", x).is_integer()


def tolist(x: Tensor) -> Any:
    """Copies the values of a tensor to Python lists, as `x.tolist()` does.

    Args:
        x: Any tensor.

    Returns:
        Nested lists of Python numbers, with one level for each axis. A tensor of shape [] gives one
        number.

    Examples:
        >>> import gradsmith as gs
        >>> gs.tolist(gs.eye(2))
        [[1.0, 0.0], [0.0, 1.0]]
    """
    return _checked("tolist", x).tolist()


def broadcast_shape(x_shape: Sequence[int], y_shape: Sequence[int]) -> list[int]:
    """Computes the shape to which two shapes broadcast, like `numpy.broadcast_shapes`.

    It raises `ValueError` if they do not broadcast.

    Args:
        x_shape: The first shape, as a list or a tuple of sizes.
        y_shape: The second shape.

    Returns:
        The shape of an elementwise op's result for operands of these shapes, as a list.

    Examples:
        >>> import gradsmith as gs
        >>> gs.broadcast_shape([2, 1, 3], [4, 1])
        [2, 4, 3]
    """
    import numpy

    try:
        return list(numpy.broadcast_shapes(tuple(x_shape), tuple(y_shape)))
    except (TypeError, ValueError) as error:
        raise type(error)(f"broadcast_shape: {error}") from None


def _of_kind(function: str, dtype: _DTypeLike, kind: str) -> _dtype.dtype:
    found = _dtype.dtype(dtype if isinstance(dtype, str) else _dtype.name_of(dtype) or repr(dtype))
    if kind not in found.name:
        raise TypeError(f"{function}: takes {kind} dtypes, got {found.name}")
    return found


class iinfo:
    """The limits of an integer dtype, like `numpy.iinfo`.

    Its attributes are the smallest value `min`, the largest value `max`, the width `bits`, and the
    name `dtype`.

    Args:
        dtype: An integer dtype, or its name. bool is not one.

    Examples:
        >>> import gradsmith as gs
        >>> info = gs.iinfo(gs.int8)
        >>> info.min, info.max, info.bits
        (-128, 127, 8)
    """

    def __init__(self, dtype: _DTypeLike) -> None:
        import numpy

        self.dtype = _of_kind("iinfo", dtype, "int").name
        limits = numpy.iinfo(self.dtype)
        self.min, self.max, self.bits = int(limits.min), int(limits.max), int(limits.bits)

    def __repr__(self) -> str:
        return f"iinfo(min={self.min}, max={self.max}, bits={self.bits}, dtype={self.dtype})"


class finfo:
    """The limits of a float dtype as Python numbers, like `numpy.finfo`.

    `min` and `max` are the lowest and the highest finite value. `eps` is the gap between 1 and the
    next larger value. `tiny`, or `smallest_normal`, is the smallest positive value that is not
    subnormal. `resolution` is `10**-p` for a type with `p` decimal digits of precision. `bits` is
    the type's width, and `dtype` its name.

    Args:
        dtype: A float dtype, or its name.

    Examples:
        >>> import gradsmith as gs
        >>> info = gs.finfo(gs.float16)
        >>> info.max, info.eps == 2**-10, info.bits
        (65504.0, True, 16)
    """

    def __init__(self, dtype: _DTypeLike) -> None:
        import ml_dtypes

        found = _of_kind("finfo", dtype, "float")
        limits = ml_dtypes.finfo(found._numpy())  # type: ignore[no-untyped-call]
        self.dtype, self.bits = found.name, int(limits.bits)
        self.min, self.max, self.eps = float(limits.min), float(limits.max), float(limits.eps)
        self.tiny = self.smallest_normal = float(limits.smallest_normal)
        self.resolution = 10.0 ** -int(limits.precision)

    def __repr__(self) -> str:
        return f"finfo(min={self.min}, max={self.max}, eps={self.eps}, dtype={self.dtype})"
