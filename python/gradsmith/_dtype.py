"""The twelve element types."""

from __future__ import annotations

import builtins
import sys
from typing import TYPE_CHECKING, Any

from . import _C

if TYPE_CHECKING:
    import numpy

BY_NAME: dict[str, dtype] = {}


class dtype:
    """The type of a tensor's elements, such as `gradsmith.float32`.

    There is one object for each type. It equals its own name and the matching NumPy dtype, and a
    function that takes a dtype accepts either of those too.

    Args:
        name: One of "bool", "int8", "uint8", "int16", "int32", "int64", "float8_e4m3fn",
            "float8_e5m2", "float16", "bfloat16", "float32" and "float64".

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.to_tensor([1.5])
        >>> x.dtype, x.dtype == "float32"
        (gradsmith.float32, True)
        >>> gs.dtype("int64") is gs.int64
        True
    """

    __slots__ = ("_name",)
    _name: str

    def __new__(cls, name: str) -> dtype:
        if name not in BY_NAME:
            raise TypeError(f"there is no dtype {name!r}; use one of: {', '.join(BY_NAME)}")
        return BY_NAME[name]

    @property
    def name(self) -> str:
        """The name of the type, such as "float32"."""
        return self._name

    def __repr__(self) -> str:
        return f"gradsmith.{self._name}"

    def __eq__(self, other: object) -> builtins.bool:
        return self._name == (other if isinstance(other, str) else name_of(other))

    def __hash__(self) -> int:
        return hash(self._name)

    def __reduce__(self) -> tuple[type[dtype], tuple[str]]:
        return dtype, (self._name,)

    def _numpy(self) -> numpy.dtype[Any]:
        import numpy

        if self._name.startswith(("bfloat", "float8")):
            import ml_dtypes  # noqa: F401  (importing it teaches NumPy these names)
        return numpy.dtype(self._name)


def name_of(value: object) -> str | None:
    """The name of our dtype, NumPy's, or Python's number type; None for anything else."""
    if isinstance(value, dtype):
        return value.name
    for number, name in ((builtins.bool, "bool"), (int, "int64"), (float, "float64")):
        if value is number:
            return name
    numpy = sys.modules.get("numpy")
    is_scalar_type = numpy and isinstance(value, type) and issubclass(value, numpy.generic)
    if numpy and (is_scalar_type or isinstance(value, numpy.dtype)):
        return str(numpy.dtype(value).name)
    return None


def _define(name: str) -> dtype:
    made = BY_NAME[name] = object.__new__(dtype)
    made._name = name
    return made


bool = _define("bool")
int8 = _define("int8")
uint8 = _define("uint8")
int16 = _define("int16")
int32 = _define("int32")
int64 = _define("int64")
float8_e4m3fn = _define("float8_e4m3fn")
float8_e5m2 = _define("float8_e5m2")
float16 = _define("float16")
bfloat16 = _define("bfloat16")
float32 = _define("float32")
float64 = _define("float64")

_C._set_dtype_objects(BY_NAME, name_of)
