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
    """`input.shape` as an int64 tensor, on the place of `input`."""
    return Tensor(_checked("shape", input).shape, "int64", place=input.place)


def rank(input: Tensor) -> Tensor:
    """`input.ndim` as an int32 tensor, on the place of `input`."""
    return Tensor(_checked("rank", input).ndim, "int32", place=input.place)


def numel(x: Tensor, name: str | None = None) -> Tensor:
    """`x.size` as an int64 tensor, on the place of `x`."""
    return Tensor(_checked("numel", x).size, "int64", place=x.place)


def is_empty(x: Tensor, name: str | None = None) -> Tensor:
    """Whether `x` has no element, as a bool tensor on the place of `x`."""
    return Tensor(_checked("is_empty", x).size == 0, "bool", place=x.place)


def is_floating_point(x: Tensor) -> bool:
    """Whether the dtype of `x` is a float."""
    return _checked("is_floating_point", x).is_floating_point()


def is_integer(x: Tensor) -> bool:
    """Whether the dtype of `x` is an integer, which bool is not."""
    return _checked("is_integer", x).is_integer()


def tolist(x: Tensor) -> Any:
    """The values of `x` as nested lists."""
    return _checked("tolist", x).tolist()


def broadcast_shape(x_shape: Sequence[int], y_shape: Sequence[int]) -> list[int]:
    """The shape of an elementwise op's result, for operands of these shapes."""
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
    """The limits of an integer dtype: `min`, `max` and `bits`."""

    def __init__(self, dtype: _DTypeLike) -> None:
        import numpy

        self.dtype = _of_kind("iinfo", dtype, "int").name
        limits = numpy.iinfo(self.dtype)
        self.min, self.max, self.bits = int(limits.min), int(limits.max), int(limits.bits)

    def __repr__(self) -> str:
        return f"iinfo(min={self.min}, max={self.max}, bits={self.bits}, dtype={self.dtype})"


class finfo:
    """The limits of a float dtype, as Python numbers.

    It has `min`, `max`, `eps`, `tiny` or `smallest_normal`, `resolution` and `bits`.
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
