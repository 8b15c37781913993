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
    """The shape and dtype of an input, from which `jit.save` makes a sample to trace with.

    The arguments become attributes, and `shape` is then a tuple with -1 for each dynamic size.

    Args:
        shape: The size of each axis. None or -1 makes an axis dynamic: the traced program accepts
            any size there.
        dtype: The dtype of the input. None means the default float dtype.
        name: The input's name in the program and in errors. By default it is the argument's name.
        stop_gradient: Has no effect. It is accepted as in Paddle.
        example: A tensor or an array to trace with, for code that needs realistic values. By
            default the sample holds ones, or zeros for integers, with size 2 on each dynamic axis.

    Examples:
        >>> from gradsmith.static import InputSpec
        >>> InputSpec([None, 128], "int64", "tokens")
        InputSpec(shape=(-1, 128), dtype=int64, name=tokens)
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
        """Makes a spec from a tensor.

        Args:
            tensor: The tensor to describe. Its values are not kept.
            name: The name of the input. By default it is the tensor's name, if it has one.

        Returns:
            A spec with the tensor's shape and dtype, and no dynamic axis.
        """
        if not isinstance(tensor, Tensor):
            raise TypeError(f"from_tensor: takes a tensor, got {type(tensor).__name__}")
        return cls(tensor.shape, tensor.dtype, name or vars(tensor).get("name"))

    @classmethod
    def from_numpy(cls, ndarray: NDArray[Any], name: str | None = None) -> InputSpec:
        """Makes a spec from a NumPy array.

        Args:
            ndarray: The array to describe. Its values are not kept.
            name: The name of the input.

        Returns:
            A spec with the array's shape and dtype, and no dynamic axis.
        """
        return cls(ndarray.shape, ndarray.dtype, name)

    def batch(self, batch_size: int | None) -> InputSpec:
        """Adds a batch axis in front of the others, in place, and drops the `example`.

        Args:
            batch_size: The size of the new axis, or None for a dynamic one.

        Returns:
            This spec.
        """
        self.shape, self.example = _checked_shape([batch_size, *self.shape]), None
        return self

    def unbatch(self) -> InputSpec:
        """Removes the first axis in place, drops the `example`, and returns this spec."""
        if not self.shape:
            raise ValueError("unbatch: the shape has no axis")
        self.shape, self.example = self.shape[1:], None
        return self

    def check(self, tensor: Tensor, what: str) -> None:
        """Raises `TypeError` if a tensor has another dtype, and `ValueError` for another shape.

        Args:
            tensor: The tensor that has to fit this spec.
            what: How the error's message refers to the tensor.
        """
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
