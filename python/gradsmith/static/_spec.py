"""The description of a program's input."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .. import _C, _dtype, _place
from .._C import Tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray

ANY_SIZE = -1


def _checked_shape(shape: object) -> tuple[int, ...]:
    if not isinstance(shape, list | tuple):
        raise TypeError(f"'shape' must be a list of sizes, got {shape!r}")
    if not all(size is None or hasattr(size, "__index__") for size in shape):
        raise TypeError(f"'shape' must hold ints and None, got {shape!r}")
    sizes = tuple(ANY_SIZE if size is None else operator.index(size) for size in shape)
    if any(size < ANY_SIZE for size in sizes):
        raise ValueError(f"a size must be None, -1 or at least 0, got {shape!r}")
    return sizes


class InputSpec:
    """The shape and dtype of an input. A size of None or -1 stands for any.

    Where there is no real input, a program is recorded on `example`, or else on made-up values.
    """

    def __init__(
        self,
        shape: Sequence[int | None],
        dtype: _C._DTypeLike | None = "float32",
        name: str | None = None,
        stop_gradient: bool = False,
        *,
        example: Tensor | NDArray[Any] | None = None,
    ) -> None:
        self.shape = _checked_shape(shape)
        given = _C._get_default_dtype() if dtype is None else dtype
        self.dtype = _dtype.dtype(given if isinstance(given, str) else _dtype.name_of(given) or "")
        if not isinstance(name, str | None):
            raise TypeError(f"'name' must be a str or None, got {name!r}")
        self.name, self.stop_gradient = name, stop_gradient
        self.example = None if example is None else _C._unrecorded(lambda: Tensor(example))
        if self.example is not None:
            self.check(self.example, "'example'")

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> InputSpec:
        """With the tensor's shape and dtype."""
        if not isinstance(tensor, Tensor):
            raise TypeError(f"from_tensor: takes a tensor, got {type(tensor).__name__}")
        return cls(tensor.shape, tensor.dtype, name or vars(tensor).get("name"))

    @classmethod
    def from_numpy(cls, ndarray: NDArray[Any], name: str | None = None) -> InputSpec:
        """With the array's shape and dtype."""
        return cls(ndarray.shape, ndarray.dtype, name)

    def batch(self, batch_size: int | None) -> InputSpec:
        """Puts an axis in front."""
        self.shape, self.example = _checked_shape([batch_size, *self.shape]), None
        return self

    def unbatch(self) -> InputSpec:
        """Takes the first axis away."""
        if not self.shape:
            raise ValueError("unbatch: the shape has no axis")
        self.shape, self.example = self.shape[1:], None
        return self

    def check(self, tensor: Tensor, what: str) -> None:
        """Raises unless the tensor fits."""
        shape = _C._unrecorded(lambda: tensor.shape)
        fits = len(shape) == len(self.shape) and all(
            own in (size, ANY_SIZE) for own, size in zip(self.shape, shape, strict=True)
        )
        if not fits or tensor.dtype != self.dtype:
            wanted = ", ".join("?" if size == ANY_SIZE else str(size) for size in self.shape)
            raise (ValueError if tensor.dtype == self.dtype else TypeError)(
                f"{what} must be {self.dtype.name}[{wanted}], got {tensor.dtype.name}{shape}"
            )

    def _sample(self, size: int, value: int = 1) -> Tensor:
        """Makes a sample input on the default device, with `size` for each dynamic axis."""

        def make() -> Tensor:
            if self.example is not None:
                return Tensor(self.example, place=_place.from_device(_C._get_device()))
            shape = [size if each == ANY_SIZE else each for each in self.shape]
            return _C.full(shape, 1 if "float" in self.dtype.name else value, self.dtype)

        return _C._unrecorded(make)

    def _facts(self) -> tuple[object, ...]:
        return self.shape, self.dtype.name, self.name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InputSpec) and self._facts() == other._facts()

    def __hash__(self) -> int:
        return hash(self._facts())

    def __repr__(self) -> str:
        return f"InputSpec(shape={self.shape}, dtype={self.dtype.name}, name={self.name})"
