"""The float32 values that stand behind a narrow parameter and its gradient."""

from __future__ import annotations

from .. import _C
from .._C import Tensor


def is_narrow(tensor: Tensor) -> bool:
    """Whether a float tensor has fewer than 32 bits."""
    return tensor.dtype.name not in ("float32", "float64")


def is_float8(tensor: Tensor) -> bool:
    """Whether it has a float8 dtype, which does not promote and so needs a cast to meet float32."""
    return tensor.dtype.name.startswith("float8")


def wide_dtype(tensor: Tensor) -> str:
    return "float64" if tensor.dtype == "float64" else "float32"


class MasterWeight:
    """A parameter in float32, where updates too small for its own dtype add up."""

    def __init__(self, parameter: Tensor, source: Tensor) -> None:
        self.values = Tensor(source, "float32", place=parameter.place)
        self._version = parameter.inplace_version

    def follow(self, parameter: Tensor) -> None:
        """Copies in the elements of the parameter that something else has changed since `store`.

        The others keep their precision, or clipping the weights at each step would undo the sum.
        """
        if parameter.inplace_version == self._version:
            return
        current = parameter.astype("float32")
        self.values = self.values.to(parameter.place)
        if current.shape != self.values.shape:
            self.values = current
        else:
            # Only casts and in-place ops, which `auto_cast` leaves alone.
            unchanged = self.values.astype(parameter.dtype).astype("float32").equal_(current)
            _C.where_(unchanged.astype("bool"), self.values, current)
        self._version = parameter.inplace_version

    def restore(self, values: Tensor) -> None:
        """Loads saved values.

        The next `follow` keeps those that round to the parameter's elements.
        """
        self.values.set_value(values)
        self._version = -1

    def store(self, parameter: Tensor) -> None:
        parameter.copy_(self.values)
        self._version = parameter.inplace_version


class ExactGradient:
    """The unrounded values of a parameter's `grad`, which are valid until `grad` changes."""

    def __init__(self, rounded: Tensor, values: Tensor) -> None:
        self.values = values
        self._rounded = rounded
        self._version = rounded.inplace_version

    def matches(self, gradient: Tensor) -> bool:
        # Each read of a distributed tensor's `grad` gives a new view.
        is_same = gradient is self._rounded or (
            gradient.is_dist() and gradient.data_ptr() == self._rounded.data_ptr()
        )
        return is_same and gradient.inplace_version == self._version
